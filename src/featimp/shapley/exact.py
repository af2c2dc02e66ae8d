"""The exact values of a weighted sum of trees and linear models: the same sum of theirs."""

from typing import Any

import numpy as np
from scipy import sparse

from featimp.arrays import Floats, Indices
from featimp.evaluators.leaf import DENSE_VALUES
from featimp.evaluators.predictor import Predictor
from featimp.evaluators.walk import Walk
from featimp.inputs.table import Table
from featimp.models.parts import Affine, Inputs, Leaf, Trees
from featimp.runtime.threads import slices
from featimp.shapley.trees import TreeValues


class LinearValues:
    """Each input's term, less its mean over the background."""

    def __init__(self, part: Affine, matrix: Floats, player_of: Indices, background: Table) -> None:
        weights, n_players = part.weights @ matrix, int(player_of.max()) + 1
        places = np.arange(weights.shape[1])[:, None] * n_players + player_of
        cells = places.ravel(), np.tile(np.arange(len(weights)), weights.shape[1])
        self._terms = sparse.csr_array((weights.T.ravel(), cells))
        total = np.zeros(len(weights))
        step = max(1, DENSE_VALUES // (1 if sparse.issparse(background.native) else len(weights)))
        for rows in slices(background.n_rows, max(step, 1024)):
            some = background.take_rows(np.arange(rows.start, rows.stop))
            X = part.inputs.table({None: some}).native
            total += np.asarray(X.sum(axis=0, dtype=np.float64)).ravel()
        self._means = self._terms @ total / background.n_rows
        self.base: Floats = total @ weights / background.n_rows + part.intercept @ matrix

    def add(self, X: Any, out: Floats) -> None:
        terms = self._terms @ X.T
        terms = (terms.toarray() if sparse.issparse(terms) else terms) - self._means[:, None]
        terms = terms.reshape(len(out), -1, X.shape[0])
        out[:, : terms.shape[1]] += terms


class ExactValues:
    """`player_of` is by the user's column. Without a `background`, trees go by their cover, and
    linear models by the `fallback` table."""

    def __init__(
        self, predictor: Predictor, player_of: Indices, background: Table | None, fallback: Any
    ) -> None:
        assert predictor.raw is not None
        self._n_players, self._first = int(player_of.max()) + 1, predictor.evaluator.tables
        self._parts: dict[Leaf, TreeValues | LinearValues] = {}
        tables: dict[Inputs | None, Table] = {None: background} if background else {}
        for leaf, matrix in predictor.raw.matrices.items():
            players, walk = player_of[leaf.inputs.sources], predictor.evaluator.leaves[leaf]
            if isinstance(leaf, Trees) and isinstance(walk, Walk):
                rows = leaf.inputs.table(tables).native.copy() if background else None
                self._parts[leaf] = TreeValues(leaf, walk.whole_forest, matrix, players, rows)
            elif isinstance(leaf, Affine):
                self._parts[leaf] = LinearValues(leaf, matrix, players, background or fallback())
        self.base: Floats = predictor.raw.offset + sum(each.base for each in self._parts.values())

    def __call__(self, table: Table) -> tuple[Floats, None]:
        """Rows by players by outputs, with no error."""
        tables, self._first = self._first, {}  # the check has made the first rows' inputs already
        if tables.get(None) is not table:
            tables = {None: table}
        values = np.zeros((len(self.base), self._n_players, table.n_rows))
        for leaf, part in self._parts.items():
            part.add(leaf.inputs.table(tables).native, values)
        return values.T, None
