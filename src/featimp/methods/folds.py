"""Cross-validation: checked splits, a fresh fit on each, and the uncertainty across them."""

import threading
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils.multiclass import type_of_target

from featimp.arrays import Floats, Indices
from featimp.errors import EmptyInputError, FeatureImportanceError
from featimp.inputs.vectors import as_codes, as_rows, as_weights
from featimp.methods.arguments import Problem
from featimp.methods.study import Scored
from featimp.results.importances import Uncertainty
from featimp.runtime.jobs import worker_count
from featimp.scoring.caller import Caller, classifies
from featimp.scoring.scorers import accepts_weights
from featimp.scoring.target import model_classes
from featimp.trees.base import TreeModel
from featimp.trees.ranked import Ranked

_ranking = threading.Lock()


class Folds:
    """Fits copies of one model on the splits of one problem. Our trees rank the columns once."""

    def __init__(
        self, estimator: Any, problem: Problem, cv: Any, groups: Any, fit_weight: Any
    ) -> None:
        if not hasattr(estimator, "fit"):
            raise FeatureImportanceError(
                f"estimator must be a model with a fit method, got {estimator!r}"
            )
        self.estimator, self.problem = clone(estimator, safe=False), problem
        self.splits = _checked_splits(cv, groups, problem)
        self.is_ours = isinstance(estimator, TreeModel) and type(estimator).fit is TreeModel.fit
        self._ranked: Ranked | None = None
        self._weights = problem.target.weights
        if fit_weight is not None:
            n_rows = problem.table.n_rows
            self._weights = (
                None if fit_weight is False else as_weights(fit_weight, n_rows, "fit_weight")
            )
        for fold, (train, test) in enumerate(self.splits):
            _check_some_weight(self._weights, train, f"training row of split {fold}")
            _check_some_weight(problem.target.weights, test, f"test row of split {fold}")
        self._weight_name = "" if self._weights is None else _weight_argument(estimator)

    def __getstate__(self) -> dict[str, Any]:
        # Ranking again where it lands costs less than sending the ranks.
        return vars(self) | {"_ranked": None}

    def worker_count(self, n_jobs: int | None) -> int:
        return worker_count(n_jobs, calls_model=not self.is_ours)

    def fit(self, fold: int, columns: Indices | None = None) -> Scored:
        """A model fitted on the fold's training rows, with its test rows."""
        (train, test), problem = self.splits[fold], self.problem
        table = problem.table if columns is None else problem.table.take_columns(columns)
        model, trained_on = clone(self.estimator, safe=False), problem.target.take(train)
        if self.is_ours:
            with _ranking:
                self._ranked = self._ranked or model._rank(problem.table)
            chosen = np.arange(table.n_columns) if columns is None else columns
            model._fit_ranked(self._ranked, problem.target.values, self._weights, train, chosen)
        else:
            weights = {} if self._weights is None else {self._weight_name: self._weights[train]}
            model.fit(table.take_rows(train).native, trained_on.given, **weights)
        labels = problem.target.labels if trained_on.is_single and classifies(model) else None
        caller = Caller(model, model_classes(model, trained_on, labels))
        return Scored(
            caller, table.take_rows(test), problem.target.take(test), labels, problem.scorers
        )

    def uncertainty(self, values: Floats) -> Uncertainty | str:
        """Nadeau and Bengio's correction, since folds share training rows."""
        counts = np.count_nonzero(~np.isnan(values), axis=1)
        if counts.min() < 2:
            return "it takes at least two folds with a score"
        n_train, n_test = np.sum([[len(side) for side in split] for split in self.splits], axis=0)
        variance = np.nanvar(values, axis=1, ddof=1) * (1 / counts + n_test / n_train)
        return Uncertainty(
            np.sqrt(variance), counts - 1.0, "across folds (Nadeau-Bengio, approximate)"
        )


def _checked_splits(cv: Any, groups: Any, problem: Problem) -> list[tuple[Indices, Indices]]:
    n_rows, y = problem.table.n_rows, problem.target.values
    is_stratified = problem.labels is not None and type_of_target(y) in ("binary", "multiclass")
    codes = as_codes(groups, n_rows, "groups")
    if isinstance(cv, Integral) and not 2 <= int(cv) <= n_rows:
        raise FeatureImportanceError(f"cv must be from 2 folds to one per row ({n_rows}), got {cv}")
    if cv is None or isinstance(cv, Integral):
        # scikit-learn would ignore the groups here, and so leak them across folds.
        grouped = StratifiedGroupKFold if is_stratified else GroupKFold
        cv = check_cv(cv, y, classifier=is_stratified) if codes is None else grouped(cv or 5)
    if isinstance(cv, str | type) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise FeatureImportanceError(
            f"cv must be an integer, a splitter or a list of (train, test) pairs, got {cv!r}"
        )
    pairs = cv.split(problem.table.native, y, groups) if hasattr(cv, "split") else cv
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
        sides.append(as_rows(given, n_rows, f"the {name} rows of split {fold}"))
        if not sides[-1].size:
            raise EmptyInputError(f"split {fold} must have {name} rows, got none")
    return sides[0], sides[1]


def _check_some_weight(weights: Floats | None, rows: Indices, which: str) -> None:
    if weights is not None and not weights[rows].any():
        raise FeatureImportanceError(f"some {which} must have a positive weight, got all zeros")


def _weight_argument(model: Any) -> str:
    """The keyword by which `model.fit` takes weights."""
    if not get_config()["enable_metadata_routing"]:
        if isinstance(model, Pipeline):
            return f"{model.steps[-1][0]}__{_weight_argument(model[-1])}"
        if getattr(model.fit, "__module__", "") == "sklearn.model_selection._search":
            return _weight_argument(model.estimator)
    if not accepts_weights(model.fit):
        raise FeatureImportanceError(
            f"weights need a model whose fit takes sample_weight, got {type(model).__name__}. "
            "Pass fit_weight=False to weight only the score"
        )
    return "sample_weight"


def mean_of_defined(scores: Iterable[float]) -> float:
    defined = [score for score in scores if not np.isnan(score)]
    return float(np.mean(defined)) if defined else np.nan
