"""Fitting a user's model on some rows and columns, with the arguments that go with them."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from featimp.arrays import Array, Floats, Indices
from featimp.errors import FeatureImportanceError
from featimp.inputs.table import SparseTable, Table, as_table
from featimp.inputs.vectors import as_codes, is_gap
from featimp.readers.column_settings import treats_columns_alike
from featimp.readers.families import final_estimator, route_to_final
from featimp.readers.identity import kind_of
from featimp.scoring.defaults import task_of
from featimp.scoring.scorers import accepts_weights, wants_weights
from featimp.scoring.target import Target

Narrow = Callable[[Table], Table]

_QUERY_ARGUMENTS = {"lightgbm": "group", "xgboost": "qid", "catboost": "group_id"}


def unfitted(model: Any) -> Any:
    """A copy to fit. `clone` refuses a CatBoost model that has a list for a setting."""
    if kind_of(model).startswith("catboost."):
        return type(model)(**model.get_params())
    if type(model) is Pipeline and kind_of(final_estimator(model)).startswith("catboost."):
        *steps, (name, final) = model.steps
        rest = clone(copy(model).set_params(steps=[*steps, (name, None)]))
        return rest.set_params(**{name: unfitted(final)})
    return clone(model, safe=False)


class Fitter:
    def __init__(
        self,
        estimator: Any,
        table: Table,
        target: Target,
        weights: Floats | None,
        groups: Any,
        params: Mapping[str, Any] | None,
    ) -> None:
        if not hasattr(estimator, "fit"):
            raise FeatureImportanceError(
                f"estimator must be a model with a fit method, got {estimator!r}"
            )
        if not isinstance(params, Mapping | None):
            raise FeatureImportanceError(f"fit_params must be a dict, got {params!r}")
        self.estimator, self.table, self.target = unfitted(estimator), table, target
        self.params = dict(params or {})
        self.weights = weights if weights is None or wants_weights(estimator, "fit") else None
        if self.weights is not None:
            final = final_estimator(estimator)
            if not (get_config()["enable_metadata_routing"] or accepts_weights(final.fit)):
                raise FeatureImportanceError(
                    "weights need a model whose fit takes sample_weight, got "
                    f"{type(final).__name__}. Pass fit_weight=False to weight only the score"
                )
            if (name := self._argument("sample_weight")) in self.params:
                raise FeatureImportanceError(
                    f"fit_params must not have {name} beside other weights: pass fit_weight=False"
                )
            self.params[name] = self.weights
        self._queries = None
        if task_of(estimator, target) == "ranking":
            library = kind_of(final_estimator(estimator)).partition(".")[0]
            self._query_name = self._argument(_QUERY_ARGUMENTS[library])
            if self._query_name not in self.params:
                self._queries = as_codes(groups, table.n_rows, "groups")

    def narrower(self, train: Indices, columns: Indices | None) -> Narrow:
        """What leaves a table with only these columns to go by."""
        if columns is None or len(columns) == self.table.n_columns:
            return lambda table: table
        others = {name: value for name, value in self.params.items() if not self._is_by_row(value)}
        if treats_columns_alike(self.estimator, others):
            return lambda table: table.take_columns(columns)
        held = np.setdiff1d(np.arange(self.table.n_columns), columns)
        if isinstance(self.table, SparseTable):
            return partial(_hold_at_zero, held)
        training = self.table.take_rows(train)
        rows = {column: train[_typical_row(training, column)] for column in held.tolist()}
        return partial(_hold, self.table, rows)

    def fit(self, model: Any, rows: Indices, narrow: Narrow) -> None:
        if self._queries is not None:  # rankers take each query's rows together
            rows = rows[self._queries[rows].argsort(kind="stable")]
        params = {name: self._follow(name, v, rows, narrow) for name, v in self.params.items()}
        if self._queries is not None:
            name, queries = self._query_name, self._queries[rows]
            _, first, sizes = np.unique(queries, return_index=True, return_counts=True)
            params[name] = sizes if name.endswith("group") else queries
            if self.weights is not None and name.endswith("qid"):  # one for each query
                means = np.add.reduceat(self.weights[rows], first) / sizes
                params[self._argument("sample_weight")] = means
        model.fit(narrow(self.table.take_rows(rows)).native, self.target.take(rows).given, **params)

    def _argument(self, name: str) -> str:
        is_routed = get_config()["enable_metadata_routing"]
        return name if is_routed else route_to_final(self.estimator)[0] + name

    def _is_by_row(self, value: Any) -> bool:
        if isinstance(value, str | Mapping):
            return False
        shape = getattr(value, "shape", (len(value),) if isinstance(value, list | tuple) else ())
        return bool(shape[:1] == (self.table.n_rows,))

    def _follow(self, name: str, value: Any, rows: Indices, narrow: Narrow) -> Any:
        """An argument of `fit`, for these rows and columns."""

        def narrowed(X: Any) -> Any:
            return narrow(as_table(X, more_axes=True)).native

        def pair(given: Any) -> Any:
            return (narrowed(given[0]), *given[1:]) if isinstance(given, tuple | list) else given

        if value is None:
            return None
        if name == "eval_set":
            return [pair(given) for given in value] if isinstance(value, list) else pair(value)
        if name in ("X_val", "eval_X"):
            return tuple(map(narrowed, value)) if isinstance(value, tuple) else narrowed(value)
        is_of_others = name.rpartition("__")[2].startswith("eval_") or name.endswith("_val")
        return _safe_indexing(value, rows) if self._is_by_row(value) and not is_of_others else value


def _typical_row(table: Table, column: int) -> int:
    """The row of the median number, or the first with any other value: a value that is safe."""
    values: Array = table.column(column)
    if values.ndim > 1:
        return 0
    if values.dtype.kind not in "biufmM":
        return next((row for row, value in enumerate(values) if not is_gap(value)), 0)
    return int(values.argsort()[np.count_nonzero(values == values) // 2])


def _hold(source: Table, rows: dict[int, int], table: Table) -> Table:
    if type(table) is not type(source):
        raise FeatureImportanceError("fit_params must hold tables of the same type as X")
    donors = {column: np.full(table.n_rows, row) for column, row in rows.items()}
    return table.borrow(source, donors)


def _hold_at_zero(columns: Indices, table: Table) -> Table:
    matrix = table.native.copy()
    matrix.data[np.isin(matrix.indices, columns)] = 0
    matrix.eliminate_zeros()
    return SparseTable(matrix)
