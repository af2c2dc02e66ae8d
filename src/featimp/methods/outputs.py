"""What the methods that need no target share: the model's output, and what it is called."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from featimp.arrays import Floats, Indices
from featimp.errors import FeatureImportanceError
from featimp.evaluators.predictor import Predictor
from featimp.inputs.features import (
    FeatureChoice,
    Features,
    choose_features,
    column_names,
    in_model_order,
    require_disjoint,
)
from featimp.inputs.table import Table, as_table
from featimp.inputs.vectors import as_weights
from featimp.methods.problem import require_instance
from featimp.models.parts import Method
from featimp.readers.bare import as_estimator
from featimp.readers.families import final_estimator
from featimp.readers.identity import is_classifier, kind_of
from featimp.readers.sklearn_linear import is_halved
from featimp.scoring.target import Target


@dataclass(frozen=True)
class _Function:
    predict: Callable[[Any], Any]


def as_model(given: Any) -> Any:
    """A fitted model, a bare booster, or a function of a table."""
    require_instance(given)
    has_methods = hasattr(given, "predict") or hasattr(given, "predict_proba")
    return _Function(given) if callable(given) and not has_methods else as_estimator(given)


def named_table(
    model: Any, X: Any, feature_names: Iterable[Any] | None, features: FeatureChoice
) -> tuple[Table, Features]:
    table = as_table(X)
    names = column_names(table.n_columns, table.labels, feature_names)
    return in_model_order(model, table, choose_features(names, features))


def output_method(model: Any, is_raw: bool) -> Method:
    """A classifier's raw output is its decision function where it has one."""
    order: list[Method] = ["predict_proba", "decision_function"]
    order = order[::-1] if is_raw and is_classifier(model) else order[: 1 + is_classifier(model)]
    offered = [method for method in order if hasattr(model, method)]
    if not offered and (is_classifier(model) or not hasattr(model, "predict")):
        raise FeatureImportanceError(
            "model must have predict, or if it classifies predict_proba or decision_function, "
            f"got {type(model).__name__}"
        )
    return offered[0] if offered else "predict"


def unit_of(predictor: Predictor, is_raw: bool) -> str:
    raw = predictor.raw if is_raw else None
    if predictor.method == "decision_function":
        return "log-odds" if _gives_log_odds(predictor.model) else "decision score"
    if raw is None or not raw.links:
        return "probability" if predictor.method == "predict_proba" else "prediction"
    if predictor.method == "predict_proba":
        return "log-odds"
    return "log of the target" if raw.is_logarithm else "transformed target"


def _gives_log_odds(model: Any) -> bool:
    final = final_estimator(model)
    has_own_scale = kind_of(final).endswith("SVC") or hasattr(final, "estimator_weights_")
    is_other_loss = getattr(final, "loss", None) in ("exponential", "modified_huber")
    has_own_scale |= is_halved(final)
    return hasattr(model, "predict_proba") and not (has_own_scale or is_other_loss)


def output_names(model: Any, n_outputs: int) -> list[str]:
    """There are none for a single output."""
    classes = getattr(model, "classes_", ())
    names = classes if np.ndim(classes) == 1 and len(classes) == n_outputs else range(n_outputs)
    return [str(name) for name in names] if n_outputs > 1 else []


def players_of(features: Features, n_columns: int) -> Indices:
    """By column: its feature's position. Columns that are in none follow, each on its own."""
    require_disjoint(features)
    players = np.full(n_columns, -1)
    for player, group in enumerate(features.groups):
        players[list(group)] = player
    players[players < 0] = len(features.groups) + np.arange(np.count_nonzero(players < 0))
    return players


def as_background(background: Any, table: Table) -> Table:
    other = as_table(background)
    if other.n_columns != table.n_columns:
        raise FeatureImportanceError(
            f"background must have the {table.n_columns} columns of X, got {other.n_columns}"
        )
    return table.like(other)


def shares_of(sample_weight: Any, n_rows: int) -> Floats:
    return Target(None, None, as_weights(sample_weight, n_rows), n_rows).shares
