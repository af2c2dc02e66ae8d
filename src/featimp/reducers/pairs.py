"""For pairs of groups, the mean of (f(x) - f(a shuffled) - f(b shuffled) + f(both))² / 4."""

from dataclasses import dataclass

import numpy as np

from featimp import _core
from featimp.arrays import Array, Floats, Indices, Mask, Matrix, Positions
from featimp.evaluators.predictor import Predictor
from featimp.evaluators.walk import Walk
from featimp.inputs.features import Group
from featimp.models import links
from featimp.models.calling import call
from featimp.replacements.separate import SeparateShuffle
from featimp.replacements.tiles import group_numbers
from featimp.runtime.threads import slices

ALL_PAIRS_UP_TO, MOST_FEATURES, CALLED_FEATURES = 100, 5_000, 10
TASK_VALUES, TASK_ROW_TREES = 1 << 18, 1 << 16


@dataclass(frozen=True)
class Pairs:
    """`members` are the pairs' groups, and `pair_of` their positions for the kernel."""

    groups: list[Group]
    members: Indices
    pair_of: Positions
    shuffles: list[SeparateShuffle]
    shares: Floats

    @staticmethod
    def of(
        groups: list[Group], marks: Mask, shuffles: list[SeparateShuffle], shares: Floats
    ) -> "Pairs":
        """`marks` is a square that says which pairs to take."""
        members, pair_of = (
            np.argwhere(np.triu(marks | marks.T, 1)),
            np.full(marks.shape, -1, np.int32),
        )
        pair_of[*members.T] = pair_of[*members.T[::-1]] = np.arange(len(members))
        return Pairs(groups, members, pair_of, shuffles, shares)

    def tasks(self, predictor: Predictor) -> list[tuple[int, slice]]:
        walks = _walks(predictor)
        n_values = max(
            len(self.members) * predictor.evaluator.n_outputs, predictor.evaluator.n_inputs
        )
        n_trees = sum(len(walk.forest.trees) for walk, _ in walks)
        step = max(1, min(TASK_VALUES // n_values, TASK_ROW_TREES // max(1, n_trees)))
        parts = slices(len(self.shares), step)
        return [(repeat, rows) for repeat in range(len(self.shuffles)) for rows in parts]

    def walked(self, predictor: Predictor, task: tuple[int, slice]) -> tuple[int, Floats]:
        repeat, rows = task
        group_of, found = group_numbers(predictor.table.n_columns, self.groups), []
        for walk, matrix in _walks(predictor):
            groups, X = group_of[walk.sources], walk.whole_table
            donated = X[self.shuffles[repeat].donors(rows, groups), np.arange(len(groups))]
            out = np.zeros((rows.stop - rows.start, len(self.members), len(matrix)))
            _core.add_interactions(walk.forest, X[rows], donated, groups, self.pair_of, out)
            found.append(np.multiply(out, matrix, out) if matrix.size == 1 else out @ matrix)
        if not found:
            return repeat, np.zeros(len(self.members))
        return repeat, _mean_square(sum(found[1:], found[0]), self.shares[rows]) / 4

    def called(self, predictor: Predictor, repeat: int) -> tuple[int, Floats]:
        own = _shuffled(predictor, self.groups, self.shuffles[repeat], ())
        single = {
            group: _shuffled(predictor, self.groups, self.shuffles[repeat], (group,))
            for group in np.unique(self.members).tolist()
        }
        values = []
        for a, b in self.members.tolist():
            both = _shuffled(predictor, self.groups, self.shuffles[repeat], (a, b))
            change = (both.astype(np.float64) - single[a]) - (single[b].astype(np.float64) - own)
            # What the model's own rounding leaves of an additive pair.
            size = np.abs([own, single[a], single[b], both]).max(axis=0) + np.abs(own).mean()
            change[np.abs(change) <= 16 * np.finfo(own.dtype).eps * size] = 0
            values.append(_mean_square(change[:, None], self.shares)[0] / 4)
        return repeat, np.array(values)


def on_shared_paths(predictor: Predictor, groups: list[Group]) -> Mask:
    """Marks for all pairs, or among many groups for those that could interact."""
    if len(groups) <= ALL_PAIRS_UP_TO:
        return np.ones((len(groups), len(groups)), np.uint8)
    marks, group_of = (
        np.zeros((len(groups),) * 2, np.uint8),
        group_numbers(predictor.table.n_columns, groups),
    )
    for walk, _ in _walks(predictor):
        _core.mark_shared_paths(walk.forest, group_of[walk.sources], marks)
    return marks


def among_strongest(
    predictor: Predictor, groups: list[Group], shuffle: SeparateShuffle, shares: Floats
) -> Mask:
    """Marks for the pairs of the groups whose shuffles move the output most."""
    is_strong = np.ones(len(groups), np.uint8)
    if len(groups) > CALLED_FEATURES:
        own = _shuffled(predictor, groups, shuffle, ())
        changes = (_shuffled(predictor, groups, shuffle, (at,)) - own for at in range(len(groups)))
        sizes = np.array([_mean_square(change[:, None], shares)[0] for change in changes])
        is_strong[np.argsort(-sizes, kind="stable")[CALLED_FEATURES:]] = 0
    return np.outer(is_strong, is_strong)


def _walks(predictor: Predictor) -> list[tuple[Walk, Floats]]:
    """Each sum of trees, with the matrix from the outputs that it gives to the model's."""
    assert predictor.raw is not None
    found = []
    for leaf, matrix in predictor.raw.matrices.items():
        if isinstance(walk := predictor.evaluator.leaves[leaf], Walk):
            is_second = walk.n_outputs < len(matrix) and not matrix[0].any()
            found.append((walk, matrix[int(is_second) :] / walk.divisors(slice(0))))
    return found


def _shuffled(
    predictor: Predictor, groups: list[Group], shuffle: SeparateShuffle, which: tuple[int, ...]
) -> Matrix:
    table = predictor.table
    donors = shuffle.donors(slice(0, table.n_rows), np.array(which, np.int64)).T
    by_column = {c: rows for at, rows in zip(which, donors, strict=True) for c in groups[at]}
    X = table.borrow(table, by_column).native
    found = call(predictor.model, predictor.method, None, X, table.n_rows)
    return links.telling_outputs(predictor.method, found)


def _mean_square(changes: Array, shares: Floats) -> Floats:
    """Rows by pairs by outputs; the outputs' squares are added."""
    flat = np.square(changes, dtype=np.float64).reshape(len(changes), -1)
    return np.asarray(np.einsum("r,rc->c", shares, flat).reshape(changes.shape[1:]).sum(axis=1))
