"""Run time of the commands and of whole books."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.measure import Tables, measure_workload
from benchmarks.synthetic import make_synthetic_mixes

SCRIPTS_DIRECTORY = Path(sys.executable).parent
NOTEBOOK_PATH = Path(__file__).parents[1] / "notebooks" / "06_ann_anfis_100_runs.ipynb"


def prepare_commands(commands: dict[str, list[str]]) -> Callable:
    """Return a function that runs `commands` in order in one empty directory, and times each in seconds."""

    def run_commands() -> dict[str, float]:
        timestamps = [time.perf_counter()]
        with TemporaryDirectory() as working_directory:
            for program, *arguments in commands.values():
                subprocess.run(
                    [SCRIPTS_DIRECTORY / program, *arguments],
                    cwd=working_directory,
                    check=True,
                    capture_output=True,
                )
                timestamps.append(time.perf_counter())
        return dict(zip(commands, np.diff(timestamps), strict=True))

    return run_commands


def time_book_builds(data: pd.DataFrame | str, *, rebuild: bool) -> dict[str, float]:
    """Time a cold build and, if `rebuild`, an unchanged build and one with another mix specification."""
    with TemporaryDirectory() as data_directory:
        if isinstance(data, pd.DataFrame):
            data_path = str(Path(data_directory, "mixes.csv"))
            data.to_csv(data_path, index=False)
            data = data_path
        build_command = ["gpc-nb", "build", "--data", data]
        commands = {"cold": build_command}
        if rebuild:
            commands["nothing changed"] = build_command
            commands["another mix specification"] = [
                *build_command,
                "--chapters",
                "11",
                "-p",
                "specified_mpa",
                "35",
            ]
        return measure_workload(partial(prepare_commands, commands))


def run_benchmark() -> Tables:
    startup_commands = {
        "import gpc_nb": ["python", "-c", "import gpc_nb"],
        "gpc-nb --help": ["gpc-nb", "--help"],
        "gpc-nb check literature": ["gpc-nb", "check", "literature"],
        "papermill, chapter 06": ["papermill", str(NOTEBOOK_PATH), "executed.ipynb"],
    }
    yield "Commands", pd.DataFrame([measure_workload(partial(prepare_commands, startup_commands))])
    yield (
        "A book of 25 synthetic mixes",
        pd.DataFrame([time_book_builds(make_synthetic_mixes(25), rebuild=True)]),
    )
