"""Render the explorer: one self-contained HTML page that needs no network and no server."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

#: The file name of a book's explorer and of the HTML template, and the suffix of each chapter's explorer.
EXPLORER_FILE = "explorer.html"
ASSET_DIRECTORY = Path(__file__).with_name("explorer_assets")
SCRIPT_NAMES = ["model.js", "charts.js", "explorer.js"]


def _convert_numpy_value(value: Any) -> Any:
    """Return a NumPy value for JSON. Five decimals suffice for a network's weights, and halve their size."""
    return np.asarray(value, float).round(5).tolist() if value.dtype == np.float32 else value.tolist()


def render_explorer(explorer: Mapping[str, Any]) -> bytes:
    """Return the HTML page for a result of `make_explorer`."""
    content = json.dumps(explorer, separators=(",", ":"), default=_convert_numpy_value, allow_nan=False)
    replacements = {
        "/* style */": (ASSET_DIRECTORY / "explorer.css").read_text("utf-8"),
        "/* script */": "".join((ASSET_DIRECTORY / name).read_text("utf-8") for name in SCRIPT_NAMES),
        "/* content */": content.replace("<", r"\u003c"),  # "</script>" in the data would close the element
    }
    page = (ASSET_DIRECTORY / EXPLORER_FILE).read_text("utf-8")
    for placeholder, replacement in replacements.items():
        page = page.replace(placeholder, replacement, 1)
    return page.encode()
