"""What a forest remembers of its bootstrap samples."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from featimp import _core
from featimp.arrays import Array, Floats, Indices

OUT_OF_BAG_LEAK = (
    "neighbouring rows are alike, and a row's neighbours trained the trees that judge it. Use "
    "held-out rows, or a featimp forest fitted with groups= (subjects, or long blocks of time)"
)

_CHECKED_CELLS = 1 << 16


@dataclass(frozen=True)
class Bags:
    """Enough to draw each tree's sample again, and to recognise the training data."""

    seeds: NDArray[np.uint64]
    n_draws: int
    n_rows: int
    weightless_rows: Indices  # left out before any draw
    checksum: int
    groups: Indices | None = None  # by drawable row, where whole groups were drawn

    def drawable_rows(self) -> Indices:
        return np.delete(np.arange(self.n_rows), self.weightless_rows)

    def out_of_bag(self) -> NDArray[np.uint8]:
        """Trees by drawable rows: 1 where the tree didn't draw the row."""
        n_rows = self.n_rows - len(self.weightless_rows)
        units = slice(None) if self.groups is None else self.groups
        counts = np.empty(n_rows if self.groups is None else self.groups.max() + 1, np.int32)
        mask = np.empty((len(self.seeds), n_rows), np.uint8)
        for tree, seed in enumerate(self.seeds.tolist()):
            _core.bag_counts(seed, self.n_draws, counts)
            mask[tree] = counts[units] == 0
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
