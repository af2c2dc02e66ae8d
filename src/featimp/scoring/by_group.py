"""Scorers of the order that a model gives the rows of each query or date."""

from abc import ABC, abstractmethod
from copy import copy
from typing import Any, Self

import numpy as np

from featimp import _core
from featimp.arrays import Array, Floats, Indices
from featimp.errors import FeatureImportanceError, LengthMismatchError
from featimp.inputs.vectors import as_codes, as_target, as_weights, is_count, one_column
from featimp.scoring.target import Target


class GroupScorer(ABC):
    """A mean over groups of rows. It is also a scikit-learn scorer, for those same rows."""

    name: str
    unit: str
    is_serial = False  # whether neighbouring groups may depend on each other

    def __init__(self, labels: Any) -> None:
        codes = as_codes(labels, len(labels) if hasattr(labels, "__len__") else 0, self.unit)
        if codes is None:
            raise FeatureImportanceError(f"{self.unit} must have a label per row, got None")
        self.groups = codes

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        n_rows = len(y)
        self.check_length(n_rows)
        target = Target(y, as_target(y, n_rows), as_weights(sample_weight, n_rows), n_rows)
        predicted = one_column(as_target(model.predict(X), n_rows, "predict"), "predict")
        gains, is_defined = self.gains(one_column(target.numbers, "y"))
        shares = self.shares(target, is_defined)
        return float(shares @ self.values(predicted, gains))

    def check_length(self, n_rows: int) -> None:
        if len(self.groups) != n_rows:
            raise LengthMismatchError(
                f"{self.unit} must have one value per row of X ({n_rows}), got {len(self.groups)}"
            )

    def take(self, rows: Indices) -> Self:
        part = copy(self)
        part.groups = np.unique(self.groups[rows], return_inverse=True)[1].astype(np.int64)
        return part

    def shares(self, target: Target, is_defined: Array) -> Floats:
        """Each group's part in the mean: the mean weight of its rows."""
        weights = np.bincount(self.groups, target.shares) / np.bincount(self.groups) * is_defined
        return np.asarray(weights / weights.sum() if weights.any() else weights + np.nan)

    @abstractmethod
    def gains(self, y: Floats) -> tuple[Floats, Array]:
        """Each row's worth, scaled for its group, and which groups have a value."""

    @abstractmethod
    def values(self, predicted: Array, gains: Floats) -> Floats: ...

    def _products(self, scores: Array, gains: Floats, totals: Floats) -> Floats:
        scores, out = np.ascontiguousarray(scores, np.float64), np.empty((self.groups.max() + 1, 2))
        order = scores.argsort().astype(np.int64, copy=False)
        _core.rank_products(scores, order, self.groups, np.ascontiguousarray(gains), totals, out)
        return out.T


class Ndcg(GroupScorer):
    name, unit = "ndcg", "queries"

    def __init__(self, queries: Any, k: int | None) -> None:
        super().__init__(queries)
        if k is not None and not is_count(k):
            raise FeatureImportanceError(f"k must be a positive integer or None, got {k!r}")
        discounts = 1 / np.log2(np.arange(len(self.groups)) + 2)
        discounts[k or len(discounts) :] = 0
        self._totals = np.append(0, discounts.cumsum())

    def gains(self, y: Floats) -> tuple[Floats, Array]:
        if y.min() < 0:
            raise FeatureImportanceError(f"y must not be negative for ndcg, got {y.min()}")
        ideal = self.values(y, y)
        return y / np.where(ideal > 0, ideal, 1)[self.groups], np.ones(len(ideal), bool)

    def values(self, predicted: Array, gains: Floats) -> Floats:
        return np.asarray(self._products(predicted, gains, self._totals[: len(gains) + 1])[0])


class RankIc(GroupScorer):
    name, unit = "rank_ic", "dates"
    is_serial = True

    def gains(self, y: Floats) -> tuple[Floats, Array]:
        levels = np.unique(y, return_inverse=True)[1]
        _, cell, ties = np.unique(self.groups * len(y) + levels, False, True, True)
        ranks = (ties.cumsum() - ties / 2)[cell]
        ranks -= (np.bincount(self.groups, ranks) / np.bincount(self.groups))[self.groups]
        lengths = np.sqrt(np.bincount(self.groups, ranks**2))
        return ranks / np.where(lengths > 0, lengths, 1)[self.groups], lengths > 0

    def values(self, predicted: Array, gains: Floats) -> Floats:
        sizes, places = np.bincount(self.groups) * 1.0, np.arange(len(gains) + 1.0)
        # The k-th from the top weighs 1/2 - k, so the weights' mean is minus half the size.
        products, squares = self._products(predicted, gains, -(places**2) / 2)
        squares = squares - sizes**3 / 4
        return np.asarray(products / np.sqrt(np.where(squares > 0, squares, np.inf)))


def ndcg(queries: Any, k: int | None = None) -> GroupScorer:
    """A scorer of the mean normalised discounted cumulative gain (NDCG) over queries.

    Each query scores as in `sklearn.metrics.ndcg_score`: y is the gain, tied rows share their
    places, and a query with no gain scores 0. Intervals are over the sampling of queries.

    Parameters
    ----------
    queries : array-like
        A label for each row of X. The labels follow their rows into folds.
    k : int, optional
        Count only the first `k` places.

    Returns
    -------
    scorer
        For `scoring=`. A query weighs the mean `sample_weight` of its rows.

    Examples
    --------
    >>> import featimp
    >>> X, y = [[1], [2], [3], [4]], [0, 1, 2, 3]
    >>> tree = featimp.DecisionTreeRegressor().fit(X, y)
    >>> featimp.ndcg(["a", "a", "b", "b"], k=1)(tree, X, y)
    1.0
    """
    return Ndcg(queries, k)


def rank_ic(dates: Any) -> GroupScorer:
    """A scorer of the mean over dates of Spearman's correlation between predictions and y.

    A date whose y doesn't vary is left out, and one whose predictions don't scores 0. Intervals
    are over the sampling of dates, and allow for serial dependence between them.

    Parameters
    ----------
    dates : array-like
        A label for each row of X. The labels follow their rows into folds.

    Returns
    -------
    scorer
        For `scoring=`. A date weighs the mean `sample_weight` of its rows.

    Examples
    --------
    >>> import featimp
    >>> X, y = [[1], [2], [3], [4]], [0, 1, 2, 3]
    >>> tree = featimp.DecisionTreeRegressor().fit(X, y)
    >>> round(featimp.rank_ic([2020, 2020, 2021, 2021])(tree, X, y), 3)
    1.0
    """
    return RankIc(dates)
