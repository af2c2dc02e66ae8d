"""Importance from the splits themselves: MDI, and its debiased form on out-of-bag rows."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from featimp import _core
from featimp.arrays import Floats
from featimp.errors import FeatureImportanceError
from featimp.inputs.features import FeatureChoice, Features, choose_features, column_names
from featimp.inputs.table import Table, as_table
from featimp.inputs.vectors import as_target, as_weights
from featimp.methods.bagging import out_of_bag_mask, target_columns
from featimp.readers.encoding import as_numbers
from featimp.readers.identity import kind_of
from featimp.readers.reading import Unreadable
from featimp.readers.sklearn_forests import FORESTS, TREES, convert_tree, leaf_values
from featimp.results.importances import Importances
from featimp.runtime.progress import progress_bar
from featimp.runtime.threads import slices, thread_count
from featimp.trees.base import TreeModel
from featimp.trees.predicting import sum_trees

_NO_INTERVAL = "the spread over trees isn't sampling error"
_KEPT_LEAVES = 1 << 22


def mean_decrease_impurity(
    estimator: Any,
    *,
    skip_zeros: bool = False,
    feature_names: Iterable[Any] | None = None,
    features: FeatureChoice = None,
) -> Importances:
    """Mean decrease in impurity (MDI), tree by tree, of our trees and forests or scikit-learn's.

    The means of all features add up to 1. MDI is measured on the training rows and so favours
    columns with many values; `oob_impurity_importance` doesn't.

    Parameters
    ----------
    estimator
        A fitted decision tree, random forest or extra trees.
    skip_zeros
        Leave a tree that never used a feature out of that feature's mean (its entry is NaN).
        This suits `max_features=1`, where a tree had no say in which features it got.
    feature_names
        Names for the columns, if the model wasn't fitted on a frame.
    features
        A list of names or positions, or a dict from a group's name to its columns. A group is
        summed within each tree.
    """
    by_tree = _shares_by_tree(estimator)
    chosen = _choose(estimator, len(by_tree), None, feature_names, features)
    values = _sum_groups(by_tree, chosen)
    if skip_zeros:
        # A group is left out of fewer trees than its columns, so it is scaled as a whole.
        others = np.delete(by_tree, [column for group in chosen.groups for column in group], axis=0)
        values = _skip_zeros(values)
        total = np.nanmean(np.vstack([values, _skip_zeros(others)]), axis=1).sum()
    else:
        total = by_tree.mean(axis=1).sum()
    return Importances(
        feature_names=chosen.names,
        importances=values / (total or 1),
        method="mean_decrease_impurity",
        over="trees",
        uncertainty=_NO_INTERVAL,
        quantity="share of the decrease in impurity",
    )


def oob_impurity_importance(
    forest: Any,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    feature_names: Iterable[Any] | None = None,
    features: FeatureChoice = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Importances:
    """Debiased MDI (Li et al. 2019), for our forests and scikit-learn's, fitted with a bootstrap.

    Each split's change in prediction is multiplied by the centred target, credited to its feature
    and averaged over the tree's out-of-bag rows. A feature that the trees only overfit gets about
    0, or less. Values are in the units of squared error or Gini impurity, and aren't normalised.

    Parameters
    ----------
    forest
        A fitted random forest, or extra trees with `bootstrap=True`.
    X, y
        The training data, in the order of fit. Anything else is an error.
    sample_weight
        Weights of the rows in the average. Pass those of the fit, if it had any.
    feature_names, features
        As for `mean_decrease_impurity`.
    n_jobs
        Threads; None is every core.
    progress
        None shows a bar on a terminal or in a notebook after two seconds.
    """
    table, n_threads = as_table(X), thread_count(n_jobs)
    target, weights = as_target(y, table.n_rows), as_weights(sample_weight, table.n_rows)
    voters = out_of_bag_mask(forest, table, target)
    chosen = _choose(forest, table.n_columns, table, feature_names, features)
    weights = np.ones(table.n_rows) if weights is None else weights / weights.max()
    residuals = target_columns(forest, target)
    residuals = (residuals - np.average(residuals, axis=0, weights=weights)) * weights[:, None]
    masses = np.array([weights @ row for row in voters])
    if not masses.any():
        raise FeatureImportanceError("forest must have out-of-bag rows with weight, got none")
    sources = None
    if isinstance(forest, TreeModel):
        trees, matrix, sources = forest._forest.trees, forest._matrix(table), forest._sources(table)
        values: Sequence[Floats | None] = [None] * len(trees)
    else:
        values = [np.ascontiguousarray(leaf_values(member)) for member in forest.estimators_]
        try:
            trees = tuple(map(_numbered, forest.estimators_))
        except Unreadable as error:
            raise FeatureImportanceError(f"forest can't be read: {error}") from None
        matrix = as_numbers(forest._validate_X_predict(table.native))
    credits = _credit(
        trees, values, matrix, np.ascontiguousarray(residuals), voters, n_threads, progress
    )
    by_tree = credits.T / np.where(masses > 0, masses, np.nan)
    return Importances(
        feature_names=chosen.names,
        importances=_sum_groups(by_tree if sources is None else by_tree[sources.argsort()], chosen),
        method="oob_impurity_importance",
        over="trees",
        uncertainty=_NO_INTERVAL,
        quantity="out-of-bag decrease in impurity",
    )


def _shares_by_tree(estimator: Any) -> Floats:
    """Features by trees. A tree's shares add up to 1, or are all zero."""
    is_ours = isinstance(estimator, TreeModel)
    if not (is_ours or kind_of(estimator) in TREES | FORESTS):
        raise FeatureImportanceError(
            "estimator must be a decision tree, random forest or extra trees, from featimp or "
            f"scikit-learn, got {type(estimator).__name__}"
        )
    check_is_fitted(estimator)
    if is_ours:
        shares = np.zeros((len(estimator._forest.trees), estimator.n_features_in_))
        for tree, out in zip(estimator._forest.trees, shares, strict=True):
            _core.accumulate_mdi(tree, out, True)
        return shares.T
    # Under extreme weights, scikit-learn's differences of impurities can round below zero.
    members = getattr(estimator, "estimators_", [estimator])
    raw = np.array([member.tree_.compute_feature_importances(False) for member in members]).T
    raw = np.maximum(np.nan_to_num(raw, posinf=0), 0)
    return np.asarray(raw / np.where(raw.any(axis=0), raw.sum(axis=0), 1))


