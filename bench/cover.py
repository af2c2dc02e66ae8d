"""How often 95% intervals hold the truth: `python -m bench.cover [cases] [--runs N] [--folds]`.

Each case fits a forest once, then draws many test sets. The truth is the drop in scikit-learn's
own metric on a very large sample, with the column replaced by an independent draw.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import norm
from sklearn.metrics import check_scoring

import featimp
from featimp.arrays import Floats

SIGNAL, NOISE = 0, 4
SLOPES = [0.5, 0.5, 0.5, 0]  # of the columns after the signal
SCORERS = {
    False: ["neg_mean_squared_error", "r2"],
    True: ["neg_brier_score", "neg_log_loss", "accuracy", "roc_auc"],
}


@dataclass(frozen=True)
class Case:
    n_rows: int = 500
    slope: float = 1.0
    min_samples_leaf: int = 5
    event_rate: float = 0.5
    weight_spread: float = 0.0
    cluster_size: int = 1


CASES = {
    "overfitted": Case(slope=0.5, min_samples_leaf=1),
    "dominant": Case(slope=4),
    "rare": Case(n_rows=2000, event_rate=0.03),
    "weights": Case(weight_spread=0.75),
    "clusters": Case(n_rows=1000, cluster_size=10),
}


@dataclass(frozen=True)
class Sample:
    X: Floats
    y: Floats
    weights: Floats | None
    clusters: Any


@dataclass(frozen=True)
class Rates:
    """Shares of the runs. The noise column's true importance is exactly 0."""

    signal_cover: float
    noise_cover: float
    false_positives: float


def draw(case: Case, is_classes: bool, n_rows: int, rng: np.random.Generator) -> Sample:
    clusters = np.arange(n_rows) // case.cluster_size
    # Half of the variance of every column, and of the error, belongs to the cluster.
    own, shared = rng.normal(size=(2, n_rows, len(SLOPES) + 2))
    values = (own + shared[clusters]) / np.sqrt(2)
    slopes = np.array([case.slope, *SLOPES, 1])
    X, y = values[:, :-1], values @ slopes
    if is_classes or case.event_rate != 0.5:
        y = (y > norm.isf(case.event_rate) * np.linalg.norm(slopes)) * 1.0
    # Log-normal weights that depend on the signal, so that they change the truth.
    weights = np.exp(case.weight_spread * (0.6 * X[:, SIGNAL] + 0.8 * rng.normal(size=n_rows)))
    return Sample(
        X, y, weights if case.weight_spread else None, clusters if case.cluster_size > 1 else None
    )


def forest(case: Case, is_classes: bool, n_trees: int) -> Any:
    kind = featimp.RandomForestClassifier if is_classes else featimp.RandomForestRegressor
    return kind(
        n_trees, min_samples_leaf=case.min_samples_leaf, max_features=2, random_state=0, n_jobs=1
    )


def true_drops(model: Any, scorers: list[str], sample: Sample, rng: np.random.Generator) -> Floats:
    replaced = sample.X.copy()
    replaced[:, SIGNAL] = rng.normal(size=len(replaced))
    score = check_scoring(model, scorers)
    own, other = (
        score(model, X, sample.y, sample_weight=sample.weights) for X in (sample.X, replaced)
    )
    return np.array([own[name] - other[name] for name in scorers])


def count(
    scorers: list[str], truths: Floats, n_runs: int, run: Callable[[int], Any]
) -> dict[str, Rates]:
    hits = np.zeros((len(scorers), 3))
    for seed in range(n_runs):
        for row, truth, result in zip(hits, truths, run(seed).values(), strict=True):
            low, high = result.confidence_interval()
            p = result.p_values(adjust=None)
            row += low[0] <= truth <= high[0], low[1] <= 0 <= high[1], p[1] <= 0.05
    return {name: Rates(*row / n_runs) for name, row in zip(scorers, hits, strict=True)}


def over_rows(case: Case, is_classes: bool, n_runs: int, n_truth: int) -> dict[str, Rates]:
    """`permutation_importance` of one fitted forest, at the default repeats."""
    rng, scorers = np.random.default_rng(0), SCORERS[is_classes]
    training = draw(case, is_classes, case.n_rows, rng)
    model = forest(case, is_classes, 50).fit(training.X, training.y)
    truths = true_drops(model, scorers, draw(case, is_classes, n_truth, rng), rng)

    def run(seed: int) -> Any:
        test = draw(case, is_classes, case.n_rows, rng)
        return featimp.permutation_importance(
            model,
            test.X,
            test.y,
            scoring=scorers,
            sample_weight=test.weights,
            clusters=test.clusters,
            features=[SIGNAL, NOISE],
            random_state=seed,
            n_jobs=1,
        )

    return count(scorers, truths, n_runs, run)


def over_folds(case: Case, is_classes: bool, n_runs: int, n_truth: int) -> dict[str, Rates]:
    """Five-fold MDA. The truth is the mean over forests fitted on as many rows as a fold has."""
    rng, scorers, n_fits = np.random.default_rng(0), SCORERS[is_classes], 100
    model, truths = forest(case, is_classes, 20), np.zeros(len(scorers))
    for _ in range(n_fits):
        training = draw(case, is_classes, case.n_rows * 4 // 5, rng)
        model.fit(training.X, training.y, training.weights)
        large = draw(case, is_classes, n_truth // n_fits, rng)
        truths += true_drops(model, scorers, large, rng) / n_fits

    def run(seed: int) -> Any:
        sample = draw(case, is_classes, case.n_rows, rng)
        return featimp.mean_decrease_accuracy(
            model,
            sample.X,
            sample.y,
            groups=sample.clusters,
            scoring=scorers,
            relative=False,
            sample_weight=sample.weights,
            features=[SIGNAL, NOISE],
            random_state=seed,
            n_jobs=1,
        )

    return count(scorers, truths, n_runs, run)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; all by default")
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--folds", action="store_true", help="MDA's approximate intervals")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"unknown cases {sorted(unknown)}")
    simulate = over_folds if options.folds else over_rows
    print("Across folds (approximate)" if options.folds else "Over the sampling of rows")
    print(f"{'case':12}{'scorer':24}{'signal':>8}{'noise':>8}{'false positives':>17}")
    for name in options.cases or CASES:
        for is_classes in SCORERS:
            for scorer, rates in simulate(CASES[name], is_classes, options.runs, 10**6).items():
                print(
                    f"{name:12}{scorer:24}{rates.signal_cover:8.1%}{rates.noise_cover:8.1%}"
                    f"{rates.false_positives:17.1%}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
