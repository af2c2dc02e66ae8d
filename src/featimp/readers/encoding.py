"""Tables as the numbers that a model compares, refused wherever the model would refuse them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from featimp.inputs.table import Table
from featimp.readers.reading import Unreadable


@contextmanager
def unreadable_on_error(reason: str) -> Iterator[None]:
    """Leave the verdict on odd data or odd state to the model, which is then called."""
    try:
        yield
    except (Unreadable, MemoryError):
        raise
    except Exception as error:
        raise Unreadable(f"{reason}: {error}".splitlines()[0]) from error


def validated(model: Any, dtype: Any, table: Table, **rules: Any) -> Any:
    """The table as scikit-learn's own checks hand it to `model`."""
    rules.setdefault("accept_sparse", "csr")
    return as_numbers(validate_data(model, table.native, reset=False, dtype=dtype, **rules))


def as_numbers(X: Any) -> Any:
    """Aligned float32 or float64, dense or as sorted CSR. What is so already isn't copied."""
    if X.dtype not in (np.float32, np.float64):
        X = X.astype(np.float64)
    if not sparse.issparse(X):
        return np.require(X, requirements="AE")
    if X.has_canonical_format:
        return X
    X = X.sorted_indices()
    if not X.has_canonical_format:
        raise Unreadable("the sparse matrix stores some cells twice")
    return X
