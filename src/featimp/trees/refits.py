"""Many fits of our trees on one table, whose columns are ranked once for them all."""

from typing import Any

import numpy as np

from featimp.arrays import Indices
from featimp.inputs.numerals import may_spell_numbers
from featimp.inputs.table import Table
from featimp.runtime.threads import thread_count
from featimp.trees.base import TreeModel
from featimp.trees.parameters import check_parameters
from featimp.trees.ranked import Ranked


class SharedRanks:
    """For models like `model`. All text is taken as levels."""

    def __init__(self, model: TreeModel, table: Table) -> None:
        check_parameters(model.get_params(deep=False), model._criteria)
        n_threads = thread_count(model.n_jobs)
        self.ranked = Ranked.of(table, model._splitter == "best", n_threads, shared=True)
        # Whether `fit` reads text as numbers depends on the training rows.
        self.equals_fit = not any(map(may_spell_numbers, self.ranked.encoding.levels.values()))

    def fit(
        self, model: TreeModel, y: Any, weights: Any, rows: Indices, columns: Indices | None
    ) -> None:
        """Fit on these rows and columns. `y` and the weights cover the table."""
        chosen = np.arange(self.ranked.matrix.shape[1]) if columns is None else columns
        model._fit_ranked(self.ranked, y, weights, rows, chosen)
