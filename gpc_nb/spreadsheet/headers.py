"""Parse a header into candidate quantities, a unit and strength metadata."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from rapidfuzz.distance import OSA

from gpc_nb.data.schema import MASS_COLUMNS, NAOH_ALIASES, OXIDE_COLUMNS, QUANTITIES, TARGET
from gpc_nb.spreadsheet import keywords
from gpc_nb.spreadsheet.units import UNIT_FACTORS, extract_unit, get_standard_unit, parse_unit
from gpc_nb.text import normalize_text

#: Pseudo-quantity for a text column that describes curing, and may give both duration and temperature.
CURING_REGIME = "curing"
#: Headers with several meanings in the concrete literature, in order of decreasing likelihood.
AMBIGUOUS_HEADERS = {
    "fa": ("fly_ash_kg", "fine_aggregate_kg"),
    "sf": ("other_binder_kg", "slump_flow_mm"),
    NAOH_ALIASES: ("naoh_solution_kg", "naoh_solid_kg", "naoh_molarity"),
    "water|h2o": ("extra_water_kg", "total_water_kg", "water_kg"),
    "aggregate|agg": ("aggregate_kg", "coarse_aggregate_kg"),
    "sio2": ("sio2_pct", "silicate_sio2_pct"),
    "curing|cure": ("curing_time_h", "curing_temp_c", CURING_REGIME),
    "curing type|curing regime|curing condition|curing method|curing mode|curing scheme|regime": (
        CURING_REGIME,
    ),
}
#: Abbreviations that apply only to the numerator or denominator of a ratio.
RATIO_TERM_ALIASES = {
    "b|solid binder|cementitious|powder": ("binder_kg",),
    "aggregate|agg": ("aggregate_kg",),
    "a|l|al|solution": ("activator_kg",),
    "water|h2o": (),  # w/b is defined in too many ways
    NAOH_ALIASES: ("naoh_solution_kg",),
}
QUANTITY_BY_UNIT = {"M": "naoh_molarity", "days": "age_days", "°C": "curing_temp_c"}
#: Names used only if the file has no explicit strength header. `fck` is often the strength class.
WEAK_STRENGTH_NAMES = ("", "fck", "result")

_STOP_WORD_PATTERN = re.compile(
    r"\b(content|amount|mass|weight|wt|quantity|dosage|dose|of|the|at|in|by|used|initial|measured|actual"
    r"|natural|crushed|ssd|x\d)\b"
)
_FRACTION_PATTERN = re.compile(r"\b(ratio|fraction|share|proportion|replacement|substitution)\b")
_MEAN_PATTERN = re.compile(r"\b(average|avg|ave|mean)\b")
_DISPERSION_PATTERN = re.compile(
    r"\b(sd|s\.d|std|stdev|dev|deviation|cov|cv|error|variance|variation|range|min|max)\b|±"
)
_AGE_PATTERN = re.compile(
    r"(?<![\d.])(\d+(?:\.\d+)?) ?-? ?(?:th )?"
    r"((?:d[ií]as?|days?|jours?|tagen?|hari|hours?|hrs?|h|weeks?"
    r"|wks?|months?|years?|yrs?)(?![a-z])|d(?!e|[a-z]{1,3}\b)|天)"
    r"|\bday ?(\d+)\b"
)
_AGE_NAME_PATTERN = re.compile(
    r"(?<!demoulding )(?<!demolding )\b(age|âge|edad|idade|alter|umur|yaş)\b(?!.*(demo|load))"
    r"|龄期|材齢|재령|возраст"
)
_MOLARITY_PATTERN = re.compile(r"(?<![\d.])(\d+(?:\.\d+)?) ?m(?:olar)?\b")
_SHAPE_PATTERN = re.compile(r"\b(?:(cub)(?:es?|ic)|cyl(?:inders?|indrical)?)(?![a-z])")
_SIZE_PATTERN = re.compile(r"\d[\d.x×/ -]*mm\b")
_SPECIMEN_PATTERN = re.compile(r"\b(specimen|sample|trial|test|replicate|rep|no|s)(?= ?\.? ?\d)")
_PERCENT_OF_PATTERN = re.compile(
    r"(?:%|percent|pct) ?(?:by )?(?:mass |weight |wt\.? )?(?:of|by) (?:the )?([a-z][a-z0-9 ]*)"
)
_NOT_COMPRESSIVE_PATTERN = re.compile(
    r"tensi|flex|split|bond|shear|impact|predict|target"
    r"|design|modul|residual|loss|gain|grade|class|ratio|index"
    rf"|strain|load|specimen (size|type)|\bage\b|\bafter\b(?! *$| *\W)|{keywords.EXPOSURE_PATTERN.pattern}"
)


@dataclass(frozen=True)
class Header:
    """The result of parsing one header."""

    #: Candidate quantities.
    quantities: tuple[str, ...] = ()
    unit: str = ""
    #: Candidate denominators, if the header states a ratio or a fraction.
    denominators: tuple[str, ...] = ()
    is_fraction: bool = False
    #: Whether the header is exactly a schema column name, as in an exported mixes table.
    is_canonical: bool = False
    #: Whether the header matched only `WEAK_STRENGTH_NAMES`.
    is_weak_match: bool = False
    # The remaining fields apply to strength columns.
    age_days: float | None = None
    #: A number with no unit, as in `CS28` or `CS 2`: an age or a specimen number.
    unitless_number: int | None = None
    specimen: str = ""
    is_mean: bool = False
    naoh_molarity: float | None = None


def _tokenize_name(name: str) -> list[str]:
    """Split `name` into tokens, drop stop words, and make common plurals singular."""
    tokens = _STOP_WORD_PATTERN.sub(" ", re.sub(r"\W+", " ", name)).split()
    return [re.sub(r"^(aggregate|solid|flake|pellet|author|condition)s$", r"\1", token) for token in tokens]


def _build_name_index(quantities_by_spellings: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """Key each name by its joined tokens, in sorted and original order, to ignore spacing and word order."""
    pairs = [
        (_tokenize_name(name), quantities)
        for spellings, quantities in quantities_by_spellings.items()
        for name in spellings.split("|")
    ]
    return {
        "".join(order(tokens)): quantities
        for order in (sorted, list)
        for tokens, quantities in pairs
        if tokens
    }


_NAME_INDEX = _build_name_index(
    {
        f"{normalize_text(quantity.name)}|{quantity.aliases}": (column,)
        for column, quantity in QUANTITIES.items()
        if quantity.role != "ratio"
    }
    | AMBIGUOUS_HEADERS
)
_RATIO_TERM_INDEX = _build_name_index(RATIO_TERM_ALIASES)


def _lookup_quantities(name: str) -> tuple[str, ...]:
    """Return the quantities for `name`, allowing one edit from 6 characters and two from 12."""
    key = "".join(_tokenize_name(name))
    if exact_match := _NAME_INDEX.get(key) or _NAME_INDEX.get("".join(sorted(_tokenize_name(name)))):
        return exact_match
    if len(key) < 6 or key.endswith("kg"):
        return ()
    max_distance = 1 if len(key) < 12 else 2
    fuzzy_matches = {
        quantities
        for indexed_key, quantities in _NAME_INDEX.items()
        if indexed_key[0] == key[0]
        and len(indexed_key) >= 6
        and abs(len(indexed_key) - len(key)) <= 1
        and re.findall(r"\d", indexed_key) == re.findall(r"\d", key)
        and OSA.distance(indexed_key, key) <= max_distance
    }
    return fuzzy_matches.pop() if len(fuzzy_matches) == 1 else ()


def _lookup_masses(name: str) -> tuple[str, ...]:
    masses = tuple(column for column in _lookup_quantities(name) if column in MASS_COLUMNS)
    return _RATIO_TERM_INDEX.get("".join(_tokenize_name(name)), masses)


def _parse_ratio(name: str, is_fraction: bool) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the numerators and denominators of `SS/SH`, `Activator:Binder` or, if `is_fraction`, `SS SH`."""
    separators = re.finditer(r"[/:]| to | per " + (r"|[ -]" if is_fraction else ""), name)
    for separator in separators:
        numerators = _lookup_masses(name[: separator.start()])
        denominators = _lookup_masses(name[separator.end() :])
        is_inside_unit = re.search(r"\w ?[(\[][^)\]]*$", name[: separator.start()])  # as in "(g/L)"
        if numerators and denominators and not is_inside_unit:
            if "fly_ash_kg" in denominators and "coarse_aggregate_kg" not in numerators:
                denominators = ("fly_ash_kg",)  # only coarse aggregate is given per fine aggregate
            return numerators, denominators
    return (), ()


