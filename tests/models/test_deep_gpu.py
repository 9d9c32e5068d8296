"""Training on a GPU. `GPC_NB_NO_SKIP` does not apply, because CI has no GPU."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from gpc_nb import InputError, ResNet
from gpc_nb.data.schema import RESNET_INPUTS
from gpc_nb.data.selection import TrainingData
from gpc_nb.evaluation.cross_validation import fit_splits
from gpc_nb.evaluation.splits import make_row_folds
from gpc_nb.models import deep
from gpc_nb.models.deep import make_networks

requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no CUDA device")


@pytest.fixture
def training_data(heat_cured):
    return TrainingData(heat_cured[RESNET_INPUTS], heat_cured.strength_mpa)


def fit_two_networks(network, training_data):
    return network.fit_many(training_data.X, training_data.y, [np.arange(100), np.arange(60, 263)], [3, 4])


@pytest.mark.parametrize(("device", "device_count"), [("cuda", 0), ("cuda:1", 1)])
def test_missing_device_is_rejected_before_training(monkeypatch, training_data, device, device_count):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: device_count > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: device_count)
    monkeypatch.delattr(deep, "train_networks")
    folds = make_row_folds(len(training_data.y), 2, seed=0)
    with pytest.raises(InputError, match=f"device = '{device}': .* finds {device_count} device"):
        fit_splits({"ResNet": ResNet(device=device)}, training_data, folds, seed=0)


@requires_gpu
@pytest.mark.parametrize("name", make_networks())
@pytest.mark.parametrize("hyperparameters", [{}, {"dropout": 0}, {"batch_size": 300}], ids=str)
def test_gpu_matches_cpu(training_data, name, hyperparameters):
    """The learning rate is low, because larger steps amplify rounding differences."""
    network = make_networks(iterations=70, snapshots=2, learning_rate=1e-4, **hyperparameters)[name]
    expected, actual = (
        [
            list(estimator.staged_predict(training_data.X))
            for estimator in fit_two_networks(network.set_params(device=device), training_data)
        ]
        for device in ("cpu", "cuda")
    )
    assert_allclose(actual, expected, atol=0.02)
