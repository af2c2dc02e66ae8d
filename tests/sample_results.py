"""Small results with known numbers."""

import numpy as np

from featimp import Importances
from featimp.results.statistics import Uncertainty

NO_INTERVAL = "the spread over trees isn't sampling error"
AWKWARD_NAMES = [
    "<b>bold</b>",
    r"$\frac{$",
    "возраст",
    "&amp;",
    "_hidden",
    "W" * 90,
    "very_long_name_" * 14,
]


def held_out(means, errors=0.01, names=None, freedom=30.0, **fields):
    means = np.asarray(means, dtype=float)
    each = np.ones(len(means))
    return Importances(
        names or [f"x{position}" for position in range(len(means))],
        np.column_stack([means, means]),
        **{"method": "permutation_importance", "over": "repeats", "scoring": "r2", **fields},
        uncertainty=Uncertainty(each * errors, each * freedom, "over the sampling of rows"),
        baseline_score=0.75,
        quantity="drop in r2",
    )


def impurity(values, names=None, over="trees"):
    values = np.asarray(values, dtype=float).reshape(len(values), -1)
    names = names or [f"x{position}" for position in range(len(values))]
    return Importances(
        names, values, "mean_decrease_impurity", over, NO_INTERVAL, needs_confirming=True
    )
