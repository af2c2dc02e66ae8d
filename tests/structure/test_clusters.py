import numpy as np
import pandas as pd
import polars as pl
import pytest
from book_data import families
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import pairwise_distances, silhouette_score

from featimp import FeatureImportanceError, cluster_features
from featimp.inputs.features import choose_features, column_names
from featimp.structure.clusters import _silhouette, _spread_out
from featimp.structure.correlation import correlation_matrix, rank_columns, standardise

both_methods = pytest.mark.parametrize("method", ["hierarchical", "onc"])


@both_methods
@pytest.mark.parametrize("seed", range(5))
def test_the_five_families_are_recovered(method, seed):
    X, _, expected = families(seed=seed)
    groups = list(cluster_features(X, method=method, random_state=0).values())
    assert groups[:5] == expected
    assert sorted(np.concatenate(groups)) == list(range(40))


@both_methods
def test_sign_scale_and_gaps_do_not_matter(method):
    X, _, expected = families()
    X[:, ::2] = -np.exp(X[:, ::2])
    X[:, 1] += 1e9
    X[np.random.default_rng(0).random(X.shape) < 0.3] = np.nan
    X[0, 0] = np.inf
    original = X.copy()
    assert list(cluster_features(X, method=method, random_state=0).values())[:5] == expected
    np.testing.assert_array_equal(X, original)


def test_unrelated_columns_stay_alone_and_one_family_stays_whole():
    X = np.random.default_rng(0).normal(size=(500, 6))
    assert cluster_features(X) == {f"x{i}": [i] for i in range(6)}
    assert cluster_features(sparse.csr_array(X + 3 * X[:, :1])) == {"x0 + 5 more": [*range(6)]}


@both_methods
def test_few_columns_and_exact_copies(method):
    a, b = np.random.default_rng(0).normal(size=(2, 100))
    for columns, expected in [
        ([a], [[0]]),
        ([a, b], [[0], [1]]),
        ([a, a], [[0, 1]]),
        ([a, a, a], [[0, 1, 2]]),
        ([a, b, a, b, a, b, a, b], [[0, 2, 4, 6], [1, 3, 5, 7]]),
        ([0 * a, 0 * a, np.nan * a], [[0], [1], [2]]),
    ]:
        assert list(cluster_features(np.transpose(columns), method=method).values()) == expected


@both_methods
@pytest.mark.parametrize("library", [pd.DataFrame, lambda data: pl.from_pandas(pd.DataFrame(data))])
def test_frames_with_every_kind_of_column(method, library):
    a = np.random.default_rng(0).normal(size=200)
    X = library(
        {
            "a": a,
            "when": pd.date_range("2020", periods=200, tz="UTC").where(a < 2),
            "up": a > 0,
            "count": pd.array([None, *range(199)], dtype="Int64"),
            "text": ["u", "v"] * 100,
            "flat": 0.1,
        }
    )
    assert cluster_features(X, method=method, random_state=0) == {
        "a + 1 more": ["a", "up"],
        "when + 1 more": ["when", "count"],
        "text": ["text"],
        "flat": ["flat"],
    }


def test_the_output_is_a_choice_of_features():
    X, _, expected = families(300)
    labels = list(range(39, -1, -1))
    for groups, names in [
        (cluster_features(pd.DataFrame(X, columns=labels)), column_names(40, labels, None)),
        (cluster_features(X), [f"named later {i}" for i in range(40)]),
    ]:
        assert choose_features(names, groups).groups[:5] == list(map(tuple, expected))


@both_methods
def test_a_given_count(method):
    assert len(cluster_features(families(300)[0], method=method, n_clusters=3)) == 3


def test_statistics_equal_the_libraries():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(200, 8)) @ rng.normal(size=(8, 8))).round()
    X[rng.random(X.shape) < 0.3] = np.nan
    assert_allclose(rank_columns(X), pd.DataFrame(X).rank())
    assert_allclose(correlation_matrix(standardise(X)), pd.DataFrame(X).corr())
    distance, labels = pairwise_distances(rng.normal(size=(30, 2))), np.r_[9, rng.choice(4, 29)]
    expected = silhouette_score(distance, labels, metric="precomputed")
    assert _silhouette(distance, labels) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("n_columns", "options", "message"),
    [
        (3, {"method": "ward"}, "method"),
        (3, {"n_clusters": 0}, "n_clusters"),
        (2_001, {"method": "onc"}, "2000 columns at most"),
        (20_001, {}, "20000 columns at most"),
    ],
)
def test_errors(n_columns, options, message):
    with pytest.raises(FeatureImportanceError, match=message):
        cluster_features(np.random.default_rng(0).random((3, n_columns)), **options)


@pytest.mark.parametrize("seed", range(4))
def test_the_starts_are_those_of_scikit_learn(seed):
    points = np.random.default_rng(seed).normal(size=(200, 5))
    found = _spread_out(pairwise_distances(points), 9, np.random.RandomState(seed))
    assert found == kmeans_plusplus(points, 9, random_state=seed)[1].tolist()
