"""Write the files that combine the chapters' run records: the manuscript, the report and all tables."""

import zipfile
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby
from pathlib import Path

import xlsxwriter

from gpc_nb.report.documents import Document
from gpc_nb.report.manuscript import compose_manuscript
from gpc_nb.report.run_record import RunRecord
from gpc_nb.report.tables import TableEntry
from gpc_nb.text import collapse_whitespace, join_with_and

DOWNLOAD_FILES = [
    *(f"manuscript.{extension}" for extension in ("docx", "tex", "zip")),
    *(f"tables.{extension}" for extension in ("docx", "tex", "xlsx")),
    "report.docx",
    "methods.txt",
]
#: The software whose versions the methods section gives.
REPORTED_SOFTWARE = ("gpc-nb", "python", "scikit-learn", "torch")
REPLICATION_STATEMENT = (
    "The study replicates methods of Huynh et al. (2020) and Dao et al. (2019). Their data are unpublished, "
    "so their scores are shown for comparison and were not reproduced."
)


def compose_methods(records: Sequence[RunRecord]) -> list[str]:
    """Return one methods paragraph per chapter, preceded by the data, seed and software if they change."""
    paragraphs = [REPLICATION_STATEMENT]
    previous_setup_sentence = ""
    for record in records:
        software = ", ".join(f"{name} {record['versions'][name]}" for name in REPORTED_SOFTWARE)
        data = record["data"]
        seed = record["parameters"]["seed"]
        setup_sentence = (
            f"ran on {data['description']}, with random seed {seed} ({software}). {data.get('credit', '')}"
        )
        if setup_sentence != previous_setup_sentence:
            paragraphs.append(
                f"{'The following analyses' if previous_setup_sentence else 'It'} {setup_sentence}"
            )
        paragraphs.append(record["method"])
        previous_setup_sentence = setup_sentence
    return [collapse_whitespace(" ".join(paragraphs[:2])), *map(collapse_whitespace, paragraphs[2:])]


def _write_workbook(tables: Mapping[str, TableEntry], path: Path) -> None:
    with xlsxwriter.Workbook(path, {"strings_to_formulas": False, "strings_to_urls": False}) as workbook:
        bold = workbook.add_format({"bold": True, "text_wrap": True})
        contents_sheet = workbook.add_worksheet("Contents")
        for table_index, (name, table) in enumerate(tables.items()):
            sheet = workbook.add_worksheet(f"{table_index + 1} {Path(name).stem}"[:31])
            # Without this handler, "{=...}" would be written as an array formula.
            sheet.add_write_handler(str, lambda worksheet, *arguments: worksheet.write_string(*arguments))
            contents_sheet.write_row(table_index, 0, [sheet.name, table["caption"]])
            sheet.write(0, 0, table["caption"])
            for group, group_columns in groupby(enumerate(table.get("groups", [])), key=lambda pair: pair[1]):
                sheet.write(1, next(group_columns)[0], group, bold)
            names, *rows = table["printed"]
            sheet.write_row(2, 0, names, bold)
            for row_index, (texts, values) in enumerate(zip(rows, table["values"], strict=True)):
                # Numbers are unrounded. Text and booleans are formatted as on the page.
                pairs = zip(texts, values, strict=True)
                sheet.write_row(
                    3 + row_index,
                    0,
                    [text if isinstance(value, str | bool) else value for text, value in pairs],
                )
            sheet.set_column(0, len(names), 18)
        contents_sheet.set_column(0, 0, 34)


def _add_chapter_results(document: Document, records: Sequence[RunRecord], *, main: bool) -> None:
    """Add each chapter's answer with its main tables and figures, or if not `main`, all the others."""
    for record in records:
        results = [
            document.format_table(entry, entry["caption"])
            for entry in record["tables"].values()
            if "printed" in entry and entry.get("main", False) == main
        ]
        results += [
            document.format_figure(name, entry["caption"])
            for name, entry in record["figures"].items()
            if entry.get("main", False) == main
        ]
        if results:
            document.add_heading(record.get("topic", record["chapter"]), 2)
            answer = document.format_text(record["answer"]) if main else ""
            references, blocks = zip(*results, strict=True)
            document.blocks += [f"{answer} See {join_with_and(references)}.".strip(), *blocks]


def _create_report(title: str, records: Sequence[RunRecord], bibliography_path: Path) -> Document:
    """Return a document that begins with the methods of every chapter."""
    is_synthetic = any(record["data"]["synthetic"] for record in records)
    document = Document(title, bibliography_path, is_synthetic=is_synthetic)
    document.add_heading("Methods")
    for paragraph in compose_methods(records):
        document.add_paragraph(paragraph)
    return document


def write_downloads(records: Sequence[RunRecord], output_directory: Path, bibliography_path: Path) -> None:
    """Write the `DOWNLOAD_FILES` from `records` to `output_directory`, which must hold their figures."""
    manuscript = compose_manuscript(records, bibliography_path)

    report = _create_report(
        "Predicting the compressive strength of geopolymer concrete", records, bibliography_path
    )
    report.add_heading("Results")
    _add_chapter_results(report, records, main=True)
    report.add_references()
    report.add_heading("Appendix")
    _add_chapter_results(report, records, main=False)

    tables = {
        name: table for record in records for name, table in record["tables"].items() if "printed" in table
    }
    all_tables = _create_report("Methods and tables", records, bibliography_path)
    all_tables.add_heading("Tables")
    all_tables.blocks += [all_tables.format_table(table, table["caption"])[1] for table in tables.values()]
    all_tables.add_references()

    writers: dict[str, Callable[[Path], None]] = {
        "report.docx": report.write_word,
        "tables.docx": all_tables.write_word,
        "tables.tex": all_tables.write_latex,
        "manuscript.docx": manuscript.write_word,
        "manuscript.tex": manuscript.write_latex,
        "tables.xlsx": partial(_write_workbook, tables),
    }
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: writers[name](output_directory / name), writers))
    (output_directory / "methods.txt").write_text(" ".join(compose_methods(records)) + "\n", encoding="utf-8")
    with zipfile.ZipFile(output_directory / "manuscript.zip", "w") as archive:
        for name in ["manuscript.tex", *(f"{name}.png" for name in manuscript.figure_names)]:
            archive.write(output_directory / name, name)
