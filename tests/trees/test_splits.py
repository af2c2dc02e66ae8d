"""Every split of every node, against a brute-force search."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from tree_reference import (
    arrays_of,
    assert_same_trees,
    awkward_columns,
    bag_counts,
    divisions,
    gain,
    impurity,
    nodes_with_rows,
    noisy_target,
)

from featimp import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    _core,
)

TASKS = [
    ("regression", "squared_error"),
    ("outputs", "squared_error"),
    (2, "gini"),
    (5, "gini"),
    (2, "entropy"),
    (5, "entropy"),
]


def tree_for(criterion, **parameters):
    kind = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    return kind(criterion=criterion, **parameters)


def random_weights(rng, n_rows):
    choices = [np.ones(n_rows), rng.integers(0, 4, n_rows) * 1.0, rng.lognormal(0, 2, n_rows)]
    weights = choices[rng.integers(3)]
    weights[0] = 1
    return weights


def check_tree(model, tree, X, outputs, weights, is_best=True):
    X, outputs, weights = X[weights > 0], outputs[weights > 0], weights[weights > 0]
    criterion, least_mass = model.criterion, model.min_weight_fraction_leaf * weights.sum()
    assert tree["root_mass"] == pytest.approx(weights.sum())
    for node, rows, left in nodes_with_rows(tree, X):
        here, w = outputs[rows], weights[rows]
        np.testing.assert_allclose(tree["values"][node], w @ here / w.sum(), atol=1e-9)
        close = 1e-8 * impurity(here, w, criterion) + 1e-12 * w.sum()

        def is_allowed(left, w=w):
            return all(
                side.sum() >= model.min_samples_leaf and w[side].sum() >= least_mass * (1 - 1e-12)
                for side in (left, ~left)
            )

        if left is not None:
            assert is_allowed(left)
            assert tree["gain"][node] == pytest.approx(gain(here, w, left, criterion), abs=close)
        if (left is None and (model.max_depth or (here == here[0]).all())) or not is_best:
            continue
        gains = [
            gain(here, w, division, criterion)
            for column in range(X.shape[1])
            for division in divisions(X[rows, column], column in model._encoding.levels)
            if is_allowed(division)
        ]
        if left is None:
            assert not gains
        else:
            assert tree["gain"][node] == pytest.approx(max(gains), abs=close)


@pytest.mark.parametrize(("task", "criterion"), TASKS)
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("seed", range(8))
def test_splits_match_brute_force(task, criterion, splitter, seed):
    rng = np.random.default_rng([seed, len(criterion), len(str(task))])
    n_rows, max_depth = [(12, None), (45, None), (150, 3), (600, 1)][seed % 4]
    X = awkward_columns(rng, n_rows).astype(rng.choice(["f4", "f8"]))
    y, outputs = noisy_target(rng, X, task)
    weights = random_weights(rng, n_rows)
    limits = [{}, {}, {"min_samples_leaf": 4}, {"min_weight_fraction_leaf": 0.1}][rng.integers(4)]
    model = tree_for(criterion, splitter=splitter, max_depth=max_depth, random_state=seed, **limits)
    model.fit(X, y, weights)
    check_tree(model, arrays_of(model)[0], X, outputs, weights, splitter == "best")


@pytest.mark.parametrize(("task", "criterion"), TASKS)
@pytest.mark.parametrize("n_rows", [300, 5_000, 70_000])
def test_large_trees_have_scikit_learns_gains(task, criterion, n_rows):
    from sklearn import tree as theirs

    rng = np.random.default_rng(n_rows)
    X = rng.integers(0, 10**6, (n_rows, 4 if n_rows > 5_000 else 20)).astype("f4") / 2**18 - 2
    y, _ = noisy_target(rng, X, task)
    weights = rng.random(n_rows) if n_rows == 5_000 else None
    model = tree_for(criterion, max_depth=2).fit(X, y, weights)
    peer = getattr(theirs, type(model).__name__)(criterion=criterion, max_depth=2)
    expected = peer.fit(X, y, weights).tree_.compute_feature_importances(False) * peer.n_outputs_
    assert model.compute_feature_importances(False).sum() == pytest.approx(expected.sum(), 1e-8)


@pytest.mark.parametrize(("task", "criterion"), TASKS)
@pytest.mark.parametrize("n_rows", [2_000, 40_000])
@pytest.mark.parametrize("gaps_like", [-1, 1])
def test_large_nodes_with_gaps_have_scikit_learns_gains(task, criterion, n_rows, gaps_like):
    from sklearn import tree as theirs

    rng = np.random.default_rng(n_rows)
    X = rng.integers(0, 10**6, (n_rows, 4)).astype("f4") / 2**18 - 2
    is_gap = rng.random(X.shape) < 0.3
    y, _ = noisy_target(rng, np.where(is_gap, 2 * gaps_like, X), task)
    X[is_gap] = np.nan
    model = tree_for(criterion, max_depth=1).fit(X, y)
    peer = getattr(theirs, type(model).__name__)(criterion=criterion, max_depth=1)
    expected = peer.fit(X, y).tree_.compute_feature_importances(False) * peer.n_outputs_
    np.testing.assert_allclose(model.compute_feature_importances(False), expected, 1e-8)


@pytest.mark.parametrize(("task", "criterion"), TASKS)
@pytest.mark.parametrize("n_values", [3, 300])
def test_heavily_tied_columns_are_exact(task, criterion, n_values):
    rng = np.random.default_rng(n_values)
    X = rng.integers(0, n_values, (7_000, 4)) * (rng.random((7_000, 4)) < 0.3) / n_values
    y, outputs = noisy_target(rng, X, task)
    weights = rng.random(7_000)
    model = tree_for(criterion, max_depth=1).fit(X[:, :1], y, weights)
    check_tree(model, arrays_of(model)[0], X[:, :1], outputs, weights)


@pytest.mark.parametrize(("task", "criterion"), TASKS[2:])
@pytest.mark.parametrize("column", range(6))
def test_runs_of_one_class_along_a_single_column_are_exact(task, criterion, column):
    rng = np.random.default_rng([column, task])
    X = awkward_columns(rng, 400)
    y, outputs = noisy_target(rng, X, task)
    X, weights = X[:, [column]], random_weights(rng, 400)
    model = tree_for(criterion).fit(X[:60], y[:60], weights[:60])
    present = outputs[:60, outputs[:60].any(axis=0)]
    check_tree(model, arrays_of(model)[0], X[:60], present, weights[:60])
    # A sparse column's runs are never merged.
    merged, whole = (
        RandomForestClassifier(3, criterion=criterion, random_state=0).fit(table, y, weights)
        for table in (X, sparse.csc_array(X))
    )
    assert_same_trees(merged, whole, exactly=False)


@pytest.mark.parametrize("seed", range(3))
def test_a_rows_mass_is_its_bootstrap_count_times_its_weight(seed):
    rng = np.random.default_rng(seed)
    X = awkward_columns(rng, 60)
    y, outputs = noisy_target(rng, X, "regression")
    weights = rng.random(60)
    forest = RandomForestRegressor(2, random_state=seed).fit(X, y, weights)
    for tree, counts in zip(arrays_of(forest), bag_counts(forest), strict=True):
        assert counts.sum() == 60
        check_tree(forest, tree, X, outputs, counts * weights)


@pytest.mark.parametrize(("task", "criterion"), TASKS)
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("seed", range(2))
def test_categories_are_split_as_sets(task, criterion, splitter, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(0, 6, (90, 4))
    y, outputs = noisy_target(rng, rng.normal(size=6)[codes], task)
    frame = pd.DataFrame(np.array([*"abcde", None])[codes[:, :2]]).assign(x=rng.normal(size=90))
    weights = random_weights(rng, 90)
    model = tree_for(criterion, splitter=splitter, max_depth=3, random_state=seed)
    X = model.fit(frame, y, weights)._matrix(frame)
    # With more classes or outputs, only some of the sets are tried.
    is_best = splitter == "best" and task in ("regression", 2)
    check_tree(model, arrays_of(model)[0], X, outputs, weights, is_best)


@pytest.mark.parametrize(("task", "criterion"), TASKS)
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("seed", range(3))
def test_the_container_makes_no_difference(task, criterion, splitter, seed):
    rng = np.random.default_rng(seed)
    X = np.hstack([awkward_columns(rng, 500, gaps) for gaps in (False, True)]).astype("f4")
    X[rng.random(X.shape) < rng.choice([0, 0.7, 0.95], 12)] = 0
    y, _ = noisy_target(rng, X, task)

    def fit(table):
        limits = {"max_features": 4, "min_samples_leaf": 1 + seed, "random_state": seed}
        return tree_for(criterion, splitter=splitter, **limits).fit(table, y)

    model = fit(X)
    strided = np.repeat(X[::-1], 2, axis=1)[::-1, ::2]
    for table in (np.asfortranarray(X), strided, X.astype(">f8"), sparse.csc_array(X)):
        assert_same_trees(model, fit(table), exactly=False)
        np.testing.assert_array_equal(model.apply(table), model.apply(X))


@pytest.mark.parametrize(("task", "criterion"), TASKS)
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_weights_are_repeats_at_any_scale(task, criterion, splitter):
    rng = np.random.default_rng(0)
    X = awkward_columns(rng, 300)
    y, _ = noisy_target(rng, X, task)
    counts = rng.integers(0, 4, 300)
    model = tree_for(criterion, splitter=splitter, max_features=3, random_state=0)
    expected = model.fit(X.repeat(counts, 0), y.repeat(counts, 0)).compute_feature_importances(
        False
    )
    for scale in (1, 0.37, 1e-300, 1e300):
        found = model.fit(X, y, counts * scale).compute_feature_importances(False)
        np.testing.assert_allclose(found, expected, rtol=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_neighbouring_values_are_told_apart(dtype, splitter):
    limits = np.finfo(dtype)
    centres = np.array([-limits.max, -1, 0, limits.tiny, 1, 1e30, limits.max], dtype)
    with np.errstate(over="ignore"):
        near = [np.nextafter(centres, dtype(way)) for way in (-np.inf, np.inf)]
    X = np.concatenate([centres, *near, 1 + limits.eps * np.arange(2, 90, dtype=dtype)])[:, None]
    y = np.random.default_rng(0).normal(size=len(X))
    model = DecisionTreeRegressor(splitter=splitter, random_state=0).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize(("task", "criterion"), TASKS)
@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_vector_instructions_change_nothing(task, criterion, splitter, dtype):
    rng = np.random.default_rng(0)
    X = np.hstack([awkward_columns(rng, 3_000, gaps) for gaps in (False, True)]).astype(dtype)
    y, _ = noisy_target(rng, X, task)
    for weights in (None, rng.lognormal(size=len(X))):
        wide, plain = (tree_for(criterion, splitter=splitter, random_state=0) for _ in range(2))
        wide.fit(X, y, weights)
        try:
            _core.limit_vector_level(0)
            plain.fit(X, y, weights)
        finally:
            _core.limit_vector_level(2)
        assert_same_trees(wide, plain)


@pytest.mark.parametrize("seed", range(6))
def test_small_nodes_with_near_ties_and_light_rows_are_exact(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(32, 20))
    y = rng.integers(0, 2, (32, 1)) + rng.normal(size=(32, 1)) * 10.0 ** -(2 + seed)
    weights = np.where(rng.random(32) < 0.2, 10.0 ** -(seed % 3 * 1.5), 1)
    model = DecisionTreeRegressor(random_state=0).fit(X, y, weights)
    check_tree(model, arrays_of(model)[0], X, y, weights)
