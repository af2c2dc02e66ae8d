import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from reader_checks import assert_faithful, at_thresholds, make_data, make_frame, pick, read
from scipy import sparse
from slow_shuffles import assert_same_as_sklearn

import featimp
from featimp.inputs.table import as_table
from featimp.models.parts import Unreadable

xgb = pytest.importorskip("xgboost")

QUICK = {"n_estimators": 6, "max_depth": 4, "n_jobs": 1}
ONE_UNIT = 2e-7  # two implementations of exp may round differently
OBJECTIVES = [
    *("reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror"),
    *("reg:logistic", "reg:gamma", "reg:tweedie", "count:poisson", "survival:cox"),
    *("binary:logistic", "binary:logitraw", "binary:hinge", "multi:softprob", "multi:softmax"),
]


@pytest.mark.parametrize(("seed", "objective"), list(enumerate(3 * OBJECTIVES)))
def test_every_objective_with_random_settings(seed, objective):
    rng = np.random.default_rng(seed)
    settings = pick(
        rng,
        tree_method=["hist", "exact", "approx"],
        gamma=[0, 0.5],
        num_parallel_tree=[1, 1 if "absolute" in objective else 2],
        missing=[np.nan, np.nan, 0.0, -1.0],
    )
    task = {"binary": "binary", "multi": "multiclass"}.get(objective.split(":")[0], "regression")
    X, y = make_data(seed, task, gaps=rng.choice([0, 0.2]), zeros=0.3)
    family = xgb.XGBRegressor if task == "regression" else xgb.XGBClassifier
    model = family(objective=objective, subsample=0.8, **QUICK, **settings)
    model.fit(X[7:], (y / y.max() if objective == "reg:logistic" else y)[7:])
    odd = make_data(9, gaps=0.2, zeros=0.3)[0]
    odd[::7, 0], odd[::11, 2] = np.inf, -np.inf
    assert_faithful(model, odd, ONE_UNIT)
    assert_faithful(model, sparse.csr_matrix(odd), ONE_UNIT)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_at_thresholds(dtype):
    X, y = make_data(0, zeros=0.2)
    model = xgb.XGBRegressor(**QUICK).fit(X, y)
    assert_faithful(model, at_thresholds(model, X, dtype), tolerance=0)


def test_absent_sparse_entries_are_missing_and_stored_zeros_are_not():
    X, y = make_data(0, zeros=0.4)
    X = sparse.csr_array(X)
    X.data[::5] = 0
    assert_faithful(xgb.XGBRegressor(**QUICK).fit(X, y), X, tolerance=0)


def test_early_stopping():
    X, y = make_data(0, "multiclass")
    model = xgb.XGBClassifier(n_estimators=99, learning_rate=1, early_stopping_rounds=3, n_jobs=1)
    model.fit(X, y, eval_set=[make_data(1, "multiclass")], verbose=False)
    assert len(assert_faithful(model, X, ONE_UNIT).build(False).trees) == 3 * (
        model.best_iteration + 1
    )


@pytest.mark.parametrize(
    ("objective", "base_score"),
    [("count:poisson", 5e4), ("reg:logistic", 0.83), ("reg:logistic", 1e-8)],
)
def test_base_score(objective, base_score):
    X, y = make_data(0)
    model = xgb.XGBRegressor(objective=objective, base_score=base_score, **QUICK)
    assert_faithful(model.fit(X, y / y.max() * max(1, base_score)), X, ONE_UNIT)


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_several_outputs(strategy):
    X, y = make_data(0, "outputs", gaps=0.1)
    assert_faithful(xgb.XGBRegressor(multi_strategy=strategy, **QUICK).fit(X, y), X, tolerance=0)
    model = xgb.XGBClassifier(multi_strategy=strategy, **QUICK)
    assert_faithful(model.fit(X, make_data(0, "many")[1]), X, ONE_UNIT)
    with pytest.raises(Unreadable, match="several outputs"):
        read(xgb.XGBClassifier(multi_strategy=strategy, **QUICK).fit(X, y > 1), X)


def test_dart_forests_quantiles_and_rankers():
    X, y = make_data(0, "multiclass")
    assert_faithful(xgb.XGBRegressor(booster="dart", rate_drop=0.5, **QUICK).fit(X, y), X, 1e-6)
    assert_faithful(xgb.XGBRFClassifier(**QUICK).fit(X, y), X, ONE_UNIT)
    assert_faithful(xgb.XGBRanker(**QUICK).fit(X, y, group=[100, 100]), X, tolerance=0)
    model = xgb.XGBRegressor(objective="reg:quantileerror", quantile_alpha=[0.2, 0.8], **QUICK)
    assert_faithful(model.fit(X, y), X, tolerance=0)


