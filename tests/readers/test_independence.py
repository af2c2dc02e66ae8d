import numpy as np
import pytest
from reader_checks import make_data
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import NMF, PCA
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler
from sklearn.svm import SVC

from featimp.readers.independence import treats_rows_independently

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, y = make_data(0, "multiclass", n_rows=60)
X = np.abs(X)


def centre(X):
    return X - X.mean(axis=0)


def wrappers(step):
    inner = make_pipeline(step, GaussianNB())
    return [
        inner,
        make_pipeline(make_column_transformer((step, [0, 1]), remainder="passthrough"), SVC()),
        make_pipeline(make_union(step, PCA(2)), SVC()),
        GridSearchCV(inner, {"gaussiannb__var_smoothing": [1e-9]}, cv=2),
        CalibratedClassifierCV(inner, cv=2),
        OneVsRestClassifier(inner),
        ensemble.BaggingClassifier(inner, 2),
        ensemble.VotingClassifier([("a", SVC()), ("b", inner)]),
        ensemble.StackingClassifier([("a", GaussianNB())], inner, cv=2),
    ]


@pytest.mark.parametrize(
    "model",
    [
        *wrappers(StandardScaler()),
        MLPClassifier((4,), max_iter=5),
        KNeighborsClassifier(),
        DummyClassifier(),
        RFE(LogisticRegression()),
        ensemble.AdaBoostClassifier(n_estimators=3),
        ensemble.RandomForestClassifier(3),
        ensemble.GradientBoostingClassifier(n_estimators=2),
        TransformedTargetRegressor(Ridge(), func=np.log1p, inverse_func=np.expm1),
        make_pipeline(Normalizer(), SelectKBest(k=3), FunctionTransformer(np.abs), None, Ridge()),
    ],
)
def test_known_models_are_independent(model):
    model.fit(X, y)
    assert treats_rows_independently(model)
    assert treats_rows_independently(FrozenEstimator(model))
    np.testing.assert_allclose(model.predict(X[:7]), model.predict(X)[:7])


@pytest.mark.parametrize(
    "model",
    [
        *wrappers(FunctionTransformer(centre)),
        DummyClassifier(strategy="stratified"),
        make_pipeline(NMF(2), Ridge()),
        TransformedTargetRegressor(Ridge(), func=centre, inverse_func=centre, check_inverse=False),
    ],
)
def test_anything_unknown_at_any_depth_is_not(model):
    assert not treats_rows_independently(model.fit(X, y))


def test_foreign_and_unfitted_models_are_not():
    assert not treats_rows_independently(object())
    assert not treats_rows_independently(GridSearchCV(SVC(), {}))
