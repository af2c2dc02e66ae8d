"""Importance by refitting on other columns: each feature alone, or all but each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import sub
from typing import Any

import numpy as np

from featimp.arrays import Floats, Indices
from featimp.errors import FeatureImportanceError
from featimp.inputs.features import FeatureChoice, Group
from featimp.methods.across_folds import across_folds
from featimp.methods.folds import Folds, mean_of_defined
from featimp.methods.problem import Results, as_problem, overloaded
from featimp.methods.sharing import REFIT_SWING, noise_share
from featimp.reducers.errors import Variance, sampling_variance
from featimp.results.importances import Importances
from featimp.runtime.progress import Advance
from featimp.scoring.defaults import refit_default
from featimp.scoring.scorers import Scoring, Scorings
from featimp.scoring.words import plain_change

_OURS = "columns ranked once for all refits"

# A fold, some columns, and whether the model gets those alone or all but those.
Refit = tuple[int, Group, bool]


@overloaded
def single_feature_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    scoring: Scoring | Scorings = None,
    sample_weight: Any = None,
    fit_weight: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    features: FeatureChoice = None,
    feature_names: Iterable[Any] | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Results:
    """The cross-validated score of a model fitted on each feature, or group, alone.

    No feature can stand in for another, but none can work with another either. The values are
    scores, not drops: compare them with what chance would score.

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
    n_jobs : int, optional
        None runs compiled kernels on every core and calls the model serially. An integer sets
        both.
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
    >>> tree = featimp.DecisionTreeRegressor(max_depth=2)
    >>> result = featimp.single_feature_importance(tree, X, y)
    >>> result.feature_names[result.importances_mean.argmax()]
    'x3'
    """
    default = partial(refit_default, groups=groups)
    problem = as_problem(estimator, X, y, sample_weight, scoring, default, feature_names, features)
    folds = Folds(problem, cv, groups, fit_weight, fit_params)
    scores = _refit(folds, problem.features.groups, True, n_jobs, progress)
    results = {}
    for name, found in scores.items():
        result = _result(folds, "single_feature_importance", name, found, None, f"{name} alone")
        # The values are scores, not drops, and only R² puts chance at 0.
        results[name] = replace(result, zero_is_no_effect=name == "r2")
    return problem.package(results)


@overloaded
def drop_column_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    scoring: Scoring | Scorings = None,
    sample_weight: Any = None,
    fit_weight: Any = None,
    fit_params: Mapping[str, Any] | None = None,
    features: FeatureChoice = None,
    feature_names: Iterable[Any] | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Results:
    """The cross-validated score that is lost by refitting without each feature, or group.

    A feature that others can replace gets about 0.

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
    n_jobs : int, optional
        None runs compiled kernels on every core and calls the model serially. An integer sets
        both.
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
    >>> result = featimp.drop_column_importance(forest, X, y)
    >>> result.feature_names[result.importances_mean.argmax()]
    'x3'
    """
    default = partial(refit_default, groups=groups)
    problem = as_problem(estimator, X, y, sample_weight, scoring, default, feature_names, features)
    for name, group in zip(problem.features.names, problem.features.groups, strict=True):
        if len(group) == problem.table.n_columns:
            raise FeatureImportanceError(f"X must have a column left without {name!r}, got none")
    folds = Folds(problem, cv, groups, fit_weight, fit_params)
    results, scores = {}, _refit(folds, [(), *problem.features.groups], False, n_jobs, progress)
    for name, found in scores.items():
        full, others = found.part(slice(1)), found.part(slice(1, None))
        values, baseline = full.less(others), mean_of_defined(full.values[0])
        quantity = f"{plain_change(name)} on refitting"
        results[name] = _result(folds, "drop_column_importance", name, values, baseline, quantity)
    return problem.package(results)


@dataclass(frozen=True)
class Scores:
    values: Floats  # refits by folds
    influences: list[Floats]  # for each fold, refits by test rows; none if they aren't known

    def part(self, refits: slice) -> "Scores":
        return Scores(self.values[refits], [each[refits] for each in self.influences])

    def less(self, other: "Scores") -> "Scores":
        return Scores(self.values - other.values, list(map(sub, self.influences, other.influences)))


def _refit(
    folds: Folds, groups: Sequence[Group], alone: bool, n_jobs: int | None, progress: bool | None
) -> dict[str, Scores]:
    n_folds, scores = len(folds.splits), {}
    tasks = [(fold, group, alone) for group in groups for fold in range(n_folds)]
    found = folds.map(_one_refit, tasks, n_jobs, progress)
    for name in found[0]:
        values, influences = zip(*(each[name] for each in found), strict=True)
        is_known = all(each is not None for each in influences)
        by_fold = [np.array(influences[fold::n_folds]) for fold in range(n_folds * is_known)]
        scores[name] = Scores(np.reshape(values, (len(groups), -1)), by_fold)
    return scores


def _one_refit(folds: Folds, task: Refit, advance: Advance) -> dict[str, tuple[float, Any]]:
    fold, group, alone = task
    columns: Indices = np.array(group, np.int64)
    if not alone:
        columns = np.setdiff1d(np.arange(folds.problem.table.n_columns), columns)
    scores = folds.fit(fold, columns).scores()
    advance(1)
    return scores


def _result(
    folds: Folds, method: str, name: str, scores: Scores, baseline: float | None, quantity: str
) -> Importances:
    variances: list[Variance | None] = [None] * len(folds.splits)
    for fold, influences in enumerate(scores.influences):
        test = folds.splits[fold][1]
        rows = folds.problem.target.take(test).shares, folds.dependence.take(test)
        variances[fold] = sampling_variance(np.ascontiguousarray(influences.T), *rows)
    swing = noise_share(scores.values, folds.problem.error(name, baseline))
    if baseline is not None:
        swing *= REFIT_SWING
    return Importances(
        folds.problem.features.names,
        scores.values,
        method,
        "folds",
        across_folds(folds, name, scores.values, variances, swing),
        baseline,
        name,
        "compiled" if folds.is_ours else "predict",
        _OURS if folds.is_ours else "the model is refitted and called",
        quantity,
    )
