"""A model's state as plain arrays and a format number, and the checks on reading it back."""

from operator import index
from typing import Any

import numpy as np

from featimp import _core
from featimp.errors import FeatureImportanceError
from featimp.inputs.encoding import Encoding
from featimp.trees.bags import Bags

FORMAT = 2


def plain_state(attributes: dict[str, Any]) -> dict[str, Any]:
    state: dict[str, Any] = attributes | {"format": FORMAT}
    if "_forest" in state:
        state["_forest"] = [tree.arrays() for tree in state["_forest"].trees]
        state["_encoding"] = vars(state["_encoding"])
        state["_bags"] = state["_bags"] and vars(state["_bags"])
    return state


def read_state(state: dict[str, Any], is_classifier: bool) -> dict[str, Any]:
    """The attributes that `plain_state` was given."""
    attributes = dict(state)
    number = attributes.pop("format", None)
    if isinstance(number, int) and number > FORMAT:
        raise FeatureImportanceError(
            f"this featimp opens models up to format {FORMAT}, got format {number}: "
            "a newer release wrote it"
        )
    try:
        _require(number in (1, FORMAT), "format number")
        if attributes.keys() & {"_forest", "_encoding"}:
            if number == 1:
                attributes["_forest"] = [_with_cover(tree) for tree in attributes["_forest"]]
            attributes |= _read_fit(attributes, is_classifier)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise FeatureImportanceError(f"the saved model is damaged: {error!r}") from None
    return attributes


def _with_cover(arrays: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has no cover, but a node's value is its children's mean, weighted by theirs."""
    arrays = _core.Tree(**arrays).arrays()  # checked, and with each child after its parent
    cover, values, level = np.ones(len(arrays["left"])), arrays["values"], np.zeros(1, np.int64)
    while (level := level[arrays["left"][level] >= 0]).size:
        left = arrays["left"][level]
        gap, lead = values[left] - values[left + 1], values[level] - values[left + 1]
        with np.errstate(all="ignore"):
            share = np.nan_to_num((gap * lead).sum(axis=1) / (gap * gap).sum(axis=1), nan=0.5)
        cover[left] = cover[level] * share.clip(0, 1)
        cover[left + 1], level = cover[level] - cover[left], np.append(left, left + 1)
    return arrays | {"cover": cover * arrays["root_mass"]}


def _read_fit(state: dict[str, Any], is_classifier: bool) -> dict[str, Any]:
    n_columns = state["n_features_in_"]
    width = len(state["classes_"]) if is_classifier else state["n_outputs_"]
    _require(not is_classifier or state["classes_"].ndim == state["n_outputs_"] == 1, "classes")
    trees = [_core.Tree(**arrays) for arrays in state["_forest"]]
    _require({arrays["values"].shape[1] for arrays in state["_forest"]} == {width}, "outputs")
    _require(all(0 < tree.root_mass < np.inf for tree in trees), "root masses")
    _require(
        all(t["gain"] is not None and t["cover"] is not None for t in state["_forest"]),
        "split scores",
    )

    encoding = Encoding(**state["_encoding"])
    categories = {column for column, kind in enumerate(encoding.kinds) if kind == "categories"}
    _require(len(encoding.kinds) == n_columns and encoding.levels.keys() == categories, "columns")
    _require(encoding.labels is None or len(encoding.labels) == n_columns, "column names")
    _require(
        all(levels == sorted(map(str, levels)) for levels in encoding.levels.values()), "levels"
    )

    bags = None if state["_bags"] is None else Bags(**state["_bags"])
    if bags is not None:
        rows = bags.weightless_rows
        _require(bags.seeds.dtype == np.uint64 and bags.seeds.shape == (len(trees),), "seeds")
        _require(0 < index(bags.n_draws) <= _core.MAX_TRAINING_ROWS, "sample size")
        _require(index(bags.n_rows) > len(rows) and index(bags.checksum) >= 0, "training data")
        _require(rows.dtype.kind == "i" and np.all((rows >= 0) & (rows < bags.n_rows)), "rows")
        if (groups := bags.groups) is not None:
            _require(
                groups.dtype.kind == "i" and groups.shape == (bags.n_rows - len(rows),), "groups"
            )
            _require(0 <= groups.min() <= groups.max() < len(groups), "groups")
    forest = _core.Forest(trees, n_columns, np.zeros(width))
    return {"_forest": forest, "_encoding": encoding, "_bags": bags}


def _require(holds: object, part: str) -> None:
    if not holds:
        raise ValueError(f"wrong {part}")
