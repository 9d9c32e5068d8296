"""Chapter 09's decision rules return each possible verdict for suitable inputs."""

import numpy as np
import pandas as pd
import pytest
from conftest import load_rule_cells

from gpc_nb.data.papers import load_published_table
from gpc_nb.report import describe_claims, summarize_claims, tabulate_claims

SUPPORTED = "supported on these data"
CONTRADICTED = "contradicted on these data"
NOT_SUPPORTED = "not supported on these data"


@pytest.fixture
def rules():
    return load_rule_cells("09_claims")


def make_run_scores(means, noise_sd):
    """Return 20 runs for each column of `means`. The noise comes in ± pairs, so each mean is exact."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            name: mean + noise_sd * np.repeat(rng.normal(size=10), 2) * ([1, -1] * 10)
            for name, mean in means.items()
        }
    )


def get_verdicts(claim_results):
    return [verdict for _, verdict, _ in claim_results]


@pytest.mark.parametrize(("gain", "expected"), [(1, SUPPORTED), (-1, CONTRADICTED), (0, NOT_SUPPORTED)])
def test_resnet_claims_follow_sign_of_gain(rules, gain, expected):
    alternative_rmse = dict.fromkeys(["ANN 2", "DNN 4", "ResNet 5"], 9 + 2 * gain)
    rmse = make_run_scores({"ANN 1": 9, "DNN 3": 9, "ResNet 6": 9 - gain} | alternative_rmse, 0.1)
    scores = rmse.reset_index(names="run").melt("run", var_name="model", value_name="rmse")
    scores = scores.assign(mape=2 * scores.rmse, r2_correlation=1 / scores.rmse)
    iteration_counts = make_run_scores({"ANN 1": 900, "DNN 3": 900, "ResNet 6": 900 - 500 * gain}, 20)
    importance_pct = make_run_scores({"fly_ash_to_aggregate": 50 + 20 * gain, "naoh_molarity": 50}, 1)
    claim_results = [
        *rules["judge_resnet_scores"](scores, 1 / 9),
        *rules["judge_resnet_curves"](importance_pct, iteration_counts, 1 / 9),
    ]
    assert get_verdicts(claim_results) == [expected] * 4


def test_sensitivity_claim_is_not_judged_for_constant_input(rules):
    importance_pct = make_run_scores({"fly_ash_to_aggregate": 0, "naoh_molarity": 100}, 0)
    iteration_counts = make_run_scores(dict.fromkeys(["ANN 1", "DNN 3", "ResNet 6"], 900), 20)
    results = rules["judge_resnet_curves"](importance_pct, iteration_counts, 1 / 9)
    assert [claim for claim, *_ in results] == ["convergence"]


def make_ablation_r2(anfis_r2, anfis_sd, ablation_loss, ann_sd):
    """Return R² by run, with (model, excluded input) columns. The ANN's mean on all inputs is 0.6."""
    distributions = {"ANFIS": (anfis_r2, anfis_sd), "SCG net": (0.6, ann_sd)}
    tables = {
        name: make_run_scores({"none": r2, "water_kg": r2 - ablation_loss}, sd)
        for name, (r2, sd) in distributions.items()
    }
    tables["SCG net"] = tables["SCG net"].sample(frac=1, random_state=0).reset_index(drop=True)
    return pd.concat(tables, axis=1, names=["model", "case"])


@pytest.mark.parametrize(
    ("r2_arguments", "expected"),
    [
        ((0.9, 0.001, 0, 0.005), SUPPORTED),
        ((0.3, 0.05, 0.3, 0.001), CONTRADICTED),
        ((0.6, 0.05, 0.03, 0.05), NOT_SUPPORTED),
    ],
)
def test_anfis_claims_follow_r2_scores(rules, r2_arguments, expected):
    r2 = make_ablation_r2(*r2_arguments)
    assert get_verdicts(rules["judge_anfis_means"](r2, 3 / 7)) == [expected] * 3


def test_anfis_claims_ignore_one_diverged_run(rules):
    r2 = make_ablation_r2(0.9, 0.001, 0, 0.005)
    r2.loc[r2["ANFIS", "none"].idxmin(), "ANFIS"] = -70
    assert get_verdicts(rules["judge_anfis_means"](r2, 3 / 7)) == [SUPPORTED] * 3


def test_best_runs_get_values_and_no_verdict(rules):
    results = list(rules["compare_best_runs"](make_ablation_r2(0.9, 0, 0.25, 0)))
    assert [text for *_, text in results] == ["R² 0.90 against 0.60", "The best R² changes by -0.25 to -0.25"]
    assert all(verdict.startswith("no verdict") for verdict in get_verdicts(results))


def test_verdicts_depend_on_alpha_and_tolerance(rules):
    def compute_verdicts():
        results = [*rules["check_published_accuracy"](), *rules["check_published_anfis_claims"]()]
        return {claim: verdict for claim, verdict, _ in results if claim in ("accuracy", "exclusion loss")}

    assert compute_verdicts() == {"accuracy": True, "exclusion loss": True}
    rules |= {"alpha": 0.04, "tolerance": 0.02}
    assert compute_verdicts() == {"accuracy": False, "exclusion loss": False}


@pytest.mark.parametrize("loss", [0.3, -0.3, 0])
def test_fixed_sum_effect_interval_contains_true_loss(rules, loss):
    fixed_sum_r2 = make_run_scores({"none": 0.5, "a": 0.5}, 0.01)
    free_sum_r2 = make_run_scores({"none": 0.5, "a": 0.5 - loss}, 0.03)
    effect = rules["estimate_fixed_sum_effect"](fixed_sum_r2, free_sum_r2)
    assert effect.low < loss < effect.high and (effect.low < 0 < effect.high) == (loss == 0)


@pytest.mark.parametrize("verdict", [SUPPORTED, CONTRADICTED, NOT_SUPPORTED])
def test_claims_get_no_verdict_from_synthetic_data(verdict):
    measured, synthetic = (
        tabulate_claims([("mean", True, "")], [("mean", verdict, "")], is_synthetic)
        for is_synthetic in (False, True)
    )
    assert summarize_claims(synthetic).verdict.tolist() == ["no verdict: synthetic data"]
    assert summarize_claims(measured).verdict.tolist() == [verdict]
    assert "Synthetic data give no verdict" in describe_claims(synthetic)
    assert describe_claims(measured).endswith(f"1 is {verdict.removesuffix(' on these data')}.")


def test_published_verdicts_invert_with_swapped_values(rules):
    def compute_verdicts():
        names = ["accuracy", "resnet_figures", "anfis_claims"]
        return get_verdicts(result for name in names for result in rules[f"check_published_{name}"]())

    def load_swapped_table(name):
        table = load_published_table(name)
        swaps = {"ResNet 6": "ANN 1", "ANN 1": "ResNet 6", "ANFIS": "SCG net", "SCG net": "ANFIS"}
        swaps |= {"fly_ash_to_aggregate": "naoh_molarity", "naoh_molarity": "fly_ash_to_aggregate"}
        if name == "anfis_table2":
            table.loc[table.excluded == "water_kg", "best"] -= 0.1
        return table.replace(swaps)

    assert compute_verdicts() == [True] * 8 + [None]
    rules["load_published_table"] = load_swapped_table
    assert compute_verdicts() == [False] * 8 + [None]
