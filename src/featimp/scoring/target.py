"""What predictions are scored against."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from featimp.arrays import Array, Floats, Indices
from featimp.errors import FeatureImportanceError
from featimp.inputs.vectors import as_outputs, distinct_labels, locate_labels
from featimp.models.parts import Method


@dataclass(frozen=True)
class Target:
    """`given` is y as the user passed it, for their own code; `values` is y as an array."""

    given: Any
    values: Array | None
    weights: Floats | None
    n_rows: int

    def take(self, rows: Indices) -> "Target":
        if self.values is None:
            given = values = None
        else:
            values = self.values[rows]
            is_plain = self.given is self.values or not hasattr(self.given, "shape")
            given = values if is_plain else _safe_indexing(self.given, rows)
        weights = None if self.weights is None else self.weights[rows]
        return Target(given, values, weights, len(rows))

    @cached_property
    def shares(self) -> Floats:
        """The weights, adding up to 1."""
        if self.weights is None:
            return np.full(self.n_rows, 1 / self.n_rows)
        if not self.weights.any():
            raise FeatureImportanceError(
                "sample_weight must be positive for some of the rows scored, got all zero weights"
            )
        scaled = self.weights / self.weights.max()
        return np.asarray(scaled / scaled.sum())

    @property
    def is_single(self) -> bool:
        return self.values is not None and self.values.size == self.n_rows

    @property
    def is_records(self) -> bool:
        return self.values is not None and self.values.dtype.names is not None

    @cached_property
    def could_be_classes(self) -> bool:
        if self.values is None or not self.is_single or self.is_records:
            return False
        return self.values.dtype.kind != "f" or not (self.values % 1).any()

    @cached_property
    def labels(self) -> Array:
        assert self.values is not None
        return distinct_labels(self.values, "y")[0]

    @cached_property
    def numbers(self) -> Floats:
        """Rows by outputs."""
        assert self.values is not None
        return as_outputs(self.values)


class Classes:
    """Every class in play. A fold's model may know only some, and its answers are spread to all."""

    def __init__(self, known: Array, labels: Array) -> None:
        if not set(known.tolist()) & set(labels.tolist()):
            raise FeatureImportanceError(
                f"y must hold the model's classes {known.tolist()[:10]}, got {labels.tolist()[:10]}"
            )
        self.all: Array = np.union1d(known, labels)
        self._positions = locate_labels(known, self.all, "classes_")
        self._is_same = np.array_equal(self._positions, np.arange(len(self.all)))

    def codes(self, target: Target) -> Indices:
        assert target.values is not None
        return locate_labels(target.values.reshape(-1), self.all, "y")

    def align(self, method: Method, response: Array) -> Array:
        if self._is_same:
            return response
        if method == "predict":
            return np.asarray(self._positions[response])
        is_probability = method == "predict_proba"
        if response.shape[-1] < len(self._positions):
            response = np.concatenate([1 - response if is_probability else -response, response], -1)
        absent = 0 if is_probability else np.finfo(response.dtype).min
        aligned = np.full((*response.shape[:-1], len(self.all)), absent, response.dtype)
        aligned[..., self._positions] = response
        return aligned
