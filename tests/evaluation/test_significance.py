import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from gpc_nb.data.papers import load_published_table
from gpc_nb.evaluation.metrics import RESNET_METRICS
from gpc_nb.evaluation.significance import (
    compare_models,
    compute_test_train_ratio,
    run_paired_test,
    run_paired_tests,
)
from gpc_nb.evaluation.splits import make_row_folds


def test_compare_models_reproduces_published_table6():
    results = compare_models(
        load_published_table("resnet_table5"), "ResNet 6", RESNET_METRICS, test_train_ratio=1 / 9
    )
    assert_allclose(results.p_plain, load_published_table("resnet_table6").p_plain, atol=2e-5, rtol=0)
    assert_allclose(sorted(results.p_corrected), [0.0056, 0.0157, 0.0267, 0.0317, 0.0369, 0.1529], atol=1e-4)


def test_compare_models_applies_holm_adjustment():
    # With one degree of freedom, the differences t + 1 and t - 1 have the test statistic t.
    t_statistics = stats.t.isf(np.array([0.01, 0.04, 0.03, 0.005]) / 2, 1)
    errors = pd.DataFrame({"reference": 0, **{index: [t + 1, t - 1] for index, t in enumerate(t_statistics)}})
    scores = errors.reset_index(names="run").melt("run", var_name="model", value_name="rmse")
    assert_allclose(
        compare_models(scores, "reference", ["rmse"], test_train_ratio=0).p_holm, [0.03, 0.06, 0.06, 0.02]
    )


@given(st.integers(0, 10**6))
def test_paired_test_without_correction_matches_scipy(seed):
    first_scores, second_scores = np.random.default_rng(seed).normal(size=(2, 10))
    actual = run_paired_test(pd.Series(first_scores - second_scores), test_train_ratio=0)
    expected = stats.ttest_rel(first_scores, second_scores)
    assert_allclose(
        [actual.p_corrected, actual.low, actual.high], [expected.pvalue, *expected.confidence_interval()]
    )


def test_trimmed_paired_test_matches_scipy_and_ignores_outlier():
    differences = pd.Series(np.random.default_rng(0).normal(0.1, 0.05, 100))
    result = run_paired_test(differences, test_train_ratio=0, trim=0.1)
    expected_interval = stats.mstats.trimmed_mean_ci(differences, (0.1, 0.1))
    assert_allclose([result.low, result.high], expected_interval, rtol=1e-3)
    with_outlier = differences.mask(differences == differences.min(), -1000)
    assert run_paired_test(with_outlier, test_train_ratio=0, trim=0.1) == result


def test_paired_test_p_value_is_one_for_zero_differences():
    assert run_paired_test(pd.Series([0.0] * 5), test_train_ratio=0.25).p_corrected == 1


def test_compute_test_train_ratio_for_ten_folds():
    assert compute_test_train_ratio(make_row_folds(263, 10, seed=0)) == pytest.approx(1 / 9)


@given(st.integers(0, 10**6), st.sampled_from([0.01, 0.05, 0.2]))
def test_adjusted_intervals_agree_with_verdicts(seed, alpha):
    differences = pd.DataFrame(np.random.default_rng(seed).normal(np.linspace(-2, 2, 8), size=(10, 8)))
    tests = run_paired_tests(differences, 1 / 9, alpha)
    assert (tests.low > 0).equals(tests.verdict == "better")
    assert (tests.high < 0).equals(tests.verdict == "worse")


def test_paired_tests_give_no_verdict_for_undefined_scores():
    tests = run_paired_tests(pd.DataFrame({"undefined": [np.nan] * 5}), 0.25)
    assert tests.verdict.tolist() == ["not significant"]
