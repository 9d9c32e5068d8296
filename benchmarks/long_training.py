"""Table 4 on the literature data, with the default 3,000 iterations and with the paper's 152,000."""

from collections.abc import Callable
from functools import partial

from benchmarks.measure import Tables, compare_workloads
from gpc_nb import load_mixes, select
from gpc_nb.data.schema import RESNET_INPUTS
from gpc_nb.evaluation.cross_validation import fit_splits
from gpc_nb.evaluation.splits import RandomSplits
from gpc_nb.models.deep import make_networks


def prepare_table4_fits(iterations: int) -> Callable:
    training_data = select(load_mixes("literature"), RESNET_INPUTS, age_days=7)
    splits = RandomSplits(len(training_data.y), runs=1, test_fraction=28 / 263, seed=0)

    def compute_rmse() -> dict[str, float]:
        scores = fit_splits(make_networks(iterations=iterations), training_data, splits, seed=0).scores
        return {f"{row.model}, {row.part}": row.rmse for row in scores.itertuples()}

    return compute_rmse


def run_benchmark() -> Tables:
    workloads = {
        f"{iterations:,}": partial(prepare_table4_fits, iterations) for iterations in (3000, 152_000)
    }
    yield "Table 4's RMSE by iterations", compare_workloads(workloads).T
