"""Quantities derived from mix proportions: activator chemistry, ratios, volumes and maturity."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from gpc_nb.data.schema import PROPORTION_COLUMNS, sort_columns

#: Typical laboratory temperature, which is also the standard curing temperature in ASTM C192.
AMBIENT_TEMP_C = 23.0
ZERO_CELSIUS_K = 273.15
#: Entrapped air as a volume fraction: the typical allowance with 20 mm aggregate.
AIR_FRACTION = 0.02
#: Activation energy divided by the gas constant. The assumed 54 kJ/mol is above the typical 40 kJ/mol of
#: Portland cement, and makes one day at 60 °C equivalent to 11 days at ambient temperature.
ACTIVATION_TEMPERATURE_K = 6500
NAOH_G_PER_MOL = 40.0
#: Two moles of NaOH (80 g) are equivalent to one mole of Na₂O (62 g).
NA2O_IN_NAOH = 62 / 80
# Handbook values for NaOH solution at 20 °C: mass fraction, and density in g/L.
_NAOH_MASS_FRACTIONS = np.linspace(0, 0.5, 11)
_NAOH_DENSITIES = np.array([998, 1054, 1109, 1164, 1219, 1274, 1328, 1380, 1430, 1478, 1525.0])

#: Mass fractions of a typical silicate solution, for when the actual composition is unknown or not used.
SILICATE_NA2O = 0.14
SILICATE_SIO2 = 0.30
SILICATE_WATER = 0.56

# The values for fly ash, aggregate and silicate solution are from the two papers. The others are typical.
# Mix design takes the value for silicate solution from `estimate_silicate_gravity` instead.
SPECIFIC_GRAVITY = {
    "fly_ash_kg": 2.50,
    "slag_kg": 2.90,
    "extra_water_kg": 1.00,
    "superplasticiser_kg": 1.10,
    "coarse_aggregate_kg": 2.70,
    "fine_aggregate_kg": 2.65,
    "sodium_silicate_kg": 1.42,
}


def compute_naoh_density(molarity: ArrayLike) -> NDArray[np.float64]:
    """Return the density of NaOH solution in g/L, which is also kg/m³."""
    return np.interp(
        np.asarray(molarity, float), _NAOH_MASS_FRACTIONS * _NAOH_DENSITIES / NAOH_G_PER_MOL, _NAOH_DENSITIES
    )


def compute_naoh_mass_fraction(molarity: ArrayLike) -> NDArray[np.float64]:
    """Return the mass fraction of NaOH solids in the solution: 40 × `molarity` / density in g/L."""
    return NAOH_G_PER_MOL * np.asarray(molarity, float) / compute_naoh_density(molarity)


def compute_activator_masses(mixes: Any) -> dict[str, Any]:
    """Return the kg/m³ of `naoh`, `sio2`, equivalent `na2o`, all `solids` and `water` in the two solutions.

    `mixes` is a table, one row of it, or a mapping of arrays. An absent solution has no mass.
    """
    solution_kg = mixes.get("naoh_solution_kg", 0)
    silicate_kg = mixes.get("sodium_silicate_kg", 0)
    naoh_kg = solution_kg * compute_naoh_mass_fraction(mixes.get("naoh_molarity", 0))
    sio2_kg = silicate_kg * mixes.get("silicate_sio2_pct", 100 * SILICATE_SIO2) / 100
    na2o_kg = silicate_kg * mixes.get("silicate_na2o_pct", 100 * SILICATE_NA2O) / 100
    solids_kg = sio2_kg + na2o_kg + naoh_kg
    return {
        "naoh": naoh_kg,
        "sio2": sio2_kg,
        "na2o": NA2O_IN_NAOH * naoh_kg + na2o_kg,
        "solids": solids_kg,
        "water": silicate_kg + solution_kg - solids_kg,
    }


def compute_equivalent_age(
    age_days: Any, heat_curing_hours: Any, curing_temp_c: Any, storage_temp_c: Any = AMBIENT_TEMP_C
) -> Any:
    """Return the age in days at `AMBIENT_TEMP_C` that gives the same maturity, by the Arrhenius equation."""

    def compute_rate_factor(temp_c: Any) -> Any:
        return np.exp(
            ACTIVATION_TEMPERATURE_K * (1 / (AMBIENT_TEMP_C + ZERO_CELSIUS_K) - 1 / (temp_c + ZERO_CELSIUS_K))
        )

    heat_curing_days = heat_curing_hours / 24
    return heat_curing_days * compute_rate_factor(curing_temp_c) + (
        age_days - heat_curing_days
    ) * compute_rate_factor(storage_temp_c)


def estimate_silicate_gravity(sio2_pct: float, na2o_pct: float) -> float:
    """Estimate the specific gravity of a silicate solution from its SiO₂ and Na₂O contents.

    The coefficients fit two grades: 1.53 at 29.4% SiO₂ and 14.7% Na₂O, and 1.39 at 28.7% and 8.9%.
    """
    return 1 + 0.00634 * sio2_pct + 0.0234 * na2o_pct


def compute_volumes(mixes: pd.DataFrame, gravities: Mapping[str, float]) -> pd.DataFrame:
    """Return each ingredient's absolute volume in L/m³. `other_binder_kg` defaults to fly ash's gravity."""
    naoh_gravity = compute_naoh_density(mixes.naoh_molarity) / 1000
    all_gravities = {
        "other_binder_kg": gravities["fly_ash_kg"],
        **gravities,
        "naoh_solution_kg": naoh_gravity,
    }
    return pd.DataFrame(
        {name: mixes[name] / gravity for name, gravity in all_gravities.items() if name in mixes}
    )


def normalize_to_unit_volume(
    mixes: pd.DataFrame, gravities: Mapping[str, float] = SPECIFIC_GRAVITY
) -> pd.DataFrame:
    """Scale each mix's masses so that its absolute volumes and `AIR_FRACTION` total one cubic metre."""
    volumes = compute_volumes(mixes, gravities)
    return mixes.assign(**mixes[volumes.columns].mul(1000 * (1 - AIR_FRACTION) / volumes.sum(axis=1), axis=0))


def add_derived_columns(mixes: pd.DataFrame) -> pd.DataFrame:
    """Derive the papers' inputs from the mix proportions. Existing values are not overwritten."""
    proportions = mixes.reindex(columns=PROPORTION_COLUMNS)
    solution_kg = proportions.naoh_solution_kg
    silicate_kg = proportions.sodium_silicate_kg
    fly_ash_kg = proportions.fly_ash_kg
    solids_kg = mixes.reindex(columns=["naoh_solid_kg"]).naoh_solid_kg
    solids_kg = solids_kg.where(
        solids_kg.notna(), solution_kg * compute_naoh_mass_fraction(proportions.naoh_molarity)
    )
    derived_columns = {
        "naoh_to_silicate": solution_kg / silicate_kg,
        "fly_ash_to_aggregate": fly_ash_kg
        / (proportions.coarse_aggregate_kg + proportions.fine_aggregate_kg),
        "activator_to_fly_ash": (silicate_kg + solution_kg) / fly_ash_kg,
        "naoh_solid_kg": solids_kg,
        "water_kg": solution_kg - solids_kg + proportions.extra_water_kg.fillna(0),
    }
    mixes = mixes.copy()
    for name, values in derived_columns.items():
        values = values.where(np.isfinite(values))
        if values.notna().any():
            mixes[name] = mixes[name].where(mixes[name].notna(), values) if name in mixes else values
    return mixes[sort_columns(mixes.columns)]
