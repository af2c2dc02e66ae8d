"""The uncertainty of a mean over folds."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from featimp.arrays import Floats
from featimp.methods.folds import Folds
from featimp.methods.sharing import for_folds
from featimp.reducers.errors import Variance
from featimp.results.statistics import Uncertainty


def across_folds(
    folds: Folds,
    name: str,
    values: Floats,
    variances: Sequence[Variance | None],
    swing: Floats | float,
) -> Uncertainty | str:
    """`values` are features by folds for the scorer `name`, and `variances` each fold's own, if it
    has any. `swing` is how far a value moves with the fit, from 0 to 1."""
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
    found = Uncertainty(
        np.sqrt(total.value * times_tested / counts),
        total.freedom,
        f"across folds, {folds.dependence.description}",
        bool(folds.dependence.groupings),
        null_freedom=total.null_freedom,
    )
    return for_folds(found, folds.problem, name, folds.dependence, swing)


def _from_spread(folds: Folds, mean: Floats, spread: Variance) -> Uncertainty | str:
    """Nadeau and Bengio's correction."""
    if spread.freedom.min() < 1:
        return "it takes at least two folds with a score"
    n_train, n_test = np.sum([[len(side) for side in split] for split in folds.splits], axis=0)
    error = np.sqrt(spread.value * (1 / (spread.freedom + 1) + n_test / n_train))
    error[error < 1e-9 * np.abs(mean)] = np.nan  # folds that tie show nothing about the spread
    return Uncertainty(error, spread.freedom, "from the spread of the folds (approximate)")
