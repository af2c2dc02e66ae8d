"""Scores for users who write their own loop. `featimp.kernels` exposes these.

A kernel refuses arrays that it can't read as they are, and gives NaN for a bad value. Only then
are the arguments converted and checked here, which on small arrays costs more than the score.
"""

from math import isinf, isnan, nan
from typing import Any

import numpy as np
from numpy.ma import MaskedArray

from featimp import _core
from featimp.arrays import Array, Floats
from featimp.errors import FeatureImportanceError
from featimp.inputs.vectors import as_target, as_weights, one_column

_REFUSALS = (AttributeError, BufferError, OverflowError, TypeError, ValueError)


def accuracy(y: Any, predicted: Any, sample_weight: Any = None) -> float:
    """The weighted share of rows whose predicted label is right.

    Parameters
    ----------
    y : array-like
        The true labels.
    predicted : array-like
        The predicted labels.
    sample_weight : array-like, optional

    Returns
    -------
    float

    Examples
    --------
    >>> import numpy as np
    >>> from featimp import kernels
    >>> kernels.accuracy(np.array([0, 1, 1, 1]), np.array([0, 1, 1, 0]))
    0.75
    """
    try:
        _refuse_masks(y, predicted, sample_weight)
        score = _core.match_labels(y, predicted, sample_weight, None)
    except _REFUSALS:
        score = nan
    if not isnan(score):
        return score
    truth, guesses = _label_pair(y, predicted)
    is_right = truth == guesses
    return _core.match_labels(is_right, np.ones_like(is_right), _weights(sample_weight, y), None)


def f1(y: Any, predicted: Any, sample_weight: Any = None, *, positive: Any = 1) -> float:
    """The weighted F1 of the label `positive` against the rest; 0 where it never occurs.

    Parameters
    ----------
    y : array-like
        The true labels.
    predicted : array-like
        The predicted labels.
    sample_weight : array-like, optional
    positive : label

    Returns
    -------
    float

    Examples
    --------
    >>> import numpy as np
    >>> from featimp import kernels
    >>> kernels.f1(np.array([0, 1, 1, 1]), np.array([0, 1, 1, 0]))
    0.8
    """
    try:
        _refuse_masks(y, predicted, sample_weight)
        score = _core.match_labels(y, predicted, sample_weight, positive.__index__())
    except _REFUSALS:
        score = nan
    if not isnan(score):
        return score
    truth, guesses = _label_pair(y, predicted)
    if (truth.dtype.kind in "US") != isinstance(positive, (str, bytes)) and truth.dtype != object:
        raise FeatureImportanceError(f"positive must be a label like those in y, got {positive!r}")
    return _core.match_labels(truth == positive, guesses == positive, _weights(sample_weight, y), 1)


def neg_log_loss(y: Any, probabilities: Any, sample_weight: Any = None) -> float:
    """The weighted mean log probability of the true class, clipped as scikit-learn clips it.

    Parameters
    ----------
    y : array-like
        The classes, as 0, 1, ...
    probabilities : array-like
        P(y = 1), or a column per class.
    sample_weight : array-like, optional

    Returns
    -------
    float

    Examples
    --------
    >>> import numpy as np
    >>> from featimp import kernels
    >>> round(kernels.neg_log_loss(np.array([0, 1]), np.array([0.5, 0.5])), 3)
    -0.693
    """
    try:
        _refuse_masks(y, probabilities, sample_weight)
        by_class = probabilities[:, None] if probabilities.ndim == 1 else probabilities
        score = _core.mean_log_probability(y, by_class, sample_weight)
    except _REFUSALS:
        score = nan
    if not isnan(score):
        return score
    truth = _labels(y, "y", y)
    chances = as_target(probabilities, len(truth), "probabilities").reshape(len(truth), -1)
    if chances.dtype.kind not in "biuf" or not 0 <= chances.min() <= chances.max() <= 1 + 1e-6:
        raise FeatureImportanceError("probabilities must be numbers from 0 to 1, got others")
    last = max(2, chances.shape[1]) - 1
    is_whole = truth.dtype.kind in "biu" or (truth.dtype.kind == "f" and not (truth % 1).any())
    if not (is_whole and 0 <= truth.min() <= truth.max() <= last):
        raise FeatureImportanceError(f"y must hold the classes 0 to {last}, got others")
    chances = np.require(chances, "f" if chances.dtype.char == "f" else "d", ["C", "A"])
    return _core.mean_log_probability(truth.astype(np.int64), chances, _weights(sample_weight, y))


def _refuse_masks(first: Any, second: Any, third: Any) -> None:
    if MaskedArray in (type(first), type(second), type(third)):
        raise TypeError("a kernel would read the masked cells too")


def _labels(values: Any, name: str, y: Any) -> Array:
    length = len(y) if hasattr(y, "__len__") and getattr(y, "shape", None) != () else 0
    is_whole = type(values) is np.ndarray and values.dtype.kind in "biu"
    if is_whole and values.shape == (length or -1,):
        return np.asarray(values)  # these can hold nothing wrong
    return one_column(as_target(values, length, name), name)


def _label_pair(y: Any, predicted: Any) -> tuple[Array, Array]:
    truth, guesses = _labels(y, "y", y), _labels(predicted, "predicted", y)
    kinds = {truth.dtype.kind, guesses.dtype.kind}
    if kinds & set("US") and kinds & set("biuf"):
        raise FeatureImportanceError(
            f"predicted must hold labels like y's {truth.dtype}, got {guesses.dtype}"
        )
    return truth, guesses


def _weights(weights: Any, y: Any) -> Floats | None:
    checked = as_weights(weights, len(y))
    with np.errstate(over="ignore"):
        if checked is not None and isinf(checked.sum()):
            raise FeatureImportanceError("sample_weight must have a finite sum, got infinity")
    return checked
