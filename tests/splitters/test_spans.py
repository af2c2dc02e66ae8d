from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from featimp import FeatureImportanceError, PurgedKFold

STEPS = np.random.default_rng(0).permutation(40)


def days(steps):
    return np.datetime64("2021-03-01") + np.asarray(steps).astype("m8[D]")


def hours(steps):
    """Across the night when New York's clocks go back, so that local times repeat."""
    return pd.to_datetime("2021-11-06 12:00", utc=True) + pd.to_timedelta(steps, "h")


def new_york(steps):
    return hours(steps).tz_convert("America/New_York")


FORMS = {
    "list": lambda steps: steps.tolist(),
    "unsigned": lambda steps: steps.astype(np.uint8),
    "beyond float precision": lambda steps: steps + 2**60,
    "nullable": lambda steps: pd.Series(steps, index=STEPS, dtype="Int64"),
    "days": days,
    "months": lambda steps: np.datetime64("2021-03") + steps.astype("m8[M]"),
    "durations": lambda steps: pd.to_timedelta(steps, "s"),
    "dates": lambda steps: days(steps).tolist(),
    "index": new_york,
    "pandas": lambda steps: pd.Series(new_york(steps)),
    "pandas array": lambda steps: new_york(steps).array,
    "pandas on arrow": lambda steps: pd.Series(days(steps).tolist(), dtype="date32[pyarrow]"),
    "datetimes": lambda steps: list(new_york(steps).to_pydatetime()),
    "nanoseconds": lambda steps: list(pd.to_datetime(steps, unit="ns")),
    "polars": lambda steps: pl.Series(pd.Series(new_york(steps))),
    "polars dates": lambda steps: pl.Series(days(steps)),
    "arrow": lambda steps: pa.chunked_array([pa.array(new_york(steps))]),
}


def trains(start, end, embargo=0.05):
    cv = PurgedKFold(5, start=start, end=end, embargo=embargo)
    return [train.tolist() for train, _ in cv.split()]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_time_gives_the_same_splits(form):
    assert trains(form(STEPS), form(STEPS + 3)) == trains(STEPS, STEPS + 3)


def test_zones_and_units_may_differ():
    expected = trains(STEPS, STEPS + 3)
    assert trains(new_york(STEPS), hours(STEPS + 3).tz_convert("Asia/Tokyo")) == expected
    assert trains(days(STEPS), days(STEPS + 3).astype("M8[ns]")) == expected
    assert trains(STEPS, STEPS + 3.5) == expected


@pytest.mark.parametrize(
    "embargo", [timedelta(days=2), pd.Timedelta(hours=71), np.timedelta64(2, "D")]
)
@pytest.mark.parametrize("unit", ["D", "ns"])
def test_an_embargo_in_time(embargo, unit):
    start, end = (days(steps).astype(f"M8[{unit}]") for steps in (STEPS, STEPS + 3))
    assert trains(start, end, embargo) == trains(STEPS, STEPS + 3, 2 / 40)


@pytest.mark.parametrize("embargo", [timedelta(-1), np.timedelta64(1, "M"), np.timedelta64("NaT")])
def test_an_embargo_needs_a_length(embargo):
    with pytest.raises(FeatureImportanceError, match="fixed length"):
        trains(days(STEPS), days(STEPS), embargo)


DAY = date(2021, 1, 1)


@pytest.mark.parametrize(
    ("start", "end", "message"),
    [
        ([0, 1], [1, np.nan], "end must have no missing.*row 1"),
        ([0, 1], [1, None], "end must have no missing.*row 1"),
        ([0, 1], pl.Series([1, None]), "end must have no missing.*row 1"),
        ([DAY, DAY], pd.to_datetime([DAY, None]), "end must have no missing.*row 1"),
        ([pd.NaT, DAY], [DAY, DAY], "start must have no missing.*row 0"),
        ([0, 5], [1, 4], "4 before 5 in row 1"),
        ([0, 1], [1], r"one value per start \(2\), got 1"),
        ([], [], "got none"),
        (None, None, "start must have one number or datetime per row"),
        ([0, 1], [DAY, DAY], "end must hold numbers, as start does"),
        ([DAY, DAY], hours([0, 1]), "without a time zone, as start does"),
        ([DAY, datetime(2021, 1, 2, tzinfo=UTC)], [DAY, DAY], "throughout.*row 1"),
        (["2021", "2022"], [1, 2], "numbers or datetimes.*'2021'"),
        (pd.Series(["2021", "2022"]), [1, 2], "numbers or datetimes.*'2021'"),
        (np.array([0, 1], "M8[ns]"), [DAY, date.max], "end must fit.*row 1"),
    ],
)
def test_errors_name_the_cause(start, end, message):
    with pytest.raises(FeatureImportanceError, match=message):
        PurgedKFold(2, start=start, end=end)
