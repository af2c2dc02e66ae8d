import os
import time
from pathlib import Path

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from sklearn.ensemble import RandomForestClassifier
from slow_shuffles import rough_table

import featimp
from featimp.runtime.jobs import run_jobs
from featimp.runtime.threads import thread_count


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def finished_tasks(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


METHODS = [
    lambda model, X, y: featimp.mean_decrease_accuracy(model, X, y, cv=12, random_state=0),
    lambda model, X, y: featimp.drop_column_importance(model, X, y, cv=4),
    lambda model, X, y: featimp.permutation_importance(model, X, y, random_state=0),
]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", [featimp.RandomForestClassifier, RandomForestClassifier])
def test_a_cluster_does_the_work_and_gives_the_same_result(client, method, kind):
    X, y, _ = rough_table(0, 600)
    model = kind(5, random_state=0).fit(X, y)
    before = finished_tasks(client)
    with joblib.parallel_config(backend="dask"):
        remote = method(model, X, y)
    assert all(count > before[worker] for worker, count in finished_tasks(client).items())
    local = method(model, X, y)
    np.testing.assert_array_equal(remote.importances, local.importances)
    np.testing.assert_array_equal(remote.confidence_interval(), local.confidence_interval())


def test_each_worker_gets_the_data_once_and_runs_one_thread(client):
    def where(shared, task, advance):
        time.sleep(0.02)
        shared["uses"] += 1
        return os.getpid(), shared["uses"], thread_count(None)

    with joblib.parallel_config(backend="dask"):
        found = run_jobs(where, {"uses": 0, "X": np.ones(10**5)}, range(20), 2, 2, lambda _: None)
    assert len({pid for pid, _, _ in found} - {os.getpid()}) == 2
    assert len({(pid, uses) for pid, uses, _ in found}) == 20  # a fresh copy would count anew
    assert {threads for _, _, threads in found} == {1}


@pytest.mark.parametrize("method", METHODS[:2])
def test_losing_a_worker_midway_changes_nothing(client, method, tmp_path):
    class DieOnce(WorkerPlugin):
        count = 0

        def transition(self, key, start, finish, **_):
            self.count += finish == "executing"
            if self.count == 3:
                try:
                    Path(tmp_path, "killed").touch(exist_ok=False)
                except FileExistsError:
                    return
                os._exit(1)

    X, y, _ = rough_table(0, 600)
    model = featimp.RandomForestClassifier(5, random_state=0)
    client.wait_for_workers(2)
    client.register_plugin(DieOnce(), "die")
    with joblib.parallel_config(backend="dask"):
        remote = method(model, X, y)
    client.wait_for_workers(2)
    client.unregister_worker_plugin("die")
    assert (tmp_path / "killed").exists()
    np.testing.assert_array_equal(remote.importances, method(model, X, y).importances)
