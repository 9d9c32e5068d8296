"""Standard regressors: the baselines, a grid search over grouped folds, and low-overhead forests."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from gpc_nb.models.base import FloatArray
from gpc_nb.models.gaussian_process import GaussianProcess

#: The maximum training row count of one extra tree, which bounds the fitting time.
MAX_ROWS_PER_TREE = 4000
#: A list of scikit-learn trees, for code that fits thousands of forests. scikit-learn's forest classes take
#: longer to set up each tree than to fit a small one.
type Forest = list[DecisionTreeRegressor]


def make_baselines() -> dict[str, BaseEstimator]:
    """Create the baselines for a model comparison. None has hyperparameters chosen for a specific data set.

    The random forest and gradient boosting accept missing input values.

    :returns: Unfitted estimators by name.

    >>> from gpc_nb.models import make_baselines
    >>> list(make_baselines())
    ['Mean', 'Ridge', 'Gaussian process', 'Random forest', 'Gradient boosting']
    """
    boosting = GradientBoostingRegressor(n_estimators=200, max_depth=4, subsample=0.8)
    return {
        "Mean": DummyRegressor(),
        "Ridge": make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 3, 13))),
        "Gaussian process": GaussianProcess(),
        "Random forest": RandomForestRegressor(),
        "Gradient boosting": make_pipeline(SimpleImputer(keep_empty_features=True), boosting),
    }


class GroupGridSearch(RegressorMixin, BaseEstimator):
    """A grid search by grouped cross-validation within the training rows, so that no test row affects it.

    Rows with the same label in the index of `X`, such as the results of one mix, are in the same fold.
    After `fit`, `model_` is the refitted estimator and `best_params_` holds its selected hyperparameters.

    :param model: The estimator to tune.
    :param grid: Candidate values for each hyperparameter. Every combination is evaluated.
    :param folds: Number of folds. It is reduced to the number of groups if that is smaller.

    >>> import pandas as pd
    >>> from gpc_nb.models import ANFIS, GroupGridSearch
    >>> X = pd.DataFrame({"x": range(12)})
    >>> search = GroupGridSearch(ANFIS(epochs=1), {"ridge": [1e-6, 1e3]}).fit(X, 20 + 2 * X.x)
    >>> search.model_.ridge
    1e-06
    """

    def __init__(self, model: BaseEstimator, grid: Mapping[str, Sequence[Any]], *, folds: int = 3) -> None:
        self.model = model
        self.grid = grid
        self.folds = folds

    def fit(self, X: pd.DataFrame, y: ArrayLike) -> Self:
        """Select the hyperparameters with the lowest mean squared error, and refit to all rows.

        :param X: Inputs, with the group labels as the index.
        :param y: One target value for each row.
        :returns: This estimator, fitted.
        """
        splitter = GroupKFold(min(self.folds, X.index.nunique()), shuffle=True, random_state=0)
        search = GridSearchCV(self.model, dict(self.grid), scoring="neg_mean_squared_error", cv=splitter)
        search.fit(X.to_numpy(float), y, groups=X.index)
        self.model_ = search.best_estimator_
        self.best_params_ = search.best_params_
        return self

    def predict(self, X: ArrayLike) -> FloatArray:
        """Predict with the tuned model.

        :param X: Inputs, of shape (row, input).
        :returns: One prediction for each row.
        """
        return self.model_.predict(pd.DataFrame(X).to_numpy(float))


def _fit_trees(
    trees: Forest, X: FloatArray, y: FloatArray, bootstrap_size: int | None, rng: np.random.RandomState
) -> Forest:
    """Fit each tree to `bootstrap_size` rows sampled with replacement, or to all rows if that is None."""
    x = np.asarray(X, np.float32)
    with config_context(skip_parameter_validation=True):
        for tree in trees:
            row_indices = rng.randint(len(y), size=bootstrap_size) if bootstrap_size else slice(None)
            tree.fit(x[row_indices], y[row_indices], check_input=False)
    return trees


def fit_random_forest(X: FloatArray, y: FloatArray, seed: int) -> Forest:
    """Fit a random forest with the default hyperparameters of `RandomForestRegressor`."""
    rng = np.random.RandomState(seed)
    return _fit_trees([DecisionTreeRegressor(random_state=rng) for _ in range(100)], X, y, len(y), rng)


def fit_extra_trees(
    X: FloatArray, y: FloatArray, seed: int, *, tree_count: int, max_features: float
) -> Forest:
    """Fit `tree_count` extremely randomised trees, as `ExtraTreesRegressor` does."""
    rng = np.random.RandomState(seed)
    trees = [ExtraTreeRegressor(max_features=max_features, random_state=rng) for _ in range(tree_count)]
    return _fit_trees(trees, X, y, MAX_ROWS_PER_TREE if len(y) > MAX_ROWS_PER_TREE else None, rng)


def predict_forest(forest: Forest, X: FloatArray) -> FloatArray:
    """Return the mean prediction of the trees for each row of `X`."""
    x = np.ascontiguousarray(X, np.float32)
    return sum((tree.tree_.predict(x).ravel() for tree in forest), np.zeros(len(x))) / len(forest)
