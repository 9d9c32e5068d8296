"""Sensitivity analysis: the effect of each input on a model's prediction, and input ablation.

A table of curves has the columns `column` (the input's name), `value` and `response`.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from gpc_nb.evaluation.splits import Split

type Predict = Callable[[pd.DataFrame], Any]


def wrap_array_model(model: Any) -> Predict:
    """Return a function that predicts for a DataFrame, given a `model` that was fitted to an array."""
    return lambda X: model.predict(X.to_numpy(float))


def compute_oat_sensitivity(predict: Predict, X: pd.DataFrame, point_count: int = 41) -> pd.DataFrame:
    """Vary one input at a time over its range, with the others at their means (ResNet paper, section 5.2).

    :param predict: Returns one prediction for each row of a table with the columns of `X`.
    :param X: The inputs, which determine the ranges and means.
    :param point_count: Number of evenly spaced values of each input.
    :returns: The curves, where `response` is the prediction.

    >>> import pandas as pd
    >>> from gpc_nb.evaluation import compute_oat_sensitivity
    >>> X = pd.DataFrame({"a": [0, 2], "b": [0, 2]})
    >>> compute_oat_sensitivity(lambda X: 3 * X.a + X.b, X, point_count=2)
      column  value  response
    0      a    0.0       1.0
    1      a    2.0       7.0
    2      b    0.0       3.0
    3      b    2.0       5.0
    """
    curves = []
    mean_inputs = pd.DataFrame([X.mean()] * point_count)
    for column in X:
        values = np.linspace(X[column].min(), X[column].max(), point_count)
        inputs = mean_inputs.copy()
        inputs[column] = values
        curves.append(
            pd.DataFrame({"column": column, "value": values, "response": np.asarray(predict(inputs))})
        )
    return pd.concat(curves, ignore_index=True)


def compute_ale(predict: Predict, X: pd.DataFrame, bin_count: int = 10) -> pd.DataFrame:
    """Compute accumulated local effects (Apley and Zhu 2020). Each row varies only within its quantile bin.

    :param predict: Returns one prediction for each row of a table with the columns of `X`.
    :param X: The inputs.
    :param bin_count: Number of quantile bins for each input. Duplicate bin edges are merged.
    :returns: The curves at the bin edges, where `response` is the effect, centred over the rows of `X`.

    >>> import pandas as pd
    >>> from gpc_nb.evaluation import compute_ale
    >>> compute_ale(lambda X: 3 * X.a, pd.DataFrame({"a": [0.0, 1.0, 2.0]}), bin_count=2)
      column  value  response
    0      a    0.0      -3.0
    1      a    1.0       0.0
    2      a    2.0       3.0
    """
    curves = []
    for column in X:
        edges = np.unique(np.quantile(X[column], np.linspace(0, 1, bin_count + 1), method="nearest"))
        effects = np.zeros(len(edges))
        if len(edges) > 1:
            upper_indices = np.searchsorted(edges, X[column]).clip(min=1)
            upper_inputs = X.copy()
            upper_inputs[column] = edges[upper_indices]
            lower_inputs = X.copy()
            lower_inputs[column] = edges[upper_indices - 1]
            differences = np.asarray(predict(upper_inputs)) - np.asarray(predict(lower_inputs))
            row_counts = np.bincount(upper_indices).clip(min=1)
            effects = np.cumsum(np.bincount(upper_indices, differences) / row_counts)
            effects -= np.interp(X[column], edges, effects).mean()
        curves.append(pd.DataFrame({"column": column, "value": edges, "response": effects}))
    return pd.concat(curves, ignore_index=True)


def compute_curves_by_run(
    compute_curves: Callable[..., pd.DataFrame], models: Iterable[Any], X: pd.DataFrame
) -> pd.DataFrame:
    """Compute the curves of several fitted models.

    :param compute_curves: `compute_oat_sensitivity` or `compute_ale`.
    :param models: Estimators that were fitted to arrays, one for each run.
    :param X: The inputs.
    :returns: The concatenated curves, with a `run` column counted from 1.

    >>> import pandas as pd
    >>> from gpc_nb import SCGNet
    >>> from gpc_nb.evaluation import compute_ale, compute_curves_by_run
    >>> models = [SCGNet(hidden=()).fit([[0], [1]], [0, slope]) for slope in (2, 6)]
    >>> compute_curves_by_run(compute_ale, models, pd.DataFrame({"a": [0.0, 1.0]})).round(1)
      column  value  response  run
    0      a    0.0      -1.0    1
    1      a    1.0       1.0    1
    2      a    0.0      -3.0    2
    3      a    1.0       3.0    2
    """
    curves = [
        compute_curves(wrap_array_model(model), X).assign(run=run) for run, model in enumerate(models, 1)
    ]
    return pd.concat(curves, ignore_index=True)


def compute_relative_importance(curves: pd.DataFrame) -> pd.DataFrame:
    """Express each input's response range as a percentage of their sum (ResNet paper, Eqs. 5 and 6).

    :param curves: A table of curves. Without a `run` column, all curves belong to run 1.
    :returns: The percentages, with one row for each run and one column for each input.

    >>> import pandas as pd
    >>> from gpc_nb.evaluation import compute_relative_importance
    >>> curves = pd.DataFrame({"column": list("aabb"), "response": [1, 7, 3, 5]})
    >>> compute_relative_importance(curves).loc[1].to_dict()
    {'a': 75.0, 'b': 25.0}
    """
    responses = curves.assign(run=curves.get("run", 1)).groupby(["run", "column"], sort=False).response
    ranges = (responses.max() - responses.min()).unstack()[curves.column.unique()]
    return 100 * ranges.div(ranges.sum(axis=1), axis=0)


def make_ablation_cases(
    X: pd.DataFrame, splits: Sequence[Split]
) -> dict[str, tuple[pd.DataFrame, Sequence[Split]]]:
    """Create cases for `fit_cases` that each exclude one input, by setting it to zero.

    :param X: The inputs.
    :param splits: The splits, which all cases share.
    :returns: The inputs and splits by the name of the excluded input. The case `"none"` excludes no input.

    >>> import pandas as pd
    >>> from gpc_nb.evaluation import make_ablation_cases
    >>> cases = make_ablation_cases(pd.DataFrame({"a": [1.0], "b": [2.0]}), splits=[])
    >>> {name: X.iloc[0].tolist() for name, (X, _) in cases.items()}
    {'none': [1.0, 2.0], 'a': [0.0, 2.0], 'b': [1.0, 0.0]}
    """
    return {"none": (X, splits)} | {name: (X.assign(**{name: 0.0}), splits) for name in X}


def compute_collinearity_r2(X: pd.DataFrame) -> pd.Series:
    """Regress each input linearly on the other inputs.

    :param X: The inputs.
    :returns: The R² by input. It is 1 for an input that is collinear with the others.

    >>> import pandas as pd
    >>> from gpc_nb.evaluation import compute_collinearity_r2
    >>> X = pd.DataFrame({"a": [1, 2, 3, 4], "b": [4, 3, 2, 1], "c": [0, 1, 0, 1]})
    >>> compute_collinearity_r2(X).round(2).to_dict()
    {'a': 1.0, 'b': 1.0, 'c': 0.2}
    """
    other_inputs = {name: X.assign(**{name: 0.0}) for name in X}
    return pd.Series(
        {
            name: LinearRegression().fit(inputs, X[name]).score(inputs, X[name])
            for name, inputs in other_inputs.items()
        }
    )
