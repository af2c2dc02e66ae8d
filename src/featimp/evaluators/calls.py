"""Any model under every shuffle, by calling it on shuffled copies."""

from functools import partial

import numpy as np

from featimp.arrays import Array
from featimp.evaluators.leaf import LeafEvaluator
from featimp.inputs.table import SparseTable, Table
from featimp.models.calling import call
from featimp.models.parts import Called
from featimp.readers.families import nested
from featimp.readers.independence import treats_rows_independently
from featimp.replacements.chains import Chains
from featimp.replacements.mixing import Mixer, mixed_table
from featimp.replacements.tiles import NO_GROUP, Cases, Tile
from featimp.runtime.threads import slices

# Enough rows to hide a call's overhead; with more, a model's own buffers fall out of cache.
STACK_ROWS = 1 << 14
STACK_VALUES = 1 << 21


class Calls(LeafEvaluator):
    def __init__(self, part: Called, table: Table) -> None:
        self.reason, self.sources, self._table = part.reason, part.inputs.sources, table
        self._call = partial(call, part.model, part.method, part.classes)
        self._mixer, self._rows_per_call = Mixer(table), table.n_rows
        if treats_rows_independently(part.model):
            is_sparse = isinstance(table, SparseTable)
            width = table.native.nnz // table.n_rows + 1 if is_sparse else table.n_columns
            # An ensemble pays the overhead for each member.
            is_ensemble = any(hasattr(held, "estimators_") for held in nested(part.model))
            most = STACK_ROWS * (8 if is_ensemble else 1)
            self._rows_per_call = max(1, min(most, STACK_VALUES // width))
        own = map(self._call_unchanged, slices(table.n_rows, self._rows_per_call))
        self._own = np.concatenate(list(own))
        self.n_outputs = self._own.shape[1]

    def tile_shape(self, whole: Tile) -> tuple[int, int, int]:
        copies = max(1, self._rows_per_call // self._table.n_rows)
        return self._rows_per_call, max(1, copies // whole.shape[2]), copies

    def evaluate(self, tile: Tile) -> tuple[Array, Array]:
        n_rows, n_groups, n_lanes = tile.shape
        swaps = [(group, lane) for group in range(n_groups) for lane in tile.donors]
        with self._mixer.mixed(tile.rows, tile.group_of[self.sources], swaps) as X:
            answer = self._call(X, n_rows * len(swaps))
        shuffled = answer.reshape(n_groups, n_lanes, n_rows, -1).transpose(2, 0, 1, 3)
        return self._own[tile.rows], shuffled

    def follow(self, chains: Chains) -> Array:
        table = chains.table(self._table, self.sources)
        return self._call(table.native, table.n_rows).reshape(*chains.shape, -1)

    def recompute(self, cases: Cases) -> Array:
        return self._call(mixed_table(self._table, self.sources, cases).native, len(cases.rows))

    def _call_unchanged(self, rows: slice) -> Array:
        own = np.arange(rows.start, rows.stop, dtype=np.int32)
        with self._mixer.mixed(rows, np.zeros(len(self.sources), np.int32), [(NO_GROUP, own)]) as X:
            return self._call(X, len(own))
