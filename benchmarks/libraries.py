"""The small routines that gpc-nb has of its own, against the library calls that would replace them."""

import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import openpyxl
import pandas as pd
from sklearn import metrics
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.inspection import partial_dependence
from sklearn.preprocessing import scale
from statsmodels.stats.multitest import multipletests
from threadpoolctl import threadpool_limits

from benchmarks.measure import Tables
from benchmarks.synthetic import make_synthetic_mixes
from gpc_nb.data.schema import RESNET_INPUTS
from gpc_nb.evaluation.metrics import compute_scores
from gpc_nb.evaluation.significance import adjust_p_values
from gpc_nb.explain.effects import GRID_POINT_COUNT, compute_main_effects
from gpc_nb.loading import load_mixes
from gpc_nb.models.baselines import fit_random_forest
from gpc_nb.models.gaussian_process import GaussianProcess
from gpc_nb.spreadsheet.sheets import read_sheets

METRIC_FUNCTIONS = [
    metrics.r2_score,
    metrics.root_mean_squared_error,
    metrics.mean_absolute_error,
    metrics.mean_absolute_percentage_error,
]


def read_with_openpyxl(path: Path) -> list:
    """Read the values, formats and hidden rows. Finding uncalculated formulas would take a second pass."""
    sheet = openpyxl.load_workbook(path, data_only=True).active
    return [[(cell.value, cell.number_format) for cell in row] for row in sheet.rows]


def generate_cases(directory: Path) -> Iterator[tuple[str, Callable, Callable]]:
    """Yield the name of each job, our call and the library's."""
    mixes = load_mixes("demo").query("age_days == 7 and slag_kg == 0").head(200)
    X = pd.DataFrame(scale(mixes[RESNET_INPUTS]))
    x = X.to_numpy()
    y = mixes.strength_mpa.to_numpy()
    yield (
        "Scores of one split, scikit-learn",
        partial(compute_scores, y, y[::-1]),
        lambda: [function(y, y[::-1]) for function in METRIC_FUNCTIONS],
    )
    yield (
        "A forest on 10 rows, scikit-learn",
        partial(fit_random_forest, x[:10], y[:10], 0),
        partial(RandomForestRegressor().fit, x[:10], y[:10]),
    )
    kernel = ConstantKernel() * Matern(np.full(x.shape[1], 3.0)) + WhiteKernel(0.05)
    yield (
        "A Gaussian process on 200 rows, scikit-learn",
        partial(GaussianProcess().fit, x, y),
        partial(GaussianProcessRegressor(kernel, normalize_y=True).fit, x, y),
    )
    forest = RandomForestRegressor(random_state=0).fit(X, y)
    yield (
        "Main effects, scikit-learn",
        partial(compute_main_effects, forest, X),
        lambda: [
            partial_dependence(forest, X, [name], grid_resolution=GRID_POINT_COUNT, method="brute")
            for name in X
        ],
    )
    p_values = pd.Series(np.linspace(0.001, 0.2, 8))
    yield (
        "Holm's adjustment, statsmodels",
        partial(adjust_p_values, p_values),
        partial(multipletests, p_values, method="holm"),
    )
    make_synthetic_mixes(5000).to_excel(path := directory / "mixes.xlsx", index=False)
    yield (
        "A workbook of 5,000 rows, openpyxl",
        partial(read_sheets, path, ""),
        partial(read_with_openpyxl, path),
    )


def run_benchmark() -> Tables:
    with TemporaryDirectory() as directory, threadpool_limits(1):
        seconds = {
            name: [min(timeit.repeat(call, number=1, repeat=3)) for call in calls]
            for name, *calls in generate_cases(Path(directory))
        }
    table = 1000 * pd.DataFrame(seconds, ["gpc-nb", "library"]).T
    yield "Milliseconds on one core", table.assign(ratio=table.library / table["gpc-nb"])
