"""Markup in a header or a file name is escaped in pages, spreadsheets, Word and LaTeX."""

import csv

import docx
import openpyxl
import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from gpc_nb import load_mixes
from gpc_nb.data.schema import RESNET_INPUTS
from gpc_nb.text import collapse_whitespace, escape_markdown

HEADERS = ["<script>alert(1)</script>", "=SUM(A1)", "$x_1$ 5% **b** [a](b) \\input{c}"]
FILE_NAME = "50% $a_b$ `c` & [d](e).csv"


@given(
    st.lists(st.sampled_from([*"<>&\"'*_`[]()#|~{}$\\@!-+= \na", "<b>", "&amp;", "http://a.b", "1. "])).map(
        "".join
    )
)
def test_escape_markdown_round_trips_text(text):
    page = BeautifulSoup(MarkdownIt("gfm-like").render(escape_markdown(text)), "html.parser")
    assert page.get_text().strip() == collapse_whitespace(text)
    assert {tag.name for tag in page.find_all()} <= {"p", "span"}


@pytest.fixture(scope="module")
def markup_book(run_installed_command):
    table = load_mixes("demo").head(40)[[*RESNET_INPUTS[:3], "strength_mpa"]]
    table.set_axis([*HEADERS, "CS"], axis=1).to_csv(run_installed_command.home / FILE_NAME, index=False)
    run_installed_command(
        "gpc-nb",
        "build",
        "--data",
        FILE_NAME,
        "--out",
        "markup",
        "--chapters",
        "1,5,8",
        "-p",
        "features",
        ",".join(HEADERS),
    )
    return run_installed_command.home / "markup"


@pytest.mark.slow
def test_pages_escape_markup(markup_book, browser):
    with browser.new_context() as context:
        page = context.new_page()
        alerts = []
        page.on("dialog", lambda dialog: alerts.append(dialog.message) or dialog.dismiss())
        for name in ("01_data", "05_sensitivity", "08_fair_comparison", "downloads"):
            page.goto((markup_book / "html" / f"{name}.html").as_uri())
            page.evaluate("window.MathJax?.startup?.promise")
            text = page.inner_text("article")
            assert [expected for expected in [*HEADERS, FILE_NAME] if expected not in text] == [], name
    assert not alerts


@pytest.mark.slow
def test_spreadsheets_and_word_tables_escape_markup(markup_book):
    sheets = openpyxl.load_workbook(markup_book / "results" / "tables.xlsx")
    cells = [cell for sheet in sheets for row in sheet for cell in row]
    assert set(HEADERS) <= {cell.value for cell in cells}
    assert "f" not in {cell.data_type for cell in cells}
    texts = {
        cell
        for path in (markup_book / "results").glob("*.csv")
        for row in csv.reader(path.read_text("utf-8-sig").splitlines())
        for cell in row
    }
    assert "'=SUM(A1)" in texts and not any(text.startswith("=") for text in texts)
    tables = docx.Document(markup_book / "results" / "tables.docx").tables
    assert set(HEADERS) <= {cell.text for table in tables for cell in table.column_cells(0)}


@pytest.mark.slow
def test_latex_tables_escape_markup(markup_book):
    text = (markup_book / "results" / "tables.tex").read_text("utf-8")
    assert r"\$x\_1\$ 5\% **b** {[}a{]}(b) \textbackslash input\{c\}" in " ".join(text.split())
    assert r"\input" not in text and "50%" not in text
