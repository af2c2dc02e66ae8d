"""The engine for any model: call it on shuffled copies."""

from collections.abc import Sequence

import numpy as np

from featimp.arrays import Array, Indices
from featimp.engines.engine import Engine, Moves, Responses, Tile
from featimp.engines.mixing import NO_GROUP, Mixer
from featimp.inputs.table import SparseTable, Table
from featimp.readers.independence import nested, treats_rows_independently
from featimp.readers.reading import Method
from featimp.runtime.threads import slices
from featimp.scoring.caller import Caller

# Enough rows to hide a call's overhead; with more, a model's own buffers fall out of cache.
STACK_ROWS = 1 << 14
STACK_VALUES = 1 << 21


class PredictEngine(Engine):
    name = "predict"

    def __init__(
        self, caller: Caller, table: Table, sources: Indices, methods: Sequence[Method], reason: str
    ) -> None:
        self.caller, self.sources, self.methods, self.reason = caller, sources, methods, reason
        self.n_rows = table.n_rows
        self._mixer = Mixer(table)
        self._rows_per_call = table.n_rows
        if treats_rows_independently(caller.model):
            is_sparse = isinstance(table, SparseTable)
            width = table.native.nnz // table.n_rows + 1 if is_sparse else table.n_columns
            # An ensemble pays the overhead for each member.
            is_ensemble = any(hasattr(part, "estimators_") for part in nested(caller.model))
            most = STACK_ROWS * (8 if is_ensemble else 1)
            self._rows_per_call = max(1, min(most, STACK_VALUES // width))
        parts = [self._call_unchanged(table, rows) for rows in self._row_slices()]
        self.own = {method: np.concatenate([part[method] for part in parts]) for method in methods}
        self.n_outputs = max(response.shape[1] for response in self.own.values())

    def tiles(self, moves: Moves) -> list[Tile]:
        n_lanes, copies = len(moves.donors), max(1, self._rows_per_call // self.n_rows)
        return [
            Tile(rows, groups, lanes)
            for rows in self._row_slices()
            for groups in slices(moves.n_groups, max(1, copies // n_lanes))
            for lanes in slices(n_lanes, copies)
        ]

    def respond(self, moves: Moves, tile: Tile) -> Responses:
        groups, donors = range(moves.n_groups)[tile.groups], moves.donors[tile.lanes, tile.rows]
        swaps = [(group, lane) for group in groups for lane in donors]
        responses: Responses = {}
        for method in self.methods:  # mixed anew each time, in case the model writes to its input
            with self._mixer.mixed(tile.rows, moves.group_of, swaps) as X:
                answer = self.caller.respond(method, X, len(groups) * donors.size)
            shuffled = answer.reshape(len(groups), *donors.shape, -1).transpose(2, 0, 1, 3)
            responses[method] = self.own[method][tile.rows], shuffled
        return responses

    def _row_slices(self) -> list[slice]:
        return slices(self.n_rows, self._rows_per_call)

    def _call_unchanged(self, table: Table, rows: slice) -> dict[Method, Array]:
        own = np.arange(rows.start, rows.stop, dtype=np.int32)
        responses = {}
        for method in self.methods:
            with self._mixer.mixed(
                rows, np.zeros(table.n_columns, np.int32), [(NO_GROUP, own)]
            ) as X:
                responses[method] = self.caller.respond(method, X, len(own))
        return responses
