"""The `scoring=` argument."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeAlias

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer, get_scorer_names

from featimp.errors import FeatureImportanceError
from featimp.scoring.caller import classifies

Scoring: TypeAlias = str | Callable[..., Any] | None
Scorings: TypeAlias = list[str] | tuple[str, ...] | set[str] | Mapping[str, Scoring]

_UNBOUNDED = ("positive_likelihood_ratio", "mutual_info_score")


@dataclass(frozen=True)
class Scorer:
    name: str
    call: Callable[..., Any]  # (model, X, y, sample_weight=...) -> score
    standard: str | None = None  # scikit-learn's name, where it is exactly that scorer
    methods: tuple[str, ...] = ()  # it needs only the first of these that a model has
    best: float | None = None

    @property
    def takes_weights(self) -> bool:
        function = self.call._score_func if self.methods else self.call  # type: ignore[attr-defined]
        return accepts_weights(function)


def accepts_weights(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters)


def is_several(scoring: Scoring | Scorings) -> bool:
    return isinstance(scoring, list | tuple | set | Mapping)


def as_scorers(scoring: Scoring | Scorings, default: Callable[[], Scorer]) -> list[Scorer]:
    named: list[tuple[str | None, Scoring]]
    if isinstance(scoring, Mapping):
        named = list(scoring.items())
    elif isinstance(scoring, list | tuple | set):
        named = [
            (None, item) for item in (sorted(scoring) if isinstance(scoring, set) else scoring)
        ]
    else:
        named = [(None, scoring)]
    scorers = [default() if item is None else _as_scorer(item) for _, item in named]
    scorers = [
        scorer if name is None else replace(scorer, name=str(name))
        for (name, _), scorer in zip(named, scorers, strict=True)
    ]
    names = [scorer.name for scorer in scorers]
    if not names or len(set(names)) < len(names):
        raise FeatureImportanceError(f"scoring must have one or more distinct names, got {names}")
    return scorers


def refit_default(model: Any) -> Scorer:
    """Not log loss, where one row that a forest gives probability 0 would dominate."""
    if not classifies(model):
        return _as_scorer("r2")
    return _as_scorer("neg_brier_score" if hasattr(model, "predict_proba") else "accuracy")


def own_score(model: Any) -> Scorer:
    """What `model.score` computes, by name where that is known."""
    if not hasattr(model, "score"):
        return _as_scorer("accuracy" if classifies(model) else "r2")
    method = getattr(model.score, "__func__", None)
    library = getattr(method, "__module__", "")
    if method is ClassifierMixin.score or _is_plain(model, library, "CatBoostClassifier"):
        return _as_scorer("accuracy")
    if method is RegressorMixin.score or _is_plain(model, library, "CatBoostRegressor"):
        return _as_scorer("r2")
    inner = None
    if isinstance(model, FrozenEstimator):
        inner = own_score(model.estimator)
    elif library == "sklearn.pipeline":
        inner = own_score(model[-1])
    elif library == "sklearn.model_selection._search":
        scorer = model.scorer_[model.refit] if isinstance(model.scorer_, dict) else model.scorer_
        inner = own_score(model.best_estimator_) if model.scoring is None else _as_scorer(scorer)
    return inner if inner is not None and inner.methods else Scorer("score", _call_score)


def _is_plain(model: Any, library: str, name: str) -> bool:
    return type(model).__name__ == name and library == "catboost.core"


def _call_score(model: Any, X: Any, y: Any, **weights: Any) -> Any:
    return model.score(X, y, **weights)


@cache
def _standard_scorers() -> dict[str, Any]:
    return {name: get_scorer(name) for name in get_scorer_names()}


def _as_scorer(scoring: Any) -> Scorer:
    standard = _standard_scorers()
    if isinstance(scoring, str) and scoring in standard:
        scorer = standard[scoring]
        return Scorer(scoring, scorer, scoring, _methods(scorer), _best(scoring))
    if not callable(scoring):
        raise FeatureImportanceError(
            "scoring must be a callable or one of sklearn.metrics.get_scorer_names(), "
            f"got {scoring!r}"
        )
    if type(scoring) is not type(standard["accuracy"]):
        if getattr(scoring, "__module__", "").startswith("sklearn.metrics._") and (
            inspect.isfunction(scoring)
        ):
            raise FeatureImportanceError(
                f"scoring must take (model, X, y), got the metric {scoring.__name__}: "
                "wrap it in sklearn.metrics.make_scorer"
            )
        return Scorer(getattr(scoring, "__name__", type(scoring).__name__), scoring)
    best = None
    for name, scorer in standard.items():
        if (scorer._score_func, scorer._sign) == (scoring._score_func, scoring._sign):
            if _methods(scorer) == _methods(scoring) and repr(scorer) == repr(scoring):
                return _as_scorer(name)
            best = None if "normalize" in scoring._kwargs else _best(name)
    label = getattr(scoring._score_func, "__name__", "score")
    return Scorer(label, scoring, None, _methods(scoring), best)


def _methods(scorer: Any) -> tuple[str, ...]:
    methods = scorer._response_method
    methods = (methods,) if isinstance(methods, str) else tuple(methods)
    return methods if set(methods) <= {"predict", "predict_proba", "decision_function"} else ()


def _best(name: str) -> float | None:
    return None if name in _UNBOUNDED else 0.0 if name.startswith("neg_") else 1.0
