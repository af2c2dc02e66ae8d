"""The hot loops on NumPy arrays, for those who write their own loop around them.

Each checks its arguments once and then releases the GIL.
"""

from typing import Any

import numpy as np

from featimp import _core
from featimp.arrays import Array, Indices
from featimp.errors import FeatureImportanceError, SplitIndexError
from featimp.inputs.vectors import as_target, as_weights
from featimp.scoring.metrics import RowMetric
from featimp.scoring.target import Target
from featimp.trees.standalone import accumulate_mdi, grow_tree

__all__ = ["accumulate_mdi", "accuracy", "f1", "grow_tree", "neg_log_loss", "shuffle_column"]


def accuracy(y: Any, predicted: Any, sample_weight: Any = None) -> float:
    """The weighted share of rows whose predicted label is right."""
    truth, guesses = _label_pair(y, predicted)
    return _core.weighted_share((truth == guesses).view(np.uint8), _weights(sample_weight, truth))


def f1(y: Any, predicted: Any, sample_weight: Any = None, *, positive: Any = 1) -> float:
    """The weighted F1 of the label `positive` against the rest; 0 where it never occurs."""
    truth, guesses = _label_pair(y, predicted)
    if (truth.dtype.kind in "US") != isinstance(positive, str | bytes) and truth.dtype != object:
        raise FeatureImportanceError(f"positive must be a label like those in y, got {positive!r}")
    is_true, is_guessed = truth == positive, guesses == positive
    weights = _weights(sample_weight, truth)
    both, either = (
        _core.weighted_share(marks.view(np.uint8), weights)
        for marks in (is_true & is_guessed, is_true | is_guessed)
    )
    return 2 * both / (both + either) if either else 0.0


def neg_log_loss(y: Any, probabilities: Any, sample_weight: Any = None) -> float:
    """The weighted mean log probability of the true class, clipped as scikit-learn clips it.

    `probabilities` is P(y = 1), or has a column per class; `y` holds the classes 0, 1, ...
    """
    truth = _vector(y, "y")
    response = as_target(probabilities, len(truth), "probabilities").reshape(len(truth), -1)
    if response.dtype.kind not in "biuf" or not 0 <= response.min() <= response.max() <= 1 + 1e-6:
        raise FeatureImportanceError("probabilities must be numbers from 0 to 1, got others")
    n_classes = max(2, response.shape[1])
    if truth.dtype.kind not in "biuf" or not (
        0 <= truth.min() <= truth.max() < n_classes
        and (truth.dtype.kind != "f" or (truth == truth.round()).all())
    ):
        raise FeatureImportanceError(f"y must hold the classes 0 to {n_classes - 1}, got others")
    if response.shape[1] == 2:  # the scorer would take one column as 1 minus the other
        response, truth = np.where(truth, response[:, 1], response[:, 0])[:, None], truth * 0 + 1
    target = Target(truth, truth, _weights(sample_weight, truth), len(truth))
    metric = RowMetric("predict_proba", target, _core.Loss.LOG_LOSS, target.numbers, 0)
    dtype = np.float32 if response.dtype == np.float32 else np.float64
    return metric.score(np.require(response, dtype, ["C", "A"]))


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
        length = len(values) if hasattr(values, "__len__") and np.ndim(values) else 0
    array = as_target(values, length, name)
    if array.size != len(array):
        raise FeatureImportanceError(f"{name} must be one column, got shape {array.shape}")
    return array.reshape(-1)


def _label_pair(y: Any, predicted: Any) -> tuple[Array, Array]:
    truth = _vector(y, "y")
    guesses = _vector(predicted, "predicted", len(truth))
    kinds = {truth.dtype.kind, guesses.dtype.kind}
    if kinds & set("US") and kinds & set("biuf"):
        raise FeatureImportanceError(
            f"predicted must hold labels like y's {truth.dtype}, got {guesses.dtype}"
        )
    return truth, guesses


def _weights(sample_weight: Any, truth: Array) -> Any:
    return as_weights(sample_weight, len(truth))
