"""The files in an output directory: the manifest, users' edits, archiving, rollback and migration."""

import errno
import itertools
import json
import shutil
import subprocess
from pathlib import Path

import book_helpers
import nbformat
import pandas as pd
import pytest
from book_helpers import add_chapters, read_files
from conftest import ROOT

from gpc_nb import Chapter
from gpc_nb.book.installation import install_book
from gpc_nb.data.schema import ANFIS_INPUTS
from gpc_nb.report.manifest import MANIFEST_NAME, read_manifest

# pytest finds fixtures by their names in the module.
run_build = book_helpers.run_build
stub_renderer = book_helpers.stub_renderer


def read_book(directory):
    """Return the content of a book's files by relative path."""
    paths = [
        path for part in ("html", "notebooks", "results") for path in Path(directory, part).rglob("[!.]*.*")
    ]
    return {path.relative_to(directory): path.read_bytes() for path in paths}


def run_standalone_chapter(output_directory, mixes):
    page = Chapter("01_data", output_directory, mixes)
    page.save_table(mixes, "", "Rows.", by_row=True)
    page.write_run_record("", "", rows=mixes, settings={"seed": 0})


def create_staged_book(directory, text, names="ab"):
    (directory / "html").mkdir(parents=True)
    for name in names:
        (directory / "html" / name).write_text(text)
    return directory


def install_staged_book(staging_directory, output_directory):
    return install_book(read_manifest(output_directory), staging_directory, {}, {}, [])


def test_build_preserves_user_files_and_reloads_changed_data(run_build, stub_renderer, fixed_sum):
    table = fixed_sum[ANFIS_INPUTS].assign(Result=[30, 32] * 105)
    table.to_csv("mixes.csv", index=False)
    for name in ("notebooks/mine.ipynb", "results/mine.csv", "html/mine.html", ".gitignore"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("mine")
    user_files = read_files()
    arguments = "--data", "mixes.csv", "--out", ".", "-p", "columns", '{"Result": "strength_mpa"}'
    run_build(*arguments)
    assert read_files().items() >= user_files.items()
    assert "The mean is 31." in Path("html/01_data.html").read_text("utf-8")
    cells = nbformat.read("notebooks/01_data.ipynb", 4).cells
    assert ["mixes.csv" in cell.source for cell in cells] == [False, True, False]

    Path("notebooks/01_data.ipynb").write_text("edited")
    table.assign(Result=table.Result + 10).to_csv("mixes.csv", index=False)
    assert "01_data.edited-1.ipynb" in run_build(*arguments)
    assert Path("notebooks/01_data.edited-1.ipynb").read_text() == "edited"
    assert "The mean is 41." in Path("html/01_data.html").read_text("utf-8")


def test_standalone_chapter_preserves_user_files_and_writes_gitignore(tmp_path, demo):
    def run_chapter():
        page = Chapter("01_data", tmp_path, demo)
        page.delete_outputs("repeats")
        page.save_table(demo, "", "Rows.", by_row=True)
        page.write_run_record("", "", rows=demo, settings={})

    for name in ("01_data.csv", "01_data_repeats.csv", "mine.csv", ".gitignore"):
        (tmp_path / name).write_text("mine")
    run_chapter()
    run_chapter()
    (tmp_path / "01_data.csv").write_text("changed")
    run_chapter()
    edited_files = {path.name: path.read_text() for path in tmp_path.glob("*.edited-*")}
    assert edited_files == {
        "01_data.edited-1.csv": "mine",
        "01_data_repeats.edited-1.csv": "mine",
        "01_data.edited-2.csv": "changed",
    }
    status = subprocess.run(
        "git init -q && git status -s", shell=True, cwd=tmp_path, capture_output=True, text=True
    )
    assert status.stdout.split() == ["??", ".gitignore", "??", "mine.csv"]


def test_build_archives_other_data_and_replaces_corrected_data(run_build, stub_renderer, fixed_sum):
    table = fixed_sum[ANFIS_INPUTS].assign(strength_mpa=[30, 32] * 105)
    for directory, offset in (("first", 0), ("second", 20)):
        Path(directory).mkdir()
        table.assign(strength_mpa=table.strength_mpa + offset).to_csv(f"{directory}/mixes.csv", index=False)
    run_build("--data", "first/mixes.csv")
    table.head(100).to_csv("first/mixes.csv", index=False)
    assert "earlier version of mixes.csv" in run_build("--data", "first/mixes.csv")
    assert not Path("_build/previous").exists()

    first_book = read_book("_build")
    assert str(Path("previous/mixes-csv-1")) in run_build("--data", "second/mixes.csv")
    assert read_book("_build/previous/mixes-csv-1") == first_book
    assert "The mean is 51." in Path("_build/html/01_data.html").read_text("utf-8")
    (version,) = read_manifest(Path("_build/previous/mixes-csv-1")).files["results/01_data.csv"]
    assert version.chapter == "01_data" and version.data["data"]["name"] == "mixes.csv"


def test_build_and_standalone_chapter_use_one_manifest(run_build, stub_renderer, demo):
    run_standalone_chapter("_build/results", demo.head(5))
    assert "kept" not in run_build()
    assert list(Path("_build").rglob(MANIFEST_NAME)) == [Path("_build", MANIFEST_NAME)]
    built_table = Path("_build/results/01_data.csv").read_bytes()

    run_standalone_chapter("_build/results", pd.DataFrame({"strength_mpa": [1, 2, 3]}))
    assert Path("_build/previous/demo-1/results/01_data.csv").read_bytes() == built_table
    assert "a DataFrame are kept" in run_build()
    assert len(pd.read_csv("_build/previous/a-DataFrame-1/results/01_data.csv")) == 3
    assert not list(Path("_build").rglob("*.edited-*"))


def test_standalone_chapter_archives_results_of_other_trial_mixes(tmp_path, demo):
    for offset in (1, 2, 2):
        trials = pd.DataFrame({"strength_mpa": [offset]})
        page = Chapter("11_design", tmp_path, demo, other_data={"trial_mixes": trials})
        page.save_table(trials, f"part{offset}", "Rows.")
        page.write_run_record("", "", rows=demo, settings={})
    names = ["11_design_part1.csv", "11_design_run.json"]
    assert sorted(path.name for path in tmp_path.glob("previous/*/11*")) == names
    assert sorted(path.name for path in tmp_path.glob("11*")) == ["11_design_part2.csv", "11_design_run.json"]


@pytest.mark.parametrize("write_count", range(4))
def test_standalone_chapter_preserves_previous_results_on_full_disk(tmp_path, demo, monkeypatch, write_count):
    run_standalone_chapter(tmp_path, demo)
    earlier_table = (tmp_path / "01_data.csv").read_bytes()
    write_text = Path.write_text
    counter = itertools.count()

    def write_until_full(path, text, **options):
        if next(counter) >= write_count:
            write_text(path, text[:1])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_text(path, text, **options)

    other_mixes = pd.DataFrame({"strength_mpa": [1, 2, 3]})
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Path, "write_text", write_until_full)
        run_standalone_chapter(tmp_path, other_mixes)
    run_standalone_chapter(tmp_path, other_mixes)
    assert (tmp_path / "previous/demo-1/01_data.csv").read_bytes() == earlier_table


