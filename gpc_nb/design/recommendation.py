"""Select the recommended mixes, the next trial mixes and the best cast mix from an optimisation result."""

import numpy as np
import pandas as pd

from gpc_nb.data.dataset import Provenance
from gpc_nb.data.groups import get_mix_ids, get_non_prior_mask, get_trial_mask
from gpc_nb.data.labels import get_display_name, get_unit_suffix
from gpc_nb.data.schema import TARGET
from gpc_nb.design.optimization import OptimizationResult
from gpc_nb.design.problem import (
    DOMAIN_CONSTRAINT,
    EARLY_STRENGTH_CONSTRAINT,
    MAX_STRENGTH,
    MOISTURE_CONSTRAINT,
    STRENGTH_CONSTRAINT,
    DesignProblem,
    get_prediction_column,
)
from gpc_nb.design.space import DesignSpace
from gpc_nb.design.specification import get_nearest_age_mask
from gpc_nb.strength.specimens import get_cube_conversion_factor
from gpc_nb.text import join_with_and

#: Two recommended mixes differ in a category, or in a factor by at least this fraction of its tested range.
MIN_RELATIVE_DIFFERENCE = 0.25
#: The same for trial mixes. The second value applies if the first leaves too few.
TRIAL_RELATIVE_DIFFERENCES = (0.1, 0.01)
#: Two trial mixes also differ if their objectives do, by this fraction.
MIN_TRIAL_OBJECTIVE_CHANGE = 0.03
RECOMMENDED_MIX_COUNT = 4
TRIAL_MIX_COUNT = 3
#: The minimum joint probability of meeting the specification for an exploratory trial mix.
MIN_TRIAL_PROBABILITY = 0.2
BEST_CAST_LABEL = "Best cast"


def _get_dissimilar_mask(
    candidates: pd.DataFrame, mix: pd.Series, space: DesignSpace, relative_difference: float
) -> pd.Series:
    """Mark the candidates that differ from `mix` in more than the amount of aggregate."""
    factors = [name for name in space.factors if name not in space.filling_aggregates]
    tested_values = space.tested_mixes[factors]
    ranges = (tested_values.max() - tested_values.min()).clip(lower=tested_values.abs().max() / 100)
    has_other_value = (
        (candidates[factors] - mix[factors].astype(float)).abs().gt(relative_difference * ranges)
    )
    has_other_level = candidates[list(space.levels)].ne(mix[list(space.levels)])
    return has_other_value.any(axis=1) | has_other_level.any(axis=1)


def _label_mixes(selected_mixes: list[pd.Series], template: pd.DataFrame, prefix: str) -> pd.DataFrame:
    """Return a table with the columns of `template`, plus `chosen_as`, labelled with `prefix`."""
    table = pd.DataFrame(selected_mixes, columns=[*template.columns, "chosen_as"])
    table = table.astype(template.dtypes).copy()  # the copy consolidates a wide table's blocks
    return table.set_axis(pd.Index([f"{prefix} {index + 1}" for index in range(len(table))], name="mix"))


