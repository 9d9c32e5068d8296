from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gpc_nb import ANFIS
from gpc_nb.data.schema import ANFIS_INPUTS
from gpc_nb.models.anfis import find_subtractive_clusters
from gpc_nb.models.anfis_training import GaussianMemberships, normalize_firing_strengths, run_hybrid_learning


def test_subtractive_clustering_matches_reference(anfis_reference):
    table = pd.read_csv(anfis_reference / "trip_train.csv").to_numpy()
    center_indices, widths = find_subtractive_clusters(table[None], radius=0.5, max_cluster_count=100)
    assert center_indices[0].tolist() == [20, 33, 16]
    assert_allclose(widths[0], [1.1621, 0.4117, 0.6555, 7.6139, 2.8931, 1.4395], atol=5e-5)
    assert ANFIS().fit(table[:, :-1], table[:, -1]).rmse_curve_[0] == pytest.approx(0.5276, abs=5e-5)


class BellGridMemberships:
    """A grid partition with two generalised bell functions, 1 / (1 + |(x - c) / a|^2b), for each input.

    Parameters have shape (1, a or b or c, input, bell).
    """

    def __init__(self, x):
        self.x = x[0][:, None]
        self.rule_masks = np.eye(2)[np.array(list(product(range(2), repeat=len(self.x))))]

    def compute_power(self, parameters):
        a, b, c = parameters[0, ..., None]
        return np.abs((self.x - c) / a) ** (2 * b)

    def compute_log_firing_strengths(self, parameters):
        return np.einsum("rib,ibn->rn", self.rule_masks, -np.log1p(self.compute_power(parameters)))[None]

    def compute_gradient(self, parameters, output_gradient):
        a, b, c = parameters[0, ..., None]
        power = self.compute_power(parameters)
        bell_gradient = np.einsum("rib,rn->ibn", self.rule_masks, output_gradient[0]) * power / (1 + power)
        offset = np.where(power > 0, self.x - c, 1)
        derivatives = np.broadcast_arrays(2 * b / a, -2 * np.log(np.abs(offset / a)), 2 * b / offset)
        return (bell_gradient * np.array(derivatives)).sum(-1)[None]


def test_hybrid_learning_matches_matlab(anfis_reference):
    series = np.loadtxt(anfis_reference / "mgdata.dat")[:, 1]
    expected = np.loadtxt(anfis_reference / "mgdata_hybrid_offline_check.dat")[:, 1]
    times = np.arange(117, 1117)
    x = np.array([[series[times - lag] for lag in (18, 12, 6, 0)]])
    y = series[None, times + 6]
    x_train = x[..., :500]
    bounds = np.stack([x_train[0].min(axis=1), x_train[0].max(axis=1)], axis=1)
    initial_parameters = np.array([np.broadcast_arrays(np.diff(bounds) / 2, 2.0, bounds)])

    parameters, consequents, rmse_curves = run_hybrid_learning(
        BellGridMemberships(x_train),
        initial_parameters,
        x_train,
        y[:, :500],
        epoch_count=10,
        initial_step_size=0.01,
        ridge=1e-6,
    )
    rule_outputs = consequents[..., :-1] @ x + consequents[..., -1:]
    log_firing_strengths = BellGridMemberships(x).compute_log_firing_strengths(parameters)
    predicted = (normalize_firing_strengths(log_firing_strengths) * rule_outputs).sum(axis=1)[0]
    assert rmse_curves.min() == pytest.approx(0.002549716775, abs=1e-11)
    assert_allclose(predicted, expected, rtol=0, atol=1e-9)


@given(st.integers(0, 10**6))
def test_gaussian_memberships_gradient_matches_finite_differences(seed):
    rng = np.random.default_rng(seed)
    layer = GaussianMemberships(rng.normal(size=(1, 3, 9)), origin=rng.normal(size=(1, 3)))
    parameters = rng.uniform(0.5, 2, (1, 2, 4, 3))
    output_gradient = rng.normal(size=(1, 4, 9))
    direction = rng.normal(size=parameters.shape)
    upper = layer.compute_log_firing_strengths(parameters + 1e-6 * direction)
    lower = layer.compute_log_firing_strengths(parameters - 1e-6 * direction)
    expected = np.sum((upper - lower) * output_gradient) / 2e-6
    actual = np.sum(layer.compute_gradient(parameters, output_gradient) * direction)
    assert actual == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("radius", [0.5, 0.3])
@pytest.mark.parametrize("row_step", [1, 13], ids=["primal form", "dual form"])
def test_anfis_matches_ridge_solution_for_fixed_sum_inputs(fixed_sum, radius, row_step):
    fixed_sum = fixed_sum[::row_step]
    X = fixed_sum[ANFIS_INPUTS].to_numpy()
    y = fixed_sum.strength_mpa.to_numpy()
    model = ANFIS(radius=radius, epochs=1).fit(X, y)
    firing_strengths = np.exp(-((X[:, None] - model.centres_) ** 2 / (2 * model.widths_**2)).sum(axis=2))
    rule_weights = firing_strengths / firing_strengths.sum(axis=1, keepdims=True)
    design = (rule_weights[..., None] * np.c_[X, np.ones(len(X))][:, None]).reshape(len(X), -1)
    coefficient_count = design.shape[1]
    solution = np.linalg.lstsq(
        np.r_[design, 1e-3 * np.eye(coefficient_count)], np.r_[y, np.zeros(coefficient_count)], rcond=0
    )[0]
    assert_allclose(model.predict(X), design @ solution, atol=1e-3)


@given(st.integers(0, 10**6), st.integers(1, 5), st.sampled_from([1e-6, 1, 1e6]), st.booleans())
def test_anfis_is_finite_for_degenerate_inputs_and_extrapolation(seed, input_count, magnitude, scale):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(40, input_count))
    X = magnitude * np.c_[inputs, 713 - inputs.sum(axis=1), inputs[:, 0], np.full(40, 5.0), np.zeros(40)]
    model = ANFIS(scale=scale).fit(X, inputs[:, 0] + rng.normal(size=40))
    assert np.isfinite(model.predict(np.r_[X, X + 1e6 * magnitude, -1e3 * X])).all()
    assert model.rmse_curve_.min() < 1.5


def test_anfis_restores_best_epoch(fixed_sum):
    X = fixed_sum[ANFIS_INPUTS]
    y = fixed_sum.strength_mpa
    model = ANFIS(scale=True, step=3.0, ridge=0.1).fit(X, y)
    assert model.rmse_curve_[-1] > model.rmse_curve_.min()
    assert np.sqrt(np.mean((model.predict(X) - y) ** 2)) == pytest.approx(model.rmse_curve_.min())


def test_anfis_max_rules_limits_rule_count():
    X = np.random.default_rng(0).uniform(size=(200, 20))
    assert ANFIS(max_rules=12, epochs=1).fit(X, X[:, 0]).n_rules_ == 12
