"""Standardised columns and their correlations, with gaps and constant columns."""

from collections.abc import Callable

import numpy as np

from featimp import _core
from featimp.arrays import Floats, Matrix
from featimp.errors import FeatureImportanceError
from featimp.runtime.threads import map_tasks, slices, thread_count

# A correlation matrix for this many columns takes 3.2 GB.
MAX_COLUMNS = 20_000
# Two columns with gaps that share fewer rows than this would correlate by chance.
MIN_SHARED_ROWS = 10
_CELLS_PER_TASK = 250_000


def standardise(matrix: Matrix) -> Floats:
    """A copy with mean 0 and variance 1 in each column. Constant columns are 0, gaps stay NaN."""
    return _by_columns(_core.standardise, matrix, np.empty_like(matrix, np.float64), 16)


def rank_columns(matrix: Matrix) -> Floats:
    """Average ranks within each column; gaps stay NaN."""
    return _by_columns(_core.average_ranks, matrix, np.empty(matrix.shape, order="F"), 1)


def _by_columns(
    kernel: Callable[[Matrix, Floats], None], matrix: Matrix, out: Floats, fewest: int
) -> Floats:
    parts = slices(matrix.shape[1], fewest * (1 + _CELLS_PER_TASK // (fewest * len(matrix))))
    map_tasks(lambda part: kernel(matrix[:, part], out[:, part]), parts, thread_count(None))
    return out


def check_width(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise FeatureImportanceError(
            f"X may have {MAX_COLUMNS} columns at most here, got {n_columns}"
        )


def correlation_matrix(standard: Floats) -> Floats:
    """Pearson correlations over the rows that each pair shares; 0 where they are undefined."""
    check_width(standard.shape[1])
    gaps = np.isnan(standard)
    if not gaps.any():
        products = standard.T @ standard
        products /= len(standard)
        return products
    present, values = (~gaps).astype(np.float64), np.where(gaps, 0, standard)
    count = np.maximum(present.T @ present, 1)
    mean = values.T @ present / count
    variance = (values * values).T @ present / count - mean * mean
    defined = (count >= min(MIN_SHARED_ROWS, len(standard) // 2)) & (variance > 1e-12)
    defined &= defined.T
    covariance = values.T @ values / count - mean * mean.T
    return np.where(defined, covariance / np.sqrt(np.where(defined, variance * variance.T, 1)), 0)
