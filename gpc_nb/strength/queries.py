"""Load the mixes to predict, and complete the inputs that they omit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gpc_nb.data.collinearity import complete_mix, find_linear_relations
from gpc_nb.data.dataset import Provenance
from gpc_nb.data.groups import get_exposure_columns, get_fly_ash_only_mask, is_blend_study
from gpc_nb.data.inputs import compute_generic_defaults, list_inputs
from gpc_nb.data.schema import TEXT_COLUMNS
from gpc_nb.errors import InputError
from gpc_nb.loading import DataArgument, load_dataset
from gpc_nb.strength.imputation import MODEL_INPUT_COLUMNS, SOURCE_LEVEL_COLUMNS
from gpc_nb.strength.training_data import summarize_dataset
from gpc_nb.text import check_names, format_truncated_list, normalize_text


def _list_mix_inputs(tested_mixes: pd.DataFrame) -> list[str]:
    """Return the inputs other than those that the model imputes from the source."""
    return [name for name in list_inputs(tested_mixes) if name not in SOURCE_LEVEL_COLUMNS]


def compute_median_mix(tested_mixes: pd.DataFrame, source: str | None) -> dict[str, Any]:
    """Compute the median inputs of the most representative rows, with no exposure.

    The rows are filtered by ``source``, then by the predominant binder type (fly ash only, or blends) and
    curing (heat or ambient), and then by the modal age. A filter that would leave no rows is skipped.

    :param tested_mixes: The mixes table.
    :param source: The preferred fly ash source, or None.
    :returns: Each numeric input's upper median, each categorical input's mode, and ``source``.

    >>> import pandas as pd
    >>> mixes = pd.DataFrame({"source": ["A", "A", "B"], "fly_ash_kg": [400, 420, 500], "age_days": 28})
    >>> compute_median_mix(mixes, "A")
    {'fly_ash_kg': 420.0, 'age_days': 28.0, 'source': 'A'}
    """
    keys = tested_mixes.reindex(columns=["source", "age_days"])
    is_heat_cured = tested_mixes.reindex(columns=["curing_time_h"]).curing_time_h > 0
    filter_masks = [
        keys.source == source,
        get_fly_ash_only_mask(tested_mixes) != is_blend_study(tested_mixes),
        is_heat_cured == (is_heat_cured.mean() > 0.5),
        keys.age_days.isin(keys.age_days.mode()[-1:]),
    ]
    row_mask = np.full(len(tested_mixes), True)
    for filter_mask in filter_masks:
        if (row_mask & filter_mask.to_numpy()).any():
            row_mask = row_mask & filter_mask.to_numpy()
    inputs = tested_mixes.loc[row_mask, _list_mix_inputs(tested_mixes)]
    numbers = inputs.drop(columns=get_exposure_columns(inputs)).select_dtypes("number")
    medians = numbers.quantile(0.5, interpolation="higher").dropna()
    medians = complete_mix(numbers, medians, medians.drop(find_linear_relations(numbers).index).to_dict())
    medians = medians.clip(numbers.min(), numbers.max())
    return compute_generic_defaults(tested_mixes) | medians.to_dict() | {"source": source}


def _read_headers(values: Mapping[str, Any], tested_mixes: pd.DataFrame) -> tuple[dict[str, Any], list[str]]:
    """Read `values`, which are keyed by headers that have a meaning, as a row of the training file.

    Return the inputs of that row, and the names of those that `values` determine.
    """
    provenance = Provenance.from_table(tested_mixes)
    rows = pd.DataFrame([provenance.typical_row, provenance.typical_row | dict(values)])
    dataset = load_dataset(rows, target=None, parameter_name="mix", like=tested_mixes)
    if len(dataset.table) < len(rows):
        raise InputError(f"mix is not valid, because it {dataset.excluded_rows.reason.iloc[0]}.")
    inputs = dataset.table[dataset.table.columns.intersection(list_inputs(tested_mixes))]
    mapped_names = [provenance.read_as.get(header) for header in values]
    given_names = [name for name in inputs if inputs[name].nunique() > 1 or name in mapped_names]
    return inputs.iloc[1].dropna().to_dict(), given_names


def _parse_mix(
    mix: Mapping[str, Any], tested_mixes: pd.DataFrame, median_mix: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the inputs that `mix` gives, by column name, and the typical values of the others."""
    column_names = dict.fromkeys([*MODEL_INPUT_COLUMNS, *TEXT_COLUMNS, *median_mix])
    headers = [name for name in Provenance.from_table(tested_mixes).typical_row if name not in column_names]
    spellings = {normalize_text(name): name for name in [*headers, *column_names]}
    mix = {spellings.get(normalize_text(name), name): value for name, value in mix.items()}
    check_names(mix, [*headers, *column_names], "the inputs of a mix")
    given_values = {name: value for name, value in mix.items() if name in column_names}
    invalid_entries = [
        f"{name} = {value!r}"
        for name, value in given_values.items()
        if isinstance(value, str) and (name in MODEL_INPUT_COLUMNS or isinstance(median_mix.get(name), float))
    ]
    if invalid_entries:
        raise InputError(f"In mix, these values must be numbers: {format_truncated_list(invalid_entries)}.")
    if len(given_values) == len(mix):
        return given_values, dict(median_mix)
    row_values = {name: value for name, value in mix.items() if name not in TEXT_COLUMNS and name in headers}
    row, given_names = _read_headers(row_values, tested_mixes)
    exposures = {name: median_mix[name] for name in get_exposure_columns(tested_mixes) if name in median_mix}
    ages = {name: median_mix[name] for name in ["age_days"] if name in median_mix}
    return {name: row[name] for name in given_names} | given_values, dict(median_mix) | row | exposures | ages


