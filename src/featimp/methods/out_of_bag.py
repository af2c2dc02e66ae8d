"""Permutation importance on a forest's own training rows."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from featimp.arrays import Seed
from featimp.errors import FeatureImportanceError
from featimp.inputs.features import FeatureChoice
from featimp.inputs.order import row_order
from featimp.inputs.vectors import as_codes, as_target
from featimp.methods.bags import BIAS_NOTE, out_of_bag_voters, require_whole_clusters
from featimp.methods.permutation import shuffle_fitted
from featimp.methods.problem import Results, as_problem, draw_seeds, overloaded
from featimp.methods.sharing import for_bags
from featimp.methods.study import Repeats, Shuffling, Study
from featimp.readers.forests import bag_of
from featimp.results.importances import Importances
from featimp.scoring.defaults import refit_default
from featimp.scoring.scorers import Scoring, Scorings


@overloaded
def oob_permutation_importance(
    forest: Any,
    X: Any,
    y: Any,
    *,
    scoring: Scoring | Scorings = None,
    n_repeats: Repeats = 5,
    sample_weight: Any = None,
    features: FeatureChoice = None,
    feature_names: Iterable[Any] | None = None,
    within: Any = None,
    clusters: Any = None,
    conditional: bool = False,
    intervals: bool = False,
    random_state: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Results:
    """Permutation importance with each training row predicted by the trees that didn't see it.

    Rows that every tree trained on are left out. Where neighbouring rows are alike, the values are
    biased and have no interval, unless the forest was fitted with `groups=`.

    Parameters
    ----------
    forest : fitted forest
        A random forest or a bag of trees, alone or in a pipeline or search, that drew its rows
        from exactly `X` and `y`.
    X : array, list of rows, frame or sparse matrix
    y : array-like
        A value, or a row of outputs, for each row of X.
    scoring : name, scorer or callable, or a list or dict of them
        None is "neg_brier_score" for a classifier ("accuracy" without probabilities), and "r2" for
        a regressor.
    n_repeats : int or "exact"
        Shuffles per feature. "exact" is the limit of infinitely many, for tree models and scores
        that are means over rows (and r2).
    sample_weight : array-like, optional
        Weights the score.
    features : list or dict, optional
        Names or positions to report on, or groups of them by name, which count as one.
    feature_names : list of str, optional
        For arrays; frames bring their own.
    within : array-like, optional
        Shuffle only among rows with the same label.
    clusters : array-like of one or two columns, False or None
        Rows with the same label depend on each other, which the intervals allow for. False
        declares the rows independent. None checks whether neighbouring rows are alike.
    conditional : bool
        Shuffle a feature only among rows that are alike in the other features.
    intervals : bool
        Whether to give a custom scorer an interval too, by scoring about 25 times as often.
    random_state : int, RandomState or Generator, optional
        Seeds the shuffles.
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
    >>> forest = featimp.RandomForestRegressor(50, random_state=0).fit(X, y)
    >>> result = featimp.oob_permutation_importance(forest, X, y, random_state=0)
    >>> result.feature_names[result.importances_mean.argmax()]
    'x3'
    """
    problem = as_problem(
        forest, X, y, sample_weight, scoring, refit_default, feature_names, features
    ).in_model_order()
    n_rows = problem.table.n_rows
    shuffling = Shuffling(n_repeats, as_codes(within, n_rows, "within"), conditional, "compiled")
    with bag_of(forest, problem.table) as trees:
        voters = out_of_bag_voters(forest, trees, {None: problem.table}, as_target(y, n_rows))
    rows = np.flatnonzero(voters.any(axis=0))
    if not rows.size:
        raise FeatureImportanceError("forest must leave some rows out of bag, got none")
    generator = np.random.RandomState(draw_seeds(random_state, 1)[0])
    problem, groups = problem.fitted(forest, problem.target), trees.bag_groups()
    dependence = problem.dependence(groups if clusters is None else clusters)
    if clusters is not None:
        require_whole_clusters(dependence, groups, voters)
    leaks = (
        groups is None
        and clusters is None
        and bool(dependence.groupings)  # or the rows have been found independent already
        and row_order(problem.table, problem.target.values).is_alike
    )
    study = Study(problem, shuffling, generator, None if leaks else dependence, voters, intervals)
    study = study.take(rows) if rows.size < n_rows else study
    words = "oob_permutation_importance", "Out-of-bag permutation importance"
    results = shuffle_fitted(*words, study, n_jobs, progress)
    return problem.package({name: _qualified(study, name, each) for name, each in results.items()})


def _qualified(study: Study, name: str, result: Importances) -> Importances:
    if study.dependence is None:
        return replace(result, uncertainty="the values themselves are biased", notes=(BIAS_NOTE,))
    if isinstance(found := result.uncertainty, str):
        return result
    return replace(result, uncertainty=for_bags(found, study.problem, name, study.dependence))
