from .collinearity import find_linear_relations
from .dataset import Provenance
from .groups import get_mix_ids, get_non_prior_mask, get_trial_mask
from .inputs import list_inputs
from .labels import format_heading, get_axis_label, get_display_name, get_unit_suffix, lowercase_initial
from .papers import join_published_values, load_published_table
from .schema import ANFIS_INPUTS, RESNET_INPUTS, TARGET
from .selection import (
    find_feature_columns,
    find_numeric_column,
    select,
    subsample_by_group,
    try_select,
)
from .synthetic import ANFIS_PASTE_KG, get_true_factor_response, get_true_response, make_anfis_dataset
from .validation import compute_replicate_sd, find_out_of_range_values, find_repeated_mixes

__all__ = [
    "ANFIS_INPUTS",
    "ANFIS_PASTE_KG",
    "RESNET_INPUTS",
    "TARGET",
    "Provenance",
    "compute_replicate_sd",
    "find_feature_columns",
    "find_linear_relations",
    "find_numeric_column",
    "find_out_of_range_values",
    "find_repeated_mixes",
    "format_heading",
    "get_axis_label",
    "get_display_name",
    "get_mix_ids",
    "get_non_prior_mask",
    "get_trial_mask",
    "get_true_factor_response",
    "get_true_response",
    "get_unit_suffix",
    "join_published_values",
    "list_inputs",
    "load_published_table",
    "lowercase_initial",
    "make_anfis_dataset",
    "select",
    "subsample_by_group",
    "try_select",
]
