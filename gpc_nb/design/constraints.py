"""Bounds on the inputs of a designed mix, and on the derived proportions that keep it workable.

CO₂ falls with paste volume, so the optimiser converges on the lower bounds.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gpc_nb.data.schema import CURING_COLUMNS
from gpc_nb.design.footprint import MAX_AMBIENT_TEMP_C
from gpc_nb.design.specification import MixSpecification
from gpc_nb.strength.ranges import RELATIVE_TOLERANCE
from gpc_nb.text import check_names

#: The derived proportions that `bounds` accepts, beside the inputs.
BOUNDED_PROPORTIONS = ["slag_pct", "paste_litres", "total_water_kg"]
#: Slag sets fast and raises the water demand, so mixes above this `slag_pct` have separate lower bounds.
HIGH_SLAG_PCT = 30
#: Lower quartiles of the literature mixes, indexed by whether `slag_pct` exceeds `HIGH_SLAG_PCT`.
LOWER_BOUNDS = pd.DataFrame({"paste_litres": [270.0, 270.0], "total_water_kg": [100.0, 125.0]}, [False, True])
#: With more slag or a higher molarity, the concrete may set before the moulds are full.
#: The superplasticiser bound is 2% of a high binder content.
UPPER_BOUNDS = {"slag_pct": 50.0, "naoh_molarity": 16.0, "superplasticiser_kg": 9.0}
#: The limits of a compilation, unless the specification gives others.
DEFAULT_MAX_CURING = {"curing_time_h": 24.0, "curing_temp_c": 90.0}
ACTIVATOR_RATIOS = ["alkali_dose_pct", "activator_modulus", "water_to_solids"]
#: These quantiles of the tested mixes bound `ACTIVATOR_RATIOS`. The user's mixes can widen the bounds.
ACTIVATOR_QUANTILES = [0.05, 0.95]
#: With less fly ash than this, in kg/m³, a typical binder content is mostly slag.
LOW_FLY_ASH_KG = 200


@dataclass(frozen=True)
class DesignConstraints:
    """Lower and upper bounds, with one column for each numeric input and derived proportion.

    The second row of each applies to mixes with over 30% slag in the binder, and the first to all others.
    """

    low: pd.DataFrame
    high: pd.DataFrame

    @classmethod
    def from_study(cls, mixes: pd.DataFrame, variables: list[str]) -> Self:
        """Bound `variables` by their tested ranges, and paste and water by defaults that admit `mixes`."""
        columns = list(dict.fromkeys([*variables, *mixes.columns.intersection(BOUNDED_PROPORTIONS)]))
        low = pd.DataFrame(0.0, LOWER_BOUNDS.index, columns)
        high = low + np.inf
        paste_columns = LOWER_BOUNDS.columns.intersection(columns)
        low[paste_columns] = LOWER_BOUNDS[paste_columns].clip(upper=mixes[paste_columns].min(), axis=1)
        low[variables] = mixes[variables].min().to_numpy()
        high[variables] = mixes[variables].max().to_numpy()
        return cls(low, high)

    @classmethod
    def from_compilation(cls, mixes: pd.DataFrame, user_mixes: pd.DataFrame, variables: list[str]) -> Self:
        """Derive bounds from the defaults and the quantiles of `mixes`, and widen them for `user_mixes`.

        Both tables have distinct mixes of one cubic metre, with their derived proportions.
        """
        paste_columns = list(LOWER_BOUNDS)
        low = pd.DataFrame(0.0, LOWER_BOUNDS.index, [*variables, *BOUNDED_PROPORTIONS, *ACTIVATOR_RATIOS])
        high = low + np.inf
        low[variables] = mixes[variables].min().clip(upper=0).to_numpy()
        quartiles = mixes.groupby(mixes.slag_pct > HIGH_SLAG_PCT)[paste_columns].quantile(0.25)
        low[paste_columns] = np.fmax(LOWER_BOUNDS, quartiles.reindex(LOWER_BOUNDS.index))
        min_ratios, max_ratios = mixes[ACTIVATOR_RATIOS].quantile(ACTIVATOR_QUANTILES).to_numpy()
        low[ACTIVATOR_RATIOS] = min_ratios
        high[ACTIVATOR_RATIOS] = max_ratios
        high[list(UPPER_BOUNDS)] = list(UPPER_BOUNDS.values())
        if len(user_mixes):
            high_slag_mask = user_mixes.slag_pct > HIGH_SLAG_PCT + RELATIVE_TOLERANCE
            user_minima = user_mixes.groupby(high_slag_mask)[paste_columns].min()
            low[paste_columns] = np.fmin(low[paste_columns], user_minima.reindex(LOWER_BOUNDS.index))
            user_min_ratios = user_mixes[ACTIVATOR_RATIOS].min()
            low[ACTIVATOR_RATIOS] = low[ACTIVATOR_RATIOS].clip(upper=user_min_ratios, axis=1)
            upper_columns = [*UPPER_BOUNDS, *ACTIVATOR_RATIOS]
            high[upper_columns] = high[upper_columns].clip(lower=user_mixes[upper_columns].max(), axis=1)
        return cls(low, high)

    def apply_specification(self, specification: MixSpecification, is_study: bool) -> DesignConstraints:
        """Return a copy in which the specification's `bounds` replace these, and its curing limits apply."""
        low = self.low.copy()
        high = self.high.copy()
        user_bounds = dict(specification.bounds or {})
        check_names(
            user_bounds, low.columns.drop(ACTIVATOR_RATIOS, errors="ignore"), "the valid keys of bounds"
        )
        needs_slag = "slag_kg" in user_bounds or max(user_bounds.get("fly_ash_kg", [np.inf])) < LOW_FLY_ASH_KG
        if needs_slag and "slag_pct" in high:
            high["slag_pct"] = np.inf
        for name, (min_value, max_value) in user_bounds.items():
            low[name] = float(min_value)
            high[name] = float(max_value)
        default_hours, default_temp_c = (np.inf, np.inf) if is_study else DEFAULT_MAX_CURING.values()
        max_hours = default_hours if specification.max_hours is None else specification.max_hours
        max_temp_c = default_temp_c if specification.max_temp_c is None else specification.max_temp_c
        max_curing = [min(max_hours, specification.hours_to_first_test), max(max_temp_c, MAX_AMBIENT_TEMP_C)]
        for name, max_value in zip(CURING_COLUMNS, max_curing, strict=True):
            if name in high:
                high[name] = high[name].clip(upper=max_value)
                low[name] = low[name].clip(upper=max_value)
        return DesignConstraints(low, high)

    def get_bounds(self, mixes: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the lower and the upper bounds that apply to each mix, with the index of `mixes`."""
        row_indices = (mixes.reindex(columns=["slag_pct"]).slag_pct > HIGH_SLAG_PCT + 0.05).astype(int)
        return self.low.iloc[row_indices].set_axis(mixes.index), self.high.iloc[row_indices].set_axis(
            mixes.index
        )

    def find_violations(self, mixes: pd.DataFrame) -> pd.DataFrame:
        """Return one boolean column for each quantity, which is true where a mix violates its bounds."""
        low, high = self.get_bounds(mixes)
        values = mixes[self.low.columns]
        # Derived proportions have a tolerance for the rounding of the masses, to which ratios are sensitive.
        is_derived = self.low.columns.isin(BOUNDED_PROPORTIONS)
        tolerance = RELATIVE_TOLERANCE * (is_derived + 10 * self.low.columns.isin(ACTIVATOR_RATIOS))
        violations = (values < (1 - tolerance) * low - 1e-9) | (values > (1 + tolerance) * high + 1e-9)
        if set(CURING_COLUMNS) <= set(violations):  # the temperature applies only to heat curing
            violations["curing_temp_c"] &= mixes.curing_time_h > 0
        return violations

    def find_active_bounds(self, mix: pd.DataFrame) -> list[str]:
        """Return the quantities that can vary and are within 2% of a bound, in a table of one mix."""
        low, high = (bounds.iloc[0] for bounds in self.get_bounds(mix))
        values = mix[low.index].iloc[0]
        active_mask = (((values <= 1.02 * low) & (low > 0)) | (values >= 0.98 * high)) & (low < high)
        return [name for name in low.index[active_mask] if name not in ACTIVATOR_RATIOS]

    def to_table(self) -> pd.DataFrame:
        """Return one row for each bounded quantity that can vary. A bound of zero or infinity is NaN."""
        columns = {
            "least": self.low.iloc[0],
            "least, if rich in slag": self.low.iloc[1],
            "most": self.high.iloc[0],
        }
        table = pd.DataFrame(columns)[self.low.iloc[0] < self.high.iloc[0]].replace(np.inf, np.nan)
        table.iloc[:, :2] = table.iloc[:, :2].replace(0, np.nan)
        if self.low.iloc[0].equals(self.low.iloc[1]):
            table = table.drop(columns="least, if rich in slag")
        return table.dropna(how="all").reset_index(names="quantity")
