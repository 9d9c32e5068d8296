import numpy as np
import pandas as pd
import pytest

from gpc_nb import InputError, StrengthModel, load_mixes
from gpc_nb.data import list_inputs
from gpc_nb.data.collinearity import complete_mix, find_linear_relations
from gpc_nb.data.groups import get_generic_inputs
from gpc_nb.report import describe_forecast
from gpc_nb.strength import ApplicabilityDomain, load_query_mixes, select_training_mixes


@pytest.fixture(scope="module")
def sheet():
    """A study in percentages and ratios, with its temperature in °F and its strengths side by side."""
    levels = {"GGBS (%)": [10, 30, 50], "SS/SH": [1.5, 2.5], "Aggregate type": ["basalt", "granite"]}
    runs = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)
    constants = {"Binder (kg/m3)": 420, "Activator/binder": 0.4, "Molarity (M)": 10, "Sand (kg/m3)": 640}
    constants |= {"Coarse aggregate (kg/m3)": 1150, "Curing temperature (°F)": 140, "Curing time (h)": 24}
    constants["Fly ash (%)"] = 100 - runs["GGBS (%)"]
    return runs.assign(**constants, **{"CS 7d (MPa)": 20 + np.arange(12), "CS 28d (MPa)": 30 + np.arange(12)})


@pytest.fixture(scope="module")
def mixes(sheet):
    return load_mixes(sheet)


def load_mix(mixes, mix):
    return load_query_mixes(mixes, None, mix, None, None)[0].iloc[0]


def test_mix_by_headers_in_their_units(mixes):
    mix = load_mix(
        mixes, {"ggbs (%)": 20, "SS/SH": 2, "Curing temperature (°F)": 176, "Aggregate type": "granite"}
    )
    expected = {"slag_kg": 84, "fly_ash_kg": 336, "sodium_silicate_kg": 112, "naoh_solution_kg": 56}
    expected |= {"curing_temp_c": 80, "age_days": 28, "Aggregate type": "granite"}
    assert mix[list(expected)].to_dict() == pytest.approx(expected)


def test_mix_by_column_name_keeps_constant_sums(mixes):
    mix = load_mix(mixes, {"slag_kg": 100, "naoh_solution_kg": 60})
    assert mix[["fly_ash_kg", "sodium_silicate_kg"]].tolist() == pytest.approx([320, 108], abs=0.01)


def test_typical_mix_and_factorial_centre_are_inside_the_domain(mixes):
    domain = ApplicabilityDomain(mixes)
    for mix in (None, {"GGBS (%)": 20, "SS/SH": 2}):
        assert domain.describe_extrapolation(load_query_mixes(mixes, None, mix, None, None)[0]).item() == ""


