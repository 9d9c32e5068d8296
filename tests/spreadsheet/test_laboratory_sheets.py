"""Laboratory formats are parsed correctly or reported as ambiguous. All values are synthetic."""
# ruff: noqa: E501

import ast
import io
import re
import warnings
from datetime import timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

from gpc_nb import InputError, StrengthModel, load_mixes, select
from gpc_nb.book.check import find_unmet_requirements
from gpc_nb.cli import main
from gpc_nb.data.groups import get_fly_ash_only_mask, get_generic_inputs
from gpc_nb.explain import select_comparison_data
from gpc_nb.loading import inspect_dataset, load_dataset

FULL_MIX_HEADER = "Fly ash,Gravel,Sand,Silicate,NaOH solution,Molarity"


@pytest.fixture
def write_workbook(tmp_path):
    def write_workbook(last_header, cells, number_format="General", edit_workbook=lambda workbook: None):
        workbook = openpyxl.Workbook()
        workbook.active.append(["Fly ash (kg/m3)", "Molarity", "Strength (MPa)", last_header])
        for row_index, cell in enumerate(cells):
            workbook.active.append([400, 10 + row_index, 30 + row_index, cell])
            workbook.active.cell(row_index + 2, 4).number_format = number_format
        edit_workbook(workbook)
        workbook.save(tmp_path / "lab.xlsx")
        return tmp_path / "lab.xlsx"

    return write_workbook


