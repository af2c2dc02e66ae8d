import category_encoders
import lightgbm
import numpy as np
import pytest
import skrub
from feature_engine import encoding
from imblearn import pipeline as imbalanced
from imblearn.under_sampling import RandomUnderSampler
from reader_checks import make_data, make_frame
from sklearn import ensemble, inspection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, QuantileTransformer, StandardScaler
from sklearn.svm import SVR

from featimp import permutation_importance

OPTIONS = {"n_repeats": 3, "random_state": 0}


def assert_same_as_sklearn(model, X, y, scoring, engine="compiled", tolerance=1e-9):
    found = permutation_importance(model, X, y, scoring=scoring, **OPTIONS)
    expected = inspection.permutation_importance(model, X, y, scoring=scoring, **OPTIONS)
    for name, result in found.items():
        assert result.engine == engine, result.engine_reason
        np.testing.assert_allclose(result.importances, expected[name].importances, atol=tolerance)
    return found


@pytest.mark.parametrize(
    "inner", [Ridge(), RandomForestRegressor(5), HistGradientBoostingRegressor(max_iter=9)]
)
@pytest.mark.parametrize(
    "transform",
    [
        {"func": np.log, "inverse_func": np.exp},
        {"func": lambda y: y ** (1 / 3), "inverse_func": lambda y: y**3},
        {"transformer": StandardScaler()},
        {"transformer": QuantileTransformer(n_quantiles=20)},
    ],
)
def test_a_transformed_target(inner, transform):
    X, y = make_data(0)
    model = TransformedTargetRegressor(inner, **transform).fit(X, y)
    found = assert_same_as_sklearn(model, X, y, ["r2", "neg_mean_absolute_percentage_error"])
    assert found["neg_mean_absolute_percentage_error"].p_values()[0] < 0.01


def test_an_inverse_that_looks_across_rows_is_called():
    X, y = make_data(0)
    model = TransformedTargetRegressor(
        Ridge(), func=np.log, inverse_func=lambda y: y - y.mean(), check_inverse=False
    )
    assert_same_as_sklearn(model.fit(X, y), X, y, ["r2"], "predict")


def boosted(**options):
    return lightgbm.LGBMClassifier(n_estimators=5, min_child_samples=5, verbose=-1, **options)


MEMBERS = [("trees", boosted()), ("linear", LogisticRegression())]


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize(
    "model",
    [
        *(CalibratedClassifierCV(boosted(), method=m, cv=2) for m in ("sigmoid", "isotonic")),
        ensemble.VotingClassifier(MEMBERS, voting="soft", weights=[2, 1]),
        ensemble.StackingClassifier(MEMBERS, cv=2, passthrough=True),
        ensemble.BaggingClassifier(LogisticRegression(), 3, max_features=3, random_state=0),
        ensemble.AdaBoostClassifier(n_estimators=8, random_state=0),
        OneVsRestClassifier(CalibratedClassifierCV(boosted(), cv=2)),
        imbalanced.make_pipeline(RandomUnderSampler(random_state=0), boosted()),
    ],
)
def test_wrapped_classifiers_are_compiled(model, task):
    X, y = make_data(0, task)
    assert_same_as_sklearn(model.fit(X, y), X, y, ["accuracy", "neg_log_loss", "roc_auc_ovr"])


def test_a_moved_threshold():
    X, y = make_data(0, "binary")
    model = FixedThresholdClassifier(boosted(), threshold=0.45).fit(X, y)
    assert_same_as_sklearn(model, X, y, ["f1", "neg_brier_score"])


@pytest.mark.parametrize(
    "step",
    [
        category_encoders.TargetEncoder(),
        category_encoders.BinaryEncoder(),
        encoding.OneHotEncoder(),
        skrub.TableVectorizer(high_cardinality=skrub.StringEncoder(n_components=3), n_jobs=1),
    ],
)
def test_steps_of_other_libraries_are_compiled(step):
    frame, y = make_frame(0, "binary")
    frame = frame.astype({"shop": object, "colour": object}).fillna({"shop": "?", "colour": "?"})
    model = make_pipeline(step, HistGradientBoostingRegressor(max_iter=5)).fit(frame, y)
    found = permutation_importance(model, frame, y, n_repeats=1, random_state=0)
    expected = inspection.permutation_importance(model, frame, y, n_repeats=1, random_state=0)
    assert found.engine == "compiled", found.engine_reason
    np.testing.assert_allclose(found.importances, expected.importances, atol=1e-9)


def test_a_custom_step_is_called_for_its_own_columns_alone():
    X, y = make_data(0)
    n_rows = []

    def product(two):
        n_rows.append(len(two))
        return two[:, :1] * two[:, 1:]

    columns = make_column_transformer(
        (FunctionTransformer(product), [1, 2]), remainder="passthrough"
    )
    model = make_pipeline(columns, RandomForestRegressor(5)).fit(X, y)
    found = assert_same_as_sklearn(model, X, y, ["r2"])["r2"]
    assert "FunctionTransformer" in found.engine_reason
    n_rows.clear()
    permutation_importance(model, X, y, features=[0, 3, 4], n_repeats=10)
    assert sum(n_rows) < 3 * len(X)


def test_a_member_without_a_reader_is_called_beside_the_others():
    X, y = make_data(0)
    model = ensemble.VotingRegressor([("trees", RandomForestRegressor(5)), ("kernel", SVR())])
    reason = assert_same_as_sklearn(model.fit(X, y), X, y, ["r2"])["r2"].engine_reason
    assert "5 trees" in reason and "SVR" in reason
