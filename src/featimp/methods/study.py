"""One fitted model on one table: the way from scorers and donors to drops in score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from featimp.arrays import Indices, Mask
from featimp.errors import FeatureImportanceError
from featimp.evaluators.choice import EngineChoice, check_engine, choose_evaluator
from featimp.evaluators.evaluator import Evaluator
from featimp.evaluators.steps import lone_walk
from featimp.inputs.features import Group
from featimp.inputs.vectors import is_count
from featimp.methods.problem import Problem
from featimp.reducers.dependence import Dependence
from featimp.reducers.drops import reduce_shuffles
from featimp.reducers.exact import reduce_exactly
from featimp.reducers.opaque import REASON, OpaqueScores, by_name
from featimp.reducers.reducer import Drops, Job
from featimp.replacements.donors import Shuffle
from featimp.replacements.matching import Matcher
from featimp.runtime.jobs import run_jobs, worker_count
from featimp.runtime.progress import Advance
from featimp.runtime.threads import default_threads, slices, thread_count
from featimp.scoring.metrics import Metric, RowMetric
from featimp.scoring.scorer import Scorer

Repeats = int | Literal["exact"]

_EXACT_WORKS = (
    "n_repeats='exact' works for tree models on the compiled engine, single features, plain "
    "shuffles, and scores that are means over rows, such as accuracy, log loss or r2"
)


@dataclass(frozen=True)
class Shuffling:
    """The arguments that say how to shuffle, checked."""

    n_repeats: Repeats
    within: Indices | None = None
    conditional: bool = False
    engine: EngineChoice = "auto"

    def __post_init__(self) -> None:
        check_engine(self.engine)
        if self.conditional not in (True, False):
            raise FeatureImportanceError(
                f"conditional must be True or False, got {self.conditional!r}"
            )
        if self.is_exact and (self.within is not None or self.conditional):
            raise _not_exact("within= or conditional=")
        if not self.is_exact and not is_count(self.n_repeats):
            raise FeatureImportanceError(
                f"n_repeats must be a positive integer or 'exact', got {self.n_repeats!r}"
            )
        if self.within is not None and np.bincount(self.within).max() < 2:
            raise FeatureImportanceError(
                "within must give some rows the same label, or nothing is shuffled; "
                "got a different label for every row scored"
            )

    @property
    def is_exact(self) -> bool:
        return isinstance(self.n_repeats, str) and self.n_repeats == "exact"

    def take(self, rows: Indices) -> "Shuffling":
        return self if self.within is None else replace(self, within=self.within[rows])


@dataclass(frozen=True)
class Study:
    problem: Problem
    shuffling: Shuffling
    generator: np.random.RandomState
    dependence: Dependence | None  # None where no variances are wanted
    voters: Mask | None = None
    jackknifes: bool = False
    is_relative: bool = False
    segments: tuple[Indices, ...] = ()  # the rows of each

    def take(self, rows: Indices) -> "Study":
        return replace(
            self,
            problem=self.problem.take(rows),
            shuffling=self.shuffling.take(rows),
            dependence=self.dependence and self.dependence.take(rows),
            voters=None if self.voters is None else self.voters[:, rows],
        )

    def run_on_workers(self, n_jobs: int | None, advance: Advance) -> dict[str, Drops]:
        """As `run`, with blocks of groups on joblib's workers where that is asked for and helps."""
        groups, n_threads = self.problem.features.groups, thread_count(n_jobs)
        with default_threads(n_threads):
            n_workers = worker_count(n_jobs, calls_model=False)
            if not n_workers:
                is_called = self._bound[1] or (self._evaluator and self._evaluator.calls)
                n_workers = worker_count(n_jobs, bool(is_called) and len(groups) > 1)
            if not n_workers:
                return self.run(groups, advance)
        blocks = [groups[part] for part in slices(len(groups), -(-len(groups) // (2 * n_workers)))]
        where = n_workers, n_threads, partial(_advance_by, advance, 1 / len(blocks))
        parts = run_jobs(_run_afresh, replace(self), blocks, *where)
        return {name: Drops.join([part[name] for part in parts]) for name in parts[0]}

    def run(self, groups: Sequence[Group], advance: Advance) -> dict[str, Drops]:
        """Drops by scorer name, in this process. Advances by 1 in all."""
        mixed = self._evaluator.mixed.keys() if self._evaluator else {}.keys()
        is_mixed = np.array([not mixed.isdisjoint(group) for group in groups])
        if not is_mixed.any():
            return self._reduce(groups, advance)
        if self.shuffling.is_exact:
            raise _not_exact("columns that a step of the pipeline mixes")
        called = replace(self, shuffling=replace(self.shuffling, engine="predict"))
        found, order = [], np.argsort(is_mixed, kind="stable")
        for study, places in ((self, order[: -is_mixed.sum()]), (called, order[-is_mixed.sum() :])):
            if some := [groups[place] for place in places]:
                share = partial(_advance_by, advance, len(some) / len(groups))
                found.append(study._reduce(some, share))
        return {
            name: Drops.join([each[name] for each in found], order.argsort()) for name in found[0]
        }

    def _reduce(self, groups: Sequence[Group], advance: Advance) -> dict[str, Drops]:
        problem, (metrics, opaque), evaluator = self.problem, self._bound, self._evaluator
        parts: dict[str, dict[str, list[Drops]]] = {s.name: {} for s in problem.scorers}

        def advance_groups(count: float) -> None:
            advance(count / (len(groups) * (len(opaque) + bool(metrics))))

        model = problem.caller.original
        by_blocks = self.dependence if self.jackknifes else None
        opaque_scores = [
            OpaqueScores(scorer, model, problem.table, problem.target, by_blocks)
            for scorer in opaque
        ]
        wanted = [s for s in problem.scorers if self.is_relative and s.name in metrics]
        best = {metrics[scorer.name]: scorer.best or 0.0 for scorer in wanted}
        for run, shuffle in self._shuffles(groups):
            if evaluator is not None:
                errors = self.dependence, by_blocks is not None, best
                job = Job(
                    evaluator, [*metrics.values()], *errors, advance_groups, *self._by_segment
                )
                passes = reduce_shuffles(job, run, shuffle) if shuffle else reduce_exactly(job, run)
                for name, *found in zip(metrics, *passes, strict=True):
                    parts[name].setdefault(name, []).extend(found)
            for scorer, scores in zip(opaque, opaque_scores, strict=True):
                assert shuffle is not None
                for name, drops in scores.measure(run, shuffle, advance_groups).items():
                    parts[scorer.name].setdefault(name, []).append(drops)
        return {name: Drops.join(found) for name, found in by_name(parts).items()}

    @cached_property
    def _bound(self) -> tuple[dict[str, Metric], list[Scorer]]:
        metrics, opaque = self.problem.bind()
        for scorer in self.problem.scorers:
            if self.shuffling.is_exact and not isinstance(metrics.get(scorer.name), RowMetric):
                raise _not_exact(f"scoring {scorer.name!r}")
        if opaque and self.shuffling.engine == "compiled":
            raise FeatureImportanceError(f"the compiled engine can't apply: {REASON}")
        return metrics, opaque

    @cached_property
    def _by_segment(self) -> tuple[list[Indices], dict[Metric, list[Metric]]]:
        others = {n: m for n, m in self._bound[0].items() if not isinstance(m, RowMetric)}
        bound = [self.problem.take(rows).bind()[0] for rows in self.segments if others]
        return [*self.segments], {m: [each[name] for each in bound] for name, m in others.items()}

    @cached_property
    def _evaluator(self) -> Evaluator | None:
        if not (metrics := self._bound[0].values()):
            return None
        methods = list(dict.fromkeys(metric.method for metric in metrics))
        needs = methods, min(metric.tolerance for metric in metrics), self.shuffling.engine
        caller, table = self.problem.caller, self.problem.table
        evaluator = choose_evaluator(caller.model, caller.classes, table, *needs, self.voters)
        if self.shuffling.is_exact and not lone_walk(evaluator):
            raise _not_exact(f"a model that isn't read as trees ({evaluator.reason})")
        return evaluator

    def _shuffles(
        self, groups: Sequence[Group]
    ) -> Iterator[tuple[Sequence[Group], Shuffle | None]]:
        """Runs of groups that share their donors; None stands for all donors."""
        shuffling, table = self.shuffling, self.problem.table
        if shuffling.n_repeats == "exact":
            if any(len(group) > 1 for group in groups):
                raise _not_exact("a group of several columns")
            yield groups, None
            return
        shuffle = Shuffle(self.generator, table.n_rows, shuffling.n_repeats, shuffling.within)
        if not shuffling.conditional:
            yield groups, shuffle
            return
        for group, strata in zip(
            groups, Matcher(table, shuffling.within).each(groups), strict=True
        ):
            yield (
                [group],
                shuffle if strata is None else replace(shuffle, strata=strata, avoids_self=True),
            )


def _advance_by(advance: Advance, share: float, done: float) -> None:
    advance(done * share)


def _run_afresh(study: Study, groups: Sequence[Group], advance: Advance) -> dict[str, Drops]:
    return replace(study).run(groups, advance)  # workers that are threads can't share an evaluator


def _not_exact(got: Any) -> FeatureImportanceError:
    return FeatureImportanceError(f"{_EXACT_WORKS}; got {got}. An integer n_repeats would work")
