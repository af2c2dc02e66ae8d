"""The hot loops on NumPy arrays, for those who write their own loop around them.

Each checks its arguments once and then releases the GIL.
"""

import math
from typing import Any

import numpy as np

from featimp import _core
from featimp.arrays import Array, Indices
from featimp.errors import FeatureImportanceError, SplitIndexError
from featimp.inputs.vectors import as_target, as_weights
from featimp.trees.standalone import accumulate_mdi, grow_tree

__all__ = ["accumulate_mdi", "accuracy", "f1", "grow_tree", "neg_log_loss", "shuffle_column"]


def accuracy(y: Any, predicted: Any, sample_weight: Any = None) -> float:
    """The weighted share of rows whose predicted label is right."""
    truth, guesses = _label_pair(y, predicted)
    return _overlap(truth == guesses, None, sample_weight)


def f1(y: Any, predicted: Any, sample_weight: Any = None, *, positive: Any = 1) -> float:
    """The weighted F1 of the label `positive` against the rest; 0 where it never occurs."""
    truth, guesses = _label_pair(y, predicted)
    if (truth.dtype.kind in "US") != isinstance(positive, (str, bytes)) and truth.dtype != object:
        raise FeatureImportanceError(f"positive must be a label like those in y, got {positive!r}")
    return _overlap(truth == positive, (guesses == positive).view(np.uint8), sample_weight)


def neg_log_loss(y: Any, probabilities: Any, sample_weight: Any = None) -> float:
    """The weighted mean log probability of the true class, clipped as scikit-learn clips it.

    `probabilities` is P(y = 1), or has a column per class; `y` holds the classes 0, 1, ...
    """
    truth = _vector(y, "y")
    n_rows, response = len(truth), probabilities
    if not (_is_packed(response, n_rows) and response.dtype.char in "fd" and response.ndim < 3):
        response = as_target(probabilities, n_rows, "probabilities")
        if response.dtype.kind not in "biuf":
            raise FeatureImportanceError(f"probabilities must be numbers, got {response.dtype}")
        response = np.require(response, "f" if response.dtype.char == "f" else "d", ["C", "A"])
    response = response.reshape(n_rows, -1)
    classes = truth
    if not (_is_packed(truth, n_rows) and truth.dtype == np.int64):
        is_whole = truth.dtype.kind in "biuf" and (truth % 1 == 0).all() and truth.max() < 2**31
        classes = truth.astype(np.int64) if is_whole else np.full(n_rows, -1, np.int64)
    score = _core.mean_log_probability(classes, response, _weights(sample_weight, n_rows))
    if math.isnan(score):
        _reject_weights(sample_weight, n_rows)
        if not 0 <= response.min() <= response.max() <= 1 + 1e-6:
            raise FeatureImportanceError("probabilities must be numbers from 0 to 1, got others")
        last = max(2, response.shape[1]) - 1
        raise FeatureImportanceError(f"y must hold the classes 0 to {last}, got others")
    return score


def shuffle_column(X: Array, column: int, *, rows: Any = None, random_state: Any = None) -> None:
    """Shuffle one column of an array in place, among `rows` only if they are given.

    `random_state` is anything that `numpy.random.default_rng` takes, or a `RandomState`.
    """
    if not (isinstance(X, np.ndarray) and X.ndim == 2 and X.flags.writeable and X.flags.aligned):
        raise FeatureImportanceError(
            "X must be a writeable, aligned NumPy array of rows by columns"
        )
    if X.dtype.kind not in "biufmM" or X.itemsize > 8:
        raise FeatureImportanceError(f"X must hold numbers of up to 64 bits, got {X.dtype}")
    if not (isinstance(column, int | np.integer) and -X.shape[1] <= column < X.shape[1]):
        raise FeatureImportanceError(f"column must be one of X's {X.shape[1]}, got {column!r}")
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31, size=4, dtype=np.int64)
    _core.shuffle_words(
        np.asarray(X)[:, int(column)].view(f"u{X.itemsize}"),
        None if rows is None else _row_numbers(rows, len(X)),
        np.random.default_rng(random_state).bit_generator,
    )


def _row_numbers(rows: Any, n_rows: int) -> Indices:
    numbers = np.asarray(rows)
    if numbers.dtype == np.bool_ and numbers.shape == (n_rows,):
        return np.flatnonzero(numbers)
    if numbers.ndim != 1 or (
        numbers.size
        and not (numbers.dtype.kind in "iu" and 0 <= numbers.min() <= numbers.max() < n_rows)
    ):
        raise SplitIndexError(f"rows must be a mask, or integers from 0 to {n_rows - 1}")
    return np.require(numbers, np.int64, ["C", "A"])


def _vector(values: Any, name: str, length: int | None = None) -> Array:
    if length is None:
        if type(values) is np.ndarray and values.shape == (values.size or -1,):
            return values if values.dtype.kind in "biu" else as_target(values, len(values), name)
        length = len(values) if hasattr(values, "__len__") and np.ndim(values) else 0
    array = as_target(values, length, name)
    if array.size != len(array):
        raise FeatureImportanceError(f"{name} must be one column, got shape {array.shape}")
    return array.reshape(-1)


def _label_pair(y: Any, predicted: Any) -> tuple[Array, Array]:
    if (
        type(y) is type(predicted) is np.ndarray
        and y.shape == predicted.shape == (y.size or -1,)
        and y.dtype.kind in "biu"
        and predicted.dtype.kind in "biu"
    ):
        return y, predicted  # these can hold nothing wrong
    truth = _vector(y, "y")
    guesses = _vector(predicted, "predicted", len(truth))
    kinds = {truth.dtype.kind, guesses.dtype.kind}
    if kinds & set("US") and kinds & set("biuf"):
        raise FeatureImportanceError(
            f"predicted must hold labels like y's {truth.dtype}, got {guesses.dtype}"
        )
    return truth, guesses


def _overlap(marks: Array, others: Any, sample_weight: Any) -> float:
    score = _core.weighted_overlap(
        marks.view(np.uint8), others, _weights(sample_weight, len(marks))
    )
    if math.isnan(score):
        _reject_weights(sample_weight, len(marks))
    return score


def _is_packed(values: Any, length: int) -> bool:
    """Whether a kernel can read this as it is. A kernel checks the values themselves."""
    if type(values) is not np.ndarray or not (
        values.ndim and len(values) == length and values.size
    ):
        return False
    flags = values.flags
    return flags.c_contiguous and flags.aligned and values.dtype.isnative


def _weights(weights: Any, length: int) -> Any:
    if weights is None or (
        _is_packed(weights, length) and weights.ndim == 1 and weights.dtype.char == "d"
    ):
        return weights
    return as_weights(weights, length)


def _reject_weights(weights: Any, length: int) -> None:
    checked = as_weights(weights, length)
    if checked is not None and math.isinf(sum(checked.tolist())):
        raise FeatureImportanceError("sample_weight must have a finite sum, got infinity")
