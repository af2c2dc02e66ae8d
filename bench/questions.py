"""Effects, pairs, segments and the report."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import inspection

import featimp
from bench import loops, shipped
from bench.cliffs import beside, permute
from bench.harness import Row, clock
from bench.workloads import THREADS, Workload


def effects(model: Any, data: Workload) -> Iterator[Row]:
    ours = clock(partial(featimp.feature_effects, model, data.X_test), at_least=3)
    brute = partial(inspection.partial_dependence, model, data.X_test, method="brute")
    loops.threaded(model, THREADS)
    theirs = clock(lambda: [brute([column]).average[0] for column in range(data.X.shape[1])])
    loops.threaded(model, 1)
    notes = f"values differ by {np.abs(np.subtract(ours.result.averages, theirs.result)).max():.0e}"
    yield Row(
        "all 40 effects, forest, clf",
        "scikit-learn",
        ours.seconds,
        theirs.seconds,
        300,
        notes=notes,
    )


def pairs_and_segments(model: Any, data: Workload) -> Iterator[Row]:
    plain, name = permute(model, data, n_repeats=5), "permutation importance"
    pairs = partial(featimp.interaction_importance, model, data.X_test)
    yield beside("all 780 pairs, forest, clf", pairs, name, plain, ceiling=20)
    by = np.arange(len(data.y_test)) % 5
    segments = permute(model, data, featimp.segment_importance, n_repeats=5, by=by)
    yield beside("5 segments, forest, clf", segments, name, plain, ceiling=1.5)


def report(data: Workload) -> Iterator[Row]:
    model = shipped.ordinal(data, shipped.lightgbm(data)).fit(data.X, data.y)
    seconds = clock(
        lambda: featimp.report(model, data.X_test, data.y_test, by="9").to_html()
    ).seconds
    yield Row("report by sex, LightGBM pipeline, Adult", "five seconds", seconds, 5, ceiling=1)
