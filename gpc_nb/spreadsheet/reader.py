"""Assemble the mixes table of a user's file or DataFrame."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpc_nb.data.dataset import Dataset, MappingAmbiguity, Provenance, split_sheet_name
from gpc_nb.data.schema import (
    BINDER_COLUMNS,
    EXPOSURE,
    MATERIAL_CLASSES,
    MODEL_OUTPUT_COLUMNS,
    QUANTITIES,
    ROLES,
    TARGET,
    TEXT_COLUMNS,
    get_column_role,
    sort_columns,
)
from gpc_nb.data.validation import find_invalid_rows
from gpc_nb.errors import InputError
from gpc_nb.spreadsheet.derivation import DerivedQuantities
from gpc_nb.spreadsheet.headers import CURING_REGIME, Header
from gpc_nb.spreadsheet.layout import Column, choose_sheet, fill_blocks
from gpc_nb.spreadsheet.meanings import Meanings, infer_meanings
from gpc_nb.spreadsheet.parsed_column import UNMAPPED, ColumnMapping, ParsedColumn, parse_answer
from gpc_nb.spreadsheet.roles import assign_roles, infer_material_class
from gpc_nb.spreadsheet.sheets import convert_frame_to_sheet, read_sheets
from gpc_nb.spreadsheet.strengths import (
    find_strength_ambiguities,
    melt_strength_columns,
    resolve_strength_headers,
)
from gpc_nb.spreadsheet.workbook_scan import check_size
from gpc_nb.text import format_truncated_list, make_match_key, normalize_text


def _apply_parameters(
    columns: Sequence[Column], answers: Mapping[str, str], features: Sequence[str], target: str | None
) -> dict[Column, ColumnMapping]:
    """Set the roles and classes that the parameters give, and return the mappings that `answers` give."""
    has_model_outputs = any(column.name in ("whole_chance", "nearest_rows") for column in columns)
    has_several_strengths = sum(column.header.quantities == (TARGET,) for column in columns) > 1
    for column in columns:
        column.kind = infer_material_class(column)
        if any(map(column.has_name, features)):
            column.requested_role = "input"
        elif target not in (TARGET, None) and column.has_name(str(target)):
            column.requested_role = "response"
        is_named = target not in (TARGET, None) or column.requested_role
        if has_several_strengths and column.header.quantities == (TARGET,) and is_named:
            column.role = "response"  # each age then stays a column, and each mix one row
        elif has_model_outputs and (
            column.name in MODEL_OUTPUT_COLUMNS or column.name.startswith(("Predicted ", "Probability for "))
        ):
            column.role = "label"

    mappings = {}
    for name, answer in answers.items():
        matches = [column for column in columns if normalize_text(column.name) == normalize_text(name)]
        matches = matches or [column for column in columns if column.has_name(name)]
        if len(matches) != 1:
            headers = ", ".join(repr(column.name) for column in columns)
            raise InputError(f"columns names {name!r}, which is not one of the file's headers: {headers}.")
        (column,) = matches
        column.is_explicit = True
        answer = {"ignore": "label", "group": "source"}.get(answer.strip(), answer.strip())
        column.kind = answer if answer in (*MATERIAL_CLASSES, EXPOSURE) else ""
        column.role = "input" if column.kind else answer * (answer in ROLES)
        if not column.role:
            mappings[column] = parse_answer(name, answer, column.header)
        elif answer == "precursor":  # it counts towards the binder if it is a mass or a fraction of it
            column.header = replace(column.header, quantities=("other_binder_kg",))
            column.role = ""
        else:
            column.header = Header(unit=column.header.unit)
    return mappings


def _find_contradicting_strength(age: ParsedColumn, meanings: Meanings) -> Column | None:
    """Return a strength column whose header has another age than the age column gives for its results."""
    for parsed in meanings.parsed_columns:
        age_days = age.numbers[np.isfinite(parsed.numbers + age.numbers)]
        if parsed.mapping.age_days and (age_days != parsed.mapping.age_days).any():
            return parsed.column
    return None


def _find_column_ambiguities(
    parsed_columns: Sequence[ParsedColumn], meanings: Meanings
) -> list[MappingAmbiguity]:
    """Ask about unreadable cells that a result needs, about the age, and about a percentage among masses."""
    ambiguities = []
    mappings = [parsed.mapping for parsed in meanings.parsed_columns]
    lacks_age = not any(mapping.quantity == "age_days" or mapping.age_days for mapping in mappings)
    has_masses = any(mapping.unit == "kg/m3" for mapping in mappings)
    for parsed in parsed_columns:
        column = parsed.column
        mapping = parsed.mapping
        if (
            parsed.unreadable_rows
            and not mapping.excludes_unreadable
            and (mapping.quantity or column.requested_role)
        ):
            answers = [str(replace(mapping, excludes_unreadable=True))] * bool(mapping.quantity)
            if 2 * len(parsed.unreadable_rows) > len(parsed.numbers) and mapping.quantity != TARGET:
                answers = ["ignore"]  # to exclude the rows would leave too few
            ambiguities.append(MappingAmbiguity(column.name, parsed.describe_unreadable_cells(), answers))
        elif mapping.quantity == "age_days" and (other := _find_contradicting_strength(parsed, meanings)):
            reason = f"{other.name!r} states an age that {column.name!r} contradicts."
            ambiguities.append(MappingAmbiguity(column.name, reason, ["ignore"]))
        elif mapping.quantity or column.requested_role or column.is_text:
            continue
        elif column.header.quantities == ("age_days",) and lacks_age:
            reason = f"{column.name!r} may be the age at the test."
            ambiguities.append(MappingAmbiguity(column.name, reason, ["age_days", "input"]))
            lacks_age = False
        elif has_masses and column.header.unit == "%" and "fine_aggregate_kg" in column.header.quantities:
            reason = f"{column.name!r} does not say what it is a percentage of."
            answers = ["input", "fine_aggregate_kg in % of aggregate_kg"]
            ambiguities.append(MappingAmbiguity(column.name, reason, answers))
    return ambiguities


def _describe_column(
    parsed: ParsedColumn, derived: DerivedQuantities, meanings: Meanings, *, keeps_header: bool
) -> list[str]:
    """Return a row of the column map: the header, the role, the meaning or class, and a note."""
    column = parsed.column
    mapping = parsed.mapping
    note = ""
    if column.is_explicit:
        note = "set by the columns parameter"
    elif column in meanings.suggestions:
        note = f"may be {meanings.suggestions[column]}"
    elif keeps_header:
        note = f"also counts towards {mapping.quantity}" if mapping.quantity in derived.table else ""
    elif str(mapping) != mapping.quantity:
        note = f"read as {mapping}"
    elif mapping.unit and not column.header.unit:
        note = f"no unit in the header: {mapping.unit} unless a cell has its own"
    meaning = column.kind if keeps_header else mapping.schema_column or mapping.quantity
    return [column.name, column.role, meaning, note]


def _build_table(
    parsed_columns: Sequence[ParsedColumn],
    derived: DerivedQuantities,
    values: pd.DataFrame,
) -> tuple[pd.DataFrame, dict[Column, str]]:
    """Return the mixes table, and the name in it of each column that `derived` does not represent."""
    table: dict[str, np.ndarray | pd.Series] = dict(derived.table)
    names = {}
    for parsed in parsed_columns:
        column = parsed.column
        quantity = parsed.mapping.quantity
        if quantity in TEXT_COLUMNS and quantity not in table:
            table[quantity] = (
                parsed.get_specimen_series() if quantity == "specimen" else parsed.get_text_series()
            )
        elif normalize_text(column.name) != "row" and (
            quantity in TEXT_COLUMNS or not derived.is_represented(parsed)
        ):
            column.role = "label" if quantity in TEXT_COLUMNS else column.role
            column.kind = "precursor" if quantity in BINDER_COLUMNS else column.kind
            names[column] = (
                f"{column.name} (column {column.letter})" if column.name in QUANTITIES else column.name
            )
            has_blank_controls = column.kind == EXPOSURE and not column.is_text
            table[names[column]] = (
                values[column.name].fillna(0) if has_blank_controls else values[column.name]
            )
    return pd.DataFrame(table, values.index.rename("row")), names


def _list_assumptions(
    parsed_columns: Sequence[ParsedColumn], derived: DerivedQuantities, meanings: Meanings
) -> list[str]:
    """Return a warning for each contradiction, and for each value that a result needs and the file lacks."""
    warnings = [f"The columns contradict each other: {text}." for text in meanings.contradictions if text]
    binders = {"fly_ash_kg": "fly ash", "other_binder_kg": "another binder"}
    for name in binders.keys() & derived.table.keys() - derived.stated_quantities:
        warnings.append(
            f"The named binders do not make up the whole, so the rest is taken as {binders[name]}."
        )
    for parsed in parsed_columns:
        is_generic_number = not (
            parsed.mapping.quantity or parsed.column.is_text or parsed.column.role == "label"
        )
        if is_generic_number and parsed.unreadable_rows:
            warnings.append(f"{parsed.describe_unreadable_cells()} They count as blank.")
        if parsed.mapping.quantity == CURING_REGIME and (rows := derived.find_incomplete_curing_rows(parsed)):
            warnings.append(
                f"{parsed.column.name!r} lacks a time or a temperature in row {format_truncated_list(rows)}."
            )
    return warnings


def _find_row_exclusions(parsed_columns: Sequence[ParsedColumn], values: pd.DataFrame) -> pd.Series:
    """Return the exclusion reason of each sheet row that has no inputs or an unreadable one, or ""."""
    reasons = pd.Series("", values.index, dtype="str")
    inputs = [parsed for parsed in parsed_columns if parsed.column.role == "input"]
    mix_cells = [parsed.column.cells for parsed in inputs if not parsed.column.is_age]
    if len(mix_cells) > 1:
        reasons[[row for row in values.index if all(cells[row] == "" for cells in mix_cells)]] = (
            "describes no mix"
        )
    for parsed in inputs:
        if parsed.mapping.quantity:
            reasons[parsed.unreadable_rows] = f"has no readable {parsed.column.name}"
    return reasons


def _find_result_exclusions(mixes: pd.DataFrame, target: str | None, warnings: list[str]) -> pd.Series:
    """Return the exclusion reason of each result, or "". An impossible value also adds to `warnings`."""
    reasons = find_invalid_rows(mixes)
    if descriptions := [f"row {row} {reason}" for row, reason in reasons[reasons != ""].items()]:
        warnings.append(f"Excluded from all results: {format_truncated_list(descriptions, max_count=5)}.")
    if target == TARGET and TARGET in mixes:
        reasons = reasons.mask(mixes[TARGET].isna(), "has no strength").mask(
            mixes[TARGET] == 0, "has a strength of 0"
        )
    if mixes.index.has_duplicates and "age_days" in mixes and mixes.age_days.nunique() > 1:
        reasons = reasons.mask(reasons != "", reasons + mixes.age_days.map(" at {:g} days".format))
    return reasons


def _create_provenance(name: str, mixes: pd.DataFrame) -> Provenance:
    """Return synthetic provenance only for the demo's `source` labels or an exported `data` marker."""
    markers = mixes.reindex(columns=["source", "data"]).astype("str")
    is_synthetic = (
        markers.source.str.fullmatch("synthetic [A-Z]").any() or (markers.data == "synthetic").any()
    )
    return Provenance.create_synthetic(name) if is_synthetic else Provenance.create_user_supplied(name)


