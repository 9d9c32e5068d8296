from .applicability import ApplicabilityDomain
from .imputation import MODEL_INPUT_COLUMNS
from .model import StrengthModel
from .queries import compute_median_mix, load_query_mixes
from .training_data import (
    TRIAL_SOURCE,
    get_user_study_mask,
    has_mix_proportions,
    require_strength_target,
    select_training_mixes,
)
from .validation import (
    MixTableRegressor,
    compute_coverage,
    compute_test_forecasts,
    make_transfer_splits,
    make_validation_splits,
    subsample_validation_rows,
)

__all__ = [
    "MODEL_INPUT_COLUMNS",
    "TRIAL_SOURCE",
    "ApplicabilityDomain",
    "MixTableRegressor",
    "StrengthModel",
    "compute_coverage",
    "compute_median_mix",
    "compute_test_forecasts",
    "get_user_study_mask",
    "has_mix_proportions",
    "load_query_mixes",
    "make_transfer_splits",
    "make_validation_splits",
    "require_strength_target",
    "select_training_mixes",
    "subsample_validation_rows",
]
