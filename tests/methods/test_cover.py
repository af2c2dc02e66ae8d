"""Small, seeded runs of the simulations in bench/cover.py."""

import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import featimp

sys.path.append(str(Path(__file__).parents[2]))
from bench import cover, selection


def check(rates, least=0.85):
    """With 80 runs, each rate has a standard error of 0.025."""
    rates = np.array(list(rates.values())) / 100
    assert rates[:, :2].min() >= least
    assert rates[:, 2].max() <= 0.14
    assert rates[:, 3].mean() >= 0.6


@pytest.mark.parametrize("case", ["overfitted", "weights", "serial-0.9", "subjects", "panel-said"])
def test_intervals_hold_the_truth(case):
    check(cover.held_out(cover.CASES[case], "numbers", 80, 100_000))


def test_intervals_hold_for_classes_and_for_pairs():
    check(cover.held_out(cover.CASES["overfitted"], "classes", 80, 100_000))
    check(cover.held_out(cover.CASES["subjects"], "numbers", 80, 100_000, stratum=2))


def test_intervals_across_folds_hold_it_too():
    check(cover.folds(cover.CASES["overfitted"], "numbers", 50, 100_000), 0.84)


@pytest.mark.parametrize("kind", ["blend", "square", "product"])
def test_a_proxy_is_not_called_needed_unless_it_is(kind):
    assert selection.conditional(kind, 500, 0, 25) <= 20
    assert selection.conditional(kind, 500, 0.5, 10) >= 70


@pytest.mark.parametrize("n_repeats", [1, 5, 30])
def test_the_standard_error_is_the_spread_over_samples(n_repeats):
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
    assert ((ratio > 0.88) & (ratio < 1.12)).all()
