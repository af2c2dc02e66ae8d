"""No shortcut's rounding may change a score, whatever some other row holds."""

import lightgbm
import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from slow_shuffles import assert_same_as_sklearn, drops_by_loop, rough_table, row_orders

import featimp


@pytest.mark.parametrize("outlier", [9999999, -1e20])
@pytest.mark.parametrize("n_outliers", [1, 300])
@pytest.mark.parametrize("scoring", ["average_precision", "neg_log_loss", "accuracy"])
def test_outliers_in_a_linear_model(outlier, n_outliers, scoring):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(512, 4)) * 1.0
    y = X @ [2, 1, 0.5, 0.2] + rng.normal(size=len(X)) > 1.8
    model = LogisticRegression().fit(X, y)
    X[rng.choice(len(X), n_outliers), 0] = outlier
    found = assert_same_as_sklearn(model, X, y, scoring=scoring)
    assert found.engine == "compiled"
    options = {"scoring": scoring, "n_repeats": 3, "random_state": 0}
    by_entries = featimp.permutation_importance(model, sparse.csr_array(X), y, **options)
    np.testing.assert_allclose(by_entries.importances, found.importances, rtol=0, atol=1e-9)


def test_an_outlier_that_a_group_takes_with_it():
    X, y, _ = rough_table(0, n_classes=0, missing=0)
    model = Ridge().fit(X, y)
    X[3, :2], weights = 1e18, np.arange(len(y)) % 2 * 1.0

    def score(X):
        return -np.median(np.abs(model.predict(X) - y)[weights > 0])

    scorer = make_scorer(lambda y, p: -np.median(np.abs(p - y)[weights > 0]))
    found = featimp.permutation_importance(
        model, X, y, scoring=scorer, features={"g": [0, 1]}, random_state=0
    )
    expected = drops_by_loop(score, X, [[0, 1]], row_orders(0, len(y), 5))
    np.testing.assert_allclose(found.importances, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("seed", range(8))
def test_classes_that_tie_in_a_booster(seed):
    rng = np.random.default_rng(seed)
    n_classes = 3 if seed % 2 else 9
    X, y = rng.normal(size=(180, 3)), np.arange(180) % n_classes
    model = lightgbm.LGBMClassifier(n_estimators=3, min_child_samples=1, verbose=-1, n_jobs=1)
    found = assert_same_as_sklearn(model.fit(X[:27], y[:27]), X, y, scoring="roc_auc_ovr")
    assert found.engine == "compiled"


def test_a_scorer_gets_the_first_class_to_the_bit():
    X, y, _ = rough_table(0)
    model = RandomForestClassifier(10, random_state=0).fit(X[:80], y[:80])
    above = make_scorer(
        lambda y, p, pos_label: np.mean(p > 0.3), response_method="predict_proba", pos_label=0
    )
    assert assert_same_as_sklearn(model, X, y, scoring=above).engine == "compiled"


def test_exact_mode_beside_a_huge_leaf():
    X, y, _ = rough_table(0, 60, 3, n_classes=0, missing=0)
    X[0, 0], y[0] = 99, 1e18
    model = RandomForestRegressor(3, bootstrap=False, random_state=0).fit(X, y)
    X, y = X[1:], y[1:] + 0.1
    found = featimp.permutation_importance(
        model, X, y, scoring="neg_mean_absolute_error", n_repeats="exact"
    )
    orders = [np.roll(np.arange(len(y)), shift) for shift in range(len(y))]
    expected = drops_by_loop(lambda X: -np.abs(model.predict(X) - y).mean(), X, range(3), orders)
    np.testing.assert_allclose(found.importances_mean, expected.mean(axis=1), rtol=1e-12)


@pytest.mark.parametrize("column", [0, 3])
@pytest.mark.parametrize("value", [-50.0, 50.0, np.nan])
@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_the_check_sees_a_misreading_on_one_extreme_row(monkeypatch, column, value, method):
    X, y, _ = rough_table(0, 2000, missing=0)
    model = RandomForestClassifier(3, random_state=0).fit(X, y)
    X[1234, column], respond = value, getattr(RandomForestClassifier, method)

    def odd_one_out(self, X):
        answer, is_odd = respond(self, X), ~(np.abs(X[:, column]) < 50)
        answer[is_odd] = 1 - answer[is_odd]
        return answer

    monkeypatch.setattr("featimp.readers.identity._is_original", lambda method, name: True)
    monkeypatch.setattr(RandomForestClassifier, method, odd_one_out)
    scoring = ["accuracy", "neg_brier_score"]
    found = featimp.permutation_importance(model, X, y, scoring=scoring, n_repeats=1)
    assert "differs from its own" in found["accuracy"].engine_reason
