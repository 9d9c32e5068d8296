"""The transform of the target that the base learners predict, and its selection by cross-validation."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from gpc_nb.models.base import FloatArray, IndexArray
from gpc_nb.models.gaussian_process import GaussianProcess

#: The candidate powers. The first is the default, and the mean of a normal prior with `POWER_PRIOR_SD`.
POWERS = (0.75, 1.0, 0.5, 0.25)
POWER_PRIOR_SD = 0.4
#: The same for the water coefficient, whose prior is log-normal. The default costs 1 MPa of 40 for 10 kg/m³
#: of water. The literature's matched series lose a median of 1.4 MPa.
WATER_COEFFICIENTS = (1.0, 0.4, 0.7, 1.3, 1.6, 2.0, 2.5, 3.2)
WATER_COEFFICIENT_PRIOR_SD = 0.7
#: A few outlying mixes dominate a squared error, so it counts as evidence from at most this many.
MAX_EFFECTIVE_MIX_COUNT = 40
#: The effect of water saturates smoothly at this distance from the mean ratio of water to binder.
MAX_WATER_RATIO_CHANGE = 0.5


@dataclass(frozen=True)
class TargetTransform:
    """The map from `y` to (y / (scale × water factor)) ** power.

    The water factor is Abrams' law, exp(-water_coefficient × water ratio), in which the water ratio is the
    added water divided by the binder, relative to its training mean.
    """

    scale: float
    power: float = 1.0
    water_coefficient: float = 0.0

    def _compute_divisor(self, water_ratio: FloatArray) -> FloatArray:
        saturated_ratio = MAX_WATER_RATIO_CHANGE * np.tanh(water_ratio / MAX_WATER_RATIO_CHANGE)
        return self.scale * np.exp(-self.water_coefficient * saturated_ratio)

    def apply(self, y: FloatArray, water_ratio: FloatArray) -> FloatArray:
        """Return the transformed target."""
        return (y / self._compute_divisor(water_ratio)) ** self.power

    def invert(self, z: FloatArray, water_ratio: FloatArray) -> FloatArray:
        """Return the target for the transformed values `z`."""
        return np.sign(z) * np.abs(z) ** (1 / self.power) * self._compute_divisor(water_ratio)


def list_transforms(y: FloatArray) -> list[TargetTransform]:
    """Return the candidate transforms, with the default first. A negative target is not raised to a power."""
    scale = float(np.abs(y).mean()) or 1.0
    powers = POWERS if y.min() >= 0 else [1.0]
    return [TargetTransform(scale, *values) for values in product(powers, WATER_COEFFICIENTS)]


def select_transform(
    process: GaussianProcess, y: FloatArray, water_ratio: FloatArray, fold_ids: IndexArray, mix_count: int
) -> TargetTransform:
    """Return the transform with the lowest out-of-fold error of `process`, allowing for the priors.

    `process` is fitted to the rows of `y`, which come from `mix_count` independent mixes.
    """
    transforms = list_transforms(y)
    targets = np.column_stack([transform.apply(y, water_ratio) for transform in transforms])
    predictions = process.predict_out_of_fold(targets, fold_ids)

    def compute_negative_log_posterior(index: int) -> float:
        transform = transforms[index]
        mse = np.nanmean((transform.invert(predictions[:, index], water_ratio) - y) ** 2)
        power_z_score = (transform.power - POWERS[0]) / POWER_PRIOR_SD
        water_z_score = (
            np.log(transform.water_coefficient / WATER_COEFFICIENTS[0]) / WATER_COEFFICIENT_PRIOR_SD
        )
        log_mse = np.log(mse + 1e-12 * transform.scale**2)
        return min(mix_count, MAX_EFFECTIVE_MIX_COUNT) * log_mse + power_z_score**2 + water_z_score**2

    return transforms[min(range(len(transforms)), key=compute_negative_log_posterior)]
