"""Cross-validation: checked splits, a fresh fit on each, and the uncertainty across them."""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
)

from featimp.arrays import Floats, Indices
from featimp.errors import EmptyInputError, FeatureImportanceError
from featimp.inputs.order import RowOrder, row_order
from featimp.inputs.vectors import as_codes, as_rows, as_weights
from featimp.methods.fitting import Fitter, unfitted
from featimp.methods.problem import Problem
from featimp.readers.identity import estimator_type
from featimp.reducers.dependence import from_order, of_units
from featimp.runtime.jobs import run_jobs, worker_count
from featimp.runtime.progress import progress_bar
from featimp.runtime.threads import thread_count
from featimp.scoring.by_group import GroupScorer
from featimp.splitters.purged import PurgedSplitter
from featimp.trees.base import TreeModel
from featimp.trees.estimators import Ensemble
from featimp.trees.refits import SharedRanks

_ranking = threading.Lock()


class Folds:
    """Fits copies of one model on the splits of one problem. Our trees rank the columns once."""

    def __init__(
        self,
        problem: Problem,
        cv: Any,
        groups: Any,
        fit_weight: Any,
        fit_params: Mapping[str, Any] | None,
    ) -> None:
        estimator = problem.caller.model
        weights, n_rows = problem.target.weights, problem.table.n_rows
        if fit_weight is not None:
            weights = None if fit_weight is False else as_weights(fit_weight, n_rows, "fit_weight")
        order = row_order(problem.table, problem.target.values)
        _check_count(cv, n_rows)
        as_codes(groups, n_rows, "groups")
        if groups is not None or any(isinstance(s.call, GroupScorer) for s in problem.scorers):
            self.dependence = problem.dependence(groups)
        elif isinstance(cv, PurgedSplitter):  # which knows the times, whatever the rows' order
            self.dependence = of_units(cv.time_order(), "times", True)
        else:
            self.dependence = from_order(order, n_rows)
        if groups is not None and isinstance(cv, Integral | None) and self.dependence.is_serial:
            cv = _runs_of_groups(self.dependence.groupings[0].labels, int(cv or 5))
        self.problem, self.splits = problem, _checked_splits(cv, groups, problem, order)
        is_plain = getattr(type(estimator), "fit", None) in (TreeModel.fit, Ensemble.fit)
        self.is_ours = is_plain and not fit_params
        self._ranks: SharedRanks | None = None
        for fold, (train, test) in enumerate(self.splits):
            _check_some_weight(weights, train, f"training row of split {fold}")
            _check_some_weight(problem.target.weights, test, f"test row of split {fold}")
        self.fitter = Fitter(estimator, problem.table, problem.target, weights, groups, fit_params)

    def __getstate__(self) -> dict[str, Any]:
        # Ranking again where it lands costs less than sending the ranks.
        return vars(self) | {"_ranks": None}

    def map(self, work: Any, tasks: list[Any], n_jobs: int | None, progress: bool | None) -> Any:
        """The results of `work(self, task, advance)`."""
        workers = worker_count(n_jobs, calls_model=not self.is_ours)
        with progress_bar(len(tasks), "Fits", progress) as advance:
            return run_jobs(work, self, tasks, workers, thread_count(n_jobs), advance)

    def fit(self, fold: int, columns: Indices | None = None) -> Problem:
        """A model fitted on the fold's training rows, with its test rows."""
        train, test = self.splits[fold]
        return self.fit_on(train, columns)(test)

    def fit_on(self, train: Indices, columns: Indices | None) -> Callable[[Indices], Problem]:
        """Fit a model, and give a function for that model with any rows, as it takes them."""
        problem = self.problem
        model, narrow = unfitted(self.fitter.estimator), self.fitter.narrower(train, columns)
        if self.is_ours:
            with _ranking:
                self._ranks = self._ranks or SharedRanks(model, problem.table)
        if self._ranks and self._ranks.equals_fit:
            self._ranks.fit(model, problem.target.values, self.fitter.weights, train, columns)
        else:
            self.fitter.fit(model, train, narrow)

        def with_rows(rows: Indices) -> Problem:
            taken = problem.take(rows)
            return replace(taken, table=narrow(taken.table)).fitted(
                model, problem.target.take(train)
            )

        return with_rows


