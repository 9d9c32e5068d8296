"""Select the rows and columns of the mixes table on which models are trained."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from gpc_nb.data.dataset import Provenance
from gpc_nb.data.groups import (
    add_binder_ratios,
    get_blend_inputs,
    get_exposed_mask,
    get_exposure_columns,
    get_fly_ash_only_mask,
    get_generic_inputs,
    get_mix_ids,
    is_blend_study,
    sample_group_mask,
)
from gpc_nb.data.labels import get_axis_label, get_unit_suffix
from gpc_nb.data.schema import ALL_QUANTITIES, TARGET, ZERO_IF_BLANK_COLUMNS
from gpc_nb.errors import InputError, UnsupportedDataError
from gpc_nb.text import format_truncated_list, normalize_text, parse_name_list

#: R² needs at least three test rows to be meaningful, and five is the smallest fold count in common use.
MIN_ROWS_PER_FOLD = 3
MIN_FOLD_COUNT = 5
MIN_ROW_COUNT = MIN_FOLD_COUNT * MIN_ROWS_PER_FOLD
#: No chapter runs on fewer results than this.
MIN_RESULT_COUNT = 3
BLEND_STUDY_NOTE = (
    "A departure from the papers, which study fly-ash-only mixes: most of these mixes are blends, so the "
    "total binder replaces the fly ash, and the slag content is an input if it varies."
)


@dataclass(frozen=True)
class TrainingData:
    """Inputs `X` and target `y`, the same rows of the mixes table, and a summary of their selection."""

    X: pd.DataFrame
    y: pd.Series
    mixes: pd.DataFrame = field(default_factory=pd.DataFrame)
    selection_summary: str = ""
    #: The chapter parameters with which the rows were selected.
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def unit(self) -> str:
        """Return the target's unit as a suffix for a number, such as `" MPa"`."""
        return get_unit_suffix(self.y.name)

    def summarize_columns(self) -> pd.DataFrame:
        """Return the min, max, mean and SD of each input and the target, as in both papers' data tables."""
        summary = pd.concat([self.X, self.y], axis=1).agg(["min", "max", "mean", "std"]).T
        return summary.rename(columns={"std": "sd"}).rename_axis("column").reset_index()

    def select_rows(self, row_mask: np.ndarray, selection_summary: str) -> TrainingData:
        """Return a copy with only the rows in the boolean `row_mask`, and a new `selection_summary`."""
        return replace(
            self,
            X=self.X[row_mask],
            y=self.y[row_mask],
            mixes=self.mixes[row_mask],
            selection_summary=selection_summary,
        )


def subsample_by_group(
    training_data: TrainingData, max_row_count: int, seed: int, required_indices: Sequence[int] = ()
) -> TrainingData:
    """Draw a random subsample of complete mixes, to limit the run time of an analysis with many fits.

    :param training_data: A result of `select`.
    :param max_row_count: Sampling stops at the first mix that brings the row count to this value or more.
        It is recorded in `settings` as the chapter parameter `most_rows`.
    :param seed: The random seed.
    :param required_indices: Positional indices of rows whose mixes are always added to the subsample.
    :returns: The subsample. If rows were dropped, its `selection_summary` says so.

    >>> from gpc_nb import load_mixes, select
    >>> from gpc_nb.data import ANFIS_INPUTS, subsample_by_group
    >>> training_data = select(load_mixes("demo"), ANFIS_INPUTS, age_days=28)
    >>> len(training_data.y), len(subsample_by_group(training_data, 100, seed=0).y)
    (210, 100)
    """
    feature_columns = find_feature_columns(training_data.mixes, training_data.settings.get("features"))
    mix_ids = get_mix_ids(training_data.mixes, feature_columns)
    required_mask = mix_ids.isin(mix_ids.iloc[list(required_indices)]).to_numpy()
    row_mask = sample_group_mask(mix_ids, max_row_count, seed) | required_mask
    summary = training_data.selection_summary
    if not row_mask.all():
        summary += (
            f" To limit the run time, {row_mask.sum():,} of these results are drawn at random, in complete "
            "mixes. Raise most_rows to use more."
        )
    settings = training_data.settings | {"most_rows": max_row_count}
    return replace(training_data.select_rows(row_mask, summary), settings=settings)


