"""Which rows each tree of a forest was not trained on."""

from collections.abc import Iterable, Iterator
from copy import copy
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from featimp.arrays import Array, Floats, Mask
from featimp.errors import FeatureImportanceError, LengthMismatchError
from featimp.inputs.table import Table
from featimp.inputs.vectors import as_outputs
from featimp.readers.encoding import tree_input, unreadable_on_error
from featimp.readers.identity import SKLEARN_RELEASE
from featimp.trees.tasks import class_numbers

_CHECKED_TREES = 2


def require_bags(forest: Any, table: Table, n_rows: int | None) -> None:
    """`n_rows` is the size of the training data, or None for a forest that drew no samples."""
    if not n_rows:
        raise FeatureImportanceError(
            "forest must be fitted with bootstrap=True to have out-of-bag rows, got "
            f"{type(forest).__name__} without a bootstrap"
        )
    if table.n_rows != n_rows:
        raise LengthMismatchError(
            f"X must be the {n_rows} rows that the forest was trained on, got {table.n_rows} rows"
        )


def wrong_data() -> FeatureImportanceError:
    return FeatureImportanceError(
        "X and y must be the training data, in the order of fit, got rows or targets that the "
        "trees can't have been grown on"
    )


def training_targets(forest: Any, y: Array) -> Floats:
    if not is_classifier(forest):
        return as_outputs(y)
    if getattr(forest, "n_outputs_", 1) > 1 or y.size != len(y):
        raise FeatureImportanceError("y must be one column of classes, got several outputs")
    return class_numbers(y, forest.classes_)


def target_columns(forest: Any, y: Array) -> Floats:
    """Rows by the forest's outputs: the targets, or for classes 1 under the row's own."""
    targets = training_targets(forest, y)
    if is_classifier(forest):
        return np.asarray(targets == np.arange(len(forest.classes_)), np.float64)
    return targets


def sklearn_out_of_bag(forest: Any, table: Table, y: Array) -> Mask:
    """Trees by rows: 1 where the tree didn't train on the row."""
    with unreadable_on_error(f"featimp can't tell which rows this {type(forest).__name__} drew"):
        n_rows = table.n_rows
        if not hasattr(forest, "samplers_"):
            is_drawn = hasattr(forest, "bootstrap") and forest._n_samples_bootstrap
            n_rows = forest._n_samples if is_drawn else 0
    require_bags(forest, table, n_rows)
    matrix, outputs = tree_input(forest, table), target_columns(forest, y)
    mask = np.empty((len(forest.estimators_), n_rows), np.uint8)
    for index, drawn in enumerate(_drawn_rows(forest)):
        counts = np.bincount(drawn, minlength=n_rows)
        if len(counts) > n_rows or (
            index < _CHECKED_TREES
            and not _grew_on(forest, forest.estimators_[index], matrix, outputs, counts)
        ):
            raise wrong_data()
        mask[index] = counts == 0
    return mask


def bagging_out_of_bag(bag: Any, table: Table, y: Array) -> Mask:
    """The same for scikit-learn's bagging of trees, which may each have some of the columns."""
    with unreadable_on_error(f"featimp can't tell which rows this {type(bag).__name__} drew"):
        n_rows, draws = bag._n_samples, bag.estimators_samples_
    require_bags(bag, table, n_rows * (bag.bootstrap or len(draws[0]) < n_rows))
    matrix, outputs = table.numbers().astype(np.float32), target_columns(bag, y)
    counts = [np.bincount(drawn, minlength=n_rows) for drawn in draws]
    checked = zip(bag.estimators_[:_CHECKED_TREES], bag.estimators_features_, counts, strict=False)
    for member, columns, own in checked:
        if not _grew_on(member, member, matrix[:, columns], outputs, own):
            raise wrong_data()
    return np.array([own == 0 for own in counts], np.uint8)


def _drawn_rows(forest: Any) -> Iterator[Array]:
    if not hasattr(forest, "samplers_"):
        stand_in = copy(forest)
        stand_in.estimators_ = _reseeded(forest.estimators_)
        yield from stand_in.estimators_samples_
        return
    # imbalanced-learn's forest draws each bootstrap from what that tree's sampler kept.
    for sampler, member in zip(forest.samplers_, forest.estimators_, strict=True):
        kept = sampler.sample_indices_
        if forest.bootstrap:
            drawn = round(member.tree_.weighted_n_node_samples[0])
            n_draws = drawn if forest.max_samples else len(kept)
            kept = kept[np.random.RandomState(member.random_state).randint(len(kept), size=n_draws)]
        yield kept


def _reseeded(members: Iterable[Any]) -> Iterator[SimpleNamespace]:
    """Each tree's `random_state`, in one generator: a new one is slower than 10,000 draws."""
    state = np.random.RandomState(0)
    for member in members:
        state.seed(member.random_state)
        yield SimpleNamespace(random_state=state)


def _grew_on(forest: Any, member: Any, matrix: Any, outputs: Floats, counts: Array) -> bool:
    """Whether the drawn rows fill the tree's leaves as its training rows did."""
    tree, values = member.tree_, member.tree_.value.reshape(member.tree_.node_count, -1)
    is_leaf = tree.children_left < 0
    reached = member.apply(matrix, check_input=False)
    if SKLEARN_RELEASE < (1, 8) and isinstance(matrix, np.ndarray) and np.isnan(matrix).any():
        # Those releases misplace some rows while they grow on gaps, so only the root can tell.
        is_leaf, reached = np.arange(tree.node_count) == 0, np.zeros_like(reached)

    def by_leaf(amounts: Array) -> Array:
        return np.asarray(np.bincount(reached, amounts, tree.node_count)[is_leaf])

    masses = by_leaf(counts)
    rows = masses if hasattr(forest, "samplers_") else by_leaf(counts > 0)  # a sampler repeats rows
    if values.shape[1] != outputs.shape[1] or np.any(rows < tree.n_node_samples[is_leaf]):
        return False
    # A leaf's value is its rows' mean only if no other weights, median or constraint came in.
    is_mean = forest.criterion != "absolute_error" and forest.monotonic_cst is None
    if not (is_mean and np.array_equal(masses, tree.weighted_n_node_samples[is_leaf])):
        # Only scikit-learn's forests from 1.9 on remember whether they had weights.
        may_be_weighted = getattr(forest, "_sample_weight", True) is not None
        return may_be_weighted or forest.class_weight is not None or not is_mean
    # One mixture of the outputs tests them all.
    mixture = np.sqrt(np.arange(1, outputs.shape[1] + 1))
    means, expected = by_leaf(counts * (outputs @ mixture)) / masses, (values @ mixture)[is_leaf]
    return np.allclose(means, expected, rtol=0, atol=1e-6 * np.abs(outputs).max())
