"""Drops in score, and their sampling error from what each row received and lent."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from featimp import _core
from featimp.arrays import Floats, Indices
from featimp.runtime.threads import slices
from featimp.scoring.metrics import Metric, RowMetric

_CHUNK_VALUES = 1 << 16


@dataclass(frozen=True)
class Drops:
    """One scorer's baseline minus its shuffled scores, as groups by repeats."""

    baseline: float
    values: Floats
    errors: Floats | None = None  # by group: a standard error and its degrees of freedom
    engine: Literal["compiled", "predict"] = "predict"
    reason: str = ""

    @staticmethod
    def join(parts: "list[Drops]") -> "Drops":
        first = parts[0]
        errors = [part.errors for part in parts if part.errors is not None]
        values = np.concatenate([part.values for part in parts])
        joined = np.concatenate(errors) if errors else None
        return Drops(first.baseline, values, joined, first.engine, first.reason)


def sampling_errors(
    credits: Floats,
    values: Floats,
    metric: Metric,
    lent: Floats,
    strata: Indices | None,
    clusters: Indices | None,
) -> Floats:
    """The standard error of each group's mean over `values`, and its degrees of freedom.

    `credits[row, group]` is the row's part in the drop as receiver plus its part as donor, and is
    used up. `lent` is the share of the weight that each row lent to. Taking off what an average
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
            credits[rows] -= (received[rows] + lent[rows])[:, None] * drop
        else:
            credits[rows] -= (
                received[rows, None] * drop + lent[rows, None] * local_drop[strata[rows]]
            )
    influences = credits if clusters is None else _sum_by(clusters, credits)
    count = np.count_nonzero(shares if clusters is None else np.bincount(clusters, shares))
    if count < 2:
        return np.full((credits.shape[1], 2), np.nan)
    _, squares, fourths = _core.column_moments(influences)
    variance, spare = squares * count / (count - 1), max(1, values.shape[1] - 1)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        # The luck of the shuffles is in the receiver's credit and in the donor's: count it once.
        twice = np.minimum(values.var(axis=1) / spare, variance / 2)
        variance -= twice
        # Satterthwaite: where a few rows or repeats carry the variance, it is itself uncertain.
        doubt = np.maximum(fourths - squares**2 / count, 0) / (2 * squares**2)
        freedom = np.fmin(count - 1, 1 / (doubt + (twice / variance) ** 2 / spare))
    return np.column_stack([np.sqrt(variance), freedom])


def _sum_by(labels: Indices, values: Floats) -> Floats:
    members = sparse.csc_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))
    return np.ascontiguousarray(members @ values)