def suggest_column_mapping(mixes: pd.DataFrame, missing_column: str, parameter_name: str = "columns") -> str:
    """Return a sentence to append to an error on `missing_column`, or "" if every input has a meaning."""
    if not get_generic_inputs(mixes):
        return ""
    provenance = Provenance.from_table(mixes)
    answers = provenance.suggestions or {"<header>": missing_column}
    mapping = json.dumps((provenance.settings.get("columns") or {}) | answers, ensure_ascii=False)
    return f" If the file has them under other headers, set {parameter_name} = {mapping}"


def require_columns(mixes: pd.DataFrame, columns: Sequence[str]) -> None:
    """Raise `UnsupportedDataError`, naming each of `columns` that is absent or empty and how to supply it."""
    missing_columns = [column for column in columns if column not in mixes or mixes[column].isna().all()]
    if not missing_columns:
        return
    alternatives = {
        name: ALL_QUANTITIES[name].derived_from for name in missing_columns if name in ALL_QUANTITIES
    }
    descriptions = [
        f"{name} (or {alternatives[name]})" if alternatives.get(name) else name for name in missing_columns
    ]
    advice = suggest_column_mapping(mixes, missing_columns[0])
    raise UnsupportedDataError(f"The data lack these columns: {'; '.join(descriptions)}.{advice}")


def check_target(
    y: pd.Series,
    min_row_count: int,
    error_type: type[InputError] = UnsupportedDataError,
    selection_summary: str = "",
) -> None:
    """Raise `error_type` if the target `y` has fewer than `min_row_count` values, or is constant."""
    if y.count() < min_row_count:
        raise error_type(
            f"Too few rows: {y.name} has {y.count()} values, and at least {min_row_count} are required. "
            f"{selection_summary}".strip()
        )
    if y.nunique() == 1:
        raise error_type(
            f"{y.name} is {y.max():g} in every row, so there is nothing to predict. "
            f"{selection_summary}".strip()
        )


def find_numeric_column(mixes: pd.DataFrame, name: str) -> str:
    """Resolve a name to a numeric column, ignoring case, spacing and typography.

    :param mixes: The mixes table.
    :param name: A column name, or a header of the file from which `mixes` was loaded.
    :returns: The column's name in `mixes`.
    :raises InputError: If no numeric column matches `name`.

    >>> import pandas as pd
    >>> from gpc_nb import load_mixes
    >>> from gpc_nb.data import find_numeric_column
    >>> mixes = load_mixes(pd.DataFrame({"Fly ash (kg/m3)": [400, 420], "Strength (MPa)": [31, 36]}))
    >>> find_numeric_column(mixes, "fly ash (kg/m3)")
    'fly_ash_kg'
    """
    numeric_columns = mixes.select_dtypes("number").columns
    for header, column in [
        *zip(numeric_columns, numeric_columns, strict=True),
        *Provenance.from_table(mixes).read_as.items(),
    ]:
        if normalize_text(header) == normalize_text(name) and column in numeric_columns:
            return column
    choices = format_truncated_list(numeric_columns, max_count=40)
    raise InputError(f"The data have no numeric column {name!r}. They have: {choices}.")


def find_feature_columns(mixes: pd.DataFrame, features: Sequence[str] | str | None) -> list[str]:
    """Resolve each name in the `features` parameter with `find_numeric_column`.

    :param mixes: The mixes table.
    :param features: Column names or headers, as a list or a comma-separated string, or None.
    :returns: The columns' names in `mixes`. The list is empty if `features` is None.

    >>> import pandas as pd
    >>> from gpc_nb.data import find_feature_columns
    >>> find_feature_columns(pd.DataFrame({"Cement": [300], "Water": [180]}), "cement, water")
    ['Cement', 'Water']
    """
    return [find_numeric_column(mixes, name) for name in parse_name_list(features)]


