"""An evolutionary search of a design space, for the mixes that meet a specification at the best objective."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpc_nb.data.labels import get_display_name
from gpc_nb.design.problem import (
    DOMAIN_CONSTRAINT,
    MAX_STRENGTH,
    MOISTURE_CONSTRAINT,
    DesignProblem,
    Objective,
)
from gpc_nb.design.space import DesignSpace
from gpc_nb.errors import UnsupportedDataError
from gpc_nb.progress import create_progress_bar
from gpc_nb.text import join_with_and

#: The maximum SD of a mutation, as a fraction of the factor's range in a study and of its value otherwise.
MAX_STUDY_MUTATION_SD = 0.3
MAX_COMPILATION_MUTATION_SD = 0.1
#: The probability that an offspring takes a category's level at random.
LEVEL_MUTATION_PROBABILITY = 0.1
#: The next four only trade run time against convergence to the Pareto front.
GENERATION_COUNT = 7
OFFSPRING_COUNT = 700
#: Parents from each mix class: the first of the ranked candidates, and the best feasible for each objective.
RANKED_PARENT_COUNT = 8
FEASIBLE_PARENT_COUNT = 12


@dataclass(frozen=True)
class OptimizationResult:
    """The evaluated `candidates`, all within the problem's bounds, and their boolean `constraint_checks`."""

    problem: DesignProblem
    candidates: pd.DataFrame
    constraint_checks: pd.DataFrame

    @property
    def objectives(self) -> list[Objective]:
        """The problem's objective, followed by the CO₂ and the cost if they are known."""
        footprints = [Objective(name) for name in ("co2_kg", "cost") if name in self.candidates]
        return list(dict.fromkeys([self.problem.objective, *footprints]))

    @property
    def trade_offs(self) -> list[Objective]:
        """The objectives to trade against strength. Without any, that is the distance from a tested mix."""
        return [objective for objective in self.objectives if objective != MAX_STRENGTH] or [
            Objective("distance")
        ]

    @property
    def feasible_candidates(self) -> pd.DataFrame:
        """The feasible candidates: those that satisfy every constraint."""
        return self.candidates[self.constraint_checks.all(axis=1)]

    @property
    def ranked_candidates(self) -> pd.DataFrame:
        """The candidates, nearest to feasibility first.

        The sort keys are the moisture constraint, the distance of candidates that violate the domain
        constraint, the joint probability and the predicted strength.
        """
        candidates = self.candidates
        sort_keys = {
            "moisture_violation": ~self.constraint_checks[MOISTURE_CONSTRAINT],
            "domain_distance": candidates.distance.where(~self.constraint_checks[DOMAIN_CONSTRAINT], 0),
            "negative_probability": -candidates.whole_chance.round(3),
            "negative_strength": -candidates.predicted_mpa,
        }
        return candidates.loc[pd.DataFrame(sort_keys).sort_values(list(sort_keys)).index]

    @property
    def pareto_front(self) -> pd.DataFrame:
        """The Pareto front of the candidates that satisfy the domain constraint, or of all if none does."""
        domain_mask = self.constraint_checks[DOMAIN_CONSTRAINT]
        candidates = self.candidates[domain_mask] if domain_mask.any() else self.candidates
        return find_pareto_front(candidates, self.trade_offs)


def generate_offspring(parents: pd.DataFrame, space: DesignSpace, rng: np.random.Generator) -> pd.DataFrame:
    """Return up to `OFFSPRING_COUNT` mixes, by arithmetic crossover and mutation.

    Crossover is biased towards the first parent. In a compilation, an absent ingredient stays absent.
    """
    first_indices, second_indices = rng.integers(len(parents), size=(2, OFFSPRING_COUNT))
    offspring = parents[space.variables].iloc[first_indices].reset_index(drop=True)
    first_values = offspring[space.factors].to_numpy()
    second_values = parents[space.factors].to_numpy()[second_indices]
    crossover_weights = rng.beta(0.5, 3, (OFFSPRING_COUNT, 1))  # mean 1/7, and seldom above 0.5
    mutations = rng.normal(0, rng.uniform(0, 1, (OFFSPRING_COUNT, 1)), first_values.shape)
    if space.is_study:
        ranges = (space.constraints.high - space.constraints.low)[space.factors].to_numpy()[0]
        is_mutated = rng.random(first_values.shape) < 0.5
        values = first_values + crossover_weights * (second_values - first_values)
        offspring[space.factors] = values + MAX_STUDY_MUTATION_SD * ranges * mutations * is_mutated
    else:
        differences = np.where((first_values > 0) & (second_values > 0), second_values - first_values, 0)
        values = first_values + crossover_weights * differences
        offspring[space.factors] = values * np.exp(MAX_COMPILATION_MUTATION_SD * mutations)
    for name, levels in space.levels.items():
        is_mutated = rng.random(OFFSPRING_COUNT) < LEVEL_MUTATION_PROBABILITY
        offspring[name] = np.where(is_mutated, rng.choice(levels, OFFSPRING_COUNT), offspring[name])
    return space.complete_mixes(offspring)


