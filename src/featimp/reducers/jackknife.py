"""The variance of a drop in any score, from scoring again without each block of rows."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from featimp.arrays import Floats, Indices, Positions
from featimp.reducers.dependence import Dependence, Grouping
from featimp.reducers.errors import Variance

MOST_BLOCKS = 24

# The scores, by name, of some of the rows.
ScoreRows: TypeAlias = Callable[[Indices], dict[str, float]]


class Jackknife:
    """A row is left out with the rows that it gave a value to, which shows its part as both."""

    def __init__(
        self, own: ScoreRows, dependence: Dependence, strata: Indices | None, n_rows: int
    ) -> None:
        is_stratified = strata is not None and strata.max() >= 2 * MOST_BLOCKS
        units = Grouping(strata if strata is not None and is_stratified else np.arange(n_rows))
        self._own, self._ways = own, [_blocks(each) for each in dependence.groupings or [units]]
        self._kept: list[Indices] = []
        self._own_scores: list[dict[str, float]] = []

    def shuffle(self, donors: Positions) -> None:
        """Turn to another repeat."""
        self._kept = [
            np.flatnonzero((blocks != block) & (blocks[donors] != block))
            for blocks in self._ways
            for block in range(blocks.max() + 1)
        ]
        self._own_scores = [self._own(rows) if rows.size else {} for rows in self._kept]

    def influences(self, shuffled: ScoreRows, drops: dict[str, float]) -> dict[str, Floats]:
        """Each block's, on this repeat's `drops`."""
        found = {name: np.full(len(self._kept), np.nan) for name in drops}
        for block, (rows, own) in enumerate(zip(self._kept, self._own_scores, strict=True)):
            for name, score in shuffled(rows).items() if own else ():
                share = len(rows) / len(self._ways[0])
                found[name][block] = share * (drops[name] - own[name] + score)
        return found

    def variance(self, influences: Floats, drops: Floats) -> Variance:
        """From groups by repeats by blocks, and groups by repeats."""
        n_repeats, total = drops.shape[1], Variance(np.zeros(len(drops)), np.ones(len(drops)))
        ends = np.cumsum([blocks.max() + 1 for blocks in self._ways])
        for by_block in np.split(influences, ends[:-1], axis=2):
            count = by_block.shape[2]
            by_block = (by_block - by_block.mean(axis=2, keepdims=True)) * (
                count / max(1, count - 1)
            ) ** 0.5
            found = Variance(
                np.square(by_block.mean(axis=1)).sum(axis=1), np.full(len(drops), count - 1.0)
            )
            # The luck of the shuffles shows in two blocks, and belongs in the variance once.
            luck = (by_block.var(axis=1).sum(axis=1) - drops.var(axis=1)) / max(1, n_repeats - 1)
            total += found.less(luck)
        return total


def _blocks(grouping: Grouping) -> Indices:
    units = np.unique(grouping.labels, return_inverse=True)[1]
    if not grouping.span:
        return units % MOST_BLOCKS
    count = min(MOST_BLOCKS, max(3, round((units.max() + 1) / grouping.span)))
    return np.asarray(units * count // (units.max() + 1))
