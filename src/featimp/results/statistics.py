"""Summaries that leave NaN out, and Student's t intervals and tests."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal, TypeAlias

import numpy as np
from scipy import stats

from featimp.arrays import Floats
from featimp.errors import FeatureImportanceError

Adjustment: TypeAlias = Literal["holm", "fdr_bh"] | None


@dataclass(frozen=True)
class Uncertainty:
    """The sampling error of each feature's mean, for Student's t intervals and tests."""

    standard_error: Floats
    degrees_of_freedom: Floats
    description: str  # completes "95% interval ...", such as "over the sampling of rows"
    is_skewed: bool = False  # a mean that came out low then has too low an error as well
    null_ratio: Floats | None = None  # of the error with no effect to `standard_error`, if not 1
    null_freedom: Floats | None = None  # the degrees of freedom with no effect, if they differ

    def with_no_effect(self) -> tuple[Floats, Floats]:
        """The standard error and the degrees of freedom that a test goes by."""
        ratio = 1 if self.null_ratio is None else self.null_ratio
        freedom = self.degrees_of_freedom if self.null_freedom is None else self.null_freedom
        return self.standard_error * ratio, freedom


@dataclass(frozen=True)
class Summary:
    mean: Floats
    std: Floats
    stderr: Floats


def summarise(values: Floats, exact: bool) -> Summary:
    """Statistics of each row's entries other than NaN. An exact value has no error."""
    present = ~np.isnan(values)
    count = present.sum(axis=1)
    with np.errstate(all="ignore"):
        mean = np.where(present, values, 0.0).sum(axis=1) / count
        deviations = np.where(present, values - mean[:, None], 0.0)
        std = np.sqrt(np.square(deviations).sum(axis=1) / count)
        stderr = std if exact else std / np.sqrt(count - 1)
    return Summary(mean, std, stderr)


def t_interval(mean: Floats, known: Uncertainty, level: float) -> tuple[Floats, Floats]:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise FeatureImportanceError(f"level must be between 0 and 1, such as 0.95, got {level!r}")
    margin = _margin(known.standard_error, known.degrees_of_freedom, level)
    with np.errstate(all="ignore"):
        # As on a log scale, the upper end moves out, most where the margin is the mean's size.
        ratio = np.nan_to_num(margin / mean).clip(0)
        stretch = 2.5 * np.minimum(ratio**2, ratio**-0.5) * known.is_skewed
        if known.null_freedom is not None:
            # A sample that lacks the few rows that carry an effect shows too little of it, and
            # too small an error. The lost degrees of freedom bound that skew.
            lost = 2 / known.degrees_of_freedom - 2 / known.null_freedom
            stretch += np.sqrt(np.nan_to_num(lost, posinf=0).clip(0))
        low, high = mean - margin, mean + margin * (1 + stretch)
    if known.null_ratio is None and known.null_freedom is None:
        return low, high
    # An end that is near 0 goes by the error there, so that it agrees with the test.
    margin = _margin(*known.with_no_effect(), level)
    return _near(low, mean - margin, 2), _near(high, mean + margin, 3)


def _margin(error: Floats, freedom: Floats, level: float) -> Floats:
    with np.errstate(all="ignore"):
        # An unused feature has no error, and its degrees of freedom may then be undefined.
        return np.where(error == 0, 0.0, stats.t.isf((1 - level) / 2, freedom) * error)


def _near(end: Floats, null_end: Floats, factor: float) -> Floats:
    """`null_end` up to 0, and above that `end`, within a factor of it."""
    return np.where(null_end > 0, end.clip(null_end / factor, null_end * factor), null_end)


def t_test(mean: Floats, known: Uncertainty, adjust: Adjustment) -> Floats:
    """One-sided p-values for "the mean is at most 0". NaN isn't counted as a test."""
    error, freedom = known.with_no_effect()
    with np.errstate(all="ignore"):
        p = np.where(error == 0, 1 - np.heaviside(mean, 0), stats.t.sf(mean / error, freedom))
    return adjusted(p, adjust)


def adjusted(p: Floats, adjust: Adjustment) -> Floats:
    if adjust not in ("holm", "fdr_bh", None):
        raise FeatureImportanceError(f"adjust must be 'holm', 'fdr_bh' or None, got {adjust!r}")
    p, tested = p.copy(), ~np.isnan(p)
    if adjust == "holm":
        p[tested] = _holm(p[tested])
    elif adjust == "fdr_bh":
        p[tested] = stats.false_discovery_control(p[tested])
    return p


def _holm(p: Floats) -> Floats:
    order = np.argsort(p)
    raised = np.empty_like(p)
    raised[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(raised, 1.0)
