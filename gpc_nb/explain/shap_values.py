"""SHAP values: each input's contribution to the difference between a prediction and the mean prediction."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from xgboost import XGBRegressor

from gpc_nb.models.base import FloatArray, IndexArray
from gpc_nb.models.baselines import GroupGridSearch
from gpc_nb.progress import create_progress_bar

# The run time is proportional to the product of the explained and background row counts.
MAX_EXPLAINED_ROW_COUNT = 200
MAX_BACKGROUND_ROW_COUNT = 30
#: The number of input permutations where SHAP values must be estimated. Each is also evaluated in reverse.
PERMUTATION_COUNT = 1
PROGRESS_STEP_COUNT = 10


@dataclass(frozen=True)
class ShapExplanation:
    """The inputs `X` and their SHAP `values`, which sum to each row's prediction minus `base_value`."""

    X: pd.DataFrame
    values: pd.DataFrame
    base_value: float

    @property
    def importance(self) -> pd.Series:
        """Return each input's mean absolute SHAP value, in descending order."""
        return self.values.abs().mean().sort_values(ascending=False, kind="stable")

    @property
    def direction(self) -> pd.Series:
        """Return each input's Spearman correlation with its SHAP values: 1 if they increase monotonically."""
        varying_values = self.values.loc[:, self.values.nunique() > 1]  # a constant has no correlation
        return self.X.rank().corrwith(varying_values.rank()).reindex(self.X.columns)


def sample_explained_indices(row_count: int, first_index: int, seed: int) -> IndexArray:
    """Sample the rows to explain, without replacement.

    :param row_count: The number of rows to sample from.
    :param first_index: The index that is always included, as the first element.
    :param seed: The seed of the sampling.
    :returns: At most ``MAX_EXPLAINED_ROW_COUNT`` zero-based row indices.

    >>> indices = sample_explained_indices(1000, 7, seed=0)
    >>> int(indices[0]), len(indices)
    (7, 200)
    """
    other_indices = np.random.default_rng(seed).permutation(np.delete(np.arange(row_count), first_index))
    return np.r_[first_index, other_indices[: MAX_EXPLAINED_ROW_COUNT - 1]]


def select_background_indices(predictions: FloatArray) -> IndexArray:
    """Return one row for each stratum of the sorted `predictions`: the nearest to the stratum's mean."""
    order = np.argsort(predictions, stable=True)
    stratum_count = min(len(order), MAX_BACKGROUND_ROW_COUNT)
    # Each row is repeated, so that the strata have equal weights whatever the row count.
    strata = np.repeat(order, stratum_count).reshape(stratum_count, -1)
    deviations = np.abs(predictions[strata] - predictions[strata].mean(axis=1, keepdims=True))
    return strata[np.arange(stratum_count), deviations.argmin(axis=1)]


def compute_shap_values(
    model: Any | Callable, X: pd.DataFrame, row_indices: IndexArray, seed: int
) -> ShapExplanation:
    """Compute SHAP values: exactly for tree ensembles, and by permutation sampling for other models.

    :param model: A fitted regressor, or a function from a DataFrame of inputs to predictions.
    :param X: The inputs. The background rows are a sample of them, stratified by prediction.
    :param row_indices: The zero-based indices of the rows of ``X`` to explain.
    :param seed: The seed of the permutations.
    :returns: The explained inputs, their SHAP values, and the mean prediction for the background rows.

    >>> import numpy as np
    >>> import pandas as pd
    >>> from sklearn.ensemble import ExtraTreesRegressor
    >>> X = pd.DataFrame({"naoh_molarity": [8, 8, 12, 12], "age_days": [7, 28, 7, 28]})
    >>> model = ExtraTreesRegressor(1, random_state=0).fit(X.to_numpy(), [20, 30, 24, 34])
    >>> compute_shap_values(model, X, np.array([3]), seed=0).values.round(1).to_dict("records")
    [{'naoh_molarity': 2.0, 'age_days': 5.0}]
    """
    import shap  # deferred, because the import takes seconds

    explained_rows = X.iloc[row_indices]
    model = model.model_ if isinstance(model, GroupGridSearch) else model
    predict = getattr(model, "predict", lambda x: np.asarray(model(pd.DataFrame(x, columns=X.columns))))
    # scikit-learn warns that the arrays have no feature names.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        background = X.iloc[select_background_indices(predict(X.to_numpy(float)))]
    if isinstance(model, XGBRegressor | RandomForestRegressor | ExtraTreesRegressor):
        # Trees split in single precision, and a value equal to a threshold must take the same branch here.
        explainer = shap.TreeExplainer(model, background.to_numpy(np.float32))
        explain_rows = partial(explainer, check_additivity=False)
        inputs = explained_rows.to_numpy(np.float32)
    else:
        explainer = shap.PermutationExplainer(predict, background.to_numpy(float), seed=seed)
        explain_rows = partial(explainer, max_evals=PERMUTATION_COUNT * (2 * X.shape[1] + 1), silent=True)
        inputs = explained_rows.to_numpy(float)
    chunks = np.array_split(inputs, min(len(inputs), PROGRESS_STEP_COUNT))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        explanations = [explain_rows(chunk) for chunk in create_progress_bar("Explaining", chunks)]
    shap_values = pd.DataFrame(np.vstack([chunk.values for chunk in explanations]), columns=X.columns)
    return ShapExplanation(
        explained_rows.reset_index(drop=True), shap_values, float(explanations[0].base_values[0])
    )
