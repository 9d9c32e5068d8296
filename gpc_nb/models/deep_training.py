"""Train a batch of ReLU networks by Adam. The first axis of each layer's tensors is the model.

The backward pass is explicit, because autograd's overhead equals the cost of a step on 32 rows.
The tests compare the result with a plain `torch.nn` fit.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.adam import adam

from gpc_nb.progress import PROGRESS_CALLBACK

aten = torch.ops.aten
#: Rows that are sampled or predicted together. A larger chunk does not fit in the CPU cache.
CHUNK_ROW_COUNT = 512
#: The defaults of `torch.optim.Adam`.
ADAM_OPTIONS: dict[str, Any] = {
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
}
#: The default of `torch.nn.LayerNorm`.
LAYER_NORM_EPS = 1e-5


@dataclass(frozen=True)
class NetworkArchitecture:
    """A network's layers. Each hidden layer is linear, then optional normalisation, ReLU and dropout."""

    input_count: int
    hidden_widths: tuple[int, ...]
    layer_norm: bool
    residual: bool

    def get_parameter_shapes(self) -> list[dict[str, tuple[int, int]]]:
        """Return the shapes of each layer's parameters by name, with the output layer last."""
        layers = [
            {"weight": (fan_in, width), "bias": (1, width)}
            for fan_in, width in pairwise((self.input_count, *self.hidden_widths))
        ]
        for layer in layers if self.layer_norm else []:
            layer.update(gain=layer["bias"], shift=layer["bias"])
        # The output weights are a row vector: batched products with a single column are ten times slower.
        return [*layers, {"weight": (1, self.hidden_widths[-1]), "bias": (1, 1)}]

    def initialize_parameters(self, rng: np.random.Generator) -> NDArray[np.float32]:
        """Return one model's parameter vector, initialised as in `torch.nn`: uniform in ±1 / sqrt(fan-in)."""
        parameters = []
        fan_ins = (self.input_count, *self.hidden_widths)
        for shapes, fan_in in zip(self.get_parameter_shapes(), fan_ins, strict=True):
            for name, shape in shapes.items():
                if name in ("weight", "bias"):
                    parameters.append(rng.uniform(-1, 1, math.prod(shape)) / np.sqrt(fan_in))
                else:
                    parameters.append(np.full(math.prod(shape), float(name == "gain")))
        return np.concatenate(parameters).astype(np.float32)

    def get_layer_views(self, buffer: Tensor, model_count: int) -> list[dict[str, Tensor]]:
        """Return a contiguous view of `buffer`, of shape (model_count, *shape), for each layer's parameters.

        With a single buffer, one Adam call updates all parameters.
        """
        layer_shapes = self.get_parameter_shapes()
        sizes = [model_count * math.prod(shape) for shapes in layer_shapes for shape in shapes.values()]
        segments = iter(buffer.split(sizes))
        return [
            {name: next(segments).view(model_count, *shape) for name, shape in shapes.items()}
            for shapes in layer_shapes
        ]

    def extract_model_parameters(self, buffer: Tensor, model_count: int, model_index: int) -> Tensor:
        """Return the parameter vector of model `model_index`, in the order of `initialize_parameters`."""
        layers = self.get_layer_views(buffer, model_count)
        return torch.cat([view[model_index].flatten() for layer in layers for view in layer.values()])


def forward(
    architecture: NetworkArchitecture,
    layers: list[dict[str, Tensor]],
    x: Tensor,
    dropout_masks: Sequence[Tensor] = (),
    dropout_scale: float = 1.0,
) -> tuple[Tensor, list[dict[str, Any]]]:
    """Return the predictions, of shape (model, 1, row), and each layer's cached values for `backward`.

    `dropout_scale` is applied as the `alpha` of the next matrix product, at no additional cost.
    """
    caches: list[dict[str, Any]] = []
    *hidden_layers, output_layer = layers
    for layer_index, layer in enumerate(hidden_layers):
        cache: dict[str, Any] = {"input": x, "input_scale": dropout_scale if layer_index else 1.0}
        caches.append(cache)
        z = torch.baddbmm(layer["bias"], x, layer["weight"], alpha=cache["input_scale"])
        if architecture.layer_norm:
            normalized, mean, inverse_sd = torch.native_layer_norm(
                z, z.shape[-1:], None, None, LAYER_NORM_EPS
            )
            cache["layer_norm"] = z, normalized, mean, inverse_sd
            z = torch.addcmul(layer["shift"], normalized, layer["gain"])
        cache["output"] = z.relu_().mul_(dropout_masks[layer_index]) if dropout_masks else z.relu_()
        x = x + z if architecture.residual and layer is hidden_layers[-1] else z
    caches.append({"input": x, "input_scale": dropout_scale})
    return torch.baddbmm(output_layer["bias"], output_layer["weight"], x.mT, alpha=dropout_scale), caches