def recommend_mixes(result: OptimizationResult) -> pd.DataFrame:
    """Select up to four feasible mixes.

    They are the best by the objective, by the CO₂ and by the cost, and the best without slag and with ambient
    curing, where the design varies those. Dissimilar alternatives follow, in order of the objective.

    :param result: The result of `optimize_mixes`.
    :returns: Rows labelled from `Mix 1`, with the reason in `chosen_as`. Empty if no candidate is feasible.

    >>> from gpc_nb import StrengthModel, load_mixes
    >>> from gpc_nb.design import DesignProblem, MixSpecification, optimize_mixes
    >>> mixes = load_mixes("demo").query("source == 'synthetic B'").head(20)
    >>> model = StrengthModel().fit(mixes, mixes.strength_mpa)
    >>> problem = DesignProblem(mixes, MixSpecification(required_mpa=30, source="synthetic B"), model)
    >>> recommend_mixes(optimize_mixes(problem, seed=0, generation_count=1)).chosen_as["Mix 1"]
    'lowest CO₂'
    """
    space = result.problem.space
    rankings = {
        objective.label: result.feasible_candidates.sort_values(
            objective.column, ascending=objective.sign > 0, kind="stable"
        )
        for objective in result.objectives
    }
    feasible = rankings[result.problem.objective.label]
    for reason, name in {"without slag": "slag_kg", "ambient curing": "curing_time_h"}.items():
        if name in space.factors:
            rankings[reason] = feasible[feasible[name] == 0]

    reasons_by_index: dict[int, list[str]] = {}
    for reason, ranking in rankings.items():
        if len(ranking):
            reasons_by_index.setdefault(ranking.index[0], []).append(reason)
    while len(reasons_by_index) < RECOMMENDED_MIX_COUNT:
        alternatives = feasible
        for _, mix in feasible.loc[list(reasons_by_index)].iterrows():
            alternatives = alternatives[
                _get_dissimilar_mask(alternatives, mix, space, MIN_RELATIVE_DIFFERENCE)
            ]
        if alternatives.empty:
            break
        reasons_by_index[alternatives.index[0]] = ["alternative"]
    selected_mixes = [
        feasible.loc[[index]].assign(chosen_as=", ".join(reasons)).iloc[0]
        for index, reasons in list(reasons_by_index.items())[:RECOMMENDED_MIX_COUNT]
    ]
    return _label_mixes(selected_mixes, feasible, "Mix")


def _rank_by_expected_gain(result: OptimizationResult, incumbent: pd.DataFrame) -> pd.DataFrame:
    """Return the candidates that may improve on `incumbent`, by improvement times joint probability.

    The improvement of a predicted objective is that of the favourable limit of its prediction interval.
    """
    problem = result.problem
    objective = problem.objective
    checks = result.constraint_checks
    # `bounds` may take a study beyond its tested ranges, which only trial mixes can explore.
    is_explorable = checks[DOMAIN_CONSTRAINT] | bool(problem.space.is_study and problem.specification.bounds)
    eligible = result.candidates[is_explorable & checks[MOISTURE_CONSTRAINT]]
    eligible = eligible[eligible.whole_chance >= MIN_TRIAL_PROBABILITY]
    losses = objective.compute_loss(eligible)
    if objective.response and len(eligible):
        forecast = problem.models[objective.response].forecast(eligible, extrapolate=True)
        losses = (objective.sign * forecast).min(axis=1)
    gains = eligible.whole_chance * (objective.compute_loss(incumbent).item() - losses)
    return eligible.loc[gains[gains > 0].sort_values(ascending=False).index]


