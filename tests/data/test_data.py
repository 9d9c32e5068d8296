import hashlib
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gpc_nb import InputError, load_mixes, select
from gpc_nb.data.chemistry import compute_naoh_mass_fraction
from gpc_nb.data.dataset import Provenance
from gpc_nb.data.groups import get_fly_ash_only_mask, get_mix_ids
from gpc_nb.data.labels import get_axis_label
from gpc_nb.data.literature import fetch_literature_files
from gpc_nb.data.papers import load_published_table
from gpc_nb.data.schema import ANFIS_INPUTS, QUANTITIES, RESNET_INPUTS
from gpc_nb.data.selection import subsample_by_group
from gpc_nb.data.synthetic import NOISE_CV, compute_true_strength
from gpc_nb.data.validation import find_repeated_mixes
from gpc_nb.design.footprint import CO2_FACTORS, compute_weighted_total, merge_factors
from gpc_nb.loading import load_dataset


def test_naoh_mass_fraction_matches_handbook():
    assert_allclose(compute_naoh_mass_fraction([8, 10, 12, 14]), [0.251, 0.301, 0.348, 0.393], atol=1e-3)


def test_demo_mixes_match_resnet_table2(heat_cured):
    X = heat_cured[RESNET_INPUTS]
    published = load_published_table("resnet_table2").set_index("column").loc[RESNET_INPUTS]
    assert len(X.drop_duplicates()) == 263
    assert_allclose(X.agg(["min", "max"]).T, published[["min", "max"]])
    assert (X.mean() / published["mean"]).dropna().between(0.9, 1.1).all()


def test_demo_mixes_match_anfis_table1(fixed_sum):
    X = fixed_sum[ANFIS_INPUTS]
    published = load_published_table("anfis_table1").set_index("column").loc[ANFIS_INPUTS]
    assert len(X) == 210
    assert_allclose(X.sum(axis=1), 713)
    assert_allclose(X.agg(["min", "max"]).T, published[["min", "max"]], atol=0.02)
    assert fixed_sum.strength_mpa.std() == pytest.approx(6.24, abs=0.5)


def test_demo_strength_noise_matches_noise_cv(demo):
    ratio = demo.strength_mpa / compute_true_strength(demo)
    assert_allclose([ratio.mean(), ratio.std()], [1, NOISE_CV], atol=0.01)


def test_literature_included_and_excluded_row_counts(literature):
    excluded_rows = load_dataset("literature").excluded_rows
    assert sorted([*literature.index, *excluded_rows.row]) == list(range(1, 1368))
    keywords = ("repeats", "longer", "interpolated")
    assert [excluded_rows.reason.str.contains(keyword).sum() for keyword in keywords] == [30, 33, 84]
    assert len(literature) == 1037

    fly_ash_mixes = literature[get_fly_ash_only_mask(literature)]
    assert len(fly_ash_mixes) == 506
    assert [(fly_ash_mixes.age_days == age).sum() for age in (7, 28)] == [262, 227]
    assert fly_ash_mixes.source.nunique() == 30
    assert fly_ash_mixes.strength_mpa.std() == pytest.approx(13.4, abs=0.05)


def read_raw_literature():
    return pd.concat(map(pd.read_csv, fetch_literature_files()), ignore_index=True)


def test_find_repeated_mixes_distinguishes_rest_periods(literature):
    raw_table = read_raw_literature()
    mixes = literature.loc[raw_table.index[raw_table.Idx_Sample.between(36, 41)] + 1]
    assert find_repeated_mixes(mixes).empty
    assert list(find_repeated_mixes(mixes.drop(columns="rest_time_h"))["count"]) == [6]


def test_literature_silicate_modulus_median(literature):
    modulus = literature.silicate_sio2_pct / literature.silicate_na2o_pct
    assert modulus.median() == pytest.approx(2.2, abs=0.3)


def test_co2_total_matches_literature_files(literature):
    raw_table = read_raw_literature().iloc[literature.index - 1]
    factors = merge_factors(CO2_FACTORS, {"sodium_silicate_kg": 0.36})
    actual = compute_weighted_total(
        literature.assign(naoh_solid_kg=raw_table["NaOH (Dry)"].to_numpy()), factors
    )
    expected = raw_table.filter(like="CO2").iloc[:, 0].to_numpy()
    absolute_errors = np.abs(actual - expected)[literature.curing_time_h.notna()]
    assert (absolute_errors > 0.1).sum() <= 1


@pytest.fixture
def served_file(tmp_path, monkeypatch):
    """Serve one file from a local HTTP server in place of the nine literature files, and yield its path."""
    (server_directory := tmp_path / "served").mkdir()
    (server_directory / "a.csv").write_bytes(b"1,2")
    handler = partial(SimpleHTTPRequestHandler, directory=server_directory)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setattr("gpc_nb.data.literature.URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr("gpc_nb.data.literature.SHA256", {"a.csv": hashlib.sha256(b"1,2").hexdigest()})
        monkeypatch.setenv("GPC_NB_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server_directory / "a.csv"
        server.shutdown()


def test_fetch_literature_files_downloads_once_and_preserves_edits(served_file):
    (path,) = fetch_literature_files()
    assert path.read_bytes() == b"1,2"
    served_file.unlink()
    assert fetch_literature_files() == [path]
    path.write_text("corrected")
    with pytest.raises(InputError, match="differs"):
        fetch_literature_files()
    assert path.read_text() == "corrected"


@pytest.mark.parametrize(
    "corrupt_file",
    [lambda path: path.unlink(), lambda path: path.write_text("other")],
    ids=["missing", "wrong hash"],
)
def test_literature_download_failure_names_remedy(served_file, corrupt_file, tmp_path):
    corrupt_file(served_file)
    with pytest.raises(InputError, match="GPC_NB_DATA"):
        load_mixes("literature")
    assert not list((tmp_path / "data").rglob("*.csv"))


def test_provenance_persists_after_filter_and_reload(literature):
    subset = literature[literature.age_days == 7].assign(mine=1)
    for table in (subset, load_mixes(subset)):
        provenance = Provenance.from_table(table)
        assert provenance.description == "measured literature data"
        assert not provenance.publishable


@pytest.mark.parametrize("key", ["warnings", "cautions"])
def test_provenance_from_table_reads_current_and_legacy_warnings_key(key):
    table = pd.DataFrame()
    table.attrs["gpc_nb"] = json.dumps({"name": "a.csv", "description": "trials", key: ["Unused column."]})
    assert Provenance.from_table(table) == Provenance("a.csv", "trials", warnings=["Unused column."])


def test_axis_label_differs_from_workbook_header():
    assert get_axis_label("strength_mpa") == "Compressive strength (MPa)"
    assert QUANTITIES["strength_mpa"].label == "Strength (MPa)"


@pytest.fixture(scope="module")
def training_data():
    return select(load_mixes("demo"), RESNET_INPUTS, age_days=None)


@given(st.integers(0, 10**6), st.integers(100, 2000))
def test_subsample_by_group_selects_complete_mixes(training_data, seed, max_row_count):
    mix_ids = get_mix_ids(training_data.mixes)
    subsample = subsample_by_group(training_data, max_row_count, seed, required_indices=[7])
    expected_rows = set(mix_ids.index[mix_ids.isin(mix_ids[subsample.y.index])])
    assert expected_rows == set(subsample.X.index) >= {training_data.y.index[7]}
    row_count = len(subsample.y)
    assert min(max_row_count, len(mix_ids)) <= row_count < max_row_count + 2 * mix_ids.value_counts().max()
    assert ("drawn at random" in subsample.selection_summary) == (row_count < len(mix_ids))
