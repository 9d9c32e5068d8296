"""Validate a mixes table, and impute its missing values from the training rows."""

from typing import Any

import numpy as np
import pandas as pd

from gpc_nb.data.chemistry import AMBIENT_TEMP_C, SILICATE_NA2O, SILICATE_SIO2
from gpc_nb.data.dataset import Provenance
from gpc_nb.data.groups import (
    compute_slag_fraction,
    format_oxide_analyses,
    get_source_ids,
    has_oxide_source_ids,
)
from gpc_nb.data.inputs import compute_generic_defaults, find_summed_precursors, list_inputs
from gpc_nb.data.schema import (
    BINDER_COLUMNS,
    CURING_COLUMNS,
    EXPOSURE,
    NUMERIC_COLUMNS,
    OXIDE_COLUMNS,
    PROPORTION_COLUMNS,
    REQUIRED_COLUMNS,
    SILICATE_COLUMNS,
    STORAGE_COLUMNS,
    TEXT_COLUMNS,
    ZERO_IF_BLANK_COLUMNS,
)
from gpc_nb.data.selection import require_columns
from gpc_nb.errors import InputError
from gpc_nb.text import check_names, format_truncated_list

#: Columns that are usually constant within a source. A missing value is imputed from its source's median.
SOURCE_LEVEL_COLUMNS = [*OXIDE_COLUMNS, *SILICATE_COLUMNS, *STORAGE_COLUMNS]
MODEL_INPUT_COLUMNS = [
    *PROPORTION_COLUMNS,
    "other_binder_kg",
    *CURING_COLUMNS,
    "age_days",
    *SOURCE_LEVEL_COLUMNS,
]
# Defaults for the columns in which no training row has a value.
DEFAULT_AGE_DAYS = 28
DEFAULT_CURING_TIME_H = 24.0
DEFAULT_CURING_TEMP_C = 60.0
DEFAULT_SOURCE_VALUES = dict.fromkeys(OXIDE_COLUMNS, 0.0) | {
    "silicate_sio2_pct": 100 * SILICATE_SIO2,
    "silicate_na2o_pct": 100 * SILICATE_NA2O,
    "rest_time_h": 0.0,
    "storage_temp_c": AMBIENT_TEMP_C,
}
#: Begins the name of each numeric column that encodes an input other than `MODEL_INPUT_COLUMNS`.
ENCODED_PREFIX = "encoded input "


def list_encoded_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns of an imputed table that encode its inputs other than `MODEL_INPUT_COLUMNS`."""
    return [name for name in table if name.startswith(ENCODED_PREFIX)]


def _convert_to_numbers(mixes: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Return `columns` as floats, with NaN for an absent column, or raise `InputError` for other values."""
    if not isinstance(mixes, pd.DataFrame):
        raise InputError(
            "mixes must be a mixes table with named columns, as gpc_nb.load_mixes returns, "
            f"not {type(mixes).__name__}."
        )
    try:
        return mixes.reindex(columns=columns).astype(float)
    except ValueError as error:
        raise InputError(f"Invalid mixes: a numeric input has text ({error}).") from error


def _compute_curing_defaults(table: pd.DataFrame) -> dict[str, float]:
    """Return the values to impute for the curing temperature, the heat-curing duration and the age."""
    # `median` of an all-NaN column relies on a warnings filter, which another thread can reset.
    medians = table[["curing_temp_c", "age_days"]].quantile(0.5).dropna().to_dict()
    hours = DEFAULT_CURING_TIME_H
    heat_curing_hours = table.curing_time_h[table.curing_time_h > 0]
    if len(heat_curing_hours):
        hours = heat_curing_hours.median()
        if table.curing_temp_c[table.curing_time_h > 0].isna().all():  # the median is then an ambient one
            medians["curing_temp_c"] = DEFAULT_CURING_TEMP_C
    elif table.curing_time_h.notna().all():
        hours = 0.0
    return {"curing_temp_c": AMBIENT_TEMP_C, "age_days": DEFAULT_AGE_DAYS, "curing_time_h": hours} | medians


