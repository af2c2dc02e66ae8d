import io
import json
import pickle

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from reader_checks import make_data, make_frame
from scipy import sparse
from sklearn import ensemble, linear_model
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.inspection import partial_dependence
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

import featimp
from featimp import FeatureImportanceError, feature_effects


def partly_mixed(model):
    return make_pipeline(make_column_transformer((PCA(1), [0, 2]), remainder="passthrough"), model)


@pytest.mark.parametrize(
    ("task", "model"),
    [
        ("binary", ensemble.RandomForestClassifier(4)),
        ("outputs", ensemble.ExtraTreesRegressor(3)),
        ("multiclass", linear_model.LogisticRegression()),
        ("regression", partly_mixed(ensemble.HistGradientBoostingRegressor(max_iter=5))),
        ("binary", SVC()),
    ],
)
def test_curves_are_scikit_learns(task, model):
    X, y = make_data(0, task, n_rows=90)
    options = {"grid_resolution": 19, "percentiles": (0.1, 0.8), "sample_weight": np.arange(90) % 4}
    means, rows = (
        feature_effects(model.fit(X, y) if at == 0 else model, X, kind=kind, **options)
        for at, kind in enumerate(["average", "individual"])
    )
    for column in range(3):
        expected = partial_dependence(model, X, [column], method="brute", kind="both", **options)
        np.testing.assert_allclose(means[f"x{column}"].grid, expected.grid_values[0], atol=1e-14)
        for found in (means, rows):
            ours, theirs = found[f"x{column}"].average, expected.average.squeeze()
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            np.testing.assert_allclose(ours, theirs, atol=1e-12)
        np.testing.assert_allclose(
            rows[f"x{column}"].individual, expected.individual.squeeze(), atol=1e-12
        )


def test_text_through_a_pipeline_is_scikit_learns():
    frame, y = make_frame(0)
    frame = frame.dropna().astype({"colour": str, "shop": str, "count": float})
    columns = make_column_transformer(
        (OneHotEncoder(), ["colour", "shop"]), remainder="passthrough"
    )
    model = make_pipeline(columns, ensemble.RandomForestRegressor(3)).fit(frame, y[: len(frame)])
    for table in (frame.iloc[:, ::-1], pl.from_pandas(frame)):
        found = feature_effects(model, table, engine="compiled")
        for name in ("colour", "count"):
            expected = partial_dependence(model, frame, [name], categorical_features=["colour"])
            assert found[name].grid.tolist() == expected.grid_values[0].tolist()
            np.testing.assert_allclose(found[name].average, expected.average[0], atol=1e-12)


def test_gaps_levels_times_and_integers_are_points():
    frame, y = make_frame(0)
    frame = frame.assign(
        day=pd.date_range("2020", periods=300), id=np.arange(300), flat=1.5, none=np.nan
    )
    model = featimp.RandomForestRegressor(4).fit(frame, y)
    effects = feature_effects(model, frame, grid_resolution=7)
    for name, size in {
        "size": 8,
        "colour": 5,
        "shop": 8,
        "day": 7,
        "id": 7,
        "flat": 1,
        "none": 1,
    }.items():
        grid = effects[name].grid
        assert len(grid) == size
        rows = (
            frame.assign(**{name: pd.Series(point, frame.index).astype(frame[name].dtype)})
            for point in grid
        )
        np.testing.assert_allclose(
            effects[name].average, [model.predict(each).mean() for each in rows]
        )
    pyplot.switch_backend("agg")
    for kind in ("individual", "accumulated"):
        found = pickle.loads(pickle.dumps(feature_effects(model, frame, kind=kind)))
        figure = found.plot(top=None)
        figure.savefig(io.BytesIO(), dpi=30)
        assert {ax.get_title() for ax in figure.axes} == set(frame)
        pyplot.close(figure)
        assert len(found.to_frame()) == sum(map(len, json.loads(found.to_json())["grids"]))


def test_sparse_equals_dense():
    X, y = make_data(0, zeros=0.5)
    model = ensemble.RandomForestRegressor(3).fit(X, y)
    for kind in ("average", "accumulated"):
        found, expected = (
            feature_effects(model, each, kind=kind, grid_resolution=9)
            for each in (sparse.csr_array(X), X)
        )
        np.testing.assert_allclose(np.hstack(found.averages), np.hstack(expected.averages))


@pytest.mark.parametrize("engine", ["compiled", "predict"])
def test_accumulated_effects_equal_a_plain_reference(engine):
    frame, y = make_frame(0)
    model = lightgbm.LGBMRegressor(n_estimators=9, verbose=-1, n_jobs=1).fit(frame, y)
    frame = frame[frame["size"].notna() & frame.colour.notna()]
    effects = feature_effects(model, frame, kind="accumulated", grid_resolution=11, engine=engine)

    def predict(name, values):
        return model.predict(frame.assign(**{name: values}))

    own = frame["size"].to_numpy()
    edges = np.quantile(own, np.linspace(0, 1, 11), method="nearest")
    bins = np.digitize(own, edges, right=True).clip(1)
    changes = predict("size", edges[bins]) - predict("size", edges[bins - 1])
    curve = np.cumsum([0, *(changes[bins == k].mean() for k in range(1, 11))])
    np.testing.assert_array_equal(effects["size"].grid, edges)
    centre = (curve[bins] + curve[bins - 1]).mean() / 2
    np.testing.assert_allclose(effects["size"].average, curve - centre, atol=1e-12)

    codes, levels = frame.colour.cat.codes.to_numpy(), frame.colour.cat.categories
    at = [predict("colour", pd.Categorical([level] * len(frame), levels)) for level in levels]
    curve = np.cumsum(
        [0, *((at[k + 1] - at[k])[np.isin(codes, (k, k + 1))].mean() for k in range(3))]
    )
    np.testing.assert_allclose(effects["colour"].average, curve - curve[codes].mean(), atol=1e-12)


def test_a_gaps_accumulated_effect_is_that_of_an_additive_model():
    X = make_data(0, gaps=0.2)[0]
    effect = feature_effects(lambda X: np.nan_to_num(X[:, 1], nan=7), X, kind="accumulated")["x1"]
    assert np.ptp(effect.average - np.nan_to_num(effect.grid, nan=7)) < 1e-12


@pytest.mark.parametrize(
    "options",
    [
        {"kind": "both"},
        {"grid_resolution": 1},
        {"percentiles": (5, 95)},
        {"features": {"a": [0, 1]}},
    ],
)
def test_bad_arguments_are_named(options):
    with pytest.raises(FeatureImportanceError, match=next(iter(options))):
        feature_effects(np.sum, np.eye(3), **options)
