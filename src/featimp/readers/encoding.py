"""Tables as the numbers that a model compares, refused wherever the model would refuse them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from featimp.arrays import Array, Indices
from featimp.inputs.names import positions_of
from featimp.inputs.table import Table, as_table
from featimp.models.parts import Inputs, Labels, Unreadable

_EXACT_WHOLE = 2.0**53  # a larger integer would be rounded twice on its way to float32


@contextmanager
def unreadable_on_error(reason: str) -> Iterator[None]:
    """Leave the verdict on odd data or odd state to the model, which is then called."""
    try:
        yield
    except (Unreadable, MemoryError):
        raise
    except NotFittedError as error:
        raise Unreadable("the model isn't fitted") from error
    except Exception as error:
        raise Unreadable(f"{reason} ({type(error).__name__}: {error})".splitlines()[0]) from error


def unreadable_state(model: Any) -> str:
    return f"featimp can't read the state of this {type(model).__name__}"


def encoded(
    model: Any, inputs: Inputs, encode: Callable[[Table], Any], columns: Indices | None = None
) -> Inputs:
    """The float32 or float64 array, or the CSR matrix, that `encode` makes of these `columns`."""
    name, width = type(model).__name__, len(inputs.sources if columns is None else columns)

    def transform(table: Table) -> Table:
        with unreadable_on_error(f"featimp can't make the numbers that {name} makes of this X"):
            X = encode(table)
        if (wanted := getattr(model, "n_features_in_", 0) or width) != X.shape[1]:
            raise Unreadable(f"{name} takes {wanted} columns, got {X.shape[1]}")
        return as_table(X)

    return inputs.then(transform, columns)


def as_array(model: Any, inputs: Inputs, columns: Indices | None = None) -> Inputs:
    """The table as an array or CSR matrix, as some wrappers hand it on; or only these `columns`."""

    def transform(table: Table) -> Table:
        with unreadable_on_error(f"{type(model).__name__} refuses this X"):
            rules = {"accept_sparse": "csr", "dtype": None, "ensure_all_finite": False}
            X = validate_data(model, table.native, reset=False, **rules)
        return as_table(X if columns is None else X[:, columns])

    return inputs.then(transform, columns)


def validated(model: Any, dtype: Any, table: Table, **rules: Any) -> Any:
    """The table as scikit-learn's own checks hand it to `model`."""
    rules.setdefault("accept_sparse", "csr")
    return as_numbers(validate_data(model, table.native, reset=False, dtype=dtype, **rules))


def tree_input(model: Any, table: Table, **checks: Any) -> Any:
    """The table as a tree or forest of scikit-learn's takes it."""
    fitted = getattr(model, "feature_names_in_", None)
    has_levels = any(
        getattr(each, "is_categorical_", None) is not None
        for each in (model, *getattr(model, "estimators_", ())[:1])
    )
    # Its own checks take a millisecond, so they see only what they might refuse or recode.
    if (
        table.is_plain
        and not has_levels
        and table.native.shape[1:] == (model.n_features_in_,)
        and table.labels == (None if fitted is None else fitted.tolist())
    ):
        X = table.to_matrix()
        if X.min() > -_EXACT_WHOLE and X.max() < _EXACT_WHOLE:
            return X.astype(np.float32, copy=False)
    return as_numbers(model._validate_X_predict(table.native, **checks))


def as_numbers(X: Any) -> Any:
    """Aligned float32 or float64, dense or as sorted CSR. What is so already isn't copied."""
    if X.dtype not in (np.float32, np.float64):
        X = X.astype(np.float64)
    if not sparse.issparse(X):
        return np.asarray(X if X.flags.aligned else X.copy())
    if X.has_canonical_format:
        return X
    X = X.sorted_indices()
    if not X.has_canonical_format:
        raise Unreadable("the sparse matrix stores some cells twice")
    return X


def as_single(table: Table) -> Any:
    """The table rounded to float32, where what is too large becomes infinite."""
    with np.errstate(over="ignore"):
        return as_numbers(table.numbers().astype(np.float32, copy=False))


def stored(X: Any) -> Array:
    return np.asarray(X.data if sparse.issparse(X) else X)


def overwritten(X: Any, value: float, picks: Callable[[Array], Array]) -> Any:
    """X with `value` in the stored cells that are picked. It is copied only if there are any."""
    picked = picks(stored(X))
    if picked.any():
        X = X.copy()
        stored(X)[picked] = value
    return X


def fitted_positions(model: Any, labels: Labels, columns: Any) -> Indices:
    """Where the `columns` of the fit are now, for a model that finds them by name if it can."""
    if labels and isinstance(labels[0], str) and hasattr(model, "feature_names_in_"):
        columns = positions_of(model.feature_names_in_[columns], labels)
        if (columns < 0).any():
            raise Unreadable("X lacks a column that the model was fitted with")
    return np.asarray(columns, np.int64)
