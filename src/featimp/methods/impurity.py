"""Importance from the splits themselves: MDI, and its debiased form on out-of-bag rows."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from featimp import _core
from featimp.arrays import Floats, Mask
from featimp.errors import FeatureImportanceError
from featimp.inputs.features import FeatureChoice, Features, choose_features, column_names
from featimp.inputs.order import row_order
from featimp.inputs.table import Table, as_table
from featimp.inputs.vectors import as_target, as_weights
from featimp.methods.bags import BIAS_NOTE, out_of_bag_voters
from featimp.methods.provenance import recorded
from featimp.models.parts import Inputs, Trees, Unreadable
from featimp.readers.bags import target_columns
from featimp.readers.bare import as_estimator
from featimp.readers.encoding import unreadable_on_error, unreadable_state
from featimp.readers.forests import bag_of, trees_of
from featimp.readers.own import fitted_labels
from featimp.results.importances import Importances
from featimp.runtime.progress import progress_bar
from featimp.runtime.threads import default_threads, slices, thread_count
from featimp.trees.predicting import sum_trees

_NO_INTERVAL = "the spread over trees isn't sampling error"
_KEPT_LEAVES = 1 << 22


@recorded
def mean_decrease_impurity(
    estimator: Any,
    *,
    skip_zeros: bool = False,
    feature_names: Iterable[Any] | None = None,
    features: FeatureChoice = None,
) -> Importances:
    """Mean decrease in impurity (MDI), tree by tree, for any model of trees.

    A forest's trees count equally. For a booster it is each feature's share of the total gain.
    The means of all features add up to 1. MDI is measured on the training rows and so favours
    columns with many values; `oob_impurity_importance` doesn't.

    Parameters
    ----------
    estimator : fitted tree, forest or booster
        It may be in a pipeline, search or other wrapper. The values are for your own columns.
    skip_zeros : bool
        Leave a tree that never used a feature out of that feature's mean (its entry is NaN). This
        suits `max_features=1`, where a tree had no say in which features it got.
    feature_names : list of str, optional
        For arrays; frames bring their own.
    features : list or dict, optional
        Names or positions to report on, or groups of them by name, which count as one.

    Returns
    -------
    Importances

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> forest = featimp.RandomForestRegressor(50, random_state=0).fit(X, y)
    >>> result = featimp.mean_decrease_impurity(forest)
    >>> result.feature_names[result.importances_mean.argmax()]
    'x3'
    """
    estimator = as_estimator(estimator)
    with trees_of(estimator, "estimator") as parts:
        by_part = [_shares_of_gain(part, estimator) for part in parts]
    # Each member of an ensemble counts equally, however many trees it has.
    by_tree = np.hstack([each / each.shape[1] for each in by_part])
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
        title="Mean decrease impurity",
        needs_confirming=True,
    )


@recorded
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
    forest : fitted forest
        A random forest or a bag of trees, alone or in a pipeline or search, that drew its rows
        from exactly `X` and `y`.
    X : array, list of rows, frame or sparse matrix
    y : array-like
        A value, or a row of outputs, for each row of X.
    sample_weight : array-like, optional
        Weights of the rows in the average. Pass those of the fit, if it had any.
    feature_names : list of str, optional
        For arrays; frames bring their own.
    features : list or dict, optional
        Names or positions to report on, or groups of them by name, which count as one.
    n_jobs : int, optional
        Threads. None is every core.
    progress : bool, optional
        None shows a bar on a terminal or in a notebook after two seconds.

    Returns
    -------
    Importances

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> forest = featimp.RandomForestRegressor(50, random_state=0).fit(X, y)
    >>> result = featimp.oob_impurity_importance(forest, X, y)
    >>> result.feature_names[result.importances_mean.argmax()]
    'x3'
    """
    table = as_table(X)
    target, weights = as_target(y, table.n_rows), as_weights(sample_weight, table.n_rows)
    with bag_of(forest, table) as trees, default_threads(thread_count(n_jobs)):
        tables: dict[Inputs | None, Table] = {None: table}
        voters = out_of_bag_voters(forest, trees, tables, target)
        detailed, matrix = trees.build(True), _traced(trees).table(tables).native
    chosen = _choose(forest, table.n_columns, table, feature_names, features)
    weights = np.ones(table.n_rows) if weights is None else weights / weights.max()
    residuals = target_columns(trees.owner, target)
    residuals = (residuals - np.average(residuals, axis=0, weights=weights)) * weights[:, None]
    masses = np.einsum("tr,r->t", voters, weights)
    if not masses.any():
        raise FeatureImportanceError("forest must have out-of-bag rows with weight, got none")
    credits = _credit(detailed, matrix, np.ascontiguousarray(residuals), voters, n_jobs, progress)
    by_tree = credits.T / np.where(masses > 0, masses, np.nan)
    return Importances(
        feature_names=chosen.names,
        importances=_sum_groups(_by_source(trees, by_tree, table.n_columns), chosen),
        method="oob_impurity_importance",
        over="trees",
        uncertainty=_NO_INTERVAL,
        quantity="out-of-bag decrease in impurity",
        title="Out-of-bag impurity importance",
        notes=(BIAS_NOTE,) * (trees.bag_groups() is None and row_order(table, target).is_alike),
    )


