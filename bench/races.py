"""The sweep's table: each public call, its peers, and the inputs that it is timed on.

Every entry takes a workload, does its set-up, and returns the call to be timed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np
from scipy import stats
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from sklearn import ensemble, metrics
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold
from sklearn.preprocessing import scale

import featimp
from bench import elimination, forests, loops
from bench.harness import need
from bench.workloads import THREADS, Workload
from featimp import kernels

Prepare: TypeAlias = Callable[[Workload], Callable[[], Any]]

SIZES = "plain 200-rows 2m-rows"
MODERATE = "plain 200-rows 5-features 26-classes nan pandas"


@dataclass(frozen=True)
class Race:
    ours: Prepare
    peers: dict[str, Prepare]
    only: str = ""  # names of inputs; all of them if empty
    without: str = "1-repeat 100-repeats"

    def takes(self, name: str) -> bool:
        return name in self.only.split() if self.only else name not in self.without.split()


def predicting(library: Callable[[Workload], forests.Fit]) -> Prepare:
    return lambda data: library(data.head(50_000, len(data.y_test)))()[1]


@lru_cache(1)
def peer_forest(data: Workload) -> tuple[Any, Workload]:
    """One scikit-learn forest for both sides to explain, and the data as it takes them."""
    data = forests.coded(data.head(50_000, len(data.y_test)))
    return forests.scikit_learn(data)()[0], data


def on_forest(function: Callable[[Any, Workload], Any], outer: int = 1) -> Prepare:
    def prepare(data: Workload) -> Callable[[], Any]:
        model, data = peer_forest(data)
        return partial(function, loops.threaded(model, outer), data)

    return prepare


def either_way(name: str, function: Callable[[Any, Workload], Any]) -> dict[str, Prepare]:
    """A forest's threads cost more than they save on few rows, so a peer runs with and without."""
    return {name: on_forest(function), f"{name}, serial model": on_forest(function, THREADS)}


def permutation(model: Any, data: Workload, **options: Any) -> Any:
    options = {"scoring": data.scoring, "n_repeats": data.repeats, "random_state": 0} | options
    return featimp.permutation_importance(model, data.X_test, data.y_test, **options)


def peer_permutation(data: Workload) -> Callable[[], Any]:
    model, data = peer_forest(data)
    return loops.permutation(model, forests.dense(data))[0]


def refitting(method: Any, loop: Any, only: str, columns: int | None = None) -> Race:
    def narrow(data: Workload) -> Workload:
        return data.convert(lambda X: np.asarray(X)[:, :columns]) if columns else data

    def ours(data: Workload) -> Callable[[], Any]:
        data = narrow(data)
        model = data.estimator(featimp)
        return partial(method, model, data.X, data.y, cv=KFold(3), scoring=data.scoring)

    def theirs(data: Workload) -> Callable[[], Any]:
        return loops.refitting(loop, forests.coded(narrow(data)), KFold(3))[0]

    return Race(ours, {"scikit-learn loop": theirs}, only)


def fit_and_oob(data: Workload) -> Any:
    return featimp.oob_permutation_importance(forests.ours(data)()[0], data.X, data.y, n_repeats=1)


def boruta(data: Workload) -> Any:
    forest = data.estimator(featimp, max_depth=5)
    return featimp.BorutaSelector(forest, max_iter=5).fit(data.X, data.y)


def peer_boruta(data: Workload) -> Callable[[], Any]:
    forest = data.estimator(ensemble, max_depth=5)
    selector = need("boruta").BorutaPy(forest, data.trees, two_step=False, max_iter=6)
    return partial(selector.fit, data.X, data.y)


def selectors(data: Workload) -> tuple[Any, Any]:
    return elimination.matched(data.but(trees=min(data.trees, 10)))


def backward(data: Workload) -> Callable[[], Any]:
    return partial(selectors(data)[0].fit, data.X, data.y)


