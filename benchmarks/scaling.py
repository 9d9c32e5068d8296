"""Time and memory of the Python API at ten times the usual rows, and at ten times the usual columns."""

import time
from collections.abc import Callable
from functools import partial

import pandas as pd

import gpc_nb
from benchmarks.measure import Tables, measure_workload
from benchmarks.synthetic import make_synthetic_mixes

#: The row count, and the number of inputs beyond the usual 12.
SIZES = {"500 × 12": (500, 0), "5,000 × 12": (5000, 0), "500 × 120": (500, 108)}
MODEL_NAMES = ["ANN", "DNN", "ResNet", "SCGNet", "ANFIS", "StrengthModel"]


def time_call(function: Callable, *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def prepare_calls(row_count: int, additive_count: int) -> Callable:
    table = make_synthetic_mixes(row_count, additive_count)
    mixes = gpc_nb.load_mixes(table)
    models = {name: getattr(gpc_nb, name)() for name in MODEL_NAMES}

    def time_calls() -> dict[str, float]:
        seconds = {"load_mixes": time_call(gpc_nb.load_mixes, table)}
        for name, model in models.items():
            X = mixes if name == "StrengthModel" else table.drop(columns=["source", "strength_mpa"])
            seconds[f"{name}.fit"] = time_call(model.fit, X, mixes.strength_mpa)
            seconds[f"{name}.predict"] = time_call(model.predict, X)
        return seconds

    return time_calls


def run_benchmark() -> Tables:
    results = {label: measure_workload(partial(prepare_calls, *size)) for label, size in SIZES.items()}
    yield "Seconds by rows × inputs", pd.DataFrame(results)
