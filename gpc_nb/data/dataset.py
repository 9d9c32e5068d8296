"""A loaded mixes table and its metadata: provenance, column map and identity.

The identity keeps results that were computed from different data from being combined.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self, TypedDict

import pandas as pd

#: The data sets that a parameter selects by name.
NAMED_DATASETS = ("demo", "literature")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


class DataId(TypedDict):
    """The identity of one table, as the manifest stores it. An empty string means an unknown hash."""

    name: str
    #: A hash of the file's absolute path and sheet name. It is unchanged when the file is edited.
    location: str
    #: A hash of the content. It is unchanged when the file is moved or renamed.
    content: str


#: The identity of each data parameter's table, or None if the parameter was not set.
type DataIds = Mapping[str, DataId | None]


@dataclass(frozen=True)
class Provenance:
    """The origin of a table. It is stored in the table's `attrs`, so it persists through filtering and edits.

    :param name: The name of the data set or file.
    :param description: A phrase that states whether the rows were measured.
    :param caveat: A sentence on what the results from these rows are evidence for.
    :param credit: The source of the rows, for a methods section.
    :param synthetic: Whether the rows were generated instead of measured.
    :param publishable: Whether the book's pages may show the rows themselves.
    :param warnings: Warnings about the data that could affect a result. Every chapter repeats them.
    :param read_as: The column name for each mapped header of the file.
    :param roles: The role of each column that keeps its own header.
    :param kinds: The material class of each such input that has one, or `"exposure"`.
    :param levels: The values that each categorical input has in the file.
    :param suggestions: For each header whose meaning is in doubt, the likeliest value for `columns`.
    :param answers: For each header, the value for `columns` that reads another file in the same way.
    :param typical_row: The input cells of the file's row that is nearest to the medians, by header.
    :param unused: The file's labels. They remain in the table, but the book's pages omit them.
    :param derived: The columns that were computed during loading instead of read.
    :param settings: The chapter parameters with which the table was loaded.
    :param data_id: The identity of the loaded file or data set.

    >>> import pandas as pd
    >>> from gpc_nb.data import Provenance
    >>> mixes = pd.DataFrame({"age_days": [7, 28]})
    >>> mixes = Provenance.create_user_supplied("trials.csv").attach_to_table(mixes)
    >>> Provenance.from_table(mixes[mixes.age_days == 28]).description
    'the data in trials.csv'
    """

    name: str
    description: str
    caveat: str = "Every figure that is not marked as published or recomputed comes from them."
    credit: str = ""
    synthetic: bool = False
    publishable: bool = True
    warnings: list[str] = field(default_factory=list)
    read_as: dict[str, str] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)
    levels: dict[str, list[str]] = field(default_factory=dict)
    suggestions: dict[str, str] = field(default_factory=dict)
    answers: dict[str, str] = field(default_factory=dict)
    typical_row: dict[str, Any] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)
    derived: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    data_id: DataId | None = None

    @classmethod
    def create_synthetic(cls, name: str) -> Self:
        """Create the provenance of synthetic data.

        :param name: The name of the data set.
        :returns: A provenance whose `synthetic` is True.
        """
        return cls(
            name,
            f"synthetic data ({name})",
            caveat="Every result of this run is synthetic, and evidence for no claim.",
            credit="These mixes are synthetic, and are evidence for no claim.",
            synthetic=True,
        )

    @classmethod
    def create_user_supplied(cls, name: str) -> Self:
        """Create the provenance of user-supplied data.

        :param name: The name of the file.
        :returns: A provenance with the default caveat and no credit.
        """
        return cls(name, f"the data in {name}")

    @classmethod
    def from_table(cls, mixes: pd.DataFrame) -> Self:
        """Read the provenance from a table's `attrs`.

        :param mixes: Any table.
        :returns: The stored provenance, or that of a user-supplied DataFrame if none is stored.
        """
        if "gpc_nb" not in mixes.attrs:
            return cls.create_user_supplied("a DataFrame")
        values = json.loads(mixes.attrs["gpc_nb"])
        if "cautions" in values:  # the key for `warnings` in tables that earlier versions saved
            values["warnings"] = values.pop("cautions")
        return cls(**values)

    def attach_to_table(self, mixes: pd.DataFrame) -> pd.DataFrame:
        """Store this provenance in `attrs` as a JSON string, which pandas copies quickly and can save.

        :param mixes: Any table. It is not modified.
        :returns: A shallow copy of `mixes` with this provenance as its only `attrs` entry.
        """
        table = mixes.copy(deep=False)
        table.attrs = {"gpc_nb": json.dumps(asdict(self))}
        return table


@dataclass(frozen=True)
class MappingAmbiguity:
    """An ambiguity in one header's mapping. `answers` are values for `columns`, the most likely first."""

    header: str
    reason: str
    answers: list[str]

    def __str__(self) -> str:
        choices = ", ".join(json.dumps(answer, ensure_ascii=False) for answer in self.answers)
        return f"{self.reason} Choose from: {choices}." if choices else self.reason


