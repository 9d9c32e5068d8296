"""Each column gets its role, and a meaning only on evidence. All values are synthetic."""
# ruff: noqa: E501

import re
import zipfile
from itertools import product

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from odf.opendocument import OpenDocumentSpreadsheet
from odf.table import CoveredTableCell, Table, TableCell, TableRow
from odf.text import P
from pandas.testing import assert_frame_equal

from gpc_nb import InputError, StrengthModel, load_mixes, select
from gpc_nb.data.groups import get_exposure_columns, get_generic_inputs, get_mix_ids, get_specimen_shape
from gpc_nb.errors import UnsupportedDataError
from gpc_nb.loading import inspect_dataset, load_dataset
from gpc_nb.strength import ApplicabilityDomain

MIX_COLUMNS = {
    "PFA (kg/m3)": 410,
    "Gravel (kg/m3)": 1190,
    "Sand (kg/m3)": 640,
    "Water glass (kg/m3)": 120,
    "NaOH solution (kg/m3)": 50,
}

# fmt: off
#: A file, and the values expected in columns of the mixes table. None means that a column is absent.
VALUE_CASES = {
    "weeks and years": ("Ash,fc 4 weeks,fc 2 years|400,31,44", {"age_days": [28, 730]}),
    "age in months": ("Ash,Age (months),CS|400,6,41|400,12,44", {"age_days": [182.5, 365]}),
    "molarity in header": ("Ash,UCS 10M,UCS 14M|400,31,44", {"age_days": None, "naoh_molarity": [10, 14]}),
    "curing days as age": ("Ash,Curing period (days),CS|400,3,19|400,90,44", {"age_days": [3, 90], "curing_time_h": None}),
    "age in long header": ("Ash,Specimen age when crushed (d),CS|400,3,19|400,56,44", {"age_days": [3, 56]}),
    "statistic rows": ("Ash,No.,CS|400,1,30|400,2,34|400,Avg,32|400,St. dev,2.8", {"strength_mpa": [30, 34]}),
    "exposed strength column": ("Ash,CS 28d,CS after 90 days in MgSO4|400,41,29", {"strength_mpa": [41], "age_days": [28]}),
    "bracket text": ("Ash,Strength (output)|400,26.5|420,31", {"strength_mpa": [26.5, 31]}),
    "solution beside molarity": ("Ash,NaOH (kg/m3),Silicate,Molarity,CS|420,55,125,14,40", {"naoh_solution_kg": [55]}),
    "fineness": ("Powder,Fine,CS|380,395,30|410,440,35", {"fine_aggregate_kg": None, "Fine": [395, 440]}),
    "percentages": ("Slag,Sand,Waste brick,CS|55,45,0,30|55,35,10,35", {"slag_kg": None, "Slag": [55, 55]}),
    "not reported": ("Ash,GGBS,CS|400,80,30|400,n/a,35|400,,33", {"slag_kg": [80, np.nan, 0]}),
    "ambient beside oven": (
        "Ash,Curing type,Temp (C),Curing time (h),CS|400,Room,70,48,30|400,Oven,70,48,45",
        {"curing_time_h": [0, 48], "curing_temp_c": [23, 70]},
    ),
    "heat without temperature": ("Ash,Curing,CS|400,Hot air,44|400,Ambient,30", {"curing_temp_c": [np.nan, 23]}),
    "mix on first row": ("Ash,Slag,Age,CS|300,90,3,20|,,56,41|250,140,3,26|,,56,50", {"slag_kg": [90, 90, 140, 140]}),
    "pasted header": ("Ash,Slag,CS|300,90,30|Slag,Ash,CS|140,250,41", {"slag_kg": [90, 140]}),
    "two precursors": (
        "Ash (kg/m3),Metakaolin (kg/m3),Husk ash (kg/m3),CS|360,40,0,30|340,20,40,35",
        {"Metakaolin (kg/m3)": [40, 20], "Husk ash (kg/m3)": [0, 40], "other_binder_kg": [40, 60]},
    ),
    "two aggregates": (
        "Ash,Gravel,Recycled gravel (kg/m3),CS|400,1200,0,40|400,700,450,35",
        {"coarse_aggregate_kg": [1200, 700], "Recycled gravel (kg/m3)": [0, 450]},
    ),
    "other hydroxide": ("Ash,Hydroxide,Molarity,CS|400,KOH,8,30|400,NaOH,12,35", {"naoh_molarity": None}),
}
# fmt: on


@pytest.fixture(scope="module")
def fibre_study():
    rng = np.random.default_rng(0)
    factors = product([0, 0.4, 0.8, 1.2], ["basalt", "PVA"], [8, 14])
    study = pd.DataFrame(factors, columns=["Fibre volume (%)", "Faserart", "Molarity"])
    strength_mpa = 30 + 9 * study["Fibre volume (%)"] + 8 * (study.Faserart == "PVA") + rng.normal(0, 0.3, 16)
    results = {
        "Compressive strength (MPa)": strength_mpa,
        "Splitting strength (MPa)": 0.1 * strength_mpa,
        "Kennwert": rng.uniform(1, 2, 16),
        "Remarks": "dry",
    }
    return study.assign(**MIX_COLUMNS, **results).round(2).rename_axis("Mix no.").reset_index()


