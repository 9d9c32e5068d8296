"""The generated fragments of the front page."""

import pytest

from gpc_nb.book.pages import VERDICT_TABLE, write_book_pages
from gpc_nb.report.downloads import REPORTED_SOFTWARE


@pytest.mark.parametrize(("verdict", "has_table"), [("not tested", False), ("supported on these data", True)])
def test_front_page_repeats_verdicts_only_if_a_claim_was_tested(tmp_path, verdict, has_table):
    rows = [["Claim", "Verdict"], ["First", "not tested"], ["Second", verdict]]
    record = {
        "data": {"description": "the data in *lab*.csv", "synthetic": False},
        "parameters": {"seed": 0},
        "versions": dict.fromkeys(REPORTED_SOFTWARE, "1"),
        "seconds": 1,
        "answer": "An answer.",
        "method": "A method.",
        "tables": {VERDICT_TABLE: {"printed": rows, "numeric": [False, False], "caption": "Claims."}},
        "figures": {},
    }
    write_book_pages([], {"09_claims": record}, ["09_claims"], tmp_path)
    text = (tmp_path / "_findings.md").read_text("utf-8")
    assert ("<table" in text) == has_table
    assert "- An answer. [Chapter 09](09_claims)" in text and "*lab*" not in text
