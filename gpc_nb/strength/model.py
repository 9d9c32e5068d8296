"""`StrengthModel`: compressive strength with prediction intervals calibrated by cross-validation."""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted

from gpc_nb.data.groups import get_mix_ids, get_non_prior_mask, get_trial_mask
from gpc_nb.data.schema import OXIDE_COLUMNS, TARGET
from gpc_nb.errors import InputError
from gpc_nb.evaluation.parallel import map_in_threads
from gpc_nb.evaluation.splits import make_group_folds
from gpc_nb.models.base import FloatArray, IndexArray
from gpc_nb.strength.calibration import ConformalCalibrator
from gpc_nb.strength.ensemble import (
    BASE_LEARNER_NAMES,
    Ensemble,
    TunedProcess,
    find_distinct_rows,
    fit_ensemble_weights,
    tune_process,
)
from gpc_nb.strength.imputation import MixImputer
from gpc_nb.strength.monotonicity import (
    AddedWater,
    has_rising_series,
    interpolate_strength,
    select_curve_ages,
)
from gpc_nb.strength.ranges import InputRanges
from gpc_nb.strength.specimens import estimate_cylinder_factor, get_cube_conversion_factor
from gpc_nb.strength.transform import TargetTransform, list_transforms, select_transform
from gpc_nb.text import format_truncated_list

#: This is also the minimum number of mixes for calibration, and of sources for calibration by source.
CALIBRATION_FOLD_COUNT = 5
#: With too few sources to cross-validate, an unseen source's SD is at least this fraction of the mean result.
#: It approximates the relative error for an unseen source in the literature data.
MIN_UNSEEN_SOURCE_RELATIVE_SD = 0.35
#: A source's variance is multiplied by 1 + this / its mix count, because few mixes leave its noise uncertain.
VARIANCE_INFLATION_MIX_COUNT = 3
#: Mixes that one thread predicts together. This also bounds the memory for their features.
PREDICTION_BATCH_SIZE = 10_000
# The source categories, which index `weights_` and `calibrations_`.
KNOWN_SOURCE = "known source"
UNSEEN_SOURCE = "new source"
UNSEEN_SOURCE_NO_OXIDES = "new source, no oxides"
#: In the order of `BASE_LEARNER_NAMES`. Only the Gaussian process receives the source as an input.
INITIAL_WEIGHTS = {
    KNOWN_SOURCE: (0.5, 0.25, 0.25),
    UNSEEN_SOURCE: (0.4, 0.2, 0.4),
    UNSEEN_SOURCE_NO_OXIDES: (0.4, 0.2, 0.4),
}
#: An imputed table, its results and its source indices.
type _Rows = tuple[pd.DataFrame, FloatArray, IndexArray]


def _apply_in_batches(
    function: Callable[[pd.DataFrame, IndexArray], FloatArray],
    table: pd.DataFrame,
    source_indices: IndexArray,
) -> FloatArray:
    batches = list(gen_batches(len(table), PREDICTION_BATCH_SIZE))
    return np.concatenate(
        map_in_threads(lambda rows: function(table.iloc[rows], source_indices[rows]), batches)
    )