def _list_answers(
    parsed_columns: Sequence[ParsedColumn], generic_columns: Container[Column]
) -> dict[str, str]:
    """Return the value for `columns` of each header, other than the responses that have a meaning."""
    return {
        parsed.column.name: (parsed.column.kind or parsed.column.role)
        if parsed.column in generic_columns
        else str(parsed.mapping)
        for parsed in parsed_columns
        if parsed.column in generic_columns or (parsed.mapping.quantity and parsed.column.role != "response")
    }


def _find_typical_row(columns: Sequence[Column], values: pd.DataFrame) -> dict[str, Any]:
    """Return the input cells of the row of `values` whose numbers are nearest to the median ranks."""
    inputs = [column for column in columns if column.role == "input"]
    if values.empty:
        return {}
    ranks = values[[column.name for column in inputs]].select_dtypes("number").rank(pct=True)
    row = (ranks - 0.5).abs().fillna(1).sum(axis=1).idxmin()
    # A cell that has its own unit stays text.
    cells = {column.name: str(column.cells[row]) for column in inputs}
    numbers = values.loc[[row]].select_dtypes("number").iloc[0].dropna().astype(float).to_dict()
    return {
        name: cell if re.search("[a-z°%]", cell.lower()) else numbers.get(name, cell)
        for name, cell in cells.items()
    }


