"""The papers' accuracy metrics, and their summaries over folds and runs."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpc_nb.models.base import FloatArray

RESNET_METRICS = ["r2_correlation", "rmse", "mape"]
ANFIS_METRICS = ["r2", "rmse", "mae"]


def is_higher_better(metric: str) -> bool:
    """Return True if `metric` is an R², and False if it is an error metric."""
    return metric.startswith("r2")


class Scores(NamedTuple):
    """The accuracy metrics of a set of predictions. An undefined metric is NaN."""

    #: 1 - SSE/SST, as in the ANFIS paper.
    r2: float
    #: The squared correlation, as in the ResNet paper.
    r2_correlation: float
    rmse: float
    mae: float
    mape: float


def compute_scores(measured: FloatArray, predicted: FloatArray) -> Scores:
    """Score `predicted`. scikit-learn's metrics agree, but take longer than fitting a small model."""
    row_count = len(measured)
    absolute_errors = np.abs(predicted - measured)
    centered_measured = measured - measured.sum() / row_count
    centered_predicted = predicted - predicted.sum() / row_count
    sse = absolute_errors @ absolute_errors
    sst = centered_measured @ centered_measured if np.ptp(measured) else np.nan
    return Scores(
        r2=1 - sse / sst,
        r2_correlation=(
            (centered_measured @ centered_predicted) ** 2 / (sst * (centered_predicted @ centered_predicted))
            if np.ptp(predicted)
            else np.nan
        ),
        rmse=np.sqrt(sse / row_count),
        mae=absolute_errors.sum() / row_count,
        mape=100 * np.abs(absolute_errors / measured).sum() / row_count if measured.all() else np.nan,
    )


def compute_pooled_scores(predictions: pd.DataFrame) -> pd.DataFrame:
    """Score each model's training and test predictions, pooled over all folds.

    :param predictions: A table with the columns `model`, `part`, `measured` and `predicted`.
    :returns: One row for each model and part. `a20` is the fraction of rows with measured / predicted
        in [0.8, 1.2].

    >>> import pandas as pd
    >>> from gpc_nb.evaluation import compute_pooled_scores
    >>> predictions = pd.DataFrame({"measured": [20, 40], "predicted": [15, 45]})
    >>> compute_pooled_scores(predictions.assign(model="ANN", part="test")).round(2)
      model  part    r2  rmse  mae   mape  a20
    0   ANN  test  0.75   5.0  5.0  18.75  0.5
    """
    records = []
    for (model, part), group in predictions.groupby(["model", "part"], sort=False):
        r2, _, rmse, mae, mape = compute_scores(group.measured.to_numpy(), group.predicted.to_numpy())
        a20 = (group.measured / group.predicted).between(0.8, 1.2).mean()
        records.append((model, part, r2, rmse, mae, mape, a20))
    return pd.DataFrame(records, columns=["model", "part", "r2", "rmse", "mae", "mape", "a20"])


