"""Choose the reader for a model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from sklearn.utils.validation import check_is_fitted

from featimp import _core
from featimp.inputs.table import Table
from featimp.readers import (
    bare,
    catboost,
    lightgbm,
    sklearn_boosting,
    sklearn_forests,
    sklearn_linear,
    xgboost,
)
from featimp.readers.encoding import unreadable_on_error
from featimp.readers.identity import is_classifier, kind_of, require_original
from featimp.readers.links import averaged_links
from featimp.readers.reading import Reading, Unreadable

Reader = Callable[[Any, Table, int], Reading]


def read_model(model: Any, table: Table, n_threads: int) -> Reading:
    """Read a fitted model for use on `table` and its rows, or raise `Unreadable` saying why."""
    name, kind = type(model).__name__, kind_of(model)
    if kind not in READERS:
        raise Unreadable(f"there is no reader for {name}")
    require_original(model)
    with unreadable_on_error(f"featimp can't read the state of this {name}"):
        if not hasattr(model, "is_fitted"):  # CatBoost's is probed
            check_is_fitted(model)
        reading = READERS[kind](model, table, n_threads)
        if "predict_proba" in reading.links and len(model.classes_) < 2:
            raise Unreadable(f"{name} was fitted on a single class")
    return replace(reading, encode=partial(_encode, name, reading))


def _encode(name: str, reading: Reading, table: Table) -> Any:
    with unreadable_on_error(f"featimp can't make the numbers that {name} makes of this X"):
        X = reading.encode(table)
    model = reading.model
    n_features = model.n_features if isinstance(model, _core.Forest) else len(model.weights)
    if X.shape[1] != n_features:
        raise Unreadable(f"{name} takes {n_features} columns, got {X.shape[1]}")
    return X


def _read_own(model: Any, table: Table, n_threads: int) -> Reading:
    links = averaged_links(is_classifier(model))
    return Reading(model._forest, model._encode, links, averaged=True)


_OWN = frozenset(
    f"featimp.{family}{task}"
    for family in ("DecisionTree", "RandomForest", "ExtraTrees")
    for task in ("Classifier", "Regressor")
)
_FAMILIES: dict[frozenset[str], Reader] = {
    _OWN: _read_own,
    sklearn_forests.TREES | sklearn_forests.FORESTS: sklearn_forests.read_forest,
    sklearn_forests.BAGS: sklearn_forests.read_bagging,
    sklearn_boosting.CLASSIC: sklearn_boosting.read_classic,
    sklearn_boosting.HISTOGRAM: sklearn_boosting.read_histogram,
    sklearn_linear.MODELS: sklearn_linear.read,
    lightgbm.WRAPPERS: lightgbm.read_wrapper,
    xgboost.WRAPPERS: xgboost.read_wrapper,
    catboost.WRAPPERS: catboost.read_wrapper,
    bare.WRAPPERS: bare.read,
}
READERS = {kind: reader for family, reader in _FAMILIES.items() for kind in family}