def drop_repeated_measurements(mixes: pd.DataFrame, target: str, inputs: Sequence[str] = ()) -> pd.DataFrame:
    """Drop the duplicates of a `target`, such as slump, that is repeated on each strength row of its mix.

    If `target` does not vary with age, the age and specimen columns are dropped too, because they describe
    the strength test.
    """
    if target == TARGET or TARGET not in mixes:
        return mixes
    results = pd.DataFrame({"mix": get_mix_ids(mixes, inputs).to_numpy(), "value": mixes[target].to_numpy()})
    results = results.dropna()
    if "age_days" in inputs or (results.groupby("mix").value.nunique() > 1).any():
        results["age"] = mixes.reindex(columns=["age_days"]).age_days.to_numpy()[results.index]
    else:
        mixes = mixes.drop(columns=["age_days", "specimen"], errors="ignore")
    return mixes.iloc[results.drop_duplicates().index]


def _choose_age(
    ages: pd.Series, age_days: float, min_row_count: int, adapt: bool
) -> tuple[float | None, str]:
    """Return the test age to use, and a note if it is not `age_days`. None means all ages, as an input."""
    row_counts = ages.value_counts().sort_index()
    if row_counts.get(age_days, 0) >= min_row_count or (age_days in row_counts and not adapt):
        return age_days, ""
    if not adapt:
        choices = format_truncated_list(f"{age:g}" for age in row_counts.index)
        raise UnsupportedDataError(
            f"No rows have age_days = {age_days:g}. Set age_days to one of: {choices}."
        )
    if (row_counts < min_row_count).all():
        return None, f"No age has {min_row_count} results, so all ages are used, with the age as an input."
    eligible_ages = row_counts.index[row_counts >= min_row_count]
    nearest_age = min(eligible_ages, key=lambda age: abs(math.log(age / age_days)))
    return nearest_age, (
        f"Fewer than {min_row_count} results are at {age_days:g} days, "
        f"so those at {nearest_age:g} days are used."
    )


