"""Assign a meaning to a column only if its header proposes it and the rest of the table leaves no other.

A column in doubt gets no meaning. It stays a plain input, with its likeliest meaning as a suggestion.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from gpc_nb.data.groups import get_specimen_shape
from gpc_nb.data.schema import (
    BINDER_COLUMNS,
    CURING_COLUMNS,
    MASS_COLUMNS,
    QUANTITIES,
    TARGET,
    TEXT_COLUMNS,
    TOTAL_COMPONENTS,
    ZERO_IF_BLANK_COLUMNS,
)
from gpc_nb.spreadsheet.cells import is_numeric
from gpc_nb.spreadsheet.derivation import DerivedQuantities
from gpc_nb.spreadsheet.headers import CURING_REGIME, Header
from gpc_nb.spreadsheet.layout import Column
from gpc_nb.spreadsheet.mass_balance import count_soft_violations, find_constraint_violations
from gpc_nb.spreadsheet.parsed_column import UNMAPPED, ColumnMapping, ParsedColumn, make_default_mapping
from gpc_nb.spreadsheet.units import FRACTION_UNIT_FACTORS, UNIT_FACTORS

#: The checks go by the majority of rows, so this many, spread evenly over the file, are sufficient.
MAX_CHECKED_ROWS = 100
#: Each combination of mappings takes a few milliseconds to check.
MAX_COMBINATIONS = 200
#: A mapping is rejected if more than this fraction of its values is implausible. The target and the age have
#: a higher limit, because without them there is no result.
MAX_IMPLAUSIBLE_FRACTION = 0.2
MAX_IMPLAUSIBLE_TARGET_FRACTION = 0.5
#: The unit to suggest for values that are implausible in the unit that was assumed.
ALTERNATIVE_UNITS = {"°C": "°F", "kg": "kg a batch"}
STANDARD_AGES_DAYS = (1, 2, 3, 5, 7, 14, 21, 28, 56, 60, 90, 91, 120, 180, 270, 360, 365)


@dataclass
class Meanings:
    """The mapped columns, and what is known of those in doubt."""

    parsed_columns: list[ParsedColumn] = field(default_factory=list)
    #: The likeliest mapping of each column in doubt that has one.
    suggestions: dict[Column, ColumnMapping] = field(default_factory=dict)
    contradictions: list[str] = field(default_factory=list)


def _list_fraction_units(column: Column, unit: str) -> list[str]:
    """Return the possible units of a fraction. A cell shown as 30% holds 0.3 in many files."""
    parsed = ParsedColumn(column, UNMAPPED)
    bare_numbers = parsed.numbers[[is_numeric(cell) for cell in column.cells.values()]]
    is_in_unit_interval = (bare_numbers > 0).any() and not (bare_numbers > 1).any()
    return (
        ["%"] if parsed.cell_units == {"%"} or (unit == "%" and not is_in_unit_interval) else ["parts", "%"]
    )


def _propose_for_mass(column: Column, quantity: str, unit: str, quantities: set[str]) -> list[ColumnMapping]:
    header = column.header
    is_fraction = unit in FRACTION_UNIT_FACTORS or (header.is_fraction and not unit)
    totals = list(header.denominators)
    if not totals and quantity in (*BINDER_COLUMNS, *ZERO_IF_BLANK_COLUMNS):
        totals = ["binder_kg"]
    elif not totals and quantity in TOTAL_COMPONENTS["aggregate_kg"]:
        totals = list(quantities & {"aggregate_kg"})
    units = ["parts"] if header.denominators and unit != "%" else _list_fraction_units(column, unit)
    fractions = [ColumnMapping(quantity, *pair) for pair in product(units, totals) if pair[1] != quantity]
    if is_fraction or header.denominators:
        return fractions
    masses = [make_default_mapping(quantity, unit)] if unit in ("", *UNIT_FACTORS[quantity]) else []
    return masses + fractions if not unit and re.search("dos(e|age)", column.search_text) else masses


def _propose_for_quantity(
    column: Column, quantity: str, unit: str, quantities: set[str]
) -> list[ColumnMapping]:
    if quantity in TEXT_COLUMNS or QUANTITIES[quantity].ratio_of:
        return [make_default_mapping(quantity)]
    if quantity in MASS_COLUMNS:
        return _propose_for_mass(column, quantity, unit, quantities)
    if QUANTITIES[quantity].unit == "%":
        if quantity.startswith("silicate_") and (
            unit in ("kg/m3", "kg") or (not unit and "dry" in column.search_text)
        ):
            return [ColumnMapping(quantity, "kg/m3")]
        units = _list_fraction_units(column, "%") if unit in ("", *FRACTION_UNIT_FACTORS) else []
        return [ColumnMapping(quantity, fraction_unit) for fraction_unit in units]
    if unit not in ("", *UNIT_FACTORS[quantity]):
        return []
    mappings = [make_default_mapping(quantity, unit, column.header.age_days if quantity == TARGET else None)]
    if quantity in ("curing_time_h", "rest_time_h") and not unit:
        mappings.append(ColumnMapping(quantity, "days"))
    return mappings


def _is_test_age(column: Column, unit: str) -> bool:
    """Return whether a curing time, in a table with no other age, is the time until the test."""
    days = ParsedColumn(column, UNMAPPED).numbers
    days = days[np.isfinite(days)]
    if unit or not len(days):
        return unit in ("days", "weeks", "months") and (unit != "days" or days.max(initial=0) >= 7)
    return bool(np.isin([7, 28], days).any() and np.isin(days, STANDARD_AGES_DAYS).mean() >= 0.8)


def _has_other_hydroxide(columns: Sequence[Column]) -> bool:
    """Return whether some mixes have KOH in place of NaOH, so that a bare molarity is not that of NaOH."""
    texts = [
        f"{column.search_text} {set(column.cells.values()) if column.is_text else ''}" for column in columns
    ]
    if not re.search(r"(?i)\bkoh\b|potassium hydroxide", " ".join(texts)):
        return False
    naoh_columns = [column for column in columns if "naoh_solution_kg" in column.header.quantities]
    return not (naoh_columns and (ParsedColumn(naoh_columns[0], UNMAPPED).numbers > 0).all())


def _is_header_contradicted(column: Column, columns: Sequence[Column]) -> bool:
    """Return whether the cells or the other columns show that a header does not have its usual meaning."""
    quantities = column.header.quantities
    if quantities == ("specimen",):
        shapes = get_specimen_shape(ParsedColumn(column, UNMAPPED).get_text_series())
        return not shapes.isin(["cube", "cylinder"]).any()
    if quantities == ("naoh_molarity",):
        return "naoh" not in column.search_text and _has_other_hydroxide(columns)
    if column.search_text == "fine":  # without its counterpart, it may be a fineness
        return not any(other.search_text == "coarse" for other in columns)
    return column.is_text and not {"source", CURING_REGIME, *CURING_COLUMNS} & set(quantities)


def _propose_mappings(column: Column, columns: Sequence[Column]) -> list[ColumnMapping]:
    """Return the mappings that the header and the units in the cells allow, the likeliest first."""
    header = column.header
    parsed = ParsedColumn(column, UNMAPPED)
    if not (header.quantities or column.kind == "precursor") or _is_header_contradicted(column, columns):
        return []
    has_text_cells = parsed.unreadable_rows or len(parsed.cell_units) > 1
    if header.quantities == (CURING_REGIME,) or (CURING_REGIME in header.quantities and has_text_cells):
        return [] if "" in parsed.cell_units else [ColumnMapping(CURING_REGIME)]

    others = [other.header for other in columns if other is not column]
    fractions = [other for other in others if other.unit == "%" or other.is_fraction]
    quantities = {quantity for other in others if other not in fractions for quantity in other.quantities}
    unit = header.unit or ("" if "" in parsed.cell_units else min(parsed.cell_units, default=""))
    has_age = "age_days" in quantities or any(other.quantities and other.age_days for other in others)
    may_be_age = "curing_time_h" in header.quantities and not (has_age or header.is_canonical)
    if may_be_age and _is_test_age(column, unit):
        return [make_default_mapping("age_days", unit)]
    # In an exported mixes table, a schema column already includes the materials that stand beside it.
    excluded = {CURING_REGIME, *(other.quantities[0] for other in others if other.is_canonical)} - {TARGET}
    mappings = [
        mapping
        for quantity in header.quantities or ["other_binder_kg"] * (unit == "kg/m3")
        if quantity not in excluded
        for mapping in _propose_for_quantity(column, quantity, unit, quantities)
    ]
    # Beside `Slag (%)` and no other binder mass, `Fly ash (kg)` may be the mass before any was replaced.
    replacements = {"slag_kg", "other_binder_kg"}
    if (
        any(replacements & set(other.quantities) for other in fractions)
        and not {"binder_kg", *replacements} & quantities
    ):
        ash_mappings = [mapping for mapping in mappings if mapping.schema_column == "fly_ash_kg"]
        mappings += [
            replace(mapping, quantity="binder_kg") for mapping in ash_mappings if not header.is_canonical
        ]
    return mappings


def select_plausible(column: Column, mappings: Iterable[ColumnMapping]) -> list[ParsedColumn]:
    """Return the distinct results of `mappings` that are plausible and parse the most cells."""
    distinct: dict[tuple, ParsedColumn] = {}
    for mapping in mappings:
        parsed = ParsedColumn(column, mapping)
        max_fraction = MAX_IMPLAUSIBLE_FRACTION
        if mapping.quantity in (TARGET, "age_days", "naoh_molarity") or column.header.is_canonical:
            max_fraction = MAX_IMPLAUSIBLE_TARGET_FRACTION
        # A part that outweighs its whole in several rows is in another unit there.
        has_other_unit = mapping.unit == "%" and mapping.denominator and (parsed.numbers > 1).sum() > 1
        if parsed.implausible_fraction <= max_fraction and not has_other_unit:
            distinct.setdefault((mapping.quantity, mapping.denominator, parsed.numbers.tobytes()), parsed)
    min_unreadable_count = min((len(parsed.unreadable_rows) for parsed in distinct.values()), default=0)
    return [parsed for parsed in distinct.values() if len(parsed.unreadable_rows) == min_unreadable_count]


def _mark_percentage_columns(columns: Sequence[Column]) -> None:
    """Give their unit to components that always add up to 100 or to 1. An unknown one is a further binder."""
    candidates = [
        column for column in columns if column.header.unit in ("", "%") and not column.header.denominators
    ]
    for total, components in TOTAL_COMPONENTS.items():
        named = [column for column in candidates if set(column.header.quantities) & set(components)]
        starts = map(candidates.index, named if total == "binder_kg" else [])
        for group in [named, *(candidates[start : start + size] for start in starts for size in range(2, 7))]:
            if len(group) < 2 or any(column.header.quantities for column in group if column not in named):
                continue
            sums = np.nansum([ParsedColumn(column, UNMAPPED).numbers for column in group], axis=0)
            if unit := "%" * np.allclose(sums, 100, atol=0.5) or "parts" * np.allclose(sums, 1, atol=0.005):
                for column in group:
                    quantities = [name for name in column.header.quantities if name in components]
                    column.header = Header(
                        (*quantities, "other_binder_kg")[:1], unit, (total,), is_fraction=True
                    )
                break


def infer_meanings(columns: Sequence[Column], explicit_mappings: Mapping[Column, ColumnMapping]) -> Meanings:
    """Return the meanings of `columns`. One whose `role` is set already gets only its explicit mapping."""
    open_columns = [column for column in columns if not column.role and column not in explicit_mappings]
    _mark_percentage_columns(open_columns)
    meanings = Meanings()
    options = {column: [ParsedColumn(column, mapping)] for column, mapping in explicit_mappings.items()}
    for column in open_columns:
        mappings = _propose_mappings(column, columns)
        if plausible := select_plausible(column, mappings):
            options[column] = plausible
        elif (
            mappings
            and (unit := ALTERNATIVE_UNITS.get(mappings[0].unit))
            and column.header.unit in ("", "kg")
        ):
            for parsed in select_plausible(column, [replace(mappings[0], unit=unit)]):
                meanings.suggestions[column] = parsed.mapping
    row_indices = np.unique(np.linspace(0, len(columns[0].cells) - 1, MAX_CHECKED_ROWS).astype(int))

    def score_combination(combination: Sequence[ParsedColumn]) -> tuple[int, int]:
        derived = DerivedQuantities(combination, columns, row_indices)
        return len(find_constraint_violations(derived)), count_soft_violations(derived)

    while True:
        choices = [options[column] for column in columns if column in options]
        best = [tuple(choice[index] for choice in choices) for index in (0, -1)]
        if math.prod(map(len, choices)) <= MAX_COMBINATIONS:
            scores = {combination: score_combination(combination) for combination in product(*choices)}
            min_score = min(scores.values())
            best = [combination for combination, score in scores.items() if score == min_score]
        violations = find_constraint_violations(DerivedQuantities(best[0], columns, row_indices))
        for violation in violations:
            suspects = [parsed.column for parsed in violation.suspects if not parsed.column.is_explicit]
            if rejected := [column for column in suspects if not column.header.is_canonical]:
                meanings.contradictions += [violation.contradiction] * (len(rejected) == 1)
                for parsed in violation.suspects if violation.likely_unit else []:
                    meanings.suggestions[parsed.column] = replace(parsed.mapping, unit=violation.likely_unit)
                break
        else:
            tied = {
                parsed.column: parsed.mapping
                for parsed in best[0]
                if any(parsed not in other for other in best)
            }
            meanings.suggestions |= tied
            rejected = list(tied)
        if not rejected:
            meanings.contradictions += [violation.contradiction for violation in violations]
            return replace(meanings, parsed_columns=list(best[0]))
        for column in rejected:
            del options[column]