def backward(
    architecture: NetworkArchitecture,
    layers: list[dict[str, Tensor]],
    caches: list[dict[str, Any]],
    output_gradient: Tensor,
    gradients: list[dict[str, Tensor]],
) -> None:
    """Fill `gradients`, given `output_gradient`, the gradient of the loss with respect to the predictions."""
    torch.sum(output_gradient, 2, keepdim=True, out=gradients[-1]["bias"])
    output_gradient.mul_(caches[-1]["input_scale"])
    gradients[-1]["weight"].baddbmm_(output_gradient, caches[-1]["input"], beta=0)
    output_gradient = output_gradient.mT * layers[-1]["weight"]
    for layer_index in reversed(range(len(architecture.hidden_widths))):
        layer = layers[layer_index]
        cache = caches[layer_index]
        gradient = gradients[layer_index]
        input_scale = cache["input_scale"]
        # The next layer's gradient is complete, so this output can be overwritten.
        z_gradient = cache["output"].sign_().mul_(output_gradient)
        if "layer_norm" in cache:
            z, normalized, mean, inverse_sd = cache["layer_norm"]
            torch.sum(normalized.mul_(z_gradient), 1, keepdim=True, out=gradient["gain"])
            torch.sum(z_gradient, 1, keepdim=True, out=gradient["shift"])
            z_gradient.mul_(layer["gain"])
            z_gradient = aten.native_layer_norm_backward.default(
                z_gradient, z, z.shape[-1:], mean, inverse_sd, None, None, (True, False, False)
            )[0]
        torch.sum(z_gradient, 1, keepdim=True, out=gradient["bias"])
        gradient["weight"].baddbmm_(cache["input"].mT, z_gradient, beta=0, alpha=input_scale)
        if architecture.residual and layer_index == len(architecture.hidden_widths) - 1:
            # Add to the gradient that passes through the skip connection.
            output_gradient.baddbmm_(z_gradient, layer["weight"].mT, alpha=input_scale)
        elif layer_index:
            output_gradient = torch.baddbmm(
                cache["input"], z_gradient, layer["weight"].mT, beta=0, alpha=input_scale
            )


def make_random_generators(seed: int) -> dict[str, np.random.Generator]:
    """Return one model's independent random generators, by purpose."""
    purposes = ("weights", "minibatches", "dropout")
    return dict(zip(purposes, np.random.default_rng(seed).spawn(3), strict=True))


def iterate_minibatches(
    row_count: int, minibatch_size: int, rng: np.random.Generator
) -> Iterator[NDArray[np.intp]]:
    """Yield `minibatch_size` row indices at a time, from concatenated random permutations of the rows."""
    queue = np.empty(0, np.intp)
    while True:
        if len(queue) < minibatch_size:
            queue = np.concatenate([queue, rng.permutation(row_count)])
        yield queue[:minibatch_size]
        queue = queue[minibatch_size:]


