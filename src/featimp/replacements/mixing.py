"""Tables in which some columns come from other rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from narwhals.dependencies import get_pandas
from scipy import sparse

from featimp.arrays import Array, Indices, Positions
from featimp.inputs.table import FrameTable, PandasTable, SparseTable, Table
from featimp.replacements.tiles import UNSHUFFLED, Cases

# A group, and the row that gives its columns to each row of one copy.
Swap: TypeAlias = tuple[int, Positions]


def mix_rows(X: Any, sources: Indices, cases: Cases) -> Any:
    """A new row for each case, of an array or CSR matrix made from the columns `sources`."""
    group_of, rows, groups, donors = cases.group_of[sources], cases.rows, cases.groups, cases.donors
    if not sparse.issparse(X):
        return np.where(group_of == groups[:, None], X[donors], X[rows])
    # By entries, since arithmetic would drop stored zeros, which XGBoost tells from absent ones.
    own, donated = X[rows].tocoo(), X[donors].tocoo()
    kept, taken = group_of[own.col] != groups[own.row], group_of[donated.col] == groups[donated.row]
    data, row, column = (
        np.concatenate([getattr(own, part)[kept], getattr(donated, part)[taken]])
        for part in ("data", "row", "col")
    )
    return type(X)((data, (row, column)), shape=own.shape)


def mixed_table(table: Table, sources: Indices, cases: Cases) -> Table:
    """As `mix_rows`, in the table's own type."""
    if isinstance(table, SparseTable):
        return SparseTable(mix_rows(table.native, sources, cases))
    by_column = {
        column: np.where(cases.groups == group, cases.donors, cases.rows)
        for column, group in enumerate(cases.group_of[sources].tolist())
        if group != UNSHUFFLED
    }
    return table.take_rows(cases.rows).borrow(table, by_column)


class Mixer:
    """Stacks copies of a table's rows, each with one group swapped, in the table's own type.

    The stack is kept between calls, and only the swapped columns are written.
    """

    def __init__(self, table: Table) -> None:
        # A frame of one dtype is mixed as an array, since its columns are slow to set one by one.
        self._labels = table.native.columns if _is_one_block(table) else None
        self._index = getattr(table.native, "index", None)
        self._table = table if self._labels is None else Table(table.native.to_numpy())
        self._stacked_rows = slice(0)
        self._stack: Any = None
        self._is_overwritten: bool | None = None  # by the model; None until seen

    @contextmanager
    def mixed(self, rows: slice, group_of: Positions, swaps: Sequence[Swap]) -> Iterator[Any]:
        size = rows.stop - rows.start
        own = np.tile(np.arange(rows.start, rows.stop), len(swaps))
        groups = np.array([group for group, _ in swaps])
        donors = np.concatenate([donors for _, donors in swaps])
        if isinstance(self._table, SparseTable):
            cases = Cases(group_of, own, groups.repeat(size), donors)
            yield mix_rows(self._table.native, np.arange(len(group_of)), cases)
            return
        if self._stack is None or self._stacked_rows != rows or self._stack.n_rows < len(own):
            self._stack = None  # freed before the next is made
            self._stack = self._table.take_rows(own)
            self._stacked_rows = rows
        changes = [
            (np.flatnonzero(group_of == group), np.flatnonzero((groups == group).repeat(size)))
            for group in np.unique(groups)
        ]
        if isinstance(self._table, FrameTable):
            yield self._mixed_frame(self._table, own, donors, changes)
            return
        stack, X = self._stack.native[: len(own)], self._table.native
        for columns, places in changes:
            stack[places[:, None], columns] = X[donors[places, None], columns]
        yield stack if self._labels is None else self._as_frame(stack, own)
        for columns, places in changes:
            stack[places[:, None], columns] = X[own[places, None], columns]
        if self._is_overwritten is None:
            self._is_overwritten = not _is_same(stack[:size], X[rows])
        if self._is_overwritten:
            self._stack = None

    def _as_frame(self, stack: Array, rows: Array) -> Any:
        assert self._index is not None
        return get_pandas().DataFrame(stack, self._index[rows], self._labels, copy=False)

    def _mixed_frame(
        self, table: FrameTable, own: Array, donors: Array, changes: list[tuple[Array, Array]]
    ) -> Any:
        stack = self._stack
        stack = stack if stack.n_rows == len(own) else stack.take_rows(np.arange(len(own)))
        by_column: dict[int, Array] = {}
        for columns, places in changes:
            givers = own.copy()
            givers[places] = donors[places]
            by_column |= dict.fromkeys(columns.tolist(), givers)
        return stack.borrow(table, by_column).native


def _is_one_block(table: Table) -> bool:
    is_plain = isinstance(table, PandasTable) and type(table.native) is get_pandas().DataFrame
    dtypes = set(table.native.dtypes) if is_plain else ()
    return len(dtypes) == 1 and all(isinstance(d, np.dtype) and d.kind in "biuf" for d in dtypes)


def _is_same(first: Array, second: Array) -> bool:
    return bool(((first == second) | (first != first) & (second != second)).all())
