"""The peer of the design benchmarks: BoTorch's log expected improvement, with its default model."""

import warnings

import numpy as np
import torch
from botorch.acquisition import LogExpectedImprovement, qLogExpectedImprovement
from botorch.acquisition.objective import GenericMCObjective
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf_discrete
from gpytorch.mlls import ExactMarginalLogLikelihood

torch.set_num_threads(1)  # the benchmarks run one process on each core


def _fit_model(x: np.ndarray, y: np.ndarray) -> SingleTaskGP:
    model = SingleTaskGP(torch.tensor(x), torch.tensor(y))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


def compute_log_expected_improvement(x: np.ndarray, y: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return each candidate's score for maximising `y`. The inputs are scaled to the unit cube."""
    with warnings.catch_warnings(action="ignore"):
        acquisition = LogExpectedImprovement(_fit_model(x, y[:, None]), y.max())
        with torch.no_grad():
            return acquisition(torch.tensor(candidates)[:, None]).numpy()


def select_constrained_batch(
    x: np.ndarray, gains: np.ndarray, margins: np.ndarray, candidates: np.ndarray, batch_size: int
) -> np.ndarray:
    """Return the indices of the candidates that maximise `gains`, subject to non-negative `margins`."""
    best_gain = gains[margins >= 0].max() if (margins >= 0).any() else gains.min()
    with warnings.catch_warnings(action="ignore"):
        acquisition = qLogExpectedImprovement(
            _fit_model(x, np.c_[gains, margins]),
            best_gain,
            objective=GenericMCObjective(lambda samples, X=None: samples[..., 0]),
            constraints=[lambda samples: -samples[..., 1]],
        )
        batch, _ = optimize_acqf_discrete(acquisition, batch_size, torch.tensor(candidates))
    return np.array([np.abs(candidates - point).sum(axis=1).argmin() for point in batch.numpy()])
