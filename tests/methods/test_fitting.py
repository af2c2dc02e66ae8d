"""Refits of models that point at their columns, or that need more than X and y."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from imblearn.ensemble import BalancedRandomForestClassifier
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from slow_shuffles import Formula

import featimp
from featimp.readers.column_settings import for_copies, treats_columns_alike

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 3))
y = 2 * X[:, 0] + X[:, 1] + rng.normal(size=400)
frame = pd.DataFrame(X, columns=list("abc"))
LIGHTGBM = {"n_estimators": 20, "verbose": -1, "n_jobs": 1}
CATBOOST = {"iterations": 20, "verbose": 0, "allow_writing_files": False, "thread_count": 1}


@pytest.mark.parametrize(
    ("table", "columns"),
    [
        (X, [0, 1]),
        (sparse.csr_array(X), [0, 1]),
        (frame, [0, 1]),
        (frame, ["a", "b"]),
        (pl.from_pandas(frame), ["a", "b"]),
    ],
)
def test_a_pipeline_that_points_at_its_columns(table, columns):
    model = make_pipeline(
        make_column_transformer((StandardScaler(with_mean=False), columns)), LinearRegression()
    )
    both, a, b = (
        cross_val_score(LinearRegression(), X[:, kept], y).mean() for kept in ([0, 1], [0], [1])
    )
    dropped = featimp.drop_column_importance(model, table, y).importances_mean
    np.testing.assert_allclose(dropped, [both - b, both - a, 0], atol=1e-6)
    alone = featimp.single_feature_importance(model, table, y).importances_mean
    np.testing.assert_allclose(alone[:2], [a, b], atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingRegressor(max_iter=20, monotonic_cst=[1, 1, -1]),
        lightgbm.LGBMRegressor(mc="1,1,-1", **LIGHTGBM),
        xgboost.XGBRegressor(n_estimators=9, max_depth=2, monotone_constraints={"a": 1, "c": -1}),
        catboost.CatBoostRegressor(monotone_constraints=[1, 1, -1], **CATBOOST),
        Formula(lambda X: 2 * X["a"] + X["b"]),
    ],
)
@pytest.mark.parametrize(
    "method", [featimp.drop_column_importance, featimp.single_feature_importance]
)
def test_settings_for_each_column_stay_with_it(model, method):
    assert not treats_columns_alike(model, {})
    assert method(model, frame, y, cv=2).importances_mean.argsort().tolist() == [2, 1, 0]


def test_plain_models_lose_the_column_itself():
    for model in (
        Ridge(),
        lightgbm.LGBMRegressor(),
        xgboost.XGBRegressor(),
        make_pipeline(StandardScaler(), Ridge()),
    ):
        assert treats_columns_alike(model, {})
    assert not treats_columns_alike(lightgbm.LGBMRegressor(), {"categorical_feature": [1]})


def test_a_held_column_takes_its_value_from_the_training_rows():
    seen = []
    model = Formula(lambda X: seen.append(X.copy()) or X["a"])
    table = frame.assign(b=np.arange(400.0), c=[None, *["x", "y"] * 199, "z"])
    cv = [(np.arange(101), np.arange(101, 400))]
    featimp.single_feature_importance(model, table, y, cv=cv, features=["a"])
    assert seen[0].dtypes.equals(table.dtypes)
    assert set(seen[0].b) == {50} and set(seen[0].c) == {"x"}


@pytest.mark.parametrize("constraints", [None, (1, 1, 0)])
@pytest.mark.parametrize("method", [featimp.mean_decrease_accuracy, featimp.drop_column_importance])
def test_early_stopping(method, constraints):
    model = xgboost.XGBRegressor(
        early_stopping_rounds=2, max_depth=2, monotone_constraints=constraints
    )
    params = {"eval_set": [(X[300:], y[300:])], "verbose": False}
    found = method(model, X[:300], y[:300], cv=2, fit_params=params)
    assert found.baseline_score == pytest.approx(
        cross_val_score(model, X[:300], y[:300], cv=2, params=params).mean()
    )
    assert found.importances_mean.argsort().tolist() == [2, 1, 0]


def test_arguments_with_an_entry_per_row_follow_their_rows():
    model, params = lightgbm.LGBMRegressor(**LIGHTGBM), {"init_score": list(X[:, 1])}
    found = featimp.mean_decrease_accuracy(model, X, y, fit_params=params)
    assert found.baseline_score == pytest.approx(cross_val_score(model, X, y, params=params).mean())


def test_test_rows_in_several_blocks():
    train, tests = np.arange(200), [np.arange(200, 260), np.arange(300, 400)]
    found, expected = (
        featimp.mean_decrease_accuracy(Ridge(), X, y, cv=[(train, test)], random_state=0)
        for test in (tests, np.concatenate(tests))
    )
    np.testing.assert_array_equal(found.importances, expected.importances)


@pytest.mark.parametrize("last", ["0.5", "?", " 7"])
def test_a_test_row_has_no_say_in_how_text_is_read(last):
    values = rng.integers(1, 300, 400)
    table = pd.DataFrame({"code": [*values[:-1].astype(str), last]})
    cv, forest = (
        [(np.arange(300), np.arange(300, 400))],
        featimp.RandomForestRegressor(5, random_state=0),
    )
    found = featimp.mean_decrease_accuracy(forest, table, values, cv=cv)
    assert found.baseline_score == pytest.approx(cross_val_score(forest, table, values, cv=cv)[0])


def test_text_is_levels_to_all_but_our_trees():
    table = frame.assign(store=rng.choice([*map(str, range(101, 141)), "unknown"], 400))
    encode = make_column_transformer((OneHotEncoder(), ["store"]), remainder="passthrough")
    model = make_pipeline(encode, Ridge()).fit(table, y)
    assert featimp.permutation_importance(model, table, y, conditional=True).importances_mean[0] > 1
    assert ["store"] in featimp.cluster_features(table).values()


def test_arrow_integers_that_floats_round():
    columns = {"id": 2**60 + 2**20 * rng.permutation(400) + 1, "a": X[:, 0]}
    forest = featimp.RandomForestRegressor(3, random_state=0)
    found, expected = (
        featimp.mean_decrease_accuracy(forest, table(columns), y, random_state=0).importances
        for table in (pa.table, pd.DataFrame)
    )
    np.testing.assert_array_equal(found, expected)
    assert featimp.orthogonal_features(pa.table(columns)).shape == (400, 2)


def test_masked_cells_are_gaps():
    mask = rng.random(X.shape) < 0.2
    tree = featimp.DecisionTreeRegressor(random_state=0)
    for cells in (X, X.round().astype(int), X.round().astype(int).astype(str)):
        gaps = np.where(mask, np.nan, cells.astype(object))
        expected = tree.fit(gaps, y).predict(gaps)
        np.testing.assert_array_equal(
            tree.fit(np.ma.array(cells, mask=mask), y).predict(gaps), expected
        )
    with pytest.raises(featimp.FeatureImportanceError, match="missing"):
        featimp.kernels.accuracy(np.ma.array([0, 1], mask=[0, 1]), np.array([0, 1]))
    with pytest.raises(featimp.FeatureImportanceError, match="missing"):
        featimp.PurgedKFold(2, start=np.ma.array([0, 1, 2], mask=[0, 1, 0]), end=[1, 2, 3])


@pytest.mark.parametrize("bootstrap", [False, True])
def test_a_forest_that_draws_its_own_rows(bootstrap):
    rare = y > 2
    forest = BalancedRandomForestClassifier(30, bootstrap=bootstrap, random_state=0).fit(X, rare)
    strong, _, noise = featimp.oob_permutation_importance(
        forest, X, rare, random_state=0
    ).importances_mean
    assert strong > 0.05 and abs(noise) < 0.01
    with pytest.raises(featimp.FeatureImportanceError, match="training data"):
        featimp.oob_permutation_importance(forest, X[::-1], rare[::-1])


def test_a_private_attribute_that_is_gone_gives_a_clear_error():
    forest = RandomForestRegressor(3).fit(X, y)
    del forest._n_samples_bootstrap
    with pytest.raises(featimp.FeatureImportanceError, match="which rows"):
        featimp.oob_permutation_importance(forest, X, y)


shop = rng.integers(8, size=400)
with_shop, by_shop = frame.assign(shop=shop), y + 4 * (shop % 2)


@pytest.mark.parametrize(
    ("model", "params"),
    [
        (
            make_pipeline(
                make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough"),
                RandomForestRegressor(20, max_depth=5, max_features=0.3),
            ),
            {},
        ),
        (
            lightgbm.LGBMRegressor(monotone_constraints=[1, 1, 0, 0], **LIGHTGBM),
            {"categorical_feature": ["shop"]},
        ),
        (xgboost.XGBRegressor(n_estimators=20, max_depth=3, monotone_constraints="(1,1,0,0)"), {}),
        (catboost.CatBoostRegressor(**CATBOOST), {"cat_features": ["shop"]}),
    ],
)
def test_boruta_with_models_that_point_at_columns(model, params):
    selector = featimp.BorutaSelector(model, random_state=0).fit(with_shop, by_shop, **params)
    assert selector.support_[[0, 1, 3]].all()


def test_shadows_inherit_their_columns_settings():
    settings = {
        "monotonic_cst": {"b": -1},
        "categorical_features": [False, True],
        "interaction_cst": [{0}, {1}],
        "categorical_feature": "name:a",
        "max_depth": 3,
    }
    assert for_copies(settings, ["a", "b"], np.array([1, 0, 1])) == {
        "monotonic_cst": [-1, 0, -1],
        "categorical_features": [0, 2],
        "interaction_cst": [[1], [0, 2]],
        "categorical_feature": [1],
    }


def test_boruta_says_why_it_cannot_take_a_step_that_mixes_columns():
    with pytest.raises(featimp.FeatureImportanceError, match=r"shadow.*PCA"):
        featimp.BorutaSelector(make_pipeline(PCA(), Ridge())).fit(X, y)
