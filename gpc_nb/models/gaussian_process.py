"""A Gaussian process for grouped rows, with an offset, a response and a noise variance for each group.

scikit-learn's implementation has one noise variance, and its gradient needs memory proportional to
rows² × hyperparameters.
"""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import cho_solve, cholesky, lapack, solve_triangular
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from gpc_nb.models.base import FloatArray, IndexArray, compute_inverse_scale

#: The cost is cubic in the row count. Larger tables are subsampled, and small groups keep all their rows.
MAX_TUNING_ROW_COUNT = 700
MAX_CONDITIONING_ROW_COUNT = 3000
#: The prior median of the noise variance, as a fraction of the target's variance.
_PRIOR_NOISE_VARIANCE = 0.05
#: Added to the noise variance, in the same unit, so that the Cholesky factorisation is stable.
_MIN_NOISE_VARIANCE = 1e-3
#: Prior SDs of the logarithms of the common noise variance, a group's noise factor and a group's signal
#: variance factor. The priors are weak: one SD is a factor of three or four.
_NOISE_PRIOR_SD = 1.5
_GROUP_NOISE_PRIOR_SD = 1.5
_GROUP_SIGNAL_PRIOR_SD = 1.0
#: Each log hyperparameter is clipped to this many prior SDs from its prior mean.
_MAX_Z_SCORE = 6
#: The optimiser stops when a step reduces the loss by less than this fraction.
_LOSS_RTOL = 1e-4
#: The weight of an input's scaled rank in its warped value. The rest is the input itself.
_RANK_WEIGHT = 0.7
#: Rows whose covariances are computed together. The chunk fits in the CPU cache.
_CHUNK_ROW_COUNT = 256
_THREADPOOL_CONTROLLER = ThreadpoolController()


def _limit_blas_threads(method: Callable[..., Any]) -> Callable[..., Any]:
    """Run `method` with one BLAS thread, because the thread pools of NumPy and SciPy contend for cores."""

    @wraps(method)
    def call_with_one_thread(*args: Any, **kwargs: Any) -> Any:
        with _THREADPOOL_CONTROLLER.limit(limits=1, user_api="blas"):
            return method(*args, **kwargs)

    return call_with_one_thread


@dataclass(frozen=True, kw_only=True)
class KernelComponent:
    """One additive Matérn 3/2 kernel over the inputs at indices `columns`.

    `variance` and `length` are the prior medians of its variance and length scales, for standardised data.
    """

    columns: tuple[int, ...] = ()
    variance: float
    length: float = 1.0
    #: If true, rows of different groups are uncorrelated. With no `columns`, it is an offset for each group.
    within_group: bool = False
    #: If true, the kernel sees each input warped towards its rank, which suits a skewed or clustered input.
    warped: bool = False


@dataclass(frozen=True)
class _CovarianceBlock:
    """One kernel component's covariances between query rows and the training rows in `training_slice`."""

    training_slice: slice
    covariance: FloatArray
    #: The factor variance × exp(-√3 r) of `covariance`.
    decay: FloatArray
    #: The query rows and the training rows, divided by the component's length scales.
    scaled_inputs: tuple[FloatArray, FloatArray]


def _compute_matern_covariance(
    x1: FloatArray, x2: FloatArray, variance: float
) -> tuple[FloatArray, FloatArray]:
    """Return the covariances between the rows of `x1` and `x2`, and their factor variance × exp(-√3 r).

    The gradient needs that factor. r is the Euclidean distance. Its square cancels digits, so it is computed
    in double precision. The rest is twice as fast in single precision, whose error is far below the noise.
    """
    left = np.column_stack([-6 * x1, 3 * np.vecdot(x1, x1), np.ones(len(x1))])
    right = np.column_stack([x2, np.ones(len(x2)), 3 * np.vecdot(x2, x2)])
    distances: FloatArray = (left @ right.T).astype(np.float32)
    np.sqrt(np.abs(distances, out=distances), out=distances)  # √3 r
    decay = np.float32(np.log(variance)) - distances
    np.exp(decay, out=decay)
    distances += 1
    return np.multiply(distances, decay, out=distances), decay


