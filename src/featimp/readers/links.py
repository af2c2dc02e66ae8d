"""From raw outputs to predictions. Each function works along the last axis and keeps it."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy.special import expit

from featimp import _core
from featimp.arrays import Array, Indices
from featimp.readers.reading import Link, Method

Links = dict[Method, Link]

# NumPy reduces a short last axis slowly, so up to this many classes go column by column.
# Below 8 terms its sums are sequential too, so the bits are the same.
_FEW = 7


def identity(raw: Array) -> Array:
    return raw


@dataclass(frozen=True)
class Chained:
    steps: tuple[Link, ...]

    def __call__(self, raw: Array) -> Array:
        for step in self.steps:
            raw = step(raw)
        return raw


def chain(*steps: Link) -> Link:
    """Apply the steps from left to right."""
    return Chained(steps)


def to_the_bit(link: Link) -> Link:
    """The link as the libraries round it, which is slower, for scores that a broken tie changes."""
    if isinstance(link, Chained):
        return Chained(tuple(map(to_the_bit, link.steps)))
    return {sigmoid: _library_sigmoid, second_of_two: identity}.get(link, link)


def single(raw: Array) -> Array:
    return raw.astype(np.float32)


def scaled(factor: float) -> Link:
    return identity if factor == 1 else partial(np.multiply, factor)


def exp(raw: Array) -> Array:
    """The C library's, which boosters call. NumPy's own can be two units off."""
    powers = np.empty(raw.shape, raw.dtype)
    _core.exponential(raw.ravel(), powers.ravel())
    return powers


def sigmoid(raw: Array) -> Array:
    shares = np.empty(raw.shape, raw.dtype)
    _core.logistic(raw.ravel(), shares.ravel())
    return shares


def _library_sigmoid(raw: Array) -> Array:
    return np.asarray(expit(raw))


def library_softmax(raw: Array) -> Array:
    """As boosters take it: the total is in order of class, and in double precision."""
    scores = exp(raw - across_classes(np.maximum, raw))
    total = reduce(np.add, np.moveaxis(scores.astype(np.float64, copy=False), -1, 0))
    return np.asarray(scores / total[..., None].astype(raw.dtype, copy=False))


def softmax(raw: Array) -> Array:
    return normalize(np.exp(raw - across_classes(np.maximum, raw)))


def normalize(scores: Array) -> Array:
    return np.asarray(scores / across_classes(np.add, scores))


def across_classes(operation: np.ufunc, scores: Array) -> Array:
    if scores.shape[-1] > _FEW:
        return np.asarray(operation.reduce(scores, axis=-1, keepdims=True))
    return np.asarray(reduce(operation, np.moveaxis(scores, -1, 0)))[..., None]


def best_class(scores: Array, cut: float = 0.0) -> Indices:
    """The first of the highest scores. A lone score is the second class's, and must beat `cut`."""
    if scores.shape[-1] == 1:
        return (scores > cut).astype(np.int64)
    if scores.shape[-1] == 2:
        return (scores[..., 1:] > scores[..., :1]).astype(np.int64)
    return np.asarray(scores.argmax(axis=-1, keepdims=True), np.int64)


def likeliest_class(probabilities: Array) -> Indices:
    return best_class(probabilities, 0.5)


def second_of_two(scores: Array) -> Array:
    return scores[..., 1:] if scores.shape[-1] == 2 else scores


def margin(raw: Array) -> Array:
    """Raw scores as a decision function: with two classes, the second's lead."""
    return raw[..., 1:] - raw[..., :1] if raw.shape[-1] == 2 else raw


def classifier_links(model: Any, probabilities: Link, predict: Link | None = None) -> Links:
    """The methods that `model` has. By default it predicts the likeliest class."""
    links: Links = {
        "predict": predict or chain(probabilities, likeliest_class),
        "predict_proba": chain(probabilities, second_of_two),
        "decision_function": margin,
    }
    return {method: link for method, link in links.items() if hasattr(model, method)}


def after(first: Link, links: Links) -> Links:
    return {method: chain(first, link) for method, link in links.items()}


def inverse_link(loss: Any) -> Link:
    """From raw outputs to the mean, for one of scikit-learn's losses."""
    inverses: dict[str, Link] = {
        "IdentityLink": identity,
        "LogLink": np.exp,
        "LogitLink": sigmoid,
        "HalfLogitLink": chain(scaled(2), sigmoid),
        "MultinomialLogit": softmax,
    }
    return inverses[type(loss.link).__name__]


def averaged_links(is_classifier: bool) -> Links:
    """For trees whose leaves hold predictions or probabilities themselves."""
    if is_classifier:
        return {"predict": likeliest_class, "predict_proba": second_of_two}
    return {"predict": identity}
