"""The drops in score under the same shuffles, for each of some segments of the rows."""

from dataclasses import replace

import numpy as np

from featimp import _core
from featimp.arrays import Array, Floats, Indices
from featimp.reducers.errors import Variance, sampling_variance
from featimp.reducers.reducer import Drops, Job
from featimp.replacements.tiles import Tile
from featimp.scoring.metrics import Metric, RowMetric

FEWEST_UNITS = 3  # of rows, clusters or spans of time, for a segment to have an interval
KEPT_SEGMENTS = 8


class SegmentTally:
    """Keeps each row's losses. A segment's rows receive values from the rows of every segment."""

    def __init__(self, job: Job, metric: Metric, n_groups: int, n_repeats: int) -> None:
        self._job, self._metric, self._shares = job, metric, metric.target.shares
        self._losses = np.zeros((len(self._shares), n_groups, n_repeats))
        self._donors = np.empty((n_repeats, len(self._shares)), np.int32)
        self._values = np.empty((len(job.segments), n_groups, n_repeats))
        self._weights = np.array([self._shares[rows].sum() for rows in job.segments])

    def add_donors(self, whole: Tile, repeats: slice) -> None:
        self._donors[repeats] = whole.donors

    def add_losses(self, tile: Tile, repeats: slice, losses: Floats) -> None:
        self._losses[tile.rows, tile.groups, repeats][:, :, tile.lanes] = losses

    def add_columns(self, own: Array, columns: Array, repeats: slice) -> None:
        """For a score that isn't a mean over rows. `columns` are groups by lanes of responses."""
        metrics = self._job.by_segment[self._metric]
        for segment, (rows, metric) in enumerate(zip(self._job.segments, metrics, strict=True)):
            before, after = np.zeros((2, len(rows)))
            baseline = metric.measure(own[rows], before)
            for group, lane in np.ndindex(columns.shape[:2]):
                score = metric.measure(columns[group, lane, rows], after)
                self._values[segment, group, repeats.start + lane] = baseline - score
                self._losses[rows, group, repeats.start + lane] = before - after
            self._job.advance(0)

    def drops(self, own: Array) -> tuple[Drops, ...]:
        metric, segments, weights = self._metric, self._job.segments, self._weights
        if isinstance(metric, RowMetric):
            losses = metric.losses(own)
            baselines = metric.best - np.array([losses[rows].sum() for rows in segments]) / weights
        else:
            pairs = zip(self._job.by_segment[metric], segments, strict=True)
            baselines = np.array([each.score(own[rows]) for each, rows in pairs])
        if not metric.has_influence:
            return tuple(map(Drops, baselines.tolist(), self._values))
        kept, mean, mean_pairs, pooled = [], np.zeros(self._losses.shape[:2]), 0.0, 0.0
        for segment, weight in enumerate(weights):
            credits, own_pairs, received = found = self._credits(segment)
            kept += [found] * (len(segments) <= KEPT_SEGMENTS)
            if np.isfinite(baselines[segment]):
                mean += weight * credits
                mean_pairs, pooled = (
                    mean_pairs + weight**2 * own_pairs,
                    pooled + weight**2 * received,
                )
        results = []
        for segment, (rows, weight) in enumerate(zip(segments, weights, strict=True)):
            credits, own_pairs, _ = kept[segment] if kept else self._credits(segment)
            apart = self._variance(rows, credits - mean, own_pairs * (1 - 2 * weight) + mean_pairs)
            # A segment that drew no large loss has too low a mean and a variance at once.
            alike = pooled * np.sum(self._shares[rows] ** 2) / np.sum(self._shares**2) / weight**2
            apart = replace(apart, value=np.maximum(apart.value, alike * (1 - weight)))
            drop = self._values[segment].mean(axis=1)
            if isinstance(metric, RowMetric):
                credits = credits - np.outer(metric.denominator_shares - self._shares, drop)
            variance = self._variance(rows, credits, own_pairs)
            results.append(
                Drops(baselines[segment], self._values[segment], variance, departure=apart)
            )
        return tuple(results)

    def _credits(self, segment: int) -> tuple[Floats, Floats, Floats]:
        """Each row's influence on the segment's means; the pairs' own variances; and the variance
        that the receivers alone would give."""
        rows, (n_rows, n_groups, n_repeats) = self._job.segments[segment], self._losses.shape
        shares, donors = self._shares[rows] / self._weights[segment], self._donors[:, rows]
        both, totals = np.zeros((len(rows) + n_rows, n_groups)), np.zeros((n_groups, n_repeats))
        squares = np.zeros((n_groups, 2))
        _core.tally_losses(self._losses[rows], 0, donors + len(rows), totals, both, shares, squares)
        scale, drop = 1.0, np.zeros(n_groups)  # other scores' influences are centred already
        if isinstance(self._metric, RowMetric):
            scale = 1 / self._weights[segment]
            self._values[segment], drop = totals * scale, totals.mean(axis=1) * scale
        given = np.bincount(donors.ravel(), np.tile(shares, n_repeats), n_rows) / n_repeats
        both *= scale / n_repeats
        both -= np.outer(np.append(shares, given), drop)
        received, credits = both[: len(rows)], both[len(rows) :]
        pairs = squares[:, 0] * scale**2 - 2 * drop * squares[:, 1] * scale
        pairs = np.maximum(pairs / n_repeats + drop**2 * (shares @ shares), 0) / n_repeats
        if self._metric.groups is not None:  # no row has a part of its own in its group's score
            credits[:] = pairs[:] = 0
        credits[rows] += received
        return credits, pairs, _core.column_moments(received)[1]

    def _variance(self, rows: Indices, credits: Floats, pairs: Floats) -> Variance:
        dependence = self._job.dependence
        assert dependence is not None
        found = sampling_variance(credits, self._shares, dependence, self._metric.groups, pairs)
        rows = rows[self._shares[rows] > 0]
        units = [len(np.unique(g.labels[rows] // max(1, g.span))) for g in dependence.groupings]
        if (count := min([len(rows), *units])) < FEWEST_UNITS:
            return found.times(np.nan)
        return Variance(found.value * count / (count - 1), np.minimum(found.freedom, count - 1))
