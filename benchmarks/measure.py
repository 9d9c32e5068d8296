"""Measure run time and peak memory, each time in a new process with an empty cache."""

import multiprocessing
import os
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, wait
from contextlib import suppress
from tempfile import TemporaryDirectory

import pandas as pd
import psutil
from joblib.externals.loky import get_reusable_executor

#: A setup function. It loads data and libraries, and returns the function to time, which returns metrics.
type Workload = Callable[[], Callable[[], Mapping[str, float]]]
#: The titled tables that a benchmark module's `run_benchmark` yields.
type Tables = Iterator[tuple[str, pd.DataFrame]]


def _time_workload(workload: Workload) -> dict[str, float]:
    with TemporaryDirectory() as cache_directory:
        os.environ["GPC_NB_CACHE"] = cache_directory
        timed_function = workload()
        start = time.perf_counter()
        metrics = timed_function()
        seconds = time.perf_counter() - start
    get_reusable_executor().shutdown()
    return {"seconds": seconds, **metrics}


def measure_workload(workload: Workload) -> dict[str, float]:
    """Return the seconds, the workload's metrics, and the peak resident memory summed over its processes."""
    peak_bytes = 0
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        future = pool.submit(_time_workload, workload)
        while wait([future], timeout=0.1).not_done:
            with suppress(psutil.NoSuchProcess):
                processes = psutil.Process().children(recursive=True)
                peak_bytes = max(peak_bytes, sum(process.memory_info().rss for process in processes))
    return future.result() | {"peak MB": round(peak_bytes / 2**20)}


def compare_workloads(workloads: Mapping[str, Workload], repeat_count: int = 1) -> pd.DataFrame:
    """Return each workload's medians over interleaved repeats. `ratio` is its time divided by the first's."""
    rows = [
        {"workload": name} | measure_workload(workload)
        for _ in range(repeat_count)
        for name, workload in workloads.items()
    ]
    table = pd.DataFrame(rows).groupby("workload", sort=False).median()
    return table.assign(ratio=table.seconds / table.seconds.iloc[0])
