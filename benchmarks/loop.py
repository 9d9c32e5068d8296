"""Rounds of mix design and three trial mixes, simulated on the demo's true response for an unseen source."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import norm

from benchmarks.measure import Tables
from gpc_nb import StrengthModel, load_mixes
from gpc_nb.data.schema import CURING_COLUMNS, PROPORTION_COLUMNS, SILICATE_COLUMNS
from gpc_nb.data.synthetic import (
    NOISE_CV,
    SLUMP_SD_MM,
    compute_true_slump,
    compute_true_strength,
    simulate_tests,
)
from gpc_nb.design.optimization import optimize_mixes
from gpc_nb.design.problem import SLUMP, DesignProblem
from gpc_nb.design.recommendation import propose_trial_mixes, recommend_mixes
from gpc_nb.design.specification import MixSpecification
from gpc_nb.strength.training_data import TRIAL_SOURCE

#: These seeds were not used in the development of the design method.
SEEDS = range(100, 124)
ROUND_COUNT = 3
#: The range of the factor by which a simulated source scales the true strength.
REACTIVITY_RANGE = (0.75, 1.15)
#: 44 MPa is ACI 301's required average strength for a specified 40 MPa and a plant SD of 3 MPa.
SPECIFICATION = MixSpecification(
    required_mpa=44, early_mpa=20, slump_mm=[100, 180], specimen="cylinder", max_temp_c=60
)


@dataclass(frozen=True)
class StrengthOracle:
    """The true strength for one fly ash source. It can replace `StrengthModel` in `optimize_mixes`."""

    reactivity: float
    ages_ = np.array([1, 28])
    random_state = 0

    def compute_strength(self, mixes: pd.DataFrame, age_days: float) -> pd.Series:
        return self.reactivity * compute_true_strength(mixes.assign(age_days=age_days))

    def forecast(self, mixes: pd.DataFrame, reach_mpa: float, **_: bool) -> pd.DataFrame:
        strength = self.compute_strength(mixes, mixes.age_days)
        return pd.DataFrame({"predicted_mpa": strength, "probability": 1.0 * (strength >= reach_mpa)})

    def is_compliant(self, mixes: pd.DataFrame) -> pd.Series:
        """Mark the mixes whose true strengths and slump meet `SPECIFICATION`."""
        has_required_strength = self.compute_strength(mixes, 28) >= SPECIFICATION.required_mpa
        has_early_strength = self.compute_strength(mixes, 1) >= SPECIFICATION.early_mpa
        has_required_slump = compute_true_slump(mixes).between(*SPECIFICATION.slump_mm)
        return has_required_strength & has_early_strength & has_required_slump

    def compute_probabilities(self, mixes: pd.DataFrame) -> pd.DataFrame:
        """Return the true probability that a test result meets each requirement of `SPECIFICATION`."""
        strength = self.compute_strength(mixes, 28)
        early_strength = self.compute_strength(mixes, 1)
        slump = compute_true_slump(mixes)
        lower_cdf, upper_cdf = (norm.cdf(bound, slump, SLUMP_SD_MM) for bound in SPECIFICATION.slump_mm)
        probabilities = {
            "probability": norm.sf(SPECIFICATION.required_mpa, strength, NOISE_CV * strength),
            "early_chance": norm.sf(SPECIFICATION.early_mpa, early_strength, NOISE_CV * early_strength),
            "slump_chance": upper_cdf - lower_cdf,
        }
        return pd.DataFrame(probabilities, mixes.index)


class SlumpOracle:
    """The true slump, which can replace the slump model in `optimize_mixes`."""

    def forecast(self, mixes: pd.DataFrame, reach_mpa: float, **_: bool) -> pd.DataFrame:
        slump = compute_true_slump(mixes)
        return pd.DataFrame({"predicted": slump, "probability": 1.0 * (slump >= reach_mpa)})


def find_min_true_co2(oracle: StrengthOracle, tested_mixes: pd.DataFrame, seed: int) -> float:
    """Optimise on the true response, with the same constraints and five times as many generations."""
    # The range is widened by the optimiser's 25 mm slump margin, which exact predictions do not need.
    problem = DesignProblem(tested_mixes, replace(SPECIFICATION, slump_mm=[75, 205]), oracle)
    problem.models[SLUMP] = SlumpOracle()
    result = optimize_mixes(problem, seed, generation_count=35)
    return result.feasible_candidates.co2_kg[oracle.is_compliant(result.feasible_candidates)].min()


def simulate_design_rounds(seed: int, round_count: int = ROUND_COUNT) -> pd.DataFrame:
    """Return each round's trial mixes and first recommendation, with their true performance."""
    rng = np.random.default_rng(seed)
    tested_mixes = load_mixes("demo")
    specification = SPECIFICATION
    oracle = StrengthOracle(rng.uniform(*REACTIVITY_RANGE))
    min_co2_kg = find_min_true_co2(oracle, tested_mixes, seed)
    round_tables = []
    for round_number in range(1, round_count + 1):
        model = StrengthModel(random_state=seed).fit(tested_mixes, tested_mixes.strength_mpa)
        result = optimize_mixes(DesignProblem(tested_mixes, specification, model), seed)
        trials = propose_trial_mixes(result)
        proposals = pd.concat(
            [trials.assign(role="trial"), recommend_mixes(result).head(1).assign(role="recommended")]
        )
        true_probabilities = oracle.compute_probabilities(proposals).add_prefix("true_")
        round_tables.append(proposals.join(true_probabilities).assign(round=round_number))

        trial_results = simulate_tests(
            trials[[*PROPORTION_COLUMNS, *CURING_COLUMNS, *SILICATE_COLUMNS, "specimen"]], rng, ages=(1, 28)
        )
        trial_results = trial_results.assign(
            source=TRIAL_SOURCE, strength_mpa=oracle.reactivity * trial_results.strength_mpa
        )
        trial_results.index = [f"trial {round_number}.{index}" for index in range(len(trial_results))]
        tested_mixes = pd.concat([tested_mixes, trial_results])
        specification = replace(SPECIFICATION, source=TRIAL_SOURCE)
    mixes = pd.concat(round_tables, ignore_index=True)
    return mixes.assign(
        seed=seed, is_compliant=oracle.is_compliant(mixes), excess_pct=100 * (mixes.co2_kg / min_co2_kg - 1)
    )


def run_benchmark() -> Tables:
    mixes = pd.concat(Parallel(-1)(delayed(simulate_design_rounds)(seed) for seed in SEEDS))
    compliant_trials = mixes[(mixes.role == "trial") & mixes.is_compliant]
    round_summaries = {}
    for round_number in range(1, ROUND_COUNT + 1):
        cumulative_trials = compliant_trials[compliant_trials["round"] <= round_number]
        min_excess_pct = cumulative_trials.groupby("seed").excess_pct.min()
        round_summaries[round_number] = {
            "sources with a trial mix that truly meets the mix specification": len(min_excess_pct),
            "of those, within 10% of the minimum CO2": (min_excess_pct <= 10).sum(),
            "median excess CO2 (%)": min_excess_pct.median(),
            "max excess CO2 (%)": min_excess_pct.max(),
        }
    yield f"After each round, of {len(SEEDS)} fly ash sources", pd.DataFrame(round_summaries)
    probability_columns = [name for name in mixes if "chance" in name or "probab" in name]
    groups = mixes.groupby(["role", "round"])[probability_columns]
    yield (
        "Predicted and true probabilities",
        groups.mean().drop(columns="whole_chance").assign(mixes=groups.size()),
    )
