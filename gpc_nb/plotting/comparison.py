"""Figures that compare models, and figures of prediction intervals and mix design."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.artist import setp
from matplotlib.container import BarContainer
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from gpc_nb.data.labels import format_heading
from gpc_nb.design.optimization import OptimizationResult, find_pareto_front
from gpc_nb.design.problem import DOMAIN_CONSTRAINT
from gpc_nb.plotting.style import (
    BLUE,
    GREY,
    NARROW_WIDTH_INCHES,
    RED,
    SKY,
    add_shared_legend,
    create_panels,
    make_palette,
    wrap_axis_label,
)
from gpc_nb.text import format_number

#: RMSE axes are clipped at this multiple of a reference RMSE, so that one outlier leaves the rest readable.
MAX_RMSE_RATIO = 1.6


def plot_rmse_by_protocol(rmse: pd.DataFrame, unit: str, replicate_sd: float) -> Figure:
    """Plot each model's RMSE under each validation protocol, with the replicate SD and the mean baseline.

    Bars are clipped at ``MAX_RMSE_RATIO`` times the largest RMSE of the mean baseline.

    :param rmse: One row per model, including the mean baseline ``"Mean"``, and one column per protocol.
    :param unit: The target's unit, or an empty string.
    :param replicate_sd: The pooled SD of replicates. Its line is drawn only if it is positive.
    :returns: A figure with one panel per protocol.

    >>> import pandas as pd
    >>> from gpc_nb.plotting import plot_rmse_by_protocol
    >>> rmse = pd.DataFrame({"new mix": [10.0, 4.0, 50.0]}, index=["Mean", "ResNet", "ANFIS"])
    >>> figure = plot_rmse_by_protocol(rmse, " MPa", replicate_sd=2.0)
    >>> [text.get_text() for text in figure.axes[0].texts]
    ['10.0', '4.0', '50.0 (clipped)']
    """
    figure, axes = create_panels(rmse.shape[1], height=0.9 + 0.23 * len(rmse), sharey=True)
    max_bar_length = MAX_RMSE_RATIO * rmse.loc["Mean"].max()
    for ax, (protocol, protocol_rmse) in zip(axes, rmse.items(), strict=True):
        lengths = protocol_rmse.clip(upper=max_bar_length).to_numpy()
        sns.barplot(
            x=lengths, y=rmse.index, hue=rmse.index, palette=make_palette(rmse.index), saturation=1, ax=ax
        )
        bars = [container for container in ax.containers if isinstance(container, BarContainer)]
        for bar, value in zip(bars, protocol_rmse, strict=True):
            text = format_number(value, 1 if value < 100 else 0)
            ax.bar_label(
                bar,
                [f"{text} (clipped)" if value > max_bar_length else text],
                padding=2,
                fontsize=7,
                bbox={"color": "white", "pad": 0.3},
            )
        if replicate_sd > 0:
            ax.axvline(replicate_sd, color="black", ls=":", lw=1, label="pooled SD of replicates")
        ax.axvline(protocol_rmse["Mean"], color="black", ls="--", lw=0.7, label="RMSE of the mean baseline")
        ax.set(
            title=str(protocol).capitalize(),
            xlabel=format_heading("rmse", unit),
            ylabel=None,
            xlim=(0, 1.35 * max_bar_length),
            ylim=(len(rmse) - 0.5, -0.5),
        )
    add_shared_legend(figure)
    return figure


def plot_learning_curves(rmse: pd.DataFrame, xlabel: str, unit: str, *, log_scale: bool = False) -> Figure:
    """Plot each model's RMSE against the size of the training set.

    :param rmse: One row per model and one column per training set size.
    :param xlabel: The label of the size axis.
    :param unit: The target's unit, or an empty string.
    :param log_scale: Whether the size axis is logarithmic.
    :returns: The figure.

    >>> import pandas as pd
    >>> from gpc_nb.plotting import plot_learning_curves
    >>> rmse = pd.DataFrame({10: [9.0, 7.0], 40: [8.5, 4.0]}, index=["Mean", "ResNet"])
    >>> plot_learning_curves(rmse, "Training mixes", " MPa").axes[0].get_xticks().tolist()
    [10, 40]
    """
    figure, (ax,) = create_panels(height=2.9)
    sns.lineplot(rmse.T, palette=make_palette(rmse.index), markers=True, ms=7, ax=ax)
    ax.set(
        xscale="log" if log_scale else "linear",
        xlabel=xlabel,
        ylabel=format_heading("rmse", unit),
        ylim=(0, 1.05 * min(rmse.max(axis=None), MAX_RMSE_RATIO * rmse.median().max())),
    )
    ax.set_xticks(list(rmse), list(map(str, rmse)))
    ax.xaxis.set_minor_formatter(NullFormatter())
    add_shared_legend(figure)
    return figure


def plot_prediction_intervals(forecasts: pd.DataFrame, target: str) -> Figure:
    """Plot the measured values of test rows with their prediction intervals, sorted by prediction.

    :param forecasts: A table with the columns ``case``, ``measured``, ``predicted``, ``lower`` and ``upper``.
    :param target: The name of the target column, for the axis label.
    :returns: A figure with one panel per ``case``.

    >>> import pandas as pd
    >>> from gpc_nb.plotting import plot_prediction_intervals
    >>> forecasts = pd.DataFrame({"case": "new mix", "measured": [31, 48], "predicted": [30, 40]})
    >>> figure = plot_prediction_intervals(forecasts.assign(lower=[25, 35], upper=[35, 45]), "strength_mpa")
    >>> [text.get_text() for text in figure.legends[0].texts]
    ['prediction interval', 'predicted', 'measured', 'outside the interval']
    """
    groups = forecasts.groupby("case", sort=False)
    figure, axes = create_panels(groups.ngroups, 1, height=2.3, width=NARROW_WIDTH_INCHES, sharey=True)
    for ax, (case, group) in zip(axes, groups, strict=True):
        rows = group.sort_values("predicted")
        ranks = np.arange(len(rows))
        covered_mask = rows.measured.between(rows.lower, rows.upper)
        ax.fill_between(
            ranks,
            rows.lower,
            rows.upper,
            color=BLUE,
            alpha=0.2,
            lw=0,
            step="mid",
            label="prediction interval",
        )
        ax.plot(ranks, rows.predicted, color=BLUE, label="predicted")
        ax.scatter(
            ranks[covered_mask], rows.measured[covered_mask], s=3, color="0.25", lw=0, label="measured"
        )
        ax.scatter(
            ranks[~covered_mask],
            rows.measured[~covered_mask],
            s=9,
            color=RED,
            marker="x",
            lw=0.7,
            label="outside the interval",
        )
        ax.set(title=str(case).capitalize(), xlabel="Test rows, sorted by prediction")
        ax.set_ylabel(wrap_axis_label(target))
    add_shared_legend(figure, column_count=2)
    return figure


def plot_pareto_front(
    result: OptimizationResult, recommended_mixes: pd.DataFrame, cast_mixes: pd.DataFrame
) -> Figure:
    """Plot the candidates' predicted compressive strength against each objective that it is traded with.

    :param result: The result of ``optimize_mixes``.
    :param recommended_mixes: The candidates to mark with a star.
    :param cast_mixes: The result of ``find_best_cast_mix``, which is marked at its measured strength.
    :returns: A figure with one panel per objective.

    The example uses a stub with the three attributes that are read from ``result``.

    >>> from types import SimpleNamespace
    >>> import pandas as pd
    >>> from gpc_nb.design.problem import Objective
    >>> from gpc_nb.plotting import plot_pareto_front
    >>> mixes = pd.DataFrame({"co2_kg": [150, 200], "predicted_mpa": [30, 45], "required_mpa": 40})
    >>> checks = pd.DataFrame({"strength": [False, True]})
    >>> result = SimpleNamespace(candidates=mixes, constraint_checks=checks, trade_offs=[Objective("co2_kg")])
    >>> plot_pareto_front(result, mixes.tail(1), mixes.head(0)).axes[0].get_ylabel()
    'Predicted compressive strength (MPa)'
    """
    candidates = result.candidates
    figure, axes = create_panels(
        len(result.trade_offs), 1, height=3.3, width=NARROW_WIDTH_INCHES, sharey=True
    )
    passing_mask = result.constraint_checks.all(axis=1)
    domain_mask = result.constraint_checks.get(DOMAIN_CONSTRAINT, passing_mask)
    for ax, objective in zip(axes, result.trade_offs, strict=True):
        name = objective.column
        for mask, color, label in (
            (~passing_mask, "0.78", "fails the specification"),
            (passing_mask, BLUE, "meets the specification"),
        ):
            points = candidates[mask]
            ax.scatter(
                points[name],
                points.predicted_mpa,
                s=5,
                color=color,
                alpha=0.7,
                lw=0,
                label=label,
                rasterized=True,
            )
        front = find_pareto_front(candidates[domain_mask | ~domain_mask.any()], [objective])
        ax.step(front[name], front.predicted_mpa, where="post", color="black", lw=1, label="Pareto front")
        stars = recommended_mixes
        ax.scatter(
            stars[name], stars.predicted_mpa, s=70, marker="*", color=RED, label="recommended", zorder=3
        )
        if len(cast_mixes):
            marker_style: dict[str, Any] = {
                "s": 40,
                "marker": "D",
                "color": "white",
                "edgecolor": "black",
                "zorder": 3,
            }
            ax.scatter(
                cast_mixes[name], cast_mixes.measured_mpa, label="best cast, as measured", **marker_style
            )
        ax.axhline(
            candidates.required_mpa.iloc[0], color="black", ls="--", lw=0.8, label="required average strength"
        )
        ax.set_xlabel(wrap_axis_label(format_heading(name)))
        ax.set_ylabel("Predicted compressive strength (MPa)")
    legend = add_shared_legend(figure, column_count=2)
    for handle in filter(None, legend.legend_handles[:2]):
        setp(handle, sizes=[25], alpha=1)
    return figure


def plot_trial_counts(trial_counts: pd.DataFrame) -> Figure:
    """Plot, for each selection strategy, the empirical CDF of the trials needed to find a top-ranked mix.

    :param trial_counts: One row per simulation, with the columns ``model`` (one of exactly four
        strategies) and ``trials``.
    :returns: The figure.

    >>> import pandas as pd
    >>> from gpc_nb.plotting import plot_trial_counts
    >>> strategies = ["Random", "Heuristic", "Random forest", "Gaussian process"]
    >>> figure = plot_trial_counts(pd.DataFrame({"model": strategies, "trials": [20, 9, 7, 5]}))
    >>> figure.axes[0].get_xlabel()
    'Number of trial mixes'
    """
    figure, (ax,) = create_panels(height=2.7)
    groups = trial_counts.groupby("model", sort=False).trials
    # Two strategies can have identical curves, so the later lines are thinner than the second.
    line_styles = [(GREY, ":", 1.5), (SKY, "-", 5), ("black", "--", 1.5), (RED, "-", 1.5)]
    for (strategy, counts), (color, dash_style, width) in zip(groups, line_styles, strict=True):
        sns.ecdfplot(x=counts, stat="percent", ls=dash_style, lw=width, color=color, label=strategy, ax=ax)
    ax.set(
        xlabel="Number of trial mixes",
        ylabel="Simulations that found\na top-ranked mix (%)",
        xlim=0,
        ylim=(0, 103),
    )
    add_shared_legend(figure, column_count=2)
    return figure
