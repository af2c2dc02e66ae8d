"""The values of any model, from sampled orders of the players."""

from dataclasses import replace
from functools import partial

import numpy as np

from featimp.arrays import Array, Floats, Indices
from featimp.errors import FeatureImportanceError
from featimp.evaluators.evaluator import Evaluator
from featimp.evaluators.predictor import Predictor
from featimp.inputs.table import Table
from featimp.models import links
from featimp.replacements.chains import Chains
from featimp.replacements.tiles import unchanged
from featimp.runtime.threads import map_tasks, slices, thread_count

FEWEST_PAIRS = 64
TASK_ROWS, TASK_CELLS = 1 << 15, 1 << 21
MAX_CHAIN_CELLS = 1 << 27


def require_short_chains(evaluator: Evaluator, n_players: int, n_donors: int) -> None:
    """A model that is called gets a whole chain at once: a row for each player and donor."""
    n_columns = max((len(each.sources) for each in evaluator.calls), default=0)
    if n_players * n_columns > (most := MAX_CHAIN_CELLS // n_donors):
        raise FeatureImportanceError(
            f"for a model that is called, features times columns may be {most:,} at most, got "
            f"{n_players:,} times {n_columns:,}: put the columns in groups with features="
        )


def chains_per_task(n_steps: int, n_donors: int, n_columns: int) -> int:
    return max(1, min(TASK_ROWS, TASK_CELLS // n_columns) // (n_steps * n_donors))


def outputs_of(evaluator: Evaluator, rows: Indices) -> Array:
    (part,) = evaluator.model.values()
    found = [
        evaluator.recompute(part, unchanged(evaluator.n_columns, 0, rows[some]))
        for some in slices(len(rows), max(1, TASK_CELLS // evaluator.n_inputs))
    ]
    return np.concatenate(found)


def mean_output(evaluator: Evaluator, rows: Indices, weights: Floats | None = None) -> Floats:
    return np.asarray(np.average(outputs_of(evaluator, rows).astype(np.float64), 0, weights))


class SampledValues:
    """Each background row starts as many orders, each with its reverse. So a row's values add up
    exactly, and are exact where no three players interact. Every row gets the same orders."""

    def __init__(
        self, predictor: Predictor, player_of: Indices, background: Table, seed: int
    ) -> None:
        self._predictor, self._player_of, self._background = predictor, player_of, background
        n_players, self._n_pairs = player_of.max() + 1, max(2, FEWEST_PAIRS // background.n_rows)
        self.evaluator = replace(predictor, table=background).for_any_columns
        require_short_chains(self.evaluator, int(n_players), 1)
        turns = np.tile(
            np.arange(1, n_players + 1, dtype=np.int32), (background.n_rows * self._n_pairs, 1)
        )
        turns = np.random.default_rng(seed).permuted(turns, axis=1)
        self._turns = np.stack([turns, n_players + 1 - turns], axis=1).reshape(-1, n_players)
        self._turns = self._turns.astype(np.int32)
        self._pick = partial(links.telling_outputs, predictor.method)
        self.base: Floats = self._pick(mean_output(self.evaluator, np.arange(background.n_rows)))

    def __call__(self, table: Table) -> tuple[Floats, Floats]:
        """Rows by players by outputs, and their standard errors."""
        predictor = replace(self._predictor, table=table.extended(self._background))
        evaluator, (n_orders, n_players) = predictor.for_any_columns, self._turns.shape
        size = chains_per_task(n_players + 1, 1, evaluator.n_inputs)

        def gains_of(chains: Indices) -> Floats:
            rows, orders = np.divmod(chains, n_orders)
            members = np.column_stack([rows, table.n_rows + orders // (2 * self._n_pairs)])
            turns = self._turns[orders]
            given = Chains(members.astype(np.int32), turns[:, self._player_of], n_players + 1)
            outputs = self._pick(evaluator.follow(given)[predictor.method][:, :, 0])
            gains = np.diff(outputs.astype(np.float64), axis=1)
            return np.take_along_axis(gains, turns[:, :, None] - 1, axis=1)

        def work(rows: slice) -> Floats:
            chains = np.arange(rows.start * n_orders, rows.stop * n_orders)
            gains = np.concatenate([gains_of(chains[part]) for part in slices(len(chains), size)])
            shape = -1, self._background.n_rows, self._n_pairs, 2, *gains.shape[1:]
            pairs = gains.reshape(shape).mean(axis=3)
            variance = pairs.var(axis=2, ddof=1).mean(axis=1) / (n_orders / 2)
            return np.array([pairs.mean(axis=(1, 2)), np.sqrt(variance)])

        tasks = slices(table.n_rows, max(1, size // n_orders))
        found = map_tasks(work, tasks, 1 if evaluator.calls else thread_count(None))
        values, errors = np.concatenate(found, axis=1)
        return values, errors
