"""Wider errors where the rows that score some fits also trained the others.

A row's credit doesn't show its part in those other fits. Each pair of factors on the variance is
for a feature with no effect and for one with an effect, and is from simulation. Whether a shuffle
changes a row's class, or swaps two rows' ranks, is mostly those rows' luck, which no other fit
shares, so scores that move in such steps need less.
"""

from dataclasses import replace

import numpy as np

from featimp.arrays import Floats
from featimp.methods.problem import Problem
from featimp.reducers.dependence import Dependence
from featimp.results.statistics import Uncertainty, summarise

FOLDS, SERIAL_FOLDS = (1.2, 2.3), (1.6, 2.8)
FOLDS_OF_CLASSES, FOLDS_OF_AUC = (1.05, 1.75), (1.1, 1.75)
BAGS, BAGS_OF_CLASSES, BAGS_OF_CLUSTERS = (1.35, 1.15), (1.15, 1.15), (1.35, 1.35)
# A fit that leans more on a feature loses more by its shuffle. But a fit is near its best score,
# so the gap between two fits' scores moves far less with the training rows.
REFIT_SWING = 0.45


def for_folds(
    known: Uncertainty, problem: Problem, name: str, dependence: Dependence, swing: Floats | float
) -> Uncertainty:
    """`swing` is how far the value moves with the fit, from 0 to 1."""
    null, most = SERIAL_FOLDS if dependence.is_serial else FOLDS
    is_auc = any(s.name == name and s.standard == "roc_auc_score" for s in problem.scorers)
    if (is_auc or _scores_classes(problem, name)) and not dependence.groupings:
        null, most = FOLDS_OF_AUC if is_auc else FOLDS_OF_CLASSES
        # Where few rows take a step, those same few taught the other fits to take it.
        freedom = known.degrees_of_freedom
        known = replace(known, degrees_of_freedom=np.maximum(freedom / 2, np.minimum(freedom, 4)))
    return _widened(known, null, null + (most - null) * swing)


def noise_share(drops: Floats, error: float | None) -> Floats | float:
    """Of the error without each feature, the part that is there with it too. Noise is what makes
    fits differ. `drops` are features by folds."""
    return error / (error + summarise(drops, False).mean.clip(0)) if error else 1.0


def for_bags(
    known: Uncertainty, problem: Problem, name: str, dependence: Dependence
) -> Uncertainty:
    if dependence.groupings:
        return _widened(known, *BAGS_OF_CLUSTERS)
    return _widened(known, *(BAGS_OF_CLASSES if _scores_classes(problem, name) else BAGS))


def _scores_classes(problem: Problem, name: str) -> bool:
    return any(
        scorer.name == name and scorer.compares_classes and scorer.methods == ("predict",)
        for scorer in problem.scorers
    )


def _widened(known: Uncertainty, null: float, effect: Floats | float) -> Uncertainty:
    factors = np.broadcast_to(effect, known.standard_error.shape)
    error = known.standard_error * np.sqrt(factors)
    return replace(known, standard_error=error, null_ratio=np.sqrt(null / factors))
