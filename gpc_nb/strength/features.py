"""Physical quantities that compressive strength depends on: proportions, chemistry and maturity."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpc_nb.data.chemistry import compute_activator_masses, compute_equivalent_age
from gpc_nb.data.schema import BINDER_COLUMNS, SILICATE_COLUMNS
from gpc_nb.models.base import FloatArray, IndexArray
from gpc_nb.strength.imputation import MODEL_INPUT_COLUMNS, list_encoded_columns

#: The equivalent age at which the hyperbolic strength-gain function reaches 0.5. The value is assumed.
HALF_MATURITY_DAYS = 10
#: Lower bound on a feature's SD, relative to its mean. In a designed study, less variation is rounding error.
MIN_RELATIVE_SD = 0.05
#: Lower bound on the denominator of a ratio to the binder, so that a mistyped mass gives no extreme ratio.
MIN_BINDER_KG = 100

MASS_FEATURES = [name for name in MODEL_INPUT_COLUMNS if name.endswith("_kg") or name in SILICATE_COLUMNS]
#: The proportion features that need no activator.
BINDER_FEATURES = ["binder", "slag_fraction", "other_binder_fraction", "water_to_solids"]
MATURITY_FEATURES = ["temperature", "log_heat_curing_hours", "log_equivalent_days", "immaturity", "log_age"]
OXIDE_FEATURES = ["sio2", "al2o3", "fe2o3", "log_cao"]
#: The schema's columns of water that is not part of a solution with known solids.
WATER_COLUMNS = ["extra_water_kg", "water_kg", "total_water_kg"]


def _get_input_arrays(table: pd.DataFrame) -> dict[str, FloatArray]:
    return dict(zip(MODEL_INPUT_COLUMNS, table[MODEL_INPUT_COLUMNS].to_numpy().T, strict=True))


def _compute_proportion_features(table: pd.DataFrame) -> dict[str, FloatArray]:
    """Return the composition of the binder and the activator, and the other masses relative to the binder."""
    inputs = _get_input_arrays(table)
    added_water = table[table.columns.intersection(WATER_COLUMNS)].to_numpy().sum(axis=1)
    binder = np.maximum(sum(inputs[name] for name in BINDER_COLUMNS), MIN_BINDER_KG)
    aggregate = inputs["coarse_aggregate_kg"] + inputs["fine_aggregate_kg"]
    silicate = inputs["sodium_silicate_kg"]
    activator = silicate + inputs["naoh_solution_kg"]
    masses = compute_activator_masses(inputs)
    water = masses["water"] + added_water
    return {
        "binder": binder,
        "slag_fraction": inputs["slag_kg"] / binder,
        "other_binder_fraction": inputs["other_binder_kg"] / binder,
        "aggregate_to_binder": aggregate / binder,
        "sand_fraction": inputs["fine_aggregate_kg"] / np.maximum(aggregate, 1),
        "activator_to_binder": activator / binder,
        "silicate_fraction": silicate / np.maximum(activator, 1),
        "alkali_dose": masses["na2o"] / binder,
        "silica_dose": masses["sio2"] / binder,
        "water_to_solids": water / (binder + masses["solids"]),
        "alkali_to_water": masses["na2o"] / np.maximum(water, 1),
        "extra_water": added_water / binder,
        "superplasticiser": inputs["superplasticiser_kg"] / binder,
    }


def _compute_maturity_features(inputs: dict[str, FloatArray]) -> dict[str, FloatArray]:
    """Return the curing, the age, and the equivalent age at ambient temperature."""
    curing_hours = np.minimum(inputs["curing_time_h"], 24 * inputs["age_days"])
    temperature = np.where(curing_hours > 0, inputs["curing_temp_c"], inputs["storage_temp_c"])
    equivalent_days = np.maximum(
        compute_equivalent_age(inputs["age_days"], curing_hours, temperature, inputs["storage_temp_c"]), 0.01
    )
    return {
        "log_rest_hours": np.log1p(np.where(curing_hours > 0, inputs["rest_time_h"], 0)),
        "temperature": temperature,
        "log_heat_curing_hours": np.log1p(curing_hours),
        "log_equivalent_days": np.log(equivalent_days),
        "immaturity": HALF_MATURITY_DAYS / (HALF_MATURITY_DAYS + equivalent_days),
        "log_age": np.log(inputs["age_days"]),
    }


def _compute_all_features(table: pd.DataFrame) -> dict[str, FloatArray]:
    inputs = _get_input_arrays(table)
    return {
        **_compute_proportion_features(table),
        **{name: inputs[name] for name in MASS_FEATURES},
        "molarity": inputs["naoh_molarity"],
        **_compute_maturity_features(inputs),
        "sio2": inputs["sio2_pct"],
        "al2o3": inputs["al2o3_pct"],
        "fe2o3": inputs["fe2o3_pct"],
        "log_cao": np.log1p(inputs["cao_pct"]),
        **{name: table[name].to_numpy() for name in list_encoded_columns(table)},
    }


def compute_features(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return the features `names`, which `list_features` chose, of an imputed mixes table."""
    features = _compute_all_features(table)
    return pd.DataFrame({name: features[name] for name in names})


def list_features(table: pd.DataFrame) -> list[str]:
    """Return the features that describe the imputed training rows `table`, and vary in them.

    A mix of binder and activator solutions is described by its ratios, and any other mix by its masses.
    The encoded features are sorted by their values, so that neither headers nor order affect a fit.
    """
    features = pd.DataFrame(_compute_all_features(table))
    ratio_names = pd.Index(_compute_proportion_features(table))
    if (table[BINDER_COLUMNS].sum(axis=1) == 0).any():
        features = features.drop(columns=ratio_names)
    elif features.activator_to_binder.any():
        features = features.drop(columns=MASS_FEATURES)
    else:
        features = features.drop(columns=ratio_names.drop(BINDER_FEATURES))
    varying = features.loc[:, features.max() - features.min() > 1e-9]
    encoded_names = sorted(list_encoded_columns(varying), key=lambda name: varying[name].tolist())
    return [*varying.columns.drop(encoded_names), *encoded_names] or ["log_age"]


def compute_feature_scales(features: pd.DataFrame, source_indices: IndexArray | None = None) -> FloatArray:
    """Return each feature's SD, or `MIN_RELATIVE_SD` times its absolute mean if that is larger.

    An encoded feature that few sources vary has its largest SD within a source instead.
    """
    scales = np.maximum(features.std(ddof=0), MIN_RELATIVE_SD * features.mean().abs())
    if source_indices is not None:
        encoded_features = features[list_encoded_columns(features)]
        max_source_sds = encoded_features.groupby(source_indices).std(ddof=0).max()
        scales = np.fmax(scales, max_source_sds.reindex(scales.index))
    return scales.to_numpy()
