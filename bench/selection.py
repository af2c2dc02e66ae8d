"""The parts of `bench.cover` that test conditional importance and Boruta."""

from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import signal
from scipy.stats import norm

import featimp

PROXIES = ["one", "blend", "square", "product", "factor", "skewed", "category"]
PARTS = ["conditional", "boruta"]


def draw_proxy(kind: str, n_rows: int, effect: float, rng: np.random.Generator) -> tuple[Any, Any]:
    """The first column correlates 0.9 with a function of the others, which drives y."""
    X = rng.normal(size=(n_rows, 8))
    if kind == "factor":
        X = 0.8**0.5 * rng.normal(size=(n_rows, 1)) + 0.2**0.5 * X
    elif kind == "skewed":
        X[:, 1:] = (np.exp(X[:, 1:]) - 1.65) / 2.16
    forms = {"one": X[:, 1], "square": (X[:, 1] ** 2 - 1) / 2**0.5, "product": X[:, 1] * X[:, 2]}
    driver = forms.get(kind, X[:, 1:5].sum(axis=1) / (3 if kind == "factor" else 2)).copy()
    if kind != "factor":
        X[:, 0] = 0.9 * driver + 0.436 * X[:, 0]
    y = driver + effect * X[:, 0] + rng.normal(size=n_rows)
    if kind == "category":
        levels = np.array(list("cadbe"))[(5 * norm.cdf(X[:, 0])).astype(int).clip(0, 4)]
        return pd.DataFrame(X).rename(columns=str).assign(**{"0": levels}), y
    return X, y


def conditional(kind: str, n_rows: int, effect: float, n_runs: int) -> float:
    """How often the first column is called needed."""
    found = 0
    for seed in range(n_runs):
        rng = np.random.default_rng(seed)
        model = featimp.RandomForestRegressor(30, max_features=3, min_samples_leaf=5, n_jobs=1)
        model.set_params(random_state=seed).fit(*draw_proxy(kind, 500, effect, rng))
        options = {"conditional": True, "random_state": seed, "n_jobs": 1}
        test = draw_proxy(kind, n_rows, effect, rng)
        options["features"] = ["0"] if kind == "category" else [0]
        found += featimp.permutation_importance(model, *test, **options).p_values(None)[0] <= 0.05
    return 100 * found / n_runs


def boruta(persistence: float, n_rows: int, n_runs: int) -> tuple[float, float]:
    """Friedman's five features beside ten of noise: any noise confirmed, and all five."""
    found = np.zeros(2)
    for seed in range(n_runs):
        rng = np.random.default_rng(seed)
        shocks = rng.normal(size=(n_rows + 300, 16))
        series = signal.lfilter([(1 - persistence**2) ** 0.5], [1, -persistence], shocks, 0)[300:]
        X = norm.cdf(series[:, 1:])
        y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2
        y += 10 * X[:, 3] + 5 * X[:, 4] + series[:, 0]
        support = featimp.BorutaSelector(random_state=seed, n_jobs=1).fit(X, y).support_
        found += support[5:].any(), support[:5].all()
    return 100 * found[0] / n_runs, 100 * found[1] / n_runs


def report(part: str, n_runs: int) -> None:
    jobs: list[tuple[Any, ...]]
    if part == "conditional":
        print("conditional: (proxy, test rows, real effect), called needed")
        jobs = [(kind, *rest) for kind in PROXIES for rest in ((500, 0), (5000, 0), (500, 0.5))]
    else:
        print("Boruta: (persistence, rows), any noise confirmed, all five confirmed")
        jobs = [(0, 500), (0.9, 2000), (0.98, 500)]
    calls = (delayed(globals()[part])(*job, n_runs) for job in jobs)
    for job, rates in zip(jobs, Parallel(-1, return_as="generator")(calls), strict=True):
        print(job, np.round(rates, 1), flush=True)
