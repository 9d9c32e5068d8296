"""Run every notebook through papermill with short settings, from an installed wheel."""

import json
import re
from functools import partial

import docx
import nbformat
import openpyxl
import pandas as pd
import papermill
import pytest
from conftest import ROOT, run_cells
from numpy.testing import assert_allclose
from PIL import Image

from gpc_nb import InputError, load_mixes
from gpc_nb.book.notebooks import read_chapter_sources
from gpc_nb.cache import BUILD_KEY_VARIABLE
from gpc_nb.data.schema import PROPORTION_COLUMNS
from gpc_nb.parameters import PARAMETER_TYPES

CHAPTERS = {chapter.name: chapter for chapter in read_chapter_sources()}


@pytest.fixture
def read_result(demo_book):
    def read_result(chapter_number, part=""):
        name = next(name for name in CHAPTERS if name.startswith(chapter_number))
        return pd.read_csv(demo_book / "results" / f"{name}{part}.csv")

    return read_result


@pytest.mark.parametrize("name", CHAPTERS)
def test_notebook_has_no_outputs_and_documents_each_parameter(name):
    assert not any(cell.get("outputs") for cell in nbformat.read(CHAPTERS[name].path, 4).cells)
    parameters = papermill.inspect_notebook(CHAPTERS[name].path)
    assert {"data", "seed", "output_dir"} <= set(parameters) <= set(PARAMETER_TYPES)
    assert all(entry["help"] for entry in parameters.values())


@pytest.mark.parametrize("name", CHAPTERS)
def test_demo_chapter_has_no_stream_output_and_is_marked_synthetic(name, demo_book):
    cells = nbformat.read(demo_book / "notebooks" / f"{name}.ipynb", 4).cells
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    assert [output for output in outputs if output.output_type == "stream"] == []
    assert "widget-view" not in json.dumps(cells)
    assert "Answer, on synthetic data" in cells[-1].outputs[-1].data["text/markdown"]
    assert "synthetic" in (demo_book / "results" / f"{name}.csv").read_text("utf-8")
    page = (demo_book / "html" / f"{name}.html").read_text("utf-8")
    assert not re.search("|".join(map(re.escape, ["Béton", str(ROOT), "site-packages"])), page)


def test_saved_tables_load_as_mixes(demo_book, demo, read_result):
    assert_allclose(
        load_mixes(demo_book / "results" / "01_data.csv")[PROPORTION_COLUMNS], demo[PROPORTION_COLUMNS]
    )
    assert_allclose(
        load_mixes(demo_book / "results" / "11_design.csv", target=None)[PROPORTION_COLUMNS],
        read_result("11")[PROPORTION_COLUMNS],
    )


def test_resnet_chapter_tables_are_consistent(read_result):
    table4 = read_result("02")
    table5 = read_result("03")
    predictions = read_result("03", "_predictions")
    assert len(table4) == 12 and table4.r2.min() > 0.7 and table4.published_rmse.notna().all()
    squared_errors = ((predictions.predicted - predictions.measured) ** 2).groupby(
        [predictions.model, predictions.fold]
    )
    assert_allclose(table5.rmse, squared_errors.mean() ** 0.5)
    assert (predictions.groupby("model").row.nunique() == 263).all()
    mean_rmse = table5.groupby("model").rmse.mean()
    gains = read_result("04").query("metric == 'rmse'").set_index("rival").gain
    assert_allclose(gains, mean_rmse[gains.index] - mean_rmse["ResNet 6"])
    assert_allclose(read_result("05").share_pct, read_result("05").known_law, atol=7)


def test_plain_pytorch_resnet_matches_batched_resnet(demo_book):
    difference_match = re.search(
        r"differ by at most ([\d.]+) MPa",
        (demo_book / "html" / "02_table4_architectures.html").read_text("utf-8"),
    )
    assert float(difference_match[1]) < 0.02


def test_anfis_chapter_tables_are_consistent(read_result):
    runs = read_result("06", "_runs")
    ablation_runs = read_result("07", "_runs")
    assert len(runs) == 2 * 6 and len(ablation_runs) == 2 * 5 * 6 and len(read_result("07")) == 30
    assert_allclose(ablation_runs.query("excluded == 'none'").r2, runs.r2)
    assert_allclose(
        read_result("06", "_best").query("part == 'test'").r2, runs.groupby("model", sort=False).r2.max()
    )
    assert runs.r2.median() > 0.5


def test_published_values_have_separate_columns_and_original_digits(demo_book):
    record = json.loads((demo_book / "results" / "03_table5_cross_validation_run.json").read_bytes())
    table = record["tables"]["03_table5_cross_validation.csv"]
    assert table["groups"] == ["", "", *["This run"] * 4, *["Published"] * 3]
    assert table["printed"][1][-3:] == ["0.830", "4.650", "15.807"]


