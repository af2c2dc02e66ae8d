"""A forest's answers for an encoded matrix, on threads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from featimp import _core
from featimp.arrays import Floats
from featimp.runtime.threads import map_tasks, slices

_FEW_ROWS = 32  # which take less time than measuring a large tree does
_FEWEST_STEPS = 100_000  # rows times trees times depth that are worth a thread
_MOST_WALKS = 2_000_000  # rows times trees in a task


def sum_trees(
    forest: _core.Forest,
    matrix: Any,
    n_threads: int,
    voters: NDArray[np.uint8] | None = None,
    leaves: NDArray[np.int32] | None = None,
) -> Floats:
    """Rows by outputs, from an array or CSR. `voters` and `leaves` are as `_core.predict`'s."""
    n_rows, n_trees = matrix.shape[0], len(forest.trees)
    sums = np.empty((n_rows, forest.n_outputs))

    def predict(part: slice) -> None:
        answers = (
            sums[part],
            None if voters is None else voters[:, part],
            None if leaves is None else leaves[part],
        )
        if not sparse.issparse(matrix):
            return _core.predict(forest, matrix[part], *answers)
        starts = matrix.indptr[part.start : part.stop + 1].astype(np.int64)
        stored = slice(starts[0], starts[-1])
        columns, entries = matrix.indices[stored].astype(np.int64), matrix.data[stored]
        return _core.predict_sparse(
            forest, starts - starts[0], columns, entries.astype(np.float64), *answers
        )

    n_walks = n_rows * n_trees
    depth = _core.mean_depth(forest.trees[0]) if n_rows > _FEW_ROWS else 0
    n_threads = int(max(1, min(n_threads, n_walks * depth / _FEWEST_STEPS)))
    n_tasks = n_threads * -(-n_walks // (n_threads * _MOST_WALKS))  # as many for each thread
    map_tasks(predict, slices(n_rows, -(-n_rows // n_tasks)), n_threads)
    return sums
