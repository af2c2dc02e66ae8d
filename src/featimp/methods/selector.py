"""What featimp's selectors share as scikit-learn transformers."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from featimp.arrays import Array
from featimp.errors import FeatureImportanceError
from featimp.inputs.table import Table, as_table
from featimp.inputs.vectors import as_target
from featimp.trees.estimators import RandomForestClassifier

# Whole numbers with more distinct values than this are counts or amounts, not classes.
MAX_CLASSES = 32


def holds_classes(target: Array) -> bool:
    if target.size != len(target) or target.dtype.kind not in "iuf":
        return target.size == len(target)
    levels = np.unique(target)
    return len(levels) <= MAX_CLASSES and not (levels % 1).any()


class Selector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    estimator: Any
    support_: NDArray[np.bool_]

    def transform(self, X: Any) -> Any:
        """Keep the selected columns. A frame stays a frame, with its dtypes."""
        columns = self.get_support(indices=True)
        if not nw.dependencies.is_into_dataframe(X):
            return super().transform(X)
        table = self._table(X, reset=False)
        # scikit-learn warns of an empty selection, and keeps the count of rows.
        return table.take_columns(columns).native if columns.size else super().transform(X)

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self, "support_")
        return np.asarray(self.support_)

    def _training_data(self, X: Any, y: Any) -> tuple[Table, Array]:
        if y is None:
            raise FeatureImportanceError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        table = self._table(X, reset=True)
        return table, as_target(y, table.n_rows)

    def _table(self, X: Any, reset: bool) -> Table:
        is_frame = nw.dependencies.is_into_dataframe(X)
        options = {"dtype": None, "accept_sparse": "csr", "ensure_all_finite": False}
        return as_table(validate_data(self, X, reset=reset, skip_check_array=is_frame, **options))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        model = RandomForestClassifier() if self.estimator is None else self.estimator
        if hasattr(model, "__sklearn_tags__"):
            tags.input_tags = get_tags(model).input_tags
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
