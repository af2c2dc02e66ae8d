"""Boosters from their libraries' own training functions, as scikit-learn estimators."""

import re
from types import ModuleType
from typing import Any, NoReturn

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags

from featimp.arrays import Array
from featimp.errors import FeatureImportanceError
from featimp.models import links
from featimp.models.parts import Inputs, Model, Unreadable
from featimp.readers import catboost, lightgbm, xgboost
from featimp.readers.encoding import unreadable_on_error
from featimp.readers.families import reads
from featimp.readers.identity import kind_of, kinds

WRAPPERS = kinds("featimp", "BoosterClassifier BoosterRegressor")

LIBRARIES: dict[str, ModuleType] = {
    "lightgbm.Booster": lightgbm,
    "xgboost.Booster": xgboost,
    "catboost.CatBoost": catboost,
}


_TASKS = {
    "ranking": r"(rank[:_]|lambdarank|xe_?ndcg|YetiRank|PairLogit|Query|LambdaMart|Stochastic).*",
    "risk": "survival:cox|Cox",
    "time": "survival:aft",
}


def as_estimator(model: Any) -> Any:
    """The model itself, unless it is a bare booster: then a fitted estimator around it."""
    if kind_of(model) not in LIBRARIES:
        return model
    try:
        with unreadable_on_error(f"featimp can't read the state of this {kind_of(model)}"):
            classes, n_features, names = LIBRARIES[kind_of(model)].describe(model)
    except Unreadable as error:
        raise FeatureImportanceError(str(error)) from error
    estimator = BoosterRegressor(model) if classes is None else BoosterClassifier(model)
    estimator.n_features_in_ = n_features
    if classes is not None:
        estimator.classes_ = classes
    if names:
        estimator.feature_names_in_ = np.array(names, object)
    return estimator


def booster_task(model: Any) -> str | None:
    """For a booster whose objective is neither classes nor amounts: "ranking", "risk" or "time"."""
    model = model.booster if kind_of(model) in WRAPPERS else model
    by_package = {name.partition(".")[0]: module for name, module in LIBRARIES.items()}
    library = by_package.get(kind_of(model).partition(".")[0])
    objective = library.objective(model) if library else ""
    return next((task for task, names in _TASKS.items() if re.fullmatch(names, objective)), None)


@reads(WRAPPERS, holds="booster")
def read_bare(model: Any, inputs: Inputs) -> Model:
    parts: Model = LIBRARIES[kind_of(model.booster)].read(model, inputs, model.booster)
    return parts


class _FittedBooster(BaseEstimator):  # type: ignore[misc]
    def __init__(self, booster: Any) -> None:
        self.booster = booster

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> NoReturn:
        raise FeatureImportanceError(
            f"estimator must be one that can be refitted, got a bare {kind_of(self.booster)}: "
            "use its library's scikit-learn estimator"
        )

    def _predict(self, X: Any, raw: bool = False) -> Array:
        return np.asarray(LIBRARIES[kind_of(self.booster)].predict(self.booster, X, raw))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class BoosterRegressor(RegressorMixin, _FittedBooster):  # type: ignore[misc]
    """A bare booster with a regression or ranking objective."""

    def predict(self, X: Any) -> Array:
        return self._predict(X)


class BoosterClassifier(ClassifierMixin, _FittedBooster):  # type: ignore[misc]
    """A bare booster with a classification objective."""

    classes_: Array

    def predict(self, X: Any) -> Array:
        return self.classes_[links.best_class(self.predict_proba(X))[:, 0]]

    def predict_proba(self, X: Any) -> Array:
        output = self._predict(X)
        return np.column_stack([1 - output, output]) if output.ndim == 1 else output

    def decision_function(self, X: Any) -> Array:
        raw = self._predict(X, raw=True)
        scores = links.margin(raw.reshape(len(raw), -1))
        return scores[:, 0] if scores.shape[1] == 1 else scores
