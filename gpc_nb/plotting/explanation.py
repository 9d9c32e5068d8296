"""Figures that explain a model: the Taylor diagram, SHAP values, main effects and the response surface."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gpc_nb.explain.response_surface import ResponseSurface, compute_mix_means, round_to_levels
from gpc_nb.explain.shap_values import ShapExplanation
from gpc_nb.plotting.style import (
    BLUE,
    NARROW_WIDTH_INCHES,
    PALETTE,
    RED,
    append_unit,
    create_panels,
    wrap_axis_label,
)
from gpc_nb.text import format_number

#: The maximum number of inputs in a SHAP summary or waterfall plot.
MAX_INPUT_COUNT = 12


def plot_taylor_diagram(predictions: pd.DataFrame, unit: str) -> Figure:
    """Plot each model by the SD of its predictions (radius) and their correlation with measurements (angle).

    :param predictions: A table with the columns ``model``, ``measured`` and ``predicted``.
    :param unit: The target's unit, or an empty string.
    :returns: The figure. A model whose correlation is undefined is omitted.

    >>> import pandas as pd
    >>> from gpc_nb.plotting import plot_taylor_diagram
    >>> predictions = pd.DataFrame({"model": "ANN", "measured": [20, 30, 40], "predicted": [24, 28, 38]})
    >>> [text.get_text() for text in plot_taylor_diagram(predictions, " MPa").legends[0].texts]
    ['measured', 'ANN']
    """
    groups = predictions.groupby("model", sort=False)
    predicted_sd = groups.predicted.std(ddof=0)
    measured_sd = predictions.measured.std(ddof=0)
    correlations = groups.apply(lambda group: group.predicted.corr(group.measured)).dropna()
    max_angle = np.pi if (correlations < 0).any() else np.pi / 2
    max_radius = 1.3 * measured_sd

    figure = Figure(figsize=(NARROW_WIDTH_INCHES, 4.6), facecolor="white")
    ticks = np.array([-0.9, -0.6, -0.3, 0, 0.3, 0.6, 0.8, 0.9, 0.95, 0.99])
    ax = figure.add_axes((0.1, 0.23, 0.8, 0.66), polar=True)
    ax.set_xticks(np.arccos(ticks), [f"{tick:g}".replace("-", "−") for tick in ticks])
    ax.set(xlim=(0, max_angle), ylim=(0, max_radius))
    angle, radius = np.meshgrid(np.linspace(0, max_angle, 90), np.linspace(0, max_radius, 60))
    centered_rmse = np.hypot(radius * np.cos(angle) - measured_sd, radius * np.sin(angle))
    contours = ax.contour(angle, radius, centered_rmse, 6, colors="0.55", linewidths=0.6, linestyles="--")
    ax.clabel(contours, fontsize=7)
    ax.plot(0, measured_sd, "k*", ms=11, clip_on=False, label="measured")
    for index, (name, correlation) in enumerate(correlations.items()):
        edge_color = PALETTE[index % len(PALETTE)]
        marker_style: dict = {"marker": "osD^vP"[index % 6], "mec": edge_color, "mfc": "none", "mew": 1.5}
        sd = predicted_sd[name]
        label = f"{name} (SD {format_number(sd, 0)}, clipped)" if sd > max_radius else name
        ax.plot(
            np.arccos(correlation), min(sd, max_radius), ls="", clip_on=False, label=label, **marker_style
        )
    figure.suptitle(f"Angle: correlation. Radius: {append_unit('SD', unit)}. Dashed: centred RMSE", size=9)
    figure.legend(loc="lower center", ncols=3, columnspacing=0.8, handletextpad=0.2)
    return figure


def plot_shap_summary(explanation: ShapExplanation, unit: str) -> Figure:
    """Plot the SHAP value of every explained row for each input, coloured by the rank of the input value.

    :param explanation: The result of ``compute_shap_values``.
    :param unit: The target's unit, or an empty string.
    :returns: A figure of the ``MAX_INPUT_COUNT`` most important inputs, in descending order from the top.

    >>> import pandas as pd
    >>> from gpc_nb.explain import compute_shap_values
    >>> from gpc_nb.plotting import plot_shap_summary
    >>> X = pd.DataFrame({"a": [0.0, 1.0], "b": [1.0, 0.0]})
    >>> explanation = compute_shap_values(lambda table: 4 * table.a + table.b, X, [0, 1], 0)
    >>> plot_shap_summary(explanation, " MPa").axes[0].get_xlabel()
    'SHAP value (MPa)'
    """
    columns = explanation.importance.index[:MAX_INPUT_COUNT][::-1]
    figure, (ax,) = create_panels(height=1 + 0.3 * len(columns), width=NARROW_WIDTH_INCHES)
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(explanation.X))
    for index, column in enumerate(columns):
        ranks = explanation.X[column].rank(pct=True)
        points = ax.scatter(
            explanation.values[column], index + jitter, c=ranks, cmap="viridis", vmin=0, vmax=1, s=9, lw=0
        )
    ax.axvline(0, color="black", lw=0.6)
    ax.set_yticks(range(len(columns)), [wrap_axis_label(column, 24) for column in columns])
    ax.set_xlabel(append_unit("SHAP value", unit))
    figure.colorbar(points, label="Input value", aspect=30).set_ticks([0, 1], labels=["low", "high"])
    return figure


def plot_shap_dependence(explanation: ShapExplanation, unit: str) -> Figure:
    """Plot SHAP values against input values, for the six most important inputs.

    :param explanation: The result of ``compute_shap_values``.
    :param unit: The target's unit, or an empty string.
    :returns: A figure with one panel per input, in descending order of importance.

    >>> import pandas as pd
    >>> from gpc_nb.explain import compute_shap_values
    >>> from gpc_nb.plotting import plot_shap_dependence
    >>> X = pd.DataFrame({"a": [0.0, 1.0], "b": [1.0, 0.0]})
    >>> explanation = compute_shap_values(lambda table: table.a + 4 * table.b, X, [0, 1], 0)
    >>> [ax.get_xlabel() for ax in plot_shap_dependence(explanation, " MPa").axes]
    ['b', 'a']
    """
    columns = explanation.importance.index[:6]
    figure, axes = create_panels(len(columns), 2, height=1.7, width=NARROW_WIDTH_INCHES, sharey=True)
    for ax, column in zip(axes, columns, strict=True):
        ax.axhline(0, color="black", lw=0.6)
        ax.scatter(explanation.X[column], explanation.values[column], s=9, color=BLUE, alpha=0.6, lw=0)
        ax.set_xlabel(wrap_axis_label(column))
    for ax in axes[::2]:
        ax.set_ylabel(append_unit("SHAP value", unit))
    return figure


def plot_shap_waterfall(explanation: ShapExplanation, target: str) -> Figure:
    """Plot the SHAP values of the first explained row as steps from the mean prediction to its prediction.

    :param explanation: The result of ``compute_shap_values``.
    :param target: The name of the target column, for the axis label.
    :returns: The figure. Inputs beyond the first ``MAX_INPUT_COUNT`` are summed in one bar.

    >>> import pandas as pd
    >>> from gpc_nb.explain import compute_shap_values
    >>> from gpc_nb.plotting import plot_shap_waterfall
    >>> X = pd.DataFrame({"a": [1.0, 0.0], "b": [1.0, 0.0]})
    >>> explanation = compute_shap_values(lambda table: 30 + 4 * table.a + table.b, X, [0, 1], 0)
    >>> [text.get_text() for text in plot_shap_waterfall(explanation, "strength_mpa").legends[0].texts]
    ['mean prediction, 32.5', 'prediction for this mix, 35.0']
    """
    shap_values = explanation.values.iloc[0].sort_values(key=abs, ascending=False)
    contributions = {
        f"{wrap_axis_label(column, 40)} = {explanation.X[column][0]:.4g}": value
        for column, value in shap_values[:MAX_INPUT_COUNT].items()
    }
    if len(shap_values) > MAX_INPUT_COUNT:
        contributions["Other inputs"] = shap_values[MAX_INPUT_COUNT:].sum()
    widths = np.array(list(contributions.values()))
    cumulative = explanation.base_value + widths.cumsum()
    figure, (ax,) = create_panels(height=1.1 + 0.27 * len(contributions))
    bars = ax.barh(
        list(contributions), widths, left=cumulative - widths, color=np.where(widths > 0, BLUE, RED)
    )
    ax.bar_label(bars, [f"{width:+z.1f}".replace("-", "−") for width in widths], padding=2, fontsize=7)
    base_label = f"mean prediction, {format_number(explanation.base_value, 1)}"
    ax.axvline(explanation.base_value, color="0.4", ls=":", lw=1, label=base_label)
    prediction_label = f"prediction for this mix, {format_number(cumulative[-1], 1)}"
    ax.axvline(cumulative[-1], color="black", ls="--", lw=1, label=prediction_label)
    ax.use_sticky_edges = False
    ax.set(xlabel=wrap_axis_label(target, 60), xmargin=0.12, ylim=(len(contributions) - 0.4, -0.6))
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def plot_main_effects(X: pd.DataFrame, y: pd.Series) -> Figure:
    """Plot each mix's mean target value against each input, and join the means at the input's levels.

    :param X: The inputs. Rows with the same index label and the same inputs are replicates of one mix.
    :param y: The target. Its name gives the axis label.
    :returns: A figure with one panel per input.

    >>> import pandas as pd
    >>> from gpc_nb.plotting import plot_main_effects
    >>> X = pd.DataFrame({"naoh_molarity": [8, 8, 12, 12]})
    >>> figure = plot_main_effects(X, pd.Series([28, 32, 39, 41], name="strength_mpa"))
    >>> figure.axes[0].lines[-1].get_xydata().tolist()
    [[8.0, 30.0], [12.0, 40.0]]
    """
    inputs, means = compute_mix_means(X, y)
    figure, axes = create_panels(X.shape[1], height=2.1, sharey=True)
    for ax, (column, values) in zip(axes, inputs.items(), strict=True):
        ax.axhline(means.mean(), color="black", lw=0.6, ls=":")
        ax.scatter(values, means, s=9, color="0.6", lw=0)
        ax.plot(pd.Series(means).groupby(round_to_levels(values).to_numpy()).mean(), "o-", color=BLUE, ms=4)
        ax.set_xlabel(wrap_axis_label(column))
    for ax in axes[::3]:
        ax.set_ylabel(wrap_axis_label(y.name, 22))
    return figure


def plot_response_surface(
    equation: ResponseSurface, X: pd.DataFrame, axis_columns: list[str], target: str
) -> Figure:
    """Plot filled contours of an equation over two inputs, with the other inputs at their means.

    :param equation: The fitted response surface.
    :param X: The inputs of the tested mixes, which are marked and give the axis ranges.
    :param axis_columns: The columns of ``X`` for the horizontal and the vertical axis.
    :param target: The name of the target column, for the colour bar.
    :returns: The figure.

    >>> import pandas as pd
    >>> from gpc_nb.explain import ResponseSurface
    >>> from gpc_nb.plotting import plot_response_surface
    >>> X = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 2, 0, 2]})
    >>> equation = ResponseSurface([("a",), ("b",)]).fit(X, [30, 34, 36, 40])
    >>> ax = plot_response_surface(equation, X, ["a", "b"], "strength_mpa").axes[0]
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('a', 'b')
    """
    x_column = axis_columns[0]
    y_column = axis_columns[1]
    x_grid, y_grid = np.meshgrid(
        *(np.linspace(X[column].min(), X[column].max(), 50) for column in axis_columns)
    )
    grid_inputs = pd.DataFrame(X.mean().to_dict() | {x_column: x_grid.ravel(), y_column: y_grid.ravel()})
    surface = equation.predict(grid_inputs).reshape(x_grid.shape)
    figure, (ax,) = create_panels(height=3.2, width=NARROW_WIDTH_INCHES)
    figure.colorbar(ax.contourf(x_grid, y_grid, surface, 10, cmap="viridis"), label=wrap_axis_label(target))
    ax.scatter(X[x_column], X[y_column], s=22, color="white", edgecolor="black", clip_on=False, zorder=3)
    ax.set(xlabel=wrap_axis_label(x_column, 45), ylabel=wrap_axis_label(y_column, 45))
    return figure
