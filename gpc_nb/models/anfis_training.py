"""Jang's hybrid learning of first-order Sugeno systems, for a batch of models with equal rule counts.

Inputs have shape (model, input, row), and firing strengths have shape (model, rule, row).
"""

from typing import Protocol

import numpy as np
from sklearn.utils import gen_batches

from gpc_nb.models.base import FloatArray

#: Jang's rule: the step size decreases after `STEP_WINDOW` changes of error that alternate in sign, and
#: increases after `STEP_WINDOW` consecutive reductions.
STEP_DECREASE_FACTOR = 0.9
STEP_INCREASE_FACTOR = 1.1
STEP_WINDOW = 4
#: The total element count of the design matrices that are solved together. They fit in the CPU cache.
_MAX_DESIGN_ELEMENT_COUNT = 60_000
#: With more coefficients, the regression is solved in its dual form, which has one equation for each row.
MAX_COEFFICIENTS_PER_ROW = 3


class MembershipLayer(Protocol):
    """A membership layer that is bound to its inputs. The first axis of `parameters` is the model."""

    def compute_log_firing_strengths(self, parameters: FloatArray) -> FloatArray:
        """Return the logarithms of the firing strengths, before normalisation."""

    def compute_gradient(self, parameters: FloatArray, output_gradient: FloatArray) -> FloatArray:
        """Backpropagate `output_gradient` from the log firing strengths to `parameters`."""


class GaussianMemberships:
    """One Gaussian for each rule and input. Parameters have shape (model, centre or width, rule, input)."""

    def __init__(self, x: FloatArray, origin: FloatArray) -> None:
        # A log-Gaussian is a quadratic in x, so one matrix product evaluates all rules.
        # An `origin` close to the data avoids cancellation error.
        self.origin = origin[:, None]
        x = x - origin[..., None]
        self.powers = np.concatenate([x * x, x, np.ones_like(x[:, :1])], axis=1)

    def compute_log_firing_strengths(self, parameters: FloatArray) -> FloatArray:
        center = parameters[:, 0] - self.origin
        precision = parameters[:, 1] ** -2.0
        constant = -0.5 * np.vecdot(center * precision, center)[..., None]
        return np.concatenate([-0.5 * precision, center * precision, constant], axis=2) @ self.powers

    def compute_gradient(self, parameters: FloatArray, output_gradient: FloatArray) -> FloatArray:
        center = parameters[:, 0] - self.origin
        width = parameters[:, 1]
        moments = output_gradient @ self.powers.mT
        second_moment, first_moment, zeroth_moment = np.split(moments, [center.shape[2], -1], axis=2)
        centered_first_moment = first_moment - center * zeroth_moment
        centered_second_moment = second_moment - center * (first_moment + centered_first_moment)
        return np.stack([centered_first_moment / width**2, centered_second_moment / width**3], axis=1)


def normalize_firing_strengths(log_firing_strengths: FloatArray) -> FloatArray:
    """Return the softmax over the rules, which avoids 0/0 for a row that is far from every centre."""
    shifted = log_firing_strengths - log_firing_strengths.max(axis=1, keepdims=True)
    # The lower bound changes no sum, and prevents slow subnormal numbers in the later products.
    firing_strengths = np.exp(np.maximum(shifted, -100, out=shifted), out=shifted)
    firing_strengths /= firing_strengths.sum(axis=1, keepdims=True)
    return firing_strengths


