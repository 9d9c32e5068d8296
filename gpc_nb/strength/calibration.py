"""Cross-conformal prediction: prediction intervals and probabilities from out-of-fold errors."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from gpc_nb.models.base import FloatArray

#: Candidate exponents of the power law by which the error scale grows with the prediction.
SCALE_EXPONENTS = (0, 0.25, 0.5, 0.75, 1)
#: Bounds on a prediction divided by its source's mean, so that no interval has zero width.
RELATIVE_PREDICTION_RANGE = (0.3, 3)
#: A standard normal quantile whose cumulative probability is 1 in floating point.
_MAX_NORMAL_QUANTILE = 40


@dataclass(frozen=True)
class ConformalCalibrator:
    """The empirical distribution of scaled absolute errors.

    In every method, `sd` is the model's uncalibrated SD and `relative_prediction` is the prediction divided
    by the mean result of its source. Both have one value per row.
    """

    #: The nonconformity scores in ascending order: absolute errors divided by `_compute_scale`.
    scores: FloatArray
    #: 0 if the error scale is independent of the prediction, and 1 if it is proportional to it.
    scale_exponent: float
    #: The number of mixes or sources that the scores come from. Student's t has one degree of freedom fewer.
    group_count: int

    @staticmethod
    def _compute_scale(sd: FloatArray, relative_prediction: FloatArray, exponent: float) -> FloatArray:
        return sd * relative_prediction.clip(*RELATIVE_PREDICTION_RANGE) ** exponent

    @classmethod
    def fit(
        cls, errors: FloatArray, sd: FloatArray, relative_prediction: FloatArray, group_count: int
    ) -> Self:
        """Choose `scale_exponent` by maximum likelihood, and score the out-of-fold `errors`."""

        def compute_negative_log_likelihood(exponent: float) -> float:
            """Return the negative log likelihood of Laplace errors, per row and up to a constant."""
            scale = cls._compute_scale(sd, relative_prediction, exponent)
            return np.log(np.mean(np.abs(errors) / scale) + 1e-12) + np.mean(np.log(scale))

        exponent = min(SCALE_EXPONENTS, key=compute_negative_log_likelihood)
        scores = np.sort(np.abs(errors) / cls._compute_scale(sd, relative_prediction, exponent)) + 1e-12
        return cls(scores, exponent, max(group_count, 2))

    def _compute_quantile_curve(self) -> tuple[FloatArray, FloatArray]:
        """Return normal quantiles and their scores. The tail beyond the largest score is assumed normal."""
        quantiles = ndtri(0.5 + np.arange(len(self.scores) + 1) / (2 * len(self.scores) + 2))
        max_score = self.scores[-1] * _MAX_NORMAL_QUANTILE / quantiles[-1]
        return np.r_[quantiles, _MAX_NORMAL_QUANTILE], np.r_[0, self.scores, max_score]

    def compute_half_width(self, sd: FloatArray, relative_prediction: FloatArray, level: float) -> FloatArray:
        """Return the half-width of each prediction interval with nominal coverage `level`."""
        t_quantile = stdtrit(self.group_count - 1, 0.5 + level / 2)
        scale = self._compute_scale(sd, relative_prediction, self.scale_exponent)
        return scale * np.interp(t_quantile, *self._compute_quantile_curve())

    def compute_exceedance_probability(
        self, margin: FloatArray, sd: FloatArray, relative_prediction: FloatArray
    ) -> FloatArray:
        """Return the probability that each result is at least its prediction minus `margin`."""
        scaled_margin = np.abs(margin) / self._compute_scale(sd, relative_prediction, self.scale_exponent)
        quantiles, scores = self._compute_quantile_curve()
        return stdtr(self.group_count - 1, np.sign(margin) * np.interp(scaled_margin, scores, quantiles))
