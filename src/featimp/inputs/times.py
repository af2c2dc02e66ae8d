"""Dates, times and durations of Python, pandas and NumPy, as NumPy's."""

from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import numpy as np

DURATIONS = (timedelta, np.timedelta64)
MOMENTS = (date, np.datetime64)


def has_zone(value: Any) -> bool:
    return getattr(value, "tzinfo", None) is not None


def as_time(value: Any) -> Any:
    """A datetime64, in UTC if it has a time zone, or a timedelta64."""
    if isinstance(value, time):
        value = datetime.combine(date(1970, 1, 1), value)
    if has_zone(value):
        value = value.astimezone(UTC).replace(tzinfo=None)
    if hasattr(value, "to_numpy"):  # pandas has nanoseconds, which NumPy's conversion would drop
        return value.to_numpy()
    return np.timedelta64(value) if isinstance(value, DURATIONS) else np.datetime64(value)
