"""The parts of a model. Leaves take columns, and the other parts take their members' outputs."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from featimp import _core
from featimp.arrays import Array, Floats, Indices, Mask
from featimp.inputs.table import Table

Method: TypeAlias = Literal["predict", "predict_proba", "decision_function"]
Engine: TypeAlias = Literal["compiled", "predict"]
Function: TypeAlias = Callable[[Array], Array]
Labels: TypeAlias = list[Hashable] | None


class Unreadable(Exception):
    """The model can't be read faithfully. The message tells the user why it was called instead."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """The table that a part takes: `transform` of the table `before`, or else the user's own.

    Column j is made from the user's column `sources[j]` alone, and each row from one row.
    `labels` are the columns' names, where their order may differ from that at fit.
    """

    sources: Indices
    labels: Labels = None
    before: "Inputs | None" = None
    transform: Callable[[Table], Table] | None = None

    def then(
        self, transform: Callable[[Table], Table], columns: Indices | None, labels: Labels = None
    ) -> "Inputs":
        """One more step, whose outputs come from these `columns`; None is one from each."""
        sources = self.sources if columns is None else self.sources[columns]
        return Inputs(sources, labels, self, transform)

    def table(self, made: "dict[Inputs | None, Table]") -> Table:
        """`made` has the user's table under None, and keeps each step's for parts that share it."""
        if self not in made:
            before = self.before.table(made) if self.before else made[None]
            made[self] = self.transform(before) if self.transform else before
        return made[self]


@dataclass(frozen=True, eq=False)
class Trees:
    """A sum of trees, or their mean, on float32 or float64 inputs.

    `build(detailed)` makes the forest. A detailed one also has each node's cover and, where the
    library records it, each split's gain. Of two class shares, evaluators may give just the second.
    """

    inputs: Inputs
    build: Callable[[bool], _core.Forest]
    averaged: bool = False
    are_shares: bool = False
    absent: float = 0.0  # the value of a cell that a sparse table doesn't store
    quick_gains: Callable[[], Floats] | None = None  # as `gains`, without building
    out_of_bag: Callable[[Table, Array], Mask] | None = None  # from X and y to trees by rows
    bag_groups: Callable[[], Indices | None] = lambda: None  # by row, if the bags drew them whole

    def gains(self) -> Floats:
        """Trees by inputs, each tree's in its own unit."""
        if self.quick_gains:
            return self.quick_gains()
        forest = self.build(True)
        gains = np.zeros((len(forest.trees), forest.n_features))
        for tree, out in zip(forest.trees, gains, strict=True):
            _core.accumulate_mdi(tree, out, False)
        return gains


@dataclass(frozen=True, eq=False)
class Affine:
    """`X @ weights + intercept`. On float32 inputs, the outputs have the weights' dtype."""

    inputs: Inputs
    weights: Array  # inputs by outputs
    intercept: Floats


@dataclass(frozen=True, eq=False)
class Called:
    """A method of a model that has to be called, and the `reason` why."""

    inputs: Inputs
    model: Any
    method: Method
    classes: Array | None
    reason: str


@dataclass(frozen=True, eq=False)
class Link:
    """A function along the last axis of a part's outputs, which it doesn't change.

    A `cut` marks a vote: a link that jumps where a lone output crosses the cut, or two outputs
    cross each other.
    """

    inner: "Part"
    function: Function
    cut: float | None = None

    @property
    def members(self) -> "tuple[Part, ...]":
        return (self.inner,)


Leaf: TypeAlias = Trees | Affine | Called
Part: TypeAlias = Leaf | Link

# A part for each method that the model offers. Its last axis has
# - for `predict`, a regressor's outputs, or a classifier's position in `classes_` (int64);
# - for the others, a value per class, or with two classes perhaps just that of the second.
Model: TypeAlias = dict[Method, Part]


def leaves(*parts: Part) -> Iterator[Leaf]:
    for part in parts:
        yield from [part] if isinstance(part, Leaf) else leaves(*part.members)
