"""Choosing the compiled form of a scorer for one model and target."""

import warnings
from typing import cast

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from featimp._core import Average, Loss
from featimp.errors import FeatureImportanceError
from featimp.readers.reading import Method
from featimp.scoring.caller import Caller, classifies
from featimp.scoring.metrics import (
    Confusion,
    Delegated,
    Metric,
    OneVsRest,
    Ranking,
    RootMeanSquare,
    RowMetric,
    Undefined,
)
from featimp.scoring.scorers import Scorer
from featimp.scoring.target import Classes, Target

_CLASS_LOSSES = {
    "accuracy": Loss.MISMATCH,
    **dict.fromkeys(["precision_micro", "f1_micro", "recall_micro"], Loss.MISMATCH),
    "neg_log_loss": Loss.LOG_LOSS,
    "neg_brier_score": Loss.BRIER,
}
_RECALL_PARTS = {"precision": 0.0, "f1": 0.5, "recall": 1.0}
_AVERAGES = {
    **{f"{name}_macro": (Average.MACRO, part) for name, part in _RECALL_PARTS.items()},
    **{f"{name}_weighted": (Average.WEIGHTED, part) for name, part in _RECALL_PARTS.items()},
    "balanced_accuracy": (Average.BALANCED, 1.0),
    "matthews_corrcoef": (Average.MATTHEWS, 0.0),
}
_NUMBER_LOSSES = {
    "neg_mean_squared_error": Loss.SQUARED_ERROR,
    "neg_root_mean_squared_error": Loss.SQUARED_ERROR,
    "r2": Loss.SQUARED_ERROR,
    "neg_mean_absolute_error": Loss.ABSOLUTE_ERROR,
}


def bind(scorer: Scorer, caller: Caller, target: Target, classes: Classes | None) -> Metric | None:
    """None where the scorer must be given the model itself."""
    if not scorer.methods or target.values is None:
        return None
    method = cast(Method | None, next(filter(caller.offers, scorer.methods), None))
    if method is None:
        raise FeatureImportanceError(
            f"scoring {scorer.name!r} needs a model with {' or '.join(scorer.methods)}, "
            f"got {type(caller.model).__name__}"
        )
    if classes is not None:
        # One-against-one scores aren't a value per class.
        if method == "decision_function" and len(classes.all) > 2:
            return None
        metric = _for_classes(scorer, method, target, classes)
        return metric or Delegated(method, target, scorer, classes.all)
    if classifies(caller.model) or method != "predict" or target.values.dtype.kind in "US":
        return None
    return _for_numbers(scorer, target) or Delegated(method, target, scorer, None)


def _for_classes(scorer: Scorer, method: Method, target: Target, classes: Classes) -> Metric | None:
    name, labels, codes = scorer.standard or "", classes.all.tolist(), classes.codes(target)
    if name in _CLASS_LOSSES and len(labels) > 1:
        truth = codes.astype(np.float64)[:, None]
        return RowMetric(method, target, _CLASS_LOSSES[name], truth, scorer.best or 0.0)
    if name in _AVERAGES:
        return Confusion(target, _AVERAGES[name], classes)
    is_complete = np.bincount(codes, target.shares, len(labels)).all()
    if name.startswith("roc_auc") and not is_complete and "ovo" not in name:
        message = f"{name} is undefined, and so NaN, where a class has no rows to score"
        warnings.warn(message, UndefinedMetricWarning, stacklevel=2)
        return Undefined(method, target)
    is_one_vs_rest = name.startswith("roc_auc_ovr")
    if is_one_vs_rest and len(labels) > 2:
        return OneVsRest(method, target, codes, name.endswith("weighted"))
    if len(labels) != 2:
        return None
    if name == "roc_auc" or is_one_vs_rest:
        return Ranking(method, target, False, codes, 1)
    # These take the label 1 as positive, wherever it sorts.
    if name in _RECALL_PARTS and 1 in labels:
        return Confusion(target, (Average.BINARY, _RECALL_PARTS[name]), classes, labels.index(1))
    if name == "average_precision" and 1 in labels and is_complete:
        return Ranking(method, target, True, codes, labels.index(1))
    return None


def _for_numbers(scorer: Scorer, target: Target) -> Metric | None:
    if scorer.standard not in _NUMBER_LOSSES:
        return None
    truth, shares = target.numbers, target.shares
    metric = RowMetric(
        "predict", target, _NUMBER_LOSSES[scorer.standard], truth, scorer.best or 0.0
    )
    if scorer.standard == "neg_root_mean_squared_error":
        return RootMeanSquare(metric)
    if scorer.standard == "r2":
        if not np.ptp(truth[shares > 0], axis=0).all():
            return None  # scikit-learn has its own rules for a constant target
        squares = shares[:, None] * (truth - (shares[:, None] * truth).sum(axis=0)) ** 2
        metric.scales = metric.scales / squares.sum(axis=0)
        metric.denominator_shares = (squares * metric.scales).sum(axis=1)
    return metric
