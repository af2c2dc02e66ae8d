"""A model's trees, for the methods that look inside them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from featimp.errors import FeatureImportanceError
from featimp.inputs.table import Table
from featimp.models.parts import Called, Inputs, Trees, Unreadable, leaves
from featimp.readers import own, sklearn_forests
from featimp.readers.families import family_of, read
from featimp.readers.identity import kind_of
from featimp.readers.own import fitted_labels


@contextmanager
def trees_of(model: Any, argument: str, table: Table | None = None) -> Iterator[list[Trees]]:
    """Every sum of trees that `predict` uses. In the block, what can't be read is an error."""
    if not hasattr(model, "is_fitted") and hasattr(model, "__sklearn_tags__"):
        check_is_fitted(model)
    labels = table.labels if table else fitted_labels(model)
    n_columns = (
        table.n_columns if table else len(labels or ()) or getattr(model, "n_features_in_", 0)
    )
    inputs = Inputs(np.arange(n_columns), labels)
    # A bare forest's splits are known even if its `predict` isn't the library's own.
    is_bare = kind_of(model) in own.MODELS | sklearn_forests.TREES | sklearn_forests.FORESTS
    try:
        parts = ((family_of(model).reader if is_bare else None) or read)(model, inputs)
        found = list(dict.fromkeys(leaves(parts["predict"]))) if "predict" in parts else []
        if called := [leaf for leaf in found if isinstance(leaf, Called)]:
            raise Unreadable(called[0].reason.partition(";")[0])
        trees = [leaf for leaf in found if isinstance(leaf, Trees)]
        if not trees or trees != found:
            raise Unreadable(f"{type(model).__name__} isn't made of trees alone")
        yield trees
    except Unreadable as error:
        raise FeatureImportanceError(
            f"{argument} must be a model of trees that featimp can read, but {error}"
        ) from None


@contextmanager
def bag_of(model: Any, table: Table) -> Iterator[Trees]:
    """The one forest of a model that draws rows for each tree."""
    with trees_of(model, "forest", table) as (trees, *others):
        if others or trees.out_of_bag is None:
            raise FeatureImportanceError(
                "forest must be one bag of trees, such as a random forest, alone or at the end of "
                f"a pipeline or search, got {type(model).__name__}"
            )
        yield trees
