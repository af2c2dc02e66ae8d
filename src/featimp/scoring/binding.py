"""Choosing the compiled form of a scorer for one model and target."""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from featimp.arrays import Array
from featimp.errors import FeatureImportanceError
from featimp.inputs.table import Table
from featimp.models import links
from featimp.models.parts import Method
from featimp.readers import bare
from featimp.readers.families import final_estimator
from featimp.readers.identity import is_classifier, kind_of
from featimp.scoring.by_group import GroupScorer
from featimp.scoring.caller import Caller
from featimp.scoring.catalogue import CATALOGUE
from featimp.scoring.defaults import predicts_time
from featimp.scoring.delegated import Delegated
from featimp.scoring.metrics import Metric, RowMetric
from featimp.scoring.ranks import Concordance, GroupMean
from featimp.scoring.scorer import Scorer
from featimp.scoring.target import Classes, Target
from featimp.scoring.views import View, aligned, answer, class_view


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
        shape = getattr(final_estimator(caller.model), "decision_function_shape", None)
        if view.form == "decision_function" and shape == "ovo":
            return None  # a score for each pair of classes
        if scorer.standard and scorer.compares_classes and labels is not None:
            return _for_labels(scorer, view, target, labels)
    elif view.form != "predict":
        return None
    elif is_classifier(caller.model) and not caller.is_bare:
        return _for_several_labels(scorer, view, target)
    elif isinstance(scorer.call, GroupScorer):
        return GroupMean(view, target, scorer.call)
    elif scorer.standard == "concordance":
        return Concordance(view, target, predicts_time(caller.model))
    if scorer.standard in CATALOGUE:
        entry = CATALOGUE[scorer.standard]
        if scorer.floor:
            if np.min(caller.model.predict(table.native)) < scorer.floor**0.5:
                return None  # so near to underflow that only the model's own score is right
            view = replace(
                view, convert=links.chain(view.convert, partial(np.maximum, scorer.floor))
            )
        exact = Delegated(view, target, scorer, None)
        applies = entry.reads == "numbers" and view.classes is None
        applies |= entry.reads == "groups" and target.could_be_classes
        metric = (applies and entry.build(exact, **scorer.options)) or exact
        if scorer.output_weights and isinstance(metric, RowMetric):
            return metric.of_outputs(np.array(scorer.output_weights))
        return metric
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
    assert view.classes is not None and scorer.standard is not None
    if view.form != "predict" and len(view.classes) == len(labels) == 2:
        # No label is compared.
        view = replace(view, classes=labels[view.classes.argsort().argsort()])
    assert view.classes is not None
    classes = Classes(view.classes, labels)
    exact, entry = (
        Delegated(aligned(view, classes), target, scorer, None),
        CATALOGUE[scorer.standard],
    )
    return entry.build(exact, classes.codes(target), **scorer.options) or exact


def _for_several_labels(scorer: Scorer, view: View, target: Target) -> Metric | None:
    entry, marks = CATALOGUE.get(scorer.standard or ""), np.asarray(target.values)
    is_marks = not target.is_single and marks.dtype.kind in "biuf" and np.isin(marks, (0, 1)).all()
    if not (entry and entry.reads == "labels" and is_marks):
        return None
    return entry.build(Delegated(view, target, scorer, None), marks, **scorer.options)
