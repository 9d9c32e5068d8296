"""File formats and layouts load as the reference table, or raise an error that names the cause."""

import ast
import csv
import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from gpc_nb import InputError, load_mixes
from gpc_nb.data.schema import ANFIS_INPUTS, RESNET_INPUTS
from gpc_nb.data.selection import select
from gpc_nb.data.validation import find_out_of_range_values, find_repeated_mixes
from gpc_nb.loading import load_dataset
from gpc_nb.spreadsheet.cells import parse_number_candidates
from gpc_nb.spreadsheet.headers import parse_header
from gpc_nb.spreadsheet.parsed_column import ColumnMapping

HEADER = [
    "Mix",
    "Fly ash (kg/m³)",
    "Coarse aggregate (kg/m³)",
    "Sand (kg/m³)",
    "Water glass (kg/m³)",
    "NaOH solution (kg/m³)",
    "Molarity",
    "Curing time (h)",
    "Curing temperature (°C)",
    "Age (days)",
    "f'c (MPa)",
]
ROWS = [
    ["A", 408, 1201, 647, 103, 41.5, 14, 24, 60, 7, 42.5],
    ["B", 400.5, 1100, 700, 120, 60, 8, 48, 90, 7, 31.25],
    ["C", 380, 1250, 600, 110, 55, 12, 0, 23, 28, 20],
]


def format_csv(rows, delimiter=",", decimal_mark="."):
    buffer = io.StringIO()
    cells = [
        [str(cell).replace(".", decimal_mark) if isinstance(cell, float) else cell for cell in row]
        for row in rows
    ]
    csv.writer(buffer, delimiter=delimiter).writerows(cells)
    return buffer.getvalue()


@pytest.fixture
def write_table(tmp_path):
    def write_table(rows, file_name="mixes.csv", encoding="utf-8", **csv_options):
        path = tmp_path / file_name
        if path.suffix == ".xls":
            workbook = xlwt.Workbook()
            sheet = workbook.add_sheet("mixes")
            for row_index, column_index in np.ndindex(len(rows), len(rows[0])):
                sheet.write(row_index, column_index, rows[row_index][column_index])
            workbook.save(path)
        elif path.suffix in (".xlsx", ".ods"):
            table = pd.DataFrame([dict(enumerate(row)) for row in rows])
            table.to_excel(str(path), header=False, index=False)
        else:
            path.write_bytes(
                (rows if isinstance(rows, str) else format_csv(rows, **csv_options)).encode(encoding)
            )
        return path

    return write_table


def replace_column(header, cells=None, new_header=None):
    """Return the reference table with the cells or the header of the column `header` replaced."""
    rows = [list(row) for row in [HEADER, *ROWS]]
    column_index = HEADER.index(header)
    for row, cell in zip(
        rows, [new_header or header, *(cells or [row[column_index] for row in ROWS])], strict=True
    ):
        row[column_index] = cell
    return rows


def assert_reference_mixes(mixes):
    assert mixes.fly_ash_kg.tolist() == [408, 400.5, 380]
    assert mixes.coarse_aggregate_kg.tolist() == [1201, 1100, 1250]
    assert mixes.fine_aggregate_kg.tolist() == [647, 700, 600]
    assert mixes.naoh_solution_kg.tolist() == [41.5, 60, 55]
    assert mixes.naoh_molarity.tolist() == [14, 8, 12]
    assert mixes.curing_time_h.tolist() == [24, 48, 0]
    assert mixes.curing_temp_c.tolist() == pytest.approx([60, 90, 23])
    assert mixes.age_days.tolist() == [7, 7, 28]
    assert mixes.strength_mpa.tolist() == pytest.approx([42.5, 31.25, 20], abs=0.01)
    assert mixes.naoh_to_silicate.iloc[1] == 0.5


@pytest.mark.parametrize(
    "file_options",
    [
        {},
        {"file_name": "m.tsv", "delimiter": "\t"},
        {"delimiter": ";", "decimal_mark": ",", "encoding": "cp1252"},
        {"decimal_mark": ","},
        {"encoding": "utf-8-sig"},
        {"file_name": "m.txt", "delimiter": "\t", "encoding": "utf-16"},
        {"file_name": "m.xlsx"},
        {"file_name": "m.xls"},
        {"file_name": "m.ods"},
    ],
    ids=str,
)
def test_load_mixes_file_formats(write_table, file_options):
    mixes = load_mixes(write_table([HEADER, *ROWS], **file_options))
    assert_reference_mixes(mixes)
    assert mixes.index.tolist() == [2, 3, 4]


def test_load_mixes_dataframe():
    assert_reference_mixes(load_mixes(pd.DataFrame(ROWS, columns=HEADER)))


