"""Format tables for pages, Word, LaTeX and CSV: headings with units, rounding and layout."""

import json
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

import joblib
import pandas as pd
from pandas.io.formats.style import Styler

from gpc_nb.data.labels import format_heading, get_display_name
from gpc_nb.data.papers import PublishedNumber
from gpc_nb.data.schema import SILICATE_COLUMNS
from gpc_nb.text import collapse_whitespace, escape_formula, escape_markdown, format_number, format_p_value

if TYPE_CHECKING:  # a run-time import would load scikit-learn in every chapter
    from gpc_nb.models.anfis import ANFIS

#: A number of decimals, or whether to derive it from the magnitude of each column or of each cell.
type Digits = int | Literal["by column", "by cell"]
#: A table in a run record: `printed` (header and rows as text), `numeric`, `caption` and optional `groups`.
type TableEntry = Mapping[str, Any]

#: The heading of the column group with a paper's values.
PUBLISHED_GROUP = "Published"
#: The width that a cell needs for its margins, in characters.
CELL_PADDING = 3
#: A column whose cells have at most this many characters is never wrapped.
MAX_UNWRAPPED_LENGTH = 17
#: Columns whose cells are identifiers, which are formatted like headings.
_IDENTIFIER_COLUMNS = ("column", "metric", "quantity")


def _choose_decimal_count(magnitude: float) -> int:
    """Return the number of decimals that gives `magnitude` three or four significant digits."""
    if magnitude < 1:
        return 3
    return 2 if magnitude < 20 else 1


def _format_column(column: pd.Series, digits: Digits, unit: str) -> list[str]:
    name = str(column.name)
    values = pd.Series([value for value in column.dropna() if isinstance(value, Real)], dtype=float)
    is_integer_column = (values % 1 == 0).all()
    median_magnitude = values.abs().median()

    def format_cell(value: Any) -> str:
        if pd.isna(value):
            return "–"
        if isinstance(value, PublishedNumber):
            return value.text
        if isinstance(value, bool):
            return "yes" if value else "no"
        if name == "excluded":
            return collapse_whitespace(get_display_name(value))
        if not isinstance(value, Real):
            return collapse_whitespace(
                format_heading(value, unit) if name in _IDENTIFIER_COLUMNS else str(value)
            )
        if name.startswith("p_"):
            return format_p_value(float(value))
        if is_integer_column or (digits == "by cell" and float(value).is_integer()):
            return f"{value:.0f}" if name == "row" else format_number(float(value), 0)
        if isinstance(digits, int):
            return format_number(float(value), digits)
        is_rounded_by_cell = digits == "by cell" or column.dtype == object
        magnitude = abs(float(value)) if is_rounded_by_cell else median_magnitude
        return format_number(float(value), _choose_decimal_count(magnitude))

    return [format_cell(value) for value in column]


def _format_column_heading(name: Any, unit: str) -> str:
    """Return the heading of column `name`. A snake_case name gets spaces and an initial capital."""
    heading = format_heading(name, unit)
    if heading.isidentifier() and heading.islower():
        heading = heading.replace("_", " ")
    starts_with_word = heading[:3].isalpha() and heading[:3].islower()  # unlike a symbol such as p or a20
    return collapse_whitespace(heading[0].upper() + heading[1:] if starts_with_word else heading)


def format_table(table: pd.DataFrame, unit: str, digits: Digits = "by column") -> list[list[str]]:
    """Return the header row and the data rows of `table` as text."""
    columns = [_format_column(column, digits, unit) for _, column in table.items()]
    return [[_format_column_heading(name, unit) for name in table], *map(list, zip(*columns, strict=True))]


def make_table_entry(table: pd.DataFrame, unit: str, digits: Digits, computed_heading: str) -> dict[str, Any]:
    """Return the `TableEntry` of `table`, without a caption.

    If it has `published_*` columns, they form one group, and the other value columns form `computed_heading`.
    """
    published_mask = [str(name).startswith("published_") for name in table]
    unprefixed = table.set_axis([str(name).removeprefix("published_") for name in table], axis=1)
    entry = {
        "printed": format_table(unprefixed, unit, digits),
        "numeric": [
            is_published
            or column.dtype.kind in "fiu"
            or any(isinstance(value, float) and pd.notna(value) for value in column)
            for is_published, (_, column) in zip(published_mask, table.items(), strict=True)
        ],
        "values": json.loads(table.to_json(orient="values")),
    }
    if any(published_mask):
        key_column_count = table.attrs["row_names"]
        entry["groups"] = [""] * key_column_count + [
            PUBLISHED_GROUP if is_published else computed_heading
            for is_published in published_mask[key_column_count:]
        ]
    return entry


