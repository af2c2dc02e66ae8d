"""Calibrated classifiers: the mean over members of a model, and then its calibrator."""

from functools import partial
from typing import Any

import numpy as np

from featimp.arrays import Array
from featimp.models import links
from featimp.models.parts import (
    Affine,
    Concat,
    Inputs,
    Link,
    Model,
    Part,
    Sum,
    Unreadable,
    leaves,
)
from featimp.readers.families import read, reads
from featimp.readers.identity import kind_of, kinds, require_original


@reads(kinds("sklearn", "CalibratedClassifierCV"), holds="calibrated_classifiers_")
def read_calibrated(model: Any, inputs: Inputs) -> Model:
    members = tuple(_member(each, inputs) for each in model.calibrated_classifiers_)
    mean = Sum(members, (1.0,) * len(members), len(members))
    return links.classifier(model, mean, links.identity, cut=0.5)


def _member(member: Any, inputs: Inputs) -> Part:
    require_original(member)
    parts, n_classes = read(member.estimator, inputs), len(member.classes)
    if not np.array_equal(member.estimator.classes_, member.classes):
        raise Unreadable("a calibrated member didn't see every class")
    has_margins = "decision_function" in parts
    scores = parts["decision_function" if has_margins else "predict_proba"]
    if member.method == "temperature":
        beta = member.calibrators[0].beta_
        logits = _signed if has_margins else _logarithms
        steps = logits, partial(np.multiply, beta), links.softmax, links.double
        return Link(scores, links.chain(*steps, links.second_unless_exact))
    if n_classes == 2:
        return Link(
            _calibrated(Link(scores, links.last), member.calibrators[0]), links.second_unless_exact
        )
    by_class = [
        _calibrated(Link(scores, partial(np.take, indices=[k], axis=-1)), calibrator)
        for k, calibrator in enumerate(member.calibrators)
    ]
    return Link(Concat(tuple(by_class)), links.shares)


def _calibrated(part: Part, calibrator: Any) -> Link:
    require_original(calibrator)
    if kind_of(calibrator) != "sklearn.IsotonicRegression":
        steps = lambda s: -(calibrator.a_ * s + calibrator.b_), links.sigmoid, links.double
        return Link(part, links.chain(*steps))
    knots, heights = calibrator.X_thresholds_, calibrator.y_thresholds_

    def interpolate(scores: Array) -> Array:
        found = np.interp(scores.astype(knots.dtype, copy=False), knots, heights)
        return links.double(found.astype(knots.dtype, copy=False).clip(max=1))

    # A log loss hangs on where the curve leaves 0 and 1. A score of ranks hangs on every knot, but
    # for that trees are added up exactly anyway.
    is_end = (
        (heights == 0) | (heights == 1) | any(isinstance(each, Affine) for each in leaves(part))
    )
    return Link(part, interpolate, knots=knots[is_end].astype(np.float64))


def _signed(margins: Array) -> Array:
    return np.concatenate([-margins, margins], axis=-1) if margins.shape[-1] == 1 else margins


def _logarithms(probabilities: Array) -> Array:
    second = links.second_of_two(probabilities)
    return np.asarray(np.log(links.both_of_two(second) + 1e-12))
