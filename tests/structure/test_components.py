import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from featimp import FeatureImportanceError, Importances, orthogonal_features, pca_rank_correlation


def correlated(n_rows, n_columns):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_rows, n_columns)) @ rng.normal(size=(n_columns, n_columns))


def test_known_shares_of_variance():
    X = [[1, 1], [2, 3], [3, 2], [4, 4]]
    assert_allclose(orthogonal_features(X).var(axis=0) / 2, [0.9, 0.1])
    assert orthogonal_features(X, variance=0.9).shape == (4, 1)


@pytest.mark.parametrize("shape", [(200, 12), (15, 60)])
def test_components_equal_scikit_learns(shape):
    X = correlated(*shape)
    expected = PCA(0.95, svd_solver="full").fit_transform(scale(X))
    assert_allclose(orthogonal_features(X), expected, atol=1e-9)
    assert_allclose(orthogonal_features(pd.DataFrame(X * 1e200).assign(c=0.1)), expected, atol=1e-9)


def test_all_the_variance_is_the_rank():
    X = correlated(100, 4)
    assert orthogonal_features(np.c_[X, X @ np.ones((4, 3))], variance=1).shape == (100, 4)


def test_known_weighted_tau():
    components = linalg.hadamard(8)[:, 1:5] * [4, 3, 1, 2]
    result = pca_rank_correlation(components, [0.55, 0.33, 0.07, 0.05])
    assert result.weighted_kendall == pytest.approx(0.81333, abs=1e-5)
    assert (result.spearman, result.kendall) == pytest.approx((0.8, 2 / 3))


def test_orthogonal_features_rank_in_their_own_order():
    components = orthogonal_features(correlated(300, 10))
    importances = 1 / np.arange(1, components.shape[1] + 1)
    assert_allclose(pca_rank_correlation(components, importances), 1)


def test_loadings_and_matching_by_name():
    X, values = correlated(200, 6), np.random.default_rng(1).random(6)
    pca = PCA(0.95, svd_solver="full").fit(scale(X))
    rank = stats.rankdata(-pca.explained_variance_ @ np.abs(pca.components_))
    expected = pca_rank_correlation(X, values)
    assert expected.weighted_kendall == pytest.approx(stats.weightedtau(values, 1 / rank)[0])
    assert expected.pearson == pytest.approx(np.corrcoef(values, 1 / rank)[0, 1])

    frame = pd.DataFrame(X, columns=list("abcdef"))
    backwards = Importances(list("fedcba"), values[::-1, None], "method", "trees", "none")
    for given in (backwards, pd.Series(values, frame.columns).sort_values(), pd.Series(values)):
        assert_allclose(pca_rank_correlation(frame, given), expected)


def test_errors():
    frame = pd.DataFrame(correlated(20, 3), columns=list("abc"))
    for call, message in [
        (lambda: orthogonal_features(frame, variance=95), "variance"),
        (lambda: orthogonal_features(frame.assign(b=np.nan)), "row 0 of column 'b'"),
        (lambda: orthogonal_features(frame.assign(b="text")), "column 'b'"),
        (lambda: orthogonal_features(np.ones((5, 2))), "constant"),
        (lambda: pca_rank_correlation(frame, [1, 2]), r"column of X \(3\), got 2"),
        (lambda: pca_rank_correlation(frame, [1, 2, np.nan]), "finite"),
        (lambda: pca_rank_correlation(frame, {"a": 1, "b": 2, "z": 3}), "got 'z'"),
    ]:
        with pytest.raises(FeatureImportanceError, match=message):
            call()
