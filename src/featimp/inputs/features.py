"""Feature names, and the `features=` argument."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from featimp.errors import EmptyInputError, FeatureImportanceError, LengthMismatchError
from featimp.inputs.names import fitted_order, positions_of
from featimp.inputs.table import Table

FeatureChoice: TypeAlias = Iterable[Any] | Mapping[Any, Any] | None
Group: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class Features:
    """What a result reports on: each name stands for one or more columns."""

    names: list[str]
    groups: list[Group]


def column_names(
    n_columns: int, labels: Sequence[Hashable] | None, feature_names: Iterable[Any] | None
) -> list[str]:
    """The given names, else the frame's own labels, else x0, x1, ..."""
    given = labels if feature_names is None else feature_names
    if given is None:
        return [f"x{position}" for position in range(n_columns)]
    if isinstance(given, str):
        raise FeatureImportanceError(f"feature_names must be a list of names, got {given!r}")
    names = [str(name) for name in given]
    if len(names) != n_columns:
        raise LengthMismatchError(
            f"feature_names must have one name per column of X ({n_columns}), got {len(names)}"
        )
    _check_distinct(names, "feature_names")
    return names


def choose_features(names: list[str], features: FeatureChoice) -> Features:
    """Resolve a list of names or positions, or a dict of groups of them."""
    if features is None:
        return Features(names, list(zip(range(len(names)))))
    positions = {name: position for position, name in enumerate(names)}
    if isinstance(features, Mapping):
        chosen = Features(
            [str(name) for name in features],
            [tuple(sorted(set(_locate(members, positions)))) for members in features.values()],
        )
    else:
        columns = _locate(features, positions)
        chosen = Features([names[column] for column in columns], [(c,) for c in columns])
    if not chosen.groups or not all(chosen.groups):
        raise EmptyInputError("features must name at least one column, and so must each group")
    _check_distinct(chosen.names, "features")
    return chosen


def in_model_order(model: Any, table: Table, features: Features) -> tuple[Table, Features]:
    """A frame's columns in the order that the model was fitted on."""
    if table.labels is None:
        return table, features
    fitted = getattr(model, "feature_names_in_", getattr(model, "feature_names_", None))
    if fitted is None or len(fitted) != table.n_columns:
        return table, features
    expected, given = list(map(str, fitted)), list(map(str, table.labels))
    if expected == given:
        return table, features
    if not hasattr(model, "feature_names_in_") and expected == [*map(str, range(len(given)))]:
        return table, features  # CatBoost's names for columns that had none
    if not any(" " in name for name in expected):  # as LightGBM stores them
        given = [name.replace(" ", "_") for name in given]
    found = positions_of(expected, given)
    if ((found < 0) | (found == np.arange(len(found)))).all():
        return table, features
    order = fitted_order(expected, given)
    moved = np.argsort(order).tolist()
    groups = [tuple(moved[column] for column in group) for group in features.groups]
    return table.take_columns(order), Features(features.names, groups)


def require_disjoint(features: Features) -> None:
    counts = Counter(column for group in features.groups for column in group)
    pairs = zip(features.names, features.groups, strict=True)
    if shared := [name for name, group in pairs if any(counts[column] > 1 for column in group)]:
        raise FeatureImportanceError(
            f"features must be groups that share no column here, got {shared[:10]}"
        )


def _locate(members: Any, positions: dict[str, int]) -> list[int]:
    is_single = isinstance(members, str) or not isinstance(members, Iterable)
    return [_position(member, positions) for member in ([members] if is_single else members)]


def _position(member: Any, positions: dict[str, int]) -> int:
    named = positions.get(str(member))
    if isinstance(member, Integral) and not isinstance(member, bool | np.bool_):
        index = int(member)
        if -len(positions) <= index < len(positions):
            if named not in (None, index % len(positions)):
                raise FeatureImportanceError(
                    f"features has {index}, which is one column's position and another's label: "
                    f"give labels as text, such as '{index}'"
                )
            return index % len(positions)
    if named is None:
        raise FeatureImportanceError(
            f"features must hold names or positions of the {len(positions)} columns, got {member!r}"
        )
    return named


def _check_distinct(names: list[str], argument: str) -> None:
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise FeatureImportanceError(f"{argument} must be distinct, got duplicate names {repeated}")
