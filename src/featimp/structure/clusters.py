"""Groups of features that can stand in for each other."""

from collections.abc import Iterable
from functools import cache
from typing import Any, Literal

import numpy as np
from scipy.cluster import hierarchy, vq
from scipy.spatial.distance import squareform
from sklearn.metrics import pairwise_distances
from sklearn.utils import check_random_state

from featimp.arrays import Array, Floats, Indices, Seed
from featimp.errors import FeatureImportanceError
from featimp.inputs.features import column_names
from featimp.inputs.table import as_table
from featimp.inputs.vectors import is_count
from featimp.structure.association import distances, ordered_values
from featimp.structure.correlation import check_width

# The cuts of the tree that are tried: the least mean |correlation| at which groups are joined.
CUTS = np.linspace(0.95, 0.3, 14)
MAX_ONC_COLUMNS = 2_000
RESTARTS = 4  # of k-means, for each count


def cluster_features(
    X: Any,
    *,
    method: Literal["hierarchical", "onc"] = "hierarchical",
    n_clusters: int | None = None,
    feature_names: Iterable[Any] | None = None,
    random_state: Seed = None,
) -> dict[str, list[str] | list[int]]:
    """Group correlated columns, for the `features=` argument of the importance methods.

    Likeness is the absolute Spearman correlation, over the rows where both columns have a value.
    For text and categories it is Cramér's V, or beside numbers the correlation ratio of their
    ranks, less what chance gives. A constant column or an identifier is a group of its own.

    Parameters
    ----------
    X : array, frame or sparse matrix
    method : "hierarchical" or "onc"
        "hierarchical" is average linkage, cut where the mean silhouette is best. It doesn't join
        groups that correlate below 0.3, so unrelated columns stay alone. "onc" is k-means on the
        matrix of correlation distances, with the count of the best mean silhouette. It always
        finds at least two groups, and tends to put unrelated columns together in one.
    n_clusters : int, optional
        The most groups to make of the columns that vary, in place of the silhouette's choice.
    feature_names : list of str, optional
        For arrays; frames bring their own.
    random_state : int or RandomState, optional
        Seeds k-means.

    Returns
    -------
    dict
        From a name such as "age + 2 more" to the group's column names, or to positions if the
        columns have no names. Every column is in exactly one group.

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> featimp.cluster_features(X[:, [0, 0, 1]])
    {'x0 + 1 more': [0, 1], 'x2': [2]}
    """
    if method not in ("hierarchical", "onc"):
        raise FeatureImportanceError(f"method must be 'hierarchical' or 'onc', got {method!r}")
    table = as_table(X)
    names = column_names(table.n_columns, table.labels, feature_names)
    if method == "onc" and table.n_columns > MAX_ONC_COLUMNS:
        raise FeatureImportanceError(
            f"method='onc' takes {MAX_ONC_COLUMNS} columns at most, got {table.n_columns}: "
            "use method='hierarchical'"
        )
    check_width(table.n_columns)  # before a sparse table is made dense
    if n_clusters is not None and not is_count(n_clusters):
        raise FeatureImportanceError(f"n_clusters must be a positive integer, got {n_clusters!r}")

    matrix, is_category = ordered_values(table)
    varying = np.flatnonzero(np.fmin.reduce(matrix, axis=0) < np.fmax.reduce(matrix, axis=0))
    labels = -1 - np.arange(table.n_columns)
    if len(varying) > 1:
        distance = distances(matrix[:, varying], is_category[varying])
        if method == "onc" and (len(varying) > 2 or n_clusters):
            labels[varying] = _onc(distance, n_clusters, random_state)
        else:
            labels[varying] = _hierarchical(distance, n_clusters)

    groups: dict[int, list[int]] = {}
    for position, label in enumerate(labels.tolist()):
        groups.setdefault(label, []).append(position)
    is_named = table.labels is not None or feature_names is not None
    return {
        _group_name(group, names): [names[column] for column in group] if is_named else group
        for group in groups.values()
    }


