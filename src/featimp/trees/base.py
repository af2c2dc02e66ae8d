"""What all six estimators share: fitting, encoding, importances and pickling."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from featimp import _core
from featimp.arrays import Array, Floats, Indices, Seed
from featimp.errors import FeatureImportanceError, LengthMismatchError
from featimp.inputs.names import fitted_order
from featimp.inputs.table import Table, as_table
from featimp.inputs.vectors import as_target, as_weights
from featimp.runtime.threads import thread_count
from featimp.trees.bags import Bags, checksum
from featimp.trees.growing import Targets, draw_count, feature_count, grow_trees
from featimp.trees.parameters import check_parameters
from featimp.trees.predicting import sum_trees
from featimp.trees.ranked import Ranked
from featimp.trees.saving import plain_state, read_state


@dataclass(kw_only=True, eq=False, repr=False)
class TreeModel(BaseEstimator, ABC):  # type: ignore[misc]
    """The base of our trees and forests. A single tree is a forest of one, without a bootstrap."""

    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_weight_fraction_leaf: float = 0.0
    min_impurity_decrease: float = 0.0
    random_state: Seed = None
    n_jobs: int | None = None

    _criteria: ClassVar[tuple[str, ...]]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees on an array, a list of rows, a frame or a sparse matrix.

        NaN, and category, string, boolean and time columns, are taken as they are. Rows whose
        `sample_weight` is zero have no effect.
        """
        return self._fit_table(as_table(X), y, sample_weight, None)

    def _fit_table(self, table: Table, y: Any, sample_weight: Any, groups: Indices | None) -> Self:
        check_parameters(self.get_params(deep=False), self._criteria)
        ranked = Ranked.of(table, self._splitter == "best", thread_count(self.n_jobs), shared=False)
        progress = getattr(self, "progress", None)
        columns = np.arange(table.n_columns)
        return self._fit_ranked(ranked, y, sample_weight, None, columns, progress, groups)

    def apply(self, X: Any) -> NDArray[np.int32]:
        """The number of the leaf that each row reaches, in each tree of a forest."""
        matrix = self._matrix(X)
        leaves = np.empty((matrix.shape[0], len(self._forest.trees)), np.int32)
        sum_trees(self._forest, matrix, thread_count(self.n_jobs), leaves=leaves)
        return leaves if hasattr(self, "n_estimators") else leaves[:, 0]

    def compute_feature_importances(
        self, normalize: bool = True, out: Floats | None = None
    ) -> Floats:
        """The mean decrease in impurity (MDI) of each feature, in `out` if it is given.

        Each tree's values add up to 1, and so does their mean. With `normalize=False` they are
        the drops in impurity themselves, averaged over the trees. With no gain at all, zeros.
        """
        check_is_fitted(self)
        out = np.empty(self.n_features_in_) if out is None else out
        check_buffer(out, self.n_features_in_)
        out[:] = 0
        for tree in self._forest.trees:
            _core.accumulate_mdi(tree, out, normalize)
        out /= (out.sum() or 1) if normalize else len(self._forest.trees)
        return out

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the decrease in impurity."""
        return self.compute_feature_importances()

    @property
    @abstractmethod
    def _splitter(self) -> str: ...

    @abstractmethod
    def _training_targets(self, y: Array, weights: Floats | None) -> tuple[Targets, dict[str, Any]]:
        """The targets, whose weights may be zero, and the attributes that describe y."""

    def _score_out_of_bag(self, matrix: Any, y: Array) -> None:
        """Forests do this on request."""

    def _fit_ranked(
        self,
        ranked: Ranked,
        y: Any,
        sample_weight: Any,
        rows: Indices | None,
        columns: Indices,
        progress: bool | None = False,
        groups: Indices | None = None,
    ) -> Self:
        """Exactly `fit` on these rows, or all, and columns. `y` and the weights cover the table."""
        n_threads = thread_count(self.n_jobs)
        target = as_target(y, ranked.matrix.shape[0])
        weights = as_weights(sample_weight, len(target))
        if rows is not None:
            target, weights = target[rows], None if weights is None else weights[rows]
        targets, attributes = self._training_targets(target, weights)
        n_rows, weightless = len(target), np.empty(0, np.int64)
        if targets.weights is not None:
            as_weights(targets.weights, n_rows, "sample_weight times class_weight")
            counted, weightless = (
                np.flatnonzero(targets.weights),
                np.flatnonzero(targets.weights == 0),
            )
            targets = replace(
                targets, values=targets.values[counted], weights=targets.weights[counted]
            )
            target, rows = target[counted], counted if rows is None else rows[counted]
        if groups is not None:
            groups = np.unique(groups if rows is None else groups[rows], return_inverse=True)[1]
            targets = replace(targets, groups=groups.astype(np.int64))
        n_draws = draw_count(self, targets)
        seeds = check_random_state(self.random_state).randint(
            2**64, size=getattr(self, "n_estimators", 1), dtype=np.uint64
        )
        sample = ranked.sample(rows, np.ascontiguousarray(columns, np.int64), n_threads)
        trees = grow_trees(self, sample, targets, seeds, n_threads, progress)

        # Only now does the model change, so that an interrupted fit leaves it as it was.
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self.__dict__.update(attributes)
        self.n_features_in_ = len(columns)
        self.max_features_ = feature_count(self.max_features, len(columns))
        if ranked.has_text_labels:
            self.feature_names_in_ = np.array(sample.encoding.labels, object)
        self._encoding = sample.encoding
        self._hold(trees, targets.n_classes or targets.values.shape[1])
        self._bags = None
        if n_draws:
            mark = checksum(sample.matrix, targets.values)
            self._bags = Bags(seeds, n_draws, n_rows, weightless, mark, targets.groups)
            self._score_out_of_bag(sample.matrix, target)
        return self

    def _hold(self, trees: list[_core.Tree], width: int) -> None:
        self._forest = _core.Forest(trees, self.n_features_in_, np.zeros(width))

    def _sources(self, labels: list[Hashable] | None, n_columns: int) -> Indices | None:
        """Where each column of the fit is in a frame that has them in another order."""
        fitted = self._encoding.labels
        if fitted is not None and labels is not None and fitted != list(map(str, labels)):
            return fitted_order(fitted, labels)
        if n_columns != self.n_features_in_:
            raise LengthMismatchError(
                f"X has {n_columns} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        return None

    def _matrix(self, X: Any) -> Any:
        """The matrix that `_forest` takes, with a frame's columns matched by name."""
        check_is_fitted(self)
        table = as_table(X)
        sources = self._sources(table.labels, table.n_columns)
        return self._encoding.apply(table if sources is None else table.take_columns(sources))

    def _average(self, X: Any) -> Floats:
        matrix = self._matrix(X)
        sums = sum_trees(self._forest, matrix, thread_count(self.n_jobs))
        sums /= len(self._forest.trees)
        return sums

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_forest")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return plain_state(self.__dict__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(read_state(state, isinstance(self, ClassifierMixin)))


def check_buffer(out: Any, length: int | None = None) -> None:
    if not (isinstance(out, np.ndarray) and out.dtype == np.float64 and out.ndim == 1):
        came = f"{out.dtype} of shape {out.shape}" if isinstance(out, np.ndarray) else type(out)
        raise FeatureImportanceError(f"out must be a float64 vector, got {came}")
    if not (out.flags.writeable and out.flags.aligned):
        raise FeatureImportanceError("out must be writeable and aligned, got one that isn't")
    if length not in (None, len(out)):
        raise LengthMismatchError(f"out must have one entry per feature ({length}), got {len(out)}")
