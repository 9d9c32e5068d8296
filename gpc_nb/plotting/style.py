"""The style shared by all figures: colours, panel layout, legends and fallback fonts."""

import math
import textwrap
from collections.abc import Iterable
from functools import cache

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.legend import Legend
from matplotlib.text import Text

from gpc_nb.data.labels import get_axis_label

# The colour-blind-safe palette of Okabe and Ito. Figures have a white background in both page themes.
ORANGE = "#E69F00"
SKY = "#56B4E9"
GREEN = "#009E73"
BLUE = "#0072B2"
RED = "#D55E00"
PURPLE = "#CC79A7"
GREY = "#777777"
PALETTE = [BLUE, ORANGE, GREEN, PURPLE, SKY, RED, "black"]
_FAMILY_COLORS = {
    "SCG": SKY,
    "ANN": ORANGE,
    "DNN": GREEN,
    "ResNet": BLUE,
    "ANFIS": PURPLE,
    "StrengthModel": RED,
}

#: A journal's full text width, 183 mm.
WIDTH_INCHES = 7.2
#: The width of the manuscript's figures. Reduced to one column of 90 mm, their labels are still 7 points.
NARROW_WIDTH_INCHES = 4.6
#: A scatter plot with more points is rasterised, because a vector PDF of it would be slow to open.
MAX_VECTOR_POINT_COUNT = 2000

mpl.rcParams.update(
    {
        "font.size": 9,
        "axes.titlesize": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.axisbelow": True,
        "legend.frameon": False,
        "legend.fontsize": 8,
        "grid.color": "0.9",
        "pdf.fonttype": 42,
        "text.parse_math": False,  # a $ in a user's header is literal text
    }
)


def get_model_color(model_name: str) -> str:
    """Return the colour of the model family named by the first word of `model_name`. Baselines are grey."""
    return _FAMILY_COLORS.get(model_name.split()[0].rstrip(","), GREY)


def make_palette(model_names: Iterable[str]) -> dict[str, str]:
    """Return a seaborn palette that maps each of `model_names` to its colour."""
    return {name: get_model_color(name) for name in model_names}


def wrap_axis_label(column: object, width: int = 28) -> str:
    """Return the axis label of `column`, wrapped at `width` characters and truncated to three lines."""
    return textwrap.fill(get_axis_label(str(column)), width, max_lines=3, placeholder="…")


def append_unit(label: str, unit: str) -> str:
    """Return `label` followed by `unit` in parentheses, or `label` alone if `unit` is empty."""
    return f"{label} ({unit.strip()})" if unit else label


def add_shared_legend(figure: Figure, column_count: int = 5) -> Legend:
    """Replace the panels' legends by one legend above all panels, where it overlaps no data."""
    handles: dict[str, Artist] = {}
    for ax in figure.axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            handles.setdefault(label, handle)
        if panel_legend := ax.get_legend():
            panel_legend.remove()
    return figure.legend(
        handles.values(), handles, loc="outside upper center", ncols=column_count, handlelength=3
    )


def create_panels(
    panel_count: int = 1,
    column_count: int = 3,
    height: float = 2.4,
    width: float = WIDTH_INCHES,
    **subplot_options: bool,
) -> tuple[Figure, list[Axes]]:
    """Return a figure of `width` inches and its `panel_count` axes, in rows of `height` inches each."""
    column_count = min(column_count, panel_count)
    row_count = math.ceil(panel_count / column_count)
    figure = Figure(figsize=(width, height * row_count + 0.2), layout="constrained", facecolor="white")
    grid = figure.subplots(row_count, column_count, squeeze=False, **subplot_options)  # type: ignore[call-overload]
    axes = list(grid.flat)
    for unused_ax in axes[panel_count:]:
        unused_ax.remove()
    return figure, axes[:panel_count]


@cache
def _has_glyph(font_path: str, character: str) -> bool:
    try:
        return bool(FT2Font(font_path).get_char_index(ord(character)))
    except OSError, RuntimeError:  # FreeType cannot open the file
        return False


@cache
def find_font_family(character: str) -> str | None:
    """Return an installed font family with a glyph for `character`, preferably a regular sans-serif one."""
    font_paths = sorted(
        font_manager.findSystemFonts(), key=lambda path: ("Sans" not in path, "Bold" in path, path)
    )
    for path in font_paths:
        if _has_glyph(path, character) and "lastresort" not in path.lower():
            font_manager.fontManager.addfont(path)  # Matplotlib's font cache may be older than the font
            return FT2Font(path).family_name
    return None


def add_fallback_fonts(figure: Figure) -> str:
    """Add fonts for the characters that the default font lacks. Return those that no installed font has."""
    default_font_path = font_manager.findfont(font_manager.FontProperties())
    missing_characters = set()
    for text in figure.findobj(Text):
        unsupported_characters = {
            character
            for character in text.get_text()
            if character > "~" and not _has_glyph(default_font_path, character)
        }
        families = {character: find_font_family(character) for character in sorted(unsupported_characters)}
        missing_characters |= {character for character, family in families.items() if family is None}
        if fallback_families := list(dict.fromkeys(filter(None, families.values()))):
            text.set_fontfamily([*text.get_fontfamily(), *fallback_families])
    return "".join(sorted(missing_characters))
