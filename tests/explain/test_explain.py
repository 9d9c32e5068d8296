from itertools import product

import numpy as np
import pandas as pd
import pytest
from conftest import run_cells
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import linregress
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from xgboost import XGBRegressor

from gpc_nb.evaluation.metrics import compute_pooled_scores
from gpc_nb.explain.inputs import select_explanation_data
from gpc_nb.explain.response_surface import ResponseSurface, choose_design_terms, compute_anova
from gpc_nb.explain.shap_values import MAX_BACKGROUND_ROW_COUNT, ShapExplanation, compute_shap_values
from gpc_nb.models.baselines import GroupGridSearch

TAGUCHI_L9_RUNS = [(a, b, (a + b) % 3, (a + 2 * b) % 3) for a, b in product(range(3), repeat=2)]


def make_design_table(runs):
    return pd.DataFrame(runs, dtype=float).rename(columns="abcde".__getitem__)


def test_group_grid_search_groups_replicates():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((60, 2))).loc[np.arange(60).repeat(4)]
    y = rng.normal(size=60).repeat(4)
    search = GroupGridSearch(KNeighborsRegressor(), {"n_neighbors": [1, 60]})
    assert search.fit(X, y).best_params_ == {"n_neighbors": 60}
    assert search.fit(X.reset_index(drop=True), y).best_params_ == {"n_neighbors": 1}


def test_pooled_scores_reference_values():
    predictions = pd.DataFrame({"measured": [10, 20, 30, 40], "predicted": [13, 20, 30, 36]})
    (scores,) = compute_pooled_scores(predictions.assign(model="", part="test")).itertuples()
    assert scores[3:] == pytest.approx((1 - 25 / 500, 2.5, 1.75, 10, 0.75))


def test_shap_values_linear_closed_form_and_tree_additivity():
    X = make_design_table(np.random.default_rng(0).random((MAX_BACKGROUND_ROW_COUNT, 3)))
    y = X @ [3, -2, 0]
    row_indices = np.arange(10)
    linear_explanation = compute_shap_values(LinearRegression().fit(X.to_numpy(), y), X, row_indices, seed=0)
    assert_allclose(linear_explanation.values, ((X - X.mean()) * [3, -2, 0])[:10], atol=1e-9)
    tree_model = XGBRegressor(n_jobs=1).fit(X.to_numpy(), y)
    tree_explanation = compute_shap_values(tree_model, X, row_indices, seed=0)
    assert_allclose(
        tree_explanation.base_value + tree_explanation.values.sum(axis=1),
        tree_model.predict(X[:10]),
        atol=1e-4,
    )


def test_shap_direction_monotonic_and_unused_inputs():
    X = pd.DataFrame({"increasing": [1.0, 2, 3], "unused": [3.0, 1, 2], "decreasing": [1.0, 2, 3]})
    values = pd.DataFrame({"increasing": [-1.0, 0, 9], "unused": 0.0, "decreasing": [4.0, 1, -5]})
    direction = ShapExplanation(X, values, base_value=0).direction
    assert list(direction.index) == list(X)
    assert_allclose(direction, [1, np.nan, -1])


@pytest.mark.slow
def test_explain_chapter_recovers_true_response(tmp_path, disable_figure_rendering):
    namespace = run_cells("12_explain", tmp_path, most_rows=3000)
    table = namespace["importance"]
    assert table["mean size"].corr(table["mean size, known law"]) > 0.85
    assert table["mean size"].idxmax() == table["mean size, known law"].idxmax()
    important_inputs = table[table["mean size, known law"] > 3]
    assert len(important_inputs) >= 4
    # The true response has an optimum in silicate / NaOH, so that input's direction is near 0.
    assert_allclose(important_inputs.direction, important_inputs["direction, known law"], atol=0.25)
    monotonic_inputs = important_inputs.drop("silicate_to_naoh", errors="ignore")
    assert (monotonic_inputs.direction * monotonic_inputs["direction, known law"] > 0.5).all()


@given(st.integers(0, 10**6))
def test_format_equation_matches_predict(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform([300, 0.3, 1], [500, 0.6, 90], (60, 3)), columns=["kg", "ratio", "age_days"])
    expected = 0.4 * X.kg * X.ratio - 300 * X.ratio**2 + 6 * np.log(X.age_days)
    surface = ResponseSurface().fit(X, expected + rng.normal(0, 0.05, 60))
    expression = surface.format_equation().translate(str.maketrans({"−": "-", "·": "*", "²": "**2"}))
    symbols = {symbol: X[name] for name, symbol in surface.symbols_.items()}
    assert_allclose(eval(expression, symbols | {"ln": np.log}), surface.predict(X), atol=0.01)
    assert_allclose(surface.predict(X), expected, atol=0.2)


@pytest.mark.parametrize(
    ("runs", "expected_term_count"),
    [
        (TAGUCHI_L9_RUNS, 4),
        (list(product(range(3), repeat=2)), 5),
        (list(product(range(2), repeat=4)), 10),
        ([run for run in product((-1, 0, 1), repeat=3) if run.count(0) in (1, 3)], 9),  # Box–Behnken design
    ],
)
def test_choose_design_terms_standard_designs(runs, expected_term_count):
    assert len(choose_design_terms(make_design_table(runs))) == expected_term_count


def test_choose_design_terms_none_for_random_inputs():
    assert choose_design_terms(make_design_table(np.random.default_rng(0).random((25, 3)))) is None


def test_anova_with_replicates_matches_scipy_on_means():
    X = make_design_table([(level,) for level in range(9)])
    y = pd.Series(X.a + np.random.default_rng(0).normal(0, 2, 9))
    replicated_X = X.loc[X.index.repeat(3)]
    replicated_y = y.repeat(3) + [-1, 0, 1] * 9
    surface = ResponseSurface([("a",)]).fit(replicated_X, replicated_y)
    table = compute_anova(surface, replicated_X, replicated_y)
    assert table["degrees of freedom"].tolist() == [1, 7]
    assert table.p_value[0] == pytest.approx(linregress(X.a, y).pvalue)


def test_select_explanation_data_drops_repeated_slumps(demo):
    training_data = select_explanation_data(demo, target="slump_mm")
    assert len(training_data.y) == training_data.X.index.nunique() == 96
    assert "age_days" not in training_data.X


@pytest.mark.parametrize("row_count", [31, 45, 500])
@pytest.mark.parametrize("seed", range(3))
def test_shap_base_value_is_mean_prediction(row_count, seed):
    X = pd.DataFrame(np.random.default_rng(seed).gamma(4, size=(row_count, 2)), columns=["a", "b"])
    predictions = 10 * X.a + X.b
    explanation = compute_shap_values(lambda rows: 10 * rows.a + rows.b, X, np.array([0]), seed)
    # The standard error of the mean of 30 random rows is up to 0.18 SD.
    assert explanation.base_value == pytest.approx(predictions.mean(), abs=0.04 * predictions.std())
