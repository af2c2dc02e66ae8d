"""How closely columns of any type go together, from 0 to 1.

Measures of categories are less what chance gives, which for an identifier is everything.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from featimp.arrays import Array, Floats, Indices, Matrix
from featimp.inputs.encoding import Encoding
from featimp.inputs.table import Table
from featimp.runtime.threads import slices
from featimp.structure.correlation import check_width, correlation_matrix, rank_columns, standardise

# Rarer levels count as one, so that no table of counts is mostly chance.
FEWEST_ROWS_A_LEVEL, MOST_LEVELS = 3, 256
_TABLE_CELLS, _DENSE_LEVELS = 1 << 22, 8


def ordered_values(table: Table) -> tuple[Matrix, Array]:
    """Numbers in the order of each column's values, or codes; and which columns have codes."""
    encoding, matrix = Encoding.learn(table, parses_text=False)
    for column in encoding.levels:
        matrix[:, column] = pooled_levels(matrix[:, column])
    is_category = np.isin(np.arange(table.n_columns), list(encoding.levels))
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix), is_category


def distances(matrix: Matrix, is_category: Array) -> Floats:
    """1 - likeness, rounded so that exact copies coincide."""
    standard = standardise(rank_columns(matrix[:, ~is_category] if is_category.any() else matrix))
    distance = correlation_matrix(standard)
    np.abs(distance, out=distance)
    if is_category.any():
        check_width(len(is_category))
        levels = Levels(list(matrix.T[is_category].astype(np.int64)))
        ratios, places = (
            levels.correlation_ratios(standard),
            is_category.argsort(kind="stable").argsort(),
        )
        distance = np.block([[distance, ratios.T], [ratios, levels.cramers_v()]])[
            np.ix_(places, places)
        ]
    np.subtract(1, distance, out=distance)
    distance.round(12, out=distance).clip(0, 1, out=distance)
    np.fill_diagonal(distance, 0)
    return distance


def pooled_levels(codes: Floats) -> Indices:
    """Codes from 0 on. A gap is a level."""
    whole = np.fmax(codes, -1).astype(np.int64) + 1
    counts = np.bincount(whole)
    commonest = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    kept = np.sort(commonest[counts[commonest] >= FEWEST_ROWS_A_LEVEL])
    new = np.full(len(counts), len(kept))
    new[kept] = np.arange(len(kept))
    return new[whole]


class Levels:
    """Some columns of `pooled_levels`, as a mark for each row and level."""

    def __init__(self, columns: list[Indices]) -> None:
        self._places = np.array(columns)
        self._sizes, n_rows = self._places.max(axis=1) + 1, len(columns[0])
        self._starts = self._sizes.cumsum() - self._sizes
        self._places += self._starts[:, None]
        places, rows = self._places.T.ravel(), np.arange(n_rows + 1) * len(columns)
        self._marks = sparse.csr_array((np.ones(len(places)), places, rows))
        self._counts = np.bincount(places).astype(np.float64)

    def _tables(self) -> Iterator[tuple[slice, Array]]:
        """Some columns at a time: the counts of their levels by their own and all later levels."""
        n_rows, n_levels = self._marks.shape
        # With few levels, a dense product is far quicker, and float32 counts exactly.
        is_dense = self._sizes.mean() <= _DENSE_LEVELS and n_rows * n_levels <= 16 * _TABLE_CELLS
        if is_dense and n_rows < 2**24:
            marks = np.zeros((n_levels, n_rows), np.float32)
            marks[self._places, np.arange(n_rows)] = 1
            step = max(1, _TABLE_CELLS // (n_levels * self._sizes.max()))
            for part in slices(len(self._sizes), step):
                later = marks[self._starts[part.start] :]
                yield part, later[: self._sizes[part].sum()] @ later.T
            return
        for column, (start, size) in enumerate(zip(self._starts, self._sizes, strict=True)):
            width = n_levels - start
            cells = self._places[column:] + ((self._places[column] - start) * width - start)
            counts = np.bincount(cells.ravel(), minlength=size * width)
            yield slice(column, column + 1), counts.reshape(size, width)

    def cramers_v(self) -> Floats:
        """Columns by columns, with Bergsma's (2013) correction."""
        found, n_rows = np.zeros((len(self._sizes),) * 2), self._marks.shape[0]
        for part, table in self._tables():
            first = self._starts[part.start]
            counts, starts = self._counts[first:], self._starts[part.start :] - first
            by_level = np.add.reduceat(np.square(table, dtype=float) / counts, starts, axis=1)
            by_level /= counts[: len(table), None]
            found[part, part.start :] = np.add.reduceat(by_level, starts[: part.stop - part.start])
        found = np.triu(found) + np.triu(found, 1).T
        freedom = self._sizes - 1
        excess = found - 1 - np.outer(freedom, freedom) / (n_rows - 1)
        most = freedom - freedom**2 / (n_rows - 1)
        return _root_of_share(excess, np.minimum.outer(most, most))

    def correlation_ratios(self, standard: Floats) -> Floats:
        """Columns by those of `standard`, over the rows where that has a value (Kelley's ε)."""
        gaps, marks = np.isnan(standard), self._marks.T
        counts = marks @ (~gaps).astype(np.float64) if gaps.any() else self._counts[:, None]
        sums = marks @ np.where(gaps, 0, standard)
        between = np.add.reduceat(sums**2 / np.maximum(counts, 1), self._starts)
        freedom, n_rows = (
            np.add.reduceat(counts > 0, self._starts, dtype=int) - 1,
            (~gaps).sum(axis=0),
        )
        chance = freedom / np.maximum(n_rows - 1, 1)
        return _root_of_share(between / np.maximum(n_rows, 1) - chance, 1 - chance)


def _root_of_share(part: Floats, whole: Floats) -> Floats:
    return np.asarray(np.sqrt((part / np.where(whole > 0, whole, np.inf)).clip(0, 1)))
