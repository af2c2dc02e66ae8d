"""Importance by refitting on other columns: each feature alone, or all but each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from featimp.arrays import Floats, Indices
from featimp.errors import FeatureImportanceError
from featimp.inputs.features import FeatureChoice, Group
from featimp.methods.folds import Folds, mean_of_defined
from featimp.methods.problem import Results, as_problem, overloaded
from featimp.results.importances import Importances
from featimp.runtime.jobs import run_jobs
from featimp.runtime.progress import Advance, progress_bar
from featimp.runtime.threads import thread_count
from featimp.scoring.defaults import refit_default
from featimp.scoring.scorers import Scoring, Scorings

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
    scores, not drops: compare them with what chance would score. The arguments and the result are
    as in `mean_decrease_accuracy`.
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

    A feature that others can replace gets about 0. The arguments and the result are as in
    `mean_decrease_accuracy`.
    """
    default = partial(refit_default, groups=groups)
    problem = as_problem(estimator, X, y, sample_weight, scoring, default, feature_names, features)
    for name, group in zip(problem.features.names, problem.features.groups, strict=True):
        if len(group) == problem.table.n_columns:
            raise FeatureImportanceError(f"X must have a column left without {name!r}, got none")
    folds = Folds(problem, cv, groups, fit_weight, fit_params)
    results = {}
    for name, found in _refit(
        folds, [(), *problem.features.groups], False, n_jobs, progress
    ).items():
        values, baseline = found[0] - found[1:], mean_of_defined(found[0])
        results[name] = _result(
            folds, "drop_column_importance", name, values, baseline, f"drop in {name} on refitting"
        )
    return problem.package(results)


def _refit(
    folds: Folds, groups: Sequence[Group], alone: bool, n_jobs: int | None, progress: bool | None
) -> dict[str, Floats]:
    """Each scorer's scores, as groups by folds."""
    tasks = [(fold, group, alone) for group in groups for fold in range(len(folds.splits))]
    with progress_bar(len(tasks), "Refits", progress) as advance:
        workers, threads = folds.worker_count(n_jobs), thread_count(n_jobs)
        scores = run_jobs(_one_refit, folds, tasks, workers, threads, advance)
    return {
        name: np.reshape([found[name] for found in scores], (len(groups), -1)) for name in scores[0]
    }


def _one_refit(folds: Folds, task: Refit, advance: Advance) -> dict[str, float]:
    fold, group, alone = task
    columns: Indices = np.array(group, np.int64)
    if not alone:
        columns = np.setdiff1d(np.arange(folds.problem.table.n_columns), columns)
    scores = folds.fit(fold, columns).scores()
    advance(1)
    return scores


def _result(
    folds: Folds, method: str, name: str, values: Floats, baseline: float | None, quantity: str
) -> Importances:
    return Importances(
        folds.problem.features.names,
        values,
        method,
        "folds",
        folds.uncertainty(values),
        baseline,
        name,
        "compiled" if folds.is_ours else "predict",
        "columns ranked once for all refits"
        if folds.is_ours
        else "the model is refitted and called",
        quantity,
    )
