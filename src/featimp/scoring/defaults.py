"""What `scoring=None` means for each kind of model."""

from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import d2_tweedie_score, make_scorer

from featimp.errors import FeatureImportanceError
from featimp.readers import bare, catboost
from featimp.readers.families import family_of, final_estimator
from featimp.readers.identity import estimator_type, kind_of, replaced_method
from featimp.scoring.by_group import ndcg
from featimp.scoring.scorer import Scorer
from featimp.scoring.scorers import accepts_weights, as_scorer, is_several
from featimp.scoring.target import Target

_POWERS = {"sklearn.PoissonRegressor": 1, "sklearn.GammaRegressor": 2}


def task_of(model: Any, target: Target) -> str:
    """One of "classifier", "regressor", "ranking" and "survival", or another of the tags' types."""
    special = bare.booster_task(final_estimator(model))
    if target.is_records or special in ("risk", "time"):
        return "survival"
    if kind := special or estimator_type(model):
        return kind
    if not target.could_be_classes:
        return "regressor"
    is_text = target.labels.dtype.kind not in "iuf"
    is_class = is_text or len(target.labels) == 2 or hasattr(model, "predict_proba")
    return "classifier" if is_class else "regressor"


def predicts_time(model: Any) -> bool:
    """Whether a survival model's higher prediction is a longer life, and not a higher risk."""
    final = final_estimator(model)
    return bare.booster_task(final) == "time" or not getattr(final, "_predict_risk_score", True)


def refit_default(model: Any, target: Target, groups: Any = None) -> Scorer:
    """Not log loss, where one row that a forest gives probability 0 would dominate."""
    match task_of(model, target):
        case "classifier":
            has_chances = hasattr(model, "predict_proba") and target.is_single
            return as_scorer("neg_brier_score" if has_chances else "accuracy")
        case "regressor":
            return as_scorer("r2")
        case "ranking" if groups is not None:
            return as_scorer(ndcg(groups))
        case "ranking":
            raise FeatureImportanceError("groups must give a ranker each row's query, got None")
    return own_score(model, target)


def own_score(model: Any, target: Target) -> Scorer:
    """What `model.score` computes, by name where that is known, unless that is R² by accident."""
    task, known = task_of(model, target), _known_score(model)
    is_accident = not hasattr(model, "score") or (
        known is not None and known.standard == "r2_score"
    )
    if is_accident and task in (names := {"classifier": "accuracy", "survival": "concordance"}):
        return as_scorer(names[task])
    if is_accident and task != "regressor" and (task == "ranking" or known is None):
        wanted = "featimp.ndcg(queries)" if task == "ranking" else "a scorer"
        raise FeatureImportanceError(
            f"scoring must be given, since {type(model).__name__} has no score that fits it: "
            f"pass {wanted}"
        )
    if not hasattr(model, "score"):
        return as_scorer("r2")
    return known or Scorer("score", _call_score, takes_weights=accepts_weights(model.score))


def _known_score(model: Any) -> Scorer | None:
    score: Any = getattr(model, "score", None)
    method, kind = getattr(score, "__func__", None), kind_of(model)
    module = getattr(method, "__module__", "")
    if getattr(score, "__self__", model) is not model:  # a wrapper hands out its member's
        return None if replaced_method(model) else _known_score(score.__self__)
    if method in (ClassifierMixin.score, RegressorMixin.score):
        return as_scorer("accuracy" if method is ClassifierMixin.score else "r2")
    if module == "sksurv.base" or (
        module[:7] == "sksurv." and hasattr(model, "_predict_risk_score")
    ):
        return as_scorer("concordance")
    if replaced_method(model):  # the scores below go round `predict`
        return None
    inner, scoring = None, getattr(model, "scoring", None)
    if isinstance(refit := getattr(model, "refit", None), str) and is_several(scoring):
        scoring = scoring[refit] if isinstance(scoring, dict) else refit
    match module:
        case "catboost.core" if kind == "catboost.CatBoostClassifier":
            inner = as_scorer("accuracy")
        case "catboost.core" if kind == "catboost.CatBoostRegressor" and model.is_fitted():
            is_pooled = catboost.objective(model).startswith(("Multi", "RMSEWithUncertainty"))
            inner = as_scorer(make_scorer(catboost.pooled_r2) if is_pooled else "r2")
        case "sklearn.linear_model._glm.glm":
            power = _POWERS.get(kind) or model.power
            inner = as_scorer(make_scorer(d2_tweedie_score, power=power))
            # A GLM scores its raw outputs, and so takes a prediction that has underflowed to 0.
            call = partial(_score_if_any, inner.call)
            inner = replace(inner, name="score", call=call, floor=1e-37 if power else 0.0)
        case _ if not module.startswith("sklearn.") or is_several(scoring):
            pass
        case _ if scoring not in (None, "warn"):
            inner = as_scorer(scoring)
        case _ if final := family_of(model).final:
            inner = _known_score(final(model)[1])
    return inner if inner is not None and inner.methods else None


def _score_if_any(otherwise: Any, model: Any, X: Any, y: Any, **weights: Any) -> Any:
    return (
        model.score(X, y, **weights)
        if hasattr(model, "score")
        else otherwise(model, X, y, **weights)
    )


def _call_score(model: Any, X: Any, y: Any, **weights: Any) -> Any:
    return model.score(X, y, **weights)
