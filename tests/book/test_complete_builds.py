"""Complete builds: the site omits private data, and the manuscript renders in LaTeX and LibreOffice."""

import json
import re
import shutil
import subprocess
import zipfile

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from conftest import SHORT_PARAMETERS, require_or_skip

from gpc_nb import load_mixes
from gpc_nb.cli import main
from gpc_nb.data.schema import CURING_COLUMNS, PROPORTION_COLUMNS

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("published")]


def build_chapters(output_directory, chapters, *arguments):
    result = CliRunner().invoke(
        main,
        ["build", "--out", str(output_directory), "--chapters", chapters, "-y", SHORT_PARAMETERS, *arguments],
    )
    assert result.exit_code == 0, result.output
    return output_directory


def read_searchable_content(directory):
    """Return each file's content by name. Word and Excel files are unzipped, and images are omitted."""
    texts = {}
    for path in (path for path in directory.rglob("*.*") if path.is_file() and "_static" not in path.parts):
        if path.suffix in (".docx", ".xlsx", ".zip"):
            with zipfile.ZipFile(path) as archive:
                texts[path.name] = b" ".join(
                    archive.read(name) for name in archive.namelist() if name.endswith((".xml", ".tex"))
                )
        elif path.suffix not in (".png", ".pdf"):
            texts[path.name] = re.sub(rb"base64,[^\"]+", b"", path.read_bytes())
    return texts


def find_files_containing(texts, canary):
    return [name for name, text in texts.items() if canary in text]


def test_literature_site_omits_rows_and_query_mixes(literature, tmp_path):
    new_mixes = literature.head(2).assign(fly_ash_kg=417.3, CANARYHEADER="CANARYCLIENT")
    columns = [*new_mixes.columns[:9], "curing_time_h", "curing_temp_c", "age_days", "CANARYHEADER"]
    new_mixes[columns].to_csv(path := tmp_path / "CANARYFILE.csv", index=False)
    arguments = "--data", "literature", "-p", "new_mixes", str(path), "-p", "mix", '{"cao_pct": 7.7731904}'
    output_directory = build_chapters(tmp_path / "book", "1,6,10", *arguments, "-p", "folds", "2")

    assert list((output_directory / "results").glob("*.pdf")) and not list(
        (output_directory / "html").rglob("*.pdf")
    )
    private_files = read_searchable_content(output_directory / "results")
    public_files = read_searchable_content(output_directory / "html")
    for canary in (b"417.3", b"CANARY", b"7.7731904", b"first mix is predicted", b"source 0192"):
        assert find_files_containing(private_files, canary), canary
        assert find_files_containing(public_files, canary) == [], canary
    assert (
        b"417.3" in private_files["report.docx"]
        and b"Prediction intervals" in public_files["manuscript.docx"]
    )
    assert {"report.docx", "10_predict_coverage.csv", "explorer.html"} <= public_files.keys()
    assert "06_ann_anfis_100_runs_rules.csv" in private_files.keys() - public_files.keys()


@pytest.fixture(scope="module")
def plant_book(tmp_path_factory):
    """Build chapters 10 and 11 with a canary in every private input."""
    directory = tmp_path_factory.mktemp("CANARYPATH")
    mixes = load_mixes("demo").query("source == 'synthetic C'")[
        [*PROPORTION_COLUMNS, *CURING_COLUMNS, "age_days", "strength_mpa"]
    ]
    mixes.head(40).to_csv(directory / "study.csv", index=False)
    trials = mixes.tail(6).assign(fly_ash_kg=337.731, Source="CANARYPLANT", Notes="CANARYNOTE")
    trials["CANARYHEADER additive (kg/m3)"] = [0, 1, 2] * 2
    with pd.ExcelWriter(path := directory / "CANARYFILE.xlsx") as workbook:
        trials.to_excel(workbook, sheet_name="CANARYSHEET", index=False)
        trials.to_excel(workbook, sheet_name="CANARYCOPY", index=False)
    priced_columns = [
        *PROPORTION_COLUMNS[:4],
        "sodium_silicate_kg",
        "naoh_solid_kg",
        "superplasticiser_kg",
        "oven_degree_days",
    ]
    parameters = {
        "data": str(directory / "study.csv"),
        "trial_mixes": f"{path}#CANARYSHEET",
        "trial_columns": {"Notes": "ignore"},
        "source": "CANARYPLANT",
        "prices": dict.fromkeys([*priced_columns, "fly_ash_kg", "slag_kg", "cement_kg"], 0.731904),
        "portland_mix": {"cement_kg": 401.731, "water_kg": 170, "coarse_aggregate_kg": 1100},
    }
    return build_chapters(directory / "book", "1,10,11", "-y", json.dumps(parameters), "-p", "folds", "2")


