"""Batch masses for a trial batch, corrected for aggregate moisture and NaOH purity."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gpc_nb.data.chemistry import AMBIENT_TEMP_C, compute_activator_masses
from gpc_nb.data.labels import get_axis_label
from gpc_nb.data.schema import CURING_COLUMNS, ZERO_IF_BLANK_COLUMNS
from gpc_nb.design.materials import Ingredients, list_masses
from gpc_nb.design.space import DesignSpace
from gpc_nb.errors import InputError
from gpc_nb.text import check_names, format_truncated_list


def _compute_added_water_kg(mixes: Any) -> Any:
    """Return the water that is weighed on its own. `mixes` is a table of inputs, or one row of it."""
    if "total_water_kg" not in mixes:
        return mixes.get("extra_water_kg", 0) + mixes.get("water_kg", 0)
    return np.maximum(mixes["total_water_kg"] - compute_activator_masses(mixes)["water"], 0)


def compute_moisture_kg(mixes: Any, coarse_pct: float, fine_pct: float) -> Any:
    """Return the free water in the aggregate, in kg/m³. `mixes` is a mixes table or one row of it."""
    return (
        mixes.get("coarse_aggregate_kg", 0) * coarse_pct + mixes.get("fine_aggregate_kg", 0) * fine_pct
    ) / 100


def compute_adjustable_water_kg(mixes: Any) -> Any:
    """Return the mixing water that aggregate moisture can replace, in kg/m³.

    This is the added water plus the NaOH solution's water, less an equal mass to dissolve the NaOH solids.
    """
    solids_kg = compute_activator_masses(mixes)["naoh"]
    solution_water_kg = np.maximum(mixes.get("naoh_solution_kg", 0) - 2 * solids_kg, 0) * (solids_kg > 0)
    return _compute_added_water_kg(mixes) + solution_water_kg


def limit_moisture(mix: pd.Series, coarse_pct: float, fine_pct: float) -> tuple[float, float]:
    """Return `coarse_pct` and `fine_pct`, reduced if their free water exceeds the adjustable water of `mix`.

    Positive moisture contents are scaled by one factor and rounded down to 0.1%.
    """
    free_water_kg = compute_moisture_kg(mix, max(coarse_pct, 0), max(fine_pct, 0))
    absorbed_water_kg = -compute_moisture_kg(mix, min(coarse_pct, 0), min(fine_pct, 0))
    capacity_kg = compute_adjustable_water_kg(mix) + absorbed_water_kg
    fraction = capacity_kg / free_water_kg if free_water_kg else 1
    if fraction >= 1:
        return coarse_pct, fine_pct
    limited_coarse_pct, limited_fine_pct = (
        min(pct, np.floor(10 * fraction * pct) / 10) if pct > 0 else pct for pct in (coarse_pct, fine_pct)
    )
    return float(limited_coarse_pct), float(limited_fine_pct)


def compute_batch_masses(
    mix: pd.Series,
    batch_litres: float,
    coarse_moisture_pct: float = 0,
    fine_moisture_pct: float = 0,
    flake_purity_pct: float = 100,
    ingredients: Ingredients | None = None,
) -> pd.DataFrame:
    """Return the masses for `batch_litres` of the inputs `mix`, at the moisture contents of `limit_moisture`.

    Moisture is free water, in % of the saturated surface-dry mass: negative for aggregate that will absorb.
    It is subtracted from the added water first, and then from the water that dissolves the NaOH solids.
    """
    coarse_pct, fine_pct = limit_moisture(mix, coarse_moisture_pct, fine_moisture_pct)
    water_kg = _compute_added_water_kg(mix)
    net_water_kg = water_kg - compute_moisture_kg(mix, coarse_pct, fine_pct)
    flakes_kg = float(compute_activator_masses(mix)["naoh"]) * 100 / flake_purity_pct
    solution_kg = mix.get("naoh_solution_kg", 0)

    def list_rows(schema_columns: list[str], *material_classes: str) -> list[tuple[str, float, float]]:
        labels = {name: get_axis_label(name).removesuffix(" (kg/m³)") for name in schema_columns}
        labels |= {name: name for name in list_masses(ingredients or {}, *material_classes)}
        return [(label, mix.get(name, 0), 0) for name, label in labels.items()]

    rows = [
        *list_rows(["fly_ash_kg", "slag_kg", "other_binder_kg", "binder_kg"], "precursor"),
        ("Coarse aggregate", mix.get("coarse_aggregate_kg", 0), compute_moisture_kg(mix, coarse_pct, 0)),
        ("Fine aggregate", mix.get("fine_aggregate_kg", 0), compute_moisture_kg(mix, 0, fine_pct)),
        *list_rows(["aggregate_kg"], "aggregate"),
        *list_rows(["sodium_silicate_kg", "activator_kg", "naoh_solid_kg"], "activator"),
        ("NaOH flakes", flakes_kg, 0),
        (
            "Water for the flakes" if flakes_kg else "NaOH solution",
            solution_kg - flakes_kg,
            min(net_water_kg, 0),
        ),
        (
            "Extra water" if solution_kg else "Water",
            water_kg,
            max(net_water_kg, 0) - water_kg,
        ),
        *list_rows(["superplasticiser_kg"], "water", "admixture", "fibre"),
    ]
    masses = pd.DataFrame(rows, columns=["material", "design_kg", "moisture_kg"]).astype(
        {"design_kg": float, "moisture_kg": float}
    )
    masses["weigh_kg"] = (masses.design_kg + masses.moisture_kg) * batch_litres / 1000
    return masses[(masses.design_kg > 0) | (masses.weigh_kg > 0)].reset_index(drop=True)


def parse_batch_mix(mix: Mapping[str, float | str], space: DesignSpace) -> pd.DataFrame:
    """Convert a `batch_mix` mapping to a candidate.

    :param mix: The inputs, by column name. Without curing columns, the mix is ambient cured. An omitted
        binder, water or admixture is absent, and any other input that the tested mixes hold constant is kept.
    :param space: The design space.
    :returns: One row, labelled `Your mix`, with the columns of `DesignSpace.add_context`.

    >>> from gpc_nb import load_mixes
    >>> from gpc_nb.design import DesignSpace, MixSpecification
    >>> space = DesignSpace(load_mixes("demo"), MixSpecification(required_mpa=30))
    >>> mix = {"fly_ash_kg": 400, "coarse_aggregate_kg": 1200, "fine_aggregate_kg": 650,
    ...        "sodium_silicate_kg": 100, "naoh_solution_kg": 50, "naoh_molarity": 10}
    >>> parse_batch_mix(mix, space)[["fly_ash_kg", "slag_kg", "curing_time_h"]].iloc[0].to_dict()
    {'fly_ash_kg': 400.0, 'slag_kg': 0.0, 'curing_time_h': 0.0}
    """
    check_names(mix, space.variables, "the columns of batch_mix")
    curing = {name: mix[name] for name in CURING_COLUMNS if name in mix}
    if len(curing) == 1 and set(CURING_COLUMNS) <= set(space.variables) and mix.get("curing_time_h") != 0:
        raise InputError(
            "batch_mix must have both curing_time_h and curing_temp_c, or neither for ambient curing, "
            f"not only {curing}."
        )
    tested_mixes = space.tested_mixes[space.variables]
    optional_columns = ["fly_ash_kg", *ZERO_IF_BLANK_COLUMNS, "curing_time_h"]
    optional_columns += list_masses(space.specification.ingredients, "precursor", "admixture", "fibre")
    values = tested_mixes.loc[:, tested_mixes.nunique() == 1].iloc[0].to_dict()
    values |= dict.fromkeys(optional_columns, 0.0) | {"curing_temp_c": AMBIENT_TEMP_C} | dict(mix)
    if missing_columns := [name for name in space.variables if name not in values]:
        raise InputError(f"batch_mix lacks required columns: {format_truncated_list(missing_columns)}.")
    table = pd.DataFrame([values], pd.Index(["Your mix"], name="mix"))[space.variables]
    if text_columns := [name for name in space.numeric_variables if isinstance(values[name], str)]:
        raise InputError(
            f"In batch_mix, these values must be numbers: {format_truncated_list(text_columns)}."
        )
    return space.add_context(table.astype(dict.fromkeys(space.numeric_variables, float)))


def get_proposed_mix(batch_mix: int | str | None, mixes: pd.DataFrame) -> pd.Series:
    """Look up one proposed mix by its label or number.

    :param batch_mix: A label such as `Trial 2`, or a number, which takes the prefix of the first label in
        `mixes`. None means 1.
    :param mixes: The proposed mixes, indexed by label.
    :returns: The selected row of `mixes`.

    >>> import pandas as pd
    >>> mixes = pd.DataFrame({"fly_ash_kg": [400, 420, 380]}, ["Mix 1", "Mix 2", "Trial 1"])
    >>> get_proposed_mix(2, mixes).name, get_proposed_mix("trial 1", mixes).name
    ('Mix 2', 'Trial 1')
    """
    label = str(batch_mix or 1).strip().capitalize()
    if label.isdigit():
        label = f"{mixes.index[0].split()[0]} {label}"
    if label not in mixes.index:
        raise InputError(
            f"batch_mix = {batch_mix!r} is not a proposed mix. Choose from: {', '.join(mixes.index)}."
        )
    return mixes.loc[label]
