"""Column mappings, their syntax in the `columns` parameter, and conversion of cells to standard units."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpc_nb.data.chemistry import AMBIENT_TEMP_C
from gpc_nb.data.groups import describe_specimen
from gpc_nb.data.schema import (
    BINDER_COLUMNS,
    CURING_COLUMNS,
    EXPOSURE,
    MASS_COLUMNS,
    MATERIAL_CLASSES,
    QUANTITIES,
    ROLES,
    TEXT_COLUMNS,
    TOTAL_COMPONENTS,
    ZERO_IF_BLANK_COLUMNS,
)
from gpc_nb.errors import InputError
from gpc_nb.spreadsheet.cells import (
    get_cell_text,
    is_blank,
    is_error_cell,
    is_unknown,
    parse_number_candidates,
    split_number_and_unit,
)
from gpc_nb.spreadsheet.headers import CURING_REGIME, Header
from gpc_nb.spreadsheet.layout import Column
from gpc_nb.spreadsheet.units import (
    BATCH_UNIT_FACTORS,
    FRACTION_UNIT_FACTORS,
    TEMPERATURE_OFFSETS,
    UNIT_FACTORS,
    get_standard_unit,
    parse_curing_text,
    parse_unit,
)
from gpc_nb.text import format_truncated_list, normalize_text

EXCLUDE_SUFFIX = " or set aside"
#: The smallest plausible non-zero mass fraction of a binder component.
MIN_BINDER_FRACTION = 0.01
_ANSWER_PATTERN = re.compile(
    r"(?P<quantity>\w+)(?: ?/ ?(?P<ratio_denominator>\w+))?"
    r"(?: in (?P<unit>.+?)(?: of (?P<fraction_denominator>\w+))?)?"
    rf"(?: at (?P<age>\d+(?:\.\d+)?) ?d(?:ays?)?)?(?P<exclude>{EXCLUDE_SUFFIX})?"
)


@dataclass(frozen=True)
class ColumnMapping:
    """A column's `quantity`, `unit` and optional `denominator`. An empty `quantity` means unmapped."""

    quantity: str = ""
    unit: str = ""
    denominator: str = ""
    age_days: float | None = None
    #: Whether a row is excluded if its cell cannot be parsed as a number.
    excludes_unreadable: bool = False

    def __str__(self) -> str:
        """Return the mapping as a value of the `columns` parameter."""
        text = self.quantity
        if self.denominator:
            text += (
                f" / {self.denominator}" if self.unit == "parts" else f" in {self.unit} of {self.denominator}"
            )
        elif self.unit not in ("", "kg") and (
            self.unit != get_standard_unit(self.quantity) or self.unit == "hours"
        ):
            text += f" in {self.unit}"
        if self.age_days:
            text += f" at {self.age_days:g} days"
        return text + EXCLUDE_SUFFIX if self.excludes_unreadable else text

    @property
    def schema_column(self) -> str:
        """Return the schema column that holds these values, or "" if there is none."""
        if not self.denominator:
            return self.quantity
        return next(
            (
                name
                for name, quantity in QUANTITIES.items()
                if quantity.ratio_of == (self.quantity, self.denominator)
            ),
            "",
        )


UNMAPPED = ColumnMapping()


def make_default_mapping(quantity: str, unit: str = "", age_days: float | None = None) -> ColumnMapping:
    """Return a mapping to `quantity`. A ratio column maps to its numerator and denominator."""
    if quantity in QUANTITIES and (ratio_terms := QUANTITIES[quantity].ratio_of):
        return ColumnMapping(
            ratio_terms[0], unit if unit in FRACTION_UNIT_FACTORS else "parts", ratio_terms[1]
        )
    return ColumnMapping(quantity, unit or get_standard_unit(quantity), age_days=age_days)


