"""Read a text file, a workbook or a DataFrame into grids of cells."""

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import clevercsv
import pandas as pd
from bs4 import UnicodeDammit
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from gpc_nb.data.dataset import WORKBOOK_SUFFIXES
from gpc_nb.errors import InputError
from gpc_nb.spreadsheet.workbook_scan import MAX_NON_DATA_ROWS, SheetScan, check_size, scan_workbook

MAX_MEGABYTES = 25
#: Delimiter detection is slow, and a prefix of this length is sufficient.
MAX_SNIFFED_CHARACTERS = 50_000
#: Non-empty rows, keyed by row number in the sheet. An empty cell is "".
type Grid = dict[int, list[Any]]


@dataclass
class Sheet:
    """The cells of a sheet, and the numbers of its hidden rows."""

    grid: Grid
    hidden_rows: list[int] = field(default_factory=list)


def _build_grid(rows: Iterable[Iterable[Any]]) -> Grid:
    grid = {}
    for row_number, row in enumerate(rows, 1):
        cells = [cell.strip() if isinstance(cell, str) else cell for cell in row]
        if non_empty_count := sum(cell != "" for cell in cells):
            grid[row_number] = cells
            check_size(len(grid) - MAX_NON_DATA_ROWS, non_empty_count)
    return grid


def _read_text_sheet(path: Path) -> Sheet:
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    lines = io.StringIO(text, newline=None).readlines()
    prefix = "".join(lines[:MAX_NON_DATA_ROWS])[:MAX_SNIFFED_CHARACTERS]
    dialect = clevercsv.Sniffer().sniff(prefix, delimiters=["\t", ";", ",", "|"])
    delimiter = dialect.delimiter if dialect and dialect.delimiter else ","
    return Sheet(_build_grid(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)))


def _read_workbook_sheet(workbook: CalamineWorkbook, name: str, scan: SheetScan, *, is_ods: bool) -> Sheet:
    """Read one sheet, and copy the value of each merged range to all of its cells."""
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=not is_ods)
    rows: list[list[Any]] = [
        [getattr(cell, "value", cell) for cell in row] + [""] * (scan.width - len(row))
        for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)
    ]
    for (row_index, column_index), cell in scan.special_cells.items():
        if row_index < len(rows):
            rows[row_index][column_index] = cell
    for (top, left), (bottom, right) in scan.merged_ranges if is_ods else sheet.merged_cell_ranges:
        for row in rows[top : bottom + 1]:
            row[left : right + 1] = rows[top][left : left + 1] * len(row[left : right + 1])
    return Sheet(_build_grid(rows), [index + 1 for index in scan.hidden_row_indices])


def _read_workbook(path: Path, sheet_name: str) -> dict[str, Sheet]:
    is_ods = path.suffix.lower() == ".ods"
    scans = scan_workbook(path, sheet_name)
    for name, scan in scans.items():
        # Calamine loads an ods file whole. Of an xlsx file, it can skip a sheet that holds no table.
        if scan.outlying_cell and (is_ods or scan.row_count > 2):
            raise InputError(
                f"Cell {scan.outlying_cell} of the sheet {name!r} lies far from any table. Delete it."
            )
    with CalamineWorkbook.from_path(path) as workbook:
        if sheet_name and sheet_name not in workbook.sheet_names:
            raise InputError(
                f"{path.name} has no sheet {sheet_name!r}. It has: {', '.join(workbook.sheet_names)}."
            )
        visible_names = [
            metadata.name
            for metadata in workbook.sheets_metadata
            if metadata.visible == SheetVisibleEnum.Visible and metadata.typ == SheetTypeEnum.WorkSheet
        ]
        return {
            name: _read_workbook_sheet(workbook, name, scans[name], is_ods=is_ods)
            for name in ([sheet_name] if sheet_name else visible_names)
            if not scans[name].outlying_cell
        }


def read_sheets(path: Path, sheet_name: str) -> dict[str, Sheet]:
    """Return the sheet `sheet_name`, or all visible sheets if it is "". A text file is one sheet named ""."""
    if not path.is_file():
        raise InputError(f'There is no file {path}. Give "demo", "literature" or the path of a spreadsheet.')
    if path.stat().st_size > MAX_MEGABYTES * 2**20:
        raise InputError(f"{path.name} is larger than {MAX_MEGABYTES} MB, which is the limit.")
    try:
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            return _read_workbook(path, sheet_name)
        return {"": _read_text_sheet(path)}
    except (OSError, KeyError, csv.Error, clevercsv.Error, CalamineError, BadZipFile, ParseError) as error:
        raise InputError(
            f"{path.name} cannot be read as a {path.suffix or 'text'} file ({error}). "
            "Check for a stray quotation mark, or save it again as xlsx or CSV."
        ) from error


def convert_frame_to_sheet(frame: pd.DataFrame) -> Sheet:
    """Return `frame` as a sheet. Header rows have negative row numbers, and data rows start at 1."""
    check_size(*frame.shape)
    levels = range(frame.columns.nlevels)
    names = [[str(name) for name in frame.columns.get_level_values(level)] for level in levels]
    header = {
        level - len(levels): ["" if name.startswith("Unnamed:") else name for name in names[level]]
        for level in levels
    }
    return Sheet(header | _build_grid(frame.astype(object).where(frame.notna(), "").to_numpy()))
