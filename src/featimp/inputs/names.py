"""Matching columns by name. Names are compared as text."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from featimp.arrays import Indices
from featimp.errors import FeatureImportanceError


def positions_of(names: Iterable[Any], labels: Iterable[Any]) -> Indices:
    """Where each name is among the labels, or -1."""
    positions = {str(label): position for position, label in enumerate(labels)}
    return np.array([positions.get(str(name), -1) for name in names], np.int64)


def fitted_order(fitted: Sequence[Any], labels: Sequence[Any]) -> Indices:
    """Where each column of a fit is in a frame, which must have those and no others."""
    order = positions_of(fitted, labels)
    if not np.array_equal(np.sort(order), np.arange(len(labels))):
        before, now = set(map(str, fitted)), set(map(str, labels))
        raise FeatureImportanceError(
            "X must have the columns that the model was fitted on. "
            f"It lacks {sorted(before - now)} and adds {sorted(now - before)}"
        )
    return order
