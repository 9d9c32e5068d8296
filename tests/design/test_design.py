import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
import yaml
from conftest import ROOT, run_cells
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from benchmarks.loop import simulate_design_rounds
from gpc_nb import InputError, StrengthModel, load_mixes
from gpc_nb.data.schema import CURING_COLUMNS, PROPORTION_COLUMNS
from gpc_nb.data.synthetic import compute_true_slump, compute_true_strength
from gpc_nb.design.batch import compute_batch_masses, limit_moisture
from gpc_nb.design.codes import choose_default_specimen, compute_required_strength, convert_required_strength
from gpc_nb.design.constraints import LOWER_BOUNDS
from gpc_nb.design.materials import compute_proportions
from gpc_nb.design.optimization import find_pareto_indices, optimize_mixes
from gpc_nb.design.problem import DesignProblem
from gpc_nb.design.recommendation import describe_active_constraints, propose_trial_mixes, recommend_mixes
from gpc_nb.design.sequential_learning import HEURISTIC_STRATEGY, UCB_STRATEGY, simulate_sequential_learning
from gpc_nb.design.space import DesignSpace
from gpc_nb.design.specification import MixSpecification
from gpc_nb.report import describe_simulation

MIX = pd.Series(
    [400, 0, 1200, 650, 100, 50, 10, 20, 6, 48, 60], [*PROPORTION_COLUMNS, *CURING_COLUMNS], dtype=float
)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((40, "ACI 301", 3), 44.0),
        ((40, "ACI 301", 4), 45.4),
        ((40, "ACI 301", 5), 47.7),
        ((30, "ACI 301", 5), 30 + 2.33 * 5 - 3.5),
        ((30, "ACI 301", 2, 15), 30 + 1.34 * 1.16 * 2),
        ((20, "ACI 301"), 27),
        ((35, "ACI 301"), 43.3),
        ((40, "ACI 301"), 49),
        ((30, "IS 10262", 5), 38.25),
        ((25, "IS 10262", 2), 30.5),
        ((40, "IS 10262", 2.5), 46.5),
        ((70, "IS 10262", 3), 78.0),
        ((25, "IS 10262"), 31.6),
        ((40, "IS 10262", 2.5, 20), 48.25),
        ((30, "EN 206", 2), 36),
        ((30, "EN 206", 4), 38),
        ((30, "EN 206"), 42),
    ],
)
def test_required_strength_matches_codes(arguments, expected):
    assert compute_required_strength(*arguments) == pytest.approx(expected, abs=0.07)


def test_footprint_includes_heat_curing():
    materials_co2_kg = 400 * 0.004 + 1850 * 0.0048 + 100 * 0.44 * 1.222 + 50 * 0.301 * 1.915 + 6 * 1.88
    co2_kg = MixSpecification(required_mpa=30).compute_footprint(MIX.to_frame().T).co2_kg[0]
    assert co2_kg == pytest.approx(materials_co2_kg + 2 * (0.6417 * 60 - 16.0417), abs=0.1)
    solution_specification = MixSpecification(required_mpa=30, co2_factors={"sodium_silicate_kg": 0.36})
    assert co2_kg - solution_specification.compute_footprint(MIX.to_frame().T).co2_kg[0] == pytest.approx(
        53.77 - 36, abs=0.01
    )


def test_proportions_match_manual_calculation():
    specification = MixSpecification(required_mpa=30, silicate={"sio2_pct": 29.4, "na2o_pct": 14.7})
    (proportions,) = compute_proportions(
        MIX.to_frame().T.assign(silicate_sio2_pct=29.4, silicate_na2o_pct=14.7), specification.gravities, {}
    ).itertuples()
    water_kg = 55.9 + 50 * 0.699 + 20
    na2o_kg = 14.7 + 50 * 0.301 * 62 / 80
    assert proportions.paste_litres == pytest.approx(160 + 100 / 1.53 + 50 / 1.329 + 20 + 6 / 1.1, abs=0.1)
    assert proportions.yield_litres == pytest.approx(
        (proportions.paste_litres + 1200 / 2.7 + 650 / 2.65) / 0.98
    )
    assert proportions[3:7] == pytest.approx(
        (water_kg, water_kg / 459.15, na2o_kg / 4, 29.4 / 60.08 / (na2o_kg / 61.98)), 0.002
    )


