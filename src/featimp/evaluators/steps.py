"""Trees under every donor at once: each row's output as a step function of a column."""

from dataclasses import dataclass

import numpy as np

from featimp import _core
from featimp.arrays import Floats, Indices, Positions
from featimp.evaluators.evaluator import Evaluator, Responses
from featimp.evaluators.leaf import DENSE_VALUES, STRIP_ROWS
from featimp.evaluators.walk import Walk
from featimp.replacements.levels import Levels
from featimp.replacements.tiles import Cases, unchanged
from featimp.runtime.threads import slices

_TILE_ROW_TREES = 1 << 15


@dataclass(frozen=True)
class Steps:
    """Row i's steps are `bounds[i]:bounds[i + 1]`, each with a response and a span: its group, its
    first level and the level after its last."""

    rows: slice
    bounds: Indices
    spans: Positions
    responses: Responses


def lone_walk(evaluator: Evaluator) -> Walk | None:
    first, *others = evaluator.leaves.values()
    return first if type(first) is Walk and not others else None


class StepEvaluator:
    """The donors are the rows from `first_donor` on."""

    def __init__(self, evaluator: Evaluator, group_of: Positions, first_donor: int = 0) -> None:
        walk = lone_walk(evaluator)
        assert walk is not None
        self._evaluator, self._walk, self._group_of = evaluator, walk, group_of
        by_input, groups = group_of[walk.sources], range(group_of.max() + 1)
        donors = walk.X[first_donor:]
        by_group = (walk.dense(donors[:, np.flatnonzero(by_input == g)]) for g in groups)
        self.levels = Levels(by_group, first_donor)

        def at_levels(column: int) -> Floats:
            start, end = self.levels.starts[by_input[column] :][:2]
            values = walk.dense(walk.X[:, column : column + 1])
            return np.asarray(values[self.levels.rows[start : end - 1], 0], np.float64)

        forest = _with_marked_leaves(walk.forest) if walk.is_coarse else walk.forest
        plan = None if walk.is_coarse else walk.plan
        self._splits = _core.LevelSplits(forest, by_input, self.levels.starts, at_levels, plan)

    def tiles(self, n_rows: int) -> list[slice]:
        n_trees = len(self._walk.forest.trees)
        step = max(4, min(STRIP_ROWS, _TILE_ROW_TREES // max(1, n_trees)))
        return slices(n_rows, 4 * STRIP_ROWS if n_trees <= 16 else step)

    def respond(self, rows: slice) -> Steps:
        walk, own = self._walk, np.empty((rows.stop - rows.start, self._walk.n_outputs))
        X, divisors = walk.dense(walk.X[rows]), walk.divisors(rows)
        bounds, spans, raw = _core.exact_walk(self._splits, X, own, walk.voters_of(rows))
        own /= divisors
        raw /= divisors.repeat(np.diff(bounds), axis=0) if divisors.ndim else divisors

        def locate(steps: Indices) -> Cases:
            receivers = rows.start + np.searchsorted(bounds, steps, side="right") - 1
            donors = self.levels.rows[spans[steps, 1]]
            return Cases(self._group_of, receivers, spans[steps, 0], donors)

        if walk.is_coarse:
            own = walk.recompute(unchanged(len(self._group_of), rows.start, np.arange(len(own))))
            for part in slices(len(raw), max(1, DENSE_VALUES // X.shape[1])):
                raw[part] = walk.recompute(locate(np.arange(part.start, part.stop)))
        (leaf,) = self._evaluator.leaves
        responses = self._evaluator.combine(rows.start, locate, {leaf: own}, {leaf: raw})
        return Steps(rows, bounds, spans, responses)


def _with_marked_leaves(forest: _core.Forest) -> _core.Forest:
    """Whole numbers in place of the leaves' values. They add up exactly, and so show every step."""
    rng, trees = np.random.default_rng(0), []
    for tree in forest.trees:
        arrays = tree.arrays()
        distinct, codes = np.unique(arrays["values"], return_inverse=True)
        marks = rng.integers(2**50 // len(forest.trees), size=len(distinct)).astype(np.float64)
        arrays["values"] = marks[codes].reshape(tree.n_nodes, -1)
        trees.append(_core.Tree(**arrays))
    return _core.Forest(trees, forest.n_features, np.zeros(forest.n_outputs))
