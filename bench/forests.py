"""Every library's forest behind one call, with its data prepared off the clock."""

from collections.abc import Callable
from functools import partial
from math import isqrt
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn import ensemble, metrics, tree

import featimp
from bench.harness import Skip, need
from bench.workloads import THREADS, Workload

# A fit gives the model, and a call that predicts the test rows.
Fit: TypeAlias = Callable[[], tuple[Any, Callable[[], Any]]]


def text_columns(X: Any) -> list[str]:
    return list(X.select_dtypes(exclude="number")) if hasattr(X, "select_dtypes") else []


def coded(data: Workload) -> Workload:
    """Text and categories as ordinal codes, for the libraries that take only numbers."""
    levels = {name: data.X[name].dropna().unique() for name in text_columns(data.X)}
    codes = {name: {level: i for i, level in enumerate(seen)} for name, seen in levels.items()}

    def encode(X: Any) -> Any:
        return X.assign(**{name: X[name].map(codes[name]).astype(float) for name in codes})

    return data.convert(encode) if codes else data


def dense(data: Workload) -> Workload:
    """For the libraries that take no sparse matrix, or hand it to scikit-learn."""
    return data.convert(lambda X: X.toarray()) if sparse.issparse(data.X) else data


def held_out_score(data: Workload, predicted: Any) -> str:
    if data.is_classification:
        return f"accuracy {np.mean(np.asarray(predicted).astype(int) == data.y_test):.3f}"
    return f"R² {metrics.r2_score(data.y_test, predicted):.3f}"


def _estimator(library: Any, data: Workload, kind: str) -> Fit:
    def fit() -> tuple[Any, Callable[[], Any]]:
        model = data.estimator(library, kind).fit(data.X, data.y, sample_weight=data.weights)
        return model, partial(model.predict, data.X_test)

    return fit


def ours(data: Workload, kind: str = "RandomForest") -> Fit:
    return _estimator(featimp, data, kind)


def scikit_learn(data: Workload, kind: str = "RandomForest") -> Fit:
    return _estimator(tree if kind == "DecisionTree" else ensemble, coded(data), kind)


def intelex(data: Workload, kind: str = "RandomForest") -> Fit:
    return _estimator(need("sklearnex.ensemble"), dense(coded(data)), kind)


def pyfru(data: Workload, importance: bool = False) -> Fit:
    library, pd = need("pyfru"), need("pandas")
    data = dense(coded(data)).convert(lambda X: pd.DataFrame(np.asarray(X)).rename(columns=str))
    if data.weights is not None or pd.concat([data.X, data.X_test]).isna().any(axis=None):
        raise Skip("pyfru takes neither weights nor gaps")
    y = pd.Series(data.y)
    y = y.astype(str).astype("category") if data.is_classification else y
    make = (
        library.RandomForestClassifier if data.is_classification else library.RandomForestRegressor
    )

    def fit() -> tuple[Any, Callable[[], Any]]:
        model = make(data.trees, _tries(data), True, importance, seed=0, threads=THREADS)
        model.fit(data.X, y)
        return model, partial(model.predict, data.X_test)

    return fit


def ydf(data: Workload, importance: bool = False) -> Fit:
    library, data = need("ydf"), dense(data)
    library.verbose(0)
    extra = {"y": data.y} | ({} if data.weights is None else {"weight": data.weights})
    if text := text_columns(data.X):  # it takes text itself, as featimp does
        train, test = (
            X.assign(
                **{name: X[name].astype(str).fillna("").astype(object) for name in text}
            ).rename(columns=str)
            for X in (data.X, data.X_test)
        )
        train = train.assign(**extra)
    else:
        train, test = (
            {f"x{i}": column for i, column in enumerate(np.asarray(X, np.float32).T.copy())}
            for X in (data.X, data.X_test)
        )
        train |= extra

    def fit() -> tuple[Any, Callable[[], Any]]:
        model = library.RandomForestLearner(
            "y",
            library.Task.CLASSIFICATION if data.is_classification else library.Task.REGRESSION,
            weights=None if data.weights is None else "weight",
            num_trees=data.trees,
            num_candidate_attributes=_tries(data),
            max_depth=-1,
            min_examples=1,
            compute_oob_performances=importance,
            compute_oob_variable_importances=importance,
            num_threads=THREADS,
        ).train(train)
        return model, partial(
            model.predict_class if data.is_classification else model.predict, test
        )

    return fit


def _tries(data: Workload) -> int:
    return data.max_features if isinstance(data.max_features, int) else isqrt(data.X.shape[1])