def test_specimen_conversion_between_cube_and_cylinder():
    assert (
        choose_default_specimen("ACI 301", pd.Series(["cube 150"]))
        == choose_default_specimen("ACI 301", pd.Series([""]))
        == "cube"
    )


@pytest.mark.parametrize(
    ("code", "specified_mpa", "specimen", "expected_mpa"),
    [
        ("EN 206", 30, "cylinder", 42),
        ("EN 206", 30, "cube 150", 49),
        ("EN 206", 20, "cube", 37),
        ("EN 206", 25, "cube", 42),
        ("EN 206", 40, "cube", 62),
        ("ACI 301", 40, "cylinder 100x200", 49),
        ("ACI 301", 40, "cube", 49 / 0.75),
        ("IS 10262", 25, "cube", 31.6),
        ("IS 10262", 25, "cylinder", 31.6 * 0.75),
    ],
)
def test_required_strength_on_each_specimen(code, specified_mpa, specimen, expected_mpa):
    assert convert_required_strength(specimen, 0.75, specified_mpa, code)[0] == pytest.approx(expected_mpa)


def test_required_strength_without_a_cylinder_factor():
    assert convert_required_strength("cube", 1, 40, "ACI 301") == pytest.approx((49 / 0.8, 1.25))


@given(st.floats(-1, 1), st.floats(-1, 4))
def test_batch_masses_total_is_invariant_to_moisture(coarse_pct, fine_pct):
    masses = compute_batch_masses(MIX, 50, coarse_pct, fine_pct).set_index("material").weigh_kg
    assert masses.sum() == pytest.approx(2426 / 20)
    assert masses["NaOH flakes"] == pytest.approx(50 * 0.301 / 20, abs=0.002)
    assert masses["Fine aggregate"] == pytest.approx(32.5 * (1 + fine_pct / 100))
    assert masses.min() >= 0


def test_limit_moisture_reduces_to_adjustable_water():
    assert limit_moisture(MIX, 2, 6) == (1.2, 3.8)  # 63 kg of free water, of which 40 kg can be offset
    masses = compute_batch_masses(MIX, 1000, 2, 6).set_index("material").weigh_kg
    assert masses["Water for the flakes"] >= masses["NaOH flakes"] and masses.sum() == pytest.approx(2426)


def test_batch_masses_high_molarity_and_impure_naoh():
    masses = compute_batch_masses(MIX.where(MIX.index != "naoh_molarity", 20), 1000, flake_purity_pct=95)
    assert masses.weigh_kg.sum() == pytest.approx(2426)
    assert masses.set_index("material").weigh_kg["NaOH flakes"] == pytest.approx(50 * 800 / 1525 / 0.95, 0.01)


@given(st.integers(0, 10**6))
def test_pareto_indices_match_brute_force(seed):
    costs = np.random.default_rng(seed).random((40, 3))
    expected = [index for index, row in enumerate(costs) if not (costs < row).all(axis=1).any()]
    assert sorted(find_pareto_indices(pd.DataFrame(costs))) == expected


