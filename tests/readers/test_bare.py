import pickle

import numpy as np
import pandas as pd
import pytest
from reader_checks import assert_faithful, make_data, make_frame, read
from sklearn.base import is_classifier
from sklearn.linear_model import Ridge

from featimp.errors import FeatureImportanceError
from featimp.models.parts import Unreadable
from featimp.readers.bare import as_estimator
from featimp.readers.independence import treats_rows_independently

lgb = pytest.importorskip("lightgbm")
xgb = pytest.importorskip("xgboost")
cb = pytest.importorskip("catboost")


def train_lightgbm(X, y, objective, n_outputs):
    settings = {"objective": objective, "num_class": n_outputs, "verbose": -1, "num_threads": 1}
    booster = lgb.train(settings, lgb.Dataset(X, y), 5)
    return lgb.Booster(model_str=booster.model_to_string()), booster.predict(X)


def train_xgboost(X, y, objective, n_outputs):
    settings = {"objective": objective, "num_class": n_outputs * (n_outputs > 1), "nthread": 1}
    matrix = xgb.DMatrix(X, y, enable_categorical=True)
    booster = xgb.train(settings, matrix, 5)
    return booster, booster.predict(matrix)


def train_catboost(X, y, objective, n_outputs):
    settings = {"iterations": 5, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
    booster = cb.CatBoost({"loss_function": objective, **settings}).fit(X, y)
    output = "Exponent" if objective == "Poisson" else "Probability"
    return booster, booster.predict(X, prediction_type=output)


OBJECTIVES = {
    train_lightgbm: ("poisson", "binary", "multiclass"),
    train_xgboost: ("count:poisson", "binary:logistic", "multi:softprob"),
    train_catboost: ("Poisson", "Logloss", "MultiClass"),
}


@pytest.mark.parametrize("train", OBJECTIVES)
@pytest.mark.parametrize(
    ("task", "n_outputs"), [("regression", 1), ("binary", 1), ("binary", 2), ("multiclass", 3)]
)
def test_a_bare_booster_becomes_an_estimator(train, task, n_outputs):
    regression, one_score, a_score_each = OBJECTIVES[train]
    objective = regression if task == "regression" else a_score_each if n_outputs > 1 else one_score
    X, y = make_data(0, task, gaps=0.1)
    booster, expected = train(X, y, objective, n_outputs)
    model = pickle.loads(pickle.dumps(as_estimator(booster)))
    assert is_classifier(model) == (task != "regression")
    assert model.n_features_in_ == 5 and not hasattr(model, "feature_names_in_")
    if is_classifier(model):
        np.testing.assert_array_equal(model.classes_, np.unique(y))
        found = model.predict_proba(X)
        np.testing.assert_array_equal(found if expected.ndim == 2 else found[:, 1], expected)
        assert model.score(X, y) > 0.6
    else:
        np.testing.assert_array_equal(model.predict(X), expected)
    assert_faithful(model, X, 2e-7 if train is train_xgboost else 1e-12)
    assert treats_rows_independently(model)
    with pytest.raises(Unreadable):
        read(model, X[:, :2])


@pytest.mark.parametrize(("objective", "n_outputs"), [("binary:logitraw", 1), ("multi:softmax", 2)])
def test_xgboost_objectives_without_probabilities_get_them(objective, n_outputs):
    X, y = make_data(0, "binary")
    model = as_estimator(train_xgboost(X, y, objective, n_outputs)[0])
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1, rtol=1e-6)
    assert model.predict_proba(X).min() > 0 and model.score(X, y) > 0.8
    assert_faithful(model, X, 2e-7)


@pytest.mark.parametrize(
    ("train", "objective"), [(train_lightgbm, "binary"), (train_xgboost, "binary:logistic")]
)
def test_frames_with_categories(train, objective):
    frame, y = make_frame(0, "binary")
    model = as_estimator(train(frame, y, objective, 1)[0])
    assert model.feature_names_in_.tolist() == list(frame)
    assert_faithful(model, frame, 2e-7)


def test_a_named_xgboost_booster_takes_arrays_but_not_infinity():
    X, y = make_data(0)
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = as_estimator(train_xgboost(frame, y, "reg:squarederror", 1)[0])
    assert_faithful(model, X)
    X[5, 0] = np.inf
    with pytest.raises(Unreadable, match="infinite"):
        read(model, X)


def test_other_models_are_left_alone_and_boosters_are_not_refitted():
    X, y = make_data(0)
    for model in (Ridge(), cb.CatBoostRegressor(), lgb.LGBMRegressor(), object()):
        assert as_estimator(model) is model
    with pytest.raises(FeatureImportanceError, match=r"bare lightgbm\.Booster"):
        as_estimator(train_lightgbm(X, y, "regression", 1)[0]).fit(X, y)
