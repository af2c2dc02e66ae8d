"""Arguments with one entry per row: targets, weights and labels."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from featimp.arrays import Array, Floats, Indices
from featimp.errors import EmptyInputError, FeatureImportanceError, LengthMismatchError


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
    values = _one_dimensional(_per_row(weights, name, n_rows), name)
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
    values = _one_dimensional(_per_row(labels, name, n_rows), name)
    try:
        return np.unique(values, return_inverse=True)[1].astype(np.int64, copy=False)
    except TypeError as error:
        raise FeatureImportanceError(f"{name} must hold labels of one type: {error}") from None


def _per_row(values: Any, name: str, n_rows: int) -> Array:
    array = values
    if not isinstance(values, np.ndarray):
        wrapped = nw.from_native(values, allow_series=True, eager_only=True, pass_through=True)
        array = wrapped.to_numpy() if isinstance(wrapped, nw.Series | nw.DataFrame) else values
    array = np.asarray(array)
    if array.ndim == 0:
        raise FeatureImportanceError(f"{name} must have one value per row of X, got {values!r}")
    if array.size == 0:
        raise EmptyInputError(f"{name} must have one value per row of X, got none")
    if len(array) != n_rows:
        raise LengthMismatchError(
            f"{name} must have one value per row of X ({n_rows}), got {len(array)}"
        )
    gaps = np.frompyfunc(_is_gap, 1, 1)(array) if array.dtype == object else array != array
    if gaps.any():
        raise FeatureImportanceError(
            f"{name} must have no missing values, got NaN in row {np.nonzero(gaps)[0][0]}"
        )
    return array


def _is_gap(value: Any) -> bool:
    # pandas.NA compares to itself as neither true nor false.
    same = value == value
    return value is None or not isinstance(same, bool | np.bool_) or not same


def _one_dimensional(values: Array, name: str) -> Array:
    if values.size != len(values):
        raise FeatureImportanceError(f"{name} must be one column, got shape {values.shape}")
    return values.reshape(-1)
