"""What the out-of-bag methods share: whether a row's own kind trained the trees that judge it."""

from typing import Any

import numpy as np

from featimp.arrays import Indices
from featimp.errors import FeatureImportanceError
from featimp.reducers.dependence import Dependence
from featimp.trees.bags import OUT_OF_BAG_LEAK

BIAS_NOTE = f"These values are biased, mostly upwards: {OUT_OF_BAG_LEAK}."


def require_whole_clusters(
    dependence: Dependence, bag_groups: Indices | None, clusters: Any
) -> None:
    """Each of the clusters that the user gave must have been in a bag or out of it as a whole."""
    for grouping in dependence.groupings if clusters is not None else ():
        pairs = grouping.labels * len(grouping.labels) + (0 if bag_groups is None else bag_groups)
        if bag_groups is None or len(np.unique(pairs)) > grouping.labels.max() + 1:
            raise FeatureImportanceError(
                "clusters needs a featimp forest that was fitted with those groups=, or larger "
                "ones. Otherwise a row's own cluster trained the trees that judge it"
            )
