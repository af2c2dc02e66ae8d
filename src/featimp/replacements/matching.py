"""Strata for a conditional shuffle: rows for which the other features predict about the same."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations

import numpy as np
from scipy import linalg, sparse
from scipy.special import ndtri

from featimp import _core
from featimp.arrays import Array, Floats, Indices
from featimp.inputs.encoding import Encoding
from featimp.inputs.features import Group
from featimp.inputs.table import Table, as_table
from featimp.replacements.stepwise import Stepwise, blend, standard
from featimp.runtime.threads import default_threads, map_tasks, slices, thread_count
from featimp.trees.estimators import RandomForestRegressor

STRATUM_ROWS = 3
MAX_LEVELS = 16
MAX_PREDICTORS, MAX_MULTIPLIED = 10, 5
MAX_RIDGE_TERMS = 2_500
MAX_POOL_CELLS = 1 << 27
MAX_FIT_ROWS = 10_000
THREADED_ROWS = 4_000


class Matcher:
    """A feature is predicted in stages, each kept only where it helps: a ridge on all the other
    columns; curves and products of the few that tell most about it; and a forest on those."""

    def __init__(self, table: Table, within: Indices | None) -> None:
        self._encoding, matrix = Encoding.learn(as_table(table), parses_text=False)
        self._matrix = matrix.tocsc() if sparse.issparse(matrix) else matrix
        self._n_rows, n_columns = matrix.shape
        self._within = np.zeros(self._n_rows, np.int64) if within is None else within
        self._scores = ndtri((np.arange(2 * self._n_rows + 1) / 2 - 0.5).clip(0.5) / self._n_rows)
        self._order = np.random.default_rng(0).permutation(self._n_rows)  # which breaks ties
        fullness = np.diff(self._matrix.indptr) if sparse.issparse(matrix) else np.ones(n_columns)
        pool = np.argsort(-fullness, kind="stable")[: MAX_POOL_CELLS // self._n_rows]
        self._pooled: dict[int, Array] = {}
        described = [self._describe(column) for column in pool.tolist()]
        self._owners = pool.repeat([len(terms) for terms in described])
        self._terms = np.concatenate(described)  # terms by rows
        ends = np.cumsum([len(terms) for terms in described])[:-1]
        self._pooled = dict(zip(pool.tolist(), np.split(self._terms, ends), strict=True))
        self._curves = lru_cache(MAX_POOL_CELLS // (64 * self._n_rows))(self._make_curves)
        self._ridge = None
        if 1 < len(self._terms) <= min(MAX_RIDGE_TERMS, self._n_rows // 2):
            gram = (self._terms @ self._terms.T).astype(np.float64)
            inverse = linalg.inv(gram + len(gram) * np.eye(len(gram)), check_finite=False)
            solved = inverse.astype(np.float32) @ self._terms
            self._ridge = inverse, solved, np.einsum("ij,ij->j", solved, self._terms)

    def each(self, groups: Sequence[Group]) -> Iterator[Indices | None]:
        """Each group's strata, or None where the other columns say nothing about it."""
        some = self._terms[:, self._order[:MAX_FIT_ROWS]]
        shapes = [some, standard(np.abs(some))]  # the second shows a link of sizes alone
        for part in slices(len(groups), 64):
            targets = [np.concatenate([self._describe(c) for c in group]) for group in groups[part]]
            own = np.concatenate(targets)[:, self._order[:MAX_FIT_ROWS]]
            pairs = [one @ other.T for one in (own, standard(np.abs(own))) for other in shapes]
            evidence = np.square(pairs).max(axis=0) / own.shape[1]
            by_group = np.split(evidence, np.cumsum([len(each) for each in targets])[:-1])
            tasks = list(zip(groups[part], targets, by_group, strict=True))
            for few in slices(len(tasks), 64 if self._n_rows <= MAX_FIT_ROWS else 1):
                # On few rows the steps are so short that threads would only wait for the GIL.
                with default_threads(thread_count(None if self._n_rows >= THREADED_ROWS else 1)):
                    found = map_tasks(self._match, tasks[few], thread_count(None))
                yield from found

    def _match(self, task: tuple[Group, Array, Array]) -> Indices | None:
        fit = self._predict(task[0], task[1], task[2].max(axis=0, initial=0))
        return fit and self._strata(*fit)

    def _predict(self, group: Group, target: Array, evidence: Array) -> tuple[Floats, float] | None:
        """The prediction and its typical error. `evidence` is each term's squared z for a link."""
        own = np.concatenate([np.flatnonzero(self._owners == column) for column in group])
        partial, guesses = np.zeros_like(evidence), []
        if self._ridge is not None and 0 < len(own) == len(target):
            inverse, solved, leverage = self._ridge
            partial = (inverse[own] ** 2 / inverse.diagonal()[own, None]).max(axis=0)
            partial *= self._n_rows / inverse.diagonal()
            residuals = np.linalg.solve(inverse[np.ix_(own, own)], solved[own])
            # Each row's prediction by a ridge that saw neither these columns nor that row.
            kept = 1 - leverage + np.einsum("ij,ij->j", residuals, solved[own])
            guesses.append(target - residuals / np.maximum(kept, 0.1))
        if not (columns := self._telling(own, partial, evidence)):
            return None
        curves = [self._curves(column) for column in columns]
        products = [one[:1] * other[:1] for one, other in combinations(curves[:MAX_MULTIPLIED], 2)]
        levelled = [c for c in columns if len(self._encoding.levels.get(c, ())) > MAX_LEVELS]
        guesses += [self._level_means(column, target) for column in levelled]
        fit = Stepwise(np.concatenate([*curves, *products]))
        index = predicted = fit(target, guesses)
        if len(target) > 1:
            # Levels often rise and fall along one index. Each further axis loosens the match on
            # that one, so the terms get only what its curves leave.
            loadings = np.linalg.eigh(predicted @ predicted.T)[1][:, -1:].T
            index = standard(fit(loadings @ target, [loadings @ each for each in guesses]))
            predicted = Stepwise(np.concatenate([index, _bends(index)]))(target)
            predicted += fit(target - predicted, [each - predicted for each in guesses])
        elif len(group) == 1:
            # A sum of skewed columns is simple in its own amounts, and a product in normal scores.
            amounts = self._curves(int(group[0]))[:1]
            if np.square(other := fit(amounts, guesses)).sum() > np.square(predicted).sum():
                index, predicted, target = other, other, amounts
        inputs = np.column_stack([*map(self._values, columns[:MAX_MULTIPLIED]), index[0]])
        predicted = predicted + self._by_forest(inputs, target - predicted)
        error = float(np.sqrt(np.square(target - predicted).mean(axis=1).max()))
        return (predicted, error) if predicted.any() else None

    def _telling(self, own: Indices, *strengths: Array) -> list[int]:
        """The other columns with the strongest terms, by each measure in turn."""
        least = 2 * np.log(len(self._owners) + 1) + 12
        ranked = np.argsort(np.negative(strengths))[:, : 4 * MAX_PREDICTORS]
        is_telling = (np.take_along_axis(np.array(strengths), ranked, 1) > least) & ~np.isin(
            ranked, own
        )
        return list(dict.fromkeys(self._owners[ranked.T[is_telling.T]].tolist()))[:MAX_PREDICTORS]

    def _by_forest(self, inputs: Floats, residuals: Floats) -> Floats:
        """Each half of the rows as a forest on the other half predicts it, as far as that helps."""
        found, halves = np.zeros(residuals.shape), np.array_split(self._order, 2)
        forest = RandomForestRegressor(10, min_samples_leaf=10, max_features=0.5, random_state=0)
        for train, test in (halves, halves[::-1]):
            train = train[:MAX_FIT_ROWS]
            forest.fit(inputs[train], residuals.T[train])
            found[:, test] = forest.predict(inputs[test]).T
            if (agreement := (found * residuals).sum(axis=0)).sum() <= np.linalg.norm(agreement):
                return np.zeros_like(found)  # within a standard error of no help
        return blend([found], residuals)

    def _level_means(self, column: int, target: Array) -> Array:
        """For a column of many levels, the target's mean over each row's others of its level."""
        codes = np.fmax(self._values(column), -1).astype(np.int64) + 1
        sums = np.array([np.bincount(codes, each)[codes] - each for each in target])
        return np.asarray(sums / np.maximum(np.bincount(codes)[codes] - 1, 1))

    def _strata(self, points: Floats, error: float) -> Indices:
        """Halve each cell along its widest axis until one more cut leaves the strata. No stratum
        spans a gap wider than the error, so a column that the others fix isn't moved at all."""
        rows, points = self._order, points[:, self._order]
        cells = np.unique(self._within[rows], return_inverse=True)[1]
        while True:
            sizes = np.bincount(cells)
            means = [np.bincount(cells, axis) / sizes for axis in points]
            spreads = [
                np.bincount(cells, a**2) / sizes - m**2 for a, m in zip(points, means, strict=True)
            ]
            along = points[np.argmax(spreads, axis=0)[cells], np.arange(len(cells))]
            order = np.lexsort((along, cells))
            rows, points, cells = rows[order], points[:, order], cells[order]
            is_gap = (np.diff(along[order]) > max(error, 1e-5)) & (np.diff(cells) == 0)
            cells[1:] += is_gap.cumsum()
            if is_gap.any() and len(points) > 1:
                continue
            sizes = np.bincount(cells)
            is_last = len(points) == 1 or sizes.max() < 4 * STRATUM_ROWS
            counts = np.clip(sizes // STRATUM_ROWS, 1, None if is_last else 2)
            places = np.arange(len(cells)) - (sizes.cumsum() - sizes)[cells]
            cells = (counts.cumsum() - counts)[cells] + places * counts[cells] // sizes[cells]
            if is_last:
                strata = np.empty(len(cells), np.int64)
                strata[rows] = cells
                return strata

    def _values(self, column: int) -> Floats:
        values = self._matrix[:, column : column + 1]
        return np.asarray(values.toarray() if sparse.issparse(values) else values, float)[:, 0]

    def _describe(self, column: int) -> Array:
        """A column as standard terms: normal scores or its common levels, and whether it is NaN."""
        if column in self._pooled:
            return self._pooled[column]
        values, ranks = self._values(column), np.empty((self._n_rows, 1))
        is_missing = np.isnan(values)
        if self._encoding.kinds[column] == "categories":
            common = np.argsort(-np.bincount(values[~is_missing].astype(np.int64)), kind="stable")
            terms = values == common[:MAX_LEVELS, None]
            if len(common) > MAX_LEVELS:  # the others get places at random, to tell them apart
                places = np.random.default_rng(0).normal(size=(2, len(common)))
                terms = np.vstack([terms, places[:, np.nan_to_num(values).astype(np.int64)]])
        else:
            _core.average_ranks(values[:, None], ranks)
            ranks *= 2 * self._n_rows / max(1, np.count_nonzero(~is_missing))
            terms = self._scores[np.where(is_missing, self._n_rows, ranks.T).astype(np.int64)]
        terms = np.vstack([terms, is_missing])
        return standard(terms[np.ptp(terms.astype(np.float32), axis=1) > 0])

    def _make_curves(self, column: int) -> Array:
        """Its terms, and for numbers a spline and the amounts themselves."""
        terms, values = self._describe(column), self._values(column)
        if self._encoding.kinds[column] == "categories":
            return np.asarray(terms)
        ends = np.nan_to_num(np.nanquantile(values[self._order[:2000]], [0.001, 0.999]))
        amounts = (values.clip(*ends) / 2 - ends[0] / 2) / (ends[1] / 2 - ends[0] / 2 or 1)
        amounts = standard(np.nan_to_num(amounts)[None])
        return np.asarray(np.concatenate([amounts, terms, amounts**2, _bends(terms[:1])]))


def _bends(standard: Array) -> Array:
    return np.asarray(np.maximum(standard - np.linspace(-1.4, 1.4, 5, dtype="f4")[:, None], 0))
