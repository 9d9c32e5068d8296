"""Style rules for the notebooks and the package."""

import ast
from collections import Counter

import pytest
from conftest import ROOT, read_code_cells


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda path: path.name[:2])
def test_no_code_cell_is_hidden(path):
    tags = {tag for cell in read_code_cells(path.stem) for tag in cell.metadata.get("tags", [])}
    assert {"parameters", "headline"} <= tags <= {"parameters", "headline", "rule"}


def test_module_level_function_names_are_unique():
    modules = [ast.parse(path.read_bytes()) for path in (ROOT / "gpc_nb").rglob("*.py")]
    name_counts = Counter(
        node.name for module in modules for node in module.body if isinstance(node, ast.FunctionDef)
    )
    assert [name for name, count in name_counts.items() if count > 1] == []
