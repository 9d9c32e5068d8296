"""The disposable cache of `gpc-nb build`.

Only a build enables it, because only then is the running code identical to the source files. In JupyterLab a
cell can replace any function, so a notebook run interactively or by plain papermill always recomputes.
"""

import gzip
import os
import pickle
import sys
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
import platformdirs
from filelock import FileLock

MAX_CACHE_BYTES = 2**30
#: The age at which a lock file or a partly written file is considered abandoned.
MAX_TEMPORARY_AGE_S = 24 * 3600
#: The environment variable through which a build enables the cache in its kernels.
BUILD_KEY_VARIABLE = "GPC_NB_BUILD_KEY"


def compute_package_hash() -> str:
    """Return a hash of the package's source files, without the book's pages that a wheel also contains."""
    root = Path(__file__).parent
    suffixes = (".py", ".csv", ".html", ".css", ".js", ".docx", ".tex", ".jinja")
    paths = sorted(path for path in root.rglob("*") if path.suffix in suffixes)
    return joblib.hash([path.read_bytes() for path in paths if not path.is_relative_to(root / "_sources")])


#: Computed on import, so that it identifies the code in this process even if the files are edited later.
PACKAGE_HASH = compute_package_hash()


@contextmanager
def enable_cache(notebook_sources: Sequence[bytes]) -> Iterator[None]:
    """Enable the cache in this process and in the kernels that it starts.

    Chapters share fitted models, so every key covers all the `notebook_sources`.
    """
    libraries = sorted((library.name, library.version) for library in distributions())
    os.environ[BUILD_KEY_VARIABLE] = joblib.hash([sys.version, libraries, list(notebook_sources)])
    try:
        yield
    finally:
        del os.environ[BUILD_KEY_VARIABLE]


def make_table_key(table: pd.DataFrame | pd.Series) -> object:
    """Return a key for the values of `table`. Pickles of equal tables can differ with the memory layout."""
    return str(pd.DataFrame(table).dtypes.to_dict()), pd.util.hash_pandas_object(table).to_numpy()


def _get_entry_path(key: Any) -> Path | None:
    """Return the cache file for `key`, or None outside a build and for code that a notebook defines."""
    if BUILD_KEY_VARIABLE not in os.environ:
        return None
    try:
        if b"__main__" in pickle.dumps(key):
            return None
    except pickle.PicklingError, TypeError:  # such as a lambda
        return None
    cache_root = Path(os.environ.get("GPC_NB_CACHE") or platformdirs.user_cache_dir("gpc-nb"))
    cache_directory = cache_root / "gpc-nb-results"
    cache_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    digest = joblib.hash([PACKAGE_HASH, os.environ[BUILD_KEY_VARIABLE], key], hash_name="sha1")
    return cache_directory / f"{digest}.pkl"


def _write_entry(path: Path, result: Any) -> None:
    """Write the pickle of `result`, in gzip for its checksum. If the disk is full, nothing is cached."""
    temporary_path = path.with_suffix(".part")
    try:
        temporary_path.write_bytes(gzip.compress(pickle.dumps(result), compresslevel=0))
        temporary_path.replace(path)
    except OSError:
        temporary_path.unlink(missing_ok=True)


def _read_entry(path: Path) -> bytes | None:
    """Return the pickle in `path`, or None if the file is absent or fails its checksum."""
    try:
        return gzip.decompress(path.read_bytes())
    except OSError, EOFError, zlib.error:
        return None


def _prune_entries(cache_directory: Path) -> None:
    """Delete the oldest entries beyond `MAX_CACHE_BYTES`, and abandoned temporary files."""
    total_bytes = 0
    with suppress(FileNotFoundError):  # another process is evicting
        for path in sorted(cache_directory.iterdir(), key=os.path.getmtime, reverse=True):
            status = path.stat()
            total_bytes += status.st_size
            if path.suffix == ".pkl":
                is_expired = total_bytes > MAX_CACHE_BYTES
            else:
                is_expired = time.time() - status.st_mtime > MAX_TEMPORARY_AGE_S
            if is_expired:
                path.unlink()


def load_or_compute[T](keys: Sequence[Any], compute: Callable[[list[int]], Sequence[T]]) -> list[T]:
    """Return one result for each key. `compute` receives the indices of the keys that are not cached.

    A second process that requests the same key waits for the first, and does not compute it again.
    """
    paths = {index: path for index, key in enumerate(keys) if (path := _get_entry_path(key))}
    with ExitStack() as locks:
        for path in sorted(set(paths.values())):
            locks.enter_context(FileLock(path.with_suffix(".lock")))
        results = {
            index: pickle.loads(content) for index, path in paths.items() if (content := _read_entry(path))
        }
        if missing_indices := [index for index in range(len(keys)) if index not in results]:
            results.update(zip(missing_indices, compute(missing_indices), strict=True))
        for index in paths.keys() & missing_indices:
            _write_entry(paths[index], results[index])
        if paths and missing_indices:
            _prune_entries(next(iter(paths.values())).parent)
    return [results[index] for index in range(len(keys))]
