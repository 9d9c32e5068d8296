"""Properties of `StrengthModel` on generated tables: water, age, the level of a source, and its ranges."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from gpc_nb import StrengthModel, load_mixes
from gpc_nb.data.synthetic import compute_true_strength
from gpc_nb.strength import select_training_mixes
from gpc_nb.strength.monotonicity import has_rising_series
from gpc_nb.strength.transform import TargetTransform

BASE_MIX = {
    "Fly ash (kg/m3)": 400,
    "Coarse aggregate (kg/m3)": 1180,
    "Fine aggregate (kg/m3)": 630,
    "Silicate solution (kg/m3)": 120,
    "NaOH solution (kg/m3)": 55,
    "Curing time (h)": 24,
    "Curing temperature (°C)": 60,
}
STRENGTH = "Compressive strength (MPa)"
WATER = "Extra water (kg/m3)"


def make_factorial_sheet(**levels):
    """Return `BASE_MIX` at every combination of `levels`, which are keyed by header."""
    runs = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)
    return runs.assign(**{header: value for header, value in BASE_MIX.items() if header not in levels})


def fit_model(mixes):
    return StrengthModel(intervals=False).fit(mixes, mixes.strength_mpa)


def predict_along(model, mixes, column, values):
    """Return predictions with shape (value, mix)."""
    return np.array([model.predict(mixes.assign(**{column: value})) for value in values])


@pytest.mark.parametrize("seed", range(3))
def test_more_water_never_helps_when_confounded(seed):
    # The wetter mixes have a higher molarity and are the stronger ones, and no two differ only in water.
    rng = np.random.default_rng(seed)
    molarity = rng.uniform(8, 16, 40)
    sheet = pd.DataFrame({"Molarity (M)": molarity, WATER: 4 * (molarity - 8) + rng.uniform(0, 8, 40)})
    sheet = sheet.assign(**BASE_MIX, **{STRENGTH: 10 + 2.5 * molarity + rng.normal(0, 3, 40)})
    mixes = load_mixes(sheet)
    predictions = predict_along(fit_model(mixes), mixes, "extra_water_kg", np.linspace(0, 80, 9))
    assert (np.diff(predictions, axis=0) < 0).all()


@pytest.mark.parametrize("seed", range(2))
def test_more_total_water_never_helps_without_an_activator(seed):
    rng = np.random.default_rng(seed)
    masses = {"Cement (kg/m3)": (300, 480), "Water (kg/m3)": (150, 210), "Sand (kg/m3)": (680, 800)}
    sheet = pd.DataFrame({header: rng.uniform(*limits, 40).round() for header, limits in masses.items()})
    sheet["Coarse aggregate (kg/m3)"] = 1050
    sheet[STRENGTH] = 97 / 7 ** (sheet["Water (kg/m3)"] / sheet["Cement (kg/m3)"]) * rng.normal(1, 0.05, 40)
    mixes = load_mixes(sheet)
    model = fit_model(mixes)
    predictions = predict_along(model, mixes, "total_water_kg", np.linspace(140, 220, 9))
    assert (np.diff(predictions, axis=0) < 0).all()
    assert model.transform_.water_coefficient == pytest.approx(np.log(7), abs=0.6)


def test_water_series_with_an_optimum_lifts_the_constraint():
    sheet = make_factorial_sheet(**{"Molarity (M)": [8, 10, 12, 14], WATER: [0, 10, 20, 30, 40]})
    sheet[STRENGTH] = 30 + sheet["Molarity (M)"] - 0.03 * (sheet[WATER] - 20) ** 2
    mixes = load_mixes(sheet)
    model = fit_model(mixes)
    mean_predictions = predict_along(model, mixes, "extra_water_kg", [0, 20, 40]).mean(axis=1)
    assert not model.falls_with_water_
    assert_allclose(mean_predictions, [29, 41, 29], atol=2)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("late_ratio", "expected_rise"), [(1.0, True), (0.75, False)])
def test_strength_falls_with_age_only_if_the_data_show_it(seed, late_ratio, expected_rise):
    rng = np.random.default_rng(seed)
    sheet = make_factorial_sheet(**{"Zeta dose": np.arange(12) / 4, "Age (days)": [7, 28, 90, 180]})
    ratios = sheet["Age (days)"].map({7: 0.8, 28: 1, 90: 1, 180: late_ratio})
    sheet[STRENGTH] = (35 + 4 * sheet["Zeta dose"]) * ratios * rng.normal(1, 0.04, len(sheet))
    mixes = load_mixes(sheet)
    predictions = predict_along(fit_model(mixes), mixes, "age_days", np.geomspace(7, 365, 12))
    assert (np.diff(predictions, axis=0) >= -1e-9).all() == expected_rise
    assert np.mean(predictions[-1] / predictions[5]) == pytest.approx(late_ratio, abs=0.07)


def test_exposed_strength_may_fall_with_age():
    levels = {"Molarity (M)": [8, 10, 12, 14, 16], "Exposure": ["None", "Acid"], "Age (days)": [28, 56, 90]}
    sheet = make_factorial_sheet(**levels)
    daily_change = np.where(sheet.Exposure == "Acid", -0.2, 0.05)
    sheet[STRENGTH] = 30 + sheet["Molarity (M)"] + daily_change * (sheet["Age (days)"] - 28)
    mixes = load_mixes(sheet)
    model = fit_model(mixes)
    assert model.rises_with_age_
    assert_allclose(model.predict(mixes), mixes.strength_mpa, atol=2)


def test_has_rising_series_needs_most_series():
    conditions = pd.DataFrame({"mix": [0, 0, 1, 1, 2, 2, 3]})
    x = np.array([1.0, 2, 1, 2, 1, 2, 1])
    assert has_rising_series(conditions, x, np.array([30.0, 40, 30, 34, 30, 20, 30]))
    assert not has_rising_series(conditions, x, np.array([30.0, 40, 30, 32, 30, 20, 30]))
    assert not has_rising_series(conditions[5:], x[5:], np.array([20.0, 30]))


def test_target_transform_round_trip_and_abrams_law():
    transform = TargetTransform(scale=40, power=0.5, water_coefficient=2)
    y = np.array([10.0, 40, 90])
    water_ratio = np.array([-0.1, 0, 0.05])
    assert_allclose(transform.invert(transform.apply(y, water_ratio), water_ratio), y)
    assert_allclose(transform.invert(np.ones(3), water_ratio), 40 * np.exp(-2 * water_ratio), rtol=0.005)


@pytest.mark.parametrize("seed", range(2))
def test_renaming_and_reordering_generic_inputs_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    inputs = pd.DataFrame(rng.uniform(1, 9, (30, 3)).round(1), columns=["Alpha", "Beta", "Gamma"])
    inputs["Delta"] = rng.choice(["p", "q", "r"], 30)
    strength = 30 + 2 * inputs.Alpha - inputs.Beta + 5 * (inputs.Delta == "q") + rng.normal(0, 1, 30)
    new_names = dict(zip(inputs, rng.permutation(["Zeta", "Eta", "Kappa", "Omega"]).tolist(), strict=True))
    forecasts = []
    for table in (inputs, inputs.iloc[:, ::-1].rename(columns=new_names)):
        mixes = load_mixes(table.assign(**{STRENGTH: strength}))
        forecasts.append(StrengthModel().fit(mixes[:24], mixes.strength_mpa[:24]).forecast(mixes[24:]))
    assert_allclose(*forecasts, rtol=1e-9)
    assert_allclose(forecasts[0].predicted_mpa, strength[24:], atol=4)


@pytest.fixture(scope="module")
def fibre_mixes():
    sheet = make_factorial_sheet(**{"Molarity (M)": [8, 12, 16], "Basalt fibre (%)": [0, 0.5, 1, 1.5]})
    sheet[STRENGTH] = 25 + sheet["Molarity (M)"] + 8 * sheet["Basalt fibre (%)"]
    return load_mixes(sheet.assign(**{"Age (days)": 28}))


@pytest.fixture(scope="module")
def fibre_model(fibre_mixes):
    return StrengthModel().fit(fibre_mixes, fibre_mixes.strength_mpa)


@pytest.mark.parametrize(
    ("changes", "expected_reason"),
    [
        ({"sodium_silicate_kg": 0, "naoh_solution_kg": 0}, "Total activator was tested only at 175"),
        ({"Basalt fibre (%)": 15}, r"Basalt fibre \(%\) is outside 0 to 1.5"),
        ({"naoh_molarity": 2}, "is outside 8 to 16"),
        ({"age_days": 1}, "was tested only at 28"),
        ({"slag_kg": 120}, "Slag .* was tested only at 0"),
    ],
)
def test_forecast_withheld_far_outside(fibre_model, fibre_mixes, changes, expected_reason):
    mixes = pd.concat([fibre_mixes[:1], fibre_mixes[1:2].assign(**changes)])
    with pytest.warns(UserWarning, match=f"No prediction for row {mixes.index[1]}: .*{expected_reason}"):
        forecast = fibre_model.forecast(mixes, reach_mpa=30)
    assert forecast.isna().mean(axis=1).tolist() == [0, 1]
    assert fibre_model.forecast(mixes, extrapolate=True).notna().all(axis=None)


@pytest.mark.parametrize("changes", [{"naoh_molarity": 18}, {"age_days": 365}, {"extra_water_kg": 15}])
def test_forecast_given_slightly_outside(fibre_model, fibre_mixes, changes):
    assert fibre_model.forecast(fibre_mixes.assign(**changes)).notna().all(axis=None)


@pytest.mark.parametrize("changes", [{"naoh_solution_kg": 0}, {"naoh_molarity": 0}])
def test_predict_withheld_without_activator(fibre_model, fibre_mixes, changes):
    with pytest.warns(UserWarning, match="Total activator"):
        assert np.isnan(fibre_model.predict(fibre_mixes.assign(sodium_silicate_kg=0, **changes))).all()


@pytest.mark.parametrize("reactivity", [0.45, 1.4])
def test_three_mixes_set_the_level_of_a_source(demo, reactivity):
    mixes = demo.query("age_days == 28 and slag_kg > 0")
    user_mixes = mixes.query("source == 'synthetic D'").assign(source="own")
    user_mixes["strength_mpa"] = reactivity * compute_true_strength(user_mixes)
    training_mixes = pd.concat([mixes.query("source != 'synthetic D'"), user_mixes[:3]])
    predictions = fit_model(training_mixes).predict(user_mixes[3:])
    expected = user_mixes.strength_mpa[3:]
    assert predictions.mean() == pytest.approx(expected.mean(), rel=0.15)
    assert np.sqrt(np.mean((predictions - expected) ** 2)) < expected.std()


@pytest.mark.parametrize("dropped_columns", [[], ["coarse_aggregate_kg", "naoh_solution_kg"]])
def test_generic_input_counts_beside_a_prior(fibre_mixes, dropped_columns):
    training_data, source = select_training_mixes(fibre_mixes.drop(columns=dropped_columns), prior="demo")
    model = fit_model(training_data.mixes)
    user_mixes = training_data.mixes[training_data.mixes.source == source]
    low, high = predict_along(model, user_mixes, "Basalt fibre (%)", [0, 1.5]).mean(axis=1)
    assert high - low == pytest.approx(12, abs=3)
    assert_allclose(model.predict(user_mixes), fibre_mixes.strength_mpa, atol=2.5)


def test_prior_alone_predicts_rows_that_lack_its_inputs(fibre_mixes):
    training_data, _ = select_training_mixes(fibre_mixes.drop(columns="naoh_molarity").head(4), prior="demo")
    mixes = training_data.mixes
    model = fit_model(mixes[mixes.is_prior].head(40))  # as a validation fold without the user's rows does
    assert np.isfinite(model.predict(mixes[~mixes.is_prior])).all()
