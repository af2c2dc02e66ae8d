"""From what each row received and gave in the shuffles to the variance of a drop in score."""

from dataclasses import dataclass, replace

import numpy as np

from featimp import _core
from featimp.arrays import Array, Floats, Indices
from featimp.reducers.errors import sampling_variance, sum_by
from featimp.reducers.reducer import Drops, Job
from featimp.runtime.threads import slices
from featimp.scoring.metrics import Metric, RowMetric

_CHUNK_VALUES = 1 << 16


@dataclass(frozen=True)
class Credits:
    """As means over the repeats."""

    by_row: Floats  # rows by groups: as receiver plus as donor. It is used up.
    donated: Floats  # the share of the weight that each row gave its values to
    squares: Floats | None = None  # as `_core.tally_losses` gathers them; None for all donors
    strata: Indices | None = None


def drops_of(
    job: Job, metric: Metric, own: Array, values: Floats, credits: Credits | None
) -> Drops:
    own_influence = np.zeros(len(own))
    baseline = metric.measure(own, own_influence)
    found = Drops(baseline, values, engine=job.evaluator.engine, reason=job.evaluator.reason)
    if credits is None or job.dependence is None:
        return found
    pairs, influences = _centre(credits, metric, values.shape[1]), credits.by_row
    rows = metric.target.shares, job.dependence, metric.groups
    variance = sampling_variance(influences, *rows, pairs, credits.strata)
    relative = None
    if metric in job.best:
        # The delta method, for drop / (error + drop).
        drop, error = values.mean(axis=1), job.best[metric] - baseline
        with np.errstate(all="ignore"):
            scale = np.nan_to_num(1 / (error + drop) ** 2, posinf=0)
        influences *= error * scale
        influences += own_influence[:, None] * (drop * scale)
        pairs = pairs * (error * scale) ** 2
        relative = sampling_variance(influences, *rows, pairs, credits.strata)
    return replace(found, variance=variance, relative_variance=relative)


def _centre(credits: Credits, metric: Metric, n_repeats: int) -> Floats | float:
    """Take off what an average row would have been credited, which leaves each row's influence.
    Returns the sum of the pairs' own variances."""
    by_row, shares, strata = credits.by_row, metric.target.shares, credits.strata
    if metric.groups is not None:
        by_row /= 2  # each row stood in for its donor too
        return 0.0
    is_mean = isinstance(metric, RowMetric)  # other scores' influences are centred already
    drop = _core.column_moments(by_row)[0] / 2 * is_mean
    received = metric.denominator_shares if isinstance(metric, RowMetric) else shares
    labels, local = np.zeros(len(shares), np.int64), drop[None]
    if strata is not None:
        mass = np.bincount(strata, shares)[:, None]
        labels, local = strata, sum_by(strata, by_row) / 2 / np.where(mass > 0, mass, 1)
    for rows in slices(len(by_row), max(1, _CHUNK_VALUES // by_row.shape[1])):
        if strata is None:
            by_row[rows] -= (received[rows] + credits.donated[rows])[:, None] * drop
        else:
            by_row[rows] -= received[rows, None] * drop
            by_row[rows] -= credits.donated[rows, None] * local[strata[rows]]
    if credits.squares is None:
        return 0.0
    weight, (squares, products) = np.bincount(labels, shares**2), credits.squares.T
    means = weight @ local**2 + 2 * drop * (products - weight @ local)
    return np.asarray(np.maximum(squares - means, 0) / n_repeats)
