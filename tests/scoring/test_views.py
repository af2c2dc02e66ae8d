"""What a scorer is given, for models with and without scikit-learn's tags."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
import statsmodels.api as sm
import xgboost
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import RFE
from sklearn.linear_model import GammaRegressor, LogisticRegression, LogisticRegressionCV, Ridge
from sklearn.metrics import make_scorer
from sklearn.multiclass import OneVsOneClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from slow_shuffles import Formula, assert_same_as_sklearn, drops_by_loop, rough_table, row_orders

import featimp

X, y, weights = rough_table(0, n_columns=3, n_classes=0, missing=0)
event, level = (y > 0) * 1, np.digitize(y, [-1, 1])


def assert_scores_by(score, model, target, **options):
    found = featimp.permutation_importance(model, X, target, random_state=0, **options)
    expected = drops_by_loop(score, X, range(3), row_orders(0, len(X), 5))
    np.testing.assert_allclose(found.importances, expected, rtol=0, atol=1e-6)
    assert found.baseline_score == pytest.approx(score(X))
    return found


def bare_boosters():
    settings = {"iterations": 5, "verbose": 0, "allow_writing_files": False}
    yield lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(X, event), 5)
    yield catboost.CatBoost({"loss_function": "Logloss", **settings}).fit(X, event)
    for objective in ("binary:logistic", "binary:logitraw"):
        yield xgboost.train({"objective": objective}, xgboost.DMatrix(X, event), 5)


@pytest.mark.parametrize("booster", bare_boosters())
def test_a_scorer_gets_a_bare_booster_or_its_own_output(booster):
    def output(model, X):
        return model.predict(xgboost.DMatrix(X) if isinstance(model, xgboost.Booster) else X)

    def by_model(model, X, y):
        assert model is booster
        return np.mean(output(model, X) * y)

    def score(X):
        return by_model(booster, X, event)

    assert_scores_by(score, booster, event, scoring=by_model)
    by_output = make_scorer(lambda y, p: np.mean(p * y))
    assert assert_scores_by(score, booster, event, scoring=by_output).engine == "compiled"


def test_a_scorer_gets_no_column_for_a_class_that_the_model_lacks():
    model = LogisticRegression().fit(X, level + 1)
    first = make_scorer(lambda y, p: np.mean(p[:, 0] * y), response_method="predict_proba")
    assert_same_as_sklearn(model, X, np.append(0, level[1:] + 1), scoring=first)


def test_a_scorer_gets_the_shape_of_the_models_output():
    model = catboost.CatBoostClassifier(3, verbose=0, allow_writing_files=False).fit(X, level)
    assert_same_as_sklearn(model, X, level, scoring=make_scorer(lambda y, p: p[:, 0] @ y))


@pytest.mark.parametrize(
    "scoring", [lambda m, X, y: m.predict(X) @ y, make_scorer(lambda y, p: y @ p), "r2"]
)
def test_y_need_not_hold_labels_that_are_not_compared(scoring):
    assert_same_as_sklearn(LogisticRegression().fit(X, event), X, y, scoring=scoring)


@pytest.mark.parametrize("scoring", ["roc_auc", "neg_log_loss"])
def test_two_other_labels_for_a_score_of_probabilities(scoring):
    assert_same_as_sklearn(LogisticRegression().fit(X, event), X, event + 1, scoring=scoring)


def test_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        scorers = {
            f"{name} {wanted}": make_scorer(metric).set_score_request(sample_weight=wanted)
            for name, metric in [("r2", metrics.r2_score), ("pinball", metrics.mean_pinball_loss)]
            for wanted in (False, True)
        }
        assert_same_as_sklearn(Ridge().fit(X, y), X, y, scoring=scorers, sample_weight=weights)
        options = {"scoring": scorers["r2 False"], "random_state": 0}
        plain = featimp.mean_decrease_accuracy(Ridge(), X, y, **options)
        model = Ridge().set_fit_request(sample_weight=False)
        routed = featimp.mean_decrease_accuracy(model, X, y, sample_weight=weights, **options)
    np.testing.assert_array_equal(routed.importances, plain.importances)


@pytest.mark.parametrize("method", [featimp.permutation_importance, featimp.drop_column_importance])
def test_scorers_with_a_key_in_common_keep_both(method):
    scoring = {"a": lambda *_: {"r2": 5, "u": 1}, "b": lambda *_: {"u": 2, "v": 3}, "r2": "r2"}
    found = method(Ridge().fit(X, y), X, y, scoring=scoring)
    baselines = {name: result.baseline_score for name, result in found.items()}
    assert 0 < baselines.pop("r2") < 1
    assert baselines == {"a_r2": 5, "a_u": 1, "b_u": 2, "v": 3}


def test_a_class_with_no_weight():
    model, scoring = LogisticRegression().fit(X, level), "roc_auc_ovr_weighted"
    with pytest.warns(UserWarning, match="No positive"):
        assert_same_as_sklearn(model, X, level, scoring=scoring, sample_weight=(level > 0) * 1.0)


@pytest.mark.parametrize(
    ("scoring", "metric"),
    [
        ("roc_auc", metrics.roc_auc_score),
        ("neg_log_loss", lambda y, p: -metrics.log_loss(y, p)),
        ("f1_macro", lambda y, p: metrics.f1_score(y, p >= 0.5, average="macro")),
        (None, lambda y, p: metrics.accuracy_score(y, p >= 0.5)),
    ],
)
def test_a_predict_that_gives_a_probability(scoring, metric):
    model, words = sm.Logit(event, X).fit(disp=0), np.array(["no", "yes"])[event]
    assert_scores_by(lambda X: metric(event, model.predict(X)), model, words, scoring=scoring)


def test_a_predict_that_gives_a_probability_for_each_class():
    model = sm.MNLogit(level, X).fit(disp=0)
    assert_scores_by(
        lambda X: -metrics.log_loss(level, model.predict(X)), model, level, scoring="neg_log_loss"
    )


def test_a_regressor_of_zeros_and_ones_stays_compiled():
    model = RandomForestRegressor(3, min_samples_leaf=5, random_state=0).fit(X, event)
    found = assert_scores_by(
        lambda X: metrics.roc_auc_score(event, model.predict(X)), model, event, scoring="roc_auc"
    )
    assert found.engine == "compiled"


def test_classes_in_the_order_that_ydf_lists_them():
    class Reversed:
        def label_classes(self):
            return ["true", "false"]

        def predict(self, X):
            return 1 / (1 + np.exp(X[:, 0]))

    assert_scores_by(
        lambda X: metrics.roc_auc_score(event, X[:, 0]), Reversed(), y > 0, scoring="roc_auc"
    )


def test_an_attribute_that_is_merely_present_settles_nothing():
    class Regressor:
        classes_ = None
        predict_proba = predict = staticmethod(lambda X: X[:, 0])

    assert_scores_by(lambda X: metrics.r2_score(y, X[:, 0]), Regressor(), y)


class Clipped(Pipeline):
    def predict(self, X):
        return super().predict(X).clip(0)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("model", "target", "engine"),
    [
        (GammaRegressor(), np.exp(y / 4), "compiled"),
        (RFE(Ridge()), y, "compiled"),
        (LogisticRegressionCV(Cs=2, cv=2, scoring="neg_log_loss"), event, "compiled"),
        (Clipped([("scale", StandardScaler()), ("ridge", Ridge())]), y, "predict"),
        (OneVsOneClassifier(LogisticRegression()), event, None),
    ],
)
def test_default_scores(model, target, engine):
    assert engine in (None, assert_same_as_sklearn(model.fit(X, target), X, target).engine)


def test_no_model_gets_r2_by_accident():
    with pytest.raises(featimp.FeatureImportanceError, match="ndcg"):
        ranker = lightgbm.LGBMRanker(n_estimators=2, verbose=-1).fit(X, level, group=[len(X)])
        featimp.permutation_importance(ranker, X, level)
    found = featimp.mean_decrease_accuracy(KMeans(2, random_state=0), X, y, relative=False)
    assert found.scoring == "score"


@pytest.mark.parametrize(
    "labels", [["a b", "a_b", "c"], [0.5, 1.5, np.nan], [("a", 1), ("a", 2), ("b", 1)]]
)
@pytest.mark.parametrize("engine", ["auto", "predict"])
def test_odd_column_labels(labels, engine):
    frame = pd.DataFrame(X, columns=labels)
    model = Ridge().fit(frame, y)
    found = featimp.permutation_importance(model, frame, y, random_state=0, engine=engine)
    expected = featimp.permutation_importance(Ridge().fit(X, y), X, y, random_state=0)
    np.testing.assert_allclose(found.importances, expected.importances, atol=1e-12)


def test_more_axes_are_shuffled_along_the_second():
    series = np.random.default_rng(0).normal(size=(len(y), 3, 4))
    model = Formula(lambda X: X[:, 0, -1] * X[:, 1, 0])
    found = featimp.permutation_importance(model, series, y, random_state=0)
    expected = drops_by_loop(
        lambda X: model.score(X, y), series, range(3), row_orders(0, len(y), 5)
    )
    np.testing.assert_allclose(found.importances, expected, atol=1e-12)
    assert featimp.drop_column_importance(model, series, y).importances_mean[2] == 0
    with pytest.raises(featimp.FeatureImportanceError, match="rows by columns"):
        featimp.RandomForestRegressor().fit(series, y)
