"""Two rounds of three trial mixes in factorial studies with a known strength, beside BoTorch and chance."""

import time
from collections.abc import Callable
from importlib import import_module

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import norm
from sklearn.preprocessing import minmax_scale

from benchmarks.factorial_studies import NOISE_CV, STUDIES, Study
from benchmarks.measure import Tables
from gpc_nb import StrengthModel, load_mixes
from gpc_nb.design import (
    DOMAIN_CONSTRAINT,
    DesignProblem,
    MixSpecification,
    list_ingredients,
    optimize_mixes,
    propose_trial_mixes,
    rank_by_acquisition,
    resolve_specification,
)
from gpc_nb.design.problem import MAX_STRENGTH

SEEDS = range(300, 304)
ROUND_COUNT = 2
TRIAL_COUNT = 3
#: ACI 301's required average for the default of 25 MPa, on cubes.
REQUIRED_MPA = 41.6
#: The size of the random sample of the design space, in which the optimum is sought and the peers choose.
SAMPLE_SIZE = 20_000
PEER_CANDIDATE_COUNT = 1000
#: Takes the tested mixes, the first round's problem, a sample of its space and a seed. Returns trial mixes.
type Strategy = Callable[[pd.DataFrame, DesignProblem, pd.DataFrame, int], pd.DataFrame]


def load_study(study: Study, rng: np.random.Generator) -> pd.DataFrame:
    sheet = study.make_inputs()
    return load_mixes(
        sheet.assign(**{"CS 28d (MPa)": study.simulate_tests(load_mixes(sheet, target=None), rng)})
    )


def make_problem(mixes: pd.DataFrame, seed: int, **options: object) -> DesignProblem:
    specification = MixSpecification(
        required_mpa=REQUIRED_MPA, ingredients=list_ingredients(mixes), **options
    )
    model = StrengthModel(random_state=seed).fit(mixes, mixes.strength_mpa)
    return DesignProblem(mixes, resolve_specification(specification, mixes), model)


def sample_space(problem: DesignProblem, rng: np.random.Generator) -> pd.DataFrame:
    """Return distinct mixes within the bounds. The sampled range is wider, so that the corners are drawn."""
    space = problem.space
    mixes = space.tested_mixes[space.variables].sample(
        SAMPLE_SIZE, replace=True, random_state=rng, ignore_index=True
    )
    low, high = (
        bounds[space.factors].iloc[0].to_numpy() for bounds in (space.constraints.low, space.constraints.high)
    )
    mixes[space.factors] = low + (high - low) * rng.uniform(-0.1, 1.1, (SAMPLE_SIZE, len(low)))
    mixes = space.complete_mixes(mixes).drop_duplicates(space.variables)
    return mixes[~space.constraints.find_violations(mixes).any(axis=1)]


def compute_gains(problem: DesignProblem, mixes: pd.DataFrame, strength_mpa: pd.Series) -> np.ndarray:
    """Return the objective to maximise, with `strength_mpa` in place of a prediction."""
    footprint = problem.specification.compute_footprint(mixes.filter(problem.space.variables))
    return -problem.objective.compute_loss(mixes.assign(predicted_mpa=strength_mpa, **footprint)).to_numpy()


