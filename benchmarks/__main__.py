"""`python -m benchmarks [NAME]...`"""

import importlib
import os
import platform
import time
from tempfile import TemporaryDirectory

import click
import joblib

DEFAULT_BENCHMARKS = ["nets", "small_models", "strength", "libraries", "scaling", "memory", "interfaces"]
#: The statistical studies and the largest inputs, which take too long to run together.
OPTIONAL_BENCHMARKS = ["accuracy", "loop", "replay", "studies", "large", "long_training", "gpu"]


@click.command(help=f"Run these benchmarks. By default: {', '.join(DEFAULT_BENCHMARKS)}.")
@click.argument("names", nargs=-1, type=click.Choice(DEFAULT_BENCHMARKS + OPTIONAL_BENCHMARKS))
def main(names: tuple[str, ...]) -> None:
    click.echo(f"{joblib.cpu_count()} cores, {platform.platform()}, Python {platform.python_version()}")
    with TemporaryDirectory() as cache_directory:
        os.environ |= {"GPC_NB_CACHE": cache_directory, "TQDM_DISABLE": "1"}
        for name in names or DEFAULT_BENCHMARKS:
            start = time.perf_counter()
            for title, table in importlib.import_module(f"benchmarks.{name}").run_benchmark():
                click.echo(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format, na_rep='')}")
            click.echo(f"\n{name} took {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
