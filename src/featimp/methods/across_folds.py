"""The uncertainty of a mean over folds."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from featimp.arrays import Floats
from featimp.methods.folds import Folds
from featimp.reducers.errors import Variance
from featimp.results.statistics import Uncertainty

# The rows that one fold tests train the others, which their own credits don't show. These factors
# on the variance are from simulation. The first is for a feature with no effect. The second is
# added for one with an effect, as far as noise makes the fits differ.
INDEPENDENT_FACTORS, SERIAL_FACTORS = (1.2, 1.1), (1.6, 1.2)


def across_folds(
    folds: Folds, values: Floats, variances: Sequence[Variance | None], error: float | None = None
) -> Uncertainty | str:
    """`values` are features by folds, and `variances` each fold's own, if it has any. Where they
    are drops, `error` is how far the baseline is from the best score."""
    counts = np.count_nonzero(~np.isnan(values), axis=1)
    if not counts.min():
        return "no fold has a score"
    mean, scored = np.nanmean(values, axis=1), np.flatnonzero(~np.isnan(values).all(axis=0))
    squares = np.nansum((values - mean[:, None]) ** 2, axis=1)
    spread = Variance(squares / np.maximum(counts - 1, 1), counts - 1.0)
    known = [each for fold in scored.tolist() if (each := variances[fold]) is not None]
    if len(known) < len(scored) or np.isnan([each.value for each in known]).any():
        return _from_spread(folds, mean, spread)
    rows = np.concatenate([folds.splits[fold][1] for fold in scored.tolist()])
    times_tested = len(rows) / np.count_nonzero(np.bincount(rows))
    total, is_serial = reduce(add, known).times(1 / counts), folds.dependence.is_serial
    if is_serial:  # the slowest changes show only between folds
        freedom = total.freedom + spread.freedom
        pooled = total.value * total.freedom + spread.value * spread.freedom
        total = Variance(pooled / freedom, freedom)
    null, extra = SERIAL_FACTORS if is_serial else INDEPENDENT_FACTORS
    factor = null + extra * (error / (error + mean.clip(0)) if error else np.ones(len(mean)))
    return Uncertainty(
        np.sqrt(total.value * factor * times_tested / counts),
        total.freedom,
        f"across folds, {folds.dependence.description}",
        bool(folds.dependence.groupings),
        np.sqrt(null / factor),
    )


def _from_spread(folds: Folds, mean: Floats, spread: Variance) -> Uncertainty | str:
    """Nadeau and Bengio's correction."""
    if spread.freedom.min() < 1:
        return "it takes at least two folds with a score"
    n_train, n_test = np.sum([[len(side) for side in split] for split in folds.splits], axis=0)
    error = np.sqrt(spread.value * (1 / (spread.freedom + 1) + n_test / n_train))
    error[error < 1e-9 * np.abs(mean)] = np.nan  # folds that tie show nothing about the spread
    return Uncertainty(error, spread.freedom, "from the spread of the folds (approximate)")
