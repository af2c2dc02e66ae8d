"""What the evaluator of one leaf of a model does."""

from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from featimp.arrays import Array, Indices, Matrix, Positions
from featimp.replacements.chains import Chains
from featimp.replacements.tiles import Cases, Tile

MAX_TILE_CELLS = 1 << 20
STRIP_ROWS = 64  # the walk takes this many rows for the price of one
DENSE_VALUES = 1 << 21

# A matrix that holds a tile's rows and their donors; and in it, the first row and the donors.
Block: TypeAlias = tuple[Matrix, int, Positions]


class LeafEvaluator(ABC):
    reason: str
    n_outputs: int
    sources: Indices  # the user's column behind each of its inputs
    precision: type[np.floating] = np.float64  # of the model's sums, whatever its output's dtype
    vote_margin = 0.0  # outputs this near a tie may have been rounded across it
    drift = 0.0  # how far from these outputs a model that sums in float32 may be

    @abstractmethod
    def tile_shape(self, whole: Tile) -> tuple[int, int, int]:
        """The most rows, groups and lanes to take at once."""

    @abstractmethod
    def evaluate(self, tile: Tile) -> tuple[Array, Array]:
        """Rows by outputs as they are, and rows by groups by lanes by outputs when shuffled."""

    @abstractmethod
    def follow(self, chains: Chains) -> Array:
        """Chains by steps by donors by outputs."""

    @abstractmethod
    def recompute(self, cases: Cases) -> Array:
        """Cases by all outputs, rounded as the model itself would."""


class MatrixEvaluator(LeafEvaluator):
    """A compiled one, on an array or on CSR that it makes dense a tile at a time."""

    X: Any
    max_tile_rows: int
    tile_cells = 1 << 17
    absent = 0.0

    def tile_shape(self, whole: Tile) -> tuple[int, int, int]:
        _, n_groups, n_lanes = whole.shape
        row_cells = n_groups * n_lanes * self.n_outputs
        step = min(self.tile_cells // row_cells, self.max_tile_rows)
        step = min(max(1, step // STRIP_ROWS) * STRIP_ROWS, MAX_TILE_CELLS // row_cells)
        if sparse.issparse(self.X):
            step = min(step, DENSE_VALUES // (self.dense_width(whole) * (n_lanes + 1)))
        return max(1, step), n_groups, n_lanes

    def dense_width(self, tile: Tile) -> int:
        return int(self.X.shape[1])

    def dense(self, X: Any) -> Matrix:
        return densified(X, self.absent)

    def dense_members(self, chains: Chains) -> tuple[Matrix, Positions]:
        """A matrix that holds the chains' rows and donors, and where in it they are."""
        if not sparse.issparse(self.X):
            return self.X, chains.members
        needed, places = np.unique(chains.members, return_inverse=True)
        return self.dense(self.X[needed]), places.reshape(chains.members.shape).astype(np.int32)

    def dense_block(self, tile: Tile, columns: Indices | slice = slice(None)) -> Block:
        rows, donors = tile.rows, tile.donors
        if not sparse.issparse(self.X):
            return self.X[:, columns], rows.start, donors
        needed = np.concatenate([np.arange(rows.start, rows.stop), donors.ravel()])
        local = np.arange(donors.shape[1], len(needed), dtype=np.int32).reshape(donors.shape)
        return self.dense(self.X[needed][:, columns]), 0, local


def densified(X: Any, absent: float) -> Matrix:
    if not sparse.issparse(X):
        return np.asarray(X)
    entries = X.tocoo()
    matrix = np.full(X.shape, absent, X.dtype)
    matrix[entries.row, entries.col] = 0
    np.add.at(matrix, (entries.row, entries.col), entries.data)
    return matrix
