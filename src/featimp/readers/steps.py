"""The steps of a pipeline that work column by column, and where their outputs come from."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.feature_selection import SelectorMixin

from featimp.arrays import Indices
from featimp.inputs.table import Table, as_table
from featimp.models.parts import Inputs, Labels, Unreadable
from featimp.readers.encoding import fitted_positions, unreadable_on_error
from featimp.readers.families import nested
from featimp.readers.identity import kind_of, require_original
from featimp.readers.independence import ONE_TO_ONE, is_elementwise, treats_rows_independently


def through_steps(steps: list[Any], inputs: Inputs) -> Inputs:
    """Raises `Unreadable` where a step isn't known to act on each column and each row alone."""
    for step in steps:
        if not _is_passthrough(step):
            columns = _sources(step, len(inputs.sources), inputs.labels)
            labels = inputs.labels if all(map(_keeps_order, nested(step))) else None
            inputs = inputs.then(partial(_transform, step, len(columns)), columns, labels)
    return inputs


def _transform(step: Any, n_columns: int, table: Table) -> Table:
    if any(getattr(part, "copy", True) is False for part in nested(step)):
        table = table.take_rows(np.arange(table.n_rows))  # such a step would write to X
    with unreadable_on_error("a step of the pipeline refuses this X"):
        result = as_table(step.transform(table.native))
    if (result.n_rows, result.n_columns) != (table.n_rows, n_columns):
        raise Unreadable("the pipeline's output doesn't have the shape that its steps declare")
    return result


def _is_passthrough(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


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
            return through_steps(
                [inner for _, inner in step.steps], Inputs(columns, labels)
            ).sources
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
    return np.append(kept, columns[step.indicator_.features_]) if step.add_indicator else kept


def _column_transformer_sources(step: Any, labels: Labels) -> Indices:
    parts = []
    for name, member, _ in step.transformers_:
        inputs = step._transformer_to_input_indices[name]
        if member != "drop" and len(inputs):
            positions = fitted_positions(step, labels, inputs)
            parts.append(positions[_sources(member, len(inputs), None)])
    return np.concatenate(parts)