@pytest.mark.parametrize("file_name", ["m.csv", "m.xlsx"])
def test_load_dataset_title_multirow_header_and_summary_rows(write_table, file_name):
    rows = [
        ["Trials, spring term"],
        [],
        ["", "Binder", "Aggregate (kg/m3)", "", "Activator", "", "", "Curing", "", "", ""],
        ["Mix", "Fly ash", "Coarse", "Fine", "SS", "SH solution", "Conc.", "Time", "Temp", "Age", "UCS"],
        ["", "kg/m3", "", "", "kg/m3", "kg/m3", "M", "h", "°C", "d", "MPa"],
        ROWS[0],
        [],
        *ROWS[1:],
        ["Mean", 396, 1183, 649, 111, 52, 11, 24, 57, 14, 31],
        ["Note: cured under film"],
    ]
    dataset = load_dataset(write_table([["", *row] for row in rows], file_name))
    assert_reference_mixes(dataset.mixes)
    assert dataset.mixes.index.tolist() == [6, 8, 9]
    assert dataset.excluded_rows.row.tolist() == [10, 11]


@pytest.mark.parametrize(
    "rows",
    [
        replace_column("Molarity", ["14M", "8 M", "12m"], "NaOH"),
        replace_column("Curing temperature (°C)", [60, "90 °C", "Ambient"]),
        replace_column("Curing temperature (°C)", [60, 90, 0]),
        replace_column("Curing temperature (°C)", [140, 194, 0], "Temp (°F)"),
        replace_column("Curing time (h)", [1, 2, 0], "Curing time (days)"),
        replace_column("Curing time (h)", ["24 h", "2 days", "--"], "Curing time"),
        replace_column("Curing time (h)", new_header="CURING  TIME"),
        replace_column("f'c (MPa)", ["6,164", "4,532", "2,901"], "CS (psi)"),
        replace_column("Coarse aggregate (kg/m³)", ["1,201", "1 100", "1250"]),
        replace_column("Fly ash (kg/m³)", new_header="FA"),
        replace_column("Sand (kg/m³)", new_header="FA (kg/m3)"),
        replace_column("NaOH solution (kg/m³)", new_header="NaOH (kg/m3)"),
    ],
)
def test_load_mixes_header_and_unit_variants(write_table, rows):
    assert_reference_mixes(load_mixes(write_table(rows)))


@pytest.mark.parametrize(
    ("header", "expected_column"),
    [
        ("GGBFS", "slag_kg"),
        ("Na₂SiO₃ (kg/m³)", "sodium_silicate_kg"),
        ("Sodium silcate solution", "sodium_silicate_kg"),
        ("Compresive strenght (N/mm2)", "strength_mpa"),
        ("f′c", "strength_mpa"),
        ("Concentration (M) NaOH", "naoh_molarity"),
        ("NaOH (Dry)", "naoh_solid_kg"),
        ("Fly ash (FA)", "fly_ash_kg"),
        ("SS/SH ratio", "silicate_to_naoh"),
        ("AL/Fly ash", "activator_to_fly_ash"),
        ("Super-plasticizer [kg/m3]", "superplasticiser_kg"),
        ("Tensile strength (MPa)", None),
        ("KOH solution", None),
        ("Fine aggregate SG", None),
        ("Curing type", "curing"),
        ("Na2O", None),
    ],
)
def test_parse_header_quantities(header, expected_column):
    parsed_header = parse_header(header)
    schema_columns = [
        ColumnMapping(quantity, denominator=next(iter(parsed_header.denominators), "")).schema_column
        for quantity in parsed_header.quantities
    ]
    assert schema_columns == ([expected_column] if expected_column else [])


@pytest.mark.parametrize(
    ("rows", "expected_message"),
    [
        (replace_column("f'c (MPa)", [42.5, "35-40", 20]), "K3.*35-40"),
        (replace_column("f'c (MPa)", [6164, 4532, 2901], "f'c"), "strength_mpa in psi"),
        (replace_column("Molarity", [1, 2, 3], "Strength (MPa)"), "both strengths"),
    ],
)
def test_ambiguity_error_suggests_valid_columns_parameter(write_table, rows, expected_message):
    path = write_table(rows)
    with pytest.raises(InputError, match=expected_message) as error:
        load_mixes(path)
    columns = ast.literal_eval(re.search("columns = (.*)", str(error.value))[1])
    dataset = load_dataset(path, columns)
    assert len(dataset.mixes) + len(dataset.excluded_rows) == len(rows) - 1


def test_load_mixes_converts_explicit_unit(write_table):
    assert_reference_mixes(
        load_mixes(
            write_table(replace_column("f'c (MPa)", [6164, 4532, 2901], "x")), {"X": "strength_mpa in psi"}
        )
    )


@pytest.mark.parametrize(
    "header",
    [
        [["Fly ash", "CS 7d (MPa)", "28-day strength (MPa)"]],
        [["Fly ash", "fc7", "fc28"]],
        [["Fly ash", "Compressive strength (MPa)", ""], ["", "7 days", "28 days"]],
        [["", "Compressive strength (MPa)", ""], ["Fly ash", "7 days", "28 days"]],
        [["Fly ash", "Compressive strength (MPa)", ""], ["", 7, 28]],
    ],
)
def test_load_dataset_strength_column_per_age(write_table, header):
    dataset = load_dataset(write_table([*header, [400, 20, 30], [420, "-", 35]]))
    results = dataset.mixes[["fly_ash_kg", "age_days", "strength_mpa"]].to_numpy().tolist()
    assert results == [[400, 7, 20], [400, 28, 30], [420, 28, 35]]
    assert dataset.excluded_rows.to_numpy().tolist() == [[len(header) + 2, "has no strength at 7 days"]]


