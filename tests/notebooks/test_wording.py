"""Each conditional sentence of a chapter appears only for data on which it is true."""

import json

import numpy as np
import pytest
from conftest import run_cells

from gpc_nb import Chapter
from gpc_nb.data.synthetic import make_anfis_dataset

pytestmark = pytest.mark.slow
ABLATION_CHAPTER = "07_input_exclusion_800_runs"
COMPARISON_CHAPTER = "08_fair_comparison"


@pytest.fixture
def render_text(tmp_path, disable_figure_rendering, short_training, monkeypatch):
    """Return a function that runs a chapter and joins its paragraphs, method and finding into one string."""

    def render_text(chapter, **parameters):
        paragraphs = []
        monkeypatch.setattr(Chapter, "show_text", lambda self, text, lead="": paragraphs.append(text))
        run_cells(chapter, tmp_path, **parameters)
        record = json.loads((tmp_path / f"{chapter}_run.json").read_bytes())
        return " ".join([*paragraphs, record["method"], record["finding"]])

    return render_text


@pytest.fixture
def noise_mixes(heat_cured):
    """Return 60 mixes whose `strength_mpa` is independent of every input."""
    mixes = heat_cured.head(60).drop(columns="source").copy()
    mixes.attrs = {}
    return mixes.assign(strength_mpa=np.random.default_rng(3).normal(38, 3, 60))


@pytest.mark.parametrize(
    ("chapter", "expected_phrase", "forbidden_phrase"),
    [
        ("02_table4_architectures", "No model typically predicts", "lowest"),
        ("03_table5_cross_validation", "No model typically predicts", "better in 6"),
        ("05_sensitivity", "may be noise", "true response"),
        ("06_ann_anfis_100_runs", "No model typically predicts", "median of 0."),
        (ABLATION_CHAPTER, "No model typically predicts", "is significantly lower without"),
        (COMPARISON_CHAPTER, "no model is significantly better", "has the lowest RMSE"),
        ("10_predict", "no better than predicting the mean", "new source"),
        ("12_explain", "No model is selected", "has the lowest test RMSE"),
    ],
)
def test_null_result_is_reported_for_noise_only(
    render_text, noise_mixes, chapter, expected_phrase, forbidden_phrase
):
    text = render_text(chapter, data=noise_mixes)
    assert expected_phrase in text and forbidden_phrase not in text
    assert expected_phrase not in render_text(chapter, folds=5, most_rows=200)


def test_comparison_text_matches_folds_and_curves_of_small_study(render_text, heat_cured):
    replicated_mixes = heat_cured.head(12).loc[lambda mixes: mixes.index.repeat(2)]
    replicated_mixes = replicated_mixes.assign(
        source=["a"] * 12 + ["b"] * 12, strength_mpa=replicated_mixes.strength_mpa + [0, 1] * 12
    )
    text = render_text(COMPARISON_CHAPTER, data=replicated_mixes, folds=3, repeats=2)
    assert "new mix (2 × 3 folds) and new source (1 × 2 folds)" in text
    assert "no learning curve" in text and "24 of the 24 rows share their mix" in text
    assert "0 of the 30 rows share" in render_text(COMPARISON_CHAPTER, data=heat_cured.head(30))


def test_ablation_text_reports_collinearity_for_fixed_sum_only(render_text):
    def render_ablation_text(fixed_sum):
        training_data = make_anfis_dataset(0, fixed_sum=fixed_sum)
        mixes = training_data.X.assign(strength_mpa=training_data.y)
        return render_text(ABLATION_CHAPTER, data=mixes, runs=30)

    fixed_sum_text = render_ablation_text(fixed_sum=True)
    assert "collinear with the others: fly ash" in fixed_sum_text
    assert "is significantly lower without" not in fixed_sum_text

    variable_sum_text = render_ablation_text(fixed_sum=False)
    assert "No input is collinear with the others" in variable_sum_text
    assert "is significantly lower without" in variable_sum_text


def test_calibration_text_mentions_sources_only_with_several_sources(render_text, heat_cured):
    mixes = heat_cured.head(60)
    assert "held-out mixes (Vovk" in render_text("10_predict", data=mixes)
    assert "held-out mixes and sources" in render_text(
        "10_predict", data=mixes.assign(source=list("abcdef") * 10)
    )


@pytest.mark.usefixtures("literature_directory")
def test_ablation_changes_are_robust_to_diverged_runs_on_literature(tmp_path, disable_figure_rendering):
    namespace = run_cells(ABLATION_CHAPTER, tmp_path, data="literature", runs=100)
    assert namespace["scores"].r2.min() < -5 and namespace["table2"].diverged.sum() > 0
    assert (namespace["changes"].loc["ANFIS", "change in R²"] < 0).all()