def sample_dropout_masks(
    shape: tuple[int, ...], dropout_threshold: int, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Return a mask in which each element is False with probability `dropout_threshold` / 256.

    Sampling one byte for each element is many times faster than sampling a float.
    """
    element_count = int(np.prod(shape))
    random_bytes = rng.bit_generator.random_raw(math.ceil(element_count / 8)).view(np.uint8)
    return (random_bytes[:element_count] >= dropout_threshold).reshape(shape)


@contextmanager
def configure_torch() -> Iterator[None]:
    """Use one thread, disable autograd, and flush subnormal numbers to zero.

    Other batches of models use the other cores. Adam's moments for dead units decay to subnormal numbers,
    which are slow.
    """
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(thread_count)


def _iterate_step_data(
    tables: Sequence[NDArray[np.float64]],
    generators: Sequence[dict[str, np.random.Generator]],
    minibatch_size: int,
    mask_widths: Sequence[int],
    dropout_threshold: int,
    device: str,
) -> Iterator[tuple[Tensor, Tensor, list[Tensor]]]:
    """Yield each step's inputs, targets and dropout masks, sampled in chunks of `CHUNK_ROW_COUNT` rows."""
    steps_per_chunk = max(1, CHUNK_ROW_COUNT // minibatch_size)
    float32_tables = [table.astype(np.float32) for table in tables]
    minibatch_iterators = [
        iterate_minibatches(len(table), minibatch_size, rngs["minibatches"])
        for table, rngs in zip(tables, generators, strict=True)
    ]
    mask_buffers = [torch.empty(len(tables), minibatch_size, width, device=device) for width in mask_widths]
    while True:
        model_chunks = [
            table[np.stack(list(islice(minibatches, steps_per_chunk)))]
            for table, minibatches in zip(float32_tables, minibatch_iterators, strict=True)
        ]
        chunk = torch.from_numpy(np.stack(model_chunks, axis=1)).to(device)
        x = chunk[..., :-1].contiguous()
        y = chunk[..., -1:].mT
        layer_masks = []
        for width in mask_widths:
            shape = (steps_per_chunk, minibatch_size, width)
            model_masks = [
                sample_dropout_masks(shape, dropout_threshold, rngs["dropout"]) for rngs in generators
            ]
            layer_masks.append(torch.from_numpy(np.stack(model_masks, axis=1).view(np.uint8)).to(device))
        for step in range(steps_per_chunk):
            yield (
                x[step],
                y[step],
                [buffer.copy_(masks[step]) for buffer, masks in zip(mask_buffers, layer_masks, strict=True)],
            )


def train_networks(
    architecture: NetworkArchitecture,
    tables: Sequence[NDArray[np.float64]],
    seeds: Sequence[int],
    *,
    checkpoint_steps: Sequence[int],
    minibatch_size: int,
    learning_rate: float,
    dropout: float,
    device: str,
) -> NDArray[np.float32]:
    """Minimise each model's mean squared error on its table of scaled inputs, with the target last.

    Return the parameters after each of `checkpoint_steps`, with shape (model, checkpoint, parameter).
    """
    model_count = len(tables)
    step_count = checkpoint_steps[-1]
    generators = [make_random_generators(seed) for seed in seeds]
    dropout_threshold = min(round(256 * dropout), 255)
    dropout_scale = 256 / (256 - dropout_threshold)

    with configure_torch():
        initial_vectors = [architecture.initialize_parameters(rngs["weights"]) for rngs in generators]
        initial_layers = [
            architecture.get_layer_views(torch.from_numpy(vector), 1) for vector in initial_vectors
        ]
        segments = [
            model_layers[layer_index][name].flatten()
            for layer_index, shapes in enumerate(architecture.get_parameter_shapes())
            for name in shapes
            for model_layers in initial_layers
        ]
        parameters = torch.cat(segments).to(device)
        gradient = torch.zeros_like(parameters)
        first_moment = torch.zeros_like(parameters)
        second_moment = torch.zeros_like(parameters)
        adam_step = torch.zeros((), device=device)
        layers = architecture.get_layer_views(parameters, model_count)
        layer_gradients = architecture.get_layer_views(gradient, model_count)
        checkpoints = []
        report_progress = PROGRESS_CALLBACK.get()
        mask_widths = architecture.hidden_widths if dropout_threshold else ()
        step_data = _iterate_step_data(
            tables, generators, minibatch_size, mask_widths, dropout_threshold, device
        )

        for step, (x, y, dropout_masks) in enumerate(islice(step_data, step_count)):
            predicted, caches = forward(architecture, layers, x, dropout_masks, dropout_scale)
            output_gradient = predicted.sub_(y).mul_(2 / minibatch_size)
            backward(architecture, layers, caches, output_gradient, layer_gradients)
            adam(
                [parameters],
                [gradient],
                [first_moment],
                [second_moment],
                [],
                [adam_step],
                lr=learning_rate * min(1, 2 * (1 - step / step_count)),
                fused=True,
                **ADAM_OPTIONS,
            )
            report_progress(step / step_count)
            if step + 1 in checkpoint_steps:
                vectors = [
                    architecture.extract_model_parameters(parameters, model_count, model_index)
                    for model_index in range(model_count)
                ]
                checkpoints.append(torch.stack(vectors).cpu())
        return torch.stack(checkpoints, dim=1).numpy()
