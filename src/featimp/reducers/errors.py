"""The sampling error of a drop in score, from what each row received and donated."""

import numpy as np
from scipy import sparse

from featimp import _core
from featimp.arrays import Floats, Indices
from featimp.runtime.threads import slices
from featimp.scoring.metrics import Metric, RowMetric

_CHUNK_VALUES = 1 << 16


def sampling_errors(
    credits: Floats,
    values: Floats,
    metric: Metric,
    donated: Floats,
    strata: Indices | None,
    clusters: Indices | None,
) -> Floats:
    """The standard error of each group's mean over `values`, and its degrees of freedom.

    `credits[row, group]` is the row's part in the drop as receiver plus its part as donor, and is
    used up. `donated` is the share of the weight that each row gave to. Taking off what an average
    row would have been credited leaves each row's influence on the estimate.
    """
    shares = metric.target.shares
    if metric.groups is not None:
        totals = _sum_by(metric.groups if clusters is None else clusters, credits) / 2
        with np.errstate(divide="ignore", invalid="ignore"):
            variance = (totals**2).sum(axis=0) * len(totals) / np.float64(len(totals) - 1)
        return np.column_stack([np.sqrt(variance), np.full(len(variance), len(totals) - 1)])
    drop = _core.column_moments(credits)[0] / 2
    if not isinstance(metric, RowMetric):
        drop[:] = 0  # influences on a column's score are centred already
    received = metric.denominator_shares if isinstance(metric, RowMetric) else shares
    if strata is not None:
        mass = np.bincount(strata, shares)[:, None]
        local_drop = _sum_by(strata, credits) / 2 / np.where(mass > 0, mass, 1)
    for rows in slices(len(credits), max(1, _CHUNK_VALUES // credits.shape[1])):
        if strata is None:
            credits[rows] -= (received[rows] + donated[rows])[:, None] * drop
        else:
            credits[rows] -= (
                received[rows, None] * drop + donated[rows, None] * local_drop[strata[rows]]
            )
    influences = credits if clusters is None else _sum_by(clusters, credits)
    count = np.count_nonzero(shares if clusters is None else np.bincount(clusters, shares))
    if count < 2:
        return np.full((credits.shape[1], 2), np.nan)
    _, squares, fourths = _core.column_moments(influences)
    variance, shuffle_freedom = squares * count / (count - 1), max(1, values.shape[1] - 1)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        # The luck of the shuffles is in the receiver's credit and in the donor's: count it once.
        shuffle_variance = np.minimum(values.var(axis=1) / shuffle_freedom, variance / 2)
        variance -= shuffle_variance
        # Satterthwaite: where a few rows or repeats carry the variance, it is itself uncertain.
        unevenness = np.maximum(fourths - squares**2 / count, 0) / (2 * squares**2)
        freedom = np.fmin(
            count - 1, 1 / (unevenness + (shuffle_variance / variance) ** 2 / shuffle_freedom)
        )
    return np.column_stack([np.sqrt(variance), freedom])


def _sum_by(labels: Indices, values: Floats) -> Floats:
    members = sparse.csc_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))
    return np.ascontiguousarray(members @ values)