def _solve_consequents(
    firing_strengths: FloatArray, x: FloatArray, y: FloatArray, penalty: FloatArray
) -> FloatArray:
    """Solve the ridge regression for the consequents, in chunks of models that fit in the CPU cache."""
    model_count, rule_count, row_count = firing_strengths.shape
    coefficient_count = rule_count * x.shape[1]
    solutions = []
    chunk_size = max(1, _MAX_DESIGN_ELEMENT_COUNT // (coefficient_count * row_count))
    for chunk in gen_batches(model_count, chunk_size):
        design = (firing_strengths[chunk, :, None] * x[chunk, None]).reshape(-1, coefficient_count, row_count)
        penalties = np.tile(penalty[chunk], rule_count)[..., None]
        if coefficient_count <= MAX_COEFFICIENTS_PER_ROW * row_count:
            gram = design @ design.mT
            np.einsum("mii->mi", gram)[:] += penalties[..., 0]
            solutions.append(np.linalg.solve(gram, design @ y[chunk, :, None]))
        else:
            scaled_design = design / penalties
            kernel = design.mT @ scaled_design + np.eye(row_count)
            solutions.append(scaled_design @ np.linalg.solve(kernel, y[chunk, :, None]))
    return np.concatenate(solutions).reshape(model_count, rule_count, -1)


def run_hybrid_learning(
    memberships: MembershipLayer,
    parameters: FloatArray,
    x: FloatArray,
    y: FloatArray,
    *,
    epoch_count: int,
    initial_step_size: float,
    ridge: float,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the membership parameters and consequents of each model's best epoch, and its RMSE by epoch.

    The consequents have shape (model, rule, input + 1), with the intercept last.
    """
    # Large, collinear inputs, such as masses with a fixed sum, make the normal equations ill-conditioned.
    # A whitened basis, with the penalty transformed to match, gives the same ridge solution accurately.
    x = np.concatenate([x, np.ones_like(x[:, :1])], axis=1)
    basis, singular_values, _ = np.linalg.svd(x, full_matrices=x.shape[2] < x.shape[1])
    eigenvalues = np.pad(singular_values**2, [(0, 0), (0, x.shape[1] - singular_values.shape[1])]) + ridge
    basis /= np.sqrt(eigenvalues)[:, None]
    x = basis.mT @ x
    penalty = np.maximum(ridge / eigenvalues, 1e-15)

    model_count = len(y)
    step_sizes = np.full(model_count, initial_step_size)
    rmse_curves = np.full((model_count, epoch_count), np.inf)
    last_decrease_epochs = np.zeros(model_count)
    last_increase_epochs = np.zeros(model_count)
    best_parameters = parameters.copy()
    for epoch in range(epoch_count):
        firing_strengths = normalize_firing_strengths(memberships.compute_log_firing_strengths(parameters))
        consequents = _solve_consequents(firing_strengths, x, y, penalty)
        rule_outputs = consequents @ x
        predicted = np.einsum("mrn,mrn->mn", firing_strengths, rule_outputs)
        rmse = np.sqrt(np.mean((predicted - y) ** 2, axis=1))
        improved_mask = rmse < rmse_curves.min(axis=1)
        rmse_curves[:, epoch] = rmse
        if epoch == 0:
            best_consequents = consequents
        best_parameters[improved_mask] = parameters[improved_mask]
        best_consequents[improved_mask] = consequents[improved_mask]
        if epoch == epoch_count - 1:
            break

        # The gradient with respect to the log firing strengths overwrites `rule_outputs`.
        output_gradient = np.subtract(rule_outputs, predicted[:, None], out=rule_outputs)
        output_gradient *= firing_strengths
        output_gradient *= (predicted - y)[:, None]
        gradient = memberships.compute_gradient(parameters, output_gradient)
        gradient_norms = np.linalg.norm(gradient.reshape(model_count, -1), axis=1)
        step_scales = step_sizes / np.where(gradient_norms > 0, gradient_norms, 1)
        parameters = parameters - (gradient.T * step_scales).T
        if epoch >= STEP_WINDOW:
            signs = np.sign(np.diff(rmse_curves[:, epoch - STEP_WINDOW : epoch + 1]))
            alternating_mask = (signs == [1, -1, 1, -1]).all(axis=1)
            decrease_mask = alternating_mask & (epoch - last_decrease_epochs >= STEP_WINDOW)
            increase_mask = (signs == -1).all(axis=1) & (epoch - last_increase_epochs >= STEP_WINDOW)
            step_sizes *= np.select(
                [decrease_mask, increase_mask], [STEP_DECREASE_FACTOR, STEP_INCREASE_FACTOR], 1
            )
            last_decrease_epochs[decrease_mask] = epoch
            last_increase_epochs[increase_mask] = epoch
    return best_parameters, best_consequents @ basis.mT, rmse_curves
