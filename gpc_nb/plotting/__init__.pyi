from .accuracy import (
    plot_convergence,
    plot_grouped_bars,
    plot_parity,
    plot_prediction_traces,
    plot_score_differences,
    plot_scores_by_fold,
    plot_scores_by_run,
)
from .comparison import (
    plot_learning_curves,
    plot_pareto_front,
    plot_prediction_intervals,
    plot_rmse_by_protocol,
    plot_trial_counts,
)
from .diagrams import draw_deep_networks, draw_scg_network_and_anfis
from .explanation import (
    plot_main_effects,
    plot_response_surface,
    plot_shap_dependence,
    plot_shap_summary,
    plot_shap_waterfall,
    plot_taylor_diagram,
)
from .inputs import (
    plot_correlations,
    plot_input_scatter,
    plot_membership_functions,
    plot_relative_importance,
    plot_response_curves,
)

__all__ = [
    "draw_deep_networks",
    "draw_scg_network_and_anfis",
    "plot_convergence",
    "plot_correlations",
    "plot_grouped_bars",
    "plot_input_scatter",
    "plot_learning_curves",
    "plot_main_effects",
    "plot_membership_functions",
    "plot_pareto_front",
    "plot_parity",
    "plot_prediction_intervals",
    "plot_prediction_traces",
    "plot_relative_importance",
    "plot_response_curves",
    "plot_response_surface",
    "plot_rmse_by_protocol",
    "plot_score_differences",
    "plot_scores_by_fold",
    "plot_scores_by_run",
    "plot_shap_dependence",
    "plot_shap_summary",
    "plot_shap_waterfall",
    "plot_taylor_diagram",
    "plot_trial_counts",
]