class MixImputer:
    """Validates a mixes table, imputes its missing inputs from the training rows, and encodes categories."""

    def __init__(self, mixes: pd.DataFrame) -> None:
        """Compute the values to impute from the training rows `mixes`."""
        table = _convert_to_numbers(mixes, NUMERIC_COLUMNS)
        #: The inputs that the training rows have.
        self.input_columns = list_inputs(mixes)
        if not self.input_columns:
            raise InputError(
                "mixes has no input column. Read the table with gpc_nb.load_mixes, which assigns the roles."
            )
        self.provenance = Provenance.from_table(mixes)
        self.summed_precursors = find_summed_precursors(mixes)
        self.has_binder = bool((table[BINDER_COLUMNS].sum(axis=1) > 0).all())
        schema_inputs = [name for name in self.input_columns if name in table]
        optional_columns = ["fly_ash_kg", *ZERO_IF_BLANK_COLUMNS, *SOURCE_LEVEL_COLUMNS]
        #: The columns that every table must have. The age and `REQUIRED_COLUMNS` may have no blank.
        self.required_columns = [
            name
            for name in schema_inputs
            if name in CURING_COLUMNS or (name not in optional_columns and table[name].notna().all())
        ]
        self.generic_defaults = compute_generic_defaults(mixes)
        #: The value to impute for each input other than `SOURCE_LEVEL_COLUMNS`.
        self.fill_values: dict[str, Any] = (
            dict.fromkeys(PROPORTION_COLUMNS, 0.0)
            | {name: table[name].median() for name in schema_inputs if name not in SOURCE_LEVEL_COLUMNS}
            | dict.fromkeys(ZERO_IF_BLANK_COLUMNS, 0.0)
            | _compute_curing_defaults(table)
            | self.generic_defaults
        )
        self.levels = {
            name: sorted(mixes[name].fillna("").unique())
            for name, default in self.generic_defaults.items()
            if isinstance(default, str)
        }
        modal_specimens = mixes.reindex(columns=["specimen"]).specimen.dropna().mode()
        self.default_specimen = modal_specimens[0] if len(modal_specimens) else ""
        self._fit_source_defaults(table.assign(source=mixes.get("source")))

    def _fit_source_defaults(self, table: pd.DataFrame) -> None:
        """Model each of `SOURCE_LEVEL_COLUMNS` as a source's intercept plus a slope on the slag fraction."""
        #: Whether a mix's oxide analysis identifies its source.
        self.uses_oxide_source_ids = has_oxide_source_ids(table)
        slag_fraction = compute_slag_fraction(table)
        covariances = pd.Series(
            {oxide: table[oxide].cov(slag_fraction, min_periods=3) for oxide in OXIDE_COLUMNS}
        )
        #: The slopes, which are 0 except for oxides.
        self.slag_slopes = (
            (covariances / (slag_fraction.var() or np.inf)).reindex(SOURCE_LEVEL_COLUMNS).fillna(0)
        )
        intercepts = table[SOURCE_LEVEL_COLUMNS] - np.outer(slag_fraction, self.slag_slopes)
        source_defaults = intercepts.groupby(get_source_ids(table).to_numpy()).median()
        source_defaults.loc[""] = source_defaults.quantile(0.5).fillna(DEFAULT_SOURCE_VALUES)
        #: The intercepts. The row "" is for an unseen source.
        self.source_defaults = source_defaults.fillna(source_defaults.loc[""])

    def _validate_inputs(self, table: pd.DataFrame, allow_blanks: bool) -> None:
        """Raise `InputError` for a row of the numeric inputs `table` that is incomplete or impossible."""
        error_masks = {
            f"{name} is blank": table[name].isna()
            for name in self.required_columns
            if name in (*REQUIRED_COLUMNS, "age_days") and not allow_blanks
        }
        for name, values in zip(table, table.to_numpy().T, strict=True):
            may_be_negative = name in self.generic_defaults or name.endswith("_temp_c")
            error_masks[f"{name} is negative or infinite"] = np.isinf(values) | (
                (values < 0) & (not may_be_negative)
            )
        if self.has_binder:
            error_masks["the total binder mass is 0"] = table[BINDER_COLUMNS].sum(axis=1) == 0
        error_masks["age_days is 0"] = table.age_days == 0
        for error, row_mask in error_masks.items():
            if row_mask.any():
                row_labels = format_truncated_list(table.index[row_mask])
                raise InputError(f"Invalid mixes: {error} in row {row_labels}.")

    def get_exposed_mask(self, table: pd.DataFrame) -> np.ndarray:
        """Return a mask of the rows of the imputed `table` that have an exposure, such as days in acid."""
        names = [name for name in self.generic_defaults if self.provenance.kinds.get(name) == EXPOSURE]
        return table[names].ne(pd.Series(self.generic_defaults)[names]).any(axis=1).to_numpy()

    def transform(self, mixes: pd.DataFrame) -> pd.DataFrame:
        """Validate `mixes`, and return its inputs, source and specimen with missing values imputed.

        The result has every column of `MODEL_INPUT_COLUMNS`. An ingredient that the training rows lack is 0.
        """
        other_inputs = [name for name in self.input_columns if name not in MODEL_INPUT_COLUMNS]
        numeric_inputs = [name for name in other_inputs if name not in self.levels]
        table = _convert_to_numbers(mixes, [*MODEL_INPUT_COLUMNS, *numeric_inputs])
        require_columns(mixes, [name for name in self.required_columns if name not in mixes])
        if "fly_ash_kg" not in mixes:
            table["fly_ash_kg"] = 0.0
        if mixes.columns.isin(self.summed_precursors).any():
            table["other_binder_kg"] = table[self.summed_precursors].fillna(self.fill_values).sum(axis=1)
        # Where two tables are pooled, an input that one of them lacks is blank in all its rows.
        self._validate_inputs(table, allow_blanks="is_prior" in mixes)
        if "total_water_kg" in table and "extra_water_kg" in self.input_columns:
            table["total_water_kg"] = table.total_water_kg.mask(table.extra_water_kg.notna(), 0)

        columns = {name: mixes[name].astype("str") if name in mixes else None for name in TEXT_COLUMNS}
        for name, levels in self.levels.items():
            blank_level = "" if "" in levels else self.fill_values[name]
            columns[name] = mixes[name].astype("str").fillna(blank_level) if name in mixes else None
        table = table.assign(**columns)
        if self.uses_oxide_source_ids:
            table["source"] = np.where(table.source.isna(), format_oxide_analyses(table), table.source)
        table = table.fillna(self.fill_values | {"source": "", "specimen": self.default_specimen})

        source_ids = table.source.where(table.source.isin(self.source_defaults.index), "")
        intercepts = self.source_defaults.loc[source_ids].to_numpy()
        estimates = (intercepts + np.outer(compute_slag_fraction(table), self.slag_slopes)).clip(min=0)
        table[SOURCE_LEVEL_COLUMNS] = np.where(
            table[SOURCE_LEVEL_COLUMNS].isna(), estimates, table[SOURCE_LEVEL_COLUMNS]
        )

        encoded_columns = {name: table[name].to_numpy() for name in numeric_inputs}
        for name, levels in self.levels.items():
            # A test fold may have a level that the training rows lack. Any other is a typing error.
            unknown_levels = set(table[name].unique()) - {*self.provenance.levels.get(name, []), ""}
            check_names(unknown_levels, levels, f"the tested values of {name!r}")
            for level in levels[1:] if len(levels) <= 2 else levels:
                encoded_columns[f"{name} = {level}"] = (table[name] == level).to_numpy(float)
        encoded = pd.DataFrame(encoded_columns, table.index).add_prefix(ENCODED_PREFIX)
        return self.provenance.attach_to_table(pd.concat([table, encoded], axis=1).copy())
