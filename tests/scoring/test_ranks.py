"""Concordance, NDCG and rank IC, beside their definitions."""

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis, IPCRidge
from sksurv.util import Surv
from slow_shuffles import assert_same_as_sklearn, drops_by_loop, rough_table, row_orders

import featimp
from featimp import _core

X, y, weights = rough_table(0, 200, 3, n_classes=0, missing=0)
grades, labels = np.digitize(y, [0, 2]), np.random.default_rng(0).integers(15, size=len(y))
times, is_event = np.exp(-y / 2).round(1) + 0.1, X[:, 2] < 1
forest = RandomForestRegressor(2, max_depth=3, random_state=0).fit(X, y)


def mean_over(labels, measure, truth, predicted, weights=None):
    weights = np.ones(len(truth)) if weights is None else weights
    parts = [labels == label for label in np.unique(labels)]
    values = [measure(truth[rows], predicted[rows]) for rows in parts]
    return np.average(values, weights=[weights[rows].mean() for rows in parts])


def spearman(truth, predicted):
    return stats.spearmanr(truth, predicted).statistic if np.ptp(predicted) else 0


def harrell(risks, weights):
    is_later = (times > times[:, None]) | (times == times[:, None]) & ~is_event
    pairs = is_later * is_event[:, None] * np.outer(weights, weights)
    return (pairs * (1 + np.sign(risks[:, None] - risks)) / 2).sum() / pairs.sum()


@pytest.mark.parametrize(
    ("scorer", "measure"),
    [
        (featimp.ndcg(labels), lambda y, p: ndcg_score([y], [p])),
        (featimp.ndcg(labels.astype(str), k=3), lambda y, p: ndcg_score([y], [p], k=3)),
        (featimp.rank_ic(labels), spearman),
    ],
)
def test_means_over_groups(scorer, measure):
    def score(X):
        return mean_over(labels, measure, grades, forest.predict(X), weights)

    options = {"scoring": scorer, "sample_weight": weights, "n_repeats": 2, "random_state": 0}
    found = featimp.permutation_importance(forest, X, grades, **options)
    expected = drops_by_loop(score, X, range(3), row_orders(0, len(y), 2))
    np.testing.assert_allclose(found.importances, expected, atol=1e-12)
    assert scorer(forest, X, grades, weights) == pytest.approx(score(X)) == found.baseline_score
    assert found.engine == "compiled" and found.confidence_interval()[0][0] > 0
    assert "queries" in repr(found) or "dates" in repr(found)


def test_labels_follow_their_rows():
    found = featimp.mean_decrease_accuracy(
        Ridge(), X, y, groups=labels, scoring=featimp.rank_ic(labels)
    )
    scores = [
        mean_over(labels[test], spearman, y[test], Ridge().fit(X[train], y[train]).predict(X[test]))
        for train, test in GroupKFold().split(X, y, labels)
    ]
    assert found.baseline_score == pytest.approx(np.mean(scores))
    with pytest.raises(featimp.LengthMismatchError, match="dates"):
        featimp.permutation_importance(forest, X, y, scoring=featimp.rank_ic(labels[1:]))


@pytest.mark.parametrize(
    "outcome", [Surv.from_arrays(is_event, times), np.where(is_event, times, -times)]
)
def test_concordance_counts_every_comparable_pair(outcome):
    options = {"scoring": "concordance", "sample_weight": weights, "random_state": 0}
    found = featimp.permutation_importance(forest, X, outcome, **options)
    orders = row_orders(0, len(y), 5)
    expected = drops_by_loop(lambda X: harrell(forest.predict(X), weights), X, range(3), orders)
    np.testing.assert_allclose(found.importances, expected, atol=1e-12)
    assert found.engine == "compiled" and found.confidence_interval()[0][0] > 0


def test_a_rows_influence_on_concordance_is_the_derivative_by_its_weight():
    stages = 2 * np.unique(times, return_inverse=True)[1] + ~is_event
    order, risks, influence = stages.argsort(), forest.predict(X), np.empty(len(y))
    rows = stages[order], is_event[order].view(np.uint8), weights[order]
    score = _core.concordance(risks[order], risks[order].argsort(), *rows, 0, influence)
    nudged = [harrell(risks, weights * (1 + 1e-6 * row)) for row in np.eye(len(y))[order]]
    np.testing.assert_allclose(influence, (np.array(nudged) - score) / 1e-6, atol=1e-8)


@pytest.mark.parametrize(
    "model",
    [CoxPHSurvivalAnalysis(), IPCRidge(), make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis())],
)
def test_survival_models(model):
    outcome = Surv.from_arrays(is_event | (times == times.max()), times)
    assert assert_same_as_sklearn(model.fit(X, outcome), X, outcome).scoring == "concordance"
    found = featimp.mean_decrease_accuracy(
        model, X, Surv.from_arrays(times > 0, times), random_state=0
    )
    assert found.importances_mean.argmax() == 0 and found.baseline_score > 0.65


@pytest.mark.parametrize("method", [featimp.permutation_importance, featimp.mean_decrease_accuracy])
def test_a_cox_booster_is_scored_by_concordance(method):
    signed = np.where(is_event, times, -times)
    model = xgboost.XGBRegressor(objective="survival:cox", n_estimators=5).fit(X, signed)
    found = method(model, X, signed, random_state=0)
    assert found.scoring == "concordance" and found.baseline_score > 0.65


@pytest.mark.parametrize(
    "ranker",
    [
        lightgbm.LGBMRanker(n_estimators=5, verbose=-1),
        xgboost.XGBRanker(n_estimators=5),
        catboost.CatBoostRanker(iterations=20, verbose=0, allow_writing_files=False),
        make_pipeline(StandardScaler(), lightgbm.LGBMRanker(n_estimators=5, verbose=-1)),
    ],
)
def test_rankers_get_their_queries_in_any_row_order(ranker):
    options = {"groups": labels, "sample_weight": weights + 1, "random_state": 0}
    grades = np.digitize(X[:, 1] + labels / 15, [0, 1, 2])
    found = featimp.mean_decrease_accuracy(ranker, X, grades, **options)
    assert (
        found.scoring == "ndcg"
        and found.importances_mean.argmax() == 1
        and found.baseline_score > 0.95
    )
    with pytest.raises(featimp.FeatureImportanceError, match="groups must"):
        featimp.mean_decrease_accuracy(ranker, X, grades)
