"""500 fits of ANFIS and the SCG network on the demo data, against anfis-toolbox and paramz on every core."""

from collections.abc import Callable
from functools import partial

import numpy as np
from anfis_toolbox.membership import GaussianMF
from anfis_toolbox.model import TSKANFIS
from anfis_toolbox.optim import HybridTrainer
from joblib import Parallel, cpu_count, delayed
from paramz.optimization.scg import SCG
from scipy.special import expit
from sklearn.base import BaseEstimator

from benchmarks.measure import Tables, compare_workloads
from gpc_nb import ANFIS, SCGNet, load_mixes
from gpc_nb.data.schema import ANFIS_INPUTS
from gpc_nb.data.selection import TrainingData
from gpc_nb.evaluation.cross_validation import fit_splits
from gpc_nb.evaluation.splits import RandomSplits
from gpc_nb.models.anfis import find_subtractive_clusters
from gpc_nb.models.base import FloatArray, IndexArray

MIXES = load_mixes("demo").query("age_days == 28 and slag_kg == 0")
TABLE = MIXES[[*ANFIS_INPUTS, "strength_mpa"]].to_numpy()
SPLITS = RandomSplits(len(MIXES), runs=500, test_fraction=0.3, seed=0)
HIDDEN_UNIT_COUNT = 5
EPOCH_COUNT = 100


def prepare_gpc_nb_fits(model: BaseEstimator) -> Callable:
    """Return a function that fits `model` on `SPLITS`. Its time includes clustering, scaling and scoring."""
    fit_model = partial(
        fit_splits, {"": model}, TrainingData(MIXES[ANFIS_INPUTS], MIXES.strength_mpa), seed=0
    )
    fit_model([SPLITS[0]])
    return lambda: fit_model(SPLITS).test_scores[["rmse", "rules"]].median().dropna().to_dict()


def compute_test_rmses(fit_predict: Callable[..., FloatArray], runs: list[tuple]) -> list[float]:
    """Return each run's test RMSE. A run is the arguments of `fit_predict`, starting with the split index."""
    run_errors = [
        fit_predict(split_index, *arguments).ravel() - TABLE[SPLITS[split_index][1], -1]
        for split_index, *arguments in runs
    ]
    return [np.sqrt(np.mean(errors**2)) for errors in run_errors]


def prepare_parallel_fits(fit_predict: Callable[..., FloatArray], runs: list[tuple]) -> Callable:
    """Start one process per core, and return a function that divides `runs` evenly between them."""

    def run_fits(runs: list[tuple]) -> dict[str, float]:
        tasks = (
            delayed(compute_test_rmses)(fit_predict, runs[offset :: cpu_count()])
            for offset in range(cpu_count())
        )
        return {"rmse": np.median(np.concatenate(Parallel(-1)(tasks)))}

    for _ in range(3):
        run_fits(runs[: 2 * cpu_count()])
    return partial(run_fits, runs)


def fit_predict_toolbox(split_index: int, center_indices: IndexArray, widths: FloatArray) -> FloatArray:
    """Fit anfis-toolbox with one rule per cluster centre, and return its test predictions."""
    train_table, test_table = (TABLE[indices] for indices in SPLITS[split_index])
    membership_functions = {
        name: [
            GaussianMF(center, widths[column_index]) for center in train_table[center_indices, column_index]
        ]
        for column_index, name in enumerate(ANFIS_INPUTS)
    }
    rules = [[rule_index] * len(membership_functions) for rule_index in range(len(center_indices))]
    model = TSKANFIS(membership_functions, rules=rules)
    HybridTrainer(learning_rate=0.01, epochs=10).fit(model, train_table[:, :-1], train_table[:, -1])
    return model.predict(test_table[:, :-1])


def prepare_toolbox_fits(radius: float) -> Callable:
    clusters = find_subtractive_clusters(TABLE[[train_indices for train_indices, _ in SPLITS]], radius, 100)
    return prepare_parallel_fits(fit_predict_toolbox, list(zip(range(len(SPLITS)), *clusters, strict=True)))


def fit_predict_paramz(split_index: int) -> FloatArray:
    """Fit a logistic network with paramz's scaled conjugate gradient, and return its test predictions."""
    train_indices, test_indices = SPLITS[split_index]
    minimum = TABLE[train_indices].min(axis=0)
    span = np.ptp(TABLE[train_indices], axis=0)
    scaled = 2 * (TABLE - minimum) / span - 1
    inputs = np.column_stack([scaled[:, :-1], np.ones(len(scaled))])
    x = inputs[train_indices]
    y = scaled[train_indices, -1]
    hidden_weight_count = inputs.shape[1] * HIDDEN_UNIT_COUNT

    def compute_activations(weights: FloatArray, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        hidden = expit(x @ weights[:hidden_weight_count].reshape(-1, HIDDEN_UNIT_COUNT))
        return hidden, hidden @ weights[hidden_weight_count:-1] + weights[-1]

    def compute_loss(weights: FloatArray) -> float:
        error = compute_activations(weights, x)[1] - y
        return error @ error / len(y)

    def compute_gradient(weights: FloatArray) -> FloatArray:
        hidden, output = compute_activations(weights, x)
        output_gradient = (output - y) * (2 / len(y))
        hidden_gradient = output_gradient[:, None] * weights[hidden_weight_count:-1] * hidden * (1 - hidden)
        return np.concatenate(
            [(x.T @ hidden_gradient).ravel(), output_gradient @ hidden, [output_gradient.sum()]]
        )

    initial_weights = np.random.default_rng(split_index).uniform(
        -1, 1, hidden_weight_count + HIDDEN_UNIT_COUNT + 1
    )
    weights = SCG(
        compute_loss, compute_gradient, initial_weights, maxiters=EPOCH_COUNT, xtol=0, ftol=0, gtol=0
    )[0]
    return (compute_activations(weights, inputs[test_indices])[1] + 1) / 2 * span[-1] + minimum[-1]


def prepare_paramz_fits() -> Callable:
    return prepare_parallel_fits(fit_predict_paramz, [(split_index,) for split_index in range(len(SPLITS))])


def run_benchmark() -> Tables:
    for radius, repeat_count in ((0.8, 3), (0.4, 1)):
        workloads = {
            "gpc-nb": partial(prepare_gpc_nb_fits, ANFIS(radius=radius)),
            "anfis-toolbox": partial(prepare_toolbox_fits, radius),
        }
        yield f"500 ANFIS fits, radius {radius}", compare_workloads(workloads, repeat_count)
    network = SCGNet(hidden=[HIDDEN_UNIT_COUNT], epochs=EPOCH_COUNT, validation_share=0)
    workloads = {"gpc-nb": partial(prepare_gpc_nb_fits, network), "paramz": prepare_paramz_fits}
    yield f"500 SCG fits of {EPOCH_COUNT} epochs", compare_workloads(workloads, repeat_count=3)
