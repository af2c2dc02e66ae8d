"""featimp's own trees and forests."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from featimp.arrays import Array, Indices, Mask
from featimp.inputs.table import Table, as_table
from featimp.models import links
from featimp.models.parts import Inputs, Model, Trees
from featimp.readers import catboost
from featimp.readers.bags import require_bags, training_targets, wrong_data
from featimp.readers.families import reads
from featimp.readers.identity import kind_of, kinds
from featimp.trees.bags import checksum

MODELS = kinds(
    "featimp",
    """DecisionTreeClassifier DecisionTreeRegressor ExtraTreesClassifier ExtraTreesRegressor
    RandomForestClassifier RandomForestRegressor""",
)


@reads(MODELS)
def read_own(model: Any, inputs: Inputs) -> Model:
    columns = model._sources(inputs.labels, len(inputs.sources))
    encoded = inputs.then(lambda table: as_table(model._matrix(table)), columns)
    bags = partial(_out_of_bag, model)
    trees = Trees(
        encoded,
        lambda _: model._forest,
        True,
        is_classifier(model),
        out_of_bag=bags,
        owner=model,
        bag_groups=partial(_bag_groups, model),
    )
    return links.averaged(model, trees)


def fitted_labels(model: Any) -> Any:
    """The names of any model's columns, or None. Ours keep those that aren't text too."""
    is_ours = kind_of(model) in MODELS
    names = model._encoding.labels if is_ours else getattr(model, "feature_names_in_", None)
    if names is None and kind_of(model).startswith("catboost."):
        names = catboost.describe(model)[2]
    return None if names is None else list(names)


def _bag_groups(model: Any) -> Indices | None:
    """A row without weight, which no bag could draw, is a group of its own."""
    if (bags := model._bags).groups is None:
        return None
    groups = bags.n_rows + np.arange(bags.n_rows)
    groups[bags.drawable_rows()] = bags.groups
    return np.unique(groups, return_inverse=True)[1]


def _out_of_bag(model: Any, table: Table, y: Array) -> Mask:
    bags = model._bags
    require_bags(model, table, bags and bags.n_rows)
    rows = bags.drawable_rows() if len(bags.weightless_rows) else slice(None)
    if checksum(model._matrix(table)[rows], training_targets(model, y)[rows]) != bags.checksum:
        raise wrong_data()
    mask = np.ones((len(bags.seeds), bags.n_rows), np.uint8)
    mask[:, rows] = bags.out_of_bag()
    return mask
