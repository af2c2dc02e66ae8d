"""The asv suite: featimp's own time and peak memory, to follow from commit to commit."""

import numpy as np
from sklearn import ensemble

import featimp
from bench.workloads import SHAPES, workload

TREES = 20


class Brief:
    number = 1
    repeat = (2, 5, 1.0)
    rounds = 1
    warmup_time = 0


class Fit(Brief):
    params = (list(SHAPES), ["RandomForest", "ExtraTrees"])
    param_names = ("workload", "kind")

    def setup(self, name: str, kind: str) -> None:
        self.data = workload(name)
        self.model = self.data.estimator(featimp, kind, n_estimators=TREES)

    def time_fit(self, name: str, kind: str) -> None:
        self.model.fit(self.data.X, self.data.y)

    def peakmem_fit(self, name: str, kind: str) -> None:
        self.time_fit(name, kind)


class Permutation(Brief):
    params = (["clf", "reg", "wide"], ["featimp", "scikit-learn"])
    param_names = ("workload", "forest")

    def setup(self, name: str, library: str) -> None:
        self.data = data = workload(name).but(trees=TREES)
        self.model = data.estimator(featimp if library == "featimp" else ensemble)
        self.model.fit(data.X, data.y)

    def time_permutation(self, name: str, library: str) -> None:
        data = self.data
        featimp.permutation_importance(
            self.model, data.X_test, data.y_test, scoring=data.scoring, n_repeats=10, random_state=0
        )

    def peakmem_permutation(self, name: str, library: str) -> None:
        self.time_permutation(name, library)


class Methods(Brief):
    def setup(self) -> None:
        data = workload("clf").but(trees=TREES)
        self.train, self.test = (data.X, data.y), (data.X_test, data.y_test)
        self.model = data.estimator(featimp).fit(*self.train)

    def time_predict(self) -> None:
        self.model.predict_proba(self.test[0])

    def time_mdi(self) -> None:
        featimp.mean_decrease_impurity(self.model)

    def time_mda(self) -> None:
        featimp.mean_decrease_accuracy(self.model, *self.train, cv=10, random_state=0)

    def peakmem_mda(self) -> None:
        self.time_mda()

    def time_exact(self) -> None:
        featimp.permutation_importance(self.model, *self.test, n_repeats="exact")

    def time_out_of_bag(self) -> None:
        featimp.oob_permutation_importance(self.model, *self.train, random_state=0)

    def time_boruta(self) -> None:
        featimp.BorutaSelector(max_iter=5, random_state=0).fit(*self.train)

    def time_shap_values(self) -> None:
        featimp.shap_values(self.model, self.test[0][:500])

    def time_sage(self) -> None:
        featimp.sage_importance(self.model, self.test[0][:500], self.test[1][:500])

    def time_effects(self) -> None:
        featimp.feature_effects(self.model, self.test[0])

    def time_interactions(self) -> None:
        featimp.interaction_importance(self.model, self.test[0])

    def time_report(self) -> None:
        featimp.report(self.model, self.test[0], self.test[1], by="class").to_html()

    def time_cluster_features(self) -> None:
        featimp.cluster_features(self.train[0])


class Splitting(Brief):
    def setup(self) -> None:
        self.start = np.random.default_rng(0).permutation(1_000_000)

    def time_purged_folds(self) -> None:
        for _ in featimp.PurgedKFold(10, start=self.start, end=self.start + 10).split():
            pass

    def peakmem_purged_folds(self) -> None:
        self.time_purged_folds()