# fmt: off
UNAMBIGUOUS_CASES = [
    ("PFA,Temp of oven,CS|380,70,30|390,85,35", {"curing_temp_c": [70, 85]}),
    ("Ash,Molarity of NaOH,% of SiO2,Plasticizer (% of binder),CS|400,8,55,2,30|350,14,51,1,35",
     {"naoh_molarity": [8, 14], "sio2_pct": [55, 51], "superplasticiser_kg": [8, 3.5]}),
    ("Precursor (kg/m3),GGBFS fraction,CS|400,0.25,30|500,0.4,35", {"slag_kg": [100, 200], "fly_ash_kg": [300, 300]}),
    ("Binder,FA,GGBS,CS|400,70,30,30|450,60,40,35", {"slag_kg": [120, 180], "fly_ash_kg": [280, 270]}),
    ("Ash (g),Water glass (g),NaOH solution (g),CS|600,200,100,30|900,270,90,35",
     {"activator_to_fly_ash": [0.5, 0.4], "naoh_to_silicate": [0.5, 1 / 3], "fly_ash_kg": None}),
    ("Fly ash,Fine agg. to binder,CA/B,AL/B,SH:SS,CS|420,1.5,2.8,0.45,0.5,30",
     {"fine_aggregate_kg": [630], "coarse_aggregate_kg": [1176], "sodium_silicate_kg": [126], "naoh_solution_kg": [63]}),
    (f"{FULL_MIX_HEADER},Water,fck|400,1200,640,100,50,10,90.95,30|400,1200,640,100,50,10,110.95,25",
     {"extra_water_kg": [0, 20], "strength_mpa": [30, 25]}),
    (f"{FULL_MIX_HEADER},Water,CS|400,1200,640,100,50,10,12,30|400,1200,640,100,50,10,0,35", {"extra_water_kg": [12, 0]}),
    ("Slag,Gravel,Sand,Silicate,NaOH,Molarity,Water,CS|400,1100,700,180,48,12,0,50|380,1120,710,165,45,12,10,48",
     {"naoh_solution_kg": [48, 45], "extra_water_kg": [0, 10]}),
    ("Fly ash,Na2SiO3,NaOH,H2O,CS|480,160,24,49,40|500,150,22,41,42", {"naoh_solid_kg": [24, 22], "water_kg": [49, 41]}),
    ("Ash,Silicate,Dry SiO2,Dry Na2O,SiO2,CS|400,100,28,14,50,30|400,150,42,21,52,35",
     {"silicate_sio2_pct": [28, 28], "silicate_na2o_pct": [14, 14], "sio2_pct": [50, 52]}),
    ("Ash,Modulus of silicate,Silicate solids (%),Delay time (h),Storage temp,CS|400,2,45,1,20,30",
     {"silicate_sio2_pct": [30], "silicate_na2o_pct": [15], "rest_time_h": [1], "storage_temp_c": [20]}),
    ("FA.1,Slag,FA,CA,CS|660,100,300,1200,30|680,150,250,1190,35", {"fly_ash_kg": [300, 250], "fine_aggregate_kg": [660, 680]}),
    ("Ash,SF,CS|450,700,30|460,640,35", {"slump_flow_mm": [700, 640], "other_binder_kg": None}),
    ("Ash,SF,CS|380,20,30|360,40,35", {"other_binder_kg": [20, 40]}),
    ("Ash,Coarse agg 10mm,Coarse agg 20mm,CS|400,500,700,30", {"coarse_aggregate_kg": [1200]}),
    ("Ash,Curing regime,3 d,28 days|400,room temp.,10,30|400,oven 2 days at 80°C,35,38",
     {"curing_time_h": [0, 0, 48, 48], "curing_temp_c": [23, 23, 80, 80], "age_days": [3, 28, 3, 28]}),
    ("Ash,Oven time,Age,CS|400,0,28,20|400,24,28,40", {"curing_time_h": [0, 24]}),
    ("Ash,Temperature,Time (h),CS|400,Ambient,,20|400,65,24,40", {"curing_time_h": [0, 24]}),
    ("Ash,Compression_7d,Slump (cm)|400,21,12", {"age_days": [7], "strength_mpa": [21], "slump_mm": [120]}),
    ("Ash,CS28_1,CS28_2,CS28 mean,CS28 SD|400,30,32,31,1.4|420,,,40,", {"strength_mpa": [30, 32, 40]}),
    ("fly_ash_kg,strength_mpa|kg/m3,psi|400,5000", {"fly_ash_kg": [400], "strength_mpa": [34.5]}),
    ("NaOH/SS,FA/Agg,AL/FA,CS|0.4,0.21,0.5,30", {"fly_ash_to_aggregate": [0.21], "activator_to_fly_ash": [0.5]}),
    ("Ash,Cube 1,Cube 2,Cube 3|400,30,32,31", {"strength_mpa": [30, 32, 31], "age_days": None}),
    ("Activator,Ash,CS|NaOH and silicate,400,30|NaOH and silicate,410,35", {"activator_kg": None}),
    ("Id,Powder,Lye type,Conc_molL,UCS|a,Clay,KOH,8,9|b,Fly ash,NaOH,10,20|c,Slag,NaOH,12,30", {"strength_mpa": [9, 20, 30]}),
    ("Ash,Molarity,CS|400,8,30|400,10,35||ANOVA|,df,F|Model,2,4.5", {"strength_mpa": [30, 35]}),
    ("Ash,Molarity,CS|400,8,30|400,10,35|,,|,,32.5", {"strength_mpa": [30, 35]}),
    ("Ash,Molarity,CS|400,8,30|400,10,384|400,12,40", {"strength_mpa": [30, 40]}),
]
AMBIGUOUS_CASES = [
    ("Ash,Sand (%),CS|400,35,30|400,40,35", "percentage", ["input", "fine_aggregate_kg in % of aggregate_kg"]),
    ("Ash,Temp,CS|400,60,30|400,70,>50|400,80,40", "C3 \\(>50\\)", ["strength_mpa or set aside"]),
    ("Ash,Molarity,Load at failure,Outcome|400,8,700,31|400,10,810,36", "No column.*'Outcome'", ["strength_mpa"]),
    ("Ash,Age,CS 7d,CS 28d|400,7,20,30|420,7,22,35", "'CS 28d' states an age", ["ignore"]),
    ("Ash,CS,Zeta|400,30,1|410,35,2|420,33,1|430,38,2|440,39,1", "an input.*a response", ["input", "response"]),
]
#: A file, the header that stays a plain input, and the meaning that the column map suggests or "".
DOUBTFUL_CASES = [
    ("Ash,Silicate,NaOH solution,SS/SH,CS|400,120,48,0.4,30", "SS/SH", ""),
    (f"{FULL_MIX_HEADER},Total water,CS|400,1200,640,100,50,10,20,30", "Total water", ""),
    ("Fly ash (kg/m3),GGBS (%),CS|400,20,30|400,40,35", "Fly ash (kg/m3)", "fly_ash_kg"),
    (f"{FULL_MIX_HEADER},CS|680,2020,1080,170,85,10,30", "Fly ash", "fly_ash_kg in lb/yd3"),
    ("Ash (kg),Silicate (kg),NaOH solution (kg),CS|8,2.4,1.2,30", "Ash (kg)", "fly_ash_kg in kg a batch"),
    ("Ash,Temperature,CS|400,140,30|400,194,35", "Temperature", "curing_temp_c in °F"),
    ("Ash,Curing time,CS|400,1,30|400,2,35", "Curing time", "curing_time_h in hours"),
    ("Ash,Water,CS|400,60,30|420,70,35", "Water", "extra_water_kg"),
    ("Fly ash (g/L),CS|400,30|420,35", "Fly ash (g/L)", ""),
    ("FA,CS|400,30|420,35", "FA", "fly_ash_kg"),
]
# fmt: on


