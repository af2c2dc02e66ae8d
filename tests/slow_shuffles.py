"""Slow, obvious versions of the permutation methods, and small models with known answers."""

import numpy as np
from sklearn import inspection
from sklearn.base import BaseEstimator, RegressorMixin

import featimp


def assert_same_as_sklearn(model, X, y, atol=1e-9, **options):
    options = {"n_repeats": 3, "random_state": 0} | options
    found = featimp.permutation_importance(model, X, y, **options)
    expected = inspection.permutation_importance(model, X, y, **options)
    pairs = (
        [(found[k], expected[k]) for k in expected]
        if isinstance(found, dict)
        else [(found, expected)]
    )
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours.importances, theirs.importances, rtol=0, atol=atol)
    return found


def row_orders(seed, n_rows, n_repeats):
    """The row orders that scikit-learn's permutation_importance uses."""
    generator = np.random.RandomState(np.random.RandomState(seed).randint(2**31, dtype=np.int64))
    step, order = np.arange(n_rows), np.arange(n_rows)
    for _ in range(n_repeats):
        generator.shuffle(step)
        order = order[step]
        yield order


def drops_by_loop(score, X, groups, orders):
    drops = []
    for order in orders:
        drops.append([])
        for group in groups:
            shuffled = X.copy()
            shuffled[:, group] = X[order][:, group]
            drops[-1].append(score(X) - score(shuffled))
    return np.transpose(drops)


def rough_table(seed, n_rows=160, n_columns=5, n_classes=2, missing=0.1):
    """Ties, NaN and weights with zeros. With no classes, y is a number."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    X[:, ::2] = X[:, ::2].round()
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=n_rows)
    if n_classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y)
    X[rng.random(X.shape) < missing] = np.nan
    return X, y, rng.integers(0, 4, n_rows) / 3


class Formula(RegressorMixin, BaseEstimator):
    def __init__(self, function):
        self.function = function

    def fit(self, X, y, sample_weight=None):
        return self

    def predict(self, X):
        return self.function(X)


class FirstColumn:
    """No scikit-learn model: it learns nothing, and gives its first column as P(y = 1)."""

    def fit(self, X, y, sample_weight=None):
        return self

    def predict_proba(self, X):
        return X[:, 0]
