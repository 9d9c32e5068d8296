"""The build's cache: when it is used, what its key covers, and how it fails."""

import errno
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from gpc_nb import cache
from gpc_nb.cache import enable_cache, load_or_compute
from gpc_nb.data.schema import ANFIS_INPUTS
from gpc_nb.data.selection import TrainingData
from gpc_nb.evaluation.cross_validation import fit_splits
from gpc_nb.evaluation.splits import make_row_folds


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("GPC_NB_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "distributions", lambda: [SimpleNamespace(name="numpy", version="1")])
    return tmp_path / "gpc-nb-results"


def load_in_build(key, value, notebook=b"notebook"):
    with enable_cache([notebook]):
        return load_or_compute([key], lambda _: [value])[0]


def test_cache_disabled_outside_build():
    assert load_or_compute(["key"], lambda _: ["interactive"]) == ["interactive"]
    assert load_in_build("key", "built") == "built"
    assert load_or_compute(["key"], lambda _: ["interactive"]) == ["interactive"]
    assert load_in_build("key", "built again") == "built"


def test_cache_key_covers_notebooks_package_and_libraries(monkeypatch):
    assert load_in_build("key", 1) == 1
    assert load_in_build("key", 2, notebook=b"edited") == 2
    monkeypatch.setattr(cache, "PACKAGE_HASH", "edited")
    assert load_in_build("key", 3) == 3
    monkeypatch.setattr(cache, "distributions", lambda: [SimpleNamespace(name="numpy", version="2")])
    assert load_in_build("key", 4) == 4


def test_fit_splits_cache_key_covers_model_data_and_splits(fixed_sum, monkeypatch):
    calls = []
    fit = LinearRegression.fit
    monkeypatch.setattr(LinearRegression, "fit", lambda *args: calls.append(1) or fit(*args))
    X = fixed_sum[ANFIS_INPUTS]
    y = fixed_sum.strength_mpa
    splits = make_row_folds(210, 3, seed=0)

    def count_fits(X=X, y=y, splits=splits, function=None, **hyperparameters):
        calls.clear()
        model = make_pipeline(FunctionTransformer(function), LinearRegression(**hyperparameters))
        with enable_cache([]):
            fit_splits({"line": model}, TrainingData(X, y), splits, seed=0)
        return len(calls)

    assert [count_fits(), count_fits(), count_fits(X=X.copy())] == [3, 0, 0]
    changes = [{"X": X + 1}, {"y": y + 1}, {"splits": splits[::-1]}, {"positive": True}]
    assert [count_fits(**change) for change in changes] == [3] * 4
    assert [count_fits(function=lambda table: table) for _ in range(2)] == [3, 3]


@pytest.mark.parametrize("byte_count", [0, 10, -1])
def test_cache_recomputes_truncated_entry(cache_directory, byte_count):
    load_in_build("key", "first")
    (path,) = cache_directory.glob("*.pkl")
    path.write_bytes(path.read_bytes()[:byte_count])
    assert load_in_build("key", "second") == "second"
    assert load_in_build("key", "third") == "second"


def test_cache_evicts_oldest_entries_and_abandoned_files(cache_directory, monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 2500)
    load_in_build(0, bytes(1000))
    (cache_directory / "killed.part").touch()
    old_paths = list(cache_directory.iterdir())
    for path in old_paths:
        os.utime(path, (0, 0))
    for key in (1, 2):
        load_in_build(key, bytes(1000))
    assert len(list(cache_directory.glob("*.pkl"))) == 2
    assert not any(path.exists() for path in old_paths)


def test_cache_skips_write_on_full_disk(cache_directory, monkeypatch):
    def raise_disk_full(path, content):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    assert load_in_build("key", "result") == "result"
    assert {path.suffix for path in cache_directory.iterdir()} <= {".lock"}
