"""Scorers that must be given the model and a whole table, one shuffle at a time."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from featimp.arrays import Positions
from featimp.errors import FeatureImportanceError
from featimp.inputs.features import Group
from featimp.inputs.table import Table
from featimp.reducers.reducer import Drops
from featimp.replacements.donors import Shuffle
from featimp.replacements.mixing import Mixer
from featimp.replacements.tiles import NO_GROUP, group_numbers
from featimp.runtime.progress import Advance
from featimp.scoring.metrics import call_scorer
from featimp.scoring.scorers import Scorer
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
    def __init__(self, scorer: Scorer, model: Any, table: Table, target: Target) -> None:
        self._scorer, self._model, self._table, self._target = scorer, model, table, target
        self._mixer = Mixer(table)
        self._baseline = self._score((), NO_GROUP, np.arange(table.n_rows, dtype=np.int32))

    def measure(
        self, groups: Sequence[Group], shuffle: Shuffle, advance: Advance
    ) -> dict[str, Drops]:
        values = {name: np.empty((len(groups), shuffle.n_repeats)) for name in self._baseline}
        for repeat, (donors,) in shuffle.batches(1):
            for position, group in enumerate(groups):
                for name, score in self._score(group, 0, donors).items():
                    values[name][position, repeat] = self._baseline[name] - score
                advance(1 / shuffle.n_repeats)
        return {name: Drops(self._baseline[name], values[name], reason=REASON) for name in values}

    def _score(self, columns: Group, group: int, donors: Positions) -> dict[str, float]:
        group_of = group_numbers(self._table.n_columns, [columns])
        with self._mixer.mixed(slice(0, len(donors)), group_of, [(group, donors)]) as X:
            return score_opaquely(self._scorer, self._model, X, self._target)
