"""Whole calls: the compiled engine, the predict engine and scikit-learn agree repeat by repeat."""

import importlib

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reader_checks import N_CLASSES, make_data, make_frame, pick
from scipy import sparse
from sklearn import inspection
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags

import featimp
from featimp.readers.bare import as_estimator

TASKS = ["regression", "binary", "multiclass"]
SCORERS = {
    "regression": ["r2", "neg_mean_absolute_error", "neg_root_mean_squared_error"],
    "binary": ["accuracy", "f1", "neg_log_loss", "neg_brier_score", "roc_auc", "average_precision"],
    "multiclass": ["accuracy", "balanced_accuracy", "f1_macro", "neg_log_loss", "roc_auc_ovr"],
}
FOREST = {"n_estimators": [4, 7], "max_depth": [None, 4], "random_state": [0]}
BOOSTER = {"n_estimators": [8], "n_jobs": [1], "learning_rate": [0.1, 0.5]}
FAMILIES = {
    "featimp.RandomForest": FOREST,
    "sklearn.tree.DecisionTree": {"min_samples_leaf": [1, 5], "random_state": [0]},
    "sklearn.ensemble.RandomForest": FOREST,
    "sklearn.ensemble.ExtraTrees": FOREST,
    "sklearn.ensemble.Bagging": {"n_estimators": [4], "max_features": [0.6], "random_state": [0]},
    "sklearn.ensemble.GradientBoosting": {"n_estimators": [6], "random_state": [0]},
    "sklearn.ensemble.HistGradientBoosting": {"max_iter": [6], "min_samples_leaf": [3, 20]},
    "sklearn.linear_model.SGD": {"alpha": [0.1], "random_state": [0]},
    "lightgbm.LGBM": {**BOOSTER, "verbose": [-1], "min_data_per_group": [2]},
    "xgboost.XGB": {**BOOSTER, "enable_categorical": [True], "max_depth": [2, 5]},
    "catboost.CatBoost": {
        "iterations": [6],
        "verbose": [0],
        "thread_count": [1],
        "allow_writing_files": [False],
        "nan_mode": ["Min", "Max"],
        "grow_policy": ["SymmetricTree", "Depthwise"],
    },
}


def make_model(family, task, rng):
    module, _, name = family.rpartition(".")
    pytest.importorskip(module)
    name += "Classifier" if task in N_CLASSES else "Regressor"
    settings = pick(rng, **FAMILIES[family])
    if name == "SGDClassifier":
        settings["loss"] = "log_loss"
    return getattr(importlib.import_module(module), name)(**settings)


def assert_all_agree(model, X, y, task, rng, in_float32=False, engine="compiled"):
    scorers = [str(name) for name in rng.choice(SCORERS.get(task, ["r2"]), 2)]
    options = {"scoring": sorted(set(scorers)), "n_repeats": 2, "random_state": 3}
    if rng.random() < 0.3:
        options["sample_weight"] = rng.random(len(y))
    found = featimp.permutation_importance(model, X, y, **options)
    others = [featimp.permutation_importance(model, X, y, engine="predict", **options)]
    if not sparse.issparse(X):
        # scikit-learn's function would turn a Polars frame into an array.
        same = X.to_pandas() if isinstance(X, pl.DataFrame) else X
        others.append(inspection.permutation_importance(as_estimator(model), same, y, **options))
    for name, result in found.items():
        assert result.engine == engine, result.engine_reason
        for other in others:
            np.testing.assert_allclose(
                result.importances,
                other[name].importances,
                rtol=0,
                atol=1e-5 if in_float32 else 1e-9,
                err_msg=name,
            )


@pytest.mark.parametrize("layout", ["array", "pandas", "polars", "sparse"])
@pytest.mark.parametrize("family", FAMILIES)
def test_numbers(family, layout, seed=0):
    rng = np.random.default_rng([seed, list(FAMILIES).index(family), *layout.encode()])
    task = rng.choice(TASKS)
    model = make_model(family, task, rng)
    accepts = get_tags(model).input_tags
    layout = "array" if layout == "sparse" and not accepts.sparse else layout
    gaps = 0.15 if accepts.allow_nan and layout != "sparse" else 0
    X, y = make_data(seed, task, gaps, zeros=0.3, n_rows=300)
    X = X.astype(rng.choice([np.float32, np.float64]))
    in_float32 = "XGB" in family or ("SGD" in family and X.dtype == np.float32)
    wrap = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "sparse": sparse.csr_matrix}
    train, test = (wrap.get(layout, np.asfortranarray)(part) for part in (X[:200], X[200:]))
    assert_all_agree(model.fit(train, y[:200]), test, y[200:], task, rng, in_float32)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize(
    "family",
    [
        "featimp.RandomForest",
        "sklearn.ensemble.HistGradientBoosting",
        "lightgbm.LGBM",
        "xgboost.XGB",
    ],
)
def test_native_categories(family, task, seed=0):
    rng = np.random.default_rng([seed, len(family), len(task)])
    model = make_model(family, task, rng).fit(*make_frame(seed, task))
    frame, y = make_frame(seed + 1, task, n_rows=120)
    frame["shop"] = frame.shop.cat.reorder_categories(frame.shop.cat.categories[::-1])
    assert_all_agree(model, frame, y, task, rng, "XGB" in family)


