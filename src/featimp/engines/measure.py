"""The one computation behind every permutation method: responses, scores, drops."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from featimp import _core
from featimp.arrays import Array, Floats, Indices
from featimp.engines.donors import Shuffle
from featimp.engines.engine import Engine, Moves, Responses, Tile
from featimp.engines.tally import Drops, sampling_errors
from featimp.inputs.features import Group
from featimp.readers.reading import Method
from featimp.runtime.progress import Advance
from featimp.runtime.threads import run_tasks, slices
from featimp.scoring.metrics import ColumnMetric, Metric, RowMetric

MAX_LANES = 16
# What is kept per row and group may fill this, plus the size of X in float32.
SPARE_BYTES = 1 << 27
MAX_ROW_CELLS = 1 << 15
COLUMN_TASK_CELLS = 1 << 18
MIN_THREADED_ROWS = 1000


@dataclass(frozen=True)
class Measurement:
    """An engine and its metrics. `clusters` matter only `with_errors`."""

    engine: Engine
    metrics: Sequence[Metric]
    with_errors: bool
    clusters: Indices | None
    n_threads: int
    advance: Advance

    @property
    def budget(self) -> int:
        return SPARE_BYTES + 4 * self.engine.n_rows * min(256, len(self.engine.sources))

    def drops(self, metric: Metric, own: Array, values: Floats, errors: Floats | None) -> Drops:
        return Drops(metric.score(own), values, errors, self.engine.name, self.engine.reason)


def disjoint_runs(groups: Sequence[Group], limit: int) -> Iterator[list[Group]]:
    """Even runs of at most `limit` consecutive groups, cut wherever two would share a column."""
    limit = -(-len(groups) // -(-len(groups) // max(1, limit)))
    run: list[Group] = []
    taken: set[int] = set()
    for group in groups:
        if len(run) == limit or not taken.isdisjoint(group):
            yield run
            run, taken = [], set()
        run.append(group)
        taken.update(group)
    yield run


def measure(job: Measurement, groups: Sequence[Group], shuffle: Shuffle) -> list[list[Drops]]:
    """Each metric's drops, for each of as many passes over the rows as memory calls for."""
    engine = job.engine
    kept = {metric.method for metric in job.metrics if isinstance(metric, ColumnMetric)}
    lane_bytes = 8 * engine.n_rows * engine.n_outputs * len(kept)
    n_lanes = min(MAX_LANES, shuffle.n_repeats, max(1, job.budget // max(1, 2 * lane_bytes)))
    group_bytes = n_lanes * lane_bytes + 8 * engine.n_rows * len(job.metrics) * job.with_errors
    limit = min(job.budget // max(1, group_bytes), MAX_ROW_CELLS // (n_lanes * engine.n_outputs))
    return [_Pass(job, run, shuffle).run(n_lanes) for run in disjoint_runs(groups, limit)]


class _Pass:
    def __init__(self, job: Measurement, groups: list[Group], shuffle: Shuffle) -> None:
        self.job, self.shuffle, self.n_groups = job, shuffle, len(groups)
        self.group_of = job.engine.group_of(groups)
        self.n_rows = job.engine.n_rows
        self.totals = {m: np.zeros((len(groups), shuffle.n_repeats)) for m in job.metrics}
        self.credits = {
            metric: np.zeros((self.n_rows, len(groups)))
            for metric in job.metrics
            if job.with_errors and metric.has_influence
        }
        self.row_metrics = [m for m in job.metrics if isinstance(m, RowMetric)]
        self.column_metrics = [m for m in job.metrics if isinstance(m, ColumnMetric)]
        self.own: dict[Method, Array] = {}
        self.columns: dict[Method, Array] = {}  # groups by lanes by rows by outputs

    def run(self, n_lanes: int) -> list[Drops]:
        job = self.job
        weighted = [m.target for m in self.credits if m.target.weights is not None]
        lent = np.zeros(self.n_rows)
        for repeats, donors in self.shuffle.batches(n_lanes):
            moves = Moves(self.group_of, self.n_groups, donors)
            self._score_rows(moves, repeats)
            for column_metric in self.column_metrics:
                self._score_columns(column_metric, moves, repeats)
            self.columns.clear()
            for lane in donors if weighted else ():
                lent[lane] += weighted[0].shares / self.shuffle.n_repeats
        results = []
        for metric in job.metrics:
            errors, credits = None, self.credits.pop(metric, None)
            if credits is not None:
                credits /= self.shuffle.n_repeats
                shares = metric.target.shares if metric.target.weights is None else lent
                errors = sampling_errors(
                    credits, self.totals[metric], metric, shares, self.shuffle.strata, job.clusters
                )
            results.append(job.drops(metric, self.own[metric.method], self.totals[metric], errors))
        return results

    def _score_rows(self, moves: Moves, repeats: slice) -> None:
        job, kept = self.job, {metric.method for metric in self.column_metrics}

        def work(tile: Tile) -> tuple[Tile, Responses, list[Floats]]:
            responses = job.engine.respond(moves, tile)
            losses = []
            for metric in self.row_metrics:
                own, shuffled = responses[metric.method]
                bounds = np.arange(len(own) + 1) * (shuffled.shape[1] * shuffled.shape[2])
                flat = shuffled.reshape(-1, shuffled.shape[3])
                losses.append(
                    metric.excess(tile.rows, flat, bounds, own).reshape(shuffled.shape[:3])
                )
            # What isn't needed is freed here, for this thread's next tile to reuse.
            for method in responses.keys() - kept:
                responses[method] = responses[method][0], np.empty(0)
            return tile, responses, losses

        def consume(done: tuple[Tile, Responses, list[Floats]]) -> None:
            tile, responses, losses = done
            for metric, loss in zip(self.row_metrics, losses, strict=True):
                self._tally(metric, moves, tile, loss, self.totals[metric][:, repeats])
            self._keep(moves, tile, responses)
            cells = prod(
                len(range(size)[part])
                for size, part in zip(sizes, (tile.rows, tile.groups, tile.lanes), strict=True)
            )
            job.advance(cells / (self.n_rows * self.shuffle.n_repeats))

        sizes = self.n_rows, self.n_groups, len(moves.donors)
        n_threads = job.n_threads if job.engine.name == "compiled" else 1
        run_tasks(work, job.engine.tiles(moves), consume, n_threads)

    def _keep(self, moves: Moves, tile: Tile, responses: Responses) -> None:
        for method, (own, shuffled) in responses.items():
            if method not in self.own:
                self.own[method] = np.empty((self.n_rows, own.shape[1]), own.dtype)
            self.own[method][tile.rows] = own
            if any(metric.method == method for metric in self.column_metrics):
                if method not in self.columns:
                    shape = (self.n_groups, len(moves.donors), *self.own[method].shape)
                    self.columns[method] = np.empty(shape, own.dtype)
                place = tile.groups, tile.lanes, tile.rows
                self.columns[method][place] = shuffled.transpose(1, 2, 0, 3)

    def _score_columns(self, metric: ColumnMetric, moves: Moves, repeats: slice) -> None:
        own, columns = self.own[metric.method], self.columns[metric.method]
        own_influence = np.zeros(self.n_rows)
        baseline = metric.measure(own, own_influence)
        totals = self.totals[metric][:, repeats]

        def work(tile: Tile) -> tuple[Tile, Floats]:
            group, lanes = tile.groups.start, range(len(moves.donors))[tile.lanes]
            losses = np.empty((self.n_rows, 1, len(lanes)))
            influence = np.zeros(self.n_rows)
            for place, lane in enumerate(lanes):
                if np.array_equal(columns[group, lane], own):
                    totals[group, lane] = losses[:, 0, place] = baseline - baseline
                else:
                    totals[group, lane] = baseline - metric.measure(columns[group, lane], influence)
                    np.subtract(own_influence, influence, out=losses[:, 0, place])
            return tile, losses

        def consume(done: tuple[Tile, Floats]) -> None:
            if metric in self.credits:
                self._tally(metric, moves, *done, unused)
            self.job.advance(0)

        unused = np.zeros_like(totals)
        tiles = [
            Tile(slice(0, self.n_rows), groups, lanes)
            for groups in slices(self.n_groups, 1)
            for lanes in slices(len(moves.donors), max(1, COLUMN_TASK_CELLS // self.n_rows))
        ]
        is_threaded = metric.has_influence and self.n_rows >= MIN_THREADED_ROWS
        run_tasks(work, tiles, consume, self.job.n_threads if is_threaded else 1)

    def _tally(
        self, metric: Metric, moves: Moves, tile: Tile, losses: Floats, totals: Floats
    ) -> None:
        credits = self.credits.get(metric)
        donors = moves.donors[tile.lanes, tile.rows]
        if metric.groups is not None:  # no row has a part of its own in its group's score
            donors = np.broadcast_to(np.arange(self.n_rows, dtype=np.int32), donors.shape)
        _core.tally_losses(
            losses,
            tile.rows.start,
            donors,
            totals[tile.groups, tile.lanes],
            None if credits is None else credits[:, tile.groups],
        )
