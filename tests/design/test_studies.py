"""Design within factorial studies whose true strength is known."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from conftest import run_cells
from numpy.testing import assert_allclose

from benchmarks.factorial_studies import FIBRE, KOH, METAKAOLIN, MOLARITY, RECYCLED, STUDIES
from benchmarks.studies import REQUIRED_MPA, load_study, make_problem, select_by_design, simulate_rounds
from gpc_nb import InputError, StrengthModel, load_mixes
from gpc_nb.design import (
    DesignProblem,
    DesignSpace,
    MixSpecification,
    find_best_cast_mix,
    list_ingredients,
    optimize_mixes,
    parse_batch_mix,
    propose_trial_mixes,
    recommend_mixes,
    resolve_specification,
)
from gpc_nb.design.optimization import generate_offspring
from gpc_nb.report import BatchSheet, describe_recommendation, make_trial_workbook
from gpc_nb.strength import select_training_mixes


def load_named_study(name):
    return load_study(STUDIES[name], np.random.default_rng(0))


def make_space(mixes, **options):
    specification = MixSpecification(required_mpa=30, ingredients=list_ingredients(mixes), **options)
    return DesignSpace(mixes, resolve_specification(specification, mixes))


def sample_candidates(space):
    offspring = generate_offspring(space.tested_mixes, space, np.random.default_rng(0))
    return offspring[~space.constraints.find_violations(offspring).any(axis=1)]


@pytest.mark.parametrize("name", STUDIES)
def test_candidates_keep_constants_ranges_and_yield(name):
    space = make_space(load_named_study(name))
    candidates = sample_candidates(space)
    tested_mixes = space.add_context(space.tested_mixes[space.variables])
    assert not space.constraints.find_violations(tested_mixes).any(axis=None)
    assert len(candidates.drop_duplicates(space.variables)) > 2 * len(tested_mixes)
    for column in [*space.numeric_variables, "yield_litres"]:
        assert (
            candidates[column]
            .between(tested_mixes[column].min() - 0.11, tested_mixes[column].max() + 0.11)
            .all()
        )
    for column, levels in space.levels.items():
        assert set(candidates[column]) == set(levels)


@pytest.mark.parametrize(
    ("name", "coefficients", "expected_total"),
    [
        ("metakaolin", {"fly_ash_kg": 1, METAKAOLIN: 1}, 400),
        ("mortar", {"fly_ash_kg": 1, "slag_kg": 1}, 650),
        ("KOH by mass", {"naoh_solution_kg": 1, KOH: 1}, 52),
        ("recycled", {"coarse_aggregate_kg": 1, RECYCLED: 12 / 11}, 1200),
    ],
)
def test_candidates_keep_sums(name, coefficients, expected_total):
    candidates = sample_candidates(make_space(load_named_study(name)))
    assert_allclose(candidates[list(coefficients)] @ pd.Series(coefficients), expected_total, atol=0.11)


def test_aggregate_keeps_the_yield_if_no_relation_does(demo):
    mixes = demo.query("source == 'synthetic A'").head(40)
    masses = mixes.filter(regex="_kg$") * np.random.default_rng(0).uniform(0.92, 0.98, (40, 1))
    space = make_space(mixes.assign(**masses), age_days=7)
    assert space.yield_litres == pytest.approx(950, abs=15)
    assert_allclose(sample_candidates(space).yield_litres, space.yield_litres, atol=0.3)


def test_long_heat_curing_of_a_study_is_kept():
    mixes = load_named_study("fibre").assign(curing_time_h=48.0, curing_temp_c=100.0)
    assert set(sample_candidates(make_space(mixes)).curing_time_h) == {48}
    assert set(sample_candidates(make_space(mixes, max_hours=12)).curing_time_h) == {12}


def test_bounds_by_header_replace_the_tested_range():
    mixes = load_named_study("slag concrete")
    candidates = sample_candidates(
        make_space(mixes, bounds={MOLARITY: [11, 14], "Fly ash (kg/m3)": [300, 300]})
    )
    assert set(candidates.naoh_molarity) == {11, 12, 13, 14}
    assert set(candidates.slag_kg) == {100}


@pytest.fixture(scope="module")
def fibre_mixes():
    sheet = STUDIES["fibre"].make_inputs()
    rng = np.random.default_rng(0)
    results = {
        "CS 28d (MPa)": STUDIES["fibre"].simulate_tests(load_mixes(sheet, target=None), rng),
        "Split tensile (MPa)": (3 + 2 * sheet[FIBRE]) * rng.normal(1, 0.02, len(sheet)),
        "Curing temperature (°F)": 140,
    }
    return load_mixes(sheet.drop(columns="Curing temperature (°C)").assign(**results))


@pytest.fixture(scope="module")
def make_fibre_problem(fibre_mixes):
    model = StrengthModel().fit(fibre_mixes, fibre_mixes.strength_mpa)

    def make_fibre_problem(**options):
        defaults = {
            "required_mpa": REQUIRED_MPA,
            "ingredients": list_ingredients(fibre_mixes),
            "specimen": "cube",
        }
        specification = resolve_specification(MixSpecification(**defaults | options), fibre_mixes)
        return DesignProblem(fibre_mixes, specification, model)

    return make_fibre_problem


def recommend_first_mix(problem):
    return recommend_mixes(optimize_mixes(problem, 0, generation_count=3)).iloc[0]


def test_missing_factor_is_named_and_strength_is_maximised(make_fibre_problem):
    problem = make_fibre_problem()
    mix = recommend_first_mix(problem)
    assert f"lacks {FIBRE}" in problem.note and "maximises the strength" in problem.note
    assert "co2_kg" not in mix
    assert STUDIES["fibre"].compute_strength(mix) == pytest.approx(48.8, abs=1)
    assert "highest compressive strength that" in describe_recommendation(problem, mix, "this ash")


def test_own_factor_and_price_count(make_fibre_problem):
    problem = make_fibre_problem(co2_factors={FIBRE: 150})
    mixes = problem.space.tested_mixes[problem.space.variables].query("naoh_molarity == 12")
    co2_kg = problem.specification.compute_footprint(mixes).co2_kg
    assert not problem.note
    assert_allclose(co2_kg - co2_kg.iloc[0], 150 * mixes[FIBRE])
    prices = dict.fromkeys(MixSpecification(required_mpa=1).factors, 1)
    unpriced_problem = make_fibre_problem(prices=prices)
    assert f"prices lacks {FIBRE}" in unpriced_problem.note
    assert "cost" not in recommend_first_mix(unpriced_problem)
    with pytest.raises(InputError, match=r"prices lacks Steel fibre"):
        recommend_first_mix(make_fibre_problem(prices=prices, objective="cost"))


@pytest.mark.parametrize(
    ("options", "expected_range"),
    [
        ({"objective": f"min {FIBRE}", "requirements": {"Split tensile (MPa)": [4.5, None]}}, (0.75, 0.9)),
        ({"objective": f"max {FIBRE}", "requirements": {"split tensile (mpa)": [None, 4.5]}}, (0.6, 0.75)),
        ({"objective": "max Split tensile (MPa)"}, (1.4, 1.5)),
    ],
)
def test_objective_and_requirement_on_any_column(make_fibre_problem, options, expected_range):
    mix = recommend_first_mix(make_fibre_problem(**options))
    assert expected_range[0] <= mix[FIBRE] <= expected_range[1]
    assert STUDIES["fibre"].compute_strength(mix) > REQUIRED_MPA


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"objective": "cheapest"}, "objective must be"),
        ({"objective": "max Steel fiber (%)"}, "Steel fibre"),
        ({"objective": "cost"}, "requires prices"),
        ({"requirements": {FIBRE: [0, 1]}}, "Split tensile"),
        ({"requirements": {"CS 28d (MPa)": [30, None]}}, "specified_mpa"),
        ({"bounds": {"Curing temperature (°F)": [100, 140]}}, "Give it as curing_temp_c"),
    ],
)
def test_invalid_objective_or_requirement(make_fibre_problem, options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        make_fibre_problem(**options)


@pytest.mark.parametrize(("required_mpa", "expected_reason"), [(43, "passed its tests"), (60, "strongest")])
def test_best_cast_mix_by_measured_results(make_fibre_problem, fibre_mixes, required_mpa, expected_reason):
    problem = make_fibre_problem(required_mpa=required_mpa, objective=f"min {FIBRE}")
    best_mix = find_best_cast_mix(problem, fibre_mixes).iloc[0]
    expected_mixes = fibre_mixes[
        fibre_mixes.strength_mpa >= min(required_mpa, fibre_mixes.strength_mpa.max())
    ]
    assert best_mix.chosen_as == expected_reason
    assert best_mix[FIBRE] == expected_mixes[FIBRE].min()
    assert best_mix.measured_mpa in expected_mixes.strength_mpa.to_numpy()


@pytest.mark.parametrize(
    ("name", "expected_materials", "expected_settings"),
    [
        ("metakaolin", [METAKAOLIN, "NaOH flakes"], []),
        ("one part", ["Anhydrous sodium metasilicate (kg/m3)", "Water"], []),
        ("KOH by type", ["Hydroxide solution (kg/m3)"], ["Alkali type", MOLARITY]),
        ("KOH by mass", [KOH], [MOLARITY]),
    ],
)
def test_batch_sheet_has_every_input(name, expected_materials, expected_settings):
    space = make_space(load_named_study(name), fine_moisture_pct=2 * (name == "one part"))
    inputs = space.tested_mixes[space.variables].iloc[-1]
    mix = (
        parse_batch_mix(inputs.to_dict(), space)
        .assign(predicted_mpa=1, lower_mpa=0, upper_mpa=2, meets_the_brief=True)
        .iloc[0]
    )
    sheet = BatchSheet(space, litres=1000, flake_purity_pct=100, basis="")
    masses = sheet.compute_masses(mix)
    assert set(expected_materials) <= set(masses.material)
    assert masses.weigh_kg.sum() == pytest.approx(inputs.filter(regex=r"_kg$|kg/m3").sum())
    assert all(f"<td>{setting}</td>" in sheet.render_html([mix]).decode() for setting in expected_settings)


@pytest.mark.parametrize("name", ["metakaolin", "one part", "KOH by type", "recycled"])
def test_workbook_feeds_back_with_the_users_columns(name, tmp_path):
    mixes = load_named_study(name)
    problem = make_problem(mixes, 0)
    trials = propose_trial_mixes(optimize_mixes(problem, 0, generation_count=1))
    workbook = openpyxl.load_workbook(
        io.BytesIO(make_trial_workbook(trials, mixes.head(0), problem, "a DataFrame"))
    )
    for row in workbook.active.iter_rows(min_row=2):
        row[-1].value = 44
    workbook.save(tmp_path / "trials.xlsx")
    training_data, source = select_training_mixes(mixes, trial_mixes=tmp_path / "trials.xlsx")
    space = make_space(training_data.mixes, source=source)
    assert training_data.mixes.source.nunique() == 1
    assert (set(space.variables), set(space.factors)) == (
        set(problem.space.variables),
        set(problem.space.factors),
    )
    fed_back = space.domain.table.tail(3)[space.variables]
    assert fed_back.to_numpy().tolist() == trials[space.variables].to_numpy().tolist()


def test_design_chapter_on_a_study(tmp_path):
    sheet = STUDIES["slag concrete"].make_inputs()
    sheet["CS 28d (MPa)"] = load_named_study("slag concrete").strength_mpa.to_numpy()
    namespace = run_cells("11_design", tmp_path, data=sheet, code="EN 206", specified_mpa=30, specimen="cube")
    mix = namespace["recommended_mixes"].iloc[0]
    assert mix.required_mpa == 49
    assert 49 <= STUDIES["slag concrete"].compute_strength(mix) <= 52.5
    assert mix.yield_litres == pytest.approx(950, abs=10)
    assert "Best cast" in pd.read_csv(tmp_path / "11_design_mixes.csv")


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in STUDIES if name != "recycled"])
def test_two_rounds_come_within_five_percent_of_the_optimum(name):
    trials = simulate_rounds(STUDIES[name], load_named_study(name), select_by_design, seed=0)
    assert trials.shortfall_pct[trials.is_compliant].min() <= 5