@pytest.mark.parametrize(("text", "expected"), UNAMBIGUOUS_CASES, ids=lambda case: str(case)[:40])
def test_load_dataset_unambiguous_headers(write_csv, text, expected):
    mixes = load_dataset(write_csv(text)).mixes
    for column, expected_values in expected.items():
        if expected_values is None:
            assert column not in mixes
        else:
            assert_allclose(mixes[column], expected_values, atol=0.06, err_msg=column)


@pytest.mark.parametrize(
    ("text", "reason_pattern", "expected_answers"), AMBIGUOUS_CASES, ids=lambda case: str(case)[:30]
)
def test_ambiguity_answers_load_without_violations(write_csv, text, reason_pattern, expected_answers):
    path = write_csv(text)
    ambiguities = inspect_dataset(path).ambiguities
    assert (
        re.search(reason_pattern, ambiguities[0].reason)
        and ambiguities[0].answers[: len(expected_answers)] == expected_answers
    )
    default_answers = {ambiguity.header: ambiguity.answers[0] for ambiguity in ambiguities}
    for ambiguity in ambiguities:
        for answer in ambiguity.answers:
            dataset = load_dataset(path, default_answers | {ambiguity.header: answer})
            assert len(dataset.table)
            assert not any("contradict" in warning for warning in dataset.provenance.warnings)


@pytest.mark.parametrize(("text", "header", "suggestion"), DOUBTFUL_CASES, ids=lambda case: str(case)[:30])
def test_load_dataset_doubtful_meaning_stays_plain_input(write_csv, text, header, suggestion):
    path = write_csv(text)
    dataset = load_dataset(path)
    assert dataset.mixes[header].tolist() == pd.read_csv(path)[header].tolist()
    assert header in get_generic_inputs(dataset.mixes)
    assert dataset.provenance.suggestions.get(header, "") == suggestion
    assert len(load_dataset(path, dataset.provenance.suggestions).mixes) == len(dataset.mixes)


def test_load_mixes_lists_all_ambiguities(write_csv):
    with pytest.raises(InputError) as error:
        load_mixes(write_csv("Ash,Sand (%),Temp,Zeta,Outcome|400,35,20-25,700,31|400,40,60,750,36"))
    assert set(ast.literal_eval(re.search("columns = (.*)", str(error.value))[1])) == {
        "Sand (%)",
        "Temp",
        "Outcome",
    }


def test_load_dataset_binder_percentages_summing_to_100(write_csv):
    mixes = load_dataset(write_csv("Fly ash,Filler P,Filler Q,CS|90,10,0,20|85,5,10,25|100,0,0,22")).mixes
    assert "fly_ash_kg" not in mixes and get_fly_ash_only_mask(mixes).tolist() == [False, False, True]


