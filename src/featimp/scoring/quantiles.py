"""Quantiles of weighted rows, which NumPy has only from 2.0."""

from typing import Any

import numpy as np

from featimp.arrays import Array, Floats


def quantiles(values: Array, levels: Any, weights: Floats | None) -> Array:
    """Levels by columns. They interpolate only without weights, as scikit-learn's do."""
    if weights is None:
        return np.asarray(np.quantile(values, levels, axis=0))
    order = values.argsort(axis=0)
    totals = (weights / weights.max())[order].cumsum(axis=0)
    is_short = (totals < np.reshape(levels, (-1, 1, 1)) * totals[-1]) | (totals == 0)
    return np.take_along_axis(values, np.take_along_axis(order, is_short.sum(axis=1), 0), 0)
