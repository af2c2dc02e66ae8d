"""Inputs that trip importance tools up, through the methods that refit."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsRegressor
from slow_shuffles import Formula, rough_table

import featimp
from featimp import drop_column_importance, mean_decrease_accuracy, single_feature_importance

REFITTING = [mean_decrease_accuracy, drop_column_importance, single_feature_importance]


def every_kind_of_column(n_rows=200):
    rng = np.random.default_rng(0)
    columns = [
        pd.Categorical(rng.choice(list("xyz"), n_rows), list("zyx")),
        pd.array(rng.choice([1, 2, None], n_rows), "Int64"),
        rng.random(n_rows) < 0.5,
        pd.to_datetime(rng.integers(0, 900, n_rows), unit="D", utc=True),
        rng.choice(["a", "b", None], n_rows),
        pd.array(rng.choice([0.5, 1.5, None], n_rows), "double[pyarrow]"),
    ]
    return pd.DataFrame(dict(enumerate(columns)), index=rng.permutation(n_rows) // 2)


@pytest.mark.parametrize("column", range(6))
def test_any_kind_of_column_can_rank_first_from_pandas_and_polars(column):
    frame = every_kind_of_column()
    values = frame[column]
    is_marked = values.isna() | values.astype(str).isin(["x", "True"])
    y = values.dt.year == 1970 if column == 3 else is_marked
    model = featimp.RandomForestClassifier(5, max_features=None, random_state=0)
    found = mean_decrease_accuracy(model, frame, y, cv=2, random_state=0)
    assert found[str(column)].mean > 0.8
    twin = pl.from_pandas(frame.rename(columns=str))
    again = mean_decrease_accuracy(model, twin, pl.Series(y.to_numpy(bool)), cv=2, random_state=0)
    np.testing.assert_array_equal(again.importances, found.importances)


def test_each_fold_reaches_the_model_with_its_dtypes_and_by_position():
    frame = every_kind_of_column()

    class Checker(Formula):
        def fit(self, X, y):
            assert X.dtypes.equals(frame.dtypes)
            assert X.index.equals(y.index)
            np.testing.assert_array_equal(self.predict(X), y)
            return self

    def is_x(X):
        assert X.dtypes.equals(frame.dtypes)
        return (X[0] == "x") * 1.0

    found = mean_decrease_accuracy(Checker(is_x), frame, is_x(frame), cv=2)
    np.testing.assert_allclose(found.importances_mean, [1, 0, 0, 0, 0, 0])


@pytest.mark.parametrize("method", REFITTING)
def test_the_model_decides_about_seeds_and_nan(method):
    X, y, _ = rough_table(0, n_columns=3, n_classes=0)
    y += 3 * np.nan_to_num(X[:, 0])
    accepts, unseeded = HistGradientBoostingRegressor(max_iter=5), KNeighborsRegressor()
    assert method(accepts, X, y, cv=2).importances_mean.argmax() == 0
    assert accepts.random_state is None
    assert method(unseeded, np.nan_to_num(X), y, cv=2).importances_mean.argmax() == 0
    with pytest.raises(ValueError, match="KNeighborsRegressor does not accept missing values"):
        method(unseeded, X, y, cv=2)


@pytest.mark.parametrize("labels", [["no", "yes"], [1, 2], [-1, 1]])
def test_the_names_of_the_classes_make_no_difference(labels):
    X, y, _ = rough_table(0, missing=0)
    options = {"scoring": ["neg_brier_score", "roc_auc", "accuracy"], "random_state": 0}
    plain, named = (
        mean_decrease_accuracy(LogisticRegression(), X, target, **options)
        for target in (y, np.array(labels)[y])
    )
    for name, result in plain.items():
        np.testing.assert_array_equal(named[name].importances, result.importances)


@pytest.mark.parametrize("model", [MultinomialNB(), LogisticRegression()])
def test_a_wide_sparse_matrix_stays_sparse_in_every_fold(model):
    rng, (n_rows, n_columns) = np.random.default_rng(0), (2000, 50_000)
    y = np.arange(n_rows) % 2
    places = np.repeat(np.arange(n_rows), 2), np.c_[y, rng.integers(2, n_columns, n_rows)].ravel()
    X = sparse.csr_array((np.ones(2 * n_rows), places), (n_rows, n_columns))
    tracemalloc.start()
    try:
        found = mean_decrease_accuracy(model, X, y, cv=2, features={"class": [0, 1], "other": 2})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert found["class"].mean > 0.9
    assert peak < 8 * n_rows * n_columns / 10
