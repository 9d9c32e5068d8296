"""Reject a cell whose inputs were computed from variables that have since changed.

Jupyter runs cells in any order. After a user filters `mixes` or reruns one cell, the variables of the cells
below it are stale. This module records which cell assigned each variable, and names the cell to rerun.
"""

import ast
import dis
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from types import CodeType
from typing import Any

import joblib
import pandas as pd
from IPython import get_ipython
from IPython.core.error import InputRejected

from gpc_nb.errors import InputError

#: The variables that users may reassign or modify in place. They are compared by value.
WATCHED_VARIABLES = ("mixes", "models")
#: The variable through which a chapter shows and saves results.
PAGE_VARIABLE = "page"


class StaleCellError(InputError, InputRejected):
    """A cell reads a variable whose inputs have changed. IPython then does not run the cell."""


@dataclass(frozen=True)
class CellRun:
    """The latest run of one cell."""

    first_line: str
    #: A hash of the source and of everything that it read. Chapter cells are deterministic.
    version: str
    #: The version of each cell whose variables it read, by cell ID.
    cell_versions: dict[str, str]
    #: The fingerprint of each of the `WATCHED_VARIABLES` that it read.
    fingerprints: dict[str, str]
    #: Whether it was allowed to read stale variables, as a user's comparison of two runs does.
    read_stale_variables: bool


def _iterate_global_names(code: CodeType) -> Iterator[tuple[str, bool]]:
    """Yield each global name that `code` uses, in order, and whether that use is an assignment."""
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_NAME", "LOAD_GLOBAL", "STORE_NAME"):
            yield instruction.argval, instruction.opname == "STORE_NAME"
        elif isinstance(instruction.argval, CodeType):
            yield from _iterate_global_names(instruction.argval)


def find_variables(source: ast.Module | str) -> tuple[set[str], set[str]]:
    """Return the variables that a cell reads from other cells, and those that it assigns."""
    inputs: set[str] = set()
    outputs: set[str] = set()
    code = compile(source, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    for name, is_assignment in _iterate_global_names(code):
        if is_assignment:
            outputs.add(name)
        elif name not in outputs:
            inputs.add(name)
    return inputs, outputs


class CellTracker(ast.NodeTransformer):
    """Tracks the cells that a kernel runs. IPython lets only an AST transformer reject a cell."""

    def __init__(self) -> None:
        self.namespace: Mapping[str, Any] = {}
        self.parameter_names: set[str] = set()
        self.runs: dict[str, CellRun] = {}
        self.defining_cells: dict[str, str] = {}
        self.cell_id = ""
        self.pending_source: str | None = None

    def start_cell(self, info: Any) -> None:
        """Handle IPython's `pre_run_cell` event. A client other than JupyterLab may send no cell ID."""
        self.cell_id = info.cell_id or info.raw_cell
        self.pending_source = info.raw_cell

    def _compute_fingerprints(self) -> dict[str, str]:
        values = {name: self.namespace.get(name) for name in WATCHED_VARIABLES}
        return {
            name: joblib.hash([list(value), pd.util.hash_pandas_object(value.astype(str)).to_numpy()])
            if isinstance(value, pd.DataFrame)
            else repr(value)
            for name, value in values.items()
        }

    def _find_stale_cell(self, cell_ids: Iterable[str], fingerprints: Mapping[str, str]) -> str | None:
        """Return an error message for the first stale cell among `cell_ids` and their dependencies."""
        visited = set()

        def visit_cell(cell_id: str) -> str | None:
            if cell_id in visited or cell_id == self.cell_id:
                return None
            visited.add(cell_id)
            run = self.runs[cell_id]
            if message := next(filter(None, map(visit_cell, run.cell_versions)), None):
                return message
            causes = [
                f"`{name}` has changed"
                for name, fingerprint in run.fingerprints.items()
                if fingerprint != fingerprints[name]
            ]
            if any(
                self.runs[upstream_id].version != version
                for upstream_id, version in run.cell_versions.items()
            ):
                causes.append("A cell above has been run again with other inputs")
            if not causes:
                return None
            return (
                f"{causes[0]} since the cell that begins `{run.first_line}` ran. Select it, and choose "
                "Run > Run Selected Cell and All Below."
            )

        return next(filter(None, map(visit_cell, cell_ids)), None)

    def check_cells(self, cell_ids: Iterable[str]) -> None:
        """Raise `StaleCellError` if one of `cell_ids`, or a cell that it depends on, is stale."""
        run_cell_ids = [cell_id for cell_id in cell_ids if cell_id in self.runs]
        if message := self._find_stale_cell(run_cell_ids, self._compute_fingerprints()):
            raise StaleCellError(message)

    def visit_Module(self, node: ast.Module) -> ast.Module:
        """Record the cell. If it reads stale variables, reject it unless it is a user's comparison."""
        source = self.pending_source
        self.pending_source = None  # a magic such as %time transforms its argument too
        if source is None:
            return node
        try:
            inputs, outputs = find_variables(node)
        except SyntaxError:  # IPython reports it
            return node
        upstream_ids = {self.defining_cells.get(name) for name in inputs - self.parameter_names}
        upstream_versions = {
            cell_id: run.version
            for cell_id, run in self.runs.items()
            if cell_id in upstream_ids - {self.cell_id}
        }
        current_fingerprints = self._compute_fingerprints()
        message = self._find_stale_cell(upstream_versions, current_fingerprints)
        was_consistent = self.cell_id in self.runs and not self.runs[self.cell_id].read_stale_variables
        if message and (PAGE_VARIABLE in inputs | outputs or was_consistent):
            raise StaleCellError(message)

        fingerprints = {name: value for name, value in current_fingerprints.items() if name in inputs}
        parameters = {name: repr(self.namespace.get(name)) for name in inputs & self.parameter_names}
        version = joblib.hash([source, upstream_versions, fingerprints, parameters])
        first_line = source.strip().partition("\n")[0]
        self.runs[self.cell_id] = CellRun(first_line, version, upstream_versions, fingerprints, bool(message))
        self.defining_cells |= dict.fromkeys(outputs - set(WATCHED_VARIABLES), self.cell_id)
        return node


TRACKER = CellTracker()


def start_tracking_cells(namespace: Mapping[str, Any], parameter_names: Iterable[str]) -> None:
    """Track the cells of the kernel whose variables are `namespace`. Outside IPython, do nothing."""
    shell = get_ipython()
    if shell is None or shell.user_ns is not namespace:
        return
    TRACKER.namespace = namespace
    TRACKER.parameter_names = set(parameter_names)
    TRACKER.runs.clear()
    if TRACKER not in shell.ast_transformers:
        shell.ast_transformers.append(TRACKER)
        shell.events.register("pre_run_cell", TRACKER.start_cell)
