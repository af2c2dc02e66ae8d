"""What the engines that evaluate a Reading share."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from featimp import _core
from featimp.arrays import Array, Floats, Indices, Matrix, Positions
from featimp.engines.engine import Engine, Moves, Responses, Tile
from featimp.engines.mixing import NO_GROUP, mix_rows
from featimp.readers.links import to_the_bit
from featimp.readers.reading import Link, Method, Reading
from featimp.runtime.threads import slices

MAX_TILE_CELLS = 1 << 20
STRIP_ROWS = 64  # the walk takes this many rows for the price of one
DENSE_VALUES = 1 << 21
SINGLE_STEP_LIMIT = 2e-6

# From positions among raw outputs to their rows, groups and donors.
Locate: TypeAlias = Callable[[Indices], tuple[Array, Array, Array]]


@dataclass(frozen=True)
class ReadModel:
    """A reading with its encoded table, the responses wanted, and the error that they may have."""

    reading: Reading
    X: Any
    sources: Indices
    methods: Sequence[Method]
    is_classifier: bool
    tolerance: float


class CompiledEngine(Engine):
    name = "compiled"
    tile_cells = 1 << 17
    max_tile_rows: int
    vote_margin: float  # raw outputs this near a tie may have been rounded across it
    drift = 0.0  # how far from these raw outputs a model that sums in float32 may be
    tie = 0.0  # where a lone raw output changes class

    def __init__(self, model: ReadModel) -> None:
        self.reading, self.X, self.sources = model.reading, model.X, model.sources
        self.methods, self.is_classifier = model.methods, model.is_classifier
        self.n_rows = model.X.shape[0]
        self.links = {
            method: link if model.tolerance else to_the_bit(link)
            for method, link in model.reading.links.items()
        }

    @abstractmethod
    def raw_outputs(self, moves: Moves, rows: slice, own: Floats, out: Floats) -> None: ...

    @abstractmethod
    def predict_again(self, X: Any, rows: Array) -> Floats:
        """All raw outputs of some mixed rows, rounded as the model itself would."""

    def prepare(self) -> None:
        """Do the work that only speeds up what follows."""

    def tiles(self, moves: Moves) -> list[Tile]:
        n_lanes = len(moves.donors)
        row_cells = moves.n_groups * n_lanes * self.n_outputs
        step = min(self.tile_cells // row_cells, self.max_tile_rows)
        step = max(1, step // STRIP_ROWS) * STRIP_ROWS
        step = max(1, min(step, MAX_TILE_CELLS // row_cells))
        if sparse.issparse(self.X):
            step = max(1, min(step, DENSE_VALUES // (self.dense_width(moves) * (n_lanes + 1))))
        groups, lanes = slice(0, moves.n_groups), slice(0, n_lanes)
        return [Tile(rows, groups, lanes) for rows in slices(self.n_rows, step)]

    def dense_width(self, moves: Moves) -> int:
        return int(self.X.shape[1])

    def respond(self, moves: Moves, tile: Tile) -> Responses:
        first, n_rows = tile.rows.start, tile.rows.stop - tile.rows.start
        own = np.empty((n_rows, self.n_outputs))
        out = np.empty((n_rows, moves.n_groups, len(moves.donors), self.n_outputs))
        self.raw_outputs(moves, tile.rows, own, out)

        def locate(cells: Indices) -> tuple[Array, Array, Array]:
            rows, groups, lanes = np.unravel_index(cells, out.shape[:3])
            return first + rows, groups, moves.donors[lanes, first + rows]

        return self.link(own, first, out, moves.group_of, locate)

    def link(
        self, own: Floats, first: int, raw: Floats, group_of: Positions, locate: Locate
    ) -> Responses:
        """Responses from raw outputs, with the votes that are too close to call taken again."""

        def locate_own(cells: Indices) -> tuple[Array, Array, Array]:
            return first + cells, np.full(len(cells), NO_GROUP), first + cells

        return {
            method: (
                self._apply(method, own, group_of, locate_own),
                self._apply(method, raw, group_of, locate),
            )
            for method in self.methods
        }

    def _apply(self, method: Method, raw: Floats, group_of: Positions, locate: Locate) -> Array:
        link = self.links[method]
        response = link(raw)
        close = np.empty(0, np.int64)
        if method == "predict" and self.is_classifier and self.vote_margin:
            close = _core.close_calls(raw.reshape(-1, raw.shape[-1]), self.tie, self.vote_margin)
        elif method == "predict_proba" and self.drift and raw.shape[-1] == 1:
            close = self._near_steps(link, raw.ravel(), response.ravel())
        for part in slices(len(close), max(1, DENSE_VALUES // self.X.shape[1])):
            rows, groups, donors = locate(close[part])
            mixed = mix_rows(self.X, group_of, rows, groups, donors)
            response.flat[close[part]] = link(self.predict_again(mixed, rows))[:, -1]
        return response

    def _near_steps(self, link: Link, raw: Floats, chances: Array) -> Indices:
        """Near 1, a float32 probability moves in steps that are large beside what is left of it.
        These are the cells where the model's rounding could move a mean log loss by a step."""
        coarse = np.flatnonzero(chances > 1 - 2.0**-23 / (SINGLE_STEP_LIMIT * self.n_rows))
        if not coarse.size:
            return coarse
        values = raw[coarse, None]
        return coarse[np.flatnonzero(link(values - self.drift) != link(values + self.drift))]

    def dense(self, X: Any) -> Matrix:
        if not sparse.issparse(X):
            return np.asarray(X)
        entries = X.tocoo()
        matrix = np.full(X.shape, self.reading.absent, X.dtype)
        matrix[entries.row, entries.col] = 0
        np.add.at(matrix, (entries.row, entries.col), entries.data)
        return matrix

    def dense_block(
        self, rows: slice, donors: Positions, columns: Indices | slice = slice(None)
    ) -> tuple[Matrix, int, Positions]:
        """A matrix that holds the rows and their donors, the first row, and the donors, in it."""
        donors = donors[:, rows]
        if not sparse.issparse(self.X):
            return self.X[:, columns], rows.start, donors
        needed = np.concatenate([np.arange(rows.start, rows.stop), donors.ravel()])
        local = np.arange(donors.shape[1], len(needed), dtype=np.int32).reshape(donors.shape)
        return self.dense(self.X[needed][:, columns]), 0, local
