"""Scorers bound to a target, as functions of a model's responses."""

from abc import ABC, abstractmethod
from copy import copy

import numpy as np

from featimp import _core
from featimp.arrays import Array, Floats, Indices
from featimp.errors import FeatureImportanceError, PredictionCountError
from featimp.scoring.caller import as_probabilities
from featimp.scoring.target import Target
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
    def measure(self, response: Array, influence: Floats) -> float:
        """The score. If `has_influence`, also fills in each row's: the derivative of the score by
        the row's weight, times that weight."""

    def score(self, response: Array) -> float:
        return self.measure(response, np.empty(len(response)))


class RowMetric(Metric):
    """`best` minus the weighted mean of a loss per row. Tiles of rows are scored on their own."""

    def __init__(
        self,
        view: View,
        target: Target,
        loss: tuple[_core.Loss, float],
        truth: Floats,
        best: float = 0.0,
        null_losses: Floats | None = None,
    ) -> None:
        """`null_losses`, outputs by rows, are a constant model's. Each output's loss is then taken
        as a share of theirs, as in R²."""
        super().__init__(view, target)
        self.loss, self.truth, self.best, self._null_losses = loss, truth, best, null_losses
        self.scales = np.full(truth.shape[1], 1 / truth.shape[1])
        # Each row's part in the score's denominator, which varies with the sample too.
        self.denominator_shares = target.shares
        if null_losses is not None:
            self.scales /= null_losses.sum(axis=1)
            self.denominator_shares = self.scales @ null_losses
        self.is_regression = loss[0] >= _core.Loss.SQUARED_ERROR
        if self.is_regression:
            self.tolerance *= min(map(typical_deviation, truth.T))
        elif loss[0] == _core.Loss.BEYOND_TOP:
            self.tolerance = 0.0

    def excess(self, rows: slice | Array, responses: Array, bounds: Indices, own: Array) -> Floats:
        """The weighted loss of each response, less that of its row's own response."""
        convert = self.view.convert
        return self._losses(rows, convert(responses), bounds, convert(own), self.scales)

    def losses(self, response: Array) -> Floats:
        """By row, weighted."""
        converted = self.view.convert(response)
        if self.view.form == "predict_proba":
            as_probabilities(converted, self.method)
        return self._losses(slice(None), converted, np.arange(len(response) + 1), None, self.scales)

    def of_outputs(self, weights: Floats) -> "RowMetric":
        """The same, with each output's loss multiplied by its weight."""
        other = copy(self)
        other.scales = self.scales * weights
        if self._null_losses is not None and weights.min() >= 0:
            other.denominator_shares = other.scales @ self._null_losses
        return other

    def by_output(self, converted: Array) -> Floats:
        """Outputs by rows: the weighted losses, before any scale."""
        bounds, units = np.arange(len(converted) + 1), np.eye(len(self.scales))
        return np.array([self._losses(slice(None), converted, bounds, None, u) for u in units])

    def measure(self, response: Array, influence: Floats) -> float:
        losses = self.losses(response)
        influence[:] = self.denominator_shares * losses.sum() - losses
        return self.best - float(losses.sum())

    def _losses(
        self,
        rows: slice | Array,
        responses: Array,
        bounds: Indices,
        own: Array | None,
        scales: Floats,
    ) -> Floats:
        if self.is_regression:
            check_outputs(responses, self.truth)
        responses, out = np.ascontiguousarray(responses), np.empty(len(responses))
        own = own if own is None else np.ascontiguousarray(own, responses.dtype)
        truth, shares = self.truth[rows], self.target.shares[rows]
        _core.excess_losses(*self.loss, responses, bounds, own, truth, scales, shares, out)
        if self.loss[0] >= _core.Loss.SQUARED_LOG_ERROR and np.isnan(out.sum()):
            least = -1 if self.loss[0] == _core.Loss.SQUARED_LOG_ERROR else 0
            raise FeatureImportanceError(
                f"predict must return values above {least} for this scorer, got {responses.min()}"
            )
        return out


def typical_deviation(truth: Floats) -> float:
    """The median distance from the median, among the rows that aren't on it."""
    distances = np.abs(truth - np.median(truth))
    return float(np.median(distances[distances > 0])) if distances.any() else 0.0


def check_outputs(response: Array, truth: Floats) -> None:
    if response.shape[1] != truth.shape[1]:
        raise PredictionCountError(
            f"predict must return as many outputs as y has ({truth.shape[1]}), "
            f"got {response.shape[1]}"
        )
