"""Types and limits of the chapter parameters. Defaults and help are in the notebooks' parameter cells."""

import json
import shlex
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
import yaml
from pydantic import ConfigDict, Field, InstanceOf, TypeAdapter, ValidationError

from gpc_nb.errors import InputError
from gpc_nb.text import find_nearest_name

PositiveInt = Annotated[int, Field(ge=1)]
IntAboveOne = Annotated[int, Field(ge=2)]
PositiveFloat = Annotated[float, Field(gt=0)]
NonNegativeFloat = Annotated[float, Field(ge=0)]
Probability = Annotated[float, Field(gt=0, lt=1)]
MoisturePct = Annotated[float, Field(ge=-10, le=20)]
LayerWidths = Annotated[list[PositiveInt], Field(min_length=1)]
NonNegativeRange = Annotated[list[NonNegativeFloat], Field(min_length=2, max_length=2)]
ColumnOverrides = dict[str, str] | None
TableArgument = str | Path | InstanceOf[pd.DataFrame]

#: The parameters that name a table, each with the parameter that maps its headers.
FILE_PARAMETERS = {"data": "columns", "new_mixes": "new_columns", "trial_mixes": "trial_columns"}
#: The parameters that select the rows on which models are trained, and all those that select a table.
TRAINING_DATA_PARAMETERS = ("data", "trial_mixes", "prior")
DATA_PARAMETERS = (*TRAINING_DATA_PARAMETERS, "new_mixes")
#: Results computed from these parameters are omitted from `html/`, unless `--publish` names them.
PRIVATE_PARAMETERS = ("trial_mixes", "new_mixes", "mix", "batch_mix", "portland_mix", "prices")
PARAMETER_TYPES: dict[str, Any] = {
    "data": TableArgument,
    "columns": ColumnOverrides,
    "features": list[str] | str | None,
    "target": str,
    "seed": Annotated[int, Field(ge=0, lt=2**32)],
    "output_dir": str | Path,
    "age_days": PositiveFloat | None,
    "protocol": Literal["paper"] | None,
    "iterations": PositiveInt | None,
    "batch_size": PositiveInt,
    "dropout": Annotated[float, Field(ge=0, lt=1)],
    "widths": dict[Literal["ANN", "DNN", "ResNet"], LayerWidths] | None,
    "device": Annotated[str, Field(pattern=r"^(cpu|mps|cuda(:\d+)?)$")],
    "scheduler": str | None,
    "folds": IntAboveOne,
    "repeats": PositiveInt,
    "most_rows": Annotated[int, Field(ge=100)],
    "max_validation_rows": Annotated[int, Field(ge=100)],
    "seeds": IntAboveOne,
    "runs": IntAboveOne,
    "hidden": LayerWidths,
    "radius": PositiveFloat,
    "epochs": PositiveInt,
    "alpha": Probability,
    "tolerance": NonNegativeFloat,
    "diverged_r2": Annotated[float, Field(le=0)],
    "enough_pct": NonNegativeFloat,
    "redundant_r2": Probability,
    "mix": dict[str, float | str | None] | None,
    "new_mixes": TableArgument | None,
    "new_columns": ColumnOverrides,
    "trial_mixes": TableArgument | None,
    "trial_columns": ColumnOverrides,
    "prior": Literal["literature"] | None,
    "waterfall_row": int | str | None,
    "level": Probability,
    "specified_mpa": PositiveFloat,
    "specimen": str | None,
    "source": str | None,
    "code": Literal["ACI 301", "IS 10262", "EN 206"],
    "plant_sd_mpa": PositiveFloat | None,
    "plant_tests": Annotated[int, Field(ge=15)],
    "probability": Probability,
    "max_temp_c": Annotated[float, Field(ge=0, le=200)] | None,
    "max_hours": NonNegativeFloat | None,
    "bounds": dict[str, NonNegativeRange] | None,
    "requirements": dict[str, Annotated[list[float | None], Field(min_length=2, max_length=2)]] | None,
    "objective": str,
    "co2_factors": dict[str, NonNegativeFloat] | None,
    "prices": dict[str, NonNegativeFloat] | None,
    "specific_gravities": dict[str, PositiveFloat] | None,
    "early_mpa": PositiveFloat | None,
    "early_days": PositiveFloat,
    "slump_mm": NonNegativeRange | None,
    "silicate": dict[str, PositiveFloat] | None,
    "portland_mix": dict[str, NonNegativeFloat] | None,
    "batch_mix": PositiveInt | str | dict[str, NonNegativeFloat | str] | None,
    "flake_purity_pct": Annotated[float, Field(ge=80, le=100)],
    "batch_litres": PositiveFloat,
    "coarse_moisture_pct": MoisturePct,
    "fine_moisture_pct": MoisturePct,
    "replays": IntAboveOne,
}
#: The maximum of each parameter. A larger value would take days, or more memory than a workstation has.
MAX_VALUES = {
    "runs": 100_000,
    "iterations": 10_000_000,
    "batch_size": 100_000,
    "epochs": 10_000,
    "repeats": 1000,
    "seeds": 1000,
    "replays": 1000,
    "hidden": 500,
    "widths": 4096,
}
_STRICT_CONFIG = ConfigDict(strict=True, allow_inf_nan=False)


