"""Display a chapter's results, and save each to a file."""

import base64
import html
import io
import json
import os
import time
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
from IPython.display import HTML, DisplayObject, Markdown, display
from matplotlib.figure import Figure
from PIL import Image

from gpc_nb.cell_order import TRACKER
from gpc_nb.data.dataset import Provenance, get_data_id
from gpc_nb.loading import DataArgument
from gpc_nb.parameters import PRIVATE_PARAMETERS
from gpc_nb.plotting.style import add_fallback_fonts
from gpc_nb.report.explorer import render_explorer
from gpc_nb.report.output_files import ChapterFiles
from gpc_nb.report.run_record import (
    describe_rows,
    get_library_versions,
    list_output_files,
    parse_run_record,
    redact_parameter_value,
)
from gpc_nb.report.tables import Digits, encode_csv, make_table_entry, render_table_html
from gpc_nb.text import collapse_whitespace, escape_markdown

#: The maximum number of table rows on a page. The CSV file has all rows.
MAX_DISPLAYED_ROW_COUNT = 50
#: The resolution that journals require of a raster figure. The page shows it at half this resolution.
PRINT_DPI = 300


class Chapter:
    """Displays a notebook's results, and saves each as ``output_dir/<name>_*``.

    :param name: The notebook's name, such as ``"01_data"``.
    :param output_dir: The output directory. It is created if necessary.
    :param mixes: The mixes table in use. Captions name its provenance.
    :param unit: The target's unit, for the headings of error metrics.
    :param other_data: The values of the chapter's other data parameters, such as ``trial_mixes``, by name.

    Outside a notebook, each displayed object is printed as its ``repr``.

    >>> from tempfile import TemporaryDirectory
    >>> import pandas as pd
    >>> from gpc_nb import Chapter
    >>> mixes = pd.DataFrame({"strength_mpa": [31.5, 42.0]})
    >>> with TemporaryDirectory() as directory:
    ...     page = Chapter("13_example", directory, mixes)
    ...     page.save_table(mixes, "rows", "The test results.", by_row=True)
    ...     print(page.get_path("rows", ".csv").read_text(), end="")
    <IPython.core.display.Markdown object>
    strength_mpa
    31.5
    42.0
    """

    def __init__(
        self,
        name: str,
        output_dir: str | os.PathLike[str],
        mixes: pd.DataFrame,
        *,
        unit: str = " MPa",
        other_data: Mapping[str, DataArgument | None] | None = None,
    ) -> None:
        self.name = name
        self.provenance = Provenance.from_table(mixes)
        self.unit = unit
        self.start_time = time.perf_counter()
        tables = {"data": mixes, **(other_data or {})}
        self.files = ChapterFiles(name, Path(output_dir), {key: get_data_id(tables[key]) for key in tables})
        self.output_directory = self.files.directory
        self.tables: dict[str, dict[str, Any]] = {}
        self.figures: dict[str, dict[str, str]] = {}
        #: The ID of the notebook cell that wrote each file.
        self.cell_ids_by_file: dict[str, str] = {}
        self.unused_inputs: list[str] = []
        self.record_name = self.get_path("run", ".json").name
        record_content = self.files.read_unmodified_file(self.record_name)
        self.previous_record = parse_run_record(record_content) if record_content else {}

        with self.independent_of(*PRIVATE_PARAMETERS):
            self.show_text(
                f"This page ran on {self.provenance.description}. {self.provenance.caveat}", lead="Data."
            )
            for warning in self.provenance.warnings:
                self.show_text(warning, lead="Warning.")

    @contextmanager
    def independent_of(self, *parameters: str) -> Iterator[None]:
        """Declare that the results shown in this block were computed without these private parameters.

        Every other result counts as computed from all of them, and stays out of ``html/`` if one is set.

        :param parameters: The names of private parameters, such as ``"prices"``.
        :returns: A context manager.
        """
        outer_inputs = self.unused_inputs
        self.unused_inputs = [*outer_inputs, *parameters]
        try:
            yield
        finally:
            self.unused_inputs = outer_inputs

    def _display_content(self, content: DisplayObject, *, private: bool = False, file_name: str = "") -> None:
        """Show `content`, with the provenance from which a build decides whether to publish it."""
        provenance = {"private": private, "independent_of": self.unused_inputs}
        display(content, metadata=provenance | ({"file": file_name} if file_name else {}))

    def _update_files(
        self,
        contents: Mapping[str, bytes],
        delete_names: Collection[str] = (),
        keep_names: Collection[str] | None = None,
    ) -> None:
        self.cell_ids_by_file |= dict.fromkeys(contents, TRACKER.cell_id)
        for message in self.files.update_files(contents, delete_names, keep_names):
            display(Markdown(f"**Files.** {escape_markdown(message)}"))

    def get_path(self, part: str, suffix: str) -> Path:
        """Return the path of one of this chapter's files.

        :param part: The part of the file name after the chapter's name. It is empty for the main table.
        :param suffix: The file extension, with its dot.
        :returns: ``output_dir/<name>_<part><suffix>``.
        """
        return self.output_directory / (f"{self.name}_{part}{suffix}" if part else f"{self.name}{suffix}")

    def show_text(self, text: str, lead: str = "") -> None:
        """Display a paragraph, unless it is empty.

        :param text: Plain text. Markup in it is escaped.
        :param lead: A bold heading at the start of the paragraph.
        """
        if text:
            self._display_content(
                Markdown(f"**{lead}** {escape_markdown(text)}" if lead else escape_markdown(text))
            )

    def _make_entry(self, caption: str, published: bool, **fields: bool | str) -> dict[str, Any]:
        if not published:
            caption = f"{caption} This run: {self.provenance.description}."
        entry = {"caption": caption, "independent_of": self.unused_inputs, **fields}
        return {key: value for key, value in entry.items() if value}

    def save_table(
        self,
        table: pd.DataFrame,
        part: str,
        caption: str,
        *,
        published: bool = False,
        by_row: bool = False,
        private: bool = False,
        unused_columns: Iterable[str] = (),
    ) -> None:
        """Save a table as CSV, without displaying it.

        A table that is ``by_row`` or ``private`` is published only if the data's rows may be.

        :param table: The table. Its index is not saved.
        :param part: The part of the file name after the chapter's name.
        :param caption: The caption. A description of the data is appended unless ``published`` is set.
        :param published: Whether the table comes from the papers, independent of this run's data.
        :param by_row: Whether the table holds individual rows of the data. The manuscript then omits it.
        :param private: Whether the table reveals individual rows indirectly.
        :param unused_columns: Columns to omit from the published copy of a ``by_row`` table, besides the
            data's unused columns.
        """
        if self.provenance.synthetic and not published:
            text_columns = table.select_dtypes(["str", "object"]).head(MAX_DISPLAYED_ROW_COUNT)
            if "synthetic" not in text_columns.to_csv(header=False):
                table = table.assign(data="synthetic")
        path = self.get_path(part, ".csv")
        # A run record exists only for a completed run, so each write deletes it.
        self._update_files({path.name: encode_csv(table)}, delete_names=[self.record_name])
        self.tables[path.name] = self._make_entry(caption, published, private=private) | {"by_row": by_row}
        private_names = {*unused_columns, *self.provenance.unused} if by_row else set()
        if private_indices := [index for index, name in enumerate(table.columns) if name in private_names]:
            self.tables[path.name]["private_columns"] = private_indices

    def show_table(
        self,
        table: pd.DataFrame,
        part: str,
        caption: str,
        *,
        digits: Digits = "by column",
        artifact: str = "",
        main: bool = False,
        statement: str = "",
        equation: str = "",
        published: bool = False,
        by_row: bool = False,
        private: bool = False,
    ) -> None:
        """Display the first ``MAX_DISPLAYED_ROW_COUNT`` rows of a table, and save all rows as CSV.

        :param table: The table. Its index is not shown.
        :param part: The part of the file name after the chapter's name.
        :param caption: The caption. A description of the data is appended unless ``published`` is set.
        :param digits: The number of decimals, or ``"by column"`` or ``"by cell"`` to derive it from the
            magnitude of each column or cell.
        :param artifact: The name of the paper's table that this one replicates, such as ``"Table 4"``.
        :param main: Whether the report has the table in its results section, and not in its appendix.
        :param statement: The sentences with which the manuscript states this table's result.
        :param equation: LaTeX mathematics that documents set above the table. It must hold no user's text.
        :param published: As in :meth:`save_table`.
        :param by_row: As in :meth:`save_table`.
        :param private: As in :meth:`save_table`.
        """
        self.save_table(table, part, caption, published=published, by_row=by_row, private=private)
        path = self.get_path(part, ".csv")
        computed_heading = "Recomputed" if published else "This run"
        entry = self.tables[path.name]
        entry |= self._make_entry(
            caption, published, artifact=artifact, main=main, statement=statement, equation=equation
        )
        if not by_row:
            entry |= make_table_entry(table, self.unit, digits, computed_heading)
        displayed_entry = dict(entry)
        is_truncated = len(table) > MAX_DISPLAYED_ROW_COUNT
        if by_row or is_truncated:
            displayed_entry |= make_table_entry(
                table.head(MAX_DISPLAYED_ROW_COUNT), self.unit, digits, computed_heading
            )
        if is_truncated:
            displayed_entry["caption"] += f" The first {MAX_DISPLAYED_ROW_COUNT} of {len(table):,} rows."
        self._display_content(
            HTML(render_table_html(displayed_entry, anchor=path.name)),
            private=private or by_row,
            file_name=path.name,
        )

    def attach_file(self, table_part: str, part: str, suffix: str, content: bytes, link_text: str) -> None:
        """Save a file that belongs to a table, and display a link to it. It is published if the table is.

        :param table_part: The ``part`` of a table that has been saved.
        :param part: The part of the file name after the chapter's name.
        :param suffix: The file extension, with its dot.
        :param content: The content of the file.
        :param link_text: The text of the link.
        """
        name = self.get_path(table_part, ".csv").name
        path = self.get_path(part, suffix)
        self._update_files({path.name: content}, delete_names=[self.record_name])
        self.tables[name]["page"] = path.name
        url = quote(Path(os.path.relpath(path)).as_posix() if path.drive == Path.cwd().drive else path.name)
        link = f'<p><a href="{url}">{escape_markdown(link_text)}</a>: <code>{path.name}</code></p>'
        self._display_content(HTML(link), private="private" in self.tables[name], file_name=path.name)

    def show_explorer(self, explorer: Mapping[str, Any]) -> None:
        """Display an explorer in an inline frame, and save it with a table of its inputs.

        :param explorer: A result of ``make_explorer``.
        """
        inputs = pd.DataFrame(explorer["inputs"]).reindex(columns=["label", "min", "max"])
        self.save_table(inputs, "explorer", "The explorer's inputs, and their tested ranges.")
        content = render_explorer(explorer)
        frame_style = "width: 100%; height: 60em; border: 0"
        document = html.escape(content.decode())
        frame = f'<iframe title="Explorer" style="{frame_style}" srcdoc="{document}"></iframe>'
        self._display_content(HTML(f"<div>{frame}</div>"))
        self.attach_file("explorer", "explorer", ".html", content, "This explorer as one file")

    def show_figure(
        self,
        figure: Figure,
        part: str,
        caption: str,
        alt: str,
        *,
        artifact: str = "",
        main: bool = False,
        published: bool = False,
        private: bool = False,
    ) -> None:
        """Display a figure, and save it as PDF and as PNG.

        :param figure: The figure. For synthetic data, a label that says so is added to it.
        :param part: The part of the file name after the chapter's name.
        :param caption: The caption. A description of the data is appended unless ``published`` is set.
        :param alt: The alternative text of the image.
        :param artifact: The name of the paper's figure that this one replicates, such as ``"Figure 6"``.
        :param main: As in :meth:`show_table`.
        :param published: As in :meth:`save_table`.
        :param private: As in :meth:`save_table`.
        """
        if self.provenance.synthetic and not published:
            figure.supxlabel("synthetic data", x=0.99, ha="right", fontsize=7, color="0.4")
        missing_characters = add_fallback_fonts(figure)
        png = io.BytesIO()
        pdf = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure.savefig(png, format="png", dpi=PRINT_DPI, pil_kwargs={"compress_level": 3})
            figure.set_layout_engine("none")
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        name = self.get_path(part, "").name
        contents = {f"{name}.png": png.getvalue(), f"{name}.pdf": pdf.getvalue()}
        self._update_files(contents, delete_names=[self.record_name])
        preview_png = io.BytesIO()
        with Image.open(png) as image:
            image.convert("RGB").reduce(2).save(preview_png, "png", compress_level=4)

        entry = self._make_entry(caption, published, alt=alt, artifact=artifact, main=main, private=private)
        self.figures[name] = entry
        data_uri = "data:image/png;base64," + base64.b64encode(preview_png.getvalue()).decode()
        alt_text = html.escape(collapse_whitespace(alt))
        image_html = f'<img src="{data_uri}" alt="{alt_text}" style="max-width:min(100%,50em)">'
        caption_html = f"<figcaption>{escape_markdown(entry['caption'])}</figcaption>"
        content = HTML(f'<figure class="gpc-figure" id="{name}">{image_html}{caption_html}</figure>')
        self._display_content(content, private=private, file_name=f"{name}.png")
        if missing_characters:
            self.show_text(
                f"No installed font has glyphs for {missing_characters}. Install one, such as Noto Sans."
            )

    def delete_outputs(self, *parts: str) -> None:
        """Delete the files of optional results, so that stale ones are not mistaken for this run's.

        :param parts: The ``part`` of each table or figure to delete.
        """
        suffixes = (".csv", ".html", ".png", ".pdf")
        self._update_files(
            {}, delete_names=[self.get_path(part, suffix).name for part in parts for suffix in suffixes]
        )

    def write_run_record(
        self,
        answer: str,
        method: str,
        *,
        rows: pd.DataFrame,
        settings: Mapping[str, Any],
        topic: str = "",
        finding: str = "",
        opening: str = "",
    ) -> None:
        """Display the chapter's answer, write its run record, and delete the files that the record omits.

        :param answer: The conclusion, as plain text.
        :param method: The chapter's paragraph for the methods section.
        :param rows: The rows that produced the results. Take them from the result object.
        :param settings: The parameter values that produced the results. Take them from the result object.
        :param topic: The chapter's heading in the report, by default its name.
        :param finding: A non-technical summary for the front page.
        :param opening: Text that precedes ``answer``. It counts as computed from every input, even inside
            :meth:`independent_of`.
        """
        TRACKER.check_cells(
            cell for name, cell in self.cell_ids_by_file.items() if (self.output_directory / name).exists()
        )
        provenance = Provenance.from_table(rows)
        if opening:
            display(Markdown(f"**Your mixes.** {escape_markdown(opening)}"), metadata={"private": False})
        self.show_text(answer, lead="Answer, on synthetic data." if provenance.synthetic else "Answer.")
        parameters = {
            name: redact_parameter_value(name, value)
            for name, value in {**provenance.settings, **settings}.items()
        }
        run_identity = {
            "parameters": json.loads(json.dumps(parameters, default=str)),
            "data": describe_rows(rows),
        }

        tables = self.tables
        figures = self.figures
        if all(self.previous_record.get(key) == value for key, value in run_identity.items()):
            # If only some cells were run again, the other files still belong to the same parameters and data.
            tables = self.previous_record["tables"] | tables
            figures = self.previous_record["figures"] | figures
        record = {
            "chapter": self.name,
            **run_identity,
            "versions": get_library_versions(),
            "seconds": round(time.perf_counter() - self.start_time, 1),
            "topic": topic or self.name,
            "answer": f"{opening} {answer}".strip(),
            "in_public": {"answer": answer},
            "independent_of": self.unused_inputs,
            "finding": finding,
            "method": method,
            "tables": {
                name: entry for name, entry in tables.items() if (self.output_directory / name).exists()
            },
            "figures": {
                name: entry
                for name, entry in figures.items()
                if (self.output_directory / f"{name}.png").exists()
            },
        }
        content = json.dumps(record, indent=1, default=str).encode()
        self._update_files({self.record_name: content}, keep_names=list_output_files(record))