def read_spreadsheet(
    data: str | pd.DataFrame,
    answers: Mapping[str, str],
    features: Sequence[str],
    target: str | None,
    default_answers: Mapping[str, str] | None = None,
) -> Dataset:
    """Read a file or a DataFrame into a mixes table and its column map.

    :param data: A DataFrame, or the path of a text file or workbook. `"mixes.xlsx#Trials"` selects a sheet.
    :param answers: The `columns` parameter: a meaning, role or material class for each named header.
    :param features: Headers that are numeric inputs, whatever else they seem.
    :param target: The column to predict. With None, the rows are mixes to predict and need no strength.
    :param default_answers: Like `answers`, for headers that the file may lack. `answers` take precedence.
    :returns: The data set. If it has `ambiguities`, its table is provisional.

    >>> import pandas as pd
    >>> from gpc_nb.spreadsheet import read_spreadsheet
    >>> frame = pd.DataFrame({"Mix": ["A", "B"], "Steel fibre (%)": [0, 1], "Strength (psi)": [4350, 5800]})
    >>> dataset = read_spreadsheet(frame, answers={}, features=[], target="strength_mpa")
    >>> dataset.column_map[["role", "column"]].to_numpy().tolist()
    [['label', ''], ['input', 'fibre'], ['response', 'strength_mpa']]
    >>> dataset.table["strength_mpa"].round(1).tolist()
    [30.0, 40.0]
    """
    if isinstance(data, pd.DataFrame):
        data_name = "a DataFrame"
        sheets = {"": convert_frame_to_sheet(data)}
    else:
        path, sheet_name = split_sheet_name(data)
        data_name = path.name
        sheets = read_sheets(path, sheet_name)
    sheet_name, table = choose_sheet(data_name, sheets, [*answers, *features, target or TARGET])
    columns = table.columns
    resolve_strength_headers(columns)
    spellings = {make_match_key(name): name for name in default_answers or {}}
    answers = dict(answers)
    for column in [column for column in columns if not any(map(column.has_name, answers))]:
        if default_answers and (name := spellings.pop(make_match_key(column.name), None)):
            column.name = name
            answers[name] = default_answers[name]
    explicit_mappings = _apply_parameters(columns, answers, features, target)
    fill_blocks(columns)
    meanings = infer_meanings(columns, explicit_mappings)
    mapped = {parsed.column: parsed for parsed in meanings.parsed_columns}
    strength_columns = [parsed for parsed in mapped.values() if parsed.mapping.quantity == TARGET]
    ambiguities = find_strength_ambiguities(strength_columns, [c for c in columns if c not in mapped], target)

    parsed_columns = [mapped.get(column) or ParsedColumn(column, UNMAPPED) for column in columns]
    targets = [parsed.column for parsed in strength_columns]
    targets += [
        column for column in columns if column.name in {ambiguity.header for ambiguity in ambiguities}
    ]
    for parsed in parsed_columns:
        column = parsed.column
        quantity = parsed.mapping.quantity or meanings.suggestions.get(column, UNMAPPED).quantity
        column.is_age = quantity == "age_days"
        role = "response" if column in targets else get_column_role(quantity) if quantity else column.role
        column.role = column.requested_role or role
    values = pd.DataFrame({column.name: ParsedColumn(column, UNMAPPED).get_series() for column in columns})
    role_ambiguities = assign_roles(
        columns, targets + [c for c in columns if c.requested_role == "response"], values
    )
    # The roles change no result if `features` names the inputs, or if the rows are only to be predicted.
    ambiguities += [] if features or target is None else role_ambiguities
    ambiguities += _find_column_ambiguities(parsed_columns, meanings)

    # One row for each row of the sheet.
    derived = DerivedQuantities(meanings.parsed_columns, columns, np.arange(len(values)))
    schema_columns = {
        parsed.mapping.schema_column for parsed in mapped.values() if derived.is_sole_source(parsed)
    }
    derived_columns = [name for name in derived.table if name not in schema_columns]
    mixes, generic_names = _build_table(parsed_columns, derived, values)
    column_map = {
        parsed: _describe_column(parsed, derived, meanings, keeps_header=parsed.column in generic_names)
        for parsed in parsed_columns
    }
    warnings = [] if features else _list_assumptions(parsed_columns, derived, meanings)
    row_exclusions = _find_row_exclusions(parsed_columns, values)

    # One row for each test result.
    mixes, mean_columns = melt_strength_columns(mixes, strength_columns)
    for parsed in mean_columns:
        column_map[parsed][-1] = "restates other columns, and counts only where they are blank"
    mixes = mixes[row_exclusions[mixes.index].to_numpy() == ""]
    result_exclusions = _find_result_exclusions(mixes, target, warnings)
    mixes = mixes[result_exclusions.to_numpy() == ""]
    check_size(len(mixes))

    reasons = pd.concat([pd.Series(table.skip_reasons, dtype="str"), row_exclusions, result_exclusions])
    reasons = reasons[reasons != ""].sort_index(kind="stable").rename_axis("row")
    notes = [f"The table is on the sheet {sheet_name!r}, of {len(sheets)} sheets."] if len(sheets) > 1 else []
    if derived_columns:
        notes.append(f"These follow from the file's own columns: {', '.join(sort_columns(derived_columns))}.")
    if hidden_rows := [row for row in sheets[sheet_name].hidden_rows if row in mixes.index]:
        warnings.append(
            f"These rows are hidden in the sheet, and are included: {format_truncated_list(hidden_rows)}."
        )
    roles = {name: column.role for column, name in generic_names.items()}
    # Inputs come before responses, so that an exported table gives the same roles.
    ordered_columns = sorted(
        sort_columns(mixes.columns), key=lambda name: ROLES.index(roles.get(name) or get_column_role(name))
    )
    return Dataset(
        table=mixes[ordered_columns],
        provenance=replace(
            _create_provenance(data_name, mixes),
            warnings=warnings,
            roles=roles,
            kinds={name: column.kind for column, name in generic_names.items() if column.kind},
            levels={
                name: sorted(mixes[name].dropna().unique())
                for name, role in roles.items()
                if role == "input" and not pd.api.types.is_numeric_dtype(mixes[name])
            },
            suggestions={column.name: str(mapping) for column, mapping in meanings.suggestions.items()},
            answers=_list_answers(parsed_columns, generic_names),
            typical_row=_find_typical_row(columns, values.loc[mixes.index.unique()]),
            unused=[name for name, role in roles.items() if role == "label"],
            derived=derived_columns,
        ),
        column_map=pd.DataFrame(column_map.values(), columns=["header", "role", "column", "note"]),
        excluded_rows=reasons.reset_index(name="reason").drop_duplicates(),
        notes=tuple(notes),
        ambiguities=tuple(ambiguities),
    )
