"""The inputs and the main effects of laboratory studies whose true response is known."""

import numpy as np
import pandas as pd
import pytest
from conftest import run_cells

from gpc_nb import StrengthModel, load_mixes
from gpc_nb.explain import select_comparison_data, select_explanation_data
from gpc_nb.strength import select_training_mixes


@pytest.fixture(scope="module")
def sheet():
    levels = {"Metakaolin (kg/m3)": [0, 45, 90, 135, 180], "Alkali": ["Na", "K"], "Molarity (M)": [8, 14]}
    runs = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)
    metakaolin = runs["Metakaolin (kg/m3)"]
    strength = 45 - 0.0015 * (metakaolin - 90) ** 2 - 7 * (runs.Alkali == "K") + 0.5 * runs["Molarity (M)"]
    columns = {"Fly ash (kg/m3)": 450 - metakaolin, "Sand (kg/m3)": 1350, "Silicate solution (kg/m3)": 190}
    noise = np.random.default_rng(0).normal(1, 0.02, len(runs))
    return runs.assign(**columns, **{"Compressive strength (MPa)": strength * noise})


def test_constant_and_collinear_inputs_get_no_credit(sheet):
    mixes = load_mixes(sheet)
    training_data = select_explanation_data(mixes)
    assert len(training_data.X.columns) == 3
    assert list(select_comparison_data(mixes).X) == list(training_data.X)
    assert "cannot separate fly ash from Metakaolin (kg/m3)." in training_data.selection_summary

    independent_mixes = load_mixes(sheet.assign(**{"Fly ash (kg/m3)": 400}))
    assert "cannot separate" not in select_explanation_data(independent_mixes).selection_summary


def test_explain_chapter_recovers_main_effects(sheet, tmp_path, disable_figure_rendering):
    sheet.to_csv(tmp_path / "study.csv", index=False)
    effects = run_cells("12_explain", tmp_path, data=str(tmp_path / "study.csv"))["effects"]
    assert effects.loc["Metakaolin (kg/m3)", "highest at"] == 90
    assert effects.loc["Metakaolin (kg/m3)", "rise to highest"] == pytest.approx(12.15, abs=2)
    assert effects.change.tolist() == pytest.approx([0, -7, 3], abs=1.5)
    assert effects.index[1] == "Alkali = K"


def test_explanation_uses_the_strength_models_cylinder_factor(demo):
    cubes = demo.query("source == 'synthetic A'").head(20).assign(specimen="cube")
    mixes = pd.concat([cubes, cubes.assign(specimen="cylinder", strength_mpa=0.92 * cubes.strength_mpa)])
    training_data, _ = select_training_mixes(mixes)
    model = StrengthModel(intervals=False).fit(training_data.mixes, training_data.y)
    converted_strengths = select_explanation_data(mixes).y.to_numpy()[20:]
    assert model.cylinder_factor_ > 0.88
    assert mixes.strength_mpa.to_numpy()[20:] / converted_strengths == pytest.approx(model.cylinder_factor_)
