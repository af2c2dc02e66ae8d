"""A linear model under every shuffle, by exchanging one term of the sum."""

from functools import partial
from operator import matmul
from typing import Any

import numpy as np
from scipy import sparse

from featimp import _core
from featimp.arrays import Array, Floats
from featimp.evaluators.leaf import DENSE_VALUES, MatrixEvaluator
from featimp.models.links import across_classes
from featimp.models.parts import Affine
from featimp.replacements.chains import Chains
from featimp.replacements.mixing import mix_rows
from featimp.replacements.tiles import UNSHUFFLED, Cases, Tile
from featimp.runtime.threads import slices

# The sizes of sums, beside a typical row's terms, for which an exchange keeps enough digits.
LARGEST, SMALLEST = 2.0**10, 2.0**-18


class LinearUpdate(MatrixEvaluator):
    """A row or donor with far larger terms than is typical, or a sum that is far smaller, is added
    up afresh. So an outlier costs no other row a digit."""

    reason = "linear model, updated a term at a time"
    max_tile_rows = 1 << 14

    def __init__(self, part: Affine, X: Any, tolerance: float) -> None:
        self.X, self.sources, self.intercept = X, part.inputs.sources, part.intercept
        self.weights = np.ascontiguousarray(part.weights, np.float64)
        self.dtype = np.result_type(X.dtype, part.weights.dtype)
        self.n_outputs, self._given = self.weights.shape[1], (X, self.sources, self.weights)

        is_single = X.dtype == np.float32 and (self.weights.astype(X.dtype) == self.weights).all()
        self.precision = np.float32 if is_single else np.float64
        sizes = self._sizes(X)
        typical = float(np.quantile(sizes[sizes > 0], 0.1, method="lower")) if sizes.any() else 1.0
        self._is_large = sizes > LARGEST * typical
        self._most, self._least = 2 * float(sizes[~self._is_large].max()), SMALLEST * typical
        n_roundings = 4 + len(self.weights) * (not is_single)
        self.vote_margin = n_roundings * self._most * float(np.finfo(self.precision).eps)
        self.drift = self.vote_margin / 8 if is_single else 0.0
        # Fixed point keeps equal rows tied.
        self._shift = 0.0 if tolerance else _core.grid_shift(self._most)
        self._add_up_by_source()
        self._own, sizes = self._sums(self.X), sizes if self.X is X else self._sizes(self.X)
        self._own_answers = self._sums_afresh(self.X, self._own, sizes)

    def _add_up_by_source(self) -> None:
        """Where a column has become many, as by one-hot or TF-IDF, their terms move as one."""
        sources, place = np.unique(self.sources, return_inverse=True)
        n_inputs, width = self.weights.shape
        if 2 * len(sources) * width > n_inputs or len(sources) * width > DENSE_VALUES // 64:
            return
        cells = (
            np.arange(n_inputs).repeat(width),
            (place[:, None] * width + np.arange(width)).ravel(),
        )
        terms = self.X @ sparse.csc_array((self.weights.ravel(), cells))
        self.X = np.ascontiguousarray(terms.toarray() if sparse.issparse(terms) else terms)
        self.sources, self.weights = (
            sources.repeat(width),
            np.tile(np.eye(width), (len(sources), 1)),
        )

    def dense_width(self, tile: Tile) -> int:
        return max(1, int(np.count_nonzero(tile.group_of[self.sources] != UNSHUFFLED)))

    def evaluate(self, tile: Tile) -> tuple[Array, Array]:
        rows, group_of = tile.rows, tile.group_of[self.sources]
        columns = np.flatnonzero(group_of != UNSHUFFLED) if sparse.issparse(self.X) else slice(None)
        out = np.empty((*tile.shape, self.n_outputs), self.dtype)
        terms = *self.dense_block(tile, columns), group_of[columns], self.weights[columns]
        is_odd = _core.exchange_terms(*terms, self._own[rows], self._shift, self._least, out)
        if self._is_large.any():
            is_odd |= (self._is_large[rows] | self._is_large[tile.donors]).T[:, None]
        cells = np.flatnonzero(is_odd)
        for part in slices(len(cells), max(1, DENSE_VALUES // self.X.shape[1])):
            X = mix_rows(self.X, self.sources, tile.cases(cells[part]))
            sums = self._sums_afresh(X, self._sums(X), self._sizes(X))
            out.reshape(-1, self.n_outputs)[cells[part]] = sums
        return self._own_answers[rows].astype(self.dtype), out

    def follow(self, chains: Chains) -> Array:
        """The row's terms so far plus the donor's from there on, so that none is ever taken off."""
        X, members = self.dense_members(chains)
        turns = chains.turns[:, self.sources]
        order, each = turns.argsort(axis=1, kind="stable"), np.arange(len(turns))[:, None]
        terms = X[members[:, None], order[:, :, None]][..., None] * self.weights[order][:, :, None]
        sums = np.zeros((len(turns), turns.shape[1] + 1, *terms.shape[2:]))
        terms[:, :, :1].cumsum(axis=1, out=sums[:, 1:, :1])
        terms[:, ::-1, 1:].cumsum(axis=1, out=sums[:, -2::-1, 1:])
        counts = np.bincount(
            (turns + each * chains.n_steps).ravel(), None, each.size * chains.n_steps
        )
        sums = sums[each, counts.reshape(len(turns), -1).cumsum(axis=1)]
        out = sums[:, :, :1] + sums[:, :, 1:] + self.intercept
        return np.asarray(out, self.dtype)

    def recompute(self, cases: Cases) -> Array:
        X = mix_rows(self._given[0], self._given[1], cases)
        weights = np.asfortranarray(self._given[2], self.precision)
        return np.asarray(X @ weights + self.intercept.astype(self.precision), self.dtype)

    def _sums_afresh(self, X: Any, sums: Floats, sizes: Floats) -> Floats:
        """The same for equal rows, however they came about."""
        largest = across_classes(np.maximum, np.abs(sums))[:, 0]
        is_odd = (sizes > self._most) | (largest < self._least)
        odd, sums = np.flatnonzero(is_odd), sums.copy()
        sums[odd] = self._sums(X[odd], 0.0)
        return sums

    def _sizes(self, X: Any) -> Floats:
        """A bound on each row's sum of absolute terms, for any output."""
        weights = np.abs(self.weights).max(axis=1)
        parts = slices(X.shape[0], max(1, DENSE_VALUES * X.shape[0] // max(1, X.size)))
        product = matmul if sparse.issparse(X) else partial(np.einsum, "ij,j->i")
        sizes = [product(abs(X[part]), weights) for part in parts]
        return np.asarray(np.concatenate(sizes) + np.abs(self.intercept).max())

    def _sums(self, X: Any, shift: float | None = None) -> Floats:
        shift, n_rows = self._shift if shift is None else shift, X.shape[0]
        sums = np.empty((n_rows, self.n_outputs))
        for output, weights in enumerate(self.weights.T):
            if sparse.issparse(X):
                terms = X.data * weights[X.indices] + shift - shift
                rows = np.repeat(np.arange(n_rows), np.diff(X.indptr))
                sums[:, output] = np.bincount(rows, terms, n_rows)
                continue
            for part in slices(n_rows, max(1, self.tile_cells // len(weights))):
                terms = np.multiply(X[part], weights, order="C")
                sums[part, output] = (terms + shift - shift if shift else terms).sum(axis=1)
        return np.asarray(sums + (self.intercept + shift - shift))