def _find_max_number(value: Any) -> float:
    """Return the largest number in `value`, or 0. Strings are converted, because YAML parses 1e9 as one."""
    if isinstance(value, dict | list):
        return max(map(_find_max_number, value.values() if isinstance(value, dict) else value), default=0)
    try:
        return float(value)
    except TypeError, ValueError:
        return 0


def _find_type_error(name: str, value: Any) -> str | None:
    """Return the reason why `value` is invalid for the parameter `name`, or None if it is valid."""
    try:
        TypeAdapter(PARAMETER_TYPES.get(name, Any), config=_STRICT_CONFIG).validate_python(value)
    except ValidationError as error:
        return error.errors()[0]["msg"]
    return None


def _parse_collection(name: str, value: Any) -> list | dict | None:
    """Return the scalar `value` parsed as a list or mapping, if that is valid for the parameter `name`."""
    if not isinstance(value, str | int | float) or name not in PARAMETER_TYPES:
        return None
    text = str(value).strip()
    if not text.startswith(("[", "{")) and not _find_type_error(name, value):
        return None
    for candidate in (text, f"[{text.strip('()')}]"):
        with suppress(yaml.YAMLError):
            parsed = yaml.safe_load(candidate)
            if isinstance(parsed, list | dict):
                return None if _find_type_error(name, parsed) else parsed
    return None


def _find_device_error(device: str) -> str | None:
    """Return why PyTorch cannot use `device`, or None if it can. The check creates no CUDA context."""
    if device == "cpu":
        return None
    import torch

    device_type, _, index = device.partition(":")
    backend = getattr(torch, device_type)
    device_count = backend.device_count() if backend.is_available() else 0
    if int(index or 0) < device_count:
        return None
    return (
        f"PyTorch {torch.__version__} finds {device_count} device(s) of type {device_type}. "
        "Set device = 'cpu', or check the device index, the driver and that this PyTorch build supports it"
    )


def check_parameter_values(values: Mapping[str, Any]) -> None:
    """Raise one `InputError` that names every parameter in `values` with an invalid type or range."""
    errors = []
    for name, value in values.items():
        if name in MAX_VALUES and _find_max_number(value) > MAX_VALUES[name]:
            suffix = " for each layer" if isinstance(value, dict | list) else ""
            errors.append(f"{name} = {value!r}: the limit is {MAX_VALUES[name]:,}{suffix}.")
            continue
        if (collection := _parse_collection(name, value)) is not None:
            option = shlex.quote(json.dumps({name: collection}, ensure_ascii=False)[1:-1].replace('"', "", 2))
            errors.append(f"{name} = {value!r}: papermill's -p passes no list or mapping. Use -y {option}")
        elif error := _find_type_error(name, value):
            errors.append(f"{name} = {value!r}: {error}.")
    if not errors and (error := _find_device_error(values.get("device", "cpu"))):
        errors.append(f"device = {values['device']!r}: {error}.")
    if errors:
        raise InputError(" ".join(errors))


def check_parameters(namespace: MutableMapping[str, Any]) -> None:
    """Validate a notebook's parameters, and start tracking the execution order of its cells.

    papermill only warns of a misspelt parameter, and sets it as a new variable. The first call in a kernel
    therefore rejects a variable whose name is similar to a parameter's. Later calls skip that check, because
    the user may have defined variables by then.

    :param namespace: The notebook's `globals()`.
    :raises InputError: If a parameter is misspelt, or has an invalid type or range.

    >>> from gpc_nb import check_parameters
    >>> check_parameters({"folds": 10, "seed": 0})
    >>> check_parameters({"folds": 10, "fold": 5})
    Traceback (most recent call last):
    gpc_nb.errors.InputError: 'fold' is not among this chapter's parameters. Did you mean 'folds'?
    """
    parameters = {name: value for name, value in namespace.items() if name in PARAMETER_TYPES}
    is_first_call = "_parameters_checked" not in namespace
    namespace["_parameters_checked"] = True
    if is_first_call:
        from gpc_nb.cell_order import start_tracking_cells  # deferred: the CLI needs no IPython

        start_tracking_cells(namespace, parameters)
        for name, value in namespace.items():
            is_candidate = isinstance(value, int | float | str | list | dict | None) and not name.isupper()
            if (
                is_candidate
                and name not in PARAMETER_TYPES
                and (suggestion := find_nearest_name(name, parameters, min_similarity_pct=75))
            ):
                raise InputError(
                    f"{name!r} is not among this chapter's parameters. Did you mean {suggestion!r}?"
                )
    check_parameter_values(parameters)
