import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.base import clone
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from slow_shuffles import FirstColumn, drops_by_loop, rough_table

import featimp
from featimp import drop_column_importance, mean_decrease_accuracy, single_feature_importance


def test_a_model_that_returns_its_first_column():
    y = np.arange(200) % 2
    X = np.column_stack([y, np.arange(200) / 200])
    halves = [(range(100), range(100, 200)), (range(100, 200), range(100))]
    for scoring in ("accuracy", "f1", "neg_log_loss", None):
        result = mean_decrease_accuracy(FirstColumn(), X, y, cv=halves, scoring=scoring)
        assert result["x0"].mean == pytest.approx(1, abs=1e-12)
        assert (result["x1"].mean, result["x1"].stderr) == (0, 0)


@pytest.mark.parametrize("library", [featimp, ensemble])
@pytest.mark.parametrize(("scoring", "best"), [("neg_brier_score", 0), ("roc_auc", 1)])
def test_mda_equals_a_plain_loop_with_weights(library, scoring, best):
    X, y, weights = rough_table(0, 240, 3)
    model, cv = (
        library.RandomForestClassifier(4, random_state=0),
        KFold(3, shuffle=True, random_state=0),
    )
    seeds, scorer, drops, bases = np.random.RandomState(5), get_scorer(scoring), [], []
    for train, test in cv.split(X):
        fitted = clone(model).fit(X[train], y[train], weights[train])

        def score(X_test, fitted=fitted, test=test):
            return scorer(fitted, X_test, y[test], sample_weight=weights[test])

        order = np.random.RandomState(seeds.randint(2**31, dtype=np.int64)).permutation(len(test))
        drops.append(drops_by_loop(score, X[test], range(3), [order])[:, 0])
        bases.append(score(X[test]))
    drops = np.transpose(drops)
    options = {"cv": cv, "scoring": scoring, "sample_weight": weights, "random_state": 5}
    absolute = mean_decrease_accuracy(model, X, y, relative=False, **options)
    np.testing.assert_allclose(absolute.importances, drops, atol=1e-12)
    relative = mean_decrease_accuracy(model, X, y, engine="predict", **options)
    np.testing.assert_allclose(relative.importances, drops / (best - (bases - drops)), atol=1e-12)
    np.testing.assert_array_equal(
        relative.raw.importances_mean.round(9), drops.mean(axis=1).round(9)
    )
    np.testing.assert_allclose(relative.p_values(), absolute.p_values(), atol=1e-6)
    assert "raw drop" in repr(relative) and "raw_drop" in relative.to_frame()
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize(
    "model",
    [
        featimp.RandomForestRegressor(3, random_state=0),
        featimp.ExtraTreesRegressor(3, random_state=0),
        Ridge(),
    ],
)
def test_refits_equal_separate_fits(model):
    X, y, _ = rough_table(0, n_columns=3, n_classes=0, missing=0)
    frame = pd.DataFrame(X, columns=list("abc"))
    if not isinstance(model, Ridge):
        frame["a"] = frame["a"].astype(str)

    def scores(columns):
        return cross_val_score(model, frame[list(columns)], y, cv=3)

    alone = single_feature_importance(model, frame, y, cv=3, features={"a": "a", "bc": ["b", "c"]})
    np.testing.assert_allclose(alone.importances, [scores("a"), scores("bc")], atol=1e-12)
    dropped = drop_column_importance(model, frame, y, cv=3)
    expected = scores("abc") - [scores("bc"), scores("ac"), scores("ab")]
    np.testing.assert_allclose(dropped.importances, expected, atol=1e-12)


def test_results_are_the_same_on_two_processes():
    X, y, _ = rough_table(0, missing=0)
    model = ensemble.RandomForestClassifier(3, random_state=0)
    one, two = (mean_decrease_accuracy(model, X, y, random_state=0, n_jobs=n) for n in (1, 2))
    np.testing.assert_array_equal(one.importances, two.importances)


