"""Strata of rows that are alike in the other features: the leaves of a small tree."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from featimp.arrays import Floats, Indices
from featimp.inputs.features import Group
from featimp.inputs.table import Table, as_table
from featimp.runtime.threads import map_tasks, slices
from featimp.trees.estimators import DecisionTreeRegressor
from featimp.trees.refits import SharedRanks

MIN_LEAF_ROWS = 5
MAX_LEVELS = 16
_QUICK_CELLS = 5_000_000  # Ctrl-C waits for a tree on another thread


class Conditioner:
    def __init__(self, table: Table, within: Indices | None) -> None:
        self._table, self._within = as_table(table), within
        self._ranks = SharedRanks(DecisionTreeRegressor(), table)

    def each(self, groups: Sequence[Group], n_threads: int) -> Iterator[Indices]:
        """Each group's strata, from a few trees at once where they are quick."""
        is_quick = self._table.n_rows * self._table.n_columns <= _QUICK_CELLS
        for part in slices(len(groups), 4 * n_threads if is_quick else 1):
            yield from map_tasks(self._strata, groups[part], n_threads)

    def _strata(self, group: Group) -> Indices:
        n_rows = self._table.n_rows
        others = np.setdiff1d(np.arange(self._table.n_columns), group)
        targets = np.column_stack([part for column in group for part in self._describe(column)])
        targets = targets[:, targets.std(axis=0) > 0]
        leaves = np.zeros(n_rows, np.int64)
        if others.size and targets.size:
            # A tree adds up its outputs' squared errors, so together they get a variance of 1.
            scales = targets.std(axis=0) * np.sqrt(targets.shape[1])
            leaves = self._leaves((targets - targets.mean(axis=0)) / scales, others)
        if self._within is not None:
            leaves = leaves + n_rows * self._within
        return np.unique(leaves, return_inverse=True)[1].astype(np.int64)

    def _leaves(self, targets: Floats, others: Indices) -> Indices:
        """A split must gain more than the best of many splits on noise would, or an independent
        feature would lose importance. The second tree measures that against the first's residue."""
        n_rows = len(targets)
        inputs = self._table.take_columns(others).native
        noise = (2 * np.log(len(others)) + 10) / n_rows
        unexplained = 1.0
        for _ in range(2):
            tree = DecisionTreeRegressor(
                min_samples_leaf=MIN_LEAF_ROWS,
                min_impurity_decrease=noise * unexplained / targets.shape[1],
                random_state=0,
            )
            self._ranks.fit(tree, targets, None, np.arange(n_rows), others)
            unexplained = max(0.0, 1 - tree.compute_feature_importances(normalize=False).sum())
        return np.unique(tree.apply(inputs), return_inverse=True)[1].astype(np.int64)

    def _describe(self, column: int) -> list[Floats]:
        """A column as numbers to predict: normal scores or common levels, and whether it is NaN."""
        values = self._ranks.ranked.matrix[:, [column]]
        values = (values.toarray() if sparse.issparse(values) else values)[:, 0]
        is_missing = np.isnan(values)
        levels, codes, counts = np.unique(
            values[~is_missing], return_inverse=True, return_counts=True
        )
        if self._ranks.ranked.encoding.kinds[column] == "categories":
            common = levels[np.argsort(-counts, kind="stable")[:MAX_LEVELS]]
            return [is_missing * 1.0, *((values == level) * 1.0 for level in common)]
        scores = np.zeros(len(values))
        scores[~is_missing] = ndtri((counts.cumsum() - counts / 2) / counts.sum())[codes]
        return [is_missing * 1.0, scores]
