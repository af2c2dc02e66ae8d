"""Chains: a donor's row, whose columns become the row's own a few at a time."""

from dataclasses import dataclass

import numpy as np

from featimp.arrays import Indices, Positions
from featimp.inputs.table import Table


@dataclass(frozen=True)
class Chains:
    """In chain i, column j is the row's own from step `turns[i, j]` on."""

    members: Positions  # by chain: the row, and then its donors
    turns: Positions  # chains by the user's columns, from 1 up to the last step
    n_steps: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.members), self.n_steps, self.members.shape[1] - 1

    def table(self, table: Table, sources: Indices) -> Table:
        """A row for each chain, step and donor, of a table made of the columns `sources`."""
        rows, donors = self.members[:, :1, None], self.members[:, None, 1:]
        is_own = self.turns[:, None, None, sources] <= np.arange(self.n_steps)[:, None, None]
        if type(table) is Table and table.native.ndim == 2:
            cells = np.where(is_own, table.native[rows], table.native[donors])
            return Table(cells.reshape(-1, table.n_columns))
        givers = (np.where(column, rows, donors).ravel() for column in np.moveaxis(is_own, -1, 0))
        copies = table.take_rows(np.broadcast_to(rows, self.shape).ravel())
        return copies.borrow(table, dict(enumerate(givers)))
