"""The sweep's calls that explain a fitted model of any kind, each with its peers."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np
from sklearn import ensemble, inspection, linear_model
from sklearn.preprocessing import OneHotEncoder

import featimp
from bench import forests, loops, shapley, shipped
from bench.harness import need
from bench.races import Prepare, Race, peer_forest, permutation
from bench.workloads import THREADS, Workload

# The call to be timed, for a fitted model and its data.
Explain: TypeAlias = Callable[[Any, Workload], Callable[[], Any]]

FEW_ROWS, BACKGROUND_ROWS, GRID_POINTS = 200, 32, 20
BOTH = "plain 200-rows pandas credit"  # arrays and frames, large and small


def booster(module: str, prefix: str, **options: Any) -> Callable[[Workload], Any]:
    def make(data: Workload) -> Any:
        task = "Classifier" if data.is_classification else "Regressor"
        return getattr(need(module), prefix + task)(n_estimators=5 * data.trees, **options)

    return make


def linear(data: Workload) -> Any:
    return linear_model.LogisticRegression() if data.is_classification else linear_model.Ridge()


def one_hot_forest(data: Workload) -> Any:
    return shipped.encoded(data, OneHotEncoder(handle_unknown="ignore"), data.estimator(ensemble))


BARE = {
    "lightgbm": booster("lightgbm", "LGBM", verbose=-1, importance_type="gain"),
    "xgboost": booster("xgboost", "XGB", importance_type="total_gain"),
    "catboost": booster("catboost", "CatBoost", verbose=0, allow_writing_files=False),
    "linear": linear,
}
# The sweep's names for the models of `shipped`.
SHIPPED = dict(
    zip(
        "log-target calibrated threshold stack sampler skrub custom-step catboost-text".split(),
        shipped.MODELS,
        strict=True,
    )
)


@lru_cache(8)
def fitted(kind: str, data: Workload) -> tuple[Any, Workload]:
    """One model for both sides to explain, and the data as it takes them."""
    if kind == "forest":
        return peer_forest(data)
    if kind in SHIPPED:
        # scikit-learn takes seconds for each shuffle of these.
        data = data.head(2_000, 1_000).but(trees=3 * data.trees, repeats=1)
        return shipped.fitted(SHIPPED[kind], data)
    if kind == "one-hot":
        return one_hot_forest(data).fit(data.X, data.y), data
    data = forests.coded(data)
    return BARE[kind](data).fit(data.X, data.y), data


def race(
    kind: str, ours: Explain, peers: dict[str, Explain], only: str, n_rows: int | None = None
) -> Race:
    def on_model(explain: Explain) -> Prepare:
        def prepare(data: Workload) -> Callable[[], Any]:
            model, data = fitted(kind, data)
            return explain(loops.threaded(model, 1), data.head(len(data.y), n_rows or len(data.y)))

        return prepare

    return Race(on_model(ours), {name: on_model(each) for name, each in peers.items()}, only)


def of_rows(function: Callable[..., Any], **options: Any) -> Explain:
    return lambda model, data: partial(function, model, data.X_test, **options)


def either_way(name: str, explain: Explain) -> dict[str, Explain]:
    """With the forest's threads and without them."""
    return {
        name: explain,
        f"{name}, serial model": lambda model, data: explain(loops.threaded(model, THREADS), data),
    }


def catboost_values(model: Any, background: Any) -> shapley.Call:
    pool = need("catboost").Pool
    return lambda X: model.get_feature_importance(pool(X), "ShapValues", thread_count=THREADS)


def linear_values(model: Any, background: Any) -> shapley.Call:
    return need("shap").LinearExplainer(model, background).shap_values


def on_arrays(prepare: Callable[[Any, Any], shapley.Call]) -> Callable[[Any, Any], shapley.Call]:
    """For the peers that take no frames, or are slower through them."""

    def with_arrays(model: Any, background: Any) -> shapley.Call:
        call = prepare(model, None if background is None else np.asarray(background))
        return lambda X: call(np.asarray(X))

    return with_arrays


TREE_PEERS = {"shap": on_arrays(shapley.shap), "shapiq": on_arrays(shapley.shapiq)}
SHAPLEY_PEERS = {
    "forest": TREE_PEERS,
    "lightgbm": TREE_PEERS | {"LightGBM": shapley.own_library},
    "xgboost": TREE_PEERS | {"XGBoost": shapley.own_library},
    "catboost": {"CatBoost": catboost_values},
    "linear": {"shap": linear_values},
}


def values(
    kind: str, only: str, n_rows: int | None, against: bool = False, method: Any = None
) -> Race:
    """Whole calls, or for one row the call of a prepared explainer. `against` a background."""

    def ours(model: Any, background: Any) -> shapley.Call:
        if n_rows == 1:
            return featimp.Explainer(model, background)
        return partial(method or featimp.shap_values, model, background=background)

    def timed(prepare: Callable[[Any, Any], shapley.Call], then: Any = None) -> Explain:
        def explain(model: Any, data: Workload) -> Callable[[], Any]:
            background = data.X[:BACKGROUND_ROWS] if against else None
            prepared = prepare(model, background)  # its imports are off the clock either way
            prepared(data.X_test[:2])
            if n_rows == 1:
                return partial(prepared, data.X_test)
            return lambda: (then or (lambda found: found))(prepare(model, background)(data.X_test))

        return explain

    peers = TREE_PEERS if against and kind != "linear" else SHAPLEY_PEERS[kind]
    sizes = method and (lambda found: np.abs(found).mean(axis=0))
    return race(kind, timed(ours), {n: timed(p, sizes) for n, p in peers.items()}, only, n_rows)


