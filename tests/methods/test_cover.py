"""Small, seeded runs of the simulations in bench/cover.py."""

import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import featimp
from featimp.inputs.table import as_table
from featimp.reducers.dependence import Dependence
from featimp.reducers.errors import sampling_variance
from featimp.replacements.matching import Matcher
from featimp.replacements.stepwise import Stepwise, standard
from featimp.results.statistics import Uncertainty, t_interval, t_test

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


def test_a_category_is_matched_closely_on_what_it_is_a_proxy_of():
    for seed in range(12):
        X, _ = selection.draw_proxy("category", 2000, 0, np.random.default_rng(seed))
        strata = next(Matcher(as_table(X), None).each([(0,)]))
        pair = X.iloc[:, 1:5].sum(axis=1) / 2, X["0"].map("cadbe".index).astype(float)
        driver, level = (each - each.groupby(strata).transform("mean") for each in pair)
        assert abs(np.mean(driver * level)) < 0.006


def test_a_held_out_guess_does_not_leak_the_target():
    rng = np.random.default_rng(0)
    terms, noise = rng.normal(size=(4, 200)), rng.normal(size=(1, 200))
    target = standard(terms.sum(axis=0) + noise)
    fit = Stepwise(terms)
    held_out = fit(target) - 0.05 * (target - fit(target))
    np.testing.assert_allclose(fit(target, [held_out]), fit(target), atol=1e-6)
    np.testing.assert_allclose(fit(target, [target]), target, atol=1e-4)


@pytest.mark.parametrize("ratio", [0.7, 1.1])
def test_an_interval_agrees_with_its_test(ratio):
    means, ones = np.linspace(-6, 6, 601), np.ones(601)
    known = Uncertainty(ones, 5 * ones, "", False, ratio * ones, 500 * ones)
    (low, high), p = t_interval(means, known, 0.95), t_test(means, known, None)
    np.testing.assert_array_equal([low > 0, high < 0], [p < 0.025, p > 0.975])
    assert (low < means).all() and (means < high).all()
    assert (np.diff([low, high]) > 0).all()


def test_a_few_rows_that_carry_the_variance_do_not_weaken_the_test():
    influences = np.zeros((500, 1))
    influences[:6] = 1
    found = sampling_variance(influences - influences.mean(), np.full(500, 0.002), Dependence(""))
    assert found.freedom < 15 and found.null_freedom == 499
    assert (found + found).times(0.5).null_freedom == 998


def test_dropping_a_column_has_an_interval_near_its_spread():
    rng, slopes = np.random.default_rng(0), [0.5, 0.5, 0]
    results = [
        featimp.drop_column_importance(Ridge(), X, X @ slopes + rng.normal(size=300), features=[0])
        for X in rng.normal(size=(100, 300, 3))
    ]
    spread = np.std([result.importances_mean for result in results])
    assert 0.9 < np.mean([result.uncertainty.standard_error for result in results]) / spread < 1.4
