"""Validate the strength model on test groups, and compare it with baselines that have the same inputs."""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone

from gpc_nb.data.groups import (
    get_fly_ash_only_mask,
    get_mix_ids,
    get_non_prior_mask,
    get_source_ids,
    sample_group_mask,
)
from gpc_nb.data.schema import TARGET
from gpc_nb.data.selection import TrainingData
from gpc_nb.evaluation.cross_validation import fit_cases
from gpc_nb.evaluation.splits import Split, add_trial_mixes_to_splits, make_group_folds, make_source_folds
from gpc_nb.models.base import FloatArray
from gpc_nb.strength.imputation import MODEL_INPUT_COLUMNS, MixImputer, list_encoded_columns
from gpc_nb.strength.model import CALIBRATION_FOLD_COUNT, StrengthModel
from gpc_nb.strength.specimens import estimate_cylinder_factor, get_cube_conversion_factor

#: Up to this many mixes, validation is leave-one-mix-out, which maximises the training set.
MAX_LEAVE_ONE_OUT_MIX_COUNT = 10
#: The numbers of a test source's mixes that the transfer splits use for training.
TRANSFER_MIX_COUNTS = (3, 6, 12)
#: The minimum number of that source's mixes that must remain for the test set.
MIN_TEST_MIX_COUNT = 3
#: The number of times that test sources are chosen and their training mixes are sampled.
TRANSFER_REPEAT_COUNT = 3


def subsample_validation_rows(training_data: TrainingData, seed: int, max_row_count: int) -> TrainingData:
    """Sample complete mixes at random, to limit the time that validation spends on refitting.

    :param training_data: The selected rows. Auxiliary training data are all retained, and are not counted.
    :param seed: The seed of the sampling.
    :param max_row_count: The row count at which sampling stops. The last mix may exceed it.
    :returns: The sampled rows, with a ``selection_summary`` that gives their number.

    >>> from gpc_nb import load_mixes
    >>> from gpc_nb.strength import select_training_mixes
    >>> training_data, _ = select_training_mixes(load_mixes("demo"))
    >>> subsample_validation_rows(training_data, 0, 60).selection_summary
    'To limit the run time, validation uses 61 randomly sampled results.'
    """
    non_prior_mask = get_non_prior_mask(training_data.mixes)
    sampled_mask = sample_group_mask(get_mix_ids(training_data.mixes)[non_prior_mask], max_row_count, seed)
    keep_mask = np.array(~non_prior_mask)
    keep_mask[non_prior_mask] = sampled_mask
    if sampled_mask.all():
        return training_data.select_rows(keep_mask, f"Validation uses all {non_prior_mask.sum():,} results.")
    return training_data.select_rows(
        keep_mask, f"To limit the run time, validation uses {sampled_mask.sum():,} randomly sampled results."
    )


def make_validation_splits(mixes: pd.DataFrame, fold_count: int, seed: int) -> dict[str, list[Split]]:
    """Make cross-validation splits grouped by mix and by fly ash source.

    Auxiliary training data are in every training set. A split is dropped if its training set has too few
    mixes for calibration.

    :param mixes: The mixes table.
    :param fold_count: The requested number of folds. Up to ``MAX_LEAVE_ONE_OUT_MIX_COUNT`` mixes, the splits
        by mix are leave-one-mix-out instead.
    :param seed: The seed of the folds.
    :returns: The (training indices, test indices) pairs under the keys ``"new mix"`` and ``"new source"``.
        A key with no splits is omitted.

    >>> from gpc_nb import load_mixes
    >>> splits = make_validation_splits(load_mixes("demo"), 3, seed=0)
    >>> {case: len(case_splits) for case, case_splits in splits.items()}
    {'new mix': 3, 'new source': 3}
    """
    non_prior_mask = get_non_prior_mask(mixes)
    non_prior_indices = np.flatnonzero(non_prior_mask)
    prior_indices = np.flatnonzero(~non_prior_mask)
    mix_ids = get_mix_ids(mixes)
    mix_count = mix_ids.iloc[non_prior_indices].nunique()
    mix_fold_count = mix_count if mix_count <= MAX_LEAVE_ONE_OUT_MIX_COUNT else fold_count
    cases = {
        "new mix": make_group_folds(mix_ids.iloc[non_prior_indices], mix_fold_count, seed),
        "new source": make_source_folds(mixes.iloc[non_prior_indices], fold_count, seed),
    }
    for case, splits in cases.items():
        splits_with_prior = [
            (np.r_[non_prior_indices[train], prior_indices], non_prior_indices[test])
            for train, test in splits
        ]
        cases[case] = [
            (train, test)
            for train, test in splits_with_prior
            if mix_ids.iloc[train].nunique() >= CALIBRATION_FOLD_COUNT
        ]
    return {case: splits for case, splits in cases.items() if splits}


