"""Synthetic mixes that follow the two papers' experimental designs, with a known true response."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle, product

import numpy as np
import pandas as pd

from gpc_nb.data.chemistry import (
    AMBIENT_TEMP_C,
    SILICATE_WATER,
    add_derived_columns,
    compute_equivalent_age,
    compute_naoh_mass_fraction,
    normalize_to_unit_volume,
)
from gpc_nb.data.dataset import Dataset, Provenance
from gpc_nb.data.groups import add_binder_ratios, compute_slag_fraction
from gpc_nb.data.schema import ANFIS_INPUTS, CURING_COLUMNS, RATIO_COLUMNS, RESNET_INPUTS, TARGET
from gpc_nb.data.selection import TrainingData

#: The coefficient of variation of a strength result, assumed for a laboratory with fair quality control.
NOISE_CV = 0.07
#: The total of fly ash, silicate solution, NaOH and water in each mix of the ANFIS paper, in kg/m³.
ANFIS_PASTE_KG = 713
#: The strength multiplier of each fly ash source that is used in blends.
REACTIVITY = dict(
    zip((f"synthetic {name}" for name in "CDEFGH"), (0.9, 1.15, 0.75, 1.0, 1.1, 0.85), strict=True)
)
BLEND_COUNT_PER_SOURCE = 16
SLUMP_SD_MM = 12
CUBE_TO_CYLINDER_RATIO = 1.25


def compute_true_strength(mixes: pd.DataFrame) -> pd.Series:
    """Return the noise-free compressive strength in MPa. The function is smooth but invented."""
    mixes = add_binder_ratios(add_derived_columns(mixes))
    optional_columns = mixes.reindex(columns=["extra_water_kg", "source", "specimen"])
    slag_fraction = mixes.slag_pct / 100
    equivalent_age_days = compute_equivalent_age(mixes.age_days, mixes.curing_time_h, mixes.curing_temp_c)
    liquid_to_binder = mixes.activator_to_binder + (optional_columns.extra_water_kg / mixes.binder_kg).fillna(
        0
    )
    squared_distance_to_optimum = (
        ((liquid_to_binder - 0.33) / 0.29) ** 2
        + ((mixes.naoh_molarity - (16 - 6 * slag_fraction)) / 11) ** 2
        + ((mixes.binder_to_aggregate - 0.27) / 0.22) ** 2
        + (np.log(mixes.naoh_to_silicate / 0.6) / 2) ** 2
    )
    maturity_factor = equivalent_age_days / (equivalent_age_days + 12 * (1 - 0.8 * slag_fraction))
    reactivity = optional_columns.source.map(REACTIVITY).astype(float).fillna(1)
    shape_factor = np.where(
        optional_columns.specimen.astype("str").str.startswith("cube"), CUBE_TO_CYLINDER_RATIO, 1
    )
    return (
        85
        * (1 + 0.5 * slag_fraction)
        * reactivity
        * shape_factor
        * maturity_factor
        * np.exp(-squared_distance_to_optimum)
    )


def compute_true_slump(mixes: pd.DataFrame) -> pd.Series:
    """Return the noise-free slump in mm. Like the strength function, this one is invented."""
    water_kg = add_derived_columns(mixes).water_kg + SILICATE_WATER * mixes.sodium_silicate_kg
    water_demand_kg = (
        110
        + 25 * compute_slag_fraction(mixes)
        + 1.5 * (mixes.naoh_molarity - 10)
        - 2 * mixes.superplasticiser_kg
    )
    return 250 / (1 + np.exp((water_demand_kg - water_kg) / 25))


def get_true_response(training_data: TrainingData) -> Callable[[pd.DataFrame], pd.Series] | None:
    """Return the demo data's true strength function in terms of the ResNet paper's inputs.

    :param training_data: A result of `select`.
    :returns: A function from a table like `training_data.X` to noise-free strengths in MPa. It is None
        unless the rows are demo data, the target is the strength, and the inputs include `RESNET_INPUTS`.

    >>> from gpc_nb import load_mixes, select
    >>> from gpc_nb.data import RESNET_INPUTS, get_true_response
    >>> training_data = select(load_mixes("demo"), RESNET_INPUTS, age_days=7)
    >>> true_strength = get_true_response(training_data)(training_data.X)
    >>> print(f"Noise: {(training_data.y / true_strength).std():.0%}")
    Noise: 7%
    """
    is_demo = Provenance.from_table(training_data.mixes).name == "demo"
    if not is_demo or training_data.y.name != TARGET or not set(RESNET_INPUTS) <= set(training_data.X):
        return None
    return lambda X: compute_true_strength(
        X.assign(age_days=X.get("age_days", training_data.mixes.age_days.iloc[0]))
    )


def get_true_factor_response(training_data: TrainingData) -> Callable[[pd.DataFrame], pd.Series] | None:
    """Return the demo data's true strength function in terms of the mix design factors of chapter 12.

    :param training_data: A result of `gpc_nb.explain.select_explanation_data`.
    :returns: A function from a table like `training_data.X` to noise-free cube strengths in MPa, for a fly
        ash of reactivity 1. It is None unless the rows are demo data, the target is the strength, and the
        inputs include every factor.

    >>> from gpc_nb import load_mixes
    >>> from gpc_nb.data import get_true_factor_response
    >>> from gpc_nb.explain import select_explanation_data
    >>> training_data = select_explanation_data(load_mixes("demo"), None, "strength_mpa")
    >>> get_true_factor_response(training_data)(training_data.X.head(2)).round(1).tolist()
    [9.3, 10.6]
    """
    factors = {
        "binder_kg",
        "slag_pct",
        "activator_to_binder",
        "silicate_to_naoh",
        "naoh_molarity",
        "age_days",
    }
    factors |= {"coarse_aggregate_kg", "fine_aggregate_kg", "extra_water_kg", *CURING_COLUMNS}
    is_demo = Provenance.from_table(training_data.mixes).name == "demo"
    if not is_demo or training_data.y.name != TARGET or not factors <= set(training_data.X):
        return None

    def compute_strength(X: pd.DataFrame) -> pd.Series:
        slag_kg = X.binder_kg * X.slag_pct / 100
        solution_kg = X.binder_kg * X.activator_to_binder / (1 + X.silicate_to_naoh)
        masses = {"fly_ash_kg": X.binder_kg - slag_kg, "slag_kg": slag_kg, "naoh_solution_kg": solution_kg}
        return compute_true_strength(
            X.assign(**masses, sodium_silicate_kg=solution_kg * X.silicate_to_naoh, specimen="cube")
        )

    return compute_strength


def _sample_resnet_mixes(rng: np.random.Generator) -> pd.DataFrame:
    """Sample 263 distinct heat-cured mixes that approximate the ResNet paper's Table 2."""
    # For each input, the sampling weight of each level.
    level_weights: dict[str, dict[float, int]] = {
        "naoh_to_silicate": {0.4: 3, 0.5: 2, 1.0: 2, 1.5: 1, 2.0: 1, 2.5: 1},
        "fly_ash_to_aggregate": {0.13: 2, 0.17: 3, 0.21: 4, 0.25: 4, 0.31: 2, 0.37: 2},
        "activator_to_fly_ash": {0.3: 1, 0.4: 3, 0.5: 4, 0.6: 3, 0.7: 1},
        "naoh_molarity": {4: 1, 8: 1, 11: 2, 12: 3, 15: 5, 18: 7},
        "curing_time_h": {2: 1, 4: 1, 6: 3, 8: 4, 10: 8},
        "curing_temp_c": {40: 1, 60: 2, 80: 3, 90: 3, 100: 2, 120: 2},
    }
    draws = {
        name: rng.choice(np.repeat(list(weights), list(weights.values())), 400)
        for name, weights in level_weights.items()
    }
    mixes = pd.DataFrame(draws, dtype=float).drop_duplicates().head(263)

    # Masses per kilogram of fly ash.
    aggregate = 1 / mixes.fly_ash_to_aggregate
    silicate = mixes.activator_to_fly_ash / (1 + mixes.naoh_to_silicate)
    relative_masses = pd.DataFrame(
        {
            "fly_ash_kg": 1.0,
            "coarse_aggregate_kg": 0.65 * aggregate,
            "fine_aggregate_kg": 0.35 * aggregate,
            "sodium_silicate_kg": silicate,
            "naoh_solution_kg": silicate * mixes.naoh_to_silicate,
        }
    )
    mixes = normalize_to_unit_volume(mixes.join(relative_masses))
    return mixes.assign(source="synthetic A", age_days=7.0, specimen="cylinder 100x200")


