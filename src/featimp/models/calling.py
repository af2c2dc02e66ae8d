"""Calling any model, with its answers in the form that parts give."""

from typing import Any

import numpy as np

from featimp.arrays import Array
from featimp.errors import FeatureImportanceError, PredictionCountError
from featimp.inputs.vectors import locate_labels
from featimp.models.parts import Method


def call(model: Any, method: Method, classes: Array | None, X: Any, n_rows: int) -> Array:
    """A new array of rows by outputs. `classes` is None unless the model predicts labels."""
    answer = np.asarray(getattr(model, method)(X))
    if answer.ndim not in (1, 2) or len(answer) != n_rows:
        raise PredictionCountError(
            f"{method} must return one prediction per row ({n_rows}), got shape {answer.shape}"
        )
    answer = answer.reshape(n_rows, -1)
    if classes is not None:
        n_classes = 1 if method == "predict" else len(classes)
        if answer.shape[1] != n_classes and (answer.shape[1], n_classes) != (1, 2):
            raise PredictionCountError(
                f"{method} must return {n_classes} values per row, got {answer.shape[1]}"
            )
        if method == "predict":
            return locate_labels(answer, classes, method)
    # A copy, since the answer may be a view of X.
    answer = np.array(answer, answer.dtype if answer.dtype == np.float32 else float, order="C")
    if not np.isfinite(answer).all():
        raise FeatureImportanceError(f"{method} must return finite values, got NaN or infinity")
    return answer
