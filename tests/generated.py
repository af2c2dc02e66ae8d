"""Seeded draws of a model, wrapper, scorer, table type and awkward data, beside scikit-learn.

`python tests/generated.py FIRST LAST` prints the draws that disagree.
"""

import sys
import warnings
from dataclasses import dataclass, replace
from typing import Any

import catboost
import category_encoders
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import skrub
import xgboost
from feature_engine import creation, encoding, imputation
from imblearn import pipeline as imbalanced
from imblearn.under_sampling import RandomUnderSampler
from scipy import sparse
from sklearn import ensemble, inspection, linear_model, metrics, preprocessing, svm, tree
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFE, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

import featimp

FEW = {"n_estimators": 3, "random_state": 0}
LIGHTGBM = {**FEW, "min_child_samples": 2, "n_jobs": 1, "verbose": -1}
XGBOOST = {**FEW, "max_depth": 3, "n_jobs": 1}
CATBOOST = {"iterations": 3, "depth": 3, "thread_count": 1, "verbose": 0}
CATBOOST["allow_writing_files"] = False
HISTOGRAM = {"max_iter": 3, "min_samples_leaf": 2}

CLASSIFIERS = [
    lambda pick: tree.DecisionTreeClassifier(max_depth=pick(2, None), random_state=0),
    lambda pick: ensemble.RandomForestClassifier(min_samples_leaf=pick(1, 3), **FEW),
    lambda pick: ensemble.ExtraTreesClassifier(max_depth=pick(3, None), **FEW),
    lambda pick: featimp.RandomForestClassifier(min_samples_leaf=pick(1, 3), **FEW),
    lambda pick: ensemble.GradientBoostingClassifier(**FEW),
    lambda pick: ensemble.HistGradientBoostingClassifier(**HISTOGRAM),
    lambda pick: lightgbm.LGBMClassifier(boosting_type=pick("gbdt", "dart"), **LIGHTGBM),
    lambda pick: xgboost.XGBClassifier(**XGBOOST),
    lambda pick: catboost.CatBoostClassifier(**CATBOOST),
    lambda pick: linear_model.LogisticRegression(fit_intercept=pick(True, False), max_iter=30),
    lambda pick: pick(linear_model.RidgeClassifier(), svm.LinearSVC(random_state=0)),
    lambda pick: GaussianNB(),
]
REGRESSORS = [
    lambda pick: tree.DecisionTreeRegressor(max_depth=pick(2, None), random_state=0),
    lambda pick: ensemble.RandomForestRegressor(min_samples_leaf=pick(1, 3), **FEW),
    lambda pick: featimp.ExtraTreesRegressor(**FEW),
    lambda pick: ensemble.GradientBoostingRegressor(loss=pick("squared_error", "huber"), **FEW),
    lambda pick: ensemble.HistGradientBoostingRegressor(loss=pick("gamma", "poisson"), **HISTOGRAM),
    lambda pick: lightgbm.LGBMRegressor(objective=pick("l2", "l1", "tweedie"), **LIGHTGBM),
    lambda pick: xgboost.XGBRegressor(objective=pick("reg:squarederror", "reg:gamma"), **XGBOOST),
    lambda pick: catboost.CatBoostRegressor(loss_function=pick("RMSE", "Poisson"), **CATBOOST),
    lambda pick: pick(
        linear_model.Ridge(), linear_model.Lasso(0.01), linear_model.HuberRegressor()
    ),
    lambda pick: pick(linear_model.PoissonRegressor(), linear_model.TweedieRegressor(power=1.5)),
    lambda pick: svm.SVR(),
]


def encoded(encoder, model):
    return make_pipeline(make_column_transformer((encoder, [1]), remainder="passthrough"), model)


def by_other_libraries(model, pick):
    """These take frames whose columns have names."""
    step = pick(
        category_encoders.TargetEncoder(cols=["b b"]),
        category_encoders.OneHotEncoder(cols=["b b", "a"], use_cat_names=pick(True, False)),
        category_encoders.BinaryEncoder(cols=["b b"], drop_invariant=True),
        category_encoders.HashingEncoder(cols=["b b"], max_process=1),
        encoding.OneHotEncoder(variables=["b b"], ignore_format=True),
        imputation.AddMissingIndicator(missing_only=False),
        creation.RelativeFeatures(["a"], ["c"], ["mul"]),
        skrub.TableVectorizer(),
        skrub.ApplyToCols(preprocessing.KBinsDiscretizer(3, encode="onehot-dense"), cols=["a"]),
    )
    samplers = [RandomUnderSampler(random_state=0)] * is_classifier(model)
    return imbalanced.make_pipeline(step, *samplers, model)


def partly_mixed(model, pick):
    step = pick(PCA(1), preprocessing.FunctionTransformer(lambda X: X * 2))
    return make_pipeline(make_column_transformer((step, [0, 2]), remainder="passthrough"), model)


