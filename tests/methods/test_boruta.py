import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from book_data import informative_redundant_noise
from numpy.testing import assert_array_equal
from scipy import signal, sparse
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from featimp import BorutaSelector, FeatureImportanceError, RandomForestClassifier


def two_of_eight(n_rows=500):
    X = np.random.default_rng(0).normal(size=(n_rows, 8))
    return X, X[:, 1] - X[:, 4]


def selected(X, y, estimator=None, **fit_options):
    selector = BorutaSelector(estimator, max_iter=20, random_state=0).fit(X, y, **fit_options)
    return selector.get_support(indices=True).tolist()


def test_all_relevant_features_are_kept_and_noise_is_not():
    selector = BorutaSelector(random_state=0).fit(*informative_redundant_noise(3_000))
    assert selector.get_support(indices=True).tolist() == list(range(20))
    assert (selector.ranking_[20:] == 3).sum() >= 17
    assert_array_equal(selector.ranking_ == 2, selector.support_weak_)


def test_a_clear_feature_is_confirmed_soon_and_a_close_one_late():
    X, y = two_of_eight()
    early, late = (BorutaSelector(Ridge(), max_iter=n, random_state=0).fit(X, y) for n in (4, 5))
    assert early.support_weak_.all()
    assert late.get_support(indices=True).tolist() == [1, 4]
    faint = 0.2 * X[:, 1] + np.random.default_rng(1).normal(size=len(X))
    early, late = (
        BorutaSelector(Ridge(), max_iter=n, random_state=0).fit(X, faint) for n in (18, 60)
    )
    assert (early.support_.sum(), late.get_support(indices=True).tolist()) == (0, [1])


def test_slow_noise_is_not_confirmed():
    shocks = np.random.default_rng(0).normal(size=(5, 600, 7))
    slow = signal.lfilter([1], [1, -0.98], shocks, axis=1)
    confirmed = [BorutaSelector(random_state=0).fit(t[:, 1:], t[:, 0]).support_.any() for t in slow]
    assert sum(confirmed) <= 1


@pytest.mark.parametrize(
    "target",
    [lambda y: y, lambda y: np.where(y > 0, "up", "down"), lambda y: (100 * y).astype(int)],
    ids=["amounts", "text", "counts"],
)
def test_the_default_forest_suits_the_target(target):
    X, y = two_of_eight()
    assert selected(X, target(y)) == [1, 4]


@pytest.mark.parametrize("estimator", [ExtraTreesRegressor(10, max_depth=4), Ridge()], ids=repr)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_other_estimators(estimator, container):
    X, y = two_of_eight()
    assert selected(container(X * [1, 1e3, 1, 1, 1, 1, 1, 1]), y, estimator) == [1, 4]
    assert not hasattr(estimator, "n_features_in_")


def test_rows_of_no_weight_do_not_count():
    X, y = two_of_eight(1_000)
    y[500:] = 5 * X[500:, 0]
    assert selected(X, y, sample_weight=np.arange(1_000) < 500) == [1, 4]


def test_neither_threads_nor_the_container_change_the_result():
    X, y = two_of_eight()
    histories = [
        BorutaSelector(max_iter=3, random_state=0, n_jobs=n_jobs).fit(table, y).importance_history_
        for n_jobs, table in [(1, X), (2, X), (2, pd.DataFrame(X)), (2, pl.DataFrame(X))]
    ]
    for history in histories[1:]:
        assert_array_equal(history, histories[0])


@pytest.mark.parametrize("library", [lambda frame: frame, pl.from_pandas, pa.table])
def test_a_pipeline_on_a_frame_with_text_and_gaps(library):
    X, signal = two_of_eight()
    frame = pd.DataFrame(X[:, :4], columns=list("abcd"))
    frame["side"] = pd.Categorical(np.where(X[:, 4] > 0, "buy", "sell"))
    frame["venue"] = np.where(X[:, 5] > 0, "east", "west")
    frame.loc[::10, "b"] = np.nan
    table = library(frame)
    if isinstance(table, pd.DataFrame):
        table.index = table.index[::-1]
    pipeline = make_pipeline(
        BorutaSelector(max_iter=10, random_state=0), RandomForestClassifier(10, random_state=0)
    ).fit(table, signal > 0)
    assert pipeline[0].get_feature_names_out().tolist() == ["b", "side"]
    assert type(pipeline[0].transform(table)) is type(table)
    assert pipeline.score(table, signal > 0) > 0.9


def test_selecting_nothing_warns():
    X, _ = two_of_eight()
    selector = BorutaSelector().fit(pd.DataFrame(X), np.zeros(len(X)))
    assert selector.n_iter_ == 8
    with pytest.warns(UserWarning, match="No features"):
        assert selector.transform(pd.DataFrame(X)).shape == (len(X), 0)


def test_errors():
    X, y = two_of_eight(50)
    for selector, weights, message in [
        (BorutaSelector(max_iter=0), None, "max_iter"),
        (BorutaSelector(alpha=5), None, "alpha"),
        (BorutaSelector(KNeighborsRegressor()), None, "feature_importances_ or coef_"),
        (BorutaSelector(KNeighborsRegressor()), np.ones(50), "sample_weight"),
    ]:
        with pytest.raises(FeatureImportanceError, match=message):
            selector.fit(X, y, weights)


@pytest.mark.filterwarnings("ignore:No features were selected")
@parametrize_with_checks([BorutaSelector(max_iter=4, n_jobs=1)])
def test_estimator_checks(estimator, check):
    check(estimator)
