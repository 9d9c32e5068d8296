"""Parse cell values: numbers, unit suffixes, decimal marks, blanks and formula errors."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import time, timedelta
from functools import lru_cache
from numbers import Real
from typing import Any

from gpc_nb.text import normalize_text

_NUMBER_PATTERN = re.compile(r"'?([-+]?(?:\d[\d.,]*|[.,]\d+)(?:e[-+]?\d+)?) ?([^\d\s.,:/±+-][^\d]*3?\)?)?")
_NONE_PATTERN = re.compile(r"[-–—_./\\*]*|none|nil")
_UNKNOWN_PATTERN = re.compile(r"\?+|n\.?/?[adr]\.?|nan|null|unknown|not \w+|#n/a")
_AMBIGUOUS_SEPARATOR_PATTERN = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_THOUSANDS_PATTERNS = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{2,3}})*\{mark}\d{{3}}([^\d\{mark}]\d*)?")
    for mark in ".,"
}
#: Sentinel for a formula cell that has no cached value.
UNCALCULATED_FORMULA = "#uncalculated"


@dataclass(frozen=True)
class Percent:
    """A cell with a percentage number format. `value` is in percent."""

    value: float

    def __str__(self) -> str:
        return f"{self.value:g}%"


def is_error_cell(cell: Any) -> bool:
    """Return whether `cell` is a formula error, such as `#REF!`, or a formula with no cached value."""
    return isinstance(cell, str) and bool(re.match(r"#[A-Za-z/]{3}|=|Err:\d", cell))


def get_cell_text(cell: Any) -> str:
    """Return `cell` as one line of text, without the `.0` of an integral float."""
    return " ".join(str(cell).split()).removesuffix(".0" if isinstance(cell, float) else "")


def is_unknown(cell: Any) -> bool:
    """Return whether `cell` says that its value is not known, as `NR` and `?` do."""
    return isinstance(cell, str) and bool(_UNKNOWN_PATTERN.fullmatch(normalize_text(cell)))


def is_blank(cell: Any) -> bool:
    """Return whether `cell` is empty, a dash, or a word for none or for an unknown value."""
    return isinstance(cell, str) and (bool(_NONE_PATTERN.fullmatch(normalize_text(cell))) or is_unknown(cell))


@lru_cache(maxsize=2**16)
def _split_text_cell(text: str) -> tuple[str | float, str] | None:
    if duration_match := re.fullmatch(
        r"(\d+):([0-5]\d)(:00)?", text
    ):  # a duration, as a spreadsheet exports it
        return int(duration_match[1]) + int(duration_match[2]) / 60, "h"
    match = _NUMBER_PATTERN.fullmatch(re.sub(r"(?<=\d)[ '’](?=\d{3}\b)", "", normalize_text(text)))
    return (match[1], (match[2] or "").strip()) if match else None


def split_number_and_unit(cell: Any) -> tuple[str | float, str] | None:
    """Return the unparsed number in `cell` and its unit suffix, or None: `8M` gives `("8", "m")`."""
    if isinstance(cell, str):
        return _split_text_cell(cell)
    if isinstance(cell, Percent):
        return cell.value, "%"
    if isinstance(cell, time):
        cell = timedelta(hours=cell.hour, minutes=cell.minute)
    if isinstance(cell, timedelta):
        return cell / timedelta(hours=1), "h"
    is_number = isinstance(cell, float | Real) and not isinstance(cell, bool) and math.isfinite(cell)
    return (float(cell), "") if is_number else None


def is_numeric(cell: Any) -> bool:
    """Return whether `cell` is a number with no unit suffix."""
    number_and_unit = split_number_and_unit(cell)
    return number_and_unit is not None and not number_and_unit[1]


def detect_decimal_mark(cells: Iterable[Any]) -> str:
    """Return the decimal mark that `cells` determine, or "" for neither or both. `1,200` is ambiguous."""
    marks = set()
    for text in {cell for cell in cells if isinstance(cell, str)}:
        digits, _ = _split_text_cell(text) or ("", "")
        separators = re.findall("[.,]", digits) if isinstance(digits, str) else []
        if (
            separators
            and separators.count(separators[-1]) == 1
            and not _AMBIGUOUS_SEPARATOR_PATTERN.fullmatch(str(digits))
        ):
            marks.add(separators[-1])
    return marks.pop() if len(marks) == 1 else ""


def parse_number_candidates(digits: str | float, decimal_mark: str) -> list[float]:
    """Return the possible values of `digits`: two for `1,200` if `decimal_mark` is unknown."""
    if not isinstance(digits, str):
        return [digits]
    values = {}
    for decimal, thousands in (".,", ",."):
        if digits.count(decimal) <= 1 and (
            thousands not in digits or _THOUSANDS_PATTERNS[thousands].fullmatch(digits)
        ):
            values[decimal] = float(digits.replace(thousands, "").replace(decimal, "."))
    return [
        value
        for value in ([values[decimal_mark]] if decimal_mark in values else dict.fromkeys(values.values()))
        if math.isfinite(value)
    ]
