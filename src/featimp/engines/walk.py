"""The engine for tree models: the forked walk."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from featimp import _core
from featimp.arrays import Array, Floats, Indices
from featimp.engines.compiled import CompiledEngine, ReadModel
from featimp.engines.engine import Moves

# A tile takes milliseconds, so that threads share the work evenly and Ctrl-C is prompt.
TILE_ROW_TREES = 1 << 16
# Fixed point keeps too few digits of a smaller probability for its logarithm.
SMALLEST_SHARE = 1e-5
# Scores of a model that sums in float32 agree to 1e-5, where others agree to 1e-9 or better.
SINGLE_SLACK = 1e6


class WalkEngine(CompiledEngine):
    """With `voters[tree, row]`, each row is predicted by the trees marked for it alone."""

    def __init__(self, model: ReadModel, voters: NDArray[np.uint8] | None = None) -> None:
        super().__init__(model)
        reading, forest, tolerance = model.reading, model.reading.model, model.tolerance
        assert isinstance(forest, _core.Forest)
        if sparse.issparse(self.X):
            forest, used = _without_unused_columns(forest)
            self.X, self.sources = self.X[:, used], self.sources[used]
        self.forest, self.voters = forest, voters
        n_trees = max(1, len(forest.trees))
        self.reason = f"{n_trees} {'tree' if n_trees == 1 else 'trees'} read into the forked walk"
        self.max_tile_rows = TILE_ROW_TREES // n_trees

        is_vote_share = reading.averaged and self.is_classifier
        digits = 23 if forest.single_precision else 51
        rounding = 0.0 if forest.has_exact_sums else forest.largest_sum * 2.0**-digits
        scale = n_trees if reading.averaged and voters is None else 1
        self.vote_margin = 4 * n_trees * rounding / scale
        if forest.single_precision:
            # Such a model's own rounding is noise, of which a mean over rows keeps ever less.
            tolerance *= SINGLE_SLACK * min(self.n_rows, 1000) ** 0.5
        self.is_ordered = rounding > 0 and (
            not rounding * n_trees**0.5 / scale <= tolerance
            or (is_vote_share and forest.smallest_value < SMALLEST_SHARE)
        )
        # Exact mode has no ordered sums, so there a step that could be far off is predicted again.
        self.is_coarse = self.is_ordered and (
            is_vote_share or forest.largest_sum * 2.0**-51 * n_trees**0.5 / scale > model.tolerance
        )
        if forest.single_precision and not self.is_ordered:
            self.drift = rounding * n_trees**0.5
        self.n_outputs = forest.n_outputs
        if is_vote_share and forest.n_outputs == 2 and model.tolerance and not self.is_ordered:
            self.n_outputs, self.tie = 1, 0.5
        self._arenas: list[_core.Arena] = []  # those that no thread is using
        self.plan: _core.StripPlan | None = None

    def prepare(self) -> None:
        if not self.is_ordered:
            self.plan = _core.StripPlan(self.forest, self.n_outputs, self.X.dtype == np.float32)

    def raw_outputs(self, moves: Moves, rows: slice, own: Floats, out: Floats) -> None:
        X, first, donors = self.dense_block(rows, moves.donors)
        try:
            arena = self._arenas.pop()
        except IndexError:
            arena = _core.Arena()
        _core.forked_walk(
            self.forest,
            X,
            first,
            donors,
            moves.group_of,
            own,
            out,
            self.is_ordered,
            self.reading.averaged,
            self.voters_of(rows),
            self.plan,
            arena,
        )
        self._arenas.append(arena)

    def predict_again(self, X: Any, rows: Array) -> Floats:
        raw = np.empty((len(rows), self.forest.n_outputs))
        _core.predict(self.forest, self.dense(X), raw, self.voters_of(rows))
        return raw / self.divisors(rows)

    def voters_of(self, rows: slice | Array) -> NDArray[np.uint8] | None:
        return None if self.voters is None else self.voters[:, rows]

    def divisors(self, rows: slice | Array) -> Array:
        """What each row's sums are divided by, as a column, or one number for all."""
        if self.voters is not None:
            return np.asarray(self.voters[:, rows].sum(axis=0)[:, None])
        return np.array(len(self.forest.trees) if self.reading.averaged else 1)


def _without_unused_columns(forest: _core.Forest) -> tuple[_core.Forest, Indices]:
    """A sparse table is made dense a few rows at a time, and only in the columns that matter."""
    is_used = forest.used_features()
    is_used[0] = True
    renumbered = np.cumsum(is_used, dtype=np.int64) - 1
    arrays = (tree.arrays() for tree in forest.trees)
    trees = [_core.Tree(**{**tree, "feature": renumbered[tree["feature"]]}) for tree in arrays]
    compact = _core.Forest(trees, int(is_used.sum()), forest.base, forest.single_precision)
    return compact, np.flatnonzero(is_used)