def select_by_design(mixes: pd.DataFrame, problem: DesignProblem, _: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Do what chapter 11 does."""
    model = StrengthModel(random_state=seed).fit(mixes, mixes.strength_mpa)
    result = optimize_mixes(DesignProblem(mixes, problem.specification, model), seed)
    ranking = None
    if result.feasible_candidates.empty or problem.objective == MAX_STRENGTH:
        candidates = result.candidates[result.constraint_checks[DOMAIN_CONSTRAINT]]
        ranking = rank_by_acquisition(mixes, mixes.strength_mpa, candidates)
    return propose_trial_mixes(result, ranking)


def select_by_botorch(
    mixes: pd.DataFrame, problem: DesignProblem, sample: pd.DataFrame, seed: int
) -> pd.DataFrame:
    from benchmarks.bayesian_optimization import select_constrained_batch  # the tests run without BoTorch

    candidates = sample.sample(min(len(sample), PEER_CANDIDATE_COUNT), random_state=seed)
    columns = [*problem.space.factors, *problem.space.levels]
    x = minmax_scale(
        pd.get_dummies(pd.concat([mixes[columns], candidates[columns]]), drop_first=True, dtype=float)
    )
    gains = compute_gains(problem, mixes, mixes.strength_mpa)
    margins = mixes.strength_mpa.to_numpy() - REQUIRED_MPA
    return candidates.iloc[
        select_constrained_batch(x[: len(mixes)], gains, margins, x[len(mixes) :], TRIAL_COUNT)
    ]


def select_at_random(mixes: pd.DataFrame, _: DesignProblem, sample: pd.DataFrame, seed: int) -> pd.DataFrame:
    return sample.sample(TRIAL_COUNT, random_state=seed + len(mixes))


def simulate_rounds(study: Study, mixes: pd.DataFrame, strategy: Strategy, seed: int) -> pd.DataFrame:
    """Return the trial mixes, with their true probability and their distance from the true optimum."""
    rng = np.random.default_rng(seed)
    problem = make_problem(mixes, seed, **study.options)
    sample = sample_space(problem, rng)
    true_mpa = study.compute_strength(sample)
    best_gain = compute_gains(problem, sample, true_mpa)[true_mpa >= REQUIRED_MPA].max()
    tables = []
    for round_number in range(1, ROUND_COUNT + 1):
        start = time.process_time()
        trials = strategy(mixes, problem, sample, seed)
        true_mpa = study.compute_strength(trials)
        scores = {
            "round": round_number,
            "seconds": time.process_time() - start,
            "stated_probability": trials.get("probability", np.nan),
            "true_probability": norm.sf(REQUIRED_MPA, true_mpa, NOISE_CV * true_mpa),
            "is_compliant": true_mpa >= REQUIRED_MPA,
            "shortfall_pct": 100 * (best_gain - compute_gains(problem, trials, true_mpa)) / abs(best_gain),
        }
        tables.append(pd.DataFrame(scores))
        results = trials[problem.space.variables].assign(
            age_days=28, strength_mpa=study.simulate_tests(trials, rng)
        )
        results = results.filter(mixes.columns).set_axis(
            [f"trial {round_number}.{index}" for index in range(len(results))]
        )
        results.attrs = mixes.attrs
        mixes = pd.concat([mixes, results])
    return pd.concat(tables)


def run_study(name: str, seed: int) -> pd.DataFrame:
    import_module("benchmarks.bayesian_optimization")  # before the clock starts
    mixes = load_study(STUDIES[name], np.random.default_rng([seed, 1]))
    strategies = {"ours": select_by_design, "BoTorch": select_by_botorch, "random": select_at_random}
    return pd.concat(
        simulate_rounds(STUDIES[name], mixes, strategy, seed).assign(study=name, seed=seed, strategy=label)
        for label, strategy in strategies.items()
    )


def run_benchmark() -> Tables:
    trials = pd.concat(Parallel(-1)(delayed(run_study)(name, seed) for name in STUDIES for seed in SEEDS))
    keys = [trials.strategy, trials.study, trials.seed]
    shortfalls = trials.shortfall_pct.where(trials.is_compliant, np.inf).groupby(keys, sort=False).min()
    by_study = shortfalls.groupby(["study", "strategy"], sort=False)
    yield (
        "Median shortfall of the best compliant trial from the optimum, in %",
        by_study.median().unstack(sort=False),
    )
    yield (
        f"Seeds of {len(SEEDS)} within 5% of the optimum",
        by_study.agg(lambda pct: (pct <= 5).sum()).unstack(sort=False),
    )
    columns = ["seconds", "stated_probability", "true_probability"]
    yield (
        "Seconds a round, and probabilities of the trial mixes",
        trials.groupby(["strategy", "round"])[columns].mean(),
    )
