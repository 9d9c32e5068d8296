"""The three networks of the ResNet paper (Huynh et al. 2020, section 4)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted, validate_data

from gpc_nb.errors import InputError
from gpc_nb.models.base import (
    FloatArray,
    IndexArray,
    StackedRegressor,
    compute_inverse_scale,
    group_indices_by_key,
    validate_layer_widths,
)
from gpc_nb.models.deep_training import (
    CHUNK_ROW_COUNT,
    NetworkArchitecture,
    configure_torch,
    forward,
    make_random_generators,
    train_networks,
)
from gpc_nb.parameters import check_parameter_values
from gpc_nb.text import join_with_and

#: The hidden layer widths of the paper's Table 3.
PUBLISHED_WIDTHS = {"ANN": (384,), "DNN": (128, 256), "ResNet": (128, 256, 256)}
#: The length of the paper's Figure 8, and the length at which the training error has nearly settled.
PUBLISHED_ITERATIONS = 152_000
DEFAULT_ITERATIONS = 3000
#: Before this step, every network predicts approximately the mean, so a checkpoint is uninformative.
FIRST_CHECKPOINT_STEP = 10
#: An output whose range is at most this many SDs of the target is constant, and is not rescaled.
MIN_OUTPUT_RANGE = 1e-6


class DeepNet(StackedRegressor):
    """A ReLU network with dropout, trained by Adam on the mean squared error of standardised data.

    The paper specifies no loss, scaling, minibatch size or learning rate, so this package chooses them.

    :param hidden: Number of units in each hidden layer. `ANN`, `DNN` and `ResNet` default to the paper's.
    :param layer_norm: Apply layer normalisation before each ReLU.
    :param dropout: Fraction of units dropped, rounded to the nearest 1/256. The paper's "keep probability
        of 0.2", read literally, is 0.8.
    :param iterations: Number of Adam steps.
    :param batch_size: Number of rows in a minibatch. A value above the row count gives full-batch training.
    :param learning_rate: Adam's learning rate for the first half of the steps. It then decays linearly to 0.
    :param rescale: Apply the least-squares linear map from the output to the target on the training rows.
        Otherwise, training with dropout and predicting without it biases predictions towards the mean.
    :param snapshots: Number of checkpoints for `staged_predict`, evenly spaced in log(iteration).
    :param device: The torch device for training, such as `"cpu"` or `"cuda"`.
    :param random_state: Seed of the initial weights, the minibatches and dropout.

    >>> import numpy as np
    >>> from gpc_nb.models import DeepNet
    >>> X = np.linspace(0, 1, 20)[:, None]
    >>> y = 20 + 30 * X[:, 0]
    >>> network = DeepNet(hidden=(32,), iterations=100, learning_rate=0.01, snapshots=3).fit(X, y)
    >>> network.stops_
    [10, 32, 100]
    >>> network.score(X, y) > 0.95
    True
    """

    hidden: Sequence[int] | None = None
    residual: ClassVar[bool] = False

    chapter_parameters = ("iterations", "batch_size", "dropout", "device")

    architecture_: NetworkArchitecture
    seed_: int
    #: The number of completed steps at each checkpoint.
    stops_: list[int]
    weights_: NDArray[np.float32]
    mean_: FloatArray
    sd_: FloatArray
    #: The slope and intercept that map each checkpoint's output to the target.
    output_coefficients_: FloatArray

    def __init__(
        self,
        *,
        hidden: Sequence[int] | None = None,
        layer_norm: bool = False,
        dropout: float = 0.2,
        iterations: int = DEFAULT_ITERATIONS,
        batch_size: int = 32,
        learning_rate: float = 1e-3,
        rescale: bool = True,
        snapshots: int = 1,
        device: str = "cpu",
        random_state: int | None = 0,
    ) -> None:
        self.hidden = hidden
        self.layer_norm = layer_norm
        self.dropout = dropout
        self.iterations = iterations
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.rescale = rescale
        self.snapshots = snapshots
        self.device = device
        self.random_state = random_state

    @property
    def widths(self) -> tuple[int, ...]:
        """The number of units in each hidden layer: `hidden`, or the class default if that is None."""
        widths = validate_layer_widths(
            type(self).hidden if self.hidden is None else self.hidden, min_layer_count=1
        )
        if self.residual and (len(widths) < 2 or widths[-1] != widths[-2]):
            raise InputError(
                "hidden must end in two layers of equal width, because a ResNet adds their outputs. "
                f"Got hidden={widths}."
            )
        return widths

    def describe(self) -> str:
        """Describe the training, and the layer widths if they differ from the paper's.

        :returns: A phrase for a methods paragraph.
        """
        description = (
            f"trained by Adam (Kingma and Ba, 2014) on standardised values for {self.iterations} steps "
            f"with minibatches of up to {self.batch_size} rows "
            f"and a dropout rate of {self.dropout} (Srivastava et al., 2014)"
        )
        if self.rescale:
            description += ", and rescaled by linear regression on the training rows"
        if self.widths != PUBLISHED_WIDTHS.get(type(self).__name__):
            description = f"hidden layers of {join_with_and(self.widths)} units, {description}"
        return description

    def get_model_batch_size(self, row_count: int) -> int:
        """Return the size of a batch of models for `device`.

        :param row_count: Unused, because the weights determine the memory use.
        :returns: 5 on a CPU, where that many networks fit in the cache, and otherwise 256.
        """
        return 5 if self.device == "cpu" else 256

    def _fit_batch(
        self,
        estimators: list[Self],
        X: FloatArray,
        y: FloatArray,
        rows: Sequence[IndexArray],
        seeds: Sequence[int],
    ) -> None:
        for name in ("iterations", "batch_size", "snapshots"):
            self._check_hyperparameter(name, int, min_val=1)
        self._check_hyperparameter("dropout", float, min_val=0, max_val=1, include_boundaries="left")
        self._check_hyperparameter("learning_rate", float, min_val=0, include_boundaries="neither")
        check_parameter_values({"device": self.device})
        architecture = NetworkArchitecture(X.shape[1], self.widths, self.layer_norm, self.residual)
        first_step = min(FIRST_CHECKPOINT_STEP, self.iterations)
        checkpoint_steps = np.unique(np.geomspace(self.iterations, first_step, self.snapshots).round())

        tables = []
        for estimator, train_indices, seed in zip(estimators, rows, seeds, strict=True):
            table = np.column_stack([X[train_indices], y[train_indices]])
            estimator.architecture_ = architecture
            estimator.seed_ = seed
            estimator.stops_ = checkpoint_steps.astype(int).tolist()
            estimator.mean_ = table.mean(axis=0)
            estimator.sd_ = table.std(axis=0)
            tables.append((table - estimator.mean_) * compute_inverse_scale(estimator.sd_, estimator.mean_))
        minibatch_sizes = [min(len(train_indices), self.batch_size) for train_indices in rows]
        for model_indices in group_indices_by_key(minibatch_sizes):
            batch_weights = train_networks(
                architecture,
                [tables[index] for index in model_indices],
                [seeds[index] for index in model_indices],
                checkpoint_steps=estimators[0].stops_,
                minibatch_size=minibatch_sizes[model_indices[0]],
                learning_rate=self.learning_rate,
                dropout=self.dropout,
                device=self.device,
            )
            for index, weights in zip(model_indices, batch_weights, strict=True):
                estimators[index].weights_ = weights
                estimators[index]._fit_output_coefficients(X[rows[index]], y[rows[index]])

    def _fit_output_coefficients(self, X: FloatArray, y: FloatArray) -> None:
        self.output_coefficients_ = np.tile([self.sd_[-1], self.mean_[-1]], (len(self.stops_), 1))
        for checkpoint_index in range(len(self.stops_)) if self.rescale else []:
            output = self._compute_output(X, checkpoint_index)
            if np.ptp(output) > MIN_OUTPUT_RANGE:
                slope = np.cov(output, y)[0, 1] / output.var(ddof=1)
                self.output_coefficients_[checkpoint_index] = slope, y.mean() - slope * output.mean()

    @configure_torch()
    def _compute_output(self, X: FloatArray, checkpoint_index: int) -> FloatArray:
        """Run the network in double precision, so that a row's output does not depend on the other rows."""
        weights = torch.tensor(self.weights_[checkpoint_index], dtype=torch.float64)
        layers = self.architecture_.get_layer_views(weights, 1)
        scaled = torch.from_numpy((X - self.mean_[:-1]) * compute_inverse_scale(self.sd_, self.mean_)[:-1])
        outputs = [
            forward(self.architecture_, layers, chunk[None])[0].flatten()
            for chunk in scaled.split(CHUNK_ROW_COUNT)
        ]
        return torch.cat(outputs).numpy()

    def predict_array(self, X: FloatArray, checkpoint_index: int = -1) -> FloatArray:
        """Predict without input validation.

        :param X: A validated float array, of shape (row, input).
        :param checkpoint_index: An index into `stops_`. The default selects the final weights.
        :returns: One prediction for each row.
        """
        slope, intercept = self.output_coefficients_[checkpoint_index]
        return slope * self._compute_output(X, checkpoint_index) + intercept

    def get_initial_weights(self) -> torch.Tensor:
        """Return the weights before the first training step.

        :returns: One vector, in the order of the parameters of the equivalent `torch.nn` module.
        """
        check_is_fitted(self)
        rng = make_random_generators(self.seed_)["weights"]
        weights = torch.from_numpy(self.architecture_.initialize_parameters(rng))
        layers = self.architecture_.get_layer_views(weights, 1)
        # A weight matrix has shape (input, unit) here, and `torch.nn` stores its transpose.
        return torch.cat([parameter.mT.flatten() for layer in layers for parameter in layer.values()])

    def staged_predict(self, X: ArrayLike) -> Iterator[FloatArray]:
        """Predict with the weights of each checkpoint.

        :param X: Inputs, of shape (row, input).
        :returns: An iterator over the predictions after each number of steps in `stops_`.
        """
        check_is_fitted(self)
        x = validate_data(self, X, dtype=np.float64, reset=False)
        return (self.predict_array(x, checkpoint_index) for checkpoint_index in range(len(self.stops_)))