def test_comparison_and_claims_tables_on_demo(read_result):
    rmse = read_result("08").set_index("model")["new mix"]
    assert len(rmse) == 11 and rmse["Gaussian process"] < rmse["Ridge"] < rmse["Mean"]
    claims = read_result("09")
    assert list(claims) == ["claim", "paper", "published", "ours", "evidence", "verdict", "section"]
    assert len(claims) >= 15 and not claims.verdict.str.contains("these data").any()


def test_chapters_give_one_answer_on_resnet_accuracy(demo_book, read_result):
    verdicts = read_result("04").verdict
    better_count = (verdicts == "better").sum()
    worse_count = (verdicts == "worse").sum()
    for name in ("03_table5_cross_validation", "04_table6_paired_tests"):
        answer = json.loads((demo_book / "results" / f"{name}_run.json").read_bytes())["answer"]
        assert f"better in {better_count} of 6 comparisons, and worse in {worse_count}" in answer
    claim_text = read_result("09", "_summary")["this run"][0]
    assert claim_text.endswith(f"{better_count} for and {worse_count} against")
    assert any(f"{gain:+z.2f} (" in claim_text for gain in read_result("04").gain)


@pytest.mark.parametrize("name", [name for name in CHAPTERS if "02" <= name[:2] <= "07"])
def test_paper_protocol_is_recorded_and_yields_to_parameters(name, tmp_path, disable_figure_rendering):
    run_cells(name, tmp_path, protocol="paper", iterations=4)
    record = json.loads((tmp_path / f"{name}_run.json").read_bytes())
    rows = {setting: rest for setting, *rest in record["tables"][f"{name}_protocol.csv"]["printed"]}
    assert record["parameters"]["protocol"] == "paper" and rows["Inputs"][1] == "the same"
    if name[:2] <= "05":
        assert rows["Iterations"] == ["152,000", "4", "Set by iterations"] and rows["Output"][1] == "the same"
    else:
        assert rows["Random splits"] == ["100", "6", "Set by runs"]


def test_prediction_and_design_tables_on_demo(read_result):
    assert read_result("10").eval("0 < lower_mpa < predicted_mpa < upper_mpa").tolist() == [True]
    assert 100 <= read_result("10", "_coverage").results[0] < 110  # max_validation_rows, rounded up to a mix
    design = read_result("11")
    assert len(design) > 1 and design.eval("predicted_mpa > required_mpa and co2_kg > 0").all()
    assert read_result("11", "_batch").weigh_kg[0] == pytest.approx(design.fly_ash_kg[0] / 20)


def test_report_contains_all_tables_figures_and_methods(demo_book):
    results_directory = demo_book / "results"
    records = [json.loads(path.read_bytes()) for path in results_directory.glob("*_run.json")]
    table_count = sum("printed" in table for record in records for table in record["tables"].values())
    assert len(docx.Document(results_directory / "tables.docx").tables) == table_count
    assert len(openpyxl.load_workbook(results_directory / "tables.xlsx").sheetnames) == table_count + 1
    assert (results_directory / "tables.tex").read_text("utf-8").count(r"\begin{longtable}") == table_count
    assert re.search(
        "synthetic.*150 steps.*3 shared random folds.*6 shared",
        (results_directory / "methods.txt").read_text("utf-8"),
    )
    report = docx.Document(results_directory / "report.docx")
    text = "\n".join(paragraph.text for paragraph in report.paragraphs)
    assert len(report.tables) == table_count and len(report.inline_shapes) == len(
        list(results_directory.glob("*.png"))
    )
    assert re.search(
        "(?s)Methods.*These mixes are synthetic.*Results.*Table.1.*References.*10.1109/21.256541.*Appendix",
        text,
    )
    sheet = next(
        sheet
        for sheet in openpyxl.load_workbook(results_directory / "tables.xlsx")
        if "06_ann" in sheet.title and "Best" in [cell.value for cell in sheet[3]]
    )
    assert {"RMSE (MPa)", "This run", "Published"} <= {cell.value for row in sheet for cell in row}
    for figure in results_directory.glob("*.png"):
        with Image.open(figure) as image:
            assert round(image.info["dpi"][0]) == 300 and figure.with_suffix(".pdf").exists()