def sage(model: Any, data: Workload) -> Callable[[], Any]:
    options = {"scoring": data.scoring, "background": data.X[:BACKGROUND_ROWS], "random_state": 0}
    return partial(featimp.sage_importance, model, data.X_test, data.y_test, **options)


def peer_sage(model: Any, data: Workload) -> Callable[[], Any]:
    """With as many orders of the features as featimp draws, after its pilot."""
    n_orders = 2 * len(data.y_test) * sage(model, data)().importances.shape[1]
    library, X = need("sage"), np.asarray(data.X_test)
    imputer = library.MarginalImputer(model, np.asarray(data.X[:BACKGROUND_ROWS]))
    estimator = library.PermutationEstimator(
        imputer, "cross entropy" if data.is_classification else "mse"
    )
    draws = {"n_permutations": n_orders, "batch_size": n_orders}
    return partial(estimator, X, data.y_test, detect_convergence=False, bar=False, **draws)


def partial_dependence(model: Any, X: Any) -> Any:
    brute = partial(inspection.partial_dependence, method="brute", grid_resolution=GRID_POINTS)
    return [brute(model, X, [column]) for column in range(X.shape[1])]


def fifths(data: Workload) -> Any:
    return np.arange(len(data.y_test)) % 5


def segments(model: Any, data: Workload) -> Callable[[], Any]:
    options = {"scoring": data.scoring, "n_repeats": data.repeats, "random_state": 0}
    by = fifths(data)
    return partial(featimp.segment_importance, model, data.X_test, data.y_test, by, **options)


def pipeline_mdi(model: Any) -> Any:
    """The importances of the one-hot columns, added up for the column that each came from."""
    encoder, found = model[0].named_transformers_["onehotencoder"], model[-1].feature_importances_
    sizes = [len(levels) for levels in encoder.categories_]
    return np.add.reduceat(found, np.cumsum([0, *sizes, *[1] * (len(found) - sum(sizes) - 1)]))


def mdi(kind: str, peer: str, function: Callable[[Any], Any], only: str) -> Race:
    peers: dict[str, Explain] = {peer: lambda model, _: partial(function, model)}
    peers = either_way(peer, peers[peer]) if kind == "one-hot" else peers
    return race(kind, lambda model, _: partial(featimp.mean_decrease_impurity, model), peers, only)


def shuffles(kind: str, only: str) -> Race:
    peers: dict[str, Explain] = {"scikit-learn": lambda *both: loops.permutation(*both)[0]}
    return race(kind, lambda *both: partial(permutation, *both), peers, only)


RACES = {
    "shap-forest": values("forest", f"{BOTH} regression nan polars", FEW_ROWS),
    "shap-forest-background": values("forest", BOTH, FEW_ROWS, against=True),
    "shap-lightgbm": values("lightgbm", f"{BOTH} housing", 1_000),
    "shap-lightgbm-background": values("lightgbm", "200-rows wine", FEW_ROWS, against=True),
    "shap-xgboost": values("xgboost", BOTH, 1_000),
    "shap-catboost": values("catboost", "200-rows wine", None),
    "shap-linear": values("linear", "plain 200-rows wine", None, against=True),
    "shap-importance": values("lightgbm", BOTH, 1_000, method=featimp.shap_importance),
    "explainer-forest": values("forest", BOTH, 1),
    "explainer-lightgbm": values("lightgbm", BOTH, 1),
    "explainer-xgboost": values("xgboost", "plain credit", 1),
    "sage": race("forest", sage, either_way("sage-importance", peer_sage), f"{BOTH} wine", 20),
    "effects": race(
        "forest",
        of_rows(featimp.feature_effects, grid_resolution=GRID_POINTS),
        either_way("NumPy loop", of_rows(loops.effects, n_points=GRID_POINTS)),
        f"{BOTH} regression nan polars",
        1_000,
    ),
    "effects-lightgbm": race(
        "lightgbm",
        of_rows(featimp.feature_effects, grid_resolution=GRID_POINTS),
        {
            "NumPy loop": of_rows(loops.effects, n_points=GRID_POINTS),
            "scikit-learn": of_rows(partial_dependence),
        },
        "200-rows wine",
        FEW_ROWS,
    ),
    "interactions": race(
        "forest",
        of_rows(featimp.interaction_importance, n_repeats=3),
        either_way("NumPy loop", of_rows(loops.interactions, n_repeats=3)),
        f"{BOTH} 5-features",
        500,
    ),
    "segments": race(
        "forest",
        segments,
        either_way(
            "NumPy loop", lambda model, data: partial(loops.segments, model, data, fifths(data))
        ),
        f"{BOTH} regression 26-classes",
    ),
    "mdi-lightgbm": mdi("lightgbm", "LightGBM", lambda m: m.feature_importances_, "plain credit"),
    "mdi-xgboost": mdi("xgboost", "XGBoost", lambda m: m.feature_importances_, "plain credit"),
    "mdi-pipeline": mdi("one-hot", "scikit-learn", pipeline_mdi, "text credit"),
    **{f"permutation-{kind}": shuffles(kind, "200-rows wine") for kind in BARE},
    **{f"permutation-{kind}": shuffles(kind, "text credit") for kind in SHIPPED},
}
