"""Locate the table in a sheet: its header rows, its data rows and the rows to skip."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

import numpy as np
from xlsxwriter.utility import xl_col_to_name

from gpc_nb.data.schema import MASS_COLUMNS, TARGET
from gpc_nb.errors import InputError
from gpc_nb.spreadsheet.cells import (
    detect_decimal_mark,
    get_cell_text,
    is_blank,
    is_error_cell,
    is_numeric,
    split_number_and_unit,
)
from gpc_nb.spreadsheet.headers import Header, parse_header, parse_multirow_header
from gpc_nb.spreadsheet.keywords import RESPONSE_PATTERN, normalize_header
from gpc_nb.spreadsheet.sheets import Grid, Sheet
from gpc_nb.text import normalize_text

_SUMMARY_PATTERN = re.compile(
    r"((grand |sub)?totals?|sum|mean|average|avg|median|min(imum)?|max(imum)?|sd|std|st\.? ?dev"
    r"|standard deviation|cov|count)\b[ .:*]*"
)
_SPREAD_PATTERN = re.compile(
    r"(s\.?d|std|st(d|andard)?\.? ?dev(iation)?|co?v|variance|std\.? error)\b[ .:*()%]*"
)
_MEAN_PATTERN = re.compile(r"(mean|average|avg)\b[ .:*]*")


@dataclass(eq=False)
class Column:
    """One column of the sheet. `name` is how messages and the `columns` parameter refer to it."""

    name: str
    letter: str
    header_parts: list[str]
    cells: dict[int, Any]
    header: Header
    #: The decimal mark detected in this column or, failing that, in the whole table.
    decimal_mark: str = ""
    #: One of `ROLES`, or "" until it is known.
    role: str = ""
    #: One of `MATERIAL_CLASSES`, `EXPOSURE`, or "".
    kind: str = ""
    #: Whether the `columns` parameter names the column.
    is_explicit: bool = False
    #: "input" if the `features` parameter names the column, and "response" if `target` does.
    requested_role: str = ""
    is_age: bool = False

    @cached_property
    def search_text(self) -> str:
        """Return the header in the form that the patterns of `keywords` match."""
        return normalize_header(" ".join(self.header_parts))

    @cached_property
    def is_text(self) -> bool:
        """Return whether most of the non-blank cells are not numbers."""
        counts = Counter(self.cells.values())
        cells = [cell for cell in counts if not (is_blank(cell) or is_error_cell(cell))]
        text_count = sum(counts[cell] for cell in cells if split_number_and_unit(cell) is None)
        return 2 * text_count > sum(counts[cell] for cell in cells)

    def has_name(self, name: str) -> bool:
        """Return whether `name` is this column's header, a part of it, or its letter, as in `column C`."""
        names = [self.name, f"column {self.letter}", *self.header_parts, " ".join(self.header_parts)]
        return normalize_text(name) in map(normalize_text, names)


@dataclass
class Table:
    """The columns of a sheet, and the reason for each skipped row, keyed by row number."""

    columns: list[Column]
    skip_reasons: dict[int, str]


def _is_header_continuation(row: list[Any], header_row: list[Any]) -> bool:
    """Return whether `row` holds units or subheadings, such as the ages under `Strength`, and not data."""
    numeric_indices = [
        column_index for column_index, cell in enumerate(row) if split_number_and_unit(cell) is not None
    ]
    if not numeric_indices:
        return len({cell for cell in row if cell != ""}) > 1 or row[0] == ""
    for column_index in numeric_indices:
        heading = next((get_cell_text(cell) for cell in header_row[column_index::-1] if cell != ""), "")
        has_keyword = re.search("strength|age|days", normalize_text(heading))
        if not has_keyword and parse_header(heading).quantities != (TARGET,):
            return False
    headings = {get_cell_text(header_row[index]) for index in numeric_indices if header_row[index] != ""}
    return len(numeric_indices) > 1 and len(headings) == 1


