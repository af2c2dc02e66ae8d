"""scikit-learn's trees, and its ensembles that average them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from featimp import _core
from featimp.arrays import Array, Floats, Indices
from featimp.inputs.table import Table
from featimp.models import links
from featimp.models.parts import Inputs, Model, Trees, Unreadable
from featimp.readers.bags import bagging_out_of_bag, sklearn_out_of_bag
from featimp.readers.encoding import encoded, tree_input, validated
from featimp.readers.families import reads
from featimp.readers.identity import distinct, kind_of, kinds, replaced_method, require_original
from featimp.readers.nodes import CategorySets
from featimp.runtime.threads import map_tasks, slices, thread_count

TREES = kinds(
    "sklearn", "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor"
)
FORESTS = kinds(
    "sklearn",
    "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor",
) | {"imblearn.BalancedRandomForestClassifier"}

_NODES_PER_TASK = 40_000


@reads(TREES | FORESTS)
def read_forest(model: Any, inputs: Inputs) -> Model:
    members = [model] if kind_of(model) in TREES else model.estimators_

    def convert(index: int, detailed: bool) -> _core.Tree:
        if model.n_outputs_ > 1 and is_classifier(model):
            raise Unreadable("the classifier has several outputs")
        return convert_tree(members[index], leaf_values(members[index]), detailed)

    def gains() -> Floats:
        # Under extreme weights, scikit-learn's differences of impurities can round below zero.
        raw = np.array([member.tree_.compute_feature_importances(False) for member in members])
        return np.where((raw > 0) & (raw < np.inf), raw, 0)

    require_once = cache(lambda: require_trees(model, members))
    checks = {"check_input": True} if kind_of(model) in TREES else {}

    def encode(table: Table) -> Any:
        require_once()
        return tree_input(model, table, **checks)

    trees = _mean_of_trees(model, members, convert, encoded(model, inputs, encode))
    bags = partial(sklearn_out_of_bag, model)
    return links.averaged(model, replace(trees, quick_gains=gains, out_of_bag=bags, owner=model))


def read_bagged_trees(model: Any, inputs: Inputs) -> Model:
    members = model.estimators_
    classifies = is_classifier(model)

    def convert(index: int, detailed: bool) -> _core.Tree:
        member = members[index]
        values = leaf_values(member)
        if classifies and values.shape[1] < model.n_classes_:
            seen, values = values, np.zeros((len(values), model.n_classes_))
            values[:, member.classes_] = seen
        return convert_tree(member, values, detailed, columns=model.estimators_features_[index])

    def encode(table: Table) -> Any:
        allows_nan = members[0]._support_missing_values(table.native)
        return validated(model, np.float32, table, ensure_all_finite=not allows_nan or "allow-nan")

    trees = _mean_of_trees(model, members, convert, encoded(model, inputs, encode))
    return links.averaged(
        model, replace(trees, out_of_bag=partial(bagging_out_of_bag, model), owner=model)
    )


def are_plain_trees(members: Sequence[Any]) -> bool:
    """Whether they can be read as one forest. Trees code their categories each their own way."""
    if any(kind_of(member) not in TREES or replaced_method(member) for member in distinct(members)):
        return False
    return all(getattr(member, "is_categorical_", None) is None for member in members)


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
    member: Any, values: Floats, detailed: bool, columns: Indices | None = None, output: int = 0
) -> _core.Tree:
    """The tree from views of its nodes. `columns` are those it was fitted on, if not all."""
    nodes = member.tree_.__getstate__()["nodes"]
    feature, sets = nodes["feature"], _category_sets(nodes)
    feature = feature if columns is None else np.asarray(columns, np.int64)[np.maximum(feature, 0)]
    splits = feature, nodes["threshold"], nodes["left_child"], nodes["right_child"]
    details = _gain_and_cover(nodes) if detailed else (None, 0.0, None)
    return _core.Tree(*splits, values, nodes["missing_go_to_left"], *sets, output, *details)


def _gain_and_cover(nodes: Array) -> tuple[Floats, float, Floats]:
    cover = nodes["weighted_n_node_samples"]
    total = cover * nodes["impurity"]
    total[~np.isfinite(total)] = 0
    gain = total - total[nodes["left_child"]] - total[nodes["right_child"]]
    return np.maximum(gain, 0), float(cover[0]), cover


def _category_sets(nodes: Array) -> tuple[Any, Any]:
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


def _mean_of_trees(
    model: Any, members: Sequence[Any], convert: Callable[[int, bool], _core.Tree], inputs: Inputs
) -> Trees:
    def build(detailed: bool) -> _core.Forest:
        def convert_some(part: slice) -> list[_core.Tree]:
            return [convert(index, detailed) for index in range(part.start, part.stop)]

        parts = slices(len(members), max(1, _NODES_PER_TASK // members[0].tree_.node_count))
        trees = chain.from_iterable(map_tasks(convert_some, parts, thread_count(None)))
        base = np.zeros(len(model.classes_) if is_classifier(model) else members[0].n_outputs_)
        return _core.Forest(trees, model.n_features_in_, base)

    return Trees(inputs, build, averaged=True, are_shares=is_classifier(model))
