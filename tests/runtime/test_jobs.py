import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    command = [sys.executable, Path(__file__).parents[1] / "cluster_run.py", folder]
    # Dask's workers end with their parent, so the limit leaves nothing behind.
    subprocess.run(command, check=True, timeout=300)
    return pickle.loads((folder / "found.pickle").read_bytes())


def assert_identical(remote, local):
    np.testing.assert_array_equal(remote.importances, local.importances)
    np.testing.assert_array_equal(remote.confidence_interval(), local.confidence_interval())


@pytest.mark.parametrize(
    ("method", "n_jobs"), [("mda", 12), ("drop_column", 6 * 4), ("permutation", 3)]
)
@pytest.mark.parametrize("library", ["featimp", "sklearn.ensemble"])
def test_a_cluster_does_the_work_and_gives_the_same_result(found, method, n_jobs, library):
    remote, local, finished_tasks = found[method, library]
    assert finished_tasks >= n_jobs
    assert_identical(remote, local)


@pytest.mark.parametrize("method", ["shap_values", "sage", "effects", "pairs", "segments"])
def test_a_cluster_gives_the_other_results_too(found, method):
    remote, local, finished_tasks = found[method, "featimp"]
    assert finished_tasks >= 3
    assert remote.to_json() == local.to_json()


def test_each_worker_gets_the_data_once_and_runs_one_thread(found):
    pids, uses, threads = zip(*found["where"], strict=True)
    assert len(set(pids) - {found["pid"]}) == 2
    # A worker counts in its copy of the data, so a fresh copy would repeat a count.
    assert len(set(zip(pids, uses, strict=True))) == 20
    assert set(threads) == {1}


@pytest.mark.parametrize("method", ["mda", "drop_column"])
def test_losing_a_worker_midway_changes_nothing(found, method):
    remote, local, was_killed = found[method, "loss"]
    assert was_killed
    assert_identical(remote, local)


def test_an_error_on_a_worker_reaches_the_caller(found):
    assert found["error"].startswith("ZeroDivisionError")


def test_a_task_that_the_scheduler_gives_up_is_an_error(found):
    assert found["fatal"].startswith("KilledWorker")
