"""Each call at its usual size and at ten times that: time, memory and the wait after Ctrl-C.

python -m bench.tenfold [NAME ...]. Linux only.
"""

import argparse
import multiprocessing
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from time import perf_counter
from typing import Any

import lightgbm
import numpy as np
import pandas as pd

import featimp
from bench.memory import _extra_peak
from bench.workloads import classification

ROWS, FEATURES = 2_000, 40


def row_by_row(model: Any, X: Any, y: Any) -> None:
    explainer = featimp.Explainer(model)
    for row in X:
        explainer(row[None])


def as_categories(X: Any) -> Any:
    return pd.DataFrame(np.round(2 * X)).astype("category")


CALLS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "shap_values": lambda model, X, y: featimp.shap_values(model, X),
    "shap_values-background": lambda model, X, y: featimp.shap_values(model, X, background=X[:100]),
    "Explainer": row_by_row,
    "shap_importance": lambda model, X, y: featimp.shap_importance(model, X),
    "sage_importance": partial(featimp.sage_importance, random_state=0),
    "feature_effects": lambda model, X, y: featimp.feature_effects(model, X),
    "interaction_importance": lambda model, X, y: featimp.interaction_importance(model, X),
    "segment_importance": lambda model, X, y: featimp.segment_importance(
        model, X, y, np.arange(len(y)) % 5
    ),
    "report": lambda model, X, y: featimp.report(model, X, y, random_state=0).to_html(),
    "BackwardSelector": lambda model, X, y: featimp.BackwardSelector(
        featimp.RandomForestClassifier(20, random_state=0), random_state=0
    ).fit(X, y),
    "cluster_features": lambda model, X, y: featimp.cluster_features(X),
}


def wait_after_ctrl_c(call: Callable[[], Any], delay: float) -> float:
    """The call ends by itself if the signal is lost, and then this is NaN."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(delay, signal.raise_signal, [signal.SIGINT])
    sent = perf_counter() + delay
    try:
        timer.start()
        call()
    except KeyboardInterrupt:
        return perf_counter() - sent
    timer.cancel()
    return np.nan


def seconds_and_peak(call: Callable[[], Any]) -> tuple[float, float]:
    started = perf_counter()
    megabytes = _extra_peak(call)
    return perf_counter() - started, megabytes


def measure(name: str, model: Any, X: Any, y: Any) -> str:
    X = as_categories(X) if name == "cluster_features" else X
    call = partial(CALLS[name], model, X, y)
    # The large one goes first, before there are freed blocks to use again.
    large, megabytes = seconds_and_peak(call)
    usual, _ = seconds_and_peak(partial(CALLS[name], model, X[:ROWS], y[:ROWS]))
    wait = wait_after_ctrl_c(call, min(large / 3, 2))
    return f"| {name} | {usual:.2f} | {large:.2f} | {megabytes:.0f} | {wait:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"what to run, out of: {', '.join(CALLS)}")
    multiprocessing.set_forkserver_preload(["featimp", "lightgbm", "pandas"])
    names = parser.parse_args().names or CALLS
    data = classification(10_000, 10 * ROWS, FEATURES)
    model = lightgbm.LGBMClassifier(verbose=-1, n_jobs=2).fit(data.X, data.y)
    print(f"| call | s, {ROWS:,} rows | s, {10 * ROWS:,} rows | extra MB | s after Ctrl-C |")
    for name in names:
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            print(pool.submit(measure, name, model, data.X_test, data.y_test).result(), flush=True)


if __name__ == "__main__":
    main()
