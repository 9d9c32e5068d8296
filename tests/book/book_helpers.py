"""Fixtures and helpers for tests that build a book of one small chapter."""

import shutil
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
from click.testing import CliRunner
from conftest import ROOT
from nbformat.v4 import new_code_cell, new_markdown_cell

from gpc_nb.book import notebooks
from gpc_nb.cli import main

CHAPTER_CODE = """from gpc_nb import Chapter, load_mixes
mixes = load_mixes(data, columns)
page = Chapter("01_data", output_dir, mixes)
page.show_table(mixes.reset_index(), "", "Rows.", by_row=True)
assert seed != 13, "invalid seed"
answer = f"The mean is {mixes.strength_mpa.mean():.0f}."
page.write_run_record(answer, "Nothing.", rows=mixes, settings={"seed": seed})"""


PARAMETERS_CODE = (
    'data = "demo"  # a\ncolumns = None  # b\nseed = 0  # c\nfolds = 2  # d\noutput_dir = "results"  # e'
)


@pytest.fixture
def run_build(tmp_path, monkeypatch):
    """Create the sources of a one-chapter book, and return a function that runs `gpc-nb build` on them."""
    root = tmp_path / "sources"
    for directory in (root / "notebooks", root / "book", tmp_path / "work"):
        directory.mkdir(parents=True)
    notebook = nbformat.read(ROOT / "notebooks" / "01_data.ipynb", 4)
    parameters = new_code_cell(PARAMETERS_CODE, metadata={"tags": ["parameters"]})
    notebook.cells = [new_markdown_cell("# Data"), parameters, new_code_cell(CHAPTER_CODE)]
    nbformat.write(notebook, root / "notebooks" / "01_data.ipynb")
    (root / "book" / "index.md").write_text("# Front\n")
    (root / "book" / "own-data.md").write_text("---\norphan: true\n---\n# Your own data\n")
    (root / "_toc.yml").write_text(
        "{format: jb-book, root: index, chapters: [file: 01_data, file: downloads]}"
    )
    shutil.copy(ROOT / "_config.yml", root)
    shutil.copy(ROOT / "book" / "references.bib", root / "book")
    monkeypatch.setattr(notebooks, "SOURCE_ROOT", root)
    monkeypatch.setattr("gpc_nb.book.build.SOURCE_ROOT", root)
    monkeypatch.chdir(tmp_path / "work")

    def run_build(*arguments, should_fail=False):
        result = CliRunner().invoke(main, ["build", *arguments], catch_exceptions=False)
        assert bool(result.exit_code) == should_fail, result.output
        return result.output

    return run_build


@pytest.fixture
def stub_renderer(monkeypatch, tmp_path):
    """Copy each page's source to its `.html` path, for tests whose subject is not Sphinx."""

    def copy_pages(staging_directory):
        (staging_directory / "html").mkdir()
        for path in (staging_directory / "site").glob("[!_]*"):
            path.copy(staging_directory / "html" / f"{path.stem}.html")

    def create_renderer(staging_directory):
        return nullcontext(SimpleNamespace(render_site=partial(copy_pages, staging_directory)))

    monkeypatch.setenv("GPC_NB_CACHE", str(tmp_path / "cache"))  # no other test may restore these pages
    monkeypatch.setattr("gpc_nb.book.build.Renderer", create_renderer)


def add_chapters(*names):
    """Add a copy of chapter `01_data` under each of `names` to the sources and the table of contents."""
    directory = notebooks.SOURCE_ROOT / "notebooks"
    toc = notebooks.SOURCE_ROOT / "_toc.yml"
    for name in names:
        (directory / f"{name}.ipynb").write_text(
            (directory / "01_data.ipynb").read_text().replace("01_data", name)
        )
        toc.write_text(toc.read_text().replace("file: downloads", f"file: {name}, file: downloads"))


def read_files(directory="."):
    return {
        path: path.read_bytes()
        for path in Path(directory).rglob("*")
        if path.is_file() and path.suffix != ".lock"
    }
