"""Sequential learning: an acquisition function for the next trial mix, and a simulation that evaluates it."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import scale

from gpc_nb.cache import load_or_compute, make_table_key
from gpc_nb.data.groups import get_mix_ids
from gpc_nb.models.base import FloatArray, IndexArray
from gpc_nb.models.baselines import fit_random_forest, predict_forest
from gpc_nb.models.gaussian_process import GaussianProcess, KernelComponent
from gpc_nb.progress import create_progress_bar
from gpc_nb.strength.features import compute_feature_scales, compute_features, list_features
from gpc_nb.strength.imputation import MixImputer

#: A simulation starts from this many mixes.
INITIAL_MIX_COUNT = 5
#: A simulation stops at the first mix in this top fraction by strength.
TOP_FRACTION = 0.05
#: The number of posterior SDs added to the mean. Chosen by simulation on six measured pools.
UCB_COEFFICIENT = 3.0
#: The weight of the heuristic prior, in SDs of the observed strengths. Chosen in the same way.
HEURISTIC_PRIOR_WEIGHT = 0.5
#: The expected sign of each feature's effect on strength.
HEURISTIC_SIGNS = {"water_to_solids": -1, "slag_fraction": 1, "log_equivalent_days": 1, "alkali_to_water": 1}
#: Strategy labels, which are stored in the `chosen_by` column of `11_design_replay.csv`.
HEURISTIC_STRATEGY = "Rule of thumb alone"
UCB_STRATEGY = "Gaussian process plus three SDs, led by that rule"

#: Takes training indices, candidate indices and a generator, and returns one score for each candidate.
type AcquisitionFunction = Callable[[IndexArray, IndexArray, np.random.Generator], FloatArray]


def _compute_features(table: pd.DataFrame) -> pd.DataFrame:
    return compute_features(table, list(dict.fromkeys([*list_features(table), *HEURISTIC_SIGNS])))


def compute_heuristic_prior(features: pd.DataFrame) -> FloatArray:
    """Return each mix's standardised score: higher with less water, and more slag, maturity and alkali."""
    scores = scale(features[list(HEURISTIC_SIGNS)].round(9)) @ np.array(list(HEURISTIC_SIGNS.values()))
    max_score = len(HEURISTIC_SIGNS)
    return scale(scores.clip(-max_score, max_score))  # clipped, so that an outlier cannot dominate the SD


def compute_upper_confidence_bound(
    features: pd.DataFrame, strength_mpa: FloatArray, train_indices: IndexArray, candidate_indices: IndexArray
) -> FloatArray:
    """Return the posterior mean plus `UCB_COEFFICIENT` posterior SDs for each candidate, in MPa.

    The Gaussian process is fitted to `features.iloc[train_indices]`, with the heuristic prior as its mean.
    `strength_mpa` has one value per training index, and the result has one value per candidate index.
    """
    feature_matrix = features.to_numpy()
    prior_mean = HEURISTIC_PRIOR_WEIGHT * strength_mpa.std() * compute_heuristic_prior(features)
    # A few results cannot tune a length scale for each feature, so the kernel is fixed.
    kernel = KernelComponent(
        columns=tuple(range(features.shape[1])), variance=1, length=np.sqrt(features.shape[1])
    )
    gaussian_process = GaussianProcess([kernel], freedom=0, steps=1).fit(
        feature_matrix[train_indices],
        strength_mpa - prior_mean[train_indices],
        input_sds=compute_feature_scales(features),
    )
    candidates = feature_matrix[candidate_indices]
    posterior_mean = prior_mean[candidate_indices] + gaussian_process.predict(candidates)
    return posterior_mean + UCB_COEFFICIENT * gaussian_process.predict_sd(candidates)


def rank_by_acquisition(
    tested_mixes: pd.DataFrame, strength_mpa: pd.Series, candidates: pd.DataFrame
) -> pd.DataFrame:
    """Rank candidates by the upper confidence bound of their compressive strength.

    :param tested_mixes: The mixes to which the Gaussian process is fitted.
    :param strength_mpa: The measured strength of each row of `tested_mixes`.
    :param candidates: The mixes to rank.
    :returns: `candidates`, with the highest bound first.

    >>> from gpc_nb import load_mixes
    >>> mixes = load_mixes("demo").head(13)
    >>> tested_mixes = mixes.head(10)
    >>> rank_by_acquisition(tested_mixes, tested_mixes.strength_mpa, mixes.tail(3)).strength_mpa.tolist()
    [31.75, 8.58, 19.78]
    """
    imputer = MixImputer(tested_mixes)
    mixes = pd.concat([imputer.transform(tested_mixes), imputer.transform(candidates)])
    train_indices, candidate_indices = np.split(np.arange(len(mixes)), [len(tested_mixes)])
    scores = compute_upper_confidence_bound(
        _compute_features(mixes), strength_mpa.to_numpy(), train_indices, candidate_indices
    )
    return candidates.iloc[np.argsort(-scores, kind="stable")]


