import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from gpc_nb.models.baselines import fit_extra_trees, fit_random_forest, predict_forest


@pytest.mark.parametrize(
    ("fit_forest", "reference_model"),
    [
        (fit_random_forest, RandomForestRegressor()),
        (
            lambda *args: fit_extra_trees(*args, tree_count=100, max_features=0.3),
            ExtraTreesRegressor(max_features=0.3),
        ),
    ],
)
def test_forest_matches_scikit_learn_within_seed_variation(fit_forest, reference_model):
    X, y = make_friedman1(400, noise=1, random_state=0)
    expected, reseeded = (
        reference_model.set_params(random_state=seed).fit(X[:100], y[:100]).predict(X) for seed in (0, 1)
    )
    actual = predict_forest(fit_forest(X[:100], y[:100], 0), X)
    assert np.std(actual - expected) == pytest.approx(np.std(reseeded - expected), rel=0.25)
