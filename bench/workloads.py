"""The four workloads, and the shape that every benchmark's data takes."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.datasets import make_classification, make_friedman1

THREADS = 2
# Training rows, test rows, features.
SHAPES = {
    "clf": (10_000, 5_000, 40),
    "reg": (20_000, 5_000, 30),
    "wide": (2_000, 1_000, 1_000),
    "tall": (100_000, 20_000, 50),
}


@dataclass(frozen=True, eq=False)
class Workload:
    X: Any
    y: Any
    X_test: Any
    y_test: Any
    is_classification: bool = True
    max_features: int | str = "sqrt"
    trees: int = 100
    repeats: int = 10
    weights: Any = None  # of the training rows
    scorer: str | None = None

    @property
    def scoring(self) -> str:
        usual = "neg_log_loss" if self.is_classification else "neg_mean_squared_error"
        return self.scorer or usual

    def estimator(self, library: Any, kind: str = "RandomForest", **options: Any) -> Any:
        """An unfitted model from any library that has scikit-learn's class names."""
        settings: dict[str, Any] = {"random_state": 0}
        if kind != "DecisionTree":
            settings.update(n_estimators=self.trees, max_features=self.max_features, n_jobs=THREADS)
        task = "Classifier" if self.is_classification else "Regressor"
        return getattr(library, kind + task)(**settings | options)

    def but(self, **changes: Any) -> Self:
        return replace(self, **changes)

    def convert(self, function: Any) -> Self:
        return self.but(X=function(self.X), X_test=function(self.X_test))

    def head(self, n_train: int, n_test: int) -> Self:
        return self.but(
            X=self.X[:n_train],
            y=self.y[:n_train],
            X_test=self.X_test[:n_test],
            y_test=self.y_test[:n_test],
            weights=None if self.weights is None else self.weights[:n_train],
        )


def classification(n_train: int, n_test: int, n_features: int, n_classes: int = 2) -> Workload:
    """Informative columns first, then redundant ones, then noise."""
    useful = min(10, n_features // 2)
    X, y = make_classification(
        n_train + n_test,
        n_features,
        n_informative=useful,
        n_redundant=useful,
        n_classes=n_classes,
        shuffle=False,
        random_state=0,
    )
    return _held_out(X, y, n_train)


def regression(n_train: int, n_test: int, n_features: int) -> Workload:
    X, y = make_friedman1(n_train + n_test, n_features, noise=1, random_state=0)
    return _held_out(X, y, n_train).but(is_classification=False, max_features=n_features // 3)


def workload(name: str, smoke: bool = False) -> Workload:
    make = regression if name == "reg" else classification
    if smoke:
        return make(300, 100, min(SHAPES[name][2], 40)).but(trees=4, repeats=2)
    return make(*SHAPES[name])


def _held_out(X: Any, y: Any, n_train: int) -> Workload:
    train, test = np.split(np.random.default_rng(0).permutation(len(X)), [n_train])
    X = X.astype(np.float32)
    return Workload(X[train], y[train], X[test], y[test])
