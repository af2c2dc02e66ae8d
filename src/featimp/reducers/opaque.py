"""Scorers that must be given the model and a whole table, one shuffle at a time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from featimp.arrays import Array, Indices, Positions
from featimp.errors import FeatureImportanceError
from featimp.inputs.features import Group
from featimp.inputs.table import Table
from featimp.reducers.dependence import Dependence
from featimp.reducers.jackknife import Jackknife
from featimp.reducers.reducer import Drops
from featimp.replacements.donors import Shuffle
from featimp.replacements.mixing import Mixer
from featimp.replacements.tiles import NO_GROUP, group_numbers
from featimp.runtime.progress import Advance
from featimp.scoring.delegated import call_scorer
from featimp.scoring.scorer import Scorer
from featimp.scoring.target import Target

Value = TypeVar("Value")

REASON = "the scorer needs the model itself, not just its predictions"


def score_opaquely(scorer: Scorer, model: Any, X: Any, target: Target) -> dict[str, float]:
    """Scores by name, since a callable may return several."""
    target = target if scorer.wants_weights else replace(target, weights=None)
    found = call_scorer(scorer, model, X, target)
    scores = found if isinstance(found, Mapping) else {scorer.name: found}
    for score in scores.values():
        if not isinstance(score, Real) and np.shape(score) != ():
            raise FeatureImportanceError(f"scoring must return a number, got {score!r}")
    return {str(name): float(score) for name, score in scores.items()}


def by_name(found: Mapping[str, Mapping[str, Value]]) -> dict[str, Value]:
    """All scorers' results. A key that several of them give is told apart by the scorer's name."""
    counts = Counter(key for scores in found.values() for key in scores)
    named = {
        key if counts[key] == 1 or key == name else f"{name}_{key}": value
        for name, scores in found.items()
        for key, value in scores.items()
    }
    if len(named) < counts.total():
        raise FeatureImportanceError(f"scoring must give distinct names, got {list(counts)}")
    return named


class OpaqueScores:
    """With a `dependence`, the drops get variances, at the cost of many more calls."""

    def __init__(
        self,
        scorer: Scorer,
        model: Any,
        table: Table,
        target: Target,
        dependence: Dependence | None,
    ) -> None:
        self._scorer, self._model, self._table, self._target = scorer, model, table, target
        self._mixer, self._dependence = Mixer(table), dependence
        self._baseline = self._score((), NO_GROUP, np.arange(table.n_rows, dtype=np.int32))

    def measure(
        self, groups: Sequence[Group], shuffle: Shuffle, advance: Advance
    ) -> dict[str, Drops]:
        values = {name: np.empty((len(groups), shuffle.n_repeats)) for name in self._baseline}
        by_block, own = [], partial(self._score_some, (), np.arange(self._table.n_rows))
        jackknife = self._dependence and Jackknife(
            own, self._dependence, shuffle.strata, shuffle.n_rows
        )
        for repeat, (donors,) in shuffle.batches(1):
            if jackknife:
                jackknife.shuffle(donors)
            for position, group in enumerate(groups):
                scores = self._score(group, 0, donors)
                drops = {name: self._baseline[name] - score for name, score in scores.items()}
                for name, drop in drops.items():
                    values[name][position, repeat] = drop
                if jackknife:
                    by_block.append(
                        jackknife.influences(partial(self._score_some, group, donors), drops)
                    )
                advance(1 / shuffle.n_repeats)
        found = {}
        for name, each in values.items():
            variance = None
            if jackknife:
                influences = np.reshape([blocks[name] for blocks in by_block], (*each.T.shape, -1))
                variance = jackknife.variance(influences.swapaxes(0, 1), each)
            found[name] = Drops(self._baseline[name], each, variance, reason=REASON)
        return found

    def _score(self, columns: Group, group: int, donors: Positions) -> dict[str, float]:
        group_of = group_numbers(self._table.n_columns, [columns])
        with self._mixer.mixed(slice(0, len(donors)), group_of, [(group, donors)]) as X:
            return score_opaquely(self._scorer, self._model, X, self._target)

    def _score_some(self, columns: Group, donors: Array, rows: Indices) -> dict[str, float]:
        X = self._table.take_rows(rows).borrow(self._table, dict.fromkeys(columns, donors[rows]))
        return score_opaquely(self._scorer, self._model, X.native, self._target.take(rows))
