"""How often intervals and tests are right: `python -m bench.cover [parts] [--runs N] [--seed N]`.

The truth is the drop in scikit-learn's own metric on a very large sample, with the column replaced
by an independent draw. Each rate is in percent of the runs.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.metrics import check_scoring, make_scorer

import featimp
from bench import selection, shares
from bench.rows import CASES, NOISE, SIGNAL, Case, Sample, draw
from featimp.arrays import Floats

SCORERS: dict[str, dict[str, Any]] = {
    "numbers": {"r2": "r2", "squared error": "neg_mean_squared_error"},
    "classes": {"Brier": "neg_brier_score", "accuracy": "accuracy", "AUC": "roc_auc"},
    "counts": {
        "percentage error": "neg_mean_absolute_percentage_error",
        "Poisson deviance": "neg_mean_poisson_deviance",
    },
}
BOTH = {"features": [SIGNAL, NOISE], "n_jobs": 1}
Rates = dict[str, Floats]


def profit(y: Floats, predicted: Floats, sample_weight: Any = None) -> float:
    return float(np.average(predicted * (2.5 * y - 1), weights=sample_weight))


def forest(case: Case, task: str, n_trees: int, seed: int = 0) -> Any:
    kind = featimp.RandomForestClassifier if task == "classes" else featimp.RandomForestRegressor
    leaf = case.min_samples_leaf
    return kind(n_trees, min_samples_leaf=leaf, max_features=2, random_state=seed, n_jobs=1)


def true_drops(
    model: Any, scorers: Any, sample: Sample, rng: np.random.Generator, block: int = 0
) -> Floats:
    """With a `block`, values come from that many consecutive rows, as in a fold."""
    replaced = sample.X.copy()
    replaced[:, SIGNAL] = rng.normal(size=len(replaced))
    if block:
        order = np.lexsort((replaced[:, SIGNAL], np.arange(len(replaced)) // block))
        replaced[:, SIGNAL] = sample.X[order, SIGNAL]
    score, weights = check_scoring(model, scorers), {"sample_weight": sample.weights}
    own, other = (score(model, X, sample.y, **weights) for X in (sample.X, replaced))
    return np.array([own[name] - other[name] for name in scorers])


def independent(case: Case) -> Case:
    return Case(**vars(case) | {"persistence": 0, "overlap": 1, "n_assets": 1, "visits": 1})


def count(truths: Any, n_runs: int, run: Callable[[int], Any]) -> Rates:
    """By scorer: cover of the signal, cover of the noise, false positives, and the signal found,
    all at 0.05; the signal found at 0.001; and runs with no interval. `run` may set `truths`."""
    hits: dict[str, Any] = {}
    for seed in range(n_runs):
        results = run(seed)
        for truth, (name, result) in zip(truths, results.items(), strict=True):
            found = [0, 0, 0, 0, 0, 1]
            if not isinstance(result.uncertainty, str):
                (low, high), p = result.confidence_interval(), result.p_values(adjust=None)
                holds = low[0] <= truth <= high[0], low[1] <= 0 <= high[1]
                found = [*holds, p[1] <= 0.05, p[0] <= 0.05, p[0] <= 0.001, 0]
            hits[name] = hits.get(name, 0) + np.array(found, int)
    return {name: 100 * each / n_runs for name, each in hits.items()}


def held_out(
    case: Case,
    task: str,
    n_runs: int,
    n_truth: int,
    stream: int = 0,
    stratum: int = 0,
    scorers: Any = None,
) -> Rates:
    """One fitted forest on many test sets. With a `stratum`, shuffles are within random strata of
    that many rows, in which a row sometimes draws its own value."""
    rng, scorers = np.random.default_rng(stream), scorers or SCORERS[task]
    training = draw(case, task, max(1000, case.n_rows), rng)
    model = forest(case, task, 50).fit(training.X, training.y)
    truths = true_drops(model, scorers, draw(independent(case), task, n_truth, rng), rng)

    def run(seed: int) -> Any:
        test = draw(case, task, case.n_rows, rng)
        return featimp.permutation_importance(
            model,
            test.X,
            test.y,
            scoring=scorers,
            sample_weight=test.weights,
            clusters=test.clusters,
            within=rng.permutation(case.n_rows) // stratum if stratum else None,
            intervals="profit" in scorers,
            random_state=seed,
            **BOTH,
        )

    return count(truths * (1 - 1 / stratum if stratum else 1), n_runs, run)


def rank_ic(case: Case, task: str, n_runs: int, n_truth: int, stream: int = 0) -> Rates:
    rng = np.random.default_rng(stream)
    training, large = draw(case, task, case.n_rows, rng), draw(case, task, n_truth, rng)
    model = forest(case, task, 50).fit(training.X, training.y)
    replaced, score = large.X.copy(), featimp.rank_ic(large.dates)
    replaced[:, SIGNAL] = rng.normal(size=n_truth)
    truth = score(model, large.X, large.y) - score(model, replaced, large.y)

    def run(seed: int) -> Any:
        test = draw(case, task, case.n_rows, rng)
        scoring = {"rank IC": featimp.rank_ic(test.dates)}
        options = {"scoring": scoring, "random_state": seed, **BOTH}
        return featimp.permutation_importance(model, test.X, test.y, **options)

    return count(np.array([truth]), n_runs, run)


def folds(
    case: Case, task: str, n_runs: int, n_truth: int, stream: int = 0, refits: bool = False
) -> Rates:
    """Five-fold MDA, or with `refits` drop-column importance. The truth is the mean over forests
    that are fitted on as many rows as a fold's is, with the same seed: in a small forest the seed
    decides how many roots may split on the signal, and so changes its true drop."""
    rng, scorers, model = np.random.default_rng(stream), SCORERS[task], forest(case, task, 20)

    def truth() -> Floats:
        training = draw(case, task, case.n_rows * 4 // 5, rng)
        fitted = forest(case, task, 20).fit(training.X, training.y, training.weights)
        if not refits:
            tests = (draw(case, task, case.n_rows // 5, rng) for _ in range(8))
            return np.nanmean(
                [true_drops(fitted, scorers, t, rng, len(t.y)) for t in tests], axis=0
            )
        large = draw(independent(case), task, n_truth // 200, rng)
        score, weights = check_scoring(fitted, scorers), {"sample_weight": large.weights}
        without = forest(case, task, 20).fit(training.X[:, 1:], training.y, training.weights)
        own = score(fitted, large.X, large.y, **weights)
        other = score(without, large.X[:, 1:], large.y, **weights)
        return np.array([own[name] - other[name] for name in scorers])

    def run(seed: int) -> Any:
        sample = draw(case, task, case.n_rows, rng)
        groups = sample.clusters if np.ndim(sample.clusters) < 2 else sample.dates
        options = {"groups": groups, "scoring": scorers, "sample_weight": sample.weights, **BOTH}
        if refits:
            return featimp.drop_column_importance(model, sample.X, sample.y, **options)
        options |= {"relative": False, "random_state": seed}
        return featimp.mean_decrease_accuracy(model, sample.X, sample.y, **options)

    return count(np.nanmean([truth() for _ in range(200)], axis=0), n_runs, run)


def out_of_bag(case: Case, task: str, n_runs: int, n_truth: int, stream: int = 0) -> Rates:
    """The truth is each forest's own."""
    rng, scorers = np.random.default_rng(stream), SCORERS[task]
    truths, large = np.zeros(len(scorers)), draw(independent(case), task, n_truth // 40, rng)

    def run(seed: int) -> Any:
        sample = draw(case, task, case.n_rows, rng)
        model = forest(case, task, 60, seed)
        model.fit(sample.X, sample.y, sample.weights, groups=sample.clusters)
        options = {"scoring": scorers, "sample_weight": sample.weights, "random_state": seed}
        results = featimp.oob_permutation_importance(model, sample.X, sample.y, **options, **BOTH)
        if not isinstance(next(iter(results.values())).uncertainty, str):
            truths[:] = true_drops(model, scorers, large, rng)
        return results

    return count(truths, n_runs, run)


def cells(part: str) -> Iterator[tuple[str, Any, Case, str, dict[str, Any]]]:
    few = ["overfitted", "serial-0.9", "subjects", "panel-said"]
    if part == "weak":
        weak = Case(n_rows=1000, slope=0.25)
        yield "weak", folds, weak, "numbers", {}
        yield "weak, full trees", folds, replace(weak, min_samples_leaf=1), "numbers", {}
    for name, case in CASES.items():
        for task in ("numbers", "classes"):
            if part in ("held-out", "folds"):
                yield name, held_out if part == "held-out" else folds, case, task, {}
            elif part == "out-of-bag" and name not in ("panel-said", "serial-0.98", "rare"):
                yield name, out_of_bag, case, task, {}
        if part == "within" and name in few:
            for size in (2, 50):
                yield f"{name}, strata of {size}", held_out, case, "numbers", {"stratum": size}
        if part == "drop-column" and name in few:
            yield name, folds, case, "numbers", {"refits": True}
        if part == "scorers" and name in few:
            yield name, held_out, case, "counts", {}
            yield name, held_out, case, "classes", {"scorers": {"profit": make_scorer(profit)}}
    if part == "scorers":
        yield "panel", rank_ic, CASES["panel"], "numbers", {}
        yield "panel, independent dates", rank_ic, Case(n_rows=3000, n_assets=30), "numbers", {}


PARTS = ["held-out", "within", "scorers", "folds", "weak", "drop-column", "out-of-bag"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    every = [*PARTS, *selection.PARTS, *shares.PARTS]
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(every)}; all by default")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="of the tables for intervals")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(every):
        parser.error(f"unknown parts {sorted(unknown)}")
    for part in options.parts or every:
        if part not in PARTS:
            (selection if part in selection.PARTS else shares).report(part, options.runs)
            continue
        print(f"{part:48} cover   noise   false   found  at .001   none")
        jobs = list(cells(part))
        calls = (
            delayed(run)(case, task, options.runs, 10**6, options.seed, **more)
            for _, run, case, task, more in jobs
        )
        for job, rates in zip(jobs, Parallel(-1, return_as="generator")(calls), strict=True):
            for scorer, row in rates.items():
                print(f"{job[0]:28}{scorer:18}", *(f"{rate:7.1f}" for rate in row), flush=True)


if __name__ == "__main__":
    main()
