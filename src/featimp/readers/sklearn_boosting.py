"""scikit-learn's gradient boosting, classic and by histograms."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from featimp import _core
from featimp.arrays import Array, Indices
from featimp.inputs.table import Table
from featimp.models.links import best_class, classifier, inverse_link
from featimp.models.parts import Function, Inputs, Link, Model, Trees, Unreadable
from featimp.readers.encoding import as_numbers, encoded, fitted_positions, validated
from featimp.readers.families import reads
from featimp.readers.identity import kind_of, kinds, require_original
from featimp.readers.nodes import CategorySets, Nodes, starts
from featimp.readers.sklearn_forests import convert_tree, leaf_values, require_trees


@reads(kinds("sklearn", "GradientBoostingClassifier GradientBoostingRegressor"), holds="init_")
def read_classic(model: Any, inputs: Inputs) -> Model:
    _require_constant_start(model.init_)
    require_trees(model, model.estimators_.ravel())

    def build(detailed: bool) -> _core.Forest:
        trees = [
            convert_tree(member, model.learning_rate * leaf_values(member), detailed, None, output)
            for stage in model.estimators_
            for output, member in enumerate(stage)
        ]
        base = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0]
        return _core.Forest(trees, model.n_features_in_, base)

    def encode(table: Table) -> Any:
        X = validated(model, np.float32, table)
        return model.estimators_[0, 0]._validate_X_predict(X, check_input=True)

    return _methods(model, Trees(encoded(model, inputs, encode), build), _ties_to_second)


@reads(kinds("sklearn", "HistGradientBoostingClassifier HistGradientBoostingRegressor"))
def read_histogram(model: Any, inputs: Inputs) -> Model:
    def encode(table: Table) -> Any:
        if model._preprocessor is not None:
            return as_numbers(model._preprocess_X(table.native, reset=False))
        rules = {"accept_sparse": False, "ensure_all_finite": False}
        return validated(model, [np.float64, np.float32], table, **rules)

    columns = None
    if model._preprocessor is not None:
        # The model moves its category columns to the front, and turns unseen levels into NaN.
        order = np.argsort(~model.is_categorical_, kind="stable")
        columns = fitted_positions(model, inputs.labels, order)
    trees = Trees(encoded(model, inputs, encode, columns), partial(_histogram_forest, model))
    return _methods(model, trees, best_class)


def _require_constant_start(start: Any) -> None:
    if start == "zero":
        return
    is_dummy = kind_of(start) in ("sklearn.DummyClassifier", "sklearn.DummyRegressor")
    if not is_dummy or start.strategy in ("stratified", "uniform"):
        raise Unreadable(f"boosting starts from {type(start).__name__}, not from a constant")
    require_original(start)


def _methods(model: Any, trees: Trees, vote: Function) -> Model:
    mean = inverse_link(model._loss)
    if is_classifier(model):
        return classifier(model, trees, mean, vote)
    return {"predict": Link(trees, mean)}


def _ties_to_second(raw: Array) -> Indices:
    return (raw >= 0).astype(np.int64) if raw.shape[-1] == 1 else best_class(raw)


def _histogram_forest(model: Any, detailed: bool) -> _core.Forest:
    base = model._baseline_prediction.ravel()
    predictors = [predictor for stage in model._predictors for predictor in stage]
    sizes = np.array([len(predictor.nodes) for predictor in predictors])
    # Joining bytes avoids NumPy's slow, field by field, concatenation of records.
    records = b"".join([predictor.nodes.tobytes() for predictor in predictors])
    nodes = np.frombuffer(records, predictors[0].nodes.dtype)
    is_leaf = nodes["is_leaf"] != 0

    bitsets = [predictor.raw_left_cat_bitsets for predictor in predictors]
    on_sets = np.flatnonzero((nodes["is_categorical"] != 0) & ~is_leaf)
    first_set = starts(np.array([len(bitset) for bitset in bitsets])).repeat(sizes)
    words = np.concatenate(bitsets)[first_set[on_sets] + nodes["bitset_idx"][on_sets]]
    trees = Nodes(
        sizes,
        nodes["feature_idx"],
        nodes["num_threshold"],
        np.where(is_leaf, np.int64(-1), nodes["left"]),
        nodes["right"],
        nodes["value"],
        nodes["missing_go_to_left"],
        sets=CategorySets(on_sets, np.full(len(words), words.shape[1]), words.ravel()),
    ).trees(np.arange(len(sizes)) % len(base), *(nodes["gain"], nodes["count"]) * detailed)
    return _core.Forest(trees, model.n_features_in_, base)
