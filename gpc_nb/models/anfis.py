"""The adaptive neuro-fuzzy inference system of the ANFIS paper (Dao et al. 2019, section 3.2).

Its rules are initialised by subtractive clustering (Chiu 1994).
"""

from collections.abc import Sequence
from typing import Self

import numpy as np

from gpc_nb.models.anfis_training import GaussianMemberships, normalize_firing_strengths, run_hybrid_learning
from gpc_nb.models.base import CONSTANT_RTOL, FloatArray, IndexArray, StackedRegressor, group_indices_by_key

#: The defaults of MATLAB's `subclust`.
SQUASH_FACTOR = 1.25
ACCEPT_RATIO = 0.5
REJECT_RATIO = 0.15
#: `subclust` extends the range of a constant column by this × (1 + abs(value)) in each direction.
CONSTANT_COLUMN_MARGIN = 1e-4
#: Rows whose potentials are summed together. The block fits in the CPU cache.
_BLOCK_ROW_COUNT = 128


class ANFIS(StackedRegressor):
    """Sugeno rules with Gaussian memberships, from subtractive clustering and hybrid learning.

    The defaults are the usual toolbox hyperparameters. They use unscaled data, and can give very large
    extrapolation errors. Outside the replication, prefer `ANFIS(scale=True, ridge=0.1)`.

    After `fit`, rule `i` has Gaussians at `centres_[i]` with SDs `widths_[i]`, and its output is
    `X @ coef_[i] + intercept_[i]`, all in the units of the data. `rmse_curve_` is the training RMSE by epoch.

    :param radius: Cluster radius, as a fraction of each column's range. A smaller value gives more rules.
    :param epochs: Number of hybrid learning epochs. The epoch with the lowest training error is kept.
    :param step: Initial step size for the membership parameters.
    :param ridge: Penalty on the rules' squared coefficients, intercepts included.
    :param scale: Train on inputs scaled to [0, 1] and a centred target.
    :param max_rules: Maximum number of rules, taken from the clusters of highest potential. With many
        inputs, every row can be a cluster.

    >>> import numpy as np
    >>> from gpc_nb import ANFIS
    >>> X = np.linspace(0, 1, 30)[:, None]
    >>> model = ANFIS().fit(X, 20 + 40 * X[:, 0] ** 2)
    >>> model.predict([[0.5]]).round()
    array([30.])
    """

    chapter_parameters = ("radius", "epochs")

    n_rules_: int
    centres_: FloatArray
    widths_: FloatArray
    coef_: FloatArray
    intercept_: FloatArray
    rmse_curve_: FloatArray

    def __init__(
        self,
        *,
        radius: float = 0.5,
        epochs: int = 10,
        step: float = 0.01,
        ridge: float = 1e-6,
        scale: bool = False,
        max_rules: int = 100,
    ) -> None:
        self.radius = radius
        self.epochs = epochs
        self.step = step
        self.ridge = ridge
        self.scale = scale
        self.max_rules = max_rules

    def describe(self) -> str:
        """Describe the rules and their training.

        :returns: A phrase for a methods paragraph.
        """
        description = (
            f"first-order Sugeno rules from subtractive clustering (Chiu, 1994) of radius {self.radius}, "
            f"with {self.epochs} epochs of hybrid learning (Jang, 1993) and a ridge penalty of {self.ridge:g}"
        )
        return f"{description}, on scaled inputs" if self.scale else description

    def _fit_batch(
        self,
        estimators: list[Self],
        X: FloatArray,
        y: FloatArray,
        rows: Sequence[IndexArray],
        seeds: Sequence[int],
    ) -> None:
        for name in ("radius", "step", "ridge"):
            self._check_hyperparameter(name, float, min_val=0, include_boundaries="neither")
        for name in ("epochs", "max_rules"):
            self._check_hyperparameter(name, int, min_val=1)
        table = np.column_stack([X, y])
        for model_indices in group_indices_by_key(map(len, rows)):
            row_indices = np.array([rows[index] for index in model_indices])
            self._fit_tables([estimators[index] for index in model_indices], table[row_indices])

    def _fit_tables(self, estimators: list[Self], tables: FloatArray) -> None:
        """Fit each estimator to its table. `tables` has shape (model, row, column), with the target last."""
        offsets = np.zeros_like(tables[:, 0])
        scales = np.ones_like(tables[:, 0])
        if self.scale:
            offsets = tables.min(axis=1)
            scales = np.ptp(tables, axis=1)
            scales[scales <= CONSTANT_RTOL * np.abs(offsets)] = 1
            offsets[:, -1] = tables[..., -1].mean(axis=1)
            scales[:, -1] = 1
        tables = (tables - offsets[:, None]) / scales[:, None]
        center_indices, cluster_widths = find_subtractive_clusters(tables, self.radius, self.max_rules)

        for model_indices in group_indices_by_key(map(len, center_indices)):
            x = np.ascontiguousarray(tables[model_indices, :, :-1].mT)
            centers_and_widths = [
                np.broadcast_arrays(tables[index, center_indices[index]], cluster_widths[index])
                for index in model_indices
            ]
            # Clustering includes the target column, and the membership functions do not.
            initial_parameters = np.array(centers_and_widths, np.float64)[..., :-1]
            parameters, consequents, rmse_curves = run_hybrid_learning(
                GaussianMemberships(x, origin=initial_parameters[:, 0, 0]),
                initial_parameters,
                x,
                tables[model_indices, :, -1],
                epoch_count=self.epochs,
                initial_step_size=self.step,
                ridge=self.ridge,
            )
            for index, (centers, widths), coefficients, rmse_curve in zip(
                model_indices, parameters, consequents, rmse_curves, strict=True
            ):
                estimator = estimators[index]
                input_offsets = offsets[index, :-1]
                input_scales = scales[index, :-1]
                estimator.n_rules_ = len(centers)
                estimator.rmse_curve_ = rmse_curve
                estimator.centres_ = centers * input_scales + input_offsets
                estimator.widths_ = np.abs(widths) * input_scales
                estimator.coef_ = coefficients[:, :-1] / input_scales
                estimator.intercept_ = (
                    coefficients[:, -1] - estimator.coef_ @ input_offsets + offsets[index, -1]
                )

    def compute_firing_strengths(self, X: FloatArray) -> FloatArray:
        """Compute each rule's weight in the prediction.

        :param X: A validated float array, of shape (row, input).
        :returns: Normalised firing strengths, of shape (rule, row). Each column sums to 1.
        """
        memberships = GaussianMemberships(X.T[None], origin=self.centres_[:1])
        parameters = np.array([[self.centres_, self.widths_]])
        return normalize_firing_strengths(memberships.compute_log_firing_strengths(parameters))[0]

    def predict_array(self, X: FloatArray) -> FloatArray:
        """Predict without input validation.

        :param X: A validated float array, of shape (row, input).
        :returns: One prediction for each row.
        """
        return np.sum(
            self.compute_firing_strengths(X) * (self.coef_ @ X.T + self.intercept_[:, None]), axis=0
        )