@pytest.mark.parametrize("one_hot_below", [1, 99])
@pytest.mark.parametrize("names", [None, [7, 5, 300, -2], ["é", "grün", "x", "blå"]])
def test_categories_coded_in_another_order(names, one_hot_below):
    frame, y = make_frame(0)
    if names:
        frame["colour"] = frame.colour.cat.rename_categories(names)
    model = xgb.XGBRegressor(enable_categorical=True, max_cat_to_onehot=one_hot_below, **QUICK)
    model.fit(frame, y)
    frame["shop"] = frame.shop.cat.set_categories(frame.shop.cat.categories[:3:-1])
    reading = assert_faithful(model, frame, tolerance=0)
    table, rows = as_table(frame), np.array([5, 3])
    np.testing.assert_array_equal(
        reading.inputs.table({None: table.take_rows(rows)}).native,
        reading.inputs.table({None: table}).native[rows],
    )
    with pytest.raises(Unreadable):
        read(model, frame.assign(shop=frame.shop.cat.rename_categories({"shop 9": "new"})))


@pytest.mark.parametrize("wrap", [pl.from_pandas, pa.table])
def test_categories_in_other_frames(wrap):
    frame, y = make_frame(0)
    frame = wrap(
        frame.reset_index(drop=True).dropna(subset=["colour", "shop"]).reset_index(drop=True)
    )
    if isinstance(frame, pl.DataFrame):  # XGBoost 3.4 refuses Polars' open-ended categories
        for name in frame.select(pl.col(pl.Categorical)).columns:
            frame = frame.cast({name: pl.String}).cast(
                {name: pl.Enum(frame[name].unique().sort().to_list())}
            )
    model = xgb.XGBRegressor(enable_categorical=True, **QUICK).fit(
        frame, frame["count"].to_numpy() + y[: len(frame)]
    )
    assert_faithful(model, frame, tolerance=0)


def test_category_codes_in_an_array():
    X, y = make_data(0, gaps=0.1)
    X[:, 1] += 4
    model = xgb.XGBRegressor(enable_categorical=True, feature_types=list("qcqqq"), **QUICK).fit(
        X, y
    )
    X[:60, 1] = np.tile([-1, -0.5, 3.5, 4.9, 64, 1e12], 10)
    assert_faithful(model, X, tolerance=0)


def test_float32_is_not_copied():
    X, y = make_data(0)
    X = X.astype(np.float32)
    assert np.shares_memory(read(xgb.XGBRegressor(**QUICK).fit(X, y), X)[1], X)


def test_what_falls_back():
    X, y = make_data(0)
    with pytest.raises(Unreadable, match="gblinear"):
        read(xgb.XGBRegressor(booster="gblinear", n_estimators=2).fit(X, y), X)
    frame = pd.DataFrame(X, columns=list("abcde"))
    with pytest.raises(ValueError, match="refuses this X"):
        featimp.permutation_importance(
            xgb.XGBRegressor(**QUICK).fit(frame, y).get_booster(),
            frame.astype(object),
            y,
            engine="compiled",
        )


def test_log_loss_holds_where_float32_probabilities_near_1_move_in_steps():
    X = np.random.default_rng(0).normal(size=(2300, 3))
    y = X.sum(axis=1) > 0
    model = xgb.XGBClassifier(n_estimators=300, learning_rate=0.3, min_child_weight=0.1, n_jobs=1)
    model.fit(X[300:], y[300:])
    options = {"scoring": "neg_log_loss", "n_repeats": 48, "random_state": 0}
    compiled, called = (
        featimp.permutation_importance(model, X[:300], y[:300], engine=engine, **options)
        for engine in ("compiled", "predict")
    )
    np.testing.assert_allclose(compiled.importances, called.importances, rtol=0, atol=5e-6)


def test_quantiles_that_cross():
    X, y = make_data(0)
    model = xgb.XGBRegressor(objective="reg:quantileerror", quantile_alpha=[0.48, 0.52], n_jobs=1)
    assert_faithful(model.fit(X, y), X)


@pytest.mark.parametrize("scoring", [None, "roc_auc"])
def test_margins_in_place_of_probabilities(scoring):
    X, y = make_data(0, "binary")
    model = xgb.XGBClassifier(objective="binary:logitraw", **QUICK).fit(X, y)
    assert assert_same_as_sklearn(model, X, y, scoring=scoring).engine == "compiled"
    with pytest.raises(featimp.FeatureImportanceError, match="0 to 1"):
        featimp.permutation_importance(model, X, y, scoring="neg_log_loss")
