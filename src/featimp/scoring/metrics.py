"""Scorers bound to a target, as functions of a model's responses."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags, Tags, TargetTags

from featimp import _core
from featimp.arrays import Array, Floats, Indices
from featimp.errors import FeatureImportanceError, PredictionCountError
from featimp.inputs.vectors import one_column
from featimp.models.parts import Method
from featimp.scoring.by_group import GroupScorer
from featimp.scoring.caller import as_probabilities
from featimp.scoring.scorers import Scorer
from featimp.scoring.target import Classes, Target
from featimp.scoring.views import View

# The error in a response that leaves a smooth score right to 1e-9, with room to spare.
SMOOTH_TOLERANCE = 1e-11


class Metric(ABC):
    """`tolerance` is the error that responses may have: 0 where a broken tie changes the score."""

    tolerance = SMOOTH_TOLERANCE
    has_influence = True
    groups: Indices | None = None  # the rows that are scored together, where there are such

    def __init__(self, view: View, target: Target) -> None:
        self.view, self.method, self.target = view, view.method, target
        if view.is_derived:
            self.tolerance = 0.0

    @abstractmethod
    def score(self, response: Array) -> float: ...


class RowMetric(Metric):
    """`best` minus the weighted mean of a loss per row. Tiles of rows are scored on their own."""

    def __init__(
        self, view: View, target: Target, loss: _core.Loss, truth: Floats, best: float
    ) -> None:
        super().__init__(view, target)
        self.loss, self.truth, self.best = loss, truth, best
        self.scales = np.full(truth.shape[1], 1 / truth.shape[1])
        # Each row's part in the score's denominator, which varies with the sample too.
        self.denominator_shares = target.shares
        self.is_regression = loss >= _core.Loss.SQUARED_ERROR
        if self.is_regression:
            self.tolerance *= min(map(_typical_deviation, truth.T))

    def excess(
        self, rows: slice, responses: Array, bounds: Indices, own: Array | None, scales: Any = None
    ) -> Floats:
        """The weighted loss of each response, less that of its row's own response."""
        responses = np.ascontiguousarray(self.view.convert(responses))
        if own is not None:
            own = np.ascontiguousarray(self.view.convert(own), responses.dtype)
        elif self.view.form == "predict_proba":
            as_probabilities(responses, self.method)
        if self.is_regression and responses.shape[1] != self.truth.shape[1]:
            raise PredictionCountError(
                f"predict must return as many outputs as y has ({self.truth.shape[1]}), "
                f"got {responses.shape[1]}"
            )
        truth, shares, out = self.truth[rows], self.target.shares[rows], np.empty(len(responses))
        scales = self.scales if scales is None else scales
        _core.excess_losses(self.loss, responses, bounds, own, truth, scales, shares, out)
        return out

    def losses(self, response: Array, scales: Floats | None = None) -> Floats:
        return self.excess(slice(None), response, np.arange(len(response) + 1), None, scales)

    def score(self, response: Array) -> float:
        return self.best - float(self.losses(response).sum())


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
        self,
        view: View,
        target: Target,
        kind: tuple[_core.Average, float],
        classes: Classes,
        positive: int = 0,
    ) -> None:
        super().__init__(view, target)
        self.kind, self.positive = kind, positive
        self.codes, self.n_classes = classes.codes(target), len(classes.all)

    def measure(self, response: Array, influence: Floats) -> float:
        rows = self.codes, self.view.convert(response)[:, 0], self.target.shares, self.n_classes
        return _core.confusion_score(self.kind[0], self.kind[1], *rows, self.positive, influence)


class Ranking(ColumnMetric):
    """ROC AUC or average precision of one class against the rest."""

    tolerance = 0.0

    def __init__(
        self, view: View, target: Target, is_precision: bool, codes: Indices, positive: int
    ) -> None:
        super().__init__(view, target)
        self.is_precision, self.positive = is_precision, positive
        self.is_positive = (codes == positive).view(np.uint8)

    def measure(self, response: Array, influence: Floats) -> float:
        response = self.view.convert(response)
        if response.shape[1] > 1 or self.positive:
            scores = response[:, self.positive % response.shape[1]]
        else:
            scores = 1 - response[:, 0] if self.view.form == "predict_proba" else -response[:, 0]
        scores = np.ascontiguousarray(scores, np.float64)
        order = scores.argsort().astype(np.int64, copy=False)
        return _core.ranking_score(
            self.is_precision, scores, order, self.is_positive, self.target.shares, influence
        )