@pytest.mark.parametrize("model", [featimp.RandomForestClassifier(3), LogisticRegression()])
def test_a_class_may_be_absent_from_either_side_of_a_split(model):
    X, y, _ = rough_table(0, n_classes=3, missing=0)
    rows = np.arange(len(y))
    splits = [(rows[y != 0], rows), (rows, rows[y != 1])]
    options = {"cv": splits, "scoring": ["neg_log_loss", "accuracy"]}
    for engine in ("compiled", "predict"):
        for result in mean_decrease_accuracy(model, X, y, engine=engine, **options).values():
            assert np.isfinite(result.importances).all()
    fitted = clone(model).set_params(random_state=0).fit(X[y != 0], y[y != 0])
    aligned = np.column_stack([0 * y, fitted.predict_proba(X)]).clip(2.0**-52, 1 - 2.0**-52)
    first = mean_decrease_accuracy(fitted, X, y, cv=splits[:1], scoring="neg_log_loss")
    assert first.baseline_score == pytest.approx(np.log(aligned[rows, y]).mean())
    with pytest.warns(UndefinedMetricWarning, match="roc_auc"):
        auc = mean_decrease_accuracy(
            model, X, y == 1, cv=[(rows, rows), splits[1]], scoring="roc_auc"
        )
    assert np.isfinite(auc.importances[:, 0]).all()
    assert np.isnan(auc.importances[:, 1]).all()


def test_a_training_fold_with_one_class():
    X, y, _ = rough_table(0)
    split = [(np.flatnonzero(y == 1), np.arange(len(y)))]
    result = mean_decrease_accuracy(featimp.RandomForestClassifier(2), X, y, cv=split)
    assert result.baseline_score == pytest.approx(-np.mean(y == 0))
    assert not result.importances.any()


def test_weights_reach_the_fit_through_a_pipeline_unless_overridden():
    X, y, weights = rough_table(0, missing=0)
    seen = []

    class Recorder(LogisticRegression):
        def fit(self, X, y, sample_weight=None):
            seen.append(sample_weight)
            return super().fit(X, y, sample_weight)

    model, split = (
        make_pipeline(StandardScaler(), Recorder()),
        [(np.arange(80)[::-1], np.arange(80, 160))],
    )
    for fit_weight in (None, False, weights + 1):
        mean_decrease_accuracy(model, X, y, cv=split, sample_weight=weights, fit_weight=fit_weight)
    np.testing.assert_array_equal(seen[0], weights[:80][::-1])
    assert seen[1] is None
    np.testing.assert_array_equal(seen[2], weights[:80][::-1] + 1)


def test_groups_stay_together_with_an_integer_cv():
    rng = np.random.default_rng(0)
    person = np.tile(np.arange(60), 5)
    X, y = rng.normal(size=(60, 2))[person], (rng.random(60) < 0.5)[person]
    model = KNeighborsClassifier(1)
    assert mean_decrease_accuracy(model, X, y, scoring="accuracy").baseline_score > 0.9
    assert (
        mean_decrease_accuracy(model, X, y, groups=person, scoring="accuracy").baseline_score < 0.7
    )


class NeverFitted(FirstColumn):
    def fit(self, X, y):
        raise AssertionError("checks come before any fitting")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"cv": []}, featimp.EmptyInputError, "at least one split"),
        ({"cv": [([0], [1]), ([0], [])]}, featimp.EmptyInputError, "split 1 must have test rows"),
        ({"cv": [([0], [1]), ([0], [4])]}, featimp.SplitIndexError, "got 4"),
        ({"cv": [([-1], [1])]}, featimp.SplitIndexError, "got -1"),
        ({"cv": [([0.5], [1])]}, featimp.SplitIndexError, "integers"),
        ({"cv": "five"}, featimp.FeatureImportanceError, "cv must be"),
        ({"cv": KFold}, featimp.FeatureImportanceError, "cv must be"),
        ({"cv": 0, "groups": range(4)}, featimp.FeatureImportanceError, "from 2 folds"),
        ({"cv": KFold(4)}, featimp.FeatureImportanceError, "one in every split"),
        ({"fit_weight": [1, 1, 0, 0]}, featimp.FeatureImportanceError, "training row of split 0"),
        (
            {"sample_weight": [1, 1, 0, 0], "fit_weight": False},
            featimp.FeatureImportanceError,
            "test row of split 1",
        ),
        ({"sample_weight": np.ones(4)}, featimp.FeatureImportanceError, "fit_weight=False"),
        (
            {"scoring": make_scorer(lambda y, p: 0)},
            featimp.FeatureImportanceError,
            "relative=False",
        ),
    ],
)
def test_bad_arguments_are_refused_before_fitting(options, error, message):
    with pytest.raises(error, match=message):
        mean_decrease_accuracy(NeverFitted(), np.eye(4), [0, 1, 0, 1], **{"cv": 2, **options})
