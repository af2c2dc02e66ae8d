"""scikit-learn's ensembles of any models: their members side by side, and what combines them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from featimp import _core
from featimp.arrays import Array
from featimp.models import links
from featimp.models.calling import call
from featimp.models.parts import (
    Affine,
    Concat,
    Inputs,
    Link,
    Method,
    Model,
    Part,
    Sum,
    Trees,
    Unreadable,
    grafted,
    leaves,
)
from featimp.readers.encoding import as_array, as_numbers, encoded, validated
from featimp.readers.families import read, reads
from featimp.readers.identity import kind_of, kinds
from featimp.readers.independence import treats_rows_independently
from featimp.readers.sklearn_forests import (
    are_plain_trees,
    convert_tree,
    leaf_values,
    read_bagged_trees,
)
from featimp.readers.sklearn_linear import MODELS as LINEAR_MODELS

_BAGS = kinds("sklearn", "BaggingClassifier BaggingRegressor")
_BALANCED_BAGS = kinds("imblearn", "BalancedBaggingClassifier EasyEnsembleClassifier")
_ADABOOST = {"sklearn.AdaBoostClassifier", "imblearn.RUSBoostClassifier"}


def _mean(parts: Iterable[Part], weights: Sequence[float] | None = None) -> Sum:
    members = tuple(parts)
    given = [1.0] * len(members) if weights is None else list(map(np.float64, weights))
    return Sum(members, tuple(given), float(np.sum(given)))


def _marks(part: Part, member: Any, n_classes: int) -> Part:
    """A member's vote as a 1 under its class. Ensembles fit members on the classes' positions."""
    return Link(part, lambda votes: np.eye(n_classes)[member.classes_[votes[..., 0]].astype(int)])


def _chances(part: Part, member: Any, n_classes: int) -> Part:
    """A member's probabilities, with 0 for a class that it never saw."""
    if len(member.classes_) == n_classes:
        return Link(part, links.chain(links.second_unless_exact))
    places = np.eye(n_classes)[member.classes_]
    widen = links.both_of_two if len(places) == 2 else links.identity
    return Link(part, links.chain(widen, lambda p: p @ places, links.second_unless_exact))


@reads(kinds("sklearn", "VotingClassifier VotingRegressor"), holds="estimators_")
def read_voting(model: Any, inputs: Inputs) -> Model:
    members, weights = (
        [(each, read(each, inputs)) for each in model.estimators_],
        model._weights_not_none,
    )
    if not is_classifier(model):
        return {"predict": _mean((parts["predict"] for _, parts in members), weights)}
    n_classes = len(model.classes_)
    if model.voting == "hard":
        votes = _mean(
            (_marks(parts["predict"], each, n_classes) for each, parts in members), weights
        )
        return {"predict": Link(replace(votes, divisor=1.0), links.best_class)}
    chances = (_chances(parts["predict_proba"], each, n_classes) for each, parts in members)
    return links.classifier(model, _mean(chances, weights), links.identity, cut=0.5)


@reads(_BAGS | _BALANCED_BAGS, holds="estimators_")
def read_bagging(model: Any, inputs: Inputs) -> Model:
    if len(model.estimators_) != model.n_estimators:
        raise Unreadable(f"{type(model).__name__}'s members don't match its settings")
    if are_plain_trees(model.estimators_):
        return read_bagged_trees(model, inputs)
    pairs = zip(model.estimators_, model.estimators_features_, strict=True)
    members = [(each, read(each, as_array(model, inputs, columns))) for each, columns in pairs]
    if not is_classifier(model):
        return {"predict": _mean(parts["predict"] for _, parts in members)}
    n_classes = len(model.classes_)
    chances = _mean(
        _chances(parts["predict_proba"], each, n_classes)
        if "predict_proba" in parts
        else Link(_marks(parts["predict"], each, n_classes), links.second_unless_exact)
        for each, parts in members
    )
    found = links.classifier(model, chances, links.identity, cut=0.5)
    if found.pop("decision_function", None) and all(
        len(m.classes_) == n_classes for m, _ in members
    ):
        found["decision_function"] = _mean(parts["decision_function"] for _, parts in members)
    return found


@reads(_ADABOOST, holds="estimators_")
def read_adaboost(model: Any, inputs: Inputs) -> Model:
    members, n_classes = model.estimators_, model.n_classes_
    weights = model.estimator_weights_

    def stakes(member: Any, weight: float) -> Array:
        """By the member's own classes: what a vote for each adds to every class's score."""
        is_chosen = member.classes_[:, None] == model.classes_
        return np.where(is_chosen, weight, -1 / (n_classes - 1) * weight)

    tables = list(map(stakes, members, weights))

    def build(detailed: bool) -> _core.Forest:
        values = (t[leaf_values(m).argmax(axis=1)] for m, t in zip(members, tables, strict=True))
        trees = [convert_tree(m, v, detailed) for m, v in zip(members, values, strict=True)]
        return _core.Forest(trees, model.n_features_in_, np.zeros(n_classes))

    total: Part
    if are_plain_trees(members):
        total = Trees(encoded(model, inputs, partial(validated, model, np.float32)), build)
    else:
        plain = as_array(model, inputs)
        votes = (
            Link(read(m, plain)["predict"], partial(_rows, t))
            for m, t in zip(members, tables, strict=True)
        )
        total = replace(_mean(votes), divisor=1.0)
    decision = Link(total, lambda sums: links.margin(sums / weights.sum()))

    def chances(scores: Array) -> Any:
        return (
            np.concatenate([-scores, scores], -1) / 2
            if n_classes == 2
            else scores / (n_classes - 1)
        )

    return links.classifier(model, decision, links.chain(chances, links.softmax), links.best_class)


