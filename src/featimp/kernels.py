"""The hot loops on NumPy arrays, for those who write their own loop around them.

Each checks its arguments once and then releases the GIL.
"""

from typing import Any

import numpy as np

from featimp import _core
from featimp.arrays import Array
from featimp.errors import FeatureImportanceError
from featimp.inputs.table import MAX_ROWS
from featimp.inputs.vectors import as_rows
from featimp.scoring.standalone import accuracy, f1, neg_log_loss
from featimp.trees.standalone import accumulate_mdi, grow_tree

__all__ = ["accumulate_mdi", "accuracy", "f1", "grow_tree", "neg_log_loss", "shuffle_column"]


def shuffle_column(X: Array, column: int, *, rows: Any = None, random_state: Any = None) -> None:
    """Shuffle one column of an array in place.

    Parameters
    ----------
    X : writeable ndarray of rows by columns
    column : int
    rows : positions or a mask, optional
        Shuffle only among these.
    random_state : optional seed
        Anything that `numpy.random.default_rng` takes, or a `RandomState`.

    Examples
    --------
    >>> import numpy as np
    >>> from featimp import kernels
    >>> X = np.arange(8).reshape(4, 2)
    >>> kernels.shuffle_column(X, 0, random_state=0)
    >>> sorted(X[:, 0].tolist())
    [0, 2, 4, 6]
    """
    if not (isinstance(X, np.ndarray) and X.ndim == 2 and X.flags.writeable and X.flags.aligned):
        raise FeatureImportanceError(
            "X must be a writeable, aligned NumPy array of rows by columns"
        )
    if X.dtype.kind not in "biufmM" or X.itemsize > 8:
        raise FeatureImportanceError(f"X must hold numbers of up to 64 bits, got {X.dtype}")
    if not (isinstance(column, int | np.integer) and -X.shape[1] <= column < X.shape[1]):
        raise FeatureImportanceError(f"column must be one of X's {X.shape[1]}, got {column!r}")
    chosen = None if rows is None else as_rows(rows, len(X), "rows")
    if (count := len(X if chosen is None else chosen)) > MAX_ROWS:
        raise FeatureImportanceError(f"a shuffle may take {MAX_ROWS} rows at most, got {count}")
    if np.ma.is_masked(X[:, column]):
        raise FeatureImportanceError("X must have no masked cells in the column: fill them first")
    words = np.asarray(X)[:, int(column)].view(f"u{X.itemsize}")
    _core.shuffle_words(words, chosen, _seed(random_state))


def _seed(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer) and 0 <= random_state < 2**64:
        return int(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**64, dtype=np.uint64))
    return int(np.random.default_rng(random_state).integers(2**64, dtype=np.uint64))
