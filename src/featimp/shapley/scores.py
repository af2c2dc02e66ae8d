"""Shapley shares of a score. Some players score as the mean prediction over the others does."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from featimp.arrays import Array, Floats, Indices
from featimp.evaluators.predictor import Predictor
from featimp.models import links
from featimp.replacements.chains import Chains
from featimp.runtime.threads import slices
from featimp.scoring.metrics import RowMetric
from featimp.shapley.sampled import chains_per_task, mean_output, outputs_of

DONORS = 32


class Round(NamedTuple):
    """Some rows, each with one order of the players and its reverse."""

    number: int
    rows: Indices
    seed: tuple[int, ...]


class Played(NamedTuple):
    round: Round
    gains: Floats  # rows by players, weighted
    shortfalls: Floats  # by row: what its gains lack, since its donors aren't the whole background


@dataclass(frozen=True)
class ScoreGame:
    """`donors` are the background's rows, with their `chances`. With `votes`, the metric takes the
    class that has the highest mean probability."""

    metric: RowMetric
    votes: bool
    player_of: Indices
    donors: Indices
    chances: Floats | None
    seed: int

    @cached_property
    def weighted(self) -> Indices:
        return np.flatnonzero(self.metric.target.shares)

    @property
    def n_players(self) -> int:
        return int(self.player_of.max()) + 1

    def own(self, predictor: Predictor) -> Array:
        return outputs_of(predictor.for_any_columns, np.arange(self.metric.target.n_rows))

    def start(self, predictor: Predictor) -> Floats:
        """The mean prediction."""
        return mean_output(predictor.for_any_columns, self.donors, self.chances)

    def response(self, means: Array) -> Array:
        return links.likeliest_class(means) if self.votes else means

    def tasks(self, rows: Indices, n_rounds: int, n_columns: int) -> list[Round]:
        parts = slices(len(rows), -(-chains_per_task(self.n_players + 1, DONORS, n_columns) // 2))
        return [
            Round(number, rows[part], (self.seed, len(rows), n_rounds, number, part.start))
            for number in range(n_rounds)
            for part in parts
        ]

    def play(self, start: Floats, predictor: Predictor, task: Round) -> Played:
        rng, n_rows, n_steps = np.random.default_rng(task.seed), len(task.rows), self.n_players + 1
        is_whole = len(self.donors) <= DONORS and self.chances is None
        donors = np.tile(self.donors, (n_rows, 1)) if is_whole else self._draw(rng, n_rows)
        turns = rng.permuted(np.tile(np.arange(1, n_steps, dtype=np.int32), (n_rows, 1)), axis=1)
        turns = np.concatenate([turns, n_steps - turns])
        members = np.tile(np.column_stack([task.rows, donors]).astype(np.int32), (2, 1))
        chains = Chains(members, turns[:, self.player_of], n_steps)
        outputs = predictor.for_any_columns.follow(chains)[predictor.method]
        own, rows = outputs[:, -1, 0], members[:, 0]

        def losses_at(means: Floats) -> Floats:
            flat = self.response(means.astype(own.dtype).reshape(-1, own.shape[1]))
            bounds = np.arange(len(own) + 1) * means.shape[1]
            return self.metric.excess(rows, flat, bounds, self.response(own)).reshape(len(own), -1)

        # As changes from the row's own output, so that a mean of equal outputs is that output.
        changes = np.subtract(outputs, own[:, None, None], dtype=np.float64)
        if is_whole:
            losses = losses_at(own[:, None] + changes.mean(axis=2))
        else:
            # A mean of m donors adds about c / m to the loss, and so those of its halves 2 c / m.
            by_half = changes.reshape(*changes.shape[:2], 2, DONORS // 2, -1)
            halves = own[:, None] + np.einsum("cshdo->hcso", by_half) / (DONORS // 2)
            losses = 2 * losses_at(halves.mean(axis=0)) - sum(map(losses_at, halves)) / 2
        first = np.broadcast_to(start[-own.shape[1] :], (len(own), 1, own.shape[1]))
        shortfalls = losses_at(first)[:, 0] - losses[:, 0]
        gains = np.take_along_axis(-np.diff(losses, axis=1), turns - 1, axis=1)
        return Played(
            task,
            *(
                each.reshape(2, n_rows, *each.shape[1:]).mean(axis=0)
                for each in (gains, shortfalls)
            ),
        )

    def _draw(self, rng: np.random.Generator, n_rows: int) -> Indices:
        if self.chances is None:
            return rng.choice(self.donors, (n_rows, DONORS))
        return self.donors[self._edges.searchsorted(rng.random((n_rows, DONORS)), "right")]

    @cached_property
    def _edges(self) -> Floats:
        assert self.chances is not None
        totals = (self.chances / self.chances.max()).cumsum()
        return np.asarray(totals / totals[-1])


class ScoreShares:
    """The rounds' gains, added up. The last column has the shortfalls."""

    def __init__(self, game: ScoreGame, n_rounds: int) -> None:
        self._n_rounds, self._rows = n_rounds, np.zeros(game.metric.target.n_rows, bool)
        self._by_row = np.zeros((len(self._rows), game.n_players + 1))
        self._by_round = np.zeros((n_rounds, game.n_players + 1))
        self._squares = np.zeros(game.n_players)

    def add(self, played: Played) -> None:
        both = np.column_stack([played.gains, played.shortfalls])
        self._rows[played.round.rows] = True
        self._by_row[played.round.rows] += both / self._n_rounds
        self._by_round[played.round.number] += both.sum(axis=0)
        self._squares += np.square(played.gains).sum(axis=0)

    def variances(self) -> tuple[float, float]:
        """Added over the players: of one round's gain in a row, and of the rows' true gains."""
        means, n = self._by_row[self._rows, :-1], self._n_rounds
        noise = max(
            0.0, (self._squares.sum() - n * np.square(means).sum()) / (len(means) * (n - 1))
        )
        return noise, max(means.var(axis=0).sum() - noise / n, noise / 100)

    def balanced(self) -> tuple[Floats, Floats]:
        """Rows by players, and players by rounds. Shortfalls have a mean of 0, and go to the
        players by the size of their gains, so that the shares add up exactly."""
        sizes = self._squares / (self._squares.sum() or 1)
        by_row, by_round = (
            each[:, :-1] + each[:, -1:] * sizes for each in (self._by_row, self._by_round)
        )
        return by_row, by_round.T
