"""Give a role to each column that has no meaning, from its header and from the structure of the table."""

import re
from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

from gpc_nb.data.dataset import MappingAmbiguity
from gpc_nb.data.schema import EXPOSURE
from gpc_nb.spreadsheet import keywords
from gpc_nb.spreadsheet.layout import Column

#: Text with more levels than this is no category that a model could learn.
MAX_CATEGORY_COUNT = 50
#: A measurement takes a new value in at least this fraction of mixes. A designed factor has few levels.
MIN_MEASURED_FRACTION = 0.6
#: A column that follows the target as closely as this was probably measured on the same specimens.
MIN_LEAK_CORRELATION = 0.97
#: The boiling point in °F. A higher temperature is a furnace test on any scale, and not curing.
MAX_CURING_TEMPERATURE = 212


def infer_material_class(column: Column) -> str:
    """Return the class of the material whose amount `column` gives, or ""."""
    name = re.sub(r"\b(kg|lb|l|oz)s? ?/ ?\w+| ?/ ?(b|binder)\b", " ", column.search_text)
    is_amount = not (column.is_text or "/" in name or keywords.PROPERTY_PATTERN.search(name))
    return keywords.find_material(name) if is_amount else ""


def _is_exposure(column: Column, values: pd.Series) -> bool:
    if column.is_text:
        names_material = keywords.find_material(column.search_text) or re.search(
            "precursor|binder", column.search_text
        )
        levels = [] if names_material else values.dropna().str.lower().unique()
        return bool(keywords.EXPOSURE_PATTERN.search(" ".join([column.search_text, *levels])))
    if (
        "temp" in column.search_text
        and not keywords.find_material(column.search_text)
        and "calcin" not in column.search_text
    ):
        return bool(
            keywords.EXPOSURE_PATTERN.search(column.search_text) or values.max() > MAX_CURING_TEMPERATURE
        )
    is_ingredient = "kg" in column.header.unit or re.search("sodium|content|dos", column.search_text)
    return bool(keywords.EXPOSURE_PATTERN.search(column.search_text)) and not is_ingredient


def _get_role_from_header(column: Column, values: pd.Series) -> str:
    """Return the role that the header or the cell type settles, or ""."""
    search_text = column.search_text
    last_heading = keywords.normalize_header("".join(column.header_parts[-1:]))
    is_identifier = column.name == "#" or any(
        map(keywords.IDENTIFIER_PATTERN.fullmatch, [search_text, last_heading * column.is_text])
    )
    has_dates = any(isinstance(cell, date) for cell in column.cells.values())
    if is_identifier or has_dates or keywords.LABEL_PATTERN.search(search_text) or values.isna().all():
        return "label"
    if keywords.is_material_property(search_text) or re.search(
        "(specimen|gauge|test) (size|type)|pressure", search_text
    ):
        return "input"
    if column.is_text or keywords.PROPERTY_OR_RESPONSE_PATTERN.search(search_text):
        return ""
    if keywords.RESPONSE_PATTERN.search(search_text):
        return "response"
    if column.kind or keywords.INPUT_PATTERN.search(search_text) or _is_exposure(column, values):
        return "input"
    return "label" if len(values) > 3 and (values.diff().dropna() == 1).all() else ""


def _hash_cells(values: pd.DataFrame) -> pd.DataFrame:
    """Return a hash of each cell's value and column. A row's sum identifies its combination of values."""
    codes = np.column_stack([pd.factorize(column)[0] for _, column in values.items()])
    hashes = pd.util.hash_array((codes * codes.shape[1] + np.arange(codes.shape[1])).ravel())
    return pd.DataFrame(hashes.reshape(codes.shape), columns=values.columns)


def _count_combinations(hashes: pd.DataFrame) -> int:
    return len(np.unique(hashes.to_numpy(np.uint64).sum(axis=1)))


def _get_role_from_structure(
    column: Column,
    columns: Sequence[Column],
    targets: Sequence[Column],
    values: pd.DataFrame,
    hashes: pd.DataFrame,
) -> list[str]:
    """Return the roles that the column's position and values allow, the likeliest first."""
    level_count = values[column.name].nunique()
    value_count = values[column.name].count()
    index = columns.index(column)
    inputs = [other for other in columns if other.role in ("input", "") and other is not column]
    mix_columns = [other.name for other in inputs if not (other.is_text or other.is_age)]
    mix_count = _count_combinations(hashes[mix_columns])
    # A table lists its inputs and then its results, unless it begins with the target.
    first_input_index = columns.index(inputs[0]) if inputs else index
    is_after_target = any(first_input_index < columns.index(target) < index for target in targets)
    is_among_inputs = any(other.role == "input" and not other.is_age for other in columns[index:])
    if column.is_text:
        if keywords.RESPONSE_PATTERN.search(column.search_text) and (is_after_target or not is_among_inputs):
            return ["response"]
        names_the_mixes = level_count > 5 and 0.8 <= level_count / mix_count <= 1.25
        return ["label" if names_the_mixes or level_count > MAX_CATEGORY_COUNT else "input"]

    looks_measured = level_count > max(2, MIN_MEASURED_FRACTION * min(mix_count, value_count))
    if keywords.PROPERTY_OR_RESPONSE_PATTERN.search(column.search_text):
        return ["input" if is_among_inputs and not (is_after_target or looks_measured) else "response"]
    previous = columns[max(index - 1, 0)]
    follows_response = previous.role == "response" and first_input_index < index and not is_among_inputs
    if level_count > 1 and (is_after_target or follows_response):
        return ["response"] if looks_measured else ["input", "response"]
    if level_count > max(5, MIN_MEASURED_FRACTION * value_count) and not is_among_inputs:
        test_count = _count_combinations(hashes[[other.name for other in inputs if not other.is_text]])
        changes_with_age = mix_count < min(level_count / 1.5, test_count)
        target_values = values[[target.name for target in targets]].select_dtypes("number")
        correlations = target_values.loc[:, target_values.nunique() > 1].corrwith(values[column.name])
        if changes_with_age or (mix_count > 5 and correlations.abs().max() > MIN_LEAK_CORRELATION):
            return ["response", "input"]
    return ["input"]


def assign_roles(
    columns: Sequence[Column], targets: Sequence[Column], values: pd.DataFrame
) -> list[MappingAmbiguity]:
    """Set the `role` of each column that lacks one, and return an ambiguity for each that remains in doubt.

    `values` holds every column's numbers or text under the column's name.
    """
    unassigned = [column for column in columns if not column.role]
    for column in unassigned:
        column.role = _get_role_from_header(column, values[column.name])
    roles_by_column = {}
    hashes = _hash_cells(values)
    for column in [column for column in unassigned if not column.role]:
        roles_by_column[column] = _get_role_from_structure(column, columns, targets, values, hashes)
        if roles_by_column[column][0] != "input":  # an input without evidence says nothing of its neighbours
            column.role = roles_by_column[column][0]
    for column in unassigned:
        column.role = column.role or "input"
        if column.role != "input":
            column.kind = ""
        elif _is_exposure(column, values[column.name]):
            column.kind = EXPOSURE
    return [
        MappingAmbiguity(
            column.name,
            f"{column.name!r} may have been set before the test (an input) or measured (a response).",
            roles,
        )
        for column, roles in roles_by_column.items()
        if len(roles) > 1
    ]
