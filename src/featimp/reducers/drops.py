"""Drops in score under shuffles, with each row's credit for them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from featimp import _core
from featimp.arrays import Array, Floats, Indices
from featimp.evaluators.evaluator import Responses
from featimp.inputs.features import Group
from featimp.models.parts import Method
from featimp.reducers.credits import Credits, drops_of
from featimp.reducers.jackknife import Jackknife
from featimp.reducers.reducer import Drops, Job
from featimp.reducers.segments import KEPT_SEGMENTS, SegmentTally
from featimp.replacements.donors import Shuffle
from featimp.replacements.tiles import Tile, disjoint_runs, group_numbers
from featimp.runtime.threads import run_tasks, thread_count
from featimp.scoring.delegated import Delegated
from featimp.scoring.metrics import Metric, RowMetric

MAX_LANES = 16
MAX_ROW_CELLS = 1 << 15
COLUMN_TASK_CELLS = 1 << 18
MIN_THREADED_ROWS = 1000


def reduce_shuffles(job: Job, groups: Sequence[Group], shuffle: Shuffle) -> list[list[Drops]]:
    """Each metric's drops, for each of as many passes over the rows as memory calls for."""
    evaluator = job.evaluator
    kept = {metric.method for metric in job.metrics if not isinstance(metric, RowMetric)}
    lane_bytes = 8 * evaluator.n_rows * evaluator.n_outputs * len(kept)
    n_lanes = min(MAX_LANES, shuffle.n_repeats, max(1, job.budget // max(1, 2 * lane_bytes)))
    group_bytes = n_lanes * lane_bytes + 8 * evaluator.n_rows * len(job.metrics)
    if job.segments:
        group_bytes += 8 * evaluator.n_rows * (shuffle.n_repeats + KEPT_SEGMENTS) * len(job.metrics)
    limit = min(job.budget // max(1, group_bytes), MAX_ROW_CELLS // (n_lanes * evaluator.n_outputs))
    return [_Pass(job, run, shuffle).run(n_lanes) for run in disjoint_runs(groups, limit)]


class _Pass:
    def __init__(self, job: Job, groups: list[Group], shuffle: Shuffle) -> None:
        self.job, self.shuffle, self.n_groups = job, shuffle, len(groups)
        self.group_of = group_numbers(job.evaluator.n_columns, groups)
        self.n_rows = job.evaluator.n_rows
        self.totals = {m: np.zeros((len(groups), shuffle.n_repeats)) for m in job.metrics}
        credited = [metric for metric in job.metrics if metric.has_influence]
        self.credits = {metric: np.zeros((self.n_rows, len(groups))) for metric in credited}
        self.squares = {metric: np.zeros((len(groups), 2)) for metric in credited}
        self.by_block: dict[Metric, list[Floats]] = {}  # for each repeat, groups by blocks
        self.row_metrics = [m for m in job.metrics if isinstance(m, RowMetric)]
        self.column_metrics = [m for m in job.metrics if not isinstance(m, RowMetric)]
        size = len(groups), shuffle.n_repeats
        self.segments = {m: SegmentTally(job, m, *size) for m in job.metrics if job.segments}
        self.own: dict[Method, Array] = {}
        self.columns: dict[Method, Array] = {}  # groups by lanes by rows by outputs

    def run(self, n_lanes: int) -> list[Drops]:
        job = self.job
        weighted = [m.target for m in self.credits if m.target.weights is not None]
        donated = np.zeros(self.n_rows)
        for repeats, donors in self.shuffle.batches(n_lanes):
            spans = (slice(0, size) for size in (self.n_rows, self.n_groups, len(donors)))
            whole = Tile(self.group_of, donors, *spans)
            self._score_rows(whole, repeats)
            for column_metric in self.column_metrics:
                self._score_columns(column_metric, whole, repeats)
                if job.jackknifes and isinstance(column_metric, Delegated):
                    self._leave_out(column_metric, whole, repeats)
            for metric, tally in self.segments.items():
                tally.add_donors(whole, repeats)
                if metric in self.column_metrics:
                    tally.add_columns(self.own[metric.method], self.columns[metric.method], repeats)
            self.columns.clear()
            for lane in donors if weighted else ():
                donated[lane] += weighted[0].shares / self.shuffle.n_repeats
        return [self._drops(metric, donated) for metric in job.metrics]

    def _drops(self, metric: Metric, donated: Floats) -> Drops:
        credits, n_repeats, totals = None, self.shuffle.n_repeats, self.totals[metric]
        if (by_row := self.credits.pop(metric, None)) is not None:
            by_row /= n_repeats
            given = metric.target.shares if metric.target.weights is None else donated
            credits = Credits(by_row, given, self.squares[metric] / n_repeats, self.shuffle.strata)
        found = drops_of(self.job, metric, self.own[metric.method], totals, credits)
        if self.segments:
            found = replace(
                found, segments=self.segments.pop(metric).drops(self.own[metric.method])
            )
        if isinstance(metric, Delegated) and metric in self.by_block:
            influences = np.stack(self.by_block[metric], axis=1)
            return replace(found, variance=self._jackknife(metric).variance(influences, totals))
        return found

    def _jackknife(self, metric: Delegated) -> Jackknife:
        assert self.job.dependence is not None
        own = partial(_score_some, metric, self.own[metric.method])
        return Jackknife(own, self.job.dependence, self.shuffle.strata, self.n_rows)

    def _leave_out(self, metric: Delegated, whole: Tile, repeats: slice) -> None:
        jackknife, drops = self._jackknife(metric), self.totals[metric][:, repeats]
        for lane, donors in enumerate(whole.donors):
            jackknife.shuffle(donors)
            by_group = [
                jackknife.influences(partial(_score_some, metric, column), {"": drop})[""]
                for column, drop in zip(
                    self.columns[metric.method][:, lane], drops[:, lane], strict=True
                )
            ]
            self.by_block.setdefault(metric, []).append(np.array(by_group))
            self.job.advance(0)

    def _score_rows(self, whole: Tile, repeats: slice) -> None:
        job, kept = self.job, {metric.method for metric in self.column_metrics}

        def work(tile: Tile) -> tuple[Tile, Responses, list[Floats]]:
            responses = job.evaluator.respond(tile)
            losses = []
            for metric in self.row_metrics:
                own, shuffled = responses[metric.method]
                bounds = np.arange(len(own) + 1) * (shuffled.shape[1] * shuffled.shape[2])
                flat = shuffled.reshape(-1, shuffled.shape[3])
                excess = metric.excess(tile.rows, flat, bounds, own)
                losses.append(excess.reshape(tile.shape))
                if self.segments:
                    self.segments[metric].add_losses(tile, repeats, losses[-1])
            # What isn't needed is freed here, for this thread's next tile to reuse.
            responses |= {m: (responses[m][0], np.empty(0)) for m in responses.keys() - kept}
            return tile, responses, losses

        def consume(done: tuple[Tile, Responses, list[Floats]]) -> None:
            tile, responses, losses = done
            for metric, loss in zip(self.row_metrics, losses, strict=True):
                self._tally(metric, tile, loss, self.totals[metric][:, repeats])
            self._keep(whole, tile, responses)
            job.advance(prod(tile.shape) / (self.n_rows * self.shuffle.n_repeats))

        n_threads = 1 if job.evaluator.calls else thread_count(None)
        run_tasks(work, job.evaluator.tiles(whole), consume, n_threads)

    def _keep(self, whole: Tile, tile: Tile, responses: Responses) -> None:
        for method, (own, shuffled) in responses.items():
            if method not in self.own:
                self.own[method] = np.empty((self.n_rows, own.shape[1]), own.dtype)
            self.own[method][tile.rows] = own
            if any(metric.method == method for metric in self.column_metrics):
                if method not in self.columns:
                    shape = (self.n_groups, len(whole.donors), *self.own[method].shape)
                    self.columns[method] = np.empty(shape, own.dtype)
                place = tile.groups, tile.lanes, tile.rows
                self.columns[method][place] = shuffled.transpose(1, 2, 0, 3)

    def _score_columns(self, metric: Metric, whole: Tile, repeats: slice) -> None:
        own, columns = self.own[metric.method], self.columns[metric.method]
        own_influence = np.zeros(self.n_rows)
        baseline = metric.measure(own, own_influence)
        totals = self.totals[metric][:, repeats]

        def work(tile: Tile) -> tuple[Tile, Floats]:
            group, lanes = tile.groups.start, range(len(whole.donors))[tile.lanes]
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
                self._tally(metric, *done, unused)
            self.job.advance(0)

        unused = np.zeros_like(totals)
        tiles = whole.split(self.n_rows, 1, max(1, COLUMN_TASK_CELLS // self.n_rows))
        is_threaded = metric.has_influence and self.n_rows >= MIN_THREADED_ROWS
        run_tasks(work, tiles, consume, thread_count(None) if is_threaded else 1)

    def _tally(self, metric: Metric, tile: Tile, losses: Floats, totals: Floats) -> None:
        credits, donors = self.credits[metric][:, tile.groups], tile.donors
        if metric.groups is not None:  # no row has a part of its own in its group's score
            donors = np.broadcast_to(np.arange(self.n_rows, dtype=np.int32), donors.shape)
        sums = totals[tile.groups, tile.lanes], credits, metric.target.shares[tile.rows]
        _core.tally_losses(
            losses, tile.rows.start, donors, *sums, self.squares[metric][tile.groups]
        )


def _score_some(metric: Delegated, response: Array, rows: Indices) -> dict[str, float]:
    return {"": metric.score_rows(response[rows], metric.target.take(rows))}
