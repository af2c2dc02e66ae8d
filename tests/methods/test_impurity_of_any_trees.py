import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from reader_checks import make_data, make_frame
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeClassifier

import featimp
from featimp import FeatureImportanceError, mean_decrease_impurity


def assert_shares(model, gains):
    found = mean_decrease_impurity(model).importances_mean
    np.testing.assert_allclose(found, np.divide(gains, np.sum(gains)), atol=1e-5)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_each_boosters_own_total_gain(task):
    frame, y = make_frame(0, task)
    model = lightgbm.LGBMClassifier(n_estimators=9, verbose=-1, n_jobs=1).fit(frame, y)
    for each in (model, model.booster_):
        assert_shares(each, model.booster_.feature_importance("gain"))
    model = xgboost.XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1).fit(frame, y)
    gains = model.get_booster().get_score(importance_type="total_gain")
    assert_shares(model, [gains.get(name, 0) for name in frame])
    assert mean_decrease_impurity(model).feature_names == list(frame)
    codes = frame.assign(colour=frame.colour.cat.codes, shop=frame.shop.cat.codes)
    model = catboost.CatBoostClassifier(
        9, verbose=0, allow_writing_files=False, cat_features=["shop"]
    )
    assert_shares(model.fit(codes, y), model.feature_importances_)
    assert mean_decrease_impurity(model).feature_names == list(frame)
    X, y = make_data(0, task)
    model = ensemble.GradientBoostingClassifier(n_estimators=9).fit(X, y)
    assert_shares(model, model.feature_importances_)


def test_histogram_boosting_by_its_nodes():
    frame, y = make_frame(0)
    model = ensemble.HistGradientBoostingRegressor(max_iter=5).fit(frame, y)
    nodes = np.concatenate([stage[0].nodes for stage in model._predictors])
    splits = nodes[nodes["is_leaf"] == 0]
    assert_shares(model, np.bincount(splits["feature_idx"], splits["gain"], 4)[[2, 0, 3, 1]])


def test_a_one_hot_pipeline_in_a_search():
    frame, y = make_frame(0)
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((encoder, ["colour", "shop"]), (SimpleImputer(), ["size"]))
    pipeline = make_pipeline(columns, ensemble.RandomForestRegressor(20, random_state=0))
    search = GridSearchCV(pipeline, {}, cv=2).fit(frame, y)
    steps, forest = search.best_estimator_
    owners = [1] * 5 + [3] * 41 + [0]
    assert_shares(search, np.bincount(owners, forest.feature_importances_))
    encoded, groups = (
        steps.transform(frame),
        {at: np.flatnonzero(np.equal(owners, at)) for at in (0, 1, 3)},
    )
    for method, options in [
        (featimp.oob_impurity_importance, {}),
        (featimp.oob_permutation_importance, {"random_state": 0}),
    ]:
        expected = method(forest, encoded, y, features=groups, **options).importances
        found = method(search, frame, y, **options).importances
        np.testing.assert_allclose(found, np.insert(expected, 2, 0, axis=0), atol=1e-12)


def test_a_bag_of_trees_is_scored_out_of_bag():
    X, y = make_data(0, "multiclass")
    bag = ensemble.BaggingClassifier(DecisionTreeClassifier(), 30, max_features=4, oob_score=True)
    model = make_pipeline(StandardScaler(), bag).fit(X, y)
    result = featimp.oob_permutation_importance(model, X, y, scoring="accuracy")
    assert result.baseline_score == pytest.approx(bag.oob_score_)
    assert featimp.oob_impurity_importance(model, X, y).importances_mean.argmax() == 0
    with pytest.raises(FeatureImportanceError, match="training data"):
        featimp.oob_permutation_importance(model, X[::-1], y[::-1])


def test_what_has_no_answer_is_refused():
    X, y = make_data(0)
    forest = featimp.RandomForestRegressor(5)
    partly = make_column_transformer((PCA(1), [0, 1]), remainder="passthrough")
    for step in (PCA(), partly):
        with pytest.raises(FeatureImportanceError, match="PCA"):
            mean_decrease_impurity(make_pipeline(step, forest).fit(X, y))
    with pytest.raises(FeatureImportanceError, match="fitted on y"):
        featimp.oob_permutation_importance(make_pipeline(TargetEncoder(), forest).fit(X, y), X, y)
    with pytest.raises(FeatureImportanceError, match="one bag of trees"):
        featimp.oob_permutation_importance(ensemble.GradientBoostingRegressor().fit(X, y), X, y)
