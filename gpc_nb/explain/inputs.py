"""Select the inputs of an explanation: the factors that a laboratory varies in a study."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from gpc_nb.data.collinearity import find_linear_relations, get_varying_mask
from gpc_nb.data.dataset import NAMED_DATASETS, Provenance
from gpc_nb.data.groups import add_binder_ratios, get_generic_inputs, get_mix_ids, get_specimen_shape
from gpc_nb.data.inputs import compute_generic_defaults, list_inputs
from gpc_nb.data.labels import get_display_name
from gpc_nb.data.schema import (
    BINDER_COLUMNS,
    CURING_COLUMNS,
    OXIDE_COLUMNS,
    RESNET_INPUTS,
    SILICATE_COLUMNS,
    STORAGE_COLUMNS,
    TARGET,
)
from gpc_nb.data.selection import (
    MIN_ROW_COUNT,
    TrainingData,
    drop_repeated_measurements,
    find_feature_columns,
    find_numeric_column,
    select,
)
from gpc_nb.errors import InputError, UnsupportedDataError
from gpc_nb.strength.specimens import estimate_cylinder_factor, get_cube_conversion_factor
from gpc_nb.strength.training_data import MIN_MIX_COUNT
from gpc_nb.text import format_truncated_list, join_with_and

#: The candidate inputs in order of priority. Of two collinear inputs, the earlier one is retained.
CANDIDATE_INPUTS = [
    "age_days",
    "slag_pct",
    "other_binder_pct",
    "naoh_molarity",
    "activator_to_binder",
    "silicate_to_naoh",
    *CURING_COLUMNS,
    "binder_kg",
    "extra_water_kg",
    "superplasticiser_kg",
    "coarse_aggregate_kg",
    "fine_aggregate_kg",
    *OXIDE_COLUMNS,
    *SILICATE_COLUMNS,
    *STORAGE_COLUMNS,
]
#: An input is excluded if it is missing in at least this fraction of the rows.
MAX_MISSING_FRACTION = 0.1
#: A factor that is known in most rows represents these inputs.
REPRESENTED_INPUTS = {
    "binder_kg": BINDER_COLUMNS,
    "silicate_to_naoh": ["naoh_to_silicate", "sodium_silicate_kg", "naoh_solution_kg"],
    "activator_to_binder": ["activator_to_fly_ash", "activator_kg"],
    "binder_to_aggregate": ["fly_ash_to_aggregate"],
}


def _add_factor_columns(mixes: pd.DataFrame) -> pd.DataFrame:
    """Add the binder ratios, `silicate_to_naoh`, and an indicator for each level but one of a category."""
    table = add_binder_ratios(mixes)
    if table.binder_kg.isna().any():  # the binder has components without a meaning, or no masses
        table = mixes.assign(**table[["activator_to_binder", "binder_to_aggregate"]])
    defaults = compute_generic_defaults(mixes)
    for name, values in table[get_generic_inputs(table)].select_dtypes(exclude="number").items():
        levels = sorted(set(values.fillna("")) - {defaults.get(str(name))})
        table = table.assign(
            **{f"{name} = {level}": values.fillna("").eq(level).astype(float) for level in levels}
        )
    activator = table.reindex(columns=["sodium_silicate_kg", "naoh_solution_kg", "naoh_to_silicate"])
    ratio = (activator.sodium_silicate_kg / activator.naoh_solution_kg).fillna(1 / activator.naoh_to_silicate)
    return table.assign(silicate_to_naoh=ratio.replace(np.inf, np.nan))


def _list_candidate_factors(table: pd.DataFrame, inputs: list[str]) -> list[str]:
    """Return the factors that stand for `inputs`, in order of priority. `table` has the factor columns."""
    generic_factors = [
        name
        for name in table.select_dtypes("number")
        if name in get_generic_inputs(table) or name.rpartition(" = ")[0] in inputs
    ]
    names = [*CANDIDATE_INPUTS[:1], *generic_factors, *CANDIDATE_INPUTS[1:]]
    if "precursor" in Provenance.from_table(table).kinds.values():
        names.remove("other_binder_pct")  # it is the sum of those inputs
    if "fine_aggregate_kg" not in table:
        names.append("binder_to_aggregate")
    is_known = table.notna().mean() > 1 - MAX_MISSING_FRACTION
    represented_inputs = [
        name for factor, names in REPRESENTED_INPUTS.items() if is_known.get(factor) for name in names
    ]
    names += [name for name in table[inputs].select_dtypes("number") if name not in represented_inputs]
    return [name for name in dict.fromkeys(names) if name in table and table[name].notna().any()]


def describe_confounding(X: pd.DataFrame) -> str:
    """Return a sentence on the groups of columns of `X` that are collinear, or "" if there are none."""
    relations = find_linear_relations(X)
    phrases = [
        f"{get_display_name(str(name))} from {format_truncated_list(row[row != 0].index, max_count=3)}"
        for name, row in relations.rename(columns=get_display_name).iterrows()
    ]
    if not phrases:
        return ""
    return (
        f"The design cannot separate {'; nor '.join(phrases)}. These inputs change together, "
        "so the effect that is shown for one is that of the whole change."
    )


def _convert_to_cube_strength(training_data: TrainingData) -> TrainingData:
    """Convert cylinder strengths if both shapes were tested, so that shape is not confounded with an input.

    The factor is that of `StrengthModel`. It defines the target, and is the same for every model and fold.
    """
    specimen = training_data.mixes.reindex(columns=["specimen"]).specimen
    if training_data.y.name != TARGET or not {"cube", "cylinder"} <= set(get_specimen_shape(specimen)):
        return training_data
    cylinder_factor = estimate_cylinder_factor(training_data.mixes, training_data.y.to_numpy())
    summary = (
        f"{training_data.selection_summary} Compressive strengths are for cubes: cylinder strengths are "
        f"divided by {cylinder_factor:.2f}."
    )
    return replace(
        training_data,
        y=training_data.y / get_cube_conversion_factor(specimen, cylinder_factor),
        selection_summary=summary,
    )


def _select_factors(
    mixes: pd.DataFrame, features: Sequence[str] | str | None, target: str, min_row_count: int
) -> TrainingData:
    """Select `features`, or else every factor that varies, is seldom blank and is not collinear."""
    feature_columns = find_feature_columns(mixes, features)
    target_column = find_numeric_column(mixes, target)
    table = drop_repeated_measurements(mixes, target_column, feature_columns)
    select_rows = partial(select, age_days=None, target=target, blends=True, min_row_count=min_row_count)
    if feature_columns:
        return select_rows(table, feature_columns, features=features)

    inputs = [name for name in list_inputs(table) if name != target_column]
    table = _add_factor_columns(table)
    candidates = table[[name for name in _list_candidate_factors(table, inputs) if name != target_column]]
    candidates = candidates.loc[:, get_varying_mask(candidates)]
    is_known = candidates.isna().mean() < MAX_MISSING_FRACTION
    if not is_known.any():
        raise UnsupportedDataError("No input varies. Name the inputs in the features parameter.")
    training_data = select_rows(table, list(candidates.columns[is_known]))

    X = training_data.X.loc[:, get_varying_mask(training_data.X)]
    X = X.drop(columns=find_linear_relations(X).index)
    # The factors come first, so that each relation is in terms of the inputs that get the credit.
    other_inputs = [name for name in candidates if name in inputs and name not in X]
    if "binder_kg" not in X and "fly_ash_kg" in inputs:
        other_inputs.append("fly_ash_kg")
    stated_columns = list(dict.fromkeys([*X, *other_inputs]))
    sentences = [
        training_data.selection_summary,
        describe_confounding(training_data.mixes[stated_columns]),
    ]
    if blank_inputs := [name for name in candidates.columns[~is_known] if name in inputs]:
        sentences.append(f"Too often blank to use: {join_with_and(map(get_display_name, blank_inputs))}.")
    return replace(training_data, X=X, selection_summary=" ".join(filter(None, sentences)))


def select_comparison_data(
    mixes: pd.DataFrame, features: Sequence[str] | str | None = None, target: str = TARGET
) -> TrainingData:
    """Select the inputs on which all models are compared, and the complete rows of every age.

    :param mixes: The mixes table.
    :param features: The input columns. By default, they are those of :func:`select_explanation_data`. For the
        compressive strength of a built-in data set, they are the ResNet paper's and the age.
    :param target: The column to predict.
    :returns: The training data.

    >>> from gpc_nb import load_mixes
    >>> list(select_comparison_data(load_mixes("demo")).X.columns[-2:])
    ['curing_temp_c', 'age_days']
    """
    is_built_in = Provenance.from_table(mixes).name in NAMED_DATASETS and set(RESNET_INPUTS) <= set(mixes)
    if features or target != TARGET or not is_built_in:
        return _select_factors(mixes, features, target, MIN_ROW_COUNT)
    ages = ["age_days"] if mixes.get("age_days", pd.Series()).nunique() > 1 else []
    return select(mixes, [*RESNET_INPUTS, *ages], age_days=None)


def select_explanation_data(
    mixes: pd.DataFrame, features: Sequence[str] | str | None = None, target: str = TARGET
) -> TrainingData:
    """Select the inputs to explain, and the complete rows of every age and binder.

    :param mixes: The mixes table.
    :param features: The input columns. By default, the candidate inputs that vary and are not collinear.
    :param target: The column to predict.
    :returns: The training data. The index of ``X`` holds the mix IDs, by which splits are grouped.

    >>> from gpc_nb import load_mixes
    >>> training_data = select_explanation_data(load_mixes("demo"))
    >>> list(training_data.X.columns[:3])
    ['age_days', 'slag_pct', 'naoh_molarity']
    """
    training_data = _select_factors(mixes, features, target, MIN_MIX_COUNT)
    mix_ids = get_mix_ids(training_data.mixes, find_feature_columns(mixes, features))
    if mix_ids.nunique() < MIN_MIX_COUNT:
        raise UnsupportedDataError(
            f"Hyperparameter tuning requires at least {MIN_MIX_COUNT} different mixes, "
            f"and the data have {mix_ids.nunique()}."
        )
    X = training_data.X.set_axis(pd.Index(mix_ids))
    return _convert_to_cube_strength(replace(training_data, X=X))


def find_waterfall_index(row_label: int | str | None, training_data: TrainingData) -> int:
    """Find the result to show in the SHAP waterfall plot: the highest one with the given row label.

    :param row_label: The ``waterfall_row`` parameter: a row of the user's file, or None for all rows.
    :param training_data: The selected rows.
    :returns: The zero-based index of that result in ``training_data``.

    >>> from gpc_nb import load_mixes
    >>> from gpc_nb.explain import select_explanation_data
    >>> training_data = select_explanation_data(load_mixes("demo"))
    >>> find_waterfall_index(5, training_data)
    4
    """
    row_labels = training_data.y.index
    row_mask = row_labels.astype(str) == str(row_label) if row_label is not None else True
    if not np.any(row_mask):
        raise InputError(
            f"waterfall_row must be one of the selected rows ({format_truncated_list(row_labels)}), "
            f"not {row_label!r}."
        )
    return int(np.where(row_mask, training_data.y, -np.inf).argmax())


def find_correlated_pairs(X: pd.DataFrame, threshold: float) -> pd.Series:
    """Find the pairs of strongly correlated inputs.

    :param X: The inputs.
    :param threshold: The value that a pair's absolute Pearson correlation must exceed.
    :returns: The correlations, indexed by pair of column names, in descending order of absolute value.

    >>> import pandas as pd
    >>> X = pd.DataFrame({"fly_ash_kg": [400, 350, 300], "slag_kg": [0, 50, 100], "age_days": [7, 28, 7]})
    >>> find_correlated_pairs(X, 0.7).round(2).to_dict()
    {('fly_ash_kg', 'slag_kg'): -1.0}
    """
    correlations = X.corr().where(np.triu(np.ones((X.shape[1],) * 2, bool), k=1)).stack()
    return correlations[correlations.abs() > threshold].sort_values(key=abs, ascending=False)
