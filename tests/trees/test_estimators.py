"""The six estimators: scikit-learn's contract, and each parameter."""

import numpy as np
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import tree as theirs
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.utils.estimator_checks import check_estimator
from tree_reference import (
    ESTIMATORS,
    arrays_of,
    assert_same_trees,
    awkward_columns,
    bag_counts,
    nodes_with_rows,
    signal_table,
    small_model,
)

from featimp import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    FeatureImportanceError,
    RandomForestClassifier,
    RandomForestRegressor,
)
from featimp.inputs.table import as_table
from featimp.trees.refits import SharedRanks

OWN_WORDING = dict.fromkeys(
    ["check_estimators_empty_data_messages", "check_fit2d_predict1d", "check_requires_y_none"],
    "the ValueError is raised, but the check wants scikit-learn's own words",
)
BOOTSTRAP = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")],
    "a bootstrap draws repeated rows one by one, and a weighted row as a whole",
)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_scikit_learns_checks(name):
    expected = OWN_WORDING | (BOOTSTRAP if name.startswith("RandomForest") else {})
    check_estimator(small_model(name), expected_failed_checks=expected, on_skip=None)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_threads_change_nothing(name):
    X, y = signal_table(12_000, 10)
    one, two = (small_model(name, n_jobs=n_jobs).fit(X, y.round()) for n_jobs in (1, 2))
    assert_same_trees(one, two)
    assert_array_equal(one._average(X), two._average(X))
    assert_array_equal(one.apply(X), two.apply(X))


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("gaps", [False, True])
def test_predictions_are_the_mean_of_the_leaves(name, gaps):
    rng = np.random.default_rng(0)
    X, new = awkward_columns(rng, 300, gaps), awkward_columns(rng, 203, gaps)
    model = small_model(name).fit(X, rng.integers(0, 3, 300))
    trees = arrays_of(model)
    leaves = np.empty((len(trees), len(new)), int)
    for tree, reached in zip(trees, leaves, strict=True):
        for node, rows, _ in nodes_with_rows(tree, new):
            reached[rows] = node
    means = np.mean([tree["values"][at] for tree, at in zip(trees, leaves, strict=True)], axis=0)
    for table in (new, np.asfortranarray(new), sparse.csr_array(new), new.tolist()):
        assert_array_equal(model.apply(table), leaves.T.squeeze())
        assert_allclose(getattr(model, "predict_proba", model.predict)(table), means.squeeze())


@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 3},
        {"min_samples_split": 40},
        {"min_samples_split": 0.1},
        {"min_samples_leaf": 9},
        {"min_samples_leaf": 0.05},
        {"min_weight_fraction_leaf": 0.06},
        {"min_impurity_decrease": 0.02},
    ],
    ids=str,
)
def test_limits_give_scikit_learns_tree(limits):
    X, y = signal_table(300)
    weights = np.random.default_rng(0).uniform(0.5, 2, 300)
    ours = DecisionTreeRegressor(**limits).fit(X, y, weights)
    peer = theirs.DecisionTreeRegressor(**limits).fit(X, y, weights)
    assert (ours.get_n_leaves(), ours.get_depth()) == (peer.get_n_leaves(), peer.get_depth())
    assert_allclose(ours.predict(X), peer.predict(X))


@pytest.mark.parametrize("gaps", [False, True])
def test_a_small_forest_reads_a_wide_table_as_any_other(gaps):
    X, y = signal_table(40, 2_000)
    if gaps:
        X[::3] = np.nan
    forest = RandomForestRegressor(3, random_state=0).fit(X, y)
    assert_array_equal(forest.predict(X), forest.predict(sparse.csr_array(X)))


def test_constant_columns_do_not_use_up_max_features():
    X = np.c_[np.ones((50, 20)), np.arange(50)]
    for splitter in ("best", "random"):
        tree = DecisionTreeRegressor(splitter=splitter, max_features=1).fit(X, X[:, -1])
        assert tree.get_n_leaves() == 50


@pytest.mark.parametrize("name", ESTIMATORS)
def test_rows_of_weight_zero_have_no_effect(name):
    X, y = signal_table()
    kept = np.arange(200) % 3 > 0
    y = y > 0 if "Classifier" in name else y
    assert_same_trees(small_model(name).fit(X, y, kept), small_model(name).fit(X[kept], y[kept]))


@pytest.mark.parametrize("labels", [["no", "yes"], [1, 2], [-1, 1], [False, True], range(26)])
def test_labels_come_back_as_given(labels):
    y = np.array(labels)[np.arange(104) % len(labels)]
    X, _ = signal_table(104)
    tree = DecisionTreeClassifier().fit(X, y)
    assert_array_equal(tree.classes_, np.array(labels), strict=True)
    assert_array_equal(tree.predict(X), y, strict=True)


