"""The claims of López de Prado's books, with the splitters, clusters and methods together."""

import numpy as np
import pytest
from book_data import families, informative_redundant_noise
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter
from sklearn.model_selection import KFold, cross_val_score

import featimp


def book_forest(n_estimators, **options):
    return featimp.RandomForestClassifier(
        n_estimators,
        criterion="entropy",
        max_features=1,
        class_weight="balanced",
        random_state=0,
        **options,
    )


def purged(n_rows, n_splits, span=0):
    start = np.arange(n_rows)
    return featimp.PurgedKFold(n_splits, start=start, end=start + span, embargo=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_purging_removes_false_skill(seed):
    rng, n_rows, span = np.random.default_rng(seed), 4_000, 40
    y = sliding_window_view(rng.normal(size=n_rows + span - 1), span).sum(axis=1) > 0
    X = lfilter([1], [1, -0.999], rng.normal(size=(n_rows, 4)), axis=0)
    model = featimp.RandomForestClassifier(30, random_state=0)
    shuffled, honest = KFold(5, shuffle=True, random_state=0), purged(n_rows, 5, span)
    assert cross_val_score(model, X, y, cv=shuffled, scoring="roc_auc").mean() > 0.85
    assert cross_val_score(model, X, y, cv=honest, scoring="roc_auc").mean() < 0.6

    leaky, clean = (
        featimp.mean_decrease_accuracy(model, X, y, cv=cv, random_state=0).confidence_interval()[0]
        for cv in (shuffled, honest)
    )
    assert (leaky > 0.2).all()
    assert (clean < 0).all()


def test_mdi_puts_every_noise_column_below_every_other():
    forest = book_forest(200).fit(*informative_redundant_noise())
    mdi = featimp.mean_decrease_impurity(forest, skip_zeros=True).importances_mean
    assert mdi[20:].max() < mdi[:20].min()


def test_mda_puts_noise_near_zero():
    X, y = informative_redundant_noise()
    mda = featimp.mean_decrease_accuracy(
        book_forest(50), X, y, cv=purged(len(y), 10), random_state=0
    ).importances_mean
    assert np.abs(mda[20:]).max() < 0.01
    assert mda[20:].max() < mda[:20].min()


@pytest.mark.parametrize("method", ["hierarchical", "onc"])
def test_clustered_importance_ranks_the_families_above_the_noise(method):
    X, y, expected = families()
    groups = featimp.cluster_features(X, method=method, random_state=0)
    assert list(groups.values())[:5] == expected
    forest = book_forest(50)
    mda = featimp.mean_decrease_accuracy(
        forest, X, y, cv=purged(len(y), 5), features=groups, random_state=0
    )
    assert mda.feature_names == list(groups)
    assert mda.importances_mean[:5].min() > 0.05 > np.abs(mda.importances_mean[5:]).max()
    mdi = featimp.mean_decrease_impurity(forest.fit(X, y), features=groups).importances_mean
    assert mdi[:5].min() > mdi[5:].max()


@pytest.mark.parametrize("splitter", [featimp.PurgedWalkForward, featimp.CombinatorialPurgedKFold])
@pytest.mark.parametrize(
    "method",
    [
        featimp.mean_decrease_accuracy,
        featimp.single_feature_importance,
        featimp.drop_column_importance,
    ],
)
def test_every_splitter_works_in_every_method(splitter, method):
    X = np.random.default_rng(0).normal(size=(300, 3))
    cv = splitter(4, start=np.arange(300), end=np.arange(300) + 5)
    result = method(book_forest(10), X, X[:, 1] > 0, cv=cv)
    assert result.importances.shape == (3, cv.get_n_splits())
    assert result.importances_mean.argmax() == 1
