from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from conftest import load_rule_cells, read_code_cells
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from gpc_nb import ResNet
from gpc_nb.data.schema import ANFIS_INPUTS, RESNET_INPUTS
from gpc_nb.data.selection import TrainingData
from gpc_nb.data.synthetic import compute_true_strength
from gpc_nb.evaluation.sensitivity import (
    compute_ale,
    compute_collinearity_r2,
    compute_oat_sensitivity,
    compute_relative_importance,
)


@pytest.fixture
def X():
    return pd.DataFrame(np.random.default_rng(0).uniform(size=(600, 4)), columns=list("abcd"))


def predict_linear(X):
    return 6 * X.a - 3 * X.b + X.c


@pytest.mark.parametrize("compute_curves", [compute_oat_sensitivity, compute_ale])
def test_relative_importance_recovers_linear_coefficients(compute_curves, X):
    assert_allclose(
        compute_relative_importance(compute_curves(predict_linear, X)).iloc[0], [60, 30, 10, 0], atol=0.5
    )
    network = ResNet(iterations=500).fit(X, predict_linear(X))
    assert_allclose(
        compute_relative_importance(compute_curves(network.predict, X)).iloc[0], [60, 30, 10, 0], atol=3
    )


def test_ale_ignores_extrapolation_error(X):
    X = X.assign(b=X.a)

    def predict_with_extrapolation_error(X):
        return X.a + X.b + 100 * ((X.a - X.b).abs() > 0.3)

    assert (
        np.ptp(compute_oat_sensitivity(predict_with_extrapolation_error, X).query("column == 'a'").response)
        > 99
    )
    assert np.ptp(
        compute_ale(predict_with_extrapolation_error, X).query("column == 'a'").response
    ) == pytest.approx(1, abs=0.01)


def test_ale_of_network_matches_synthetic_ground_truth(heat_cured):
    X = heat_cured[RESNET_INPUTS]
    actual = compute_ale(ResNet(iterations=1000).fit(X, heat_cured.strength_mpa).predict, X)
    expected = compute_ale(lambda X: compute_true_strength(X.assign(age_days=7)), X)
    assert np.corrcoef(actual.response, expected.response)[0, 1] > 0.98
    assert_allclose(compute_relative_importance(actual), compute_relative_importance(expected), atol=3)


def test_permutation_importance_matches_analytic_value(X):
    # The RMS difference of two independent uniform variables on [0, 1] is 1 / sqrt(6).
    (cell,) = (
        cell for cell in read_code_cells("08_fair_comparison") if "permutation_importance(" in cell.source
    )
    namespace = load_rule_cells("08_fair_comparison") | {
        "networks": [LinearRegression().fit(X.to_numpy(), predict_linear(X))],
        "first_repeat_splits": [(None, np.arange(len(X)))],
        "training_data": TrainingData(X, predict_linear(X)),
        "fits": SimpleNamespace(seed=0),
    }
    exec(cell.source, namespace)
    assert_allclose(namespace["rmse_increases"][0], np.array([6, 3, 1, 0]) / 6**0.5, rtol=0.06, atol=1e-9)


def test_collinearity_r2_is_one_for_fixed_sum(fixed_sum, X):
    assert_allclose(compute_collinearity_r2(fixed_sum[ANFIS_INPUTS]), 1)
    assert compute_collinearity_r2(X).max() < 0.05
