"""Trees under every shuffle, by the forked walk."""

from functools import cached_property, partial
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from featimp import _core
from featimp.arrays import Array, Floats, Indices, Mask, Matrix, Positions
from featimp.errors import FeatureImportanceError
from featimp.evaluators.leaf import DENSE_VALUES, MatrixEvaluator
from featimp.models.parts import Trees
from featimp.replacements.chains import Chains
from featimp.replacements.mixing import mix_rows
from featimp.replacements.tiles import Cases, Tile

# A tile takes milliseconds, so that threads share the work evenly and Ctrl-C is prompt.
TILE_ROW_TREES = 1 << 16
# Fixed point keeps too few digits of a smaller probability for its logarithm.
SMALLEST_SHARE = 1e-5
# Scores of a model that sums in float32 agree to 1e-5, where others agree to 1e-9 or better.
SINGLE_SLACK = 1e6
MAX_DENSE_CELLS = 1 << 28


class Walk(MatrixEvaluator):
    """With `voters[tree, row]`, each row is predicted by the trees marked for it alone."""

    def __init__(
        self, part: Trees, forest: _core.Forest, X: Any, tolerance: float, voters: Mask | None
    ) -> None:
        self.whole_forest = forest
        self.X, self.sources, self.absent = X, part.inputs.sources, part.absent
        if sparse.issparse(self.X):
            forest, used = _without_unused_columns(forest)
            self.X, self.sources = self.X[:, used], self.sources[used]
            if X.shape[0] * len(used) <= 8 * DENSE_VALUES:
                self.X = self.dense(self.X)
        self.forest, self.voters, self.averaged = forest, voters, part.averaged
        n_trees = max(1, len(forest.trees))
        self.reason = f"{n_trees} {'tree' if n_trees == 1 else 'trees'} read"
        self.max_tile_rows = TILE_ROW_TREES // n_trees

        digits = 23 if forest.single_precision else 51
        rounding = 0.0 if forest.has_exact_sums else forest.largest_sum * 2.0**-digits
        scale = n_trees if part.averaged and voters is None else 1
        self.vote_margin = 4 * n_trees * rounding / scale
        # A float32 model's own rounding is noise, of which a mean over rows keeps ever less.
        slack = SINGLE_SLACK * min(X.shape[0], 1000) ** 0.5 if forest.single_precision else 1
        self.is_ordered = rounding > 0 and (
            not rounding * n_trees**0.5 / scale <= tolerance * slack
            or (part.are_shares and forest.smallest_value < SMALLEST_SHARE)
        )
        # Exact mode has no ordered sums, so there a step that could be far off is predicted again.
        self.is_coarse = self.is_ordered and (
            part.are_shares or forest.largest_sum * 2.0**-51 * n_trees**0.5 / scale > tolerance
        )
        if forest.single_precision and not self.is_ordered:
            self.drift = rounding * n_trees**0.5
        self.n_outputs = forest.n_outputs
        if part.are_shares and forest.n_outputs == 2 and tolerance and not self.is_ordered:
            self.n_outputs = 1
        self._arenas: list[_core.Arena] = []  # those that no thread is using
        self._strips = partial(_core.StripPlan, forest, self.n_outputs, X.dtype == np.float32)
        self.plan = self._strips(self.sources.astype(np.int32))
        self._last_plan = b"", self.plan

    def evaluate(self, tile: Tile) -> tuple[Array, Array]:
        own = np.empty((tile.shape[0], self.n_outputs))
        out, group_of = np.empty((*tile.shape, self.n_outputs)), tile.group_of[self.sources]
        try:
            arena = self._arenas.pop()
        except IndexError:
            arena = _core.Arena()
        given, voters = (
            (self.forest, *self.dense_block(tile), group_of, own, out),
            self.voters_of(tile.rows),
        )
        plan = self._plan_for(group_of)
        _core.forked_walk(*given, self.is_ordered, self.averaged, voters, plan, arena)
        self._arenas.append(arena)
        return own, out

    def _plan_for(self, group_of: Positions) -> _core.StripPlan:
        """The usual plan serves wherever no group has two of the user's columns."""
        if self.plan.serves(group_of):
            return self.plan
        key, plan = self._last_plan
        if key != group_of.tobytes():
            self._last_plan = key, plan = group_of.tobytes(), self._strips(group_of)
        return plan

    def follow(self, chains: Chains) -> Floats:
        out = np.empty((*chains.shape, self.n_outputs))
        turns = np.ascontiguousarray(chains.turns[:, self.sources])
        _core.walk_chains(self.forest, *self.dense_members(chains), turns, out)
        return out / self.divisors(slice(0)) if self.averaged else out

    @cached_property
    def whole_table(self) -> Matrix:
        if sparse.issparse(self.X) and (n_cells := prod(self.X.shape)) > MAX_DENSE_CELLS:
            raise FeatureImportanceError(
                f"a sparse X may have {MAX_DENSE_CELLS:,} cells here, in the columns that the "
                f"trees use, got {n_cells:,}: pass fewer rows"
            )
        return self.dense(self.X)

    def mixed(self, cases: Cases) -> Matrix:
        return self.dense(mix_rows(self.X, self.sources, cases))

    def recompute(self, cases: Cases) -> Floats:
        raw = np.empty((len(cases.rows), self.forest.n_outputs))
        _core.predict(self.forest, self.mixed(cases), raw, self.voters_of(cases.rows))
        return raw / self.divisors(cases.rows)

    def voters_of(self, rows: slice | Array) -> Mask | None:
        return None if self.voters is None else self.voters[:, rows]

    def divisors(self, rows: slice | Array) -> Array:
        """What each row's sums are divided by, as a column, or one number for all."""
        if self.voters is not None:
            return np.asarray(self.voters[:, rows].sum(axis=0)[:, None])
        return np.array(len(self.forest.trees) if self.averaged else 1)


def _without_unused_columns(forest: _core.Forest) -> tuple[_core.Forest, Indices]:
    """A sparse table is made dense a few rows at a time, and only in the columns that matter."""
    is_used = forest.used_features()
    is_used[0] = True
    renumbered = np.cumsum(is_used, dtype=np.int64) - 1
    arrays = (tree.arrays() for tree in forest.trees)
    trees = [_core.Tree(**{**tree, "feature": renumbered[tree["feature"]]}) for tree in arrays]
    compact = _core.Forest(trees, int(is_used.sum()), forest.base, forest.single_precision)
    return compact, np.flatnonzero(is_used)
