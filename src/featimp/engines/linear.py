"""The engine for linear models: exchange one term of the sum."""

from typing import Any

import numpy as np
from scipy import sparse

from featimp import _core
from featimp.arrays import Array, Floats
from featimp.engines.compiled import CompiledEngine, ReadModel
from featimp.engines.engine import UNSHUFFLED, Moves
from featimp.readers.reading import Linear
from featimp.runtime.threads import slices


class LinearEngine(CompiledEngine):
    reason = "linear model, updated a term at a time"
    max_tile_rows = 1 << 14

    def __init__(self, model: ReadModel) -> None:
        reading, X = model.reading, model.X
        assert isinstance(reading.model, Linear)
        super().__init__(model)
        self.weights = np.ascontiguousarray(reading.model.weights, np.float64)
        self.intercept = reading.model.intercept
        self.n_outputs = self.weights.shape[1]

        extremes = abs(X).max(axis=0).toarray() if sparse.issparse(X) else [X.max(0), -X.min(0)]
        sizes = np.max(extremes, axis=0).reshape(-1, 1) * np.abs(self.weights)
        largest_sum = float((sizes.sum(axis=0) + np.abs(self.intercept)).max())
        is_single = X.dtype == np.float32 and (self.weights.astype(X.dtype) == self.weights).all()
        self.precision = np.float32 if is_single else np.float64
        self.vote_margin = 8 * largest_sum * float(np.finfo(self.precision).eps)
        self.drift = self.vote_margin / 8 if is_single else 0.0

        # Fixed point keeps equal rows tied, unless an outlier would make its grid too coarse.
        self._shift = 0.0
        self._own = self._own_sums()
        if not model.tolerance and largest_sum < 1e5 * np.median(np.abs(self._own)):
            self._shift = _core.grid_shift(largest_sum)
            self._own = self._own_sums()

    def dense_width(self, moves: Moves) -> int:
        return max(1, int(np.count_nonzero(moves.group_of != UNSHUFFLED)))

    def raw_outputs(self, moves: Moves, rows: slice, own: Floats, out: Floats) -> None:
        is_sparse = sparse.issparse(self.X)
        columns = np.flatnonzero(moves.group_of != UNSHUFFLED) if is_sparse else slice(None)
        X, first, donors = self.dense_block(rows, moves.donors, columns)
        own[:] = self._own[rows]
        _core.exchange_terms(
            X, first, donors, moves.group_of[columns], self.weights[columns], own, self._shift, out
        )

    def predict_again(self, X: Any, rows: Array) -> Floats:
        weights = np.asfortranarray(self.weights, self.precision)
        return np.asarray(X @ weights + self.intercept.astype(self.precision), np.float64)

    def _own_sums(self) -> Floats:
        X, shift = self.X, self._shift
        sums = np.empty((self.n_rows, self.n_outputs))
        for output, weights in enumerate(self.weights.T):
            if sparse.issparse(X):
                terms = X.data * weights[X.indices] + shift - shift
                rows = np.repeat(np.arange(self.n_rows), np.diff(X.indptr))
                sums[:, output] = np.bincount(rows, terms, self.n_rows)
                continue
            for part in slices(self.n_rows, max(1, self.tile_cells // len(weights))):
                sums[part, output] = (X[part] * weights + shift - shift).sum(axis=1)
        return np.asarray(sums + (self.intercept + shift - shift))
