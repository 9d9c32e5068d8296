import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.ensemble import RandomForestRegressor

from gpc_nb import ANFIS, ResNet, SCGNet, StrengthModel
from gpc_nb.data.schema import ANFIS_INPUTS
from gpc_nb.data.selection import TrainingData
from gpc_nb.evaluation.cross_validation import FitTask, compute_convergence_iterations, fit_splits
from gpc_nb.evaluation.splits import RandomSplits, make_row_folds
from gpc_nb.models.baselines import make_baselines
from gpc_nb.strength.validation import MixTableRegressor

MODELS = {
    "ResNet": ResNet(iterations=20),
    "SCG net": SCGNet(),
    "ANFIS": ANFIS(),
    "Forest": RandomForestRegressor(5),
}


@pytest.fixture
def fit_models(fixed_sum, monkeypatch, tmp_path_factory):
    def fit_with_empty_cache(run_count=4, seed=0, y=fixed_sum.strength_mpa):
        monkeypatch.setenv("GPC_NB_CACHE", str(tmp_path_factory.mktemp("empty_cache")))
        splits = RandomSplits(len(y), run_count, 0.3, seed)
        training_data = TrainingData(fixed_sum[ANFIS_INPUTS], y)
        return fit_splits(MODELS, training_data, splits, seed=seed, keep="predictions")

    return fit_with_empty_cache


def test_fit_splits_is_determined_by_seed(fit_models):
    scores = fit_models().scores
    assert_frame_equal(scores, fit_models().scores, check_exact=True)
    assert (scores.rmse != fit_models(seed=1).scores.rmse).all()


@pytest.mark.parametrize(
    "model",
    [StrengthModel(), *map(MixTableRegressor, make_baselines().values())],
    ids=["StrengthModel", *make_baselines()],
)
def test_refit_with_same_seed_is_identical(model, heat_cured, short_training):
    mixes = heat_cured.head(30)
    splits = make_row_folds(30, 2, seed=0)
    task = FitTask(model, mixes, mixes.strength_mpa, splits, runs=[1], seed=0, detail="scores")
    first_scores = pd.DataFrame(task.run_fits().scores)
    second_scores = pd.DataFrame(task.run_fits().scores)
    assert_frame_equal(first_scores, second_scores, check_exact=True)


def test_fit_splits_scores_are_independent_of_run_count(fit_models):
    scores = fit_models(run_count=90).scores.query("run <= 4").reset_index(drop=True)
    assert_frame_equal(scores, fit_models().scores, atol=1e-3)


def test_fit_splits_predictions_are_independent_of_test_targets(fit_models, fixed_sum):
    y = fixed_sum.strength_mpa.copy()
    _, test_indices = RandomSplits(len(y), 4, 0.3, seed=0)[0]
    y.iloc[test_indices] += 50
    original = fit_models().test_predictions.set_index("run").predicted
    modified = fit_models(y=y).test_predictions.set_index("run").predicted
    assert_array_equal(original.loc[1], modified.loc[1])
    assert not np.allclose(original.loc[2], modified.loc[2])


def test_convergence_iterations_use_common_rmse_threshold():
    curves = pd.DataFrame(
        {
            "model": list("aaabbb"),
            "run": 1,
            "part": "test",
            "iteration": [1, 2, 3] * 2,
            "rmse": [9, 4, 3, 9, 7, 5],
        }
    )
    assert compute_convergence_iterations(curves).iterations_to_reach.tolist() == [2, 3]