@pytest.mark.parametrize("move_count", range(1, 5))
def test_interrupted_installation_restores_previous_book(tmp_path, monkeypatch, move_count):
    (output_directory := tmp_path / "out").mkdir()
    install_staged_book(create_staged_book(tmp_path / "first", "old"), output_directory)
    original_files = read_files(output_directory / "html")
    replace = Path.replace
    counter = itertools.count()

    def replace_until_interrupt(source, target):
        if next(counter) == move_count:
            raise KeyboardInterrupt
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_until_interrupt)
    with pytest.raises(KeyboardInterrupt):
        install_staged_book(create_staged_book(tmp_path / "second", "new"), output_directory)
    assert read_files(output_directory / "html") == original_files
    assert install_staged_book(create_staged_book(tmp_path / "third", "new", "a"), output_directory) == []
    assert {path.name: path.read_text() for path in (output_directory / "html").glob("[ab]*")} == {"a": "new"}


@pytest.mark.parametrize("release", ["first", "second"])
def test_output_directory_of_earlier_release_is_migrated(run_build, stub_renderer, fixed_sum, release):
    """Each fixture holds a build and a standalone run of a one-table chapter, as that release wrote them."""
    shutil.unpack_archive(ROOT / "tests" / "book" / "fixtures" / f"{release}_release.zip")
    old_book = read_book("book")
    add_chapters("02_more")
    assert "kept" not in run_build("--out", "book", "--chapters", "2")
    assert json.loads(Path("book", MANIFEST_NAME).read_bytes())["format"] == 2
    assert "Three rows." in Path("book/html/01_data.html").read_text("utf-8")
    assert Path("book/html/results/01_data.csv").read_bytes() == old_book[Path("results/01_data.csv")]

    other_mixes = fixed_sum.drop(columns="source")
    other_mixes.attrs = {}
    old_table = Path("lone/01_data.csv").read_bytes()
    run_standalone_chapter("lone", other_mixes)
    (archived_path,) = Path("lone").glob("previous/*/01_data.csv")
    assert archived_path.read_bytes() == old_table
    assert list(Path("lone").glob(".gpc-nb*.json")) == [Path("lone", MANIFEST_NAME)]
