"""The values published in the two papers. They are used only for comparison.

ResNet paper: Huynh et al., Applied Sciences 10 (2020) 7726. ANFIS paper: Dao et al., Materials 12 (2019) 983.
"""

from pathlib import Path
from typing import Any, Self

import pandas as pd


class PublishedNumber(float):
    """A float that stores its published formatting in `text`, such as `0.830`."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


def load_published_table(name: str, **options: Any) -> pd.DataFrame:
    """Load one published table, in the layout of this book's results.

    :param name: The table's name, such as `"resnet_table5"`.
    :param options: Keyword arguments for `pandas.read_csv`.
    :returns: The published values.

    >>> from gpc_nb.data import load_published_table
    >>> table = load_published_table("resnet_table2").set_index("column")
    >>> table.loc["naoh_molarity", ["min", "max"]].tolist()
    [4.0, 18.0]
    """
    return pd.read_csv(Path(__file__).with_name("published") / f"{name}.csv", **options)


def join_published_values(
    computed: pd.DataFrame, name: str, on: list[str], where: dict[str, str] | None = None
) -> pd.DataFrame:
    """Join the published values to the computed ones.

    :param computed: The results of this run.
    :param name: The published table's name, as for `load_published_table`.
    :param on: The key columns that identify a row.
    :param where: Column values that select the published rows.
    :returns: The key columns, the other computed columns, and each of those that the published table also
        has, with the prefix `published_`.

    >>> import pandas as pd
    >>> from gpc_nb.data import join_published_values
    >>> computed = pd.DataFrame({"column": ["naoh_molarity"], "max": [16.0]})
    >>> join_published_values(computed, "resnet_table2", on=["column"])
              column   max published_max
    0  naoh_molarity  16.0          18.0
    """
    published = load_published_table(name)
    published_texts = load_published_table(name, dtype="str")
    shared_columns = [column for column in computed if column in published and column not in on]
    for column in shared_columns:
        published[column] = pd.Series(
            [text if pd.isna(text) else PublishedNumber(text) for text in published_texts[column]],
            dtype=object,
        )
    for column, value in (where or {}).items():
        published = published[published[column] == value]
    ordered_columns = [*on, *(column for column in computed if column not in on)]
    joined = computed[ordered_columns].join(
        published.set_index(on)[shared_columns].add_prefix("published_"), on=on
    )
    joined.attrs["row_names"] = len(on)  # the heading over the computed columns starts after the keys
    return joined
