"""Run the commands of the how-to pages as documented. Builds use `SHORT_PARAMETERS`."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from conftest import ROOT, read_documented_commands

from gpc_nb import load_mixes
from gpc_nb.data.schema import CURING_COLUMNS, OXIDE_COLUMNS, PROPORTION_COLUMNS
from gpc_nb.data.synthetic import compute_true_strength

HEADERS = {
    "fly_ash_kg": "Fly ash",
    "coarse_aggregate_kg": "Coarse agg. (kg/m³)",
    "fine_aggregate_kg": "Sand",
    "sodium_silicate_kg": "Na₂SiO₃",
    "naoh_solution_kg": "NaOH solution",
    "naoh_molarity": "Molarity",
    "curing_time_h": "Curing time (h)",
    "curing_temp_c": "Curing temp (°C)",
}


@pytest.fixture(scope="module")
def user_directory(run_installed_command):
    rng = np.random.default_rng(0)
    mixes = load_mixes("demo").head(60)
    sheet = mixes[list(HEADERS)].rename(columns=HEADERS)
    for age in (7, 28):
        sheet[f"CS {age}d"] = compute_true_strength(mixes.assign(age_days=age)) * rng.normal(1, 0.05, 60)
    sheet["Client"] = "Brückenbau Nord"
    sheet.round(1).to_excel(run_installed_command.home / "mixes.xlsx", index=False, startrow=2)
    slump_table = pd.DataFrame(
        rng.uniform([300, 150, 600], [450, 220, 800], (60, 3)), columns=["Cement", "Water", "Sand"]
    )
    slump_table.assign(Slump=2 * slump_table.Water - 0.4 * slump_table.Cement).to_csv(
        run_installed_command.home / "slump.csv", sep=";", decimal=",", index=False
    )
    for command in read_documented_commands("own-data.md"):
        if command[0] == "gpc-nb":
            run_installed_command(*command, *(["--chapters", "5,11"] if "slump" in command else []))
    return run_installed_command.home


@pytest.mark.slow
def test_mix_spreadsheet_builds_all_chapters(user_directory):
    assert len(list((user_directory / "study" / "notebooks").glob("*.ipynb"))) == 12
    predictions = pd.read_csv(
        user_directory / "study" / "results" / "03_table5_cross_validation_predictions.csv"
    )
    assert set(predictions.row) == set(range(4, 64))
    assert "mixes.xlsx" in (user_directory / "study" / "html" / "index.html").read_text("utf-8")


@pytest.mark.slow
def test_site_omits_unused_columns(user_directory):
    client = "Brückenbau".encode()
    study = user_directory / "study"
    assert client in (study / "results" / "01_data.csv").read_bytes()
    assert [
        path for path in (study / "html").rglob("*.*") if path.is_file() and client in path.read_bytes()
    ] == []
    assert len(pd.read_csv(study / "html" / "results" / "01_data.csv").strength_mpa) == 120


@pytest.mark.slow
def test_generic_table_runs_sensitivity_and_skips_design(user_directory):
    importance_pct = pd.read_csv(user_directory / "slump" / "results" / "05_sensitivity.csv").share_pct
    assert importance_pct.tolist() == pytest.approx([30, 70, 0], abs=6)
    assert "This chapter is skipped" in (user_directory / "slump" / "html" / "11_design.html").read_text(
        "utf-8"
    )


@pytest.mark.slow
@pytest.mark.usefixtures("literature_directory")
def test_prediction_combines_trial_mixes_and_literature(user_directory, run_installed_command):
    for command in read_documented_commands("own-data.md"):
        if command[0] != "gpc-nb":
            run_installed_command(*command, "-p", "folds", "2", "-p", "max_validation_rows", "100")
    (mix,) = pd.read_csv(user_directory / "results" / "10_predict.csv").itertuples()
    assert mix.naoh_molarity == 12 and not mix.new_ash
    true_strength_mpa = compute_true_strength(
        pd.read_csv(user_directory / "results" / "10_predict.csv").drop(columns="specimen")
    ).item()
    assert mix.lower_mpa < true_strength_mpa < mix.upper_mpa < mix.lower_mpa + 25


@pytest.mark.slow
def test_sweep_commands_apply_parameters(run_installed_command):
    run_installed_command("gpc-nb", "build", "--chapters", "6")
    stdout = "".join(run_installed_command(*command) for command in read_documented_commands("sweeps.md"))
    assert "number of random 70/30 splits" in stdout
    record = json.loads(
        (run_installed_command.home / "results" / "06_ann_anfis_100_runs_run.json").read_bytes()
    )
    assert (record["parameters"]["runs"], record["parameters"]["hidden"]) == (10, [8])
    means = pd.read_csv(run_installed_command.home / "sweep" / "all.csv").groupby("seed")["mean"].first()
    assert means[1] != means[2]


#: The first release's template, which users have filled in.
FIRST_TEMPLATE_HEADER = (
    "Mix ID,Source,Fly ash (kg/m³),Slag (kg/m³),Other binder (kg/m³),Coarse aggregate (kg/m³),"
    "Fine aggregate (kg/m³),Silicate solution (kg/m³),NaOH solution (kg/m³),NaOH concentration (M),"
    "Extra water (kg/m³),Superplasticiser (kg/m³),Curing time (h),Curing temperature (°C),Age (days),"
    "Specimen,Strength (MPa),SiO₂ (%),Al₂O₃ (%),Fe₂O₃ (%),CaO (%)"
)
ADDED_COLUMNS = {
    "silicate_sio2_pct": 29.0,
    "silicate_na2o_pct": 14.5,
    "rest_time_h": 1.0,
    "storage_temp_c": 20.0,
    "slump_mm": 90.0,
}


@pytest.mark.parametrize("added_columns", [{}, ADDED_COLUMNS], ids=["first_release", "current"])
def test_load_mixes_reads_all_template_columns(tmp_path, demo, added_columns):
    workbook = openpyxl.load_workbook(ROOT / "book" / "template.xlsx")
    if not added_columns:
        workbook["Mixes"].delete_cols(FIRST_TEMPLATE_HEADER.count(",") + 2, len(ADDED_COLUMNS))
        assert ",".join(cell.value for cell in workbook["Mixes"][1]) == FIRST_TEMPLATE_HEADER
    column_order = [
        "source",
        *PROPORTION_COLUMNS[:2],
        "other_binder_kg",
        *PROPORTION_COLUMNS[2:],
        *CURING_COLUMNS,
        "age_days",
        "specimen",
    ]
    mixes = demo.assign(source="plant A", other_binder_kg=5.0, slag_kg=20.0, specimen="cube", **added_columns)
    mixes = mixes.assign(**dict(zip(OXIDE_COLUMNS, (52.0, 27.0, 10.0, 2.5), strict=True)))
    mixes = mixes[[*column_order, "strength_mpa", *OXIDE_COLUMNS, *added_columns]]
    for row_number, mix in enumerate(mixes.itertuples(index=False), 2):
        for cell, value in zip(workbook["Mixes"][row_number], [f"M{row_number}", *mix], strict=True):
            cell.value = value
    workbook.save(tmp_path / "filled.xlsx")
    actual = load_mixes(tmp_path / "filled.xlsx")[mixes.columns]
    pd.testing.assert_frame_equal(actual, mixes.set_axis(actual.index), check_dtype=False)
