"""The ingredients of a study, and the volumes and proportions that follow from their masses."""

import re
from collections.abc import Iterable, Mapping

import pandas as pd

from gpc_nb.data.chemistry import AIR_FRACTION, compute_activator_masses, compute_volumes
from gpc_nb.data.dataset import Provenance
from gpc_nb.data.groups import get_generic_inputs
from gpc_nb.data.inputs import list_inputs
from gpc_nb.data.schema import (
    BINDER_COLUMNS,
    MATERIAL_CLASSES,
    PROPORTION_COLUMNS,
    SILICATE_COLUMNS,
    TOTAL_COMPONENTS,
)
from gpc_nb.spreadsheet.units import extract_unit
from gpc_nb.strength.features import WATER_COLUMNS
from gpc_nb.text import normalize_text

#: The class of each ingredient that keeps the user's header. It is "" for an input that may be an ingredient.
type Ingredients = Mapping[str, str]
#: The molar mass of Na₂O divided by that of SiO₂.
NA2O_TO_SIO2_MOLAR_MASS = 61.98 / 60.08
#: Typical specific gravities, for an ingredient that `specific_gravities` omits.
GRAVITY_BY_CLASS = {
    "precursor": 2.5,
    "aggregate": 2.6,
    "activator": 1.4,
    "water": 1.0,
    "admixture": 1.1,
    "fibre": 2.6,
}
CEMENT_GRAVITY = 3.15
_CEMENT_PATTERN = r"\b(cement|opc)\b"
#: A bracketed unit without one of these is no amount of a material.
_AMOUNT_UNIT_PATTERN = r"kg|%|lb|oz|\bm?l\b|\bg\)"


def list_ingredients(mixes: pd.DataFrame) -> dict[str, str]:
    """List the inputs that keep their own header and that are, or may be, ingredients.

    :param mixes: The mixes table.
    :returns: The material class of each, or ``""`` if it has none and its unit does not rule out an amount.

    >>> import pandas as pd
    >>> from gpc_nb import load_mixes
    >>> table = pd.DataFrame({"Steel fibre (%)": [0, 1], "Mixing (rpm)": [60, 90], "CS (MPa)": [31, 36]})
    >>> list_ingredients(load_mixes(table))
    {'Steel fibre (%)': 'fibre'}
    """
    kinds = Provenance.from_table(mixes).kinds
    ingredients = {}
    for name in mixes[get_generic_inputs(mixes)].select_dtypes("number"):
        kind = kinds.get(name, "")
        units = re.findall(r"[(\[].*", name.lower())
        may_be_amount = not units or re.search(_AMOUNT_UNIT_PATTERN, units[0])
        is_counted = kind == "precursor" and "other_binder_kg" in list_inputs(mixes) and not is_mass(name)
        if (kind in MATERIAL_CLASSES and not is_counted) or (not kind and may_be_amount):
            ingredients[name] = kind
    return ingredients


def is_mass(header: str) -> bool:
    """Return whether an ingredient is in kg/m³, as one with no unit is in a table of masses."""
    unit = extract_unit(normalize_text(header))[1]
    return unit in ("kg/m3", "kg") or not (unit or re.search(r"[(\[/]|ratio", header.lower()))


def is_cement(header: str) -> bool:
    """Return whether an ingredient is a mass of Portland cement."""
    return is_mass(header) and bool(re.search(_CEMENT_PATTERN, header.lower()))


def list_masses(ingredients: Ingredients, *material_classes: str) -> list[str]:
    """Return the ingredients that are in kg/m³ and have one of `material_classes`, by default any class."""
    material_classes = material_classes or MATERIAL_CLASSES
    return [name for name, kind in ingredients.items() if kind in material_classes and is_mass(name)]


def list_aggregates(ingredients: Ingredients) -> list[str]:
    """Return the schema's aggregates and the user's."""
    return [*TOTAL_COMPONENTS["aggregate_kg"], *list_masses(ingredients, "aggregate")]


def has_known_volumes(columns: Iterable[str], ingredients: Ingredients) -> bool:
    """Return whether `columns` include an aggregate, and every ingredient has a class that gives a volume."""
    return "" not in ingredients.values() and not set(columns).isdisjoint(list_aggregates(ingredients))


def fill_masses(mixes: pd.DataFrame) -> pd.DataFrame:
    """Return `mixes` with 0 in each of the schema's masses that it lacks."""
    columns = [*PROPORTION_COLUMNS, "other_binder_kg", *WATER_COLUMNS, *SILICATE_COLUMNS]
    return mixes.assign(**{name: 0.0 for name in columns if name not in mixes})


def compute_proportions(
    mixes: pd.DataFrame, gravities: Mapping[str, float], ingredients: Ingredients
) -> pd.DataFrame:
    """Return each mix's slag content, paste volume (excluding air), yield, total water and activator ratios.

    `mixes` has only independent inputs, so that no mass is also part of another column.
    """
    mixes = fill_masses(mixes)
    binder_kg = mixes[[*BINDER_COLUMNS, *list_masses(ingredients, "precursor")]].sum(axis=1)
    activator_kg = compute_activator_masses(mixes)
    added_water_kg = mixes[["extra_water_kg", "water_kg", *list_masses(ingredients, "water")]].sum(axis=1)
    water_kg = mixes.total_water_kg.where(mixes.total_water_kg > 0, activator_kg["water"] + added_water_kg)
    volumes = compute_volumes(mixes, gravities)
    unlisted_water_litres = water_kg - activator_kg["water"] - added_water_kg + mixes.water_kg
    solid_and_liquid_litres = volumes.sum(axis=1) + unlisted_water_litres
    columns = {
        "slag_pct": 100 * mixes.slag_kg / binder_kg,
        "paste_litres": solid_and_liquid_litres - volumes[list_aggregates(ingredients)].sum(axis=1),
        "total_water_kg": water_kg,
        "water_to_solids": water_kg / (binder_kg + activator_kg["solids"]),
        "alkali_dose_pct": 100 * activator_kg["na2o"] / binder_kg,
        "activator_modulus": NA2O_TO_SIO2_MOLAR_MASS * activator_kg["sio2"] / activator_kg["na2o"],
        "yield_litres": solid_and_liquid_litres / (1 - AIR_FRACTION),
    }
    return pd.DataFrame(columns)
