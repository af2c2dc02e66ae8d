"""Print featimp's headline ratios beside its peers, each with its target."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import featimp
from bench import cliffs, elimination, forests, loops, memory, questions, shapley, shipped
from bench.harness import Row, Timed, clock, need, report, start
from bench.tables import read_table
from bench.workloads import SHAPES, THREADS, Workload, classification, workload

PEERS = {"scikit-learn": forests.scikit_learn, "scikit-learn-intelex": forests.intelex}
FORESTS = {"featimp": forests.ours, **PEERS}
# The floor, and the model for a number of trees.
MODELS: dict[str, tuple[float, Callable[[int], Any]]] = {
    "lightgbm": (
        500,
        lambda n: need("lightgbm").LGBMClassifier(n_estimators=n, num_leaves=63, verbose=-1),
    ),
    "histogram": (
        100,
        lambda n: ensemble.HistGradientBoostingClassifier(max_iter=n, early_stopping=False),
    ),
    "xgboost": (40, lambda n: need("xgboost").XGBClassifier(n_estimators=n, max_depth=6)),
    "catboost": (
        15,
        lambda n: need("catboost").CatBoostClassifier(n, verbose=0, allow_writing_files=False),
    ),
    "logistic": (30, lambda _: LogisticRegression()),
    "mlp": (2, lambda _: MLPClassifier((32,), max_iter=20, random_state=0)),
}

several = partial(clock, at_least=3)


def permute(model: Any, data: Workload, **options: Any) -> Callable[[], Any]:
    options = {"scoring": data.scoring, "n_repeats": data.repeats, "random_state": 0} | options
    return partial(featimp.permutation_importance, model, data.X_test, data.y_test, **options)


def correlation(ours: Any, theirs: Any) -> str:
    """Forests grown apart can agree only up to their own randomness."""
    r = np.corrcoef(ours, theirs)[0, 1]
    return f"importances correlate at {r:.3f}" + ("" if r > 0.9 else " **disagree**")


def fit_and_permute(data: Workload) -> None:
    permute(forests.ours(data)()[0], data)()


class Cases:
    def __init__(self, smoke: bool, folder: Path | None) -> None:
        self.smoke, self.folder = smoke, folder
        self.million = 2_000 if smoke else 1_000_000
        self.data = cache(partial(workload, smoke=smoke))
        self.fitted = cache(self._fit)

    def _fit(self, library: str, name: str, kind: str) -> Timed:
        fit = FORESTS[library](self.data(name), kind)
        return several(fit) if library == "featimp" else clock(fit, budget=1.5)

    def forest(self, library: str, name: str) -> Any:
        return self.fitted(library, name, "RandomForest").result[0]

    def fit(self, kind: str, peer: str, each: float | None, overall: float) -> Iterator[Row]:
        rows = []
        for name in SHAPES:
            theirs, ours = (self.fitted(library, name, kind) for library in (peer, "featimp"))
            scores = [
                forests.held_out_score(self.data(name), t.result[1]()) for t in (ours, theirs)
            ]
            agreement = correlation(*(t.result[0].feature_importances_ for t in (ours, theirs)))
            notes = f"{scores[0]} beside {scores[1].split()[1]}; {agreement}"
            rows.append(
                Row(f"{kind} fit, {name}", peer, ours.seconds, theirs.seconds, each, notes=notes)
            )
            yield rows[-1]
        means = map(geometric_mean, zip(*((row.measured, row.other) for row in rows), strict=True))
        yield Row(f"{kind} fit, geometric mean", peer, *means, overall)

    def predict(self) -> Iterator[Row]:
        peer = "scikit-learn-intelex"
        for name in SHAPES:
            theirs, ours = (
                several(self.fitted(library, name, "RandomForest").result[1])
                for library in (peer, "featimp")
            )
            yield Row(f"RandomForest predict, {name}", peer, ours.seconds, theirs.seconds, 1)

    def permutation(self, label: str, model: Any, data: Workload, floor: Any) -> Iterator[Row]:
        ours = several(permute(model, data))
        call, outer = loops.permutation(model, data)
        theirs = clock(call)
        loops.threaded(model, 1)
        gap = np.abs(ours.result.importances - theirs.result).max()
        verdict = "" if gap < 1e-5 else " **disagree**"
        notes = f"{ours.result.engine} engine; values differ by {gap:.0e} at most{verdict}"
        peer = f"scikit-learn, {loops.SETTINGS[outer]}"
        yield Row(f"permutation, {label}", peer, ours.seconds, theirs.seconds, floor, notes=notes)

    def on_forest(self, name: str, floor: float) -> Iterator[Row]:
        model = self.forest("scikit-learn", name)
        return self.permutation(f"scikit-learn forest, {name}", model, self.data(name), floor)

    def on_model(self, name: str) -> Iterator[Row]:
        (floor, make), data = MODELS[name], self.data("clf")
        model = make(3 * data.trees).fit(data.X, data.y)
        return self.permutation(f"{type(model).__name__}, clf", model, data, floor)

    def adult(self) -> Iterator[Row]:
        data = read_table("adult", self.folder)
        data = data.head(300, 100).but(trees=4, repeats=2) if self.smoke else data
        one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        encode = make_column_transformer(
            (one_hot, forests.text_columns(data.X)), remainder="passthrough"
        )
        model = make_pipeline(encode, data.estimator(ensemble)).fit(data.X, data.y)
        return self.permutation("one-hot pipeline, Adult", model, data, 30)

    def shipped(self, table: str) -> Iterator[Row]:
        whole = shipped.business() if table == "business" else read_table(table, self.folder)
        whole = whole.head(300, 100).but(trees=4, repeats=2) if self.smoke else whole.but(trees=200)
        for name, (floor, _) in shipped.MODELS.items():
            yield from self.permutation(f"{name}, {table}", *shipped.fitted(name, whole), floor)

    def refitting(
        self,
        label: str,
        method: Any,
        loop: Any,
        data: Workload,
        cv: Any,
        floor: Any,
        **options: Any,
    ) -> Row:
        model = data.estimator(featimp, **options)
        seed = {"random_state": 0} if method is featimp.mean_decrease_accuracy else {}
        call = partial(method, model, data.X, data.y, cv=cv, scoring=data.scoring, **seed)
        ours = clock(call, budget=6)
        peer_call, outer = loops.refitting(loop, data, cv, **options)
        theirs = clock(peer_call)
        notes = correlation(ours.result.importances_mean, theirs.result)
        if method is featimp.single_feature_importance:  # scores, and too few to correlate
            gap = np.abs(ours.result.importances_mean / theirs.result - 1).max()
            notes = f"scores differ by {gap:.0%} at most"
        peer = f"scikit-learn loop, {loops.SETTINGS[outer]}"
        return Row(label, peer, ours.seconds, theirs.seconds, floor, notes=notes)

    def mda(self) -> Iterator[Row]:
        method, data = featimp.mean_decrease_accuracy, self.data("clf")
        yield self.refitting("10-fold MDA, clf", method, loops.mda, data, KFold(10), 35)

    def book(self) -> Iterator[Row]:
        """Chapter 8 of Advances in Financial Machine Learning."""
        columns = [0, 10, 20, 30]  # to try alone: informative, redundant and noise, as in the table
        data = self.data("clf").but(max_features=1)
        days = np.arange(len(data.y))
        cv = featimp.PurgedKFold(10, start=days, end=days + 5, embargo=0.01)
        options = {"criterion": "entropy", "class_weight": "balanced"}

        def fit(library: Any) -> Any:
            return data.estimator(library, **options).fit(data.X, data.y)

        ours = several(lambda: featimp.mean_decrease_impurity(fit(featimp), skip_zeros=True))
        theirs = clock(lambda: fit(ensemble).feature_importances_)
        notes = correlation(ours.result.importances_mean, theirs.result)
        rows = [Row("AFML: fit and MDI", "scikit-learn", ours.seconds, theirs.seconds, notes=notes)]
        yield rows[-1]
        for label, method, loop, part in [
            ("MDA", featimp.mean_decrease_accuracy, loops.mda, data),
            (
                f"single-feature importance of {len(columns)} columns",
                featimp.single_feature_importance,
                loops.single_feature,
                data.convert(lambda X: X[:, columns]),
            ),
        ]:
            rows.append(self.refitting(f"AFML: {label}", method, loop, part, cv, None, **options))
            yield rows[-1]
        totals = sum(row.measured for row in rows), sum(row.other for row in rows)
        yield Row("AFML: those three together", "scikit-learn loops", *totals, 10)

    def oob(self) -> Iterator[Row]:
        data = self.data("clf")
        peer_fit = forests.pyfru(data, importance=True)

        def run() -> Any:
            model = self.data("clf").estimator(featimp).fit(data.X, data.y)
            return featimp.oob_permutation_importance(model, data.X, data.y, n_repeats=1)

        ours, theirs = several(run), clock(lambda: peer_fit()[0].importance())
        notes = correlation(ours.result.importances_mean, theirs.result) + "; one shuffle each"
        label = "fit and out-of-bag permutation, clf"
        yield Row(label, "pyfru", ours.seconds, theirs.seconds, 4, notes=notes)

    def boruta(self) -> Iterator[Row]:
        data, rounds = self.data("clf"), 20
        # The same binomial test as ours. It stops one round short of max_iter.
        peer = need("boruta").BorutaPy(
            data.estimator(ensemble, max_depth=5),
            n_estimators=data.trees,
            two_step=False,
            max_iter=rounds + 1,
            random_state=0,
        )
        selector = featimp.BorutaSelector(
            data.estimator(featimp, max_depth=5), max_iter=rounds, random_state=0
        )
        ours, theirs = (
            several(lambda: selector.fit(data.X, data.y)),
            clock(lambda: peer.fit(data.X, data.y)),
        )
        notes = (
            f"{selector.n_iter_} rounds beside {len(peer.importance_history_) - 1}; same verdict "
            f"on {np.sum(selector.support_ == peer.support_)} of {len(peer.support_)} features"
        )
        yield Row("Boruta, depth 5, clf", "BorutaPy", ours.seconds, theirs.seconds, 10, notes=notes)

    def exact(self) -> Iterator[Row]:
        model, data = self.forest("featimp", "clf"), self.data("clf")
        exact, ten = (several(permute(model, data, n_repeats=n)) for n in ("exact", 10))
        notes = correlation(exact.result.importances_mean, ten.result.importances_mean)
        yield Row("exact mode, clf", "10 repeats", exact.seconds, ten.seconds, None, 5, notes)

    def threads(self) -> Iterator[Row]:
        data = self.data("tall")
        data = data.but(trees=max(data.trees // 5, 2))
        model = self.forest("featimp", "tall")
        calls: dict[str, Callable[[int], Any]] = {
            f"fit of {data.trees} trees": lambda n: data.estimator(featimp, n_jobs=n).fit(
                data.X, data.y
            ),
            "permutation": lambda n: permute(model, data, n_jobs=n)(),
        }
        for label, call in calls.items():
            two, one = (several(partial(call, count)).seconds for count in (THREADS, 1))
            yield Row(f"{label} on two threads, tall", "one thread", two, one, 1.8)

    def scaling(self) -> Iterator[Row]:
        clf = self.data("clf")
        n_train, n_test = len(clf.y), len(clf.y_test)
        large = classification(10 * n_train, 10 * n_test, clf.X.shape[1]).but(trees=clf.trees)
        sizes = large, large.head(n_train, n_test)
        fits = [several(forests.ours(data)) for data in sizes]
        yield Row("fit on 10x the rows", "clf's size", fits[0].seconds, fits[1].seconds, ceiling=15)
        more, fewer = (several(permute(fits[1].result[0], data)).seconds for data in sizes)
        yield Row("permutation on 10x the rows", "clf's size", more, fewer, ceiling=11)

    def splitting(self) -> Iterator[Row]:
        def split(days: Any) -> int:
            cv = featimp.PurgedKFold(10, start=days, end=days + 10, embargo=0.01)
            return sum(len(train) for train, _ in cv.split())

        orders = map(np.random.default_rng(0).permutation, (self.million, self.million // 10))
        more, fewer = (several(partial(split, days)).seconds for days in orders)
        label = f"10 purged folds of {self.million:,} unsorted rows"
        yield Row(
            label, "a tenth of the rows", more, fewer, ceiling=20, notes="n log n is 12x, n² 100x"
        )

    def peak_memory(self) -> Iterator[Row]:
        data = classification(2_000, self.million, 50).but(trees=10)
        extra = memory.extra_peak(permute(forests.ours(data)()[0], data))
        label = f"extra memory, permutation on {self.million:,} x 50"
        limit = 256 + 2 * data.X_test.nbytes / 1e6
        yield Row(label, "256 MB + twice X", extra, limit, ceiling=1, unit="MB")
        for name, share in [*((name, 1) for name in SHAPES), ("tall", 16)]:
            data = self.data(name).but(trees=max(self.data(name).trees // share, 2))
            ours, theirs = (
                memory.extra_peak(partial(data.estimator(library).fit, data.X, data.y))
                for library in (featimp, ensemble)
            )
            label = f"extra memory, fit of {data.trees} trees, {name}"
            yield Row(label, "scikit-learn", ours, theirs, ceiling=1, unit="MB")

    def leak(self) -> Iterator[Row]:
        few, many = (2, 20) if self.smoke else (100, 1_000)
        call = partial(fit_and_permute, workload("clf", smoke=True))
        before, after = memory.resident_after(call, [few, many])
        label = f"memory after {many:,} small fits and permutations"
        yield Row(label, f"after {few}", after, before, ceiling=1.01, unit="MB")


CASES: dict[str, Callable[[Cases], Iterator[Row]]] = {
    "permutation-clf": lambda cases: cases.on_forest("clf", 300),
    "permutation-reg": lambda cases: cases.on_forest("reg", 180),
    "permutation-wide": lambda cases: cases.on_forest("wide", 1_000),
    **{name: partial(Cases.on_model, name=name) for name in MODELS},
    "adult": Cases.adult,
    "shipped": lambda cases: cases.shipped("business"),
    "shipped-adult": lambda cases: cases.shipped("adult"),
    "cliffs": lambda cases: cliffs.rows(cases.smoke),
    "shapley": lambda cases: shapley.headline(cases.smoke),
    "shapley-peers": lambda cases: shapley.peers(cases.smoke),
    "sage": lambda cases: shapley.sage(cases.smoke),
    "effects": lambda cases: questions.effects(
        cases.forest("scikit-learn", "clf"), cases.data("clf")
    ),
    "pairs-segments": lambda cases: questions.pairs_and_segments(
        cases.forest("scikit-learn", "clf"), cases.data("clf")
    ),
    "report": lambda cases: questions.report(read_table("adult", cases.folder)),
    "selection-clf": lambda cases: elimination.race("clf", cases.data("clf")),
    "selection-wide": lambda cases: elimination.race("wide", cases.data("wide")),
    "selection-adult": lambda cases: elimination.race("Adult", read_table("adult", cases.folder)),
    "fit-sklearn": lambda cases: cases.fit("RandomForest", "scikit-learn", None, 10),
    "fit-intelex": lambda cases: cases.fit("RandomForest", "scikit-learn-intelex", 2, 5.5),
    "fit-extra": lambda cases: cases.fit("ExtraTrees", "scikit-learn-intelex", 2, 3),
    "predict": Cases.predict,
    "mda": Cases.mda,
    "book": Cases.book,
    "oob": Cases.oob,
    "boruta": Cases.boruta,
    "exact": Cases.exact,
    "threads": Cases.threads,
    "scaling": Cases.scaling,
    "splitting": Cases.splitting,
    "memory": Cases.peak_memory,
    "leak": Cases.leak,
}


def main() -> None:
    options = start(__doc__, CASES)
    cases = Cases(options.smoke, options.data)
    report({name: partial(CASES[name], cases) for name in options.names or CASES})


if __name__ == "__main__":
    main()
