"""XGBoost, from its UBJSON dump. It tests `x < threshold`, and sums, in float32."""

import json
import sys
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from featimp import _core
from featimp.arrays import Array, Floats, Indices
from featimp.inputs.table import FrameTable, Table, as_table
from featimp.models import links
from featimp.models.parts import Function, Inputs, Link, Method, Model, Part, Trees, Unreadable
from featimp.readers.encoding import as_single, encoded, overwritten, stored
from featimp.readers.families import reads
from featimp.readers.identity import is_classifier, kinds, require_original
from featimp.readers.nodes import CategorySets, Nodes, starts

WRAPPERS = kinds(
    "xgboost", "XGBClassifier XGBModel XGBRanker XGBRegressor XGBRFClassifier XGBRFRegressor"
)

_LOGISTIC = ("binary:logistic", "reg:logistic")
_LOG_LINK = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:aft", "survival:cox")
_PLAIN = (
    *("reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror"),
    *("reg:quantileerror", "rank:map", "rank:ndcg", "rank:pairwise", "binary:logitraw"),
)


@reads(WRAPPERS)
def read(model: Any, inputs: Inputs, booster: Any = None) -> Model:
    booster = model.get_booster() if booster is None else booster
    require_original(booster)
    saved = _core.parse_ubjson(bytes(booster.save_raw("ubj")))
    learner = saved["learner"]
    ensemble, objective = learner["gradient_booster"], learner["objective"]["name"]
    if ensemble["name"] not in ("gbtree", "dart"):
        raise Unreadable(f"XGBoost's booster is {ensemble['name']}, not trees")

    # Only XGBoost's own wrappers stop at the best iteration, or have their own mark for gaps.
    is_bare = not hasattr(model, "get_booster")
    dump = ensemble.get("gbtree", ensemble)["model"]
    n_rounds = 0 if is_bare else model._get_iteration_range(None)[1]
    n_trees = dump["iteration_indptr"][n_rounds or -1]
    records = dump["trees"][:n_trees]
    nodes = _nodes(records)
    # Dart's weights are beside the trees up to XGBoost 3.2, and among them by 3.4.
    if drops := ensemble.get("weight_drop") or dump.get("weight_drop"):
        weights = np.array(drops[:n_trees], np.float32)
        nodes = replace(nodes, values=nodes.values * weights.repeat(nodes.sizes)[:, None])
    base = _base_margin(learner["learner_model_param"], objective)

    def build(detailed: bool) -> _core.Forest:
        details = [_joined(records, key) for key in ("loss_changes", "sum_hessian") if detailed]
        trees = nodes.trees(np.array(dump["tree_info"]), *details)
        return _core.Forest(trees, booster.num_features(), base, single_precision=True)

    def encode(table: Table) -> Any:
        missing = np.nan if is_bare else model.missing
        return _encode(dump.get("cats", {}).get("enc", []), missing, is_bare, table)

    raw = Link(Trees(encoded(model, inputs, encode), build, absent=np.nan), links.single)
    if objective == "reg:quantileerror" and saved["version"] >= [3, 4]:
        raw = Link(raw, np.sort)  # so that quantiles don't cross
    return _methods(model, raw, objective, len(base), is_bare)


def describe(booster: Any) -> tuple[Array | None, int, list[str] | None]:
    """A bare booster's classes, if it has any, its number of features, and their names."""
    learner = json.loads(booster.save_config())["learner"]
    shape = learner["learner_model_param"]
    classifies = objective(booster).startswith(("binary:", "multi:")) and shape["num_target"] == "1"
    classes = np.arange(max(2, int(shape["num_class"]))) if classifies else None
    return classes, booster.num_features(), booster.feature_names


