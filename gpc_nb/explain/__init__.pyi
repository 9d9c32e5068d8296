from .effects import compute_main_effects
from .inputs import (
    find_correlated_pairs,
    find_waterfall_index,
    select_comparison_data,
    select_explanation_data,
)
from .response_surface import ResponseSurface, choose_design_terms, compute_anova, select_single_age
from .shap_values import compute_shap_values, sample_explained_indices

__all__ = [
    "ResponseSurface",
    "choose_design_terms",
    "compute_anova",
    "compute_main_effects",
    "compute_shap_values",
    "find_correlated_pairs",
    "find_waterfall_index",
    "sample_explained_indices",
    "select_comparison_data",
    "select_explanation_data",
    "select_single_age",
]