def make_transfer_splits(
    mixes: pd.DataFrame, seed: int
) -> tuple[dict[int, list[Split]], dict[int, list[Split]]]:
    """Make splits that train on a few mixes of a large source, and test on its other mixes.

    Within one repeat, the test mixes are the same for every number of training mixes.

    :param mixes: The mixes table.
    :param seed: The seed with which the training mixes are sampled.
    :returns: Two dicts of splits, keyed by the number of the test source's mixes in the training set. In the
        first, the training set also has the other sources; in the second, it has only those mixes. Both are
        empty if no source is large enough, and the first is empty if there is only one source.

    >>> from gpc_nb import load_mixes
    >>> pooled_splits, single_source_splits = make_transfer_splits(load_mixes("demo"), seed=0)
    >>> list(pooled_splits), list(single_source_splits)
    ([0, 3, 6, 12], [3, 6, 12])
    """
    source_ids = get_source_ids(mixes)
    mix_ids = get_mix_ids(mixes)
    non_prior_mask = get_non_prior_mask(mixes)
    source_mix_counts = mix_ids[non_prior_mask].groupby(source_ids[non_prior_mask].to_numpy()).nunique()
    train_mix_counts = [
        count for count in TRANSFER_MIX_COUNTS if count + MIN_TEST_MIX_COUNT <= source_mix_counts.max()
    ]
    if not train_mix_counts:
        return {}, {}
    min_mix_count = train_mix_counts[-1] + MIN_TEST_MIX_COUNT
    large_sources = source_mix_counts.index[source_mix_counts >= min_mix_count]
    source_folds = np.array_split(large_sources.to_numpy(), min(TRANSFER_REPEAT_COUNT, len(large_sources)))
    source_splits = [
        (np.flatnonzero(~source_ids.isin(test_sources)), np.flatnonzero(source_ids.isin(test_sources)))
        for test_sources in islice(cycle(source_folds), TRANSFER_REPEAT_COUNT)
    ]
    pooled_splits = {
        count: add_trial_mixes_to_splits(
            source_splits,
            source_ids,
            mix_ids,
            count,
            seed,
            reserved_mix_count=train_mix_counts[-1],
            min_mix_count=min_mix_count,
        )
        for count in [0, *train_mix_counts]
    }

    row_sources = source_ids.to_numpy()
    single_source_splits = {
        count: [
            (train[row_sources[train] == source], test[row_sources[test] == source])
            for train, test in pooled_splits[count]
            for source in pd.unique(row_sources[test])
        ]
        for count in train_mix_counts
    }
    return pooled_splits if source_ids.nunique() > 1 else {}, single_source_splits


def compute_test_forecasts(
    model: StrengthModel,
    training_data: TrainingData,
    cases: Mapping[str, Sequence[Split]],
    level: float,
    seed: int,
) -> pd.DataFrame:
    """Fit and calibrate a clone of the model on each training set, and forecast the split's test set.

    :param model: The model to clone.
    :param training_data: The rows that the splits index.
    :param cases: The splits of each validation case.
    :param level: The nominal coverage of the prediction intervals.
    :param seed: The seed of the fits.
    :returns: One row per test row: its row label, ``predicted``, ``lower``, ``upper``, ``case``, ``binder``
        and ``measured``.

    >>> from gpc_nb import StrengthModel, load_mixes
    >>> from gpc_nb.strength import make_validation_splits, select_training_mixes
    >>> mixes = load_mixes("demo").query("source == 'synthetic A'").head(12)
    >>> training_data, _ = select_training_mixes(mixes)
    >>> cases = {"new mix": make_validation_splits(training_data.mixes, 4, seed=0)["new mix"][:1]}
    >>> forecasts = compute_test_forecasts(StrengthModel(), training_data, cases, level=0.9, seed=0)
    >>> forecasts.measured.between(forecasts.lower, forecasts.upper).tolist()
    [True, True, True]
    """
    tables = []
    for case, splits in cases.items():
        result = fit_cases(
            {"": clone(model)}, {case: (training_data.mixes, splits)}, training_data, seed=seed, keep="models"
        )
        for estimator, (_, test_indices) in zip(result.fitted[""], splits, strict=True):
            mixes = training_data.mixes.iloc[test_indices]
            forecast = estimator.forecast(mixes, level, extrapolate=True)
            forecast = forecast.set_axis(["predicted", "lower", "upper"], axis=1)
            binder = np.where(get_fly_ash_only_mask(mixes), "fly ash", "blends")
            measured = training_data.y.iloc[test_indices].to_numpy()
            tables.append(forecast.assign(case=case, binder=binder, measured=measured))
    return pd.concat(tables).reset_index()