def _group_name(group: list[int], names: list[str]) -> str:
    return names[group[0]] + (f" + {len(group) - 1} more" if len(group) > 1 else "")


def _hierarchical(distance: Floats, n_clusters: int | None) -> Array:
    tree = hierarchy.linkage(squareform(distance, checks=False), "average")
    if n_clusters is not None:
        return np.asarray(hierarchy.fcluster(tree, n_clusters, "maxclust"))
    counts = np.unique(np.searchsorted(tree[:, 2], 1 - CUTS, "right"))
    cuts = [_after_merges(tree, count) for count in counts]
    return np.asarray(max(cuts, key=lambda labels: _silhouette(distance, labels)))


def _after_merges(tree: Floats, count: int) -> Indices:
    """Each column's group after a linkage's first merges, without SciPy's slow checks."""
    n_columns = len(tree) + 1
    parent = np.arange(n_columns + count)
    parent[tree[:count, :2].astype(np.int64)] = parent[n_columns:, None].copy()
    for _ in range(int(count).bit_length()):
        parent = parent[parent]
    return parent[:n_columns]


def _onc(distance: Floats, n_clusters: int | None, random_state: Seed) -> Array:
    """Each column is a point: its distances sqrt((1 - |correlation|) / 2) to all columns."""
    points = np.sqrt(distance / 2)
    n_distinct = len(np.unique(points, axis=0))
    low, high = 2, (len(points) + 1) // 2
    # The first k centres that k-means++ picks are a start for k, so one pick serves every count.
    most, generator = min(n_clusters or high, n_distinct), check_random_state(random_state)
    between = pairwise_distances(points)
    starts = [points[_spread_out(between, most, generator)] for _ in range(RESTARTS)]

    @cache
    def partition(count: int) -> Indices:
        found = [vq.vq(points, vq.kmeans(points, start[:count])[0]) for start in starts]
        return np.asarray(min(found, key=lambda fit: fit[1] @ fit[1])[0])

    if n_clusters is not None:
        return partition(n_clusters)
    # A coarse grid of counts, then finer ones around the best, down to every count.
    while True:
        counts = np.unique(np.geomspace(low, high, 16).round().astype(int)).tolist()
        best = int(np.argmax([_silhouette(between, partition(count)) for count in counts]))
        low, high = counts[max(best - 1, 0)], counts[min(best + 1, len(counts) - 1)]
        if high - low <= 2:
            return partition(counts[best])


def _spread_out(between: Floats, count: int, generator: np.random.RandomState) -> list[int]:
    """The points that greedy k-means++ picks, from distances that are known already."""
    chosen = [int(generator.uniform() * len(between))]
    nearest = between[chosen[0]] ** 2
    for _ in range(count - 1):
        edges = nearest.cumsum()
        tried = edges[:-1].searchsorted(generator.uniform(size=2 + int(np.log(count))) * edges[-1])
        closer = np.minimum(nearest, between[tried] ** 2)
        best = closer.sum(axis=1).argmin()
        chosen.append(int(tried[best]))
        nearest = closer[best]
    return chosen


def _silhouette(distance: Floats, labels: Array) -> float:
    """The mean silhouette. A lone column scores 0; a lone group is set against distance 1."""
    size = np.bincount(labels)
    group, size = ((size > 0).cumsum() - 1)[labels], size[size > 0]
    joined = np.flatnonzero(size[group] > 1)
    if not joined.size:
        return 0.0
    by_group = distance[group.argsort()[:, None], joined]
    mean_distance = np.add.reduceat(by_group, size.cumsum() - size) / size[:, None]
    own_group, each = group[joined], np.arange(len(joined))
    within = mean_distance[own_group, each] * size[own_group] / (size[own_group] - 1)
    mean_distance[own_group, each] = np.inf if len(size) > 1 else 1
    nearest = mean_distance.min(axis=0)
    scale = np.maximum(np.maximum(within, nearest), np.finfo(float).tiny)
    return float(((nearest - within) / scale).sum() / len(group))
