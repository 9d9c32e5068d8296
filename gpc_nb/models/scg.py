"""The sigmoid network of the ANFIS paper (Dao et al. 2019, section 3.1).

A batch of models is trained together by the scaled conjugate gradient method (Møller 1993).
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from gpc_nb.models.base import (
    FloatArray,
    IndexArray,
    StackedRegressor,
    compute_inverse_scale,
    group_indices_by_key,
    validate_layer_widths,
)
from gpc_nb.text import join_with_and

#: The defaults of MATLAB's `trainscg`: `sigma`, `lambda` and `min_grad`. The damping is Møller's λ.
FINITE_DIFFERENCE_STEP = 5e-5
INITIAL_DAMPING = 5e-7
MIN_GRADIENT_NORM = 1e-6
#: At this damping the step is negligible, and further increases would overflow.
MAX_DAMPING = 1e100
#: Møller's thresholds on the ratio of the actual loss reduction to that of the quadratic model.
#: The damping decreases from the upper threshold, and increases below the lower one.
UPPER_REDUCTION_RATIO = 0.75
LOWER_REDUCTION_RATIO = 0.25


def _get_layer_views(weights: FloatArray, layer_sizes: Sequence[int]) -> list[FloatArray]:
    """View `weights` (model, weight) as one array (model, unit, input + 1) for each layer, the bias last."""
    layers = []
    start = 0
    for input_count, unit_count in pairwise(layer_sizes):
        end = start + unit_count * (input_count + 1)
        layers.append(weights[:, start:end].reshape(len(weights), unit_count, input_count + 1))
        start = end
    return layers


class LayerActivations:
    """Each layer's input for fixed rows, of shape (model, unit + 1, row). The last unit is 1, for the bias.

    The arrays are reused, because the page faults of a new array cost more than its arithmetic. In memory the
    unit is the outer axis, so that the units without the bias are contiguous.
    """

    def __init__(self, layer_sizes: Sequence[int], x: FloatArray) -> None:
        hidden_widths = layer_sizes[1:-1]
        model_count, _, row_count = x.shape
        self.inputs = [
            x,
            *(np.ones((width + 1, model_count, row_count)).swapaxes(0, 1) for width in hidden_widths),
        ]
        self.buffers = [np.empty((width, model_count, row_count)).swapaxes(0, 1) for width in hidden_widths]

    def forward(self, layers: list[FloatArray]) -> FloatArray:
        """Fill `inputs`, and return the network's output."""
        for layer, z, (layer_input, layer_output) in zip(
            layers[:-1], self.buffers, pairwise(self.inputs), strict=True
        ):
            with np.errstate(over="ignore"):  # 1 / (1 + inf) gives the correct limit, 0
                np.exp(np.matmul(-layer, layer_input, out=z), out=z)
            z += 1
            np.divide(1, z, out=layer_output[:, :-1])
        return layers[-1] @ self.inputs[-1]

    def backward(self, layers: list[FloatArray], output_gradient: FloatArray) -> FloatArray:
        """Return the gradient of the weights after `forward`, given the gradient of the output."""
        gradients = [output_gradient @ self.inputs[-1].mT]
        deferred_factor = np.ones((1, 1))
        for layer_index in reversed(range(len(self.buffers))):
            activations = self.inputs[layer_index + 1][:, :-1]
            weights = layers[layer_index + 1][:, :, :-1].mT * deferred_factor.mT
            derivative = np.multiply(activations, activations, out=self.buffers[layer_index])
            np.subtract(activations, derivative, out=derivative)
            if output_gradient.shape[1] == 1:
                # The next layer has one unit, so its weights can be applied after the sum over rows.
                deferred_factor = weights
            else:
                deferred_factor = np.ones((1, 1))
                output_gradient = weights @ output_gradient
            output_gradient = np.multiply(derivative, output_gradient, out=derivative)
            # For so few units, dot products are faster than a matrix product.
            products = np.vecdot(output_gradient[:, :, None], self.inputs[layer_index][:, None])
            gradients.append(products * deferred_factor)
        return np.concatenate([gradient.reshape(len(gradient), -1) for gradient in gradients[::-1]], axis=1)


