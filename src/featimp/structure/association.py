"""How closely columns of any type go together, from 0 to 1.

Measures of categories are less what chance gives, which for an identifier is everything.
"""

import numpy as np
from scipy import sparse

from featimp.arrays import Array, Floats, Indices, Matrix
from featimp.inputs.encoding import Encoding
from featimp.inputs.table import Table
from featimp.runtime.threads import slices
from featimp.structure.correlation import check_width, correlation_matrix, rank_columns, standardise

# Rarer levels count as one, so that no table of counts is mostly chance.
FEWEST_ROWS_A_LEVEL, MOST_LEVELS = 3, 256
_TABLE_CELLS, _DENSE_LEVELS = 1 << 22, 12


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
        among = levels.cramers_v()
        distance = np.block([[distance, ratios.T], [ratios, (among + among.T) / 2]])[
            np.ix_(places, places)
        ]
    np.subtract(1, distance, out=distance)
    distance.round(12, out=distance).clip(0, 1, out=distance)
    np.fill_diagonal(distance, 0)
    return distance


def pooled_levels(codes: Floats) -> Indices:
    """Codes from 0 on. A gap is a level."""
    whole = np.nan_to_num(codes, nan=-1).astype(np.int64) + 1
    counts = np.bincount(whole)
    commonest = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    kept = np.sort(commonest[counts[commonest] >= FEWEST_ROWS_A_LEVEL])
    new = np.full(len(counts), len(kept))
    new[kept] = np.arange(len(kept))
    return new[whole]


class Levels:
    """Some columns of `pooled_levels`, as a mark for each row and level."""

    def __init__(self, columns: list[Indices]) -> None:
        self._sizes = np.array([column.max() + 1 for column in columns])
        self._starts, n_rows = self._sizes.cumsum() - self._sizes, len(columns[0])
        places = (np.array(columns).T + self._starts).ravel()
        rows = np.arange(n_rows + 1) * len(columns)
        self._marks = sparse.csr_array((np.ones(len(places), np.float32), places, rows))
        self._counts = np.bincount(places).astype(np.float64)

    def cramers_v(self) -> Floats:
        """Columns by columns, with Bergsma's (2013) correction."""
        n_rows, n_levels = self._marks.shape
        found = np.empty((len(self._sizes),) * 2)
        # With few levels, a dense product is far quicker, and float32 counts exactly.
        is_dense = self._sizes.mean() <= _DENSE_LEVELS and n_rows * n_levels <= 16 * _TABLE_CELLS
        marks = self._marks.toarray() if is_dense and n_rows < 2**24 else self._marks.astype(float)
        for part in slices(len(found), max(1, _TABLE_CELLS // (n_levels * self._sizes.max()))):
            starts = self._starts[part]
            levels = slice(starts[0], starts[-1] + self._sizes[part][-1])
            table = marks[:, levels].T @ marks
            table = np.square(table.toarray() if sparse.issparse(table) else table, dtype=float)
            by_level = np.add.reduceat(table / self._counts, self._starts, axis=1)
            found[part] = np.add.reduceat(by_level / self._counts[levels, None], starts - starts[0])
        freedom = self._sizes - 1
        excess = found - 1 - np.outer(freedom, freedom) / (n_rows - 1)
        most = freedom - freedom**2 / (n_rows - 1)
        return _root_of_share(excess, np.minimum.outer(most, most))

    def correlation_ratios(self, standard: Floats) -> Floats:
        """Columns by those of `standard`, over the rows where that has a value (Kelley's ε)."""
        gaps, marks = np.isnan(standard), self._marks.T.astype(np.float64)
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
