"""Figures of predictions and scores, in the forms that the two papers use."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from gpc_nb.data.labels import format_heading
from gpc_nb.evaluation.metrics import compute_scores
from gpc_nb.plotting.style import (
    MAX_VECTOR_POINT_COUNT,
    NARROW_WIDTH_INCHES,
    WIDTH_INCHES,
    add_shared_legend,
    append_unit,
    create_panels,
    get_model_color,
    make_palette,
    wrap_axis_label,
)
from gpc_nb.text import format_number


def _format_panel_title(group_key: tuple) -> str:
    return ", ".join(wrap_axis_label(value, 40) for value in group_key)


def plot_parity(
    predictions: pd.DataFrame, by: list[str], unit: str, column_count: int = 3, r2_metric: str = "r2"
) -> Figure:
    """Plot predicted against measured values, with the line of equality and the least-squares line.

    :param predictions: A table with the columns ``model``, ``measured`` and ``predicted``.
    :param by: The columns to group by. Each group gets a panel.
    :param unit: The target's unit, or an empty string.
    :param column_count: The maximum number of panels in a row.
    :param r2_metric: The definition of R²: ``"r2"``, or ``"r2_correlation"`` for the squared correlation.
    :returns: The figure. Each panel's title gives the slope, the intercept and R².

    >>> import pandas as pd
    >>> from gpc_nb.plotting import plot_parity
    >>> predictions = pd.DataFrame({"model": "ANN", "measured": [20, 30, 40], "predicted": [22, 30, 38]})
    >>> print(plot_parity(predictions, ["model"], " MPa").axes[0].get_title())
    ANN
    slope 0.80, intercept 6.0, R² 0.96
    """
    groups = predictions.groupby(by, sort=False)
    height, width = (2.8, WIDTH_INCHES) if groups.ngroups > 1 else (3.9, NARROW_WIDTH_INCHES)
    figure, axes = create_panels(groups.ngroups, column_count, height, width, sharex=True, sharey=True)
    limits = predictions.measured.agg(["min", "max"]).to_numpy()
    for ax, (key, group) in zip(axes, groups, strict=True):
        measured = group.measured.to_numpy()
        predicted = group.predicted.to_numpy()
        title = _format_panel_title(key)
        ax.plot(limits, limits, "k--", lw=0.8, label="line of equality")
        marker_style = {"s": 14, "alpha": 0.7, "lw": 0, "rasterized": len(group) > MAX_VECTOR_POINT_COUNT}
        color = get_model_color(group.model.iloc[0])
        sns.scatterplot(x=measured, y=predicted, color=color, ax=ax, **marker_style)
        if np.ptp(measured):
            slope, intercept = np.polyfit(measured, predicted, 1)
            ax.plot(limits, intercept + slope * limits, color="0.35", lw=1.2, label="least-squares line")
            r2 = format_number(getattr(compute_scores(measured, predicted), r2_metric), 2)
            title += f"\nslope {format_number(slope, 2)}, intercept {format_number(intercept, 1)}, R² {r2}"
        ax.set(xlabel=append_unit("Measured", unit), ylabel=append_unit("Predicted", unit))
        if groups.ngroups == 1:
            ax.set_box_aspect(1)
        ax.set_title(title, fontsize=8)
        ax.label_outer()
    add_shared_legend(figure)
    return figure


def plot_prediction_traces(
    predictions: pd.DataFrame, by: list[str], unit: str, column_count: int = 2
) -> Figure:
    """Plot measured and predicted values against the observation number.

    :param predictions: A table with the columns ``model``, ``measured`` and ``predicted``.
    :param by: The columns to group by. Each group gets a panel.
    :param unit: The target's unit, or an empty string.
    :param column_count: The maximum number of panels in a row.
    :returns: The figure.

    >>> import pandas as pd
    >>> from gpc_nb.plotting import plot_prediction_traces
    >>> predictions = pd.DataFrame({"model": "ANN", "measured": [20, 30, 40], "predicted": [22, 30, 38]})
    >>> figure = plot_prediction_traces(predictions, ["model"], " MPa")
    >>> [line.get_label() for line in figure.axes[0].lines]
    ['measured', 'predicted by ANN']
    """
    groups = predictions.groupby(by, sort=False)
    figure, axes = create_panels(groups.ngroups, column_count, height=1.9, sharey=True)
    for ax, (key, group) in zip(axes, groups, strict=True):
        observation_numbers = np.arange(1, len(group) + 1)
        model_name = group.model.iloc[0]
        ax.plot(observation_numbers, group.measured, "k", lw=0.8, label="measured")
        ax.plot(
            observation_numbers,
            group.predicted,
            "--",
            color=get_model_color(model_name),
            lw=1.3,
            label=f"predicted by {model_name}",
        )
        ax.set(title=_format_panel_title(key), xlabel="Observation", ylabel=append_unit("Target", unit))
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    add_shared_legend(figure)
    return figure


def plot_convergence(curves: pd.DataFrame, unit: str) -> Figure:
    """Plot RMSE against the training iteration, for the validation rows and for the training rows.

    :param curves: A table with the columns ``model``, ``iteration``, ``rmse`` and ``part``, which is
        ``"test"`` for the validation rows and ``"train"`` for the training rows.
    :param unit: The target's unit, or an empty string.
    :returns: A figure with two panels and a logarithmic iteration axis.

    >>> import pandas as pd
    >>> from gpc_nb.plotting import plot_convergence
    >>> curves = pd.DataFrame({"model": "ANN", "iteration": [10, 10, 100, 100], "rmse": [9, 8, 5, 4]})
    >>> figure = plot_convergence(curves.assign(part=["test", "train"] * 2), " MPa")
    >>> [ax.get_title() for ax in figure.axes]
    ['Test rows', 'Training rows']
    """
    figure, axes = create_panels(2, 2, height=2.8, sharey=True)
    for ax, subset, title in zip(axes, ("test", "train"), ("Test rows", "Training rows"), strict=True):
        sns.lineplot(
            curves[curves.part == subset],
            x="iteration",
            y="rmse",
            hue="model",
            style="model",
            palette=make_palette(curves.model),
            errorbar=None,
            legend=subset == "test",
            ax=ax,
        )
        ax.set(xscale="log", xlabel="Iteration", title=title)
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        ax.xaxis.set_tick_params(which="minor", labelbottom=False)
    axes[0].set(ylabel=format_heading("rmse", unit), ylim=0)
    add_shared_legend(figure)
    return figure


def plot_grouped_bars(table: pd.DataFrame, xlabel: str, ylabel: str) -> Figure:
    """Plot one bar for each model in each category.

    :param table: The bar heights, with one row per model and one column per category.
    :param xlabel: The label of the category axis.
    :param ylabel: The label of the value axis.
    :returns: The figure.

    >>> import pandas as pd
    >>> from gpc_nb.plotting import plot_grouped_bars
    >>> table = pd.DataFrame({"0 to 5": [60, 70], "over 5": [40, 30]}, index=["ANN", "ResNet"])
    >>> figure = plot_grouped_bars(table, "Relative error (%)", "Test rows (%)")
    >>> figure.axes[0].containers[1].datavalues.tolist()
    [70.0, 30.0]
    """
    figure, (ax,) = create_panels(height=2.8)
    bars = table.rename_axis(index="model", columns="category").stack().reset_index(name="height")
    sns.barplot(
        bars, x="category", y="height", hue="model", palette=make_palette(table.index), saturation=1, ax=ax
    )
    ax.set(xlabel=xlabel, ylabel=ylabel)
    add_shared_legend(figure)
    return figure


def plot_scores_by_fold(scores: pd.DataFrame, metrics: list[str], unit: str) -> Figure:
    """Plot each model's score in each fold. A grey line joins the scores of one fold.

    :param scores: A table with the columns ``model``, ``run`` (the fold) and each of ``metrics``.
    :param metrics: The score columns to plot, one in each panel.
    :param unit: The target's unit, or an empty string.
    :returns: The figure.

    >>> import pandas as pd
    >>> from gpc_nb.plotting import plot_scores_by_fold
    >>> scores = pd.DataFrame({"model": ["ANN", "DNN"] * 2, "run": [1, 1, 2, 2], "rmse": [5, 4, 6, 5]})
    >>> plot_scores_by_fold(scores, ["rmse"], " MPa").axes[0].get_ylabel()
    'RMSE (MPa)'
    """
    figure, axes = create_panels(len(metrics))
    for ax, metric in zip(axes, metrics, strict=True):
        options = {"data": scores, "x": "model", "y": metric, "ax": ax}
        sns.lineplot(**options, units="run", estimator=None, sort=False, color="0.8", lw=0.7, zorder=1)
        sns.scatterplot(**options, hue="model", palette=make_palette(scores.model), s=16, lw=0, legend=False)
        ax.set(xlabel=None, ylabel=format_heading(metric, unit), xmargin=0.15)
    return figure


def plot_scores_by_run(scores: pd.DataFrame, by: list[str], min_r2: float) -> Figure:
    """Plot the test R² of every run, and its mean.

    :param scores: A table with the columns ``model``, ``run`` and ``r2``.
    :param by: The columns to group by. Each group gets a panel.
    :param min_r2: The divergence threshold. A run with a lower R² is drawn at this value, as a triangle.
    :returns: The figure. The mean in each title includes the diverged runs.

    >>> import pandas as pd
    >>> from gpc_nb.plotting import plot_scores_by_run
    >>> scores = pd.DataFrame({"model": "ANFIS", "run": [1, 2, 3], "r2": [0.7, 0.8, 0.9]})
    >>> plot_scores_by_run(scores, ["model"], min_r2=-1).axes[0].get_title()
    'ANFIS: mean 0.80'
    """
    groups = scores.groupby(by, sort=False)
    figure, axes = create_panels(groups.ngroups, 2, height=2.4 if groups.ngroups < 3 else 1.7, sharey=True)
    for ax, (key, group) in zip(axes, groups, strict=True):
        model_name = group.model.iloc[0]
        diverged_mask = group.r2 < min_r2
        ax.scatter(
            group.run[~diverged_mask],
            group.r2[~diverged_mask],
            s=9,
            color=get_model_color(model_name),
            rasterized=len(group) > MAX_VECTOR_POINT_COUNT,
            label=f"{model_name} run",
        )
        ax.scatter(
            group.run[diverged_mask],
            [min_r2] * diverged_mask.sum(),
            s=16,
            marker="v",
            color="black",
            label=f"diverged: R² below {format_number(min_r2, 0 if min_r2 % 1 == 0 else 1)}",
        )
        ax.axhline(max(group.r2.mean(), min_r2), color="black", lw=0.8, label="mean")
        title = f"{_format_panel_title(key)}: mean {format_number(group.r2.mean(), 2)}"
        ax.set(title=title, xlabel="Run", ylabel="Test R²")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    add_shared_legend(figure)
    return figure


def plot_score_differences(comparisons: dict[str, pd.DataFrame], unit: str) -> Figure:
    """Plot a model's mean RMSE reduction against each comparison model, with its confidence interval.

    :param comparisons: One table of paired tests for each panel title. Its columns are ``rival`` (the
        comparison model), ``gain`` (the mean reduction), and the confidence limits ``low`` and ``high``.
    :param unit: The target's unit, or an empty string.
    :returns: The figure.

    >>> import pandas as pd
    >>> from gpc_nb.plotting import plot_score_differences
    >>> paired_tests = pd.DataFrame({"rival": ["ANN"], "gain": [0.5], "low": [-0.2], "high": [1.2]})
    >>> plot_score_differences({"ResNet": paired_tests}, " MPa").axes[0].get_xlabel()
    'RMSE reduction (MPa)'
    """
    height = 0.9 + 0.25 * max(map(len, comparisons.values()))
    figure, axes = create_panels(len(comparisons), 2, height=height, sharex=True)
    for ax, (title, table) in zip(axes, comparisons.items(), strict=True):
        colors = [get_model_color(model_name) for model_name in table.rival]
        ax.hlines(table.rival, table.low, table.high, color=colors)
        ax.scatter(table.gain, table.rival, color=colors)
        ax.axvline(0, color="black", lw=0.8)
        ax.set(title=title, xlabel=append_unit("RMSE reduction", unit), ylim=(len(table) - 0.5, -0.5))
    return figure
