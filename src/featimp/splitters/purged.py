"""The purged splitters, which differ only in the folds that each split tests."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from featimp.arrays import Array, Indices
from featimp.errors import EmptyInputError, FeatureImportanceError, LengthMismatchError
from featimp.inputs.vectors import is_count
from featimp.splitters.timeline import Embargo, Timeline


class PurgedSplitter(BaseCrossValidator):  # type: ignore[misc]
    _past_only = False

    def __init__(self, n_splits: int = 5, *, start: Any, end: Any, embargo: Embargo = 0.0) -> None:
        # Walking forward takes one more fold, which is only ever trained on.
        extra_folds = int(self._past_only)
        _check_count(n_splits, "n_splits", 2 - extra_folds, math.inf)
        self.n_splits = int(n_splits)
        self.start = start
        self.end = end
        self.embargo = embargo
        self._timeline = Timeline(start, end, embargo, self.n_splits + extra_folds)

    @abstractmethod
    def _test_folds(self) -> Iterable[tuple[int, ...]]: ...

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of splits that `split` gives."""
        return self.n_splits

    def time_order(self) -> Indices:
        """Each row's place among the distinct starts."""
        return np.unique(self._timeline.starts, return_inverse=True)[1]

    def split(
        self, X: Any = None, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[Indices, Indices]]:
        """Give each split's training and test rows, as increasing positions.

        Only the length of X is used. `y` and `groups` are ignored.
        """
        n_spans = self._timeline.n_rows
        n_rows = n_spans if X is None else X.shape[0] if hasattr(X, "shape") else len(X)
        if n_rows != n_spans:
            raise LengthMismatchError(
                f"start and end must have one value per row of X ({n_rows}), got {n_spans}"
            )
        for number, folds in enumerate(self._test_folds()):
            train, test = self._timeline.folds.split(folds, self._past_only)
            if not train.size:
                raise EmptyInputError(
                    f"purging leaves no training rows in split {number}, which tests fold "
                    f"{' and '.join(map(str, folds))}: check that the label spans and the embargo "
                    "are short beside the whole period"
                )
            yield train, test


class PurgedKFold(PurgedSplitter):
    """K-fold cross-validation in which no training label overlaps a test label in time.

    Folds are contiguous in time, whatever the row order, and rows that share a start share a
    fold. A test fold's window runs from its earliest start to its latest end. Every row whose
    span touches that window leaves the training set.

    Parameters
    ----------
    n_splits : int
        The number of folds.
    start : array-like of numbers or datetimes
        For each row of X, by position, the first moment that its label depends on.
    end : array-like of numbers or datetimes
        The last such moment.
    embargo : float or timedelta
        What else to drop after a test window: `ceil(embargo * n)` rows (and any that share the
        last one's start), or the rows that start within that time.

    Examples
    --------
    >>> import numpy as np
    >>> from featimp import PurgedKFold
    >>> start = np.arange(12)
    >>> for train, test in PurgedKFold(3, start=start, end=start + 3).split():
    ...     print(train, test)
    [ 7  8  9 10 11] [0 1 2 3]
    [ 0 11] [4 5 6 7]
    [0 1 2 3 4] [ 8  9 10 11]
    """

    def _test_folds(self) -> Iterable[tuple[int, ...]]:
        return combinations(range(self.n_splits), 1)


class PurgedWalkForward(PurgedSplitter):
    """Test each fold with a model trained only on labels that ended before the fold began.

    Parameters
    ----------
    n_splits : int
        The rows are cut into one more fold than this, and the first is never tested.
    start : array-like of numbers or datetimes
        For each row of X, by position, the first moment that its label depends on.
    end : array-like of numbers or datetimes
        The last such moment.
    embargo : float or timedelta
        It follows the test window, so here it has nothing to remove.

    Examples
    --------
    >>> import numpy as np
    >>> from featimp import PurgedWalkForward
    >>> start = np.arange(12)
    >>> for train, test in PurgedWalkForward(2, start=start, end=start + 3).split():
    ...     print(train, test)
    [0] [4 5 6 7]
    [0 1 2 3 4] [ 8  9 10 11]
    """

    _past_only = True

    def _test_folds(self) -> Iterable[tuple[int, ...]]:
        return combinations(range(1, self.n_splits + 1), 1)


