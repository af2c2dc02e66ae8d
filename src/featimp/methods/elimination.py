"""One run of backward elimination, which ranks features on its training rows alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from featimp.arrays import Floats, Indices, Mask
from featimp.errors import FeatureImportanceError
from featimp.inputs.features import Group
from featimp.methods.bags import out_of_bag_voters
from featimp.methods.folds import Folds
from featimp.methods.problem import Problem
from featimp.methods.study import Shuffling, Study
from featimp.readers.forests import bag_of
from featimp.runtime.progress import Advance
from featimp.structure.association import distances, ordered_values

RANKING_ROWS, RANKING_SHUFFLES = 3_000, 8_000  # enough to rank by; the second is rows times repeats
INNER_SHARE = 0.25
LIKENESS_ROWS, LIKENESS_FEATURES = 1_000, 200


@dataclass(frozen=True)
class Run:
    """`fold` is None for the run on all rows. `sizes` fall from the number of `groups`."""

    fold: int | None
    groups: list[Group]
    sizes: list[int]
    seed: int


@dataclass(frozen=True)
class Elimination:
    scores: Floats  # on the test rows, by size
    rounds: Indices  # by feature: how many of the sizes it is in


def eliminate(folds: Folds, run: Run, advance: Advance) -> Elimination:
    every = np.arange(folds.problem.table.n_rows)
    train, test = (every, None) if run.fold is None else folds.splits[run.fold]
    ranker = _Ranker(folds, train, np.random.RandomState(run.seed))
    order = ranker.generator.permutation(len(run.groups))  # so that no tie goes by position
    scores, rounds = [], np.zeros(len(order), np.int64)
    for size in run.sizes:
        order = order[:size]
        rounds[order] += 1
        groups = [run.groups[feature] for feature in order]
        columns, fitted = np.sort(np.concatenate(groups)), None
        if test is not None:
            fitted = folds.fit_on(train, columns)
            scores.append(next(iter(fitted(test).scores().values()))[0])
        if size > run.sizes[-1]:
            order = order[np.argsort(-ranker.worth(groups, columns, fitted), kind="stable")]
        advance(1 / len(run.sizes))
    return Elimination(np.array(scores), rounds)


class _Ranker:
    """By permutation importance: out of bag where that is unbiased, and else on inner test rows."""

    def __init__(self, folds: Folds, train: Indices, generator: np.random.RandomState) -> None:
        self._folds, self._train, self.generator = folds, train, generator
        self._has_bags, self._inner = not folds.dependence.groupings, self._inner_split()
        some = generator.permutation(train)[:LIKENESS_ROWS]
        self._cells, self._is_category = ordered_values(folds.problem.table.take_rows(some))

    def worth(
        self, groups: list[Group], columns: Indices, fitted: Callable[[Indices], Problem] | None
    ) -> Floats:
        voters = None
        if self._has_bags:
            problem = (fitted or self._folds.fit_on(self._train, columns))(self._train)
            self._has_bags = (voters := _voters(problem)) is not None
        if voters is None:
            problem = self._folds.fit_on(self._inner[0], columns)(self._inner[1])
        rows = (
            np.arange(problem.table.n_rows)
            if voters is None
            else np.flatnonzero(voters.any(axis=0))
        )
        n_repeats = min(8, RANKING_SHUFFLES // min(len(rows), RANKING_ROWS))
        study = Study(problem, Shuffling(n_repeats), self.generator, None, voters)
        if len(rows) < problem.table.n_rows or len(rows) > RANKING_ROWS:
            study = study.take(np.sort(self.generator.permutation(rows)[:RANKING_ROWS]))
        # A model that can't lose columns has them all still, at constants.
        places = np.arange(self._folds.problem.table.n_columns)
        if problem.table.n_columns == len(columns):
            places[columns] = np.arange(len(columns))
        moved = [tuple(places[list(group)].tolist()) for group in groups]
        drops = next(iter(study.run(moved, lambda _: None).values())).values.mean(axis=1)
        return self._less_what_is_shared(np.nan_to_num(drops), groups)

    def _less_what_is_shared(self, drops: Floats, groups: list[Group]) -> Floats:
        """Two columns that say the same both look needed, so the weaker counts for the rest."""
        ranked = [at for at in np.argsort(-drops, kind="stable") if len(groups[at]) == 1]
        strong = [at for at in ranked[:LIKENESS_FEATURES] if drops[at] > 0]
        if len(strong) > 1:
            columns = [groups[at][0] for at in strong]
            likeness = 1 - distances(self._cells[:, columns], self._is_category[columns])
            drops[strong] *= 1 - np.tril(likeness, -1).max(axis=1) ** 2
        return drops

    def _inner_split(self) -> tuple[Indices, Indices]:
        """The last rows in time, some whole groups, or rows at random from each class."""
        train, problem = self._train, self._folds.problem
        if groupings := self._folds.dependence.groupings:
            units = np.unique(groupings[0].labels[train], return_inverse=True)[1]
            units = (
                units if groupings[0].span else self.generator.permutation(units.max() + 1)[units]
            )
            is_held = units >= int((1 - INNER_SHARE) * (units.max() + 1))
            if not is_held.all():
                return train[~is_held], train[is_held]
        rows = self.generator.permutation(train)
        if problem.labels is not None and problem.target.values is not None:
            rows = rows[problem.target.values[rows].ravel().argsort(kind="stable")]
        is_held = np.arange(len(rows)) % round(1 / INNER_SHARE) == 1
        return np.sort(rows[~is_held]), np.sort(rows[is_held])


def _voters(problem: Problem) -> Mask | None:
    """None where the model or the scorer rules out out-of-bag scores."""
    model, y = problem.caller.model, problem.target.values
    if y is None or problem.bind()[1]:
        return None
    try:
        with bag_of(model, problem.table) as trees:
            voters = out_of_bag_voters(model, trees, {None: problem.table}, y)
    except FeatureImportanceError:
        return None
    return voters if voters.any() and not trees.inputs.mixed else None
