"""Scorers bound to a target, as functions of a model's responses."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags, Tags, TargetTags

from featimp import _core
from featimp.arrays import Array, Floats, Indices
from featimp.errors import PredictionCountError
from featimp.readers.reading import Method
from featimp.scoring.scorers import Scorer
from featimp.scoring.target import Classes, Target

# The error in a response that leaves a smooth score right to 1e-9, with room to spare.
SMOOTH_TOLERANCE = 1e-11


class Metric(ABC):
    """`tolerance` is the error that responses may have: 0 where a broken tie changes the score."""

    tolerance = SMOOTH_TOLERANCE
    has_influence = True

    def __init__(self, method: Method, target: Target) -> None:
        self.method = method
        self.target = target

    @abstractmethod
    def score(self, response: Array) -> float: ...


class RowMetric(Metric):
    """`best` minus the weighted mean of a loss per row. Tiles of rows are scored on their own."""

    def __init__(
        self, method: Method, target: Target, loss: _core.Loss, truth: Floats, best: float
    ) -> None:
        super().__init__(method, target)
        self.loss, self.truth, self.best = loss, truth, best
        self.scales = np.full(truth.shape[1], 1 / truth.shape[1])
        # Each row's part in the score's denominator, which varies with the sample too.
        self.denominator_shares = target.shares
        self.is_regression = loss >= _core.Loss.SQUARED_ERROR
        if self.is_regression:
            self.tolerance *= float(np.median(np.abs(truth - np.median(truth, axis=0)), 0).min())

    def excess(self, rows: slice, responses: Array, bounds: Indices, own: Array | None) -> Floats:
        """The weighted loss of each response, less that of its row's own response."""
        if self.is_regression:
            _check_outputs(responses, self.truth)
        out = np.empty(len(responses))
        _core.excess_losses(
            self.loss,
            np.ascontiguousarray(responses),
            bounds,
            None if own is None else np.ascontiguousarray(own, responses.dtype),
            self.truth[rows],
            self.scales,
            self.target.shares[rows],
            out,
        )
        return out

    def score(self, response: Array) -> float:
        bounds = np.arange(len(response) + 1, dtype=np.int64)
        return self.best - float(self.excess(slice(None), response, bounds, None).sum())


class ColumnMetric(Metric):
    """A score that needs every row's response at once."""

    @abstractmethod
    def measure(self, response: Array, influence: Floats) -> float:
        """The score. Also fills in each row's influence on it, if `has_influence`."""

    def score(self, response: Array) -> float:
        return self.measure(response, np.empty(len(response)))


class Confusion(ColumnMetric):
    """Precision, F1, recall or Matthews' correlation, as `_core.confusion_score` describes them."""

    def __init__(
        self, target: Target, kind: tuple[_core.Average, float], classes: Classes, positive: int = 0
    ) -> None:
        super().__init__("predict", target)
        (self.average, self.recall_part), self.positive = kind, positive
        self.codes, self.n_classes = classes.codes(target), len(classes.all)

    def measure(self, response: Array, influence: Floats) -> float:
        return _core.confusion_score(
            self.average,
            self.recall_part,
            self.codes,
            response[:, 0],
            self.target.shares,
            self.n_classes,
            self.positive,
            influence,
        )


class Ranking(ColumnMetric):
    """ROC AUC or average precision of one class against the rest."""

    tolerance = 0.0

    def __init__(
        self, method: Method, target: Target, is_precision: bool, codes: Indices, positive: int
    ) -> None:
        super().__init__(method, target)
        self.is_precision, self.positive = is_precision, positive
        self.is_positive = (codes == positive).view(np.uint8)

    def measure(self, response: Array, influence: Floats) -> float:
        if response.shape[1] > 1 or self.positive:
            scores = response[:, self.positive % response.shape[1]]
        else:
            scores = 1 - response[:, 0] if self.method == "predict_proba" else -response[:, 0]
        scores = np.ascontiguousarray(scores, np.float64)
        order = scores.argsort().astype(np.int64, copy=False)
        return _core.ranking_score(
            self.is_precision, scores, order, self.is_positive, self.target.shares, influence
        )


class OneVsRest(ColumnMetric):
    """The mean of each class's ROC AUC, which may be weighted by its share of the rows."""

    tolerance = 0.0

    def __init__(self, method: Method, target: Target, codes: Indices, is_weighted: bool) -> None:
        super().__init__(method, target)
        self.codes, self.is_weighted = codes, is_weighted
        masses = np.bincount(codes, target.shares)
        self.shares = masses if is_weighted else np.full(len(masses), 1 / len(masses))
        self.parts = [Ranking(method, target, False, codes, code) for code in range(len(masses))]

    def measure(self, response: Array, influence: Floats) -> float:
        influence[:], own, areas = 0, np.empty_like(influence), np.empty(len(self.parts))
        for code, part in enumerate(self.parts):
            areas[code] = part.measure(response, own)
            influence += self.shares[code] * own
        score = float((self.shares * areas).sum())
        if self.is_weighted:
            influence += self.target.shares * (areas[self.codes] - score)
        return score


class RootMeanSquare(ColumnMetric):
    def __init__(self, squares: RowMetric) -> None:
        super().__init__("predict", squares.target)
        self.tolerance = squares.tolerance

    def measure(self, response: Array, influence: Floats) -> float:
        truth = self.target.numbers
        _check_outputs(response, truth)
        predicted = np.ascontiguousarray(response, np.float64)
        return _core.negated_rmse(truth, predicted, self.target.shares, influence)


class Undefined(ColumnMetric):
    def measure(self, response: Array, influence: Floats) -> float:
        influence[:] = np.nan
        return np.nan


class Delegated(ColumnMetric):
    """Any scikit-learn scorer, given a stand-in for the model that already knows its answers."""

    tolerance = 0.0
    has_influence = False

    def __init__(
        self, method: Method, target: Target, scorer: Scorer, classes: Array | None
    ) -> None:
        super().__init__(method, target)
        self.scorer, self.classes = scorer, classes

    def measure(self, response: Array, influence: Floats) -> float:
        answer = response[:, 0] if response.shape[1] == 1 else response
        if self.classes is not None and self.method == "predict":
            answer = self.classes[answer]
        elif self.method == "predict_proba" and answer.ndim == 1:
            answer = np.column_stack([1 - answer, answer])
        elif self.method == "decision_function" and response.shape[1] == 2:
            answer = answer[:, 1]
        stand_in = _StandIn(self.method, answer.copy(), self.classes)
        return float(call_scorer(self.scorer, stand_in, None, self.target))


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


def _check_outputs(response: Array, truth: Floats) -> None:
    if response.shape[1] != truth.shape[1]:
        raise PredictionCountError(
            f"predict must return as many outputs as y has ({truth.shape[1]}), "
            f"got {response.shape[1]}"
        )