def _make_anfis_mixes() -> pd.DataFrame:
    """Return the ANFIS paper's design: 105 ambient-cured mixes of `ANFIS_PASTE_KG` paste, in duplicate."""
    # These mass fractions of NaOH solids, by molarity, reproduce the limits in that paper's Table 1.
    solids_fractions = {10.0: 0.3363, 12.0: 0.3898, 14.0: 0.4398}
    design = list(product(np.linspace(0.4, 0.5, 7), np.linspace(2, 3, 5), solids_fractions))
    activator_to_fly_ash, silicate_to_naoh, molarities = np.repeat(design, 2, axis=0).T
    fly_ash_kg = ANFIS_PASTE_KG / (1 + activator_to_fly_ash)
    solution_kg = (ANFIS_PASTE_KG - fly_ash_kg) / (1 + silicate_to_naoh)
    return pd.DataFrame(
        {
            "source": "synthetic B",
            "fly_ash_kg": fly_ash_kg,
            "coarse_aggregate_kg": 0.7 * 2387,
            "fine_aggregate_kg": 0.3 * 2387,
            "sodium_silicate_kg": ANFIS_PASTE_KG - fly_ash_kg - solution_kg,
            "naoh_solution_kg": solution_kg,
            "naoh_molarity": molarities,
            "naoh_solid_kg": solution_kg * [solids_fractions[molarity] for molarity in molarities],
            "curing_time_h": 0.0,
            "curing_temp_c": 23.0,
            "age_days": 28.0,
            "specimen": "cylinder 150x300",
        }
    )