def _parse_strength_header(name: str, header: Header) -> Header:
    """Parse `name` as a compressive strength, with any numbers as its age or specimen number."""
    stem = re.sub(r"\d+", " ", _SPECIMEN_PATTERN.sub(" ", name))
    key = "".join(_tokenize_name(stem))
    search_text = keywords.normalize_header(stem)
    is_explicit_match = _lookup_quantities(stem) == (TARGET,) or bool(
        keywords.COMPRESSIVE_PATTERN.search(search_text)
    )
    is_weak_match = "strength" in search_text or (
        key in WEAK_STRENGTH_NAMES and bool(key or header.age_days or header.specimen or header.unit == "MPa")
    )
    is_other_property = _NOT_COMPRESSIVE_PATTERN.search(name) or keywords.is_material_property(search_text)
    if not (is_explicit_match or is_weak_match) or is_other_property:
        return Header(unit=header.unit, age_days=header.age_days)
    # A number with a unit, as in "60 °C", is neither an age nor a specimen number.
    numbers = [int(digits) for digits in re.findall(r"(?<![\d.])\d+(?![\d.]| ?[%°]| ?c\b)", name)]
    if len(numbers) == 2 and header.age_days is None:
        header = replace(header, age_days=numbers.pop(0))
    return replace(
        header,
        quantities=(TARGET,),
        unitless_number=numbers[-1] if numbers else None,
        is_weak_match=not is_explicit_match,
    )