class OneVsRest(ColumnMetric):
    """The mean of each class's ROC AUC, which may be weighted by its share of the rows."""

    tolerance = 0.0

    def __init__(self, view: View, target: Target, codes: Indices, is_weighted: bool) -> None:
        super().__init__(view, target)
        self.codes, self.is_weighted = codes, is_weighted
        masses = np.bincount(codes, target.shares)
        self.shares = masses if is_weighted else np.full(len(masses), 1 / len(masses))
        self.parts = [Ranking(view, target, False, codes, code) for code in range(len(masses))]

    def measure(self, response: Array, influence: Floats) -> float:
        influence[:], own, areas = 0, np.empty_like(influence), np.zeros(len(self.parts))
        for code in np.flatnonzero(self.shares):
            areas[code] = self.parts[code].measure(response, own)
            influence += self.shares[code] * own
        score = float((self.shares * areas).sum())
        if self.is_weighted:
            influence += self.target.shares * (areas[self.codes] - score)
        return score


class RootMeanSquare(ColumnMetric):
    """Minus the mean over outputs of each one's root mean squared error."""

    def __init__(self, squares: RowMetric) -> None:
        super().__init__(squares.view, squares.target)
        self.tolerance, self.squares = squares.tolerance, squares

    def measure(self, response: Array, influence: Floats) -> float:
        influence[:], score, n_outputs = 0, 0.0, len(self.squares.scales)
        for scales in np.eye(n_outputs):
            losses = self.squares.losses(response, scales)
            mean = float(losses.sum())
            score -= mean**0.5 / n_outputs
            influence -= (losses - self.target.shares * mean) / (2 * n_outputs * mean**0.5 or 1)
        return score


class GroupMean(ColumnMetric):
    """NDCG or rank IC. A group's influence is spread evenly over its rows."""

    tolerance = 0.0

    def __init__(self, view: View, target: Target, scorer: GroupScorer) -> None:
        super().__init__(view, target)
        self.scorer, self.groups, self.sizes = scorer, scorer.groups, np.bincount(scorer.groups)
        self.gains, is_defined = scorer.gains(one_column(target.numbers, "y"))
        self.shares = scorer.shares(target, is_defined)

    def measure(self, response: Array, influence: Floats) -> float:
        values = self.scorer.values(one_column(self.view.convert(response), "predict"), self.gains)
        score = float(self.shares @ values)
        influence[:] = (self.shares * (values - score) / self.sizes)[self.groups]
        return score


class Concordance(ColumnMetric):
    """Harrell's C. As in scikit-survival, risks within 1e-8 are tied."""

    tolerance = 0.0

    def __init__(self, view: View, target: Target, predicts_time: bool) -> None:
        super().__init__(view, target)
        is_event, times = _survival_times(target)
        # A row that is censored at the time of an event is known to have outlived it.
        stages = 2 * np.unique(times, return_inverse=True)[1].astype(np.int64) + ~is_event
        self.order, self.sign = stages.argsort(), np.float64(-1 if predicts_time else 1)
        self.rows: Any = [
            each[self.order] for each in (stages, is_event.view(np.uint8), target.shares)
        ]

    def measure(self, response: Array, influence: Floats) -> float:
        risks = one_column(self.view.convert(response), "predict")[self.order] * self.sign
        order, by_stage = risks.argsort().astype(np.int64, copy=False), np.empty(len(risks))
        stages, is_event, shares = self.rows
        score = _core.concordance(risks, order, stages, is_event, shares, 1e-8, by_stage)
        influence[self.order] = by_stage
        return score


def _survival_times(target: Target) -> tuple[Array, Array]:
    assert target.values is not None
    if not target.is_records:
        signed = one_column(target.numbers, "y")
        return signed > 0, np.abs(signed)
    fields = [target.values[name].ravel() for name in target.values.dtype.names or ()]
    if len(fields) != 2 or not np.isin(fields[0], (0, 1)).all():
        raise FeatureImportanceError(
            "y must be records of whether the event happened and the time, in that order, "
            f"got {target.values.dtype}"
        )
    return fields[0].astype(bool), fields[1]


class Undefined(ColumnMetric):
    def measure(self, response: Array, influence: Floats) -> float:
        influence[:] = np.nan
        return np.nan


class Delegated(ColumnMetric):
    """Any scikit-learn scorer, given a stand-in for the model that already knows its answers."""

    tolerance = 0.0
    has_influence = False

    def __init__(self, view: View, target: Target, scorer: Scorer, sample: Array | None) -> None:
        """`sample` is one of the model's own answers, whose type and shape the scorer gets."""
        super().__init__(view, target)
        self.scorer, self.sample = scorer, sample

    def measure(self, response: Array, influence: Floats) -> float:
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


def _typical_deviation(truth: Floats) -> float:
    """The median distance from the median, among the rows that aren't on it."""
    distances = np.abs(truth - np.median(truth))
    return float(np.median(distances[distances > 0])) if distances.any() else 0.0
