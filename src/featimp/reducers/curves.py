"""Curves of a model's output against a column: means over rows, and accumulated local changes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from featimp.arrays import Array, Floats, Positions
from featimp.evaluators.predictor import Predictor
from featimp.evaluators.steps import StepEvaluator, lone_walk
from featimp.inputs.table import Table
from featimp.models import links
from featimp.reducers.drops import MAX_LANES, MAX_ROW_CELLS
from featimp.replacements.grids import NO_POINT, Grid
from featimp.replacements.tiles import Tile, group_numbers
from featimp.runtime.threads import slices


@dataclass(frozen=True)
class Piece:
    """A tile, whose groups are these columns and whose lanes are the points from `first` on."""

    tile: Tile
    columns: list[int]
    first: int


# Calls `consume(work(shared, task))` for each task: run(work, shared, tasks, consume).
Run: TypeAlias = Callable[..., None]


def _pieces(
    predictor: Predictor, columns: list[int], donors: Positions, first: int
) -> Iterator[Piece]:
    evaluators = {column: predictor.for_group((column,)) for column in columns}
    for evaluator in dict.fromkeys(evaluators.values()):
        own = [column for column in columns if evaluators[column] is evaluator]
        for part in slices(len(own), max(1, MAX_ROW_CELLS // (MAX_LANES * evaluator.n_outputs))):
            group_of = group_numbers(evaluator.n_columns, [(column,) for column in own[part]])
            sizes = donors.shape[1], len(own[part]), len(donors)
            for tile in evaluator.tiles(Tile(group_of, donors, *(slice(0, n) for n in sizes))):
                yield Piece(tile, own[part][tile.groups], first + tile.lanes.start)


def _outputs(predictor: Predictor, piece: Piece) -> tuple[Array, Array]:
    both = predictor.for_group((piece.columns[0],)).respond(piece.tile)[predictor.method]
    return links.telling_outputs(predictor.method, both[0]), links.telling_outputs(
        predictor.method, both[1]
    )


def _at_points(shares: Floats | None, predictor: Predictor, piece: Piece) -> tuple[Piece, Array]:
    found = _outputs(predictor, piece)[1]
    if shares is not None:
        found = np.einsum("r,rc->c", shares[piece.tile.rows], found.reshape(len(found), -1))
        found = found.reshape(1, *piece.tile.shape[1:], -1)
    return piece, found


def curves_on_grids(
    predictor: Predictor, grids: dict[int, Grid], n_rows: int, shares: Floats | None, run: Run
) -> dict[int, Floats]:
    """By column: outputs by rows by points; with `shares`, their mean as a single row. The
    predictor's table has the grids' rows after its first `n_rows`."""
    if shares is not None and lone_walk(predictor.evaluator) and not predictor.evaluator.mixed:
        return _mean_steps(predictor, grids, shares, run)
    pieces: list[Piece] = []
    for lanes in slices(max(len(grid.rows) for grid in grids.values()), MAX_LANES):
        by_count: dict[int, list[int]] = {}
        for column, grid in grids.items():
            # Spare lanes cost a compiled model little, and a called one as much as any.
            if (count := min(lanes.stop, len(grid.rows)) - lanes.start) > 0:
                is_called = bool(predictor.for_group((column,)).calls)
                by_count.setdefault(count if is_called else 0, []).append(column)
        for count, columns in by_count.items():
            points = n_rows + np.arange(lanes.start, lanes.stop, dtype=np.int32)[: count or None]
            donors = np.broadcast_to(points[:, None], (len(points), n_rows))
            pieces += _pieces(predictor, columns, donors, lanes.start)
    curves: dict[int, Floats] = {}

    def consume(done: tuple[Piece, Array]) -> None:
        piece, found = done
        rows = piece.tile.rows if shares is None else slice(None)
        for column, values in zip(piece.columns, found.transpose(1, 3, 0, 2), strict=True):
            if column not in curves:
                shape = len(values), n_rows if shares is None else 1, len(grids[column].rows)
                curves[column] = np.zeros(shape)
            target = curves[column][:, rows, piece.first : piece.first + values.shape[2]]
            target += values[:, :, : target.shape[2]]

    run(partial(_at_points, shares), predictor, pieces, consume)
    return curves


class _Steps:
    """Trees give a row's whole curve at once, as a step function. A copy prepares again."""

    def __init__(self, predictor: Predictor, columns: list[int], shares: Floats) -> None:
        self._given = self._predictor, _, self._shares = predictor, columns, shares
        group_of = group_numbers(predictor.table.n_columns, [(column,) for column in columns])
        self.evaluator = StepEvaluator(predictor.evaluator, group_of, len(shares))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Steps, self._given

    def sums(self, rows: slice) -> tuple[Floats, Floats]:
        """By output: the rows' own weighted sum, and by level the jumps in their sum."""
        steps, method = self.evaluator.respond(rows), self._predictor.method
        own, found = (links.telling_outputs(method, each) for each in steps.responses[method])
        counts, n_levels = np.diff(steps.bounds), len(self.evaluator.levels.rows)
        changes = np.subtract(found, own.repeat(counts, axis=0), dtype=np.float64)
        changes *= self._shares[rows].repeat(counts)[:, None]
        starts, ends = steps.spans.T[1:].astype(np.int64)
        jumps = [
            np.bincount(starts, each, n_levels) - np.bincount(ends, each, n_levels)
            for each in changes.T
        ]
        return np.einsum("r,ro->o", self._shares[rows], own), np.array(jumps)


