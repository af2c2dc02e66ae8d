"""What every engine does: give a model's responses with groups of columns taken from donors."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from featimp.arrays import Array, Indices, Positions
from featimp.inputs.features import Group
from featimp.readers.reading import Method

UNSHUFFLED = -1

# By method: rows by outputs as they are, and rows by groups by lanes by outputs when shuffled.
Responses: TypeAlias = dict[Method, tuple[Array, Array]]


@dataclass(frozen=True)
class Moves:
    """In lane r, row i takes each group's columns in turn from row `donors[r, i]`."""

    group_of: Positions  # by column of the engine's own input
    n_groups: int
    donors: Positions


@dataclass(frozen=True)
class Tile:
    rows: slice
    groups: slice
    lanes: slice


class Engine(ABC):
    """`sources` gives the user's column behind each column of the engine's own input."""

    name: Literal["compiled", "predict"]
    reason: str
    n_rows: int
    n_outputs: int
    sources: Indices
    precision: type[np.floating] = np.float64  # of the model's sums, whatever its output's dtype

    def group_of(self, groups: Sequence[Group]) -> Positions:
        """The group, of some that share no column, to which each input column belongs."""
        columns = np.fromiter((column for group in groups for column in group), np.int64)
        by_source = np.full(max(columns.max(), self.sources.max()) + 1, UNSHUFFLED, np.int32)
        by_source[columns] = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        return by_source[self.sources]

    @abstractmethod
    def tiles(self, moves: Moves) -> list[Tile]:
        """Pieces of work of bounded size, with earlier rows first."""

    @abstractmethod
    def respond(self, moves: Moves, tile: Tile) -> Responses: ...
