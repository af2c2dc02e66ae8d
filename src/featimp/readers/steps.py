"""The steps of a pipeline that work column by column, and where their outputs come from."""

from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from sklearn.feature_selection import SelectorMixin

from featimp.arrays import Indices
from featimp.inputs.names import positions_of
from featimp.inputs.table import Table, as_table
from featimp.models.parts import Inputs, Labels, Unreadable
from featimp.readers import named_steps as named
from featimp.readers.encoding import fitted_positions, unreadable_on_error
from featimp.readers.families import nested
from featimp.readers.identity import kind_of, require_original
from featimp.readers.independence import ONE_TO_ONE, is_elementwise, treats_rows_independently

# The inputs that go into a step which isn't known to work column by column, with its name.
Mixed: TypeAlias = dict[int, str]

PIPELINES = frozenset(
    f"{library}.Pipeline" for library in ("sklearn", "imblearn", "feature_engine")
)


def through_steps(steps: list[tuple[str, Any]], inputs: Inputs) -> Inputs:
    """Raises `Unreadable` where a step isn't known, and might mix any of the columns."""
    for _, step in steps:
        # imbalanced-learn's samplers do nothing at prediction.
        if _is_passthrough(step) or (
            hasattr(step, "fit_resample") and kind_of(step) not in PIPELINES
        ):
            continue
        mixed: Mixed = {}
        columns = _sources(step, len(inputs.sources), inputs.labels, mixed)
        labels = inputs.labels if all(map(_keeps_order, nested(step))) else None
        by_source = {int(inputs.sources[column]): name for column, name in mixed.items()}
        inputs = inputs.then(partial(_transform, step, len(columns)), columns, labels)
        inputs = replace(inputs, mixed={**by_source, **inputs.mixed})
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
    wrappers = ("sklearn.FunctionTransformer", "sklearn.FrozenEstimator", *PIPELINES)
    return _is_passthrough(step) or kind_of(step) in wrappers


def _sources(step: Any, n_columns: int, labels: Labels, mixed: Mixed) -> Indices:
    """For each output of a fitted transformer, the input that it comes from. Adds to `mixed`."""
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
            return _sources(step.estimator, n_columns, labels, mixed)
        case kind if kind in PIPELINES:
            inner = through_steps(step.steps, Inputs(columns, labels))
            mixed |= inner.mixed
            return inner.sources
        case "sklearn.FeatureUnion":
            members = [inner for _, inner in step.transformer_list if inner != "drop"]
            return np.concatenate([_sources(each, n_columns, labels, mixed) for each in members])
        case "sklearn.ColumnTransformer":
            return _column_transformer_sources(step, labels, mixed)
        case kind if kind in named.BY_COLUMN | named.COMBINING | named.DISPATCHING:
            return _named_sources(step, labels, mixed)
        case "sklearn.TargetEncoder":
            return columns.repeat(len(step.encodings_) // n_columns)
        case _ if n_columns == 1 and treats_rows_independently(step):
            return columns.repeat(len(step.get_feature_names_out()))
    raise Unreadable(f"the step {type(step).__name__} isn't known to work column by column")


def _imputer_sources(step: Any, columns: Indices) -> Indices:
    # A column that was empty at fit has NaN for its statistic, and is dropped.
    kept = columns if step.keep_empty_features else columns[step.statistics_ == step.statistics_]
    return np.append(kept, columns[step.indicator_.features_]) if step.add_indicator else kept


def _column_transformer_sources(step: Any, labels: Labels, mixed: Mixed) -> Indices:
    parts = []
    for name, member, _ in step.transformers_:
        inputs = step._transformer_to_input_indices[name]
        inner: Mixed = {}
        if member == "drop" or not len(inputs):
            continue
        positions, outputs = fitted_positions(step, labels, inputs), step.output_indices_[name]
        try:
            with unreadable_on_error("the step can't be traced"):
                parts.append(positions[_sources(member, len(inputs), None, inner)])
        except Unreadable:  # which then concerns only its own columns
            parts.append(positions[:1].repeat(outputs.stop - outputs.start))
            inner = dict.fromkeys(range(len(inputs)), f"{name!r} ({type(member).__name__})")
        mixed |= {int(positions[column]): what for column, what in inner.items()}
    return np.concatenate(parts)


def _named_sources(step: Any, labels: Labels, mixed: Mixed) -> Indices:
    names = named.input_names(step)
    now = labels if labels and positions_of(names, labels).min() >= 0 else names
    unknown = dict.fromkeys(named.mixed_inputs(step), type(step).__name__)
    if kind_of(step) in named.DISPATCHING:
        for name, members in named.transformers_by_input(step).items():
            if odd := [each for each in members if not treats_rows_independently(each)]:
                unknown[name] = type(odd[0]).__name__
    mixed |= zip(positions_of(unknown, now).tolist(), unknown.values(), strict=True)
    return positions_of(named.output_owners(step), now)
