"""Donors: which row gives each row its value in each repeat."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from featimp.arrays import Indices, Positions


@dataclass(frozen=True)
class Shuffle:
    """The row orders that scikit-learn draws from `generator`, kept within `strata` if given."""

    generator: np.random.RandomState
    n_rows: int
    n_repeats: int
    strata: Indices | None = None
    avoids_self: bool = False  # in small strata, a row would often draw its own value

    def batches(self, size: int) -> Iterator[tuple[slice, Positions]]:
        """Up to `size` repeats at a time, with their donors. Every call gives the same ones."""
        generator = deepcopy(self.generator)
        step, order = np.arange(self.n_rows), np.arange(self.n_rows, dtype=np.int32)
        if self.strata is not None:
            strata = self.strata.astype(np.min_scalar_type(self.strata.max()))  # sorts faster
            receivers = strata.argsort(kind="stable")
            ends = np.unique(strata, return_counts=True)[1].cumsum()
            following = np.arange(1, self.n_rows + 1)  # round each stratum
            following[ends - 1] = np.append(0, ends[:-1])
        for first in range(0, self.n_repeats, size):
            donors = np.empty((min(size, self.n_repeats - first), self.n_rows), np.int32)
            for lane in donors:
                generator.shuffle(step)
                order = order[step]
                if self.strata is None:
                    lane[:] = order
                    continue
                mixed = order[strata[order].argsort(kind="stable")]
                if self.avoids_self:
                    lane[mixed] = mixed[following]
                else:
                    lane[receivers] = mixed
            yield slice(first, first + len(donors)), donors