def _sample_blends(source: str, specimen: str, rng: np.random.Generator) -> pd.DataFrame:
    """Sample the fly ash and slag blends of one `source`. Each is heat-cured with probability 1/3."""

    def sample_levels(*levels: float) -> np.ndarray:
        return rng.choice(levels, BLEND_COUNT_PER_SOURCE).astype(float)

    binder_kg = sample_levels(360, 390, 420, 450)
    slag_fraction = sample_levels(0.1, 0.2, 0.3, 0.4, 0.5, 0.7)
    activator_kg = binder_kg * sample_levels(0.35, 0.4, 0.45, 0.5, 0.55)
    silicate_to_naoh = sample_levels(1.5, 2, 2.5)
    aggregate_kg = 2250 - binder_kg
    fine_fraction = rng.uniform(0.33, 0.4)
    curing_time_h = sample_levels(0, 0, 0, 0, 12, 24)
    mixes = {
        "fly_ash_kg": binder_kg * (1 - slag_fraction),
        "slag_kg": binder_kg * slag_fraction,
        "coarse_aggregate_kg": aggregate_kg * (1 - fine_fraction),
        "fine_aggregate_kg": aggregate_kg * fine_fraction,
        "sodium_silicate_kg": activator_kg * silicate_to_naoh / (1 + silicate_to_naoh),
        "naoh_solution_kg": activator_kg / (1 + silicate_to_naoh),
        "naoh_molarity": sample_levels(8, 10, 12, 14),
        "extra_water_kg": sample_levels(0, 10, 20, 30),
        "superplasticiser_kg": sample_levels(0, 4, 8),
        "curing_time_h": curing_time_h,
        "curing_temp_c": np.where(curing_time_h > 0, sample_levels(45, 60, 75), AMBIENT_TEMP_C),
    }
    return normalize_to_unit_volume(pd.DataFrame(mixes)).round(1).assign(source=source, specimen=specimen)


