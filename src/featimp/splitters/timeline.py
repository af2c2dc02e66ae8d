"""Rows in time order: contiguous folds, and the training rows that the test folds leave."""

import math
from collections.abc import Sequence
from datetime import timedelta
from functools import reduce
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from featimp.arrays import Array, Indices
from featimp.errors import FeatureImportanceError
from featimp.splitters.spans import as_duration, read_spans

Embargo: TypeAlias = float | timedelta | np.timedelta64


class Timeline:
    """One sort, after which each split costs a few passes over the rows."""

    def __init__(self, start: Any, end: Any, embargo: Embargo, n_folds: int) -> None:
        spans = read_spans(start, end)
        self.n_rows = len(spans.start)
        common = np.result_type(spans.start, spans.end)
        self.start, self.end = spans.start.astype(common), spans.end.astype(common)
        self.sorted_starts = np.sort(self.start)
        self.edges = _fold_edges(self.sorted_starts, n_folds)
        self.embargo_rows = self.embargo_ticks = 0
        if isinstance(embargo, timedelta | np.timedelta64):
            self.embargo_ticks = _embargo_ticks(as_duration(embargo), spans.tick)
        else:
            self.embargo_rows = _embargo_rows(embargo, self.n_rows)

    def fold_of_row(self) -> Indices:
        return np.searchsorted(self.sorted_starts[self.edges[1:-1]], self.start, side="right")

    def split(self, test_folds: Sequence[int], *, past_only: bool) -> tuple[Indices, Indices]:
        """Training and test rows, each in the caller's row order."""
        trains, tests = [], []
        for first, stop in self._blocks(test_folds):
            opening, closing = self.sorted_starts[first], self.sorted_starts[stop - 1]
            test = ((self.start >= opening) & (self.start <= closing)).nonzero()[0]
            train = self.end < opening
            if not past_only:
                train |= self.start > self._last_barred(self.end[test].max().item())
            trains.append(train)
            tests.append(test)
        test = tests[0] if len(tests) == 1 else np.sort(np.concatenate(tests))
        return reduce(np.logical_and, trains).nonzero()[0], test

    def _blocks(self, folds: Sequence[int]) -> list[tuple[int, int]]:
        """Each run of adjacent folds, as a range of positions in time order."""
        firsts = [self.edges[fold] for fold in folds if fold - 1 not in folds]
        stops = [self.edges[fold + 1] for fold in folds if fold + 1 not in folds]
        return list(zip(firsts, stops, strict=True))

    def _last_barred(self, window_end: float) -> Any:
        """The latest start that is within a window or the embargo after it."""
        starts = self.sorted_starts
        horizon = min(window_end + self.embargo_ticks, starts.item(-1))  # Python's can't overflow
        clear = int(starts.searchsorted(starts.dtype.type(horizon), "right"))
        return starts[min(clear + self.embargo_rows, self.n_rows) - 1]


def _fold_edges(start: Array, n_folds: int) -> Indices:
    """The edges of equal folds, each moved to the nearest place where the start changes."""
    n_rows = len(start)
    changes = np.concatenate([[0], np.flatnonzero(start[1:] != start[:-1]) + 1, [n_rows]])
    n_starts = len(changes) - 1
    if n_starts < n_folds:
        raise FeatureImportanceError(
            f"start must have a distinct value for each of the {n_folds} folds, got {n_starts}: "
            "lower n_splits"
        )
    folds = np.arange(n_folds + 1)
    wanted = folds * (n_rows // n_folds) + np.minimum(folds, n_rows % n_folds)
    nearest = np.searchsorted((changes[:-1] + changes[1:]) / 2, wanted, side="right")
    # Push edges apart, so that a start with very many rows leaves no fold empty.
    slack = np.minimum(np.maximum.accumulate(nearest - folds), n_starts - n_folds)
    return np.asarray(changes[slack + folds])


def _embargo_rows(embargo: Any, n_rows: int) -> int:
    share = float(embargo) if isinstance(embargo, Real) else math.nan
    if not 0 <= share < 1:
        raise FeatureImportanceError(
            f"embargo must be a share of the rows in [0, 1), or a timedelta, got {embargo!r}"
        )
    # In floating point 0.07 * 100 is a little over 7.
    rounding = float(np.spacing(embargo)) if isinstance(embargo, np.floating) else math.ulp(share)
    return max(0, math.ceil((share - 2 * rounding) * n_rows))


def _embargo_ticks(embargo: np.timedelta64, tick: np.dtype[Any] | None) -> int:
    if tick is None:
        raise FeatureImportanceError(
            f"embargo must be a share of the rows when start and end are numbers, got {embargo!r}"
        )
    has_length = np.datetime_data(embargo.dtype)[0] not in ("Y", "M", "generic")
    if not has_length or np.isnat(embargo) or embargo.astype(np.int64) < 0:
        raise FeatureImportanceError(
            f"embargo must be a fixed length of time that isn't negative, got {embargo!r}"
        )
    return int(embargo.astype(tick).astype(np.int64))
