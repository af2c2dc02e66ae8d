"""Principal components, and whether importances agree with them."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from featimp.arrays import Floats, Matrix
from featimp.errors import FeatureImportanceError, LengthMismatchError
from featimp.inputs.features import column_names
from featimp.inputs.names import positions_of
from featimp.inputs.table import Table, as_table
from featimp.results.importances import Importances
from featimp.structure.correlation import correlation_matrix, rank_columns, standardise


class RankCorrelation(NamedTuple):
    """Four measures of agreement, each from -1 to 1."""

    weighted_kendall: float
    spearman: float
    kendall: float
    pearson: float


def orthogonal_features(X: Any, *, variance: float = 0.95) -> Floats:
    """The fewest principal components of the standardised columns that hold a share `variance`.

    Parameters
    ----------
    X : array, list of rows, frame or sparse matrix
        With no gaps. Constant columns contribute nothing.
    variance : float

    Returns
    -------
    ndarray of rows by components
        The largest first, each signed so that its largest loading is positive.

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> featimp.orthogonal_features(X[:, [0, 0, 1]]).shape
    (300, 2)
    """
    standard = standardise(_finite_matrix(as_table(X)))
    _, axes, scores = _principal_axes(standard, variance)
    return standard @ axes.T if scores is None else scores


def pca_rank_correlation(
    X: Any, importances: Any, *, variance: float = 0.95, feature_names: Iterable[Any] | None = None
) -> RankCorrelation:
    """Correlate importances with 1 / rank by PCA loading.

    PCA never sees the labels, so agreement is some evidence that a model isn't overfitted.
    A column's loading is the sum of |eigenvalue x eigenvector entry| over the components that
    hold a share `variance`. Uncorrelated columns, such as `orthogonal_features` returns, are
    components already and are ranked by their variance.

    Parameters
    ----------
    X : array, frame or sparse matrix, with no gaps
    importances : Importances, dict, pandas Series or array
        Matched to the columns by name where both sides have names, and otherwise by position.
    variance : float
    feature_names : list of str, optional
        For arrays; frames bring their own.

    Returns
    -------
    RankCorrelation
        `weighted_kendall` (in which the top ranks count most), `spearman`, `kendall`, `pearson`.

    Examples
    --------
    >>> import featimp
    >>> X = [[3, 0], [0, 1], [-3, 0], [0, -1]]
    >>> featimp.pca_rank_correlation(X, [0.9, 0.1]).kendall
    1.0
    """
    table = as_table(X)
    columns, values = _match_columns(table, importances, feature_names)
    loading = _loadings(_finite_matrix(table), variance)[columns]
    # Rounding error must not break ties.
    rounded = (loading / float(loading.max() or 1)).round(12)
    inverse_rank = 1 / rank_columns(-rounded[:, None])[:, 0]
    return RankCorrelation(
        float(stats.weightedtau(values, inverse_rank)[0]),
        _pearson(*rank_columns(np.column_stack([values, inverse_rank])).T),
        float(stats.kendalltau(values, inverse_rank)[0]),
        _pearson(values, inverse_rank),
    )


def _pearson(first: Floats, second: Floats) -> float:
    """NaN for a constant. SciPy's would spend longer on its p-value than the components take."""
    standard = standardise(np.column_stack([first, second]))
    if not standard.any(axis=0).all():
        return np.nan
    return float(np.clip(standard.prod(axis=1).mean(), -1, 1))


def _finite_matrix(table: Table) -> Matrix:
    matrix = table.to_matrix()
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        name = column_names(table.n_columns, table.labels, None)[column]
        raise FeatureImportanceError(
            f"X must be finite for principal components, got {matrix[row, column]} in row {row} "
            f"of column {name!r}: impute or drop such values first"
        )
    return matrix


def _principal_axes(standard: Floats, variance: Any) -> tuple[Floats, Floats, Floats | None]:
    """The leading eigenvalues of the correlation matrix, their eigenvectors as rows, and for a wide
    table, where they come free, the components."""
    if not (isinstance(variance, Real) and 0 < float(variance) <= 1):
        raise FeatureImportanceError(f"variance must be a share in (0, 1], got {variance!r}")
    n_rows, n_columns = standard.shape
    # The products of rows have the same eigenvalues, and are fewer when X is wide.
    is_wide = n_columns > n_rows
    products = standard @ standard.T / n_rows if is_wide else correlation_matrix(standard)
    ascending, vectors = np.linalg.eigh(products)
    held = np.cumsum(ascending[::-1])
    if held[-1] <= 0:
        raise FeatureImportanceError("X must have a column that varies, got only constant ones")
    count = int(np.argmax(held >= (variance - 1e-12) * held[-1])) + 1
    values, vectors = ascending[::-1][:count], vectors[:, ::-1][:, :count]
    lengths = np.sqrt(values * n_rows)
    axes = (vectors / lengths).T @ standard if is_wide else vectors.T.copy()
    # The first of the largest loadings, so that rounding error doesn't choose among equal ones.
    largest = np.maximum(axes.max(axis=1), -axes.min(axis=1))[:, None] - 1e-12
    signs = np.sign(axes[np.arange(count), ((axes > largest) | (axes < -largest)).argmax(axis=1)])
    axes *= signs[:, None]
    return values, axes, vectors * (lengths * signs) if is_wide else None


def _loadings(matrix: Matrix, variance: float) -> Floats:
    standard = standardise(matrix)
    values, axes, _ = _principal_axes(standard, variance)
    # The eigenvalues average 1, so the largest is 1 only if no two columns correlate.
    if values[0] < 1 + 1e-5:
        return np.asarray(matrix.var(axis=0, dtype=np.float64))
    return values @ np.abs(axes)


def _match_columns(
    table: Table, importances: Any, feature_names: Iterable[Any] | None
) -> tuple[list[int], Floats]:
    """The columns that the importances speak of, and their values."""
    labels: list[str] = []
    if isinstance(importances, Importances):
        labels, importances = importances.feature_names, importances.importances_mean
    elif hasattr(importances, "items"):
        by_label = dict(importances.items())
        labels, importances = [str(label) for label in by_label], list(by_label.values())
    try:
        values = np.asarray(importances, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise FeatureImportanceError(f"importances must hold numbers: {error}") from None
    if values.ndim != 1 or len(values) < 2 or not np.isfinite(values).all():
        raise FeatureImportanceError(
            f"importances must be two or more finite numbers, one per feature, got {values!r}"
        )
    names = column_names(table.n_columns, table.labels, feature_names)
    columns = positions_of(labels, names)
    if labels and columns.min() >= 0:
        return columns.tolist(), values
    placeholders = column_names(len(labels), None, None), list(map(str, range(len(labels))))
    if (table.labels is not None or feature_names is not None) and labels not in placeholders:
        unknown = labels[columns.argmin()]
        raise FeatureImportanceError(f"importances must name columns of X, got {unknown!r}")
    if len(values) != table.n_columns:
        raise LengthMismatchError(
            f"importances must have one value per column of X ({table.n_columns}), "
            f"got {len(values)}"
        )
    return list(range(table.n_columns)), values
