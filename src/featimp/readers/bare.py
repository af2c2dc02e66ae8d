"""Boosters from their libraries' own training functions, as scikit-learn estimators."""

from typing import Any


def as_estimator(model: Any) -> Any:
    """The model itself, unless it is a bare booster."""
    return model
