"""The quantities of the mixes table, which has one row for each result and masses per cubic metre.

The spreadsheet reader, validation, result tables and documentation all use `QUANTITIES`.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

type Role = Literal[
    "text",
    "binder",
    "ingredient",
    "curing",
    "storage",
    "test",
    "oxide",
    "silicate",
    "total",
    "ratio",
    "derived",
    "measured",
    "result",
]
MASS_UNIT = "kg/m³"
#: The maximum temperature of a drying oven. Higher values indicate fire tests, which are not modelled.
MAX_CURING_TEMP_C = 300


@dataclass(frozen=True)
class Quantity:
    """One column of the mixes table."""

    #: The name in workbook headers. `labels.DISPLAY_NAMES` overrides it for display.
    name: str
    unit: str
    role: Role
    #: The plausible range of its non-zero values, which is wider than the range in the literature.
    plausible_range: tuple[float, float] = (-math.inf, math.inf)
    #: Alternative headers, separated by `|`.
    aliases: str = ""
    is_zero_if_blank: bool = False
    #: A phrase that names the columns from which it is derived.
    derived_from: str = ""
    #: For a ratio, the numerator and denominator columns.
    ratio_of: tuple[str, str] | None = None

    @property
    def max_valid_value(self) -> float:
        """Return the largest valid value: 1.5 times the plausible maximum, except for °C and %."""
        if self.unit == "°C":
            return MAX_CURING_TEMP_C
        return 100 if self.unit == "%" else 1.5 * self.plausible_range[1]

    @property
    def label(self) -> str:
        """Return the workbook header: the name with its unit."""
        return f"{self.name} ({self.unit})" if self.unit else self.name


def _combine_aliases(prefixes: str, suffixes: str) -> str:
    """Return every combination of a prefix and a suffix. All three lists are separated by `|`."""
    return "|".join(f"{prefix} {suffix}" for prefix in prefixes.split("|") for suffix in suffixes.split("|"))


NAOH_ALIASES = "naoh|sh|sodium hydroxide|caustic soda"
_SILICATE_ALIASES = "na2sio3|ss|sodium silicate|silicate|water glass|wg"
_SILICATE_PREFIXES = f"{_SILICATE_ALIASES}|{_combine_aliases(_SILICATE_ALIASES, 'solution')}"
_OXIDE_PREFIXES = "|fly ash|ash|fa|binder"
_LIQUID_ALIASES = "activator|activating solution|alkaline|alkali|liquid|" + _combine_aliases(
    "alkali|alkaline", "activator|liquid"
)
_ACTIVATOR_ALIASES = (
    f"{_LIQUID_ALIASES}|aa|aas|aal|{_combine_aliases(f'{_LIQUID_ALIASES}|al|aa|aas|aal', 'solution')}"
)
_MOLARITY_SUFFIXES = "molarity|concentration|conc|solution concentration|solution molarity"
_AGGREGATE_ALIASES = "aggregate|agg|total aggregate"

QUANTITIES = {
    "source": Quantity(
        "Source",
        "",
        "text",
        aliases="laboratory|lab|reference|ref|author|study|ash source|fly ash source",
    ),
    "fly_ash_kg": Quantity(
        "Fly ash",
        MASS_UNIT,
        "binder",
        plausible_range=(15, 900),
        aliases="pfa|ash|class f fly ash|class c fly ash|fly ash class f|fly ash class c"
        "|fly ash f|low calcium fly ash",
    ),
    "slag_kg": Quantity(
        "Slag",
        MASS_UNIT,
        "binder",
        plausible_range=(5, 900),
        aliases="ggbs|ggbfs|gbfs|bfs|blast furnace slag|ground granulated blast furnace slag",
        is_zero_if_blank=True,
    ),
    "other_binder_kg": Quantity(
        "Other binder",
        MASS_UNIT,
        "binder",
        plausible_range=(1, 900),
        aliases="cement|opc|metakaolin|silica fume|other scm|portland cement|mk|kaolin|micro silica"
        "|rice husk ash|rha|pofa|red mud|bottom ash|alccofine|glass powder|nano silica|lime",
        is_zero_if_blank=True,
    ),
    "coarse_aggregate_kg": Quantity(
        "Coarse aggregate",
        MASS_UNIT,
        "ingredient",
        plausible_range=(200, 2200),
        aliases="gravel|stone|ca|coarse agg|coarse|c agg|aggregate coarse",
    ),
    "fine_aggregate_kg": Quantity(
        "Fine aggregate",
        MASS_UNIT,
        "ingredient",
        plausible_range=(200, 1900),
        aliases="sand|fine agg|fine|f agg|river sand|m sand|aggregate fine",
    ),
    "sodium_silicate_kg": Quantity(
        "Silicate solution",
        MASS_UNIT,
        "ingredient",
        plausible_range=(10, 450),
        aliases=f"{_SILICATE_ALIASES}|{_combine_aliases(_SILICATE_ALIASES, 'solution|sol|liquid')}",
    ),
    "naoh_solution_kg": Quantity(
        "NaOH solution",
        MASS_UNIT,
        "ingredient",
        plausible_range=(5, 400),
        aliases=_combine_aliases(NAOH_ALIASES, "solution|sol|soln|liquid"),
    ),
    "naoh_molarity": Quantity(
        "NaOH concentration",
        "M",
        "ingredient",
        plausible_range=(1, 20),
        aliases="molarity|concentration|conc|cm|molar concentration"
        f"|{_combine_aliases(NAOH_ALIASES, _MOLARITY_SUFFIXES)}"
        f"|{_combine_aliases('molarity|concentration|conc', NAOH_ALIASES)}",
    ),
    "extra_water_kg": Quantity(
        "Extra water",
        MASS_UNIT,
        "ingredient",
        plausible_range=(0.5, 300),
        aliases="added water|additional water|ew|extra h2o|water added|water extra",
        is_zero_if_blank=True,
    ),
    "superplasticiser_kg": Quantity(
        "Superplasticiser",
        MASS_UNIT,
        "ingredient",
        plausible_range=(0.1, 60),
        aliases="sp|superplasticizer|plasticiser|plasticizer|hrwr|hrwra|admixture",
        is_zero_if_blank=True,
    ),
    "curing_time_h": Quantity(
        "Curing time",
        "h",
        "curing",
        plausible_range=(0.25, 2200),
        aliases="curing period|oven time|curing duration|cure time|time|duration|heat curing time"
        "|oven curing time|heat curing duration|heat curing period|heating time|time curing",
    ),
    "curing_temp_c": Quantity(
        "Curing temperature",
        "°C",
        "curing",
        plausible_range=(5, 130),
        aliases="temperature|oven temperature|curing temp|cure temp|temp|oven temp"
        "|heat curing temperature|oven curing temperature|temperature curing",
    ),
    "rest_time_h": Quantity(
        "Rest before the oven",
        "h",
        "storage",
        plausible_range=(0.1, 240),
        aliases="rest|delay|"
        + _combine_aliases("rest|resting|delay|precuring|pre curing", "time|period|duration"),
    ),
    "storage_temp_c": Quantity(
        "Storage temperature",
        "°C",
        "storage",
        plausible_range=(1, 60),
        aliases=_combine_aliases(
            "storage|room|ambient|final curing|post curing|laboratory|lab", "temperature|temp"
        ),
    ),
    "age_days": Quantity(
        "Age",
        "days",
        "test",
        plausible_range=(0.1, 3650),
        aliases="test age|testing age|curing age|age test|age testing|specimen age|sample age|concrete age",
    ),
    "specimen": Quantity(
        "Specimen",
        "",
        "text",
        aliases="shape|mould|specimen type|specimen shape|sample type|mold|type specimen",
    ),
    "sio2_pct": Quantity(
        "SiO₂", "%", "oxide", plausible_range=(5, 98), aliases=_combine_aliases(_OXIDE_PREFIXES, "sio2")
    ),
    "al2o3_pct": Quantity(
        "Al₂O₃", "%", "oxide", plausible_range=(1, 60), aliases=_combine_aliases(_OXIDE_PREFIXES, "al2o3")
    ),
    "fe2o3_pct": Quantity(
        "Fe₂O₃", "%", "oxide", plausible_range=(0.01, 85), aliases=_combine_aliases(_OXIDE_PREFIXES, "fe2o3")
    ),
    "cao_pct": Quantity(
        "CaO", "%", "oxide", plausible_range=(0.2, 85), aliases=_combine_aliases(_OXIDE_PREFIXES, "cao")
    ),
    "silicate_sio2_pct": Quantity(
        "Silicate SiO₂",
        "%",
        "silicate",
        plausible_range=(15, 40),
        aliases=f"sio2 dry|{_combine_aliases(_SILICATE_PREFIXES, 'sio2')}",
    ),
    "silicate_na2o_pct": Quantity(
        "Silicate Na₂O",
        "%",
        "silicate",
        plausible_range=(6, 22),
        aliases=f"na2o dry|{_combine_aliases(_SILICATE_PREFIXES, 'na2o')}",
    ),
    "silicate_modulus": Quantity(
        "Silicate modulus",
        "",
        "silicate",
        plausible_range=(0.8, 4),
        aliases=_combine_aliases(_SILICATE_PREFIXES, "modulus|ms|sio2 na2o"),
    ),
    "silicate_solids_pct": Quantity(
        "Silicate solids",
        "%",
        "silicate",
        plausible_range=(25, 65),
        aliases=_combine_aliases(_SILICATE_PREFIXES, "solid"),
    ),
    "silicate_water_pct": Quantity(
        "Silicate water",
        "%",
        "silicate",
        plausible_range=(35, 75),
        aliases=_combine_aliases(_SILICATE_PREFIXES, "h2o|water"),
    ),
    "binder_kg": Quantity(
        "Binder",
        MASS_UNIT,
        "total",
        plausible_range=(150, 1400),
        aliases="total binder|precursor|total precursor",
    ),
    "aggregate_kg": Quantity(
        "All aggregate", MASS_UNIT, "total", plausible_range=(600, 3000), aliases=_AGGREGATE_ALIASES
    ),
    "activator_kg": Quantity(
        "Activator", MASS_UNIT, "total", plausible_range=(40, 600), aliases=_ACTIVATOR_ALIASES
    ),
    "silicate_to_naoh": Quantity(
        "Silicate / NaOH",
        "",
        "ratio",
        plausible_range=(0.1, 20),
        ratio_of=("sodium_silicate_kg", "naoh_solution_kg"),
    ),
    "naoh_to_silicate": Quantity(
        "NaOH / silicate",
        "",
        "ratio",
        plausible_range=(0.05, 10),
        ratio_of=("naoh_solution_kg", "sodium_silicate_kg"),
        derived_from="naoh_solution_kg and sodium_silicate_kg",
    ),
    "fly_ash_to_aggregate": Quantity(
        "Fly ash / aggregate",
        "",
        "ratio",
        plausible_range=(0.05, 1.5),
        ratio_of=("fly_ash_kg", "aggregate_kg"),
        derived_from="fly_ash_kg, coarse_aggregate_kg and fine_aggregate_kg",
    ),
    "activator_to_fly_ash": Quantity(
        "Activator / fly ash",
        "",
        "ratio",
        plausible_range=(0.05, 1.5),
        ratio_of=("activator_kg", "fly_ash_kg"),
        derived_from="fly_ash_kg, naoh_solution_kg and sodium_silicate_kg",
    ),
    "slag_pct": Quantity("Slag in the binder", "%", "ratio", plausible_range=(1, 100)),
    "other_binder_pct": Quantity("Other binder in the binder", "%", "ratio", plausible_range=(1, 100)),
    "naoh_solid_kg": Quantity(
        "Solid NaOH",
        MASS_UNIT,
        "derived",
        plausible_range=(1, 150),
        aliases=f"{_combine_aliases(NAOH_ALIASES, 'solid|dry|flake|pellet')}"
        f"|{_combine_aliases('solid|dry', NAOH_ALIASES)}",
        derived_from="naoh_solution_kg and naoh_molarity",
    ),
    "water_kg": Quantity(
        "Water",
        MASS_UNIT,
        "derived",
        plausible_range=(3, 400),
        derived_from="naoh_solution_kg, naoh_molarity and any extra_water_kg",
    ),
    "total_water_kg": Quantity(
        "Total water",
        MASS_UNIT,
        "derived",
        plausible_range=(40, 600),
        aliases="total h2o|effective water|water eff",
    ),
    "slump_mm": Quantity(
        "Slump", "mm", "measured", plausible_range=(25, 300), aliases="slump value|slump test|workability"
    ),
    "slump_flow_mm": Quantity("Slump flow", "mm", "measured", plausible_range=(300, 900)),
    "strength_mpa": Quantity(
        "Strength",
        "MPa",
        "result",
        plausible_range=(1, 160),
        aliases="compressive strength|compression|cs|ucs|fc|fcu|fcm|comp strength|comp str"
        "|compression strength|compressive"
        "|concrete compressive strength|unconfined compressive strength|compressive strength fc",
    ),
}
#: Quantities that are computed for a model or a mix design, and are never read from a file.
_COMPUTED_QUANTITIES = {
    "binder_to_aggregate": Quantity(
        "Binder / aggregate", "", "ratio", derived_from="the complete mix proportions"
    ),
    "activator_to_binder": Quantity(
        "Activator / binder", "", "ratio", derived_from="the complete mix proportions"
    ),
    "paste_litres": Quantity("Paste", "L/m³", "derived"),
    "yield_litres": Quantity("Yield, with 2% air", "L", "derived"),
    "water_to_solids": Quantity("Water / solids", "", "ratio"),
    "alkali_dose_pct": Quantity("Na₂O dose", "% of binder", "ratio"),
    "activator_modulus": Quantity("Activator modulus", "", "ratio"),
}
ALL_QUANTITIES = QUANTITIES | _COMPUTED_QUANTITIES
#: The columns that chapters 10 and 11 add to a mix. A file returned with test results still has them.
MODEL_OUTPUT_COLUMNS = [
    "lower_mpa",
    "upper_mpa",
    "new_ash",
    "outside",
    "nearest_rows",
    "paste_litres",
    "yield_litres",
    "water_to_solids",
    "alkali_dose_pct",
    "activator_modulus",
    "distance",
    "probability",
    "early_chance",
    "slump_chance",
    "whole_chance",
    "chosen_as",
    "meets_the_brief",
]


def get_column_role(column: str) -> str:
    """Return which of `ROLES` a column of the schema has."""
    if column == "source":
        return "group"
    return "response" if column in get_columns_with_role("measured", "result") else "input"


def get_columns_with_role(*roles: Role) -> list[str]:
    """Return the columns that have one of `roles`, in the order of `QUANTITIES`."""
    return [column for column, quantity in QUANTITIES.items() if quantity.role in roles]


#: What a column is for, in the order of the mixes table's columns.
ROLES = ("group", "input", "response", "label")
#: The classes of an ingredient that keeps its own name and column.
MATERIAL_CLASSES = ("precursor", "aggregate", "activator", "water", "admixture", "fibre")
#: The kind of an input that describes an attack on the hardened specimen, such as days in acid.
EXPOSURE = "exposure"
TARGET = "strength_mpa"
TEXT_COLUMNS = get_columns_with_role("text")
BINDER_COLUMNS = get_columns_with_role("binder")
CURING_COLUMNS = get_columns_with_role("curing")
OXIDE_COLUMNS = get_columns_with_role("oxide")
STORAGE_COLUMNS = get_columns_with_role("storage")
SILICATE_COLUMNS = ["silicate_sio2_pct", "silicate_na2o_pct"]
MASS_COLUMNS = [column for column, quantity in QUANTITIES.items() if quantity.unit == MASS_UNIT]
#: The totals that a file may contain, and their components.
TOTAL_COMPONENTS = {
    "binder_kg": BINDER_COLUMNS,
    "aggregate_kg": ["coarse_aggregate_kg", "fine_aggregate_kg"],
    "activator_kg": ["sodium_silicate_kg", "naoh_solution_kg"],
}
NUMERIC_COLUMNS = [column for column in QUANTITIES if column not in TEXT_COLUMNS]
#: The design variables. `other_binder_kg` is excluded, because its material is unknown.
PROPORTION_COLUMNS = [
    column for column in get_columns_with_role("binder", "ingredient") if column != "other_binder_kg"
]
ZERO_IF_BLANK_COLUMNS = [column for column, quantity in QUANTITIES.items() if quantity.is_zero_if_blank]
#: The columns that complete mix proportions require, in addition to at least one binder.
REQUIRED_COLUMNS = [
    column for column in get_columns_with_role("ingredient") if column not in ZERO_IF_BLANK_COLUMNS
]
RATIO_COLUMNS = ["naoh_to_silicate", "fly_ash_to_aggregate", "activator_to_fly_ash"]
RESNET_INPUTS = [*RATIO_COLUMNS, "naoh_molarity", *CURING_COLUMNS]
ANFIS_INPUTS = ["fly_ash_kg", "sodium_silicate_kg", "naoh_solid_kg", "water_kg"]


def sort_columns(columns: Iterable[str]) -> list[str]:
    """Return the schema's columns in the order of `QUANTITIES`, followed by the user-defined columns."""
    columns = list(columns)
    return [name for name in QUANTITIES if name in columns] + [
        name for name in columns if name not in QUANTITIES
    ]
