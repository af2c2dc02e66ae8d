"""A small, seeded run of the simulation in bench/cover.py."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import featimp

cover = runpy.run_path(str(Path(__file__).parents[2] / "bench/cover.py"))


def rates_of(found):
    return np.array([[r.signal_cover, r.noise_cover, r.false_positives] for r in found.values()])


@pytest.mark.parametrize("is_classes", [False, True])
@pytest.mark.parametrize("case", cover["CASES"])
def test_intervals_hold_the_truth(case, is_classes):
    rates = rates_of(cover["over_rows"](cover["CASES"][case], is_classes, 100, 100_000))
    # With 100 runs each rate has a standard error of 0.02, and there are 90 of them.
    assert rates[:, :2].min() >= 0.85
    assert rates[:, :2].mean() >= 0.92
    assert rates[:, 2].max() <= 0.12


def test_intervals_across_folds_hold_it_roughly():
    rates = rates_of(cover["over_folds"](cover["CASES"]["dominant"], False, 50, 100_000))
    assert rates[:, :2].min() >= 0.84


@pytest.mark.parametrize(("n_repeats", "widest"), [(5, 1.25), (30, 1.1)])
def test_the_standard_error_is_the_spread_over_samples_or_a_little_more(n_repeats, widest):
    rng = np.random.default_rng(0)
    model = Ridge().fit(np.eye(2), [1, -1])
    results = [
        featimp.permutation_importance(
            model, X, X[:, 0], scoring="neg_mean_squared_error", n_repeats=n_repeats, random_state=i
        )
        for i, X in enumerate(rng.normal(size=(300, 200, 2)))
    ]
    spread = np.std([result.importances_mean for result in results], axis=0)
    ratio = np.mean([result.uncertainty.standard_error for result in results], axis=0) / spread
    assert ((ratio > 0.88) & (ratio < widest)).all()
