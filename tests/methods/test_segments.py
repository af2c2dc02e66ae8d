import datetime
import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from reader_checks import make_data
from sklearn import metrics
from sklearn.linear_model import LinearRegression
from slow_shuffles import row_orders

import featimp
from featimp import FeatureImportanceError, segment_importance

MSE = "neg_mean_squared_error"


@pytest.mark.parametrize(
    "scoring", ["neg_log_loss", "roc_auc", metrics.make_scorer(metrics.cohen_kappa_score)]
)
def test_each_segment_is_scored_under_the_same_shuffles(scoring):
    X, y = make_data(0, "binary")
    model = featimp.RandomForestClassifier(5, min_samples_leaf=9).fit(X, y)
    by, weights = np.array(["a", "b", None])[np.arange(200) % 3], 1.0 + np.arange(200) % 4
    options = {"scoring": scoring, "sample_weight": weights, "n_repeats": 18, "random_state": 0}
    parts = segment_importance(model, X, y, by, features=[2, 0], **options)
    whole = featimp.permutation_importance(model, X, y, features=[2, 0], **options)
    np.testing.assert_array_equal(parts.whole.importances, whole.importances)
    assert parts.labels == ["a", "b", "missing"]
    score, rows = metrics.get_scorer(scoring), slice(2, None, 3)
    baseline = score(model, X[rows], y[rows], sample_weight=weights[rows])
    assert parts["missing"].baseline_score == pytest.approx(baseline)
    for repeat, order in list(enumerate(row_orders(0, 200, 18)))[::17]:
        shuffled = np.column_stack([X[order, 0], X[:, 1:]])[rows]
        drop = baseline - score(model, shuffled, y[rows], sample_weight=weights[rows])
        assert parts["missing"].importances[1, repeat] == pytest.approx(drop)


@pytest.mark.parametrize(
    ("task", "by"), [("multiclass", "class"), ("outputs", "output"), ("regression", "x1")]
)
def test_segments_average_to_the_whole(task, by):
    X, y = make_data(0, task)
    model = (featimp.RandomForestClassifier if by == "class" else featimp.RandomForestRegressor)(5)
    weights = None if by == "output" else np.arange(200) % 3
    parts = segment_importance(model.fit(X, y), X, y, by, sample_weight=weights)
    values = [part.importances for part in parts.values()]
    np.testing.assert_allclose(
        np.tensordot(parts.weights, values, 1), parts.whole.importances, atol=1e-14
    )
    baselines = [part.baseline_score for part in parts.values()]
    assert parts.weights @ baselines == pytest.approx(parts.whole.baseline_score)


def test_intervals_hold_and_the_test_finds_only_real_differences():
    rng, model = np.random.default_rng(0), LinearRegression().fit(np.eye(4, 3), [1, 1, 0.1, 0])
    by, rejected, covered = np.repeat([0, 1, 2], [60, 200, 340]), [], []
    for seed in range(150):
        X = rng.normal(size=(600, 3))
        y = X[:, 0] + X[:, 1] * np.where(by == 1, 0.3, 1) + rng.normal(size=600)
        parts = segment_importance(model, X, y, by, scoring=MSE, random_state=seed)
        rejected.append(parts.p_values(None) < 0.05)
        low, high = parts[1].confidence_interval()
        covered.append((low <= [2, 0.6, 0]) & (high >= np.array([2, 0.6, 0])))
    same, different, noise = np.mean(rejected, axis=0)
    assert max(same, noise) < 0.09 and different > 0.9
    assert 0.92 < np.mean(covered) < 0.98


def test_odd_segments():
    X, y = make_data(0, n_rows=2000)
    model = LinearRegression().fit(X, y)
    lone = segment_importance(model, X, y, np.arange(2000) == 5)
    assert np.isfinite(lone[True].importances).all() and "too few" in lone[True].uncertainty
    assert np.isnan(segment_importance(model, X, y, np.zeros(2000)).p_values()).all()
    many = segment_importance(model, X, y, np.arange(2000) // 2, features=[0])
    assert len(many) == 1000 and "6 largest of 1,000" in repr(many)
    for by, message in [("x0", "put them in bands"), ("no", "column's name"), ("class", "classes")]:
        with pytest.raises(FeatureImportanceError, match=message):
            segment_importance(model, X, y, by)
    with pytest.raises(FeatureImportanceError, match="score of the predictions"):
        segment_importance(model, X, y, "x1", scoring=lambda model, X, y: 0.0)


@pytest.mark.parametrize(
    ("by", "first", "n_lines"),
    [
        (pd.Series(pd.date_range("2020", periods=4).repeat(50)), datetime.date(2020, 1, 1), 5),
        (pd.period_range("2020", periods=4, freq="Q").repeat(50), pd.Period("2020Q1"), 5),
        (pd.cut(pd.Series(range(200)), 4, labels=["<b>$x", "d", "c", "a"]), "<b>$x", 0),
    ],
)
def test_displays(by, first, n_lines):
    X, y = make_data(0)
    found = segment_importance(LinearRegression().fit(X, y), X, y, by, random_state=3)
    parts = pickle.loads(pickle.dumps(found))
    assert parts.labels[0] == first
    pyplot.switch_backend("agg")
    ax = parts.plot()
    ax.figure.savefig(io.BytesIO(), dpi=30)
    pyplot.close()
    assert len(ax.lines) == n_lines and ax.get_xticklabels()[0].get_text() == str(first)
    assert "<b>$x" not in parts._repr_html_()
    assert parts.to_frame()["mean"][:5].tolist() == parts[str(first)].importances_mean.tolist()
    made = json.loads(parts.to_json())["parts"][str(first)]["provenance"]
    assert made == {
        "method": "segment_importance",
        "model": "sklearn.LinearRegression",
        "scorer": "r2",
        "rows": 200,
        "repeats": 5,
        "seed": 3,
        "version": featimp.__version__,
    }
