"""Shapley values and SAGE beside every peer that is installed."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn import ensemble

import featimp
from bench.harness import Row, Skip, clock, need
from bench.workloads import THREADS, Workload, classification, workload

Call = Callable[[Any], Any]
several = partial(clock, at_least=3, budget=0.5)


@cache
def fitted(name: str, smoke: bool) -> tuple[Any, Workload]:
    data = workload("clf", smoke)
    if name == "forest":
        model = data.estimator(ensemble)
    elif name == "XGBoost":
        model = need("xgboost").XGBClassifier(n_estimators=3 * data.trees, max_depth=6)
    else:
        model = need("lightgbm").LGBMClassifier(
            n_estimators=3 * data.trees, num_leaves=63, verbose=-1
        )
    return model.fit(data.X, data.y), data


def own_library(model: Any, background: Any) -> Call:
    if hasattr(model, "booster_"):
        return lambda X: model.predict(X, pred_contrib=True)[:, :-1]
    matrix = need("xgboost").DMatrix
    return lambda X: model.get_booster().predict(matrix(X), pred_contribs=True)[:, :-1]


def shap(model: Any, background: Any) -> Call:
    library = need("shap")
    masker = (
        None if background is None else library.maskers.Independent(background, len(background))
    )
    return partial(library.TreeExplainer(model, masker).shap_values, check_additivity=False)


def woodelf(model: Any, background: Any) -> Call:
    frame, names = need("pandas").DataFrame, [f"f{at}" for at in range(model.n_features_in_)]
    rows = None if background is None else frame(background, columns=names)
    explainer = need("woodelf").WoodelfExplainer(model, rows)
    return lambda X: explainer.shap_values(frame(X, columns=names), verbose=False)


def shapiq(model: Any, background: Any) -> Call:
    mode = {} if background is None else {"mode": "interventional", "reference_dataset": background}
    explainer = need("shapiq").TreeExplainer(model, class_index=1, **mode)
    return lambda X: np.array([row.get_n_order_values(1) for row in explainer.explain_X(X)])


# With the threads that each can use.
PEERS = {
    "own": (own_library, THREADS),
    "shap": (shap, 1),
    "woodelf": (woodelf, 1),
    "shapiq": (shapiq, 1),
}


def race(name: str, peer: str, n_rows: int, n_background: int, floor: float, smoke: bool) -> Row:
    """One row is timed with both sides prepared, and more as whole calls."""
    (model, data), (prepare, n_jobs) = fitted(name, smoke), PEERS[peer]
    n_rows, n_background = (min(count, 20) if smoke else count for count in (n_rows, n_background))
    X = data.X_test[:n_rows] if n_rows <= len(data.X_test) else classification(1, n_rows, 40).X_test
    background = data.X[:n_background] if n_background else None
    if n_rows == 1:
        calls = featimp.Explainer(model, background, n_jobs=n_jobs), prepare(model, background)
    else:
        whole = partial(featimp.shap_values, model, background=background, n_jobs=n_jobs)
        calls = whole, lambda X: prepare(model, background)(X)
    for call in calls if n_rows == 1 else ():
        call(X)
    ours, theirs = several(partial(calls[0], X)), clock(partial(calls[1], X), budget=0.5)
    found, expected = (
        v if v.ndim == 2 else v[..., 1] for v in (ours.result.values, np.asarray(theirs.result))
    )
    case = f"Shapley values, {name}, {n_rows:,} row{'s' * (n_rows > 1)}, "
    case += f"{n_background:,} background rows" if n_background else "by cover"
    gap = np.abs(found - expected).max()
    notes = f"{n_jobs} thread{'s' * (n_jobs > 1)}; values differ by {gap:.0e}"
    return Row(
        case, name if peer == "own" else peer, ours.seconds, theirs.seconds, floor, notes=notes
    )


def headline(smoke: bool) -> Iterator[Row]:
    yield race("XGBoost", "own", 2000, 0, 10, smoke)
    yield race("LightGBM", "own", 2000, 0, 50, smoke)
    yield race("forest", "shap", 2000, 0, 60, smoke)
    yield race("LightGBM", "shap", 2000, 100, 40, smoke)


RACES = [
    *(("XGBoost", peer, 1, 0) for peer in ("own", "shapiq")),
    *(("LightGBM", peer, 1, size) for peer in ("shap", "shapiq") for size in (0, 100)),
    *(("forest", peer, 1, size) for peer in ("shap", "shapiq") for size in (0, 100)),
    ("LightGBM", "shap", 1, 10_000),
    *(("forest", "shapiq", 200, size) for size in (0, 100)),
    ("LightGBM", "woodelf", 2000, 0),
    *(("XGBoost", "woodelf", n_rows, size) for n_rows in (2000, 100_000) for size in (0, 10_000)),
    ("LightGBM", "woodelf", 10_000, 10_000),
]


def peers(smoke: bool) -> Iterator[Row]:
    for each in RACES:
        try:
            yield race(*each, 2, smoke)
        except Skip as reason:
            print(f"| Shapley values, {each[0]} | {each[1]} | | | | | skipped: {reason} |")


def sage(smoke: bool) -> Iterator[Row]:
    """Errors are those of sampling, for fixed rows. The peer's variance falls as 1 / its time."""
    (model, data), library = fitted("XGBoost", smoke), need("sage")
    X, y = data.X_test[: 20 if smoke else 2000], data.y_test[: 20 if smoke else 2000]
    background = data.X[:128]
    call = partial(
        featimp.sage_importance, model, X, y, scoring="neg_log_loss", background=background
    )
    runs = [clock(partial(call, random_state=seed), budget=0) for seed in range(4)]
    means = np.array([run.result.importances_mean for run in runs])
    error = means.var(axis=0, ddof=1).mean() ** 0.5
    estimator = library.PermutationEstimator(
        library.MarginalImputer(model, background), "cross entropy"
    )
    n_drawn, options = 16 if smoke else 1024, {"detect_convergence": False, "bar": False}
    theirs = clock(
        lambda: estimator(X, y, batch_size=n_drawn // 4, n_permutations=n_drawn, **options),
        budget=0,
    )
    factor = np.mean(theirs.result.std**2) / error**2
    notes = (
        f"its time for {n_drawn:,} draws times {factor:.1f}, their ratio of variances; "
        f"values correlate at {np.corrcoef(means[0], theirs.result.values)[0, 1]:.3f}"
    )
    seconds = float(np.median([run.seconds for run in runs]))
    yield Row(
        "SAGE at the same error, XGBoost",
        "sage-importance",
        seconds,
        theirs.seconds * factor,
        30,
        notes=notes,
    )
