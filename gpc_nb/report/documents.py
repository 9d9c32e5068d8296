"""A document in pandoc's Markdown, with numbered tables and figures, and its conversion to Word and LaTeX."""

import json
import re
import unicodedata
import zipfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pypandoc

from gpc_nb.report.tables import TableEntry, compute_column_fractions
from gpc_nb.text import collapse_whitespace

ASSET_DIRECTORY = Path(__file__).with_name("document_assets")
#: In the reference document's page header, the text that `SYNTHETIC_MARK` or nothing replaces.
PAGE_MARK = "PAGE_MARK"
SYNTHETIC_MARK = "Synthetic data: evidence for no claim"
#: The approximate number of characters in a line of a table.
TABLE_LINE_LENGTH = 110
_GREEK_LETTER_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi "
    "chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
)
#: Symbols that LaTeX's default text font lacks, and its mathematical font has.
_MATH_SYMBOLS = {
    "≥": r"\geq",
    "≤": r"\leq",
    "−": "-",
    "′": "'",
    **{
        letter: rf"\{name}"
        for letter, name in zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK_LETTER_NAMES.split(), strict=True)
    },
    **{subscript: f"_{digit}" for digit, subscript in enumerate("₀₁₂₃₄₅₆₇₈₉")},
}
#: Text outside Latin-1 and common punctuation, which the default font of a LaTeX engine may lack.
_NON_LATIN_PATTERN = re.compile("[^\x00-\xff–—‘’“”…]+")


