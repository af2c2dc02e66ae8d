"""The parts of `bench.cover` that test SAGE's intervals and the test between segments."""

from dataclasses import replace

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import LinearRegression

import featimp
from bench.rows import CASES, NOISE, SIGNAL, draw

PARTS = ["sage", "segments"]
SLOPES = np.array([1.0, 0.5, -0.5, 0.2, 0.0])


def sage(n_rows: int, scoring: str, n_runs: int) -> np.ndarray:
    """A linear model of correlated columns, whose shares of the squared error are known."""
    rng, mixing = np.random.default_rng(0), np.eye(5) + 0.4 * np.eye(5, k=1)
    model = LinearRegression().fit(np.eye(6, 5), np.append(SLOPES, 0))
    truth = SLOPES * (mixing.T @ mixing @ SLOPES)
    truth, hits = truth / (1 + truth.sum() * (scoring == "r2")), np.zeros(5)
    for seed in range(n_runs):
        X = rng.normal(size=(n_rows, 5)) @ mixing
        y = X @ SLOPES + rng.normal(size=n_rows)
        found = featimp.sage_importance(model, X, y, scoring=scoring, random_state=seed, n_jobs=1)
        low, high = found.confidence_interval()
        hits += (low <= truth) & (truth <= high)
    return 100 * hits[:4] / n_runs


def segments(name: str, n_segments: int, task: str, n_runs: int) -> np.ndarray:
    """Runs of rows as segments, of unequal sizes. For power, the signal is absent in the last."""
    rng, case, hits = np.random.default_rng(0), replace(CASES[name], n_rows=3000), np.zeros(3)
    kind = featimp.RandomForestClassifier if task == "classes" else featimp.RandomForestRegressor
    training = draw(case, task, 1000, rng)
    model = kind(20, min_samples_leaf=5, max_features=2, random_state=0, n_jobs=1).fit(
        training.X, training.y
    )
    by = (np.linspace(0, 1, case.n_rows, endpoint=False) ** 1.5 * n_segments).astype(int)
    options = {"features": [SIGNAL, NOISE], "n_jobs": 1}
    for seed in range(n_runs):
        test, p_values = draw(case, task, case.n_rows, rng), []
        changed = test.X.copy()
        changed[by == by[-1], SIGNAL] = rng.normal(size=np.sum(by == by[-1]))
        for X in (test.X, changed):
            parts = featimp.segment_importance(model, X, test.y, by, random_state=seed, **options)
            p_values.extend(parts.p_values(None))
        hits += np.less(p_values[:3], 0.05)
    return 100 * hits / n_runs


def report(part: str, n_runs: int) -> None:
    jobs: list[tuple[object, ...]]
    if part == "sage":
        print("SAGE: (rows, scorer), cover of each feature")
        jobs = [(n, scoring) for n in (200, 1000) for scoring in ("neg_mean_squared_error", "r2")]
    else:
        print("segments: (rows, count, task), rejected: signal, noise, a real difference")
        jobs = [
            ("overfitted", count, task) for count in (2, 5, 20) for task in ("numbers", "classes")
        ]
        jobs += [(name, 3, "numbers") for name in ("serial-0.9", "subjects")]
    calls = (delayed(globals()[part])(*job, n_runs) for job in jobs)
    for job, rates in zip(jobs, Parallel(-1, return_as="generator")(calls), strict=True):
        print(job, np.round(rates, 1), flush=True)
