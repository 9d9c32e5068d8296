"""Install the project and one of its extras into `.venv`. The Makefile runs this script.

It uses only the standard library and Python 3.8 syntax, so that an unsupported Python prints a message.
"""

import platform
import subprocess
import sys
import venv
from pathlib import Path

MIN_PYTHON = (3, 14)
#: The platforms for which PyTorch publishes wheels.
PLATFORMS = {
    ("Linux", "x86_64"): "Linux on x86-64",
    ("Linux", "aarch64"): "Linux on ARM",
    ("Darwin", "arm64"): "macOS on Apple silicon",
    ("Windows", "AMD64"): "Windows on x86-64",
}
#: How to install a C compiler and Python's headers, by operating system.
COMPILER_REMEDIES = {
    "Linux": "install gcc and Python's headers (on Debian or Ubuntu: apt install gcc libc6-dev python3-dev)",
    "Darwin": "run xcode-select --install",
    "Windows": "install the Microsoft C++ Build Tools",
}
#: On Linux, the default index has only PyTorch's CUDA build, which is several gigabytes.
CPU_TORCH_INDEX = "https://download.pytorch.org/whl/cpu"
#: pip options that set the package source. If any is configured, no other host is contacted.
SOURCE_OPTIONS = ("index-url", "no-index", "find-links")
VENV_PYTHON = Path(".venv", "Scripts/python.exe" if platform.system() == "Windows" else "bin/python")
PIP_INSTALL = ("-m", "pip", "install", "--quiet", "--constraint", "constraints.txt")


def get_platform_error(version: tuple, system: str, machine: str) -> str:
    """Return the reason why this Python `version` or platform is unsupported, or "" if it is supported."""
    if version < MIN_PYTHON:
        min_version = ".".join(map(str, MIN_PYTHON))
        return (
            f"gpc-nb needs Python {min_version} or later, not {version[0]}.{version[1]}. "
            f"Install one, and run: make PYTHON=python{min_version} book"
        )
    if (system, machine) not in PLATFORMS:
        return (
            f"PyTorch has no wheel for {system} on {machine}. gpc-nb needs: {', '.join(PLATFORMS.values())}."
        )
    return ""


def should_use_cpu_index(system: str, pip_config: str) -> bool:
    """Return whether to install PyTorch from `CPU_TORCH_INDEX`, given the output of `pip config list`."""
    return system == "Linux" and not any(f"{name}=" in pip_config for name in SOURCE_OPTIONS)


def run_python(*arguments: str) -> subprocess.CompletedProcess:
    """Run the virtual environment's Python, and capture its output."""
    return subprocess.run([VENV_PYTHON, *arguments], capture_output=True, text=True, errors="replace")


def run_pip_install(*arguments: str) -> None:
    """Run `pip install` with the pinned versions. On failure, exit with pip's error output."""
    result = run_python(*PIP_INSTALL, *arguments)
    if result.returncode:
        sys.exit(result.stderr.strip())


def create_venv() -> None:
    """Create `.venv`, unless it exists with pip and this Python's minor version."""
    if VENV_PYTHON.exists():
        venv_version = run_python("-c", "import pip, sys; print(sys.version_info[:2])").stdout.strip()
        if venv_version == str(sys.version_info[:2]):
            return
    venv.create(".venv", clear=True, with_pip=True, symlinks=platform.system() != "Windows")


def install_clevercsv() -> None:
    """Install the one dependency that may need a C compiler. If it cannot be compiled, name the remedy."""
    result = run_python(*PIP_INSTALL, "--no-deps", "clevercsv")
    if not result.returncode:
        return
    # A dry run downloads but does not compile, so it fails only for another cause, such as the network.
    run_pip_install("--dry-run", "--no-deps", "clevercsv")
    log_path = Path(".venv", "clevercsv.log")
    log_path.write_text(result.stderr, encoding="utf-8")
    sys.exit(
        f"clevercsv has no wheel for Python {platform.python_version()} and needs a C compiler: "
        f"{COMPILER_REMEDIES[platform.system()]}, or run make PYTHON=python3.14. Build log: {log_path}"
    )


def install_catboost() -> None:
    """Install CatBoost from a wheel, because its source distribution needs a large C++ toolchain."""
    if run_python(*PIP_INSTALL, "--no-deps", "--only-binary", "catboost", "catboost").returncode:
        sys.exit(
            f"The benchmarks need CatBoost, and pip found no wheel for Python {platform.python_version()}. "
            "Run: make PYTHON=python3.14 bench"
        )


def install_extra(extra: str) -> None:
    """Install the project with `extra`, unless it was installed from the current requirements."""
    if error := get_platform_error(sys.version_info[:2], platform.system(), platform.machine()):
        sys.exit(error)
    create_venv()
    stamp_path = Path(".venv", f".with-{extra}")
    requirements = Path("pyproject.toml").read_bytes() + Path("constraints.txt").read_bytes()
    if stamp_path.exists() and stamp_path.read_bytes() == requirements:
        return

    print(f"Installing gpc-nb[{extra}] into .venv. The first install takes a few minutes.", flush=True)
    install_clevercsv()  # first, so that a missing compiler is reported before the large downloads
    if extra == "bench":
        install_catboost()
    if should_use_cpu_index(platform.system(), run_python("-m", "pip", "config", "list").stdout):
        cpu_install = run_python(*PIP_INSTALL, "--no-deps", "--index-url", CPU_TORCH_INDEX, "torch")
        if cpu_install.returncode:
            print(f"{CPU_TORCH_INDEX} is unavailable. Installing PyTorch's larger CUDA build.", flush=True)
    run_pip_install("--editable", f".[{extra}]")
    stamp_path.write_bytes(requirements)


if __name__ == "__main__":
    install_extra(sys.argv[1])
