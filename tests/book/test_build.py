"""`gpc-nb build` on a book of one small chapter: validation, failures, chapter selection and kernels."""

import re
import sys
import time
from contextlib import suppress
from pathlib import Path

import book_helpers
import nbformat
import psutil
import pytest
from book_helpers import CHAPTER_CODE, add_chapters, read_files
from bs4 import BeautifulSoup
from filelock import FileLock

from gpc_nb.book import notebooks

# pytest finds fixtures by their names in the module.
run_build = book_helpers.run_build
stub_renderer = book_helpers.stub_renderer


def test_failed_build_reports_cause_and_preserves_previous_book(run_build):
    run_build()
    original_files = read_files()
    assert "01_data failed. AssertionError: invalid seed" in run_build("-p", "seed", "13", should_fail=True)
    (notebooks.SOURCE_ROOT / "book" / "index.md").write_text("# Front\n\n[gone](nowhere.md)\n")
    assert "nowhere" in run_build(should_fail=True)
    assert read_files() == original_files


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("-p sed 1", "Did you mean 'seed'"),
        ("-p folds 1", "folds = 1"),
        ("--data two.csv", "Too few rows"),
        ("--data absent.xlsx", "no file"),
        ("--data flat.csv", "nothing to predict"),
        ("--chapters 1,7", "no chapter '7'"),
        ("--out .", "is not listed in .gpc-nb-files.json"),
    ],
)
def test_invalid_arguments_fail_before_writing(run_build, fixed_sum, arguments, expected_message):
    fixed_sum.assign(strength_mpa=30).to_csv("flat.csv")
    fixed_sum.head(2).to_csv("two.csv")
    Path("html").mkdir()
    Path("html/index.html").write_text("mine")
    original_files = read_files()
    assert expected_message in run_build(*arguments.split(), should_fail=True)
    assert read_files() == original_files and not Path("_build").exists()


def test_output_conflict_fails_before_execution(run_build):
    Path("_build/results").mkdir(parents=True)
    Path("_build/results/01_data_run.json").write_text("mine")
    assert "is not listed in .gpc-nb-files.json" in run_build("-p", "seed", "13", should_fail=True)


def test_build_rejects_locked_output_directory(run_build, monkeypatch):
    monkeypatch.setattr("gpc_nb.report.output_files.LOCK_TIMEOUT_S", 0)
    with FileLock("_build/.gpc-nb.lock"):
        assert "Another build" in run_build(should_fail=True)


def test_partial_build_retains_other_chapters(run_build, fixed_sum):
    notebook = nbformat.read(notebooks.SOURCE_ROOT / "notebooks" / "01_data.ipynb", 4)
    notebook.cells[0].source = "# Second\n\nSee [the first](01_data.ipynb)."
    notebook.cells[2].source = CHAPTER_CODE.replace("01_data", "02_second")
    nbformat.write(notebook, notebooks.SOURCE_ROOT / "notebooks" / "02_second.ipynb")
    toc = "{format: jb-book, root: index, chapters: [file: 01_data, file: 02_second, file: downloads]}"
    (notebooks.SOURCE_ROOT / "_toc.yml").write_text(toc)
    (notebooks.SOURCE_ROOT / "book" / "index.md").write_text("# Front\n\n```{include} _findings.md\n```\n")

    assert "01_data" not in run_build("--chapters", "2")
    assert "This chapter is skipped" in Path("_build/html/01_data.html").read_text("utf-8")
    (path,) = Path("_build/notebooks").glob("*.ipynb")
    assert "See the first." in path.read_text("utf-8")

    second_chapter_files = {
        path: content for path, content in read_files("_build/results").items() if "02_" in path.name
    }
    fixed_sum.drop(columns="source").to_csv("study.csv")
    output = run_build("--chapters", "01", "--data", "study.csv")
    assert "02_second" not in output and "ran on other data: 02" in output
    assert (
        len(second_chapter_files) == 2
        and read_files("_build/results").items() >= second_chapter_files.items()
    )
    assert "The mean is" in Path("_build/html/02_second.html").read_text("utf-8")
    front_page_text = BeautifulSoup(Path("_build/html/index.html").read_bytes(), "html.parser").get_text()
    assert "ran on the data in study.csv." in front_page_text and front_page_text.count("The mean is") == 1
    assert "synthetic" not in Path("_build/results/methods.txt").read_text("utf-8")


def test_unchanged_build_restores_site_without_rendering(run_build, monkeypatch):
    run_build()
    original_files = read_files("_build/html") | read_files("_build/results")
    with monkeypatch.context() as patch:
        patch.setattr("gpc_nb.book.rendering.Renderer.render_site", lambda _: pytest.fail("rendered again"))
        run_build()
    assert read_files("_build/html") | read_files("_build/results") == original_files
    (notebooks.SOURCE_ROOT / "book" / "index.md").write_text("# Edited front page\n")
    run_build()
    assert "Edited front page" in Path("_build/html/index.html").read_text("utf-8")


def test_build_reports_progress_of_long_chapter(run_build, stub_renderer, monkeypatch):
    monkeypatch.setattr("gpc_nb.book.execution.PROGRESS_INTERVAL_S", 0.2)
    path = notebooks.SOURCE_ROOT / "notebooks" / "01_data.ipynb"
    notebook = nbformat.read(path, 4)
    notebook.cells[2].source += """
import time
from gpc_nb.progress import create_progress_bar
for _ in create_progress_bar("Fitting", range(20)):
    time.sleep(0.1)"""
    nbformat.write(notebook, path)
    assert re.search(r"01_data: Fitting: +\d+%.* elapsed, [\d:]+ remaining", run_build())


def test_kernels_are_isolated_and_display_plots(run_build, stub_renderer):
    chapter = notebooks.SOURCE_ROOT / "notebooks" / "01_data.ipynb"
    mutation_code = (
        "import pandas, pylab; assert not hasattr(pandas, 'seen'); pandas.seen = pylab.plot([0, 1])"
    )
    chapter.write_text(chapter.read_text().replace("assert seed != 13,", f"{mutation_code};"))
    add_chapters("02_more")
    run_build()
    assert "image/png" in Path("_build/html/02_more.html").read_text()


def test_killed_build_stops_kernels_and_next_build_deletes_staging_directory(run_build, stub_renderer):
    run_build()
    original_files = read_files("_build/html")
    chapter = notebooks.SOURCE_ROOT / "notebooks" / "01_data.ipynb"
    chapter.write_text(
        (original_source := chapter.read_text()).replace("assert seed != 13,", "import time; time.sleep(60),")
    )
    setup_code = (
        "import pathlib; from gpc_nb.book import notebooks; "
        f"notebooks.SOURCE_ROOT = pathlib.Path({str(notebooks.SOURCE_ROOT)!r})"
    )
    build_process = psutil.Popen(
        [sys.executable, "-c", f"{setup_code}; from gpc_nb.cli import main; main(['build'])"]
    )
    while build_process.poll() is None and not list(
        Path("_build").glob(".gpc-nb-*/stage/runs/01*/results/*.csv")
    ):
        time.sleep(0.1)
    children = build_process.children(recursive=True)
    assert children
    build_process.kill()
    build_process.wait()
    for child in children:
        with suppress(psutil.NoSuchProcess):
            for _ in range(100):
                time.sleep(0.1 * (child.status() != psutil.STATUS_ZOMBIE))
            assert child.status() == psutil.STATUS_ZOMBIE
    assert read_files("_build/html") == original_files
    chapter.write_text(original_source)
    run_build()
    assert not list(Path("_build").glob(".gpc-nb-*/"))
