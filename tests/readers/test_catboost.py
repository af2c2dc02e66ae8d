import numpy as np
import pandas as pd
import polars as pl
import pytest
from reader_checks import assert_faithful, at_thresholds, make_data, make_frame, pick, read
from scipy import sparse
from slow_shuffles import assert_same_as_sklearn

from featimp import permutation_importance
from featimp.models.parts import Unreadable

cb = pytest.importorskip("catboost")

QUICK = {"iterations": 7, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
TASKS = {
    **dict.fromkeys(["RMSE", "MAE", "Poisson", "Tweedie:variance_power=1.5"], "regression"),
    **dict.fromkeys(["Logloss", "CrossEntropy"], "binary"),
    **dict.fromkeys(["MultiClass", "MultiClassOneVsAll"], "multiclass"),
    "MultiRMSE": "outputs",
}


@pytest.mark.parametrize("loss", TASKS)
@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise", "Lossguide"])
def test_random_settings(loss, policy):
    rng = np.random.default_rng([len(policy), list(TASKS).index(loss)])
    settings = pick(rng, nan_mode=["Min", "Max"], depth=[1, 3, 5], ignored_features=[None, [1]])
    classifies = TASKS[loss] in ("binary", "multiclass")
    family = cb.CatBoostClassifier if classifies else cb.CatBoostRegressor
    model = family(loss_function=loss, grow_policy=policy, **QUICK, **settings)
    model.fit(*make_data(0, TASKS[loss], gaps=rng.choice([0, 0.2]), zeros=0.3))
    odd = make_data(9, gaps=0.2, zeros=0.3)[0]
    odd[::7, 0], odd[::11, 2] = np.inf, -np.inf
    assert_faithful(model, odd, 1e-12)
    assert_faithful(model, sparse.csr_matrix(odd), 1e-12)


@pytest.mark.parametrize("nan_mode", ["Min", "Max", "Forbidden"])
def test_gaps_and_values_at_borders(nan_mode):
    X, y = make_data(0, gaps=0 if nan_mode == "Forbidden" else 0.2)
    model = cb.CatBoostRegressor(nan_mode=nan_mode, **QUICK).fit(X, y)
    assert_faithful(model, make_data(1, gaps=0.3)[0], tolerance=0)
    for dtype in (np.float32, np.float64):
        assert_faithful(model, at_thresholds(model, X, dtype), tolerance=0)


def test_labels_a_moved_threshold_a_scale_and_the_best_iteration():
    X, y = make_data(0, "binary")
    labels = np.array(["no", "yes"])
    model = cb.CatBoostClassifier(class_names=["yes", "no"], learning_rate=1, **QUICK)
    model.fit(X, labels[y], eval_set=(X[::-1], labels[y]))
    model.set_probability_threshold(0.7)
    model.set_scale_and_bias(0.7, 0.1)
    assert_faithful(model, X)


@pytest.mark.parametrize("wrap", [pd.DataFrame, pl.from_pandas])
def test_columns_are_found_by_name(wrap):
    X, y = make_data(0, gaps=0.1)
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = cb.CatBoostRegressor(**QUICK).fit(frame, y)
    moved = wrap(frame.assign(extra=1.0)[["e", "extra", "a", "c", "b", "d"]])
    assert assert_faithful(model, moved).inputs.sources.tolist() == [2, 4, 3, 5, 0]
    assert assert_faithful(model, X).inputs.sources.tolist() == [0, 1, 2, 3, 4]


def test_what_falls_back():
    frame, y = make_frame(0)
    frame = frame[["size", "count"]]
    frame["count"] = list(np.random.default_rng(0).normal(size=(len(y), 3)))
    model = cb.CatBoostClassifier(embedding_features=["count"], **QUICK)
    with pytest.raises(Unreadable, match="embedding"):
        read(model.fit(frame, y > 1), frame)


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("regression", {}),
        ("binary", {"one_hot_max_size": 5, "nan_mode": "Max"}),
        ("multiclass", {}),
        ("binary", {"grow_policy": "Lossguide"}),
        ("regression", {"ctr_target_border_count": 3, "simple_ctr": ["Borders", "Buckets"]}),
        ("regression", {"combinations_ctr": ["BinarizedTargetMeanValue", "Counter:Prior=0.5"]}),
    ],
)
def test_categories_and_their_combinations(task, settings):
    frame, y = make_frame(0, task, n_rows=500)
    frame = frame.astype({"shop": object}).fillna({"shop": "née ?"})
    frame["colour"] = frame["colour"].cat.add_categories("none").fillna("none")
    kind = cb.CatBoostRegressor if task == "regression" else cb.CatBoostClassifier
    settings |= QUICK | {"iterations": 200, "depth": 4, "model_size_reg": 0}  # fewer get no pairs
    model = kind(cat_features=["colour", "count", "shop"], **settings).fit(frame[:300], y[:300])
    frame.iloc[::17, 3] = "never seen"
    scoring = "r2" if task == "regression" else "neg_log_loss"
    held_out = frame[300:], y[300:]
    assert assert_same_as_sklearn(model, *held_out, scoring=scoring).engine == "compiled"
    assert read(model, frame)[0].combinations or "grow_policy" in settings
    options = {"features": {"two": ["size", "shop"], "one": "colour"}, "random_state": 0}
    found, expected = (
        permutation_importance(model, *held_out, scoring=scoring, engine=engine, **options)
        for engine in ("compiled", "predict")
    )
    np.testing.assert_allclose(found.importances, expected.importances, atol=1e-12)


@pytest.mark.parametrize("loss", ["RMSEWithUncertainty", "MultiRMSE", "Poisson"])
def test_the_default_score_is_catboosts_own(loss):
    X, y = make_data(0, "outputs" if loss == "MultiRMSE" else "regression")
    y = y * [100, 1] if loss == "MultiRMSE" else y
    model = cb.CatBoostRegressor(loss_function=loss, **QUICK).fit(X, y)
    assert assert_same_as_sklearn(model, X, y).engine == "compiled"


def test_placeholder_names_are_not_matched():
    X, y = make_data(0)
    model = cb.CatBoostRegressor(**QUICK).fit(X, y)
    assert_same_as_sklearn(model, pd.DataFrame(X, columns=[2, 0, 1, 4, 3]), y)
