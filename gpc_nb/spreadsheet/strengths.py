"""Reshape strength columns, by age and by specimen, to one row per test result."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gpc_nb.data.dataset import MappingAmbiguity
from gpc_nb.data.schema import TARGET
from gpc_nb.spreadsheet.headers import Header
from gpc_nb.spreadsheet.layout import Column
from gpc_nb.spreadsheet.meanings import select_plausible
from gpc_nb.spreadsheet.parsed_column import UNMAPPED, ColumnMapping, ParsedColumn
from gpc_nb.spreadsheet.units import UNIT_FACTORS

#: The maximum rounding difference between a mean given to one decimal and the mean of its specimens.
MEAN_ATOL_MPA = 0.11
TYPICAL_MPA = 35


def resolve_strength_headers(columns: Sequence[Column]) -> None:
    """Complete each strength's header from the others: whether it is one, its unit and its number."""
    strength_columns = [
        column
        for column in columns
        if column.header.quantities == (TARGET,) and column.header.unit in ("", "kN", *UNIT_FACTORS[TARGET])
    ]
    has_explicit_match = any(not column.header.is_weak_match for column in strength_columns)
    stated_units = {column.header.unit for column in strength_columns} - {""}
    for column in strength_columns:
        header = column.header
        if header.is_weak_match and has_explicit_match and not header.specimen:
            column.header = Header(unit=header.unit)
        elif len(stated_units) == 1:
            column.header = replace(header, unit=min(stated_units))
    numbered_columns = [
        column
        for column in strength_columns
        if column.header.unitless_number and column.header.age_days is None
    ]
    numbers = {column.header.unitless_number for column in numbered_columns}
    if numbers != set(range(1, len(numbers) + 1)):  # 1, 2, 3 are specimens; 7, 28 are ages
        for column in numbered_columns:
            column.header = replace(
                column.header, age_days=column.header.unitless_number, unitless_number=None
            )


def _group_by_age(strength_columns: Sequence[ParsedColumn]) -> dict[float | None, list[ParsedColumn]]:
    ages = sorted(
        {parsed.mapping.age_days for parsed in strength_columns}, key=lambda age_days: age_days or 0
    )
    return {
        age_days: [parsed for parsed in strength_columns if parsed.mapping.age_days == age_days]
        for age_days in ages
    }


def _split_specimens_and_means(columns: list[ParsedColumn]) -> tuple[list[ParsedColumn], list[ParsedColumn]]:
    """Return the specimen columns and the mean columns. A mean is identified by its header or its values."""
    means = [parsed for parsed in columns if parsed.column.header.is_mean]
    specimens = [parsed for parsed in columns if parsed not in means]
    if len(specimens) > 1 and not means and specimens[-1].column.header.unitless_number is None:
        *others, last = specimens
        mean = pd.DataFrame([parsed.numbers for parsed in others]).mean().to_numpy()
        if np.allclose(last.numbers, mean, atol=MEAN_ATOL_MPA, rtol=0.001, equal_nan=True):
            return others, [last]
    return (specimens, means) if specimens else (means, [])


def _find_indistinct_strengths(strength_columns: Sequence[ParsedColumn]) -> list[MappingAmbiguity]:
    """Return an ambiguity for each strength column that neither age nor specimen number distinguishes."""
    ambiguities = []
    columns_by_age = _group_by_age(strength_columns)
    for age_days, columns in columns_by_age.items():
        first_by_specimen: dict[tuple, ParsedColumn] = {}
        for parsed in _split_specimens_and_means(columns)[0]:
            header = parsed.column.header
            first = first_by_specimen.setdefault(
                (header.specimen, header.unitless_number, header.naoh_molarity), parsed
            )
            if age_days is None and len(columns_by_age) > 1:
                first = list(columns_by_age.values())[-1][0]
            has_same_heading = first.column.header_parts == parsed.column.header_parts
            if first is not parsed and not parsed.column.is_explicit and not has_same_heading:
                reason = (
                    f"{first.column.name!r} and {parsed.column.name!r} are both strengths, and no ages tell "
                    "them apart. Named as a strength, it counts as another specimen, or at the age you add."
                )
                ambiguities.append(
                    MappingAmbiguity(parsed.column.name, reason, ["response", str(parsed.mapping)])
                )
    return ambiguities


