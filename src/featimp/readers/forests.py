"""A bare tree or forest as its one part, for the methods that look inside the trees."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from featimp.errors import FeatureImportanceError
from featimp.inputs.table import Table
from featimp.models.parts import Inputs, Trees, Unreadable, leaves
from featimp.readers import own, sklearn_forests
from featimp.readers.families import family_of
from featimp.readers.identity import kind_of


@contextmanager
def trees_of(model: Any, argument: str, table: Table | None = None) -> Iterator[Trees]:
    """`predict` needn't be the library's own. In the block, what can't be read is an error."""
    if kind_of(model) not in own.MODELS | sklearn_forests.TREES | sklearn_forests.FORESTS:
        raise FeatureImportanceError(
            f"{argument} must be a decision tree, random forest or extra trees, from featimp or "
            f"scikit-learn, got {type(model).__name__}"
        )
    check_is_fitted(model)
    n_columns, labels = (table.n_columns, table.labels) if table else (model.n_features_in_, None)
    reader = family_of(model).reader
    assert reader is not None
    try:
        (trees,) = leaves(reader(model, Inputs(np.arange(n_columns), labels))["predict"])
        assert isinstance(trees, Trees)
        yield trees
    except Unreadable as error:
        raise FeatureImportanceError(f"{argument} can't be read: {error}") from None
