"""The `scoring=` argument."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, TypeAlias

from sklearn import get_config
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import accuracy_score, get_scorer, get_scorer_names
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from featimp.errors import FeatureImportanceError
from featimp.scoring.by_group import GroupScorer
from featimp.scoring.catalogue import CATALOGUE
from featimp.scoring.scorer import Scorer

Scoring: TypeAlias = str | Callable[..., Any] | None
Scorings: TypeAlias = list[str] | tuple[str, ...] | set[str] | Mapping[str, Scoring]

_UNBOUNDED = ("positive_likelihood_ratio", "mutual_info_score")
_NEEDS = {"probabilities": {"predict_proba"}, "scores": {"predict_proba", "decision_function"}}
_STATE = {"_score_func", "_sign", "_kwargs", "_response_method"}  # of a scikit-learn scorer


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
        return _from_metric(scoring, standard[scoring])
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
    """One from `make_scorer`, by scikit-learn's name for it where there is one."""
    for name, scorer in _standard_scorers().items():
        if scorer._score_func is scoring._score_func and repr(scorer) == repr(scoring):
            return as_scorer(name)
    return _from_metric(getattr(scoring._score_func, "__name__", "score"), scoring)


def _from_metric(name: str, scorer: Any) -> Scorer:
    if not vars(scorer).keys() >= _STATE:
        return Scorer(name, scorer)
    function, methods, options = scorer._score_func, _methods(scorer), scorer._kwargs
    module, label = getattr(function, "__module__", ""), getattr(function, "__name__", "")
    compares_classes = module == accuracy_score.__module__ or bool(set(methods) - {"predict"})
    found = Scorer(name, scorer, None, methods, None, compares_classes, accepts_weights(function))
    entry = CATALOGUE.get(label) if module.startswith("sklearn.metrics.") else None
    if entry is None or entry.is_loss != (scorer._sign < 0) or "normalize" in options:
        return found
    found = replace(found, best=None if label in _UNBOUNDED else float(not entry.is_loss))
    needs = _NEEDS.get(entry.reads, {"predict"})
    is_standard = {*options} <= {*entry.options.split()} and methods and {*methods} <= needs
    if entry.reads == "labels" and label.endswith("ratio"):
        found = replace(found, compares_classes=True)
    return replace(found, standard=label, options=options) if is_standard else found


def _called_by_name(model: Any, X: Any, y: Any) -> float:
    raise FeatureImportanceError("concordance needs a model with predict, and a y")


def _methods(scorer: Any) -> tuple[str, ...]:
    methods = scorer._response_method
    methods = (methods,) if isinstance(methods, str) else tuple(methods)
    return methods if set(methods) <= {"predict", "predict_proba", "decision_function"} else ()
