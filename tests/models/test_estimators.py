"""The contract of every `StackedRegressor`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from gpc_nb import ANFIS, ANN, DNN, ResNet, SCGNet
from gpc_nb.data.schema import ANFIS_INPUTS

MODELS = [
    ANN(iterations=60, layer_norm=True),
    DNN(iterations=60),
    ResNet(iterations=40),
    SCGNet(),
    ANFIS(max_rules=20),
    ANFIS(max_rules=20, scale=True, ridge=0.1),
]
TRAINING_SETS = [np.arange(0, 200, 2), np.arange(1, 200, 2), np.arange(50, 177)]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_estimator_passes_scikit_learn_checks(model):
    assert {result["status"] for result in check_estimator(model)} <= {"passed", "skipped"}


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_fit_many_is_independent_of_batch(model, fixed_sum):
    X = fixed_sum[ANFIS_INPUTS]
    y = fixed_sum.strength_mpa
    for seed, estimator in enumerate(model.fit_many(X, y, TRAINING_SETS, range(3))):
        (single_estimator,) = model.fit_many(X, y, [TRAINING_SETS[seed]], [seed])
        assert_allclose(estimator.predict(X), single_estimator.predict(X), atol=0.02)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_fit_many_ignores_test_rows(model, fixed_sum):
    X = fixed_sum[ANFIS_INPUTS].to_numpy()
    y = fixed_sum.strength_mpa.to_numpy()
    # The odd rows are test rows of the first model, and training rows of the second model in the batch.
    modified_X = X.copy()
    modified_X[1::2] = 2 * X[1::2]
    modified_y = y.copy()
    modified_y[1::2] = 1000 - y[1::2]
    expected = model.fit_many(X, y, TRAINING_SETS[:2], [0, 1])[0].predict(X)
    actual = model.fit_many(modified_X, modified_y, TRAINING_SETS[:2], [0, 1])[0].predict(X)
    assert_array_equal(actual, expected)


@pytest.mark.parametrize("model", [SCGNet(), SCGNet(hidden=(3, 3)), ANFIS()], ids=repr)
@pytest.mark.parametrize("column", ANFIS_INPUTS)
def test_fit_with_zeroed_input_matches_dropped_input(model, column, fixed_sum):
    X = fixed_sum[ANFIS_INPUTS]
    y = fixed_sum.strength_mpa
    zeroed = X.assign(**{column: 0.0})
    dropped = X.drop(columns=column)
    assert_allclose(
        clone(model).fit(zeroed, y).predict(zeroed), clone(model).fit(dropped, y).predict(dropped), atol=1e-3
    )


@pytest.mark.parametrize(
    ("model", "parameter_name"),
    [(ResNet(dropout=1.0), "dropout"), (ANFIS(radius=0), "radius"), (SCGNet(hidden=5), "hidden")],
)
def test_fit_error_names_invalid_hyperparameter(model, parameter_name):
    with pytest.raises(ValueError, match=parameter_name):
        model.fit(np.eye(3), np.arange(3))
