"""Calling any model, with its answers in the form that readers' links give."""

from typing import Any

import numpy as np

from featimp.arrays import Array, Indices
from featimp.errors import FeatureImportanceError, PredictionCountError
from featimp.readers import bare
from featimp.readers.identity import kind_of
from featimp.readers.reading import Method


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


class Caller:
    """A fitted model. `classes` is None unless it predicts one label per row."""

    def __init__(self, model: Any, classes: Array | None) -> None:
        self.model = model
        self.classes = classes
        self.is_bare = kind_of(model) in bare.WRAPPERS

    @property
    def original(self) -> Any:
        """The model as the user gave it."""
        return self.model.booster if self.is_bare else self.model

    def offers(self, method: str) -> bool:
        return callable(getattr(self.model, method, None))

    def respond(self, method: Method, X: Any, n_rows: int) -> Array:
        """A new array of rows by outputs."""
        answer = np.asarray(getattr(self.model, method)(X))
        if answer.ndim not in (1, 2) or len(answer) != n_rows:
            raise PredictionCountError(
                f"{method} must return one prediction per row ({n_rows}), got shape {answer.shape}"
            )
        answer = answer.reshape(n_rows, -1)
        if self.classes is not None:
            n_classes = 1 if method == "predict" else len(self.classes)
            if answer.shape[1] != n_classes and (answer.shape[1], n_classes) != (1, 2):
                raise PredictionCountError(
                    f"{method} must return {n_classes} values per row, got {answer.shape[1]}"
                )
            if method == "predict":
                return locate_labels(answer, self.classes, method)
        # A copy, since the answer may be a view of X.
        answer = np.array(answer, answer.dtype if answer.dtype == np.float32 else float, order="C")
        if not np.isfinite(answer).all():
            raise FeatureImportanceError(f"{method} must return finite values, got NaN or infinity")
        return answer


def as_probabilities(answer: Array, method: str) -> Array:
    if not -1e-6 <= answer.min() <= answer.max() <= 1 + 1e-6:
        raise FeatureImportanceError(
            f"{method} must return 0 to 1 for a scorer of classes, got {answer.min()} to "
            f"{answer.max()}. If those aren't probabilities, choose another scorer"
        )
    return answer