class SigmoidNetworkObjective:
    """The mean squared errors of a batch of networks.

    The first `validation_row_count` rows of `x` and `y` are for validation, and the rest are for training.
    """

    def __init__(
        self, layer_sizes: Sequence[int], x: FloatArray, y: FloatArray, validation_row_count: int
    ) -> None:
        self.layer_sizes = layer_sizes
        self.x = x
        self.y = y
        self.validation_row_count = validation_row_count
        self.training = LayerActivations(layer_sizes, x[..., validation_row_count:].copy())
        self.validation = LayerActivations(layer_sizes, x[..., :validation_row_count].copy())

    def compute_loss_and_gradient(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        layers = _get_layer_views(weights, self.layer_sizes)
        errors = self.training.forward(layers) - self.y[..., self.validation_row_count :]
        row_count = errors.shape[2]
        loss = np.vecdot(errors, errors)[:, 0] / row_count
        return loss, self.training.backward(layers, errors) * (2 / row_count)

    def compute_validation_loss(self, weights: FloatArray, training_loss: FloatArray) -> FloatArray:
        if not self.validation_row_count:
            return training_loss
        layers = _get_layer_views(weights, self.layer_sizes)
        errors = self.validation.forward(layers) - self.y[..., : self.validation_row_count]
        return np.vecdot(errors, errors)[:, 0] / self.validation_row_count

    def select_models(self, model_mask: NDArray[np.bool_]) -> Self:
        return type(self)(self.layer_sizes, self.x[model_mask], self.y[model_mask], self.validation_row_count)


def _initialize_weights(
    layer_sizes: Sequence[int], input_mask: NDArray[np.bool_], rng: np.random.Generator
) -> FloatArray:
    """Return Nguyen–Widrow weights, which distribute the units' active regions over the input space.

    An input that `input_mask` excludes consumes no random numbers, so the result is as if it were absent.
    """
    layers = []
    for layer_index, unit_count in enumerate(layer_sizes[1:-1]):
        active_mask = input_mask if layer_index == 0 else np.ones(layer_sizes[layer_index], bool)
        active_count = int(active_mask.sum())
        # The logistic function is active over twice the range of tanh, for which 0.7 was derived.
        norm = 2 * 0.7 * unit_count ** (1 / max(1, active_count))
        directions = rng.uniform(-1, 1, (unit_count, active_count))
        layer = np.zeros((unit_count, len(active_mask) + 1))
        layer[:, :-1][:, active_mask] = (
            norm * directions / np.sqrt(np.vecdot(directions, directions))[:, None]
        )
        layer[:, -1] = norm * (2 * np.arange(unit_count) + 1 - unit_count) / max(1, unit_count - 1)
        if layer_index:  # the previous layer's output is in [0, 1], not [-1, 1]
            layer[:, -1] -= layer[:, :-1].sum(axis=1)
            layer[:, :-1] *= 2
        layers.append(layer.ravel())
    return np.concatenate([*layers, rng.uniform(-1, 1, layer_sizes[-2] + 1)])


class SCGNet(StackedRegressor):
    """A network with logistic hidden units and a linear output, trained by scaled conjugate gradient.

    The inputs and the target are scaled to [-1, 1], and constant inputs are ignored. The paper specifies no
    training hyperparameters, so the defaults are those of MATLAB's toolbox.

    :param hidden: Number of units in each hidden layer. The default interprets the paper's "five hidden
        layers" as `(5,)`; the literal reading is `(5, 5, 5, 5, 5)`.
    :param epochs: Maximum number of epochs.
    :param validation_share: Fraction of the training rows used as the validation set for early stopping.
        With 0, training runs until `epochs` or until the gradient vanishes.
    :param patience: Stop after this many epochs with a validation error above its minimum.
    :param random_state: Seed of the initial weights and the validation set.

    >>> import numpy as np
    >>> from gpc_nb import SCGNet
    >>> X = np.linspace(0, 1, 30)[:, None]
    >>> network = SCGNet(epochs=200, validation_share=0).fit(X, 20 + 40 * X[:, 0] ** 2)
    >>> network.predict([[0.5]]).round()
    array([30.])
    """

    chapter_parameters = ("hidden",)

    layer_sizes_: tuple[int, ...]
    weights_: FloatArray
    loss_curve_: FloatArray
    midrange_: FloatArray
    half_range_: FloatArray

    def __init__(
        self,
        *,
        hidden: Sequence[int] = (5,),
        epochs: int = 1000,
        validation_share: float = 0.15,
        patience: int = 6,
        random_state: int | None = 0,
    ) -> None:
        self.hidden = hidden
        self.epochs = epochs
        self.validation_share = validation_share
        self.patience = patience
        self.random_state = random_state

    def describe(self) -> str:
        """Describe the network and its training.

        :returns: A phrase for a methods paragraph.
        """
        description = (
            f"a network of {join_with_and(self.hidden)} logistic hidden units, "
            "trained by the scaled conjugate gradient method of Møller (1993)"
        )
        if self.validation_share:
            description += f" with early stopping on {self.validation_share:.0%} of the training rows"
        return description

    def _fit_batch(
        self,
        estimators: list[Self],
        X: FloatArray,
        y: FloatArray,
        rows: Sequence[IndexArray],
        seeds: Sequence[int],
    ) -> None:
        self._check_hyperparameter("epochs", int, min_val=1)
        self._check_hyperparameter("patience", int, min_val=1)
        self._check_hyperparameter("validation_share", float, min_val=0, max_val=1, include_boundaries="left")
        layer_sizes = (X.shape[1], *validate_layer_widths(self.hidden), 1)
        table = np.vstack([X.T, y])

        for model_indices in group_indices_by_key(map(len, rows)):
            rngs = [np.random.default_rng(seeds[index]) for index in model_indices]
            shuffled_indices = [
                rng.permutation(rows[index]) for rng, index in zip(rngs, model_indices, strict=True)
            ]
            tables = table[:, shuffled_indices].swapaxes(0, 1)
            minima = tables.min(axis=2)
            maxima = tables.max(axis=2)
            midranges = (maxima + minima) / 2
            half_ranges = (maxima - minima) / 2
            inverse_scales = compute_inverse_scale(half_ranges, midranges)
            x = np.ascontiguousarray((tables - midranges[..., None]) * inverse_scales[..., None])
            target = x[:, -1:].copy()
            x[:, -1] = 1  # the bias input replaces the target
            input_masks = inverse_scales[:, :-1] > 0

            initial_weights = np.array(
                [
                    _initialize_weights(layer_sizes, input_mask, rng)
                    for input_mask, rng in zip(input_masks, rngs, strict=True)
                ]
            )
            validation_row_count = int(self.validation_share * x.shape[2])
            weights, loss_curves = minimize_objective(
                SigmoidNetworkObjective(layer_sizes, x, target, validation_row_count),
                initial_weights,
                restart_intervals=initial_weights.shape[1] - layer_sizes[1] * (~input_masks).sum(axis=1),
                max_epoch_count=self.epochs,
                patience=self.patience,
            )
            for batch_index, model_index in enumerate(model_indices):
                estimator = estimators[model_index]
                estimator.layer_sizes_ = layer_sizes
                estimator.weights_ = weights[batch_index]
                estimator.loss_curve_ = loss_curves[batch_index]
                estimator.midrange_ = midranges[batch_index]
                estimator.half_range_ = half_ranges[batch_index]

    def predict_array(self, X: FloatArray) -> FloatArray:
        """Predict without input validation.

        :param X: A validated float array, of shape (row, input).
        :returns: One prediction for each row.
        """
        inverse_scales = compute_inverse_scale(self.half_range_, self.midrange_)
        x = np.ones((1, X.shape[1] + 1, len(X)))
        x[0, :-1] = ((X - self.midrange_[:-1]) * inverse_scales[:-1]).T
        layers = _get_layer_views(self.weights_[None], self.layer_sizes_)
        output = LayerActivations(self.layer_sizes_, x).forward(layers)
        return output[0, 0] * self.half_range_[-1] + self.midrange_[-1]


class BatchedObjective(Protocol):
    """One loss function for each model in a batch. `weights` has shape (model, weight)."""

    def compute_loss_and_gradient(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return each model's training loss, and its gradient with respect to `weights`."""

    def compute_validation_loss(self, weights: FloatArray, training_loss: FloatArray) -> FloatArray:
        """Return each model's validation loss, or `training_loss` if there are no validation rows."""

    def select_models(self, model_mask: NDArray[np.bool_]) -> Self:
        """Return the objective of the models that `model_mask` selects."""


def minimize_objective(
    objective: BatchedObjective,
    weights: FloatArray,
    *,
    restart_intervals: NDArray[np.intp],
    max_epoch_count: int,
    patience: float,
) -> tuple[FloatArray, list[FloatArray]]:
    """Return each model's weights at its minimum validation loss, and its training loss by epoch.

    Model `i` restarts from steepest descent every `restart_intervals[i]` epochs. A model that has stopped is
    removed from the batch. In Møller's notation, `residual` is r, `direction` is p, `damping` is λ,
    `curvature` is δ, `projection` is μ and `reduction_ratio` is Δ.
    """
    loss, gradient = objective.compute_loss_and_gradient(weights)
    residual = -gradient
    direction = residual
    damping = np.full(len(weights), INITIAL_DAMPING)
    failure_counts = np.zeros(len(weights), int)
    best_loss = objective.compute_validation_loss(weights, loss)
    best_weights = weights.copy()
    model_indices = np.arange(len(weights))
    loss_history = [loss]

    for epoch in range(1, max_epoch_count + 1):
        active_mask = (
            (failure_counts < patience)
            & (np.vecdot(residual, residual) >= MIN_GRADIENT_NORM**2)
            & (damping < MAX_DAMPING)
        )
        if not active_mask.any():
            break
        if not active_mask.all():
            objective = objective.select_models(active_mask)
            model_indices = model_indices[active_mask]
            weights = weights[active_mask]
            loss = loss[active_mask]
            residual = residual[active_mask]
            direction = direction[active_mask]
            damping = damping[active_mask]
            failure_counts = failure_counts[active_mask]
            best_loss = best_loss[active_mask]
            restart_intervals = restart_intervals[active_mask]

        # After a rejected step, `weights` and `direction` are unchanged, so this recomputes Møller's stored
        # curvature. His second scale parameter, which only cancels the previous damping, is not needed.
        squared_norm = np.vecdot(direction, direction)
        epsilon = FINITE_DIFFERENCE_STEP / np.sqrt(squared_norm)
        _, perturbed_gradient = objective.compute_loss_and_gradient(weights + epsilon[:, None] * direction)
        raw_curvature = np.vecdot(direction, perturbed_gradient + residual) / epsilon + damping * squared_norm
        concave_mask = raw_curvature <= 0
        curvature = np.where(concave_mask, damping * squared_norm - raw_curvature, raw_curvature)
        damping = np.where(concave_mask, 2 * (damping - raw_curvature / squared_norm), damping)

        projection = np.vecdot(direction, residual)
        trial_weights = weights + (projection / curvature)[:, None] * direction
        trial_loss, gradient = objective.compute_loss_and_gradient(trial_weights)
        reduction_ratio = 2 * curvature * (loss - trial_loss) / projection**2
        restart_mask = epoch % restart_intervals == 0
        beta = np.where(restart_mask, 0, np.vecdot(gradient, gradient + residual) / projection)
        accepted_mask = reduction_ratio >= 0
        loss = np.where(accepted_mask, trial_loss, loss)
        weights, residual, direction = np.where(
            accepted_mask[:, None],
            [trial_weights, -gradient, beta[:, None] * direction - gradient],
            [weights, residual, direction],
        )
        damping = np.where(reduction_ratio >= UPPER_REDUCTION_RATIO, damping / 4, damping)
        increased_damping = damping + curvature * (1 - reduction_ratio) / squared_norm
        damping = np.where(reduction_ratio < LOWER_REDUCTION_RATIO, increased_damping, damping)

        validation_loss = objective.compute_validation_loss(weights, loss)
        improved_mask = validation_loss < best_loss
        best_weights[model_indices[improved_mask]] = weights[improved_mask]
        failure_counts = np.where(improved_mask, 0, failure_counts + (validation_loss > best_loss))
        best_loss = np.minimum(best_loss, validation_loss)
        loss_history.append(np.full(len(best_weights), np.nan))
        loss_history[-1][model_indices] = loss
    return best_weights, [curve[~np.isnan(curve)] for curve in np.transpose(loss_history)]
