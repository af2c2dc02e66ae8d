"""Take the final estimator out of searches and of pipelines that work column by column."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline

from featimp.arrays import Indices
from featimp.inputs.table import Table, as_table
from featimp.readers.encoding import fitted_positions, unreadable_on_error
from featimp.readers.identity import kind_of, require_original
from featimp.readers.independence import (
    ONE_TO_ONE,
    SEARCHES,
    is_elementwise,
    nested,
    treats_rows_independently,
)
from featimp.readers.reading import Unreadable

# The names of a step's input columns, where their order may differ from that at fit.
Labels = list[Hashable] | None


@dataclass(frozen=True)
class Peeled:
    """`model` takes `transform(table)`, whose column j comes from the table's `sources[j]`."""

    model: Any
    transform: Callable[[Table], Table]
    sources: Indices


def peel(estimator: Any, table: Table) -> Peeled | None:
    """Unwrap `estimator`, or give None if it isn't a wrapper.

    Raises `Unreadable` where a step isn't known to act on each column and each row alone.
    """
    with unreadable_on_error(f"featimp can't read the state of this {type(estimator).__name__}"):
        *steps, model = _unwrap(estimator)
        if model is estimator:
            return None
        steps = [step for step in steps if not _is_passthrough(step)]
        sources = chain_sources(steps, table.n_columns, table.labels)
    return Peeled(model, partial(_transform, steps, len(sources)), sources)


def final_estimator(model: Any) -> Any:
    """The estimator at the end of any pipelines and searches, fitted or not."""
    if isinstance(model, Pipeline):
        return final_estimator(model[-1])
    if kind_of(model) in SEARCHES | {"sklearn.FrozenEstimator"}:
        return final_estimator(getattr(model, "best_estimator_", model.estimator))
    return model


def _unwrap(model: Any) -> list[Any]:
    """The transformers that run before the final estimator, and then that estimator."""
    kind = kind_of(model)
    if kind in SEARCHES:
        parts = [model.best_estimator_]
    elif kind == "sklearn.FrozenEstimator":
        parts = [model.estimator]
    elif kind == "sklearn.Pipeline":
        parts = [step for _, step in model.steps]
    elif kind in ("sklearn.RFE", "sklearn.RFECV"):
        parts = [model, model.estimator_]
    else:
        return [model]
    require_original(model)
    return parts[:-1] + _unwrap(parts[-1])


def _transform(steps: list[Any], n_columns: int, table: Table) -> Table:
    if any(getattr(part, "copy", True) is False for step in steps for part in nested(step)):
        table = table.take_rows(np.arange(table.n_rows))  # such a step would write to X
    X = table.native
    with unreadable_on_error("a step of the pipeline refuses this X"):
        for step in steps:
            X = step.transform(X)
        result = as_table(X)
    if (result.n_rows, result.n_columns) != (table.n_rows, n_columns):
        raise Unreadable("the pipeline's output doesn't have the shape that its steps declare")
    return result


def _is_passthrough(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def chain_sources(steps: list[Any], n_columns: int, labels: Labels) -> Indices:
    sources = np.arange(n_columns, dtype=np.int64)
    for step in steps:
        sources = sources[_sources(step, len(sources), labels)]
        if not all(map(_keeps_order, nested(step))):
            labels = None
    return sources


def _keeps_order(step: Any) -> bool:
    # Other steps put their output in the order they had at fit, or refuse any other.
    wrappers = ("sklearn.FunctionTransformer", "sklearn.Pipeline", "sklearn.FrozenEstimator")
    return _is_passthrough(step) or kind_of(step) in wrappers


def _sources(step: Any, n_columns: int, labels: Labels) -> Indices:
    """For each output column of a fitted transformer, the input column that it comes from."""
    columns = np.arange(n_columns, dtype=np.int64)
    if _is_passthrough(step):
        return columns
    if isinstance(step, SelectorMixin):
        require_original(step, SelectorMixin)
        return columns.compress(step.get_support())
    require_original(step)
    match kind_of(step):
        case kind if kind in ONE_TO_ONE:
            return columns
        case "sklearn.FunctionTransformer" if is_elementwise(step):
            return columns
        case "sklearn.OneHotEncoder":
            return columns.repeat(step._n_features_outs)
        case "sklearn.KBinsDiscretizer":
            return columns if step.encode == "ordinal" else columns.repeat(step.n_bins_)
        case "sklearn.SplineTransformer":
            return columns.repeat(step.n_features_out_ // n_columns)
        case "sklearn.MissingIndicator":
            return np.asarray(step.features_, np.int64)
        case "sklearn.SimpleImputer":
            return _imputer_sources(step, columns)
        case "sklearn.FrozenEstimator":
            return _sources(step.estimator, n_columns, labels)
        case "sklearn.Pipeline":
            return chain_sources([inner for _, inner in step.steps], n_columns, labels)
        case "sklearn.FeatureUnion":
            members = [inner for _, inner in step.transformer_list if inner != "drop"]
            return np.concatenate([_sources(inner, n_columns, labels) for inner in members])
        case "sklearn.ColumnTransformer":
            return _column_transformer_sources(step, labels)
        case "sklearn.TargetEncoder":
            return columns.repeat(len(step.encodings_) // n_columns)
        case _ if n_columns == 1 and treats_rows_independently(step):
            return columns.repeat(len(step.get_feature_names_out()))
    raise Unreadable(f"the step {type(step).__name__} isn't known to work column by column")


def _imputer_sources(step: Any, columns: Indices) -> Indices:
    # A column that was empty at fit has NaN for its statistic, and is dropped.
    kept = columns if step.keep_empty_features else columns[step.statistics_ == step.statistics_]
    return (
        np.concatenate([kept, columns[step.indicator_.features_]]) if step.add_indicator else kept
    )


def _column_transformer_sources(step: Any, labels: Labels) -> Indices:
    parts = []
    for name, member, _ in step.transformers_:
        inputs = step._transformer_to_input_indices[name]
        if member != "drop" and len(inputs):
            positions = fitted_positions(step, labels, inputs)
            parts.append(positions[_sources(member, len(inputs), None)])
    return np.concatenate(parts)