class Pool:
    """The distinct, unexposed mixes of one age, whose strengths a simulation reveals one at a time."""

    def __init__(self, mixes: pd.DataFrame, strength_mpa: pd.Series) -> None:
        imputer = MixImputer(mixes)
        table = imputer.transform(mixes)
        row_mask = ~imputer.get_exposed_mask(table)
        mix_ids = get_mix_ids(mixes[row_mask]).to_numpy()
        self.features = _compute_features(table[row_mask].groupby(mix_ids).first())
        self.strength_mpa = strength_mpa[row_mask].groupby(mix_ids).mean().to_numpy()
        self.top_mask = self.strength_mpa >= np.quantile(self.strength_mpa, 1 - TOP_FRACTION)

    def score_with_ucb(self, train_indices: IndexArray, candidate_indices: IndexArray, _: Any) -> FloatArray:
        """Return the upper confidence bound of each candidate."""
        return compute_upper_confidence_bound(
            self.features, self.strength_mpa[train_indices], train_indices, candidate_indices
        )

    def count_trials(self, score_candidates: AcquisitionFunction, seed: int, run_index: int) -> int:
        """Return the number of mixes that an acquisition function selects until one is in the top."""
        rng = np.random.default_rng([seed, run_index])
        train_indices = rng.choice(np.flatnonzero(~self.top_mask), INITIAL_MIX_COUNT, replace=False)
        while not self.top_mask[train_indices[-1]]:
            candidate_indices = rng.permutation(np.setdiff1d(np.arange(len(self.top_mask)), train_indices))
            scores = score_candidates(train_indices, candidate_indices, rng)
            train_indices = np.append(train_indices, candidate_indices[np.argmax(scores)])
        return len(train_indices) - INITIAL_MIX_COUNT


def simulate_sequential_learning(
    mixes: pd.DataFrame, strength_mpa: pd.Series, replays: int, seed: int
) -> pd.DataFrame:
    """Count the trials that each of four strategies needs to find a mix in the strongest 5%.

    In each run, all strategies start from the same five random mixes, none in the strongest 5%. A strategy
    observes the strength of a mix only after selecting it.

    :param mixes: Tested mixes, at one age. Exposed rows are excluded.
    :param strength_mpa: The measured strength of each row. Rows of one mix are averaged.
    :param replays: The number of runs.
    :param seed: The seed of the runs.
    :returns: The strategy (`model`), the `run` and the number of `trials`. Empty with fewer than 20 mixes.

    >>> from gpc_nb import load_mixes
    >>> mixes = load_mixes("demo").head(20)
    >>> simulate_sequential_learning(mixes, mixes.strength_mpa, replays=1, seed=0).head(2)
                     model  run  trials
    0        Random choice    1       9
    1  Rule of thumb alone    1       5
    """
    pool = Pool(mixes, strength_mpa)
    feature_matrix = pool.features.to_numpy()
    heuristic_scores = compute_heuristic_prior(pool.features)
    columns = ["model", "run", "trials"]
    if len(feature_matrix) < 1 / TOP_FRACTION or (~pool.top_mask).sum() < INITIAL_MIX_COUNT:
        return pd.DataFrame(columns=columns)

    def score_with_forest(
        train_indices: IndexArray, candidate_indices: IndexArray, rng: np.random.Generator
    ) -> FloatArray:
        forest_seed = int(rng.integers(2**31))
        forest = fit_random_forest(
            feature_matrix[train_indices], pool.strength_mpa[train_indices], forest_seed
        )
        return predict_forest(forest, feature_matrix[candidate_indices])

    strategies: dict[str, AcquisitionFunction] = {
        "Random choice": lambda _, candidate_indices, rng: rng.random(len(candidate_indices)),
        HEURISTIC_STRATEGY: lambda _, candidate_indices, rng: heuristic_scores[candidate_indices],
        "Greedy random forest": score_with_forest,
        UCB_STRATEGY: pool.score_with_ucb,
    }

    def run_simulations(_: list[int]) -> list[pd.DataFrame]:
        rows = [
            (label, run_index + 1, pool.count_trials(score_candidates, seed, run_index))
            for run_index in create_progress_bar("Simulating sequential learning", range(replays))
            for label, score_candidates in strategies.items()
        ]
        return [pd.DataFrame(rows, columns=columns)]

    cache_key = ("replay", make_table_key(pool.features), pool.strength_mpa, replays, seed)
    (trial_counts,) = load_or_compute([cache_key], run_simulations)
    return trial_counts
