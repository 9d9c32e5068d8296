"""Describe a study's data: its counts, and each input and response under the file's own header."""

import pandas as pd

from gpc_nb.data.dataset import Provenance
from gpc_nb.data.groups import get_mix_ids
from gpc_nb.data.labels import get_axis_label
from gpc_nb.data.schema import QUANTITIES, TARGET
from gpc_nb.data.selection import drop_repeated_measurements
from gpc_nb.text import format_truncated_list, join_with_and

#: With more test ages than this, the strengths are summarised together, and the ages by their range.
MAX_LISTED_AGE_COUNT = 6


def list_columns_by_role(mixes: pd.DataFrame) -> dict[str, str]:
    """List the inputs and the responses that were read from the data, without derived columns.

    :param mixes: The mixes table.
    :returns: ``"input"`` or ``"response"`` by column name, with the inputs first.

    >>> list_columns_by_role(pd.DataFrame({"strength_mpa": [30], "fly_ash_kg": 400, "source": "A"}))
    {'fly_ash_kg': 'input', 'strength_mpa': 'response'}
    """
    provenance = Provenance.from_table(mixes)
    roles = {
        name: "response" if quantity.role in ("measured", "result") else "input"
        for name, quantity in QUANTITIES.items()
        if name != "source" and name not in provenance.derived
    }
    if "precursor" in provenance.kinds.values():
        roles.pop("other_binder_kg", None)  # it is the sum of those inputs
    roles |= provenance.roles
    return {
        name: role
        for role in ("input", "response")
        for name in mixes
        if roles.get(name) == role and mixes[name].notna().any()
    }


def summarize_numeric_columns(mixes: pd.DataFrame) -> pd.DataFrame:
    """Tabulate descriptive statistics. A response that is repeated on the rows of its mix counts once.

    :param mixes: The mixes table.
    :returns: One row for each numeric input and response, and for the strength at each of a few ages. An
        ingredient that is zero throughout is omitted.

    >>> summarize_numeric_columns(pd.DataFrame({"strength_mpa": [30, 34, 38]})).iloc[0].tolist()[:2]
    ['Compressive strength (MPa)', 'response']
    """
    read_as = Provenance.from_table(mixes).read_as
    rows = []
    for name, role in list_columns_by_role(mixes).items():
        values = (drop_repeated_measurements(mixes, name) if role == "response" else mixes)[name]
        if values.dtype.kind not in "fiu" or not values.any():
            continue
        headers = [header for header in read_as if read_as[header] == name] if name in QUANTITIES else [name]
        samples = [(get_axis_label(name), format_truncated_list(headers, max_count=2), values)]
        if name == TARGET and 1 < len(ages := _list_ages(mixes)) <= MAX_LISTED_AGE_COUNT:
            samples += [(f"The same, at {age:g} d", "", values[mixes.age_days == age]) for age in ages]
        rows += [
            (label, header, role, sample.count(), sample.min(), sample.max(), sample.mean(), sample.std())
            for label, header, sample in samples
        ]
    table = pd.DataFrame(
        rows, columns=["variable", "header in the file", "role", "count", "min", "max", "mean", "sd"]
    )
    return table if read_as else table.drop(columns="header in the file")


def count_levels(mixes: pd.DataFrame) -> pd.DataFrame:
    """Count the results at each level of each categorical input.

    :param mixes: The mixes table.
    :returns: The columns ``input``, ``level`` and ``results``.

    >>> count_levels(pd.DataFrame({"specimen": ["cube", "cube"]})).iloc[0].tolist()[:2]
    ['Specimen', 'cube']
    """
    rows = [
        (get_axis_label(name), level, count)
        for name, role in list_columns_by_role(mixes).items()
        if role == "input" and mixes[name].dtype.kind not in "fiu"
        for level, count in mixes[name].value_counts().items()
    ]
    return pd.DataFrame(rows, columns=["input", "level", "results"])


def _list_ages(mixes: pd.DataFrame) -> list[float]:
    return sorted(mixes.reindex(columns=["age_days"]).age_days.dropna().unique())


def describe_counts(mixes: pd.DataFrame, feature_columns: list[str], excluded_count: int) -> str:
    """State the numbers of results, mixes and sources, the test ages, and any warning on the data.

    :param mixes: The mixes table.
    :param feature_columns: The columns that distinguish mixes, or an empty list for every input.
    :param excluded_count: The number of excluded rows.
    :returns: Sentences for a methods section.

    >>> describe_counts(pd.DataFrame({"fly_ash_kg": [400, 400, 450], "age_days": [7, 28, 7]}), [], 0)
    'There are 3 results for 2 mixes, tested at 7 and 28 days. No row was excluded.'
    """
    text = f"There are {len(mixes):,} results for {get_mix_ids(mixes, feature_columns).nunique():,} mixes"
    if (source_count := mixes.reindex(columns=["source"]).source.nunique()) > 1:
        text += f" from {source_count} sources"
    if ages := [f"{age:g}" for age in _list_ages(mixes)]:
        listed = join_with_and(ages) if len(ages) <= MAX_LISTED_AGE_COUNT else f"{ages[0]} to {ages[-1]}"
        text += f", tested at {listed} days"
    exclusions = {0: "No row was", 1: "One further row was"}.get(
        excluded_count, f"A further {excluded_count:,} rows were"
    )
    return " ".join([f"{text}. {exclusions} excluded.", *Provenance.from_table(mixes).warnings])
