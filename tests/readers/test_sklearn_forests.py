import numpy as np
import pandas as pd
import pytest
from reader_checks import assert_faithful, at_thresholds, make_data, pick, read
from scipy import sparse
from sklearn import ensemble, tree

import featimp
from featimp.inputs.table import as_table
from featimp.models.parts import Unreadable
from featimp.readers.encoding import tree_input

FAMILIES = ["DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"]


@pytest.mark.parametrize("task", ["regression", "outputs", "binary", "multiclass"])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(2))
def test_random_settings_match_bit_for_bit(family, task, seed):
    rng = np.random.default_rng([seed, FAMILIES.index(family), len(task)])
    name = family + ("Regressor" if task in ("regression", "outputs") else "Classifier")
    settings = pick(rng, max_depth=[None, 3], max_leaf_nodes=[None, 9], ccp_alpha=[0, 0.003])
    model = (getattr(tree, name, None) or getattr(ensemble, name))(random_state=seed, **settings)
    if hasattr(model, "n_estimators"):
        model.set_params(n_estimators=6)
    X, y = make_data(seed, task, gaps=0.2 * seed)
    model.fit(X, y, sample_weight=rng.random(len(X)) if seed else None)
    assert_faithful(model, make_data(9, gaps=0.2)[0], tolerance=0)
    assert_faithful(model, sparse.csr_array(make_data(9, zeros=0.5)[0]), tolerance=0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_at_thresholds(dtype):
    X, y = make_data(0)
    model = ensemble.ExtraTreesRegressor(4, random_state=0).fit(X, y)
    assert_faithful(model, at_thresholds(model, X, dtype), tolerance=0)


@pytest.mark.parametrize("task", ["regression", "binary", "many"])
def test_bagging_with_some_columns_and_absent_classes(task):
    X, y = make_data(1, task, gaps=0.1)
    bag = ensemble.BaggingRegressor if task == "regression" else ensemble.BaggingClassifier
    model = bag(max_samples=12, max_features=3, bootstrap_features=True, random_state=0).fit(X, y)
    assert_faithful(model, X, tolerance=0)


def test_a_big_forest_is_read_on_threads_in_order(monkeypatch):
    monkeypatch.setattr("featimp.readers.sklearn_forests._NODES_PER_TASK", 500)
    X, y = make_data(0)
    assert_faithful(ensemble.RandomForestRegressor(9, random_state=0).fit(X, y), X, tolerance=0)


def test_float32_is_not_copied():
    X, y = make_data(0)
    X = np.asfortranarray(X, np.float32)
    assert np.shares_memory(read(ensemble.RandomForestRegressor(2).fit(X, y), X)[1], X)


def test_what_the_model_rejects_is_unreadable():
    X, y = make_data(0)
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = ensemble.RandomForestRegressor(2).fit(frame, y)
    for bad in (
        frame.assign(a=np.inf),
        frame.assign(a=1e300),
        frame.assign(a="x"),
        frame.iloc[:, ::-1],
    ):
        with pytest.raises(Unreadable, match="RandomForestRegressor makes of this X"):
            read(model, bad)


def test_a_cell_stored_twice_is_unreadable():
    twice = sparse.csr_matrix(([1.0, 2.0], [0, 0], [0, 2]), shape=(1, 5), dtype=np.float32)
    with pytest.raises(Unreadable, match="twice"):
        read(tree.DecisionTreeRegressor().fit(*make_data(0)), twice)


def test_what_falls_back():
    X, y = make_data(0, "outputs")
    with pytest.raises(Unreadable, match="several outputs"):
        read(tree.DecisionTreeClassifier().fit(X, y > 1), X)
    with pytest.raises(Unreadable, match="single class"):
        read(tree.DecisionTreeClassifier().fit(X, np.ones(len(X))), X)


@pytest.mark.parametrize(
    ("field", "value"),
    [("left_child", 10**6), ("right_child", 0), ("feature", 77), ("threshold", np.nan)],
)
def test_damaged_nodes_are_unreadable(field, value):
    X, y = make_data(0)
    model = tree.DecisionTreeRegressor().fit(X, y)
    model.tree_.__getstate__()["nodes"][field][0] = value
    with pytest.raises(Unreadable, match="damaged"):
        read(model, X)


@pytest.mark.skipif(
    not hasattr(ensemble.RandomForestRegressor(), "categorical_features"),
    reason="scikit-learn's forests split categories from 1.10",
)
def test_sets_of_categories_are_read_and_hashed_ones_refused():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random(600), rng.integers(40, size=600)])
    y = X[:, 0] + X[:, 1] % 3
    X[::9, 1] = np.nan
    settings = {
        "n_estimators": 5,
        "bootstrap": True,
        "categorical_features": [1],
        "random_state": 0,
    }
    forest = ensemble.RandomForestRegressor(**settings).fit(X, y)
    assert_faithful(forest, np.vstack([X, [0.5, 77]]), tolerance=0)
    assert featimp.permutation_importance(forest, X, y).engine == "compiled"
    assert featimp.oob_impurity_importance(forest, X, y).importances_mean[1] > 0.5
    assert featimp.oob_permutation_importance(forest, X, y).importances_mean[1] > 1

    bag = ensemble.BaggingRegressor(tree.DecisionTreeRegressor(categorical_features=[1])).fit(X, y)
    assert featimp.permutation_importance(bag, X, y).engine == "predict"
    extra = ensemble.ExtraTreesRegressor(**settings).fit(X, y)
    assert featimp.permutation_importance(extra, X, y).engine == "predict"
    with pytest.raises(featimp.FeatureImportanceError, match="by a hash"):
        featimp.oob_impurity_importance(extra, X, y)


@pytest.mark.parametrize("dtypes", ["f2 f4", "f8 i8", "i8 u8", "i8 i8", "? f4", "u1 ?"])
@pytest.mark.parametrize("large", [3, 2**53 + 2**29 + 1])  # which two roundings take downwards
def test_frames_become_the_numbers_that_the_forest_makes(dtypes, large):
    X = pd.DataFrame({"a": [0, 1, 1], "b": [1, 0, large]})
    X = X.astype(dict(zip(X, dtypes.split(), strict=True)))
    model = ensemble.RandomForestRegressor(1).fit(X, [0, 1, 2])
    np.testing.assert_array_equal(
        tree_input(model, as_table(X)), model._validate_X_predict(X), strict=True
    )
    with pytest.raises(ValueError, match="feature names"):
        tree_input(model, as_table(X[["b", "a"]]))