@pytest.fixture(scope="module")
def acid_study():
    study = pd.DataFrame(product([8, 10, 12, 14, 16, 6], [0, 30, 90]), columns=["Molarity", "Days in HCl"])
    strength_mpa = (20 + 2 * study.Molarity) * (1 - study["Days in HCl"] / 200)
    return load_mixes(study.assign(**MIX_COLUMNS, CS=strength_mpa))


@pytest.mark.parametrize(("text", "expected"), VALUE_CASES.values(), ids=VALUE_CASES)
def test_load_dataset_values(write_csv, text, expected):
    mixes = load_dataset(write_csv(text)).mixes
    for column, expected_values in expected.items():
        if expected_values is None:
            assert column not in mixes
        else:
            assert_allclose(mixes[column], expected_values, err_msg=column)


def test_load_dataset_roles_and_mix_ids(fibre_study):
    dataset = load_dataset(fibre_study)
    roles = dataset.column_map.set_index("header").role
    assert list(roles.index[roles == "label"]) == ["Mix no.", "Remarks"]
    assert list(roles.index[roles == "response"]) == list(fibre_study.columns[-4:-1])
    assert get_generic_inputs(dataset.mixes) == ["Fibre volume (%)", "Faserart"]
    assert get_mix_ids(dataset.mixes).nunique() == 16


def test_load_mixes_exported_table_keeps_roles(fibre_study, tmp_path):
    mixes = load_mixes(fibre_study)
    mixes.to_csv(tmp_path / "exported.csv")
    reloaded_mixes = load_mixes(tmp_path / "exported.csv")
    assert_frame_equal(reloaded_mixes.reset_index(drop=True), mixes.reset_index(drop=True))
    assert get_generic_inputs(reloaded_mixes) == get_generic_inputs(mixes)


def test_load_mixes_merges_level_spellings_and_finds_label_under_group_heading(write_csv):
    text = "Details,,Values,|Mix,Alkali,Ash,CS|A,KOH,400,30|B,koh.,410,31|C,ＫＯＨ,420,32|D,LiOH,400,25"
    mixes = load_mixes(write_csv(text))
    assert get_generic_inputs(mixes) == ["Details Alkali"]
    assert mixes["Details Alkali"].tolist() == ["KOH", "KOH", "KOH", "LiOH"]


def test_load_mixes_many_generic_inputs():
    table = pd.DataFrame(np.random.default_rng(0).integers(3, size=(20, 120))).add_prefix("Factor x")
    assert len(get_generic_inputs(load_mixes(table.assign(CS=np.linspace(20, 50, 20))))) == 120


def test_load_mixes_predictions_returned_with_results_add_no_input(write_csv):
    header = "fly_ash_kg,predicted_mpa,lower_mpa,new_ash,outside,nearest_rows,strength_mpa"
    mixes = load_mixes(write_csv(f"{header}|400,33,25,True,too far,4,31|420,36,28,False,,9,37"))
    assert get_generic_inputs(mixes) == []


def test_columns_parameter_overrides_roles(fibre_study):
    mixes = load_mixes(fibre_study, {"Kennwert": "exposure", "Faserart": "label"})
    assert get_generic_inputs(mixes) == ["Fibre volume (%)", "Kennwert"]
    assert get_exposure_columns(mixes) == ["Kennwert"]


@pytest.mark.parametrize(
    ("header", "cells", "expected_class"),
    [
        ("Cement (kg/m3)", [40, 80], "precursor"),
        ("Total replacement (%)", [10, 20], ""),
        ("Precursor type", ["acid-washed clay", "tuff"], ""),
        ("Medium", ["water", "sulfuric acid"], "exposure"),
        ("Freeze-thaw cycles", [0, 150], "exposure"),
        ("Test temperature (°C)", [25, 600], "exposure"),
        ("Sodium sulfate (kg/m3)", [0, 12], ""),
    ],
)
def test_load_dataset_input_classes(header, cells, expected_class):
    dataset = load_dataset(pd.DataFrame({"Fly ash (kg/m3)": 380, header: cells, "CS": [40, 30]}))
    assert dataset.provenance.roles == {header: "input"}
    assert dataset.provenance.kinds.get(header, "") == expected_class


def test_strength_model_learns_generic_inputs(fibre_study):
    mixes = load_mixes(fibre_study)
    model = StrengthModel(intervals=False).fit(mixes, mixes.strength_mpa)
    new_mixes = mixes.head(2).assign(**{"Fibre volume (%)": [0.4, 0.8], "Faserart": ["basalt", "PVA"]})
    assert_allclose(model.predict(new_mixes), [33.6, 45.2], atol=1.5)


def test_applicability_domain_names_generic_input(fibre_study):
    mixes = load_mixes(fibre_study)
    new_mixes = mixes.head(2).assign(**{"Fibre volume (%)": [0.4, 3]})
    reasons = ApplicabilityDomain(mixes).describe_extrapolation(new_mixes).tolist()
    assert reasons[0] == ""
    assert reasons[1].startswith("Fibre volume (%) is outside 0 to 1.2")


