"""Unit spellings and conversion factors, and parsing of curing descriptions such as `60 °C, 24 h`."""

import math
import re
from functools import lru_cache
from typing import Any

from gpc_nb.data.chemistry import AMBIENT_TEMP_C, ZERO_CELSIUS_K
from gpc_nb.data.schema import MASS_UNIT, NUMERIC_COLUMNS, QUANTITIES
from gpc_nb.text import normalize_text

#: Upper bound of ambient curing, in the tropics too. A higher temperature is heat curing.
MAX_AMBIENT_TEMP_C = 35
_AMBIENT_PATTERN = re.compile(r"\b(amb(ient)?|room|r\.?t|air|lab(oratory)?|no (oven|heat))\b")
_NUMBER_WITH_UNIT_PATTERN = re.compile(r"(\d+(?:[.,]\d+)?) ?((?:° ?|deg\.? ?)?[a-z]+|°)?")

#: A regular expression for the spellings of each unit in normalised text.
UNIT_SPELLINGS = {
    "kg/m3": r"kg ?(?:/|per|\.)? ?(?:m ?\^?-? ?3|cu\.? ?m|cubic met(?:re|er))",
    "lb/yd3": r"lbs? ?(?:/|per)? ?(?:yd\^?3|cy)|pcy",
    "lb/ft3": r"lbs? ?/ ?ft\^?3|pcf",
    "kg/cm2": r"kgf? ?/ ?cm\^?2|ksc",
    "L/m3": r"(?:l|lit(?:re|er)s?)(?: ?/ ?m3)|lit(?:re|er)s?",
    "mol%": r"mol\W{0,2}%",
    "kN": r"kn",
    "kg a batch": r"kgs? ?(?:a|per|/) ?batch",
    "kg": r"kgs?",
    "g": r"gms?|grams?",
    "MPa": r"mpa|n ?/? ?mm\^?2",
    "psi": r"psi",
    "ksi": r"ksi",
    "kPa": r"kpa",
    "M": r"mol ?/? ?(?:l|dm3)|molar|m(?![ -]sand)",
    "°C": r"(?:° ?|deg(?:rees?)?\.? ?|o)c(?:elsius)?|celsius",
    "°F": r"(?:° ?|deg(?:rees?)?\.? ?)f(?:ahrenheit)?|fahrenheit",
    "hours": r"h|hrs?|hours?",
    "minutes": r"min|mins|minutes?",
    "days": r"d|days?|d[ií]as?|jours?|tage?n?|hari|gün|天",
    "weeks": r"weeks?|wks?",
    "months": r"months?",
    "years": r"years?|yrs?",
    "mm": r"mm",
    "inches": r"inch(?:es)?",
    "parts": r"parts",
    "%": r"(?:wt\.? ?|mass ?)?(?:%|pct|percent(?:age)?)",
}
#: Recognised only in brackets, after a number or after "temperature". Elsewhere they are words or begin f'c.
SHORT_UNIT_SYMBOLS = {
    "c": "°C",
    "°": "°C",
    "f": "°F",
    "of": "°F",
    "k": "K",
    "l": "L/m3",
    "g": "g",
    "cm": "cm",
    "in": "inches",
    "-": "",
}
_UNIT_PATTERNS = {
    unit: re.compile(rf"(?<![a-z])(?:{spelling})(?![a-z]|2o)\.?") for unit, spelling in UNIT_SPELLINGS.items()
}
_UNIT_PATTERNS["%"] = re.compile(UNIT_SPELLINGS["%"])