class StrengthModel(RegressorMixin, BaseEstimator):
    """Predict compressive strength in MPa, or another response, from every input of a mixes table.

    The inputs are the columns to which :func:`~gpc_nb.load_mixes` gave that role, numeric or categorical.
    A mix needs each of the schema's masses, ratios, curing and age columns that the training rows have,
    except a binder or an admixture, which defaults to none. Other inputs default to no exposure, to none of
    an ingredient, or to their median. If the training rows name fly ash sources, a mix with any other source
    or with none has an unseen source, and gets a wider prediction interval. If they name none, each distinct
    oxide analysis is treated as a source.

    Predicted strength is non-negative, and constant beyond the tested ages. It falls with added water, and
    without an exposure it does not fall with age. Either constraint is lifted if most series of the user's
    mixes contradict it by over 10%: ``falls_with_water_`` and ``rises_with_age_`` tell which hold. Cylinder
    strength is ``cylinder_factor_`` times cube strength. ``transform_`` and ``weights_`` hold the target's
    transform and the weights of the three base learners, both chosen by cross-validation grouped by mix.
    The model reads columns by name, so scikit-learn's checks on plain arrays do not apply.

    :param target: The name of the predicted column. A target other than ``strength_mpa`` has no constraint
        on water or age, and is not converted between specimen shapes.
    :param intervals: Whether to calibrate prediction intervals. If false, there is no minimum number of
        mixes, the fit is twice as fast, and ``weights_`` differ slightly.
    :param random_state: The seed of the trees and of the folds.

    >>> from gpc_nb import load_mixes
    >>> mixes = load_mixes("demo").query("source == 'synthetic A'").head(12)
    >>> model = StrengthModel().fit(mixes, mixes.strength_mpa)
    >>> model.forecast(mixes.head(1), level=0.9).round().to_dict("records")
    [{'predicted_mpa': 8.0, 'lower_mpa': 7.0, 'upper_mpa': 10.0}]
    """

    def __init__(self, *, target: str = TARGET, intervals: bool = True, random_state: int = 0) -> None:
        self.target = target
        self.intervals = intervals
        self.random_state = random_state

    def fit(self, mixes: pd.DataFrame, strength: ArrayLike) -> Self:
        """Fit the base learners, and then their weights and the intervals by cross-validation.

        :param mixes: The training mixes. A strength column in this table is ignored.
        :param strength: The measured value of ``target`` for each row of ``mixes``.
        :returns: The fitted model.
        """
        self.imputer_ = MixImputer(mixes)
        table = self.imputer_.transform(mixes)
        self.ranges_ = InputRanges(self.imputer_, table)
        y = check_array(strength, ensure_2d=False, dtype=float).ravel()
        check_consistent_length(table, y)
        table["mix"] = get_mix_ids(table)
        mix_count = table.mix.nunique()
        if self.intervals and mix_count < CALIBRATION_FOLD_COUNT:
            raise InputError(
                f"intervals=True requires at least {CALIBRATION_FOLD_COUNT} different mixes, "
                f"and mixes has {mix_count}."
            )

        self.cylinder_factor_ = estimate_cylinder_factor(mixes, y) if self.target == TARGET else 1.0
        y = y / get_cube_conversion_factor(table.specimen, self.cylinder_factor_)
        self.min_prediction_ = 0.0 if self.target == TARGET or y.min() >= 0 else -np.inf
        self.ages_ = select_curve_ages(table.age_days)
        source_indices, self.sources_ = pd.factorize(table.source)
        # Each source's mean absolute result. Index -1, for an unseen source, holds the overall mean.
        self.source_means_ = np.append(
            np.bincount(source_indices, np.abs(y)) / np.bincount(source_indices), np.abs(y).mean()
        )
        self.source_mix_counts_ = table.mix.groupby(source_indices).nunique()
        self._fit_constraints(table, y, [get_non_prior_mask(mixes), get_trial_mask(mixes)])

        self.transform_ = list_transforms(y)[0]
        rows = self._compute_replicate_means(table, y, source_indices)
        tuned = tune_process(*self._transform_rows(*rows))
        if mix_count >= CALIBRATION_FOLD_COUNT:
            self.transform_ = self._select_transform(tuned, *rows[:2])
        self.ensemble_ = Ensemble(*self._transform_rows(*rows), tuned, self.random_state)

        self.weights_ = pd.DataFrame(INITIAL_WEIGHTS, BASE_LEARNER_NAMES).T
        self.calibrations_: dict[str, ConformalCalibrator] = {}
        if mix_count >= CALIBRATION_FOLD_COUNT:
            self._fit_weights_and_calibrators(
                self._predict_out_of_fold(mixes, table, y, source_indices, tuned)
            )
        return self

    def _fit_constraints(self, table: pd.DataFrame, y: FloatArray, user_row_masks: list[np.ndarray]) -> None:
        """Impose each constraint on compressive strength, unless a set of the user's rows contradicts it."""
        self.water_ = AddedWater(self.imputer_, table)
        self.mean_water_ratio_ = self.water_.compute_ratio(table).mean()
        self.falls_with_water_ = self.target == TARGET
        self.rises_with_age_ = self.target == TARGET
        for user_row_mask in user_row_masks:
            mask = user_row_mask & ~self.imputer_.get_exposed_mask(table) & (y > 0)
            if mask.any():
                self.falls_with_water_ &= not self.water_.is_beneficial(table[mask], y[mask])
                ages = table.age_days.to_numpy()[mask]
                self.rises_with_age_ &= not has_rising_series(table.loc[mask, ["mix"]], ages, 1 / y[mask])

    def _split_water(self, table: pd.DataFrame) -> tuple[pd.DataFrame, FloatArray]:
        """Return the inputs of the base learners, and the water ratio of the target's transform."""
        if not self.falls_with_water_:
            return table, np.zeros(len(table))
        return self.water_.remove_water(table), self.water_.compute_ratio(table) - self.mean_water_ratio_

    def compute_water_factor(self, water_ratio: FloatArray) -> FloatArray:
        """Compute the factor by which added water multiplies a prediction.

        :param water_ratio: The added water, relative to the binder.
        :returns: One factor for each ratio. It is 1 at the training mean, or without ``falls_with_water_``.
        """
        deviation = (water_ratio - self.mean_water_ratio_) * self.falls_with_water_
        return self.transform_.invert(np.ones(len(deviation)), deviation) / self.transform_.scale

    @staticmethod
    def _compute_replicate_means(table: pd.DataFrame, y: FloatArray, source_indices: IndexArray) -> _Rows:
        first_indices, inverse_indices = find_distinct_rows(table, source_indices)
        means = np.bincount(inverse_indices, y) / np.bincount(inverse_indices)
        return table.iloc[first_indices], means, source_indices[first_indices]

    def _transform_rows(self, table: pd.DataFrame, y: FloatArray, source_indices: IndexArray) -> _Rows:
        inputs, water_ratio = self._split_water(table)
        return inputs, self.transform_.apply(y, water_ratio), source_indices

    def _select_transform(self, tuned: TunedProcess, table: pd.DataFrame, y: FloatArray) -> TargetTransform:
        fold_ids = np.empty(len(y), int)
        splits = make_group_folds(table.mix, CALIBRATION_FOLD_COUNT, self.random_state)
        for fold_id, (_, test_indices) in enumerate(splits):
            fold_ids[test_indices] = fold_id
        _, water_ratio = self._split_water(table)
        return select_transform(tuned.process, y, water_ratio, fold_ids, table.mix.nunique())

    def _predict_out_of_fold(
        self,
        mixes: pd.DataFrame,
        table: pd.DataFrame,
        y: FloatArray,
        source_indices: IndexArray,
        tuned: TunedProcess,
    ) -> pd.DataFrame:
        """Cross-validate the base learners, and return their predictions for each source category.

        Each test set has a fifth of the mixes and, if there are enough sources, a fifth of the sources.
        """
        mix_splits = make_group_folds(table.mix, CALIBRATION_FOLD_COUNT, self.random_state)
        test_sets = [test_indices for _, test_indices in mix_splits]
        can_split_sources = len(self.sources_) >= CALIBRATION_FOLD_COUNT
        if can_split_sources:
            source_splits = make_group_folds(table.source, CALIBRATION_FOLD_COUNT, self.random_state)
            test_sets = [
                np.union1d(mix_test, source_test)
                for mix_test, (_, source_test) in zip(test_sets, source_splits, strict=True)
            ]
        table_without_oxides = self.imputer_.transform(
            mixes.assign(source=None, **dict.fromkeys(OXIDE_COLUMNS, np.nan))
        )

        def predict_fold(test_indices: IndexArray) -> list[pd.DataFrame]:
            results = []
            train_indices = np.setdiff1d(np.arange(len(y)), test_indices)
            train_sources = source_indices[train_indices]
            rows = self._transform_rows(
                *self._compute_replicate_means(table.iloc[train_indices], y[train_indices], train_sources)
            )
            # Hyperparameters tuned on all rows suffice for the weights, but make intervals 10% too narrow.
            ensemble = Ensemble(*rows, tune_process(*rows) if self.intervals else tuned, self.random_state)
            mix_counts = table.mix.iloc[train_indices].groupby(train_sources).nunique()
            is_known = np.isin(source_indices[test_indices], mix_counts.index)
            queries = {KNOWN_SOURCE: (table, test_indices[is_known])}
            if can_split_sources:
                queries[UNSEEN_SOURCE] = (table, test_indices[~is_known])
                queries[UNSEEN_SOURCE_NO_OXIDES] = (table_without_oxides, test_indices[~is_known])
            for category, (query_table, row_indices) in queries.items():
                if not len(row_indices):
                    continue
                query_mixes = query_table.iloc[row_indices]
                if category == KNOWN_SOURCE:
                    query_sources = source_indices[row_indices]
                    group_ids = table.mix.to_numpy()[row_indices]
                else:
                    query_sources = np.full(len(row_indices), -1)
                    group_ids = source_indices[row_indices]
                predictions = self._predict_base_learners(ensemble, query_mixes, query_sources)
                result = pd.DataFrame(predictions, columns=BASE_LEARNER_NAMES)
                if self.intervals:
                    result["sd"] = self._predict_sd(ensemble, query_mixes, query_sources, mix_counts)
                results.append(
                    result.assign(
                        group=group_ids,
                        category=category,
                        measured=y[row_indices],
                        source_mean=self.source_means_[query_sources],
                    )
                )
            return results

        return pd.concat(chain.from_iterable(map_in_threads(predict_fold, test_sets)))

    def _fit_weights_and_calibrators(self, out_of_fold: pd.DataFrame) -> None:
        """Fit the ensemble weights of each source category, and calibrate the weighted prediction."""
        for category, rows in out_of_fold.groupby("category"):
            base_predictions = rows[BASE_LEARNER_NAMES].to_numpy()
            measured = rows.measured.to_numpy()
            group_count = rows.group.nunique()
            initial_weights = np.array(INITIAL_WEIGHTS[str(category)])
            self.weights_.loc[category] = fit_ensemble_weights(
                base_predictions - measured[:, None], group_count, initial_weights
            )
            if self.intervals:
                predicted = base_predictions @ self.weights_.loc[category].to_numpy()
                relative_prediction = predicted / rows.source_mean.to_numpy()
                self.calibrations_[str(category)] = ConformalCalibrator.fit(
                    measured - predicted, rows.sd.to_numpy(), relative_prediction, group_count
                )

    def _predict_base_learners(
        self, ensemble: Ensemble, table: pd.DataFrame, source_indices: IndexArray
    ) -> FloatArray:
        """Return predictions for cubes, with shape (mix, learner). Calibration and `predict` both use it."""
        inputs, water_ratio = self._split_water(table)
        if self.target == TARGET:
            predictions = interpolate_strength(
                ensemble.predict_at_ages(inputs, source_indices, self.ages_),
                self.ages_,
                table.age_days,
                self.rises_with_age_ & ~self.imputer_.get_exposed_mask(table),
            )
        else:
            predictions = ensemble.predict(inputs, source_indices)
        return self.transform_.invert(predictions, water_ratio[:, None]).clip(min=self.min_prediction_)

    def _predict_sd(
        self,
        ensemble: Ensemble,
        table: pd.DataFrame,
        source_indices: IndexArray,
        source_mix_counts: pd.Series,
    ) -> FloatArray:
        """Return each prediction's uncalibrated SD, inflated for known sources with few mixes."""
        mix_counts = source_mix_counts.reindex(source_indices).fillna(np.inf).to_numpy()
        inflation = np.sqrt(1 + VARIANCE_INFLATION_MIX_COUNT / mix_counts)
        sd = ensemble.predict_sd(self._split_water(table)[0], source_indices)
        return sd * inflation * self.transform_.scale / self.transform_.power

    def _prepare_inputs(self, mixes: pd.DataFrame) -> tuple[pd.DataFrame, IndexArray, np.ndarray]:
        """Return the imputed mixes, their source indices (-1 if unseen) and their source categories."""
        check_is_fitted(self)
        table = self.imputer_.transform(mixes)
        source_indices = self.sources_.get_indexer(table.source)
        source_indices = np.where((table.source == "") & (len(self.sources_) > 1), -1, source_indices)
        has_oxides = mixes.reindex(columns=OXIDE_COLUMNS).notna().any(axis=1).to_numpy()
        categories = np.select(
            [source_indices >= 0, has_oxides], [KNOWN_SOURCE, UNSEEN_SOURCE], UNSEEN_SOURCE_NO_OXIDES
        )
        return table, source_indices, categories

    def is_new_source(self, mixes: pd.DataFrame) -> np.ndarray:
        """Test whether each mix has an unseen fly ash source.

        :param mixes: The query mixes.
        :returns: A boolean mask, true where the source is not among the training sources.
        """
        _, source_indices, _ = self._prepare_inputs(mixes)
        return source_indices < 0

    def _predict_table(
        self, table: pd.DataFrame, source_indices: IndexArray, categories: np.ndarray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the predictions of the ensemble, and those of its Gaussian process."""
        shape_factor = get_cube_conversion_factor(table.specimen, self.cylinder_factor_)
        base_predictions = shape_factor[:, None] * _apply_in_batches(
            partial(self._predict_base_learners, self.ensemble_), table, source_indices
        )
        return np.vecdot(base_predictions, self.weights_.loc[categories].to_numpy()), base_predictions[:, 0]

    @staticmethod
    def _mask_predictions(
        predictions: FloatArray, reason_masks: dict[str, np.ndarray], index: pd.Index
    ) -> FloatArray:
        """Return `predictions` with NaN in each row that has a reason, and issue a warning that names it."""
        row_mask = np.any(list(reason_masks.values()), axis=0)
        if row_mask.any():
            reasons = "; ".join(reason for reason, mask in reason_masks.items() if mask.any())
            row_labels = format_truncated_list(index[row_mask])
            warnings.warn(f"No prediction for row {row_labels}: {reasons}.", stacklevel=3)
        return np.where(row_mask, np.nan, predictions)

    def predict(self, mixes: pd.DataFrame) -> FloatArray:
        """Predict each mix's compressive strength, or other ``target``.

        Unlike :meth:`forecast`, it extrapolates, because cross-validation must score every test row.

        :param mixes: The query mixes.
        :returns: One prediction per mix, in MPa for compressive strength. If every training mix has an
            activator, it is NaN for a mix with none, and a warning says so.
        """
        table, source_indices, categories = self._prepare_inputs(mixes)
        predictions, _ = self._predict_table(table, source_indices, categories)
        return self._mask_predictions(predictions, self.ranges_.find_unactivated(table), mixes.index)

    def forecast(
        self,
        mixes: pd.DataFrame,
        level: float = 0.9,
        reach_mpa: ArrayLike | None = None,
        *,
        extrapolate: bool = False,
        selected: bool = False,
    ) -> pd.DataFrame:
        """Tabulate each mix's prediction and prediction interval.

        A mix that is far outside a tested range gets NaN, and a warning names the input and the range. Far
        means beyond the range by more than its width and half its maximum, or under half of its minimum.
        A mass must also be 20 kg/m³ outside. A later age and a source's analysis are never far outside.

        :param mixes: The query mixes.
        :param level: The nominal coverage of the intervals, strictly between 0 and 1.
        :param reach_mpa: A threshold in the unit of ``target``: one value, or one per mix.
        :param extrapolate: Whether to predict those mixes too, as validation must.
        :param selected: Whether a search chose the mixes for reaching ``reach_mpa``. A search favours the
            steps of the trees, so the probability then counts no gain over the Gaussian process's prediction.
        :returns: The columns ``predicted_mpa``, ``lower_mpa`` and ``upper_mpa``, which have no ``_mpa``
            suffix for another ``target``. If ``reach_mpa`` is given, the column ``probability`` is the
            probability that a test result reaches it.
        """
        if not 0 < level < 1:
            raise InputError(f"level must be between 0 and 1, such as 0.9, not {level!r}.")
        table, source_indices, categories = self._prepare_inputs(mixes)
        if not self.intervals:
            raise InputError(
                "Prediction intervals require intervals=True, and this model was fitted with intervals=False."
            )
        predicted, smooth_predicted = self._predict_table(table, source_indices, categories)
        if not extrapolate:
            predicted = self._mask_predictions(predicted, self.ranges_.find_far_outside(table), mixes.index)
        shape_factor = get_cube_conversion_factor(table.specimen, self.cylinder_factor_)
        predict_sd = partial(self._predict_sd, self.ensemble_, source_mix_counts=self.source_mix_counts_)
        sd = _apply_in_batches(predict_sd, table, source_indices)
        if UNSEEN_SOURCE not in self.calibrations_:
            min_sd = np.where(source_indices < 0, MIN_UNSEEN_SOURCE_RELATIVE_SD * self.source_means_[-1], 0)
            sd = np.maximum(sd, min_sd)
        sd = sd * shape_factor
        relative_prediction = predicted / shape_factor / self.source_means_[source_indices]

        half_width = np.empty(len(predicted))
        probability = np.empty(len(predicted))
        center = np.minimum(predicted, smooth_predicted) if selected else predicted
        margin = center - np.asarray(0 if reach_mpa is None else reach_mpa)
        for category in np.unique(categories):
            calibrator = self.calibrations_.get(category) or next(iter(self.calibrations_.values()))
            mask = categories == category
            half_width[mask] = calibrator.compute_half_width(sd[mask], relative_prediction[mask], level)
            probability[mask] = calibrator.compute_exceedance_probability(
                margin[mask], sd[mask], relative_prediction[mask]
            )
        columns = {
            "predicted": predicted,
            "lower": (predicted - half_width).clip(self.min_prediction_),
            "upper": predicted + half_width,
        }
        forecast = pd.DataFrame(columns, mixes.index).add_suffix("_mpa" if self.target == TARGET else "")
        return forecast if reach_mpa is None else forecast.assign(probability=probability)

    def predict_interval(self, mixes: pd.DataFrame, level: float = 0.9) -> FloatArray:
        """Predict an interval for a test result of each mix.

        :param mixes: The query mixes.
        :param level: The nominal coverage of the intervals, strictly between 0 and 1.
        :returns: The lower and upper bounds, with shape (mix, 2), in MPa for compressive strength.
        """
        return self.forecast(mixes, level).to_numpy()[:, 1:]
