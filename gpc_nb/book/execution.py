"""Execute chapters concurrently through papermill, each in a new kernel of the current Python environment."""

import logging
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import closing
from contextvars import Context
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import joblib
import nbformat
import papermill
from jupyter_client.asynchronous import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import ensure_event_loop, run_sync

from gpc_nb.book.notebooks import ChapterSource, insert_parameters
from gpc_nb.cache import PACKAGE_HASH, compute_package_hash, load_or_compute
from gpc_nb.data.dataset import DataIds, get_data_id
from gpc_nb.errors import BuildError, UnsupportedDataError
from gpc_nb.parameters import DATA_PARAMETERS
from gpc_nb.progress import PROGRESS_FILE_VARIABLE
from gpc_nb.startup import TUNE_IMPORTS

#: With two chapters at a time, one can use the cores while the other starts up or renders figures.
MAX_CONCURRENT_CHAPTERS = 2
#: If no chapter ends for this long, the build reports the progress of those that are running.
PROGRESS_INTERVAL_S = 60.0

# A failure is reported once, as a BuildError. papermill would also log each kernel that is then killed.
logging.getLogger("papermill").addHandler(logging.NullHandler())


class KernelManager(AsyncKernelManager):
    """Starts a kernel in `working_directory`, ignoring the user's kernel specs and IPython configuration."""

    def __init__(self, working_directory: Path) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        self.working_directory = working_directory
        self.progress_path = working_directory / "progress.txt"
        self.clients: list[AsyncKernelClient] = []
        self.is_killed = False

    def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
        """Return the command that starts the kernel."""
        launch_code = f"{TUNE_IMPORTS}; from ipykernel import kernelapp; kernelapp.launch_new_instance()"
        return [sys.executable, "-c", launch_code, "-f", self.connection_file, *(extra_arguments or [])]

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        """Start the kernel, with absolute paths in its environment since its working directory differs."""
        directory = str(self.working_directory)
        environment = os.environ | {"IPYTHONDIR": directory, "TQDM_DISABLE": "1", "PYTHONUTF8": "1"}
        environment[PROGRESS_FILE_VARIABLE] = str(self.progress_path)
        for name in ("GPC_NB_DATA", "GPC_NB_CACHE"):
            if environment.get(name):
                environment[name] = str(Path(environment[name]).resolve())
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        await super().start_kernel(**options | streams | {"cwd": directory, "env": environment})
        if self.is_killed:
            raise BuildError("The build was stopped.")

    def client(self, **options: Any) -> AsyncKernelClient:  # type: ignore[override]
        """Create a client and record it, because papermill closes none for a manager that it was given."""
        client = super().client(**options)
        self.clients.append(client)
        return client

    async def close_kernel(self) -> None:
        """Close the clients' sockets, and stop the kernel if it was started."""
        for client in self.clients:
            client.stop_channels()
        if self.has_kernel:
            await self.shutdown_kernel(now=True)

    def stop_kernel(self) -> None:
        """Stop the kernel from any thread, also if it has yet to start. Its running cell then fails."""
        self.is_killed = True
        if process := getattr(self.provisioner, "process", None):
            process.kill()


@dataclass(frozen=True)
class ChapterResult:
    """An executed notebook with its result files and their data, or the reason why there is no notebook."""

    notebook: nbformat.NotebookNode | None
    data: DataIds
    files: dict[str, bytes] = field(default_factory=dict)
    skip_reason: str = ""


def get_input_ids(parameters: Mapping[str, Any]) -> DataIds:
    """Return the identity of the table in each of the `DATA_PARAMETERS`."""
    return {name: get_data_id(parameters.get(name) or None) for name in DATA_PARAMETERS}


def _execute_chapter(
    chapter: ChapterSource, parameters: dict[str, Any], data: DataIds, manager: KernelManager
) -> ChapterResult:
    manager.working_directory.mkdir(parents=True)
    source = nbformat.reads(chapter.content.decode(), as_version=4)
    with closing(ensure_event_loop()):  # Jupyter runs on this loop, and never closes it
        try:
            notebook = papermill.execute_notebook(source, None, parameters, progress_bar=False, km=manager)
        except papermill.PapermillExecutionError as error:
            if error.ename == UnsupportedDataError.__name__:
                return ChapterResult(None, data, skip_reason=error.evalue)
            raise BuildError(f"Chapter {chapter.name} failed. {error.ename}: {error.evalue}") from None
        except RuntimeError as error:  # the kernel died, for example because memory ran out
            raise BuildError(f"Chapter {chapter.name} failed. {error}") from error
        finally:
            run_sync(manager.close_kernel)()
            if (
                not data.items() <= get_input_ids(parameters).items()
                or compute_package_hash() != PACKAGE_HASH
            ):
                raise BuildError("A data file or the package changed during the build. Build it again.")
    files = {path.name: path.read_bytes() for path in (manager.working_directory / "results").glob("[0-9]*")}
    return ChapterResult(insert_parameters(notebook, parameters), data, files)


def run_chapters(
    chapters: Sequence[ChapterSource],
    parameters: Mapping[str, Any],
    data_ids: DataIds,
    working_directory: Path,
    log_message: Callable[[str], None],
) -> dict[str, ChapterResult]:
    """Return each chapter's result by name, computed or cached. The first failure stops the rest."""
    managers = {chapter.name: KernelManager(working_directory / chapter.name) for chapter in chapters}

    def run_chapter(chapter: ChapterSource) -> ChapterResult:
        values = {name: value for name, value in parameters.items() if name in chapter.parameters}
        data = {name: data_id for name, data_id in data_ids.items() if name in chapter.parameters}
        (result,) = load_or_compute(
            [(chapter.name, repr(values), data)],
            lambda _: [_execute_chapter(chapter, values, data, managers[chapter.name])],
        )
        return result

    longest_first = sorted(chapters, key=lambda chapter: chapter.expected_duration_s, reverse=True)
    with ThreadPoolExecutor(min(MAX_CONCURRENT_CHAPTERS, joblib.cpu_count())) as pool:
        # Jupyter stores its event loop in a context variable, which a thread must not inherit.
        futures = {
            pool.submit(Context().run, run_chapter, chapter): chapter.name for chapter in longest_first
        }
        try:
            pending = set(futures)
            while pending:
                finished, pending = wait(pending, PROGRESS_INTERVAL_S, FIRST_COMPLETED)
                for future in finished:
                    reason = future.result().skip_reason
                    log_message(f"{futures[future]}: " + (f"skipped. {reason}" if reason else "done"))
                for name, manager in managers.items():
                    path = manager.progress_path
                    if not finished and path.exists() and (progress := path.read_text("utf-8", "ignore")):
                        log_message(f"{name}: {progress}")
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for manager in managers.values():
                manager.stop_kernel()
    return {name: future.result() for future, name in futures.items()}
