"""Run Jupyter Book in a subprocess, which imports its libraries while the chapters are still running."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Self

from gpc_nb.errors import BuildError
from gpc_nb.startup import TUNE_IMPORTS

#: `input` blocks until `render_site`. If the parent exits, it raises EOFError and ends the subprocess.
RENDER_SCRIPT = f"""
{TUNE_IMPORTS}
import myst_nb.sphinx_ext, sphinx.builders.html, sphinx_book_theme, sphinxcontrib.bibtex
import gpc_nb.loading, gpc_nb.models.anfis, sklearn.tree  # for the page on the API
from jupyter_book.cli.main import main
input()
main(["build", "site", "--warningiserror", "--quiet"])
"""


class Renderer:
    """Renders `staging_directory/site` to `staging_directory/html`."""

    def __init__(self, staging_directory: Path) -> None:
        self.staging_directory = staging_directory
        self.process = subprocess.Popen(
            [sys.executable, "-c", RENDER_SCRIPT],
            cwd=staging_directory,
            env=os.environ | {"PYTHONUTF8": "1", "NO_COLOR": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self.process:
            self.process.kill()

    def render_site(self) -> None:
        """Render the pages. All their sources must have been written."""
        _, stderr = self.process.communicate("\n")
        if self.process.returncode:
            stderr_lines = stderr.strip().splitlines()
            sphinx_errors = [line for line in stderr_lines if line.startswith("sphinx.errors.")]
            raise BuildError("Rendering failed. " + "\n".join(sphinx_errors or stderr_lines[-15:]))
        (self.staging_directory / "site" / "_build" / "html").replace(self.staging_directory / "html")