def load_query_mixes(
    tested_mixes: pd.DataFrame,
    source: str | None,
    mix: Mapping[str, Any] | None,
    new_mixes: DataArgument | None,
    new_columns: Mapping[str, str] | None,
) -> tuple[pd.DataFrame, str]:
    """Load the mixes to predict: the rows of ``new_mixes``, or a single mix if that is None.

    The inputs that the single mix omits are typical of the tested mixes. They are adjusted to keep any sum or
    ratio that holds in all of those, so that more slag means less fly ash if the binder was constant.

    :param tested_mixes: The training rows, without auxiliary training data.
    :param source: The source of a mix that names none.
    :param mix: Values by column name, or by a header of the training file and in its unit. With
        ``new_mixes``, they add the columns that it lacks.
    :param new_mixes: A file or table of mixes. A header of the training file has the same meaning here.
    :param new_columns: The column mapping of ``new_mixes``.
    :returns: The query mixes, and a summary of how they were loaded.

    >>> import pandas as pd
    >>> tested_mixes = pd.DataFrame({"fly_ash_kg": [400, 300, 200], "slag_kg": [0, 100, 200]})
    >>> query_mixes, summary = load_query_mixes(tested_mixes, None, {"slag_kg": 50}, None, None)
    >>> query_mixes.to_dict("records")
    [{'fly_ash_kg': 350.0, 'slag_kg': 50.0, 'source': None}]
    """
    given_values, typical_values = _parse_mix(
        mix or {}, tested_mixes, compute_median_mix(tested_mixes, source)
    )
    inputs = tested_mixes[_list_mix_inputs(tested_mixes)]
    if new_mixes is None:
        numeric_inputs = inputs.select_dtypes("number").filter(list(typical_values))
        start = pd.Series(typical_values)[numeric_inputs.columns]
        given_numbers = {name: value for name, value in given_values.items() if name in start}
        values = (
            typical_values
            | given_values
            | (complete_mix(numeric_inputs, start, given_numbers) if given_numbers else start.astype(float))
            .round(4)
            .to_dict()
        )
        summary = "Any input that the mix parameter omits has a value that is typical of the tested mixes."
        return pd.DataFrame([values], pd.Index([1], name="row")), summary
    dataset = load_dataset(
        new_mixes, new_columns, target=None, parameter_name="new_columns", like=tested_mixes
    )
    default_names = ["source", "age_days", *inputs.columns[inputs.nunique() == 1]]
    defaults = {name: typical_values[name] for name in default_names if name in typical_values} | given_values
    missing_columns = {name: value for name, value in defaults.items() if name not in dataset.mixes}
    summary = summarize_dataset(dataset)
    if "age_days" in missing_columns:
        summary += f" They state no age, and are predicted at {missing_columns['age_days']:g} days."
    return dataset.mixes.assign(**missing_columns), summary