def propose_trial_mixes(
    result: OptimizationResult, acquisition_ranking: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Select up to three dissimilar mixes to cast next, all within the bounds.

    If any candidate is feasible, they are the best feasible mix and two exploratory mixes, which maximise
    their improvement on it times their joint probability. Otherwise, they are the nearest to feasibility.

    :param result: The result of `optimize_mixes`.
    :param acquisition_ranking: Candidates in the order of `rank_by_acquisition`. If no candidate reaches the
        required strength, or the objective is the strength, one trial mix is taken from them.
    :returns: Rows labelled from `Trial 1`, with the reason in `chosen_as` and the feasibility in
        `meets_the_brief`.

    >>> from gpc_nb import StrengthModel, load_mixes
    >>> from gpc_nb.design import DesignProblem, MixSpecification, optimize_mixes
    >>> mixes = load_mixes("demo").query("source == 'synthetic B'").head(20)
    >>> model = StrengthModel().fit(mixes, mixes.strength_mpa)
    >>> problem = DesignProblem(mixes, MixSpecification(required_mpa=30, source="synthetic B"), model)
    >>> trial_mixes = propose_trial_mixes(optimize_mixes(problem, seed=0, generation_count=1))
    >>> trial_mixes.index.tolist(), trial_mixes.chosen_as["Trial 1"]
    (['Trial 1', 'Trial 2', 'Trial 3'], 'feasible')
    """
    objective = result.problem.objective
    ranked = result.ranked_candidates
    checks = result.constraint_checks
    feasible = result.feasible_candidates.sort_values(
        objective.column, ascending=objective.sign > 0, kind="stable"
    )
    # Pairs of a reason and a ranking, in order of priority. Each supplies at most one mix in each pass.
    rankings = [("nearest to feasible", ranked)] * TRIAL_MIX_COUNT
    if len(feasible):
        reason = "may save CO₂" if objective.column == "co2_kg" else "may be better"
        rankings = [
            ("feasible", feasible.head(1)),
            *[(reason, _rank_by_expected_gain(result, feasible.head(1)))] * (TRIAL_MIX_COUNT - 1),
            *[("feasible", feasible)] * (TRIAL_MIX_COUNT - 1),
            *rankings,
        ]
    if acquisition_ranking is not None and (
        objective == MAX_STRENGTH or not checks[STRENGTH_CONSTRAINT].any()
    ):
        rankings.insert(TRIAL_MIX_COUNT - 1, ("may be stronger", acquisition_ranking))

    selected_mixes: list[pd.Series] = []
    for relative_difference in TRIAL_RELATIVE_DIFFERENCES:
        for reason, ranking in rankings:
            if len(selected_mixes) == TRIAL_MIX_COUNT:
                break
            dissimilar = ranking
            for mix in selected_mixes:
                objective_changes = (dissimilar[objective.column] - mix[objective.column]).abs()
                dissimilar = dissimilar[
                    _get_dissimilar_mask(dissimilar, mix, result.problem.space, relative_difference)
                    | (objective_changes > MIN_TRIAL_OBJECTIVE_CHANGE * abs(mix[objective.column]))
                ]
            if len(dissimilar):
                selected_mixes.append(dissimilar.head(1).assign(chosen_as=reason).iloc[0])
    feasible_mask = [checks.loc[mix.name].all() for mix in selected_mixes]
    return _label_mixes(selected_mixes, ranked, "Trial").assign(meets_the_brief=feasible_mask)


def find_best_cast_mix(problem: DesignProblem, tested_mixes: pd.DataFrame) -> pd.DataFrame:
    """Find the user's best mix by its measured results, at the tested age nearest to the design age.

    It has the best objective among the mixes whose mean results meet the requirements, or else is the
    strongest. Rows of the literature and of other sources are not the user's.

    :param problem: The design problem.
    :param tested_mixes: Its training rows.
    :returns: One evaluated row with ``measured_mpa``, or none if the user has cast no mix.

    >>> from gpc_nb import StrengthModel, load_mixes
    >>> from gpc_nb.design import DesignProblem, MixSpecification, optimize_mixes
    >>> mixes = load_mixes("demo").query("source == 'synthetic B'").head(20)
    >>> model = StrengthModel().fit(mixes, mixes.strength_mpa)
    >>> problem = DesignProblem(mixes, MixSpecification(required_mpa=30, source="synthetic B"), model)
    >>> find_best_cast_mix(problem, mixes).chosen_as.item()
    'passed its tests'
    """
    specification = problem.specification
    space = problem.space
    table = space.domain.table.reset_index(drop=True)
    is_user_row = get_trial_mask(tested_mixes) | (
        get_non_prior_mask(tested_mixes) & Provenance.from_table(tested_mixes).publishable
    )
    is_unexposed = ~space.domain.imputer.get_exposed_mask(table)
    table = table[is_user_row & is_unexposed & (table.source == (specification.source or ""))]
    if table.empty:
        return pd.DataFrame()
    results = tested_mixes[list(problem.models)].reset_index(drop=True).loc[table.index]
    cylinder_factor = problem.models[TARGET].cylinder_factor_
    results[TARGET] *= get_cube_conversion_factor(pd.Series([specification.specimen or ""]), cylinder_factor)[
        0
    ]
    results[TARGET] /= get_cube_conversion_factor(table.specimen, cylinder_factor)
    mix_ids = get_mix_ids(table)
    early_mpa = results[TARGET].where(table.age_days == specification.early_days).groupby(mix_ids).mean()
    results[TARGET] = results[TARGET].where(get_nearest_age_mask(table, specification.age_days))
    means = results.groupby(mix_ids).mean().dropna(subset=TARGET)

    mixes = problem.evaluate_mixes(
        space.add_context(table[space.variables].groupby(mix_ids).first().loc[means.index])
    )
    has_passed = (means[TARGET] >= specification.required_mpa) & ~(
        early_mpa[means.index] < (specification.early_mpa or 0)
    )
    for response, (low, high) in problem.ranges.items():
        has_passed &= ~(
            (means[response] < (-np.inf if low is None else low))
            | (means[response] > (np.inf if high is None else high))
        )
    objective = problem.objective
    losses = (
        objective.sign * means[objective.response] if objective.response else objective.compute_loss(mixes)
    )
    index = losses[has_passed].sort_values().index[0] if has_passed.any() else means[TARGET].idxmax()
    best_mix = mixes.loc[[index]].assign(
        measured_mpa=means[TARGET][index],
        chosen_as="passed its tests" if has_passed.any() else "strongest",
        meets_the_brief=has_passed.any(),
    )
    return best_mix.set_axis(pd.Index([BEST_CAST_LABEL], name="mix"))


def describe_active_constraints(result: OptimizationResult) -> str:
    """Explain why no candidate is feasible.

    :param result: The result of `optimize_mixes`.
    :returns: Sentences on the violated constraints and active bounds of the candidate nearest to feasibility.

    >>> from gpc_nb import StrengthModel, load_mixes
    >>> from gpc_nb.design import DesignProblem, MixSpecification, optimize_mixes
    >>> mixes = load_mixes("demo").query("source == 'synthetic B'").head(20)
    >>> model = StrengthModel().fit(mixes, mixes.strength_mpa)
    >>> problem = DesignProblem(mixes, MixSpecification(required_mpa=120, source="synthetic B"), model)
    >>> describe_active_constraints(optimize_mixes(problem, seed=0, generation_count=1)).split(". ")[0]
    'The candidate nearest to feasibility is limited by the required strength'
    """
    specification = result.problem.specification
    nearest_candidate = result.ranked_candidates.head(1)
    mix = nearest_candidate.iloc[0]
    checks = result.constraint_checks.loc[nearest_candidate.index[0]]
    sentences = [
        f"The candidate nearest to feasibility is limited by {join_with_and(checks.index[~checks])}."
    ]
    if not checks[STRENGTH_CONSTRAINT]:
        sentences.append(
            f"Its predicted compressive strength is {mix.predicted_mpa:.1f} MPa, and its probability of "
            f"reaching {specification.required_mpa:.1f} MPa is {mix.probability:.0%}, "
            f"against the required {specification.probability:.0%}."
        )
    if EARLY_STRENGTH_CONSTRAINT in checks and "early_chance" not in mix:
        sentences.append(
            f"The data have no result at {specification.early_days:g} days or earlier, "
            "so test the trial mixes at that age."
        )
    elif not checks.get(EARLY_STRENGTH_CONSTRAINT, True):
        sentences.append(
            f"Its predicted strength at demoulding is {mix.predicted_early_mpa:.1f} MPa, and its probability "
            f"of reaching {specification.early_mpa:.1f} MPa is {mix.early_chance:.0%}."
        )
    for response in result.problem.ranges:
        if not checks[f"the {get_display_name(response)} range"]:
            value = f"{mix[get_prediction_column(response)]:.3g}{get_unit_suffix(response)}"
            sentences.append(f"Its predicted {get_display_name(response)} is {value}.")
    if active_bounds := result.problem.space.constraints.find_active_bounds(nearest_candidate):
        sentences.append(f"It is at the bound on {join_with_and(map(get_display_name, active_bounds))}.")
    return " ".join(sentences)