class ANN(DeepNet):
    """One hidden layer of 384 units: architectures 1 and 2. The parameters are those of `DeepNet`.

    >>> from gpc_nb import ANN
    >>> ANN().widths
    (384,)
    >>> ANN(iterations=20).fit([[0], [1]], [20, 50]).predict([[0], [1]]).round(1)
    array([20., 50.])
    """

    hidden = PUBLISHED_WIDTHS["ANN"]


class DNN(DeepNet):
    """Hidden layers of 128 and 256 units: architectures 3 and 4. The parameters are those of `DeepNet`.

    >>> from gpc_nb import DNN
    >>> DNN().widths
    (128, 256)
    >>> DNN(iterations=20).fit([[0], [1]], [20, 50]).predict([[0], [1]]).round(1)
    array([20., 50.])
    """

    hidden = PUBLISHED_WIDTHS["DNN"]


class ResNet(DeepNet):
    """The DNN and a third layer of 256 units with a skip connection: architectures 5 and 6.

    The parameters are those of `DeepNet`. The last two values of `hidden` must be equal.

    >>> from gpc_nb import ResNet
    >>> ResNet().widths
    (128, 256, 256)
    >>> ResNet(iterations=20).fit([[0], [1]], [20, 50]).predict([[0], [1]]).round(1)
    array([20., 50.])
    """

    hidden = PUBLISHED_WIDTHS["ResNet"]
    residual = True


