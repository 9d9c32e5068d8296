"""Significance tests for the difference between two models' scores on the same splits."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from gpc_nb.evaluation.metrics import compute_pooled_rmse, is_higher_better
from gpc_nb.evaluation.splits import Split

#: The verdicts of a comparison.
BETTER = "better"
WORSE = "worse"
NOT_SIGNIFICANT = "not significant"


class PairedTest(NamedTuple):
    """The result of a two-sided paired t-test."""

    #: The mean score difference.
    gain: float
    #: The limits of the confidence interval, with the corrected variance.
    low: float
    high: float
    #: The effect size: `gain` in SDs of the differences.
    effect: float
    #: The p-values without and with Nadeau and Bengio's correction.
    p_plain: float
    p_corrected: float


def compute_test_train_ratio(splits: Sequence[Split]) -> float:
    """Compute the term with which Nadeau and Bengio correct the variance for overlapping training sets.

    :param splits: The training and test row indices of each run.
    :returns: The total test row count divided by the total training row count.

    >>> from gpc_nb.evaluation import compute_test_train_ratio, make_row_folds
    >>> compute_test_train_ratio(make_row_folds(50, 5, seed=0))
    0.25
    """
    test_row_count = sum(len(test_indices) for _, test_indices in splits)
    return test_row_count / sum(len(train_indices) for train_indices, _ in splits)


def run_paired_test(
    differences: pd.Series, test_train_ratio: float, alpha: float = 0.05, *, trim: float = 0
) -> PairedTest:
    """Test whether the mean difference is zero, by a paired t-test with and without a variance correction.

    :param differences: One score difference for each run. NaN values are excluded.
    :param test_train_ratio: The result of `compute_test_train_ratio`, for Nadeau and Bengio's correction.
    :param alpha: The significance level. The confidence level is 1 - `alpha`.
    :param trim: The fraction of `differences` to trim from each tail (Yuen 1974), so that an outlier cannot
        determine the result.
    :returns: The mean difference, its confidence interval, the effect size and the p-values.

    >>> import pandas as pd
    >>> from gpc_nb.evaluation import run_paired_test
    >>> result = run_paired_test(pd.Series([1.0, 2.0, 3.0, 4.0, 5.0]), test_train_ratio=0.25)
    >>> print(f"{result.gain:.1f} {result.p_plain:.3f} {result.p_corrected:.3f}")
    3.0 0.013 0.047
    """
    sorted_differences = np.sort(differences.dropna())
    run_count = differences.count()
    trim_count = min(math.ceil(trim * run_count), (run_count - 2) // 2) if run_count > 2 else 0
    trimmed = sorted_differences[trim_count : run_count - trim_count] if run_count else np.array([np.nan])
    mean = trimmed.mean()
    degrees_of_freedom = len(trimmed) - 1
    winsorized = sorted_differences.clip(trimmed[0], trimmed[-1])
    sd = pd.Series(winsorized).std() * run_count / len(trimmed)
    with np.errstate(divide="ignore", invalid="ignore"):
        effect_size = mean / sd if mean else 0.0
        # The standard errors, in SDs of the differences.
        uncorrected_error = np.sqrt(1 / run_count)
        corrected_error = np.sqrt(1 / run_count + test_train_ratio)
    margin = stats.t.ppf(1 - alpha / 2, degrees_of_freedom) * corrected_error * sd
    return PairedTest(
        gain=mean,
        low=mean - margin,
        high=mean + margin,
        effect=effect_size,
        p_plain=2 * stats.t.sf(abs(effect_size) / uncorrected_error, degrees_of_freedom),
        p_corrected=2 * stats.t.sf(abs(effect_size) / corrected_error, degrees_of_freedom),
    )


def compute_jackknife_ratio(fold_count: int) -> float:
    """Compute the `test_train_ratio` that gives the jackknife's variance, (K - 1)² / K times that of K folds.

    It is for a statistic of the training rows alone, such as an input's importance. The training sets are
    nearly identical, so Nadeau and Bengio's term would give intervals that are several times too narrow.

    :param fold_count: The number of folds, K.
    :returns: The term that `run_paired_test` adds to 1 / K.

    >>> compute_jackknife_ratio(10)
    8
    """
    return fold_count - 2


def adjust_p_values(p_values: pd.Series) -> pd.Series:
    """Return Holm's adjustment of the defined `p_values`. statsmodels' runs the slow garbage collector."""
    ascending = p_values.dropna().sort_values()
    return (ascending * np.arange(len(ascending), 0, -1)).cummax().clip(upper=1)


def run_paired_tests(
    differences: pd.DataFrame, test_train_ratio: float, alpha: float = 0.05, *, trim: float = 0
) -> pd.DataFrame:
    """Apply `run_paired_test` to a family of comparisons, and give each its verdict.

    Every confidence level is 1 - `alpha` / m, where m is the number of comparisons that are not significant,
    and at least 1. An interval then excludes zero exactly if Holm's procedure rejects its hypothesis.

    :param differences: One column for each comparison, and one row for each run. A positive value is a gain.
    :param test_train_ratio: As in `run_paired_test`.
    :param alpha: The probability of any false verdict in the family.
    :param trim: As in `run_paired_test`.
    :returns: One row for each column of `differences`, with the fields of `PairedTest`, `p_holm`, which is
        `p_corrected` after Holm's adjustment, and `verdict`: "better", "worse" or "not significant".

    >>> import pandas as pd
    >>> differences = pd.DataFrame({"a": [5, 6, 7, 6], "b": [-1, 2, 0, 1], "c": [-5, -6, -7, -6]})
    >>> run_paired_tests(differences, test_train_ratio=0.25).verdict.tolist()
    ['better', 'not significant', 'worse']
    """

    def tabulate_tests(test_alpha: float) -> pd.DataFrame:
        tests = [
            run_paired_test(column, test_train_ratio, test_alpha, trim=trim)
            for _, column in differences.items()
        ]
        return pd.DataFrame(tests, differences.columns)

    p_holm = adjust_p_values(tabulate_tests(alpha).p_corrected)
    table = tabulate_tests(alpha / max(1, (p_holm >= alpha).sum())).assign(p_holm=p_holm)
    directions = np.where(table.gain > 0, BETTER, WORSE)
    return table.assign(verdict=np.where(table.p_holm < alpha, directions, NOT_SIGNIFICANT))


def compare_models(
    scores: pd.DataFrame,
    reference_model: str,
    metrics: Sequence[str],
    test_train_ratio: float,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """Compare `reference_model` with each other model, as one family of `run_paired_tests`.

    :param scores: One row for each model and run, with the columns `model`, `run` and `metrics`.
    :param reference_model: A name in `scores.model`.
    :param metrics: The columns to test.
    :param test_train_ratio: The result of `compute_test_train_ratio`, for Nadeau and Bengio's correction.
    :param alpha: The significance level.
    :returns: One row for each comparison model (`rival`) and `metric`. A positive `gain` favours
        `reference_model`, and `verdict` says whether it is better or worse.

    >>> import pandas as pd
    >>> from gpc_nb.evaluation import compare_models
    >>> scores = pd.DataFrame({"model": list("aaabbb"), "run": [1, 2, 3] * 2, "rmse": [2, 2, 2, 3, 4, 5]})
    >>> compare_models(scores, "a", ["rmse"], 0.5)[["rival", "gain", "p_plain", "p_holm"]].round(2)
      rival  gain  p_plain  p_holm
    0     b   2.0     0.07    0.16
    """
    values = scores.pivot(index="run", columns="model", values=list(metrics))
    gains = {
        (model, metric): (values[metric, reference_model] - values[metric, model])
        * (1 if is_higher_better(metric) else -1)
        for model in scores.model[scores.model != reference_model].unique()
        for metric in metrics
    }
    tests = run_paired_tests(pd.DataFrame(gains), test_train_ratio, alpha)
    return tests.reset_index(names=["rival", "metric"])


def rank_models_above_baseline(
    scores: pd.DataFrame, baseline_model: str, test_train_ratio: float, alpha: float
) -> list[str]:
    """List the models whose RMSE is significantly lower than a baseline's, by the corrected t-test.

    There is no adjustment for the number of models. Where the inputs carry no information, every model is
    expected to be worse than the mean baseline, which keeps the error rate below `alpha`.

    :param scores: One row for each model and fold, with `model`, `run`, `rmse` and the row count `n`.
    :param baseline_model: A name in `scores.model`.
    :param test_train_ratio: The result of `compute_test_train_ratio`.
    :param alpha: The significance level.
    :returns: The names, in increasing order of the RMSE over all folds.

    >>> import pandas as pd
    >>> scores = pd.DataFrame({"model": list("aaabbbccc"), "run": [1, 2, 3] * 3, "n": 5})
    >>> rank_models_above_baseline(scores.assign(rmse=[9, 9, 9, 4, 4.1, 4, 1, 9, 9]), "a", 0.5, 0.05)
    ['b']
    """
    tests = compare_models(scores, baseline_model, ["rmse"], test_train_ratio, alpha)
    rmse = compute_pooled_rmse(scores.assign(case=""))[""]
    significant_rmse = rmse[tests.rival[(tests.gain < 0) & (tests.p_corrected < alpha)]]
    return significant_rmse[significant_rmse < rmse[baseline_model]].sort_values().index.tolist()