def predict(booster: Any, X: Any, raw: bool) -> Array:
    # Two objectives would give margins or labels where the others give probabilities.
    by_hand = {"binary:logitraw": links.sigmoid, "multi:softmax": links.softmax}
    link = links.identity if raw else by_hand.get(objective(booster))
    table = as_table(X)
    matrix = sys.modules["xgboost"].DMatrix(table.native, enable_categorical=True)
    if table.n_columns != booster.num_features():
        raise ValueError(f"X must have {booster.num_features()} columns, got {table.n_columns}")
    output = booster.predict(matrix, output_margin=bool(link), validate_features=bool(table.labels))
    return np.asarray(link(output) if link else output)


def own_method(booster: Any) -> Method:
    """What a bare classifier's own `predict` gives."""
    others: dict[str, Method] = {"binary:logitraw": "decision_function", "multi:softmax": "predict"}
    return others.get(objective(booster), "predict_proba")


def objective(model: Any) -> str:
    if hasattr(model, "get_params"):
        return str(model.objective)
    return str(json.loads(model.save_config())["learner"]["objective"]["name"])


def _joined(records: list[Any], key: str) -> Array:
    """The typed arrays under one key, end to end."""
    dtype = np.dtype(records[0][key][0])
    data = b"".join([record[key][1] for record in records])
    return np.frombuffer(data, dtype).astype(dtype.newbyteorder("="))