#: The paper's Table 3: the class and `layer_norm` of each architecture number.
PUBLISHED_ARCHITECTURES = {
    1: (ANN, True),
    2: (ANN, False),
    3: (DNN, True),
    4: (DNN, False),
    5: (ResNet, True),
    6: (ResNet, False),
}


def make_networks(
    architecture_numbers: Sequence[int] = tuple(PUBLISHED_ARCHITECTURES),
    *,
    protocol: str | None = None,
    iterations: int | None = None,
    widths: Mapping[str, Sequence[int]] | None = None,
    **hyperparameters: Any,
) -> dict[str, DeepNet]:
    """Create networks of the paper's Table 3.

    :param architecture_numbers: Numbers from 1 to 6. The default is all six.
    :param protocol: `"paper"` selects the paper's 152,000 iterations, and no rescaling of the output.
    :param iterations: The number of Adam steps, to replace that of `protocol`.
    :param widths: Hidden layer widths by class name, to replace the paper's.
    :param hyperparameters: Other arguments of `DeepNet`, for every network.
    :returns: Unfitted networks by name.

    >>> from gpc_nb.models import make_networks
    >>> networks = make_networks([1, 6], widths={"ResNet": [8, 8]})
    >>> {name: network.widths for name, network in networks.items()}
    {'ANN 1': (384,), 'ResNet 6': (8, 8)}
    >>> make_networks([6], protocol="paper")["ResNet 6"].iterations
    152000
    """
    is_paper_protocol = protocol == "paper"
    defaults: dict[str, Any] = {
        "iterations": iterations or (PUBLISHED_ITERATIONS if is_paper_protocol else DEFAULT_ITERATIONS),
        "rescale": not is_paper_protocol,
    }
    networks = {}
    for number in architecture_numbers:
        network_class, layer_norm = PUBLISHED_ARCHITECTURES[number]
        class_name = network_class.__name__
        hidden = (widths or {}).get(class_name)
        networks[f"{class_name} {number}"] = network_class(
            hidden=hidden, layer_norm=layer_norm, **defaults | hyperparameters
        )
    return networks


def make_table5_networks(**hyperparameters: Any) -> dict[str, DeepNet]:
    """Create the three networks of the paper's Table 5.

    They store 16 checkpoints, so that three chapters can share one cached fit.

    :param hyperparameters: Keyword arguments of `make_networks`, other than `snapshots`.
    :returns: Unfitted networks by name.

    >>> from gpc_nb.models import make_table5_networks
    >>> list(make_table5_networks(iterations=100))
    ['ANN 1', 'DNN 3', 'ResNet 6']
    """
    return make_networks([1, 3, 6], snapshots=16, **hyperparameters)
