"""What each parameter of the tree estimators may be."""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from featimp.errors import FeatureImportanceError
from featimp.inputs.vectors import is_count

Rule: TypeAlias = tuple[str, Callable[[Any], bool]]


def _count(least: int) -> Rule:
    return f"an integer of at least {least}", lambda value: is_count(value, least)


def _number(low: float, high: float) -> Rule:
    return (
        f"a number from {low} to {high}",
        lambda value: isinstance(value, Real) and low <= float(value) <= high,
    )


def _fraction(high: float = 1) -> Rule:
    return (
        "a positive float" + (f" up to {high}" if high < math.inf else ""),
        lambda value: (
            isinstance(value, float | np.floating) and 0 < float(value) <= min(high, 1e18)
        ),
    )


def _names(*names: str) -> Rule:
    return ", ".join(map(repr, names)), lambda value: isinstance(value, str) and value in names


_NONE: Rule = ("None", lambda value: value is None)
_FLAG: Rule = ("a boolean", lambda value: isinstance(value, bool | np.bool_))
_BY_CLASS: Rule = ("a dict of weights by class", lambda value: isinstance(value, Mapping))

_RULES: dict[str, list[Rule]] = {
    "n_estimators": [_count(1)],
    "splitter": [_names("best", "random")],
    "max_depth": [_NONE, _count(0)],
    "min_samples_split": [_count(2), _fraction()],
    "min_samples_leaf": [_count(1), _fraction()],
    "min_weight_fraction_leaf": [_number(0, 0.5)],
    "min_impurity_decrease": [_number(0, math.inf)],
    "max_features": [_NONE, _names("sqrt", "log2"), _count(1), _fraction()],
    "bootstrap": [_FLAG],
    "max_samples": [_NONE, _count(1), _fraction(math.inf)],
    "oob_score": [_FLAG, ("a function of y and predictions", callable)],
    "class_weight": [_NONE, _names("balanced", "balanced_subsample"), _BY_CLASS],
    "progress": [_NONE, _FLAG],
}


def check_parameters(parameters: Mapping[str, Any], criteria: tuple[str, ...]) -> None:
    for name, rules in (_RULES | {"criterion": [_names(*criteria)]}).items():
        if name in parameters and not any(accepts(parameters[name]) for _, accepts in rules):
            expected = " or ".join(description for description, _ in rules)
            raise FeatureImportanceError(f"{name} must be {expected}, got {parameters[name]!r}")
    if not parameters.get("bootstrap", True):
        for name in ("max_samples", "oob_score"):
            if parameters[name]:
                raise FeatureImportanceError(f"{name} needs bootstrap=True, got bootstrap=False")
