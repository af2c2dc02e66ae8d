"""Growing and MDI for users who write their own loop. `featimp.kernels` exposes these."""

from typing import Any

from featimp import _core
from featimp.arrays import Floats
from featimp.errors import FeatureImportanceError, LengthMismatchError
from featimp.trees.base import check_buffer
from featimp.trees.estimators import DecisionTreeClassifier, DecisionTreeRegressor


def grow_tree(
    X: Any, y: Any, sample_weight: Any = None, *, criterion: str = "squared_error", **limits: Any
) -> _core.Tree:
    """Grow one exact tree.

    Parameters
    ----------
    X : array, list of rows, frame or sparse matrix
    y : array-like
        A value, or a row of outputs, for each row of X.
    sample_weight : array-like, optional
    criterion : {"squared_error", "gini", "entropy"}
        With the last two, `y` holds classes.
    limits : keywords
        The other parameters of `DecisionTreeRegressor`, such as `max_depth`.

    Returns
    -------
    Tree
        `arrays()` gives its nodes, split scores and training weights.

    Examples
    --------
    >>> import numpy as np
    >>> from featimp import kernels
    >>> kernels.grow_tree(np.array([[0], [1]]), [0, 1]).n_nodes
    3
    """
    kind = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    return kind(criterion=criterion, **limits).fit(X, y, sample_weight)._forest.trees[0]


def accumulate_mdi(tree: _core.Tree, out: Floats, *, normalize: bool = True) -> Floats:
    """Add a grown tree's mean decrease in impurity to `out`, and return it.

    Parameters
    ----------
    tree : Tree
        From `grow_tree`.
    out : float64 ndarray
        An entry per feature.
    normalize : bool
        Whether what is added sums to 1, or to the tree's whole drop in impurity.

    Examples
    --------
    >>> import numpy as np
    >>> from featimp import kernels
    >>> tree = kernels.grow_tree(np.array([[0, 0], [0, 1]]), [0, 1])
    >>> kernels.accumulate_mdi(tree, np.zeros(2))
    array([0., 1.])
    """
    if not isinstance(tree, _core.Tree):
        raise FeatureImportanceError(f"tree must come from grow_tree, got {type(tree).__name__}")
    check_buffer(out)
    if len(out) < tree.min_features:
        raise LengthMismatchError(
            f"out must have an entry for each feature, {tree.min_features} or more, got {len(out)}"
        )
    _core.accumulate_mdi(tree, out, normalize)
    return out