def _compute_potentials(points: FloatArray) -> FloatArray:
    """Return Σ exp(-4 d²) for each row of `points`, over its distances d to all rows.

    Each pair of blocks is computed once.
    """
    squared_norms = np.vecdot(points, points)[:, None]
    ones = np.ones_like(squared_norms)
    # -4 |a - b|² = 8 a·b - 4 |a|² - 4 |b|², which is one matrix product.
    left = np.hstack([8 * points, -4 * squared_norms, ones])
    right = np.hstack([points, ones, -4 * squared_norms])
    potentials = np.zeros(len(points))
    for start in range(0, len(points), _BLOCK_ROW_COUNT):
        end = start + _BLOCK_ROW_COUNT
        kernel = left[start:end] @ right[start:].T
        np.exp(kernel, out=kernel)
        potentials[start:end] += kernel.sum(axis=1)
        potentials[end:] += kernel[:, _BLOCK_ROW_COUNT:].sum(axis=0)
    return potentials


def find_subtractive_clusters(
    tables: FloatArray, radius: float, max_cluster_count: int
) -> tuple[list[IndexArray], FloatArray]:
    """Return the row indices of each table's cluster centres, and the widths, of shape (model, column).

    `tables` has shape (model, row, column). Each table has at most `max_cluster_count` centres, in order of
    decreasing potential.
    """
    minima = tables.min(axis=1)
    maxima = tables.max(axis=1)
    constant_mask = maxima - minima <= CONSTANT_RTOL * np.abs(maxima)
    ranges = np.where(constant_mask, 2 * CONSTANT_COLUMN_MARGIN * (1 + np.abs(maxima)), maxima - minima)
    points = (tables - ((minima + maxima) / 2)[:, None]) / (radius * ranges[:, None])
    potentials = np.array([_compute_potentials(table) for table in points])
    potentials /= potentials.max(axis=1, keepdims=True)

    model_indices = np.arange(len(points))
    min_distances = np.full(potentials.shape, np.inf)
    center_indices = np.full((len(points), max_cluster_count), -1)
    for cluster_index in range(max_cluster_count):
        # Potentials and distances never increase, so a rejected row cannot become a candidate again.
        candidate_mask = (potentials > ACCEPT_RATIO) | (
            (potentials > REJECT_RATIO) & (potentials + min_distances >= 1)
        )
        active_mask = candidate_mask.any(axis=1)
        if not active_mask.any():
            break
        model_indices = model_indices[active_mask]
        points = points[active_mask]
        potentials = potentials[active_mask]
        min_distances = min_distances[active_mask]
        candidate_mask = candidate_mask[active_mask]
        # Round, so that floating-point error in the sums does not break ties between rows.
        best_rows = (potentials * candidate_mask).round(10).argmax(axis=1)
        center_indices[model_indices, cluster_index] = best_rows
        best_index = np.arange(len(points)), best_rows
        differences = points - points[best_index][:, None]
        squared_distances = np.einsum("mrc,mrc->mr", differences, differences)
        reductions = potentials[best_index][:, None] * np.exp(-4 / SQUASH_FACTOR**2 * squared_distances)
        potentials = np.maximum(0, potentials - reductions)
        min_distances = np.minimum(min_distances, np.sqrt(squared_distances))
    return [indices[indices >= 0] for indices in center_indices], radius * ranges / np.sqrt(8)
