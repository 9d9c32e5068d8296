"""A chapter's run record: what ran, on which rows, and which files it wrote. It is a stored format."""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from typing import Any

import pandas as pd

from gpc_nb.data.dataset import Provenance, hash_table
from gpc_nb.loading import get_data_name
from gpc_nb.parameters import FILE_PARAMETERS

type RunRecord = Mapping[str, Any]
#: The distributions whose versions a record lists, beside Python's and XGBoost's.
RECORDED_LIBRARIES = (
    "gpc-nb",
    "numpy",
    "scipy",
    "pandas",
    "scikit-learn",
    "statsmodels",
    "torch",
    "shap",
    "matplotlib",
    "seaborn",
    "python-calamine",
)


def get_library_versions() -> dict[str, str]:
    """Return the versions of Python and of the libraries that compute or draw the results."""
    versions = {name: version(name) for name in RECORDED_LIBRARIES}
    xgboost_distribution = (
        "xgboost" if sys.platform == "darwin" else "xgboost-cpu"
    )  # as pyproject.toml chooses
    return {"python": sys.version.split()[0]} | versions | {"xgboost": version(xgboost_distribution)}


def parse_run_record(content: bytes) -> dict[str, Any]:
    """Parse a record of any version. The first version's `kind` determines `synthetic` and `publishable`."""
    record = json.loads(content)
    if kind := record["data"].pop("kind", None):
        record["data"] |= {"synthetic": kind == "synthetic", "publishable": kind != "literature"}
    return record


def describe_rows(rows: pd.DataFrame) -> dict[str, Any]:
    """Return the `data` entry of a run record: the provenance, count and hash of `rows`."""
    provenance = Provenance.from_table(rows)
    return {
        "description": provenance.description,
        "credit": provenance.credit,
        "synthetic": provenance.synthetic,
        "publishable": provenance.publishable,
        "has_unused_columns": bool(provenance.unused),
        "rows": len(rows),
        "sha256": hash_table(rows),
    }


def redact_parameter_value(name: str, value: Any) -> Any:
    """Return a parameter as pages and records show it: a path by its last part, no table, no address."""
    if name in (*FILE_PARAMETERS, "output_dir") and isinstance(value, str | os.PathLike | pd.DataFrame):
        return get_data_name(value)
    return "a Dask cluster" if name == "scheduler" and value else value


def list_output_files(record: RunRecord) -> set[str]:
    """Return the names of the files that `record` lists."""
    pages = [table["page"] for table in record["tables"].values() if "page" in table]
    figures = [f"{name}.{extension}" for name in record["figures"] for extension in ("png", "pdf")]
    return {*record["tables"], *pages, *figures}


def list_explorer_files(records: Iterable[RunRecord]) -> list[str]:
    """Return the sorted names of the explorer files that `records` list."""
    return sorted(
        name for record in records for name in list_output_files(record) if name.endswith("_explorer.html")
    )
