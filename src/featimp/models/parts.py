"""The parts of a model. Leaves take columns, and the other parts take their members' outputs."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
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

    Column j is made from the user's column `sources[j]` alone, and each row from one row, as long
    as no column in `mixed` changes. That maps the user's columns to the step that mixes each.
    `labels` are the columns' names, where their order may differ from that at fit.
    """

    sources: Indices
    labels: Labels = None
    before: "Inputs | None" = None
    transform: Callable[[Table], Table] | None = None
    mixed: Mapping[int, str] = field(default_factory=dict)

    def then(
        self, transform: Callable[[Table], Table], columns: Indices | None, labels: Labels = None
    ) -> "Inputs":
        """One more step, whose outputs come from these `columns`; None is one from each."""
        sources = self.sources if columns is None else self.sources[columns]
        return Inputs(sources, labels, self, transform, self.mixed)

    def table(self, made: "dict[Inputs | None, Table]") -> Table:
        """`made` has the user's table under None, and keeps each step's for parts that share it."""
        if self not in made:
            before = self.before.table(made) if self.before else made[None]
            made[self] = self.transform(before) if self.transform else before
        return made[self]


@dataclass(frozen=True, eq=False)
class Combination:
    """The input at `position` is one of `values`, found by other inputs, which may be broadcast.
    Several may share one `find`."""

    position: int
    members: tuple[int, ...]
    find: Callable[[list[Array]], Indices]
    values: Array
    credited: tuple[int, ...]  # the members among which its library shares out its Shapley value

    def compute(self, X: Array) -> Array:
        return self.values[self.find([X[:, member] for member in self.members])]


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
    combinations: tuple[Combination, ...] = ()  # inputs with several sources
    # With those: the trees' depths, and their tests and leaves as `predict_symmetric` takes them.
    symmetric: tuple[Indices, Indices, Array, Floats] | None = None
    quick_gains: Callable[[], Floats] | None = None  # as `gains`, without building
    # From the table that the forest itself takes, and y, to trees by rows.
    out_of_bag: Callable[[Table, Array], Mask] | None = None
    owner: Any = None  # of the bags
    bag_groups: Callable[[], Indices | None] = lambda: None  # by row, if the bags drew them whole

    def voters(self, tables: "dict[Inputs | None, Table]", y: Array) -> Mask:
        assert self.out_of_bag is not None and self.inputs.before is not None
        return self.out_of_bag(self.inputs.before.table(tables), y)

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
    cross each other. A link that `is_rough` may jump anywhere, and so needs them to the last bit.
    """

    inner: "Part"
    function: Function
    cut: float | None = None
    is_rough: bool = False
    knots: Array | None = None  # rising; where it leaves a flat stretch, and so may break a tie
    slope: float = 1.0  # where it changes the outputs' unit

    @property
    def members(self) -> "tuple[Part, ...]":
        return (self.inner,)


@dataclass(frozen=True, eq=False)
class Sum:
    """The members' outputs times their weights, added in order, over a divisor."""

    members: "tuple[Part, ...]"
    weights: tuple[float, ...]
    divisor: float = 1.0

    def combine(self, outputs: Iterator[Array]) -> Array:
        terms = (
            each if w == 1 else each * w for each, w in zip(outputs, self.weights, strict=True)
        )
        return np.asarray(reduce(np.add, terms) / self.divisor)


@dataclass(frozen=True, eq=False)
class Concat:
    """The members' outputs side by side."""

    members: "tuple[Part, ...]"

    def combine(self, outputs: Iterator[Array]) -> Array:
        return np.concatenate(list(outputs), axis=-1)


Leaf: TypeAlias = Trees | Affine | Called
Part: TypeAlias = Leaf | Link | Sum | Concat

# A part for each method that the model offers. Its last axis has
# - for `predict`, a regressor's outputs, or a classifier's position in `classes_` (int64);
# - for the others, a value per class, or with two classes perhaps just that of the second.
Model: TypeAlias = dict[Method, Part]


def leaves(*parts: Part) -> Iterator[Leaf]:
    for part in parts:
        yield from [part] if isinstance(part, Leaf) else leaves(*part.members)


def sensitivities(part: Part, above: float = 1.0) -> Iterator[tuple[Leaf, float]]:
    """How many times the links above each leaf magnify an error in its outputs."""
    if isinstance(part, Leaf):
        yield part, above
        return
    factor = (np.inf if part.is_rough else part.slope) if isinstance(part, Link) else 1.0
    for member in part.members:
        yield from sensitivities(member, above * factor)


def grafted(part: Part, stand_in: Part) -> Part:
    """A chain of links, with another part in place of its leaf."""
    return (
        replace(part, inner=grafted(part.inner, stand_in)) if isinstance(part, Link) else stand_in
    )
