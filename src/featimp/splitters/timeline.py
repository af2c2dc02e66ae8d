"""Rows in time order: contiguous folds, and the training rows that the test folds leave."""

import math
from collections.abc import Sequence
from datetime import timedelta
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from featimp.arrays import Array, Indices
from featimp.errors import FeatureImportanceError
from featimp.splitters.spans import as_duration, read_spans

Embargo: TypeAlias = float | timedelta | np.timedelta64


class Timeline:
    """One sort, after which each split costs a few passes over the rows."""

    def __init__(self, start: Any, end: Any, embargo: Embargo, n_folds: int) -> None:
        spans = read_spans(start, end)
        self.n_rows = len(spans.start)
        self.order = np.argsort(spans.start, kind="stable")
        self.start, self.end = spans.start[self.order], spans.end[self.order]
        self.edges = _fold_edges(self.start, n_folds)
        self.embargo_rows = self.embargo_ticks = 0
        if isinstance(embargo, timedelta | np.timedelta64):
            self.embargo_ticks = _embargo_ticks(as_duration(embargo), spans.tick)
        else:
            self.embargo_rows = _embargo_rows(embargo, self.n_rows)

    def fold_of_row(self) -> Indices:
        folds = np.empty(self.n_rows, dtype=np.int64)
        folds[self.order] = np.repeat(np.arange(len(self.edges) - 1), np.diff(self.edges))
        return folds

    def split(self, test_folds: Sequence[int], *, past_only: bool) -> tuple[Indices, Indices]:
        """Training and test rows, each in the caller's row order."""
        train = np.ones(self.n_rows, dtype=bool)
        test = np.zeros(self.n_rows, dtype=bool)
        for first, stop in self._blocks(test_folds):
            test[first:stop] = True
            train[:first] &= self.end[:first] < self.start[first]
            train[first : self.n_rows if past_only else self._resume(first, stop)] = False
        return self._rows(train), self._rows(test)

    def _blocks(self, folds: Sequence[int]) -> list[tuple[int, int]]:
        """Each run of adjacent folds, as a range of positions."""
        firsts = [self.edges[fold] for fold in folds if fold - 1 not in folds]
        stops = [self.edges[fold + 1] for fold in folds if fold + 1 not in folds]
        return list(zip(firsts, stops, strict=True))

    def _resume(self, first: int, stop: int) -> int:
        """The first position that is clear of a block's window and of the embargo after it."""
        # As Python numbers, which can't overflow.
        horizon = self.end[first:stop].max().item() + self.embargo_ticks
        clear = self._after(min(horizon, self.start[-1].item()))
        # Rows that share a start go together, or the result would depend on their order.
        return self._after(self.start[min(clear + self.embargo_rows, self.n_rows) - 1])

    def _after(self, time: Any) -> int:
        return int(np.searchsorted(self.start, time, side="right"))

    def _rows(self, chosen: NDArray[np.bool_]) -> Indices:
        by_row = np.empty_like(chosen)
        by_row[self.order] = chosen
        return np.flatnonzero(by_row)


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
