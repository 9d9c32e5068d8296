"""Figures of the input features, and of a model's response to each."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from gpc_nb.data.selection import TrainingData
from gpc_nb.models.anfis import ANFIS
from gpc_nb.plotting.style import (
    BLUE,
    GREY,
    MAX_VECTOR_POINT_COUNT,
    NARROW_WIDTH_INCHES,
    PALETTE,
    add_shared_legend,
    create_panels,
    wrap_axis_label,
)


def _choose_column_count(panel_count: int) -> int:
    """Return the number of panels per row that leaves few empty cells in the last row."""
    if panel_count == 4:
        return 2
    return 3 if panel_count <= 6 else 4


def plot_input_scatter(training_data: TrainingData) -> Figure:
    """Plot the target against each input.

    :param training_data: The inputs and the target, as ``select`` returns them.
    :returns: A figure with one panel per input.

    >>> import pandas as pd
    >>> from gpc_nb import select
    >>> from gpc_nb.plotting import plot_input_scatter
    >>> table = pd.DataFrame({"dosage": range(30), "strength_mpa": range(20, 50)})
    >>> figure = plot_input_scatter(select(table, [], age_days=None, features=["dosage"]))
    >>> [ax.get_xlabel() for ax in figure.axes]
    ['dosage']
    """
    input_count = training_data.X.shape[1]
    figure, axes = create_panels(input_count, _choose_column_count(input_count), height=2.1, sharey=True)
    y = training_data.y.to_numpy()
    is_rasterized = len(y) > MAX_VECTOR_POINT_COUNT
    for ax, column in zip(axes, training_data.X, strict=True):
        x = training_data.X[column].to_numpy()
        sns.scatterplot(x=x, y=y, s=8, color=BLUE, alpha=0.5, lw=0, rasterized=is_rasterized, ax=ax)
        ax.set_xlabel(wrap_axis_label(column, 26))
    figure.supylabel(wrap_axis_label(training_data.y.name, 50), fontsize=9)
    return figure


def plot_correlations(table: pd.DataFrame) -> Figure:
    """Plot the lower triangle of the Pearson correlation matrix as a heat map, with each value in its cell.

    :param table: Numeric columns. Constant columns are omitted.
    :returns: The figure.

    >>> import pandas as pd
    >>> from gpc_nb.plotting import plot_correlations
    >>> table = pd.DataFrame({"a": [1, 2, 3], "b": [1, 3, 2], "constant": 5})
    >>> [text.get_text() for text in plot_correlations(table).axes[0].texts]
    ['1.00', '0.50', '1.00']
    """
    matrix = table.loc[:, table.nunique() > 1].corr()
    figure, (ax,) = create_panels(height=0.5 + 0.3 * len(matrix), width=NARROW_WIDTH_INCHES)
    upper_mask = np.triu(np.ones(matrix.shape, bool), k=1)
    text_style = {"annot": True, "fmt": "z.2f", "annot_kws": {"size": 7.5 if len(matrix) > 7 else 9}}
    sns.heatmap(
        matrix,
        vmin=-1,
        vmax=1,
        cmap="RdBu",
        mask=upper_mask,
        cbar=False,
        xticklabels=False,
        yticklabels=False,
        ax=ax,
        **text_style,
    )
    numbers = np.arange(1, len(matrix) + 1)
    labels = [
        f"{wrap_axis_label(column, 22)}: {number}" for number, column in zip(numbers, matrix, strict=True)
    ]
    ax.set_xticks(numbers - 0.5, map(str, numbers))
    ax.set_yticks(numbers - 0.5, labels, size=8)
    return figure


def plot_response_curves(
    curves: pd.DataFrame, ylabel: str, true_curves: pd.DataFrame | None = None
) -> Figure:
    """Plot the response curve of each input for every run, with the mean over the runs.

    :param curves: A table with the columns ``column`` (the input), ``run``, ``value`` and ``response``.
    :param ylabel: The label of the response axis.
    :param true_curves: The curves of the function that generated synthetic data, with the same columns
        except ``run``.
    :returns: A figure with one panel per input.

    >>> import pandas as pd
    >>> from gpc_nb.plotting import plot_response_curves
    >>> curves = pd.DataFrame({"run": [1, 1, 2, 2], "value": [8, 12] * 2, "response": [28, 39, 32, 41]})
    >>> figure = plot_response_curves(curves.assign(column="naoh_molarity"), "Compressive strength (MPa)")
    >>> figure.axes[0].lines[-1].get_xydata().tolist()
    [[8.0, 30.0], [12.0, 40.0]]
    """
    groups = curves.groupby("column", sort=False)
    figure, axes = create_panels(
        groups.ngroups, _choose_column_count(groups.ngroups), height=2.1, sharey=True
    )
    for ax, (column, group) in zip(axes, groups, strict=True):
        responses = group.pivot_table(index="value", columns="run", values="response")
        ax.plot(responses, color=BLUE, alpha=0.25, lw=0.7)[0].set_label("each network")
        ax.plot(responses.mean(axis=1), color=BLUE, label="mean of the networks")
        if true_curves is not None:
            true_curve = true_curves[true_curves.column == column]
            ax.plot("value", "response", "k--", data=true_curve, lw=1, label="true response")
        ax.set_xlabel(wrap_axis_label(column, 26))
    add_shared_legend(figure)
    figure.supylabel(ylabel, fontsize=9)
    return figure


def plot_relative_importance(importance_pct: pd.DataFrame, published_pct: pd.Series) -> Figure:
    """Plot each input's relative importance for every seed, with its mean and the published value.

    :param importance_pct: The relative importance in percent, with one row per seed and one column per input.
    :param published_pct: The published values by input. They are drawn if any of these inputs is plotted.
    :returns: The figure, with the most important input at the top.

    >>> import pandas as pd
    >>> from gpc_nb.plotting import plot_relative_importance
    >>> importance_pct = pd.DataFrame({"a": [68, 72], "b": [32, 28]})
    >>> figure = plot_relative_importance(importance_pct, pd.Series({"a": 60, "b": 40}))
    >>> figure.axes[0].containers[0].datavalues.tolist()
    [30.0, 70.0]
    """
    figure, (ax,) = create_panels(height=0.8 + 0.4 * importance_pct.shape[1])
    sorted_columns = importance_pct.mean().sort_values().index
    y_ticks = np.arange(len(sorted_columns))
    ax.barh(y_ticks + 0.2, importance_pct[sorted_columns].mean(), 0.38, color=BLUE, label="this run")
    ax.scatter(
        importance_pct[sorted_columns],
        np.tile(y_ticks + 0.2, (len(importance_pct), 1)),
        s=6,
        color="black",
        zorder=3,
        label="each seed",
    )
    if sorted_columns.isin(published_pct.index).any():
        ax.barh(y_ticks - 0.2, published_pct.reindex(sorted_columns), 0.38, color=GREY, label="published")
    ax.set(
        yticks=y_ticks,
        yticklabels=[wrap_axis_label(column) for column in sorted_columns],
        xlabel="Relative importance (%)",
    )
    add_shared_legend(figure)
    return figure


def plot_membership_functions(model: ANFIS, X: pd.DataFrame) -> Figure:
    """Plot the Gaussian membership function of each rule on each input.

    :param model: A fitted ANFIS.
    :param X: Its training inputs, which give the axis labels and ranges.
    :returns: A figure with one panel per input. Rules after the seventh are grey.

    >>> import pandas as pd
    >>> from gpc_nb import ANFIS
    >>> from gpc_nb.plotting import plot_membership_functions
    >>> X = pd.DataFrame({"naoh_molarity": [8.0, 8.1, 8.2, 13.8, 13.9, 14.0]})
    >>> model = ANFIS(epochs=1).fit(X, [30, 31, 32, 44, 45, 46])
    >>> [line.get_label() for line in plot_membership_functions(model, X).axes[0].lines]
    ['rule 1', 'rule 2']
    """
    figure, axes = create_panels(X.shape[1], _choose_column_count(X.shape[1]), height=1.9, sharey=True)
    for input_index, (ax, column) in enumerate(zip(axes, X, strict=True)):
        values = np.linspace(X[column].min(), X[column].max(), 200)
        gaussians = zip(model.centres_[:, input_index], model.widths_[:, input_index], strict=True)
        for rule_index, (center, width) in enumerate(gaussians):
            has_color = rule_index < len(PALETTE)
            ax.plot(
                values,
                np.exp(-((values - center) ** 2) / (2 * width**2)),
                lw=1.2,
                ls=("-", "--", "-.")[rule_index % 3],
                zorder=100 - rule_index,
                color=PALETTE[rule_index] if has_color else "0.8",
                label=f"rule {rule_index + 1}" if has_color else "other rules",
            )
        ax.set_xlabel(wrap_axis_label(column))
    figure.supylabel("Degree of membership", fontsize=9)
    add_shared_legend(figure, column_count=4)
    return figure
