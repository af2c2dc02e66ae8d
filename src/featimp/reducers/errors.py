"""The sampling error of a score, or of a drop in it, from each row's influence.

A shuffle pairs rows, and a pair's change in loss depends on both. Each row is credited with its
pairs, so the sum of squared credits has every covariance, but each pair's own variance twice.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, sparse

from featimp import _core
from featimp.arrays import Floats, Indices
from featimp.reducers.dependence import Dependence, Grouping

MANY_STRATA, SMALL_STRATUM = 30, 10
LEAST_SHARE = 0.25  # of a variance, that taking off the pairs' own may leave


@dataclass(frozen=True)
class Variance:
    """By feature: an estimate, and its degrees of freedom.

    `freedom` is low where a few rows carry the variance. That matters if they lie on one side,
    as with an effect. With none they lie on both, and `null_freedom` counts every row."""

    value: Floats
    freedom: Floats
    null_freedom: Floats | None = None

    def __add__(self, other: "Variance") -> "Variance":
        """Of a sum of two that are estimated apart (Satterthwaite)."""
        total = self.value + other.value
        with np.errstate(all="ignore"):
            terms = [np.where(v.value == 0, 0, v.value**2 / v.freedom) for v in (self, other)]
            freedom = np.where(total == 0, self.freedom, total**2 / sum(terms))
        if self.null_freedom is None or other.null_freedom is None:
            return Variance(total, freedom)
        return Variance(total, freedom, self.null_freedom + other.null_freedom)

    def times(self, factor: float | Floats) -> "Variance":
        return replace(self, value=self.value * factor)

    def less(self, part: Floats, power: int = 2) -> "Variance":
        """Without a part. With a lower `power`, its error mostly cancels that of the whole."""
        value = np.maximum(self.value - part, LEAST_SHARE * self.value)
        with np.errstate(all="ignore"):
            share = np.where(self.value > 0, value / self.value, 1)
        return Variance(value, np.maximum(self.freedom * share**power, np.minimum(self.freedom, 4)))


def sampling_variance(
    influences: Floats,
    shares: Floats,
    dependence: Dependence,
    scored_together: Indices | None = None,
    pairs: Floats | float = 0.0,
    strata: Indices | None = None,
) -> Variance:
    """`influences` are rows by features, and add up to 0. `pairs` is the sum of the pairs' own
    variances, and `strata` label the rows that were paired among themselves."""
    groupings, n_rows = dependence.groupings, int(np.count_nonzero(shares))
    rows = _of_independent(influences, n_rows)
    if scored_together is not None:
        independent = _of_grouping(influences, Grouping(scored_together), shares)
    elif strata is not None and _same_label_chance(strata, shares) < 1 / MANY_STRATA:
        independent = _of_grouping(influences, Grouping(strata), shares)
    else:
        independent = rows.less(pairs + np.zeros_like(rows.value), power=0)
        independent = replace(independent, null_freedom=np.full(len(rows.value), n_rows - 1.0))
    if not groupings:
        return independent
    terms = []
    for grouping in groupings:
        # Only a pair that lies in two of the groups is counted twice.
        units = (grouping.labels / max(1, grouping.span)).astype(np.int64)
        within = np.zeros_like(units) if strata is None else strata
        cells = np.unique(within * (units.max() + 1) + units, return_inverse=True)[1]
        apart = 1 - _same_label_chance(cells, shares) / _same_label_chance(within, shares)
        credits, squares = influences, rows.value
        if strata is not None and np.median(np.bincount(strata)[strata]) < SMALL_STRATUM:
            # Centring on so small a stratum took away part of each row's own influence.
            parts = apart * shares / np.maximum(np.bincount(strata, shares), 1e-300)[strata]
            credits = influences + parts[:, None] * sum_by(strata, influences)[strata]
            squares = np.square(credits).sum(axis=0)
        twice = (squares - independent.value) * apart * (scored_together is None)
        found = _of_grouping(credits, grouping, shares)
        # A serial interval is never narrower than that of independent rows.
        least = independent.value * bool(grouping.span) * found.freedom / (found.freedom + 2.7)
        terms.append(Variance(np.maximum(found.less(twice).value, least), found.freedom))
    if len(terms) == 1:
        return terms[0]
    # Both ways (Cameron, Gelbach and Miller 2011), and at least the larger of the two.
    both = terms[0] + terms[1]
    value = np.maximum(both.value - independent.value, np.maximum(terms[0].value, terms[1].value))
    return Variance(value, np.minimum(both.freedom, np.maximum(terms[0].freedom, terms[1].freedom)))


def sum_by(labels: Indices, values: Floats) -> Floats:
    members = sparse.csc_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))
    return np.ascontiguousarray(members @ values)


def _same_label_chance(labels: Indices, shares: Floats) -> float:
    return float(np.square(np.bincount(labels, shares)).sum())


def _of_grouping(influences: Floats, grouping: Grouping, shares: Floats) -> Variance:
    totals = sum_by(grouping.labels, influences)[np.bincount(grouping.labels, shares) > 0]
    if not grouping.span or len(totals) < 2:
        return _of_independent(totals, len(totals))
    # The slowest cosines of a series are nearly independent, each with the variance of its sum.
    n_terms = min(len(totals) - 1, max(2, round(len(totals) / grouping.span)))
    slowest = fft.dct(totals, axis=0, norm="ortho")[1 : n_terms + 1]
    variance = np.square(slowest).mean(axis=0) * len(totals)
    return Variance(variance, np.full(len(variance), float(n_terms)))


def _of_independent(totals: Floats, count: int) -> Variance:
    _, squares, fourths = _core.column_moments(totals)
    if count < 2:
        return Variance(squares + np.nan, squares + np.nan)
    with np.errstate(all="ignore"):
        # Satterthwaite: where a few rows carry the variance, it is itself uncertain.
        freedom = 2 * squares**2 / np.maximum(fourths - squares**2 / count, 0)
    return Variance(squares * count / (count - 1), np.fmin(count - 1, freedom))