def compute_coverage(forecasts: pd.DataFrame, by: Sequence[str] = ("case",)) -> pd.DataFrame:
    """Summarise the test error and the prediction intervals of each group of forecasts.

    :param forecasts: The result of :func:`compute_test_forecasts`.
    :param by: The columns to group by.
    :returns: One row per group: the row count ``results``, ``rmse``, the empirical coverage
        ``coverage_pct``, and the mean interval ``width``.

    >>> import pandas as pd
    >>> forecasts = pd.DataFrame({"case": "new mix", "predicted": 40, "measured": [41, 47]})
    >>> compute_coverage(forecasts.assign(lower=35, upper=45)).to_dict("index")
    {'new mix': {'results': 2, 'rmse': 5.0, 'coverage_pct': 50.0, 'width': 10.0}}
    """
    row_statistics = {
        "rmse": (forecasts.predicted - forecasts.measured) ** 2,
        "coverage_pct": 100 * forecasts.measured.between(forecasts.lower, forecasts.upper),
        "width": forecasts.upper - forecasts.lower,
    }
    groups = pd.DataFrame(row_statistics).groupby([forecasts[name] for name in by], sort=False)
    table = groups.mean()
    table.insert(0, "results", groups.size())
    return table.assign(rmse=table.rmse**0.5)


class MixTableRegressor(RegressorMixin, BaseEstimator):
    """Adapt a scikit-learn regressor to a mixes table, as a baseline for ``StrengthModel``.

    The regressor receives the imputed inputs that vary, and the one-hot encoded source. Cylinder strengths
    are converted to cube strengths and back, as in ``StrengthModel``.

    :param model: The regressor to clone and fit.
    :param target: The name of the predicted column. Only ``strength_mpa`` is converted between shapes.

    >>> from sklearn.linear_model import Ridge
    >>> from gpc_nb import load_mixes
    >>> mixes = load_mixes("demo")
    >>> model = MixTableRegressor(Ridge()).fit(mixes, mixes.strength_mpa)
    >>> round(model.score(mixes, mixes.strength_mpa), 1)
    0.8
    """

    def __init__(self, model: BaseEstimator, *, target: str = TARGET) -> None:
        self.model = model
        self.target = target

    def fit(self, mixes: pd.DataFrame, strength: ArrayLike) -> Self:
        """Fit the imputer and a clone of the regressor.

        :param mixes: The training mixes.
        :param strength: The measured value of ``target`` for each row of ``mixes``.
        :returns: The fitted estimator.
        """
        self.imputer_ = MixImputer(mixes)
        y = np.asarray(strength, float)
        table = self.imputer_.transform(mixes)
        self.sources_ = table.source.unique()
        self.cylinder_factor_ = estimate_cylinder_factor(mixes, y) if self.target == TARGET else 1.0
        inputs = self._encode_inputs(table)
        self.varying_columns_ = inputs.columns[inputs.nunique() >= min(inputs.nunique().max(), 2)]
        cube_results = y / get_cube_conversion_factor(table.specimen, self.cylinder_factor_)
        self.model_ = clone(self.model).fit(inputs[self.varying_columns_], cube_results)
        return self

    def _encode_inputs(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the numeric inputs and one indicator column per training source, indexed by mix ID."""
        source_indicators = [table.source == source for source in self.sources_]
        return pd.DataFrame(
            np.column_stack(
                [table[[*MODEL_INPUT_COLUMNS, *list_encoded_columns(table)]], *source_indicators]
            ),
            index=get_mix_ids(table),
        )

    def predict(self, mixes: pd.DataFrame) -> FloatArray:
        """Predict each mix's ``target``.

        :param mixes: The query mixes.
        :returns: One prediction per mix.
        """
        table = self.imputer_.transform(mixes)
        cube_predictions = self.model_.predict(self._encode_inputs(table)[self.varying_columns_])
        return cube_predictions * get_cube_conversion_factor(table.specimen, self.cylinder_factor_)
