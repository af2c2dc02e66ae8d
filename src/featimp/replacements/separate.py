"""A shuffle in which each group of columns has its own donors."""

from dataclasses import dataclass

import numpy as np

from featimp.arrays import Array, Indices


@dataclass(frozen=True)
class SeparateShuffle:
    """One random order of the rows, which each group enters at its own place."""

    order: Indices
    shifts: Indices

    @staticmethod
    def drawn(rng: np.random.Generator, n_rows: int, n_groups: int) -> "SeparateShuffle":
        return SeparateShuffle(
            rng.permutation(n_rows), rng.choice(n_rows, n_groups, n_groups > n_rows)
        )

    def donors(self, rows: slice, groups: Array) -> Indices:
        """Rows by groups."""
        places = np.arange(rows.start, rows.stop)[:, None] + self.shifts[groups]
        return self.order.take(places, mode="wrap")