@dataclass(frozen=True)
class Dataset:
    """The result of `load_dataset`. The table's index is `row`: for a file, the row number in the sheet."""

    table: pd.DataFrame
    provenance: Provenance
    #: One row for each column of the file: `header`, `role`, its meaning or class as `column`, and `note`.
    column_map: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["header", "role", "column", "note"])
    )
    #: One row for each excluded result: its `row` and the `reason`.
    excluded_rows: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["row", "reason"]))
    #: Sentences on the source of the data, and on each decision made during loading.
    notes: tuple[str, ...] = ()
    ambiguities: tuple[MappingAmbiguity, ...] = ()

    @property
    def mixes(self) -> pd.DataFrame:
        """Return the mixes table, with the provenance in its `attrs`."""
        return self.provenance.attach_to_table(self.table)


def hash_table(mixes: pd.DataFrame) -> str:
    """Return the SHA-256 hash of a table's content."""
    return hashlib.sha256(mixes.to_csv(lineterminator="\n").encode()).hexdigest()


def hash_location(path: Path, sheet: str = "") -> str:
    """Return a hash of an absolute path and a sheet name, so that the manifest stores neither."""
    return hashlib.sha256(os.fsencode(f"{path.resolve()}#{sheet}")).hexdigest()


def get_data_id(data: str | os.PathLike[str] | pd.DataFrame | None) -> DataId | None:
    """Return the identity of a data parameter's value. A loaded table keeps its identity when filtered."""
    if data is None:
        return None
    if isinstance(data, pd.DataFrame):
        provenance = Provenance.from_table(data)
        return provenance.data_id or DataId(name=provenance.name, location="", content=hash_table(data))
    if data in NAMED_DATASETS:
        return DataId(name=str(data), location=str(data), content=str(data))
    path, sheet = split_sheet_name(os.fspath(data))
    content = ""
    if path.is_file():
        with path.open("rb") as file:
            content = hashlib.file_digest(file, lambda: hashlib.sha256(sheet.encode())).hexdigest()
    return DataId(name=path.name, location=hash_location(path, sheet), content=content)


def is_same_data(first: DataId | None, second: DataId | None, *, allow_corrected: bool = False) -> bool:
    """Return whether both have the same content or, with `allow_corrected`, are versions of one file."""
    if first is None or second is None or first == second:
        return first == second
    if allow_corrected and first["location"] and first["location"] == second["location"]:
        return True
    return bool(first["content"]) and first["content"] == second["content"]


def split_sheet_name(data: str) -> tuple[Path, str]:
    """Split `mixes.xlsx#Sheet` into the path and the sheet name, which is empty if none is given."""
    file_name, separator, sheet = data.rpartition("#")
    if separator and file_name.lower().endswith(WORKBOOK_SUFFIXES):
        return Path(file_name).expanduser(), sheet
    return Path(data).expanduser(), ""
