"""Permutation importance for each segment of the rows, each class or each output."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import stats

from featimp.arrays import Floats, Seed
from featimp.errors import FeatureImportanceError
from featimp.evaluators.choice import EngineChoice
from featimp.inputs.features import FeatureChoice, column_names
from featimp.inputs.segments import Segmentation, as_segments
from featimp.inputs.table import PandasTable
from featimp.inputs.vectors import is_count
from featimp.methods.permutation import as_result
from featimp.methods.problem import Problem, as_problem, draw_seeds
from featimp.methods.provenance import recorded
from featimp.methods.study import Shuffling, Study
from featimp.readers.bare import as_estimator
from featimp.reducers.reducer import Drops
from featimp.results.importances import Importances
from featimp.results.segments import Segments
from featimp.runtime.progress import progress_bar
from featimp.scoring.defaults import own_score
from featimp.scoring.metrics import RowMetric
from featimp.scoring.scorer import Scorer
from featimp.scoring.scorers import Scoring

FEWEST_TESTED_ROWS = 30


@recorded
def segment_importance(
    model: Any,
    X: Any,
    y: Any,
    by: Any,
    *,
    scoring: Scoring = None,
    n_repeats: int = 5,
    sample_weight: Any = None,
    features: FeatureChoice = None,
    feature_names: Iterable[Any] | None = None,
    clusters: Any = None,
    random_state: Seed = None,
    n_jobs: int | None = None,
    engine: EngineChoice = "auto",
    progress: bool | None = None,
) -> Segments:
    """The shuffles of `permutation_importance`, scored segment by segment.

    Values come from the whole table, so for a score that is a mean over rows the segments average
    to the whole. R² counts as one: every segment's error is set against the variance of all of y.

    Parameters
    ----------
    model : fitted model
    X : array, list of rows, frame or sparse matrix
    y : array-like
    by : a label per row, a column's name, "class" or "output"
        Rows without a label are the segment "missing". There may be 1,000 segments at most.
    scoring : name or scorer
        One score of the predictions. None is the model's own `score`.
    n_repeats : int
        Shuffles per feature.
    sample_weight : array-like, optional
        Weights the score.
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
    Segments

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(600, 6, random_state=0)
    >>> forest = featimp.RandomForestRegressor(50, random_state=0).fit(X[:400], y[:400])
    >>> parts = featimp.segment_importance(forest, X[400:], y[400:], X[400:, 5] > 0.5)
    >>> parts.labels, parts[True].importances.shape
    ([False, True], (6, 5))
    """
    model, names = as_estimator(model), None if feature_names is None else list(feature_names)
    problem = as_problem(model, X, y, sample_weight, scoring, own_score, names, features)
    if not is_count(n_repeats):
        raise FeatureImportanceError(f"n_repeats must be a positive integer, got {n_repeats!r}")
    found = _segmentation(problem, by, names)
    scorer = replace(problem.scorers[0], wants_weights=True)
    problem = replace(problem, scorers=[scorer]).in_model_order().fitted(model, problem.target)
    if problem.is_several or (metric := problem.bind()[0].get(scorer.name)) is None:
        raise FeatureImportanceError(
            "scoring must be one score of the predictions: a name, or a scorer from make_scorer"
        )
    if found is None:
        if not isinstance(metric, RowMetric) or not metric.is_regression:
            raise FeatureImportanceError(
                "by='output' needs a regression score that is a mean over rows and outputs, "
                f"such as 'r2', got {scorer.name!r}"
            )
        problem = replace(problem, scorers=[scorer, *_by_output(scorer, len(metric.scales))])
    generator = np.random.RandomState(draw_seeds(random_state, 1)[0])
    rows = tuple(found.rows) if found else ()
    study = Study(
        problem,
        Shuffling(n_repeats, engine=engine),
        generator,
        problem.dependence(clusters),
        segments=rows,
    )
    with progress_bar(1, "Shuffling", progress) as advance:
        whole, *others = study.run_on_workers(n_jobs, advance).values()
    parts, shares = list(whole.segments), problem.target.shares
    if found is None:
        parts = [
            replace(own, departure=less.variance)
            for own, less in zip(others[::2], others[1::2], strict=True)
        ]
        labels = list(getattr(y, "column_names", getattr(y, "columns", range(len(parts)))))
        found = Segmentation(labels, [np.arange(len(shares))] * len(parts), False)
    sizes = np.array([len(each) for each in found.rows])
    weights = np.array([shares[each].sum() for each in found.rows])

    def result(title: str, drops: Drops) -> Importances:
        drops = replace(drops, engine=whole.engine, reason=whole.reason)
        made = as_result("segment_importance", title, study, scorer.name, drops)
        if drops.variance is None:
            return replace(made, uncertainty=f"each row's part in {scorer.name!r} is unknown")
        if drops.variance is not None and np.isnan(drops.variance.value).all():
            return replace(made, uncertainty="too few independent rows, or no score")
        return made

    return Segments(
        {
            label: result(f"Segment {label}", each)
            for label, each in zip(found.labels, parts, strict=True)
        },
        result("Permutation importance", whole),
        sizes,
        weights / weights.sum(),
        _p_values(parts, weights, sizes),
        found.are_periods,
    )


def _segmentation(problem: Problem, by: Any, feature_names: Any) -> Segmentation | None:
    """None for outputs."""
    table, target = problem.table, problem.target
    names = column_names(table.n_columns, table.labels, feature_names)
    if np.isscalar(by) and str(by) in names:
        if by in ("class", "output"):
            raise FeatureImportanceError(
                f"by={by!r} is also the name of a column: pass that column's values, or y's"
            )
        at = names.index(str(by))
        by = table.native.iloc[:, at] if isinstance(table, PandasTable) else table.column(at)
    elif isinstance(by, str) and by == "output":
        return None
    elif isinstance(by, str) and by == "class":
        if not target.could_be_classes:
            raise FeatureImportanceError("by='class' needs a y that is one column of classes")
        by = target.values
    return as_segments(by, target.shares > 0)


def _by_output(scorer: Scorer, n_outputs: int) -> list[Scorer]:
    """For each output its own score, and that less the mean over all."""
    return [
        replace(scorer, name=f"{scorer.name} {output} {less}", output_weights=tuple(weights - less))
        for output, weights in enumerate(n_outputs * np.eye(n_outputs))
        for less in (0, 1)
    ]


def _p_values(parts: list[Drops], weights: Floats, sizes: Any) -> Floats:
    """The segment that is farthest from the mean of all, allowing for their number (Šidák)."""
    means = np.array([part.values.mean(axis=1) for part in parts])
    is_scored = np.isfinite(means).all(axis=1)
    centre = weights[is_scored] @ means[is_scored] / (weights[is_scored].sum() or np.nan)
    tests = []
    for part, mean, size in zip(parts, means, sizes, strict=True):
        if (
            part.departure
            and size >= FEWEST_TESTED_ROWS
            and np.isfinite(part.departure.value).all()
        ):
            error = np.sqrt(np.where(part.departure.value > 0, part.departure.value, np.inf))
            tests.append(
                2 * stats.t.sf(np.abs(mean - centre) / error, np.fmax(part.departure.freedom, 1))
            )
    if not tests or is_scored.sum() < 2:
        return np.full(means.shape[1], np.nan)
    count = 1 if len(parts) == 2 else len(tests)  # two segments are one comparison
    chosen = np.max(tests, axis=0) if len(parts) == 2 else np.min(tests, axis=0)
    return np.asarray(stats.binom.sf(0, count, chosen))
