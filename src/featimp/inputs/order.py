"""What the order of a table's rows says: whether neighbours are alike, or it is merely sorted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft, sparse

from featimp import _core
from featimp.arrays import Array, Floats
from featimp.inputs.encoding import Encoding
from featimp.inputs.table import SparseTable, Table

FEWEST_ROWS = 20
BLOCKS, BLOCK_ROWS = 8, 128  # of consecutive rows, spread over a larger table
RANKED_COLUMNS, SPARSE_COLUMNS = 5, 64
PERIOD_ROWS = 1 << 14
FAR = 8  # rows apart
LIMIT = 5.0  # in standard errors, which chance passes about once in a million columns


@dataclass(frozen=True)
class RowOrder:
    is_alike: bool = False  # beyond what any sorting explains
    is_sorted: bool = False  # by some column that isn't a time, or by y
    period: int = 1  # after which y is like itself again, as an asset's is on the next date
    is_panel: bool = False  # whether rows are alike at that distance alone


@np.errstate(all="ignore")
def row_order(table: Table, y: Array | None) -> RowOrder:
    """It looks at about a thousand rows, and takes a small part of the time of any method."""
    n_rows = table.n_rows
    if n_rows < FEWEST_ROWS or len(table.native.shape) > 2:
        return RowOrder()
    rows = np.arange(n_rows)
    if n_rows > BLOCKS * BLOCK_ROWS:
        firsts = np.linspace(0, n_rows - BLOCK_ROWS, BLOCKS).astype(np.int64)
        rows = (firsts[:, None] + np.arange(BLOCK_ROWS)).ravel()
    matrix, is_time = _numbers(table.take_rows(rows))
    matrix = np.column_stack([_outcome(None if y is None else y[rows], len(rows)), matrix])
    is_key, is_busy, has_runs = _keys(matrix)
    index = getattr(table.native, "index", None)
    is_timed = bool((is_key[1:] & is_time).any()) or (
        getattr(index, "inferred_type", "").startswith(("date", "period", "timedelta"))
        and (
            table.native.index.is_monotonic_increasing or table.native.index.is_monotonic_decreasing
        )
    )
    is_sorted = bool(is_key.any()) and not is_timed
    # Only y and the likeliest columns are worth ranking.
    steps, leaps = np.diff(matrix, axis=0), np.roll(matrix, len(rows) // 2, axis=0)[1:]
    leaps -= matrix[1:]
    steps, leaps = np.abs(steps, out=steps), np.abs(leaps, out=leaps)
    promise = ((steps < leaps).view(np.int8) - (steps > leaps)).sum(axis=0, dtype=np.int16)
    promise[0] = len(rows)
    tested = np.flatnonzero(is_busy & ~is_key)
    near, any_distance = _likeness(matrix[:, tested[np.argsort(-promise[tested])[:RANKED_COLUMNS]]])
    is_near = near > LIMIT or bool((has_runs & ~is_key).any())
    period = 1 if is_key[0] or y is None else _period(_outcome(y[:PERIOD_ROWS], 0))
    is_alike = is_near or period > 1 or (not is_sorted and any_distance > LIMIT)
    return RowOrder(is_alike, is_sorted, period, period > 1 and not is_near)


def _outcome(y: Array | None, n_rows: int) -> Floats:
    if y is None:
        return np.zeros(n_rows)
    y = (y[y.dtype.names[-1]] if y.dtype.names else y).reshape(len(y), -1)[:, 0]
    numbers = y if y.dtype.kind in "biuf" else np.unique(y.astype(str), return_inverse=True)[1]
    return numbers.astype(float)


def _numbers(table: Table) -> tuple[Any, Array]:
    """Whatever can be had as numbers, and which of those are times."""
    if isinstance(table, SparseTable):
        fullest = np.argsort(-np.bincount(table.native.indices, minlength=table.n_columns))
        table = table.take_columns(fullest[:SPARSE_COLUMNS])
    try:
        encoding, matrix = Encoding.learn(table, parses_text=False)
    except (TypeError, ValueError):  # cells that only the user's model understands
        if table.n_columns == 1:
            return np.zeros((table.n_rows, 1)), np.zeros(1, bool)
        parts = [_numbers(table.take_columns([column])) for column in range(table.n_columns)]
        return np.hstack([part[0] for part in parts]), np.hstack([part[1] for part in parts])
    is_time = np.array([kind == "times" for kind in encoding.kinds])
    return matrix.toarray() if sparse.issparse(matrix) else matrix, is_time


def _keys(matrix: Floats) -> tuple[Array, Array, Array]:
    """The columns that the table is sorted by, or that follow from those; the columns that change
    often enough for a test on ranks; and those that change far less often than chance would."""
    n_rows, half = len(matrix), len(matrix) // 2
    ups, downs = matrix[1:] > matrix[:-1], matrix[1:] < matrix[:-1]
    n_ups, n_downs = ups.sum(axis=0, dtype=np.int32), downs.sum(axis=0, dtype=np.int32)
    moves, turns, few = n_ups + n_downs, np.minimum(n_ups, n_downs), min(8, n_rows // 40)
    is_busy, is_key = moves >= max(FEWEST_ROWS, n_rows // 8), np.zeros(len(moves), bool)
    has_runs = moves < n_rows // 4
    if has_runs.any():
        some = matrix[:, has_runs]
        differing = (some[half:] > some[: n_rows - half]) | (some[half:] < some[: n_rows - half])
        has_runs[has_runs] = 2 * differing.sum(axis=0) >= 3 * moves[has_runs] + FEWEST_ROWS - 4
    is_telling = has_runs | (moves >= FEWEST_ROWS - 4)
    if (is_telling & ((turns == 0) | has_runs & (turns <= few))).any():
        reversals = (ups[1:] & downs[:-1] | downs[1:] & ups[:-1]).sum(axis=0)
        is_key = is_telling & ((turns <= few) | (reversals <= few) & (moves > half))
        for _ in range(3):  # later keys order the rows that tie in the earlier ones
            is_tied = ~(ups | downs)[:, is_key].any(axis=1)
            n_ups, n_downs = ups[is_tied].sum(axis=0), downs[is_tied].sum(axis=0)
            is_key |= (np.minimum(n_ups, n_downs) == 0) & (n_ups + n_downs >= FEWEST_ROWS)
            if np.count_nonzero(~is_tied) <= n_rows**0.5:  # a key's few values, described again
                is_key |= has_runs & (n_ups + n_downs == 0)
    return is_key, is_busy, has_runs


def _likeness(matrix: Floats) -> tuple[float, float]:
    """In standard errors, for the most telling column: how much more alike rows are next to each
    other than `FAR` apart, and than anywhere."""
    n_rows, ranks = len(matrix), np.empty(matrix.shape, order="F")
    if not matrix.size:
        return 0.0, 0.0
    _core.average_ranks(matrix, ranks)
    _core.standardise(ranks, ranks)
    ranks[np.isnan(ranks)] = 0

    def roughness(lag: int) -> Floats:
        # Second differences, to which a trend along a sorted column adds nothing.
        bends = 2 * ranks[lag:-lag] - ranks[: -2 * lag] - ranks[2 * lag :]
        return np.asarray(np.einsum("ij,ij->j", bends, bends) / len(bends))

    near, far = roughness(1), roughness(FAR)
    # The ranks of a sorted table's other columns are a little rougher at a distance anyway.
    excess = (far - near) / (far + near + (200 / n_rows) ** 2 * 0.1 + 1e-300)
    correlation = np.einsum("ij,ij->j", ranks[1:], ranks[:-1]) / n_rows
    return float(excess.max() * (n_rows - 2 * FAR) ** 0.5), float(correlation.max() * n_rows**0.5)


def _period(y: Floats) -> int:
    signs = np.sign(np.diff(y)).astype(np.float32)
    signs -= signs.mean()
    size = fft.next_fast_len(len(signs) * 5 // 4, real=True)
    products = fft.irfft(np.abs(fft.rfft(signs, size)) ** 2, size)[: len(signs) // 4]
    least = max(30, (LIMIT + 1.5) * products[0] / len(signs) ** 0.5)
    best = products[3:].max(initial=0)
    return 3 + int(np.argmax(products[3:] >= 0.7 * best)) if best > least else 1
