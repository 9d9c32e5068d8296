"""The manuscript's structure for any subset of the chapters, and users' text in pandoc's Markdown."""

import json
import re
from itertools import combinations

import pandas as pd
import pypandoc
import pytest
from bs4 import BeautifulSoup
from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

from gpc_nb import load_mixes
from gpc_nb.explain import ResponseSurface
from gpc_nb.report import count_levels, describe_counts, summarize_numeric_columns
from gpc_nb.report.documents import Document
from gpc_nb.report.manuscript import compose_manuscript
from gpc_nb.text import collapse_whitespace

BIBLIOGRAPHY_PATH = ROOT / "book" / "references.bib"
CHAPTER_NUMBERS = ["01", "06", "10", "11", "12"]


@pytest.mark.parametrize(
    "numbers",
    [CHAPTER_NUMBERS, *combinations(CHAPTER_NUMBERS, 4), *combinations(CHAPTER_NUMBERS, 1)],
    ids="+".join,
)
def test_manuscript_cites_each_result_and_has_no_empty_section(demo_book, numbers):
    paths = [next((demo_book / "results").glob(f"{number}_*_run.json")) for number in numbers]
    document = compose_manuscript([json.loads(path.read_bytes()) for path in paths], BIBLIOGRAPHY_PATH)
    markdown = "\n\n".join(document.blocks)
    assert re.findall(r"\\ref\{(.*?)\}", markdown) == re.findall(r"\{#((?:table|figure)-\d+)\}", markdown)
    assert not re.search(r"^(## .*\n\n#|# .*\n\n# )", markdown, re.MULTILINE)
    assert ("Proposed mixes" in markdown) == ("11" in numbers) and ("SHAP" in markdown) == ("12" in numbers)


@settings(max_examples=8)
@given(
    st.lists(st.sampled_from([*"<>&\"'*_`[]()#|~^{}$\\@!-+=:% \na", "<b>", "&amp;", "--", "1. "]), min_size=8)
)
def test_table_cell_stays_text(fragments):
    text = collapse_whitespace("".join(fragments) + "z")
    document = Document("Title", BIBLIOGRAPHY_PATH, is_synthetic=False)
    _, markdown = document.format_table(
        {"printed": [["a", "b"], [text, "c"]], "numeric": [False] * 2}, "Caption"
    )
    html = pypandoc.convert_text(markdown, "html", "markdown-smart", ["--wrap=none"])
    cells = BeautifulSoup(html, "html.parser").select("td")
    assert [cell.get_text() for cell in cells] == [text, "c"] and not cells[0].find_all()


def test_authors_and_years_become_citations():
    document = Document("Title", BIBLIOGRAPHY_PATH, is_synthetic=False)
    assert document.format_text("Nobody (2001)") == r"Nobody \(2001\)" and not document.has_citations
    text = "(Chen and Guestrin, 2016) or Chen and Chen (2008) or as in Geurts et al., 2006 or EN 206"
    assert (
        document.format_text(text) == "[@chen2016] or @{chen2008} or as in @{geurts2006} or EN 206 [-@en206]"
    )


def test_latex_equation_has_subscripts_and_powers_of_ten():
    X = pd.DataFrame({"a": [1, 2, 4, 8, 9], "age_days": [1, 3, 7, 28, 90]})
    surface = ResponseSurface([("a",), ("age_days",), ("a", "a")]).fit(X, X.a)
    surface.coefficients_ = [-2, 0.5, 3, -1.5e-5]
    assert r"y = -2 + 0.5\,x_{1} + 3\,\ln(x_{2}) - 1.5 \times 10^{-5}\,x_{1}^2" in surface.format_latex()


def test_data_summary_uses_headers_and_counts_each_measurement_once(write_csv):
    mixes = load_mixes(
        write_csv(
            "NaOH molarity,Sand type,CS 7d (MPa),CS 28d (MPa),Slump (mm),Notes|"
            "8,river,20,30,100,x|10,crushed,24,34,120,y|12,river,28,38,170,z"
        )
    )
    summary = summarize_numeric_columns(mixes).set_index("variable")
    assert summary.loc["NaOH concentration (M)", "header in the file"] == "NaOH molarity"
    assert summary.loc["Slump (mm)", ["count", "mean"]].tolist() == [3, 130]
    assert summary.loc["The same, at 28 d", ["count", "mean", "sd"]].tolist() == [3, 34, 4]
    assert count_levels(mixes).to_numpy().tolist() == [["Sand type", "river", 4], ["Sand type", "crushed", 2]]
    assert describe_counts(mixes, [], 2).endswith(
        "3 mixes, tested at 7 and 28 days. A further 2 rows were excluded."
    )
