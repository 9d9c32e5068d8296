"""Parameter values and input files that are rejected, and the reason that each error gives."""

import shlex

import pandas as pd
import pytest
import yaml

from gpc_nb import InputError, load_mixes
from gpc_nb.parameters import check_parameter_values


@pytest.mark.parametrize(
    ("name", "value"),
    [("runs", "1e9"), ("iterations", 1e10), ("hidden", [20000, 20000]), ("widths", {"ANN": [10**5]})],
)
def test_parameter_above_limit_is_rejected(name, value):
    with pytest.raises(InputError, match="the limit is"):
        check_parameter_values({name: value})


@pytest.mark.parametrize(
    ("name", "value", "expected_option"),
    [
        ("hidden", "[8, 4]", "hidden: [8, 4]"),
        ("hidden", 8, "hidden: [8]"),
        ("slump_mm", "100,180", "slump_mm: [100, 180]"),
        ("features", "['Cement', 'Water']", 'features: ["Cement", "Water"]'),
        ("mix", "{naoh_molarity: 12}", 'mix: {"naoh_molarity": 12}'),
    ],
)
def test_collection_as_string_error_suggests_yaml_option(name, value, expected_option):
    with pytest.raises(InputError) as error:
        check_parameter_values({name: value})
    assert shlex.split(str(error.value).partition("Use ")[2]) == ["-y", expected_option]
    check_parameter_values(yaml.safe_load(expected_option))


def test_bracketed_header_is_not_parsed_as_list():
    check_parameter_values({"target": "[NaOH]", "features": "[NaOH] (M), Age", "data": "[old].csv"})
    with pytest.raises(InputError, match="valid integer"):
        check_parameter_values({"runs": "[5]"})


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_load_mixes_rejects_16000_columns(tmp_path, suffix):
    wide_table = pd.DataFrame([range(16_000)] * 2).add_prefix("x")
    (wide_table.to_csv if suffix == ".csv" else wide_table.to_excel)(
        path := tmp_path / f"wide{suffix}", index=False
    )
    with pytest.raises(InputError, match="16,000 columns"):
        load_mixes(path)
