"""Checks on the mixes table: invalid values, implausible values and repeated mixes."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from gpc_nb.data.chemistry import add_derived_columns
from gpc_nb.data.groups import BLEND_INPUT_COLUMNS, get_fly_ash_only_mask, get_mix_ids
from gpc_nb.data.labels import get_axis_label, get_display_name, get_unit_suffix
from gpc_nb.data.schema import NUMERIC_COLUMNS, QUANTITIES, RATIO_COLUMNS, TARGET, get_columns_with_role

#: Includes lightweight concrete, and the ANFIS paper's concrete with steel slag aggregate (3,100 kg/m³).
DENSITY_RANGE_KG = (1600, 3400)
#: Relative tolerance between a stated and a computed ratio. Ratios are reported to about two digits.
RATIO_RTOL = 0.05


def find_invalid_rows(mixes: pd.DataFrame) -> pd.Series:
    """Return the reason why each row is invalid, or "" for a valid row."""
    reasons = np.full(len(mixes), "", dtype=object)
    for column in mixes.columns.intersection(NUMERIC_COLUMNS):
        values = mixes[column].to_numpy()
        quantity = QUANTITIES[column]
        low_mask = values <= 0 if column == "age_days" else (values < 0) & (quantity.unit != "°C")
        high_mask = (values > quantity.max_valid_value) & (quantity.role not in ("ratio", "measured"))
        for index in np.flatnonzero(low_mask | high_mask):
            reasons[index] = (
                f"has an impossible {get_display_name(column)}, {values[index]:g}{get_unit_suffix(column)}"
            )
    return pd.Series(reasons, mixes.index, dtype="str")


def _iterate_warnings(mixes: pd.DataFrame) -> Iterator[tuple[object, str]]:
    """Yield the row label and a message for each implausible or inconsistent value."""
    for column in mixes.columns.intersection(NUMERIC_COLUMNS):
        values = mixes[column]
        lower, upper = QUANTITIES[column].plausible_range
        # The plausible range of a ratio to fly ash does not apply to blends.
        if column in BLEND_INPUT_COLUMNS and column in RATIO_COLUMNS:
            values = values[get_fly_ash_only_mask(mixes)]
        for row, value in values[(values > 0) & ~values.between(lower, upper)].items():
            yield row, f"{get_axis_label(column)} is {value:g}, outside {lower} to {upper}"

    masses = mixes.reindex(columns=get_columns_with_role("binder", "ingredient")).drop(
        columns="naoh_molarity"
    )
    if {"coarse_aggregate_kg", "fine_aggregate_kg", "naoh_solution_kg"} <= set(mixes):
        total_kg = masses.sum(axis=1)
        for row, value in total_kg[~total_kg.between(*DENSITY_RANGE_KG)].items():
            yield row, f"the masses add up to {value:g} kg/m³"

    if {"curing_time_h", "age_days"} <= set(mixes):
        for row, hours in mixes.curing_time_h[mixes.curing_time_h > 24 * mixes.age_days].items():
            yield row, f"cured for {hours:g} h, longer than its age"

    computed = add_derived_columns(masses)
    for ratio in RATIO_COLUMNS:
        if ratio in mixes and ratio in computed:
            mismatch_mask = (mixes[ratio] / computed[ratio] - 1).abs() > RATIO_RTOL
            for row, value in computed[ratio][mismatch_mask].items():
                yield row, f"{get_axis_label(ratio)} as stated differs from the masses, which give {value:g}"


def find_out_of_range_values(mixes: pd.DataFrame) -> pd.DataFrame:
    """Find the values that are implausible, or inconsistent with the rest of their row.

    :param mixes: The mixes table.
    :returns: One row for each warning, with the row label in `row` and the message in `doubt`.

    >>> import pandas as pd
    >>> from gpc_nb.data import find_out_of_range_values
    >>> find_out_of_range_values(pd.DataFrame({"naoh_molarity": [12, 24]})).to_numpy().tolist()
    [[1, 'NaOH concentration (M) is 24, outside 1 to 20']]
    """
    warnings = pd.DataFrame(_iterate_warnings(mixes), columns=["row", "doubt"])
    return warnings.drop_duplicates().sort_values("row", kind="stable")


def find_repeated_mixes(
    mixes: pd.DataFrame, inputs: Sequence[str] = (), target: str = TARGET
) -> pd.DataFrame:
    """Find the groups of rows with the same mix, rest period, storage conditions, age and specimen.

    :param mixes: The mixes table.
    :param inputs: If given, only these columns and the source distinguish mixes.
    :param target: The column of results.
    :returns: One row for each group, with its `rows`, the `count` and `sd` of its results, and its `kind`:
        "duplicates" if the results are identical, otherwise "replicates".

    >>> import pandas as pd
    >>> from gpc_nb.data import find_repeated_mixes
    >>> mixes = pd.DataFrame({"fly_ash_kg": [400, 400, 450], "strength_mpa": [30, 32, 40]})
    >>> find_repeated_mixes(mixes).round(2)
       rows  count    sd        kind
    0  0, 1      2  1.41  replicates
    """
    condition_columns = [*get_columns_with_role("storage"), "age_days", "specimen"]
    conditions = [mixes[column].to_numpy() for column in condition_columns if column in mixes]
    results = pd.DataFrame({"row": mixes.index.astype(str), "result": mixes[target].to_numpy()})
    groups = results.groupby([get_mix_ids(mixes, inputs).to_numpy(), *conditions], dropna=False, sort=False)
    summary = groups.agg(rows=("row", ", ".join), count=("result", "count"), sd=("result", "std"))
    repeats = summary[summary["count"] > 1].reset_index(drop=True)
    return repeats.assign(kind=(repeats.sd == 0).map({True: "duplicates", False: "replicates"}))


def compute_replicate_sd(repeats: pd.DataFrame) -> float:
    """Compute the pooled standard deviation of the replicates.

    :param repeats: A result of `find_repeated_mixes`. Its duplicates are ignored.
    :returns: The standard deviation in the target's unit, or NaN if there are no replicates.

    >>> import pandas as pd
    >>> from gpc_nb.data import compute_replicate_sd, find_repeated_mixes
    >>> mixes = pd.DataFrame({"fly_ash_kg": [400, 400, 450, 450], "strength_mpa": [30, 32, 40, 44]})
    >>> print(f"{compute_replicate_sd(find_repeated_mixes(mixes)):.2f}")
    2.24
    """
    replicates = repeats[repeats.kind == "replicates"]
    if replicates.empty:
        return float("nan")
    degrees_of_freedom = replicates["count"] - 1
    return ((replicates.sd**2 * degrees_of_freedom).sum() / degrees_of_freedom.sum()) ** 0.5
