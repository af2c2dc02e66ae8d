"""The `scoring=` argument."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeAlias

from sklearn import get_config
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import accuracy_score, get_scorer, get_scorer_names
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from featimp.arrays import Indices
from featimp.errors import FeatureImportanceError
from featimp.scoring.by_group import GroupScorer

Scoring: TypeAlias = str | Callable[..., Any] | None
Scorings: TypeAlias = list[str] | tuple[str, ...] | set[str] | Mapping[str, Scoring]

_UNBOUNDED = ("positive_likelihood_ratio", "mutual_info_score")
_STATE = {"_score_func", "_sign", "_kwargs", "_response_method"}  # of a scikit-learn scorer


@dataclass(frozen=True)
class Scorer:
    name: str
    call: Callable[..., Any]  # (model, X, y, sample_weight=...) -> score
    standard: str | None = None  # scikit-learn's name, where it is exactly that scorer
    methods: tuple[str, ...] = ()  # it needs only the first of these that a model has
    best: float | None = None
    compares_classes: bool = False
    takes_weights: bool = True
    wants_weights: bool = True  # False where metadata routing keeps them from it

    def take(self, rows: Indices) -> "Scorer":
        return (
            replace(self, call=self.call.take(rows)) if isinstance(self.call, GroupScorer) else self
        )


def wants_weights(consumer: Any, method: str) -> bool:
    """False only where metadata routing is on, and the method declines `sample_weight`."""
    if not (get_config()["enable_metadata_routing"] and hasattr(consumer, "get_metadata_routing")):
        return True
    mapping = MethodMapping().add(caller=method, callee=method)
    router = MetadataRouter("featimp").add(consumer=consumer, method_mapping=mapping)
    try:
        routed = router.route_params(caller=method, params={"sample_weight": 1})
    except UnsetMetadataPassedError:
        return True
    return bool(routed.consumer[method])


def accepts_weights(function: Callable[..., Any]) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters)


def is_several(scoring: Scoring | Scorings) -> bool:
    return isinstance(scoring, list | tuple | set | Mapping)


def as_scorers(scoring: Scoring | Scorings, default: Callable[[], Scorer]) -> list[Scorer]:
    items: Any = sorted(scoring) if isinstance(scoring, set) else scoring
    items = (
        items.values() if isinstance(items, Mapping) else items if is_several(items) else [items]
    )
    scorers = [default() if item is None else as_scorer(item) for item in items]
    if isinstance(scoring, Mapping):
        scorers = [replace(s, name=str(name)) for name, s in zip(scoring, scorers, strict=True)]
    names = [scorer.name for scorer in scorers]
    if not names or len(set(names)) < len(names):
        raise FeatureImportanceError(f"scoring must have one or more distinct names, got {names}")
    return scorers


@cache
def _standard_scorers() -> dict[str, Any]:
    return {name: get_scorer(name) for name in get_scorer_names()}


def as_scorer(scoring: Any) -> Scorer:
    standard = _standard_scorers()
    if isinstance(scoring, str) and scoring in standard:
        return _from_metric(scoring, standard[scoring], scoring, _best(scoring))
    if isinstance(scoring, str) and scoring == "concordance":
        return Scorer(scoring, _called_by_name, scoring, ("predict",), 1.0)
    if isinstance(scoring, GroupScorer):
        return Scorer(scoring.name, scoring, None, ("predict",), 1.0)
    if not callable(scoring):
        raise FeatureImportanceError(
            "scoring must be a callable, 'concordance' or one of "
            f"sklearn.metrics.get_scorer_names(), got {scoring!r}"
        )
    if inspect.isfunction(scoring) and scoring.__module__.startswith("sklearn.metrics._"):
        raise FeatureImportanceError(
            f"scoring must take (model, X, y), got the metric {scoring.__name__}: "
            "wrap it in sklearn.metrics.make_scorer"
        )
    is_known = type(scoring) is type(standard["accuracy"]) and vars(scoring).keys() >= _STATE
    found = _recognise(scoring) if is_known else None
    label = getattr(scoring, "__name__", type(scoring).__name__)
    found = found or Scorer(label, scoring, takes_weights=accepts_weights(scoring))
    return replace(found, wants_weights=wants_weights(scoring, "score"))


def _recognise(scoring: Any) -> Scorer:
    """One from `make_scorer`, by its standard name where it has one."""
    best = None
    for name, scorer in _standard_scorers().items():
        if (scorer._score_func, scorer._sign) == (scoring._score_func, scoring._sign):
            if _methods(scorer) == _methods(scoring) and repr(scorer) == repr(scoring):
                return as_scorer(name)
            best = None if "normalize" in scoring._kwargs else _best(name)
    return _from_metric(getattr(scoring._score_func, "__name__", "score"), scoring, None, best)


def _from_metric(name: str, scorer: Any, standard: str | None, best: float | None) -> Scorer:
    if not vars(scorer).keys() >= _STATE:
        return Scorer(name, scorer, best=best)
    function, methods = scorer._score_func, _methods(scorer)
    is_of_labels = getattr(function, "__module__", "") == accuracy_score.__module__
    compares_classes = is_of_labels or bool(set(methods) - {"predict"})
    is_weighted = accepts_weights(function)
    return Scorer(name, scorer, standard, methods, best, compares_classes, is_weighted)


def _called_by_name(model: Any, X: Any, y: Any) -> float:
    raise FeatureImportanceError("concordance needs a model with predict, and a y")


def _methods(scorer: Any) -> tuple[str, ...]:
    methods = scorer._response_method
    methods = (methods,) if isinstance(methods, str) else tuple(methods)
    return methods if set(methods) <= {"predict", "predict_proba", "decision_function"} else ()


def _best(name: str) -> float | None:
    return None if name in _UNBOUNDED else 0.0 if name.startswith("neg_") else 1.0
