"""Parallel execution in local threads, and on a real Dask cluster on the loopback interface."""

import threading
import time
import warnings

import psutil
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal
from sklearn.utils.parallel import delayed

from gpc_nb import ANFIS, InputError, SCGNet
from gpc_nb.data.schema import ANFIS_INPUTS
from gpc_nb.data.selection import TrainingData
from gpc_nb.evaluation.cross_validation import fit_splits
from gpc_nb.evaluation.parallel import run_in_parallel
from gpc_nb.evaluation.splits import RandomSplits


def score_models(mixes, scheduler):
    models = {"SCG": SCGNet(), "ANFIS": ANFIS()}
    training_data = TrainingData(mixes[ANFIS_INPUTS], mixes.strength_mpa)
    splits = RandomSplits(210, 600, 0.3, seed=0)
    return fit_splits(models, training_data, splits, seed=0, scheduler=scheduler).scores


@pytest.mark.slow
def test_cluster_scores_match_local_scores_after_worker_failure(fixed_sum):
    expected = score_models(fixed_sum, scheduler=None)
    killed_pids = []
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False):

        def stop_busy_worker():
            deadline = time.monotonic() + 60
            while not killed_pids and time.monotonic() < deadline:
                workers = list(cluster.scheduler.workers.values())
                if busy_pids := [worker.pid for worker in workers if worker.processing]:
                    psutil.Process(busy_pids[0]).kill()
                    killed_pids.append(busy_pids[0])
                time.sleep(0.005)

        assert_frame_equal(score_models(fixed_sum, cluster.scheduler_address), expected)
        thread = threading.Thread(target=stop_busy_worker)
        thread.start()
        assert_frame_equal(score_models(fixed_sum, cluster.scheduler_address), expected)
        thread.join()
    assert killed_pids


def test_invalid_scheduler_address_raises_input_error(fixed_sum):
    with pytest.raises(InputError, match="running cluster"):
        score_models(fixed_sum, "nonsense://127.0.0.1:1")


def test_run_in_parallel_suppresses_only_filter_race_warning():
    def run_unconfigured_job():
        wrapped_abs, _, _ = delayed(abs)()
        wrapped_abs(-1)  # outside scikit-learn's Parallel, this raises the same warning as the race
        warnings.warn("other warning", stacklevel=1)

    with warnings.catch_warnings(record=True, action="always") as recorded_warnings:
        run_in_parallel([run_unconfigured_job], scheduler=None)
    assert [str(warning.message) for warning in recorded_warnings] == ["other warning"]
