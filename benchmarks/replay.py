"""Simulated sequential learning: trials needed to find a mix in the strongest 5% of a measured pool."""

import time

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.preprocessing import minmax_scale

from benchmarks.bayesian_optimization import compute_log_expected_improvement
from benchmarks.measure import Tables
from benchmarks.tables import load_measured_tables
from gpc_nb.data.groups import get_fly_ash_only_mask
from gpc_nb.design.sequential_learning import INITIAL_MIX_COUNT, Pool

SIMULATION_COUNT = 30
#: This seed was not used in the design of the acquisition function.
SEED = 200
#: The acquisition function was designed on the literature and on the first two of these.
OTHER_POOLS = ["bam_aac", "boxcrete", "discovery", "uhpc", "fly_ash"]


def replay_pool(mixes: pd.DataFrame) -> dict[str, float]:
    """Return each strategy's mean trial count and its seconds per trial, from the same starts."""
    pool = Pool(mixes, mixes.strength_mpa)
    x = minmax_scale(pool.features.to_numpy())
    strategies = {
        "ours": pool.score_with_ucb,
        "BoTorch": lambda train_indices, candidate_indices, _: compute_log_expected_improvement(
            x[train_indices], pool.strength_mpa[train_indices], x[candidate_indices]
        ),
    }
    # The expected position of the first success, in a random order of the remaining mixes.
    scores = {"mixes": len(x), "random": (len(x) - INITIAL_MIX_COUNT + 1) / (pool.top_mask.sum() + 1)}
    for name, strategy in strategies.items():
        start = time.process_time()
        counts = [pool.count_trials(strategy, SEED, run_index) for run_index in range(SIMULATION_COUNT)]
        scores |= {name: np.mean(counts), f"{name}, s a trial": (time.process_time() - start) / sum(counts)}
    return scores


def run_benchmark() -> Tables:
    tables = {name: mixes for name, (mixes, _) in load_measured_tables().items()}
    literature = tables["literature"]
    pools = {
        f"{name}, {age} days": subset[subset.age_days == age]
        for name, subset in (
            ("literature", literature),
            ("its fly ash", literature.loc[get_fly_ash_only_mask]),
        )
        for age in (28, 7)
    }
    pools |= {f"{name}, 28 days": tables[name].query("age_days == 28") for name in OTHER_POOLS}
    table = pd.DataFrame(Parallel(-1)(map(delayed(replay_pool), pools.values())), list(pools))
    table.loc["mean"] = table.mean()
    yield f"Mean trial count in {SIMULATION_COUNT} simulations", table