def test_load_mixes_percent_and_duration_formats(write_workbook):
    assert load_mixes(write_workbook("SP", [0.02, 0.0125], "0.00%")).superplasticiser_kg.tolist() == [8, 5]
    assert load_mixes(
        write_workbook("SP (%)", [0.02, "0.0125"], "0%"), {"SP (%)": "superplasticiser_kg in parts"}
    ).superplasticiser_kg.tolist() == [8, 5]
    assert "superplasticiser_kg" not in load_mixes(write_workbook("SP (%)", [0.02, 0.01, "0.0125"], "0%"))
    assert load_mixes(write_workbook("CaO (%)", [0.08, 0.21], "0%")).cao_pct.tolist() == [8, 21]
    assert load_mixes(
        write_workbook("Oven time", [timedelta(hours=36)], "[h]:mm")
    ).curing_time_h.tolist() == [36]


@pytest.mark.parametrize("cell", ["#DIV/0!", "#N/A", "=A3/4"])
def test_inspect_dataset_formula_without_value(write_workbook, cell):
    (ambiguity,) = inspect_dataset(write_workbook("GGBS", [100, cell, 50])).ambiguities
    assert "D3" in ambiguity.reason and ambiguity.answers == ["slag_kg or set aside"]


def test_load_mixes_outlying_cell(write_workbook):
    with pytest.raises(InputError, match="XFA9000"):
        load_mixes(
            write_workbook("Age", [7], edit_workbook=lambda workbook: workbook.active.cell(9000, 16381, "x"))
        )
    assert (
        len(
            load_mixes(
                write_workbook(
                    "Age", [7], edit_workbook=lambda workbook: workbook.create_sheet().cell(9000, 16381, "x")
                )
            )
        )
        == 1
    )


def test_provenance_ignores_synthetic_in_source_label(write_csv):
    assert not load_dataset(write_csv("Source,Ash,CS|synthetic zeolite trial,400,30")).provenance.synthetic


def test_load_mixes_other_target_has_one_row_per_mix(write_csv):
    path = write_csv("Ash,CS 7d,CS 28d,Slump (mm),Flexural (MPa)|400,20,30,150,3.1|420,22,35,120,3.6")
    for target, expected_values in {
        "Slump (mm)": [150, 120],
        "slump_mm": [150, 120],
        "Flexural (MPa)": [3.1, 3.6],
    }.items():
        training_data = select(
            load_mixes(path, target=target), ["fly_ash_kg"], age_days=None, target=target, min_row_count=2
        )
        assert training_data.y.tolist() == expected_values


def test_reduced_naoh_solution_adds_no_extra_water(heat_cured):
    proportions = heat_cured.head(40)[
        ["fly_ash_kg", "coarse_aggregate_kg", "fine_aggregate_kg", "sodium_silicate_kg"]
    ]
    mixes = load_mixes(proportions.join(heat_cured[["naoh_solution_kg", "naoh_molarity", "strength_mpa"]]))
    model = StrengthModel(intervals=False).fit(mixes, mixes.strength_mpa)
    reduced_mixes = mixes.assign(naoh_solution_kg=0.7 * mixes.naoh_solution_kg).drop(columns="extra_water_kg")
    assert_allclose(
        model.predict(reduced_mixes), model.predict(reduced_mixes.drop(columns=["water_kg", "naoh_solid_kg"]))
    )
    reloaded_mixes = load_mixes(reduced_mixes)
    assert (reloaded_mixes.extra_water_kg == 0).all()
    assert_allclose(reloaded_mixes.water_kg, 0.7 * mixes.water_kg)


def test_check_command_column_map_and_exit_code(write_csv):
    path = str(write_csv("Ash,Temp,CS|400,60,30|400,70,484|400,hot,40"))
    ambiguous_result = CliRunner().invoke(main, ["check", path])
    assert (
        ambiguous_result.exit_code == 1
        and 'columns = {"Temp": "curing_temp_c or set aside"}' in ambiguous_result.output
    )
    resolved_result = CliRunner().invoke(
        main, ["check", path, "-p", "columns", '{"Temp": "curing_temp_c or set aside"}']
    )
    assert resolved_result.exit_code == 0 and re.search("Ash +input +fly_ash_kg", resolved_result.output)
    assert (
        "Row 3 has an impossible compressive strength, 484 MPa" in resolved_result.output
        and "skipped" in resolved_result.output
    )


