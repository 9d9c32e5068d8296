"""The physical constraints on compressive strength: it falls with added water, and does not fall with age."""

import numpy as np
import pandas as pd

from gpc_nb.data.schema import BINDER_COLUMNS
from gpc_nb.models.base import FloatArray
from gpc_nb.strength.features import WATER_COLUMNS, compute_features, list_features
from gpc_nb.strength.imputation import ENCODED_PREFIX, MixImputer

#: Two results differ if their ratio exceeds this. ASTM C39 accepts a range of 6.6 to 10.6% within one batch.
MIN_DISTINCT_RATIO = 1.1
#: Water whose ratio to the binder is unknown is scaled so that its training mean is this ratio.
TYPICAL_WATER_TO_BINDER = 0.4
#: Prediction time is proportional to the number of ages, so more distinct ages than this are binned.
MAX_CURVE_AGE_COUNT = 16


def has_rising_series(conditions: pd.DataFrame, x: FloatArray, y: FloatArray) -> bool:
    """Return whether, in most series, `y` at some `x` is distinctly higher than at a lower `x`.

    A series is the rows with equal `conditions`, if they have more than one value of `x`.
    """
    series_ids = pd.util.hash_pandas_object(conditions, index=False).to_numpy()
    means = pd.Series(y).groupby([series_ids, x.round(3)]).mean()
    has_rise = (means > MIN_DISTINCT_RATIO * means.groupby(level=0).cummin()).groupby(level=0)
    return bool(has_rise.any()[has_rise.size() > 1].mean() > 0.5)


class AddedWater:
    """Separates the water of an imputed table from its other inputs. The water in solutions is not added."""

    def __init__(self, imputer: MixImputer, table: pd.DataFrame) -> None:
        self.has_binder = imputer.has_binder
        generic_columns = [name for name, kind in imputer.provenance.kinds.items() if kind == "water"]
        self.columns = table.select_dtypes("number").columns.intersection([*WATER_COLUMNS, *generic_columns])
        unscaled_columns = self.columns.difference(WATER_COLUMNS if self.has_binder else [])
        # A mistyped binder mass would otherwise give an extreme ratio.
        self.min_binder_kg = table[BINDER_COLUMNS].sum(axis=1).quantile(0.1)
        self.scales = TYPICAL_WATER_TO_BINDER / table[unscaled_columns].mean().replace(0, np.inf)

    def remove_water(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return `table` with no added water."""
        columns = table.columns.intersection([*self.columns, *(ENCODED_PREFIX + self.columns)])
        return table.assign(**dict.fromkeys(columns, 0.0))

    def compute_ratio(self, table: pd.DataFrame) -> FloatArray:
        """Return each mix's added water, relative to its binder."""
        ratio = table[self.scales.index].to_numpy() @ self.scales.to_numpy()
        if not self.has_binder:
            return ratio
        binder_kg = table[BINDER_COLUMNS].to_numpy().sum(axis=1).clip(min=self.min_binder_kg)
        return ratio + table[self.columns.intersection(WATER_COLUMNS)].to_numpy().sum(axis=1) / binder_kg

    def is_beneficial(self, table: pd.DataFrame, y: FloatArray) -> bool:
        """Return whether most series of mixes that differ only in added water show a rise in `y`."""
        # A mix that is rescaled to one cubic metre keeps its ratios, and changes its binder content.
        dry_table = self.remove_water(table)
        features = compute_features(
            dry_table, [name for name in list_features(dry_table) if name != "binder"]
        )
        conditions = features.round(2).reindex(range(len(table))).assign(source=table.source.to_numpy())
        return has_rising_series(conditions, self.compute_ratio(table), y)


def select_curve_ages(age_days: pd.Series) -> FloatArray:
    """Return the knots of the strength-age curve, in days and in ascending order."""
    if age_days.nunique() <= MAX_CURVE_AGE_COUNT:
        return np.unique(age_days)
    ages = pd.Series(age_days.to_numpy())
    modal_ages = ages.groupby(pd.cut(np.log(ages), MAX_CURVE_AGE_COUNT), observed=True).agg(
        lambda bin_ages: bin_ages.mode()[0]
    )
    return np.unique([ages.min(), *modal_ages, ages.max()])


def interpolate_strength(
    predictions: FloatArray, curve_ages: FloatArray, age_days: pd.Series, monotonic_mask: np.ndarray
) -> FloatArray:
    """Interpolate at each mix's `age_days`, linearly in the logarithm of age.

    `predictions` has shape (age, mix, learner) at `curve_ages`. The result has shape (mix, learner).
    The curve of each mix in `monotonic_mask` is made non-decreasing.
    """
    # The mean of the upper and lower monotonic envelopes, so that the curve favours neither side.
    envelope = (np.maximum.accumulate(predictions) + np.minimum.accumulate(predictions[::-1])[::-1]) / 2
    curve = np.where(monotonic_mask[:, None], envelope, predictions)
    weights = [np.interp(np.log(age_days), np.log(curve_ages), basis) for basis in np.eye(len(curve_ages))]
    return np.einsum("am,amp->mp", weights, curve)
