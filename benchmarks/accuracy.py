"""`StrengthModel` against tuned peers on measured data, with the same folds, inputs and training rows."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from joblib import Parallel, delayed
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from xgboost import XGBRegressor

from benchmarks.measure import Tables
from benchmarks.tables import load_measured_tables
from gpc_nb import StrengthModel
from gpc_nb.data.groups import get_fly_ash_only_mask, get_mix_ids
from gpc_nb.data.selection import TrainingData
from gpc_nb.evaluation.cross_validation import fit_splits
from gpc_nb.evaluation.metrics import compute_pooled_rmse
from gpc_nb.evaluation.splits import Split, add_trial_mixes_to_splits, make_group_folds
from gpc_nb.models.baselines import GroupGridSearch
from gpc_nb.strength.validation import MixTableRegressor, compute_coverage, compute_test_forecasts

#: These seeds were not used in the design of the model.
SEEDS = (600, 601)
FOLD_COUNT = 5
CATBOOST_OPTIONS = {"verbose": False, "allow_writing_files": False, "thread_count": 1, "random_state": 0}
FOREST_GRID = {"max_features": [0.25, 0.5, 1.0]}
PEERS = {
    "CatBoost": CatBoostRegressor(**CATBOOST_OPTIONS),
    "CatBoost, tuned": GroupGridSearch(
        CatBoostRegressor(iterations=500, learning_rate=0.08, **CATBOOST_OPTIONS), {"depth": [4, 6, 8]}
    ),
    "XGBoost, tuned": GroupGridSearch(
        XGBRegressor(n_estimators=400, learning_rate=0.05, subsample=0.8, n_jobs=1),
        {"max_depth": [3, 5, 7], "colsample_bynode": [0.3, 1]},
    ),
    "Extra trees, tuned": GroupGridSearch(ExtraTreesRegressor(150), FOREST_GRID),
    "Random forest, tuned": GroupGridSearch(RandomForestRegressor(150), FOREST_GRID),
}
#: The cases that are not grouped by mix. They are not part of the geometric mean.
SOURCE_CASES = ["literature's fly ash, new source", "literature's fly ash, three trial mixes"]


def generate_cases(seed: int) -> Iterator[tuple[str, TrainingData, list[Split]]]:
    """Yield the name, the rows and the splits of each case."""
    tables = load_measured_tables()
    for name, (mixes, target) in tables.items():
        splits = make_group_folds(get_mix_ids(mixes), FOLD_COUNT, seed)
        yield name, TrainingData(mixes, mixes[target], mixes), splits
    mixes = tables["literature"][0].loc[get_fly_ash_only_mask]
    source_splits = make_group_folds(mixes.source, FOLD_COUNT, seed)
    trial_splits = add_trial_mixes_to_splits(source_splits, mixes.source, get_mix_ids(mixes), 3, seed)
    for name, splits in zip(SOURCE_CASES, [source_splits, trial_splits], strict=True):
        yield name, TrainingData(mixes, mixes.strength_mpa, mixes), splits


def score_peers(training_data: TrainingData, splits: list[Split], seed: int) -> pd.Series:
    """Return each peer's test RMSE."""
    peers = {name: MixTableRegressor(peer, target=training_data.y.name) for name, peer in PEERS.items()}
    result = fit_splits(peers, training_data, splits, seed=seed)
    return compute_pooled_rmse(result.test_scores.assign(case=""))[""]


def score_strength_model(training_data: TrainingData, splits: list[Split], seed: int) -> pd.Series:
    """Return the test RMSE of `StrengthModel`, and the coverage and width of its 90% intervals."""
    model = StrengthModel(target=training_data.y.name)
    forecasts = compute_test_forecasts(model, training_data, {"": splits}, 0.9, seed)
    return compute_coverage(forecasts).iloc[0].rename({"rmse": "StrengthModel"})


def score_models(training_data: TrainingData, splits: list[Split], seed: int) -> pd.Series:
    return pd.concat([score(training_data, splits, seed) for score in (score_strength_model, score_peers)])


def summarize_scores(scores_by_seed: pd.DataFrame) -> Tables:
    """Average the scores, which are indexed by case and seed, and divide by the best peer's RMSE."""
    table = scores_by_seed.groupby(level=0, sort=False).mean()
    table["ratio"] = table.StrengthModel / table[list(PEERS)].min(axis=1)
    table.loc["geometric mean, by mix", "ratio"] = np.exp(np.log(table.ratio.drop(SOURCE_CASES)).mean())
    yield f"RMSE, and StrengthModel's 90% prediction intervals: mean of {len(SEEDS)} seeds", table
    yield "Each seed", scores_by_seed


def run_benchmark() -> Tables:
    tasks = {
        (name, seed): delayed(score_models)(*case, seed)
        for seed in SEEDS
        for name, *case in generate_cases(seed)
    }
    yield from summarize_scores(pd.DataFrame(dict(zip(tasks, Parallel(-1)(tasks.values()), strict=True))).T)
