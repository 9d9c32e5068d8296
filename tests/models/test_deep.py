import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

from gpc_nb import ResNet
from gpc_nb.data.schema import RESNET_INPUTS
from gpc_nb.models.deep import make_networks
from gpc_nb.models.deep_training import NetworkArchitecture, iterate_minibatches, sample_dropout_masks


def compute_reference_predictions(network, X, y, seed):
    """Fit one network with torch's layers, autograd and optimiser, from the same random numbers."""
    weight_rng, minibatch_rng, dropout_rng = np.random.default_rng(seed).spawn(3)
    architecture = NetworkArchitecture(X.shape[1], network.widths, network.layer_norm, network.residual)
    initial_parameters = torch.tensor(architecture.initialize_parameters(weight_rng))
    *hidden_layers, output_layer = architecture.get_layer_views(initial_parameters, 1)

    def make_linear_module(layer):
        module = nn.Linear(*layer["weight"].shape[1:])
        module.load_state_dict({"weight": layer["weight"][0].T, "bias": layer["bias"][0, 0]})
        return module

    norm_class = nn.LayerNorm if network.layer_norm else nn.Identity
    blocks = [
        nn.Sequential(make_linear_module(layer), norm_class(layer["bias"].shape[-1]), nn.ReLU())
        for layer in hidden_layers
    ]
    output_module = make_linear_module(output_layer | {"weight": output_layer["weight"].mT})
    modules = nn.ModuleList([*blocks, output_module])

    def forward(x, masks):
        for block, mask in zip(blocks, masks, strict=True):
            x = x + block(x) * mask if network.residual and block is blocks[-1] else block(x) * mask
        return output_module(x)[:, 0]

    inputs = torch.tensor((X - X.mean(0)) / X.std(0), dtype=torch.float32)
    target = torch.tensor((y - y.mean()) / y.std(), dtype=torch.float32)
    optimizer = torch.optim.Adam(modules.parameters(), lr=1e-3)
    scheduler = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(1, 2 - 2 * step / network.iterations)
    )
    minibatches = iterate_minibatches(len(y), 32, minibatch_rng)
    layer_masks = [
        torch.tensor(sample_dropout_masks((16, 32, width), 51, dropout_rng)) * (256 / 205)
        for width in network.widths
    ]
    for step in range(network.iterations):
        row_indices = next(minibatches)
        optimizer.zero_grad()
        predicted = forward(inputs[row_indices], [masks[step] for masks in layer_masks])
        nn.functional.mse_loss(predicted, target[row_indices]).backward()
        optimizer.step()
        scheduler.step()
    return forward(inputs, [1] * len(blocks)).detach().numpy() * y.std() + y.mean()


@pytest.mark.parametrize("name", make_networks())
def test_fit_many_matches_pytorch(heat_cured, name):
    X = heat_cured[RESNET_INPUTS].to_numpy()
    y = heat_cured.strength_mpa.to_numpy()
    network = make_networks(iterations=16, rescale=False)[name]
    training_sets = [np.arange(100), np.arange(60, 263)]
    seeds = [3, 4]
    estimators = network.fit_many(X, y, training_sets, seeds)
    for estimator, train_indices, seed in zip(estimators, training_sets, seeds, strict=True):
        expected = compute_reference_predictions(network, X[train_indices], y[train_indices], seed)
        assert_allclose(estimator.predict(X[train_indices]), expected, atol=0.02)


@pytest.mark.parametrize("name", make_networks())
def test_rescale_removes_dropout_bias_on_training_rows(heat_cured, name):
    X = heat_cured[RESNET_INPUTS]
    y = heat_cured.strength_mpa
    predicted = make_networks(iterations=150, dropout=0.5)[name].fit(X, y).predict(X)
    assert_allclose(np.polyfit(predicted, y, 1), [1, 0], atol=1e-6)


def test_rescale_reduces_resnet_test_error(heat_cured):
    X = heat_cured[RESNET_INPUTS]
    y = heat_cured.strength_mpa
    unscaled_error, rescaled_error = (
        np.std(ResNet(iterations=1500, rescale=rescale).fit(X[:180], y[:180]).predict(X[180:]) - y[180:])
        for rescale in (False, True)
    )
    assert rescaled_error < unscaled_error


def test_make_networks_parameter_counts_match_paper(heat_cured):
    X = heat_cured[RESNET_INPUTS]
    y = heat_cured.strength_mpa
    networks = make_networks([2, 4, 6], iterations=1).values()
    expected = [7 * 384 + 385, 7 * 128 + 129 * 256 + 257, 7 * 128 + 129 * 256 + 257 * 256 + 257]
    assert [network.fit(X, y).weights_.size for network in networks] == expected


def test_make_networks_applies_custom_widths(heat_cured):
    (network,) = make_networks([6], widths={"ResNet": [4, 4], "ANN": [9]}, iterations=1).values()
    network.fit(heat_cured[RESNET_INPUTS], heat_cured.strength_mpa)
    assert network.weights_.size == 7 * 4 + 5 * 4 + 5


def test_resnet_rejects_unequal_residual_widths(heat_cured):
    with pytest.raises(ValueError, match="equal width"):
        ResNet(hidden=[4, 8]).fit(heat_cured[RESNET_INPUTS], heat_cured.strength_mpa)


def test_sample_dropout_masks_matches_dropout_rate():
    masks = sample_dropout_masks((1001, 333), 51, np.random.default_rng(0))
    assert masks.mean() == pytest.approx(0.8, abs=0.003)


def test_iterate_minibatches_has_constant_size_and_equal_row_frequency():
    minibatches = iterate_minibatches(50, 32, np.random.default_rng(0))
    assert np.bincount(np.stack([next(minibatches) for _ in range(25)]).ravel()).tolist() == [16] * 50


def test_checkpoints_do_not_affect_training(heat_cured):
    X = heat_cured[RESNET_INPUTS]
    y = heat_cured.strength_mpa
    first_predictions, *_, last_predictions = ResNet(iterations=100, snapshots=4).fit(X, y).staged_predict(X)
    assert_allclose(last_predictions, ResNet(iterations=100).fit(X, y).predict(X))
    assert np.std(last_predictions - y) < np.std(first_predictions - y)
