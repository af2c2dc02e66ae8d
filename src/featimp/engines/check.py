"""The check of a model as read against the model itself."""

from collections.abc import Callable, Sequence
from typing import Any

import joblib
import numpy as np
from scipy import sparse

from featimp import _core
from featimp.arrays import Array, Indices
from featimp.engines.engine import UNSHUFFLED
from featimp.engines.mixing import NO_GROUP, mixed_table
from featimp.inputs.table import Table
from featimp.readers.reading import Method, Unreadable
from featimp.scoring.caller import Caller

SPREAD_ROWS, EXTREME_ROWS, SHUFFLED_ROWS, SHUFFLED_COLUMNS = 24, 96, 24, 8


def spread_rows(n_rows: int) -> Indices:
    return np.unique(np.linspace(0, n_rows - 1, SPREAD_ROWS).astype(np.int64))


def extreme_rows(X: Any) -> Indices:
    """Rows with a column's least or greatest value or a gap, those with the most of them first."""
    if sparse.issparse(X):
        counts = np.diff(X.indptr)
        ends = [X.data.argmin(), X.data.argmax()] if X.nnz else []
        return np.array(
            [counts.argmin(), counts.argmax(), *X.indptr.searchsorted(ends, "right") - 1]
        )
    rows, counts = np.unique(_core.extreme_rows(X), return_counts=True)
    return np.asarray(rows[np.argsort(-counts, kind="stable")[:EXTREME_ROWS]])


def check(
    respond: Callable[..., Array],
    precision: type[np.floating],
    sources: Indices,
    chosen: Indices,
    caller: Caller,
    table: Table,
    methods: Sequence[Method],
) -> None:
    """Compare each method on the `chosen` rows, and on some of them with a column shuffled."""
    rng = np.random.default_rng(0)
    columns = rng.permutation(table.n_columns)[:SHUFFLED_COLUMNS]
    group_of = np.full(table.n_columns, UNSHUFFLED, np.int32)
    group_of[columns] = np.arange(len(columns))
    rows = np.append(chosen, rng.choice(chosen, SHUFFLED_ROWS))
    groups = np.append(np.full(len(chosen), NO_GROUP), np.arange(SHUFFLED_ROWS) % len(columns))
    mix = rows, groups, rng.choice(chosen, len(rows))
    for method in methods:
        # Starting the model's own threads would take longer than so few rows do.
        with joblib.parallel_config("sequential"):
            expected = caller.respond(method, mixed_table(table, group_of, *mix).native, len(rows))
        found = respond(method, group_of[sources], *mix)
        if expected.shape[1] == 2 and found.shape[1] == 1:
            expected = expected[:, 1:]
        share = 1e-5 if np.float32 in (expected.dtype, found.dtype, precision) else 1e-10
        sizes = np.abs(expected).max(axis=1, keepdims=True)
        limit = share * np.maximum(sizes, max(np.quantile(sizes, 0.75), method != "predict"))
        if found.shape != expected.shape or not (np.abs(found - expected) <= limit).all():
            raise Unreadable(
                f"{type(caller.model).__name__} as read differs from its own {method} on some rows"
            )