def tabulate_anfis_rules(model: ANFIS, input_names: list[str]) -> pd.DataFrame:
    """Tabulate the parameters of a fitted ANFIS.

    :param model: The fitted model.
    :param input_names: The names of its inputs, in training order.
    :returns: Three rows per rule: the centres and SDs of its membership functions, and its linear consequent.

    >>> from gpc_nb import ANFIS
    >>> from gpc_nb.report import tabulate_anfis_rules
    >>> model = ANFIS(epochs=1).fit([[8.0], [8.1], [8.2], [13.8], [13.9], [14.0]], [30, 31, 32, 44, 45, 46])
    >>> rules = tabulate_anfis_rules(model, ["naoh_molarity"])
    >>> sorted(rules[rules.term == "centre"].naoh_molarity.round())
    [8.0, 14.0]
    """
    rows = []
    for index in range(model.n_rules_):
        rows.append([index + 1, "centre", *model.centres_[index], None])
        rows.append([index + 1, "width (SD)", *model.widths_[index], None])
        rows.append([index + 1, "slope", *model.coef_[index], model.intercept_[index]])
    return pd.DataFrame(rows, columns=["rule", "term", *input_names, "intercept"])


def transpose_mixes(mixes: pd.DataFrame, heading_prefix: str) -> pd.DataFrame:
    """Transpose a few mixes, so that their many quantities fit the width of a page.

    :param mixes: One row per mix. Columns that are zero in every mix are omitted.
    :param heading_prefix: The text before each mix's number in its heading.
    :returns: The column ``quantity``, and one column per mix.

    >>> import pandas as pd
    >>> from gpc_nb.report import transpose_mixes
    >>> transpose_mixes(pd.DataFrame({"fly_ash_kg": [400, 420], "slag_kg": [0, 0]}), "Mix")
         quantity  Mix 1  Mix 2
    0  fly_ash_kg    400    420
    """
    headings = [f"{heading_prefix} {index + 1}" for index in range(len(mixes))]
    table = mixes.T.set_axis(headings, axis=1)
    return table[table.ne(0).any(axis=1)].rename_axis("quantity").reset_index()


def tabulate_proposed_mixes(mixes: pd.DataFrame) -> pd.DataFrame:
    """Transpose proposed mixes, with the selection criterion and the compliance of each in the first rows.

    :param mixes: The result of ``recommend_mixes`` or ``propose_trial_mixes``.
    :returns: The column ``quantity``, and one column per mix, headed by its index label. The source, age,
        specimen, required average strength, distance and silicate composition are omitted.

    >>> import pandas as pd
    >>> from gpc_nb.report import tabulate_proposed_mixes
    >>> mix = {"fly_ash_kg": 400, "age_days": 28, "required_mpa": 40, "distance": 0.5, "whole_chance": 0.9}
    >>> mix |= {"silicate_sio2_pct": 29.4, "silicate_na2o_pct": 14.7}
    >>> tabulate_proposed_mixes(pd.DataFrame(mix, index=["A"])).to_dict("records")
    [{'quantity': 'fly_ash_kg', 'A': 400}]
    """
    omitted_columns = ["age_days", "required_mpa", "distance", "source", "specimen", *SILICATE_COLUMNS]
    if "probability" not in mixes or mixes.whole_chance.equals(mixes.probability):
        omitted_columns.append("whole_chance")
    values = mixes.drop(columns=[*omitted_columns, "chosen_as", "meets_the_brief"], errors="ignore")
    numeric_rows = transpose_mixes(values, "").set_axis(["quantity", *mixes.index], axis=1)
    text_rows = mixes.filter(["chosen_as", "meets_the_brief"]).T.rename(
        index=lambda name: _format_column_heading(name, "")
    )
    return pd.concat(
        [text_rows.astype(object).reset_index(names="quantity"), numeric_rows], ignore_index=True
    )


def encode_csv(table: pd.DataFrame) -> bytes:
    """Return `table` as CSV for Excel, with every cell and header escaped that would run as a formula."""
    escaped = table.apply(
        lambda column: column if column.dtype.kind in "fiub" else column.map(escape_formula)
    )
    return encode_for_excel(escaped.rename(columns=escape_formula).to_csv(index=False, lineterminator="\n"))


