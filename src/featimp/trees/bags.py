"""What a forest remembers of its bootstrap samples."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from featimp import _core
from featimp.arrays import Array, Floats, Indices

_CHECKED_CELLS = 1 << 16


@dataclass(frozen=True)
class Bags:
    """Enough to draw each tree's sample again, and to recognise the training data."""

    seeds: NDArray[np.uint64]
    n_draws: int
    n_rows: int
    weightless_rows: Indices  # left out before any draw
    checksum: int

    def drawable_rows(self) -> Indices:
        return np.delete(np.arange(self.n_rows), self.weightless_rows)

    def out_of_bag(self) -> NDArray[np.uint8]:
        """Trees by drawable rows: 1 where the tree didn't draw the row."""
        counts = np.empty(self.n_rows - len(self.weightless_rows), np.int32)
        mask = np.empty((len(self.seeds), len(counts)), np.uint8)
        for tree, seed in enumerate(self.seeds.tolist()):
            _core.bag_counts(seed, self.n_draws, counts)
            mask[tree] = counts == 0
        return mask


def checksum(matrix: Any, targets: Floats) -> int:
    """Of every target, and of evenly spaced rows of X. The container and float type don't count."""
    rows = matrix[:: 1 + matrix.shape[0] * matrix.shape[1] // _CHECKED_CELLS]
    cells = rows.toarray() if sparse.issparse(rows) else rows
    return zlib.crc32(_canonical(cells), zlib.crc32(_canonical(targets)))


def _canonical(values: Array) -> Any:
    with np.errstate(over="ignore"):
        singles = values.astype("<f4", order="C")
    singles += 0  # so that -0 is 0
    singles[np.isnan(singles)] = np.nan
    return singles.data
