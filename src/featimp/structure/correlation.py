"""Standardised columns and their correlations, with gaps and constant columns."""

import numpy as np

from featimp.arrays import Floats, Matrix
from featimp.errors import FeatureImportanceError
from featimp.runtime.threads import map_tasks, slices, thread_count

# A correlation matrix for this many columns takes 3.2 GB.
MAX_COLUMNS = 20_000
# Two columns with gaps that share fewer rows than this would correlate by chance.
MIN_SHARED_ROWS = 10


def standardise(matrix: Matrix) -> Floats:
    """A copy with mean 0 and variance 1 in each column. Constant columns are 0, gaps stay NaN."""
    low, high = np.fmin.reduce(matrix, axis=0), np.fmax.reduce(matrix, axis=0)
    span = high.astype(np.float64) - low
    # On [0, 1] no square overflows, and a constant column is exactly 0.
    scaled: Floats = np.subtract(matrix, low, dtype=np.float64)
    scaled /= np.where(span > 0, span, 1)
    gaps = np.isnan(scaled)
    count = np.maximum(len(scaled) - gaps.sum(axis=0), 1) if gaps.any() else len(scaled)
    scaled[gaps] = 0
    scaled -= scaled.sum(axis=0) / count
    scaled[gaps] = 0
    deviation = np.sqrt(np.einsum("ij,ij->j", scaled, scaled) / count)
    scaled /= np.where(deviation > 0, deviation, 1)
    scaled[gaps] = np.nan
    return scaled


def rank_columns(matrix: Matrix) -> Floats:
    """Average ranks within each column; gaps stay NaN."""
    ranks = np.empty(matrix.shape, order="F")

    def rank(columns: slice) -> None:
        block = np.array(matrix[:, columns].T, order="C")
        gaps = np.isnan(block)
        if has_gaps := gaps.any():
            # Gaps go last, above the largest float, which stands in for a real infinity.
            np.nan_to_num(block, copy=False, nan=np.inf)
        starts = np.arange(0, block.size, len(matrix))
        order = (block.argsort() + starts[:, None]).ravel()
        ordered = block.ravel()[order]
        is_new = np.concatenate([[True], ordered[1:] != ordered[:-1], [True]])
        is_new[starts] = True
        edges = np.flatnonzero(is_new)
        found = np.empty(block.shape)
        found.ravel()[order] = ((edges[:-1] + edges[1:] + 1) / 2).repeat(np.diff(edges))
        found -= starts[:, None]
        ranks[:, columns] = (np.where(gaps, np.nan, found) if has_gaps else found).T

    step = max(1, 200_000 // len(matrix))
    map_tasks(rank, slices(matrix.shape[1], step), thread_count(None))
    return ranks


def correlation_matrix(standard: Floats) -> Floats:
    """Pearson correlations over the rows that each pair shares; 0 where they are undefined."""
    if standard.shape[1] > MAX_COLUMNS:
        raise FeatureImportanceError(
            f"X may have {MAX_COLUMNS} columns at most here, got {standard.shape[1]}"
        )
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
