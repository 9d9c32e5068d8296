"""Load the mixes table from a named data set, a file or a DataFrame."""

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from gpc_nb.data.dataset import Dataset, Provenance, get_data_id
from gpc_nb.data.groups import get_generic_inputs
from gpc_nb.data.literature import read_literature
from gpc_nb.data.schema import QUANTITIES, REQUIRED_COLUMNS, TARGET
from gpc_nb.data.synthetic import make_demo_dataset
from gpc_nb.errors import InputError
from gpc_nb.spreadsheet.reader import read_spreadsheet
from gpc_nb.text import format_truncated_list, make_match_key, parse_name_list

type DataArgument = str | os.PathLike[str] | pd.DataFrame
DATASET_LOADERS = {"demo": make_demo_dataset, "literature": read_literature}
#: The `Provenance` fields that a loaded table keeps when it is loaded again.
_INHERITED_FIELDS = (
    "name",
    "description",
    "caveat",
    "credit",
    "synthetic",
    "publishable",
    "read_as",
    "answers",
    "typical_row",
)


def get_data_name(data: DataArgument) -> str:
    """Return the name of `data` for pages and run records. It omits the directories of a path."""
    return "a DataFrame" if isinstance(data, pd.DataFrame) else Path(data).name


def _match_levels(table: pd.DataFrame, levels: Mapping[str, list[str]]) -> pd.DataFrame:
    """Return `table` with each category's values spelt as in `levels`, if they differ only in spelling."""
    table = table.copy()
    for name in table.columns.intersection(list(levels)):
        spellings = {make_match_key(level): level for level in levels[name]}
        values = table[name].dropna().unique()
        table[name] = table[name].replace(
            {value: spellings.get(make_match_key(str(value)), value) for value in values}
        )
    return table


def _check_input_names(dataset: Dataset, like: pd.DataFrame) -> None:
    """Raise `InputError` if the data set lacks an input that `like` varies, and has an unknown one."""
    missing_names = [
        name for name in get_generic_inputs(like) if name not in dataset.table and like[name].nunique() > 1
    ]
    unknown_names = [name for name in get_generic_inputs(dataset.mixes) if name not in like]
    if missing_names and unknown_names:
        raise InputError(
            f"{dataset.provenance.name} lacks the input {format_truncated_list(missing_names)}, and has "
            f"{format_truncated_list(unknown_names)}, which the training data lack. If those are the same, "
            "use the training file's header. Otherwise, add the missing column."
        )


def inspect_dataset(
    data: DataArgument = "demo",
    columns: Mapping[str, str] | None = None,
    features: Sequence[str] | str | None = None,
    target: str | None = TARGET,
    like: pd.DataFrame | None = None,
) -> Dataset:
    """Like `load_dataset`, but return any ambiguities in the `Dataset` instead of raising an error."""
    if isinstance(data, str) and data in DATASET_LOADERS:
        if columns:
            raise InputError(
                f"columns = {columns!r} applies only to a file or a DataFrame, but data = {data!r}."
            )
        dataset = DATASET_LOADERS[data]()
    elif isinstance(data, pd.DataFrame) and "gpc_nb" in data.attrs:
        # A previously loaded table keeps its provenance, and its derived columns are recomputed.
        previous = Provenance.from_table(data)
        stale_columns = [name for name in previous.derived if name in data and QUANTITIES[name].derived_from]
        has_masses = set(REQUIRED_COLUMNS) <= set(data)
        roles = previous.roles | previous.kinds
        dataset = read_spreadsheet(
            data.drop(columns=stale_columns if has_masses else []),
            {name: role for name, role in roles.items() if name in data and data[name].notna().any()}
            | dict(columns or {}),
            parse_name_list(features),
            target,
        )
        inherited_values = {name: getattr(previous, name) for name in _INHERITED_FIELDS}
        dataset = replace(dataset, provenance=replace(dataset.provenance, **inherited_values))
    else:
        default_answers = {} if like is None else Provenance.from_table(like).answers
        source = data if isinstance(data, pd.DataFrame) else os.fspath(data)
        dataset = read_spreadsheet(source, columns or {}, parse_name_list(features), target, default_answers)

    if like is not None:
        dataset = replace(dataset, table=_match_levels(dataset.table, Provenance.from_table(like).levels))
    read_as = {row.header: row.column for row in dataset.column_map.itertuples() if row.column in QUANTITIES}
    settings = {"data": get_data_name(data), "columns": dict(columns) if columns else None}
    read_as = dataset.provenance.read_as | read_as
    provenance = replace(dataset.provenance, read_as=read_as, settings=settings, data_id=get_data_id(data))
    return replace(dataset, provenance=provenance)


