"""The base class of the papers' models, which trains a batch of small, independent models together."""

import copy
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

type FloatArray = NDArray[np.float64]
type IndexArray = NDArray[np.intp]
#: A column whose relative variation is at most this is constant to within rounding error.
CONSTANT_RTOL = 1e-12
#: The total row count of one batch of models. Above it, the arrays do not fit in the CPU cache.
MAX_BATCH_ROW_COUNT = 64_000


class StackedRegressor(RegressorMixin, BaseEstimator):
    """A regressor that trains a batch of independent models in one set of arrays.

    `fit` trains a batch of one. The class does not implement stacked generalisation.
    A subclass defines `_fit_batch` and `predict_array`.

    >>> import numpy as np
    >>> from gpc_nb.models import SCGNet, StackedRegressor
    >>> model = SCGNet(hidden=(), validation_share=0)
    >>> isinstance(model, StackedRegressor)
    True
    >>> X = np.arange(6.0)[:, None]
    >>> y = [0, 1, 2, 30, 40, 50]
    >>> estimators = model.fit_many(X, y, rows=[np.arange(3), np.arange(3, 6)], seeds=[0, 1])
    >>> [round(estimator.predict([[4]]).item(), 1) for estimator in estimators]
    [4.0, 40.0]
    """

    #: The hyperparameters that are also chapter parameters, under the same names.
    chapter_parameters: tuple[str, ...] = ()

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the model to all rows.

        :param X: Inputs, of shape (row, input).
        :param y: One target value for each row.
        :returns: This estimator, fitted.
        """
        x, target = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        seed = check_random_state(getattr(self, "random_state", 0)).randint(2**31)
        self._fit_batch([self], x, target.astype(float), [np.arange(len(x))], [seed])
        return self

    def fit_many(
        self, X: ArrayLike, y: ArrayLike, rows: Sequence[IndexArray], seeds: Sequence[int]
    ) -> list[Self]:
        """Fit a batch of models, one to each set of training rows.

        Each model uses only its training rows. Scaling, weights, minibatches, step sizes and stopping are
        independent between models.

        :param X: Inputs, of shape (row, input).
        :param y: One target value for each row.
        :param rows: One array of training row indices for each model.
        :param seeds: One random seed for each model.
        :returns: The fitted copies of this estimator, in the order of `rows`.
        """
        template = type(self)(**self.get_params())
        x, target = validate_data(template, X, y, dtype=np.float64, y_numeric=True)
        estimators = [copy.copy(template) for _ in zip(rows, seeds, strict=True)]
        template._fit_batch(estimators, x, target.astype(float), rows, seeds)
        return estimators

    def predict(self, X: ArrayLike) -> FloatArray:
        """Predict the target.

        :param X: Inputs, of shape (row, input).
        :returns: One prediction for each row.
        """
        check_is_fitted(self)
        return self.predict_array(validate_data(self, X, dtype=np.float64, reset=False))

    def predict_array(self, X: FloatArray) -> FloatArray:
        """Predict without input validation, which takes longer than a small model's prediction.

        :param X: A validated float array, of shape (row, input).
        :returns: One prediction for each row.
        """
        raise NotImplementedError

    def describe(self) -> str:
        """Describe the model and its training.

        :returns: A phrase for a methods paragraph.
        """
        return type(self).__name__

    def get_model_batch_size(self, row_count: int) -> int:
        """Return the size of a batch of models that fits in the CPU cache.

        :param row_count: Number of rows for each model.
        :returns: The number of models to train together, at least 1.
        """
        return max(1, MAX_BATCH_ROW_COUNT // row_count)

    def _fit_batch(
        self,
        estimators: list[Self],
        X: FloatArray,
        y: FloatArray,
        rows: Sequence[IndexArray],
        seeds: Sequence[int],
    ) -> None:
        """Set the fitted attributes of each `estimators[i]`, trained on `rows[i]` with `seeds[i]`."""
        raise NotImplementedError

    def _check_hyperparameter(self, name: str, number_type: type, **bounds: Any) -> None:
        check_scalar(getattr(self, name), name, Integral if number_type is int else Real, **bounds)


def validate_layer_widths(hidden: Any, min_layer_count: int = 0) -> tuple[int, ...]:
    """Validate the hyperparameter `hidden`, and return it as a tuple of integers."""
    is_sequence = np.ndim(hidden) == 1 and len(hidden) >= min_layer_count
    if not is_sequence or any(width != int(width) or width < 1 for width in hidden):
        raise ValueError(
            f"hidden must be a sequence of {min_layer_count} or more positive integers, one for each layer, "
            f"such as (5,). Got hidden={hidden!r}."
        )
    return tuple(map(int, hidden))


def group_indices_by_key(keys: Iterable[Hashable]) -> list[list[int]]:
    """Return one list of indices into `keys` for each distinct key, in order of first occurrence.

    With an array shape as the key, each list is a batch of models that needs no padding.
    """
    indices_by_key = defaultdict(list)
    for index, key in enumerate(keys):
        indices_by_key[key].append(index)
    return list(indices_by_key.values())


def compute_inverse_scale(scale: FloatArray, center: FloatArray) -> FloatArray:
    """Return 1 / `scale`, or 0 where `scale <= CONSTANT_RTOL * abs(center)`, to zero a constant column."""
    return np.divide(1, scale, out=np.zeros_like(scale), where=scale > CONSTANT_RTOL * np.abs(center))
