import gc
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from functools import cache
from pathlib import Path

import nbformat
import pytest
import yaml
from hypothesis import settings
from playwright.sync_api import sync_playwright

import gpc_nb  # its names load on first use, so pytest's controller process imports no model library

ROOT = Path(__file__).parents[1]
SHORT_PARAMETERS = (
    "{iterations: 150, folds: 3, repeats: 1, runs: 6, seeds: 2, replays: 2, "
    "most_rows: 100, max_validation_rows: 100}"
)

# Two workers and their kernels already use every core, and idle BLAS threads would busy-wait.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Warnings are errors in subprocesses too: kernels, Sphinx and the installed commands.
os.environ["PYTHONWARNINGS"] = "error"
# scikit-learn resets the warning filters for each tree, so each thread of a worker needs its own filters.
os.environ["PYTHON_CONTEXT_AWARE_WARNINGS"] = "1"
os.environ["PYTHON_THREAD_INHERIT_CONTEXT"] = "1"
gc.set_threshold(200_000)
settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def temporary_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GPC_NB_CACHE", str(tmp_path_factory.mktemp("cache")))
        if "GPC_NB_DATA" in os.environ:
            patch.setenv("GPC_NB_DATA", str(Path(os.environ["GPC_NB_DATA"]).resolve()))
        yield


def read_code_cells(chapter):
    cells = nbformat.read(ROOT / "notebooks" / f"{chapter}.ipynb", 4).cells
    return [cell for cell in cells if cell.cell_type == "code"]


def run_cells(name, output_directory, repeat_count=1, **parameters):
    """Run each cell of chapter `name` `times` times with `SHORT_PARAMETERS`, and return its variables."""
    namespace = {}
    overrides = yaml.safe_load(SHORT_PARAMETERS) | parameters | {"output_dir": str(output_directory)}
    for cell in read_code_cells(name):
        for _ in range(repeat_count):
            exec(cell.source, namespace)
        if "parameters" in cell.metadata.get("tags", []):
            namespace |= {key: value for key, value in overrides.items() if key in namespace}
    return namespace


@pytest.fixture
def disable_figure_rendering(monkeypatch):
    """Create figures without rendering them, which takes most of a short chapter's run time."""
    monkeypatch.setattr(gpc_nb.Chapter, "show_figure", lambda *_, **__: None)


def shorten_training(monkeypatch):
    """Give `StrengthModel` few trees and optimiser steps, for tests that do not measure its accuracy."""
    from gpc_nb.strength import ensemble

    monkeypatch.setitem(ensemble.BOOSTING_HYPERPARAMETERS, "eta", 0.5)
    monkeypatch.setattr(ensemble, "BOOSTING_ROUND_COUNT", 30)
    monkeypatch.setattr(ensemble, "EXTRA_TREE_COUNT", 8)
    monkeypatch.setattr(ensemble, "GAUSSIAN_PROCESS_STEP_COUNT", 4)


@pytest.fixture
def short_training(monkeypatch):
    shorten_training(monkeypatch)


