"""CO₂ emissions and cost per cubic metre of concrete."""

from collections.abc import Iterable, Mapping

import pandas as pd

from gpc_nb.data.chemistry import add_derived_columns
from gpc_nb.data.schema import CURING_COLUMNS, SILICATE_COLUMNS, TOTAL_COMPONENTS
from gpc_nb.errors import InputError
from gpc_nb.strength.imputation import DEFAULT_CURING_TIME_H
from gpc_nb.text import check_names

#: Curing at or below this temperature counts as ambient curing. BAM's factors count only heat above it.
MAX_AMBIENT_TEMP_C = 25
#: Emission factors in kg of CO₂ per unit, excluding transport: BAM's values, after Alsalman et al. 2021.
#: The unit of `oven_degree_days` is one day at one degree above 25 °C, for one cubic metre.
CO2_FACTORS = {
    "fly_ash_kg": 0.004,
    "slag_kg": 0.052,
    "cement_kg": 0.84,
    "coarse_aggregate_kg": 0.0048,
    "fine_aggregate_kg": 0.0048,
    "silicate_solids_kg": 1.222,
    "naoh_solid_kg": 1.915,
    "superplasticiser_kg": 1.88,
    "water_kg": 0.0,
    "oven_degree_days": 0.6417,
}
#: A factor or price applies either to the silicate's solids or to the whole solution, never to both.
SILICATE_SOLIDS_ITEM = "silicate_solids_kg"
SILICATE_SOLUTION_ITEM = "sodium_silicate_kg"
#: The last items have no default factor, because their material or concentration is unknown.
INVENTORY_ITEMS = [
    *CO2_FACTORS,
    SILICATE_SOLUTION_ITEM,
    "naoh_solution_kg",
    "other_binder_kg",
    *TOTAL_COMPONENTS,
]
#: Published factors that differ from `CO2_FACTORS`, for a sensitivity analysis. The keys enter CSV headers.
ALTERNATIVE_CO2_FACTORS = {
    "BAM's 0.36 for the silicate solution, whatever its solids": {SILICATE_SOLUTION_ITEM: 0.36}
}
PORTLAND_MIX_COLUMNS = [
    "cement_kg",
    "fly_ash_kg",
    "slag_kg",
    "coarse_aggregate_kg",
    "fine_aggregate_kg",
    "water_kg",
    "superplasticiser_kg",
    *CURING_COLUMNS,
]


def merge_factors(factors: Mapping[str, float], overrides: Mapping[str, float]) -> dict[str, float]:
    """Override some emission factors.

    :param factors: Factors by inventory item.
    :param overrides: Replacement factors. One for the silicate, as solids or as solution, replaces both.
    :returns: The merged factors.

    >>> merge_factors({"slag_kg": 0.052, "silicate_solids_kg": 1.222}, {"sodium_silicate_kg": 0.36})
    {'slag_kg': 0.052, 'sodium_silicate_kg': 0.36}
    """
    silicate_items = {SILICATE_SOLUTION_ITEM, SILICATE_SOLIDS_ITEM}
    superseded_items = silicate_items if silicate_items & set(overrides) else set()
    return {item: factor for item, factor in factors.items() if item not in superseded_items} | dict(
        overrides
    )


def compute_inventory(mixes: pd.DataFrame, ingredients: Iterable[str] = ()) -> pd.DataFrame:
    """Return the quantity of each of `INVENTORY_ITEMS` and `ingredients` per cubic metre, for each mix."""
    items = [*INVENTORY_ITEMS, *ingredients]
    columns = list(dict.fromkeys([*items, *CURING_COLUMNS, *SILICATE_COLUMNS, "total_water_kg"]))
    mixes = add_derived_columns(mixes).reindex(columns=columns)
    curing_time_h = mixes.curing_time_h.fillna(DEFAULT_CURING_TIME_H)
    quantities = {
        "oven_degree_days": (mixes.curing_temp_c - MAX_AMBIENT_TEMP_C).clip(lower=0) * curing_time_h / 24,
        SILICATE_SOLIDS_ITEM: mixes.sodium_silicate_kg * mixes[SILICATE_COLUMNS].sum(axis=1) / 100,
        # With a molarity, the solution is counted as its solids and its water.
        "naoh_solution_kg": mixes.naoh_solution_kg.where(mixes.naoh_solid_kg.isna()),
        "water_kg": mixes.water_kg.fillna(mixes.total_water_kg),
    }
    return mixes.assign(**quantities)[items].fillna(0)


def _find_unrated_quantities(inventory: pd.DataFrame, rates: Mapping[str, float]) -> pd.DataFrame:
    """Return the columns of `inventory`, other than water, that `rates` do not cover."""
    ignored_item = SILICATE_SOLUTION_ITEM if SILICATE_SOLIDS_ITEM in rates else SILICATE_SOLIDS_ITEM
    return inventory.drop(columns=list({*rates, "water_kg", ignored_item}))


def compute_weighted_total(
    mixes: pd.DataFrame, rates: Mapping[str, float], ingredients: Iterable[str] = ()
) -> pd.Series:
    """Return each mix's inventory weighted by CO₂ factors or prices, or NaN if it uses an unrated item."""
    inventory = compute_inventory(mixes, ingredients)
    is_incomplete = _find_unrated_quantities(inventory, rates).any(axis=1)
    return (inventory[list(rates)] @ pd.Series(rates)).mask(is_incomplete)


def find_missing_rates(
    mixes: pd.DataFrame, rates: Mapping[str, float], ingredients: Iterable[str]
) -> list[str]:
    """Return the items, other than water, that `mixes` use and that are not in `rates`."""
    is_used = _find_unrated_quantities(compute_inventory(mixes, ingredients), rates).any()
    return list(is_used.index[is_used])


def make_portland_mix(mix: Mapping[str, float]) -> pd.DataFrame:
    """Convert a `portland_mix` mapping to a table, as the reference for CO₂ and cost.

    :param mix: Masses in kg/m³ and any heat curing, by column name. `cement_kg` is required.
    :returns: A table of one row.

    >>> make_portland_mix({"cement_kg": 400, "water_kg": 170})
       cement_kg  water_kg
    0      400.0     170.0
    """
    check_names(mix, PORTLAND_MIX_COLUMNS, "the columns of portland_mix")
    if "cement_kg" not in mix:
        raise InputError(f"portland_mix must include cement_kg, but its columns are {list(mix)}.")
    return pd.DataFrame([mix], dtype=float)
