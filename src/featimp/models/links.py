"""From raw outputs to predictions. Each function works along the last axis and keeps it."""

from functools import partial, reduce
from typing import Any

import numpy as np
from scipy.special import expit

from featimp import _core
from featimp.arrays import Array, Indices
from featimp.models.parts import Function, Link, Model, Part, Trees

# NumPy reduces a short last axis slowly, so up to this many classes go column by column.
# Below 8 terms its sums are sequential too, so the bits are the same.
_FEW = 7


def identity(raw: Array) -> Array:
    return raw


def chain(*steps: Function) -> Function:
    """Apply the steps from left to right."""
    return partial(reduce, _applied, steps)


def _applied(raw: Array, step: Function) -> Array:
    return step(raw)


def to_the_bit(link: Function) -> Function:
    """The link as the libraries round it, which is slower, for scores that a broken tie changes."""
    if isinstance(link, partial) and link.func is reduce:
        return chain(*map(to_the_bit, link.args[1]))
    swaps: dict[Function, Function] = {
        sigmoid: expit,
        second_of_two: identity,
        second_unless_exact: both_of_two,
    }
    return swaps.get(link, link)


def single(raw: Array) -> Array:
    return raw.astype(np.float32)


def scaled(factor: float) -> Function:
    return identity if factor == 1 else partial(np.multiply, factor)


def _compiled(kernel: Any, raw: Array) -> Array:
    out = np.empty(raw.shape, raw.dtype)
    kernel(raw.ravel(), out.ravel())
    return out


# The C library's, which boosters call. NumPy's own can be two units off.
exp: Function = partial(_compiled, _core.exponential)
sigmoid: Function = partial(_compiled, _core.logistic)


def library_softmax(raw: Array) -> Array:
    """As boosters take it: the total is in order of class, and in double precision."""
    scores = exp(raw - across_classes(np.maximum, raw))
    total = reduce(np.add, np.moveaxis(scores.astype(np.float64, copy=False), -1, 0))
    return np.asarray(scores / total[..., None].astype(raw.dtype, copy=False))


def softmax(raw: Array) -> Array:
    return normalize(np.exp(raw - across_classes(np.maximum, raw)))


def normalize(scores: Array) -> Array:
    return np.asarray(scores / across_classes(np.add, scores))


def shares(scores: Array) -> Array:
    """One-against-the-rest scores as probabilities, which are equal where all scores are 0."""
    return normalize(scores + (across_classes(np.add, scores) == 0))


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


def both_of_two(probabilities: Array) -> Array:
    if probabilities.shape[-1] > 1:
        return probabilities
    return np.concatenate([1 - probabilities, probabilities], axis=-1)


def last(scores: Array) -> Array:
    return scores[..., -1:]


def double(raw: Array) -> Array:
    return raw.astype(np.float64, copy=False)


def second_unless_exact(probabilities: Array) -> Array:
    """Of two classes, the second alone will do, except to the last bit."""
    return second_of_two(probabilities)


def margin(raw: Array) -> Array:
    """Raw scores as a decision function: with two classes, the second's lead."""
    return raw[..., 1:] - raw[..., :1] if raw.shape[-1] == 2 else raw


def classifier(
    model: Any, raw: Part, probabilities: Function, vote: Function | None = None, cut: float = 0.0
) -> Model:
    """The methods that `model` has. By default it predicts the likeliest class."""
    methods: Model = {
        "predict": Link(raw, vote or chain(probabilities, likeliest_class), cut),
        "predict_proba": Link(raw, chain(probabilities, second_of_two)),
        "decision_function": Link(raw, margin),
    }
    return {method: part for method, part in methods.items() if hasattr(model, method)}


def inverse_link(loss: Any) -> Function:
    """From raw outputs to the mean, for one of scikit-learn's losses."""
    inverses: dict[str, Function] = {
        "IdentityLink": identity,
        "LogLink": np.exp,
        "LogitLink": sigmoid,
        "HalfLogitLink": chain(scaled(2), sigmoid),
        "MultinomialLogit": softmax,
    }
    return inverses[type(loss.link).__name__]


def averaged(model: Any, trees: Trees) -> Model:
    """For trees whose leaves hold predictions or probabilities themselves."""
    return classifier(model, trees, identity, cut=0.5) if trees.are_shares else {"predict": trees}


def telling_outputs(method: str, outputs: Array) -> Array:
    """Of two probabilities, the first says nothing more."""
    return second_of_two(outputs) if method == "predict_proba" else outputs
