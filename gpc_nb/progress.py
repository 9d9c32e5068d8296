"""Progress bars for long-running cells."""

import os
import sys
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

#: A training loop calls this with the fraction of its steps that it has completed.
PROGRESS_CALLBACK: ContextVar[Callable[[float], None]] = ContextVar("callback", default=lambda fraction: None)
#: A build sets this environment variable to a file from which it reads its kernel's progress.
PROGRESS_FILE_VARIABLE = "GPC_NB_PROGRESS_FILE"


@dataclass(frozen=True)
class ProgressFile:
    """A stream whose file holds only the latest state of a progress bar."""

    path: Path

    def write(self, text: str) -> None:
        """Replace the content of the file."""
        self.path.write_text(text.strip(), encoding="utf-8")


def create_progress_bar(description: str, iterable: Iterable | None = None, total: int | None = None) -> tqdm:
    """Return a bar that appears after one second, estimates the remaining time, and is erased at the end."""
    path = os.environ.get(PROGRESS_FILE_VARIABLE)
    # JupyterLab shows stderr as an error, and keeps its red background after the bar is erased.
    stream = sys.stdout if "ipykernel" in sys.modules else sys.stderr
    return tqdm(
        iterable,
        description,
        total,
        leave=False,
        file=ProgressFile(Path(path)) if path else stream,
        delay=1,
        miniters=0,
        smoothing=0,
        bar_format="{l_bar}{bar:10}| {elapsed} elapsed, {remaining} remaining",
        disable=not path and "TQDM_DISABLE" in os.environ,
    )