def peer_backward(data: Workload, outer: int) -> Callable[[], Any]:
    selector, data = selectors(data)[1], forests.coded(data)
    selector.set_params(n_jobs=outer, estimator__n_jobs=THREADS // outer)
    return partial(selector.fit, data.X, data.y)


def of_table(function: Callable[[Any], Any]) -> Prepare:
    return lambda data: partial(function, data.X)


def peer_clusters(X: Any) -> Any:
    has_text = forests.text_columns(X)
    likeness = loops.associations(X) if has_text else np.abs(stats.spearmanr(X).statistic)
    distance = squareform((1 - likeness).clip(0), checks=False)
    return hierarchy.fcluster(hierarchy.linkage(distance, "average"), 0.5, "distance")


def peer_onc(X: Any) -> Any:
    points = np.sqrt((1 - np.abs(stats.spearmanr(X).statistic)).clip(0) / 2)
    tries = (KMeans(k, n_init=4).fit_predict(points) for k in range(2, (len(points) + 3) // 2))
    return max(tries, key=partial(metrics.silhouette_score, points))


def peer_pca_ranks(X: Any) -> Any:
    pca = PCA(0.95).fit(scale(X))
    inverse_rank = 1 / stats.rankdata(-pca.explained_variance_ @ np.abs(pca.components_))
    measures = stats.weightedtau, stats.spearmanr, stats.kendalltau, stats.pearsonr
    return [measure(np.arange(X.shape[1]), inverse_rank) for measure in measures]


def of_spans(split: Callable[[Any, Any], Any]) -> Prepare:
    return lambda data: (
        lambda: [len(train) for train, _ in split(data.X[:, 0], data.X[:, 0] + 0.01)]
    )


def score(ours: Any, theirs: Any, plain: Any, of_labels: bool = True) -> Race:
    def prepare(function: Any) -> Prepare:
        def with_predictions(data: Workload) -> Callable[[], Any]:
            chance = np.random.default_rng(0).uniform(0.01, 0.99, len(data.y))
            predicted = (chance > 0.5).astype(int) if of_labels else chance
            return partial(function, data.y, predicted, sample_weight=data.weights)

        return with_predictions

    peers = {"scikit-learn": prepare(theirs), "NumPy": prepare(plain)}
    return Race(prepare(ours), peers, f"{SIZES} weights")


def plain_f1(y: Any, predicted: Any, sample_weight: Any) -> Any:
    counts = np.bincount(y + predicted, sample_weight, 3)
    return 2 * counts[2] / (2 * counts[2] + counts[1])


def on_copy(function: Callable[[Any], Any]) -> Prepare:
    return lambda data: partial(function, data.X.copy(order="K"))


def our_tree_mdi(data: Workload) -> Callable[[], Any]:
    tree = kernels.grow_tree(data.X, data.y.astype(float))
    return partial(kernels.accumulate_mdi, tree, np.zeros(data.X.shape[1]))


def peer_tree(data: Workload) -> forests.Fit:
    return forests.scikit_learn(data.but(is_classification=False), "DecisionTree")


FORESTS: dict[str, Prepare] = {
    "scikit-learn": forests.scikit_learn,
    "scikit-learn-intelex": forests.intelex,
    "pyfru": forests.pyfru,
    "YDF": forests.ydf,
}
RACES = {
    "forest-fit": Race(forests.ours, FORESTS),
    "extra-trees-fit": Race(
        partial(forests.ours, kind="ExtraTrees"),
        {
            "scikit-learn": partial(forests.scikit_learn, kind="ExtraTrees"),
            "scikit-learn-intelex": partial(forests.intelex, kind="ExtraTrees"),
        },
    ),
    "tree-fit": Race(
        partial(forests.ours, kind="DecisionTree"),
        {"scikit-learn": partial(forests.scikit_learn, kind="DecisionTree")},
        without="2m-rows 1-tree 1-repeat 100-repeats",
    ),
    "predict": Race(
        predicting(forests.ours),
        {name: predicting(FORESTS[name]) for name in list(FORESTS)[1:]}
        | either_way("scikit-learn", lambda model, data: model.predict(data.X_test)),
    ),
    "mdi": Race(
        on_forest(lambda model, _: featimp.mean_decrease_impurity(model)),
        either_way("scikit-learn", lambda model, _: model.feature_importances_),
        f"{SIZES} 10k-features 1-tree",
    ),
    "permutation": Race(on_forest(permutation), {"scikit-learn": peer_permutation}, without=""),
    **{
        f"permutation-{name}": Race(
            on_forest(partial(permutation, **{option: value})),
            {"scikit-learn (plain shuffles)": peer_permutation},
            "plain 200-rows",
        )
        for name, option, value in [
            ("predict", "engine", "predict"),
            ("exact", "n_repeats", "exact"),
            ("conditional", "conditional", True),
        ]
    },
    "mda": refitting(featimp.mean_decrease_accuracy, loops.mda, f"{MODERATE} categories"),
    "single-feature": refitting(
        featimp.single_feature_importance, loops.single_feature, "plain 200-rows ties", columns=4
    ),
    "drop-column": refitting(
        featimp.drop_column_importance, loops.drop_column, "plain 200-rows ties", columns=4
    ),
    "fit-and-oob-permutation": Race(
        lambda data: partial(fit_and_oob, data),
        {name: partial(FORESTS[name], importance=True) for name in ("pyfru", "YDF")},
        MODERATE,
    ),
    "oob-impurity": Race(
        on_forest(lambda model, data: featimp.oob_impurity_importance(model, data.X, data.y)),
        {"NumPy": on_forest(loops.oob_impurity)},
        "plain 200-rows regression 26-classes",
    ),
    "boruta": Race(
        lambda data: partial(boruta, data), {"BorutaPy": peer_boruta}, "plain 200-rows pandas"
    ),
    "backward": Race(
        backward,
        {f"RFECV, {loops.SETTINGS[n]}": partial(peer_backward, outer=n) for n in loops.SETTINGS},
        "200-rows credit pandas",
    ),
    "cluster-features": Race(
        of_table(featimp.cluster_features),
        {"SciPy": of_table(peer_clusters)},
        f"{SIZES} pandas categories text adult credit housing",
    ),
    "cluster-features-onc": Race(
        of_table(partial(featimp.cluster_features, method="onc")),
        {"scikit-learn loop": of_table(peer_onc)},
        "plain 200-rows",
    ),
    "orthogonal-features": Race(
        of_table(featimp.orthogonal_features),
        {"scikit-learn": of_table(lambda X: PCA(0.95).fit_transform(scale(X)))},
        f"{SIZES} 10k-features float64 pandas",
    ),
    "pca-rank-correlation": Race(
        of_table(lambda X: featimp.pca_rank_correlation(X, np.arange(X.shape[1]))),
        {"scikit-learn and SciPy": of_table(peer_pca_ranks)},
        f"{SIZES} 10k-features",
    ),
    "purged-folds": Race(
        of_spans(lambda start, end: featimp.PurgedKFold(10, start=start, end=end).split()),
        {"NumPy": of_spans(partial(loops.purged_folds, n_splits=10))},
        SIZES,
    ),
    "accuracy": score(
        kernels.accuracy,
        metrics.accuracy_score,
        lambda y, predicted, sample_weight: np.average(y == predicted, weights=sample_weight),
    ),
    "f1": score(kernels.f1, metrics.f1_score, plain_f1),
    "neg-log-loss": score(
        kernels.neg_log_loss,
        metrics.log_loss,
        lambda y, p, sample_weight: np.average(
            np.log(np.where(y, p, 1 - p)), weights=sample_weight
        ),
        of_labels=False,
    ),
    "shuffle-column": Race(
        on_copy(lambda X: kernels.shuffle_column(X, 0, random_state=0)),
        {"NumPy": on_copy(lambda X: np.random.default_rng(0).shuffle(X[:, 0]))},
        f"{SIZES} fortran float64",
    ),
    "grow-tree": Race(
        lambda data: partial(kernels.grow_tree, data.X, data.y.astype(float)),
        {"scikit-learn": peer_tree},
        "regression 200-rows ties",
    ),
    "accumulate-mdi": Race(
        our_tree_mdi,
        {"scikit-learn": lambda data: peer_tree(data)()[0].tree_.compute_feature_importances},
        "regression 200-rows",
    ),
}