def _traced(trees: Trees) -> Inputs:
    if steps := list(trees.inputs.mixed.values()):
        raise Unreadable(f"the step {steps[0]} isn't known to work column by column")
    return trees.inputs


def _by_source(trees: Trees, by_input: Floats, n_columns: int) -> Floats:
    n_trees = by_input.shape[1]
    cells = _traced(trees).sources[:, None] * n_trees + np.arange(n_trees)
    totals = np.bincount(cells.ravel(), by_input.ravel(), n_columns * n_trees)
    return np.asarray(totals, np.float64).reshape(n_columns, n_trees)


def _shares_of_gain(trees: Trees, model: Any) -> Floats:
    """The user's columns by trees, with a mean total of 1."""
    with unreadable_on_error(unreadable_state(model)):
        gains = trees.gains().T
    inputs = trees.inputs
    while inputs.before:
        inputs = inputs.before
    totals = gains.sum(axis=0) if trees.averaged else gains.sum() / gains.shape[1]
    return _by_source(trees, gains / np.where(totals, totals, 1), len(inputs.sources))


def _choose(
    model: Any,
    n_columns: int,
    table: Table | None,
    feature_names: Iterable[Any] | None,
    features: FeatureChoice,
) -> Features:
    labels = fitted_labels(model) if table is None or table.labels is None else table.labels
    return choose_features(column_names(n_columns, labels, feature_names), features)


def _sum_groups(by_tree: Floats, chosen: Features) -> Floats:
    values = by_tree[np.fromiter(chain.from_iterable(chosen.groups), np.int64)]
    if len(values) == len(chosen.groups):
        return values
    return np.add.reduceat(values, np.cumsum([0, *map(len, chosen.groups[:-1])]), axis=0)


def _skip_zeros(by_tree: Floats) -> Floats:
    # A feature that no tree used keeps its zeros, and so a mean.
    return np.where((by_tree == 0) & by_tree.any(axis=1, keepdims=True), np.nan, by_tree)


def _credit(
    whole: _core.Forest,
    matrix: Any,
    residuals: Floats,
    voters: Mask,
    n_jobs: int | None,
    progress: bool | None,
) -> Floats:
    """Trees by features: the summed credit."""
    trees, (n_rows, n_columns) = whole.trees, matrix.shape
    credits = np.zeros((len(trees), n_columns))
    sums = np.empty((max(tree.n_nodes for tree in trees), residuals.shape[1]))
    with progress_bar(len(trees), "out-of-bag MDI", progress) as advance:
        for part in slices(len(trees), max(16, _KEPT_LEAVES // n_rows)):
            leaves = np.empty(voters[part].shape, np.int32)
            forest = _core.Forest(trees[part], n_columns, whole.base)
            sum_trees(forest, matrix, thread_count(n_jobs), voters[part], leaves.T)
            for t, found in enumerate(leaves, part.start):
                _core.credit_splits(trees[t], found, residuals, voters[t], sums, credits[t])
                advance(1)
    return credits
