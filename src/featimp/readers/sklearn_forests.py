"""scikit-learn's trees, and its ensembles that average them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from featimp import _core
from featimp.arrays import Array, Floats, Indices
from featimp.inputs.table import Table
from featimp.readers.encoding import as_numbers, validated
from featimp.readers.identity import distinct, kind_of, kinds, require_original
from featimp.readers.links import averaged_links
from featimp.readers.nodes import CategorySets
from featimp.readers.reading import Reading, Unreadable
from featimp.runtime.threads import map_tasks, slices

TREES = kinds(
    "sklearn", "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor"
)
FORESTS = kinds(
    "sklearn",
    "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor",
)
BAGS = kinds("sklearn", "BaggingClassifier BaggingRegressor")

_NODES_PER_TASK = 40_000


def read_forest(model: Any, table: Table, n_threads: int) -> Reading:
    members = [model] if kind_of(model) in TREES else model.estimators_
    require_trees(model, members)
    if is_classifier(model) and model.n_outputs_ > 1:
        raise Unreadable("the classifier has several outputs")

    def convert(index: int) -> _core.Tree:
        return convert_tree(members[index], leaf_values(members[index]))

    return _average(model, members, convert, partial(_encode, model), n_threads)


def read_bagging(model: Any, table: Table, n_threads: int) -> Reading:
    members = model.estimators_
    require_trees(model, members)
    classifies = is_classifier(model)
    if len(members) != model.n_estimators or is_classifier(members[0]) != classifies:
        raise Unreadable(f"{type(model).__name__}'s trees don't match its settings")
    if any(getattr(member, "is_categorical_", None) is not None for member in members):
        raise Unreadable(f"each of {type(model).__name__}'s trees codes categories in its own way")

    def convert(index: int) -> _core.Tree:
        member = members[index]
        values = leaf_values(member)
        if classifies and values.shape[1] < model.n_classes_:
            seen, values = values, np.zeros((len(values), model.n_classes_))
            values[:, member.classes_] = seen
        return convert_tree(member, values, columns=model.estimators_features_[index])

    def encode(table: Table) -> Any:
        allows_nan = members[0]._support_missing_values(table.native)
        return validated(model, np.float32, table, ensure_all_finite=not allows_nan or "allow-nan")

    return _average(model, members, convert, encode, n_threads)


def require_trees(model: Any, members: Sequence[Any]) -> None:
    for member in distinct(members):
        if kind_of(member) not in TREES:
            raise Unreadable(f"{type(model).__name__} holds {type(member).__name__}, not trees")
        require_original(member)


def leaf_values(member: Any) -> Floats:
    """A row per node: class probabilities, or the regression outputs."""
    values = member.tree_.value
    return np.asarray(values.reshape(len(values), -1))


def convert_tree(
    member: Any, values: Floats, columns: Indices | None = None, output: int = 0
) -> _core.Tree:
    """The tree from views of its nodes. `columns` are those it was fitted on, if not all."""
    nodes = member.tree_.__getstate__()["nodes"]
    feature, (category_start, categories) = nodes["feature"], _category_sets(nodes)
    return _core.Tree(
        feature if columns is None else np.asarray(columns, np.int64)[np.maximum(feature, 0)],
        nodes["threshold"],
        nodes["left_child"],
        nodes["right_child"],
        values,
        nodes["missing_go_to_left"],
        category_start,
        categories,
        output,
    )


def _category_sets(nodes: Array) -> tuple[Indices, NDArray[np.uint32]] | tuple[None, None]:
    """From scikit-learn 1.10, a split's kind is 0 for a threshold and 1 for a set of codes."""
    if "split_kind" not in (nodes.dtype.names or ()):
        return None, None
    on_sets = np.flatnonzero(nodes["split_kind"] > 0)
    if not on_sets.size:
        return None, None
    if (nodes["split_kind"][on_sets] != 1).any():
        raise Unreadable("the trees split categories by a hash")
    words = nodes["left_cat_bitset"][on_sets]
    n_words = np.full(len(on_sets), words.shape[1])
    return CategorySets(on_sets, n_words, words.ravel()).between(0, len(nodes))


def _encode(model: Any, table: Table) -> Any:
    checks = {"check_input": True} if kind_of(model) in TREES else {}
    return as_numbers(model._validate_X_predict(table.native, **checks))


def _average(
    model: Any,
    members: Sequence[Any],
    convert: Callable[[int], _core.Tree],
    encode: Callable[[Table], Any],
    n_threads: int,
) -> Reading:
    indices = range(len(members))
    parts = slices(len(members), max(1, _NODES_PER_TASK // members[0].tree_.node_count))
    batches = map_tasks(lambda part: [convert(index) for index in indices[part]], parts, n_threads)
    classifies = is_classifier(model)
    base = np.zeros(len(model.classes_) if classifies else members[0].n_outputs_)
    forest = _core.Forest([tree for batch in batches for tree in batch], model.n_features_in_, base)
    return Reading(forest, encode, averaged_links(classifies), averaged=True)
