"""Trees on inputs that combine columns. Only those that a shuffled column feeds are made again."""

from functools import partial
from typing import Any

import numpy as np

from featimp import _core
from featimp.arrays import Array, Floats
from featimp.evaluators.walk import Walk
from featimp.models.parts import Trees
from featimp.replacements.tiles import Cases, Tile


class CombiningTrees(Walk):
    """No donor has such an input's new value, so each group is predicted in place of the walk."""

    tile_cells = 1 << 19

    def __init__(self, part: Trees, forest: _core.Forest, X: Any, *_: Any) -> None:
        super().__init__(part, forest, X, 0.0, None)
        assert part.symmetric is not None
        self._predict = partial(_core.predict_symmetric, *part.symmetric)
        self._combined, self.max_tile_rows = (
            {each.position: each for each in part.combinations},
            1024,
        )
        self.reason = f"{len(forest.trees)} trees read, with their statistics of categories"

    def evaluate(self, tile: Tile) -> tuple[Array, Array]:
        (n_rows, _, n_lanes), group_of = tile.shape, tile.group_of[self.sources]
        group_of[list(self._combined)] = -1
        own, out = self.X[tile.rows].T.copy(), np.empty((*tile.shape, self.n_outputs))
        predict = partial(self._predict, own.astype(np.float32))
        room = np.empty((len(own), n_lanes, n_rows), np.float32)
        for group in range(tile.shape[1]):
            taken = np.flatnonzero(group_of == group).tolist()
            columns = {at: self.X[:, at][tile.donors] for at in taken}
            fed = [
                each for each in self._combined.values() if not set(taken).isdisjoint(each.members)
            ]
            places = np.full(len(own), -1)
            places[taken + [each.position for each in fed]] = np.arange(len(taken) + len(fed))
            changed, slots = room[: len(taken) + len(fed)], {}
            for at, values in columns.items():
                changed[places[at]] = values
            for each in fed:
                if each.find not in slots:
                    slots[each.find] = each.find([columns.get(at, own[at]) for at in each.members])
                each.values.take(slots[each.find], out=changed[places[each.position]], mode="wrap")
            out[:, group] = predict(places, changed).swapaxes(0, 1)
        return predict(np.full(len(own), -1), np.empty((0, 1, n_rows), np.float32))[0], out

    def mixed(self, cases: Cases) -> Floats:
        X = np.asarray(super().mixed(cases), np.float64)
        for position, each in self._combined.items():
            X[:, position] = each.compute(X)
        return X