def _nodes(trees: list[Any]) -> Nodes:
    sizes = np.array([int(tree["tree_param"]["num_nodes"]) for tree in trees])
    left, right = _joined(trees, "left_children"), _joined(trees, "right_children")
    conditions = _joined(trees, "split_conditions")
    width = int(trees[0]["tree_param"]["size_leaf_vector"])
    if width > 1 and "leaf_weights" not in trees[0]:
        raise Unreadable("this XGBoost is too old to save its vector leaves")
    if width > 1:  # a leaf's right child is then its row among the tree's leaf weights
        leaves = np.flatnonzero(left < 0)
        rows = starts((sizes + 1) // 2).repeat(sizes)[leaves] + right[leaves]
        values = np.zeros((len(left), width), np.float32)
        values[leaves] = _joined(trees, "leaf_weights").reshape(-1, width)[rows]
    else:
        values = conditions[:, None]

    # XGBoost's sets hold the codes that go right, so those nodes change sides.
    on_sets = (_joined(trees, "split_type") != 0) & (left >= 0)
    return Nodes(
        sizes,
        _joined(trees, "split_indices"),
        np.nextafter(conditions, np.float32(-np.inf)),
        np.where(on_sets, right, left),
        np.where(on_sets, left, right),
        values,
        (_joined(trees, "default_left") != 0) ^ on_sets,
        sets=_sets(trees, sizes) if on_sets.any() else None,
    )


def _sets(trees: list[Any], sizes: Indices) -> CategorySets:
    n_sets = [len(tree["categories_nodes"][1]) // 4 for tree in trees]
    nodes = starts(sizes).repeat(n_sets) + _joined(trees, "categories_nodes")
    codes = _joined(trees, "categories").astype(np.int64)
    owners = np.arange(len(nodes)).repeat(_joined(trees, "categories_sizes"))
    n_words = np.zeros(len(nodes), np.int64)
    np.maximum.at(n_words, owners, codes // 32 + 1)
    words = np.bincount(starts(n_words)[owners] + codes // 32, 1 << (codes % 32), n_words.sum())
    return CategorySets(nodes, n_words, words)


def _base_margin(shape: dict[str, str], objective: str) -> Floats:
    """The dump has the starting score as a prediction, before the link."""
    score = np.array(shape["base_score"].strip("[]").split(","), np.float32)
    if objective in _LOGISTIC:
        score = np.clip(score, np.float32(1e-6), 1 - np.float32(1e-6))
        score = -np.log(1 / score - 1, dtype=np.float64).astype(np.float32)
    elif objective in _LOG_LINK:
        score = np.log(score, dtype=np.float64).astype(np.float32)
    n_outputs = max(int(shape["num_class"]), int(shape["num_target"]))
    return np.broadcast_to(score, n_outputs).astype(np.float64)


def _methods(model: Any, raw: Part, objective: str, n_outputs: int, is_bare: bool) -> Model:
    output = links.sigmoid if is_bare and objective == "binary:logitraw" else _output(objective)
    if not is_classifier(model):
        if objective == "multi:softmax":
            raise Unreadable("the XGBoost regressor predicts classes")
        return {"predict": Link(raw, output)}
    n_classes = len(model.classes_)
    if not is_bare and n_outputs != (1 if n_classes == 2 else n_classes):
        raise Unreadable("the classifier has several outputs")
    by_margin = objective == "multi:softmax" and not is_bare
    return links.classifier(model, raw, output, links.best_class if by_margin else None)


def _output(objective: str) -> Function:
    outputs: dict[str, Function] = {
        **dict.fromkeys(_PLAIN, links.identity),
        **dict.fromkeys(_LOGISTIC, links.chain(partial(np.maximum, -88.7), links.sigmoid)),
        **dict.fromkeys(_LOG_LINK, links.exp),
        "binary:hinge": lambda raw: (raw > 0).astype(np.float32),
        "multi:softmax": links.softmax,
        "multi:softprob": links.library_softmax,
    }
    if objective not in outputs:
        raise Unreadable(f"XGBoost's objective {objective!r} isn't known")
    return outputs[objective]


def _encode(levels: list[Any], missing: float, is_bare: bool, table: Table) -> Any:
    if isinstance(table, FrameTable) and not table.is_plain:
        X = _encode_frame(levels, table)
    else:
        X = as_single(table)
    if not np.isnan(missing):
        if any(len(column["values"][1]) for column in levels):
            raise Unreadable("XGBoost has both categories and its own mark for missing values")
        X = overwritten(X, np.nan, lambda cells: cells == np.float32(missing))
    if is_bare and np.isinf(stored(X)).any():
        raise Unreadable("X has values that are infinite in float32")
    return X


def _encode_frame(levels: list[Any], table: FrameTable) -> Any:
    is_category = np.array(
        [dtype in (nw.Categorical, nw.Enum) for dtype in table.frame.schema.values()]
    )
    if not is_category.any():
        return as_single(table)
    X = np.empty((table.n_rows, table.n_columns), np.float32)
    if not is_category.all():
        X[:, ~is_category] = as_single(table.take_columns(np.flatnonzero(~is_category)))
    for column in np.flatnonzero(is_category).tolist():
        X[:, column] = _codes(table.frame[:, column], levels[column] if levels else None)
    return X


def _codes(column: Any, fitted: dict[str, Any] | None) -> Array:
    """A category column in the codes that the model was fitted with."""
    if column.implementation.is_pandas():
        categories = column.to_native().cat
        names, codes = categories.categories.tolist(), categories.codes.to_numpy()
    elif fitted is not None:
        array = column.to_arrow()
        names, codes = array.dictionary.to_pylist(), array.indices.cast("int64").fill_null(-1)
    else:
        raise Unreadable("the XGBoost model doesn't know its categories by name")
    recoded = range(len(names)) if fitted is None else _recode(names, fitted)
    return np.array([*recoded, np.nan]).take(np.asarray(codes, np.int64))


def _recode(names: list[Any], fitted: dict[str, Any]) -> list[int]:
    if "offsets" in fitted:
        text = fitted["values"][1]
        known = [text[start:stop] for start, stop in pairwise(_joined([fitted], "offsets"))]
        spelled = [str(name).encode() for name in names]
        # XGBoost 3.1 and 3.2 cut pandas' names at their length in characters, not in bytes.
        joined, stops = b"".join(spelled), np.cumsum([0, *(len(str(name)) for name in names)])
        cut = [joined[start:stop] for start, stop in pairwise(stops)]
        names = cut if cut == known else spelled
    else:
        known = _joined([fitted], "values").tolist()
    codes = {name: code for code, name in enumerate(known)}
    if len(codes) < len(known) or not codes.keys() >= set(names):
        raise Unreadable("a category column has levels that XGBoost can't match to its own")
    return [codes[name] for name in names]
