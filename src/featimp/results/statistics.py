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


def t_interval(mean: Floats, error: Floats, freedom: Floats, level: float) -> tuple[Floats, Floats]:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise FeatureImportanceError(f"level must be between 0 and 1, such as 0.95, got {level!r}")
    with np.errstate(all="ignore"):
        # An unused feature has no error, and its degrees of freedom may then be undefined.
        margin = np.where(error == 0, 0.0, stats.t.isf((1 - level) / 2, freedom) * error)
        return mean - margin, mean + margin


def t_test(mean: Floats, error: Floats, freedom: Floats, adjust: Adjustment) -> Floats:
    """One-sided p-values for "the mean is at most 0". NaN isn't counted as a test."""
    if adjust not in ("holm", "fdr_bh", None):
        raise FeatureImportanceError(f"adjust must be 'holm', 'fdr_bh' or None, got {adjust!r}")
    with np.errstate(all="ignore"):
        p = np.where(error == 0, 1 - np.heaviside(mean, 0), stats.t.sf(mean / error, freedom))
    tested = ~np.isnan(p)
    if adjust == "holm":
        p[tested] = _holm(p[tested])
    elif adjust == "fdr_bh":
        p[tested] = stats.false_discovery_control(p[tested])
    return p


def _holm(p: Floats) -> Floats:
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1.0)
