"""What the out-of-bag methods share: whether a row's own kind trained the trees that judge it."""

from typing import Any

import numpy as np

from featimp.arrays import Array, Indices, Mask
from featimp.errors import FeatureImportanceError
from featimp.inputs.table import Table
from featimp.models.parts import Inputs, Trees
from featimp.readers.families import family_of, final_estimator, nested
from featimp.readers.identity import kind_of
from featimp.readers.steps import PIPELINES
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


def out_of_bag_voters(
    model: Any, trees: Trees, tables: dict[Inputs | None, Table], y: Array
) -> Mask:
    """Trees by rows. Whatever else has seen a row's target must not judge it."""
    for part in nested(model):
        is_sampler = hasattr(part, "fit_resample") and kind_of(part) not in PIPELINES
        if is_sampler or _is_supervised(part):
            raise FeatureImportanceError(
                f"forest must not follow a step that was fitted on y, got {type(part).__name__}: "
                "no row is out of bag for that step. Use permutation_importance on held-out rows"
            )
    if final_estimator(model) is not trees.owner:
        raise FeatureImportanceError(
            f"forest must give its trees' own predictions, got {type(model).__name__}"
        )
    return trees.voters(tables, y)


def _is_supervised(step: Any) -> bool:
    is_step = hasattr(step, "transform") and not hasattr(step, "predict")
    tags = getattr(step, "__sklearn_tags__", None)
    return bool(is_step and not family_of(step).holds and tags and tags().target_tags.required)
