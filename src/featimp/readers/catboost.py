"""CatBoost. It sends a row right where `x > border` in float32."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from featimp import _core
from featimp.arrays import Array, Floats, Indices
from featimp.inputs.names import positions_of
from featimp.inputs.table import Table
from featimp.models import links
from featimp.models.parts import Function, Inputs, Link, Method, Model, Part, Trees, Unreadable
from featimp.readers.catboost_categories import Categories
from featimp.readers.encoding import as_single, encoded, unreadable_on_error
from featimp.readers.families import reads
from featimp.readers.flatbuffers import Record
from featimp.readers.identity import is_classifier, kind_of, kinds, require_original
from featimp.readers.nodes import Nodes, places, starts

WRAPPERS = kinds("catboost", "CatBoostClassifier CatBoostRanker CatBoostRegressor")

_PROBABILITIES: dict[str, Function] = {
    "Logloss": links.sigmoid,
    "CrossEntropy": links.sigmoid,
    "Focal": links.sigmoid,
    "MultiClass": links.softmax,
    "MultiClassOneVsAll": links.sigmoid,
}
_LOG_LINK = ("Poisson", "Tweedie")
_MAX_NODES = 1 << 24

# Field numbers in the FlatBuffers tables of the .cbm format.
_MODEL_TREES = 1
_TREE_SPLITS, _TREE_SIZES, _LEAF_WEIGHTS, _STEP_NODES, _NODE_LEAVES = 1, 2, 9, 10, 11


@reads(WRAPPERS)
def read(model: Any, inputs: Inputs, booster: Any = None) -> Model:
    booster = model if booster is None else booster
    require_original(booster)
    if not booster.is_fitted():
        raise Unreadable("the model isn't fitted")
    names = booster.feature_names_
    borders = booster.get_borders()
    if len(borders) + len(booster.get_cat_feature_indices()) != len(names):
        raise Unreadable("the CatBoost model has text or embedding features")
    if (data := booster._serialize_model())[:4] != b"CBM1":
        raise Unreadable("CatBoost's model format isn't known")

    leaves = booster.get_leaf_values().reshape(booster.get_tree_leaf_counts().sum(), -1)
    dump = Record(data, 8).record(_MODEL_TREES)
    lay_out = _symmetric if booster._object._is_oblivious() else _asymmetric
    sizes, split, left, right, leaf = lay_out(dump, leaves.shape[1])

    treatments = booster._object._get_nan_treatments()
    missing_left = np.array([treatments.get(column) != "AsTrue" for column in range(len(names))])
    categories = Categories(data, dump, missing_left) if len(borders) < len(names) else None
    borders |= enumerate(categories.borders if categories else (), len(names))
    width = len(categories.columns if categories else names)

    # A split is a position among all inputs' borders. One more entry serves the leaves.
    tested = np.append(np.repeat(list(borders), [len(own) for own in borders.values()]), 0)
    cuts = np.concatenate([*borders.values(), [0.0]])
    feature, threshold = tested[split], cuts[split]
    gaps = missing_left.take(feature, mode="clip")
    nodes = Nodes(sizes, feature, threshold, left, right, leaves[leaf], gaps, None)

    def build(detailed: bool) -> _core.Forest:
        cover = dump.vector(_LEAF_WEIGHTS, "<f8")[leaf] if detailed else None
        trees = nodes.trees(np.zeros_like(sizes), None, cover)
        return _core.Forest(trees, width, np.zeros(leaves.shape[1]))

    def encode(table: Table) -> Any:
        return as_single(table if columns is None else table.take_columns(columns))

    def with_categories(table: Table) -> Table:
        assert categories is not None
        with unreadable_on_error("featimp can't make the numbers that CatBoost makes of this X"):
            return Table(
                categories.encode(table if columns is None else table.take_columns(columns))
            )

    def gains() -> Floats:
        """CatBoost keeps none, and has this measure of its own in their place."""
        changes = booster.get_feature_importance(type="PredictionValuesChange")
        return np.pad(changes, (0, width - len(names)))[None]

    columns = _columns(names, inputs.labels or [])
    raw: Part = Trees(encoded(model, inputs, encode, columns), build, quick_gains=gains)
    if categories:
        behind = categories.columns if columns is None else columns[categories.columns]
        raw = Trees(
            inputs.then(with_categories, behind),
            build,
            combinations=categories.combinations,
            quick_gains=gains,
        )
        if categories.combinations:
            if lay_out is not _symmetric:
                raise Unreadable("CatBoost's trees combine categories, and aren't symmetric")
            depths, tests = dump.vector(_TREE_SIZES).astype(np.int64), dump.vector(_TREE_SPLITS)
            raw = replace(raw, symmetric=(depths, tested[tests], cuts[tests].astype("f4"), leaves))
    scale, bias = booster.get_scale_and_bias()
    if scale != 1 or np.any(bias):
        raw = Link(raw, links.chain(links.scaled(scale), partial(np.add, bias)))
    return _methods(model, raw, booster, leaves.shape[1])


def describe(booster: Any) -> tuple[Array | None, int, list[str] | None]:
    """A bare model's classes, if it has any, its number of features, and their names."""
    names = booster.feature_names_
    classes = None
    if _loss(booster) in _PROBABILITIES:
        classes = booster.classes_ if len(booster.classes_) else np.arange(2)
    return classes, len(names), names if _is_named(names) else None