def test_load_mixes_sheet_selection_and_merged_cells(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    for sheet_name, fly_ash_kg in (("Spring", 400), ("Autumn", 500)):
        sheet = workbook.create_sheet(sheet_name)
        for row in (["Fly ash", "Age", "CS"], [fly_ash_kg, 7, 20], [None, 28, 30]):
            sheet.append(row)
        sheet.merge_cells("A2:A3")
        workbook.save(tmp_path / f"to {sheet_name}.xlsx")
    assert load_mixes(tmp_path / "to Spring.xlsx").fly_ash_kg.tolist() == [400, 400]
    assert load_mixes(f"{tmp_path}/to Autumn.xlsx#Autumn").fly_ash_kg.tolist() == [500, 500]
    with pytest.raises(InputError, match="several sheets: 'Spring', 'Autumn'"):
        load_mixes(tmp_path / "to Autumn.xlsx")


def test_load_dataset_only_resnet_or_anfis_inputs(write_table, heat_cured, fixed_sum):
    for mixes, inputs, missing_inputs in (
        (heat_cured, RESNET_INPUTS, ANFIS_INPUTS),
        (fixed_sum, ANFIS_INPUTS, RESNET_INPUTS),
    ):
        dataset = load_dataset(write_table(mixes[[*inputs, "strength_mpa"]].to_csv(index=False)))
        assert np.allclose(select(dataset.mixes, inputs, age_days=7).X, mixes[inputs])
        with pytest.raises(InputError, match=f"lack these columns: {missing_inputs[0]}"):
            select(dataset.mixes, missing_inputs, age_days=7)


def test_load_dataset_custom_features_and_target(write_table):
    rows = [
        ["Cement", "Water", "FA", "Slump (mm)"],
        *([300 + row_index, 180 - row_index, 700, 50 + row_index] for row_index in range(20)),
    ]
    selection_options = {"features": ["cement", "Water", "FA"], "target": "Slump (mm)"}
    training_data = select(
        load_dataset(write_table(rows), **selection_options).mixes,
        RESNET_INPUTS,
        age_days=7,
        **selection_options,
    )
    assert [*training_data.X.iloc[1], training_data.y.iloc[1]] == [301, 179, 700, 51]


def test_load_dataset_exported_csv_round_trip(write_table, demo):
    dataset = load_dataset(write_table(demo.to_csv()))
    assert_frame_equal(dataset.mixes.reset_index(drop=True), demo.reset_index(drop=True))
    assert dataset.provenance.synthetic


def test_validation_out_of_range_values_and_repeated_mixes(write_table, demo):
    assert find_out_of_range_values(demo).empty  # steel slag concrete of 3,100 kg/m³ included
    mixes = load_mixes(write_table([*replace_column("Molarity", [14, 24, 12]), ROWS[0], [*ROWS[2][:-1], 22]]))
    assert find_out_of_range_values(mixes).to_numpy().tolist() == [
        [3, "NaOH concentration (M) is 24, outside 1 to 20"]
    ]
    assert find_repeated_mixes(mixes)[["rows", "kind"]].to_numpy().tolist() == [
        ["2, 5", "duplicates"],
        ["4, 6", "replicates"],
    ]


@pytest.mark.parametrize(
    ("content", "file_name", "expected_message"),
    [
        ("", "m.csv", "no table"),
        ("Fly ash,CS\n", "m.csv", "no table"),
        ("Fly ash,CS\n400,30\n410,31,5\n", "m.csv", "Row 3 has more cells"),
        ('Fly ash,CS\n400,"30\n410,31\n', "m.csv", "quotation mark"),
        ("Fly ash,CS\n" + "400,30\n" * 25_001, "m.csv", "25,000 rows"),
        ("Fly ash,CS\n400,30\n", "m.xlsm", "cannot be read"),
    ],
    ids=range(6),
)
def test_load_mixes_rejects_invalid_files(write_table, content, file_name, expected_message):
    with pytest.raises(InputError, match=expected_message):
        load_mixes(write_table(content, file_name))


@given(st.floats(0, 1e7), st.integers(0, 4), st.booleans(), st.sampled_from(".,"))
def test_parse_number_candidates_round_trip(value, decimal_count, has_thousands_separator, decimal_mark):
    text = f"{value:{',' * has_thousands_separator}.{decimal_count}f}"
    text = text.translate(str.maketrans(".,", ",.")) if decimal_mark == "," else text
    assert parse_number_candidates(text, decimal_mark) == [round(value, decimal_count)]
