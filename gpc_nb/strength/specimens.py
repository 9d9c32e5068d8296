"""Conversion between the compressive strengths of cubes and cylinders."""

import numpy as np
import pandas as pd

from gpc_nb.data.groups import get_mix_ids, get_source_ids, get_specimen_shape
from gpc_nb.models.base import FloatArray

#: Cylinder strength divided by cube strength. EN 206's classes imply about 0.8 for Portland cement concrete.
DEFAULT_CYLINDER_FACTOR = 0.8
#: The weight of `DEFAULT_CYLINDER_FACTOR` in an estimate, as a number of cylinder-cube pairs.
PRIOR_PAIR_COUNT = 5
CYLINDER_FACTOR_RANGE = (0.6, 0.99)


def estimate_cylinder_factor(mixes: pd.DataFrame, strength: FloatArray) -> float:
    """Return cylinder strength divided by cube strength, from mixes tested in both shapes at one age.

    Unpaired results are not used, because they would confound the shape with the laboratory.
    The factor is 1 if no row is a cube or a cylinder, since such results cannot be converted.
    """
    tests = mixes.reindex(columns=["specimen", "age_days"]).reset_index(drop=True)
    if not get_specimen_shape(tests.specimen).isin(["cube", "cylinder"]).any():
        return 1.0
    tests["mix"] = get_mix_ids(mixes.assign(source=get_source_ids(mixes))).to_numpy()
    results = pd.Series(strength).groupby(
        [tests.mix, tests.age_days.fillna(0), get_specimen_shape(tests.specimen)]
    )
    means = results.mean().unstack().reindex(columns=["cylinder", "cube"])
    pairs = means[(means > 0).all(axis=1)]
    log_ratios = np.log(pairs.cylinder / pairs.cube)
    log_ratio_sum = log_ratios.sum() + PRIOR_PAIR_COUNT * np.log(DEFAULT_CYLINDER_FACTOR)
    factor = np.exp(log_ratio_sum / (len(log_ratios) + PRIOR_PAIR_COUNT))
    return float(np.clip(factor, *CYLINDER_FACTOR_RANGE))


def get_cube_conversion_factor(specimen: pd.Series, cylinder_factor: float) -> FloatArray:
    """Return each specimen's strength relative to a cube's: `cylinder_factor` for a cylinder, otherwise 1."""
    return np.where(get_specimen_shape(specimen) == "cylinder", cylinder_factor, 1.0)
