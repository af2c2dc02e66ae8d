import numpy as np
import polars as pl
import pytest
from reader_checks import assert_faithful, at_thresholds, make_data, make_frame, pick, read
from scipy import sparse
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import Ridge

from featimp.models.parts import Unreadable


@pytest.mark.parametrize(
    ("task", "loss"),
    [
        *(("regression", loss) for loss in ("squared_error", "absolute_error", "huber")),
        *[("binary", "log_loss"), ("binary", "exponential"), ("multiclass", "log_loss")],
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_classic(task, loss, seed):
    rng = np.random.default_rng([seed, len(loss)])
    settings = pick(rng, init=[None, "zero"], subsample=[1.0, 0.6], n_iter_no_change=[None, 1])
    family = GradientBoostingRegressor if task == "regression" else GradientBoostingClassifier
    model = family(loss=loss, n_estimators=8, random_state=seed, **settings)
    X, y = make_data(seed, task, zeros=0.3)
    model.fit(X, y)
    assert_faithful(model, at_thresholds(model, X, np.float64))
    assert_faithful(model, sparse.csr_array(X))


def test_a_raw_score_of_zero_goes_as_each_model_sends_it():
    X, y = np.zeros((40, 1)), np.arange(40) % 2
    assert_faithful(GradientBoostingClassifier(n_estimators=1).fit(X, y), X)
    assert_faithful(HistGradientBoostingClassifier(max_iter=1).fit(X, y), X)


def test_classic_refuses_gaps_and_a_fitted_start():
    X, y = make_data(0)
    with pytest.raises(Unreadable, match="NaN"):
        read(GradientBoostingRegressor(n_estimators=2).fit(X, y), make_data(0, gaps=0.1)[0])
    with pytest.raises(Unreadable, match="starts from Ridge"):
        read(GradientBoostingRegressor(n_estimators=2, init=Ridge()).fit(X, y), X)


@pytest.mark.parametrize("task", ["squared_error", "poisson", "gamma", "binary", "many"])
@pytest.mark.parametrize("seed", range(2))
def test_histogram(task, seed):
    model = HistGradientBoostingClassifier()
    if task not in ("binary", "many"):
        model = HistGradientBoostingRegressor(loss=task)
    X, y = make_data(seed, task, gaps=0.2 * seed)
    model.set_params(max_iter=6, early_stopping=bool(seed), random_state=0).fit(X, y)
    for dtype in (np.float32, np.float64):
        assert_faithful(model, at_thresholds(model, X, dtype))
    odd = make_data(5, gaps=0.3)[0]
    odd[::7, 0], odd[::5, 2] = np.inf, -np.inf
    assert_faithful(model, odd)


def test_histogram_does_not_copy_float32():
    X, y = make_data(0)
    X = X.astype(np.float32)
    assert np.shares_memory(read(HistGradientBoostingRegressor(max_iter=1).fit(X, y), X)[1], X)


def test_histogram_credits_its_reordered_columns():
    frame, y = make_frame(0, "multiclass")
    model = HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=3).fit(frame, y)
    assert assert_faithful(model, frame).inputs.sources.tolist() == [1, 3, 0, 2]
    assert assert_faithful(model, frame.iloc[:, ::-1]).inputs.sources.tolist() == [2, 0, 3, 1]
    assert_faithful(model, pl.from_pandas(frame))
    assert_faithful(model, frame.assign(colour=frame.colour.cat.rename_categories({"red": "new"})))


def test_histogram_with_category_codes_in_an_array():
    X, y = make_data(0, gaps=0.1)
    model = HistGradientBoostingRegressor(max_iter=5, categorical_features=[1]).fit(X, y)
    X[::9, 1] = 17
    assert assert_faithful(model, X).inputs.sources.tolist() == [1, 0, 2, 3, 4]


@pytest.mark.parametrize("field", ["left", "right", "feature_idx", "bitset_idx"])
def test_damaged_histogram_nodes_are_unreadable(field):
    frame, y = make_frame(0)
    model = HistGradientBoostingRegressor(max_iter=2).fit(frame, y)
    model._predictors[1][0].nodes[field] = 10**6
    with pytest.raises(Unreadable, match="can't read the state"):
        read(model, frame)
