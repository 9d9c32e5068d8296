import numpy as np
import pandas as pd
import pytest

from gpc_nb.data.papers import load_published_table
from gpc_nb.data.schema import RESNET_INPUTS
from gpc_nb.plotting.accuracy import plot_parity, plot_prediction_traces, plot_scores_by_run
from gpc_nb.plotting.comparison import plot_learning_curves, plot_rmse_by_protocol
from gpc_nb.plotting.inputs import plot_relative_importance

RNG = np.random.default_rng(0)
PREDICTIONS = pd.DataFrame(
    {"model": ["ANN 1", "DNN 3"] * 10, "run": np.repeat(range(10), 2), "r2": np.linspace(-2, 1, 20)}
).assign(measured=RNG.uniform(20, 60, 20), predicted=RNG.uniform(20, 60, 20) * ([1, 3] * 10))
IMPORTANCE_PCT = pd.DataFrame(RNG.uniform(25, 35, (3, 6)), columns=RESNET_INPUTS)
RMSE = pd.DataFrame({10: [9, 8, 7], 20: [1, 2, 1]}, ["Mean", "Ridge", "Random forest"])


@pytest.mark.parametrize(
    "make_figure",
    [
        lambda: plot_parity(PREDICTIONS, ["model"], " MPa"),
        lambda: plot_prediction_traces(PREDICTIONS, ["model"], " MPa"),
        lambda: plot_scores_by_run(PREDICTIONS, ["model"], min_r2=-1),
        lambda: plot_relative_importance(
            IMPORTANCE_PCT, load_published_table("resnet_figure10").set_index("column").share_pct
        ),
        lambda: plot_learning_curves(RMSE, "Mixes", " MPa"),
        lambda: plot_rmse_by_protocol(RMSE, " MPa", replicate_sd=1),
    ],
    ids=["parity", "traces", "scores_by_run", "importance", "learning_curves", "rmse_by_protocol"],
)
def test_figure_has_separate_legend_and_shared_y_limits(make_figure):
    figure = make_figure()
    figure.draw_without_rendering()
    (legend,) = figure.legends
    assert not any(ax.get_legend() or legend.get_window_extent().overlaps(ax.bbox) for ax in figure.axes)
    assert len({ax.get_ylim() for ax in figure.axes}) == 1
    line_styles = [(line.get_color(), line.get_linestyle(), line.get_marker()) for line in legend.get_lines()]
    assert len(set(map(str, line_styles))) == len(line_styles)
