"""`n_repeats="exact"`: every row takes every row's value once."""

from collections.abc import Sequence

import numpy as np

from featimp import _core
from featimp.arrays import Array, Floats, Indices, Matrix, Positions
from featimp.engines.compiled import DENSE_VALUES, STRIP_ROWS
from featimp.engines.engine import Responses
from featimp.engines.measure import Measurement, disjoint_runs
from featimp.engines.mixing import mix_rows
from featimp.engines.tally import Drops, sampling_errors
from featimp.engines.walk import WalkEngine
from featimp.inputs.features import Group
from featimp.readers.reading import Method
from featimp.runtime.threads import run_tasks, slices
from featimp.scoring.metrics import RowMetric

_TILE_ROW_TREES = 1 << 15


class _Levels:
    """The distinct values of each group, in order, with a spare level that ends each group."""

    def __init__(self, engine: WalkEngine, group_of: Positions, n_groups: int) -> None:
        rows, shares = [], []
        self.of_row = np.empty((n_groups, engine.n_rows), np.int32)
        for group in range(n_groups):
            values = engine.dense(engine.X[:, np.flatnonzero(group_of == group)])
            order, is_new = _sort_rows(values)
            self.of_row[group, order] = np.cumsum(is_new) - 1
            firsts = np.flatnonzero(is_new)
            rows.append(np.append(order[firsts], 0))
            shares.append(np.append(firsts / engine.n_rows, 1))
        self.rows = np.concatenate(rows).astype(np.int32)
        self.share_below = np.concatenate(shares)
        self.starts = np.cumsum([0, *map(len, rows)], dtype=np.int64)


def _sort_rows(values: Matrix) -> tuple[Array, Array]:
    if values.shape[1] == 1:
        order = values[:, 0].argsort()
    else:  # a pipeline may make several columns of one, or none
        order = np.lexsort(values.T) if values.size else np.arange(len(values))
    before, after = values[order[:-1]], values[order[1:]]
    is_same = (before == after) | np.isnan(before) & np.isnan(after)
    return order, np.append(True, ~is_same.all(axis=1))


def _with_marked_leaves(forest: _core.Forest) -> _core.Forest:
    """Whole numbers in place of the leaves' values. They add up exactly, and so show every step."""
    rng, trees = np.random.default_rng(0), []
    for tree in forest.trees:
        arrays = tree.arrays()
        distinct, codes = np.unique(arrays["values"], return_inverse=True)
        marks = rng.integers(2**50 // len(forest.trees), size=len(distinct)).astype(np.float64)
        trees.append(_core.Tree(**arrays | {"values": marks[codes].reshape(tree.n_nodes, -1)}))
    return _core.Forest(trees, forest.n_features, np.zeros(forest.n_outputs))


def measure_exactly(job: Measurement, groups: Sequence[Group]) -> list[list[Drops]]:
    group_bytes = job.engine.n_rows * (32 + 16 * len(job.metrics))
    return [_one_pass(job, run) for run in disjoint_runs(groups, job.budget // group_bytes)]


def _one_pass(job: Measurement, groups: list[Group]) -> list[Drops]:
    engine, metrics = job.engine, [m for m in job.metrics if isinstance(m, RowMetric)]
    assert isinstance(engine, WalkEngine)
    n_rows, group_of = engine.n_rows, engine.group_of(groups)
    levels = _Levels(engine, group_of, len(groups))

    def column_at_levels(column: int) -> Floats:
        start, end = levels.starts[group_of[column] :][:2]
        values = engine.dense(engine.X[:, column : column + 1])
        return np.asarray(values[levels.rows[start : end - 1], 0], np.float64)

    forest = _with_marked_leaves(engine.forest) if engine.is_coarse else engine.forest
    turns = _core.Turns(forest, group_of, levels.starts, column_at_levels, engine.plan)
    received = {metric: np.zeros((n_rows, len(groups))) for metric in metrics}
    lent = {metric: np.zeros(len(levels.rows)) for metric in metrics}
    own_parts: dict[Method, list[Array]] = {method: [] for method in engine.methods}

    def work(rows: slice) -> tuple[slice, Responses, Indices, Positions, list[Floats]]:
        own = np.empty((rows.stop - rows.start, engine.n_outputs))
        X = engine.dense(engine.X[rows])
        bounds, steps, raw = _core.exact_walk(turns, X, own, engine.voters_of(rows))
        divisors = engine.divisors(rows)
        own /= divisors
        raw /= divisors.repeat(np.diff(bounds), axis=0) if divisors.ndim else divisors

        def locate(cells: Indices) -> tuple[Array, Array, Array]:
            receivers = rows.start + np.searchsorted(bounds, cells, side="right") - 1
            return receivers, steps[cells, 0], levels.rows[steps[cells, 1]]

        if engine.is_coarse:
            own = engine.predict_again(X, np.arange(rows.start, rows.stop))
            for part in slices(len(raw), max(1, DENSE_VALUES // X.shape[1])):
                found = locate(np.arange(part.start, part.stop))
                raw[part] = engine.predict_again(mix_rows(engine.X, group_of, *found), found[0])
        responses = engine.link(own, rows.start, raw, group_of, locate)
        pairs = [responses[metric.method] for metric in metrics]
        losses = [m.excess(rows, p[1], bounds, p[0]) for m, p in zip(metrics, pairs, strict=True)]
        return rows, responses, bounds, steps, losses

    def consume(done: tuple[slice, Responses, Indices, Positions, list[Floats]]) -> None:
        rows, responses, bounds, steps, losses = done
        for metric, loss in zip(metrics, losses, strict=True):
            _core.tally_steps(
                loss, bounds, steps, levels.share_below, received[metric][rows], lent[metric]
            )
        for method, (own, _) in responses.items():
            own_parts[method].append(own)
        job.advance(len(groups) * (rows.stop - rows.start) / n_rows)

    n_trees = len(engine.forest.trees)
    step = 4 * STRIP_ROWS if n_trees <= 16 else max(4, min(STRIP_ROWS, _TILE_ROW_TREES // n_trees))
    run_tasks(work, slices(n_rows, step), consume, job.n_threads)

    results = []
    for metric in metrics:
        credits, errors = received.pop(metric), None
        values = _core.column_moments(credits)[0][:, None]
        if job.with_errors:
            for group, of_row in enumerate(levels.of_row):
                jumps = lent[metric][levels.starts[group] : levels.starts[group + 1]]
                credits[:, group] += jumps.cumsum()[of_row] / n_rows
            evenly = np.full(n_rows, 1 / n_rows)
            errors = sampling_errors(credits, values, metric, evenly, None, job.clusters)
        results.append(job.drops(metric, np.concatenate(own_parts[metric.method]), values, errors))
    return results