def select(
    mixes: pd.DataFrame,
    inputs: Sequence[str],
    *,
    age_days: float | None,
    features: Sequence[str] | str | None = None,
    target: str = TARGET,
    blends: bool = False,
    protocol: str | None = None,
    min_row_count: int = MIN_ROW_COUNT,
) -> TrainingData:
    """Select the fly-ash-only rows of one test age that have every input and the target.

    :param mixes: The mixes table.
    :param inputs: The input columns.
    :param age_days: The test age, or None for all ages.
    :param features: Columns or headers that replace `inputs`. If given, blends are included.
    :param target: The column or header to predict.
    :param blends: Whether to include mixes with binders other than fly ash.
    :param protocol: `"paper"` keeps `inputs` and `age_days` as they are. Otherwise a table of mostly blends
        uses inputs based on the total binder, and one with too few results at `age_days` uses the nearest age
        or all ages.
    :param min_row_count: The minimum row count.
    :returns: The inputs `X`, the target `y`, their rows of `mixes`, and a `selection_summary`.
    :raises InputError: If a column is missing or repeated, too few rows remain, or the data do not vary.

    >>> from gpc_nb import load_mixes, select
    >>> training_data = select(load_mixes("demo"), ["naoh_molarity", "curing_temp_c"], age_days=7)
    >>> training_data.X.shape, training_data.y.name
    ((263, 2), 'strength_mpa')
    """
    settings = {"features": features, "target": target, "age_days": age_days}
    settings |= {"protocol": protocol} if protocol else {}
    adapt = protocol != "paper"
    feature_columns = find_feature_columns(mixes, features)
    inputs = feature_columns or list(inputs)
    target = target if target == TARGET else find_numeric_column(mixes, target)
    if len({*inputs, target}) <= len(inputs):
        raise InputError(
            f"A column is named twice among the inputs and the target: {', '.join([*inputs, target])}."
        )
    selected = mixes
    exclusions = []
    notes = []

    def filter_rows(row_mask: pd.Series, reason: str) -> None:
        nonlocal selected
        if not row_mask.all():
            exclusions.append(f"{(~row_mask).sum()} {reason}")
            selected = selected[row_mask]

    for column in get_exposure_columns(mixes):
        if column not in inputs and f"{column} = " not in "".join(inputs):
            filter_rows(~get_exposed_mask(selected[column]), f"with an exposure under {column}")
    if not features:
        unknown_mask = selected[selected.columns.intersection(ZERO_IF_BLANK_COLUMNS)].isna().any(axis=1)
        filter_rows(~unknown_mask, "with an unknown amount of an ingredient")
    if not (features or blends):
        if adapt and is_blend_study(mixes):
            selected = add_binder_ratios(mixes)
            inputs = get_blend_inputs(inputs, selected)
            notes.append(BLEND_STUDY_NOTE)
        else:
            filter_rows(get_fly_ash_only_mask(selected), "with a binder other than fly ash")
    require_columns(mixes if selected.empty else selected, [*inputs, target])

    ages = selected.get("age_days", pd.Series()).dropna()
    if ages.empty:
        notes.append("The data state no age, and are not filtered by age.")
    elif ages.nunique() == 1:
        notes.append(f"The data have one age, {ages.iloc[0]:g} days, and are not filtered by age.")
    elif age_days is not None and "age_days" not in inputs:
        selected_age, age_note = _choose_age(ages, age_days, min_row_count, adapt)
        notes.append(age_note)
        if selected_age is None:
            inputs = [*inputs, "age_days"]
        else:
            filter_rows(selected.age_days == selected_age, f"at an age other than {selected_age:g} days")

    missing_mask = selected[[*inputs, target]].isna()
    incomplete_mask = missing_mask.any(axis=1)
    column_labels = ", ".join(map(get_axis_label, missing_mask.columns[missing_mask.any()]))
    row_labels = format_truncated_list(selected.index[incomplete_mask])
    filter_rows(~incomplete_mask, f"with a blank in {column_labels} (rows {row_labels})")

    summary = f"{len(selected)} of the {len(mixes)} results are used."
    if exclusions:
        summary += f" Excluded: {'; '.join(exclusions)}."
    if age_days is not None and (mix_count := get_mix_ids(selected, feature_columns).nunique()) < len(
        selected
    ):
        notes.append(
            f"The selected rows contain {mix_count} different mixes, so a random split can put the same mix "
            "in the training and test sets."
        )
    omitted_inputs = [
        name for name in get_generic_inputs(selected) if name not in inputs and selected[name].nunique() > 1
    ]
    if omitted_inputs and not blends:
        notes.append(
            f"These inputs vary too, and are not in this model: {format_truncated_list(omitted_inputs)}."
        )
    summary = " ".join(filter(None, [summary, *notes]))
    check_target(selected[target], min_row_count, selection_summary=summary)
    if (selected[inputs].nunique() == 1).all():
        raise UnsupportedDataError(f"None of the inputs varies: {', '.join(inputs)}. {summary}")
    return TrainingData(selected[inputs], selected[target], selected, summary, settings)


def try_select(mixes: pd.DataFrame, inputs: Sequence[str], **options: Any) -> tuple[TrainingData | None, str]:
    """Call `select` for an optional analysis, which is skipped if the data do not support it.

    :param mixes: The mixes table.
    :param inputs: The input columns.
    :param options: Keyword arguments for `select`.
    :returns: The training data and its `selection_summary`, or None and the reason for the failure.

    >>> import pandas as pd
    >>> from gpc_nb.data import try_select
    >>> try_select(pd.DataFrame({"strength_mpa": [30, 35]}), ["naoh_molarity"], age_days=7)
    (None, 'Not possible with these data. The data lack these columns: naoh_molarity.')
    """
    try:
        training_data = select(mixes, inputs, **options)
    except UnsupportedDataError as error:
        return None, f"Not possible with these data. {error}"
    return training_data, training_data.selection_summary
