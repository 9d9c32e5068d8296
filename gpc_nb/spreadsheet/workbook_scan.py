"""Stream a workbook's XML for what calamine does not report, and check its size before calamine loads it."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name

from gpc_nb.errors import InputError
from gpc_nb.spreadsheet.cells import UNCALCULATED_FORMULA, Percent

MAX_ROWS = 25_000
MAX_COLUMNS = 1000
#: A sheet is loaded as a dense rectangle, so one outlying cell could require gigabytes.
MAX_CELLS = 5_000_000
#: Allowance beyond `MAX_ROWS` for titles, headers and notes.
MAX_NON_DATA_ROWS = 100
MAX_UNCOMPRESSED_MEGABYTES = 250


def check_size(row_count: int, column_count: int = 1) -> None:
    """Raise `InputError` if a table of this size exceeds a limit."""
    if row_count > MAX_ROWS:
        raise InputError(f"The data have more than {MAX_ROWS:,} rows, which is the limit.")
    if column_count > MAX_COLUMNS:
        raise InputError(f"The data have {column_count:,} columns, and the limit is {MAX_COLUMNS:,}.")
    if row_count * column_count > MAX_CELLS:
        raise InputError(f"The data have more than {MAX_CELLS:,} cells, which is the limit.")


@dataclass
class SheetScan:
    """What one sheet's XML adds to its values. Row and column indices start at 0."""

    #: Percentages, and formulas with no cached value, by (row index, column index).
    special_cells: dict[tuple[int, int], Any] = field(default_factory=dict)
    merged_ranges: list[tuple[tuple[int, int], tuple[int, int]]] = field(default_factory=list)
    hidden_row_indices: list[int] = field(default_factory=list)
    #: The reference of the first cell that makes the sheet exceed `MAX_CELLS`.
    outlying_cell: str = ""
    row_count: int = 0
    width: int = 0

    def add_row(self, row_index: int, column_indices: list[int], *, is_hidden: bool) -> None:
        """Record the non-empty cells of one row."""
        if not column_indices or self.outlying_cell:
            return
        self.row_count += 1
        check_size(self.row_count - MAX_NON_DATA_ROWS, len(column_indices))
        self.width = max(self.width, column_indices[-1] + 1)
        if (row_index + 1) * self.width > MAX_CELLS:
            self.outlying_cell = f"{xl_col_to_name(column_indices[-1])}{row_index + 1}"
        if is_hidden:
            self.hidden_row_indices.append(row_index)


def _get_attributes(element: Element) -> dict[str, str]:
    """Return the attributes without namespaces, which differ between strict and transitional files."""
    return {name.rpartition("}")[2]: value for name, value in element.items()}


def _find_percent_styles(archive: ZipFile) -> set[str]:
    """Return the indices of the cell styles that show a number as a percentage."""
    styles = fromstring(archive.read("xl/styles.xml") if "xl/styles.xml" in archive.namelist() else "<none/>")
    format_ids = {"9", "10"}  # the built-in 0% and 0.00%
    for number_format in styles.iterfind("{*}numFmts/*"):
        if "%" in re.sub(r'"[^"]*"|\\.', "", number_format.get("formatCode", "")):
            format_ids.add(number_format.get("numFmtId", ""))
    cell_styles = enumerate(styles.iterfind("{*}cellXfs/*"))
    return {str(index) for index, style in cell_styles if style.get("numFmtId") in format_ids}


def _scan_xlsx_sheet(file: IO[bytes], percent_styles: set[str]) -> SheetScan:
    scan = SheetScan()
    row_index = -1
    for _, row in iterparse(file):
        if not row.tag.endswith("}row"):
            continue
        row_index = int(row.get("r", row_index + 2)) - 1
        column_indices = []
        for cell_index, cell in enumerate(row):
            if not len(cell):
                continue
            column_indices.append(
                xl_cell_to_rowcol(cell.attrib["r"])[1] if "r" in cell.attrib else cell_index
            )
            location = row_index, column_indices[-1]
            if cell.get("t", "n") != "n":
                continue
            value = cell[-1].text if cell[-1].tag.endswith("}v") else None
            if not value and cell[0].tag.endswith("}f"):
                scan.special_cells[location] = UNCALCULATED_FORMULA
            elif value and cell.get("s") in percent_styles:
                scan.special_cells[location] = Percent(round(100 * float(value), 10))
        scan.add_row(row_index, column_indices, is_hidden=row.get("hidden") in ("1", "true"))
        row.clear()
    return scan


def _scan_xlsx(archive: ZipFile, sheet_name: str) -> dict[str, SheetScan]:
    relations = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {relation.get("Id"): relation.attrib["Target"] for relation in relations}
    percent_styles = _find_percent_styles(archive)
    scans = {}
    for sheet in map(_get_attributes, fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")):
        if sheet["name"] == sheet_name or not (sheet_name or "idden" in sheet.get("state", "")):
            member = "xl/" + targets[sheet["id"]].removeprefix("/").removeprefix("xl/")
            with archive.open(member) as file:
                scans[sheet["name"]] = _scan_xlsx_sheet(file, percent_styles)
    return scans


def _scan_ods(file: IO[bytes]) -> dict[str, SheetScan]:
    scans = {}
    scan = SheetScan()
    row_index = 0
    for _, element in iterparse(file):
        if element.tag.endswith("}table"):
            scans[_get_attributes(element)["name"]] = scan
            scan = SheetScan()
            row_index = 0
        elif element.tag.endswith("}table-row"):
            cells: dict[int, dict[str, str]] = {}
            start = 0
            for cell in map(_get_attributes, element):
                stop = start + int(cell.get("number-columns-repeated", 1))
                if "value-type" in cell or "formula" in cell:
                    cells |= dict.fromkeys(range(start, min(stop, start + MAX_COLUMNS + 1)), cell)
                start = stop
            row = _get_attributes(element)
            repeat_count = int(row.get("number-rows-repeated", 1))
            for index in range(row_index, row_index + min(repeat_count, 2 * MAX_ROWS) if cells else 0):
                scan.add_row(index, list(cells), is_hidden=row.get("visibility", "visible") != "visible")
                for column_index, cell in cells.items():
                    if cell.get("value-type") == "percentage":
                        scan.special_cells[index, column_index] = Percent(
                            round(100 * float(cell["value"]), 10)
                        )
                    elif "value-type" not in cell:
                        scan.special_cells[index, column_index] = UNCALCULATED_FORMULA
                    if "number-rows-spanned" in cell or "number-columns-spanned" in cell:
                        bottom = index + int(cell.get("number-rows-spanned", 1)) - 1
                        right = column_index + int(cell.get("number-columns-spanned", 1)) - 1
                        scan.merged_ranges.append(((index, column_index), (bottom, right)))
            row_index += repeat_count
            element.clear()
    return scans


def scan_workbook(path: Path, sheet_name: str) -> defaultdict[str, SheetScan]:
    """Scan the sheet `sheet_name`, or every visible sheet if it is "". A binary format gives empty scans."""
    if path.suffix.lower() not in (".xlsx", ".xlsm", ".ods"):
        return defaultdict(SheetScan)
    with ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNCOMPRESSED_MEGABYTES * 2**20:
            raise InputError(
                f"{path.name} unpacks to over {MAX_UNCOMPRESSED_MEGABYTES} MB, which is the limit."
            )
        if path.suffix.lower() != ".ods":
            return defaultdict(SheetScan, _scan_xlsx(archive, sheet_name))
        with archive.open("content.xml") as file:
            return defaultdict(SheetScan, _scan_ods(file))
