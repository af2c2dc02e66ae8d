import json
import pickle
import tracemalloc
from functools import partial

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import shap
import xgboost
from reader_checks import make_data, make_frame
from scipy import sparse
from sklearn import ensemble, linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from subsets import by_cover, enumerated, mean_over

import featimp
from featimp import FeatureImportanceError, _core, shap_values
from featimp.shapley import trees

LIGHTGBM = {"n_estimators": 8, "min_child_samples": 3, "verbose": -1, "n_jobs": 1}
CATBOOST = {"depth": 4, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
SINGLES = [[column] for column in range(5)]


def assert_adds_up(found, output, tolerance=1e-11):
    total = found.base_values + found.values.sum(axis=1)
    np.testing.assert_allclose(total, output, rtol=0, atol=tolerance)


def one_hot(model):
    columns = make_column_transformer(
        (OneHotEncoder(sparse_output=False, handle_unknown="ignore"), ["colour", "shop"]),
        remainder=SimpleImputer(),
    )
    return make_pipeline(columns, model)


def test_by_cover_equals_enumeration_with_groups():
    X, y = make_data(0)
    forest = ensemble.RandomForestRegressor(3, max_depth=7, random_state=0).fit(X, y)
    found = shap_values(forest, X[:70], features={"a": [0, 2], "b": 1, "c": [3, 4]})
    expected = enumerated(by_cover(forest, X[:70], [0, 1, 0, 2, 2]), 3)
    np.testing.assert_allclose(found.values, expected, atol=1e-13)
    assert found.stderr is None


def test_a_columns_one_hot_outputs_are_one_player():
    frame, y = make_frame(0)
    model = one_hot(ensemble.RandomForestRegressor(3, max_depth=6, random_state=0)).fit(frame, y)
    encoded = model[0].transform(frame[:20])
    owners = [1] * 5 + [3] * 41 + [0, 2]
    found = shap_values(model, frame[:20].iloc[:, ::-1]).values[:, ::-1]
    np.testing.assert_allclose(
        found, enumerated(by_cover(model[1], encoded, owners), 4), atol=1e-13
    )
    summed = shap_values(model[1], encoded).values @ np.eye(4)[owners]
    assert np.abs(summed - found).max() > 1e-4


@pytest.mark.parametrize(
    ("task", "model", "output", "unit"),
    [
        ("outputs", featimp.ExtraTreesRegressor(3), "predict", "prediction"),
        ("binary", ensemble.RandomForestClassifier(3), "predict_proba", "probability"),
        ("multiclass", featimp.RandomForestClassifier(3), "predict_proba", "probability"),
        ("binary", lightgbm.LGBMClassifier(**LIGHTGBM), "decision_function", "log-odds"),
        (
            "multiclass",
            ensemble.HistGradientBoostingClassifier(max_iter=3),
            "decision_function",
            "log-odds",
        ),
        ("multiclass", one_hot(linear_model.LogisticRegression()), "decision_function", "log-odds"),
        (
            "binary",
            one_hot(ensemble.AdaBoostClassifier(n_estimators=5)),
            "decision_function",
            "decision score",
        ),
        (
            "regression",
            ensemble.StackingRegressor(
                [("a", one_hot(linear_model.Ridge())), ("b", lightgbm.LGBMRegressor(**LIGHTGBM))],
                cv=2,
            ),
            "predict",
            "prediction",
        ),
        (
            "regression",
            TransformedTargetRegressor(
                one_hot(DecisionTreeRegressor()), transformer=StandardScaler()
            ),
            "predict",
            "prediction",
        ),
    ],
)
def test_against_a_background_equals_enumeration(task, model, output, unit):
    frame, y = make_frame(1, task)
    if type(model).__module__.startswith("sklearn.ensemble._forest"):
        frame = frame.apply(lambda column: pd.factorize(column)[0])
    rows, background, groups = frame[:9], frame[100:170], [[0, 2], [1], [3]]
    output = getattr(model.fit(frame, y), output)
    found = shap_values(model, rows, background=background, features=dict(enumerate(groups)))
    expected = enumerated(mean_over(output, rows, background, groups), 3)
    np.testing.assert_allclose(found.values, expected, atol=1e-11)
    assert_adds_up(found, output(rows))
    assert (found.unit, found.stderr) == (unit, None)


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_each_librarys_own_contributions(task):
    frame, y = make_frame(0, task)
    kind = "Regressor" if task == "regression" else "Classifier"

    def assert_equal(model, X, own, tolerance):
        found, own = shap_values(model, X), own.reshape(len(X), -1, 5).transpose(0, 2, 1).squeeze()
        np.testing.assert_allclose(found.values, own[:, :-1], atol=tolerance)
        np.testing.assert_allclose(found.base_values, own[:, -1], atol=tolerance)

    model = getattr(lightgbm, f"LGBM{kind}")(**LIGHTGBM).fit(frame, y)
    assert_equal(model, frame, model.predict(frame, pred_contrib=True), 1e-12)
    assert_equal(model.booster_, frame, model.predict(frame, pred_contrib=True), 1e-12)
    model = getattr(xgboost, f"XGB{kind}")(n_estimators=5, enable_categorical=True, n_jobs=1)
    matrix = xgboost.DMatrix(frame, enable_categorical=True)
    own = model.fit(frame, y).get_booster().predict(matrix, pred_contribs=True)
    assert_equal(model, frame, own, 1e-5)
    text = frame.assign(colour=frame.colour.cat.codes, shop=frame.shop.cat.codes)
    for categories in (None, ["colour", "shop"]):
        settings = CATBOOST | {"cat_features": categories, "iterations": 200 if categories else 9}
        model = getattr(catboost, f"CatBoost{kind}")(**settings).fit(text, y)
        pool = catboost.Pool(text, cat_features=categories)
        assert_equal(model, text, model.get_feature_importance(pool, type="ShapValues"), 1e-9)


@pytest.mark.parametrize(
    ("task", "model"),
    [
        ("binary", ensemble.RandomForestClassifier(5)),
        ("many", ensemble.ExtraTreesClassifier(5)),
        ("regression", ensemble.GradientBoostingRegressor(n_estimators=9)),
    ],
)
def test_the_shap_package_agrees(task, model):
    X, y = make_data(2, task)
    X = X.astype(np.float32)[:, [0, 2, 3]]  # no ties, since shap rounds thresholds
    model.set_params(random_state=0).fit(X, y)
    for background, tolerance in ((None, 1e-12), (X[:50], 1e-6)):
        ours = shap_values(model, X, background=background)
        theirs = shap.TreeExplainer(model, background)(X, check_additivity=False)
        assert (ours.values.shape, ours.values.dtype) == (theirs.values.shape, theirs.values.dtype)
        np.testing.assert_allclose(ours.values, theirs.values, atol=tolerance)
        np.testing.assert_allclose(ours.base_values, theirs.base_values, atol=tolerance)


def test_a_tree_100_levels_deep():
    X = np.vstack([np.eye(100), np.zeros(100)])
    y = np.append(np.random.default_rng(0).normal(size=100), 0)
    model = DecisionTreeRegressor().fit(X, y)
    assert model.get_depth() == 100
    rows = np.vstack([X, np.random.default_rng(0).random((30, 100)) < 0.3])
    for background in (None, rows[::3]):
        assert_adds_up(shap_values(model, rows, background=background), model.predict(rows), 1e-13)
    # With one background row, only the columns in which the two differ can be players.
    row, other = np.zeros((2, 1, 100))
    row[0, model.tree_.feature[[40, 90]]], other[0, model.tree_.feature[[5, 70, 99]]] = 1, 1
    differing = np.flatnonzero(row != other)
    expected = enumerated(mean_over(model.predict, row, other, differing[:, None]), len(differing))
    found = shap_values(model, row, background=other).values
    np.testing.assert_allclose(found[:, differing], expected, atol=1e-14)
    assert not np.delete(found, differing).any()


@pytest.mark.parametrize("background", [None, slice(90)])
def test_no_value_depends_on_threads_vectors_or_the_other_rows(background, monkeypatch):
    X, y = make_data(0, "multiclass", gaps=0.1, n_rows=600)
    model = featimp.RandomForestClassifier(9, random_state=0).fit(X, y)
    background = background and X[background]
    expected = shap_values(model, X, background=background, n_jobs=1).values
    try:
        for level in range(3):
            _core.limit_vector_level(level)
            found = shap_values(model, X, background=background, n_jobs=level + 2).values
            np.testing.assert_array_equal(found, expected)
    finally:
        _core.limit_vector_level(9)
    explainer = pickle.loads(pickle.dumps(featimp.Explainer(model, background)))
    for rows in (slice(7, 8), slice(3), slice(60, 126)):
        np.testing.assert_array_equal(explainer(X[rows]).values, expected[rows])
    monkeypatch.setattr("featimp.methods.explainer.BLOCK_ROWS", 100)
    monkeypatch.setattr(trees, "RUN_MASKS", 2000)
    monkeypatch.setattr(trees, "KEPT_BYTES", 10**5)
    np.testing.assert_allclose(
        shap_values(model, X, background=background).values, expected, atol=1e-14
    )


@pytest.mark.parametrize("model", [xgboost.XGBRegressor(n_estimators=4), linear_model.Ridge()])
def test_sparse_rows(model):
    X, y = make_data(0, zeros=0.5)
    X = sparse.csr_array(X)
    found = shap_values(model.fit(X, y), X[:6], background=X[50:70].toarray())
    expected = enumerated(mean_over(model.predict, X[:6], X[50:70], SINGLES), 5)
    np.testing.assert_allclose(found.values, expected, atol=1e-6)


def test_a_linear_model_of_a_logarithm():
    X, y = make_data(0)
    model = linear_model.PoissonRegressor().fit(X, y)
    found = shap_values(model, X, features=[3, 0])
    terms = (X - X.mean(axis=0)) * model.coef_
    expected = np.column_stack([terms[:, 3], terms[:, 0], terms[:, [1, 2, 4]].sum(axis=1)])
    np.testing.assert_allclose(found.values, expected, atol=1e-14)
    assert (found.unit, found.feature_names) == ("log of the target", ["x3", "x0", "other columns"])
    assert_adds_up(found, np.log(model.predict(X)))
    for call in (partial(shap_values, model), featimp.Explainer(model)):
        with pytest.raises(FeatureImportanceError, match="background must be given"):
            call(X[:1])


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, partial(pl.DataFrame, orient="row")])
@pytest.mark.filterwarnings("error")
def test_other_models_are_sampled_with_honest_errors(convert):
    X, y = make_data(0)
    rows, background = convert(X[:25]), convert(X[100:120])
    model = make_pipeline(PCA(4), SVR()).fit(convert(X), y)
    expected = enumerated(mean_over(model.predict, rows, background, SINGLES), 5)
    found = shap_values(model, rows, background=X[100:120], random_state=0)
    assert_adds_up(found, model.predict(rows))
    assert found.engine == "predict"
    assert 0.6 < np.sqrt(np.mean((found.values - expected) ** 2) / np.mean(found.stderr**2)) < 1.6