def load_rule_cells(chapter):
    """Return a chapter's parameters and imports, and the functions of its cells that are tagged `rule`."""
    parameters, imports, *other_cells = read_code_cells(chapter)
    namespace = {}
    for cell in [
        parameters,
        imports,
        *(cell for cell in other_cells if "rule" in cell.metadata.get("tags", [])),
    ]:
        exec(cell.source, namespace)
    return namespace


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep the tests that share a built book on one worker, and those that share a fitted model together."""
    for item in items:
        if "run_installed_command" in item.fixturenames or "site" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("installed"))
        elif not item.get_closest_marker("xdist_group") and not item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


def require_or_skip(is_available, reason):
    """Unless `is_available`, skip the test, or fail it if `GPC_NB_NO_SKIP` is set, as it is in CI."""
    if not is_available:
        (pytest.fail if os.environ.get("GPC_NB_NO_SKIP") else pytest.skip)(reason)


def get_third_party_directory(name):
    directory = Path(os.environ.get("GPC_NB_DATA", "absent")).resolve() / name
    require_or_skip(
        directory.is_dir(), f"third-party data: set GPC_NB_DATA to a directory that contains {name}/"
    )
    return directory


@pytest.fixture(scope="session")
def anfis_reference():
    return get_third_party_directory("anfis")


@pytest.fixture(scope="session")
def literature_directory():
    return get_third_party_directory("literature")


@pytest.fixture
def literature(literature_directory):
    return load_cached_mixes("literature").copy()


@cache
def load_cached_mixes(name):
    return gpc_nb.load_mixes(name)


@pytest.fixture
def demo():
    return load_cached_mixes("demo").copy()


@pytest.fixture
def heat_cured(demo):
    return demo[demo.source == "synthetic A"].drop(columns="slump_mm")


@pytest.fixture
def fixed_sum(demo):
    return demo[demo.source == "synthetic B"].drop(columns="slump_mm")


@pytest.fixture(scope="session")
def run_installed_command(tmp_path_factory):
    """Run commands from the installed wheel, outside the checkout, with an unrelated `python3` kernelspec."""
    home = tmp_path_factory.mktemp("user") / "Béton à l'étude"
    # A copy of conda's interpreter would not find conda's shared libraries.
    venv.create(home / "env", symlinks=os.name != "nt")
    scripts_directory = Path(sysconfig.get_path("scripts", "venv", {"base": home / "env"}))
    site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": home / "env"}))
    python_command = [sys.executable, "-m"]
    subprocess.run([*python_command, "build", "--no-isolation", "--outdir", home, ROOT], check=True)
    wheel = next(home.glob("*.whl"))
    subprocess.run(
        [*python_command, "pip", "--python", home / "env", "install", "--no-deps", wheel], check=True
    )
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    (kernel_directory := home / "jupyter" / "kernels" / "python3").mkdir(parents=True)
    (kernel_directory / "kernel.json").write_text(
        '{"argv": ["no-such-python"], "language": "python", "display_name": ""}'
    )
    (home / "short.yml").write_text(SHORT_PARAMETERS)
    search_path = os.pathsep.join([str(scripts_directory), sysconfig.get_path("scripts"), os.environ["PATH"]])

    def run_installed_command(program, *arguments):
        environment = os.environ | {"PATH": search_path}
        if program == "gpc-nb":
            arguments = [*arguments, "-f", "short.yml"]
            environment["JUPYTER_PATH"] = str(home / "jupyter")
        command = [shutil.which(program, path=search_path), *arguments]
        result = subprocess.run(command, cwd=home, env=environment, capture_output=True, encoding="utf-8")
        assert result.returncode == 0, result.stderr[-3000:]
        return result.stdout

    run_installed_command.home = home
    return run_installed_command


def read_documented_commands(page):
    """Return the commands in a page's bash and python blocks."""
    blocks = re.findall(r"```(bash|python)\n(.*?)```", (ROOT / "book" / page).read_text("utf-8"), re.DOTALL)
    return [
        command
        for language, text in blocks
        for command in (
            map(shlex.split, text.splitlines()) if language == "bash" else [["python", "-c", text]]
        )
    ]


@pytest.fixture(scope="session")
def demo_book(run_installed_command):
    for command in read_documented_commands("running.md"):
        run_installed_command(*command)
    return run_installed_command.home / "_build"


@pytest.fixture(scope="session")
def browser():
    require_or_skip(chromium := shutil.which("chromium"), "Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def write_csv(tmp_path):
    def write_csv(text):
        """Write `text` as a CSV file, with `|` between its rows."""
        (path := tmp_path / "lab.csv").write_text(text.replace("|", "\n") + "\n", encoding="utf-8")
        return path

    return write_csv