def _choose(
    model: Any,
    n_columns: int,
    table: Table | None,
    feature_names: Iterable[Any] | None,
    features: FeatureChoice,
) -> Features:
    is_ours = isinstance(model, TreeModel)
    fitted = model._encoding.labels if is_ours else getattr(model, "feature_names_in_", None)
    labels = fitted if table is None or table.labels is None else table.labels
    return choose_features(column_names(n_columns, labels, feature_names), features)


def _sum_groups(by_tree: Floats, chosen: Features) -> Floats:
    starts = np.cumsum([0, *map(len, chosen.groups[:-1])])
    columns = [column for group in chosen.groups for column in group]
    return np.add.reduceat(by_tree[columns], starts, axis=0)


def _skip_zeros(by_tree: Floats) -> Floats:
    # A feature that no tree used keeps its zeros, and so a mean.
    return np.where((by_tree == 0) & by_tree.any(axis=1, keepdims=True), np.nan, by_tree)


def _numbered(member: Any) -> _core.Tree:
    """A tree whose nodes hold their numbers: twice, since with one output only leaves keep it."""
    numbers = np.arange(member.tree_.node_count, dtype=np.float64)[:, None]
    return convert_tree(member, np.broadcast_to(numbers, (len(numbers), 2)))


def _credit(
    trees: tuple[_core.Tree, ...],
    values: Sequence[Floats | None],
    matrix: Any,
    residuals: Floats,
    voters: Any,
    n_threads: int,
    progress: bool | None,
) -> Floats:
    """Trees by features: the summed credit."""
    n_rows, n_columns = matrix.shape
    credits = np.zeros((len(trees), n_columns))
    sums = np.empty((max(tree.n_nodes for tree in trees), residuals.shape[1]))
    start = np.zeros(sums.shape[1] if values[0] is None else 2)
    with progress_bar(len(trees), "out-of-bag MDI", progress) as advance:
        for part in slices(len(trees), max(16, _KEPT_LEAVES // n_rows)):
            leaves = np.empty(voters[part].shape, np.int32)
            forest = _core.Forest(trees[part], n_columns, start)
            sum_trees(forest, matrix, n_threads, voters[part], leaves.T)
            for t, found in enumerate(leaves, part.start):
                _core.credit_splits(
                    trees[t], values[t], found, residuals, voters[t], sums, credits[t]
                )
                advance(1)
    return credits
