import numpy as np
import pytest
from releases import SKLEARN
from sklearn import inspection, metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from slow_shuffles import rough_table

from featimp import FeatureImportanceError, permutation_importance
from featimp.models.calling import call
from featimp.scoring.binding import bind
from featimp.scoring.caller import Caller
from featimp.scoring.delegated import Delegated
from featimp.scoring.scorers import as_scorers
from featimp.scoring.target import Target

BY_CLASS = ["precision", "f1", "recall"]
OF_COLUMNS = [
    *(f"{name}_{average}" for name in BY_CLASS for average in ("macro", "weighted")),
    *["balanced_accuracy", "matthews_corrcoef", "roc_auc_ovr", "roc_auc_ovr_weighted"],
    *["jaccard_macro", "jaccard_weighted", "jaccard_micro"],
    *["d2_log_loss_score", "d2_brier_score"] * (SKLEARN >= (1, 8)),
]
ANY_CLASSES = ["accuracy", "neg_log_loss", *(f"{name}_micro" for name in BY_CLASS), *OF_COLUMNS]
TWO_CLASSES = ["roc_auc", "average_precision", *BY_CLASS, "neg_brier_score"]
MULTICLASS_BRIER = ["neg_brier_score"] * (SKLEARN >= (1, 7))
AGREEMENTS = [
    name
    for name in metrics.get_scorer_names()
    if metrics.get_scorer(name)._score_func.__module__.startswith("sklearn.metrics.cluster")
]
POSITIVE = [
    *["neg_mean_poisson_deviance", "neg_mean_gamma_deviance", "neg_mean_squared_log_error"],
    *["neg_root_mean_squared_log_error", "neg_mean_absolute_percentage_error"],
    *["explained_variance", "d2_absolute_error_score", "r2", "neg_root_mean_squared_error"],
    metrics.make_scorer(metrics.mean_pinball_loss, greater_is_better=False, alpha=0.9),
    metrics.make_scorer(metrics.mean_tweedie_deviance, greater_is_better=False, power=1.4),
    metrics.make_scorer(metrics.mean_tweedie_deviance, greater_is_better=False, power=-1),
    metrics.make_scorer(metrics.d2_tweedie_score, power=3),
    metrics.make_scorer(metrics.d2_pinball_score, alpha=0.2),
]
WITH_OPTIONS = [
    "jaccard",
    metrics.make_scorer(metrics.fbeta_score, beta=2, pos_label=0),
    metrics.make_scorer(
        metrics.average_precision_score, response_method="predict_proba", pos_label=0
    ),
]
NUMBERS = ["r2", "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"]


def assert_equal_to_sklearn(model, X, y, scoring, **options):
    options |= {"scoring": scoring, "n_repeats": 2, "random_state": 0, "features": None}
    found = permutation_importance(model, X, y, **options)
    del options["features"]
    expected = inspection.permutation_importance(model, X, y, **options)
    np.testing.assert_allclose(found.importances, expected.importances, rtol=0, atol=1e-9)
    weights = {"sample_weight": options["sample_weight"]} if "sample_weight" in options else {}
    baseline = metrics.check_scoring(model, scoring)(model, X, y, **weights)
    assert found.baseline_score == pytest.approx(baseline, abs=1e-9)
    return found


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ([0, 1], ANY_CLASSES + TWO_CLASSES),
        ([1, 2], TWO_CLASSES),
        ([-1, 1], TWO_CLASSES),
        ([False, True], TWO_CLASSES),
        (["no", "yes"], ["accuracy", "roc_auc", "neg_log_loss"]),
        (list("abcdefghijklmnopqrstuvwxyz"), ANY_CLASSES + MULTICLASS_BRIER),
    ],
)
def test_compiled_class_scores_equal_sklearn(labels, names):
    X, y, weights = rough_table(0, 260, 3, len(labels))
    y = np.array(labels)[y]
    model = RandomForestClassifier(3, max_depth=5, random_state=0).fit(X, y)
    for name in names:
        found = assert_equal_to_sklearn(model, X, y, name, sample_weight=weights)
        assert found.engine == "compiled"
        assert np.isfinite(found.confidence_interval()).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize("name", [*BY_CLASS, *OF_COLUMNS])
def test_a_class_that_is_never_predicted_scores_as_in_sklearn(name):
    X, y, weights = rough_table(0, n_columns=3)
    model = RandomForestClassifier(3, min_samples_leaf=40, class_weight={0: 99}, random_state=0)
    assert not model.fit(X, y).predict(X).any()
    assert_equal_to_sklearn(model, X, y, name, sample_weight=weights)


@pytest.mark.parametrize("name", NUMBERS)
def test_compiled_scores_of_several_outputs_equal_sklearn(name):
    X, y, weights = rough_table(0, n_columns=3, n_classes=0)
    y = np.column_stack([y, 10 * y**2])
    model = RandomForestRegressor(3, random_state=0).fit(X, y)
    assert_equal_to_sklearn(model, X, y, name, sample_weight=weights).confidence_interval()


@pytest.mark.parametrize(
    ("name", "n_classes"),
    [
        *((name, 2) for name in TWO_CLASSES + WITH_OPTIONS),
        *((name, 3) for name in [*OF_COLUMNS, "top_k_accuracy", "average_precision"]),
    ],
)
def test_a_rows_influence_is_the_derivative_by_its_weight(name, n_classes):
    rng = np.random.default_rng(0)
    y, weights = rng.integers(0, n_classes, 40), rng.random(40)
    probabilities = rng.multinomial(7, np.ones(n_classes) / n_classes, 40) / 7

    class Fixed(ClassifierMixin, BaseEstimator):
        classes_ = np.arange(n_classes)

        def predict(self, X):
            return probabilities.argmax(axis=1)

        def predict_proba(self, X):
            return probabilities

    caller, (scorer,) = Caller(Fixed(), Fixed.classes_), as_scorers(name, None)
    metric = bind(scorer, caller, None, Target(y, y, weights, 40), Fixed.classes_)
    assert not isinstance(metric, Delegated)
    influence = np.empty(40)
    score = metric.measure(call(caller.model, metric.method, caller.classes, None, 40), influence)
    nudged = [
        scorer.call(Fixed(), None, y, sample_weight=weights * (1 + 1e-6 * e)) for e in np.eye(40)
    ]
    np.testing.assert_allclose(influence, (np.array(nudged) - score) / 1e-6, atol=1e-7)


