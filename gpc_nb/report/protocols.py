"""Compare a run's settings with those that its paper states, and give the reason for each departure."""

from typing import Any

import pandas as pd

from gpc_nb.data.labels import get_display_name
from gpc_nb.data.schema import ANFIS_INPUTS, RESNET_INPUTS, TARGET
from gpc_nb.data.selection import MIN_ROWS_PER_FOLD
from gpc_nb.evaluation.cross_validation import CrossValidationResult
from gpc_nb.text import join_with_and

#: A setting's name, its value in the paper and in this run, and the reason that applies if those differ.
type ProtocolRow = tuple[str, str, str, str]
PAPER_PROTOCOL_HINT = 'protocol = "paper" follows the paper'


def _make_data_rows(
    fits: CrossValidationResult, row_count: int, age_days: int, inputs: list[str]
) -> list[ProtocolRow]:
    data = fits.training_data
    ages = data.mixes.reindex(columns=["age_days"]).age_days.dropna().unique()
    age_text = {0: "not stated", 1: f"{max(ages, default=0):g} days"}.get(len(ages), f"{len(ages)} ages")
    rows = [
        ("Results", f"{row_count}, unpublished", f"{len(data.y):,}", "The paper does not give its data"),
        (
            "Age",
            f"{age_days} days",
            age_text,
            "Too few results at that age" if data.settings["age_days"] == age_days else "Set by age_days",
        ),
        (
            "Inputs",
            join_with_and(map(get_display_name, inputs)),
            join_with_and(map(get_display_name, data.X)),
            "Set by features" if data.settings["features"] else f"Adapted to the data; {PAPER_PROTOCOL_HINT}",
        ),
    ]
    if data.y.name != TARGET:
        rows.append(("Target", get_display_name(TARGET), get_display_name(str(data.y.name)), "Set by target"))
    return rows


def _tabulate_rows(rows: list[ProtocolRow]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=["setting", "paper", "this run", "reason for a departure"])
    table.loc[table.paper == table["this run"], ["this run", "reason for a departure"]] = ["the same", ""]
    return table


def _format_widths(widths_by_name: dict[str, Any]) -> str:
    return "; ".join(f"{name} {', '.join(map(str, widths))}" for name, widths in widths_by_name.items())


def tabulate_resnet_protocol(fits: CrossValidationResult, cross_validation: bool) -> pd.DataFrame:
    """Tabulate the settings of Huynh et al. (2020) beside those of a run.

    :param fits: The fits of networks from ``make_networks``.
    :param cross_validation: Whether the paper's result is from its ten folds, and not from its single split.
    :returns: The columns ``setting``, ``paper``, ``this run`` and ``reason for a departure``.

    >>> from gpc_nb import load_mixes, select
    >>> from gpc_nb.evaluation import fit_splits, make_row_folds
    >>> from gpc_nb.models import make_networks
    >>> data = select(load_mixes("demo"), RESNET_INPUTS, age_days=7)
    >>> fits = fit_splits(make_networks([2], iterations=2), data, make_row_folds(263, 2, 0), seed=0)
    >>> tabulate_resnet_protocol(fits, cross_validation=True).iloc[3].tolist()
    ['Folds', '10', '2', 'Set by folds']
    """
    # Deferred, because the ANFIS chapters need no PyTorch.
    from gpc_nb.models.deep import DEFAULT_ITERATIONS, PUBLISHED_ITERATIONS, PUBLISHED_WIDTHS, DeepNet

    networks = [model for model in fits.models.values() if isinstance(model, DeepNet)]
    network = networks[0]
    rows = _make_data_rows(fits, 263, 7, RESNET_INPUTS)
    if cross_validation:
        is_limited = len(fits.splits) == len(fits.training_data.y) // MIN_ROWS_PER_FOLD < 10
        rows.append(
            ("Folds", "10", str(len(fits.splits)), "Too few results" if is_limited else "Set by folds")
        )
    else:
        row_counts = " and ".join(str(len(indices)) for indices in fits.splits[0])
        reason = f"The same proportion, with at least {MIN_ROWS_PER_FOLD} test rows"
        rows.append(("Training and test rows", "235 and 28", row_counts, reason))
    widths = {type(model).__name__: model.widths for model in networks}
    published_widths = {name: value for name, value in PUBLISHED_WIDTHS.items() if name in widths}
    is_default_length = network.rescale and network.iterations == DEFAULT_ITERATIONS
    rows += [
        ("Hidden units", _format_widths(published_widths), _format_widths(widths), "Set by widths"),
        (
            "Iterations",
            f"{PUBLISHED_ITERATIONS:,}",
            f"{network.iterations:,}",
            f"To save time; {PAPER_PROTOCOL_HINT}" if is_default_length else "Set by iterations",
        ),
        (
            "Dropout",
            "keep probability of 0.2",
            f"drop probability of {network.dropout:g}",
            "We read 0.2 as the drop probability" if network.dropout == 0.2 else "Set by dropout",
        ),
        (
            "Output",
            "as trained",
            "rescaled on the training rows" if network.rescale else "as trained",
            f"Removes dropout's bias; {PAPER_PROTOCOL_HINT}",
        ),
        ("Minibatch", "not stated", f"up to {network.batch_size} rows", "Chosen without the test rows"),
        ("R²", "squared correlation", "squared correlation", ""),
    ]
    return _tabulate_rows(rows)


def tabulate_anfis_protocol(fits: CrossValidationResult) -> pd.DataFrame:
    """Tabulate the settings of Dao et al. (2019) beside those of a run.

    :param fits: The fits of ``"SCG net"`` and ``"ANFIS"`` to random splits.
    :returns: The columns ``setting``, ``paper``, ``this run`` and ``reason for a departure``.

    >>> from gpc_nb import ANFIS, SCGNet, load_mixes, select
    >>> from gpc_nb.evaluation import RandomSplits, fit_splits
    >>> data = select(load_mixes("demo"), ANFIS_INPUTS, age_days=28)
    >>> fits = fit_splits({"SCG net": SCGNet(), "ANFIS": ANFIS()}, data, RandomSplits(210, 2, 0.3, 0), seed=0)
    >>> tabulate_anfis_protocol(fits).iloc[3].tolist()
    ['Random splits', '100', '2', 'Set by runs']
    """
    hidden = list(fits.models["SCG net"].hidden)
    anfis = fits.models["ANFIS"]
    test_fraction = getattr(fits.splits, "test_fraction", len(fits.splits[0][1]) / len(fits.training_data.y))
    return _tabulate_rows(
        [
            *_make_data_rows(fits, 210, 28, ANFIS_INPUTS),
            ("Random splits", "100", f"{len(fits.splits):,}", "Set by runs"),
            ("Test rows", "30%", f"{test_fraction:.0%}", "Changed in the notebook"),
            ("Test rows in training", "yes, by section 3.2", "never", "They would inflate the test scores"),
            (
                "Network",
                "five hidden layers",
                f"{join_with_and(hidden)} hidden units",
                "We read five as one layer's size" if hidden == [5] else "Set by hidden",
            ),
            (
                "ANFIS",
                "not stated",
                f"radius {anfis.radius:g}, {anfis.epochs} epochs",
                "Usual toolbox defaults"
                if (anfis.radius, anfis.epochs) == (0.5, 10)
                else "Set by radius and epochs",
            ),
            ("R²", "1 − SSE/SST", "1 − SSE/SST", ""),
        ]
    )