def encode_for_excel(text: str) -> bytes:
    """Encode as UTF-8, with the byte order mark that Excel needs if `text` is not ASCII."""
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _create_styler(entry: TableEntry) -> Styler:
    """Return a `Styler` that escapes all text. Columns are indices, as headings can repeat."""
    headings, *rows = entry["printed"]
    indices = range(len(headings))
    columns = pd.MultiIndex.from_arrays([entry["groups"], indices]) if "groups" in entry else indices
    styler = Styler(pd.DataFrame(rows, columns=columns), cell_ids=False).hide().format(escape_markdown)
    return styler.format_index(
        lambda index: escape_markdown(headings[index]), axis="columns", level=styler.columns.nlevels - 1
    )


def _render_table_element(entry: TableEntry) -> str:
    groups = entry.get("groups", [])
    styles = []
    for index, (_, *cells) in enumerate(zip(*entry["printed"], strict=True)):
        alignment = f"text-align: {'right' if entry['numeric'][index] else 'left'}"
        is_short = max(map(len, cells), default=0) <= MAX_UNWRAPPED_LENGTH
        styles.append({"selector": f".col{index}", "props": alignment})
        styles.append(
            {"selector": f"td.col{index}", "props": "white-space: nowrap" if is_short else "min-width: 8em"}
        )
        if groups and index and groups[index] != groups[index - 1]:
            styles.append({"selector": f".col{index}", "props": "border-left: 1px solid #999"})
    if groups:
        styles.append({"selector": "th.level0", "props": "text-align: center"})
    # pandas gives each table a random ID by default. A hash of the styles makes the page reproducible.
    return _create_styler(entry).set_table_styles(styles).set_uuid(joblib.hash(styles)[:8]).to_html()


def _make_narrow_entry(entry: TableEntry) -> TableEntry:
    """Reshape `entry` for narrow screens: one row per metric, with its computed and its published value."""
    headings, *wide_rows = entry["printed"]
    groups = entry["groups"]
    computed_group = next(group for group in groups if group not in ("", PUBLISHED_GROUP))
    rows = [["", "", computed_group, PUBLISHED_GROUP]]
    for wide_row in wide_rows:
        cells = {
            (group, heading): cell for group, heading, cell in zip(groups, headings, wide_row, strict=True)
        }
        row_label = ", ".join(
            f"{heading} {cell}" if cell.isdigit() else cell
            for (group, heading), cell in cells.items()
            if not group
        )
        for (group, heading), cell in cells.items():
            if group == computed_group:
                rows.append([row_label, heading, cell, cells.get((PUBLISHED_GROUP, heading), "")])
                row_label = ""
    return {"printed": rows, "numeric": [False, False, True, True]}


def render_table_html(entry: TableEntry, anchor: str) -> str:
    """Return `entry` as an HTML figure with ID `anchor`. CSS selects its wide or narrow layout."""
    layouts = (
        f'<div class="gpc-wide" style="overflow-x:auto" tabindex="0">{_render_table_element(entry)}</div>'
    )
    if "groups" in entry:
        narrow_table = _render_table_element(_make_narrow_entry(entry))
        layouts += f'<div class="gpc-narrow" style="display:none">{narrow_table}</div>'
    caption = f"<figcaption>{escape_markdown(entry['caption'])}</figcaption>"
    return f'<figure class="gpc-table" id="{anchor}">{caption}{layouts}</figure>'


def compute_column_fractions(rows: Sequence[Sequence[str]], line_length: int) -> list[float]:
    """Return each column's width as a fraction of a line of `line_length` characters. `rows` has the header.

    Each column gets the width of its longest word. The remaining space goes towards unwrapped cells.
    """
    min_widths = []
    preferred_widths = []
    for heading, *cells in zip(*rows, strict=True):
        tokens = " ".join([heading, *cells]).split()
        min_width = min(max(map(len, tokens), default=0) + CELL_PADDING, line_length // 3)
        min_widths.append(min_width)
        preferred_widths.append(
            max(min_width, len(heading) // 2 + CELL_PADDING, *(len(cell) + CELL_PADDING for cell in cells))
        )
    free_width = max(line_length - sum(min_widths), 0)
    expansion = min(free_width / max(sum(preferred_widths) - sum(min_widths), 1), 1)
    widths = [low + expansion * (high - low) for low, high in zip(min_widths, preferred_widths, strict=True)]
    return [width / sum(widths) for width in widths]