@pytest.mark.parametrize("scoring", POSITIVE, ids=str)
def test_a_rows_influence_on_a_score_of_numbers(scoring):
    rng = np.random.default_rng(0)
    y, X, weights = rng.lognormal(size=40), rng.lognormal(size=(40, 1)), rng.random(40)
    model, (scorer,) = LinearRegression().fit([[0], [1]], [0, 1]), as_scorers(scoring, None)
    metric, influence = bind(scorer, Caller(model), None, Target(y, y, weights, 40), None), y * 0
    score = metric.measure(X, influence)
    nudged = [scorer.call(model, X, y, sample_weight=weights * (1 + 1e-6 * e)) for e in np.eye(40)]
    assert score == pytest.approx(scorer.call(model, X, y, sample_weight=weights), rel=1e-12)
    np.testing.assert_allclose(influence, (np.array(nudged) - score) / 1e-6, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", metrics.get_scorer_names())
def test_every_named_scorer_has_an_interval(name):
    X, y, _ = rough_table(0, 200, 3, 3 if "ovo" in name or name in AGREEMENTS else 2)
    model = RandomForestClassifier(5, min_samples_leaf=5, random_state=0)
    if name.endswith("_samples"):
        y = np.column_stack([y, X[:, 1] > 0, X[:, 2] > 0])
    elif name.endswith(("_error", "deviance", "variance", "r2", "error_score")):
        model, y = (
            RandomForestRegressor(5, random_state=0),
            np.exp(rough_table(0, 200, 3, 0)[1] / 3),
        )
    found = assert_equal_to_sklearn(model.fit(X, y), X, y, name)
    if name == "neg_max_error":
        assert "one row" in found.uncertainty
    else:
        assert np.isfinite(found.confidence_interval()).all()


@pytest.mark.parametrize("name", ["accuracy", "f1_micro", "recall_weighted", "jaccard_macro"])
def test_several_labels_for_each_row(name):
    X, y, weights = rough_table(0, 200, 3)
    y = np.column_stack([y, X[:, 1] > 0, X[:, 2] > 1])
    model = RandomForestClassifier(3, max_depth=3, random_state=0).fit(X, y)
    assert_equal_to_sklearn(model, X, y, name, sample_weight=weights).confidence_interval()


def share_right(y, predicted):
    return np.mean(y == predicted)


@pytest.mark.parametrize(
    "scoring", [metrics.make_scorer(share_right), lambda model, X, y: model.score(X, y)]
)
def test_a_custom_scorer_has_an_interval_on_request(scoring):
    X, y, _ = rough_table(0, 1000, 3)
    model = RandomForestClassifier(3, max_depth=4, random_state=0).fit(X, y)
    with pytest.raises(FeatureImportanceError, match="intervals=True"):
        assert_equal_to_sklearn(model, X, y, scoring).confidence_interval()
    found = permutation_importance(model, X, y, scoring=scoring, intervals=True, random_state=0)
    known = permutation_importance(model, X, y, scoring="accuracy", random_state=0)
    ratios = found.uncertainty.standard_error / known.uncertainty.standard_error
    assert ratios.min() > 0.55 and ratios.max() < 1.6


def test_a_callable_gets_the_model_and_the_shuffled_table():
    X, y, _ = rough_table(0, n_columns=3)
    model = RandomForestClassifier(3, random_state=0).fit(X, y)

    def profit(model, X, y):
        return np.nansum(X[:, 1] * (model.predict(X) == y))

    assert assert_equal_to_sklearn(model, X, y, profit).engine == "predict"
    both = permutation_importance(model, X, y, scoring={"p": profit, "a": "accuracy"})
    assert [(name, r.engine) for name, r in both.items()] == [("p", "predict"), ("a", "compiled")]
    assert list(permutation_importance(model, X, y, scoring=lambda *_: {"u": 1, "v": 2})) == [
        "u",
        "v",
    ]
    with pytest.raises(FeatureImportanceError, match="needs the model itself"):
        permutation_importance(model, X, y, scoring=profit, engine="compiled")
    with pytest.raises(FeatureImportanceError, match="scorer that takes it"):
        permutation_importance(model, X, y, scoring=profit, sample_weight=np.ones(len(y)))


def test_the_default_is_whatever_the_models_score_is():
    X, y, _ = rough_table(0, n_columns=3, missing=0)
    search = GridSearchCV(LogisticRegression(), {"C": [1, 2]}, scoring="roc_auc", cv=2).fit(X, y)
    assert assert_equal_to_sklearn(search, X, y, None).scoring == "roc_auc"
    assert_equal_to_sklearn(KMeans(2, random_state=0).fit(X), X, None, None)
    several = np.column_stack([y, X[:, 0] > 0])
    assert_equal_to_sklearn(RandomForestClassifier(2).fit(X, several), X, several, None)
    assert_equal_to_sklearn(SVC().fit(X, y), X, y, "roc_auc")
    assert_equal_to_sklearn(RandomForestRegressor(2).fit(X, y), X, np.ones(len(y)), None)
