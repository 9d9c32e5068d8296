"""Book builds with default parameters on the literature, and on synthetic files up to the row limit."""

import pandas as pd

from benchmarks.interfaces import time_book_builds
from benchmarks.measure import Tables
from benchmarks.synthetic import make_synthetic_mixes


def run_benchmark() -> Tables:
    yield "The literature's book", pd.DataFrame([time_book_builds("literature", rebuild=True)])
    for row_count in (3000, 25_000):
        timings = time_book_builds(make_synthetic_mixes(row_count), rebuild=False)
        yield f"A book of {row_count:,} results", pd.DataFrame([timings])
