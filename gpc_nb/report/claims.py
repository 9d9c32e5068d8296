"""The papers' claims, with verdicts that are no stronger than their evidence."""

from collections.abc import Iterable

import pandas as pd

from gpc_nb.data.papers import load_published_table
from gpc_nb.evaluation.significance import BETTER, WORSE
from gpc_nb.text import join_with_and

PUBLISHED_EVIDENCE = "the paper's own numbers"
MEASURED_EVIDENCE = "the data in use"
SYNTHETIC_EVIDENCE = "synthetic data"
NO_EVIDENCE = "needs the paper's data"
NOT_TESTED = "not tested"
SYNTHETIC_VERDICT = "no verdict: synthetic data"


def describe_tests(tests: pd.DataFrame) -> str:
    """State the verdicts of a family of comparisons, and its least favourable gain.

    :param tests: A result of ``run_paired_tests``, whose index describes each gain.
    :returns: The text for a claim's row.

    >>> tests = pd.DataFrame({"gain": [0.5], "low": -0.2, "high": 1.2, "effect": 1}, ["Gain in R²"])
    >>> describe_tests(tests.assign(verdict="not significant"))
    'Gain in R²: +0.50 (-0.20 to +1.20)'
    """
    weakest = tests.sort_values("effect").iloc[0]
    estimate = f"{weakest.name}: {weakest.gain:+z.2f} ({weakest.low:+z.2f} to {weakest.high:+z.2f})"
    counts = (
        f". Of {len(tests)} tests, {(tests.verdict == BETTER).sum()} for and "
        f"{(tests.verdict == WORSE).sum()} against"
    )
    return estimate + counts if len(tests) > 1 else estimate


def tabulate_claims(
    published_results: Iterable[tuple[str, bool | None, str]],
    tested_results: Iterable[tuple[str, str, str]],
    is_synthetic: bool,
) -> pd.DataFrame:
    """Tabulate each claim with its verdict on each kind of evidence.

    :param published_results: Each claim's key in ``claims.csv``, whether it follows from the published
        values, or None if they cannot show it, and those values as text.
    :param tested_results: Each claim's key, its verdict on the data in use, and the values as text.
    :param is_synthetic: Whether the data in use are synthetic. They then give no verdict.
    :returns: One row for each claim and kind of evidence.

    >>> table = tabulate_claims([("mean", True, "0.75")], [("mean", "supported on these data", "0.3")], True)
    >>> table.verdict.tolist()
    ['follows', 'no verdict: synthetic data']
    """
    verdicts = {True: "follows", False: "does not follow", None: "cannot be tested"}
    rows = [
        (key, text, NO_EVIDENCE if follows is None else PUBLISHED_EVIDENCE, verdicts[follows])
        for key, follows, text in published_results
    ]
    rows += [
        (
            key,
            text,
            *((SYNTHETIC_EVIDENCE, SYNTHETIC_VERDICT) if is_synthetic else (MEASURED_EVIDENCE, verdict)),
        )
        for key, verdict, text in tested_results
    ]
    results = pd.DataFrame(rows, columns=["key", "ours", "evidence", "verdict"])
    table = results.merge(load_published_table("claims", dtype="str"), on="key")
    return table[["claim", "paper", "published", "ours", "evidence", "verdict", "section"]]


def summarize_claims(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Put each claim's published and computed evidence in one row.

    :param verdicts: A result of :func:`tabulate_claims`.
    :returns: The claim with its source, the published values, this run's values, and this run's verdict.

    >>> summarize_claims(tabulate_claims([("mean", True, "R² 0.75")], [], False)).iloc[0].tolist()
    ['ANFIS beats the ANN on average (ANFIS paper, 4.1)', 'Follows. R² 0.75', nan, 'not tested']
    """
    published_mask = verdicts.evidence.isin([PUBLISHED_EVIDENCE, NO_EVIDENCE])
    published = verdicts[published_mask].set_index("claim")
    tested = verdicts[~published_mask].set_index("claim").reindex(published.index)
    columns = {
        "claim": published.index + " (" + published.paper + " paper, " + published.section + ")",
        "from the published values": published.verdict.str.capitalize() + ". " + published.ours,
        "this run": tested.ours,
        "verdict": tested.verdict.fillna(NOT_TESTED),
    }
    return pd.DataFrame(columns).reset_index(drop=True)


def describe_claims(verdicts: pd.DataFrame) -> str:
    """Count the verdicts on each kind of evidence.

    :param verdicts: A result of :func:`tabulate_claims`.
    :returns: One sentence on the published values, and one on the data in use.

    >>> describe_claims(tabulate_claims([("mean", False, "")], [], False))
    'Of 1 claims that the published values can show, 0 follow from them. None can be tested on these data.'
    """
    published = verdicts.verdict[verdicts.evidence == PUBLISHED_EVIDENCE]
    text = (
        f"Of {len(published)} claims that the published values can show, "
        f"{(published == 'follows').sum()} follow from them."
    )
    if (verdicts.evidence == SYNTHETIC_EVIDENCE).any():
        return f"{text} Synthetic data give no verdict on whether they generalise."
    tested = verdicts.verdict[verdicts.verdict.str.endswith(" on these data")]
    if tested.empty:
        return f"{text} None can be tested on these data."
    counts = tested.str.removesuffix(" on these data").value_counts()
    phrases = [f"{count} {'is' if count == 1 else 'are'} {verdict}" for verdict, count in counts.items()]
    return f"{text} Of {len(tested)} that can be tested on these data, {join_with_and(phrases)}."