def _mean_steps(
    predictor: Predictor, grids: dict[int, Grid], shares: Floats, run: Run
) -> dict[int, Floats]:
    steps, totals = _Steps(predictor, list(grids), shares), [np.zeros(()), np.zeros(())]

    def consume(done: tuple[Floats, Floats]) -> None:
        totals[:] = map(np.add, totals, done)

    run(_Steps.sums, steps, steps.evaluator.tiles(len(shares)), consume)
    curves, levels = {}, steps.evaluator.levels
    for group, (column, grid) in enumerate(grids.items()):
        by_level = totals[1][:, levels.starts[group] : levels.starts[group + 1]].cumsum(axis=1)
        at_points = by_level[:, levels.of_row[group][: len(grid.rows)]]
        curves[column] = (totals[0][:, None] + at_points)[:, None]
    return curves


class Neighbours:
    """For accumulated local effects: each row's points below and above, and the steps between
    points that it measures. A gap is a step from the middle point."""

    def __init__(self, grid: Grid, shares: Floats) -> None:
        self.n_points = n = len(grid.rows) - grid.has_gap
        places, is_gap = grid.places, grid.places == n
        is_ranked = (places != NO_POINT) & ~is_gap
        self.below = (places - 1).clip(0)
        self.above = np.minimum(places + 1 if grid.is_levels else places.clip(1), n - 1)
        self.below[is_gap], self.above[is_gap] = n // 2, n
        # Step k leads to point k. Step 0 takes what counts for nothing.
        rises = np.where(self.above > places if grid.is_levels else True, self.above, 0)
        self.steps = np.array([places if grid.is_levels else self.above, rises]) * is_ranked
        self.steps[0, is_gap] = n
        self.grid, self.shares = grid, shares
        counted = shares * np.where(is_ranked & (not grid.is_levels), 0.5, 1)
        self.masses = sum(np.bincount(side, counted, len(grid.rows)) for side in self.steps)

    def curve(self, sums: Floats) -> Floats:
        """From the weighted changes by step and output: outputs by points, with a mean of 0."""
        n, is_known = self.n_points, self.grid.places != NO_POINT
        steps = sums / np.where(self.masses, self.masses, 1)[:, None]
        steps[0] = 0
        curve = steps.cumsum(axis=0)
        curve[n:] = curve[n // 2] + steps[n:]
        ends = [self.grid.places] * 2
        if not self.grid.is_levels:
            ends = [np.where(self.above == n, n, self.below), self.above]
        weights = sum(np.bincount(end[is_known], self.shares[is_known], len(curve)) for end in ends)
        return np.asarray((curve - weights @ curve / (np.sum(weights) or 1)).T)


def neighbour_rows(table: Table, neighbours: dict[int, Neighbours]) -> Table:
    """Each row with every column at its point below, and then each with those above."""
    donors = {
        c: each.grid.rows[np.append(each.below, each.above)] for c, each in neighbours.items()
    }
    return table.take_rows(np.tile(np.arange(table.n_rows), 2)).borrow(table, donors)


def _changes(predictor: Predictor, piece: Piece) -> tuple[Piece, Floats]:
    own, found = _outputs(predictor, piece)
    return piece, np.subtract(found, own[:, None, None], dtype=np.float64)


def accumulated_curves(
    predictor: Predictor, neighbours: dict[int, Neighbours], n_rows: int, run: Run
) -> dict[int, Floats]:
    """As `curves_on_grids`, where the table goes on with `neighbour_rows`."""
    donors = np.arange(n_rows, 3 * n_rows, dtype=np.int32).reshape(2, n_rows)
    sums: dict[int, Floats] = {}

    def consume(done: tuple[Piece, Floats]) -> None:
        piece, rows = done[0], done[0].tile.rows
        for column, by_side in zip(piece.columns, done[1].transpose(1, 2, 0, 3), strict=True):
            each = neighbours[column]
            total = sums.setdefault(column, np.zeros((len(each.grid.rows), by_side.shape[2])))
            for side, changes in enumerate(by_side, piece.first):
                weights = (2 * side - 1) * each.shares[rows, None]
                np.add.at(total, each.steps[side, rows], weights * changes)

    run(_changes, predictor, list(_pieces(predictor, list(neighbours), donors, 0)), consume)
    return {column: neighbours[column].curve(total)[:, None] for column, total in sums.items()}
