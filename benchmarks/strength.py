"""Run time of `StrengthModel` on the literature's fly-ash-only rows, with CatBoost as a baseline."""

from collections.abc import Callable
from functools import partial

import numpy as np
from catboost import CatBoostRegressor

from benchmarks.measure import Tables, compare_workloads
from gpc_nb import StrengthModel, load_mixes
from gpc_nb.data.groups import get_fly_ash_only_mask
from gpc_nb.data.schema import PROPORTION_COLUMNS
from gpc_nb.design.optimization import optimize_mixes
from gpc_nb.design.problem import DesignProblem
from gpc_nb.design.specification import MixSpecification
from gpc_nb.strength.validation import MixTableRegressor


def prepare_task(task_name: str) -> Callable:
    mixes = load_mixes("literature").loc[get_fly_ash_only_mask]
    query_mixes = mixes.sample(100_000, replace=True, random_state=0, ignore_index=True)
    query_mixes[PROPORTION_COLUMNS] *= np.random.default_rng(0).lognormal(
        0, 0.05, (len(query_mixes), len(PROPORTION_COLUMNS))
    )
    model = StrengthModel().fit(mixes, mixes.strength_mpa)
    baseline = MixTableRegressor(CatBoostRegressor(verbose=False, allow_writing_files=False)).fit(
        mixes, mixes.strength_mpa
    )
    problem = DesignProblem(mixes, MixSpecification(required_mpa=30), model)
    task = {
        "fit, with calibration": lambda: StrengthModel().fit(mixes, mixes.strength_mpa),
        "100,000 prediction intervals": lambda: model.forecast(query_mixes, extrapolate=True),
        "100,000 predictions": lambda: model.predict(query_mixes),
        "100,000 predictions by CatBoost": lambda: baseline.predict(query_mixes),
        "mix optimisation": lambda: optimize_mixes(problem, seed=0),
    }[task_name]

    def run_task() -> dict:
        task()
        return {}

    return run_task


def run_benchmark() -> Tables:
    task_names = [
        "100,000 predictions by CatBoost",
        "100,000 predictions",
        "100,000 prediction intervals",
        "fit, with calibration",
        "mix optimisation",
    ]
    yield (
        "StrengthModel on 506 rows",
        compare_workloads({name: partial(prepare_task, name) for name in task_names}),
    )