@lru_cache(maxsize=4096)
def parse_header(text: str) -> Header:
    """Parse the header `text`, ignoring case, spacing, word order and minor misspellings."""
    text = normalize_text(text)
    snake_case_name = re.sub(r"\W+", "_", text)
    # "Water kg" may be any kind of water, so `water_kg` requires an exact match.
    if snake_case_name in QUANTITIES and (snake_case_name != "water_kg" or text == snake_case_name):
        return Header(
            (snake_case_name,), get_standard_unit(snake_case_name), is_canonical=text == snake_case_name
        )

    if (unit_match := re.fullmatch(r"(\w+_\w+) ?([(\[].*)", text)) and unit_match[1] in UNIT_FACTORS:
        return Header((unit_match[1],), parse_unit(unit_match[2]) or unit_match[2].strip("()[]-"))

    text = re.sub(r"(?<=\D)\.\d$", "", text.replace("_", " "))  # pandas adds a suffix to a duplicate header
    denominators: tuple[str, ...] = ()
    if (percent_match := _PERCENT_OF_PATTERN.search(text)) and (
        denominators := _lookup_masses(percent_match[1])
    ):
        remainder = f"{text[: percent_match.start()]} % {text[percent_match.end() :]}"
        if _tokenize_name(remainder):
            text = remainder
        else:
            denominators = ()  # in "% of slag", slag is the numerator
    age_match = _AGE_PATTERN.search(text)
    shape_match = _SHAPE_PATTERN.search(text)
    molarity_match = _MOLARITY_PATTERN.search(text)
    for pattern in (_AGE_PATTERN, _SIZE_PATTERN, _SHAPE_PATTERN, _MOLARITY_PATTERN):
        text = pattern.sub(" ", text)
    name, unit = extract_unit(text)
    age_days = None
    if age_match:
        age_unit = parse_unit(age_match[2] or "d") or "days"
        age_days = round(float(age_match[1] or age_match[3]) * UNIT_FACTORS["age_days"][age_unit], 6)
    header = Header(
        unit=unit,
        denominators=denominators,
        is_fraction=bool(_FRACTION_PATTERN.search(name)),
        age_days=age_days,
        naoh_molarity=float(molarity_match[1]) if molarity_match else None,
        specimen=("cube" if shape_match[1] else "cylinder") if shape_match else "",
        is_mean=bool(_MEAN_PATTERN.search(name)),
    )
    name = _MEAN_PATTERN.sub(" ", _FRACTION_PATTERN.sub(" ", name))
    if _DISPERSION_PATTERN.search(name):
        return Header(unit=unit)

    numerators, ratio_denominators = _parse_ratio(name, header.is_fraction)
    if numerators:
        return replace(header, quantities=numerators, denominators=ratio_denominators, is_fraction=True)
    if quantities := _lookup_quantities(name):
        return replace(header, quantities=quantities)
    if _tokenize_name(name) in ([], ["t"], ["test"], ["testing"]) and unit in QUANTITY_BY_UNIT:
        return replace(header, quantities=(QUANTITY_BY_UNIT[unit],))
    if _AGE_NAME_PATTERN.search(name) and unit in ("", *UNIT_FACTORS["age_days"]) and age_days is None:
        return replace(header, quantities=("age_days",))
    if bracket_match := re.fullmatch(r"(.+?)[(\[](.+?)[)\]](.*)", name):
        outer_quantities = _lookup_quantities(bracket_match[1] + bracket_match[3])
        inner_quantities = _lookup_quantities(bracket_match[2])
        common_quantities = tuple(column for column in outer_quantities if column in inner_quantities)
        if common_quantities:  # "Fly ash (FA)"
            return replace(header, quantities=common_quantities)
        if outer_quantities and outer_quantities != (TARGET,):
            # Text in brackets may be an unknown unit or another property, so no standard unit is assumed.
            return replace(header, quantities=outer_quantities, unit=unit or bracket_match[2].strip())
        if outer_quantities and re.fullmatch(r"\w{1,3}|.*/.*", bracket_match[2].strip()):
            header = replace(header, unit=unit or bracket_match[2].strip())
    return _parse_strength_header(name, header)