def parse_answer(name: str, answer: str, header: Header) -> ColumnMapping:
    """Parse `answer`, the `columns` value for the column `name`. Omitted parts default to `header`."""
    match = _ANSWER_PATTERN.fullmatch(" ".join(answer.split()))
    choices = [*QUANTITIES, CURING_REGIME, *ROLES, *MATERIAL_CLASSES, EXPOSURE]
    if not match or match["quantity"] not in (*QUANTITIES, CURING_REGIME):
        raise InputError(f"columns gives {answer!r} for {name!r}. Choose from: {', '.join(choices)}.")
    quantity = match["quantity"]
    denominator = match["ratio_denominator"] or match["fraction_denominator"] or ""
    units = FRACTION_UNIT_FACTORS if denominator else UNIT_FACTORS.get(quantity, {})
    allows_fraction = quantity in MASS_COLUMNS
    if match["unit"]:
        unit = parse_unit(normalize_text(match["unit"])) or match["unit"]
    else:
        unit = header.unit if header.unit in units or (header.unit == "%" and allows_fraction) else ""
    if allows_fraction and (denominator or unit in FRACTION_UNIT_FACTORS):
        mapping = ColumnMapping(
            quantity, unit or "parts", denominator or next(iter(header.denominators), "binder_kg")
        )
        is_valid = mapping.unit in FRACTION_UNIT_FACTORS and mapping.denominator in MASS_COLUMNS
    elif quantity.startswith("silicate_") and "kg/m3" in (unit, header.unit):
        mapping = ColumnMapping(quantity, "kg/m3")
        is_valid = quantity.endswith("_pct")
    else:
        mapping = make_default_mapping(
            quantity, unit, float(match["age"]) if match["age"] else header.age_days
        )
        is_valid = not denominator and (not unit or unit in units)
    if not is_valid:
        raise InputError(f"columns gives {answer!r} for {name!r}, and {quantity} has no such unit.")
    return replace(mapping, excludes_unreadable=bool(match["exclude"]))


def get_plausible_range(mapping: ColumnMapping) -> tuple[float, float]:
    """Return the plausible range of the non-zero values under `mapping`."""
    if mapping.quantity not in UNIT_FACTORS or mapping.unit in BATCH_UNIT_FACTORS:
        return -np.inf, np.inf
    if mapping.schema_column and (mapping.unit != "kg/m3" or mapping.quantity.endswith("_kg")):
        return QUANTITIES[mapping.schema_column].plausible_range
    if not mapping.denominator:  # a mass of the silicate's oxides
        return 0, QUANTITIES["sodium_silicate_kg"].plausible_range[1]
    low, high = QUANTITIES[mapping.quantity].plausible_range
    denominator_low, denominator_high = QUANTITIES[mapping.denominator].plausible_range
    min_ratio = MIN_BINDER_FRACTION if mapping.quantity in BINDER_COLUMNS else low / denominator_high
    return min_ratio, 1 if mapping.quantity in TOTAL_COMPONENTS.get(
        mapping.denominator, ()
    ) else high / denominator_low