def test_find_unmet_requirements_by_chapter(demo, fixed_sum):
    assert not any(find_unmet_requirements(demo, {}).values())
    anfis_mixes = fixed_sum[["fly_ash_kg", "sodium_silicate_kg", "naoh_solid_kg", "water_kg", "strength_mpa"]]
    unmet_requirements = find_unmet_requirements(anfis_mixes, {})
    assert [chapters for chapters, reason in unmet_requirements.items() if not reason] == [
        "01, 09",
        "06, 07",
        "08",
        "10",
        "11",
        "12",
    ]
    assert len(select_comparison_data(anfis_mixes).X.columns) >= 3


def make_random_mixes(rng, mix_count=6):
    """Return complete mixes of one cubic metre each, with a silicate of 29% SiO₂ and 15% Na₂O."""
    binder = rng.uniform(350, 480, mix_count)
    slag = binder * rng.choice([0.1, 0.2, 0.3, 0.5], mix_count) * rng.integers(2)
    activator = binder * rng.uniform(0.36, 0.55, mix_count)
    silicate_to_naoh = rng.choice([1.5, 2, 2.5], mix_count)
    mixes = pd.DataFrame(
        {"fly_ash_kg": binder - slag, "slag_kg": slag, "superplasticiser_kg": binder * 0.015}
    )
    mixes["sodium_silicate_kg"] = activator * silicate_to_naoh / (1 + silicate_to_naoh)
    mixes["naoh_solution_kg"] = activator / (1 + silicate_to_naoh)
    mixes["extra_water_kg"] = rng.choice([0, 10, 25], mix_count).astype(float)
    aggregate = 2.68 * (980 - binder / 2.55 - activator / 1.4 - mixes.extra_water_kg - 6)
    is_heat_cured = rng.integers(2, size=mix_count)
    return mixes.assign(
        coarse_aggregate_kg=0.65 * aggregate,
        fine_aggregate_kg=0.35 * aggregate,
        naoh_molarity=rng.choice([8, 10, 12, 14], mix_count),
        curing_time_h=24 * is_heat_cured,
        curing_temp_c=np.where(is_heat_cured, rng.choice([60, 80], mix_count), 23),
        age_days=28,
        strength_mpa=rng.uniform(20, 60, mix_count).round(1),
    )


