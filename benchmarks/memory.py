"""Peak memory as the number of runs grows."""

from collections.abc import Callable
from functools import partial

from benchmarks.measure import Tables, compare_workloads
from gpc_nb import ANFIS, SCGNet, load_mixes
from gpc_nb.data.schema import ANFIS_INPUTS
from gpc_nb.data.selection import TrainingData
from gpc_nb.evaluation.cross_validation import fit_splits
from gpc_nb.evaluation.splits import RandomSplits


def prepare_fits(run_count: int) -> Callable:
    mixes = load_mixes("demo").query("age_days == 28 and slag_kg == 0")
    models = {"SCG net": SCGNet(), "ANFIS": ANFIS()}
    splits = RandomSplits(len(mixes), run_count, test_fraction=0.3, seed=0)
    training_data = TrainingData(mixes[ANFIS_INPUTS], mixes.strength_mpa)
    return lambda: {"median R²": fit_splits(models, training_data, splits, seed=0).test_scores.r2.median()}


def run_benchmark() -> Tables:
    workloads = {f"{run_count} runs": partial(prepare_fits, run_count) for run_count in (100, 1000, 10_000)}
    yield "Chapter 06's fits", compare_workloads(workloads)