@pytest.fixture(scope="module")
def run_optimizer():
    mixes = load_mixes("demo").query("source != 'synthetic B'")
    model = StrengthModel().fit(mixes, mixes.strength_mpa)
    slump_model = DesignProblem(mixes, MixSpecification(required_mpa=30, slump_mm=[0, 1]), model).models[
        "slump_mm"
    ]
    mixes_without_slump = mixes.drop(columns="slump_mm")

    def run_optimizer(**overrides):
        defaults = {"required_mpa": 30, "source": "synthetic F", "specimen": "cylinder"}
        specification = MixSpecification(**defaults | overrides)
        problem = DesignProblem(mixes_without_slump, specification, model)
        if specification.slump_mm:  # the slump model is fitted only once
            problem.models["slump_mm"] = slump_model
            problem.ranges["slump_mm"] = specification.slump_mm
        return optimize_mixes(problem, 0, generation_count=4)

    return run_optimizer


def collect_proposed_mixes(result):
    return pd.concat([recommend_mixes(result), propose_trial_mixes(result)])


def test_optimize_mixes_meets_specification_on_ground_truth(run_optimizer):
    silicate = {"sio2_pct": 30, "na2o_pct": 13}
    result = run_optimizer(
        required_mpa=44,
        early_mpa=20,
        slump_mm=[100, 180],
        max_temp_c=60,
        silicate=silicate,
        fine_moisture_pct=4,
    )
    mixes = collect_proposed_mixes(result)
    recommended = recommend_mixes(result)
    assert mixes.eval("paste_litres > 269.7 and total_water_kg > 99.9 and slag_pct < 50.1").all()
    assert mixes.eval("curing_temp_c <= 60 and (slag_pct < 30.1 or total_water_kg > 124.8)").all()
    assert all(limit_moisture(mix, 0, 4) == (0, 4) for _, mix in mixes.iterrows())
    aggregate_litres = mixes.coarse_aggregate_kg / 2.7 + mixes.fine_aggregate_kg / 2.65
    assert_allclose(mixes.paste_litres + aggregate_litres, 980, atol=0.5)
    assert (
        len(recommended) > 1
        and (compute_true_strength(recommended) > 0.9 * 44).all()
        and (compute_true_strength(recommended.assign(age_days=1)) > 0.85 * 20).all()
    )
    assert compute_true_slump(recommended).between(100, 180).mean() >= 0.75


def test_lower_bounds_match_literature_quartiles(literature):
    distinct_mixes = literature.drop_duplicates(PROPORTION_COLUMNS)
    proportions = compute_proportions(
        distinct_mixes.drop(columns="water_kg"), MixSpecification(required_mpa=30).gravities, {}
    )
    assert proportions.paste_litres.quantile(0.25) == pytest.approx(LOWER_BOUNDS.paste_litres.min(), abs=5)
    assert proportions.total_water_kg.quantile(0.25) == pytest.approx(
        LOWER_BOUNDS.total_water_kg.min(), abs=5
    )
    assert proportions.query("slag_pct > 30").total_water_kg.quantile(0.25) == pytest.approx(125, abs=5)


def test_constraints_adapt_to_user_mixes_and_bounds(demo):
    trials = demo.query("source == 'synthetic D'").rename(index="trial {}".format)
    default_constraints, widened_constraints = (
        DesignSpace(mixes, MixSpecification(required_mpa=30)).constraints
        for mixes in (demo, pd.concat([demo, trials.assign(source="own")]))
    )
    assert (
        default_constraints.high.slag_pct.max() == 50
        and widened_constraints.high.slag_pct.max() == pytest.approx(70, abs=0.1)
    )
    specification = MixSpecification(required_mpa=30, bounds={"paste_litres": [250, 400]})
    bounded_constraints = DesignSpace(demo, specification).constraints
    assert (bounded_constraints.low.paste_litres == 250).all() and (
        default_constraints.low.paste_litres >= 270
    ).all()


@pytest.mark.parametrize(
    ("bounds", "expected_condition"),
    [
        ({"slag_kg": [0, 0]}, "slag_kg == 0"),
        ({"fly_ash_kg": [0, 0]}, "fly_ash_kg == 0"),
        (
            {"fly_ash_kg": [300, 320], "naoh_molarity": [8, 10]},
            "300 <= fly_ash_kg <= 320 and naoh_molarity <= 10",
        ),
    ],
)
def test_proposed_mixes_satisfy_user_bounds(run_optimizer, bounds, expected_condition):
    result = run_optimizer(bounds=bounds)
    assert (
        len(propose_trial_mixes(result)) == 3
        and collect_proposed_mixes(result).eval(expected_condition).all()
    )


