"""All rows as donors: the distinct values that a column can take."""

from collections.abc import Iterable

import numpy as np

from featimp.arrays import Array, Matrix


class Levels:
    """The distinct values of each group, in order, with one more level that ends each group.
    The values are those of a table's rows from `first_row` on."""

    def __init__(self, by_group: Iterable[Matrix], first_row: int) -> None:
        rows, shares, self.of_row = [], [], []
        for values in by_group:
            order, is_new = _sort_rows(values)
            self.of_row.append(np.empty(len(values), np.int32))
            self.of_row[-1][order] = np.cumsum(is_new) - 1
            firsts = np.flatnonzero(is_new)
            rows.append(np.append(order[firsts], 0))
            shares.append(np.append(firsts / len(values), 1))
        self.rows = (np.concatenate(rows) + first_row).astype(np.int32)
        self.share_below = np.concatenate(shares)
        self.starts = np.cumsum([0, *map(len, rows)], dtype=np.int64)


def _sort_rows(values: Matrix) -> tuple[Array, Array]:
    if values.shape[1] == 1:
        order = values[:, 0].argsort()
    else:  # a pipeline may make several columns of one, or none
        order = np.lexsort(values.T) if values.size else np.arange(len(values))
    before, after = values[order[:-1]], values[order[1:]]
    is_same = (before == after) | np.isnan(before) & np.isnan(after)
    return order, np.append(True, ~is_same.all(axis=1))
