import numpy as np
import pandas as pd
import polars as pl
import pytest
from reader_checks import assert_faithful, at_thresholds, make_data, make_frame, pick, read
from scipy import sparse

from featimp.models.parts import Unreadable

lgb = pytest.importorskip("lightgbm")

QUICK = {"n_estimators": 6, "min_child_samples": 4, "verbose": -1, "n_jobs": 1}
OBJECTIVES = [
    *("regression", "regression_l1", "huber", "fair", "quantile", "mape", "poisson", "gamma"),
    *("tweedie", "cross_entropy", "cross_entropy_lambda", "binary", "multiclass", "multiclassova"),
]


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("seed", range(3))
def test_random_settings(objective, seed):
    rng = np.random.default_rng([seed, OBJECTIVES.index(objective)])
    settings = pick(
        rng,
        boosting_type=["gbdt", "dart", "rf"],
        zero_as_missing=[False, True],
        use_missing=[True, True, False],
        reg_sqrt=[False, True],
        sigmoid=[1.0, 0.7],
    )
    task = objective.removesuffix("ova")
    X, y = make_data(seed, task, gaps=rng.choice([0, 0.2]), zeros=0.3)
    family = lgb.LGBMClassifier if task in ("binary", "multiclass") else lgb.LGBMRegressor
    model = family(objective=objective, subsample=0.7, subsample_freq=1, **QUICK, **settings)
    model.fit(X, y / y.max() if "entropy" in objective else y)
    odd = make_data(9, gaps=0.2, zeros=0.3)[0]
    odd[::7, 0], odd[::11, 2] = np.inf, -np.inf
    assert_faithful(model, odd)
    assert_faithful(model, sparse.csr_matrix(odd))


@pytest.mark.parametrize("zero_as_missing", [False, True])
@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_matrix, pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_at_thresholds_and_near_zero(dtype, wrap, zero_as_missing):
    X, y = make_data(0, zeros=0.3)
    model = lgb.LGBMRegressor(zero_as_missing=zero_as_missing, **QUICK).fit(X, y)
    tiny = np.float32(1e-35) * np.sign(X)
    rows = np.vstack([at_thresholds(model, X, dtype), tiny, tiny / 2]).astype(dtype)
    assert_faithful(model, wrap(rows), tolerance=0)


@pytest.mark.parametrize("wrap", [np.asarray, pl.DataFrame, pd.DataFrame])
def test_large_integers_are_rounded_as_lightgbm_rounds_them(wrap):
    X = 2**26 + np.arange(200).reshape(-1, 1)
    model = lgb.LGBMRegressor(**QUICK).fit(X.astype(float), np.sin(X[:, 0] / 5))
    assert_faithful(model, wrap(X))


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_categories_with_gaps_new_levels_and_other_codes(task):
    frame, y = make_frame(0, task)
    model = lgb.LGBMClassifier(min_data_per_group=2, cat_smooth=1, **QUICK)
    model.fit(frame, np.array(["a", "b", "c"])[y])
    reading = assert_faithful(model, frame)
    assert reading.build(False).trees[0].arrays()["categories"] is not None
    shop = frame.shop.cat.reorder_categories(frame.shop.cat.categories[::-1])
    assert_faithful(model, frame.assign(shop=shop.cat.rename_categories({"shop 3": "new"})))
    assert_faithful(model, frame.astype({"size": "Float64", "count": "Int32"}))
    with pytest.raises(Unreadable, match="do not match"):
        read(model, frame.astype({"colour": str}))


def test_category_codes_in_an_array():
    X, y = make_data(0, gaps=0.1)
    X[:, 1] += 4
    model = lgb.LGBMRegressor(min_data_per_group=2, **QUICK)
    model.fit(X, y + (X[:, 1] % 2 == 0), categorical_feature=[1])
    X[:60, 1] = np.tile([-1, 0, 3.5, 4.9, 64, 1e12], 10)
    assert_faithful(model, X)
    assert_faithful(model, sparse.csr_matrix(X))
    X[0, 1] = -0.5
    with pytest.raises(Unreadable, match="between -1 and 0"):
        read(model, X)


@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_early_stopping_and_a_dump_in_several_parts():
    X, y = make_data(0)
    model = lgb.LGBMRegressor(**{**QUICK, "n_estimators": 300}, num_leaves=4)
    model.fit(X, y, eval_set=[make_data(1)], callbacks=[lgb.early_stopping(5, verbose=False)])
    assert 16 < len(assert_faithful(model, X).build(False).trees) == model.best_iteration_ < 300


def test_trees_without_splits_rankers_and_custom_losses():
    X, y = make_data(0, "multiclass")
    assert_faithful(lgb.LGBMRegressor(**QUICK).fit(X, np.ones(len(X))), X)
    assert_faithful(lgb.LGBMRanker(**QUICK).fit(X, y, group=[100, 100]), X)
    custom = lgb.LGBMRegressor(objective=lambda y, raw: (raw - y, np.ones(len(y))), **QUICK)
    assert_faithful(custom.fit(X, y), X)


def test_floats_are_not_copied():
    X, y = make_data(0)
    assert np.shares_memory(read(lgb.LGBMRegressor(**QUICK).fit(X, y), X)[1], X)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"linear_tree": True}, "linear leaves"),
        ({"pred_early_stop": True}, "skip trees"),
        ({"objective": "multiclass", "num_class": 2}, "a score each"),
    ],
)
def test_what_falls_back(settings, reason):
    X, y = make_data(0, "binary")
    with pytest.raises(Unreadable, match=reason):
        read(lgb.LGBMClassifier(**QUICK, **settings).fit(X, y), X)
