"""Rows in time order: contiguous folds, and the training rows that the test folds leave."""

import math
from datetime import timedelta
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from featimp import _core
from featimp.arrays import Array
from featimp.errors import FeatureImportanceError
from featimp.inputs.times import as_time
from featimp.splitters.spans import read_spans

Embargo: TypeAlias = float | timedelta | np.timedelta64


class Timeline:
    """Checked spans and their folds. One sort, after which each split is one pass over the rows."""

    def __init__(self, start: Any, end: Any, embargo: Embargo, n_folds: int) -> None:
        spans = read_spans(start, end)
        rows = ticks = 0
        if isinstance(embargo, timedelta | np.timedelta64):
            ticks = _embargo_ticks(as_time(embargo), spans.tick)
        else:
            rows = _embargo_rows(embargo, len(spans.start))
        self._cut(spans.start, spans.end, n_folds, rows, ticks)

    def _cut(self, start: Array, end: Array, n_folds: int, rows: int, ticks: int) -> None:
        times = np.array([start, end])
        self._state = times[0], times[1], n_folds, rows, ticks
        self.starts, self.n_rows = times[0], len(start)
        self.folds = _core.PurgedFolds(
            _in_64_bits(times), min(n_folds, self.n_rows + 1), rows, ticks
        )
        if self.folds.n_starts < n_folds:
            raise FeatureImportanceError(
                f"start must have a distinct value for each of the {n_folds} folds, got "
                f"{self.folds.n_starts}: lower n_splits"
            )

    def __getstate__(self) -> tuple[Any, ...]:
        return self._state

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):  # as the first release stored it
            embargo = state["embargo_rows"], state["embargo_ticks"]
            state = state["start"], state["end"], len(state["edges"]) - 1, *embargo
        self._cut(*state)


def _in_64_bits(times: Array) -> Array:
    """Signed integers or floats, in the same order and at the same distances."""
    if times.dtype.kind == "f":
        return times.astype(np.float64, copy=False)
    return (times - 2**63 if times.dtype == np.uint64 else times).astype(np.int64, copy=False)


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
    ticks_per_unit = np.ones((), embargo.dtype) / np.ones((), tick)
    if float(embargo.astype(np.int64)) * ticks_per_unit >= 2**63:  # converting would wrap round
        return 2**63 - 1
    return int(embargo.astype(tick).astype(np.int64))
