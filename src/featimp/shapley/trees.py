"""The exact values of a sum of trees, by cover or against a background."""

from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import special

from featimp import _core
from featimp.arrays import Floats, Indices, Matrix
from featimp.evaluators.leaf import DENSE_VALUES, STRIP_ROWS, densified
from featimp.models.parts import Trees
from featimp.runtime.threads import run_tasks, slices, thread_count

# Trees are added up in these runs whatever the threads, so that no value depends on those.
FEWEST_RUNS, RUN_SPLITS = 4, 1 << 14
SHORTEST_RUN = 1 << 10  # splits times background rows; less takes longer to start than to do
RUN_MASKS = 1 << 22  # splits times background rows
KEPT_BYTES = 1 << 28  # of counted backgrounds; any more are counted again for each block of rows
THREADED_VISITS = 1 << 16  # rows times splits


class TreeValues:
    """`matrix` takes the trees' outputs to the model's, and `player_of` is by input."""

    def __init__(
        self, part: Trees, forest: _core.Forest, matrix: Floats, player_of: Indices, background: Any
    ) -> None:
        is_used = forest.used_features()
        is_used[0] = True
        self._absent, self._used = (
            part.absent,
            slice(None) if is_used.all() else is_used.nonzero()[0],
        )
        # As in CatBoost, an input that several players feed is a player, whose value they share.
        owners = [(player,) for player in player_of.tolist()]
        for each in part.combinations:
            owners[each.position] = tuple(sorted({*player_of[list(each.credited)].tolist()}))
        self._owners = list(dict.fromkeys(owners[at] for at in np.flatnonzero(is_used)))
        places = {owner: place for place, owner in enumerate(self._owners)}
        is_shared = max(map(len, self._owners)) > 1
        self._sole_owners = None if is_shared else np.array(self._owners)[:, 0]
        first = int(matrix.any(axis=1).argmax())  # of two classes, only the second counts
        self._matrix = matrix[first:] / (len(forest.trees) if part.averaged else 1)
        self._trees = _core.ShapleyTrees(
            forest,
            np.cumsum(is_used, dtype=np.int32) - 1,
            np.array([places.get(owner, 0) for owner in owners], np.int32),
            first,
            _gauss_rule if background is None else None,
        )
        sizes, n_background = self._trees.sizes, 1 if background is None else background.shape[0]
        self._n_splits, self._background = int(sizes.sum()), background
        most = max(self._n_splits // FEWEST_RUNS + 1, SHORTEST_RUN // n_background)
        most = min(most, RUN_SPLITS, RUN_MASKS // n_background + 1)
        edges = np.flatnonzero(np.diff((sizes.cumsum() - sizes) // most, prepend=-1, append=-1))
        step = max(1, min(RUN_MASKS // sizes.max(initial=1), DENSE_VALUES // self._trees.n_columns))
        parts = slices(n_background, step)
        self._runs = [(*trees, rows) for trees in pairwise(edges.tolist()) for rows in parts]
        self._counted: dict[int, _core.Background] = {}
        self._n_bytes, means = 0, self._trees.means
        if background is not None:
            means = _sums(forest, background, part.absent)[first:]
            self._matrix = self._matrix / n_background
        self.base: Floats = means @ self._matrix

    def add(self, X: Any, out: Floats) -> None:
        """To outputs by players by rows."""
        n_rows, n_threads, X = X.shape[0], thread_count(None), self._dense(X)
        # Against a background, rows share work, the more so the more there are.
        step = n_rows * len(self._runs) // (4 * n_threads) if self._background is None else 4096
        step = STRIP_ROWS * min(
            max(1, -(-step // STRIP_ROWS)), 16 if self._background is None else 64
        )
        total = np.zeros((self._trees.n_outputs, self._trees.n_players, n_rows))

        def work(task: tuple[slice, int]) -> tuple[slice, Floats]:
            rows, run = task
            if self._background is None:
                return rows, _core.shapley_by_cover(self._trees, *self._runs[run][:2], X[rows])
            return rows, _core.shapley_by_background(self._count(run), X[rows])

        def consume(done: tuple[slice, Floats]) -> None:
            total[:, :, done[0]] += done[1]

        tasks = [(rows, run) for rows in slices(n_rows, step) for run in range(len(self._runs))]
        run_tasks(
            work, tasks, consume, n_threads if n_rows * self._n_splits > THREADED_VISITS else 1
        )
        values = np.einsum("ko,kpr->opr", self._matrix, total)
        if self._sole_owners is not None:
            out[:, self._sole_owners] += values
            return
        for place, players in enumerate(self._owners):
            out[:, players] += values[:, place, None] / len(players)

    def _dense(self, X: Any) -> Matrix:
        return densified(X[:, self._used], self._absent)

    def _count(self, run: int) -> _core.Background:
        if (counted := self._counted.get(run)) is None:
            first, last, rows = self._runs[run]
            X = self._dense(self._background[rows]).astype(np.float64, copy=False)
            counted = _core.Background(self._trees, first, last, X)
            if self._n_bytes + counted.n_bytes <= KEPT_BYTES:
                self._counted[run], self._n_bytes = counted, self._n_bytes + counted.n_bytes
        return counted


def _sums(forest: _core.Forest, X: Any, absent: float) -> Floats:
    total = np.zeros(forest.n_outputs)
    for rows in slices(X.shape[0], max(1, DENSE_VALUES // X.shape[1])):
        raw = np.empty((rows.stop - rows.start, forest.n_outputs))
        _core.predict(forest, densified(X[rows], absent), raw)
        total += raw.sum(axis=0)
    return total


@cache
def _gauss_rule(n_points: int) -> Floats:
    points, weights = special.roots_legendre(n_points)
    return np.array([(points + 1) / 2, weights / 2])
