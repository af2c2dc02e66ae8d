import generated
import pytest


def assert_agree(seeds):
    compared, failures = generated.run(seeds)
    assert not failures
    assert compared > 0.5 * len(seeds)


@pytest.mark.parametrize("first", range(0, 400, 100))
def test_generated_draws_equal_scikit_learn(first):
    assert_agree(range(first, first + 100))


@pytest.mark.slow
@pytest.mark.parametrize("first", range(1000, 33000, 1000))
def test_many_generated_draws_equal_scikit_learn(first):
    assert_agree(range(first, first + 1000))


@pytest.mark.parametrize("seed", [1613, 1922, 5161, 7499, 7895, 28038])
def test_draws_that_are_close_calls(seed):
    assert generated.disagreement(seed) == ""
