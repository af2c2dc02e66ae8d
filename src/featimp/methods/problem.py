"""A model with the data and scorers to judge it by, checked before any work."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, ParamSpec, Protocol, TypeAlias, cast, overload

import numpy as np
from sklearn.utils import check_random_state

from featimp.arrays import Array, Floats, Indices, Seed
from featimp.errors import FeatureImportanceError
from featimp.inputs.features import (
    FeatureChoice,
    Features,
    choose_features,
    column_names,
    in_model_order,
)
from featimp.inputs.table import Table, as_table
from featimp.inputs.vectors import as_target, as_weights
from featimp.methods.provenance import recorded
from featimp.models.calling import call
from featimp.readers.identity import is_classifier
from featimp.reducers.dependence import Dependence, dependence_of, of_units
from featimp.reducers.opaque import by_name, score_opaquely
from featimp.results.importances import Importances
from featimp.scoring.binding import bind
from featimp.scoring.by_group import GroupScorer
from featimp.scoring.caller import Caller
from featimp.scoring.metrics import Metric
from featimp.scoring.scorer import Scorer
from featimp.scoring.scorers import Scoring, Scorings, as_scorers, is_several
from featimp.scoring.target import Target
from featimp.scoring.views import model_classes

Arguments = ParamSpec("Arguments")
Results: TypeAlias = Importances | dict[str, Importances]


class ScoringMethod(Protocol[Arguments]):
    """A method as type checkers see it: it gives a dict where there are several scorers."""

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, *args: Any, scoring: Scorings, **others: Any
    ) -> dict[str, Importances]: ...
    @overload
    def __call__(self, *args: Arguments.args, **others: Arguments.kwargs) -> Importances: ...


def overloaded(method: Callable[Arguments, Results]) -> ScoringMethod[Arguments]:
    return cast(ScoringMethod[Arguments], recorded(method))


@dataclass(frozen=True)
class Problem:
    caller: Caller
    table: Table
    target: Target
    labels: Array | None  # every class in y, where classes are predicted or scored
    features: Features
    scorers: list[Scorer]
    is_several: bool

    def package(self, results: dict[str, Importances]) -> Results:
        """One result, or a dict of them where there are several scorers."""
        is_one = not self.is_several and list(results) == [self.scorers[0].name]
        return results[self.scorers[0].name] if is_one else results

    @property
    def extremes(self) -> list[str]:
        """The scorers for which no interval would hold."""
        return [scorer.name for scorer in self.scorers if scorer.standard == "max_error"]

    def error(self, name: str, score: float | None) -> float | None:
        """How far a score is from the best that there is, if that is known."""
        best = next((scorer.best for scorer in self.scorers if scorer.name == name), None)
        return None if best is None or score is None else max(0.0, best - score)

    def dependence(self, clusters: Any) -> Dependence:
        """A scorer's own queries or dates are clusters, unless others are given."""
        own = [s.call for s in self.scorers if isinstance(s.call, GroupScorer)]
        if own and clusters is None:
            return of_units(own[0].groups, own[0].unit, own[0].is_serial)
        return dependence_of(clusters, self.table, self.target.values)

    def take(self, rows: Indices) -> "Problem":
        scorers = [scorer.take(rows) for scorer in self.scorers]
        return replace(
            self, table=self.table.take_rows(rows), target=self.target.take(rows), scorers=scorers
        )

    def fitted(self, model: Any, trained_on: Target) -> "Problem":
        classes = model_classes(model, self.table, trained_on, self.labels, self.scorers)
        return replace(self, caller=Caller(model, classes))

    def bind(self) -> tuple[dict[str, Metric], list[Scorer]]:
        """The scorers that need only responses as metrics, and the others."""
        bound = [
            (s, bind(s, self.caller, self.table, self.target, self.labels)) for s in self.scorers
        ]
        metrics = {scorer.name: metric for scorer, metric in bound if metric is not None}
        return metrics, [scorer for scorer, metric in bound if metric is None]

    def scores(self) -> dict[str, tuple[float, Floats | None]]:
        """Each score, with the rows' influences on it where they are known."""
        (metrics, opaque), caller, X = self.bind(), self.caller, self.table.native
        responses = {
            method: call(caller.model, method, caller.classes, X, self.table.n_rows)
            for method in dict.fromkeys(metric.method for metric in metrics.values())
        }
        scores: dict[str, dict[str, tuple[float, Floats | None]]] = {}
        for name, metric in metrics.items():
            influence = np.zeros(self.table.n_rows)
            score = metric.measure(responses[metric.method], influence)
            scores[name] = {name: (score, influence if metric.has_influence else None)}
        for scorer in opaque:
            found = score_opaquely(scorer, caller.original, X, self.target)
            scores[scorer.name] = {name: (score, None) for name, score in found.items()}
        return by_name(scores)

    def in_model_order(self) -> "Problem":
        table, features = in_model_order(self.caller.model, self.table, self.features)
        return replace(self, table=table, features=features)


def as_problem(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    scoring: Scoring | Scorings,
    default: Callable[[Any, Target], Scorer],
    feature_names: Iterable[Any] | None,
    features: FeatureChoice,
) -> Problem:
    require_instance(model)
    table = as_table(X, more_axes=True)
    values = None if y is None else as_target(y, table.n_rows)
    weights = as_weights(sample_weight, table.n_rows)
    target = Target(y if hasattr(y, "iloc") else values, values, weights, table.n_rows)
    scorers = as_scorers(scoring, lambda: default(model, target))
    for scorer in scorers:
        if scorer.methods and y is None:
            as_target(y, table.n_rows)
        if isinstance(scorer.call, GroupScorer):
            scorer.call.check_length(table.n_rows)
        if weights is not None and scorer.wants_weights and not scorer.takes_weights:
            raise FeatureImportanceError(
                f"sample_weight needs a scorer that takes it, got {scorer.name!r}"
            )
    names = column_names(table.n_columns, table.labels, feature_names)
    has_classes = is_classifier(model) or any(scorer.compares_classes for scorer in scorers)
    labels = target.labels if has_classes and target.could_be_classes else None
    chosen = choose_features(names, features)
    return Problem(Caller(model), table, target, labels, chosen, scorers, is_several(scoring))


def require_instance(model: Any) -> None:
    if isinstance(model, type):
        raise FeatureImportanceError(
            f"estimator must be an instance, such as {model.__name__}(), got the class"
        )


def draw_seeds(random_state: Seed | np.random.Generator, count: int) -> list[int]:
    """Seeds drawn as scikit-learn's permutation_importance draws its one."""
    if isinstance(random_state, np.random.Generator):
        return [int(seed) for seed in random_state.integers(2**31, size=count)]
    try:
        generator = check_random_state(random_state)
    except ValueError:
        raise FeatureImportanceError(
            "random_state must be None, an integer from 0 to 2**32 - 1 or a NumPy generator, "
            f"got {random_state!r}"
        ) from None
    return [int(generator.randint(2**31, dtype=np.int64)) for _ in range(count)]