def format_random_csv(mixes, rng):
    """Return `mixes` as CSV text, with a random representation and header for each group of columns."""

    def choose_one(*choices):
        return choices[rng.integers(len(choices))]

    binder = mixes.fly_ash_kg + mixes.slag_kg
    activator = mixes.sodium_silicate_kg + mixes.naoh_solution_kg
    naoh_solids = mixes.naoh_solution_kg * mixes.naoh_molarity.map(
        {8: 0.251, 10: 0.301, 12: 0.348, 14: 0.393}
    )
    solution_water = mixes.naoh_solution_kg - naoh_solids
    aggregate = mixes.coarse_aggregate_kg + mixes.fine_aggregate_kg
    total_water = solution_water + mixes.extra_water_kg + 0.56 * mixes.sodium_silicate_kg
    silicate_column = {choose_one("Na2SiO3", "SS (kg/m3)", "Water glass"): mixes.sodium_silicate_kg}
    ratio_column = choose_one(
        {"SS/SH": mixes.sodium_silicate_kg / mixes.naoh_solution_kg},
        {"NaOH:Na2SiO3": mixes.naoh_solution_kg / mixes.sodium_silicate_kg},
    )
    water_variants = [
        {choose_one("Water", "Added water", "H2O (kg/m3)"): mixes.extra_water_kg},
        {choose_one("Water", "Total water"): total_water},
    ]
    water_variants.append({"Extra water (%)": 100 * mixes.extra_water_kg / binder})
    liquid_columns = choose_one(
        silicate_column
        | {choose_one("NaOH", "NaOH solution", "SH (kg/m3)"): mixes.naoh_solution_kg}
        | choose_one(*water_variants),
        silicate_column
        | {choose_one("NaOH", "NaOH flakes"): naoh_solids, "Water": solution_water + mixes.extra_water_kg},
        choose_one({"Activator": activator}, {choose_one("Liquid/binder", "A/B ratio"): activator / binder})
        | ratio_column
        | choose_one(*water_variants),
    )
    heat_cured_mask = mixes.curing_time_h > 0
    curing_template = choose_one("{:g} C for 24 h", "Oven, 1 day at {:g}°C")
    column_groups = [
        choose_one(
            {
                choose_one("Fly ash", "FA", "FA (kg/m3)"): mixes.fly_ash_kg,
                choose_one("GGBS", "Slag (kg/m³)"): mixes.slag_kg,
            },
            {"Binder": binder}
            | choose_one({"GGBS (%)": 100 * mixes.slag_kg / binder}, {"Slag ratio": mixes.slag_kg / binder}),
            {
                "Binder (kg/m3)": binder,
                "Fly ash": 100 * mixes.fly_ash_kg / binder,
                "Slag": 100 * mixes.slag_kg / binder,
            },
        ),
        choose_one(
            {
                choose_one("CA", "Gravel"): mixes.coarse_aggregate_kg,
                choose_one("Sand", "FA.1", "Fine agg."): mixes.fine_aggregate_kg,
            },
            {
                "Gravel/binder": mixes.coarse_aggregate_kg / binder,
                "Sand/binder": mixes.fine_aggregate_kg / binder,
            },
            {"Total aggregate": aggregate, choose_one("Sand (%)", "Sand (% of aggregate)"): 35 + 0 * binder},
        ),
        liquid_columns,
        choose_one(
            {"SP": mixes.superplasticiser_kg}, {choose_one("SP (%)", "SP (% of binder)"): 1.5 + 0 * binder}
        ),
        {choose_one("Molarity", "NaOH (M)", "Concentration of NaOH"): mixes.naoh_molarity},
        choose_one(
            {"Curing": mixes.curing_temp_c.map(curing_template.format).where(heat_cured_mask, "Ambient")},
            {
                "Temperature of curing": mixes.curing_temp_c.astype(object).where(heat_cured_mask, "ambient"),
                "Duration (h)": mixes.curing_time_h,
            },
            {"Temp (°F)": mixes.curing_temp_c * 1.8 + 32, "Oven time": mixes.curing_time_h},
        ),
        choose_one(
            {
                choose_one("Age", "Age of test (days)"): mixes.age_days,
                choose_one("fck", "CS (MPa)"): mixes.strength_mpa,
            },
            {choose_one("28d", "Compression_28d", "CS28"): mixes.strength_mpa},
            {"Strength at 28 days (psi)": mixes.strength_mpa / 0.006894757},
        ),
        {"Mix no.": pd.Series(range(len(mixes)))},
    ]
    columns = {
        name: values
        for group_index in rng.permutation(len(column_groups))
        for name, values in column_groups[group_index].items()
    }
    delimiter, decimal_mark = choose_one((",", "."), (";", ","), ("\t", "."))
    buffer = io.StringIO(choose_one("", "Trial mixes\n\n"))
    buffer.seek(0, io.SEEK_END)
    pd.DataFrame(columns).round(4).to_csv(buffer, index=False, sep=delimiter, decimal=decimal_mark)
    return buffer.getvalue()


def test_inspect_dataset_random_formats_round_trip(write_csv):
    ambiguous_count = 0
    for seed in range(120):
        rng = np.random.default_rng(seed)
        mixes = make_random_mixes(rng)
        path = write_csv(format_random_csv(mixes, rng))
        with warnings.catch_warnings(action="error"):
            dataset = inspect_dataset(path)
        if dataset.ambiguities or dataset.provenance.suggestions:
            ambiguous_count += 1
            answers = {ambiguity.header: ambiguity.answers[0] for ambiguity in dataset.ambiguities}
            dataset = load_dataset(path, dataset.provenance.suggestions | answers)
            assert len(dataset.table) == len(mixes)
        else:
            actual = dataset.table.reindex(columns=mixes.columns).fillna({"slag_kg": 0})
            assert_allclose(actual, mixes, atol=0.3, rtol=0.003, err_msg=f"seed {seed}: {path.read_text()}")
    assert ambiguous_count < 10
