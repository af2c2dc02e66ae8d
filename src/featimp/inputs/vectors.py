"""Arguments with one entry per row: targets, weights and labels."""

from numbers import Integral
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from featimp.arrays import Array, Floats, Indices
from featimp.errors import (
    EmptyInputError,
    FeatureImportanceError,
    LengthMismatchError,
    SplitIndexError,
)


def as_target(y: Any, n_rows: int, name: str = "y") -> Array:
    """One entry or one row of outputs per row of X, with no gaps."""
    if y is None:
        raise FeatureImportanceError(f"{name} must have one value per row of X, got None")
    target = _per_row(y, name, n_rows)
    if target.ndim > 2:
        raise FeatureImportanceError(f"{name} must have one or two dimensions, got {target.shape}")
    if target.dtype.kind == "f" and np.isinf(target).any():
        raise FeatureImportanceError(f"{name} must be finite, got infinity")
    return target


def as_weights(weights: Any, n_rows: int, name: str = "sample_weight") -> Floats | None:
    """Finite weights that are not negative and not all zero."""
    if weights is None:
        return None
    values = one_column(_per_row(weights, name, n_rows), name)
    try:
        values = np.require(values, np.float64, ["C", "A"])
    except (TypeError, ValueError) as error:
        raise FeatureImportanceError(f"{name} must hold numbers: {error}") from None
    bad = np.flatnonzero((values < 0) | np.isinf(values))
    if bad.size:
        raise FeatureImportanceError(
            f"{name} must be finite and not negative, got {values[bad[0]]} in row {bad[0]}"
        )
    if not values.any():
        raise FeatureImportanceError(f"{name} must have a positive entry, got all zero weights")
    return values


def as_codes(labels: Any, n_rows: int, name: str) -> Indices | None:
    """Labels of any kind as the numbers 0, 1, ..."""
    if labels is None:
        return None
    values = one_column(_per_row(labels, name, n_rows), name)
    return distinct_labels(values, name)[1]


def as_rows(rows: Any, n_rows: int, name: str) -> Indices:
    """Positions of rows, from positions or a mask."""
    given = np.asarray(unmasked(rows))
    if given.dtype == np.bool_ and given.shape == (n_rows,):
        return np.flatnonzero(given)
    expected = f"{name} must be a mask, or integers from 0 to {n_rows - 1}"
    if given.ndim != 1 or (given.size and given.dtype.kind not in "iu"):
        raise SplitIndexError(f"{expected}, got {given.dtype} of shape {given.shape}")
    if given.size and not 0 <= given.min() <= given.max() < n_rows:
        raise SplitIndexError(f"{expected}, got {given[(given < 0) | (given >= n_rows)][0]}")
    return np.require(given, np.int64, ["C", "A"])


def as_outputs(y: Array) -> Floats:
    """A regression target, as rows by outputs. It may share the caller's memory."""
    if y.dtype.kind in "cmM":
        raise FeatureImportanceError(f"y must hold real numbers, got {y.dtype}")
    try:
        return np.require(y.reshape(len(y), -1), np.float64, ["C", "A"])
    except (TypeError, ValueError) as error:
        raise FeatureImportanceError(f"y must hold numbers: {error}") from None


def distinct_labels(labels: Array, name: str) -> tuple[Array, Indices]:
    """The sorted distinct labels, and each label's position among them."""
    try:
        distinct = np.unique(labels)
    except TypeError as error:
        raise FeatureImportanceError(f"{name} must hold labels of one type: {error}") from None
    # Among a few labels, searching takes less time and memory than sorting every row's.
    is_few = len(distinct) <= 1_000
    positions = (
        distinct.searchsorted(labels) if is_few else np.unique(labels, return_inverse=True)[1]
    )
    return distinct, positions.astype(np.int64, copy=False)


def locate_labels(labels: Array, classes: Array, source: str) -> Indices:
    """Each label's position in `classes`, which needn't be sorted."""
    order = np.argsort(classes)
    try:
        positions = order[np.searchsorted(classes, labels, sorter=order).clip(max=len(classes) - 1)]
        unknown = labels[classes[positions] != labels]
    except TypeError:
        unknown = labels
    if unknown.size:
        raise FeatureImportanceError(
            f"{source} must give one of the classes {classes.tolist()}, got {unknown.flat[0]!r}"
        )
    return np.asarray(positions, np.int64)


def _per_row(values: Any, name: str, n_rows: int) -> Array:
    array = values
    if not isinstance(values, np.ndarray):
        wrapped = nw.from_native(values, allow_series=True, eager_only=True, pass_through=True)
        array = wrapped.to_numpy() if isinstance(wrapped, nw.Series | nw.DataFrame) else values
    array = np.asarray(unmasked(array))
    if array.ndim == 0:
        raise FeatureImportanceError(f"{name} must have one value per row of X, got {values!r}")
    if array.size == 0:
        raise EmptyInputError(f"{name} must have one value per row of X, got none")
    if len(array) != n_rows:
        raise LengthMismatchError(
            f"{name} must have one value per row of X ({n_rows}), got {len(array)}"
        )
    gaps = np.frompyfunc(is_gap, 1, 1)(array) if array.dtype == object else array != array
    if gaps.any():
        raise FeatureImportanceError(
            f"{name} must have no missing values, got NaN in row {np.nonzero(gaps)[0][0]}"
        )
    return array


def unmasked(values: Any) -> Any:
    """A masked array as a plain one, with a gap of its own type in each masked cell."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    mask, kind = values.recordmask, values.dtype.kind
    if not mask.any():
        return values.data
    if kind in "mM":
        return np.where(mask, np.array("NaT", values.dtype), values.data)
    dtype = np.result_type(values.dtype, np.float32) if kind in "biufc" else object
    return np.where(mask, np.nan, values.data.astype(dtype))


def is_count(value: Any, least: float = 1) -> bool:
    """Whether it is an integer of at least `least`. True is a flag, and no count."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def is_gap(value: Any) -> bool:
    # pandas.NA compares to itself as neither true nor false.
    same = value == value
    return value is None or not isinstance(same, bool | np.bool_) or not same


def one_column(values: Array, name: str) -> Array:
    if values.size != len(values):
        raise FeatureImportanceError(f"{name} must be one column, got shape {values.shape}")
    return values.reshape(-1)
