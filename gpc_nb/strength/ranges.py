"""The tested range of each input, and the wider limits beyond which a model gives no prediction."""

import numpy as np
import pandas as pd

from gpc_nb.data.labels import get_axis_label
from gpc_nb.data.schema import MASS_COLUMNS
from gpc_nb.strength.imputation import MODEL_INPUT_COLUMNS, SOURCE_LEVEL_COLUMNS, MixImputer
from gpc_nb.text import format_truncated_list

#: Relative tolerance on the bounds of a tested range, because reported mix proportions are rounded.
RELATIVE_TOLERANCE = 0.001
#: A mass is never far outside its range by less than this, which is 5% of a typical binder content.
MIN_FAR_MARGIN_KG = 20
ACTIVATOR_COLUMNS = ["sodium_silicate_kg", "naoh_solution_kg", "naoh_solid_kg", "activator_kg"]
TOTAL_ACTIVATOR = "Total activator"


class InputRanges:
    """The minimum and maximum of each numeric input in the imputed training rows `table`.

    A value is far outside if it is beyond its range by more than the range's width and half its maximum, or
    is under half of a positive minimum. So is an untested level of a category. A later age is never far
    outside, nor is a property of a source.
    """

    def __init__(self, imputer: MixImputer, table: pd.DataFrame) -> None:
        self.imputer = imputer
        unstated_columns = [name for name in MODEL_INPUT_COLUMNS if name.endswith("_kg")]
        self.columns = [
            name
            for name in dict.fromkeys([*imputer.input_columns, *unstated_columns])
            if name not in imputer.levels and not (name == "other_binder_kg" and imputer.summed_precursors)
        ]
        self.activator_columns = [
            name
            for name in self.columns
            if name in ACTIVATOR_COLUMNS or imputer.provenance.kinds.get(name) == "activator"
        ]
        values = self._get_values(table)
        self.low = values.min().fillna(table.curing_temp_c.min())
        self.high = values.max().fillna(table.curing_temp_c.max())

    def _get_values(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the inputs and their total activator. The curing temperature applies only to heat curing."""
        values = table[self.columns]
        if "curing_temp_c" in values:
            values = values.assign(curing_temp_c=table.curing_temp_c.where(table.curing_time_h > 0))
        is_water = (table.naoh_molarity == 0) & ("naoh_molarity" in self.columns)
        activator = table[self.activator_columns].sum(axis=1).to_numpy() - np.where(
            is_water, table.naoh_solution_kg, 0
        )
        return values.assign(**{TOTAL_ACTIVATOR: activator})

    def describe_range(self, name: str) -> str:
        """Return the reason to give for a value of `name` that is outside its tested range."""
        if self.low[name] == self.high[name]:
            return f"{get_axis_label(name)} was tested only at {self.low[name]:.4g}"
        return f"{get_axis_label(name)} is outside {self.low[name]:.4g} to {self.high[name]:.4g}"

    def _find_outside(self, table: pd.DataFrame, low: pd.Series, high: pd.Series) -> dict[str, np.ndarray]:
        values = self._get_values(table)
        is_outside = (values.to_numpy() < low.to_numpy()) | (values.to_numpy() > high.to_numpy())
        reason_masks = {
            self.describe_range(name): mask for name, mask in zip(values, is_outside.T, strict=True)
        }
        for name, levels in self.imputer.levels.items():
            reason = f"{name} was tested only as {format_truncated_list(levels)}"
            reason_masks[reason] = ~table[name].isin(levels).to_numpy()
        return reason_masks

    def get_limits(self) -> tuple[pd.Series, pd.Series]:
        """Return the lower and upper limits of the tested ranges, with a tolerance for rounding."""
        return (
            self.low - RELATIVE_TOLERANCE * self.low.abs(),
            self.high + RELATIVE_TOLERANCE * self.high.abs(),
        )

    def get_far_limits(self) -> tuple[pd.Series, pd.Series]:
        """Return the lower and upper limits beyond which a value is far outside."""
        min_margins = MIN_FAR_MARGIN_KG * self.low.index.isin(MASS_COLUMNS)
        margins = np.maximum(np.maximum(self.high - self.low, self.high.abs() / 2), min_margins)
        low = (self.low - margins).mask(self.low > 0, np.minimum(self.low / 2, self.low - min_margins))
        is_exempt = self.low.index.isin(SOURCE_LEVEL_COLUMNS)
        high = (self.high + margins).mask(is_exempt | (self.low.index == "age_days"), np.inf)
        return low.mask(is_exempt, -np.inf), high

    def find_outside(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        """Return, for each input, its tested range in words and a mask of the rows that are outside it."""
        return self._find_outside(table, *self.get_limits())

    def find_far_outside(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        """Return the same as `find_outside`, for the rows that are far outside."""
        return self._find_outside(table, *self.get_far_limits())

    def find_unactivated(self, table: pd.DataFrame) -> dict[str, np.ndarray]:
        """Return the same for the rows with under a tenth of the least tested activator."""
        activator = self._get_values(table)[TOTAL_ACTIVATOR].to_numpy()
        return {self.describe_range(TOTAL_ACTIVATOR): activator < self.low[TOTAL_ACTIVATOR] / 10}
