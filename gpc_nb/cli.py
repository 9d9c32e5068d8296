"""The `gpc-nb` command."""

import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
import yaml

from gpc_nb.errors import BuildError, InputError
from gpc_nb.startup import tune_imports


def _parse_yaml(text: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise click.UsageError(f"{text!r} is neither YAML nor JSON: {error}") from error


def _parse_parameter_value(text: str) -> Any:
    """Parse a `-p` value as papermill does, and a list or a mapping as JSON or YAML."""
    if text.startswith(("[", "{")):
        return _parse_yaml(text)
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(text)
    return {"True": True, "False": False, "None": None}.get(text, text)


def _add_parameter_options(command: Callable) -> Callable:
    """Add papermill's `-p`, `-r`, `-y` and `-f` options to `command`."""
    options = [
        click.option(
            "-p",
            "--parameters",
            "value_pairs",
            nargs=2,
            multiple=True,
            metavar="NAME VALUE",
            help="Set a parameter in every chapter that has it.",
        ),
        click.option(
            "-r",
            "--parameters_raw",
            "raw_pairs",
            nargs=2,
            multiple=True,
            metavar="NAME TEXT",
            help="Like -p, but the value is always a string.",
        ),
        click.option(
            "-y", "--parameters_yaml", "yaml_texts", multiple=True, metavar="YAML", help="Parameters as YAML."
        ),
        click.option(
            "-f",
            "--parameters_file",
            "yaml_files",
            multiple=True,
            type=click.File(encoding="utf-8-sig"),
            help="Parameters from a YAML file.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _collect_parameters(
    data: str | None, value_pairs: tuple, raw_pairs: tuple, yaml_texts: tuple, yaml_files: tuple
) -> dict[str, Any]:
    """Merge the options. From lowest to highest precedence: `-f`, `-y`, `-p`, `-r` and `data`."""
    parameters: dict[str, Any] = {"data": "demo"}
    for text in [*(file.read() for file in yaml_files), *yaml_texts]:
        if not isinstance(parsed := _parse_yaml(text) or {}, dict):
            raise click.UsageError(f"Expected parameters as `name: value`, not {text!r}.")
        parameters |= parsed
    parameters |= {name: _parse_parameter_value(text) for name, text in value_pairs} | dict(raw_pairs)
    return parameters | {"data": str(parameters["data"] if data is None else data)}


@click.group()
@click.version_option(package_name="gpc-nb")
def main() -> None:
    """A Jupyter Book on predicting the compressive strength of geopolymer concrete."""
    tune_imports()


@main.command()
@click.option("--data", help="demo (the default), literature, or the path of your spreadsheet.")
@click.option(
    "--out",
    "output_directory",
    default="_build",
    type=click.Path(file_okay=False, path_type=Path),
    show_default=True,
    help="Output directory for html/, notebooks/ and results/.",
)
@click.option(
    "--chapters",
    metavar="10,11",
    help="Run only these chapters. The others in the output directory are kept.",
)
@click.option(
    "--publish",
    metavar="prices,mix",
    help="Include in html/ the results computed from these private parameters.",
)
@_add_parameter_options
def build(
    data: str | None,
    output_directory: Path,
    chapters: str | None,
    publish: str | None,
    **parameter_options: tuple,
) -> None:
    """Run the chapters through papermill, and render the book."""
    from gpc_nb.book.build import build_book
    from gpc_nb.text import parse_name_list

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    try:
        front_page = build_book(
            output_directory,
            _collect_parameters(data, **parameter_options),
            click.echo,
            parse_name_list(chapters),
            parse_name_list(publish),
        )
    except (InputError, BuildError, OSError) as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"The book is at {front_page}")


@main.command()
@click.argument("file")
@_add_parameter_options
def check(file: str, **parameter_options: tuple) -> None:
    """Show how FILE is read, and which chapters it supports. Exits with 1 if FILE is ambiguous."""
    from gpc_nb.book.check import make_check_report

    try:
        report, has_ambiguities = make_check_report(_collect_parameters(file, **parameter_options))
    except (InputError, OSError) as error:
        raise click.ClickException(str(error)) from error
    click.echo(report)
    if has_ambiguities:
        raise SystemExit(1)