def _find_header_rows(grid: Grid, requested_names: Collection[str]) -> list[int]:
    """Return the row numbers of the header, searching the first 100 non-empty rows of `grid`."""
    row_numbers = list(islice(grid, 100))
    normalized_names = set(map(normalize_text, requested_names))

    def score_header_row(row_index: int) -> tuple[int, int, int]:
        """Rank a row by its counts of recognised and of text cells.

        Only cells above a number count, since other text may be data.
        """
        rows_below = [grid[row_number] for row_number in row_numbers[row_index + 1 : row_index + 6]]
        texts = {
            cell
            for column_index, cell in enumerate(grid[row_numbers[row_index]])
            if isinstance(cell, str)
            and cell
            and not is_numeric(cell)
            and any(split_number_and_unit(row[column_index]) for row in rows_below)
        }
        recognized_count = sum(
            normalize_text(text) in normalized_names or bool(parse_header(text).quantities) for text in texts
        )
        return recognized_count, len(texts), -row_index

    def is_data_row(row_index: int) -> bool:
        row = grid[row_numbers[row_index]]
        return 2 * sum(map(is_numeric, row)) > sum(cell != "" for cell in row)

    candidate_indices = [
        row_index
        for row_index in range(len(row_numbers) - 1)
        if not is_data_row(row_index) or score_header_row(row_index)[0]
    ]
    # Data start at the first numeric row, so a higher-scoring header below it belongs to another table.
    recognized_indices = [row_index for row_index in candidate_indices if score_header_row(row_index)[0] > 1]
    data_start_index = next(
        (
            row_index
            for row_index in range(len(row_numbers))
            if recognized_indices and row_index > recognized_indices[0] + 2 and is_data_row(row_index)
        ),
        len(row_numbers),
    )
    candidate_indices = [row_index for row_index in candidate_indices if row_index < data_start_index]
    if not candidate_indices:
        return []
    first_index = max(candidate_indices, key=score_header_row)
    last_index = first_index
    header_row = grid[row_numbers[first_index]]
    while (
        last_index + 2 < len(row_numbers)
        and last_index < first_index + 2
        and _is_header_continuation(grid[row_numbers[last_index + 1]], header_row)
    ):
        last_index += 1
    if first_index and row_numbers[first_index] - row_numbers[first_index - 1] == 1:
        row_above = grid[row_numbers[first_index - 1]]
        first_column_index = next(column_index for column_index, cell in enumerate(header_row) if cell != "")
        is_title = (
            row_above[first_column_index] != "" and len({cell for cell in row_above if cell != ""}) == 1
        )
        first_index -= not (is_title or any(map(is_numeric, row_above)))
    return row_numbers[first_index : last_index + 1]


def _collect_header_parts(header_rows: list[list[Any]], column_index: int) -> list[str]:
    """Return the headings above `column_index`. A group heading spans the empty cells to its right."""
    header_parts: list[str] = []
    for row_index, row in enumerate(header_rows):
        is_group_heading = any(
            lower_row[column_index] != "" for lower_row in header_rows[row_index + 1 :]
        ) and not any(upper_row[column_index] != "" for upper_row in header_rows[:row_index])
        cell = (
            next((cell for cell in row[column_index::-1] if cell != ""), "")
            if is_group_heading
            else row[column_index]
        )
        if not is_blank(cell) and get_cell_text(cell) not in header_parts:
            header_parts.append(get_cell_text(cell))
    return header_parts


def _is_second_table_header(row: list[Any], last_data_row: list[Any], is_adjacent: bool) -> bool:
    """Return whether a non-adjacent `row` has several names in the numeric columns of `last_data_row`."""
    if is_adjacent or any(map(is_numeric, row)):
        return False
    names = {
        cell
        for cell, data_cell in zip(row, last_data_row, strict=True)
        if split_number_and_unit(data_cell) and not is_blank(cell)
    }
    return len(names) > 1


