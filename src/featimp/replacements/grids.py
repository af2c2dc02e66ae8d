"""Grids: the values that a column is set to, held by extra rows that serve as donors."""

from dataclasses import dataclass

import numpy as np

from featimp.arrays import Array, Floats, Indices
from featimp.inputs.cells import read_column
from featimp.inputs.table import PandasTable, Table

NO_POINT = -1


@dataclass(frozen=True)
class Grid:
    """Its points, with a gap last if the column has any."""

    points: Array
    rows: Indices  # for each point a row that has it, or -1 for a number that is made up
    places: Indices  # by row: its own point, the next above it, or NO_POINT for a rare level
    is_levels: bool
    has_gap: bool


def grid_of(table: Table, column: int, size: int, percentiles: tuple[float, float] | None) -> Grid:
    """Even steps between the `percentiles`, as in scikit-learn, or else the column's quantiles."""
    found = read_column(table, column)
    if is_levels := found.kind == "categories":
        is_gap, keeps_order = found.values < 0, isinstance(table, PandasTable) and not found.is_text
        ranks = (
            np.arange(len(found.levels)) if keeps_order else np.argsort(np.argsort(found.levels))
        )
        values = np.where(is_gap, np.nan, ranks[found.values])
    else:
        values = found.values.astype(np.float64)
    order = values.argsort()[: np.count_nonzero(values == values)]
    rising = values[order]
    firsts = np.flatnonzero(np.append(True, rising[1:] != rising[:-1])[: len(rising)])
    points = None
    if is_levels:
        counts = np.diff(firsts, append=len(rising))
        firsts = firsts[np.sort(np.argsort(-counts, kind="stable")[:size])]
    elif len(firsts) >= size:
        if percentiles and found.kind == "numbers":
            points = _even_steps(rising, size, percentiles, table.is_integer(column))
        firsts = _at_quantiles(firsts, len(rising), size)
    rows = order[firsts] if points is None else np.full(len(points), -1)
    numbers = values[rows] if points is None else points
    places = numbers.searchsorted(values).clip(max=max(0, len(numbers) - 1))
    if is_levels:
        places[numbers[places] != values] = NO_POINT
    gaps = np.flatnonzero(values != values)
    places[gaps], rows = len(numbers), np.append(rows, gaps[:1])
    if found.kind == "times":
        is_span = table.column(column).dtype.kind == "m"
        shown = values[rows].astype("m8[us]" if is_span else "M8[us]")
    elif is_levels:
        cells = table.take_columns([column]).column(0)
        shown = np.array([*cells[rows[: len(numbers)]], *[np.nan][: gaps.size]], object)
    else:
        shown = np.append(numbers, [np.nan][: gaps.size])
    return Grid(shown, rows, places, is_levels, bool(gaps.size))


def _even_steps(
    rising: Floats, size: int, percentiles: tuple[float, float], is_integer: bool
) -> Floats | None:
    finite = rising[np.isfinite(rising)]
    positions = (len(finite) + 0.2) * np.array(percentiles) - 0.6  # Cunnane's
    low, high = np.interp(positions, np.arange(len(finite)), finite)
    steps = np.linspace(low, high, size)
    return None if low == high else np.unique(steps.round()) if is_integer else steps


def _at_quantiles(firsts: Indices, n_rows: int, size: int) -> Indices:
    """Of the places where a sorted column's value changes, those of `size` even quantiles."""
    wanted = np.linspace(0, n_rows - 1, size).round()
    return np.unique(firsts[firsts.searchsorted(wanted, "right") - 1])


def grid_rows(table: Table, grids: dict[int, Grid]) -> Table:
    """Row k has each column's point k, or its last."""
    length = max(len(grid.rows) for grid in grids.values())
    padded = {c: np.minimum(np.arange(length), len(grid.rows) - 1) for c, grid in grids.items()}
    made_up = {
        column: np.nan_to_num(grid.points[padded[column]], nan=grid.points[0])
        for column, grid in grids.items()
        if grid.rows[0] < 0
    }
    needed = np.unique(np.concatenate([grid.rows.clip(0) for grid in grids.values()]))
    blank = table.take_rows(np.zeros(length, np.int64)).assign(made_up)
    donors = {}
    for column, grid in grids.items():
        if (rows := grid.rows[padded[column]]).max() >= 0:
            donors[column] = np.where(
                rows < 0, np.arange(length), length + needed.searchsorted(rows)
            )
    return blank.borrow(blank.extended(table.take_rows(needed)), donors)
