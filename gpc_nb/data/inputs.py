"""The independent inputs of a mixes table: those that no other columns determine."""

from typing import Any

import numpy as np
import pandas as pd

from gpc_nb.data.dataset import Provenance
from gpc_nb.data.groups import get_exposed_mask, get_generic_inputs
from gpc_nb.data.schema import (
    EXPOSURE,
    MATERIAL_CLASSES,
    NUMERIC_COLUMNS,
    SILICATE_COLUMNS,
    TOTAL_COMPONENTS,
    get_column_role,
)

_ACTIVATOR_COLUMNS = TOTAL_COMPONENTS["activator_kg"]
_NAOH_COLUMNS = ["naoh_solution_kg", "naoh_molarity"]
#: A total or a ratio is no input if every row that has it also has one of these sets of columns.
DETERMINING_COLUMNS = {
    "binder_kg": [["fly_ash_kg"], ["slag_kg"], ["other_binder_kg"]],
    "aggregate_kg": [["fine_aggregate_kg"]],
    "activator_kg": [_ACTIVATOR_COLUMNS],
    "silicate_to_naoh": [_ACTIVATOR_COLUMNS],
    "naoh_to_silicate": [_ACTIVATOR_COLUMNS, ["silicate_to_naoh"]],
    "fly_ash_to_aggregate": [["fly_ash_kg", "fine_aggregate_kg"], ["fly_ash_kg", "aggregate_kg"]],
    "activator_to_fly_ash": [["fly_ash_kg", "sodium_silicate_kg"], ["fly_ash_kg", "activator_kg"]],
    "slag_pct": [["slag_kg"]],
    "other_binder_pct": [["other_binder_kg"]],
    "naoh_solid_kg": [_NAOH_COLUMNS],
    "water_kg": [_NAOH_COLUMNS, ["total_water_kg"]],
    "total_water_kg": [["extra_water_kg"]],
    "silicate_modulus": [SILICATE_COLUMNS],
    "silicate_solids_pct": [SILICATE_COLUMNS],
    "silicate_water_pct": [SILICATE_COLUMNS],
}


def find_summed_precursors(mixes: pd.DataFrame) -> list[str]:
    """Return the generic inputs whose sum is `other_binder_kg`, or no names if it is not such a sum."""
    kinds = Provenance.from_table(mixes).kinds
    names = [name for name in mixes.select_dtypes("number") if kinds.get(name) == "precursor"]
    has_sum = "other_binder_kg" in mixes and np.allclose(
        mixes[names].sum(axis=1), mixes.other_binder_kg.fillna(0), atol=0.5
    )
    return names if has_sum else []


def list_inputs(mixes: pd.DataFrame) -> list[str]:
    """List the input columns that have a value and that no other columns determine.

    :param mixes: The mixes table.
    :returns: The columns of the schema, followed by those that keep the headers of the user's file. The
        source and the specimen are not included.

    >>> import pandas as pd
    >>> from gpc_nb import load_mixes
    >>> from gpc_nb.data import list_inputs
    >>> table = pd.DataFrame({"Molarity": [8, 12], "Fibre (%)": [0, 1], "Strength (MPa)": [31, 36]})
    >>> list_inputs(load_mixes(table))
    ['naoh_molarity', 'Fibre (%)']
    """
    is_given = mixes.reindex(columns=[*NUMERIC_COLUMNS, *get_generic_inputs(mixes)]).notna()
    excluded_columns = {name for name in NUMERIC_COLUMNS if get_column_role(name) != "input"}
    for name, alternatives in DETERMINING_COLUMNS.items():
        if any(is_given[columns][is_given[name]].all(axis=None) for columns in alternatives):
            excluded_columns.add(name)
    if find_summed_precursors(mixes):
        excluded_columns.add("other_binder_kg")
    return [name for name in is_given.columns[is_given.any()] if name not in excluded_columns]


def compute_generic_defaults(mixes: pd.DataFrame) -> dict[str, Any]:
    """Return the value to assume for each generic input, in a mix that does not give it.

    That is no exposure, none of an ingredient that some mixes lack, and otherwise the median or the mode.
    """
    kinds = Provenance.from_table(mixes).kinds
    defaults = {}
    for name in get_generic_inputs(mixes):
        values = mixes[name]
        if values.isna().all():
            continue
        if kinds.get(name) == EXPOSURE:
            values = values[~get_exposed_mask(values).to_numpy()]
        if not pd.api.types.is_numeric_dtype(values):
            defaults[name] = values.fillna("").mode()[0]
        elif kinds.get(name) in MATERIAL_CLASSES and values.min() == 0:
            defaults[name] = 0.0
        else:
            defaults[name] = float(values.median())
    return defaults