def find_pareto_indices(costs: pd.DataFrame) -> pd.Index:
    """Return the labels of the non-dominated rows, minimising each column. Of equal rows, one is returned."""
    sorted_costs = costs.sort_values(list(costs))
    values = sorted_costs.to_numpy()
    front_indices: list[int] = []
    for index, row in enumerate(values):
        if not (values[front_indices] <= row).all(axis=1).any():
            front_indices.append(index)
    return sorted_costs.index[front_indices]


def find_pareto_front(candidates: pd.DataFrame, objectives: list[Objective]) -> pd.DataFrame:
    """Return the candidates that are non-dominated in `objectives` and the predicted strength."""
    losses = [objective.compute_loss(candidates) for objective in [*objectives, MAX_STRENGTH]]
    return candidates.loc[find_pareto_indices(pd.concat(losses, axis=1, ignore_index=True))]


def _select_parents(result: OptimizationResult) -> pd.DataFrame:
    """Return the Pareto front and the best candidates of each mix class, which preserves diversity."""

    def select_from_each_class(mixes: pd.DataFrame, count: int) -> pd.DataFrame:
        has_slag_and_heat = mixes.reindex(columns=["slag_kg", "curing_time_h"]) > 0
        keys = has_slag_and_heat.join(mixes[list(result.problem.space.levels)])
        return mixes.groupby([keys[name] for name in keys]).head(count)

    parents = [result.pareto_front, select_from_each_class(result.ranked_candidates, RANKED_PARENT_COUNT)]
    for objective in result.objectives:
        feasible = result.feasible_candidates.sort_values(objective.column, ascending=objective.sign > 0)
        parents.append(select_from_each_class(feasible, FEASIBLE_PARENT_COUNT))
        parents.append(feasible.head(2 * FEASIBLE_PARENT_COUNT))
    return pd.concat(parents)


def _describe_violations(violations: pd.DataFrame) -> str:
    """Name up to three quantities whose violation rate is at least half of the highest, with their rates."""
    rates = violations.mean().sort_values(ascending=False)
    highest_rates = rates[rates >= rates.max() / 2].head(3)
    return join_with_and(
        f"{get_display_name(name)} ({rate:.0%} of candidates)" for name, rate in highest_rates.items()
    )


def optimize_mixes(
    problem: DesignProblem, seed: int, generation_count: int = GENERATION_COUNT
) -> OptimizationResult:
    """Search for the mixes that meet the specification at the best objective.

    The first parents are sampled from the tested mixes. If the specification names a source, half of the
    sampling weight is reserved for it.

    :param problem: The design problem. Offspring that violate its bounds are discarded.
    :param seed: The seed of the search.
    :param generation_count: The number of generations.
    :returns: Every distinct candidate within the bounds, with its evaluation and constraint checks.

    >>> from gpc_nb import StrengthModel, load_mixes
    >>> from gpc_nb.design import DesignProblem, MixSpecification, optimize_mixes
    >>> mixes = load_mixes("demo").query("source == 'synthetic B'").head(20)
    >>> model = StrengthModel().fit(mixes, mixes.strength_mpa)
    >>> specification = MixSpecification(required_mpa=30, source="synthetic B")
    >>> result = optimize_mixes(DesignProblem(mixes, specification, model), seed=0, generation_count=1)
    >>> bool(result.feasible_candidates.probability.min() >= specification.probability)
    True
    """
    rng = np.random.default_rng(seed)
    space = problem.space
    specification = problem.specification
    tested_mixes = space.tested_mixes
    source_mask = (tested_mixes.source == specification.source).to_numpy()
    weights = 1 / len(tested_mixes) + source_mask / max(source_mask.sum(), 1)
    parents = tested_mixes.sample(OFFSPRING_COUNT, replace=True, weights=weights, random_state=rng)
    candidates = pd.DataFrame()
    result = None
    violation_tables = []
    for generation in create_progress_bar("Optimising", range(generation_count)):
        offspring = generate_offspring(parents, space, rng)
        if generation == 0 and space.is_study:  # the mixes that were cast are candidates too
            cast_mixes = space.add_context(parents[space.variables])
            offspring = pd.concat([cast_mixes, offspring], ignore_index=True)
        offspring = offspring.drop_duplicates(space.variables)
        violations = space.constraints.find_violations(offspring)
        violation_tables.append(violations)
        offspring = offspring[~violations.any(axis=1)]
        if offspring.empty:
            continue
        candidates = pd.concat([candidates, problem.evaluate_mixes(offspring)])
        candidates = candidates.drop_duplicates(space.variables, ignore_index=True)
        result = OptimizationResult(problem, candidates, problem.check_constraints(candidates))
        elite = _select_parents(result)
        random_immigrants = tested_mixes.sample(
            len(elite) // 3 + 1, replace=True, weights=weights, random_state=rng
        )
        parents = pd.concat([elite[space.variables], random_immigrants[space.variables]])
    if result is None:
        violations = pd.concat(violation_tables)
        raise UnsupportedDataError(
            f"None of {len(violations)} candidate mixes is within all the bounds. "
            f"Most frequently violated: {_describe_violations(violations)}. "
            f"Check bounds = {specification.bounds!r} and "
            f"specific_gravities = {specification.specific_gravities!r}."
        )
    return result