@pytest.mark.parametrize(
    ("mix", "expected_message"),
    [
        ({"GBBS (%)": 20}, "GGBS"),
        ({"slag_kg": "a lot"}, "must be numbers"),
        ({"Molarity (M)": 90}, "not valid"),
    ],
)
def test_mix_errors(mixes, mix, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load_mix(mixes, mix)


def test_new_mixes_are_read_like_the_training_file(sheet):
    sheet = sheet.rename(columns={"Sand (kg/m3)": "Filler B"})
    mixes = load_mixes(sheet, {"Filler B": "fine_aggregate_kg"})
    new_sheet = sheet.iloc[[3], :-2].drop(columns="Curing time (h)")
    query_mixes, summary = load_query_mixes(mixes, None, None, new_sheet, None)
    assert get_generic_inputs(query_mixes) == ["Aggregate type"]
    expected = mixes.query("age_days == 28").iloc[3]
    assert query_mixes.iloc[0][list_inputs(mixes)].to_dict() == pytest.approx(
        expected[list_inputs(mixes)].to_dict()
    )
    assert "predicted at 28 days" in summary


def test_features_exclude_other_generic_inputs(sheet):
    mixes = load_mixes(sheet.assign(Zeta=np.arange(12) % 5), features="Zeta")
    inputs = list_inputs(select_training_mixes(mixes, features="Zeta")[0].mixes)
    assert "Zeta" in inputs and "Aggregate type" not in inputs


@pytest.mark.parametrize("seed", range(5))
def test_complete_mix_keeps_sums_and_ratios(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(50, 150, (12, 4)), columns=list("abcd"))
    X = X.assign(remainder=500 - X.a - X.b, multiple=2.5 * X.c)
    mix = complete_mix(X, X.iloc[0], {"a": 70, "c": 90})
    assert [mix.a, mix.a + mix.b + mix.remainder, mix.multiple, mix.d] == pytest.approx(
        [70, 500, 225, X.d[0]]
    )


def test_describe_forecast_without_a_number():
    forecast = pd.Series({"predicted": np.nan, "lower": np.nan, "upper": np.nan, "new_ash": False})
    forecast["outside"] = "Fibre is outside 0 to 2"
    expected = (
        "Your mix gets no prediction, because it is far outside the tested mixes: Fibre is outside 0 to 2."
    )
    assert describe_forecast("Your mix", forecast, 0.9, " MPa", 0) == expected


def test_level_that_training_rows_lack(mixes):
    is_granite = (mixes["Aggregate type"] == "granite").to_numpy()
    model = StrengthModel().fit(mixes[~is_granite], mixes.strength_mpa[~is_granite])
    assert np.isfinite(model.predict(mixes)).all()  # as cross-validation needs
    with pytest.warns(UserWarning, match="Aggregate type was tested only as basalt"):
        assert model.forecast(mixes).predicted_mpa.isna().tolist() == is_granite.tolist()
    with pytest.raises(InputError, match="'basallt' is not among"):
        model.predict(mixes.assign(**{"Aggregate type": "basallt"}))


def test_typical_curing_is_a_tested_one():
    curing = {"curing_time_h": [0, 0, 0, 24, 24, 24], "curing_temp_c": [23, 23, 30, 60, 60, 20.0]}
    mix = load_mix(pd.DataFrame(curing).assign(naoh_molarity=range(8, 14)), None)
    assert (mix.curing_time_h, mix.curing_temp_c) == (0, 23)


def test_trial_ingredient_that_a_table_without_masses_lacks():
    sheet = pd.DataFrame(
        {"Zeta": [3, 1, 4, 1.5, 9, 2, 6, 5], "Compressive strength (MPa)": np.arange(30.0, 38)}
    )
    trials = sheet.head(2).assign(**{"Extra water (kg/m3)": 10})
    training_data, _ = select_training_mixes(load_mixes(sheet), trial_mixes=trials)
    assert training_data.mixes.extra_water_kg.tolist() == [0] * 8 + [10] * 2


def test_new_mixes_match_headers_and_levels_in_any_spelling(sheet, mixes):
    new_sheet = sheet.iloc[:2, :-2].rename(columns={"Aggregate type": "AGGREGATE  TYPE"})
    new_sheet["AGGREGATE  TYPE"] = ["Basalt.", "GRANITE"]
    query_mixes, _ = load_query_mixes(mixes, None, None, new_sheet, None)
    assert query_mixes["Aggregate type"].tolist() == ["basalt", "granite"]


def test_new_mixes_with_an_omitted_or_renamed_input(sheet, mixes):
    new_sheet = sheet.iloc[:2, :-2]
    query_mixes, _ = load_query_mixes(mixes, None, None, new_sheet.drop(columns="Aggregate type"), None)
    reasons = ApplicabilityDomain(mixes).describe_extrapolation(query_mixes)
    assert reasons.str.contains("Aggregate type is blank, and imputed as basalt").all()
    with pytest.raises(InputError, match="lacks the input Aggregate type, and has Rock type"):
        load_query_mixes(mixes, None, None, new_sheet.rename(columns={"Aggregate type": "Rock type"}), None)


def test_more_columns_than_mixes_give_no_relation():
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (5, 8)))
    assert find_linear_relations(X.add_prefix("x")).empty


def test_wide_table_has_only_its_true_relation():
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (100, 130))).add_prefix("x")
    relations = find_linear_relations(X.assign(total=X.x3 + 2 * X.x7))
    assert list(relations.index) == ["total"]
    assert relations.loc["total"][lambda row: row != 0].to_dict() == pytest.approx({"x3": 1, "x7": 2})
