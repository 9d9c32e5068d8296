"""Table 5's 30 networks on the demo data, against the same networks in a PyTorch loop on every core."""

import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from joblib import Parallel, delayed, effective_n_jobs
from sklearn.base import clone
from torch import Tensor, nn

from benchmarks.measure import Tables, compare_workloads
from gpc_nb import load_mixes
from gpc_nb.data.schema import RESNET_INPUTS
from gpc_nb.data.selection import TrainingData
from gpc_nb.evaluation.cross_validation import fit_splits
from gpc_nb.evaluation.splits import Split, make_row_folds
from gpc_nb.models.deep import DeepNet, make_networks

MIXES = load_mixes("demo").query("age_days == 7 and slag_kg == 0")
X = MIXES[RESNET_INPUTS]
Y = MIXES.strength_mpa
FOLDS = make_row_folds(len(MIXES), 10, seed=0)


class ReferenceNetwork(nn.Module):
    """The architecture of `template`, built from standard PyTorch modules."""

    def __init__(self, template: DeepNet) -> None:
        super().__init__()
        norm_class = nn.LayerNorm if template.layer_norm else nn.Identity
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.Linear(fan_in, fan_out), norm_class(fan_out), nn.ReLU(), nn.Dropout(template.dropout)
            )
            for fan_in, fan_out in pairwise((X.shape[1], *template.widths))
        )
        self.output = nn.Linear(template.widths[-1], 1)
        self.residual = template.residual

    def forward(self, x: Tensor) -> Tensor:
        *first_blocks, last_block = self.blocks
        for block in first_blocks:
            x = block(x)
        return self.output(x + last_block(x) if self.residual else last_block(x))[:, 0]


def fit_reference_network(template: DeepNet, split: Split) -> float:
    """Return the test RMSE. The loop uses fused Adam, and flushes denormals as `DeepNet` does."""
    train_indices, test_indices = split
    torch.manual_seed(test_indices[0])
    torch.set_flush_denormal(True)
    table = torch.tensor(np.column_stack([X, Y]), dtype=torch.float32, device=template.device)
    sd = table[train_indices].std(0)
    table = (table - table[train_indices].mean(0)) / sd
    x = table[train_indices, :-1]
    y = table[train_indices, -1]
    network = ReferenceNetwork(template).to(template.device)
    optimizer = torch.optim.Adam(network.parameters(), template.learning_rate, fused=True)
    for step in range(template.iterations):
        batch_indices = torch.randperm(len(y), device=y.device)[: template.batch_size]
        optimizer.param_groups[0]["lr"] = template.learning_rate * min(1, 2 - 2 * step / template.iterations)
        optimizer.zero_grad()
        nn.functional.mse_loss(network(x[batch_indices]), y[batch_indices]).backward()
        optimizer.step()
    with torch.no_grad():
        predictions = network.eval()(table[test_indices, :-1])
        return float(sd[-1] * nn.functional.mse_loss(predictions, table[test_indices, -1]).sqrt())


def make_warmup_networks(networks: dict[str, DeepNet]) -> dict[str, DeepNet]:
    return {name: clone(network).set_params(iterations=20) for name, network in networks.items()}


def prepare_reference_fits(networks: dict[str, DeepNet], process_count: int = -1) -> Callable:
    """Start joblib's workers, and return a function that fits each network on each fold with PyTorch."""
    make_task = delayed(fit_reference_network)
    warmup_networks = effective_n_jobs(process_count) * list(make_warmup_networks(networks).values())
    Parallel(process_count)(make_task(network, FOLDS[0]) for network in warmup_networks)

    def fit_networks() -> dict[str, float]:
        tasks = (make_task(network, fold) for network in reversed(networks.values()) for fold in FOLDS)
        return {"RMSE": np.mean(Parallel(process_count)(tasks))}

    return fit_networks


def prepare_batched_fits(networks: dict[str, DeepNet], folds: list[Split] = FOLDS) -> Callable:
    """Warm up gpc-nb's batched training, and return a function that fits each network on each fold."""
    fit_splits(make_warmup_networks(networks), TrainingData(X, Y), folds[:1], seed=0)
    return lambda: {"RMSE": fit_splits(networks, TrainingData(X, Y), folds, seed=0).test_scores.rmse.mean()}


def count_flops(network: DeepNet) -> float:
    """Count the floating-point operations in one fit's matrix products. Layer 1 needs no input gradient."""
    layer_shapes = pairwise((X.shape[1], *network.widths, 1))
    first_weight_count, *other_weight_counts = (fan_in * fan_out for fan_in, fan_out in layer_shapes)
    flops_per_row = 4 * first_weight_count + 6 * sum(other_weight_counts)
    return flops_per_row * min(network.batch_size, 0.9 * len(X)) * network.iterations


def measure_peak_flop_rate() -> float:
    """Return the floating-point operations per second of a large matrix product on all cores."""
    matrix = torch.rand(2048, 2048)
    durations = []
    for _ in range(8):
        start = time.perf_counter()
        matrix @ matrix
        durations.append(time.perf_counter() - start)
    return 2 * len(matrix) ** 3 / min(durations)


def run_benchmark() -> Tables:
    cases = {"batch size 32": {}, "full batch": {"batch_size": len(X), "iterations": 1000}}
    for title, hyperparameters in cases.items():
        networks = make_networks([1, 3, 6], **hyperparameters)
        table = compare_workloads(
            {
                "gpc-nb": partial(prepare_batched_fits, networks),
                "PyTorch loop": partial(prepare_reference_fits, networks),
            }
        )
        min_seconds = len(FOLDS) * sum(map(count_flops, networks.values())) / measure_peak_flop_rate()
        table["fraction of matmul rate"] = min_seconds / table.seconds
        yield f"30 deep networks, {title}", table
