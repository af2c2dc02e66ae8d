"""Least squares on the terms that are worth adding, one at a time."""

from collections.abc import Sequence

import numpy as np

from featimp.arrays import Array, Floats

TERM_PENALTY = 6.0  # what a term must take off n log(error) to be kept


class Stepwise:
    """Terms, targets and fits all have a column for each row of the table."""

    def __init__(self, terms: Array) -> None:
        self._terms = standard(terms).astype(np.float64)
        self._gram = self._terms @ self._terms.T

    def __call__(self, target: Array, guesses: Sequence[Array] = ()) -> Floats:
        """The fit of a centred target. `guesses` are held-out predictions of it, which add what
        the terms miss."""
        chosen = self._choose(target)
        terms = self._terms[chosen]
        solved = np.linalg.solve(self._gram[np.ix_(chosen, chosen)], terms)
        fit, *parts = ((each @ terms.T) @ solved for each in (target, *guesses))
        news = [guess - part for guess, part in zip(guesses, parts, strict=True)]
        return np.asarray(fit + blend(news, target - fit))

    def _choose(self, target: Array) -> list[int]:
        count, n_rows = self._terms.shape
        left, chosen = np.hstack([self._gram, self._terms @ target.T]), []
        error = float(np.square(target, dtype=np.float64).sum())
        for _ in range(count):
            sizes = np.where(left.diagonal() > 1e-4 * n_rows, left.diagonal(), np.inf)
            gains = np.square(left[:, count:]).sum(axis=1) / sizes
            best, penalty = int(gains.argmax()), TERM_PENALTY + len(target) - 1
            if gains[best] * n_rows <= penalty * max(error / len(target), 1e-9):
                break
            chosen.append(best)
            error -= gains[best]
            left -= left[:, best, None] * (left[best] / sizes[best])
        return chosen


def blend(guesses: Sequence[Array], target: Array) -> Floats:
    """The fit of a target on held-out predictions of it. One that points the wrong way is left
    out: what a prediction lacks for being held out is the row's own value, which must not leak."""
    helpful = [guess.ravel() for guess in guesses if np.vdot(guess, target) > 0]
    if not helpful:
        return np.zeros(target.shape)
    return Stepwise(np.array(helpful))(target.reshape(1, -1)).reshape(target.shape)


def standard(terms: Array) -> Array:
    terms = terms.astype(np.float32)
    terms -= terms.mean(axis=1, keepdims=True)
    scales = np.sqrt(np.einsum("ij,ij->i", terms, terms) / terms.shape[1])[:, None]
    return np.asarray(terms / np.where(scales > 1e-6, scales, np.inf))