def test_a_calibrated_model_is_sampled_alike_on_both_engines():
    X, y = make_data(0, "binary")
    members = [("a", lightgbm.LGBMClassifier(**LIGHTGBM)), ("b", linear_model.LogisticRegression())]
    model = CalibratedClassifierCV(ensemble.VotingClassifier(members, voting="soft"), cv=2).fit(
        X, y
    )
    compiled, called = (
        shap_values(model, X[:8], engine=engine, random_state=0)
        for engine in ("compiled", "predict")
    )
    np.testing.assert_allclose(compiled.values, called.values, atol=1e-12)
    assert_adds_up(compiled, model.predict_proba(X[:8]))


def test_a_function_in_which_only_pairs_interact_is_exact():
    X = make_data(0)[0]
    found = shap_values(lambda X: X[:, 0] * X[:, 1] + X[:, 2], X[:4], background=X[9:12])
    worth = mean_over(lambda X: X[:, 0] * X[:, 1] + X[:, 2], X[:4], X[9:12], SINGLES)
    np.testing.assert_allclose(found.values, enumerated(worth, 5), atol=1e-14)


def test_bad_input_is_named():
    X, y = make_data(0)
    model = ensemble.GradientBoostingRegressor(n_estimators=2).fit(X, y)
    with pytest.raises(FeatureImportanceError, match="share no column"):
        shap_values(model, X, features={"a": [0, 1], "b": [1]})
    with pytest.raises(FeatureImportanceError, match="background must have the 5 columns"):
        shap_values(model, X, background=X[:, :3])
    explainer = featimp.Explainer(model)
    explainer(X)
    with pytest.raises(ValueError, match="NaN"):
        explainer(X * np.nan)


