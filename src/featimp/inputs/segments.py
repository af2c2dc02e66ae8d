"""The `by=` argument: labels of any type, with gaps, as segments of the rows."""

import datetime
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from featimp.arrays import Array, Indices
from featimp.errors import FeatureImportanceError, LengthMismatchError
from featimp.inputs.table import cells_of
from featimp.inputs.vectors import distinct_labels, is_gap, one_column, unmasked

MAX_SEGMENTS = 1_000
MISSING = "missing"


@dataclass(frozen=True)
class Segmentation:
    labels: list[Any]
    rows: list[Indices]
    are_periods: bool


def as_segments(by: Any, is_weighted: Array) -> Segmentation:
    """Rows without a label are the last segment. One without any weight is left out."""
    series = nw.from_native(by, allow_series=True, pass_through=True)
    is_foreign = isinstance(series, nw.Series) and not series.implementation.is_pandas()
    cells = cells_of(series) if is_foreign else np.asarray(unmasked(by))
    if isinstance(by, list | tuple) and cells.dtype.kind in "US":
        cells = np.array(by, object)  # NumPy would spell out a gap beside text
    if cells.shape[:1] != is_weighted.shape:
        given = f"shape {cells.shape}" if cells.ndim else repr(by)
        raise LengthMismatchError(
            "by must be a column's name, 'class', 'output' or a label for each of the "
            f"{len(is_weighted)} rows, got {given}"
        )
    cells = one_column(cells, "by")
    gaps = (
        np.frompyfunc(is_gap, 1, 1)(cells).astype(bool) if cells.dtype == object else cells != cells
    )
    distinct, codes = distinct_labels(cells[~gaps], "by")
    if len(distinct) > MAX_SEGMENTS:
        raise FeatureImportanceError(
            f"by may have {MAX_SEGMENTS:,} distinct labels at most, got {len(distinct):,}: "
            "put them in bands, such as months or deciles"
        )
    labels = [_plain(label) for label in distinct]
    every = np.full(len(cells), len(labels))
    every[~gaps] = codes
    are_periods = len(labels) > 1 and all(map(_is_period, labels))
    if getattr(getattr(by, "dtype", None), "ordered", False):
        order = np.argsort(by.dtype.categories.get_indexer(distinct))
        labels, every = [labels[at] for at in order], np.append(order.argsort(), len(order))[every]
    labels.append(f"({MISSING})" if MISSING in labels else MISSING)
    rows = np.split(
        every.argsort(kind="stable"), np.bincount(every, None, len(labels)).cumsum()[:-1]
    )
    kept = [at for at, some in enumerate(rows) if is_weighted[some].any()]
    return Segmentation([labels[at] for at in kept], [rows[at] for at in kept], are_periods)


def _plain(label: Any) -> Any:
    if isinstance(label, np.datetime64 | np.timedelta64):
        label = label.astype(f"{label.dtype.kind}8[us]").item()
    if (
        isinstance(label, datetime.datetime)
        and label.time() == datetime.time()
        and not label.tzinfo
    ):
        return label.date()
    label = label.item() if isinstance(label, np.generic) else label
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _is_period(label: Any) -> bool:
    is_year = isinstance(label, int) and 1800 <= label <= 2200
    return is_year or isinstance(label, datetime.date) or type(label).__name__ == "Period"