def test_recommend_mixes_dissimilar_with_fly_ash_only_mix(run_optimizer):
    mixes = recommend_mixes(run_optimizer(source="synthetic A", age_days=7, required_mpa=25))
    assert (mixes.slag_kg == 0).any() and mixes.co2_kg.idxmin() == "Mix 1"
    assert not mixes[["slag_pct", "naoh_molarity", "curing_temp_c"]].round(-1).duplicated(keep=False).all()


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"required_mpa": 120}, "limited by the required strength"),
        ({"early_mpa": 25, "max_hours": 0}, "limited by the strength at demoulding"),
        ({"early_mpa": 5, "early_days": 0.5}, "no result at 0.5 days or earlier"),
    ],
)
def test_infeasible_result_reports_constraint_and_three_trials(run_optimizer, overrides, expected_message):
    result = run_optimizer(**overrides)
    assert recommend_mixes(result).empty and expected_message in describe_active_constraints(result)
    assert propose_trial_mixes(result).meets_the_brief.tolist() == [False] * 3


def test_recommend_mixes_depends_on_prices(run_optimizer):
    zero_prices = dict.fromkeys(MixSpecification(required_mpa=30).factors, 0.0)
    fly_ash_priced, slag_priced = (
        recommend_mixes(run_optimizer(prices=zero_prices | {name: 1})) for name in ("fly_ash_kg", "slag_kg")
    )
    assert_allclose(fly_ash_priced.cost, fly_ash_priced.fly_ash_kg)
    assert fly_ash_priced.fly_ash_kg.min() < slag_priced.fly_ash_kg[slag_priced.cost.idxmin()]


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"bounds": {"flyash_kg": [1, 2]}}, "fly_ash_kg"),
        ({"bounds": {"paste_litres": [100, 120]}}, "Most frequently violated"),
        ({"prices": {"fly_ash_kg": 1}}, "prices lacks"),
        ({"specimen": "prism"}, "cube or a cylinder"),
        ({"silicate": {"sio2_pct": 30}}, "keys sio2_pct and na2o_pct"),
        ({"slump_mm": [150, 100]}, "min, max"),
        ({"age_days": 90}, "90 days"),
        ({"source": "synthetic a"}, "synthetic A"),
    ],
)
def test_invalid_specification_raises_input_error(run_optimizer, overrides, expected_message):
    with pytest.raises(InputError, match=expected_message):
        run_optimizer(**overrides)


@pytest.mark.slow
def test_design_loop_meets_specification_usually_in_two_rounds_and_always_in_three():
    mixes = pd.concat(simulate_design_rounds(seed, round_count=3) for seed in range(3))
    compliant_trials = mixes.query("role == 'trial' and is_compliant").groupby("seed")
    assert compliant_trials["round"].min().median() <= 2
    min_excess_pct = compliant_trials.excess_pct.min()
    # The reference is itself a search, so a trial can be a few percent below it.
    assert len(min_excess_pct) == 3 and min_excess_pct.between(-5, 20).all()
    assert mixes.probability.mean() == pytest.approx(mixes.true_probability.mean(), abs=0.2)


