"""Select the training mixes of a strength model: the data, any trial mixes, and auxiliary data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gpc_nb.data.dataset import Dataset, Provenance
from gpc_nb.data.groups import (
    get_exposure_columns,
    get_generic_inputs,
    get_mix_ids,
    get_non_prior_mask,
    get_source_ids,
    get_trial_mask,
    has_oxide_source_ids,
)
from gpc_nb.data.inputs import compute_generic_defaults, list_inputs
from gpc_nb.data.labels import get_display_name
from gpc_nb.data.schema import (
    BINDER_COLUMNS,
    CURING_COLUMNS,
    MATERIAL_CLASSES,
    OXIDE_COLUMNS,
    REQUIRED_COLUMNS,
    SILICATE_COLUMNS,
    STORAGE_COLUMNS,
    TARGET,
    ZERO_IF_BLANK_COLUMNS,
)
from gpc_nb.data.selection import (
    MIN_RESULT_COUNT,
    TrainingData,
    drop_repeated_measurements,
    find_feature_columns,
    find_numeric_column,
    select,
    suggest_column_mapping,
)
from gpc_nb.errors import InputError, UnsupportedDataError
from gpc_nb.loading import DATASET_LOADERS, DataArgument, load_dataset
from gpc_nb.strength.imputation import MODEL_INPUT_COLUMNS
from gpc_nb.text import format_truncated_list, join_with_and

TRIAL_SOURCE = "trial mixes"
#: Calibration needs five mixes, and validation needs one more for its test set.
MIN_MIX_COUNT = 6
MIN_MIX_COUNT_WITH_PRIOR = 2
#: A single laboratory study seldom has more mixes than this.
MAX_STUDY_MIX_COUNT = 100


def summarize_dataset(dataset: Dataset) -> str:
    """Describe the row count, the excluded rows and the warnings of a file of trial or query mixes."""
    sentences = [f"There are {len(dataset.table)} usable rows in {dataset.provenance.name}."]
    for reason, row_labels in dataset.excluded_rows.groupby("reason").row:
        sentences.append(f"A row is excluded if it {reason}: {format_truncated_list(row_labels)}.")
    return " ".join([*sentences, *dataset.provenance.warnings])


def _describe_imputed_values(mixes: pd.DataFrame) -> list[str]:
    """Return one sentence for each input that has missing values, other than the silicate and the storage."""
    is_missing = mixes[mixes.columns.intersection(["specimen", *list_inputs(mixes)])].isna()
    is_missing = is_missing.drop(columns=[*SILICATE_COLUMNS, *STORAGE_COLUMNS], errors="ignore")
    missing_masks = is_missing.T.groupby(lambda column: "oxide" if column in OXIDE_COLUMNS else column).any()
    return [
        f"A typical value is imputed for a blank {get_display_name(str(name))} "
        f"(rows {format_truncated_list(mixes.index[row_mask])})."
        for name, row_mask in missing_masks.iterrows()
        if row_mask.any()
    ]


def _fill_sources(mixes: pd.DataFrame) -> pd.DataFrame:
    """Give every row a source, so that it stays distinct from rows that are appended from other tables."""
    return mixes.assign(source=get_source_ids(mixes).replace("", Provenance.from_table(mixes).name))


def _fill_absent_inputs(mixes: pd.DataFrame, other_mixes: pd.DataFrame) -> pd.DataFrame:
    """Add the inputs of `other_mixes` that `mixes` lacks: none of an ingredient, or else a typical value."""
    absent_values = compute_generic_defaults(other_mixes)
    kinds = Provenance.from_table(other_mixes).kinds
    amounts = [name for name in other_mixes.select_dtypes("number") if kinds.get(name) in MATERIAL_CLASSES]
    amounts += [name for name in ZERO_IF_BLANK_COLUMNS if name in other_mixes]
    if mixes.columns.isin(BINDER_COLUMNS).any():  # otherwise the masses are unknown
        amounts += [name for name in MODEL_INPUT_COLUMNS if name.endswith("_kg") and name in other_mixes]
    absent_values |= dict.fromkeys(amounts, 0.0)
    if "total_water_kg" in list_inputs(mixes):
        absent_values.pop("extra_water_kg", None)
    return mixes.assign(**{name: value for name, value in absent_values.items() if name not in mixes})


def _concatenate_mixes(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Concatenate two mixes tables, with the inputs of both."""
    provenance = Provenance.from_table(first)
    other = Provenance.from_table(second)
    levels = other.levels | {
        name: [*values, *other.levels.get(name, [])] for name, values in provenance.levels.items()
    }
    provenance = replace(
        provenance, roles=other.roles | provenance.roles, kinds=other.kinds | provenance.kinds, levels=levels
    )
    tables = [_fill_absent_inputs(first, second), _fill_absent_inputs(second, first)]
    return provenance.attach_to_table(pd.concat(tables))