def stacked(model, pick):
    if is_classifier(model):
        members = [("model", model), ("linear", linear_model.LogisticRegression(max_iter=30))]
        voting = ensemble.VotingClassifier(members, voting=pick("soft", "hard"), weights=[2, 1])
        return pick(
            voting,
            ensemble.StackingClassifier(
                members,
                pick(None, GaussianNB(), tree.DecisionTreeClassifier(random_state=0)),
                cv=2,
                passthrough=pick(False, True),
            ),
        )
    members = [("model", model), ("linear", linear_model.Ridge())]
    return pick(ensemble.VotingRegressor(members), ensemble.StackingRegressor(members, cv=2))


def by_task(model, pick):
    if not is_classifier(model):
        return pick(
            TransformedTargetRegressor(model, func=np.log1p, inverse_func=np.expm1),
            TransformedTargetRegressor(model, transformer=preprocessing.MaxAbsScaler()),
            ensemble.BaggingRegressor(model, max_features=0.7, **FEW),
            ensemble.AdaBoostRegressor(model, **FEW),
        )
    return pick(
        CalibratedClassifierCV(model, method=pick("sigmoid", "isotonic", "temperature"), cv=2),
        FixedThresholdClassifier(model, threshold=pick(1 / 3, 0.5), pos_label=pick(None, 0, 1)),
        TunedThresholdClassifierCV(model, cv=2, thresholds=7),
        pick(OneVsRestClassifier, OneVsOneClassifier)(model),
        ensemble.BaggingClassifier(model, max_features=0.7, **FEW),
        ensemble.AdaBoostClassifier(model, **FEW),
    )


WRAPPERS = [
    *[lambda model, pick: model] * 5,
    lambda model, pick: make_pipeline(SimpleImputer(), preprocessing.StandardScaler(), model),
    lambda model, pick: make_pipeline(pick(VarianceThreshold(), PCA(2, svd_solver="full")), model),
    lambda model, pick: encoded(preprocessing.OneHotEncoder(handle_unknown="ignore"), model),
    lambda model, pick: encoded(preprocessing.TargetEncoder(cv=2), model),
    lambda model, pick: pick(RFE(model), GridSearchCV(model, {}, cv=2)),
    stacked,
    stacked,
    by_other_libraries,
    partly_mixed,
    lambda model, pick: by_task(pick(stacked, by_task, partly_mixed)(model, pick), pick),
    by_task,
    by_task,
]

OF_NUMBERS = [
    name
    for name in metrics.get_scorer_names()
    if name.endswith(("_error", "deviance", "variance", "r2", "error_score"))
]
OF_CLASSES = [
    name
    for name in metrics.get_scorer_names()
    if name not in OF_NUMBERS and not name.endswith("_samples")
]


def profit(y, predicted, sample_weight=None):
    return np.average((predicted == y) - 0.3 * (predicted == predicted[0]), weights=sample_weight)


def mean_output(model, X, y, sample_weight=None):
    return np.average(model.predict(X).ravel() == np.asarray(y), weights=sample_weight)


def scorer_for(classifies, labels, pick):
    if classifies:
        made = pick(
            metrics.make_scorer(profit),
            metrics.make_scorer(metrics.fbeta_score, beta=2, average="macro"),
            metrics.make_scorer(metrics.fbeta_score, beta=0.5, pos_label=labels[0]),
            metrics.make_scorer(
                metrics.average_precision_score,
                response_method="predict_proba",
                pos_label=labels[0],
            ),
        )
    else:
        made = pick(
            metrics.make_scorer(metrics.mean_pinball_loss, greater_is_better=False, alpha=0.8),
            metrics.make_scorer(metrics.mean_tweedie_deviance, power=pick(0, 1.3, 3)),
            metrics.make_scorer(metrics.d2_pinball_score, alpha=0.3),
        )
    names = OF_CLASSES if classifies else OF_NUMBERS
    fragile = ["roc_auc_ovr", "roc_auc_ovr_weighted", "neg_log_loss"] if classifies else ["r2"]
    named = [pick(*names) for _ in range(4)]
    return pick(None, made, mean_output, *named, *fragile, sorted({*named[:2]}))


@dataclass
class Draw:
    model: Any
    X: Any
    y: Any
    options: dict
    is_single: bool  # whether some part computes in float32


