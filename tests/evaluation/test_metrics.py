import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics

from gpc_nb.evaluation.metrics import (
    compute_error_distribution,
    compute_pooled_rmse,
    compute_scores,
    summarize_runs,
)


@pytest.fixture
def scores():
    return pd.DataFrame({"model": "m", "case": "c", "n": [1, 3], "r2": [0.9, 0.5], "rmse": [4, 2], "mae": 1})


@given(st.integers(0, 10**6))
def test_compute_scores_matches_scikit_learn_and_scipy(seed):
    measured, predicted = np.random.default_rng(seed).uniform(5, 60, (2, 20))
    expected = [
        metrics.r2_score(measured, predicted),
        stats.pearsonr(measured, predicted).statistic ** 2,
        metrics.root_mean_squared_error(measured, predicted),
        metrics.mean_absolute_error(measured, predicted),
        100 * metrics.mean_absolute_percentage_error(measured, predicted),
    ]
    assert_allclose(compute_scores(measured, predicted), expected)


def test_summarize_runs_selects_best_run_by_r2(scores):
    summary = summarize_runs(scores, ["model"]).set_index("metric")
    assert summary.best.to_dict() == {"r2": 0.9, "rmse": 4, "mae": 1}


def test_pooled_rmse_weights_folds_by_row_count(scores):
    assert compute_pooled_rmse(scores).loc["m", "c"] == pytest.approx(7**0.5)


def test_error_distribution_bins_percentage_errors():
    predictions = pd.DataFrame({"model": "m", "measured": 100, "predicted": [101, 96, 112, 300]})
    assert compute_error_distribution(predictions).iloc[0].tolist() == [50, 0, 25, 0, 0, 0, 0, 0, 25]