def _append_trial_mixes(mixes: pd.DataFrame, trials: pd.DataFrame, target: str) -> pd.DataFrame:
    """Append `trials`, which already have a source, with row labels of the form "trial 1"."""
    required_columns = [target, *mixes.columns.intersection([*REQUIRED_COLUMNS, *CURING_COLUMNS, "age_days"])]
    if missing_columns := [column for column in required_columns if column not in trials]:
        advice = suggest_column_mapping(trials, missing_columns[0], "trial_columns")
        raise InputError(f"trial_mixes lacks these required columns: {', '.join(missing_columns)}.{advice}")
    return _concatenate_mixes(_fill_sources(mixes), trials.rename(index="trial {}".format))


def _append_prior(training_data: TrainingData, prior: str) -> TrainingData:
    """Append the data set named `prior` as auxiliary training data, marked by the column `is_prior`."""
    provenance = Provenance.from_table(training_data.mixes)
    prior_mixes = load_dataset(prior).mixes
    if provenance.name == prior:
        raise InputError(
            f"prior = {prior!r} adds auxiliary training data to your own results, "
            f"and the data are already the {prior} data."
        )
    if training_data.y.name != TARGET:
        raise InputError(
            f"prior = {prior!r} has only compressive strengths, so it cannot be used with "
            f"target = {training_data.y.name!r}."
        )
    if "age_days" not in training_data.mixes:
        raise UnsupportedDataError(f"prior = {prior!r} requires an age_days column, and the data have none.")
    tables = [_fill_sources(training_data.mixes), prior_mixes.rename(index=f"{prior} {{}}".format)]
    mixes = _concatenate_mixes(*tables).assign(is_prior=np.repeat([False, True], list(map(len, tables))))
    credit = (
        f"{provenance.credit} Results from the {prior} were used as auxiliary training data. "
        f"{Provenance.from_table(prior_mixes).credit}"
    )
    mixes = replace(provenance, credit=credit.strip()).attach_to_table(mixes)
    summary = (
        f"{training_data.selection_summary} The auxiliary training data are {len(prior_mixes):,} measured "
        f"results from the {prior}."
    )
    return TrainingData(mixes[training_data.X.columns], mixes[TARGET], mixes, summary, training_data.settings)


def require_strength_target(mixes: pd.DataFrame, target: str) -> None:
    """Raise ``UnsupportedDataError`` unless the target is the compressive strength.

    :param mixes: The mixes table.
    :param target: A column name, or a header of the user's file.

    >>> from gpc_nb import InputError, load_mixes
    >>> try:
    ...     require_strength_target(load_mixes("demo"), "slump_mm")
    ... except InputError as error:
    ...     print(error)
    This chapter requires target to be the compressive strength, not 'slump_mm'.
    """
    if find_numeric_column(mixes, target) != TARGET:
        raise UnsupportedDataError(
            f"This chapter requires target to be the compressive strength, not {target!r}."
        )


def has_mix_proportions(mixes: pd.DataFrame) -> bool:
    """Test whether every row has both aggregates, both activator solutions and the molarity.

    :param mixes: The mixes table.
    :returns: True if none of those columns is absent or has a blank.

    >>> from gpc_nb import load_mixes
    >>> mixes = load_mixes("demo")
    >>> has_mix_proportions(mixes), has_mix_proportions(mixes.drop(columns="naoh_molarity"))
    (True, False)
    """
    return bool(mixes.reindex(columns=REQUIRED_COLUMNS).notna().all(axis=None))


def get_user_study_mask(mixes: pd.DataFrame, source: str | None) -> np.ndarray:
    """Mark the rows that the user presumably tested: the trial mixes, and the user's study.

    Built-in data sets, auxiliary training data, and selections of more than ``MAX_STUDY_MIX_COUNT`` mixes
    are not treated as the user's study.

    :param mixes: The mixes table of :func:`select_training_mixes`.
    :param source: The fly ash source of the study, or None for all sources.
    :returns: A boolean row mask.

    >>> import pandas as pd
    >>> mixes = pd.DataFrame({"source": ["A", "B", "C"]}, index=[2, 3, "trial 2"])
    >>> get_user_study_mask(mixes, "A").tolist()
    [True, False, True]
    """
    row_mask = get_non_prior_mask(mixes) & (get_source_ids(mixes) == source if source else True)
    is_user_study = (
        Provenance.from_table(mixes).name not in DATASET_LOADERS
        and get_mix_ids(mixes[row_mask]).nunique() <= MAX_STUDY_MIX_COUNT
    )
    return get_trial_mask(mixes) | (np.asarray(row_mask) & is_user_study)