@dataclass(frozen=True, eq=False)
class ParsedColumn:
    """A column's cells, converted under one mapping."""

    column: Column
    mapping: ColumnMapping

    def _convert_cell(self, cell: Any) -> float | None:
        """Return `cell` in the standard unit: NaN if it is blank, and None if it is not a single number."""
        quantity = self.mapping.quantity
        unit = self.mapping.unit
        if is_blank(cell):
            is_optional = (
                quantity in ZERO_IF_BLANK_COLUMNS if quantity else self.column.kind in MATERIAL_CLASSES
            )
            if is_optional and is_error_cell(cell):
                return None
            return 0.0 if is_optional and not is_unknown(cell) else np.nan
        if not (number_and_unit := split_number_and_unit(cell)):
            return parse_curing_text(cell).get(quantity) if quantity in CURING_COLUMNS else None

        digits, suffix = number_and_unit
        factors = FRACTION_UNIT_FACTORS if self.mapping.denominator else UNIT_FACTORS.get(quantity, {})
        if suffix:
            unit = parse_unit(suffix) or suffix
            if unit not in factors and (quantity or len(self.cell_units - {""}) > 1):
                return parse_curing_text(cell).get(quantity) if quantity in CURING_COLUMNS else None
        values = parse_number_candidates(digits, self.column.decimal_mark)
        if quantity == "curing_temp_c" and values == [0]:
            return AMBIENT_TEMP_C
        values = (
            [(value - TEMPERATURE_OFFSETS.get(unit, 0)) * factors.get(unit, 1) for value in values]
            if quantity
            else values
        )
        if (
            len(values) == 2
        ):  # 1,200 is ambiguous: prefer the plausible value, then a point as the decimal mark
            low, high = get_plausible_range(self.mapping)
            values = [value for value in values if low <= value <= high] or values
            values = values[:1] if "." in str(digits) else values
        return values[0] if len(values) == 1 else None

    @cached_property
    def _converted_cells(self) -> list[float | None]:
        value_by_cell = {cell: self._convert_cell(cell) for cell in set(self.column.cells.values())}
        return [value_by_cell[cell] for cell in self.column.cells.values()]

    @cached_property
    def numbers(self) -> np.ndarray:
        """Return the values in the standard unit, with NaN for blank or unreadable cells."""
        return np.array(self._converted_cells, dtype=float)

    @cached_property
    def unreadable_rows(self) -> list[int]:
        """Return the row numbers of cells that are not a single number in a known unit."""
        if self.mapping.quantity in (*TEXT_COLUMNS, CURING_REGIME):
            return []
        return [
            row for row, value in zip(self.column.cells, self._converted_cells, strict=True) if value is None
        ]

    @cached_property
    def implausible_fraction(self) -> float:
        """Return the fraction of the positive values that lie outside the plausible range."""
        if self.mapping.quantity not in UNIT_FACTORS:
            return 0.0
        low, high = get_plausible_range(self.mapping)
        values = self.numbers[self.numbers > 0]
        return float(np.mean((values < low) | (values > high))) if len(values) else 0.0

    def get_text_series(self) -> pd.Series:
        """Return the cells as text, indexed by row number. Blank cells are missing values."""
        cells = self.column.cells
        return pd.Series(
            {row: None if is_blank(cells[row]) else get_cell_text(cells[row]) for row in cells}, dtype="str"
        )

    def get_series(self) -> pd.Series:
        """Return the cells as numbers or, in a text column, as text, indexed by row number."""
        is_text = self.column.is_text or 2 * len(self.unreadable_rows) > len(self.numbers)
        if not is_text or self.column.requested_role:
            return pd.Series(self.numbers, self.column.cells)
        self.column.is_text = True
        texts = self.get_text_series()
        # Levels that differ only in case, typography or a final full stop are one level.
        levels = {text: normalize_text(text).rstrip(".") for text in texts.dropna().unique()}
        return texts.groupby(texts.map(levels)).transform("first")

    def get_specimen_series(self) -> pd.Series:
        """Return the specimen descriptions. A blank among them is unspecified, and has no imputed shape."""
        return (
            self.get_text_series()
            .map(describe_specimen, na_action="ignore")
            .fillna("unspecified")
            .astype("str")
        )

    def describe_unreadable_cells(self) -> str:
        """Return a sentence that names the cells in `unreadable_rows`."""
        cells = {f"{self.column.letter}{row}": self.column.cells[row] for row in self.unreadable_rows}
        cell_list = format_truncated_list(
            f"{name} ({get_cell_text(cell)[:30]})" for name, cell in cells.items()
        )
        problem = (
            "formulas gave no value"
            if any(map(is_error_cell, cells.values()))
            else "these are not one number"
        )
        return f"Under {self.column.name!r}, {problem}: {cell_list}."

    @cached_property
    def cell_units(self) -> set[str]:
        """Return the unit suffixes of the non-zero cells, with "" for a number that has none."""
        numbers_and_units = [
            number_and_unit
            for number_and_unit in map(split_number_and_unit, set(self.column.cells.values()))
            if number_and_unit and number_and_unit[0] not in (0, "0")
        ]
        return {
            (parse_unit(normalize_text(suffix)) or suffix) if suffix else ""
            for _, suffix in numbers_and_units
        }
