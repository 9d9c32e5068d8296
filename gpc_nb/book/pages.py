"""The pages that a build writes: chapters with their links, findings, downloads and the reference tables."""

from collections import ChainMap, defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from gpc_nb.book.notebooks import ChapterSource
from gpc_nb.book.publication import Publication, list_public_files
from gpc_nb.data.schema import QUANTITIES
from gpc_nb.parameters import MAX_VALUES
from gpc_nb.report.claims import NOT_TESTED
from gpc_nb.report.downloads import compose_methods
from gpc_nb.report.run_record import RunRecord, list_explorer_files
from gpc_nb.report.tables import render_table_html
from gpc_nb.report.templating import render_template
from gpc_nb.text import collapse_whitespace, escape_markdown

#: The chapters that replicate each paper.
PAPER_CHAPTERS = {
    "The ResNet paper, Huynh et al. (2020)": ("02", "03", "04", "05"),
    "The ANFIS paper, Dao et al. (2019)": ("06", "07"),
}
#: Chapter 09's verdicts, which the front page repeats if the data test any claim.
VERDICT_TABLE = "09_claims_summary.csv"
#: The candidates for the front page's figure, in order of preference.
FRONT_PAGE_FIGURES = (
    "08_fair_comparison_protocols",
    "03_table5_cross_validation_by_fold",
    "06_ann_anfis_100_runs_figure5",
)


def make_chapter_page(publication: Publication) -> nbformat.NotebookNode:
    """Make a page of an executed notebook, with links to its files at the end.

    The outputs of the cells that are tagged `headline` move to the top, below the chapter's question.
    """
    public_record = publication.make_record()
    page = publication.make_page()
    headline_cell = new_code_cell(
        "# A cell without source is not rendered.", id="headline", metadata={"tags": ["remove-input"]}
    )
    for cell in page.cells:
        if "headline" in cell.metadata.get("tags", []):
            headline_cell.outputs += cell.outputs
            cell.outputs = []
    page.cells.insert(1, headline_cell)
    links = render_template(
        "chapter_files.html", record=public_record, public_files=list_public_files(public_record)
    )
    page.cells.append(new_markdown_cell(links, id="downloads"))
    return page


def make_skipped_page(chapter: ChapterSource, reason: str) -> nbformat.NotebookNode:
    """Return the page of a skipped chapter. It is a notebook, since other chapters link to `.ipynb`."""
    advice = "[Your own data](own-data.md) lists the columns that each chapter needs."
    text = f"# {chapter.title}\n\n**This chapter is skipped.** {escape_markdown(reason)}\n\n{advice}"
    return new_notebook(cells=[new_markdown_cell(text, id="skipped")])


def _list_artifacts(records: Mapping[str, RunRecord], numbers: Sequence[str]) -> list[tuple[str, str]]:
    """Return the label and the URL of each table, then each figure, that the chapters `numbers` replicate."""
    urls = {
        entry["artifact"]: f"{name}.html#{anchor}"
        for name, record in sorted(records.items())
        for anchor, entry in (record["tables"] | record["figures"]).items()
        if name[:2] in numbers and entry.get("artifact")
    }
    return sorted(urls.items(), key=lambda item: (not item[0].startswith("Table"), int(item[0].split()[-1])))


def write_book_pages(
    chapters: Sequence[ChapterSource],
    public_records: Mapping[str, RunRecord],
    combined_names: Collection[str],
    site_directory: Path,
) -> None:
    """Write the pages and fragments that use several chapters. Results come from `combined_names` only."""
    records = {name: record for name, record in public_records.items() if name in combined_names}
    chapter_numbers = defaultdict(list)
    for chapter in chapters:
        for name, entry in chapter.parameters.items():
            chapter_numbers[name, entry["default"], entry["help"]].append(chapter.number)
    verdicts = records.get("09_claims", {}).get("tables", {}).get(VERDICT_TABLE)
    if verdicts and all(row[-1] == NOT_TESTED for row in verdicts["printed"][1:]):
        verdicts = None
    values_by_page: dict[str, dict[str, Any]] = {
        "_findings.md": {
            "other_links": [f"[{name[:2]}]({name})" for name in public_records if name not in records],
            "verdict_table": collapse_whitespace(render_table_html(verdicts, "verdicts")) if verdicts else "",
            "figure_names": FRONT_PAGE_FIGURES,
            "figures": ChainMap(*(record["figures"] for record in records.values())),
        },
        "_explorer.md": {"has_explorer": bool(list_explorer_files(records.values()))},
        "_artifacts.md": {
            "artifacts_by_paper": {
                paper: _list_artifacts(public_records, numbers) for paper, numbers in PAPER_CHAPTERS.items()
            }
        },
        "_parameters.md": {
            "parameters": chapter_numbers,
            "chapter_count": len(chapters),
            "max_values": MAX_VALUES,
        },
        "_columns.md": {"quantities": QUANTITIES},
        "downloads.md": {
            "methods": compose_methods(list(records.values())),
            "versions": [
                " ".join(pair) for record in records.values() for pair in record["versions"].items()
            ],
        },
    }
    for name, values in values_by_page.items():
        (site_directory / name).write_text(render_template(name, records=records, **values), encoding="utf-8")
