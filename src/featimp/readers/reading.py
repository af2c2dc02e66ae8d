"""What a reader makes of a fitted model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from featimp import _core
from featimp.arrays import Array, Floats, Indices
from featimp.inputs.table import Table

Method: TypeAlias = Literal["predict", "predict_proba", "decision_function"]
Link: TypeAlias = Callable[[Floats], Array]


class Unreadable(Exception):
    """The model can't be read faithfully. The message tells the user why it was called instead."""


@dataclass(frozen=True)
class Linear:
    """Raw outputs are `X @ weights + intercept`."""

    weights: Floats  # columns by outputs
    intercept: Floats


@dataclass(frozen=True)
class Reading:
    """A model as raw outputs, and the steps before and after them.

    `encode` gives the numbers that `model` takes, each column from one column of the table and each
    row from one row: a float32 or float64 array, or for a sparse table CSR whose missing entries
    stand for `absent`. `sources` gives that column of the table for each, where they differ.

    `links` has each method that the model offers, as a function of raw outputs along the last axis
    (the others are arbitrary). It keeps that axis, never changes its argument, and gives
    - for `predict`, a regressor's outputs, or a classifier's position in `classes_` (int64);
    - for the others, a value per class, or with two classes just that of the second.

    With `averaged`, raw outputs are the mean over trees: their sum divided by their number. For a
    classifier, which then has an output per class, engines may pass only the second of two.
    """

    model: _core.Forest | Linear
    encode: Callable[[Table], Any]
    links: Mapping[Method, Link]
    sources: Indices | None = None
    absent: float = 0.0
    averaged: bool = False
