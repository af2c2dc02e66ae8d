"""Choosing the compiled form of a scorer for one model and target."""

import warnings
from dataclasses import replace
from typing import cast

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from featimp._core import Average, Loss
from featimp.arrays import Array
from featimp.errors import FeatureImportanceError
from featimp.inputs.table import Table
from featimp.models import links
from featimp.models.parts import Method
from featimp.readers import bare
from featimp.readers.identity import is_classifier, kind_of
from featimp.scoring.by_group import GroupScorer
from featimp.scoring.caller import Caller
from featimp.scoring.defaults import predicts_time
from featimp.scoring.metrics import (
    Concordance,
    Confusion,
    Delegated,
    GroupMean,
    Metric,
    OneVsRest,
    Ranking,
    RootMeanSquare,
    RowMetric,
    Undefined,
)
from featimp.scoring.scorers import Scorer
from featimp.scoring.target import Classes, Target
from featimp.scoring.views import View, aligned, answer, class_view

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
    "neg_mean_absolute_percentage_error": Loss.PERCENTAGE_ERROR,
}


def bind(
    scorer: Scorer, caller: Caller, table: Table, target: Target, labels: Array | None
) -> Metric | None:
    """None where the scorer must be given the model itself. `labels` are y's, in any fold."""
    if not scorer.methods or target.values is None:
        return None
    target = target if scorer.wants_weights else replace(target, weights=None)
    if scorer.compares_classes and labels is not None:
        view = class_view(scorer, caller, target, labels)
    else:
        view = _own_view(scorer, caller)
    if view is None:
        if caller.classes is None and any(map(caller.offers, scorer.methods)):
            return None
        raise FeatureImportanceError(
            f"scoring {scorer.name!r} needs a model with {' or '.join(scorer.methods)}, "
            f"got {type(caller.model).__name__}"
        )
    if view.classes is not None:
        # One-against-one scores aren't a value per class.
        if view.form == "decision_function" and len(view.classes) > 2:
            return None
        if scorer.standard and scorer.compares_classes and labels is not None:
            return _for_labels(scorer, view, target, labels)
    elif view.form != "predict" or (is_classifier(caller.model) and not caller.is_bare):
        return None
    elif compiled := _for_numbers(scorer, view, caller, target):
        return compiled
    if view.is_derived or caller.is_bare or scorer.standard:
        return Delegated(view, target, scorer, None)
    sample = answer(caller.model, view.method, table)
    is_plain = type(sample) is np.ndarray and sample.ndim <= 2
    is_plain = is_plain and (view.classes is not None or sample.dtype.kind in "biuf")
    return Delegated(view, target, scorer, sample) if is_plain else None


def _own_view(scorer: Scorer, caller: Caller) -> View | None:
    """The model's output as it is."""
    if caller.is_bare and caller.classes is not None and scorer.methods == ("predict",):
        own = bare.LIBRARIES[kind_of(caller.original)].own_method(caller.original)
        return View(own, "predict", links.second_of_two)
    method = cast(Method | None, next(filter(caller.offers, scorer.methods), None))
    return method and View(method, method, classes=caller.classes)


def _for_labels(scorer: Scorer, view: View, target: Target, labels: Array) -> Metric:
    """A named scorer of classes. A fold's model may know only some, and gives the others none."""
    assert view.classes is not None
    if view.form != "predict" and len(view.classes) == len(labels) == 2:
        # No label is compared.
        view = replace(view, classes=labels[view.classes.argsort().argsort()])
    assert view.classes is not None
    classes = Classes(view.classes, labels)
    view = aligned(view, classes)
    return _for_classes(scorer, view, target, classes) or Delegated(view, target, scorer, None)


def _for_classes(scorer: Scorer, view: View, target: Target, classes: Classes) -> Metric | None:
    name, labels, codes = scorer.standard or "", classes.all.tolist(), classes.codes(target)
    if name in _CLASS_LOSSES and len(labels) > 1:
        truth = codes.astype(np.float64)[:, None]
        return RowMetric(view, target, _CLASS_LOSSES[name], truth, scorer.best or 0.0)
    if name in _AVERAGES:
        return Confusion(view, target, _AVERAGES[name], classes)
    is_scored = np.bincount(codes, target.shares, len(labels)) > 0
    is_complete = is_scored.sum() > 1 if name == "roc_auc_ovr_weighted" else is_scored.all()
    if name.startswith("roc_auc") and not is_complete and "ovo" not in name:
        message = f"{name} is undefined, and so NaN, where a class has no rows to score"
        warnings.warn(message, UndefinedMetricWarning, stacklevel=2)
        return Undefined(view, target)
    is_one_vs_rest = name.startswith("roc_auc_ovr")
    if is_one_vs_rest and len(labels) > 2:
        return OneVsRest(view, target, codes, name.endswith("weighted"))
    if len(labels) != 2:
        return None
    if name == "roc_auc" or is_one_vs_rest:
        return Ranking(view, target, False, codes, 1)
    # These take the label 1 as positive, wherever it sorts.
    if name in _RECALL_PARTS and 1 in labels:
        kind = Average.BINARY, _RECALL_PARTS[name]
        return Confusion(view, target, kind, classes, labels.index(1))
    if name == "average_precision" and 1 in labels and is_complete:
        return Ranking(view, target, True, codes, labels.index(1))
    return None


def _for_numbers(scorer: Scorer, view: View, caller: Caller, target: Target) -> Metric | None:
    if isinstance(scorer.call, GroupScorer):
        return GroupMean(view, target, scorer.call)
    if scorer.standard == "concordance":
        return Concordance(view, target, predicts_time(caller.model))
    if scorer.standard not in _NUMBER_LOSSES:
        return None
    truth, shares = target.numbers, target.shares
    metric = RowMetric(view, target, _NUMBER_LOSSES[scorer.standard], truth, scorer.best or 0.0)
    if scorer.standard == "neg_root_mean_squared_error":
        return RootMeanSquare(metric)
    if scorer.standard == "r2":
        if not np.ptp(truth[shares > 0], axis=0).all():
            return None  # scikit-learn has its own rules for a constant target
        squares = shares[:, None] * (truth - (shares[:, None] * truth).sum(axis=0)) ** 2
        metric.scales = metric.scales / squares.sum(axis=0)
        metric.denominator_shares = (squares * metric.scales).sum(axis=1)
    return metric