def _build_columns(header_rows: list[list[Any]], body: Grid) -> list[Column]:
    columns = []
    table_decimal_mark = detect_decimal_mark(cell for row in body.values() for cell in row)
    for column_index in range(len(header_rows[0])):
        header_parts = _collect_header_parts(header_rows, column_index)
        cells = {row_number: row[column_index] for row_number, row in body.items()}
        if any(cell != "" for cell in cells.values()):
            decimal_mark = detect_decimal_mark(cells.values()) or table_decimal_mark
            columns.append(
                Column(
                    " ".join(header_parts),
                    xl_col_to_name(column_index),
                    header_parts,
                    cells,
                    parse_multirow_header(header_parts),
                    decimal_mark,
                )
            )
    names = [normalize_text(column.name) for column in columns]
    for column in columns:
        if not column.name or names.count(normalize_text(column.name)) > 1:
            column.name = f"{column.name} (column {column.letter})".strip()
    return columns


def _find_statistic_rows(body: Grid) -> set[int]:
    """Return the rows that a cell marks as the SD of a mix, or as the mean of specimens that are listed."""
    row_numbers = set()
    for cells in zip(*body.values(), strict=True):
        texts = {cell: normalize_text(cell) for cell in set(cells) if isinstance(cell, str)}
        spreads = {cell for cell, text in texts.items() if _SPREAD_PATTERN.fullmatch(text)}
        means = {cell for cell, text in texts.items() if _MEAN_PATTERN.fullmatch(text)}
        specimens = set(cells) - spreads - means
        are_numbered = bool(specimens) and all(
            re.search(r"\d|^$|^[a-e]$", str(cell).lower()) for cell in specimens
        )
        markers = spreads | means if are_numbered else spreads if means else set()
        row_numbers |= {row_number for row_number, cell in zip(body, cells, strict=True) if cell in markers}
    return row_numbers


def fill_blocks(columns: Sequence[Column]) -> None:
    """Copy a mix or a source that is given only on the first row of a block to the block's other rows."""
    row_numbers = list(columns[0].cells)
    responses = [
        c for c in columns if TARGET in c.header.quantities or RESPONSE_PATTERN.search(c.search_text)
    ]
    ages = [column for column in columns if "age_days" in column.header.quantities]
    last_index = max(map(columns.index, responses), default=0)
    candidates = [
        column
        for index, column in enumerate(columns)
        if column not in responses and (index < last_index or column.header.quantities)
    ]
    masses = [column for column in candidates if set(column.header.quantities) & set(MASS_COLUMNS)]
    keys = masses if len(masses) > 1 else [column for column in candidates if column not in ages]
    blank_rows = {row for row in row_numbers[1:] if keys and all(column.cells[row] == "" for column in keys)}
    block_count = sum(row in blank_rows and above not in blank_rows for above, row in pairwise(row_numbers))
    # One block of bare results below the table is more likely a summary than replicates.
    continuation_rows = {
        row for row in blank_rows if block_count > 1 or any(age.cells[row] != "" for age in ages)
    }
    for column in columns:
        cells = column.cells
        repeats_values = any(cells[above] == cells[row] != "" for above, row in pairwise(row_numbers))
        is_block_source = column.header.quantities == ("source",) and not repeats_values
        for above, row in pairwise(row_numbers) if is_block_source or column in candidates else []:
            if cells[row] == "" and (is_block_source or row in continuation_rows):
                cells[row] = cells[above]


