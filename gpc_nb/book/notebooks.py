"""The chapters' notebooks: read their sources, and edit the parameters and links of executed copies."""

import ast
import copy
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
import papermill

from gpc_nb.errors import InputError
from gpc_nb.report.output_files import RESULT_SUFFIXES

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
#: Holds `book/`, `notebooks/` and the two YAML files: in the package if installed, beside it in a clone.
SOURCE_ROOT = (
    _PACKAGE_DIRECTORY / "_sources"
    if (_PACKAGE_DIRECTORY / "_sources").is_dir()
    else _PACKAGE_DIRECTORY.parent
)


@dataclass(frozen=True)
class ChapterSource:
    """The source notebook of one chapter."""

    path: Path
    #: The file as it was when the build began.
    content: bytes
    title: str
    #: Each parameter's `default`, as code, and its `help`.
    parameters: dict[str, dict[str, str]]
    #: The approximate run time, from the notebook's metadata. A build starts the longest chapter first.
    expected_duration_s: float

    @property
    def name(self) -> str:
        """Return the name that the chapter's page and files begin with."""
        return self.path.stem

    @property
    def number(self) -> str:
        """Return the chapter's number, in two digits."""
        return self.name[:2]

    def find_result_paths(self, results_directory: Path) -> list[Path]:
        """Return the existing `<name>_<part>` files whose part is empty, `run`, or a string in the code."""
        code = "\n".join(cell.source for cell in nbformat.reads(self.content.decode(), as_version=4).cells)
        parts = {
            path: path.stem.removeprefix(self.name).removeprefix("_")
            for path in results_directory.glob(f"{self.name}*")
        }
        matching_paths = [path for path, part in parts.items() if part in ("", "run") or f'"{part}"' in code]
        return [path for path in matching_paths if path.suffix in RESULT_SUFFIXES]


def get_parameters_cell(notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """Return the one cell that is tagged `parameters`."""
    (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    return cell


def read_chapter_sources() -> list[ChapterSource]:
    """Return the chapters in order."""
    chapters = []
    for path in sorted((SOURCE_ROOT / "notebooks").glob("[0-9][0-9]_*.ipynb")):
        content = path.read_bytes()
        notebook = nbformat.reads(content.decode(), as_version=4)
        title = notebook.cells[0].source.splitlines()[0].lstrip("# ")
        expected_duration_s = notebook.metadata.get("gpc_nb", {}).get("seconds", 0)
        chapters.append(
            ChapterSource(path, content, title, papermill.inspect_notebook(path), expected_duration_s)
        )
    return chapters


def select_chapters(chapters: Sequence[ChapterSource], requested_names: Sequence[str]) -> list[ChapterSource]:
    """Return the chapters with these numbers or names, or all of them if none is named."""
    by_name = {key: chapter for chapter in chapters for key in (chapter.number, chapter.name)}
    for name in requested_names:
        if name.zfill(2) not in by_name:
            numbers = ", ".join(chapter.number for chapter in chapters)
            raise InputError(
                f"There is no chapter {name!r}. Set --chapters to a comma-separated subset of {numbers}."
            )
    requested_chapters = [by_name[name.zfill(2)] for name in requested_names]
    return [chapter for chapter in chapters if chapter in requested_chapters or not requested_names]


def write_parameter_values(cell: nbformat.NotebookNode, values: Mapping[str, Any]) -> None:
    """Write `values` into a parameters cell, and keep its comments."""
    lines = cell.source.splitlines()
    for statement in ast.parse(cell.source).body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)]) if name in values:
                last_line = lines[statement.end_lineno - 1].encode()  # type: ignore[operator]
                comment = last_line[statement.end_col_offset :].decode()
                span = slice(statement.lineno - 1, statement.end_lineno)
                # Pad to the old line count, so that the line numbers of later statements stay valid.
                lines[span] = [f"{name} = {values[name]!r}{comment}"] + [""] * (len(lines[span]) - 1)
    cell.source = "\n".join(lines)


def read_parameter_values(cell: nbformat.NotebookNode) -> dict[str, Any]:
    """Return the values in a parameters cell. A non-literal value is returned as its source code."""
    values = {}
    for statement in ast.parse(cell.source).body:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                try:
                    values[name] = ast.literal_eval(value)
                except ValueError:
                    values[name] = ast.unparse(value)
    return values


def insert_parameters(
    executed_notebook: nbformat.NotebookNode, values: Mapping[str, Any]
) -> nbformat.NotebookNode:
    """Write `values` to the parameters cell, and drop the injected cell, which would override edits."""
    notebook = copy.deepcopy(executed_notebook)
    notebook.metadata = nbformat.from_dict(
        {key: notebook.metadata[key] for key in ("kernelspec", "language_info")}
    )
    notebook.cells = [
        cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.get("tags", [])
    ]
    write_parameter_values(get_parameters_cell(notebook), values)
    return notebook


def update_links(
    notebook: nbformat.NotebookNode, available_chapters: Collection[str]
) -> nbformat.NotebookNode:
    """Point links to result files at `../results/`, and unlink chapters that `available_chapters` lacks."""
    notebook = copy.deepcopy(notebook)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = re.sub(
                r"\[(?P<text>[^\]]*)\]\((?P<chapter>\w+)\.ipynb\)",
                lambda link: link[0] if link["chapter"] in available_chapters else link["text"],
                cell.source,
            )
        for output in cell.get("outputs", []):
            if "file" in output.get("metadata", {}):
                output.data["text/html"] = output.data["text/html"].replace(
                    'href="results/', 'href="../results/'
                )
    return notebook