def _check_count(cv: Any, n_rows: int) -> None:
    if isinstance(cv, Integral) and not 2 <= int(cv) <= n_rows:
        raise FeatureImportanceError(f"cv must be from 2 folds to one per row ({n_rows}), got {cv}")


def _runs_of_groups(labels: Indices, n_folds: int) -> PredefinedSplit:
    """Where neighbouring groups are alike, as dates are, those beside a fold would leak into it."""
    return PredefinedSplit(labels * n_folds // (labels.max() + 1))


def _each_run_has_every_class(y: Any, n_folds: int) -> bool:
    classes = np.unique(y.ravel(), return_inverse=True)[1]
    return all(np.unique(run).size > classes.max() for run in np.array_split(classes, n_folds))


def _checked_splits(
    cv: Any, groups: Any, problem: Problem, order: RowOrder
) -> list[tuple[Indices, Indices]]:
    n_rows, y, model = problem.table.n_rows, problem.target.values, problem.caller.model
    is_stratified = problem.labels is not None and estimator_type(model) in (None, "classifier")
    codes = as_codes(groups, n_rows, "groups")
    if cv is None or isinstance(cv, Integral):
        if is_stratified and y is not None and y.dtype == object:
            y = as_codes(y, n_rows, "y")  # scikit-learn refuses numbers that are held as objects
        if codes is not None:  # scikit-learn would ignore them, and so leak them across folds
            cv = (StratifiedGroupKFold if is_stratified else GroupKFold)(cv or 5)
        else:
            # A contiguous fold of a sorted table has a narrow range, which no model trained on.
            mixes = order.is_sorted and not order.is_alike
            if is_stratified and order.is_alike:
                # Strata cut each class at other times, which leaves a test row's neighbours of the
                # other classes in training. A slow column then predicts the wrong class.
                is_stratified = not _each_run_has_every_class(y, int(cv or 5))
            kind = StratifiedKFold if is_stratified else KFold
            cv = kind(cv or 5, shuffle=mixes, random_state=0 if mixes else None)
    if isinstance(cv, str | type) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise FeatureImportanceError(
            f"cv must be an integer, a splitter or a list of (train, test) pairs, got {cv!r}"
        )
    given = () if groups is None or isinstance(cv, PredefinedSplit) else (groups,)
    pairs = cv.split(problem.table.native, y, *given) if hasattr(cv, "split") else cv
    splits = [_checked_split(pair, fold, n_rows) for fold, pair in enumerate(pairs)]
    if not splits:
        raise EmptyInputError("cv must give at least one split, got none")
    return splits


def _checked_split(pair: Any, fold: int, n_rows: int) -> tuple[Indices, Indices]:
    if not hasattr(pair, "__len__") or len(pair) != 2:
        raise FeatureImportanceError(
            f"cv must give (train, test) pairs, and split {fold} isn't one"
        )
    sides = []
    for name, given in zip(("training", "test"), pair, strict=True):
        if isinstance(given, list | tuple) and given and all(np.ndim(part) == 1 for part in given):
            given = np.concatenate(given)  # skfolio gives a split's test folds one by one
        sides.append(as_rows(given, n_rows, f"the {name} rows of split {fold}"))
        if not sides[-1].size:
            raise EmptyInputError(f"split {fold} must have {name} rows, got none")
    return sides[0], sides[1]


def _check_some_weight(weights: Floats | None, rows: Indices, which: str) -> None:
    if weights is not None and not weights[rows].any():
        raise FeatureImportanceError(f"some {which} must have a positive weight, got all zeros")


def mean_of_defined(scores: Iterable[float]) -> float:
    defined = [score for score in scores if not np.isnan(score)]
    return float(np.mean(defined)) if defined else np.nan