def escape_pandoc(text: str) -> str:
    """Escape every ASCII punctuation mark, so that pandoc reads `text` literally."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", collapse_whitespace(text))


@cache
def _compile_citation_patterns(bibliography_path: Path) -> list[tuple[re.Pattern[str], str]]:
    """Return the patterns by which escaped text names each work, with their replacements as citations."""
    patterns = []
    for work in json.loads(pypandoc.convert_file(bibliography_path, "csljson", format="biblatex")):
        key = work["id"]
        if surname := work["author"][0].get("family"):
            authors = rf"\b{surname}(?: et al\\\.| and \w+)?"
            year = work["issued"]["date-parts"][0][0]
            patterns.append((rf"\\\({authors}\\, {year}\\\)", f"[@{key}]"))
            patterns.append((rf"{authors}(?:\\, {year}| \\\({year}\\\))", f"@{{{key}}}"))
        else:  # a standard, whose key is its number
            patterns.append((re.sub(r"\d+", r" \g<0>", key.upper()) + r"\b", rf"\g<0> [-@{key}]"))
    return [(re.compile(pattern), replacement) for pattern, replacement in patterns]


def _apply_fallback_font(match: re.Match[str]) -> str:
    """Return a `script` macro call with a font for `match`, and a substitute for pdfLaTeX."""
    from gpc_nb.plotting.style import find_font_family  # deferred, because Matplotlib is slow to load

    text = match[0]
    letters = re.sub("[^A-Za-z0-9°]", "", unicodedata.normalize("NFKD", text))
    substitute = letters or " ".join(f"U+{ord(character):04X}" for character in text)
    return rf"\script{{{find_font_family(text[0]) or 'none'}}}{{{text}}}{{{substitute}}}"


class Document:
    """Accumulates Markdown. Every argument is plain text unless its name says otherwise."""

    def __init__(self, title: str, bibliography_path: Path, *, is_synthetic: bool) -> None:
        self.blocks = [f"% {escape_pandoc(title)}"]
        self.bibliography_path = bibliography_path
        self.page_mark = SYNTHETIC_MARK if is_synthetic else ""
        self.table_count = 0
        self.figure_names: list[str] = []
        self.has_citations = False

    def format_text(self, text: str) -> str:
        """Return `text` as Markdown, with a citation for each author and year of the bibliography."""
        markdown = escape_pandoc(text)
        for pattern, replacement in _compile_citation_patterns(self.bibliography_path):
            markdown, count = pattern.subn(replacement, markdown)
            self.has_citations |= count > 0
        return markdown

    def add_heading(self, text: str, level: int = 1) -> None:
        """Append a numbered heading."""
        self.blocks.append(f"{'#' * level} {escape_pandoc(text)}")

    def add_paragraph(self, text: str) -> None:
        """Append a paragraph."""
        self.blocks.append(self.format_text(text))

    def add_references(self) -> None:
        """Append the list of cited works, if there are any so far."""
        if self.has_citations:
            self.blocks += ["# References {.unnumbered}", "::: {#refs}\n:::"]

    def format_table(self, table: TableEntry, caption: str) -> tuple[str, str]:
        """Give `table` the next number. Return the Markdown of a reference to it, and its own."""
        self.table_count += 1
        headings, *rows = table["printed"]
        groups = table.get("groups", [""] * len(headings))
        headings = [
            f"{heading}, {group.lower()}" if group else heading
            for heading, group in zip(headings, groups, strict=True)
        ]
        # In a pipe table, the number of dashes gives a column's relative width.
        rules = [
            f"{'-' * round(200 * fraction)}-:" if is_numeric else f":-{'-' * round(200 * fraction)}"
            for fraction, is_numeric in zip(
                compute_column_fractions([headings, *rows], TABLE_LINE_LENGTH), table["numeric"], strict=True
            )
        ]
        header, *body = ([self.format_text(cell) for cell in row] for row in [headings, *rows])
        lines = "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rules, *body])
        markdown = f"{lines}\n\n: {self.format_text(caption)} {{#table-{self.table_count}}}"
        if "equation" in table:
            markdown = f"$${table['equation']}$$\n\n{markdown}"
        return self._format_reference("Table", self.table_count), markdown

    def format_figure(self, name: str, caption: str) -> tuple[str, str]:
        """Give the figure `name` the next number. Return the Markdown of a reference to it, and its own."""
        self.figure_names.append(name)
        number = len(self.figure_names)
        markdown = f"![{self.format_text(caption)}]({name}){{#figure-{number}}}"
        return self._format_reference("Figure", number), markdown

    @staticmethod
    def _format_reference(kind: str, number: int) -> str:
        """Return a cross-reference: LaTeX's own, which follows later edits, or the number for Word."""
        word_run = f"<w:r><w:t>{number}</w:t></w:r>"
        return f"{kind}\\ `\\ref{{{kind.lower()}-{number}}}`{{=latex}}`{word_run}`{{=openxml}}"

    def _run_pandoc(self, output_format: str, arguments: Sequence[str], path: Path) -> None:
        common_arguments = [
            "--standalone",
            "--citeproc",
            "--number-sections",
            f"--bibliography={self.bibliography_path}",
            f"--resource-path={path.parent}",
            "--fail-if-warnings",
        ]
        pypandoc.convert_text(
            "\n\n".join(self.blocks),
            output_format,
            "markdown-smart-auto_identifiers",
            [*common_arguments, *arguments],
            outputfile=path,
            verify_format=False,
        )

    def write_word(self, path: Path) -> None:
        """Write a Word document. The figures must be in the same directory."""
        with TemporaryDirectory() as directory:
            reference_path = Path(directory) / "reference.docx"
            with (
                zipfile.ZipFile(ASSET_DIRECTORY / "reference.docx") as source,
                zipfile.ZipFile(reference_path, "w") as reference,
            ):
                for name in source.namelist():
                    reference.writestr(
                        name, source.read(name).replace(PAGE_MARK.encode(), self.page_mark.encode())
                    )
            arguments = [
                f"--reference-doc={reference_path}",
                "--default-image-extension=png",
                "--metadata=lang:en-GB",
            ]
            self._run_pandoc("docx+native_numbering", arguments, path)

    def write_latex(self, path: Path) -> None:
        """Write a LaTeX document, which takes each figure as PDF if that exists, and otherwise as PNG."""
        arguments = [
            f"--template={ASSET_DIRECTORY / 'template.tex'}",
            f"--variable=page-mark={self.page_mark}",
        ]
        self._run_pandoc("latex", arguments, path)
        symbols = {ord(symbol): rf"\ensuremath{{{math}}}" for symbol, math in _MATH_SYMBOLS.items()}
        text = path.read_text("utf-8").translate(symbols)
        path.write_text(_NON_LATIN_PATTERN.sub(_apply_fallback_font, text), encoding="utf-8")
