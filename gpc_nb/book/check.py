"""The report of `gpc-nb check`: the column map of a file, and the chapters that its data support."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from gpc_nb.data.dataset import Dataset
from gpc_nb.data.groups import get_mix_ids
from gpc_nb.data.schema import ANFIS_INPUTS, RESNET_INPUTS, TARGET
from gpc_nb.data.selection import (
    MIN_FOLD_COUNT,
    MIN_RESULT_COUNT,
    check_target,
    find_feature_columns,
    find_numeric_column,
    select,
)
from gpc_nb.data.validation import find_out_of_range_values
from gpc_nb.errors import InputError, UnsupportedDataError
from gpc_nb.explain.inputs import select_comparison_data, select_explanation_data
from gpc_nb.loading import describe_ambiguities, inspect_dataset
from gpc_nb.parameters import PARAMETER_TYPES, check_parameter_values
from gpc_nb.strength.training_data import require_strength_target, select_training_mixes
from gpc_nb.text import check_names, format_truncated_list


def _make_requirement_checks(
    mixes: pd.DataFrame, parameters: Mapping[str, Any]
) -> dict[str, Callable[[], object]]:
    """Return, for each group of chapters, a function that selects its data or raises `InputError`.

    No function fits a model. The chapters' defaults apply to the parameters that `parameters` omits.
    """
    features = parameters.get("features")
    target = parameters.get("target", TARGET)
    age_days = parameters.get("age_days")
    select_rows = partial(
        select, mixes, features=features, target=target, protocol=parameters.get("protocol")
    )
    select_mixes = partial(
        select_training_mixes, mixes, target, prior=parameters.get("prior"), features=features
    )

    def check_comparison_data() -> None:
        training_data = select_comparison_data(mixes, features, target)
        mix_count = get_mix_ids(training_data.mixes, find_feature_columns(mixes, features)).nunique()
        min_mix_count = min(parameters.get("folds", MIN_FOLD_COUNT), MIN_FOLD_COUNT)
        if mix_count < min_mix_count:
            raise UnsupportedDataError(
                f"Cross-validation needs at least {min_mix_count} different mixes, and there are {mix_count}."
            )

    def check_design_data() -> None:
        require_strength_target(mixes, target)
        training_data, _ = select_mixes()
        if "age_days" not in training_data.mixes:
            return
        min_age_days, max_age_days = training_data.mixes.age_days.agg(["min", "max"])
        design_age_days = age_days or 28
        if not min_age_days <= design_age_days <= max_age_days:
            raise UnsupportedDataError(
                f"age_days = {design_age_days} is outside the tested range. "
                f"Set it to between {min_age_days:g} and {max_age_days:g}."
            )

    return {
        "01, 09": lambda: None,
        "02 to 05": partial(select_rows, RESNET_INPUTS, age_days=age_days or 7),
        "06, 07": partial(select_rows, ANFIS_INPUTS, age_days=age_days or 28),
        "08": check_comparison_data,
        "10": select_mixes,
        "11": check_design_data,
        "12": partial(select_explanation_data, mixes, features, target),
    }


def find_unmet_requirements(mixes: pd.DataFrame, parameters: Mapping[str, Any]) -> dict[str, str]:
    """Return each group of chapters with the reason why it cannot run, or "" if it can."""
    target = parameters.get("target", TARGET)
    skip_reasons = {}
    for chapter_numbers, check_data in _make_requirement_checks(mixes, parameters).items():
        try:
            check_data()
            check_target(
                mixes[find_numeric_column(mixes, target)], MIN_RESULT_COUNT
            )  # every build requires this
            skip_reasons[chapter_numbers] = ""
        except InputError as error:
            skip_reasons[chapter_numbers] = str(error)
    return skip_reasons


def _generate_sections(dataset: Dataset, parameters: Mapping[str, Any]) -> Iterator[tuple[str, list[str]]]:
    """Yield the title and the lines of each section of the report."""
    columns = dataset.column_map.replace({"column": {"": "-"}})
    widths = {name: max(map(len, columns[name]), default=0) for name in ("header", "column")}
    yield (
        "Column map",
        [
            f"{header:{widths['header']}}  {role:8}  {column:{widths['column']}}  {note}".rstrip()
            for header, role, column, note in columns[["header", "role", "column", "note"]].to_numpy()
        ],
    )
    yield "Notes", list(dataset.notes)
    rows_by_reason = dataset.excluded_rows.groupby("reason", sort=False).row
    yield "Excluded rows", [f"Row {format_truncated_list(rows)} {reason}." for reason, rows in rows_by_reason]
    data_warnings = list(dataset.provenance.warnings)
    out_of_range = find_out_of_range_values(dataset.table)
    if len(out_of_range):
        data_warnings.append(
            f"Chapter 01 lists the out-of-range values of row {format_truncated_list(out_of_range.row)}."
        )
    yield "Warnings", data_warnings

    lines = [
        f"{numbers:8}  skipped. {reason}" if reason else f"{numbers:8}  can run"
        for numbers, reason in find_unmet_requirements(dataset.mixes, parameters).items()
    ]
    yield "Chapters, assuming the first answer to each question" if dataset.ambiguities else "Chapters", lines


def make_check_report(parameters: Mapping[str, Any]) -> tuple[str, bool]:
    """Report how a data file is read and which chapters it supports, as ``gpc-nb check`` does.

    :param parameters: The notebook parameters by name. ``data`` is required.
    :returns: The text of the report, and whether it ends with questions on ambiguous columns.

    >>> from gpc_nb.book import make_check_report
    >>> report, has_questions = make_check_report({"data": "demo"})
    >>> report.splitlines()[-1].strip(), has_questions
    ('12        can run', False)
    """
    check_names(parameters, PARAMETER_TYPES, "the chapters' parameters")
    check_parameter_values(parameters)
    columns = parameters.get("columns")
    dataset = inspect_dataset(
        parameters["data"], columns, parameters.get("features"), parameters.get("target", TARGET)
    )
    sections = [f"{dataset.provenance.name}: {len(dataset.table):,} results"]
    for title, lines in _generate_sections(dataset, parameters):
        if lines:
            sections.append("\n  ".join([title, *lines]))
    if dataset.ambiguities:
        sections.append(describe_ambiguities(dataset, columns))
    return "\n\n".join(sections), bool(dataset.ambiguities)
