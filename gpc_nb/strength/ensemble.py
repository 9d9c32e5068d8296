"""The strength model's ensemble: three base learners on any features, and their weights."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from sklearn.linear_model import Ridge
from xgboost import DMatrix, train

from gpc_nb.models.base import FloatArray, IndexArray
from gpc_nb.models.baselines import fit_extra_trees, predict_forest
from gpc_nb.models.gaussian_process import GaussianProcess, KernelComponent
from gpc_nb.strength.features import (
    MATURITY_FEATURES,
    OXIDE_FEATURES,
    compute_feature_scales,
    compute_features,
    list_features,
)
from gpc_nb.strength.imputation import MODEL_INPUT_COLUMNS, list_encoded_columns

# This module's hyperparameters were chosen by cross-validation on the tables of `benchmarks/accuracy.py`.
BASE_LEARNER_NAMES = ["Gaussian process", "XGBoost", "Extra trees"]
#: The strongest predictors. Trees cannot derive ratios, so they receive these as well as the masses.
PRIMARY_FEATURES = [
    "water_to_solids",
    "slag_fraction",
    "alkali_to_water",
    "activator_to_binder",
    "log_equivalent_days",
]
#: Features that seldom vary within a study. If no source is named, similar values often indicate one study.
STUDY_ID_FEATURES = ["binder", "aggregate_to_binder", "sand_fraction", "silicate_fraction", "temperature"]
_AGE_FEATURES = ["log_equivalent_days", "immaturity", "log_age"]
#: The prior SD of each ensemble weight around its initial value.
WEIGHT_PRIOR_SD = 0.2
#: The coefficient of the least-squares equation that makes the weights sum to 1. It dominates the others.
_SUM_CONSTRAINT_COEFFICIENT = 1e4
BOOSTING_ROUND_COUNT = 300
EXTRA_TREE_COUNT = 60
GAUSSIAN_PROCESS_STEP_COUNT = 25
BOOSTING_HYPERPARAMETERS = {"eta": 0.1, "max_depth": 3, "subsample": 0.8}
#: The exact method splits midway between two tested values. The faster histogram method splits at one of
#: them, so that a prediction jumps just beside a tested mix, which an optimiser exploits.
MAX_EXACT_BOOSTING_ROW_COUNT = 2000
#: Boosting starts from a linear trend, because trees cannot extrapolate. These are the trend's ridge
#: penalty for each row, and the z-score at which its features are clipped.
TREND_PENALTY = 0.1
MAX_TREND_Z_SCORE = 3
#: A weak ash scales every effect down, so a source's level is a factor, between this and its inverse.
MAX_SOURCE_FACTOR = 4
#: At this row count, the factor is halved on the log scale, because the source's own rows show its effects.
SOURCE_FACTOR_ROW_COUNT = 15


def make_gaussian_process(feature_names: pd.Index) -> GaussianProcess:
    """Return an unfitted Gaussian process. A kernel component is omitted if it has none of its features."""

    def get_indices(names: list[str] | pd.Index) -> tuple[int, ...]:
        return tuple(np.flatnonzero(feature_names.isin(names)).tolist())

    all_features = get_indices(feature_names)
    age_independent_features = get_indices(feature_names.difference(_AGE_FEATURES))
    strength_gain_features = get_indices([*MATURITY_FEATURES, "slag_fraction", "log_cao"])
    # The typical distance between two rows is proportional to this.
    distance = np.sqrt(len(feature_names))
    components = [
        KernelComponent(columns=all_features, variance=0.5, length=2 * distance),
        KernelComponent(columns=all_features, variance=0.3, length=1.6 * distance, warped=True),
        KernelComponent(columns=get_indices(PRIMARY_FEATURES), variance=0.15, length=5),
        KernelComponent(columns=strength_gain_features, variance=0.3, length=5),
        KernelComponent(columns=get_indices(OXIDE_FEATURES), variance=0.2, length=2.5),
        KernelComponent(columns=get_indices(STUDY_ID_FEATURES), variance=0.08, length=1),
        KernelComponent(columns=all_features, variance=0.15, length=distance, within_group=True),
        KernelComponent(
            columns=age_independent_features, variance=0.08, length=0.3 * distance, within_group=True
        ),
    ]
    source_offset = KernelComponent(variance=0.15, within_group=True)
    return GaussianProcess(
        [*(component for component in components if component.columns), source_offset],
        freedom=0.6,
        steps=GAUSSIAN_PROCESS_STEP_COUNT,
    )


def find_distinct_rows(table: pd.DataFrame, source_indices: IndexArray) -> tuple[IndexArray, IndexArray]:
    """Return the index of each distinct row's first occurrence, and each row's index among those."""
    inputs = table[[*MODEL_INPUT_COLUMNS, *list_encoded_columns(table)]]
    hashes = pd.util.hash_pandas_object(inputs.assign(source=source_indices), index=False)
    inverse_indices, _ = pd.factorize(hashes)
    return np.unique(inverse_indices, return_index=True)[1], inverse_indices


def _estimate_source_factors(
    process: GaussianProcess, y: FloatArray, source_indices: IndexArray
) -> FloatArray:
    """Return each source's mean result, divided by that which an average source gives for the same mixes.

    The last factor, for an unseen source, is 1. So are all of them if `y` has negative values.
    """
    levels = process.compute_group_levels() * (y.min() >= 0)
    row_counts = np.bincount(source_indices, minlength=len(levels))
    means = np.bincount(source_indices, np.abs(y), len(levels)) / row_counts.clip(min=1) + 1e-9
    factors = 1 / (1 - levels / means).clip(1 / MAX_SOURCE_FACTOR, MAX_SOURCE_FACTOR)
    return factors ** (SOURCE_FACTOR_ROW_COUNT / (SOURCE_FACTOR_ROW_COUNT + row_counts))


class TunedProcess(NamedTuple):
    """A Gaussian process with fitted hyperparameters, the names of its features, and its target."""

    process: GaussianProcess
    feature_names: list[str]
    y: FloatArray


def tune_process(table: pd.DataFrame, y: FloatArray, source_indices: IndexArray) -> TunedProcess:
    """Select the features of an imputed mixes table, and fit a Gaussian process to them."""
    features = compute_features(table, list_features(table))
    process = make_gaussian_process(features.columns).fit(
        features.to_numpy(), y, source_indices, compute_feature_scales(features, source_indices)
    )
    return TunedProcess(process, list(features), y)


class Ensemble:
    """The base learners of `BASE_LEARNER_NAMES`, fitted to an imputed mixes table.

    `source_indices` numbers each row's source from 0, with -1 for an unseen source. The Gaussian process has
    the hyperparameters of `tuned`, and is conditioned on these rows only.
    """

    def __init__(
        self, table: pd.DataFrame, y: FloatArray, source_indices: IndexArray, tuned: TunedProcess, seed: int
    ) -> None:
        self.feature_names = tuned.feature_names
        self.varying_columns = [name for name in MODEL_INPUT_COLUMNS if table[name].nunique() > 1]
        features = compute_features(table, self.feature_names)
        process = tuned.process
        if y is not tuned.y:
            process = process.condition_on_data(features.to_numpy(), y, source_indices)
        self.source_factors = _estimate_source_factors(process, y, source_indices)
        y = y / self.source_factors[source_indices]
        self.gaussian_process = process.replace_target(y)

        z_scores = self._compute_z_scores(features)
        self.trend_coefficients = Ridge(TREND_PENALTY * len(y)).fit(z_scores, y).coef_
        inputs = self._make_tree_inputs(table, features)
        tree_method = "exact" if len(y) <= MAX_EXACT_BOOSTING_ROW_COUNT else "hist"
        self.booster = train(
            BOOSTING_HYPERPARAMETERS | {"tree_method": tree_method, "seed": seed, "nthread": 1},
            DMatrix(inputs, y - z_scores @ self.trend_coefficients, nthread=1),
            BOOSTING_ROUND_COUNT,
        )
        self.forest = fit_extra_trees(inputs, y, seed, tree_count=EXTRA_TREE_COUNT, max_features=0.7)

    def _make_tree_inputs(self, table: pd.DataFrame, features: pd.DataFrame) -> FloatArray:
        names = [name for name in features if name in PRIMARY_FEATURES] + list_encoded_columns(features)
        return np.column_stack([table[self.varying_columns or ["age_days"]], features[names]])

    def _compute_z_scores(self, features: pd.DataFrame) -> FloatArray:
        z_scores = (features.to_numpy() - self.gaussian_process.mean_) * self.gaussian_process.scale_
        return z_scores.clip(-MAX_TREND_Z_SCORE, MAX_TREND_Z_SCORE)

    def predict(self, table: pd.DataFrame, source_indices: IndexArray) -> FloatArray:
        """Return the base learners' predictions, with shape (mix, learner)."""
        features = compute_features(table, self.feature_names)
        inputs = self._make_tree_inputs(table, features)
        trend = self._compute_z_scores(features) @ self.trend_coefficients
        return self.source_factors[source_indices, None] * np.column_stack(
            [
                self.gaussian_process.predict(features.to_numpy(), source_indices),
                trend + self.booster.inplace_predict(inputs),
                predict_forest(self.forest, inputs),
            ]
        )

    def predict_at_ages(
        self, table: pd.DataFrame, source_indices: IndexArray, ages: FloatArray
    ) -> FloatArray:
        """Return predictions at each of `ages`, with shape (age, mix, learner). Ignores `table.age_days`."""
        first_indices, inverse_indices = find_distinct_rows(table.assign(age_days=0.0), source_indices)
        row_indices = np.tile(first_indices, len(ages))
        tiled_table = table.iloc[row_indices].assign(age_days=np.repeat(ages, len(first_indices)))
        predictions = self.predict(tiled_table, source_indices[row_indices])
        return predictions.reshape(len(ages), len(first_indices), -1)[:, inverse_indices]

    def predict_sd(self, table: pd.DataFrame, source_indices: IndexArray) -> FloatArray:
        """Return the Gaussian process's predictive SD for each mix."""
        first_indices, inverse_indices = find_distinct_rows(table, source_indices)
        features = compute_features(table.iloc[first_indices], self.feature_names).to_numpy()
        sd = self.gaussian_process.predict_sd(features, source_indices[first_indices])
        return sd[inverse_indices] * self.source_factors[source_indices]


def fit_ensemble_weights(errors: FloatArray, group_count: int, initial_weights: FloatArray) -> FloatArray:
    """Return non-negative weights that sum to 1 and minimise the squared weighted sum of `errors`.

    `errors` are out-of-fold errors with shape (result, learner), from `group_count` mixes or sources.
    The smaller `group_count` is, the more the weights shrink towards `initial_weights`.
    """
    learner_count = errors.shape[1]
    # The lowest RMSE of one learner or of their mean estimates that of the weighted sum.
    min_rmse = np.sqrt(np.mean(np.c_[errors, errors.mean(axis=1)] ** 2, axis=0)).min() or 1.0
    scaled_errors = errors / min_rmse * np.sqrt(group_count / len(errors))
    coefficients = np.vstack(
        [
            scaled_errors,
            np.eye(learner_count) / WEIGHT_PRIOR_SD,
            np.full(learner_count, _SUM_CONSTRAINT_COEFFICIENT),
        ]
    )
    targets = np.r_[np.zeros(len(errors)), initial_weights / WEIGHT_PRIOR_SD, _SUM_CONSTRAINT_COEFFICIENT]
    weights, _ = nnls(coefficients, targets)
    return weights / weights.sum()