def test_memory_beyond_the_result_is_bounded():
    X, y = make_data(0)
    model, X = DecisionTreeRegressor(max_depth=3).fit(X, y), np.tile(X, (2000, 1))
    tracemalloc.start()
    found = shap_values(model, X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    kept = found.values.nbytes + found.feature_values.nbytes + found.base_values.nbytes
    assert peak < kept + X.nbytes / 2


def test_importance_is_the_mean_size_and_compares():
    frame, y = make_frame(0, "multiclass")
    model, weights = lightgbm.LGBMClassifier(**LIGHTGBM).fit(frame, y), np.arange(len(y)) % 3
    found, result = shap_values(model, frame), featimp.shap_importance(model, frame)
    sizes = np.abs(found.values).sum(axis=2)
    np.testing.assert_allclose(result.importances_mean, sizes.mean(axis=0))
    np.testing.assert_allclose(result.uncertainty.standard_error, sizes.std(0, ddof=1) / 300**0.5)
    weighted = featimp.shap_importance(model, frame, sample_weight=weights)
    np.testing.assert_allclose(weighted.importances_mean, np.average(sizes, 0, weights))
    assert featimp.compare({"a": found, "b": result}).rank_agreement["a", "b"] == 1
    saved = json.loads(pickle.loads(pickle.dumps(found)).to_json())
    assert saved["values"] == found.values.tolist()
    assert saved["provenance"]["model"] == "lightgbm.LGBMClassifier"
    np.testing.assert_array_equal(found.to_frame("polars", output=2), found.values[:, :, 2])
