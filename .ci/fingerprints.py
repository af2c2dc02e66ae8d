"""Print a hash of each result of many calls, so that two builds can be compared to the bit.

NumPy's own sums of products round differently on each processor. So there is no R², whose mean is
such a sum, and each row's share is a power of two, by which products are exact.
"""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

import featimp
from featimp.shapley import trees

Named = Iterator[tuple[str, Any]]
SCORERS = {
    "classes": "neg_brier_score accuracy f1_macro neg_log_loss roc_auc_ovr",
    "binary": "neg_log_loss accuracy f1 neg_brier_score roc_auc average_precision",
    "numbers": "neg_mean_squared_error neg_mean_absolute_error neg_mean_gamma_deviance",
}


def tables() -> Iterator[tuple[str, Any, Any]]:
    """From whole numbers, which every processor draws alike."""
    rng = np.random.default_rng(0)
    X = rng.integers(-999, 1000, (256, 6)) / 700
    signal = 9 + X[:, 0] + X[:, 1] * X[:, 2] + rng.integers(99, size=len(X)) / 70
    gaps = np.where(rng.integers(8, size=X.shape) == 0, np.nan, X)
    levels = pd.Categorical((X[:, 0] * 700).round().astype(int) % 40)
    yield "float32", X.astype(np.float32), signal
    yield "gaps", gaps, signal
    yield "categories", pd.DataFrame(gaps).rename(columns=str).assign(level=levels), signal
    yield "sparse", sparse.csr_array(X * (X > 0.5)), signal


def of_forest(forest: Any, X: Any, y: Any, scorers: list[str]) -> Named:
    yield "predictions", getattr(forest, "predict_proba", forest.predict)(X)
    yield "MDI", forest.feature_importances_
    yield "debiased MDI", featimp.oob_impurity_importance(forest, X, y).importances
    options = {"scoring": scorers[0], "random_state": 0}
    yield "out of bag", featimp.oob_permutation_importance(forest, X, y, **options).importances
    for n_repeats, scoring in [(11, scorers), ("exact", scorers[:1])]:
        found = featimp.permutation_importance(
            forest, X, y, scoring=scoring, n_repeats=n_repeats, random_state=0, engine="compiled"
        )
        for scorer, result in found.items():
            yield f"permutation, {n_repeats}, {scorer}", result.importances
    yield "Shapley values", featimp.shap_values(forest, X).values
    yield "Shapley values, background", featimp.shap_values(forest, X, background=X[:70]).values
    curves = featimp.feature_effects(forest, X, kind="individual", grid_resolution=9)
    yield "effects", np.concatenate([each.ravel() for each in curves.individuals])
    yield "pairs", featimp.interaction_importance(forest, X, random_state=0).importances
    yield "SAGE", featimp.sage_importance(forest, X[:32], y[:32], **options).importances


def results() -> Named:
    for table, X, signal in tables():
        ranks = signal.argsort(kind="stable").argsort()
        for task, y, forest in [
            ("binary", ranks // 128, featimp.RandomForestClassifier(max_depth=5)),
            ("classes", ranks // 86, featimp.RandomForestClassifier(criterion="entropy")),
            ("numbers", signal, featimp.RandomForestRegressor()),
            ("numbers", signal, featimp.ExtraTreesRegressor(bootstrap=True)),
        ]:
            forest.set_params(n_estimators=12, random_state=0).fit(X, y)
            for name, values in of_forest(forest, X, y, SCORERS[task].split()):
                yield f"{table}, {task}, {type(forest).__name__}: {name}", values


if __name__ == "__main__":
    # SciPy's Gauss points come from LAPACK, whose last bits depend on the processor too.
    rule = trees._gauss_rule
    trees._gauss_rule = lambda n_points: rule(n_points).astype(np.float32).astype(np.float64)
    for name, values in results():
        # Processors differ in the sign that they give a NaN.
        plain = np.where(np.isnan(values), np.nan, values)
        print(hashlib.sha256(plain.tobytes()).hexdigest()[:16], name)
