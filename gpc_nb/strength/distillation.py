"""Distil a fitted `StrengthModel` into a small network on its raw inputs, which a web page can evaluate."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

from gpc_nb.data.schema import BINDER_COLUMNS
from gpc_nb.models.base import FloatArray, compute_inverse_scale
from gpc_nb.strength.features import WATER_COLUMNS
from gpc_nb.strength.model import StrengthModel
from gpc_nb.strength.ranges import InputRanges

#: The number of mixes to draw, and the fraction of them that only measures the error.
SAMPLE_COUNT = 12_000
TEST_FRACTION = 0.1
HIDDEN_WIDTHS = (64, 64)
#: Adam's learning rate and number of epochs in each stage of training.
TRAINING_STAGES = ((1e-2, 32), (3e-3, 16), (4e-4, 7))
#: In a sampled mix, the mean numbers of inputs that are drawn from their whole tested range, and from beyond.
REDRAWN_INPUT_COUNT = 1.5
EXTRAPOLATED_INPUT_COUNT = 0.4
#: The largest SD of the noise on the other inputs, as a fraction of their tested range.
MAX_NOISE_FRACTION = 0.06


def get_sampling_limits(ranges: InputRanges) -> tuple[pd.Series, pd.Series]:
    """Return the far limits of `ranges`, made finite, and non-negative where the tested values are."""
    far_low, far_high = (limits.replace([-np.inf, np.inf], np.nan) for limits in ranges.get_far_limits())
    far_low = far_low.fillna(ranges.low - ranges.low.abs() / 2)
    return far_low.where(ranges.low < 0, far_low.clip(lower=0)), far_high.fillna(
        ranges.high + ranges.high.abs() / 2
    )


def sample_mixes(
    tested_mixes: pd.DataFrame, levels: Mapping[str, Sequence[str]], ranges: InputRanges, seed: int
) -> pd.DataFrame:
    """Draw mixes that a user might type: mostly near or between the tested ones, and a few beyond them.

    `tested_mixes` has the numeric inputs, and `levels` has the values of each categorical input.
    """
    rng = np.random.default_rng(seed)
    names = tested_mixes.columns
    shape = (SAMPLE_COUNT, len(names))
    first, second = tested_mixes.to_numpy()[rng.integers(len(tested_mixes), size=(2, SAMPLE_COUNT))]
    low, high = (limits[names].to_numpy() for limits in (ranges.low, ranges.high))
    noise = rng.normal(0, rng.uniform(0, MAX_NOISE_FRACTION, (SAMPLE_COUNT, 1)), shape) * (high - low)
    values = first + rng.beta(0.3, 0.7, (SAMPLE_COUNT, 1)) * (second - first) + noise * (first != 0)
    is_redrawn = rng.random(shape) < min(REDRAWN_INPUT_COUNT / max(len(names), 1), 0.5)
    values = np.where(is_redrawn, rng.uniform(low, high, shape), values).clip(low, high)

    far_low, far_high = get_sampling_limits(ranges)
    far_values = rng.uniform(far_low[names], far_high[names], shape)
    is_extrapolated = rng.random(shape) < EXTRAPOLATED_INPUT_COUNT / max(len(names), 1)
    mixes = pd.DataFrame(np.where(is_extrapolated, far_values, values), columns=names)
    mixes = mixes.assign(**{name: rng.choice(options, SAMPLE_COUNT) for name, options in levels.items()})
    binder_kg = mixes.filter([*BINDER_COLUMNS, *ranges.imputer.summed_precursors]).sum(axis=1)
    return mixes[(binder_kg > 0) | (not ranges.imputer.has_binder)].reset_index(drop=True)


def get_test_mask(row_count: int) -> np.ndarray:
    """Return a mask of the rows that `fit_network` does not fit: the last `TEST_FRACTION`."""
    return np.arange(row_count) >= round((1 - TEST_FRACTION) * row_count)


def fit_network(inputs: pd.DataFrame, targets: FloatArray, seed: int) -> tuple[dict[str, Any], FloatArray]:
    """Fit a tanh network to the rows outside `get_test_mask`.

    Its features are the numeric inputs, their inverse hyperbolic sines, and an indicator for each level.
    Return the network in the form that the explorer evaluates, and its outputs for every row.
    """
    numbers = inputs.select_dtypes("number")
    levels = [(name, level) for name in inputs if name not in numbers for level in inputs[name].unique()]
    X = np.column_stack([numbers, np.arcsinh(numbers), *(inputs[name] == level for name, level in levels)])
    is_train = ~get_test_mask(len(X))
    center = X[is_train].mean(axis=0)
    inverse_scale = compute_inverse_scale(2 * X[is_train].std(axis=0), center)
    target_center = targets[is_train].mean(axis=0)
    target_scale = targets[is_train].std(axis=0).max() or 1.0
    x = ((X - center) * inverse_scale).astype(np.float32)
    y = ((targets - target_center) / target_scale).astype(np.float32)

    network = MLPRegressor(
        hidden_layer_sizes=HIDDEN_WIDTHS,
        activation="tanh",
        batch_size=100,
        tol=0,
        warm_start=True,
        random_state=seed,
    )
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for learning_rate, epoch_count in TRAINING_STAGES:
            network.set_params(
                learning_rate_init=learning_rate, max_iter=epoch_count, n_iter_no_change=np.inf
            )
            network.fit(x[is_train], y[is_train].squeeze())
    exported_network = {
        "numbers": list(numbers),
        "levels": levels,
        "center": center,
        "inverseScale": inverse_scale,
        "layers": [
            [weights.T, biases] for weights, biases in zip(network.coefs_, network.intercepts_, strict=True)
        ],
        "targetCenter": target_center,
        "targetScale": target_scale,
    }
    return exported_network, target_center + target_scale * network.predict(x).reshape(targets.shape)


def distil_model(
    model: StrengthModel, mixes: pd.DataFrame, context: Mapping[str, Any], level: float, seed: int
) -> dict[str, Any]:
    """Fit a network to the model's predictions and interval half-widths for `mixes`, at each of its ages.

    The network does not see the added water, whose factor is exported as a table. So its predictions fall
    with water as the model's do. `context` has the inputs that `mixes` omit. The errors are for the rows that
    the network was not fitted to, within the tested ranges and beyond them.
    """
    ages = model.ages_
    queries = mixes.assign(**context, age_days=ages[-1])
    repeated = queries.loc[queries.index.repeat(len(ages))].assign(age_days=np.tile(ages, len(mixes)))
    forecast = model.forecast(repeated, level, extrapolate=True).to_numpy().reshape(len(mixes), len(ages), 3)
    predicted = forecast[..., 0]
    half_widths = forecast[..., 2] - predicted

    table = model.imputer_.transform(queries)
    water_columns = model.water_.columns if model.falls_with_water_ else []
    ratios = np.linspace(0, 2, 101)
    factors = model.compute_water_factor(ratios)
    factor = np.interp(model.water_.compute_ratio(table), ratios, factors)[:, None]
    # The interval's width is proportional to this power of the prediction.
    exponent = np.mean([calibrator.scale_exponent for calibrator in model.calibrations_.values()])
    scales = np.repeat(np.c_[factor, factor**exponent], len(ages), axis=1)
    targets = np.c_[predicted, half_widths]
    inputs = mixes.drop(columns=water_columns, errors="ignore")
    network, outputs = fit_network(inputs, targets / scales, seed)

    squared_errors = ((outputs * scales - targets) ** 2).reshape(len(mixes), 2, len(ages)).mean(axis=2)
    is_outside = np.any(list(model.ranges_.find_outside(table).values()), axis=0)
    is_test = get_test_mask(len(mixes))
    errors = pd.DataFrame(squared_errors[is_test]).groupby(is_outside[is_test]).mean() ** 0.5
    (error, width_error), (outside_error, _) = errors.reindex([False, True]).to_numpy()
    return {
        "network": network,
        "ages": ages,
        "water": {
            "weights": model.water_.scales.to_dict(),
            "numerator": list(model.water_.columns.intersection(WATER_COLUMNS))
            if model.water_.has_binder
            else [],
            "denominator": [*BINDER_COLUMNS, *model.imputer_.summed_precursors],
            "minDenominator": model.water_.min_binder_kg,
            "table": [ratios, factors],
            "widthExponent": exponent,
        },
        "errors": {
            "prediction": error,
            "half_width": width_error,
            "outside": outside_error,
            "count": (is_test & ~is_outside).sum(),
        },
    }