@pytest.mark.parametrize("family", FAMILIES)
def test_pipelines(family, seed=0):
    rng = np.random.default_rng([seed, list(FAMILIES).index(family)])
    task = rng.choice(TASKS)
    model = make_model(family, task, rng)
    is_sparse = get_tags(model).input_tags.sparse and rng.random() < 0.6
    one_hot = pre.OneHotEncoder(
        sparse_output=bool(is_sparse), **pick(rng, drop=[None, "first"], min_frequency=[None, 8])
    )
    columns = make_column_transformer(
        (one_hot, ["shop", "colour"]),
        (make_pipeline(SimpleImputer(add_indicator=True), pre.StandardScaler()), ["size"]),
        remainder=rng.choice(["drop", "passthrough"]),
    )
    frame, y = make_frame(seed, task)
    if rng.random() < 0.4:
        frame = frame.astype({"colour": object, "shop": object})
        frame = pl.from_pandas(frame.fillna({"colour": "none", "shop": "none"}))
    model = make_pipeline(columns, VarianceThreshold(), model).fit(frame, y)
    assert_all_agree(model, frame[:120], y[:120], task, rng, "XGB" in family)


def test_several_outputs_in_a_search():
    rng = np.random.default_rng(0)
    X, y = make_data(0, "outputs")
    forest = make_model("sklearn.ensemble.RandomForest", "outputs", rng)
    search = GridSearchCV(forest, {"max_features": [1, 5]}, cv=2).fit(X, y)
    assert_all_agree(search, X, y, "outputs", rng)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("family", ["lightgbm.LGBM", "xgboost.XGB"])
def test_bare_boosters(family, task):
    rng = np.random.default_rng(len(task))
    X, y = make_data(0, task, gaps=0.1)
    model = make_model(family, task, rng).fit(X, y)
    booster = model.get_booster() if "XGB" in family else model.booster_
    assert_all_agree(booster, X, y, task, rng, "XGB" in family)


def test_fallbacks_give_the_same_numbers():
    rng = np.random.default_rng(0)
    X, y = make_data(0)
    booster = make_model("lightgbm.LGBM", "regression", rng)
    for model in (make_pipeline(PCA(3), booster), booster.set_params(linear_tree=True)):
        assert_all_agree(model.fit(X, y), X, y, "regression", rng, engine="predict")


def test_ranks_keep_the_order_that_a_boosters_rounding_gives():
    # Pure leaves differ in their last bits alone, and AUC sees that.
    X, y = make_data(4, "binary", gaps=0.15, zeros=0.3)
    model = HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=2).fit(X, y)
    assert np.diff(np.unique(model.decision_function(X))).min() < 1e-15
    options = {"scoring": "roc_auc", "random_state": 0}
    np.testing.assert_allclose(
        featimp.permutation_importance(model, X, y, engine="compiled", **options).importances,
        inspection.permutation_importance(model, X, y, **options).importances,
        rtol=0,
        atol=1e-12,
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "model",
    [
        PoissonRegressor(),
        LogisticRegressionCV(Cs=2, cv=2, scoring="neg_log_loss"),
        GridSearchCV(LogisticRegression(), {"C": [1]}, cv=2, scoring="roc_auc"),
        make_pipeline(pre.StandardScaler(), PoissonRegressor()),
    ],
)
def test_the_default_scorer_is_the_models_own(model):
    X, y = make_data(0, "binary")
    np.testing.assert_allclose(
        featimp.permutation_importance(model.fit(X, y), X, y, random_state=0).importances,
        inspection.permutation_importance(model, X, y, random_state=0).importances,
        rtol=0,
        atol=1e-9,
    )
