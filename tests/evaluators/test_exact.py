import numpy as np
import pandas as pd
import pytest
from releases import needs_multiclass_brier
from sklearn import ensemble, metrics
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from slow_shuffles import rough_table

import featimp
from featimp import FeatureImportanceError, permutation_importance


def assert_equals_all_pairs(model, frame, y, scoring, weights=None):
    found = permutation_importance(
        model, frame, y, scoring=scoring, n_repeats="exact", sample_weight=weights
    )
    n = len(frame)
    receivers, donors = np.divmod(np.arange(n * n), n)
    pair_weights = None if weights is None else weights[receivers]
    for name in scoring:
        scorer, expected = metrics.get_scorer(name), []
        for column in frame:
            pairs = frame.iloc[receivers].assign(**{column: frame[column].array[donors]})
            after = scorer(model, pairs, y[receivers], sample_weight=pair_weights)
            expected.append([scorer(model, frame, y, sample_weight=weights) - after])
        np.testing.assert_allclose(found[name].importances, expected, rtol=0, atol=1e-9)
        assert not found[name].stderr.any()


def frame_of(seed, n_classes):
    X, y, weights = rough_table(seed, 200, 4, n_classes)
    frame = pd.DataFrame(X, columns=list("abcd"))
    return frame.assign(a=frame.a.map(lambda v: f"level {v}", "ignore")), y, weights


@pytest.mark.parametrize("seed", range(6))
def test_our_forests_with_nan_and_categories(seed):
    n_classes = [0, 2, 3][seed % 3]
    frame, y, weights = frame_of(seed, n_classes)
    kind = featimp.RandomForestClassifier if n_classes else featimp.RandomForestRegressor
    model = kind(6, min_samples_leaf=1 + seed // 3, random_state=0).fit(frame[50:], y[50:])
    scoring = ["accuracy", "neg_log_loss"] if n_classes else ["r2", "neg_mean_absolute_error"]
    assert_equals_all_pairs(model, frame[:50], y[:50], scoring, weights[:50])


@needs_multiclass_brier
def test_a_multiclass_booster():
    frame, y, _ = frame_of(0, 3)
    frame = frame.drop(columns="a")
    model = ensemble.HistGradientBoostingClassifier(max_iter=5, min_samples_leaf=3).fit(frame, y)
    assert_equals_all_pairs(model, frame[:40], y[:40], ["accuracy", "neg_brier_score"])


def test_a_pipeline_that_makes_several_columns_of_one_or_none():
    frame, y, _ = frame_of(1, 2)
    steps = make_column_transformer(
        (OneHotEncoder(), ["a"]), (SimpleImputer(add_indicator=True), ["b", "c"])
    )
    model = make_pipeline(steps, ensemble.RandomForestClassifier(4, random_state=0)).fit(frame, y)
    assert_equals_all_pairs(model, frame[:40], y[:40], ["accuracy", "neg_brier_score"])


def test_its_interval_is_the_limit_of_many_repeats():
    X, y, weights = rough_table(0, 5000, 3, n_classes=0)
    model = featimp.RandomForestRegressor(2, max_depth=4, random_state=0).fit(X[:200], y[:200])
    exact, many = (
        permutation_importance(model, X, y, n_repeats=n, sample_weight=weights, random_state=0)
        for n in ("exact", 200)
    )
    np.testing.assert_allclose(exact.confidence_interval(), many.confidence_interval(), atol=2e-3)
    np.testing.assert_allclose(
        exact.uncertainty.standard_error, many.uncertainty.standard_error, rtol=0.05
    )


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "neg_root_mean_squared_error"},
        {"features": {"both": [0, 1]}},
        {"within": np.arange(160) % 2},
        {"conditional": True},
        {"engine": "predict"},
        {"estimator": Ridge()},
    ],
)
def test_elsewhere_the_error_says_what_would_work(options):
    X, y, _ = rough_table(0, n_classes=0, missing=0)
    options = {"estimator": featimp.DecisionTreeRegressor(), **options}
    options["estimator"].fit(X, y)
    with pytest.raises(FeatureImportanceError, match=r"works for tree models.*integer n_repeats"):
        permutation_importance(X=X, y=y, n_repeats="exact", **options)