def simulate_tests(
    mixes: pd.DataFrame, rng: np.random.Generator, ages: Sequence[float] = (1, 7, 28)
) -> pd.DataFrame:
    """Return one synthetic result for each mix at each of `ages` (in days), with the mix's slump."""
    slump_mm = (compute_true_slump(mixes) + rng.normal(0, SLUMP_SD_MM, len(mixes))).clip(lower=0).round()
    results = mixes.assign(slump_mm=slump_mm).iloc[np.arange(len(mixes)).repeat(len(ages))]
    results = results.assign(age_days=np.tile(ages, len(mixes)).astype(float)).reset_index(drop=True)
    return results.assign(
        strength_mpa=(compute_true_strength(results) * rng.normal(1, NOISE_CV, len(results))).round(2)
    )


def make_demo_dataset() -> Dataset:
    """Generate the demo data. They use a fixed seed, so they do not depend on a chapter's `seed`."""
    rng = np.random.default_rng(0)
    fly_ash_mixes = pd.concat([_sample_resnet_mixes(rng), _make_anfis_mixes()], ignore_index=True)
    fly_ash_mixes = fly_ash_mixes.assign(slag_kg=0.0, extra_water_kg=0.0, superplasticiser_kg=0.0)
    noise_factors = rng.normal(1, NOISE_CV, len(fly_ash_mixes))
    fly_ash_mixes["strength_mpa"] = (compute_true_strength(fly_ash_mixes) * noise_factors).round(2)
    blend_tables = [
        simulate_tests(_sample_blends(source, specimen, rng), rng)
        for source, specimen in zip(REACTIVITY, cycle(["cube 150", "cylinder 100x200"]))
    ]
    mixes = pd.concat([fly_ash_mixes, *blend_tables])
    mixes.index = pd.RangeIndex(1, len(mixes) + 1, name="row")
    notes = (
        "These mixes are synthetic, and are generated with a fixed seed. One set uses the factor levels of "
        "the ResNet paper (synthetic A), and one the experimental design of the ANFIS paper (synthetic B, "
        "with steel slag aggregate). Six more sets (C to H) each use a different fly ash source, in blends "
        "with slag.",
        "Compressive strength is an invented function of the inputs, plus normal noise with an SD of "
        f"{NOISE_CV:.0%} of its value. The data show that the methods work. They are evidence for no claim "
        "about concrete or the papers.",
    )
    return Dataset(
        add_derived_columns(mixes),
        replace(Provenance.create_synthetic("demo"), derived=[*RATIO_COLUMNS, "water_kg"]),
        notes=notes,
    )


def make_anfis_dataset(seed: int, *, fixed_sum: bool) -> TrainingData:
    """Generate synthetic strengths for the ANFIS paper's experimental design.

    :param seed: The random seed for the noise and the permutations.
    :param fixed_sum: If True, the four masses total `ANFIS_PASTE_KG` in every row, as in the paper. If False,
        each column is permuted independently, which removes that collinearity.
    :returns: 210 rows, with `ANFIS_INPUTS` as `X` and the compressive strength in MPa as `y`.

    >>> from gpc_nb.data import make_anfis_dataset
    >>> make_anfis_dataset(0, fixed_sum=True).X.sum(axis=1).round().unique().tolist()
    [713.0]
    """
    rng = np.random.default_rng(seed)
    design = add_derived_columns(_make_anfis_mixes())
    X = design[ANFIS_INPUTS] if fixed_sum else design[ANFIS_INPUTS].apply(rng.permutation)
    solution_kg = X.naoh_solid_kg + X.water_kg
    molarity_grid = np.linspace(1, 19)
    molarity = np.interp(
        X.naoh_solid_kg / solution_kg, compute_naoh_mass_fraction(molarity_grid), molarity_grid
    )
    mixes = design.drop(columns=RATIO_COLUMNS).assign(
        **X, naoh_solution_kg=solution_kg, naoh_molarity=molarity
    )
    return TrainingData(X, compute_true_strength(mixes) * rng.normal(1, NOISE_CV, len(X)))
