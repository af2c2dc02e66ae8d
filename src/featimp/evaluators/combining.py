"""Trees on inputs that combine columns. Only those that a shuffled column feeds are made again."""

from functools import cache
from typing import Any

import numpy as np

from featimp.arrays import Array, Floats, Positions
from featimp.evaluators.walk import Walk
from featimp.models.parts import Trees
from featimp.replacements.tiles import UNSHUFFLED, Cases, Tile


class CombiningWalk(Walk):
    """Groups that feed the same input go in separate walks, with donors that are made for each."""

    tile_cells = 1 << 18

    def __init__(self, part: Trees, *others: Any) -> None:
        super().__init__(part, *others)
        self._combinations = part.combinations
        self.max_tile_rows *= 4

    def evaluate(self, tile: Tile) -> tuple[Array, Array]:
        (n_rows, _, n_lanes), group_of = tile.shape, tile.group_of[self.sources]
        X = np.empty((n_rows * (1 + n_lanes), self.X.shape[1]), order="F")
        X[:n_rows], donors = self.X[tile.rows], tile.donors.T.ravel()
        made = np.arange(n_rows, len(X), dtype=np.int32).reshape(n_rows, n_lanes).T

        @cache
        def column(position: int, is_donated: bool) -> Array:
            values = self.X[:, position]
            return np.asarray(values[donors] if is_donated else values[tile.rows].repeat(n_lanes))

        out = np.empty((*tile.shape, self.n_outputs))
        combined = {each.position: each for each in self._combinations}
        for groups, moved_by in self._separate(group_of, tile.shape[1]):
            for position in np.flatnonzero(moved_by != UNSHUFFLED).tolist():
                if (each := combined.get(position)) is None:
                    X[n_rows:, position] = column(position, True)
                    continue
                group = groups[moved_by[position]]
                members = [column(member, group_of[member] == group) for member in each.members]
                X[n_rows:, position] = each.compute(members)
            own, out[:, groups] = self.walk((X, 0, made), moved_by, len(groups), tile.rows)
        return own, out

    def _separate(self, group_of: Positions, n_groups: int) -> list[tuple[list[int], Positions]]:
        """Runs of groups that feed no input twice, each with the inputs' groups in the run."""
        feeds = np.zeros((n_groups + 1, len(group_of)), bool)  # the last for UNSHUFFLED
        feeds[group_of, np.arange(len(group_of))] = True
        for each in self._combinations:
            feeds[group_of[list(each.members)], each.position] = True
        runs: list[tuple[list[int], Positions]] = []
        for group, fed in enumerate(feeds[:-1]):
            free = [run for run in runs if (run[1][fed] == UNSHUFFLED).all()]
            if not free:
                runs.append(([], np.full_like(group_of, UNSHUFFLED)))
            groups, moved_by = free[0] if free else runs[-1]
            moved_by[fed] = len(groups)
            groups.append(group)
        return runs

    def mixed(self, cases: Cases) -> Floats:
        X = np.asarray(super().mixed(cases), np.float64)
        for each in self._combinations:
            X[:, each.position] = each.compute([X[:, member] for member in each.members])
        return X