#: Masses in these units are per batch of unknown volume, so only their ratios are used.
BATCH_UNIT_FACTORS = {"kg a batch": 1, "g": 0.001}
FRACTION_UNIT_FACTORS = {"parts": 1, "%": 0.01}
_MASS_FACTORS = {"kg/m3": 1, "kg": 1, "lb/yd3": 0.59327642, "lb/ft3": 16.018463} | BATCH_UNIT_FACTORS
_HOUR_FACTORS = {"hours": 1, "minutes": 1 / 60, "days": 24, "weeks": 168}
#: The loaded area in mm² of each standard specimen. A load in kN is a strength only on one of these.
_SPECIMEN_AREAS = {f"{side:g} mm cube": side**2 for side in (150, 100, 70.6, 50, 40)} | {
    f"{diameter} mm cylinder": math.pi * diameter**2 / 4 for diameter in (150, 100, 75, 50)
}
#: For each standard unit, the factors that convert other units to it. The standard unit is the first key.
_FACTORS_BY_STANDARD_UNIT: dict[str, dict[str, float]] = {
    MASS_UNIT: _MASS_FACTORS,
    "M": {"M": 1},
    "h": _HOUR_FACTORS,
    "°C": {"°C": 1, "°F": 1 / 1.8, "K": 1},
    "days": {"days": 1, "hours": 1 / 24, "weeks": 7, "months": 365 / 12, "years": 365},
    "MPa": {"MPa": 1, "psi": 0.006894757, "ksi": 6.894757, "kPa": 0.001, "kg/cm2": 0.0980665}
    | {f"kN on a {specimen}": 1000 / area for specimen, area in _SPECIMEN_AREAS.items()},
    "mm": {"mm": 1, "cm": 10, "inches": 25.4},
    "%": {"%": 1, "parts": 100},
    "": FRACTION_UNIT_FACTORS,
}
UNIT_FACTORS = {column: _FACTORS_BY_STANDARD_UNIT[QUANTITIES[column].unit] for column in NUMERIC_COLUMNS}
UNIT_FACTORS |= dict.fromkeys(["extra_water_kg", "water_kg", "total_water_kg"], _MASS_FACTORS | {"L/m3": 1})
#: The value of 0 °C on each scale, subtracted before the factor is applied.
TEMPERATURE_OFFSETS = {"°F": 32, "K": ZERO_CELSIUS_K}


@lru_cache(maxsize=4096)
def parse_curing_text(cell: Any) -> dict[str, float]:
    """Return the `curing_time_h` and `curing_temp_c` that `cell` describes.

    The result is empty if any number in `cell` lacks a time or temperature unit, or repeats a quantity.
    """
    text = normalize_text(str(cell))
    curing = {}
    for digits, suffix in _NUMBER_WITH_UNIT_PATTERN.findall(text):
        unit = parse_unit(suffix) or ""
        column = next(
            (name for name in ("curing_time_h", "curing_temp_c") if unit in UNIT_FACTORS[name]), None
        )
        if column is None or column in curing:
            return {}
        value = float(digits.replace(",", "."))
        curing[column] = (value - TEMPERATURE_OFFSETS.get(unit, 0)) * UNIT_FACTORS[column][unit]

    # "60 °C for 24 h, then ambient" is heat curing; "ambient, 27 °C, 28 days" is ambient curing.
    is_heat_cured = curing.get("curing_temp_c", 0) > MAX_AMBIENT_TEMP_C or re.search(
        "(?<!no )(oven|heat|steam|hot)", text
    )
    if _AMBIENT_PATTERN.search(text) and not is_heat_cured:
        return {"curing_temp_c": AMBIENT_TEMP_C} | curing | {"curing_time_h": 0.0}
    return curing


def get_standard_unit(quantity: str) -> str:
    """Return the unit in which `quantity` is stored, as spelt in `UNIT_FACTORS`, or "" if it has none."""
    return next(iter(UNIT_FACTORS.get(quantity, [""])))


def parse_unit(text: str) -> str | None:
    """Return the unit that matches all of the normalised `text`, or None."""
    text = text.strip("()[] ").removeprefix("in ")
    return next(
        (unit for unit, pattern in _UNIT_PATTERNS.items() if pattern.fullmatch(text)),
        SHORT_UNIT_SYMBOLS.get(text),
    )


def extract_unit(text: str) -> tuple[str, str]:
    """Split the normalised header `text` into its name and its unit, which is "" if absent."""
    symbol_match = re.search(r"[(\[] ?\S\S? ?[)\]]|(?<=temp )\S\S?$|(?<=temperature )\S\S?$|(?<= )g$", text)
    if symbol_match and (unit := parse_unit(symbol_match[0])) is not None:
        return text[: symbol_match.start()] + text[symbol_match.end() :], unit
    for unit, pattern in _UNIT_PATTERNS.items():
        if match := pattern.search(text):
            return f"{text[: match.start()]} {text[match.end() :]}", unit
    return text, ""
