"""Conventions of the public API and the source that ruff does not check."""

import ast
import doctest
import importlib
import inspect
import pkgutil
from annotationlib import Format

import pytest
from conftest import ROOT, read_code_cells

import gpc_nb

MODULES = {module.name: module.ispkg for module in pkgutil.walk_packages(gpc_nb.__path__, "gpc_nb.")}
PACKAGE_NAMES = ["gpc_nb", *(name for name, is_package in MODULES.items() if is_package)]
NOTEBOOK_TREES = {
    path.name: ast.parse("\n".join(cell.source for cell in read_code_cells(path.stem)))
    for path in sorted((ROOT / "notebooks").glob("*.ipynb"))
}


@pytest.mark.parametrize("name", [name for name, is_package in MODULES.items() if not is_package])
def test_docstring_examples_give_their_output(name):
    assert doctest.testmod(importlib.import_module(name)).failed == 0


@pytest.mark.parametrize("package_name", PACKAGE_NAMES)
def test_public_names_document_parameters_result_and_example(package_name):
    package = importlib.import_module(package_name)
    missing_parts = {}
    for name in package.__all__:
        member = getattr(package, name)
        expected_parts = [">>>"] if inspect.isclass(member) else []
        if inspect.isfunction(member):
            signature = inspect.signature(member, annotation_format=Format.STRING)
            expected_parts = [">>>", *(f"{parameter}:" for parameter in signature.parameters)]
            expected_parts += [] if signature.return_annotation == "None" else [":returns:"]
        if parts := [part for part in expected_parts if part not in member.__doc__]:
            missing_parts[name] = parts
    assert package.__all__ and missing_parts == {}


@pytest.mark.parametrize("notebook_name", NOTEBOOK_TREES)
def test_notebook_imports_only_public_names(notebook_name):
    for node in ast.walk(NOTEBOOK_TREES[notebook_name]):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("gpc_nb"):
            assert node.module in PACKAGE_NAMES
            assert {alias.name for alias in node.names} <= set(importlib.import_module(node.module).__all__)


def test_each_statement_has_one_assignment():
    paths = [
        path for directory in ("gpc_nb", "tests", "benchmarks") for path in (ROOT / directory).rglob("*.py")
    ]
    trees = NOTEBOOK_TREES | {path: ast.parse(path.read_bytes()) for path in paths}
    violations = [
        f"{name}:{node.lineno}"
        for name, tree in trees.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign)
        and (
            len(node.targets) > 1
            or all(isinstance(side, ast.Tuple) for side in (node.targets[0], node.value))
        )
    ]
    assert violations == []
