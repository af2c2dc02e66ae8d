"""The simulated tables of López de Prado's two books."""

import numpy as np
from sklearn.datasets import make_classification


def informative_redundant_noise(n_rows=10_000, seed=0):
    """Columns 0-9 are informative, 10-19 mix them, and 20-39 are noise."""
    X, y = make_classification(
        n_rows, 40, n_informative=10, n_redundant=10, shuffle=False, random_state=seed
    )
    order = np.random.default_rng(seed).permutation(n_rows)
    return X[order], y[order]


def families(n_rows=2_000, seed=0, noise=0.5):
    """Columns 0-4 are informative, 5-9 noise, and 10-39 noisy copies; and the five families."""
    rng = np.random.default_rng(seed)
    X, y = make_classification(
        n_rows, 10, n_informative=5, n_redundant=0, shuffle=False, random_state=seed
    )
    source = np.r_[np.arange(5), rng.integers(0, 5, 25)]
    X = np.c_[X, X[:, source] + rng.normal(0, noise, (n_rows, 30))]
    order = rng.permutation(n_rows)
    return X[order], y[order], [[i, *(10 + np.flatnonzero(source == i))] for i in range(5)]
