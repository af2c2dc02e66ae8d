"""Rows that are sorted, in time order or grouped, in each method that depends on it."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import signal, sparse
from sklearn import config_context, ensemble
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    StratifiedKFold,
    cross_validate,
)

import featimp
from featimp import FeatureImportanceError, mean_decrease_accuracy, permutation_importance
from featimp.inputs.order import row_order
from featimp.inputs.table import as_table

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1500, 5))
Y = 2 * X[:, 0] + X[:, 1] + RNG.normal(size=1500)
SLOW = signal.lfilter([1], [1, -0.9], np.column_stack([X, Y]), axis=0)
SUBJECT = np.arange(1500) // 10
VISITS, OUTCOMES = X + X[SUBJECT], Y + 3 * RNG.normal(size=1500)[SUBJECT]
RIDGE = Ridge().fit(X, Y)


def verdict(X, y):
    order = row_order(as_table(X), y)
    return "alike" if order.is_alike else "sorted" if order.is_sorted else "none"


def sorted_by(X, *keys):
    rows = np.lexsort(keys[::-1])
    return X[rows], Y[rows]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ((X, Y), "none"),
        ((X[:25], Y[:25]), "none"),
        ((X > 2.3, Y > 5), "none"),
        (sorted_by(X, Y), "sorted"),
        (sorted_by(X, -X[:, 0]), "sorted"),
        (sorted_by(np.column_stack([X, X[:, 0] ** 2]), X[:, 0]), "sorted"),
        (sorted_by(np.column_stack([X, X[:, 2].round()]), X[:, 2].round(), X[:, 0]), "sorted"),
        (sorted_by(np.where(X > 1, np.nan, X), np.where(X > 1, np.nan, X)[:, 0]), "sorted"),
        ((X[Y.argsort()], np.where(np.sort(Y) > 0, "yes", "no")), "sorted"),
        ((SLOW[:, :5], SLOW[:, 5]), "alike"),
        ((sparse.csr_array(SLOW[:, :5]), Y), "alike"),
        ((np.column_stack([np.arange(1500), SLOW[:, :5]]), Y), "alike"),
        ((VISITS, OUTCOMES), "alike"),
        (
            (pl.DataFrame({"who": RNG.permutation(150)[SUBJECT].astype(str), "x": X[:, 0]}), Y),
            "alike",
        ),
        ((X, Y + 4 * np.tile(Y[:50], 30)), "alike"),
        ((pd.DataFrame(X).assign(day=pd.date_range("2020", periods=1500)), Y), "none"),
        ((pd.DataFrame({"x": X[:, 0], "lists": [[1]] * 1500}), Y), "none"),
    ],
)
def test_what_the_order_shows(table, expected):
    assert verdict(*table) == expected


def test_chance_alone_seldom_looks_like_order():
    rng = np.random.default_rng(1)
    for n_rows in rng.integers(20, 3000, 300):
        table = rng.normal(size=(n_rows, 12))
        table[:, :6] = table[:, :6] > [0, 1, 1.5, 2, 2.5, 3]
        assert verdict(table, table[:, rng.integers(12)]) == "none"


@pytest.mark.parametrize(
    ("table", "clusters", "words"),
    [
        (X, None, "look independent"),
        (SLOW[:, :5], None, "serial dependence"),
        (SLOW[:, :5], False, "declared independent"),
        (X, SUBJECT, "sampling of clusters"),
        (X, pd.DataFrame({"date": SUBJECT, "asset": list("abcdefghij") * 150}), "both ways"),
    ],
)
def test_the_result_says_what_applied(table, clusters, words):
    assert words in " ".join(
        repr(permutation_importance(RIDGE, table, Y, clusters=clusters)).split()
    )


def test_sorting_held_out_rows_changes_no_interval():
    shuffled, by_target = (
        permutation_importance(RIDGE, *table, n_repeats=50, random_state=0).uncertainty
        for table in [(X, Y), sorted_by(X, Y)]
    )
    np.testing.assert_allclose(shuffled.standard_error, by_target.standard_error, rtol=0.1)


@pytest.mark.parametrize("key", [Y, X[:, 0]])
def test_folds_of_a_sorted_table_agree_with_those_of_a_shuffled_one(key):
    forest = featimp.RandomForestRegressor(20, random_state=0)
    found, again, expected = (
        mean_decrease_accuracy(forest, *table, random_state=0).importances_mean
        for table in [sorted_by(X, key), sorted_by(X, key), (X, Y)]
    )
    np.testing.assert_array_equal(found, again)
    np.testing.assert_allclose(found, expected, atol=0.04)


def test_folds_in_time_order_are_contiguous():
    dated = pd.DataFrame(X[Y.argsort()], pd.date_range("2020", periods=1500))
    for table in [(SLOW[:, :5], SLOW[:, 5]), (dated, np.sort(Y))]:
        found, expected = (
            mean_decrease_accuracy(Ridge(), *table, cv=cv, random_state=0) for cv in (5, KFold(5))
        )
        np.testing.assert_array_equal(found.importances, expected.importances)


def test_a_purged_splitter_gives_the_time_order_of_shuffled_rows():
    times = RNG.permutation(1500)
    cv = featimp.PurgedKFold(start=times, end=times + 5)
    found = mean_decrease_accuracy(Ridge(), SLOW[times, :5], SLOW[times, 5], cv=cv)
    assert "serial" in found.uncertainty.description


def test_folds_that_tie_prove_nothing():
    def always_the_same(model, X, y):
        return float(np.array_equal(X[:, 0], y))

    options = {"cv": 2, "scoring": always_the_same, "relative": False}
    assert not mean_decrease_accuracy(Ridge(), X, X[:, 0], **options).p_values()[0] < 0.05


@pytest.mark.parametrize("library", [featimp, ensemble])
def test_out_of_bag_results_on_alike_rows_say_that_they_are_biased(library):
    forest = library.RandomForestRegressor(10, random_state=0).fit(VISITS, OUTCOMES)
    result = featimp.oob_permutation_importance(forest, VISITS, OUTCOMES)
    with pytest.raises(FeatureImportanceError, match="biased"):
        result.p_values()
    for found in (result, featimp.oob_impurity_importance(forest, VISITS, OUTCOMES)):
        texts = [text.get_text() for text in found.plot().texts]
        for shown in (
            repr(found),
            found._repr_html_(),
            " ".join(texts),
            repr(featimp.compare({"a": found})),
        ):
            assert "mostly upwards" in " ".join(shown.split())
    with pytest.raises(FeatureImportanceError, match="fitted with those groups"):
        featimp.oob_permutation_importance(forest, VISITS, OUTCOMES, clusters=SUBJECT)
    featimp.oob_permutation_importance(forest, VISITS, OUTCOMES, clusters=False).p_values()


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_a_forest_draws_whole_groups(criterion):
    y, weights = OUTCOMES > 0, (np.arange(1500) % 7 > 0) * 1.0
    forest = featimp.RandomForestClassifier(30, criterion=criterion, oob_score=True, random_state=0)
    forest = pickle.loads(pickle.dumps(forest.fit(VISITS, y, weights, groups=SUBJECT)))
    kept = weights > 0
    for tree, is_out in zip(forest.estimators_, forest._bags.out_of_bag(), strict=True):
        assert set(SUBJECT[kept][is_out > 0]).isdisjoint(SUBJECT[kept][is_out == 0])
        assert (tree.predict(VISITS[kept]) == y[kept])[is_out == 0].all()
    with pytest.warns(UserWarning, match="oob_score_ is too high"):
        leaky = featimp.RandomForestClassifier(30, oob_score=True).fit(VISITS, y)
    assert forest.oob_score_ < leaky.oob_score_
    for clusters in (None, SUBJECT):
        result = featimp.oob_permutation_importance(forest, VISITS, y, clusters=clusters)
        assert "clusters" in result.uncertainty.description and not result.notes
    with pytest.raises(FeatureImportanceError, match="fitted with those groups"):
        featimp.oob_permutation_importance(forest, VISITS, y, clusters=SUBJECT // 2)


def test_routed_groups_stay_with_the_splitter():
    with config_context(enable_metadata_routing=True):
        forest = featimp.RandomForestRegressor(2)
        found = cross_validate(
            forest, X, Y, cv=GroupKFold(2), params={"groups": SUBJECT}, return_estimator=True
        )
    assert found["estimator"][0]._bags.groups is None


def test_a_copy_with_many_levels_is_not_moved():
    level = RNG.integers(0, 40, 1500)
    frame = pd.DataFrame(
        {"name": [f"n{i}" for i in level], "twin": [f"t{i * 7 % 40}" for i in level]}
    )
    forest = featimp.RandomForestRegressor(5, max_features=1).fit(frame, np.sin(level))
    assert not permutation_importance(
        forest, frame, np.sin(level), conditional=True
    ).importances.any()


def test_dates_as_groups_stay_in_runs():
    rng, dates = np.random.default_rng(0), np.arange(200).repeat(5)
    noise, y = rng.normal(size=(2, 200)).cumsum(axis=1)[:, dates] + 0.1 * rng.normal(size=(2, 1000))
    X, rows = np.column_stack([noise, rng.normal(size=1000)]), rng.permutation(1000)
    model = featimp.RandomForestRegressor(10, random_state=0)
    found, expected = (
        featimp.mean_decrease_accuracy(model, X[rows], y[rows], random_state=0, **options)
        for options in ({"groups": dates[rows]}, {"cv": PredefinedSplit(dates[rows] // 40)})
    )
    np.testing.assert_array_equal(found.importances, expected.importances)


@pytest.mark.parametrize(
    ("y", "expected"), [(SLOW[:, 5] > 0, KFold(5)), (np.arange(1500) // 500, StratifiedKFold(5))]
)
def test_classes_in_time_order_are_stratified_only_if_a_fold_would_lack_one(y, expected):
    found, expected = (
        mean_decrease_accuracy(LogisticRegression(), SLOW[:, :5], y, cv=cv, random_state=0)
        for cv in (5, expected)
    )
    np.testing.assert_array_equal(found.importances, expected.importances)
