"""Architecture diagrams of the networks and of ANFIS."""

from collections.abc import Mapping, Sequence
from itertools import pairwise, product
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from gpc_nb.plotting.style import create_panels, get_model_color

if TYPE_CHECKING:  # a run-time import would load torch for the ANFIS diagram too
    from gpc_nb.models.deep import DeepNet

#: The maximum number of units drawn in one layer of the SCG network.
MAX_DRAWN_UNIT_COUNT = 12
_ARROW_STYLE = {"arrowstyle": "->", "color": "0.2", "shrinkA": 0, "shrinkB": 0}


def _draw_flow_chart(ax: Axes, labels: Sequence[str], color: str) -> None:
    """Draw one box for each of `labels` at y = 0, -1, -2, ..., joined by arrows."""
    box_style = {"boxstyle": "round,pad=0.35", "facecolor": to_rgba(color, 0.2), "edgecolor": color}
    boxes = [
        ax.text(0, -index, label, ha="center", va="center", bbox=box_style, fontsize=8)
        for index, label in enumerate(labels)
    ]
    for upper, lower in pairwise(boxes):
        coordinates = {"xycoords": lower.get_bbox_patch(), "textcoords": upper.get_bbox_patch()}
        ax.annotate("", (0.5, 1), (0.5, 0), arrowprops=_ARROW_STYLE, **coordinates)  # type: ignore[arg-type]
    ax.set_axis_off()


def draw_deep_networks(networks: Mapping[str, DeepNet], input_count: int) -> Figure:
    """Draw the layers of each network as a flow chart.

    :param networks: The networks by name. They need not be fitted.
    :param input_count: The number of input features.
    :returns: A figure with one panel per network.

    >>> from gpc_nb import ANN
    >>> from gpc_nb.plotting import draw_deep_networks
    >>> figure = draw_deep_networks({"ANN": ANN(hidden=[16])}, input_count=6)
    >>> print(figure.axes[0].texts[1].get_text())
    Linear, 16 units
    ReLU, dropout
    """
    max_box_count = 3 + max(len(network.widths) for network in networks.values())
    figure, axes = create_panels(len(networks), height=0.6 * max_box_count)
    for ax, (name, network) in zip(axes, networks.items(), strict=True):
        operations = ("layer norm, " if network.layer_norm else "") + "ReLU, dropout"
        layer_labels = [f"Linear, {unit_count} units\n{operations}" for unit_count in network.widths]
        if network.residual:
            # The skip connection starts above the last hidden layer and ends at the "add" box.
            start_y = 0.5 - len(layer_labels)
            end_y = -1 - len(layer_labels)
            ax.plot([0, 0.8, 0.8], [start_y, start_y, end_y], color="0.2", lw=1)
            ax.annotate("", (0.16, end_y), (0.8, end_y), arrowprops=_ARROW_STYLE)
            layer_labels.append("add")
        _draw_flow_chart(
            ax, [f"{input_count} inputs", *layer_labels, "Linear, 1 output"], get_model_color(name)
        )
        ax.set(title=name, xlim=(-1, 1), ylim=(0.6 - max_box_count, 0.4))
    return figure


def draw_scg_network_and_anfis(input_count: int, hidden_widths: Sequence[int]) -> Figure:
    """Draw the two models of the ANFIS paper: the SCG network and the five layers of ANFIS.

    :param input_count: The number of input features.
    :param hidden_widths: The number of units in each hidden layer of the SCG network.
    :returns: A figure with two panels.

    >>> from gpc_nb.plotting import draw_scg_network_and_anfis
    >>> figure = draw_scg_network_and_anfis(input_count=4, hidden_widths=[10])
    >>> figure.axes[0].get_xticklabels()[1].get_text()
    'logistic units: 10'
    """
    figure, (network_ax, anfis_ax) = create_panels(2, height=3.4)
    unit_counts = [min(width, MAX_DRAWN_UNIT_COUNT) for width in (input_count, *hidden_widths, 1)]
    layer_points = [
        [(layer_index, unit_index - (unit_count - 1) / 2) for unit_index in range(unit_count)]
        for layer_index, unit_count in enumerate(unit_counts)
    ]
    edges = [edge for sources, targets in pairwise(layer_points) for edge in product(sources, targets)]
    network_ax.add_collection(LineCollection(edges, color="0.7", lw=0.6))
    x, y = np.concatenate(layer_points).T
    network_ax.scatter(x, y, s=220, color=get_model_color("SCG"), edgecolor="0.2", zorder=3)
    tick_labels = [
        f"{input_count} inputs",
        f"logistic units: {', '.join(map(str, hidden_widths))}",
        "linear\noutput",
    ]
    network_ax.set_xticks([0, (len(unit_counts) - 1) / 2, len(unit_counts) - 1], tick_labels)
    network_ax.set(title="SCG net (the paper's ANN)", yticks=[], frame_on=False, xmargin=0.15, ymargin=0.12)
    network_ax.tick_params(length=0)
    layer_labels = [
        f"{input_count} inputs",
        "1. Gaussian membership function\nfor each rule and input",
        "2. Firing strengths: product of memberships",
        "3. Normalised firing strengths",
        "4. Each rule's linear consequent, times\nits normalised firing strength",
        "5. Sum over the rules",
    ]
    _draw_flow_chart(anfis_ax, layer_labels, get_model_color("ANFIS"))
    anfis_ax.set(title="ANFIS", xlim=(-1, 1), ylim=(-5.4, 0.4))
    return figure
