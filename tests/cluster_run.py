"""Runs featimp on a Dask cluster of two worker processes, and pickles what happened.

It is a program of its own so that runtime/test_jobs.py can end it if it hangs.
"""

import os
import pickle
import sys
import time
from pathlib import Path

import dask
import joblib
import numpy as np
from distributed import Client, LocalCluster, WorkerPlugin
from sklearn import ensemble
from slow_shuffles import rough_table

import featimp
from featimp.runtime.jobs import run_jobs
from featimp.runtime.threads import thread_count

METHODS = {
    "mda": lambda *given: featimp.mean_decrease_accuracy(*given, cv=12, random_state=0),
    "drop_column": lambda *given: featimp.drop_column_importance(*given, cv=4),
    "permutation": lambda *given: featimp.permutation_importance(*given, random_state=0),
}
OTHERS = {
    "shap_values": lambda model, X, y: featimp.shap_values(
        model, np.tile(X, (30, 1)), background=X[:9]
    ),
    "sage": lambda model, X, y: featimp.sage_importance(model, X[:99], y[:99], random_state=0),
    "effects": lambda model, X, y: featimp.feature_effects(model, X, grid_resolution=9),
    "pairs": lambda model, X, y: featimp.interaction_importance(model, X, random_state=0),
    "segments": lambda model, X, y: featimp.segment_importance(
        model, X, y, "class", random_state=0
    ),
}


class DieOnce(WorkerPlugin):
    """Ends the first worker that starts a third task, and with it the data that it holds."""

    def __init__(self, marker):
        self.marker, self.started = marker, 0

    def transition(self, key, start, finish, **_):
        self.started += finish == "executing"
        if self.started == 3:
            try:
                self.marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os._exit(1)


def both_ways(method, library):
    X, y, _ = rough_table(0, 600)
    model = library.RandomForestClassifier(5, random_state=0).fit(X, y)
    with joblib.parallel_config(backend="dask"):
        remote = (METHODS | OTHERS)[method](model, X, y)
    return remote, (METHODS | OTHERS)[method](model, X, y)


def finished_tasks(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def where(shared, task, advance):
    time.sleep(0.02)
    shared["uses"] += 1
    return os.getpid(), shared["uses"], thread_count(None)


def outcome(function, n_tasks):
    with joblib.parallel_config(backend="dask"):
        try:
            return run_jobs(function, {"uses": 0, "X": np.ones(10**5)}, range(n_tasks), 2, 2, abs)
        except Exception as error:
            return f"{type(error).__name__}: {error}"


def observe(client, folder):
    client.run(thread_count, None)  # so that both workers have imported featimp
    found = {"pid": os.getpid(), "where": outcome(where, 20)}
    for method in METHODS | OTHERS:
        for library in (featimp, ensemble)[: 1 + (method in METHODS)]:
            before = finished_tasks(client)
            results = both_ways(method, library)
            found[method, library.__name__] = *results, finished_tasks(client) - before
    found["error"] = outcome(lambda shared, task, advance: 1 / task, 3)
    for method in ("mda", "drop_column"):
        client.wait_for_workers(2)
        client.register_plugin(DieOnce(folder / method), method)
        found[method, "loss"] = *both_ways(method, featimp), (folder / method).exists()
    client.cluster.scheduler.allowed_failures = 0
    found["fatal"] = outcome(lambda shared, task, advance: os._exit(1), 1)
    return found


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    dask.config.set({"temporary-directory": str(folder)})
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        (folder / "found.pickle").write_bytes(pickle.dumps(observe(client, folder)))