def describe_ambiguities(
    dataset: Dataset, columns: Mapping[str, str] | None, parameter_name: str = "columns"
) -> str:
    """Return one message with every ambiguity, and a value for `parameter_name`."""
    lines = ["The file is ambiguous:", *(f"- {ambiguity}" for ambiguity in dataset.ambiguities)]
    suggestions = {
        ambiguity.header: ambiguity.answers[0] for ambiguity in dataset.ambiguities if ambiguity.answers
    }
    if suggestions:
        lines.append(
            "Correct the file, or check this value and paste it "
            f"(after -p {parameter_name}, in quotes, for a build):"
        )
        lines.append(
            f"{parameter_name} = {json.dumps(dict(columns or {}) | suggestions, ensure_ascii=False)}"
        )
    return "\n".join(lines)


def load_dataset(
    data: DataArgument = "demo",
    columns: Mapping[str, str] | None = None,
    features: Sequence[str] | str | None = None,
    target: str | None = TARGET,
    *,
    parameter_name: str = "columns",
    like: pd.DataFrame | None = None,
) -> Dataset:
    """Load the mixes table together with its provenance, column map, excluded rows and notes.

    :param data: `"demo"`, `"literature"`, a DataFrame, or the path of a CSV, TSV, xlsx, xls or ods file.
        `"mixes.xlsx#Trials"` selects a sheet.
    :param columns: A meaning, role or material class by header: `{"FA": "fly_ash_kg", "Lot": "label"}`.
    :param features: Headers that are numeric inputs, whatever else they seem.
    :param target: The column to predict. None keeps the rows that have no strength.
    :param parameter_name: The parameter through which the user sets `columns`, for error messages.
    :param like: A loaded table. A header that its file also had gets the same meaning, role and class.
    :returns: A `Dataset`. Its `mixes` attribute is the table that `load_mixes` returns.
    :raises InputError: If `data` is unreadable or ambiguous. The message lists every ambiguity.

    >>> import pandas as pd
    >>> from gpc_nb import load_dataset
    >>> table = pd.DataFrame({"Fly ash (kg/m3)": [400, 420], "Strength (MPa)": [31.5, 36.0]})
    >>> load_dataset(table).column_map.column.tolist()
    ['fly_ash_kg', 'strength_mpa']
    """
    dataset = inspect_dataset(data, columns, features, target, like)
    if dataset.ambiguities:
        raise InputError(describe_ambiguities(dataset, columns, parameter_name))
    if like is not None:
        _check_input_names(dataset, like)
    return dataset


def load_mixes(
    data: DataArgument = "demo",
    columns: Mapping[str, str] | None = None,
    features: Sequence[str] | str | None = None,
    target: str | None = TARGET,
) -> pd.DataFrame:
    """Load the mixes table.

    An input or a response that has no column in the schema keeps its header. A warning reports excluded rows.

    :param data: `"demo"`, `"literature"`, a DataFrame, or the path of a CSV, TSV, xlsx, xls or ods file.
        `"mixes.xlsx#Trials"` selects a sheet.
    :param columns: A meaning, role or material class by header: `{"FA": "fly_ash_kg", "Lot": "label"}`.
    :param features: Headers that are numeric inputs, whatever else they seem.
    :param target: The column to predict. None keeps the rows that have no strength.
    :returns: One row for each strength result, indexed by its row number in the file.
    :raises InputError: If `data` is unreadable or ambiguous. The message lists every ambiguity.

    >>> import pandas as pd
    >>> from gpc_nb import load_mixes
    >>> table = pd.DataFrame({"Fly ash (kg/m3)": [400, 420], "Strength (MPa)": [31.5, 36.0]})
    >>> load_mixes(table).to_dict("list")
    {'fly_ash_kg': [400.0, 420.0], 'strength_mpa': [31.5, 36.0]}
    """
    dataset = load_dataset(data, columns, features, target)
    if not (isinstance(data, str) and data in DATASET_LOADERS):
        for reason, row_numbers in dataset.excluded_rows.groupby("reason").row:
            warnings.warn(f"Excluded row {format_truncated_list(row_numbers)}, which {reason}.", stacklevel=2)
        for message in dataset.provenance.warnings:
            warnings.warn(message, stacklevel=2)
    return dataset.mixes