def _apply_in_chunks(
    function: Callable[[FloatArray, IndexArray], FloatArray], x: FloatArray, groups: IndexArray
) -> FloatArray:
    """Apply `function` to chunks of rows. Each has few groups, so that a within-group block is small."""
    result = np.empty(len(x))
    order = np.argsort(groups, kind="stable")
    for chunk in gen_batches(len(x), _CHUNK_ROW_COUNT):
        result[order[chunk]] = function(x[order[chunk]], groups[order[chunk]])
    return result


def _subsample_rows(groups: IndexArray, max_row_count: int) -> IndexArray:
    """Return at most `max_row_count` row indices, sampled round-robin from the groups and sorted by group."""
    if len(groups) <= max_row_count:
        return np.argsort(groups, kind="stable")
    permutation = np.random.default_rng(0).permutation(len(groups))
    ranks_in_group = pd.Series(groups[permutation]).groupby(groups[permutation]).cumcount().to_numpy()
    sampled_indices = permutation[np.argsort(ranks_in_group, kind="stable")[:max_row_count]]
    row_indices = np.sort(sampled_indices)
    return row_indices[np.argsort(groups[row_indices], kind="stable")]


def _compute_warp_knots(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the distinct `values`, and their mid-ranks scaled to the SD of `values`."""
    knots, inverse_indices, counts = np.unique(values.round(6), return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - counts / 2 - len(values) / 2
    return knots, ranks * values.std() / (ranks[inverse_indices].std() or 1)


class GaussianProcess(RegressorMixin, BaseEstimator):
    """Gaussian process regression with a sum of Matérn kernels and maximum a posteriori hyperparameters.

    :param terms: The kernel components. The default is one component over all inputs.
    :param freedom: Prior SD of each log length scale and log variance.
    :param steps: Maximum number of optimiser iterations.
    """

    def __init__(
        self, terms: Sequence[KernelComponent] | None = None, *, freedom: float = 1.5, steps: int = 25
    ) -> None:
        self.terms = terms
        self.freedom = freedom
        self.steps = steps

    @_limit_blas_threads
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: IndexArray | None = None,
        input_sds: FloatArray | None = None,
    ) -> Self:
        """Optimise the hyperparameters, and condition on `X` and `y`.

        `groups` holds each row's group index, from 0. `input_sds` replaces the column SDs of `X`, for when
        it has too few rows to estimate them.
        """
        x, target = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        groups = np.zeros(len(x), int) if groups is None else groups
        # The default length scale is close to the typical distance between two rows, sqrt(2 × inputs).
        default_component = KernelComponent(
            columns=tuple(range(x.shape[1])), variance=1.0, length=1.5 * np.sqrt(x.shape[1])
        )
        self.components_ = self.terms or [default_component]
        self.mean_ = x.mean(axis=0)
        self.scale_ = compute_inverse_scale(x.std(axis=0) if input_sds is None else input_sds, self.mean_)
        is_warped = any(component.warped for component in self.components_)
        standardized_columns = ((x - self.mean_) * self.scale_).T
        self.warp_knots_ = [_compute_warp_knots(values) for values in standardized_columns if is_warped]

        group_count = groups.max() + 1
        priors = [
            (np.log([component.variance, *[component.length] * len(component.columns)]), self.freedom)
            for component in self.components_
        ]
        priors += [
            (np.log([_PRIOR_NOISE_VARIANCE]), _NOISE_PRIOR_SD),
            (np.zeros(group_count), _GROUP_NOISE_PRIOR_SD if group_count > 1 else 0.0),
            (np.zeros(group_count), _GROUP_SIGNAL_PRIOR_SD),
        ]
        prior_means = np.concatenate([means for means, _ in priors])
        prior_sds = np.concatenate([np.full(len(means), sd) for means, sd in priors])
        split_indices = np.cumsum([len(means) for means, _ in priors[:-1]])

        def set_hyperparameters(z_scores: FloatArray) -> None:
            """Set each log hyperparameter to its prior mean plus `z_scores` prior SDs."""
            values = np.exp(prior_means + prior_sds * z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE))
            *self.hyperparameters_, noise_variance, noise_factors, signal_factors = np.split(
                values, split_indices
            )
            # The last element is for group -1, which denotes an unseen group.
            self.noise_variances_ = noise_variance * np.append(noise_factors, 1)
            self.signal_factors_ = np.append(signal_factors, 1)

        def compute_loss_and_gradient(z_scores: FloatArray) -> tuple[float, FloatArray]:
            set_hyperparameters(z_scores)
            loss, gradient = self._compute_negative_log_likelihood()
            return loss + float(z_scores @ z_scores) / 2, gradient * prior_sds + z_scores

        self._store_training_data(x, target, groups, MAX_TUNING_ROW_COUNT)
        initial_z_scores = np.zeros(len(prior_means))
        options = {"maxiter": self.steps, "ftol": _LOSS_RTOL}
        result = minimize(
            compute_loss_and_gradient, initial_z_scores, jac=True, method="L-BFGS-B", options=options
        )
        set_hyperparameters(result.x)
        return self._fit_posterior(x, target, groups)

    @_limit_blas_threads
    def condition_on_data(self, X: FloatArray, y: FloatArray, groups: IndexArray) -> Self:
        """Return a copy with the same hyperparameters, conditioned only on `X`, `y` and `groups`."""
        return copy.copy(self)._fit_posterior(X, y, groups)

    def replace_target(self, y: FloatArray) -> Self:
        """Return a copy that is conditioned on other values `y` for the same rows, in the same unit."""
        process = copy.copy(self)
        process.y_mean_ = float(y.mean())
        process.y_ = (y[self.row_indices_] - process.y_mean_) / self.y_sd_
        process.weights_ = cho_solve((self.cholesky_factor_, True), process.y_, check_finite=False)
        return process

    @_limit_blas_threads
    def predict_out_of_fold(self, targets: FloatArray, fold_ids: IndexArray) -> FloatArray:
        """Predict each training row from the other folds, with the fitted hyperparameters.

        `targets` has shape (training row, target), so that one factorisation serves several transforms of
        `y`. The result has that shape too, with NaN in any row that the process is not conditioned on.
        """
        values = targets[self.row_indices_]
        precision = lapack.dpotri(self.cholesky_factor_, lower=True)[0]
        precision += np.tril(precision, -1).T
        weights = precision @ (values - values.mean(axis=0))
        predictions = np.full(targets.shape, np.nan)
        for fold_id in np.unique(fold_ids[self.row_indices_]):
            mask = fold_ids[self.row_indices_] == fold_id
            residuals = np.linalg.solve(precision[np.ix_(mask, mask)], weights[mask])
            predictions[self.row_indices_[mask]] = values[mask] - residuals
        return predictions

    def _fit_posterior(self, X: FloatArray, y: Any, groups: IndexArray) -> Self:
        self._store_training_data(X, y, groups, MAX_CONDITIONING_ROW_COUNT)
        self._solve_weights(self._iterate_training_blocks())
        # Single precision halves the time of `predict_sd`, which needs few digits.
        self.single_factor_ = self.cholesky_factor_.astype(np.float32)
        return self

    def _store_training_data(self, X: FloatArray, y: Any, groups: IndexArray, max_row_count: int) -> None:
        """Store at most `max_row_count` standardised rows, sorted by group."""
        self.row_indices_ = _subsample_rows(groups, max_row_count)
        self.x_ = self._scale_inputs(X[self.row_indices_])
        self.groups_ = groups[self.row_indices_]
        self.y_mean_ = float(y.mean())
        self.y_sd_ = float(y.std()) or 1.0
        self.y_ = (y[self.row_indices_] - self.y_mean_) / self.y_sd_

    def _scale_inputs(self, X: FloatArray) -> FloatArray:
        """Return the standardised columns of `X`, followed by their warped values if a kernel uses those."""
        x = (X - self.mean_) * self.scale_
        warped_columns = [
            _RANK_WEIGHT * np.interp(x[:, index], *knots) + (1 - _RANK_WEIGHT) * x[:, index]
            for index, knots in enumerate(self.warp_knots_)
        ]
        return np.column_stack([x, *warped_columns])

    def _solve_weights(self, blocks: Iterable[tuple[int, slice, _CovarianceBlock]]) -> None:
        """Sum the training rows' `blocks` and the noise, and set `cholesky_factor_` and `weights_`."""
        covariance = np.zeros((len(self.x_),) * 2)
        for _, rows, block in blocks:
            covariance[rows, block.training_slice] += block.covariance
        jitter = 1e-5 * covariance.diagonal()  # well above the rounding error of single precision
        covariance[np.diag_indices_from(covariance)] += (
            self.noise_variances_[self.groups_] + _MIN_NOISE_VARIANCE + jitter
        )
        self.cholesky_factor_ = cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
        self.weights_ = cho_solve((self.cholesky_factor_, True), self.y_, check_finite=False)

    def _compute_covariance_block(
        self, index: int, x: FloatArray, groups: IndexArray, start: int = 0
    ) -> _CovarianceBlock:
        """Return one component's covariances of `x` with the training rows from `start`, where nonzero."""
        component = self.components_[index]
        variance, *lengths = self.hyperparameters_[index]
        group_start, group_stop = np.searchsorted(self.groups_, [groups.min(), groups.max() + 1])
        rows = slice(max(start, group_start), group_stop) if component.within_group else slice(start, None)
        columns = self._get_columns(component)
        scaled_inputs = x[:, columns] / lengths, self.x_[rows, columns] / lengths
        covariance, decay = _compute_matern_covariance(*scaled_inputs, variance)
        if component.within_group:
            signal_factors = self.signal_factors_[self.groups_[rows]] if columns else 1
            masked_factors = (groups[:, None] == self.groups_[rows]) * np.float32(signal_factors)
            covariance *= masked_factors
            decay *= masked_factors
        return _CovarianceBlock(rows, covariance, decay, scaled_inputs)

    def _get_columns(self, component: KernelComponent) -> list[int]:
        return [index + component.warped * self.n_features_in_ for index in component.columns]

    def _compute_covariance(self, x: FloatArray, groups: IndexArray) -> np.ndarray:
        """Return the covariances between `x` and the training rows, without noise."""
        covariance = np.zeros((len(x), len(self.x_)), np.float32)
        for index in range(len(self.components_)):
            block = self._compute_covariance_block(index, x, groups)
            covariance[:, block.training_slice] += block.covariance
        return covariance

    def _iterate_training_blocks(self) -> Iterator[tuple[int, slice, _CovarianceBlock]]:
        """Yield the component index, the rows and the block of each part of the upper triangle."""
        for rows in gen_batches(len(self.x_), _CHUNK_ROW_COUNT):
            for index in range(len(self.components_)):
                yield (
                    index,
                    rows,
                    self._compute_covariance_block(index, self.x_[rows], self.groups_[rows], rows.start),
                )

    def _compute_negative_log_likelihood(self) -> tuple[float, FloatArray]:
        """Return the negative log marginal likelihood, and its gradient in the log hyperparameters."""
        blocks = list(self._iterate_training_blocks())
        self._solve_weights(blocks)
        inverse = lapack.spotri(self.cholesky_factor_, lower=True)[0].T
        weights = self.weights_.astype(np.float32)
        # An element above the diagonal also stands for its mirror image.
        covariance_gradient = np.triu(inverse - np.outer(weights, weights))
        covariance_gradient[np.diag_indices_from(inverse)] /= 2

        gradients = [np.zeros(len(values)) for values in self.hyperparameters_]
        group_count = len(self.signal_factors_) - 1
        signal_gradient = np.zeros(group_count)
        for index, rows, block in blocks:
            block_gradient = covariance_gradient[rows, block.training_slice]
            row_gradients = np.vecdot(block_gradient, block.covariance)
            x1, x2 = (inputs.astype(np.float32) for inputs in block.scaled_inputs)
            weighted_decay = np.multiply(block_gradient, block.decay, out=block.decay)
            # d covariance / d log(length) = 3 × decay × (x1 - x2)², summed here over all pairs of rows.
            squares = weighted_decay.sum(axis=1) @ x1**2 + weighted_decay.sum(axis=0) @ x2**2
            gradients[index][0] += row_gradients.sum()
            gradients[index][1:] += 3 * (squares - 2 * np.vecdot(x1, weighted_decay @ x2, axis=0))
            if self.components_[index].within_group and x1.size:
                signal_gradient += np.bincount(self.groups_[rows], row_gradients, group_count)
        noise_gradient = np.bincount(
            self.groups_, covariance_gradient.diagonal() * self.noise_variances_[self.groups_], group_count
        )
        loss = self.y_ @ self.weights_ / 2 + np.log(self.cholesky_factor_.diagonal()).sum()
        return loss, np.concatenate([*gradients, [noise_gradient.sum()], noise_gradient, signal_gradient])

    def _prepare_queries(self, X: ArrayLike, groups: IndexArray | None) -> tuple[FloatArray, IndexArray]:
        check_is_fitted(self)
        x = self._scale_inputs(validate_data(self, X, dtype=np.float64, reset=False))
        return x, np.zeros(len(x), int) if groups is None else groups

    def _predict_component(self, index: int, x: FloatArray, groups: IndexArray) -> FloatArray:
        """Return one component's term of the posterior mean, computed once for each distinct input."""
        component = self.components_[index]
        keys = np.column_stack([x[:, self._get_columns(component)], groups * component.within_group])
        # Standardised rows are identified by a random projection, which is much faster than a hash.
        inverse_indices, _ = pd.factorize(
            np.vecdot(keys, np.random.default_rng(0).normal(size=keys.shape[1]))
        )
        _, first_indices = np.unique(inverse_indices, return_index=True)

        def predict_chunk(x: FloatArray, groups: IndexArray) -> FloatArray:
            block = self._compute_covariance_block(index, x, groups)
            return block.covariance @ self.weights_[block.training_slice]

        return _apply_in_chunks(predict_chunk, x[first_indices], groups[first_indices])[inverse_indices]

    @_limit_blas_threads
    def predict(self, X: ArrayLike, groups: IndexArray | None = None) -> FloatArray:
        """Return the posterior mean for each row of `X`. In `groups`, -1 denotes an unseen group."""
        queries = self._prepare_queries(X, groups)
        mean = np.sum([self._predict_component(index, *queries) for index in range(len(self.components_))], 0)
        return mean * self.y_sd_ + self.y_mean_

    @_limit_blas_threads
    def compute_group_levels(self) -> FloatArray:
        """Return each group's mean posterior effect on its own rows. The last element, for group -1, is 0."""
        indices = [index for index, component in enumerate(self.components_) if component.within_group]
        effects = sum(self._predict_component(index, self.x_, self.groups_) for index in indices)
        levels = pd.Series(effects).groupby(self.groups_).mean()
        return levels.reindex(range(len(self.signal_factors_)), fill_value=0).to_numpy() * self.y_sd_

    @_limit_blas_threads
    def predict_sd(self, X: ArrayLike, groups: IndexArray | None = None) -> FloatArray:
        """Return the posterior predictive SD for each row of `X`, including the noise."""
        variance = _apply_in_chunks(self._compute_predictive_variance, *self._prepare_queries(X, groups))
        return np.sqrt(variance) * self.y_sd_

    def _compute_predictive_variance(self, x: FloatArray, groups: IndexArray) -> FloatArray:
        prior_variance = self.noise_variances_[groups] + _MIN_NOISE_VARIANCE
        for component, (variance, *_) in zip(self.components_, self.hyperparameters_, strict=True):
            has_signal_factor = component.within_group and component.columns
            prior_variance += variance * (self.signal_factors_[groups] if has_signal_factor else 1)
        whitened = solve_triangular(
            self.single_factor_,
            self._compute_covariance(x, groups).T,
            lower=True,
            overwrite_b=True,
            check_finite=False,
        )
        return prior_variance - np.einsum("ij,ij->j", whitened, whitened)
