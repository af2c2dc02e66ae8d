"""Scores that scikit-learn, or the user's own function, takes of a model's responses."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags, Tags, TargetTags

from featimp.arrays import Array, Floats
from featimp.models.parts import Method
from featimp.scoring.metrics import Metric
from featimp.scoring.scorer import Scorer
from featimp.scoring.target import Target
from featimp.scoring.views import View


class Delegated(Metric):
    """Any scikit-learn scorer, given a stand-in for the model that already knows its answers."""

    tolerance = 0.0
    has_influence = False

    def __init__(self, view: View, target: Target, scorer: Scorer, sample: Array | None) -> None:
        """`sample` is one of the model's own answers, whose type and shape the scorer gets."""
        super().__init__(view, target)
        self.scorer, self.sample = scorer, sample

    def measure(self, response: Array, influence: Floats) -> float:
        return self.score_rows(response, self.target)

    def score_rows(self, response: Array, target: Target) -> float:
        answer, form, classes = self.view.convert(response), self.view.form, self.view.classes
        if classes is not None and form == "predict":
            answer = classes[answer]
        elif classes is not None and form == "predict_proba" and answer.shape[1] < len(classes):
            answer = np.column_stack([1 - answer, answer])
        elif form == "decision_function" and answer.shape[1] == 2:
            answer = answer[:, 1:]
        is_column = self.sample is not None and self.sample.ndim == 2
        answer = answer[:, 0] if answer.shape[1] == 1 and not is_column else answer
        dtype = answer.dtype if self.sample is None else self.sample.dtype
        answer = answer.copy() if dtype.kind in "US" else answer.astype(dtype)
        stand_in = _StandIn(form, answer, classes)
        return float(call_scorer(self.scorer, stand_in, None, target))


def call_scorer(scorer: Scorer, model: Any, X: Any, target: Target) -> Any:
    weights = {} if target.weights is None else {"sample_weight": target.weights}
    return scorer.call(model, X, target.given, **weights)


class _StandIn(BaseEstimator):  # type: ignore[misc]
    def __init__(self, method: Method, answer: Array, classes: Array | None) -> None:
        def respond(X: Any) -> Array:
            return answer

        respond.__name__ = method
        setattr(self, method, respond)
        self.classes_ = classes

    def __sklearn_tags__(self) -> Tags:
        target = TargetTags(required=True)
        if self.classes_ is None:
            return Tags("regressor", target, regressor_tags=RegressorTags())
        return Tags("classifier", target, classifier_tags=ClassifierTags())