def select_training_mixes(
    mixes: pd.DataFrame,
    target: str = TARGET,
    trial_mixes: DataArgument | None = None,
    trial_columns: Mapping[str, str] | None = None,
    prior: str | None = None,
    features: Sequence[str] | str | None = None,
) -> tuple[TrainingData, str | None]:
    """Select every result with all its inputs, and append any trial mixes and auxiliary data.

    :param mixes: The mixes table.
    :param target: The column to predict.
    :param trial_mixes: A file or table of the user's trial results.
    :param trial_columns: The column mapping of ``trial_mixes``.
    :param prior: The name of a data set to append as auxiliary training data.
    :param features: If given, the only columns that keep their own header and are inputs.
    :returns: The training data, and the default source of query mixes. That is the only source of the trial
        mixes if they are given, and otherwise the only source of ``mixes``. If there is not exactly one, it
        is None, which means an unseen source.

    >>> from gpc_nb import load_mixes
    >>> mixes = load_mixes("demo").query("source == 'synthetic A'").head(30)
    >>> training_data, default_source = select_training_mixes(mixes)
    >>> len(training_data.y), default_source
    (30, 'synthetic A')
    """
    settings = {"target": target, "trial_mixes": trial_mixes, "trial_columns": trial_columns, "prior": prior}
    target = find_numeric_column(mixes, target)
    if feature_columns := find_feature_columns(mixes, features):  # the reader then checks no other role
        mixes = mixes.drop(
            columns=[name for name in get_generic_inputs(mixes) if name not in feature_columns]
        )
    sentences = []
    uses_oxide_source_ids = has_oxide_source_ids(mixes)
    if uses_oxide_source_ids:
        sentences.append(
            "The data name no fly ash source, so each distinct oxide analysis is treated as one."
        )
    if prior or uses_oxide_source_ids:
        mixes = _fill_sources(mixes)
    sources = mixes.get("source", pd.Series()).dropna().unique()
    if trial_mixes is not None:
        dataset = load_dataset(
            trial_mixes, trial_columns, target=target, parameter_name="trial_columns", like=mixes
        )
        trials = dataset.mixes.assign(source=dataset.mixes.get("source", TRIAL_SOURCE))
        trials = trials.fillna({"source": TRIAL_SOURCE})
        mixes = _append_trial_mixes(mixes, trials, target)
        sources = trials.source.unique()
        sentences.append(summarize_dataset(dataset))

    if target in list_inputs(mixes):
        raise UnsupportedDataError(f"target must not be an input of the strength model, and {target} is one.")
    mixes = drop_repeated_measurements(mixes, target)
    if not (inputs := list_inputs(mixes)):
        raise UnsupportedDataError("The data have no input column.")
    # A row with a blank in one of these is excluded. Any other blank is imputed.
    required_columns = ["fly_ash_kg", *REQUIRED_COLUMNS, "age_days", *get_exposure_columns(mixes)]
    training_data = select(
        mixes,
        [name for name in inputs if name in required_columns or mixes[name].notna().all()] or inputs,
        age_days=None,
        target=target,
        blends=True,
        min_row_count=MIN_RESULT_COUNT,
    )
    mix_count = get_mix_ids(training_data.mixes).nunique()
    min_mix_count = MIN_MIX_COUNT_WITH_PRIOR if prior else MIN_MIX_COUNT
    if mix_count < min_mix_count:
        message = (
            f"Validating prediction intervals requires at least {min_mix_count} different mixes, "
            f"and the data have {mix_count}."
        )
        if target == TARGET and not prior:
            message += f' With prior = "literature", the minimum is {MIN_MIX_COUNT_WITH_PRIOR}.'
        raise UnsupportedDataError(message)
    sentences += [training_data.selection_summary, *_describe_imputed_values(training_data.mixes)]
    varying_inputs = [name for name in inputs if training_data.mixes[name].nunique() > 1]
    sentences.append(f"The inputs that vary are {join_with_and(map(get_display_name, varying_inputs))}.")
    training_data = replace(training_data, selection_summary=" ".join(sentences), settings=settings)
    if prior:
        training_data = _append_prior(training_data, prior)
    return training_data, sources[0] if len(sources) == 1 else None
