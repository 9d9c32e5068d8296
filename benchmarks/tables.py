"""The measured tables of the benchmarks. All but the literature are read from `$GPC_NB_DATA`."""

import os
import warnings
from pathlib import Path

import pandas as pd

from gpc_nb import load_mixes
from gpc_nb.data.literature import fetch_literature_files
from gpc_nb.data.schema import BINDER_COLUMNS, QUANTITIES, REQUIRED_COLUMNS, TARGET
from gpc_nb.data.selection import drop_repeated_measurements

SLUMP_TARGET = "Slump - Target (mm)"
#: The answers to the reader's questions, by file name.
COLUMN_MAPPINGS = {
    "discovery.csv": {"fc_28d_Lab_validation": "response"},
    "BenchmarkingExampleData.csv": {"fc 28-d - Target (MPa)": "strength_mpa at 28 days"},
}


def join_literature_slumps(literature: pd.DataFrame, slumps: pd.DataFrame) -> pd.DataFrame:
    """Return the literature's mixes that have a slump. Unlike `slumps`, they state their curing."""
    sample_ids = pd.concat(map(pd.read_csv, fetch_literature_files())).Idx_Sample.to_numpy()
    slump_mm = slumps.set_index("Idx_Sample")[SLUMP_TARGET].reindex(sample_ids[literature.index - 1])
    return drop_repeated_measurements(literature.assign(slump_mm=slump_mm.to_numpy()), "slump_mm")


def load_measured_tables() -> dict[str, tuple[pd.DataFrame, str]]:
    """Return the mixes and the target of the literature, and of `outside/`, `slump/` and `public/`."""
    data_directory = Path(os.environ.get("GPC_NB_DATA", ""))
    literature = load_mixes("literature")
    tables = {"literature": (literature, TARGET)}
    for directory in ("outside", "slump", "public"):
        for path in sorted(data_directory.glob(f"{directory}/*.*")):
            with warnings.catch_warnings(action="ignore"):
                mixes = load_mixes(path, COLUMN_MAPPINGS.get(path.name))
            if directory == "outside":  # these have blanks, duplicates and furnace tests
                has_binder = mixes.reindex(columns=BINDER_COLUMNS).sum(axis=1) > 0
                is_cured = mixes.curing_temp_c <= QUANTITIES["curing_temp_c"].plausible_range[1]
                mixes = mixes[has_binder & is_cured].dropna(subset=REQUIRED_COLUMNS).drop_duplicates()
            if directory == "slump":
                tables["slump"] = (mixes, SLUMP_TARGET)
                tables["literature's slump"] = (join_literature_slumps(literature, mixes), "slump_mm")
            else:
                tables[path.stem] = (mixes, TARGET)
    return tables
