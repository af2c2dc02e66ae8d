"""Boruta (Kursa and Rudnicki 2010): keep the features that beat shuffled copies of the columns."""

from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import stats
from sklearn.utils import check_random_state

from featimp.arrays import Array, Floats, Seed
from featimp.errors import FeatureImportanceError
from featimp.inputs.table import Table
from featimp.inputs.vectors import as_weights, is_count
from featimp.methods.selector import Selector, holds_classes
from featimp.methods.shadows import Shadowed
from featimp.runtime.progress import progress_bar
from featimp.trees.estimators import RandomForestClassifier, RandomForestRegressor

CLEAR_ROUNDS = 5  # to confirm a feature that has always had twice the best shadow, at alpha 0.05
MIN_ROUNDS = 20  # for what is left to be tentative, and not merely untried


class BorutaSelector(Selector):
    """Select all the features that carry information about y, redundant ones included.

    Each round fits a model on the features still in play and on a shadow (shuffled copy) of every
    column. A feature scores a hit if it is more important than every shadow. It is confirmed once
    it has missed in less than `alpha` of the rounds, counting one more miss, or sooner if it is
    far above every shadow so far. It is rejected once it has hit in significantly fewer than
    half. Where neighbouring rows are alike, a shadow is its column shifted round, which keeps
    that likeness.

    Parameters
    ----------
    estimator : a model of trees, or one with `feature_importances_` or `coef_`, optional
        By default our random forest of depth 5, with 100 trees or more for many columns: a
        classifier if y is one column of text or of at most 32 distinct whole numbers, and
        otherwise a regressor. Coefficients are scaled by the deviation of their columns.
    max_iter : int
        The most rounds to run. A feature near the shadows takes `1 / alpha - 1`. Those that are
        still undecided at the end are tentative, and not selected.
    alpha : float
        About the most that the chance of confirming any noise column may be.
    random_state : int or RandomState, optional
        Seeds the shadows, and the estimator if it has a `random_state`.
    n_jobs : int, optional
        Threads for the default forest.
    progress : bool, optional
        By default a bar shows on a terminal or in a notebook after two seconds.

    Attributes
    ----------
    support_, support_weak_ : boolean arrays
        The confirmed features, and the tentative ones.
    ranking_ : integer array
        1 for confirmed, 2 for tentative and 3 for rejected.
    importance_history_ : array of rounds by features
        NaN once a feature is rejected.
    n_iter_ : int
        The number of rounds that ran.

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> selector = featimp.BorutaSelector(random_state=0).fit(X, y)
    >>> selector.support_[[3, 5]].tolist()
    [True, False]
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        max_iter: int = 100,
        alpha: float = 0.05,
        random_state: Seed = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self.estimator = estimator
        self.max_iter = max_iter
        self.alpha = alpha
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Run rounds until no more features could be confirmed, or `max_iter` of them."""
        self._check_parameters()
        table, target = self._training_data(X, y)
        model = self._default_forest(table, target) if self.estimator is None else self.estimator
        rounds = Shadowed(model, table, target, as_weights(sample_weight, table.n_rows), fit_params)
        seeds = check_random_state(self.random_state)
        level = self.alpha / table.n_columns
        hits = np.zeros(table.n_columns, dtype=np.int64)
        confirmed, rejected = np.zeros((2, table.n_columns), dtype=bool)
        history: list[Floats] = []
        is_open, best_shadow = True, 0.0
        with progress_bar(self.max_iter, "Boruta", self.progress) as advance:
            while len(history) < self.max_iter and is_open:
                playing, undecided = np.flatnonzero(~rejected), ~confirmed & ~rejected
                seed = seeds.randint(2**31 - 1)
                real, shadows = rounds.importances(playing, seed)
                hits[playing] += real > shadows.max()
                history.append(np.full(table.n_columns, np.nan))
                history[-1][playing] = real
                # A column that is lucky in one table stays lucky in every round, so half the rounds
                # prove nothing. The luckiest noise misses as often as a uniform draw says.
                misses = len(history) - hits + 1
                confirmed |= undecided & (misses <= self.alpha * (len(history) + 1) + 1e-9)
                best_shadow = max(best_shadow, shadows.max())
                if len(history) * self.alpha >= CLEAR_ROUNDS * 0.05 - 1e-9:
                    confirmed |= undecided & (np.min(history, axis=0) > 2 * best_shadow)
                rejected |= undecided & (stats.binom.cdf(hits, len(history), 0.5) <= level)
                undecided = ~confirmed & ~rejected
                has_chance = (misses <= self.alpha * (self.max_iter + 1)) | (
                    len(history) < MIN_ROUNDS
                )
                is_open = bool((undecided & has_chance).any())
                advance(1)
        self.support_ = confirmed
        self.support_weak_ = ~confirmed & ~rejected
        self.ranking_ = 2 - confirmed.astype(np.int64) + rejected
        self.importance_history_ = np.array(history)
        self.n_iter_ = len(history)
        return self

    def _check_parameters(self) -> None:
        if not is_count(self.max_iter):
            raise FeatureImportanceError(
                f"max_iter must be a positive integer, got {self.max_iter!r}"
            )
        if not (isinstance(self.alpha, Real) and 0 < self.alpha < 0.5):
            raise FeatureImportanceError(f"alpha must be in (0, 0.5), got {self.alpha!r}")

    def _default_forest(self, table: Table, target: Array) -> Any:
        forest = RandomForestClassifier if holds_classes(target) else RandomForestRegressor
        # Each split tries the root of the number of columns, so more columns need more trees.
        n_trees = max(100, round(16 * (2 * table.n_columns) ** 0.5))
        return forest(n_trees, max_depth=5, max_features="sqrt", n_jobs=self.n_jobs)
