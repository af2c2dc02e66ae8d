"""Boruta (Kursa and Rudnicki 2010): keep the features that beat shuffled copies of the columns."""

from numbers import Integral, Real
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy import sparse, stats
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from featimp.arrays import Array, Floats, Indices, Seed
from featimp.errors import FeatureImportanceError
from featimp.inputs.table import FrameTable, SparseTable, Table, as_table
from featimp.inputs.vectors import as_target, as_weights
from featimp.runtime.progress import progress_bar
from featimp.trees.estimators import RandomForestClassifier, RandomForestRegressor

# The best of fewer shadows than this is too easy to beat by chance.
MIN_SHADOWS = 5
# Whole numbers with more distinct values than this are counts or amounts, not classes.
MAX_CLASSES = 32


class BorutaSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Select all the features that carry information about y, redundant ones included.

    Each round fits a model on the features still in play and on a shadow (shuffled copy) of every
    column. A feature scores a hit if it is more important than every shadow. It is confirmed or
    rejected once its hits are significantly more or fewer than half the rounds.

    Parameters
    ----------
    estimator : estimator with `feature_importances_` or `coef_`, optional
        By default our random forest of 100 trees of depth 5 with `max_features="sqrt"`: a
        classifier if y is one column of text or of at most 32 distinct whole numbers, and
        otherwise a regressor. Coefficients are scaled by the deviation of their columns.
    max_iter : int
        The most rounds to run. Features still undecided then are tentative, and not selected.
    alpha : float
        The level of each round's binomial tests, which is divided by the number of features.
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Run rounds until every feature is decided, or `max_iter` of them."""
        self._check_parameters()
        if y is None:
            raise FeatureImportanceError(
                "BorutaSelector requires y to be passed, but the target y is None"
            )
        table = self._table(X, reset=True)
        target = as_target(y, table.n_rows)
        model = self._default_forest(target) if self.estimator is None else self.estimator
        weights = as_weights(sample_weight, table.n_rows)
        if weights is not None and not has_fit_parameter(model, "sample_weight"):
            raise FeatureImportanceError(
                f"sample_weight needs an estimator whose fit takes it, got {type(model).__name__}"
            )
        seeds = check_random_state(self.random_state)
        level = self.alpha / table.n_columns
        hits = np.zeros(table.n_columns, dtype=np.int64)
        confirmed, rejected = np.zeros((2, table.n_columns), dtype=bool)
        history: list[Floats] = []
        with progress_bar(self.max_iter, "Boruta", self.progress) as advance:
            while len(history) < self.max_iter and (undecided := ~confirmed & ~rejected).any():
                playing = np.flatnonzero(~rejected)
                seed = seeds.randint(2**31 - 1)
                shadowed = _with_shadows(table, playing, np.random.default_rng(seed))
                real, shadows = np.split(
                    _importances(model, shadowed, target, weights, seed), [len(playing)]
                )
                hits[playing] += real > shadows.max()
                history.append(np.full(table.n_columns, np.nan))
                history[-1][playing] = real
                confirmed |= undecided & (stats.binom.sf(hits - 1, len(history), 0.5) <= level)
                rejected |= undecided & (stats.binom.cdf(hits, len(history), 0.5) <= level)
                advance(1)
        self.support_ = confirmed
        self.support_weak_ = ~confirmed & ~rejected
        self.ranking_ = 2 - confirmed.astype(np.int64) + rejected
        self.importance_history_ = np.array(history)
        self.n_iter_ = len(history)
        return self

    def transform(self, X: Any) -> Any:
        """Keep the confirmed columns. A frame stays a frame, with its dtypes."""
        columns = self.get_support(indices=True)
        if not nw.dependencies.is_into_dataframe(X):
            return super().transform(X)
        table = self._table(X, reset=False)
        # scikit-learn warns of an empty selection, and keeps the count of rows.
        return table.take_columns(columns).native if columns.size else super().transform(X)

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self, "support_")
        return np.asarray(self.support_)

    def _table(self, X: Any, reset: bool) -> Table:
        is_frame = nw.dependencies.is_into_dataframe(X)
        options = {"dtype": None, "accept_sparse": "csr", "ensure_all_finite": False}
        return as_table(validate_data(self, X, reset=reset, skip_check_array=is_frame, **options))

    def _check_parameters(self) -> None:
        if not (isinstance(self.max_iter, Integral) and self.max_iter >= 1):
            raise FeatureImportanceError(
                f"max_iter must be a positive integer, got {self.max_iter!r}"
            )
        if not (isinstance(self.alpha, Real) and 0 < self.alpha < 0.5):
            raise FeatureImportanceError(f"alpha must be in (0, 0.5), got {self.alpha!r}")

    def _default_forest(self, target: Array) -> Any:
        is_class = target.size == len(target)
        if target.dtype.kind in "iuf":
            levels = np.unique(target)
            is_class = is_class and len(levels) <= MAX_CLASSES and not (levels % 1).any()
        forest = RandomForestClassifier if is_class else RandomForestRegressor
        return forest(max_depth=5, max_features="sqrt", n_jobs=self.n_jobs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        model = RandomForestClassifier() if self.estimator is None else self.estimator
        tags.input_tags = get_tags(model).input_tags
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _with_shadows(table: Table, playing: Indices, rng: np.random.Generator) -> Any:
    """The columns in play, then every column in an order of its own, in the table's own type."""
    # Rejected features keep their shadows: the noise still in play is the luckiest of all the
    # columns, and would easily beat the best of a few.
    sources = np.arange(max(table.n_columns, MIN_SHADOWS)) % table.n_columns
    orders = (rng.permutation(table.n_rows) for _ in sources)
    if isinstance(table, FrameTable):
        columns = list(nw.maybe_reset_index(table.frame).iter_columns())
        shadows = [nw.maybe_reset_index(columns[source][next(orders)]) for source in sources]
        columns = [columns[position] for position in playing] + shadows
        named: list[Any] = [column.alias(f"x{i}").to_frame() for i, column in enumerate(columns)]
        return nw.concat(named, how="horizontal").to_native()
    if isinstance(table, SparseTable):
        by_column = table.native.tocsc()
        shadows = [by_column[:, [source]][next(orders)] for source in sources]
        return sparse.hstack([by_column[:, playing], *shadows], format="csr")
    both = np.asfortranarray(table.native)[:, np.concatenate([playing, sources])]
    for shadow in both.T[len(playing) :]:
        shadow[:] = shadow[next(orders)]
    return both


def _importances(model: Any, X: Any, y: Array, weights: Floats | None, seed: int) -> Floats:
    model = clone(model)
    if "random_state" in model.get_params():
        model.set_params(random_state=seed)
    model.fit(X, y, **({} if weights is None else {"sample_weight": weights}))
    if (importances := getattr(model, "feature_importances_", None)) is not None:
        return np.asarray(importances, dtype=np.float64)
    if not hasattr(model, "coef_"):
        raise FeatureImportanceError(
            "estimator must have feature_importances_ or coef_ once fitted, "
            f"got {type(model).__name__}"
        )
    deviation = StandardScaler(with_mean=False).fit(X).var_ ** 0.5
    return np.asarray(np.linalg.norm(np.atleast_2d(model.coef_), axis=0) * deviation)
