"""Groups of columns taken from donors: a block of cases at a time, or a list of single ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from featimp.arrays import Array, Indices, Positions
from featimp.inputs.features import Group
from featimp.runtime.threads import slices

UNSHUFFLED = -1  # the group of a column that is in none
NO_GROUP = -2  # the group that a row takes from its donor when it stays as it is


@dataclass(frozen=True)
class Cases:
    """Each of `rows`, with the columns of one group taken from its donor."""

    group_of: Positions  # by column of the user's table
    rows: Array
    groups: Array
    donors: Array


@dataclass(frozen=True)
class Tile:
    """In lane r, the tile's row i takes each group's columns in turn from row `donors[r, i]`."""

    every_group_of: Positions  # by column of the user's table, for the tile's groups and others
    donors: Positions
    rows: slice
    groups: slice
    lanes: slice

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.donors.shape[1], self.groups.stop - self.groups.start, len(self.donors)

    @cached_property
    def group_of(self) -> Positions:
        """Counted from the tile's first group."""
        is_in = (self.every_group_of >= self.groups.start) & (
            self.every_group_of < self.groups.stop
        )
        return np.where(is_in, self.every_group_of - self.groups.start, np.int32(UNSHUFFLED))

    def split(self, *shape: int) -> list["Tile"]:
        """Tiles of at most this shape, with earlier rows first, from one that starts at 0."""
        spans = product(*map(slices, self.shape, shape))
        return [Tile(self.every_group_of, self.donors[s[2], s[0]], *s) for s in spans]

    def cases(self, positions: Indices) -> Cases:
        """Those at these flat positions in an array of the tile's shape."""
        rows, groups, lanes = np.unravel_index(positions, self.shape)
        return Cases(self.group_of, self.rows.start + rows, groups, self.donors[lanes, rows])


def unchanged(n_columns: int, first: int, rows: Indices) -> Cases:
    """The rows `first + rows` as they are."""
    group_of = np.full(n_columns, UNSHUFFLED, np.int32)
    return Cases(group_of, first + rows, np.full(len(rows), NO_GROUP), first + rows)


def group_numbers(n_columns: int, groups: Sequence[Group]) -> Positions:
    """The group, of some that share no column, to which each column belongs."""
    group_of = np.full(n_columns, UNSHUFFLED, np.int32)
    columns = np.fromiter((column for group in groups for column in group), np.int64)
    group_of[columns] = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    return group_of


def disjoint_runs(groups: Sequence[Group], limit: int) -> Iterator[list[Group]]:
    """Even runs of at most `limit` consecutive groups, cut wherever two would share a column."""
    limit = -(-len(groups) // -(-len(groups) // max(1, limit)))
    run: list[Group] = []
    taken: set[int] = set()
    for group in groups:
        if len(run) == limit or not taken.isdisjoint(group):
            yield run
            run, taken = [], set()
        run.append(group)
        taken.update(group)
    yield run
