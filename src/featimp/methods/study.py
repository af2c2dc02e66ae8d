"""One fitted model on one table: the way from scorers and donors to drops in score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from featimp.arrays import Array, Indices
from featimp.engines.choice import EngineChoice, choose_engine
from featimp.engines.donors import Shuffle
from featimp.engines.engine import Engine
from featimp.engines.exact import measure_exactly
from featimp.engines.measure import Measurement, measure
from featimp.engines.opaque import REASON, OpaqueScores, by_name, score_opaquely
from featimp.engines.tally import Drops
from featimp.engines.walk import WalkEngine
from featimp.errors import FeatureImportanceError
from featimp.inputs.features import Group
from featimp.inputs.table import Table
from featimp.inputs.vectors import is_count
from featimp.methods.conditioning import Conditioner
from featimp.runtime.jobs import run_jobs, worker_count
from featimp.runtime.progress import Advance
from featimp.runtime.threads import slices, thread_count
from featimp.scoring.binding import bind
from featimp.scoring.caller import Caller
from featimp.scoring.metrics import Metric, RowMetric
from featimp.scoring.scorers import Scorer
from featimp.scoring.target import Target

Repeats = int | Literal["exact"]

_EXACT_WORKS = (
    "n_repeats='exact' works for tree models on the compiled engine, single features, plain "
    "shuffles, and accuracy, log loss, Brier, squared or absolute error, or r2"
)


@dataclass(frozen=True)
class Shuffling:
    """The arguments that say how to shuffle, checked."""

    n_repeats: Repeats
    within: Indices | None = None
    conditional: bool = False
    engine: EngineChoice = "auto"

    def __post_init__(self) -> None:
        if self.engine not in get_args(EngineChoice):
            raise FeatureImportanceError(
                f"engine must be one of {get_args(EngineChoice)}, got {self.engine!r}"
            )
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
class Scored:
    """A fitted model and the rows to score it on. `labels` are all of y's, in any fold."""

    caller: Caller
    table: Table
    target: Target
    labels: Array | None
    scorers: list[Scorer]

    def bind(self) -> tuple[dict[str, Metric], list[Scorer]]:
        """The scorers that need only responses as metrics, and the others."""
        bound = [
            (s, bind(s, self.caller, self.table, self.target, self.labels)) for s in self.scorers
        ]
        metrics = {scorer.name: metric for scorer, metric in bound if metric is not None}
        return metrics, [scorer for scorer, metric in bound if metric is None]

    def scores(self) -> dict[str, float]:
        metrics, opaque = self.bind()
        responses = {
            method: self.caller.respond(method, self.table.native, self.table.n_rows)
            for method in dict.fromkeys(metric.method for metric in metrics.values())
        }
        scores = {name: {name: m.score(responses[m.method])} for name, m in metrics.items()}
        for scorer in opaque:
            scores[scorer.name] = score_opaquely(
                scorer, self.caller.original, self.table.native, self.target
            )
        return by_name(scores)


@dataclass(frozen=True)
class Study:
    scored: Scored
    shuffling: Shuffling
    generator: np.random.RandomState
    with_errors: bool = False
    clusters: Indices | None = None
    voters: NDArray[np.uint8] | None = None

    def run(self, groups: Sequence[Group], advance: Advance) -> dict[str, Drops]:
        """Drops by scorer name, in this process. Advances by 1 in all."""
        return _Runner(self).run(groups, advance)

    def spread(
        self, groups: Sequence[Group], n_jobs: int | None, advance: Advance
    ) -> dict[str, Drops]:
        """The same, with blocks of groups on joblib's workers where that is asked for and helps."""
        n_threads, runner = thread_count(n_jobs), None
        n_workers = worker_count(n_jobs, calls_model=False)
        if not n_workers:
            runner = _Runner(self, n_threads)
            n_workers = worker_count(n_jobs, runner.calls_model)
        if runner is not None and (not n_workers or len(groups) == 1):
            return runner.run(groups, advance)
        blocks = [groups[part] for part in slices(len(groups), -(-len(groups) // (2 * n_workers)))]
        parts = run_jobs(
            Study.run, self, blocks, n_workers, n_threads, lambda done: advance(done / len(blocks))
        )
        return {name: Drops.join([part[name] for part in parts]) for name in parts[0]}


class _Runner:
    def __init__(self, study: Study, n_threads: int | None = None) -> None:
        self.study, self.n_threads = study, n_threads or thread_count(None)
        scored, choice = study.scored, study.shuffling.engine
        self.metrics, self.opaque = scored.bind()
        if study.shuffling.is_exact:
            for scorer in scored.scorers:
                if not isinstance(self.metrics.get(scorer.name), RowMetric):
                    raise _not_exact(f"scoring {scorer.name!r}")
        if self.opaque and choice == "compiled":
            raise FeatureImportanceError(f"the compiled engine can't apply: {REASON}")
        self.engine: Engine | None = None
        if self.metrics:
            metrics = list(self.metrics.values())
            self.engine = choose_engine(
                scored.caller, scored.table, metrics, choice, self.n_threads, study.voters
            )
            if study.shuffling.is_exact and not isinstance(self.engine, WalkEngine):
                raise _not_exact(f"a model that isn't read as trees ({self.engine.reason})")
        self.calls_model = bool(self.opaque) or getattr(self.engine, "name", None) == "predict"

    def run(self, groups: Sequence[Group], advance: Advance) -> dict[str, Drops]:
        study, scored = self.study, self.study.scored
        size = len(groups) * (len(self.opaque) + bool(self.metrics))
        parts: dict[str, dict[str, list[Drops]]] = {s.name: {} for s in scored.scorers}

        def advance_groups(count: float) -> None:
            advance(count / size)

        opaque = [
            OpaqueScores(scorer, scored.caller.original, scored.table, scored.target)
            for scorer in self.opaque
        ]
        for run, shuffle in self._shuffles(groups):
            if self.engine is not None:
                job = Measurement(
                    self.engine,
                    list(self.metrics.values()),
                    study.with_errors,
                    study.clusters,
                    self.n_threads,
                    advance_groups,
                )
                for found in measure(job, run, shuffle) if shuffle else measure_exactly(job, run):
                    for name, drops in zip(self.metrics, found, strict=True):
                        parts[name].setdefault(name, []).append(drops)
            for scorer, scores in zip(self.opaque, opaque, strict=True):
                assert shuffle is not None
                for name, drops in scores.measure(run, shuffle, advance_groups).items():
                    parts[scorer.name].setdefault(name, []).append(drops)
        return {name: Drops.join(found) for name, found in by_name(parts).items()}

    def _shuffles(
        self, groups: Sequence[Group]
    ) -> Iterator[tuple[Sequence[Group], Shuffle | None]]:
        """Runs of groups that share their donors; None stands for all donors."""
        shuffling, table = self.study.shuffling, self.study.scored.table
        if shuffling.n_repeats == "exact":
            if any(len(group) > 1 for group in groups):
                raise _not_exact("a group of several columns")
            yield groups, None
            return
        shuffle = Shuffle(self.study.generator, table.n_rows, shuffling.n_repeats, shuffling.within)
        if not shuffling.conditional:
            yield groups, shuffle
            return
        conditioner = Conditioner(table, shuffling.within)
        for group, strata in zip(groups, conditioner.each(groups, self.n_threads), strict=True):
            yield [group], replace(shuffle, strata=strata)


def _not_exact(got: Any) -> FeatureImportanceError:
    return FeatureImportanceError(f"{_EXACT_WORKS}; got {got}. An integer n_repeats would work")