def _rows(table: Array, votes: Array) -> Array:
    return np.asarray(table[votes[..., 0]])


@reads(kinds("sklearn", "AdaBoostRegressor"), holds="estimators_")
def read_adaboost_regressor(model: Any, inputs: Inputs) -> Model:
    def weighted_median(predictions: Array) -> Array:
        order = predictions.argsort(axis=-1)
        totals = model.estimator_weights_[order].cumsum(axis=-1)
        middle = (totals >= 0.5 * totals[..., -1:]).argmax(axis=-1, keepdims=True)
        return np.take_along_axis(predictions, np.take_along_axis(order, middle, -1), -1)

    plain = as_array(model, inputs)
    members = tuple(read(each, plain)["predict"] for each in model.estimators_)
    return {"predict": Link(Concat(members), weighted_median)}


@reads(kinds("sklearn", "MultiOutputRegressor"), holds="estimators_")
def read_several_outputs(model: Any, inputs: Inputs) -> Model:
    return {"predict": Concat(tuple(read(each, inputs)["predict"] for each in model.estimators_))}


def _confidence(parts: Model) -> Part:
    """What one-against-the-rest and one-against-one compare."""
    method = next(m for m in ("decision_function", "predict_proba", "predict") if m in parts)
    return Link(parts[method], links.last)


@reads(kinds("sklearn", "OneVsRestClassifier"), holds="estimators_")
def read_one_against_rest(model: Any, inputs: Inputs) -> Model:
    if model.multilabel_ or not all(map(is_classifier, model.estimators_)):
        raise Unreadable("the classifier has several outputs, or members that don't classify")
    members = [read(each, inputs) for each in model.estimators_]
    cut = 0.0 if "decision_function" in members[0] else 0.5
    scores = Concat(tuple(map(_confidence, members)))
    found: Model = {"predict": Link(scores, partial(links.best_class, cut=cut), cut)}
    if "decision_function" in members[0]:
        found["decision_function"] = scores
    if "predict_proba" in members[0]:
        each = Concat(tuple(Link(parts["predict_proba"], links.last) for parts in members))
        found["predict_proba"] = Link(
            each, links.chain(links.both_of_two, _normalized, links.second_of_two)
        )
    return found


def _normalized(chances: Array) -> Array:
    totals = links.across_classes(np.add, chances)
    return np.asarray(chances / np.where(totals, totals, 1))


@reads(kinds("sklearn", "OneVsOneClassifier"), holds="estimators_")
def read_one_against_one(model: Any, inputs: Inputs) -> Model:
    if model.pairwise_indices_ is not None or model.n_classes_ == 2:
        raise Unreadable("one against one is read for three classes or more, on plain columns")
    plain, pairs = as_array(model, inputs), list(combinations(range(model.n_classes_), 2))
    members = [read(each, plain) for each in model.estimators_]
    ends = np.eye(model.n_classes_)[pairs]  # pairs by sides by classes
    wins = [
        Link(parts["predict"], partial(_rows, end))
        for parts, end in zip(members, ends, strict=True)
    ]
    leads = [
        Link(_confidence(p), partial(np.multiply, e[1] - e[0]))
        for p, e in zip(members, ends, strict=True)
    ]
    ones = (1.0,) * len(pairs)
    tie_break = Link(Sum(tuple(leads), ones), lambda lead: lead / (3 * (np.abs(lead) + 1)))
    scores = Sum((Sum(tuple(wins), ones), tie_break), (1.0, 1.0))
    return {"predict": Link(scores, links.best_class, 0.0), "decision_function": scores}


@reads(
    kinds("sklearn", "StackingClassifier StackingRegressor"), holds="estimators_ final_estimator_"
)
def read_stacking(model: Any, inputs: Inputs) -> Model:
    final, classes = model.final_estimator_, getattr(model.final_estimator_, "classes_", None)
    if isinstance(getattr(model, "_label_encoder", None), list):
        raise Unreadable("the classifier has several outputs")
    methods = [method for method in model.stack_method_ if method is not None]
    outputs = (read(each, inputs)[m] for each, m in zip(model.estimators_, methods, strict=True))
    stacked = Concat(tuple(Link(each, lambda both: links.second_of_two(both)) for each in outputs))
    top = read(final, Inputs(np.arange(final.n_features_in_)))
    (linear, *others) = set(leaves(*top.values()))
    is_chain = isinstance(linear, Affine) and not others and kind_of(final) in LINEAR_MODELS
    if isinstance(linear, Affine) and is_chain:
        n_own = len(linear.weights) - model.passthrough * len(inputs.sources)
        raw: Part = Link(
            stacked, lambda x: links.double(x) @ linear.weights[:n_own] + linear.intercept
        )
        if model.passthrough:
            numbers = encoded(model, inputs, lambda table: as_numbers(table.numbers()))
            rest = Affine(numbers, linear.weights[n_own:], 0 * linear.intercept)
            raw = Sum((raw, rest), (1.0, 1.0))
        return {method: grafted(part, raw) for method, part in top.items()}
    if model.passthrough or not treats_rows_independently(final):
        raise Unreadable(f"the stack's {type(final).__name__} needs the whole table")

    def finish(method: Method, x: Array) -> Array:
        flat = x.reshape(-1, x.shape[-1])
        return call(final, method, classes, flat, len(flat)).reshape(*x.shape[:-1], -1)

    return {method: Link(stacked, partial(finish, method), is_rough=True) for method in top}