def _list_strength_answers(column: Column) -> list[str]:
    """Return `column` as a strength in each plausible unit that its header allows, the likeliest first."""
    unit = column.header.unit
    units = [
        name
        for name in UNIT_FACTORS[TARGET]
        if name.partition(" on ")[0] == unit or not (unit or " on " in name)
    ]
    options = select_plausible(
        column, (ColumnMapping(TARGET, name, age_days=column.header.age_days) for name in units)
    )
    if unit == "kN":
        options.sort(key=lambda parsed: abs(np.nanmedian(parsed.numbers) - TYPICAL_MPA))
    return [
        str(replace(parsed.mapping, excludes_unreadable=bool(parsed.unreadable_rows))) for parsed in options
    ]


def _rank_target_candidate(column: Column) -> tuple[bool, bool, bool, bool]:
    is_other_response = re.search("tensi|flex|split|slump|predict|lower|upper|required", column.search_text)
    is_stress = column.header.unit in ("MPa", "psi", "kN") or "strength" in column.search_text
    return bool(is_other_response), TARGET not in column.header.quantities, not is_stress, bool(column.kind)


def find_strength_ambiguities(
    strength_columns: Sequence[ParsedColumn], unmapped_columns: Sequence[Column], target: str | None
) -> list[MappingAmbiguity]:
    """Return the ambiguities of the target: which columns it is, and their units and ages."""
    if strength_columns or target != TARGET:
        return _find_indistinct_strengths(strength_columns)
    candidates = [
        column
        for column in sorted(reversed(unmapped_columns), key=_rank_target_candidate)
        if not (column.role or column.is_text or _rank_target_candidate(column)[0])
        and np.isfinite(ParsedColumn(column, UNMAPPED).numbers).any()
        and _list_strength_answers(column)
    ]
    reason = "No column is recognised as the compressive strength."
    if not candidates:
        return [
            MappingAmbiguity(
                "", f"{reason} Add one, or name the column to predict in the target parameter.", []
            )
        ]
    if named := [column for column in candidates if TARGET in column.header.quantities]:
        reasons = {"kN": "is a load, and needs the size of the specimen"}
        return [
            MappingAmbiguity(
                column.name,
                f"{column.name!r} {reasons.get(column.header.unit, 'is no compressive strength in MPa')}.",
                _list_strength_answers(column),
            )
            for column in named
        ]
    reason += f" It may be {candidates[0].name!r}. To predict something else, set target."
    return [MappingAmbiguity(candidates[0].name, reason, _list_strength_answers(candidates[0]))]


def melt_strength_columns(
    mixes: pd.DataFrame, strength_columns: Sequence[ParsedColumn]
) -> tuple[pd.DataFrame, list[ParsedColumn]]:
    """Return `mixes` with one row per result, with the headers' ages and shapes, and the mean columns.

    A mean is used only in a row that has no specimen at that age. One blank result is kept per row and age.
    """
    tables = []
    mean_columns = []
    for age_days, columns in _group_by_age(strength_columns).items():
        specimens, means = _split_specimens_and_means(columns)
        mean_columns += means
        no_specimen_mask = np.isnan(np.stack([parsed.numbers for parsed in specimens])).all(axis=0)
        for parsed in specimens:
            fallback_mask = no_specimen_mask if parsed is specimens[0] else np.full(len(mixes), False)
            strength_mpa = (
                np.where(fallback_mask, means[0].numbers, parsed.numbers) if means else parsed.numbers
            )
            table = mixes.assign(**{TARGET: strength_mpa})
            if age_days is not None:
                table["age_days"] = float(age_days)
            header = parsed.column.header
            if (
                specimen := header.specimen or parsed.mapping.unit.partition("kN on a ")[2]
            ) and "specimen" not in mixes:
                table["specimen"] = specimen
            if header.naoh_molarity and "naoh_molarity" not in mixes:
                table["naoh_molarity"] = header.naoh_molarity
            tables.append(table[np.isfinite(strength_mpa) | fallback_mask])
    return pd.concat(tables).sort_index(kind="stable") if tables else mixes, mean_columns
