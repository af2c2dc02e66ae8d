"""The smallest set of features that predicts as well as any, by backward elimination."""

from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from featimp.arrays import Seed
from featimp.errors import FeatureImportanceError
from featimp.inputs.features import FeatureChoice
from featimp.inputs.vectors import is_count
from featimp.methods.elimination import Run, eliminate
from featimp.methods.folds import Folds
from featimp.methods.outputs import players_of
from featimp.methods.problem import as_problem, draw_seeds
from featimp.methods.selector import Selector, holds_classes
from featimp.results.statistics import summarise
from featimp.results.view import optional_matplotlib
from featimp.scoring.defaults import refit_default
from featimp.scoring.scorers import Scoring
from featimp.scoring.words import plain_score
from featimp.trees.estimators import RandomForestClassifier, RandomForestRegressor

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class BackwardSelector(Selector):
    """Select the smallest set of features that predicts as well as any.

    Each round drops the weakest of the features that remain, by permutation importance. Each fold
    does so on its training rows alone, and scores every size on its test rows. The smallest size
    within one standard error of the best is then reached by the same rounds on all rows.

    Parameters
    ----------
    estimator : any model that can be refitted, optional
        By default our random forest: a classifier if y is one column of text or of at most 32
        distinct whole numbers, and otherwise a regressor.
    cv : int, splitter or list of (train, test) pairs
    scoring : name, scorer or callable
        None is "neg_brier_score" for a classifier and "r2" for a regressor.
    step : float
        The share of the remaining features that a round drops; at least one.
    min_features : int
    features : dict, optional
        Groups of columns by name, which stay or go together and count as one feature. Every other
        column is a feature of its own.
    random_state : int or RandomState, optional
        Seeds the shuffles and the default forest.
    n_jobs : int, optional
        None runs compiled kernels on every core and fits other models serially. An integer sets
        both.
    progress : bool, optional
        By default a bar shows on a terminal or in a notebook after two seconds.

    Attributes
    ----------
    support_ : boolean array by column
    ranking_ : integer array by column
        1 for those selected, 2 for those of the last round before that, and so on.
    n_features_ : int
        The size that was chosen.
    cv_results_ : dict of arrays by size, from the smallest
        `n_features`, `mean_test_score`, `std_test_score`, and `split0_test_score` and so on.
    scoring_ : str

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(400, 8, random_state=0)
    >>> featimp.BackwardSelector(random_state=0).fit(X, y).support_[[3, 7]].tolist()
    [True, False]
    """

    __metadata_request__fit: ClassVar[dict[str, None]] = {"sample_weight": None}

    def __init__(
        self,
        estimator: Any = None,
        *,
        cv: Any = 5,
        scoring: Scoring = None,
        step: float = 0.2,
        min_features: int = 1,
        features: FeatureChoice = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self.estimator = estimator
        self.cv = cv
        self.scoring = scoring
        self.step = step
        self.min_features = min_features
        self.features = features
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any, *, groups: Any = None, **fit_params: Any) -> Self:
        """`groups` go to the splitter. `sample_weight` weights the fits and the scores, and other
        arguments go to the model's `fit`."""
        table, target = self._training_data(X, y)
        if table.n_rows < 4:
            raise FeatureImportanceError(
                f"X must have 4 rows or more, got n_samples={table.n_rows}"
            )
        model, (forest_seed, seed) = self.estimator, draw_seeds(self.random_state, 2)
        if model is None and holds_classes(target):
            model = RandomForestClassifier(random_state=forest_seed)
        elif model is None:
            model = RandomForestRegressor(max_features=0.4, random_state=forest_seed)
        weights, default = (
            fit_params.pop("sample_weight", None),
            partial(refit_default, groups=groups),
        )
        given = y if hasattr(y, "iloc") else target
        problem = as_problem(
            model, table, given, weights, self.scoring, default, None, self.features
        )
        if problem.is_several:
            raise FeatureImportanceError(f"scoring must be one scorer, got {self.scoring!r}")
        feature_of = players_of(problem.features, table.n_columns)
        by_feature = np.split(
            feature_of.argsort(kind="stable"), np.bincount(feature_of).cumsum()[:-1]
        )
        members, sizes = [tuple(each.tolist()) for each in by_feature], self._sizes(len(by_feature))
        folds = Folds(problem, self.cv, groups, None, fit_params)
        runs = [Run(fold, members, sizes, seed + fold) for fold in range(len(folds.splits))]
        by_fold = folds.map(eliminate, runs, self.n_jobs, self.progress)

        scores = np.column_stack([each.scores for each in by_fold])[::-1]
        found = summarise(scores, exact=False)
        if np.isnan(found.mean).all():
            raise FeatureImportanceError("scoring must give a number in some fold, got only NaN")
        best = np.nanargmax(found.mean)
        chosen = int(np.argmax(found.mean >= found.mean[best] - np.nan_to_num(found.stderr[best])))
        last = Run(None, members, sizes[: len(sizes) - chosen], seed)
        (final,) = folds.map(eliminate, [last], self.n_jobs, self.progress)
        self.ranking_ = (len(last.sizes) - final.rounds)[feature_of] + 1
        self.support_ = self.ranking_ == 1
        self.n_features_, self.scoring_ = sizes[::-1][chosen], problem.scorers[0].name
        self.cv_results_ = {
            "n_features": np.array(sizes[::-1]),
            "mean_test_score": found.mean,
            "std_test_score": found.std,
            **{f"split{fold}_test_score": each for fold, each in enumerate(scores.T)},
        }
        return self

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the cross-validated score against the size, and return the Matplotlib axes."""
        check_is_fitted(self, "support_")
        with optional_matplotlib():
            from featimp.results.size_figure import plot_sizes

        by_fold = [each for key, each in self.cv_results_.items() if key.startswith("split")]
        sign, label = plain_score(self.scoring_)
        scores = summarise(sign * np.column_stack(by_fold), exact=False)
        return plot_sizes(self.cv_results_["n_features"], scores, self.n_features_, label, ax)

    def _sizes(self, n_features: int) -> list[int]:
        if not (isinstance(self.step, Real) and 0 < self.step < 1):
            raise FeatureImportanceError(f"step must be a share in (0, 1), got {self.step!r}")
        if not is_count(self.min_features):
            raise FeatureImportanceError(
                f"min_features must be a positive integer, got {self.min_features!r}"
            )
        sizes = [n_features]
        while sizes[-1] > self.min_features:
            sizes.append(max(self.min_features, sizes[-1] - max(1, int(self.step * sizes[-1]))))
        return sizes
