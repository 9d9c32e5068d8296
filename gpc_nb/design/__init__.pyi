from .batch import get_proposed_mix, parse_batch_mix
from .codes import choose_default_specimen, compute_required_strength, convert_required_strength
from .footprint import ALTERNATIVE_CO2_FACTORS, make_portland_mix, merge_factors
from .materials import list_ingredients
from .optimization import optimize_mixes
from .problem import DOMAIN_CONSTRAINT, DesignProblem, resolve_specification
from .recommendation import (
    describe_active_constraints,
    find_best_cast_mix,
    propose_trial_mixes,
    recommend_mixes,
)
from .sequential_learning import (
    HEURISTIC_STRATEGY,
    UCB_STRATEGY,
    rank_by_acquisition,
    simulate_sequential_learning,
)
from .space import DesignSpace
from .specification import (
    UNSEEN_SOURCE,
    MixSpecification,
    choose_default_source,
    describe_source,
    fill_silicate_composition,
    get_default_silicate,
    get_nearest_age_mask,
)

__all__ = [
    "ALTERNATIVE_CO2_FACTORS",
    "DOMAIN_CONSTRAINT",
    "HEURISTIC_STRATEGY",
    "UCB_STRATEGY",
    "UNSEEN_SOURCE",
    "DesignProblem",
    "DesignSpace",
    "MixSpecification",
    "choose_default_source",
    "choose_default_specimen",
    "compute_required_strength",
    "convert_required_strength",
    "describe_active_constraints",
    "describe_source",
    "fill_silicate_composition",
    "find_best_cast_mix",
    "get_default_silicate",
    "get_nearest_age_mask",
    "get_proposed_mix",
    "list_ingredients",
    "make_portland_mix",
    "merge_factors",
    "optimize_mixes",
    "parse_batch_mix",
    "propose_trial_mixes",
    "rank_by_acquisition",
    "recommend_mixes",
    "resolve_specification",
    "simulate_sequential_learning",
]
