"""Slow, obvious answers about trees, from their plain arrays."""

from itertools import combinations

import numpy as np

import featimp
from featimp import _core

ESTIMATORS = [
    kind + task
    for kind in ("DecisionTree", "RandomForest", "ExtraTrees")
    for task in ("Classifier", "Regressor")
]


def impurity(outputs, weights, criterion):
    """Mass times impurity. Classes come as one-hot outputs."""
    mass = weights.sum()
    mean = weights @ outputs / mass
    if criterion == "entropy":
        return -mass * (mean[mean > 0] @ np.log2(mean[mean > 0]))
    return weights @ ((outputs - mean) ** 2).sum(axis=1)


def gain(outputs, weights, left, criterion):
    sides = (impurity(outputs[side], weights[side], criterion) for side in (left, ~left))
    return impurity(outputs, weights, criterion) - sum(sides)


def divisions(column, is_category=False):
    """Every way in which one split can send rows left."""
    missing = np.isnan(column)
    values = np.unique(column[~missing])
    if is_category:
        subsets = (s for size in range(len(values)) for s in combinations(values, size + 1))
        lefts = [np.isin(column, subset) for subset in subsets]
    else:
        lefts = [column <= value for value in values]
    if missing.any():
        lefts += [left | missing for left in lefts]
    return [left for left in lefts if not left.all()]


def goes_left(tree, node, X):
    column = X[:, tree["feature"][node]].astype(np.float64)
    if tree["category_start"] is not None and tree["category_start"][node] >= 0:
        start = tree["category_start"][node]
        words = tree["categories"][start + 1 : start + 1 + tree["categories"][start]]
        members = np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))
        left = np.isin(column, members)
    else:
        left = column <= tree["threshold"][node]
    return np.where(np.isnan(column), bool(tree["missing_left"][node]), left)


def nodes_with_rows(tree, X):
    """Each node, the rows that reach it, and which of them go left (None at a leaf)."""
    pending = [(0, np.arange(len(X)))]
    while pending:
        node, rows = pending.pop()
        left = None if tree["left"][node] < 0 else goes_left(tree, node, X[rows])
        yield node, rows, left
        if left is not None:
            pending += [(tree["left"][node], rows[left]), (tree["right"][node], rows[~left])]


def arrays_of(model):
    return [tree.arrays() for tree in model._forest.trees]


def assert_same_trees(first, second, exactly=True):
    for one, other in zip(arrays_of(first), arrays_of(second), strict=True):
        for name, value in one.items():
            if exactly or name not in ("values", "gain", "root_mass", "cover"):
                np.testing.assert_array_equal(value, other[name], err_msg=name)
            else:
                np.testing.assert_allclose(value, other[name], rtol=1e-7, atol=1e-9, err_msg=name)


def awkward_columns(rng, n_rows, gaps=True):
    """Ties, runs of zeros, skew, infinities and gaps."""
    X = np.column_stack(
        [
            rng.normal(size=n_rows),
            rng.integers(-2, 3, n_rows),
            rng.normal(size=n_rows) * (rng.random(n_rows) < 0.1),
            rng.lognormal(0, 5, n_rows).round(1),
            rng.choice([-np.inf, -0.0, 0.0, 1.0, 2.0, np.inf], n_rows),
            np.ones(n_rows),
        ]
    )
    if gaps:
        X[rng.random(X.shape) < rng.choice([0, 0.05, 0.4], X.shape[1])] = np.nan
    return X


def noisy_target(rng, X, task):
    """y for "regression", "outputs" or a number of classes, and y as columns of outputs."""
    signal = np.tanh(np.nan_to_num(X[:, :4], nan=1)) @ rng.normal(size=(4, 3))
    signal = signal * rng.choice([0, 1, 3]) + rng.normal(size=signal.shape)
    if task == "outputs":
        return signal, signal
    if task == "regression":
        return signal[:, 0] ** 3, signal[:, :1] ** 3
    y = np.digitize(signal[:, 0], np.quantile(signal[:, 0], rng.random(task - 1).cumsum() / task))
    return y, np.asarray(y[:, None] == np.unique(y), float)


def signal_table(n_rows=200, n_columns=4):
    """The first column matters most, the second less, and the others not at all."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns)).astype(np.float32)
    return X, 2 * X[:, 0] + X[:, 1] + rng.normal(size=n_rows) / 2


def bag_counts(forest):
    """Trees by rows of positive weight: how often each was drawn."""
    bags = forest._bags
    counts = np.empty((len(bags.seeds), len(bags.drawable_rows())), np.int32)
    for seed, out in zip(bags.seeds, counts, strict=True):
        _core.bag_counts(seed, bags.n_draws, out)
    return counts


def small_model(name, **parameters):
    """One of ESTIMATORS, seeded, with a few trees if it is a forest."""
    size = {} if name.startswith("DecisionTree") else {"n_estimators": 4}
    return getattr(featimp, name)(**{"random_state": 0, **size, **parameters})
