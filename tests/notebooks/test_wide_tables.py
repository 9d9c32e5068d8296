"""Chapters on a table with more inputs than rows. Warnings are errors, such as pandas' on fragmentation."""

import pytest
from conftest import run_cells

from benchmarks.synthetic import make_synthetic_mixes


@pytest.mark.slow
@pytest.mark.parametrize("chapter", ["08_fair_comparison", "11_design"])
def test_chapter_uses_every_input_of_a_wide_table(
    chapter, tmp_path, short_training, disable_figure_rendering
):
    variables = run_cells(chapter, tmp_path, data=make_synthetic_mixes(30, additive_count=105))
    assert variables["training_data"].X.columns.str.startswith("Additive").sum() >= 100
    assert (tmp_path / f"{chapter}_run.json").exists()
