"""Permutation importance of a fitted model, on held-out or out-of-bag rows."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils.random import sample_without_replacement

from featimp.arrays import Seed
from featimp.errors import FeatureImportanceError
from featimp.evaluators.choice import EngineChoice
from featimp.inputs.features import FeatureChoice
from featimp.inputs.vectors import as_codes, is_count
from featimp.methods.problem import Results, as_problem, draw_seeds, overloaded
from featimp.methods.study import Repeats, Shuffling, Study
from featimp.readers.bare import as_estimator
from featimp.reducers.reducer import Drops
from featimp.results.importances import Importances
from featimp.results.statistics import Uncertainty
from featimp.runtime.progress import progress_bar
from featimp.scoring.defaults import own_score
from featimp.scoring.scorers import Scoring, Scorings
from featimp.scoring.words import plain_change


@overloaded
def permutation_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scoring: Scoring | Scorings = None,
    n_repeats: Repeats = 5,
    max_samples: float = 1.0,
    sample_weight: Any = None,
    features: FeatureChoice = None,
    feature_names: Iterable[Any] | None = None,
    within: Any = None,
    clusters: Any = None,
    conditional: bool = False,
    intervals: bool = False,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: EngineChoice = "auto",
    progress: bool | None = None,
) -> Results:
    """How far a fitted model's score drops when one feature is shuffled.

    With the same `random_state` the values equal those of
    `sklearn.inspection.permutation_importance`, repeat by repeat.

    Parameters
    ----------
    estimator : fitted model
    X : array, list of rows, frame or sparse matrix
        Best held out from training.
    y : array-like, or None if the scorer needs none
    scoring : name, scorer or callable, or a list or dict of them
        None is the model's own `score`.
    n_repeats : int or "exact"
        Shuffles per feature. "exact" is the limit of infinitely many, for tree models and scores
        that are means over rows (and r2).
    max_samples : int or float
        The count or share of rows to use, for the baseline and the shuffles alike.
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
    >>> forest = featimp.RandomForestRegressor(50, random_state=0).fit(X[:200], y[:200])
    >>> result = featimp.permutation_importance(forest, X[200:], y[200:], random_state=0)
    >>> result.feature_names[result.importances_mean.argmax()]
    'x3'
    """
    model = as_estimator(estimator)
    problem = as_problem(model, X, y, sample_weight, scoring, own_score, feature_names, features)
    if not problem.is_several:  # nothing is routed to a lone scorer: it is given the weights
        problem = replace(problem, scorers=[replace(problem.scorers[0], wants_weights=True)])
    n_rows = problem.table.n_rows
    shuffling = Shuffling(n_repeats, as_codes(within, n_rows, "within"), conditional, engine)
    generator = np.random.RandomState(draw_seeds(random_state, 1)[0])
    count = _sample_size(max_samples, n_rows)
    problem = problem.in_model_order().fitted(model, problem.target)
    study = Study(problem, shuffling, generator, problem.dependence(clusters), jackknifes=intervals)
    if count < n_rows:
        study = study.take(sample_without_replacement(n_rows, count, random_state=generator))
    words = "permutation_importance", "Permutation importance"
    return problem.package(shuffle_fitted(*words, study, n_jobs, progress))


def shuffle_fitted(
    method: str, title: str, study: Study, n_jobs: int | None, progress: bool | None
) -> dict[str, Importances]:
    with progress_bar(1, "Shuffling", progress) as advance:
        found = study.run_on_workers(n_jobs, advance)
    return {name: as_result(method, title, study, name, drops) for name, drops in found.items()}


def as_result(method: str, title: str, study: Study, name: str, drops: Drops) -> Importances:
    uncertainty: Uncertainty | str = (
        f"each row's part in the score {name!r} is unknown. Pass intervals=True to find it by "
        "scoring again without each of 24 blocks of rows"
    )
    if name in study.problem.extremes:
        uncertainty = f"{name} is decided by one row"
    elif drops.variance is not None and study.dependence is not None:
        error, freedom = np.sqrt(drops.variance.value), drops.variance.freedom
        kind = study.dependence.description, study.dependence.is_serial
        uncertainty = Uncertainty(error, freedom, *kind, null_freedom=drops.variance.null_freedom)
    return Importances(
        study.problem.features.names,
        drops.values,
        method,
        "exact" if study.shuffling.is_exact else "repeats",
        uncertainty,
        drops.baseline,
        name,
        drops.engine,
        drops.reason,
        f"{'conditional ' * study.shuffling.conditional}{plain_change(name)}",
        title,
    )


def _sample_size(max_samples: Any, n_rows: int) -> int:
    count = 0
    if isinstance(max_samples, Integral):
        count = int(max_samples) * is_count(max_samples)
    elif isinstance(max_samples, Real) and 0 < float(max_samples) <= 1:
        count = int(float(max_samples) * n_rows)
    if not 0 < count <= n_rows:
        raise FeatureImportanceError(
            f"max_samples must be a count or a share that gives 1 to {n_rows} rows, "
            f"got {max_samples!r}"
        )
    return count
