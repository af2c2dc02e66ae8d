"""A table made ready to grow trees on: encoded and ranked once, for any number of fits."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from featimp import _core
from featimp.arrays import Indices
from featimp.errors import FeatureImportanceError
from featimp.inputs.encoding import Encoding
from featimp.inputs.table import Table
from featimp.runtime.threads import map_tasks, slices

_CELLS_PER_TASK = 50_000
_FEWEST_SPARSE_ROWS, _SPARSE_SHARE = 1_000, 0.065


@dataclass(frozen=True)
class Sample:
    """Exactly the rows and columns of one fit."""

    encoding: Encoding
    matrix: Any
    columns: _core.Columns


@dataclass(frozen=True)
class Ranked:
    """The table with all its levels. A shared one has `ranks` for its samples, where that saves
    work, and takes all text as levels."""

    encoding: Encoding
    matrix: Any
    by_rank: bool
    has_text_labels: bool
    ranks: _core.Columns | None = None

    @classmethod
    def of(cls, table: Table, by_rank: bool, n_threads: int, shared: bool) -> Self:
        if max(table.n_rows, table.n_columns) > _core.MAX_TRAINING_ROWS:
            raise FeatureImportanceError(
                f"X may have {_core.MAX_TRAINING_ROWS} rows and as many columns at most to grow "
                f"trees on, got {table.n_rows} by {table.n_columns}"
            )
        encoding, matrix = Encoding.learn(table, parses_text=not shared)
        has_text_labels = all(isinstance(label, str) for label in table.labels or [None])
        ranks = None
        if shared and by_rank and not sparse.issparse(matrix):
            ranks = _prepare(matrix, [], True, n_threads)
        return cls(encoding, matrix, by_rank, has_text_labels, ranks)

    def sample(self, rows: Indices | None, columns: Indices, n_threads: int) -> Sample:
        matrix = self.matrix
        if not np.array_equal(columns, np.arange(matrix.shape[1])):
            matrix = matrix[:, columns]
        if rows is not None and not np.array_equal(rows, np.arange(matrix.shape[0])):
            matrix = matrix[rows] if sparse.issparse(matrix) else matrix.take(rows, axis=0)
        if self.encoding.levels and matrix is self.matrix:
            matrix = matrix.copy(order="K")
        encoding = self.encoding.narrow(columns, matrix)
        source = None if self.ranks is None or rows is None else (self.ranks, rows, columns)
        cells = matrix
        if self.by_rank and not encoding.levels and _is_mostly_zeros(matrix):
            cells, source = sparse.csc_array(matrix), None  # the same trees, sooner
        prepared = _prepare(cells, list(encoding.levels), self.by_rank, n_threads, source)
        return Sample(encoding, matrix, prepared)


def _is_mostly_zeros(matrix: Any) -> bool:
    if sparse.issparse(matrix) or len(matrix) < _FEWEST_SPARSE_ROWS:
        return False
    some = matrix[:: len(matrix) // 64]
    return bool(np.count_nonzero(some) < _SPARSE_SHARE * some.size)


def _prepare(
    matrix: Any,
    categories: list[int],
    by_rank: bool,
    n_threads: int,
    source: tuple[_core.Columns, Indices, Indices] | None = None,
) -> _core.Columns:
    n_columns = matrix.shape[1]
    if sparse.issparse(matrix):
        matrix = matrix.copy()
        matrix.check_format()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        matrix = matrix.tocsc()
    is_category = np.zeros(n_columns, np.uint8)
    is_category[categories] = True
    columns = _core.Columns(matrix, is_category, by_rank)

    def prepare(part: slice) -> None:
        if source is None:
            columns.prepare(part.start, part.stop)
        else:
            columns.inherit(*source, part.start, part.stop)

    step = max(1, _CELLS_PER_TASK * n_columns // max(1, matrix.size))
    map_tasks(prepare, slices(n_columns, step), n_threads)
    for column in categories if source else []:
        columns.prepare(column, column + 1)
    return columns
