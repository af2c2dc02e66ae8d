import lightgbm
import numpy as np
import pytest
from reader_checks import make_data, make_frame
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import FixedThresholdClassifier
from subsets import enumerated, mean_over

import featimp
from featimp import FeatureImportanceError, sage_importance


def boosted():
    return lightgbm.LGBMClassifier(n_estimators=15, min_child_samples=5, verbose=-1, n_jobs=1)


def test_intervals_cover_the_closed_form_of_a_linear_model():
    rng, slopes = np.random.default_rng(0), np.array([1.0, 0.5, -0.5, 0.0])
    mixing = np.eye(4) + 0.4 * np.eye(4, k=1)
    model = LinearRegression().fit(np.vstack([np.eye(4), np.zeros(4)]), np.append(slopes, 0))
    truth, hits = slopes * (mixing.T @ mixing @ slopes), []
    for seed in range(100):
        X = rng.normal(size=(300, 4)) @ mixing
        y = X @ slopes + rng.normal(size=300)
        found = sage_importance(model, X, y, scoring="neg_mean_squared_error", random_state=seed)
        low, high = found.confidence_interval()
        hits.append(((low <= truth) & (truth <= high))[:3])
    assert 0.91 < np.mean(hits) < 0.985


@pytest.mark.parametrize("n_background", [20, 150])
def test_shares_are_near_enumeration_and_add_up(n_background):
    frame, y = make_frame(0, "binary")
    model, background = boosted().fit(frame[:200], y[:200]), frame[:n_background]
    X, y, weights = frame[200:], y[200:], 1.0 + np.arange(100) % 3
    chances = mean_over(lambda X: model.predict_proba(X)[:, 1], X, background, np.c_[:4])
    options = {"background": background, "sample_weight": weights, "random_state": 0}
    results = sage_importance(model, X, y, scoring=["neg_log_loss", "accuracy"], **options)
    scores = {
        "neg_log_loss": lambda p: -metrics.log_loss(y, p, sample_weight=weights),
        "accuracy": lambda p: metrics.accuracy_score(y, p > 0.5, sample_weight=weights),
    }
    for name, score in scores.items():
        expected = enumerated(lambda present, s=score: np.array([s(chances(present))]), 4)[0]
        found = results[name]
        assert found.importances_mean.sum() == pytest.approx(expected.sum(), abs=1e-12)
        assert np.linalg.norm(found.importances_mean - expected) < np.linalg.norm(
            found.uncertainty.standard_error
        )


def test_engines_and_threads_agree_and_an_unused_column_gets_nothing():
    X, y = make_data(0, "multiclass", gaps=0.1)
    X[:150, 4] = 0
    model = boosted().fit(X[:150], y[:150])
    one, two, called = (
        sage_importance(model, X[150:], y[150:], random_state=0, **options)
        for options in ({"n_jobs": 1}, {"n_jobs": 2}, {"engine": "predict"})
    )
    np.testing.assert_array_equal(one.importances, two.importances)
    np.testing.assert_allclose(one.importances, called.importances, atol=1e-12)
    assert one["x4"].mean == 0


def test_a_forests_shares_of_r2_add_up():
    X, y = make_data(0)
    model = featimp.RandomForestRegressor(5).fit(X[:100], y[:100])
    X, y = X[100:], y[100:]
    gain = model.score(X, y) - metrics.r2_score(y, np.full(100, model.predict(X).mean()))
    assert sage_importance(model, X, y).importances_mean.sum() == pytest.approx(gain)


def test_scores_that_have_no_shares_are_refused():
    X, y = make_data(0, "binary")
    model = FixedThresholdClassifier(boosted(), threshold=0.2).fit(X, y)
    with pytest.raises(FeatureImportanceError, match="mean over rows"):
        sage_importance(model, X, y, scoring="roc_auc")
    with pytest.raises(FeatureImportanceError, match="likeliest class"):
        sage_importance(model, X, y, scoring="accuracy")