def predict(booster: Any, X: Any, raw: bool) -> Array:
    outputs = dict.fromkeys(_PROBABILITIES, "Probability") | dict.fromkeys(_LOG_LINK, "Exponent")
    output = None if raw else outputs.get(_loss(booster))
    return np.asarray(booster.predict(X, prediction_type=output or "RawFormulaVal"))


def own_method(booster: Any) -> Method:
    """What a bare classifier's own `predict` gives."""
    return "decision_function"


def objective(model: Any) -> str:
    settings = model.get_all_params() if model.is_fitted() else model.get_params()
    default = "YetiRank" * (kind_of(model) == "catboost.CatBoostRanker")
    return str(settings.get("loss_function", settings.get("objective", default))).partition(":")[0]


def pooled_r2(y: Any, predicted: Array) -> float:
    """CatBoost's own score, which adds up the outputs' squares. It leaves out a variance."""
    truth = np.asarray(y, np.float64).reshape(len(predicted), -1)
    errors = truth - predicted.reshape(len(truth), -1)[:, : truth.shape[1]]
    return float(1 - (errors**2).sum() / ((truth - truth.mean(axis=0)) ** 2).sum())


def _loss(booster: Any) -> str:
    return str(booster._object._get_loss_function_name())


def _mean_and_variance(raw: Array) -> Array:
    return np.concatenate([raw[..., :1], links.exp(2 * raw[..., 1:])], axis=-1)


def _is_named(names: list[str]) -> bool:
    return names != [str(column) for column in range(len(names))]


def _symmetric(dump: Record, width: int) -> tuple[Indices, ...]:
    """Full trees in heap order. A tree's last split is the highest bit of the leaf, so the root."""
    depths = dump.vector(_TREE_SIZES).astype(np.int64)
    n_leaves = 1 << depths
    sizes = 2 * n_leaves - 1
    if sizes.sum() > _MAX_NODES:
        raise Unreadable(f"CatBoost's trees would unfold to more than {_MAX_NODES:,} nodes")
    node = places(sizes)
    leaf = node - (n_leaves - 1).repeat(sizes)
    is_leaf = leaf >= 0
    level_from_one = np.frexp(node + 1)[1]
    position = np.where(is_leaf, -1, np.cumsum(depths).repeat(sizes) - level_from_one)
    split = np.append(dump.vector(_TREE_SPLITS), -1)[position]
    leaf = np.where(is_leaf, leaf + starts(n_leaves).repeat(sizes), 0)
    return sizes, split, np.where(is_leaf, -1, 2 * node + 1), 2 * node + 2, leaf


def _asymmetric(dump: Record, width: int) -> tuple[Indices, ...]:
    """A step of 0 ends at the node's own value, so each node gets a leaf as its twin."""
    sizes = dump.vector(_TREE_SIZES).astype(np.int64)
    steps = dump.vector(_STEP_NODES, "<2u2").astype(np.int64)
    node = 2 * places(sizes)[:, None]
    is_end = steps.sum(axis=1) == 0
    children = np.where(is_end[:, None], -1, node + np.where(steps > 0, 2 * steps, 1))
    split = np.where(is_end, -1, dump.vector(_TREE_SPLITS))
    left, right = (np.column_stack([side, np.full_like(side, -1)]).ravel() for side in children.T)
    leaf = np.maximum(dump.vector(_NODE_LEAVES), 0) // width
    return 2 * sizes, split.repeat(2), left, right, leaf.repeat(2)


def _methods(model: Any, raw: Part, booster: Any, n_outputs: int) -> Model:
    loss = _loss(booster)
    if not is_classifier(model):
        default = getattr(model, "_get_default_prediction_type", None)
        output = default() if default else "Exponent" if loss in _LOG_LINK else "RawFormulaVal"
        known = {"Exponent": links.exp, "RMSEWithUncertainty": _mean_and_variance}
        return {"predict": raw if output == "RawFormulaVal" else Link(raw, known[output])}
    if loss not in _PROBABILITIES or len(model.classes_) != max(2, n_outputs):
        raise Unreadable(f"CatBoost's loss {loss!r} doesn't give one score per class")
    if model is not booster:
        return links.classifier(model, raw, _PROBABILITIES[loss])
    threshold = booster.get_probability_threshold()
    with np.errstate(divide="ignore"):
        cut = -np.log(1 / np.float64(threshold) - 1)
    return links.classifier(
        model, raw, _PROBABILITIES[loss], partial(links.best_class, cut=cut), cut
    )


def _columns(names: list[str], labels: list[Any]) -> Indices | None:
    """CatBoost finds a frame's columns by name where it can, and otherwise by position."""
    columns = positions_of(names, labels)
    if list(map(str, labels)) == names or columns.max() < 0:
        return None
    if not _is_named(names) or columns.min() < 0:
        raise Unreadable("only some of X's column names are those that CatBoost was fitted with")
    return columns