@pytest.mark.parametrize(
    ("tested_columns", "expected"), [({}, [False, True]), ({"Latex (%)": 5}, [True, False])]
)
def test_applicability_domain_names_input_that_training_rows_do_not_vary(
    fibre_study, tested_columns, expected
):
    domain = ApplicabilityDomain(load_mixes(fibre_study.assign(**tested_columns)))
    new_mixes = load_mixes(fibre_study.head(2).assign(**{"Latex (%)": [0, 5]}).iloc[:, ::-1], target=None)
    assert (
        domain.describe_extrapolation(new_mixes).str.contains("no Latex|Latex.* tested only at").tolist()
        == expected
    )


def test_strength_model_defaults_to_no_exposure(acid_study):
    model = StrengthModel(intervals=False).fit(acid_study, acid_study.strength_mpa)
    mix = acid_study[acid_study.naoh_molarity == 12].head(1)
    assert_allclose(model.predict(mix.drop(columns="Days in HCl")), 44, atol=2)
    assert_allclose(model.predict(mix.assign(**{"Days in HCl": 90})), 24.2, atol=2)


def test_select_excludes_exposed_rows(acid_study):
    assert get_mix_ids(acid_study).nunique() == 6
    training_data = select(acid_study, ["naoh_molarity"], age_days=None, min_row_count=2)
    assert training_data.y.tolist() == [36, 40, 44, 48, 52, 32]


def test_select_error_gives_columns_parameter(write_csv):
    path = write_csv("FA,CS|400,30|420,35")
    with pytest.raises(UnsupportedDataError, match=re.escape('columns = {"FA": "fly_ash_kg"}')):
        select(load_mixes(path), ["fly_ash_kg"], age_days=None, min_row_count=2)


def test_load_in_kilonewtons_requires_specimen_size(write_csv):
    path = write_csv("Ash,Compressive strength (kN)|400,675|420,900")
    (ambiguity,) = inspect_dataset(path).ambiguities
    assert ambiguity.answers[0] == "strength_mpa in kN on a 150 mm cube"
    assert_allclose(load_mixes(path, {ambiguity.header: ambiguity.answers[0]}).strength_mpa, [30, 40])


def test_specimen_shapes_and_source_blocks(write_csv):
    text = "Reference,Ash,Specimen,CS|P,400,150x300,30|,410,,31|Q,420,70x70x70 mm,35|,430,,36"
    mixes = load_mixes(write_csv(text))
    assert get_specimen_shape(mixes.specimen).tolist() == ["cylinder", "unspecified", "cube", "unspecified"]
    assert mixes.source.tolist() == ["P", "P", "Q", "Q"]


def write_ods(path, rows):
    """Write `rows` of cells, where an integer row stands for that many empty rows."""
    table = Table(name="Mixes")
    for cells in rows:
        row = TableRow(numberrowsrepeated=cells) if isinstance(cells, int) else TableRow()
        for cell in [TableCell()] if isinstance(cells, int) else cells:
            row.addElement(create_ods_cell(cell) if isinstance(cell, str) else cell)
        table.addElement(row)
    document = OpenDocumentSpreadsheet()
    document.spreadsheet.addElement(table)
    document.save(str(path))
    return path


def create_ods_cell(text, **attributes):
    cell = TableCell(valuetype="string", **attributes)
    cell.addElement(P(text=text))
    return cell


def test_load_mixes_ods_merged_cells(tmp_path):
    rows = [
        ["Ash", "GGBS", "CS"],
        ["300", create_ods_cell("75", numberrowsspanned=2), "31"],
        ["320", CoveredTableCell(), "33"],
        ["340", TableCell(), "24"],
    ]
    assert load_mixes(write_ods(tmp_path / "lab.ods", rows)).slag_kg.tolist() == [75, 75, 0]


def test_load_mixes_ods_outlying_cell(tmp_path):
    rows = [["Ash", "CS"], ["300", "31"], 900_000, [TableCell(numbercolumnsrepeated=40), "x"]]
    with pytest.raises(InputError, match="AO900003"):
        load_mixes(write_ods(tmp_path / "lab.ods", rows))


def test_load_dataset_hidden_rows_and_invalid_styles(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["Ash", "CS"], [300, 31], [320, 8], [340, 35]):
        workbook.active.append(row)
    workbook.active.row_dimensions[3].hidden = True
    workbook.save(tmp_path / "valid.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "valid.xlsx") as source,
        zipfile.ZipFile(tmp_path / "lab.xlsx", "w") as copy,
    ):
        for name in source.namelist():
            copy.writestr(name, re.sub(rb"<fill>.*?</fill>", b"<fill/>", source.read(name)))
    dataset = load_dataset(tmp_path / "lab.xlsx")
    assert dataset.mixes.strength_mpa.tolist() == [31, 8, 35]
    assert dataset.provenance.warnings == ["These rows are hidden in the sheet, and are included: 3."]