@pytest.mark.slow
def test_design_chapter_batch_sheet_and_workbook_round_trip(
    tmp_path, disable_figure_rendering, short_training, browser
):
    parameters = {"data": load_mixes("demo").query("slag_kg > 0"), "early_mpa": 15, "fine_moisture_pct": 4}
    portland_mix = {"cement_kg": 400, "coarse_aggregate_kg": 1100, "fine_aggregate_kg": 700, "water_kg": 170}
    first_run = run_cells("11_design", tmp_path, portland_mix=portland_mix, batch_mix="trial 2", **parameters)
    assert first_run["footprints"].co2_kg["Portland mix"] == pytest.approx(400 * 0.84 + 1800 * 0.0048)
    page = browser.new_page()
    page.goto((tmp_path / "11_design_batch.html").as_uri())
    assert all(
        text in page.inner_text("body") for text in ("Trial 2", "caustic", "98% pure", "synthetic", "Total")
    )
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="Letter"))) == 1

    workbook = openpyxl.load_workbook(path := tmp_path / "11_design_trials.xlsx")
    for row, strength in zip(workbook.active.iter_rows(min_row=2), [18, 41, 16, 39, 15, 36], strict=False):
        row[-2].value = 140
        row[-1].value = strength
    workbook.save(path)
    second_run = run_cells("11_design", tmp_path, trial_mixes=path, batch_mix=MIX.to_dict(), **parameters)
    previous_trials = second_run["previous_trials"]
    assert_allclose(previous_trials[PROPORTION_COLUMNS][::2], first_run["next_trials"][PROPORTION_COLUMNS])
    assert (
        previous_trials.strength_mpa.tolist() == [18, 41, 16, 39, 15, 36]
        and second_run["source_description"] == "trial mixes"
    )
    assert (tmp_path / "11_design_trials.edited-1.xlsx").exists() and second_run[
        "selected_mix"
    ].fly_ash_kg == 400
    assert pd.read_excel(path, engine="openpyxl")["Strength (MPa)"].count() == 6


def test_simulation_summary_reports_heuristic_tie():
    assert "heuristic" in describe_simulation(
        pd.Series({UCB_STRATEGY: 4, HEURISTIC_STRATEGY: 4, "Random choice": 9})
    )
    assert "heuristic" not in describe_simulation(
        pd.Series({UCB_STRATEGY: 4, HEURISTIC_STRATEGY: 5, "Random choice": 9})
    )


def test_sequential_learning_has_no_target_leakage(heat_cured):
    mixes = heat_cured.head(40)
    mean_trial_counts = (
        simulate_sequential_learning(mixes, mixes.strength_mpa, 6, seed=0).groupby("model").trials.mean()
    )
    assert mean_trial_counts[UCB_STRATEGY] < mean_trial_counts["Random choice"] / 2
    corrupted_strength = mixes.strength_mpa.mask(
        mixes.strength_mpa <= mixes.strength_mpa.nsmallest(2).max(), 99
    )
    assert (
        simulate_sequential_learning(mixes, corrupted_strength, 2, seed=0)
        .groupby("model")
        .trials.mean()[UCB_STRATEGY]
        > 15
    )


@pytest.mark.slow
@pytest.mark.usefixtures("literature_directory")
def test_documented_specification_within_bounds_on_literature(tmp_path, disable_figure_rendering):
    (parameters_yaml,) = re.findall(
        r"```yaml\n(.*?)```", (ROOT / "book" / "design.md").read_text("utf-8"), re.DOTALL
    )
    namespace = run_cells("11_design", tmp_path, data="literature", **yaml.safe_load(parameters_yaml))
    assert (
        namespace["proposed_mixes"]
        .eval("paste_litres > 269.7 and total_water_kg > 99.9 and slag_pct < 50.1")
        .all()
    )
    assert (
        "only the lower bounds" in namespace["workability_note"]
        and "and the cost by" in namespace["portland_comparison"]
    )


@pytest.mark.parametrize(("silicate_kg", "expected_water_kg"), [(0, 160), (100, 104)])
def test_batch_masses_subtract_solution_water_from_total_water(silicate_kg, expected_water_kg):
    mix = pd.Series({"slag_kg": 400, "sodium_silicate_kg": silicate_kg, "total_water_kg": 160})
    assert compute_batch_masses(mix, 1000).weigh_kg.iloc[-1] == pytest.approx(expected_water_kg)