def test_site_omits_trial_mixes_and_prices(plant_book):
    private_files = read_searchable_content(plant_book / "results") | read_searchable_content(
        plant_book / "notebooks"
    )
    public_files = read_searchable_content(plant_book / "html")
    text_canaries = [f"CANARY{kind}" for kind in ("PATH", "FILE", "SHEET", "PLANT", "HEADER")]
    for canary in map(str.encode, [*text_canaries, "337.731", "401.731", "0.7319"]):
        assert find_files_containing(private_files, canary), canary
        assert find_files_containing(public_files, canary) == [], canary
    assert b"Proposed mixes" in private_files["manuscript.docx"]
    assert b"Proposed mixes" not in public_files["manuscript.docx"] + public_files["manuscript.zip"]
    published_names = sorted(path.name for path in (plant_book / "html" / "results").glob("1*"))
    assert published_names == ["10_predict_run.json", "11_design_run.json"]
    assert b"results/11_design_next.csv" in public_files["11_design.html"]


def test_rebuild_with_default_data_archives_design_results(plant_book, tmp_path):
    output_directory = plant_book.copy(tmp_path / "book")
    design_files = {path.name: path.read_bytes() for path in (output_directory / "results").glob("11_*")}
    build_chapters(output_directory, "11")
    (archive,) = (output_directory / "previous").iterdir()
    assert {name: (archive / "results" / name).read_bytes() for name in design_files} == design_files
    assert b"study.csv" in (archive / "results" / "explorer.html").read_bytes()
    for name in ("explorer.html", "methods.txt"):
        text = (output_directory / "results" / name).read_text("utf-8")
        assert "synthetic data (demo)" in text and "study.csv" not in text


@pytest.fixture(scope="module")
def non_latin_results(tmp_path_factory):
    directory = tmp_path_factory.mktemp("scripts")
    mixes = load_mixes("demo").head(40)
    columns = {
        "粉煤灰": mixes.fly_ash_kg,
        "Density ρ (kg/m³)": np.linspace(2300, 2400, 40),
        "Ωμέγα": mixes.naoh_molarity,
    }
    pd.DataFrame(columns | {"强度": mixes.strength_mpa}).to_csv(directory / "study.csv", index=False)
    arguments = (
        "--data",
        str(directory / "study.csv"),
        "-p",
        "features",
        ",".join(columns),
        "-p",
        "target",
        "强度",
    )
    return build_chapters(directory / "book", "1,5,12", *arguments) / "results"


def run_program(program, *arguments, cwd):
    require_or_skip(shutil.which(program), f"{program} is not on the PATH")
    process = subprocess.run(
        [program, *arguments], cwd=cwd, capture_output=True, encoding="utf-8", errors="replace"
    )
    assert process.returncode == 0, process.stdout[-2000:]
    return process.stdout


@pytest.mark.parametrize(("engine", "label"), [("xelatex", "粉煤灰"), ("pdflatex", "U+7C89")])
@pytest.mark.parametrize("name", ["tables", "manuscript"])
def test_latex_documents_compile(non_latin_results, tmp_path, engine, label, name):
    shutil.unpack_archive(non_latin_results / "manuscript.zip", tmp_path)
    (non_latin_results / "tables.tex").copy_into(tmp_path)
    log = run_program(engine, "-interaction=nonstopmode", f"{name}.tex", cwd=tmp_path)
    text = run_program("pdftotext", f"{name}.pdf", "-", cwd=tmp_path)
    assert label in text and "Density ρ" in text and "Missing character" not in log


def test_word_report_converts_to_pdf(non_latin_results, tmp_path):
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    run_program(
        "soffice",
        profile,
        "--headless",
        "--convert-to",
        "pdf",
        str(non_latin_results / "report.docx"),
        cwd=tmp_path,
    )
    text = run_program("pdftotext", "report.pdf", "-", cwd=tmp_path)
    assert re.search("(?s)Methods.*study.csv.*粉煤灰.*Figure.1.*References.*Appendix", text)


def test_figure_renders_non_latin_glyphs(non_latin_results, tmp_path):
    figure_path = str(non_latin_results / "05_sensitivity_figure10.pdf")
    fonts = run_program("pdffonts", figure_path, cwd=tmp_path)
    assert "粉煤灰" in run_program("pdftotext", figure_path, "-", cwd=tmp_path) and "LastResort" not in fonts
