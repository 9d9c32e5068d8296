from .batch_sheets import BatchSheet, describe_specification, make_trial_workbook
from .chapter import Chapter
from .claims import describe_claims, describe_tests, summarize_claims, tabulate_claims
from .data_summary import count_levels, describe_counts, list_columns_by_role, summarize_numeric_columns
from .designs import (
    describe_design_basis,
    describe_design_space,
    describe_portland_comparison,
    describe_recommendation,
    describe_simulation,
)
from .explanations import (
    describe_equation,
    describe_explanation,
    describe_explanation_method,
    describe_shap_ranking,
)
from .explorer_content import make_explorer
from .explorer_designs import make_design_panel
from .findings import (
    describe_ablation,
    describe_best_model,
    describe_comparisons,
    describe_importance,
    describe_learning_curves,
    describe_ranking,
    describe_replicates,
    describe_runs,
)
from .forecasts import describe_coverage, describe_fitted_model, describe_forecast, describe_transfer
from .methods import describe_models, tabulate_hyperparameters
from .protocols import tabulate_anfis_protocol, tabulate_resnet_protocol
from .tables import tabulate_anfis_rules, tabulate_proposed_mixes, transpose_mixes

__all__ = [
    "BatchSheet",
    "Chapter",
    "count_levels",
    "describe_ablation",
    "describe_best_model",
    "describe_claims",
    "describe_comparisons",
    "describe_counts",
    "describe_coverage",
    "describe_design_basis",
    "describe_design_space",
    "describe_equation",
    "describe_explanation",
    "describe_explanation_method",
    "describe_fitted_model",
    "describe_forecast",
    "describe_importance",
    "describe_learning_curves",
    "describe_models",
    "describe_portland_comparison",
    "describe_ranking",
    "describe_recommendation",
    "describe_replicates",
    "describe_runs",
    "describe_shap_ranking",
    "describe_simulation",
    "describe_specification",
    "describe_tests",
    "describe_transfer",
    "list_columns_by_role",
    "make_design_panel",
    "make_explorer",
    "make_trial_workbook",
    "summarize_claims",
    "summarize_numeric_columns",
    "tabulate_anfis_protocol",
    "tabulate_anfis_rules",
    "tabulate_claims",
    "tabulate_hyperparameters",
    "tabulate_proposed_mixes",
    "tabulate_resnet_protocol",
    "transpose_mixes",
]
