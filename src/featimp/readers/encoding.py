"""Tables as the numbers that a model compares, refused wherever the model would refuse them."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from featimp.arrays import Array, Indices
from featimp.inputs.table import Table
from featimp.readers.reading import Unreadable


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


def validated(model: Any, dtype: Any, table: Table, **rules: Any) -> Any:
    """The table as scikit-learn's own checks hand it to `model`."""
    rules.setdefault("accept_sparse", "csr")
    return as_numbers(validate_data(model, table.native, reset=False, dtype=dtype, **rules))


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


def probe(model: Any, table: Table, method: str = "predict") -> Array:
    """The model's output for the first row, which shows that it takes these names and dtypes."""
    with unreadable_on_error(f"{type(model).__name__} refuses this X"):
        return np.asarray(getattr(model, method)(table.take_rows(np.arange(1)).native))


def as_single(table: Table) -> Any:
    """The table rounded to float32, where what is too large becomes infinite."""
    X = table.native if sparse.issparse(table.native) else table.to_matrix()
    with np.errstate(over="ignore"):
        return as_numbers(X.astype(np.float32, copy=False))


def stored(X: Any) -> Array:
    return np.asarray(X.data if sparse.issparse(X) else X)


def with_gaps(X: Any, is_gap: Callable[[Array], Array]) -> Any:
    """X with NaN in the stored cells that `is_gap` picks. It is copied only if there are any."""
    gaps = is_gap(stored(X))
    if gaps.any():
        X = X.copy()
        stored(X)[gaps] = np.nan
    return X


def fitted_positions(model: Any, labels: list[Hashable] | None, columns: Any) -> Indices:
    """Where the `columns` of the fit are now, for a model that finds them by name if it can."""
    if labels and isinstance(labels[0], str) and hasattr(model, "feature_names_in_"):
        positions = {label: position for position, label in enumerate(labels)}
        columns = [positions[name] for name in model.feature_names_in_[columns]]
    return np.asarray(columns, np.int64)
