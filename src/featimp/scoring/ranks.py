"""Scores of the order of a model's responses."""

import warnings
from itertools import permutations
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from featimp import _core
from featimp.arrays import Array, Floats, Indices
from featimp.errors import FeatureImportanceError
from featimp.inputs.vectors import one_column
from featimp.scoring.by_group import GroupScorer
from featimp.scoring.delegated import Delegated
from featimp.scoring.metrics import Metric, check_outputs, typical_deviation
from featimp.scoring.quantiles import quantiles
from featimp.scoring.target import Target
from featimp.scoring.views import View


class Ranking(Metric):
    """ROC AUC or average precision of one class against the rest."""

    tolerance = 0.0

    def __init__(
        self, view: View, target: Target, is_precision: bool, codes: Indices, positive: int
    ) -> None:
        super().__init__(view, target)
        self.is_precision, self.positive = is_precision, positive
        self.is_positive = (codes == positive).view(np.uint8)

    def ranked(self, response: Array) -> tuple[Floats, Indices]:
        response = self.view.convert(response)
        if response.shape[1] > 1 or self.positive:
            scores = response[:, self.positive % response.shape[1]]
        else:
            scores = 1 - response[:, 0] if self.view.form == "predict_proba" else -response[:, 0]
        scores = np.ascontiguousarray(scores, np.float64)
        return scores, scores.argsort().astype(np.int64, copy=False)

    def among(self, ranked: tuple[Floats, Indices], weights: Floats, influence: Floats) -> float:
        return _core.ranking_score(self.is_precision, *ranked, self.is_positive, weights, influence)

    def measure(self, response: Array, influence: Floats) -> float:
        return self.among(self.ranked(response), self.target.shares, influence)


class ClassRankings(Metric):
    """The mean of each class's ranking against the rest, or against each other class. It may be
    weighted by the share of the rows that are in the class, or in the pair."""

    tolerance = 0.0

    def __init__(
        self, parts: list[Ranking], codes: Indices, is_weighted: bool, by_pairs: bool
    ) -> None:
        super().__init__(parts[0].view, parts[0].target)
        self.parts, self.codes, self.is_weighted = parts, codes, is_weighted
        present = np.flatnonzero(np.bincount(codes, self.target.shares)).tolist()
        self.contests = list(permutations(present, 2 if by_pairs else 1))

    def measure(self, response: Array, influence: Floats) -> float:
        shares, own, ranked = self.target.shares, np.empty_like(influence), {}
        influence[:], by_class, total, score = 0, np.zeros((2, len(self.parts))), 0.0, 0.0
        for contest in self.contests:
            part, weights = self.parts[contest[0]], shares * np.isin(self.codes, contest)
            if contest[0] not in ranked:
                ranked = {contest[0]: part.ranked(response)}
            area = part.among(ranked[contest[0]], weights if contest[1:] else shares, own)
            mass = float(weights.sum()) if self.is_weighted else 1.0
            influence += mass * own
            by_class[:, contest] += np.array([[area], [1]])
            total, score = total + mass, score + mass * area
        if self.is_weighted:
            influence += shares * (by_class[0] - score / total * by_class[1])[self.codes]
        influence /= total
        return score / total


class MedianError(Metric):
    """Minus the median absolute error, as a mean over outputs."""

    def __init__(self, exact: Delegated) -> None:
        super().__init__(exact.view, exact.target)
        self.exact = exact
        self.tolerance *= min(map(typical_deviation, self.target.numbers.T))

    def measure(self, response: Array, influence: Floats) -> float:
        check_outputs(converted := self.view.convert(response), self.target.numbers)
        errors, weights = np.abs(converted - self.target.numbers), self.target.weights
        # The errors' density at the median, from quantiles on either side of it.
        half = min(0.5, len(errors) ** (-1 / 3))
        low, median, high = quantiles(errors, [0.5 - half, 0.5, 0.5 + half], weights)
        sides = (np.sign(median - errors) * (high - low) / (4 * half)).mean(axis=1)
        influence[:] = self.target.shares * (sides - self.target.shares @ sides)
        return -float(median.mean()) if weights is None else self.exact.score(response)


class GroupMean(Metric):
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


class Concordance(Metric):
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
        predicted = one_column(self.view.convert(response), "predict")[self.order]
        risks = np.multiply(predicted, self.sign, dtype=np.float64)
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


class Undefined(Metric):
    def __init__(self, exact: Delegated) -> None:
        super().__init__(exact.view, exact.target)
        message = (
            f"{exact.scorer.name} is undefined, and so NaN, where a class has no rows to score"
        )
        warnings.warn(message, UndefinedMetricWarning, stacklevel=2)

    def measure(self, response: Array, influence: Floats) -> float:
        influence[:] = np.nan
        return np.nan
