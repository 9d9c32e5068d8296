"""Training time of Table 5's networks on a GPU, against a PyTorch loop on that GPU and against the CPU."""

from functools import partial

import torch

from benchmarks.measure import Tables, compare_workloads
from benchmarks.nets import FOLDS, X, prepare_batched_fits, prepare_reference_fits
from gpc_nb.models.deep import make_table5_networks
from gpc_nb.parameters import check_parameter_values

PAPER_ITERATIONS = 152_000
#: The PyTorch loop's time is extrapolated from this many iterations.
LOOP_ITERATIONS = 1000
#: The folds and the hyperparameters of each comparison with the CPU.
CASES = {
    "30 networks, batch size 32": (FOLDS, {}),
    "300 networks, batch size 32": (10 * FOLDS, {}),
    "30 networks, full batch": (FOLDS, {"batch_size": len(X), "iterations": 1000}),
}


def compare_with_loop() -> Tables:
    networks = make_table5_networks(device="cuda", iterations=PAPER_ITERATIONS)
    loop_networks = make_table5_networks(device="cuda", iterations=LOOP_ITERATIONS)
    loop_workloads = {
        f"PyTorch loop, {count} process(es)": partial(prepare_reference_fits, loop_networks, count)
        for count in (1, 4)
    }
    table = compare_workloads({"gpc-nb": partial(prepare_batched_fits, networks)} | loop_workloads)
    table["iterations"] = [PAPER_ITERATIONS] + [LOOP_ITERATIONS] * len(loop_workloads)
    scaled_seconds = table.seconds * PAPER_ITERATIONS / table.iterations
    table[f"seconds scaled to {PAPER_ITERATIONS:,}"] = scaled_seconds
    table["ratio"] = scaled_seconds / scaled_seconds.iloc[0]
    yield f"30 networks on {torch.cuda.get_device_name()}, PyTorch {torch.__version__}", table


def compare_with_cpu() -> Tables:
    for title, (folds, hyperparameters) in CASES.items():
        workloads = {
            device: partial(
                prepare_batched_fits, make_table5_networks(device=device, **hyperparameters), folds
            )
            for device in ("cuda", "cpu")
        }
        yield title, compare_workloads(workloads)


def run_benchmark() -> Tables:
    check_parameter_values({"device": "cuda"})
    yield from compare_with_loop()
    yield from compare_with_cpu()
