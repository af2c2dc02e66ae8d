"""Simulated tables whose rows are independent, in time order, a panel, or repeated subjects."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import signal
from scipy.stats import norm

from featimp.arrays import Floats

SIGNAL, NOISE = 0, 4
SLOPES = [0.5, 0.5, 0.5, 0]  # of the columns after the signal


@dataclass(frozen=True)
class Case:
    n_rows: int = 500
    slope: float = 0.5
    min_samples_leaf: int = 5
    event_rate: float = 0.5
    weight_spread: float = 0.0
    persistence: float = 0.0  # of the columns from one step to the next
    overlap: int = 1  # the error is a sum over this many steps
    n_assets: int = 1  # rows at each step
    visits: int = 1  # consecutive rows of one subject
    says_clusters: bool = False


CASES = {
    "overfitted": Case(min_samples_leaf=1),
    "dominant": Case(slope=4),
    "rare": Case(n_rows=2000, slope=1, event_rate=0.03),
    "weights": Case(weight_spread=0.75),
    "serial-0.9": Case(n_rows=600, persistence=0.9, overlap=5),
    "serial-0.98": Case(n_rows=3000, persistence=0.98, overlap=20),
    "serial-short": Case(n_rows=600, persistence=0.98, overlap=20),
    "subjects": Case(n_rows=1000, visits=10),
    "subjects-said": Case(n_rows=1000, visits=10, says_clusters=True),
    "panel": Case(n_rows=3000, persistence=0.9, overlap=5, n_assets=30),
    "panel-said": Case(n_rows=3000, persistence=0.9, overlap=5, n_assets=30, says_clusters=True),
}


@dataclass(frozen=True)
class Sample:
    X: Floats
    y: Floats
    weights: Floats | None
    clusters: Any
    dates: Any


def draw(case: Case, task: str, n_rows: int, rng: np.random.Generator) -> Sample:
    """Every column, and the error, is standard normal. Half of its variance belongs to the subject,
    or a quarter to the date, where there are such. `task` is "numbers", "classes" or "counts"."""
    n_steps, width = -(-n_rows // case.n_assets), len(SLOPES) + 2
    shocks = rng.normal(size=(n_steps + 300, case.n_assets + 1, width))
    series = signal.lfilter([np.sqrt(1 - case.persistence**2)], [1, -case.persistence], shocks, 0)
    series[..., -1] = signal.lfilter([case.overlap**-0.5] * case.overlap, [1], shocks[..., -1], 0)
    common = 0.25 * (case.n_assets > 1)
    values = np.sqrt(1 - common) * series[300:, 1:] + np.sqrt(common) * series[300:, :1]
    values = values.reshape(-1, width)[:n_rows]
    dates, assets = np.divmod(np.arange(n_rows), case.n_assets)
    clusters = np.column_stack([dates, assets])
    if case.visits > 1:
        clusters = np.arange(n_rows) // case.visits
        values = (values + rng.normal(size=values.shape)[clusters]) / np.sqrt(2)
    slopes = np.array([case.slope, *SLOPES, 1])
    X, y = values[:, :-1], values @ slopes
    if task == "counts":
        y = 1.0 + rng.poisson(np.exp(1 + y / np.linalg.norm(slopes) / 2))
    elif task == "classes" or case.event_rate != 0.5:
        y = (y > norm.isf(case.event_rate) * np.linalg.norm(slopes)) * 1.0
    # Log-normal weights that depend on the signal, so that they change the truth.
    weights = np.exp(case.weight_spread * (0.6 * X[:, SIGNAL] + 0.8 * rng.normal(size=n_rows)))
    said = clusters if case.says_clusters else None
    return Sample(X, y, weights if case.weight_spread else None, said, dates)
