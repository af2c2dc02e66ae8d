"""Label spans, given as numbers or datetimes, as two comparable arrays."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from featimp.arrays import Array
from featimp.errors import EmptyInputError, FeatureImportanceError, LengthMismatchError
from featimp.inputs import times as clock
from featimp.inputs.vectors import unmasked

NUMBERS = "numbers"
DURATIONS = "durations"
NAIVE = "datetimes without a time zone"
AWARE = "datetimes with a time zone"


class Spans(NamedTuple):
    start: Array
    end: Array
    tick: np.dtype[Any] | None  # the duration that 1 stands for; None for plain numbers


def read_spans(start: Any, end: Any) -> Spans:
    """Check the spans, and count datetimes in whole ticks of their finest unit."""
    starts, start_kind = _read_times(start, "start")
    ends, end_kind = _read_times(end, "end")
    if len(starts) != len(ends):
        raise LengthMismatchError(
            f"end must have one value per start ({len(starts)}), got {len(ends)}"
        )
    if start_kind != end_kind:
        raise FeatureImportanceError(f"end must hold {start_kind}, as start does, got {end_kind}")
    spans = Spans(starts, ends, None) if start_kind == NUMBERS else _in_ticks(starts, ends)
    backwards = (spans.end < spans.start).nonzero()[0]
    if backwards.size:
        row = backwards[0]
        raise FeatureImportanceError(
            f"end must not come before start, got {ends[row]} before {starts[row]} in row {row}"
        )
    return spans


def _in_ticks(starts: Array, ends: Array) -> Spans:
    # Months and years differ in length, so a tick is a day at most.
    common = np.result_type(starts, ends, np.dtype(f"{starts.dtype.kind}8[D]"))
    for name, times in (("start", starts), ("end", ends)):
        # The limit in these times' own unit, since converting past it wraps round or raises.
        limit = np.array(2**63 - 2**50).view(common).astype(times.dtype).astype(np.int64)
        overflows = np.flatnonzero(
            (np.abs(times.astype(np.int64)) > limit) & (times.dtype != common)
        )
        if overflows.size:
            row = overflows[0]
            raise FeatureImportanceError(
                f"{name} must fit in {common}, got {times[row]} in row {row}"
            )
    return Spans(
        starts.astype(common).view(np.int64),
        ends.astype(common).view(np.int64),
        np.dtype(common.str.replace("M8", "m8")),
    )


def _read_times(values: Any, name: str) -> tuple[Array, str]:
    """The values, in UTC if they have a time zone, and the kind of thing they are."""
    has_zone = False
    if not isinstance(values, np.ndarray):
        values, has_zone = _from_series(values, name)
    times = np.asarray(unmasked(values))
    if times.ndim != 1:
        raise FeatureImportanceError(
            f"{name} must have one number or datetime per row, got shape {times.shape}"
        )
    if times.size == 0:
        raise EmptyInputError(f"{name} must have one number or datetime per row, got none")
    if times.dtype == object:
        times, has_zone = _from_objects(times, name)
    if times.dtype.kind not in "iufmM":
        raise FeatureImportanceError(
            f"{name} must hold numbers or datetimes, got {times[0].item()!r} in row 0"
        )
    _check_no_gaps(np.isnan(times), name)
    kinds = {"M": AWARE if has_zone else NAIVE, "m": DURATIONS}
    return times, kinds.get(times.dtype.kind, NUMBERS)


def _from_series(values: Any, name: str) -> tuple[Any, bool]:
    """A series or an index as an array, and whether it had a time zone. All else is unchanged."""
    column = values.to_series() if nw.dependencies.is_pandas_index(values) else values
    series = nw.from_native(column, allow_series=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return values, False
    _check_no_gaps(series.is_null().to_numpy(), name)
    if getattr(series.dtype, "time_zone", None) is None:
        return series.to_numpy(), False
    return series.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy(), True


def _from_objects(objects: Array, name: str) -> tuple[Array, bool]:
    _check_no_gaps(np.array([value is None for value in objects]), name)
    scalars, kinds = zip(*map(_scalar, objects), strict=True)
    for row, kind in enumerate(kinds):
        if kind is None or kind != kinds[0]:
            raise FeatureImportanceError(
                f"{name} must hold {kinds[0] or 'numbers or datetimes'} throughout, "
                f"got {objects[row]!r} in row {row}"
            )
    return np.array(scalars), kinds[0] == AWARE


def _scalar(value: Any) -> tuple[Any, str | None]:
    if isinstance(value, clock.DURATIONS):
        return clock.as_time(value), DURATIONS
    if isinstance(value, clock.MOMENTS):
        return clock.as_time(value), AWARE if clock.has_zone(value) else NAIVE
    return value, NUMBERS if isinstance(value, int | float | np.integer | np.floating) else None


def _check_no_gaps(gaps: Array, name: str) -> None:
    if np.count_nonzero(gaps):
        raise FeatureImportanceError(
            f"{name} must have no missing values, got one in row {gaps.argmax()}: "
            "drop the rows whose label span isn't known"
        )
