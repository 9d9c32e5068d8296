"""Data selection and chapters on small factorial studies of about nine mixes."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, run_cells

from gpc_nb import InputError, load_mixes, select
from gpc_nb.book.check import find_unmet_requirements
from gpc_nb.data.schema import ANFIS_INPUTS, RESNET_INPUTS
from gpc_nb.data.synthetic import simulate_tests
from gpc_nb.evaluation import fit_splits
from gpc_nb.evaluation.splits import describe_folds, make_row_folds
from gpc_nb.models import make_networks
from gpc_nb.report import tabulate_resnet_protocol
from gpc_nb.strength.training_data import select_training_mixes
from gpc_nb.strength.validation import make_transfer_splits, make_validation_splits

CHAPTERS = sorted(path.stem for path in (ROOT / "notebooks").glob("*.ipynb"))


def make_factorial_study(slag_levels_pct=(0, 15, 30), molarities=(8, 11, 14), ages=(7, 28)):
    """Return a full factorial study with constant aggregate masses, so volumes are not exactly 1 m³."""
    slag_pct, molarity = np.array(list(product(slag_levels_pct, molarities)), float).T
    mixes = pd.DataFrame(
        {"fly_ash_kg": 4.2 * (100 - slag_pct), "slag_kg": 4.2 * slag_pct, "naoh_molarity": molarity}
    )
    mixes = mixes.assign(coarse_aggregate_kg=1150, fine_aggregate_kg=620, sodium_silicate_kg=126)
    mixes = mixes.assign(naoh_solution_kg=63, extra_water_kg=10, superplasticiser_kg=0, specimen="cube")
    return load_mixes(
        simulate_tests(mixes.assign(curing_time_h=0, curing_temp_c=23), np.random.default_rng(0), ages)
    )


def test_select_substitutes_binder_for_fly_ash_in_blends():
    mixes = make_factorial_study(slag_levels_pct=(0, 20, 40, 60, 100))
    resnet_data = select(mixes, RESNET_INPUTS, age_days=7)
    anfis_data = select(mixes, ANFIS_INPUTS, age_days=28)
    assert "A departure from the papers" in resnet_data.selection_summary
    assert resnet_data.X.activator_to_binder.tolist() == pytest.approx([0.45] * 15)
    assert sorted(set(resnet_data.X.slag_pct)) == [0, 20, 40, 60, 100]
    assert anfis_data.X.binder_kg.tolist() == pytest.approx([420] * 15)


def test_select_excludes_demo_blends_for_paper_inputs(demo):
    training_data = select(demo, RESNET_INPUTS, age_days=7)
    assert (
        list(training_data.X) == RESNET_INPUTS
        and len(training_data.y) == 263
        and "departure" not in training_data.selection_summary
    )


def test_adapted_ages_and_folds_are_reported():
    all_ages_data = select(make_factorial_study(), RESNET_INPUTS, age_days=7)
    assert (
        "age_days" in all_ages_data.X
        and "all ages are used" in all_ages_data.selection_summary
        and "9 different" in all_ages_data.selection_summary
    )
    assert describe_folds(make_row_folds(18, 10, seed=0), requested_count=10).endswith(
        "too few for 10 folds, so there are 6."
    )
    assert "too few" not in describe_folds(make_row_folds(30, 10, seed=0), requested_count=10)
    nearest_age_data = select(
        make_factorial_study(slag_levels_pct=range(0, 50, 10), ages=(1, 14, 56)), RESNET_INPUTS, age_days=7
    )
    assert (
        set(nearest_age_data.mixes.age_days) == {14}
        and "those at 14 days" in nearest_age_data.selection_summary
    )


def test_paper_protocol_does_not_adapt_to_blends():
    skip_reasons = find_unmet_requirements(make_factorial_study(), {"protocol": "paper"})
    assert "binder other than fly ash" in skip_reasons["02 to 05"] and not skip_reasons["08"]


def test_protocol_table_gives_reasons_for_adaptations():
    training_data = select(make_factorial_study(), RESNET_INPUTS, age_days=7)
    networks = make_networks([2], iterations=2, dropout=0.5, widths={"ANN": [8]})
    fits = fit_splits(networks, training_data, make_row_folds(18, 10, seed=0), seed=0)
    reasons = tabulate_resnet_protocol(fits, cross_validation=True).set_index("setting").iloc[:, -1]
    assert reasons[["Age", "Folds", "Hidden units", "Dropout", "R²"]].tolist() == [
        "Too few results at that age",
        "Too few results",
        "Set by widths",
        "Set by dropout",
        "",
    ]
    assert reasons["Inputs"].startswith("Adapted to the data")


def test_requirements_accept_nine_mixes_and_suggest_prior_for_five():
    assert not any(find_unmet_requirements(make_factorial_study(), {}).values())
    assert 'prior = "literature"' in find_unmet_requirements(make_factorial_study().head(10), {})["10"]


@pytest.mark.slow
@pytest.mark.parametrize("name", CHAPTERS)
def test_chapter_runs_on_nine_blends(name, tmp_path, disable_figure_rendering, short_training):
    namespace = run_cells(name, tmp_path, data=make_factorial_study(), folds=10)
    assert json.loads((tmp_path / f"{name}_run.json").read_bytes())["answer"]
    if name == "11_design":
        assert len(namespace["recommended_mixes"])
    if name == "12_explain":
        assert len(namespace["terms"]) == 5 and namespace["anova"]["degrees of freedom"].iloc[-1] == 3


@pytest.mark.slow
@pytest.mark.usefixtures("literature_directory")
def test_prior_rows_are_absent_from_test_sets_and_output_files(
    tmp_path, disable_figure_rendering, short_training
):
    training_data, _ = select_training_mixes(make_factorial_study(), prior="literature")
    pooled_splits, single_source_splits = make_transfer_splits(training_data.mixes, seed=0)
    for train_indices, test_indices in [
        *make_validation_splits(training_data.mixes, 5, seed=0)["new mix"],
        *pooled_splits[3],
    ]:
        assert (
            test_indices.max() < 18
            and (train_indices >= 18).sum() == 1037
            and not set(train_indices) & set(test_indices)
        )
    assert all(
        len(train_indices) == 6 and train_indices.max() < 18 for train_indices, _ in single_source_splits[3]
    )

    run_cells("10_predict", tmp_path, data=make_factorial_study().head(4), prior="literature")
    assert not any("source 0" in path.read_text("utf-8") for path in tmp_path.glob("*.csv"))
    assert "Völker" in json.loads((tmp_path / "10_predict_run.json").read_bytes())["data"]["credit"]


@pytest.mark.usefixtures("literature_directory")
def test_literature_prior_is_rejected_for_literature_data_and_slump(literature):
    with pytest.raises(InputError, match="already"):
        select_training_mixes(literature, prior="literature")
    with pytest.raises(InputError, match="only compressive"):
        select_training_mixes(make_factorial_study(), "slump_mm", prior="literature")
