"""Scores that are smooth functions of a few sums over rows: of counts, or of errors."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from featimp import _core
from featimp.arrays import Array, Floats, Indices
from featimp.scoring.delegated import Delegated
from featimp.scoring.metrics import Metric, RowMetric, check_outputs, typical_deviation
from featimp.scoring.target import Target
from featimp.scoring.views import View

_STEP = 1e-30


class Confusion(Metric):
    """Precision, recall and their blends, or Matthews' correlation: see `_core.confusion_score`."""

    def __init__(
        self,
        view: View,
        target: Target,
        kind: tuple[_core.Average, float, bool],
        codes: Indices,
        positive: int = 0,
    ) -> None:
        super().__init__(view, target)
        assert view.classes is not None
        self.kind, self.codes, self.classes = kind, codes, (len(view.classes), positive)

    def measure(self, response: Array, influence: Floats) -> float:
        rows = self.codes, self.view.convert(response)[:, 0], self.target.shares
        arguments: Any = *self.kind, *rows, *self.classes, influence
        return _core.confusion_score(*arguments)


class OfSums(Metric):
    """Where the formula is undefined, scikit-learn's own rules apply."""

    def __init__(self, exact: Delegated, formula: Callable[..., Any]) -> None:
        super().__init__(exact.view, exact.target)
        self.exact, self.formula = exact, formula

    @abstractmethod
    def sums(self, converted: Array) -> tuple[Floats, Floats]:
        """The sums, and by row the derivative of each by the row's weight, times that weight."""

    def measure(self, response: Array, influence: Floats) -> float:
        sums, terms = self.sums(self.view.convert(response))
        # A tiny imaginary step gives each derivative to the last digit.
        steps = _STEP * np.where(sums, np.abs(sums), 1)
        with np.errstate(all="ignore"):
            nudged = self.formula(*(sums[:, None] + 1j * np.diag(steps)))
            score = float(self.formula(*sums))
        if not np.isfinite(score):
            influence[:] = 0
            return self.exact.score(response)
        influence[:] = (nudged.imag / steps) @ terms
        influence -= self.target.shares * influence.sum()
        return score


class RootMeanSquare(OfSums):
    def __init__(self, exact: Delegated, squares: RowMetric) -> None:
        super().__init__(exact, lambda *means: -np.sqrt(means).mean(axis=0))
        self.squares, self.tolerance = squares, squares.tolerance

    def sums(self, converted: Array) -> tuple[Floats, Floats]:
        losses = self.squares.by_output(converted)
        return losses.sum(axis=1), losses


class ExplainedVariance(OfSums):
    def __init__(self, exact: Delegated) -> None:
        super().__init__(exact, lambda *sums: 1 - np.divide(sums[::2], sums[1::2]).mean(axis=0))
        self.tolerance *= min(map(typical_deviation, self.target.numbers.T))

    def sums(self, converted: Array) -> tuple[Floats, Floats]:
        truth, shares = self.target.numbers, self.target.shares
        check_outputs(converted, truth)
        values = np.stack([(truth - converted).T, truth.T], axis=1).reshape(-1, len(truth))
        squares = shares * (values - (values @ shares)[:, None]) ** 2
        return squares.sum(axis=1), squares


class Cells(OfSums):
    """`formula` takes the shares of the negatives, wrong and right, and then of the positives."""

    def __init__(self, exact: Delegated, formula: Callable[..., Any], codes: Indices) -> None:
        super().__init__(exact, formula)
        self.codes = codes

    def sums(self, converted: Array) -> tuple[Floats, Floats]:
        cells = 2 * (self.codes > 0) + (converted[:, 0] == self.codes)
        terms = (cells == np.arange(4)[:, None]) * self.target.shares
        return terms.sum(axis=1), terms


class Agreement(OfSums):
    """Of two ways to group the rows. `formula` takes a sum over the cells of their table of counts,
    then over the true groups and the predicted ones: of entropy, or else of pairs of rows."""

    def __init__(self, exact: Delegated, name: str) -> None:
        super().__init__(exact, AGREEMENTS[name])
        assert self.target.values is not None
        self.codes = np.unique(self.target.values.ravel(), return_inverse=True)[1]
        self.is_entropy, self.is_adjusted = name not in _OF_PAIRS, name.startswith("adjusted_m")

    def sums(self, converted: Array) -> tuple[Floats, Floats]:
        n, guesses = len(self.codes), np.unique(converted[:, 0], return_inverse=True)[1]
        cells = np.unique(self.codes * n + guesses, return_inverse=True)[1]
        sizes = np.array([np.bincount(each)[each] for each in (cells, self.codes, guesses)])
        terms = np.log(n / sizes) / n if self.is_entropy else (sizes - 1) / (n * (n - 1.0))
        return terms.sum(axis=1), terms * (1 if self.is_entropy else 2)

    def measure(self, response: Array, influence: Floats) -> float:
        score = super().measure(response, influence)
        # The adjustment for chance is scikit-learn's to make. It hardly varies with the sample.
        return self.exact.score(response) if self.is_adjusted else score


def _normalised(joint: Any, true: Any, guessed: Any) -> Any:
    return 2 - 2 * joint / (true + guessed)


_OF_PAIRS: dict[str, Callable[..., Any]] = {
    "rand_score": lambda both, true, guessed: 1 - true - guessed + 2 * both,
    "adjusted_rand_score": lambda both, true, guessed: (
        (both - true * guessed) / ((true + guessed) / 2 - true * guessed)
    ),
    "fowlkes_mallows_score": lambda both, true, guessed: both / np.sqrt(true * guessed),
}
AGREEMENTS: dict[str, Callable[..., Any]] = _OF_PAIRS | {
    "mutual_info_score": lambda joint, true, guessed: true + guessed - joint,
    "homogeneity_score": lambda joint, true, guessed: 1 + (guessed - joint) / true,
    "completeness_score": lambda joint, true, guessed: 1 + (true - joint) / guessed,
    "v_measure_score": _normalised,
    "normalized_mutual_info_score": _normalised,
    "adjusted_mutual_info_score": _normalised,
}


class SeveralLabels(OfSums):
    """Precision, recall or a blend of them where each row has any number of labels, as 0 or 1."""

    def __init__(self, exact: Delegated, parts: tuple[float, float, float], average: str) -> None:
        """`parts` weigh the hits, the true labels and the predicted ones in the denominator."""
        super().__init__(exact, self._mean)
        self.parts, self.average = np.array(parts), average

    def sums(self, converted: Array) -> tuple[Floats, Floats]:
        truth = self.target.numbers
        check_outputs(converted, truth)
        terms = np.array([(truth * converted).T, truth.T, converted.T])
        if self.average == "exactly":
            terms = (truth == converted).all(axis=1)[None]
        elif self.average == "samples":
            terms = self._ratio(terms.sum(axis=1))[None]
        elif self.average == "micro":
            terms = terms.sum(axis=1)
        terms = terms.reshape(-1, len(truth)) * self.target.shares
        return terms.sum(axis=1), terms

    def _mean(self, *sums: Any) -> Any:
        if len(sums) == 1:
            return sums[0]
        counts = np.reshape(sums, (3, -1, *np.shape(sums[0])))
        weights = counts[1] if self.average == "weighted" else np.ones_like(counts[1])
        return (self._ratio(counts) * weights).sum(axis=0) / weights.sum(axis=0)

    def _ratio(self, counts: Array) -> Any:
        below = np.tensordot(self.parts, counts, 1)
        return counts[0] / np.where(below.real > 0, below, 1)
