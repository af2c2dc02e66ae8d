"""MDI and its debiased form, against known answers and plain loops."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn import ensemble
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from tree_reference import arrays_of, bag_counts, nodes_with_rows, signal_table

import featimp
from featimp import (
    DecisionTreeRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    FeatureImportanceError,
    RandomForestClassifier,
    RandomForestRegressor,
    mean_decrease_impurity,
    oob_impurity_importance,
)

FORESTS = [RandomForestRegressor, ExtraTreesRegressor]
STEPS = np.arange(4.0)[:, None]


def test_one_split():
    tree = DecisionTreeRegressor(max_depth=1).fit(STEPS, [1, 2, 5, 6])
    assert tree.compute_feature_importances(normalize=False) == [4]
    assert tree.feature_importances_ == [1]


def test_a_large_mean_costs_no_precision():
    tree = DecisionTreeRegressor(max_depth=1).fit(STEPS, np.array([1, 2, 10, 11]) + 1e10)
    assert arrays_of(tree)[0]["gain"][0] == 81


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_full_tree_accounts_for_all_the_variance(splitter, is_weighted):
    X, y = signal_table()
    weights = np.random.default_rng(0).lognormal(size=len(y)) if is_weighted else None
    tree = DecisionTreeRegressor(splitter=splitter, random_state=0).fit(X, y, weights)
    variance = np.cov(y, aweights=weights, ddof=0)
    assert tree.compute_feature_importances(False).sum() == pytest.approx(variance, rel=1e-12)


@pytest.mark.parametrize("kind", FORESTS)
def test_a_forest_averages_its_trees(kind):
    X, y = signal_table()
    X[:, 3] = 7
    forest = kind(8, max_features=2, random_state=0).fit(X, y)
    trees = arrays_of(forest)
    sums = np.array([np.bincount(t["feature"] + 1, t["gain"], 5)[1:] for t in trees])
    shares = sums / sums.sum(axis=1, keepdims=True)
    assert_allclose(forest.feature_importances_, shares.mean(axis=0))
    assert_allclose(mean_decrease_impurity(forest).importances, shares.T)
    assert_allclose(forest.compute_feature_importances(False), sums.mean(axis=0) / len(y))
    assert forest.feature_importances_.argmax() == 0
    assert forest.feature_importances_[3] == 0


@pytest.mark.parametrize("kind", FORESTS)
def test_the_scale_of_weights_changes_nothing(kind):
    X, y = signal_table()
    weights = np.random.default_rng(0).random(len(y))
    first, second = (kind(5, random_state=0).fit(X, y, weights * scale) for scale in (1, 1e3))
    assert_allclose(*(model.compute_feature_importances(False) for model in (first, second)))


@pytest.mark.parametrize("kind", [DecisionTreeRegressor, *FORESTS])
def test_no_gain_is_all_zeros(kind):
    X, y = signal_table()
    for model in (kind().fit(X, np.full(len(y), 0.1)), kind(max_depth=0).fit(X, y)):
        assert_array_equal(model.feature_importances_, np.zeros(4))
        assert_array_equal(model.compute_feature_importances(False), np.zeros(4))
        assert not mean_decrease_impurity(model, skip_zeros=True).importances.any()


def test_out_is_filled_and_returned():
    with pytest.raises(NotFittedError):
        RandomForestRegressor().compute_feature_importances()
    forest, out = RandomForestRegressor(3).fit(*signal_table()), np.full(8, np.nan)[::2]
    assert forest.compute_feature_importances(out=out) is out
    assert_array_equal(out, forest.feature_importances_)
    for wrong in (np.zeros(3), np.zeros(4, "f4"), np.zeros((4, 1)), np.broadcast_to(0.0, 4), [0]):
        with pytest.raises(FeatureImportanceError, match="out must"):
            forest.compute_feature_importances(out=wrong)


def test_skip_zeros_leaves_out_the_trees_without_the_feature():
    X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    trees = [
        DecisionTreeRegressor().fit(X, y)._forest.trees[0] for y in ([0, 0, 1, 1], [0, 1, 1, 2])
    ]
    forest = RandomForestRegressor(2).fit(X, [0, 1, 2, 3])
    forest._hold(trees, 1)
    assert_allclose(mean_decrease_impurity(forest).importances_mean, [0.75, 0.25])
    assert_allclose(mean_decrease_impurity(forest, skip_zeros=True).importances_mean, [0.6, 0.4])
    together = mean_decrease_impurity(forest, skip_zeros=True, features={"both": [0, 1]})
    assert_allclose(together.importances, [[1, 1]])
    second = mean_decrease_impurity(forest, skip_zeros=True, features=["x1"])
    assert_allclose(second.importances_mean, [0.4])


def test_seven_segment_digits():
    digits = "1110111 0010010 1011101 1011011 0111010 1101011 1101111 1010010 1111111 1111011"
    X = [[int(segment) for segment in digit] for digit in digits.split()]
    forest = ExtraTreesClassifier(10_000, criterion="entropy", max_features=1, random_state=0)
    found = forest.fit(X, range(10)).compute_feature_importances(False)
    assert_allclose(found, [0.4127, 0.5815, 0.5312, 0.5421, 0.6566, 0.2258, 0.3720], atol=0.01)
    assert found.sum() == pytest.approx(np.log2(10))


@pytest.mark.parametrize("kind", [*FORESTS, RandomForestClassifier, ExtraTreesClassifier])
def test_extreme_weights_and_many_gaps(kind):
    rng = np.random.default_rng(0)
    X, y = signal_table(500)
    X[rng.random(X.shape) < 0.4] = np.nan
    forest = kind(10, random_state=0).fit(X, y.round(), 10 ** rng.uniform(-18, 0, 500))
    assert (mean_decrease_impurity(forest).importances >= 0).all()
    assert forest.feature_importances_.sum() == pytest.approx(1)
    assert np.isfinite(forest.predict(X)).all()


def test_trees_without_a_split_leave_the_total_at_one():
    forest = RandomForestClassifier(20, random_state=0).fit(STEPS, [0, 0, 0, 1])
    assert min(tree.get_n_leaves() for tree in forest.estimators_) == 1
    assert forest.feature_importances_ == pytest.approx([1])
    assert mean_decrease_impurity(forest).importances_mean == pytest.approx([1])


@pytest.mark.parametrize("kind", FORESTS)
def test_identical_columns_share_equally(kind):
    X, y = signal_table()
    found = kind(600, random_state=0).fit(X[:, [0, 1, 0]], y).feature_importances_
    assert found[0] == pytest.approx(found[2], abs=0.06)


@pytest.mark.parametrize("kind", FORESTS)
def test_missingness_alone_can_rank_first(kind):
    X, y = signal_table()
    X[::2, 2] = np.nan
    forest = kind(10, random_state=0).fit(X, np.isnan(X[:, 2]) + y / 20)
    assert forest.feature_importances_[2] > 0.9


@pytest.mark.parametrize("kind", FORESTS)
def test_a_feature_that_matters_only_without_weight_gets_about_zero(kind):
    X, _ = signal_table(400)
    counts = np.arange(400) % 2
    forest = kind(10, random_state=0).fit(X, np.where(counts, X[:, 0], 9 * X[:, 1]), counts)
    assert forest.feature_importances_[1] < 0.01


def test_scikit_learns_forests_keep_their_own_values():
    X, y = signal_table()
    forest = ensemble.ExtraTreesRegressor(5).fit(pd.DataFrame(X, columns=[*"abcd"]), y)
    result = mean_decrease_impurity(forest)
    assert result.feature_names == [*"abcd"]
    assert_allclose(result.importances_mean, forest.feature_importances_)
    with pytest.raises(FeatureImportanceError, match="Ridge isn't made of trees"):
        mean_decrease_impurity(Ridge().fit(X, y))


def trees_and_bags(forest, n_rows):
    if isinstance(forest, RandomForestClassifier | RandomForestRegressor):
        return zip(arrays_of(forest), bag_counts(forest), strict=True)
    trees = (
        {
            "feature": tree.feature,
            "threshold": tree.threshold,
            "left": tree.children_left,
            "right": tree.children_right,
            "values": tree.value.reshape(tree.node_count, -1),
            "missing_left": tree.missing_go_to_left,
            "category_start": None,
        }
        for tree in (member.tree_ for member in forest.estimators_)
    )
    bags = (np.bincount(rows, minlength=n_rows) for rows in forest.estimators_samples_)
    return zip(trees, bags, strict=True)


@pytest.mark.parametrize("library", [featimp, ensemble])
@pytest.mark.parametrize("task", ["one output", "two outputs", "classes"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_debiased_mdi_equals_a_loop_over_out_of_bag_rows(library, task, container):
    X, y = signal_table(120)
    if container is np.asarray:
        X[::7, 1] = np.nan
    weights = np.random.default_rng(0).uniform(0.5, 2, 120)
    y = {"one output": y, "two outputs": np.c_[y, y**2], "classes": np.digitize(y, [-1, 1])}[task]
    kind = library.RandomForestClassifier if task == "classes" else library.RandomForestRegressor
    forest = kind(4, random_state=0).fit(container(X), y, weights)
    outputs = np.eye(3)[y] if task == "classes" else y.reshape(120, -1)
    centred = outputs - np.average(outputs, axis=0, weights=weights)
    expected = np.zeros((4, 4))
    for index, (tree, counts) in enumerate(trees_and_bags(forest, 120)):
        share = weights * (counts == 0) / (weights @ (counts == 0))
        for node, rows, left in nodes_with_rows(tree, X):
            if left is not None:
                children = np.where(left, tree["left"][node], tree["right"][node])
                change = tree["values"][children] - tree["values"][node]
                credit = share[rows] @ (change * centred[rows]).sum(axis=1)
                expected[tree["feature"][node], index] += credit
    one, two = (
        oob_impurity_importance(forest, container(X), y, sample_weight=weights, n_jobs=n_jobs)
        for n_jobs in (1, 2)
    )
    assert_allclose(one.importances, expected, atol=1e-12)
    assert_array_equal(one.importances, two.importances)


@pytest.mark.parametrize("library", [featimp, ensemble])
def test_debiased_mdi_needs_the_training_data_and_a_bootstrap(library):
    X, y = signal_table()
    forest = library.RandomForestRegressor(4, random_state=0).fit(X, y)
    for other in [(X[::-1], y[::-1]), (X, -y), (X[:, ::-1], y), (X[1:], y[1:])]:
        with pytest.raises(FeatureImportanceError, match="train"):
            oob_impurity_importance(forest, *other)
    with pytest.raises(FeatureImportanceError, match="bootstrap=True"):
        oob_impurity_importance(library.ExtraTreesRegressor(2).fit(X, y), X, y)


@pytest.mark.parametrize("n_runs", [20, pytest.param(100, marks=pytest.mark.slow)])
def test_debiased_mdi_finds_relevant_columns_with_few_values(n_runs):
    """The design of Li et al. 2019."""
    rng, steps, areas = np.random.default_rng(0), np.arange(1, 51), []
    for run in range(n_runs):
        X = rng.integers(0, steps + 1, (1_000, 50)) / steps
        is_relevant = np.isin(np.arange(50), rng.choice(10, 5, replace=False))
        y = rng.random(1_000) < special.expit(2 * X[:, is_relevant].mean(axis=1))
        forest = RandomForestClassifier(max_features=10, random_state=run).fit(X, y)
        found = forest.feature_importances_, oob_impurity_importance(forest, X, y).importances_mean
        areas.append([roc_auc_score(is_relevant, values) for values in found])
    plain, debiased = np.mean(areas, axis=0)
    assert plain < 0.2
    assert debiased >= 0.7
