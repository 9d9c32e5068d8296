from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from paramz.optimization.scg import SCG
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression

from gpc_nb import SCGNet
from gpc_nb.models.scg import SigmoidNetworkObjective, minimize_objective


def make_objective_and_weights(rng, layer_sizes):
    x = np.concatenate([rng.uniform(-1, 1, (1, layer_sizes[0], 60)), np.ones((1, 1, 60))], axis=1)
    y = np.tanh(2 * x[:, :1]) + 0.1 * rng.normal(size=(1, 1, 60))
    weight_count = sum(unit_count * (input_count + 1) for input_count, unit_count in pairwise(layer_sizes))
    weights = rng.normal(size=(1, weight_count))
    return SigmoidNetworkObjective(layer_sizes, x, y, validation_row_count=0), weights


@given(st.integers(0, 10**6), st.lists(st.integers(1, 5), min_size=1, max_size=4))
def test_objective_gradient_matches_finite_differences(seed, layer_sizes):
    rng = np.random.default_rng(seed)
    objective, weights = make_objective_and_weights(rng, (*layer_sizes, 1))
    direction = rng.normal(size=weights.shape)
    upper_loss, _ = objective.compute_loss_and_gradient(weights + 1e-6 * direction)
    lower_loss, _ = objective.compute_loss_and_gradient(weights - 1e-6 * direction)
    _, gradient = objective.compute_loss_and_gradient(weights)
    expected = (upper_loss - lower_loss)[0] / 2e-6
    assert np.sum(gradient * direction) == pytest.approx(expected, rel=1e-5, abs=1e-8)


def test_scg_net_without_hidden_layers_matches_least_squares():
    X, y = load_diabetes(return_X_y=True)
    network = SCGNet(hidden=(), validation_share=0).fit(X, y)
    assert_allclose(network.predict(X), LinearRegression().fit(X, y).predict(X), atol=0.02)


@given(st.integers(0, 10**6), st.sampled_from([(5,), (3, 3), (5, 5, 5, 5, 5)]))
def test_scg_net_loss_is_nonincreasing(seed, hidden):
    X = np.random.default_rng(seed).normal(size=(40, 3))
    y = np.sin(X).sum(axis=1)
    network = SCGNet(hidden=hidden, epochs=60, validation_share=0, random_state=seed).fit(X, y)
    assert (np.diff(network.loss_curve_) <= 0).all()
    assert network.loss_curve_[-1] < network.loss_curve_[0] / 2


@pytest.mark.parametrize("seed", range(3))
def test_minimize_objective_matches_paramz(seed):
    objective, initial_weights = make_objective_and_weights(np.random.default_rng(seed), (2, 1, 1))
    _, (loss_curve,) = minimize_objective(
        objective, initial_weights, restart_intervals=np.array([5]), max_epoch_count=1000, patience=6
    )
    expected_curve = SCG(
        lambda weights: objective.compute_loss_and_gradient(weights[None])[0][0],
        lambda weights: objective.compute_loss_and_gradient(weights[None])[1][0],
        initial_weights[0].copy(),
        maxiters=1000,
        xtol=1e-12,
        ftol=1e-14,
        gtol=1e-14,
    )[1]
    assert loss_curve[-1] == pytest.approx(expected_curve[-1], rel=1e-6)


def test_scg_net_stops_early_on_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 4))
    y = rng.normal(size=80)
    assert len(SCGNet().fit(X, y).loss_curve_) < 100
    assert len(SCGNet(validation_share=0).fit(X, y).loss_curve_) == 1001
