"""Ctrl-C in real calls. Each is small in memory, and ends in seconds if the signal is lost."""

import signal
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from slow_shuffles import rough_table

import featimp


def forest(n_trees):
    return featimp.RandomForestClassifier(n_trees, max_depth=6, random_state=0, n_jobs=2)


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("featimp")]


@contextmanager
def interrupted_at_work():
    """Send SIGINT to this process once two of featimp's threads have been running for a while."""
    is_over = threading.Event()

    def interrupt():
        sightings = 0
        while sightings < 5:
            if is_over.wait(0.01):
                return
            sightings += len(our_threads()) == 2
        signal.raise_signal(signal.SIGINT)

    # A job started in the background inherits a handler that ignores the signal.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    sender = threading.Thread(target=interrupt)
    try:
        sender.start()
        yield
    finally:
        signal.signal(signal.SIGINT, lambda *_: None)
        is_over.set()
        sender.join()
        signal.signal(signal.SIGINT, previous)


CALLS = {
    "permutation": lambda model, X, y: featimp.permutation_importance(
        model, X, y, n_repeats=1000, n_jobs=2
    ),
    "fit": lambda model, X, y: forest(2000).fit(X, y),
    "mda": lambda model, X, y: featimp.mean_decrease_accuracy(forest(400), X, y, n_jobs=2),
    "shap": lambda model, X, y: featimp.shap_values(
        model, np.tile(X, (30, 1)), background=X[:999], n_jobs=2
    ),
    "explainer": lambda model, X, y: featimp.Explainer(model, X[:999], n_jobs=2)(
        np.tile(X, (30, 1))
    ),
    "shap_importance": lambda model, X, y: featimp.shap_importance(
        model, np.tile(X, (30, 1)), background=X[:999], n_jobs=2
    ),
    "report": lambda model, X, y: featimp.report(model, X, y, n_repeats=1000, n_jobs=2),
    "sage": lambda model, X, y: featimp.sage_importance(model, X, y, n_jobs=2),
    "effects": lambda model, X, y: featimp.feature_effects(model, np.tile(X, (20, 1)), n_jobs=2),
    "pairs": lambda model, X, y: featimp.interaction_importance(model, X, n_repeats=200, n_jobs=2),
    "segments": lambda model, X, y: featimp.segment_importance(
        model, X, y, "class", n_repeats=300, n_jobs=2
    ),
    "selector": lambda model, X, y: featimp.BackwardSelector(forest(200), n_jobs=2).fit(X, y),
}


@pytest.mark.parametrize("call", CALLS)
def test_ctrl_c_stops_the_call_and_leaves_no_thread_and_no_change(call):
    X, y, _ = rough_table(0, 20_000, 10)
    model = forest(20).fit(X, y)
    before = X.copy(), y.copy(), model.predict_proba(X)
    with interrupted_at_work(), pytest.raises(KeyboardInterrupt):
        CALLS[call](model, X, y)
    assert not our_threads()
    for found, expected in zip((X, y, model.predict_proba(X)), before, strict=True):
        np.testing.assert_array_equal(found, expected)
