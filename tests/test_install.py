import platform
import subprocess
import tomllib
from pathlib import Path

import pytest
from conftest import ROOT
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import install

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (((3, 9), "Linux", "x86_64"), "3.14 or later, not 3.9"),
        (((3, 13), "Linux", "x86_64"), "3.14 or later, not 3.13"),
        (((3, 14), "Darwin", "x86_64"), "Darwin on x86_64"),
    ],
)
def test_platform_error_names_unsupported_python_or_platform(arguments, expected_message):
    assert expected_message in install.get_platform_error(*arguments)


@pytest.mark.parametrize("version", [(3, 14), (3, 15), (3, 16), (4, 0)])
def test_platform_error_has_no_upper_python_limit(version):
    assert install.get_platform_error(version, "Darwin", "arm64") == ""


def test_min_python_matches_requires_python():
    assert PROJECT["requires-python"] == ">={}.{}".format(*install.MIN_PYTHON)


def test_constraints_pin_every_requirement_within_its_range():
    lines = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
    pins = dict(line.split()[0].split("==") for line in lines if not line.startswith("#"))
    for requirements in [PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()]:
        for requirement in map(Requirement, requirements):
            if requirement.name != PROJECT["name"]:
                assert pins[canonicalize_name(requirement.name)] in requirement.specifier, requirement


@pytest.mark.parametrize(
    "setting", ["global.index-url='x'", ":env:.extra-index-url='x'", "install.no-index='1'"]
)
def test_should_use_cpu_index_false_with_configured_source(setting):
    assert not install.should_use_cpu_index("Linux", setting)
    assert install.should_use_cpu_index("Linux", "global.timeout='60'")


class FakePip:
    """Record each command, and fail those for which `should_fail` is true."""

    def __init__(self):
        self.commands = []
        self.should_fail = lambda command: False

    def run_python(self, *arguments):
        command = " ".join(arguments)
        self.commands.append(command)
        return subprocess.CompletedProcess(arguments, int(self.should_fail(command)), "", "line 1\nline 2\n")


@pytest.fixture
def pip(tmp_path, monkeypatch):
    fake_pip = FakePip()
    for name in ("pyproject.toml", "constraints.txt"):
        (ROOT / name).copy_into(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(install, "create_venv", lambda: Path(".venv").mkdir(exist_ok=True))
    monkeypatch.setattr(install, "run_python", fake_pip.run_python)
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    return fake_pip


def test_install_compile_failure_names_remedy_before_large_downloads(pip):
    pip.should_fail = lambda command: "--dry-run" not in command
    with pytest.raises(SystemExit) as exit_info:
        install.install_extra("lab")
    (message,) = exit_info.value.code.splitlines()
    assert "C compiler" in message
    assert "apt install gcc" in message
    assert all(command.endswith("clevercsv") for command in pip.commands)
    assert Path(".venv/clevercsv.log").read_text() == "line 1\nline 2\n"


def test_install_download_failure_shows_only_pip_error(pip):
    pip.should_fail = lambda command: True
    with pytest.raises(SystemExit) as exit_info:
        install.install_extra("lab")
    assert exit_info.value.code == "line 1\nline 2"


def test_install_without_catboost_wheel_fails_only_for_bench(pip):
    pip.should_fail = lambda command: "catboost" in command
    install.install_extra("lab")
    with pytest.raises(SystemExit, match="CatBoost"):
        install.install_extra("bench")


def test_install_continues_without_cpu_index(pip, capsys):
    pip.should_fail = lambda command: install.CPU_TORCH_INDEX in command
    install.install_extra("lab")
    assert pip.commands[-1].endswith("--editable .[lab]")
    assert "CUDA build" in capsys.readouterr().out


def test_install_repeats_only_after_failure_or_changed_requirements(pip):
    def count_project_installs():
        return sum("--editable" in command for command in pip.commands)

    pip.should_fail = lambda command: "--editable" in command
    with pytest.raises(SystemExit):
        install.install_extra("lab")
    pip.should_fail = lambda command: False
    install.install_extra("lab")
    install.install_extra("lab")
    assert count_project_installs() == 2

    Path("constraints.txt").write_text("numpy==99")
    install.install_extra("lab")
    assert count_project_installs() == 3