@pytest.mark.parametrize("name", ESTIMATORS[::2])
def test_class_weight_multiplies_sample_weight(name):
    X, y = signal_table()
    y, weights = np.digitize(y, [1, 3]), np.random.default_rng(0).integers(1, 4, 200)
    for class_weight, by_class in [
        ({0: 0.5, 2: 4}, np.array([0.5, 1, 4])),
        ("balanced", weights.sum() / 3 / np.bincount(y, weights)),
    ]:
        found = small_model(name, class_weight=class_weight).fit(X, y, weights)
        assert_same_trees(found, small_model(name).fit(X, y, weights * by_class[y]), False)


def test_balanced_subsample_evens_out_each_bootstrap_sample():
    X, y = signal_table()
    forest = RandomForestClassifier(5, class_weight="balanced_subsample", random_state=0)
    for tree in arrays_of(forest.fit(X, np.digitize(y, [1, 3]))):
        assert_allclose(tree["values"][0], 1 / 3)
        assert tree["root_mass"] == pytest.approx(200)


@pytest.mark.parametrize(("max_samples", "drawn"), [(30, 30), (0.25, 50), (1e-9, 1), (2.0, 400)])
def test_max_samples_is_the_size_of_each_sample(max_samples, drawn):
    X, y = signal_table()
    forest = RandomForestRegressor(3, max_samples=max_samples, random_state=0).fit(X, y)
    for tree, counts in zip(arrays_of(forest), bag_counts(forest), strict=True):
        assert tree["root_mass"] == counts.sum() == drawn
        assert tree["values"][0, 0] == pytest.approx(np.average(y, weights=counts))


def test_oob_score_uses_the_trees_that_left_each_row_out():
    X, y = signal_table()

    def by_loop(forest, method):
        each = np.array([getattr(tree, method)(X).T for tree in forest.estimators_])
        votes = bag_counts(forest) == 0
        return (np.einsum("t...r,tr->...r", each, votes) / votes.sum(axis=0)).T

    forest = RandomForestRegressor(30, oob_score=True, random_state=0).fit(X, y)
    expected = by_loop(forest, "predict")
    assert_allclose(forest.oob_prediction_, expected)
    assert forest.oob_score_ == pytest.approx(r2_score(y, expected))
    forest.set_params(oob_score=mean_absolute_error).fit(X, y)
    assert forest.oob_score_ == pytest.approx(mean_absolute_error(y, expected))
    assert not hasattr(forest.set_params(oob_score=False).fit(X, y), "oob_score_")

    forest = RandomForestClassifier(30, oob_score=True, random_state=0).fit(X, y > 0)
    expected = by_loop(forest, "predict_proba")
    assert_allclose(forest.oob_decision_function_, expected)
    assert forest.oob_score_ == np.mean(expected.argmax(axis=1) == (y > 0))


def test_rows_that_every_tree_drew_are_left_out_of_oob_score():
    with pytest.warns(UserWarning, match="use more trees"):
        forest = RandomForestRegressor(2, oob_score=True, random_state=0).fit(*signal_table())
    assert_array_equal(np.isnan(forest.oob_prediction_), bag_counts(forest).all(axis=0))
    assert np.isfinite(forest.oob_score_)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_shared_ranks_give_the_trees_of_a_separate_fit(name):
    rng = np.random.default_rng(0)
    X, y = awkward_columns(rng, 900), rng.integers(0, 3, 900)
    rows, columns = rng.permutation(900)[:600], np.array([3, 0, 4])
    model = small_model(name)
    SharedRanks(model, as_table(X)).fit(model, y, None, rows, columns)
    assert_same_trees(model, small_model(name).fit(X[rows][:, columns], y[rows]))


@pytest.mark.parametrize(
    "wrong",
    [
        {"n_estimators": 0},
        {"criterion": "squared_error"},
        {"max_depth": -1},
        {"min_samples_split": 1},
        {"min_samples_leaf": 1.5},
        {"min_weight_fraction_leaf": 0.6},
        {"min_impurity_decrease": np.nan},
        {"max_features": "all"},
        {"max_samples": 0},
        {"max_samples": 0.5, "bootstrap": False},
        {"oob_score": True, "bootstrap": False},
        {"class_weight": "even"},
        {"class_weight": {False: -1}},
        {"n_jobs": 0},
    ],
    ids=str,
)
def test_a_wrong_parameter_is_named_and_leaves_the_model_as_it_was(wrong):
    X, y = signal_table()
    forest = RandomForestClassifier(2).fit(X, y > 0)
    trees = forest._forest
    with pytest.raises(FeatureImportanceError, match=next(iter(wrong))):
        forest.set_params(**wrong).fit(X, y > 0)
    assert forest._forest is trees


def test_the_least_decrease_is_per_output_as_in_scikit_learn():
    X = np.random.default_rng(0).random((400, 3), np.float32)
    ours, theirs = (
        kind(min_impurity_decrease=0.002).fit(X, X**2)
        for kind in (DecisionTreeRegressor, sklearn.tree.DecisionTreeRegressor)
    )
    assert_allclose(ours.predict(X), theirs.predict(X))
