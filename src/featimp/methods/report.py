"""The ranking, effects, pairs, groups and segments of one model, for one page."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from featimp.arrays import Seed
from featimp.errors import FeatureImportanceError
from featimp.evaluators.choice import EngineChoice
from featimp.inputs.features import FeatureChoice, column_names
from featimp.inputs.table import Table
from featimp.methods.effects import feature_effects
from featimp.methods.interactions import interaction_importance
from featimp.methods.permutation import permutation_importance
from featimp.methods.problem import as_problem, draw_seeds
from featimp.methods.provenance import recorded
from featimp.methods.segments import segment_importance
from featimp.readers.bare import as_estimator
from featimp.readers.identity import is_classifier
from featimp.results.report import Report
from featimp.results.view import ranking
from featimp.runtime.progress import progress_bar
from featimp.scoring.defaults import refit_default
from featimp.scoring.scorers import Scoring
from featimp.scoring.words import plain_error, plain_score
from featimp.structure.clusters import cluster_features

CURVES, PAIRED, GROUPED = 6, 10, 200  # of the strongest features
SAMPLE_ROWS = 2_000  # for all but the ranking
_SCORES = "predict_proba", "decision_function"


@recorded
def report(
    model: Any,
    X: Any,
    y: Any,
    *,
    by: Any = None,
    title: str = "What the model depends on",
    scoring: Scoring = None,
    n_repeats: int = 10,
    sample_weight: Any = None,
    features: FeatureChoice = None,
    feature_names: Iterable[Any] | None = None,
    clusters: Any = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: EngineChoice = "auto",
    progress: bool | None = None,
) -> Report:
    """One page in plain words: what a model depends on, which way, with what, and for whom.

    The page shows column names, levels, segment labels and the ranges of values, but no rows.

    Parameters
    ----------
    model : fitted model
    X : array, list of rows, frame or sparse matrix
        Best held out from training.
    y : array-like
    by : a label per row, a column's name, "class" or "output", optional
        Adds a section on these segments.
    title : str
    scoring : name, scorer or callable
        None is "neg_brier_score" for a classifier and "r2" for a regressor.
    n_repeats : int
        Shuffles per feature.
    sample_weight : array-like, optional
        Weights the scores and the means.
    features : list or dict, optional
        Names or positions to report on, or groups of them by name, which count as one.
    feature_names : list of str, optional
        For arrays; frames bring their own.
    clusters : array-like of one or two columns, False or None
        Rows with the same label depend on each other, which the intervals allow for. False
        declares the rows independent. None checks whether neighbouring rows are alike.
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
    Report

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(600, 6, random_state=0)
    >>> forest = featimp.RandomForestRegressor(50, random_state=0).fit(X[:400], y[:400])
    >>> featimp.report(forest, X[400:], y[400:]).to_html()[:15]
    '<!doctype html>'
    """
    estimator, names = as_estimator(model), None if feature_names is None else list(feature_names)
    problem = as_problem(estimator, X, y, sample_weight, scoring, refit_default, names, features)
    if problem.is_several:
        raise FeatureImportanceError(f"scoring must be one scorer, got {scoring!r}")
    seed = random_state if isinstance(random_state, int) else draw_seeds(random_state, 1)[0]
    common: dict[str, Any] = {"feature_names": names, "n_jobs": n_jobs, "engine": engine}
    scored: dict[str, Any] = common | {
        "n_repeats": n_repeats,
        "sample_weight": sample_weight,
        "clusters": clusters,
    }
    scored |= {
        "scoring": problem.scorers[0].name if scoring is None else scoring,
        "random_state": seed,
    }
    weights = problem.target.weights
    rows = np.flatnonzero(problem.target.shares)
    rows = np.sort(np.random.default_rng(seed).permutation(rows)[:SAMPLE_ROWS])
    sample, effects, pairs, segments, joint = problem.table.take_rows(rows), None, None, None, None
    common["sample_weight"] = None if weights is None else weights[rows]
    with progress_bar(4, "Report", progress) as advance:
        if by is None:
            ranked = permutation_importance(
                model, X, y, features=features, intervals=True, **scored
            )
        else:
            segments = segment_importance(model, X, y, by, features=features, **scored)
            ranked = segments.whole
        advance(1)
        # By name, which no label can be mistaken for.
        own = dict(zip(problem.features.names, problem.features.groups, strict=True))
        order = [ranked.feature_names[at] for at in ranking(ranked.importances_mean)]
        singles = [name for name in order if len(own[name]) == 1]
        has_interval = not isinstance(ranked.uncertainty, str)
        lows = ranked.confidence_interval()[0] if has_interval else ranked.importances_mean
        needed = {name for name, low in zip(ranked.feature_names, lows, strict=True) if low > 0}
        strong = [name for name in singles if name in needed]
        every = column_names(sample.n_columns, sample.labels, names)

        def chosen(some: list[str]) -> dict[str, list[str]]:
            return {name: [every[own[name][0]]] for name in some}

        # A model that gives only labels has no curves.
        has_numbers = not is_classifier(estimator) or any(
            hasattr(estimator, each) for each in _SCORES
        )
        if strong and has_numbers:
            effects = feature_effects(
                model,
                sample.native,
                grid_resolution=30,
                percentiles=(0.01, 0.99),
                features=chosen(strong[:CURVES]),
                **common,
            )
        advance(1)
        if len(strong) > 1 and has_numbers:
            options: dict[str, Any] = common | {"n_repeats": 3, "random_state": seed}
            options["engine"] = "predict" if engine == "predict" else "auto"
            pairs = interaction_importance(
                model, sample.native, features=chosen(strong[:PAIRED]), **options
            )
        advance(1)
        groups = _alike(sample, {name: own[name][0] for name in singles[:GROUPED]})
        if groups:
            together = {
                key: [every[own[name][0]] for name in group] for key, group in groups.items()
            }
            joint = permutation_importance(model, X, y, features=together, intervals=True, **scored)
        advance(1)
    name = ranked.scoring or ""
    error = problem.error(name, ranked.baseline_score)
    return Report(
        title,
        ranked,
        effects,
        pairs,
        joint,
        groups,
        segments,
        error,
        plain_error(name),
        *plain_score(name),
    )


def _alike(sample: Table, columns: dict[str, int]) -> dict[str, list[str]]:
    if len(columns) < 2:
        return {}
    found = cluster_features(sample.take_columns(list(columns.values())), feature_names=columns)
    return {key: list(map(str, group)) for key, group in found.items() if len(group) > 1}