def test_manuscript_agrees_with_result_files(demo_book, read_result):
    document = docx.Document(demo_book / "results" / "manuscript.docx")
    headings = [item.text.split("\t")[-1] for item in document.paragraphs if item.style.name == "Heading 1"]
    assert headings == ["Data", "Methods", "Results", "Limitations", "References"]
    assert "Synthetic data" in document.sections[0].header.paragraphs[0].text
    assert len(document.element.xpath("//m:oMathPara")) == 5 and len(document.inline_shapes) >= 7
    (scores,) = (table for table in document.tables if table.rows[0].cells[-1].text == "a20")
    assert_allclose(
        [float(cell.text) for cell in scores.column_cells(3)[1:]], read_result("12").rmse, atol=0.051
    )


def test_notebook_links_resolve_from_their_directory(demo_book):
    links = [
        link
        for path in (demo_book / "notebooks").glob("*.ipynb")
        for link in re.findall(r'<p><a href=\\"(.*?)\\"', path.read_text("utf-8"))
    ]
    assert len(links) >= 4 and all((demo_book / "notebooks" / link).is_file() for link in links)


@pytest.fixture(scope="module")
def demo_build_key(run_installed_command):
    """Return the cache key of the installed wheel's builds, with which a test can reuse their fits."""
    script = """
import os
from gpc_nb.book.notebooks import read_chapter_sources
from gpc_nb.cache import BUILD_KEY_VARIABLE, enable_cache
with enable_cache([chapter.content for chapter in read_chapter_sources()]):
    print(os.environ[BUILD_KEY_VARIABLE])
"""
    return run_installed_command("python", "-c", script).strip()


@pytest.mark.parametrize("name", CHAPTERS)
def test_tables_are_identical_when_each_cell_runs_twice(
    name, demo_book, demo_build_key, tmp_path, disable_figure_rendering, monkeypatch
):
    monkeypatch.setenv(BUILD_KEY_VARIABLE, demo_build_key)
    run_cells(name, tmp_path, repeat_count=2)
    actual, expected = (
        {path.name: path.read_bytes() for path in directory.glob(f"{name}*.csv")}
        for directory in (tmp_path, demo_book / "results")
    )
    assert expected and actual == expected


@pytest.mark.parametrize(
    "name", [name for name in CHAPTERS if name[:2] in ("02", "03", "04", "06", "07", "09")]
)
def test_paper_chapter_accepts_any_numeric_table(name, tmp_path, heat_cured, disable_figure_rendering):
    table = pd.DataFrame(
        {
            "Cement": heat_cured.fly_ash_kg,
            "Slump": heat_cured.fly_ash_kg / 4,
            "Noise": heat_cured.curing_time_h,
        }
    )
    run_cells(
        name,
        tmp_path,
        repeat_count=1,
        data=table.head(40),
        features="Cement, Noise",
        target="Slump",
        iterations=5,
    )
    record = json.loads((tmp_path / f"{name}_run.json").read_bytes())
    assert record["data"]["rows"] == 40 and "MPa" not in record["answer"]


@pytest.mark.parametrize(
    ("parameters", "expected_message"),
    [
        ({"run": 5}, "Did you mean 'runs'"),
        ({"runs": 0, "age_days": -3}, "(?=.*runs = 0)(?=.*age_days = -3)"),
        ({"hidden": "[8, 4]"}, r"-y 'hidden: \[8, 4\]'"),
    ],
    ids=["misspelt", "out of range", "list as text"],
)
def test_papermill_run_with_invalid_parameter_fails_without_output(tmp_path, parameters, expected_message):
    parameters = parameters | {"output_dir": str(tmp_path)}
    with pytest.raises(papermill.PapermillExecutionError, match=expected_message):
        papermill.execute_notebook(CHAPTERS["06_ann_anfis_100_runs"].path, None, parameters, cwd=tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("disable_figure_rendering", "short_training")
def test_design_rerun_keeps_user_results_and_deletes_stale_recommendations(tmp_path, monkeypatch, demo):
    monkeypatch.chdir(tmp_path)
    run_design = partial(run_cells, "11_design", tmp_path, data=demo.query("source == 'synthetic C'"))
    run_design()
    assert (tmp_path / "11_design_batch.html").exists()
    trial_results = pd.read_csv(path := tmp_path / "11_design.csv").assign(strength_mpa=35)
    trial_results.to_csv(path, index=False)
    with pytest.raises(InputError, match="Rename it"):
        run_design(trial_mixes=path.name)
    run_design(trial_mixes=path.rename(tmp_path / "trial_results.csv").name, specified_mpa=95)
    assert pd.read_csv(path).empty and not (tmp_path / "11_design_mixes.csv").exists()
    assert "does not yet meet the mix specification" in (tmp_path / "11_design_batch.html").read_text("utf-8")
    assert "none is recommended" in json.loads((tmp_path / "11_design_run.json").read_bytes())["answer"]
