import lightgbm
import numpy as np
import pytest
from reader_checks import make_data, make_frame
from sklearn import ensemble
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge

import featimp
from featimp import interaction_importance

LIGHTGBM = {"n_estimators": 9, "min_child_samples": 3, "verbose": -1, "n_jobs": 1}


@pytest.mark.parametrize(
    ("task", "model"),
    [
        ("binary", featimp.RandomForestClassifier(4)),
        ("many", featimp.ExtraTreesClassifier(4)),
        ("multiclass", lightgbm.LGBMClassifier(**LIGHTGBM)),
        (
            "regression",
            ensemble.VotingRegressor(
                [("a", featimp.RandomForestRegressor(3)), ("b", lightgbm.LGBMRegressor(**LIGHTGBM))]
            ),
        ),
    ],
)
@pytest.mark.parametrize("features", [None, {"a": [0, 3], "b": 1}])
def test_the_walk_equals_four_predictions(task, model, features):
    frame, y = make_frame(0, task)
    options = {"features": features, "sample_weight": np.arange(300) % 3, "random_state": 0}
    model.fit(frame, y)
    found, expected = (
        interaction_importance(model, frame, n_repeats=2, engine=engine, **options)
        for engine in ("compiled", "predict")
    )
    assert found.importances.max() > 1e-4
    np.testing.assert_allclose(found.importances, expected.importances, atol=1e-13)


def test_a_product_has_its_variance_and_the_rest_nothing():
    X = np.random.default_rng(0).normal(size=(20_000, 12))
    found = interaction_importance(lambda X: 2 * X[:, 3] * X[:, 11] + X.sum(axis=1), X, n_repeats=2)
    assert found["x3 x x11"].mean == pytest.approx(4, rel=0.1)
    assert np.count_nonzero(found.importances_mean) == 1
    assert len(found.feature_names) == 45
    assert "10 strongest" in repr(found)


def test_friedmans_pair_stands_out_and_stumps_have_none():
    X, y = make_friedman1(3000, 10, noise=1, random_state=0)
    model = ensemble.HistGradientBoostingRegressor(max_iter=60).fit(X, y)
    found = interaction_importance(model, X[:500], random_state=0)
    assert found["x0 x x1"].mean > 5 * np.sort(found.importances_mean)[-2]
    for additive in (model.set_params(max_depth=1), Ridge()):
        assert not interaction_importance(additive.fit(X, y), X[:200]).importances.any()


def test_a_wide_table_keeps_the_pairs_on_one_path():
    X, y = make_data(0)
    X = np.column_stack([np.zeros((len(X), 150)), X])
    model = featimp.DecisionTreeRegressor(max_depth=3).fit(X, y)
    found = interaction_importance(model, X, random_state=0)
    narrow = interaction_importance(model, X, features=range(150, 155), random_state=0)
    means = zip(narrow.feature_names, narrow.importances_mean, strict=True)
    assert (
        {name for name, mean in means if mean}
        <= set(found.feature_names)
        <= set(narrow.feature_names)
    )
    assert "share a path" in found.notes[0]
