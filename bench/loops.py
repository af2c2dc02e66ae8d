"""featimp's methods as a user would write them on scikit-learn, at its best `n_jobs` setting.

`outer` is the number of worker processes: two with a serial model, or one with a threaded model.
"""

from collections.abc import Callable
from copy import copy
from itertools import combinations
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy import stats
from sklearn import ensemble, inspection
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.model_selection import cross_val_score

from bench.harness import clock
from bench.workloads import THREADS, Workload

SETTINGS = {1: "the model's threads", THREADS: f"outer n_jobs={THREADS}"}


def best_outer(probe: Callable[[int], Any]) -> int:
    """The faster setting on a small job. The workers start, and import, off the clock."""
    return min(SETTINGS, key=lambda outer: _warm_seconds(probe, outer))


def _warm_seconds(probe: Callable[[int], Any], outer: int) -> float:
    if outer > 1:
        probe(outer)
    return clock(lambda: probe(outer), budget=0.1).seconds


def threaded(model: Any, outer: int) -> Any:
    """The fitted model, with the threads that `outer` workers leave to it."""
    if hasattr(model, "steps"):
        model = copy(model)
        model.steps = [*model.steps[:-1], (model.steps[-1][0], threaded(model[-1], outer))]
    elif hasattr(model, "n_estimators") and hasattr(model, "n_jobs"):
        model.set_params(n_jobs=THREADS // outer)
    return model


def permutation(model: Any, data: Workload) -> tuple[Callable[[], Any], int]:
    """scikit-learn's own function, ready to be timed, and the setting chosen for it."""

    def probe(outer: int) -> None:
        # The work of a few columns. Fewer repeats would overstate the cost of sending the model.
        sample = data.head(0, 20_000)
        task = delayed(_score_repeatedly)(threaded(model, outer), sample.but(X=None, y=None))
        Parallel(outer)([task] * min(2 * (1 + data.X.shape[1] // 40), 16))

    outer = best_outer(probe)
    options = {"scoring": data.scoring, "n_repeats": data.repeats, "random_state": 0}
    return (
        lambda: (
            inspection.permutation_importance(
                threaded(model, outer), data.X_test, data.y_test, n_jobs=outer, **options
            ).importances
        ),
        outer,
    )


def _score_repeatedly(model: Any, data: Workload) -> None:
    for _ in range(min(data.repeats, 10)):
        get_scorer(data.scoring)(model, data.X_test, data.y_test)


def refitting(
    loop: Callable[..., Any], data: Workload, cv: Any, **options: Any
) -> tuple[Callable[[], Any], int]:
    """One of the loops below, ready to be timed, and the setting chosen for it on a few trees."""
    folds = list(cv.split(data.X, data.y))

    def run(outer: int, trees: int, splits: Any) -> Any:
        forest = data.estimator(ensemble, n_estimators=trees, n_jobs=THREADS // outer, **options)
        return loop(forest, data, splits, outer)

    outer = best_outer(lambda outer: run(outer, min(data.trees, 6), folds[:2]))
    return lambda: run(outer, data.trees, folds), outer


def mda(forest: Any, data: Workload, folds: Any, outer: int) -> Any:
    tasks = (delayed(_mda_fold)(clone(forest), data, *fold) for fold in folds)
    return np.mean(Parallel(outer)(tasks), axis=0)


def _mda_fold(forest: Any, data: Workload, train: Any, test: Any) -> Any:
    X = np.asarray(data.X)
    forest.fit(X[train], data.y[train])
    base = get_scorer(data.scoring)(forest, X[test], data.y[test])
    drop = inspection.permutation_importance(
        forest, X[test], data.y[test], scoring=data.scoring, n_repeats=1, random_state=0
    ).importances_mean
    return drop / (drop - base)


def single_feature(forest: Any, data: Workload, folds: Any, outer: int) -> Any:
    columns = np.asarray(data.X).T
    return np.array([_cv_score(forest, x[:, None], data, folds, outer) for x in columns])


def drop_column(forest: Any, data: Workload, folds: Any, outer: int) -> Any:
    X = np.asarray(data.X)
    without = (np.delete(X, column, axis=1) for column in range(X.shape[1]))
    scores = [_cv_score(forest, rest, data, folds, outer) for rest in without]
    return _cv_score(forest, X, data, folds, outer) - np.array(scores)


def _cv_score(forest: Any, X: Any, data: Workload, folds: Any, outer: int) -> Any:
    return cross_val_score(forest, X, data.y, cv=folds, scoring=data.scoring, n_jobs=outer).mean()


def oob_impurity(forest: Any, data: Workload) -> Any:
    """Over out-of-bag rows, each split's change in prediction times the centred target."""
    target = np.eye(data.y.max() + 1)[data.y] if data.is_classification else data.y[:, None]
    total = np.zeros(data.X.shape[1])
    for model, bag in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        out, tree = np.bincount(bag, minlength=len(target)) == 0, model.tree_
        sums = model.decision_path(data.X[out]).T @ (target[out] - target[out].mean(axis=0))
        value, splits = tree.value[:, 0], np.flatnonzero(tree.feature >= 0)
        for children in (tree.children_left[splits], tree.children_right[splits]):
            credit = ((value[children] - value[splits]) * sums[children]).sum(axis=1)
            total += np.bincount(tree.feature[splits], credit, len(total)) / out.sum()
    return total / data.trees


def outputs(model: Any, X: Any) -> Any:
    """Rows by outputs, for an array with more axes before those."""
    rows = X.reshape(-1, X.shape[-1])
    found = getattr(model, "predict_proba", model.predict)(rows)
    return found.reshape(*X.shape[:-1], -1)


def effects(model: Any, X: Any, n_points: int) -> Any:
    """Partial dependence, with one call to the model for each curve."""
    X, curves = np.asarray(X), []
    for column, values in enumerate(X.T):
        grid = np.unique(values[~np.isnan(values)])
        if len(grid) > n_points:
            grid = np.linspace(*np.nanquantile(values, [0.05, 0.95]), n_points)
        rows = np.tile(X, (len(grid), 1, 1))
        rows[:, :, column] = grid[:, None]
        curves.append(outputs(model, rows).mean(axis=1))
    return curves


def _shuffled(X: Any, donors: Any, groups: Any) -> Any:
    tables = np.tile(X, (len(groups), 1, 1))
    for table, group in zip(tables, groups, strict=True):
        table[:, group] = donors[:, group]
    return tables


def interactions(model: Any, X: Any, n_repeats: int) -> Any:
    """Squared second differences of all pairs, with three calls to the model for each shuffle."""
    X, rng = np.asarray(X), np.random.default_rng(0)
    pairs, found = np.array(list(combinations(range(X.shape[1]), 2))), []
    plain = outputs(model, X)
    for _ in range(n_repeats):
        donors = rng.permutation(X)
        alone = outputs(model, _shuffled(X, donors, range(X.shape[1])))
        both = outputs(model, _shuffled(X, donors, pairs))
        found.append(np.square(plain - alone[pairs].sum(axis=1) + both).mean(axis=(1, 2)) / 4)
    return np.mean(found, axis=0)


def segments(model: Any, data: Workload, by: Any) -> Any:
    """The rise in each segment's loss, with one call to the model for each shuffle."""
    X, y, rng = np.asarray(data.X_test), data.y_test, np.random.default_rng(0)
    shares = np.eye(by.max() + 1)[by] / np.bincount(by)

    def losses(tables: Any) -> Any:
        found = outputs(model, tables)
        if data.is_classification:
            return -np.log(found[..., np.arange(len(y)), y].clip(1e-15)) @ shares
        return np.square(found[..., 0] - y) @ shares

    tables = (_shuffled(X, rng.permutation(X), range(X.shape[1])) for _ in range(data.repeats))
    return np.mean([losses(each) for each in tables], axis=0) - losses(X)


def associations(frame: Any) -> Any:
    """Spearman among numbers, Cramér's V among categories, and the correlation ratio between."""
    is_number = frame.columns.isin(frame.select_dtypes("number").columns)
    ranks = frame.loc[:, is_number].rank()
    ranks = ((ranks - ranks.mean()) / ranks.std(ddof=0)).fillna(0).to_numpy()
    codes = {
        at: frame.iloc[:, at].factorize(use_na_sentinel=False)[0]
        for at in np.flatnonzero(~is_number)
    }
    found = np.eye(frame.shape[1])
    found[np.ix_(is_number, is_number)] = np.abs(ranks.T @ ranks) / len(frame)
    for at, levels in codes.items():
        sums = np.array([np.bincount(levels, column) for column in ranks.T])
        between = (sums**2 / np.bincount(levels)).sum(axis=1) / len(frame)
        found[at, is_number] = found[is_number, at] = np.sqrt(between)
    for a, b in combinations(codes, 2):
        shape = codes[a].max() + 1, codes[b].max() + 1
        table = np.bincount(codes[a] * shape[1] + codes[b], minlength=np.prod(shape))
        found[a, b] = found[b, a] = stats.contingency.association(table.reshape(shape))
    return found


def purged_folds(start: Any, end: Any, n_splits: int) -> Any:
    for fold in np.array_split(np.argsort(start, kind="stable"), n_splits):
        yield np.flatnonzero((end < start[fold].min()) | (start > end[fold].max())), np.sort(fold)
