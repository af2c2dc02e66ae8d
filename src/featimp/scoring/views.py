"""What a scorer reads of a model: one method's responses, perhaps taken as another's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import numpy as np

from featimp.arrays import Array
from featimp.errors import PredictionCountError
from featimp.inputs.table import Table
from featimp.inputs.vectors import locate_labels
from featimp.models import links
from featimp.models.parts import Method
from featimp.readers.identity import estimator_type
from featimp.readers.independence import treats_rows_independently
from featimp.scoring.caller import Caller, as_probabilities
from featimp.scoring.scorer import Scorer
from featimp.scoring.target import Classes, Target


@dataclass(frozen=True)
class View:
    """`convert` turns the responses of the model's `method` into those that `form` would give."""

    method: Method
    form: Method
    convert: Callable[[Array], Array] = links.identity
    classes: Array | None = None
    is_derived: bool = False  # classes come from numbers, so the least error may change one


def model_classes(
    model: Any, table: Table, trained_on: Target, labels: Array | None, scorers: Sequence[Scorer]
) -> Array | None:
    """The labels that a model predicts; None for any other model, or for several targets."""
    if not trained_on.is_single:
        return None
    if (kind := estimator_type(model)) is not None:
        if kind != "classifier":
            return None
    elif (
        labels is None
        or not any(scorer.methods for scorer in scorers)
        or (
            not hasattr(model, "predict_proba")
            and np.asarray(answer(model, "predict", table)).dtype.kind == "f"
        )
    ):
        return None
    if getattr(model, "classes_", None) is not None:
        return np.asarray(model.classes_) if np.ndim(model.classes_[0]) == 0 else None
    return None if labels is None else _assumed_classes(trained_on, labels)


def _assumed_classes(trained_on: Target, labels: Array) -> Array:
    if len(labels) > 2:
        return trained_on.labels
    return np.array([0, 1]) if labels.tolist() in ([0], [1]) else labels


def answer(model: Any, method: str, table: Table) -> Any:
    """An answer that shows the type and shape of all. An unknown model may need every row."""
    n_rows = min(2, table.n_rows) if treats_rows_independently(model) else table.n_rows
    return getattr(model, method)(table.take_rows(np.arange(n_rows)).native)


def class_view(scorer: Scorer, caller: Caller, target: Target, labels: Array) -> View | None:
    """For a scorer of classes, in the model's own order of them."""
    forms = [cast(Method, method) for method in scorer.methods]
    if caller.classes is not None:
        if offered := next(filter(caller.offers, forms), None):
            return View(offered, offered, classes=caller.classes)
        if "predict" in forms and caller.offers("predict_proba"):
            return View("predict_proba", "predict", _likeliest, caller.classes, True)
    elif caller.offers("predict") and not any(map(caller.offers, set(forms) - {"predict"})):
        classes = _assumed_classes(target, labels)
        if callable(getattr(caller.model, "label_classes", None)):  # YDF's order, as text
            named = {str(label).lower(): label for label in labels.tolist()}
            own = [named.get(name.lower()) for name in caller.model.label_classes()]
            classes = classes if None in own else np.array(own)
        if "predict" in forms:
            return View("predict", "predict", partial(_decide, classes), classes, True)
        if "predict_proba" in forms:
            return View("predict", "predict_proba", partial(_chances, classes), classes, True)
    return None


def aligned(view: View, classes: Classes) -> View:
    convert = links.chain(view.convert, partial(classes.align, view.form))
    return View(view.method, view.form, convert, classes.all, view.is_derived)


def _likeliest(probabilities: Array) -> Array:
    if probabilities.shape[-1] <= 2:
        return (probabilities[..., -1:] >= 0.5).astype(np.int64)
    return links.best_class(probabilities)


def _chances(classes: Array, numbers: Array) -> Array:
    if numbers.shape[-1] != len(classes) and (numbers.shape[-1], len(classes)) != (1, 2):
        raise PredictionCountError(
            f"predict must return a probability for each of the {len(classes)} classes, as the "
            f"model has no predict_proba, got {numbers.shape[-1]} per row"
        )
    return as_probabilities(numbers, "predict")


def _decide(classes: Array, numbers: Array) -> Array:
    """Numbers are labels where they can be, and otherwise probabilities."""
    could_be_labels = numbers.shape[-1] == 1 and classes.dtype.kind in "biuf"
    if could_be_labels and (len(classes) > 2 or np.isin(numbers, classes).all()):
        return locate_labels(numbers, classes, "predict")
    return _likeliest(_chances(classes, numbers))
