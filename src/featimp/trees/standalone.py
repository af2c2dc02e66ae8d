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
    """Grow one exact tree. `tree.arrays()` gives its nodes, split scores and root's mass.

    With `criterion="gini"` or `"entropy"`, `y` holds classes. `limits` are the other parameters of
    `DecisionTreeRegressor`, such as `max_depth`, `splitter` and `random_state`.
    """
    kind = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    return kind(criterion=criterion, **limits).fit(X, y, sample_weight)._forest.trees[0]


def accumulate_mdi(tree: _core.Tree, out: Floats, *, normalize: bool = True) -> Floats:
    """Add a grown tree's mean decrease in impurity to `out`, one entry per feature, and return it.

    What is added sums to 1, or with `normalize=False` to the tree's whole drop in impurity.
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
