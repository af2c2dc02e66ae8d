"""The check of a model as read against the model itself."""

from collections.abc import Iterable
from typing import Any

import joblib
import numpy as np
from scipy import sparse

from featimp import _core
from featimp.arrays import Array, Indices
from featimp.evaluators.evaluator import Evaluator
from featimp.inputs.table import Table
from featimp.models.calling import call
from featimp.models.parts import Called, Part, Unreadable
from featimp.readers.encoding import unreadable_on_error
from featimp.replacements.mixing import mixed_table
from featimp.replacements.tiles import NO_GROUP, Cases, group_numbers

SPREAD_ROWS, EXTREME_ROWS, SHUFFLED_ROWS, SHUFFLED_COLUMNS = 24, 96, 24, 8


def _extreme_rows(X: Any) -> Indices:
    """Rows with a column's least or greatest value or a gap, those with the most of them first."""
    if sparse.issparse(X):
        counts = np.diff(X.indptr)
        ends = [X.data.argmin(), X.data.argmax()] if X.nnz else []
        return np.array(
            [counts.argmin(), counts.argmax(), *X.indptr.searchsorted(ends, "right") - 1]
        )
    rows, counts = np.unique(_core.extreme_rows(X), return_counts=True)
    return np.asarray(rows[np.argsort(-counts, kind="stable")[:EXTREME_ROWS]])


def telling_cases(table: Table, matrices: Iterable[Any], mixed: Iterable[int]) -> Cases:
    """Rows spread over the table and at the matrices' extremes, some with a column shuffled
    that isn't `mixed`."""
    spread = np.linspace(0, table.n_rows - 1, SPREAD_ROWS).astype(np.int64)
    chosen = np.unique(np.concatenate([spread, *map(_extreme_rows, matrices)]))
    rng = np.random.default_rng(0)
    columns = rng.permutation(np.delete(np.arange(table.n_columns), [*mixed]))[:SHUFFLED_COLUMNS]
    rows = np.append(chosen, rng.choice(chosen, SHUFFLED_ROWS))
    groups = np.append(np.full(len(chosen), NO_GROUP), np.arange(SHUFFLED_ROWS) % len(columns))
    group_of = group_numbers(table.n_columns, [(column,) for column in columns])
    return Cases(group_of, rows, groups, rng.choice(chosen, len(rows)))


def own_answers(whole: Called, table: Table, cases: Cases) -> Array:
    X = mixed_table(table, whole.inputs.sources, cases).native
    # Starting the model's own threads would take longer than so few rows do.
    refusal = f"{type(whole.model).__name__} refuses this X"
    with joblib.parallel_config("sequential"), unreadable_on_error(refusal):
        return call(whole.model, whole.method, whole.classes, X, len(cases.rows))


def check(evaluator: Evaluator, part: Part, whole: Called, cases: Cases, expected: Array) -> None:
    found = evaluator.recompute(part, cases)
    if expected.shape[1] == 2 and found.shape[1] == 1:
        expected = expected[:, 1:]
    precisions = [each.precision for each in evaluator.leaves.values()]
    share = 1e-5 if np.float32 in (expected.dtype, found.dtype, *precisions) else 1e-10
    sizes = np.abs(expected).max(axis=1, keepdims=True)
    limit = share * np.maximum(sizes, max(np.quantile(sizes, 0.75), whole.method != "predict"))
    if found.shape != expected.shape or not (np.abs(found - expected) <= limit).all():
        raise Unreadable(
            f"{type(whole.model).__name__} as read differs from its own {whole.method} on some rows"
        )
