"""The error rate of each significance test at a nominal 5%, by simulation where its null hypothesis holds.

An interval misses the true value exactly when its test errs, so these rates are the intervals' too.
`tests/strength` checks the coverage of the prediction intervals.
"""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from conftest import load_rule_cells
from scipy import stats

from gpc_nb.evaluation import (
    RandomSplits,
    compute_jackknife_ratio,
    compute_test_train_ratio,
    make_row_folds,
    rank_models_above_baseline,
    run_paired_test,
    run_paired_tests,
)
from gpc_nb.explain import ResponseSurface, choose_design_terms, compute_anova

pytestmark = pytest.mark.slow
ROW_COUNT = 200
SIMULATION_COUNT = 400
#: A test whose true error rate is 5% exceeds this with a probability of 0.5%.
MAX_ERROR_RATE = stats.binom.ppf(0.995, SIMULATION_COUNT, 0.05) / SIMULATION_COUNT


def measure_error_rate(simulate_error):
    return np.mean([simulate_error(np.random.default_rng(seed)) for seed in range(SIMULATION_COUNT)], axis=0)


def compute_rmse_by_input(X, y, splits):
    """Return each split's test RMSE of a straight line on each input."""
    rmse = []
    for train_indices, test_indices in splits:
        centered = X - X[train_indices].mean(axis=0)
        slopes = y[train_indices] @ centered[train_indices] / (centered[train_indices] ** 2).sum(axis=0)
        errors = y[train_indices].mean() + centered[test_indices] * slopes - y[test_indices, None]
        rmse.append(np.sqrt((errors**2).mean(axis=0)))
    return pd.DataFrame(rmse)


def simulate_equal_models(rng, splits, model_count=2):
    """Return the RMSE of models that each use one of several equally informative inputs."""
    X = rng.normal(size=(ROW_COUNT, model_count))
    return compute_rmse_by_input(X, X.sum(axis=1) + rng.normal(size=ROW_COUNT), splits)


@pytest.mark.parametrize(
    ("splits", "trim"),
    [
        (make_row_folds(ROW_COUNT, 10, seed=0), 0),
        (make_row_folds(ROW_COUNT, 5, seed=0, repeat_count=2), 0),
        (list(RandomSplits(ROW_COUNT, 100, test_fraction=0.3, seed=0)), 0.1),
    ],
    ids=["ten folds", "repeated folds", "trimmed random splits"],
)
def test_corrected_test_for_equal_models(splits, trim):
    def simulate_error(rng):
        rmse = simulate_equal_models(rng, splits)
        test = run_paired_test(rmse[0] - rmse[1], compute_test_train_ratio(splits), trim=trim)
        return test.p_corrected < 0.05, test.p_plain < 0.05

    corrected_rate, plain_rate = measure_error_rate(simulate_error)
    assert corrected_rate <= MAX_ERROR_RATE
    assert len(splits) < 100 or plain_rate > 0.5


def test_family_of_tests_for_equal_models():
    splits = make_row_folds(ROW_COUNT, 10, seed=0)

    def simulate_error(rng):
        rmse = simulate_equal_models(rng, splits, model_count=9)
        tests = run_paired_tests(rmse.drop(columns=0).sub(rmse[0], axis=0), 1 / 9)
        return (tests.verdict != "not significant").any()

    assert measure_error_rate(simulate_error) <= MAX_ERROR_RATE


def test_trimmed_test_with_diverged_runs():
    def simulate_error(rng):
        return run_paired_test(pd.Series(rng.standard_cauchy(100)), 0, trim=0.1).p_corrected < 0.05

    assert measure_error_rate(simulate_error) <= MAX_ERROR_RATE


def test_equal_importance_needs_jackknife_variance():
    splits = make_row_folds(ROW_COUNT, 10, seed=0)

    def simulate_error(rng):
        X = rng.normal(size=(ROW_COUNT, 2))
        y = X.sum(axis=1) + rng.normal(size=ROW_COUNT)
        slopes = np.array([np.linalg.lstsq(X[indices], y[indices])[0] for indices, _ in splits])
        differences = pd.Series(slopes[:, 0] - slopes[:, 1])
        ratios = (compute_jackknife_ratio(10), compute_test_train_ratio(splits))
        return [run_paired_test(differences, ratio).p_corrected < 0.05 for ratio in ratios]

    jackknife_rate, corrected_rate = measure_error_rate(simulate_error)
    assert jackknife_rate <= MAX_ERROR_RATE < corrected_rate


def test_anfis_claims_for_equally_accurate_and_stable_models():
    judge_anfis_means = load_rule_cells("09_claims")["judge_anfis_means"]
    columns = pd.MultiIndex.from_product([["ANFIS", "SCG net"], ["none", *"abcd"]])

    def simulate_error(rng):
        split_effects = rng.normal(0.6, 0.1, (100, 1))
        r2 = pd.DataFrame(split_effects - 0.05 * rng.lognormal(size=(100, 10)), columns=columns)
        return [not verdict.startswith("not") for _, verdict, _ in judge_anfis_means(r2, 3 / 7)]

    assert measure_error_rate(simulate_error).max() <= MAX_ERROR_RATE


def test_best_of_ten_models_on_noise():
    splits = make_row_folds(40, 5, seed=0)

    def simulate_error(rng):
        y = rng.normal(size=40)
        rmse = compute_rmse_by_input(rng.normal(size=(40, 10)), y, splits)
        rmse["Mean"] = [np.sqrt(np.mean((y[test] - y[train].mean()) ** 2)) for train, test in splits]
        scores = (
            rmse.rename(columns=str).reset_index(names="run").melt("run", var_name="model", value_name="rmse")
        )
        return bool(rank_models_above_baseline(scores.assign(n=8), "Mean", 0.25, 0.05))

    assert measure_error_rate(simulate_error) <= MAX_ERROR_RATE


def test_anova_of_designed_experiment_on_noise():
    X = pd.DataFrame(product([0.0, 1, 2, 3], repeat=2), columns=["a", "b"])
    terms = choose_design_terms(X)

    def simulate_error(rng):
        y = pd.Series(rng.normal(size=len(X)))
        return compute_anova(ResponseSurface(terms).fit(X, y), X, y).p_value.dropna() < 0.05

    assert measure_error_rate(simulate_error).mean() == pytest.approx(0.05, abs=0.02)
