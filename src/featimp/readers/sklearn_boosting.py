"""scikit-learn's gradient boosting, classic and by histograms."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from featimp import _core
from featimp.arrays import Array, Indices
from featimp.inputs.table import Table
from featimp.readers.encoding import as_numbers, fitted_positions, unreadable_on_error, validated
from featimp.readers.identity import kind_of, kinds, require_original
from featimp.readers.links import Links, best_class, classifier_links, inverse_link
from featimp.readers.nodes import CategorySets, Nodes, starts
from featimp.readers.reading import Link, Reading, Unreadable
from featimp.readers.sklearn_forests import convert_tree, leaf_values, require_trees

CLASSIC = kinds("sklearn", "GradientBoostingClassifier GradientBoostingRegressor")
HISTOGRAM = kinds("sklearn", "HistGradientBoostingClassifier HistGradientBoostingRegressor")


def read_classic(model: Any, table: Table, n_threads: int) -> Reading:
    _require_constant_start(model.init_)
    require_trees(model, model.estimators_.ravel())
    trees = [
        convert_tree(member, model.learning_rate * leaf_values(member), output=output)
        for stage in model.estimators_
        for output, member in enumerate(stage)
    ]
    base = model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0]

    def encode(table: Table) -> Any:
        X = validated(model, np.float32, table)
        return model.estimators_[0, 0]._validate_X_predict(X, check_input=True)

    forest = _core.Forest(trees, model.n_features_in_, base)
    return Reading(forest, encode, _links(model, _ties_to_second))


def read_histogram(model: Any, table: Table, n_threads: int) -> Reading:
    base = model._baseline_prediction.ravel()
    predictors = [predictor for stage in model._predictors for predictor in stage]
    trees = _histogram_nodes(predictors).trees(np.arange(len(predictors)) % len(base))
    forest = _core.Forest(trees, model.n_features_in_, base)
    links = _links(model, best_class)
    if model._preprocessor is None:
        rules: dict[str, Any] = {"accept_sparse": False, "ensure_all_finite": False}
        return Reading(forest, partial(validated, model, [np.float64, np.float32], **rules), links)

    def encode(table: Table) -> Any:
        return as_numbers(model._preprocess_X(table.native, reset=False))

    # The model moves its category columns to the front, and turns unseen levels into NaN.
    order = np.argsort(~model.is_categorical_, kind="stable")
    with unreadable_on_error("X lacks a column that the model was fitted with"):
        sources = fitted_positions(model, table.labels, order)
    return Reading(forest, encode, links, sources)


def _require_constant_start(start: Any) -> None:
    if start == "zero":
        return
    is_dummy = kind_of(start) in ("sklearn.DummyClassifier", "sklearn.DummyRegressor")
    if not is_dummy or start.strategy in ("stratified", "uniform"):
        raise Unreadable(f"boosting starts from {type(start).__name__}, not from a constant")
    require_original(start)


def _links(model: Any, predict: Link) -> Links:
    mean = inverse_link(model._loss)
    return classifier_links(model, mean, predict) if is_classifier(model) else {"predict": mean}


def _ties_to_second(raw: Array) -> Indices:
    return (raw >= 0).astype(np.int64) if raw.shape[-1] == 1 else best_class(raw)


def _histogram_nodes(predictors: list[Any]) -> Nodes:
    sizes = np.array([len(predictor.nodes) for predictor in predictors])
    # Joining bytes avoids NumPy's slow, field by field, concatenation of records.
    records = b"".join([predictor.nodes.tobytes() for predictor in predictors])
    nodes = np.frombuffer(records, predictors[0].nodes.dtype)
    is_leaf = nodes["is_leaf"] != 0

    bitsets = [predictor.raw_left_cat_bitsets for predictor in predictors]
    on_sets = np.flatnonzero((nodes["is_categorical"] != 0) & ~is_leaf)
    first_set = starts(np.array([len(bitset) for bitset in bitsets])).repeat(sizes)
    words = np.concatenate(bitsets)[first_set[on_sets] + nodes["bitset_idx"][on_sets]]
    return Nodes(
        sizes,
        nodes["feature_idx"],
        nodes["num_threshold"],
        np.where(is_leaf, np.int64(-1), nodes["left"]),
        nodes["right"],
        nodes["value"],
        nodes["missing_go_to_left"],
        sets=CategorySets(on_sets, np.full(len(words), words.shape[1]), words.ravel()),
    )
