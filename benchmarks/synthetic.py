"""Synthetic tables of any size."""

import numpy as np
import pandas as pd

import gpc_nb
from gpc_nb.data.schema import CURING_COLUMNS, PROPORTION_COLUMNS
from gpc_nb.data.synthetic import compute_true_strength


def make_synthetic_mixes(row_count: int, additive_count: int = 0) -> pd.DataFrame:
    """Return synthetic mixes from eight sources. Up to 100 rows have one age, so that enough folds remain."""
    rng = np.random.default_rng(row_count)
    demo_mixes = gpc_nb.load_mixes("demo").query("age_days == 7 and slag_kg == 0")
    mixes = demo_mixes[[*PROPORTION_COLUMNS, *CURING_COLUMNS]].sample(
        row_count, replace=True, random_state=rng, ignore_index=True
    )
    mixes = (mixes * rng.lognormal(0, 0.03, mixes.shape)).round(1)
    mixes["age_days"] = rng.choice([7, 28] if row_count > 100 else [28], row_count)
    source_indices = rng.integers(8, size=row_count)
    source_factors = rng.lognormal(0, 0.2, 8)[source_indices]
    strength = compute_true_strength(mixes) * source_factors * rng.normal(1, 0.07, row_count)
    mixes["source"] = [f"ash {index}" for index in source_indices]
    additives = pd.DataFrame(rng.uniform(1, 9, (row_count, additive_count)).round(1))  # they have no effect
    additives = additives.rename(columns="Additive {} content".format)
    return pd.concat([mixes, additives, strength.round(1).rename("strength_mpa")], axis=1)
