"""What the out-of-bag methods share: whether a row's own kind trained the trees that judge it."""

import numpy as np

from featimp.arrays import Indices, Mask
from featimp.errors import FeatureImportanceError
from featimp.reducers.dependence import Dependence
from featimp.trees.bags import OUT_OF_BAG_LEAK

BIAS_NOTE = f"These values are biased, mostly upwards: {OUT_OF_BAG_LEAK}."


def require_whole_clusters(
    dependence: Dependence, bag_groups: Indices | None, voters: Mask
) -> None:
    """Each cluster must have been drawn into a bag, or left out of it, as a whole."""
    drawn = ~voters.all(axis=0)  # as rows without weight never are
    for labels in (grouping.labels[drawn] for grouping in dependence.groupings):
        pairs = None if bag_groups is None else labels * voters.shape[1] + bag_groups[drawn]
        if pairs is None or len(np.unique(pairs)) > len(np.unique(labels)):
            raise FeatureImportanceError(
                "clusters needs a featimp forest that was fitted with those groups=, or larger "
                "ones. Otherwise a row's own cluster trained the trees that judge it"
            )
