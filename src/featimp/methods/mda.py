"""Mean decrease accuracy: permutation importance in each fold of a cross-validation."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from featimp.arrays import Floats, Seed
from featimp.errors import FeatureImportanceError
from featimp.evaluators.choice import EngineChoice
from featimp.inputs.features import FeatureChoice
from featimp.inputs.vectors import as_codes
from featimp.methods.across_folds import across_folds
from featimp.methods.folds import Folds, mean_of_defined
from featimp.methods.problem import Results, as_problem, draw_seeds, overloaded
from featimp.methods.sharing import noise_share
from featimp.methods.study import Repeats, Shuffling, Study
from featimp.reducers.reducer import Drops
from featimp.results.importances import Importances
from featimp.runtime.progress import Advance
from featimp.scoring.defaults import refit_default
from featimp.scoring.scorers import Scoring, Scorings
from featimp.scoring.words import plain_change

_FIT_SHARE = 0.8  # of a fold's time, for the progress bar


@overloaded
def mean_decrease_accuracy(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    scoring: Scoring | Scorings = None,
    n_repeats: Repeats = 1,
    relative: bool = True,
    sample_weight: Any = None,
    fit_weight: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    features: FeatureChoice = None,
    feature_names: Iterable[Any] | None = None,
    within: Any = None,
    conditional: bool = False,
    intervals: bool = False,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: EngineChoice = "auto",
    progress: bool | None = None,
) -> Results:
    """What a fresh fit loses in each fold when a feature of the test rows is shuffled.

    This is MDA from López de Prado, *Advances in Financial Machine Learning*, chapter 8.

    Parameters
    ----------
    estimator : model with `fit`, and `predict` or `predict_proba`
        Copied for each fit, and left as it is. Its own `random_state` seeds the fits.
    X : array, list of rows, frame or sparse matrix
    y : array-like
        A value, or a row of outputs, for each row of X.
    cv : int, splitter, or list of (train, test) index pairs
        An integer gives contiguous folds, or fixed random ones where the table is merely sorted.
        A classifier's are stratified, except in a time series with every class in each fold.
    groups : array-like, optional
        For the splitter. With an integer `cv`, rows of one group stay in one fold. They are the
        clusters of the intervals.
    scoring : name, scorer or callable, or a list or dict of them
        None is "neg_brier_score" for a classifier ("accuracy" without probabilities), and "r2" for
        a regressor.
    n_repeats : int or "exact"
        Shuffles per feature. "exact" is the limit of infinitely many, for tree models and scores
        that are means over rows (and r2).
    relative : bool
        True gives `(base - perm) / (best - perm)`: the share of the shuffled error that the
        shuffle caused. False gives `base - perm`.
    sample_weight : array-like, optional
        Weights the score, and the fit if there is one.
    fit_weight : array-like or False, optional
        Other weights, or none, for the fit alone.
    fit_params : dict, optional
        Passed to `fit`. Values with an entry per row follow their rows.
    features : list or dict, optional
        Names or positions to report on, or groups of them by name, which count as one.
    feature_names : list of str, optional
        For arrays; frames bring their own.
    within : array-like, optional
        Shuffle only among rows with the same label.
    conditional : bool
        Shuffle a feature only among rows that are alike in the other features.
    intervals : bool
        Whether to give a custom scorer an interval too, by scoring about 25 times as often.
    random_state : int, RandomState or Generator, optional
        Seeds the shuffles.
    n_jobs : int, optional
        None runs compiled kernels on every core and calls the model serially. An integer sets
        both.
    engine : {"auto", "predict", "compiled"}
        "predict" only ever calls the model; "compiled" raises where it can't apply.
    progress : bool, optional
        None shows a bar on a terminal or in a notebook after two seconds.

    Returns
    -------
    Importances, or with several scorers a dict of them by name

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> forest = featimp.RandomForestRegressor(50, random_state=0)
    >>> result = featimp.mean_decrease_accuracy(forest, X, y, random_state=0)
    >>> result.feature_names[result.importances_mean.argmax()]
    'x3'
    """
    default = partial(refit_default, groups=groups)
    problem = as_problem(estimator, X, y, sample_weight, scoring, default, feature_names, features)
    best = {scorer.name: scorer.best for scorer in problem.scorers}
    if relative and (unknown := [name for name, value in best.items() if value is None]):
        raise FeatureImportanceError(
            f"relative=True needs a scorer whose best value is known, got {unknown[0]!r}: "
            "pass relative=False"
        )
    strata = as_codes(within, problem.table.n_rows, "within")
    shuffling = Shuffling(n_repeats, strata, conditional, engine)
    folds = Folds(problem, cv, groups, fit_weight, fit_params)
    if all(len(test) == 1 for _, test in folds.splits):
        raise FeatureImportanceError(
            "cv must give several test rows to shuffle among, got one in every split"
        )
    seeds = draw_seeds(random_state, len(folds.splits))
    settings = {"jackknifes": intervals, "is_relative": relative}
    tasks = [
        (fold, shuffling.take(test), seed, settings)
        for fold, ((_, test), seed) in enumerate(zip(folds.splits, seeds, strict=True))
    ]
    by_fold = folds.map(_one_fold, tasks, n_jobs, progress)

    results = {}
    for name in by_fold[0]:
        found = [drops[name] for drops in by_fold]
        values = np.column_stack([drops.values.mean(axis=1) for drops in found])
        baseline = mean_of_defined([drops.baseline for drops in found])
        swing = noise_share(values, problem.error(name, baseline))
        slowest = min(found, key=lambda drops: drops.engine == "compiled")
        results[name] = raw = Importances(
            problem.features.names,
            values,
            "mean_decrease_accuracy",
            "folds",
            across_folds(folds, name, values, [drops.variance for drops in found], swing),
            baseline,
            name,
            slowest.engine,
            slowest.reason,
            f"{'conditional ' * conditional}{plain_change(name)}",
            "Mean decrease accuracy",
        )
        if relative:
            shares = np.column_stack([_shares(drops, best[name] or 0.0) for drops in found])
            variances = [drops.relative_variance for drops in found]
            results[name] = replace(
                raw,
                importances=shares,
                quantity=f"relative {raw.quantity}",
                uncertainty=across_folds(folds, name, shares, variances, 1.0),
                raw=raw,
            )
    return problem.package(results)


def _one_fold(
    folds: Folds, task: tuple[int, Shuffling, int, dict[str, Any]], advance: Advance
) -> dict[str, Drops]:
    fold, shuffling, seed, settings = task
    dependence = folds.dependence.take(folds.splits[fold][1])
    study = Study(folds.fit(fold), shuffling, np.random.RandomState(seed), dependence, **settings)
    advance(_FIT_SHARE)
    return study.run(folds.problem.features.groups, lambda done: advance(done * (1 - _FIT_SHARE)))


def _shares(drops: Drops, best: float) -> Floats:
    drop = np.asarray(drops.values.mean(axis=1))
    if np.isnan(drops.baseline):
        return drop
    with np.errstate(divide="ignore", invalid="ignore"):
        room = best - drops.baseline + drop
        # Where the shuffled score is the best one, rounding may leave a crumb in place of 0.
        ratio = np.where(np.abs(room) > 1e-12 * np.abs(drop), drop / room, 0)
    return np.where(np.isfinite(ratio), ratio, 0)