def parse_multirow_header(header_parts: Sequence[str]) -> Header:
    """Parse a header of several rows, such as `Curing`, `Time` and `h`.

    Leading `header_parts` are dropped until the remainder matches a quantity.
    """
    has_unit_row = len(header_parts) > 1 and parse_unit(normalize_text(header_parts[-1])) is not None
    if has_unit_row:
        header_parts = [*header_parts[:-1], f"({header_parts[-1].strip('()[]')})"]
    for start_index in range(len(header_parts) - has_unit_row):
        header = parse_header(" ".join(header_parts[start_index:]))
        group_heading = normalize_text(" ".join(header_parts[:start_index]))
        if not header.quantities:
            continue
        quantity = header.quantities[0]
        is_other_strength = (
            quantity == TARGET
            and group_heading
            and (header.is_weak_match or _NOT_COMPRESSIVE_PATTERN.search(group_heading))
        )
        if is_other_strength or (
            quantity in OXIDE_COLUMNS and re.search("silicate|liquid|solution|activator", group_heading)
        ):
            break
        group_unit = extract_unit(group_heading)[1]
        is_unit_compatible = group_unit in UNIT_FACTORS.get(quantity, {}) or (
            group_unit == "%" and quantity in MASS_COLUMNS
        )
        return (
            replace(header, unit=header.unit or group_unit)
            if is_unit_compatible and not header.is_fraction
            else header
        )
    joined_header = parse_header(" ".join(header_parts))
    return Header(unit=joined_header.unit, age_days=joined_header.age_days)