class CombinatorialPurgedKFold(PurgedSplitter):
    """Test every choice of `n_test_splits` out of `n_splits` folds, in lexicographic order.

    Adjacent test folds are purged as one block. Each fold is tested `n_paths` times, so the test
    predictions make up that many complete histories: see `paths` and `assemble_paths`.

    Parameters
    ----------
    n_splits : int
        The number of folds.
    n_test_splits : int
        The number of folds that each split tests.
    start : array-like of numbers or datetimes
        For each row of X, by position, the first moment that its label depends on.
    end : array-like of numbers or datetimes
        The last such moment.
    embargo : float or timedelta
        What else to drop after a test window: `ceil(embargo * n)` rows (and any that share the
        last one's start), or the rows that start within that time.

    Examples
    --------
    >>> import numpy as np
    >>> from featimp import CombinatorialPurgedKFold
    >>> start = np.arange(40)
    >>> cv = CombinatorialPurgedKFold(4, 2, start=start, end=start + 3)
    >>> cv.get_n_splits(), cv.n_paths
    (6, 3)
    >>> cv.paths
    array([[0, 0, 1, 2],
           [1, 3, 3, 4],
           [2, 4, 5, 5]])
    """

    def __init__(
        self,
        n_splits: int = 5,
        n_test_splits: int = 2,
        *,
        start: Any,
        end: Any,
        embargo: Embargo = 0.0,
    ) -> None:
        super().__init__(n_splits, start=start, end=end, embargo=embargo)
        _check_count(n_test_splits, "n_test_splits", 1, n_splits - 1)
        self.n_test_splits = int(n_test_splits)

    def _test_folds(self) -> Iterable[tuple[int, ...]]:
        return combinations(range(self.n_splits), self.n_test_splits)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of ways to choose the test folds."""
        return math.comb(self.n_splits, self.n_test_splits)

    @property
    def n_paths(self) -> int:
        """How many times each fold is tested."""
        return math.comb(self.n_splits - 1, self.n_test_splits - 1)

    @property
    def paths(self) -> Indices:
        """Paths by folds: the number of the split that tests that fold for that path."""
        by_fold = np.argsort(np.ravel(list(self._test_folds())), kind="stable")
        return (by_fold // self.n_test_splits).reshape(self.n_splits, self.n_paths).T

    def assemble_paths(self, predictions: Iterable[Any]) -> Array:
        """Arrange each split's predictions for its test rows as paths by rows of X."""
        parts = [np.asarray(part) for part in predictions]
        if len(parts) != self.get_n_splits():
            raise LengthMismatchError(
                f"predictions must have one array per split ({self.get_n_splits()}), "
                f"got {len(parts)}"
            )
        n_rows = self._timeline.n_rows
        shape = (self.n_paths, n_rows, *parts[0].shape[1:])
        assembled = np.empty(shape, np.result_type(*{part.dtype for part in parts}))
        times_tested = np.zeros(n_rows, dtype=np.int64)
        for number, (part, folds) in enumerate(zip(parts, self._test_folds(), strict=True)):
            _, rows = self._timeline.folds.split(folds, False)
            if part.shape != (len(rows), *shape[2:]):
                raise LengthMismatchError(
                    f"predictions must have one entry per test row of split {number} "
                    f"({len(rows)}), got shape {part.shape}"
                )
            assembled[times_tested[rows], rows] = part
            times_tested[rows] += 1
        return assembled


def _check_count(count: Any, name: str, least: int, most: float) -> None:
    if not is_count(count, least) or count > most:
        limits = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise FeatureImportanceError(f"{name} must be an integer {limits}, got {count!r}")