def draw(seed):
    """It may raise, where the pieces don't go together."""
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    n_train, n_classes = pick(30, 60), pick(0, 0, 2, 2, 3)
    X = rng.normal(size=(n_train + pick(20, 70), 3))
    X[:, 1] = X[:, 1].round()
    X = pick(X, X, X.round(), (X > 0) * 1.0)
    signal = X[:, 0] + X[:, 1] * X[:, 2] + pick(0.3, 3) * rng.normal(size=len(X))
    y, labels = np.exp(signal / 4), None
    if n_classes:
        labels = pick([0, 1, 2], [0, 1, 2], [1, 2, 3], [-1, 1, 4], ["no", "yes", "maybe"])[
            :n_classes
        ]
        y = np.array(labels)[signal.argsort().argsort() * n_classes // len(X)]
    model = base = pick(*CLASSIFIERS if n_classes else REGRESSORS)(pick)
    wrapper = pick(*WRAPPERS)
    model = wrapper(model, pick)

    weights = pick(None, None, rng.random(len(X)), rng.integers(0, 3, len(X)) * 1.0)
    rows = np.arange(n_train, len(X))
    match pick(*"plain plain gaps outlier huge-target absent-class weightless-class".split()):
        case "gaps":
            X[rng.random(X.shape) < 0.1] = np.nan
        case "outlier":
            X[rng.choice(rows, pick(1, 4)), pick(0, 2)] = pick(9999999, -1e12, 1e20)
        case "huge-target" if not n_classes:
            y[rng.integers(n_train)] = 1e12
        case "absent-class" if n_classes:
            rows = rows[y[rows] != labels[0]]
        case "weightless-class" if n_classes:
            weights = (y != labels[0]) * 1.0
    names = ["a", "b b", "c"]
    tables = [
        *[lambda X: X] * 3,
        lambda X: X.astype(np.float32, order="F"),
        lambda X: pd.DataFrame(X, columns=names, index=np.arange(len(X))[::-1]),
        lambda X: pd.DataFrame(X, columns=[2, 0, 1]),
        lambda X: pl.DataFrame(X, names, orient="row"),
        lambda X: pa.table(list(X.T), names),
        sparse.csr_array,
    ]
    convert = tables[4] if wrapper is by_other_libraries else pick(*tables)
    model.fit(convert(X[:n_train]), y[:n_train])
    model = pick(model, model, model, FrozenEstimator(model))
    options = {"scoring": scorer_for(n_classes, labels, pick), "n_repeats": 2, "random_state": seed}
    if weights is not None:
        options["sample_weight"] = weights[rows]
    is_single = convert is tables[3] or isinstance(base, xgboost.XGBModel)
    is_single |= "TableVectorizer" in repr(model)
    return Draw(model, convert(X[rows]), y[rows], options, is_single)


def by_scikit_learn(case):
    """scikit-learn takes only arrays and pandas frames, so other tables are made from its array."""
    if isinstance(names := case.options["scoring"], list):
        # One by one, since together they share a response that may be for the wrong class.
        alone = (replace(case, options=case.options | {"scoring": name}) for name in names)
        return {name: by_scikit_learn(each)[None] for name, each in zip(names, alone, strict=True)}
    if isinstance(case.X, np.ndarray | pd.DataFrame):
        X, scoring = case.X, case.options["scoring"]
        scorer = metrics.check_scoring(case.model, scoring)
    else:
        is_sparse, plain = (
            sparse.issparse(case.X),
            metrics.check_scoring(case.model, case.options["scoring"]),
        )
        X = case.X.toarray() if is_sparse else np.column_stack([np.asarray(c) for c in case.X])

        def scorer(model, X, y, **weights):
            if is_sparse:
                return plain(model, sparse.csr_array(X), y, **weights)
            frame = pl.DataFrame(X, ["a", "b b", "c"], orient="row")
            return plain(
                model, frame.to_arrow() if isinstance(case.X, pa.Table) else frame, y, **weights
            )

    weights = {name: case.options[name] for name in case.options.keys() & {"sample_weight"}}
    options = case.options | {"scoring": scorer}
    found = inspection.permutation_importance(case.model, X, case.y, **options)
    baseline = scorer(case.model, X, case.y, **weights)
    return {None: (baseline, found.importances)}


# The refusals that docs/from-scikit-learn.md lists.
DELIBERATE = ["needs a scorer that takes it", "must return finite values"]
# The draws below 30,000 that meet its other differences.
LISTED = {
    6506: "a linear model's rows tie only by rounding",
    18223: "a GLM's own score is computed in float32",
}


def disagreement(seed):
    """None where scikit-learn refuses the draw, "" where featimp agrees, or else what differs."""
    if seed in LISTED:
        return None
    with warnings.catch_warnings(action="ignore"):
        try:
            case = draw(seed)
            expected = by_scikit_learn(case)
        except Exception:
            return None
        about = f"{seed}: {case.model!r} {type(case.X).__name__} {case.options['scoring']}"
        try:
            found = featimp.permutation_importance(case.model, case.X, case.y, **case.options)
        except Exception as error:
            return None if any(text in str(error) for text in DELIBERATE) else f"{about} {error!r}"
    for name, (baseline, drops) in expected.items():
        result = found if name is None else found[name]
        scores = np.abs([baseline, *(baseline - drops).ravel()])
        limit = (1e-5 if case.is_single else 1e-9) * scores[np.isfinite(scores)].max(initial=1)
        if not np.allclose(result.importances, drops, 0, limit, equal_nan=True):
            return f"{about} {name} differs by {np.abs(result.importances - drops).max()}"
        if not np.allclose(result.baseline_score, baseline, 0, limit, equal_nan=True):
            return f"{about} {name} has the baseline {result.baseline_score}, not {baseline}"
    return ""


def run(seeds):
    """The number of draws that were compared, and the disagreements."""
    with threadpool_limits(1):
        found = [verdict for verdict in map(disagreement, seeds) if verdict is not None]
    return len(found), [" ".join(verdict.split()) for verdict in found if verdict]


if __name__ == "__main__":
    compared, failures = run(range(*map(int, sys.argv[1:])))
    print(*failures, f"{compared} compared, {len(failures)} disagree", sep="\n")