def find_table(grid: Grid, requested_names: Collection[str], *, is_text: bool) -> Table | None:
    """Return the table in `grid`, or None. `requested_names` are headers given in the user's parameters."""
    column_count = max(map(len, grid.values()), default=0)
    padded_grid = {row_number: row + [""] * (column_count - len(row)) for row_number, row in grid.items()}
    header_row_numbers = _find_header_rows(padded_grid, requested_names)
    if not header_row_numbers:
        return None
    header_rows = [padded_grid[row_number] for row_number in header_row_numbers]
    header_width = max(len(grid[row_number]) for row_number in header_row_numbers)
    normalized_header_rows = [[normalize_text(str(cell)) for cell in row] for row in header_rows]

    body: Grid = {}
    skip_reasons = {}
    is_past_table = False
    column_order = list(range(column_count))
    for row_number, sheet_row in padded_grid.items():
        row = [sheet_row[index] for index in column_order]
        first_cell = next(cell for cell in row if cell != "")
        has_number = any(split_number_and_unit(cell) for cell in row)
        names = (
            [] if has_number and len(header_rows) == 1 else [normalize_text(str(cell)) for cell in sheet_row]
        )
        shared_names = set(names) & set(normalized_header_rows[-1]) - {""}
        if row_number <= header_row_numbers[-1]:
            if row_number < header_row_numbers[0] and 2 * sum(map(is_numeric, row)) > column_count:
                skip_reasons[row_number] = "lies above the header"
        elif sorted(names) in map(sorted, normalized_header_rows):
            # A pasted table may have its columns in another order.
            header_names = next(other for other in normalized_header_rows if sorted(other) == sorted(names))
            header_ranks = np.argsort(np.argsort(header_names, stable=True))
            column_order = np.argsort(names, stable=True)[header_ranks].tolist()
            skip_reasons[row_number] = "repeats the header"
            is_past_table = False
        elif len(shared_names) > max(2, header_width / 2):
            raise InputError(
                f"Row {row_number} is a second header with other columns. Give both tables the same headers."
            )
        elif is_past_table or (
            body and _is_second_table_header(row, body[next(reversed(body))], row_number - 1 in body)
        ):
            skip_reasons[row_number] = "belongs to another table below the mixes"
            is_past_table = True
        elif not has_number:
            skip_reasons[row_number] = "holds no number"
        elif isinstance(first_cell, str) and _SUMMARY_PATTERN.fullmatch(normalize_text(first_cell)):
            skip_reasons[row_number] = "is a total, a mean or another summary"
        elif is_text and any(map(split_number_and_unit, row[header_width:])):
            raise InputError(
                f"Row {row_number} has more cells than the header. "
                "Quote any decimal commas, or add the missing header."
            )
        else:
            body[row_number] = row
    for row_number in _find_statistic_rows(body):
        skip_reasons[row_number] = "is a total, a mean or another summary"
        del body[row_number]
    return Table(_build_columns(header_rows, body), skip_reasons) if body else None


def choose_sheet(
    file_name: str, sheets: Mapping[str, Sheet], requested_names: Collection[str]
) -> tuple[str, Table]:
    """Return the name and table of the highest-scoring sheet. Raise `InputError` if different sheets tie."""
    optional_tables = {
        name: find_table(sheet.grid, requested_names, is_text=not name) for name, sheet in sheets.items()
    }
    tables = {name: table for name, table in optional_tables.items() if table}

    def score_sheet(name: str) -> tuple[bool, bool, bool]:
        recognized_columns = [
            column
            for column in tables[name].columns
            if column.header.quantities or any(map(column.has_name, requested_names))
        ]
        return (
            len(recognized_columns) > 2,
            any(column.header.quantities == (TARGET,) for column in recognized_columns),
            bool(recognized_columns),
        )

    best_names = [name for name in tables if score_sheet(name) == max(map(score_sheet, tables))]
    if not best_names:
        raise InputError(
            f"{file_name} holds no table: expected a row of headers, then one row of numbers for each mix."
        )
    if any(sheets[name] != sheets[best_names[0]] for name in best_names):
        sheet_list = ", ".join(map(repr, best_names))
        raise InputError(
            f"{file_name} has mixes on several sheets: {sheet_list}. "
            f'Choose one, as in data = "{file_name}#{best_names[0]}".'
        )
    return best_names[0], tables[best_names[0]]