def summarize_folds(scores: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """Summarise each model's scores over its folds, as in the ResNet paper's Table 5.

    :param scores: One row for each model and fold, with a `model` column.
    :param metrics: The columns to summarise.
    :returns: The `mean` and the population `sd` (ddof=0) of each model and metric.

    >>> import pandas as pd
    >>> from gpc_nb.evaluation import summarize_folds
    >>> summarize_folds(pd.DataFrame({"model": "ANN", "rmse": [3, 5]}), ["rmse"])
      model metric  mean   sd
    0   ANN   rmse   4.0  1.0
    """
    values = scores.melt("model", metrics, var_name="metric").groupby(["model", "metric"], sort=False).value
    return pd.DataFrame({"mean": values.mean(), "sd": values.std(ddof=0)}).reset_index()


def summarize_runs(scores: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """Summarise the scores of repeated runs, as in the ANFIS paper's Table 2.

    :param scores: One row for each run, with the columns `ANFIS_METRICS`. If it has a boolean `diverged`
        column, the result counts those runs. The statistics include them.
    :param by: The columns to group by.
    :returns: One row for each metric and group. `best` is the value in the run with the highest R².

    >>> import pandas as pd
    >>> from gpc_nb.evaluation import summarize_runs
    >>> scores = pd.DataFrame({"model": "ANFIS", "r2": [0.9, 0.7], "rmse": [2, 4], "mae": [1, 3]})
    >>> summarize_runs(scores, by=["model"]).round(2)
      metric  model  best  mean  median    sd  worst
    0     r2  ANFIS   0.9   0.8     0.8  0.14    0.7
    1   rmse  ANFIS   2.0   3.0     3.0  1.41    4.0
    2    mae  ANFIS   1.0   2.0     2.0  1.41    3.0
    """
    groups = scores.groupby(by, sort=False)
    best_runs = scores.loc[groups.r2.idxmax()].set_index(by)
    tables = []
    for metric in ANFIS_METRICS:
        best = best_runs[metric]
        worst = groups[metric].min() if is_higher_better(metric) else groups[metric].max()
        statistics = groups[metric].agg(["mean", "median", "std"]).rename(columns={"std": "sd"})
        if "diverged" in scores:
            statistics.insert(1, "diverged", groups.diverged.sum())
        tables.append(pd.concat([best.rename("best"), statistics, worst.rename("worst")], axis=1))
    return pd.concat(tables, keys=ANFIS_METRICS, names=["metric"]).reset_index()


def compute_error_distribution(
    predictions: pd.DataFrame, step: int = 5, max_error_pct: int = 40
) -> pd.DataFrame:
    """Compute a histogram of each model's absolute percentage errors.

    :param predictions: A table with the columns `model`, `measured` and `predicted`.
    :param step: The bin width, in percentage points.
    :param max_error_pct: The lower edge of the last bin, which has no upper edge.
    :returns: The percentage of predictions, with one row for each model and one column for each bin.

    >>> import pandas as pd
    >>> from gpc_nb.evaluation import compute_error_distribution
    >>> predictions = pd.DataFrame({"model": "ANN", "measured": 100, "predicted": [101, 96, 107, 300]})
    >>> compute_error_distribution(predictions, max_error_pct=10).loc["ANN"].to_dict()
    {'0–5': 50.0, '5–10': 25.0, '≥ 10': 25.0}
    """
    errors_pct = (100 * (predictions.predicted / predictions.measured - 1)).abs()
    errors_pct = errors_pct.fillna(0).clip(upper=max_error_pct)
    labels = [*(f"{edge}–{edge + step}" for edge in range(0, max_error_pct, step)), f"≥ {max_error_pct}"]
    bins = pd.cut(errors_pct, [*range(0, max_error_pct + 1, step), np.inf], right=False, labels=labels)
    fractions = pd.crosstab(predictions.model, bins, normalize="index")
    return 100 * fractions.reindex(index=predictions.model.unique(), columns=labels, fill_value=0)


def compute_pooled_rmse(scores: pd.DataFrame) -> pd.DataFrame:
    """Pool the RMSE over all folds, with each fold weighted by its row count.

    :param scores: One row for each fold, with the columns `model`, `case`, `rmse` and the row count `n`.
    :returns: The RMSE, with one row for each model and one column for each case.

    >>> import pandas as pd
    >>> from gpc_nb.evaluation import compute_pooled_rmse
    >>> scores = pd.DataFrame({"model": "ANN", "case": "new mix", "n": [1, 3], "rmse": [4, 2]})
    >>> compute_pooled_rmse(scores).round(2).to_dict()
    {'new mix': {'ANN': 2.65}}
    """
    squared_errors = scores.assign(sse=scores.rmse**2 * scores.n)
    sums = squared_errors.groupby(["model", "case"], sort=False)[["sse", "n"]].sum()
    table = np.sqrt(sums.sse / sums.n).unstack()
    return table.loc[scores.model.unique(), scores.case.unique()].rename_axis(columns=None)
