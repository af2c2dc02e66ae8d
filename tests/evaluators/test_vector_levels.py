"""The walk by items and by strips, and the losses, at each level of vector instructions."""

import numpy as np
import pytest
from scipy.special import expit

from featimp import _core

EDGES = np.array([-np.inf, -1, -0.1, 0, 0.1, np.nextafter(0.1, 1), 1, 2, 1e300, np.inf])


@pytest.fixture(params=range(3))
def level(request):
    if _core.limit_vector_level(request.param) != request.param:
        pytest.skip("this processor lacks these instructions")
    yield
    _core.limit_vector_level(2)


def random_tree(rng, n_columns, n_splits, width, n_values, output=0):
    """Thresholds ignore those above them, so some branches are out of every row's reach."""
    left, leaves = np.full(2 * n_splits + 1, -1), [0]
    for split in range(n_splits):
        left[leaves.pop(rng.integers(min(len(leaves), 4)))] = 2 * split + 1
        leaves += [2 * split + 1, 2 * split + 2]
    values = np.vstack([np.eye(width), rng.integers(-999, 999, (n_values, width)) / 64])
    return _core.Tree(
        rng.integers(n_columns, size=len(left)),
        rng.choice(EDGES, len(left)),
        left,
        np.where(left < 0, -1, left + 1),
        values[rng.integers(len(values), size=len(left))],
        rng.integers(2, size=len(left), dtype=np.uint8),
        output=output,
    )


def by_prediction(forest, X, donors, group_of, voters):
    out = np.empty((len(X), group_of.max() + 1, len(donors), forest.n_outputs))
    for group, lane in np.ndindex(out.shape[1:3]):
        raw = np.empty((len(X), forest.n_outputs))
        _core.predict(forest, np.where(group_of == group, X[donors[lane]], X), raw, voters)
        out[:, group, lane] = raw
    return out


def random_case(seed):
    rng = np.random.default_rng(seed)
    n_columns, n_rows = rng.integers(1, 20), rng.integers(1, 200)
    width, n_outputs = [(1, 1), (1, 3), (2, 2), (4, 4), (2, 2)][seed % 5]
    sizes = rng.choice([0, 1, 7, 60, 300], 6).tolist() + [12_000] * 2 * (seed < 3)
    trees = [
        random_tree(rng, n_columns, size, width, rng.choice([0, 3, 999]), t % (n_outputs // width))
        for t, size in enumerate(sizes)
    ]
    forest = _core.Forest(trees, n_columns, np.ones(n_outputs))
    with np.errstate(over="ignore"):
        X = rng.choice([*EDGES, np.nan][: 10 + seed % 2], (n_rows, n_columns))
        X = X.astype(rng.choice(["f4", "f8"]))
    return rng, forest, X


@pytest.mark.parametrize("seed", range(40))
def test_every_way_of_walking_equals_predicting_again(level, seed):
    rng, forest, X = random_case(seed)
    (n_rows, n_columns), n_lanes, n_outputs = X.shape, rng.integers(1, 17), forest.n_outputs
    donors = rng.integers(n_rows, size=(n_lanes, n_rows), dtype=np.int32)
    group_of = rng.permutation(n_columns).astype(np.int32) // rng.choice([1, 1, 1, 2], 1)[0]
    group_of = np.where(group_of > 12, -1, group_of).astype(np.int32)
    voters = (
        rng.integers(2, size=(len(forest.trees), n_rows), dtype=np.uint8) if seed % 3 == 1 else None
    )
    last_only = seed % 5 == 4
    expected = by_prediction(forest, X, donors, group_of, voters)[..., last_only:]
    own_expected = np.empty((n_rows, n_outputs))
    _core.predict(forest, X, own_expected, voters)

    plan = _core.StripPlan(forest, expected.shape[3], X.dtype == np.float32, np.int32(group_of))
    for ordered, way in [(False, None), (False, plan), (True, None), (True, plan)]:
        own, out = np.empty((n_rows, expected.shape[3])), np.empty(expected.shape)
        _core.forked_walk(forest, X, 0, donors, group_of, own, out, ordered, False, voters, way)
        np.testing.assert_array_equal(out, expected)
        np.testing.assert_array_equal(own, own_expected[:, last_only:])


@pytest.mark.parametrize("seed", range(3, 23))
def test_exact_steps_equal_predicting_again_at_every_level(level, seed):
    _, forest, X = random_case(seed)
    levels = [np.unique(column).astype(float) for column in X.T]
    starts, group_of = np.cumsum([0] + [len(v) + 1 for v in levels]), np.arange(len(levels))
    for plan in (
        None,
        _core.StripPlan(forest, forest.n_outputs, X.dtype == np.float32, np.int32(group_of)),
    ):
        splits = _core.LevelSplits(forest, np.int32(group_of), starts, levels.__getitem__, plan)
        own = np.empty((len(X), forest.n_outputs))
        bounds, steps, raw = _core.exact_walk(splits, X, own)
        rows = np.arange(len(X)).repeat(np.diff(bounds))
        for column, values in enumerate(levels):
            for place, value in enumerate(values, starts[column]):
                found, expected = own.copy(), np.empty_like(own)
                covers = (steps[:, 1] <= place) & (place < steps[:, 2])
                found[rows[covers]] = raw[covers]
                _core.predict(forest, np.where(group_of == column, value, X), expected)
                np.testing.assert_array_equal(found, expected)


def test_a_plan_serves_only_what_it_was_made_for():
    rng = np.random.default_rng(0)
    first, second = (_core.Forest([random_tree(rng, 2, 9, 1, 3)], 2, np.zeros(1)) for _ in "ab")
    plan = _core.StripPlan(first, 1, False, np.int32([0, 1]))
    assert plan.most_splits == 9
    rest = 0, np.zeros((1, 3), np.int32), np.int32([0, 1]), np.empty((3, 1)), np.empty((3, 2, 1, 1))
    for forest, dtype in [(second, "f8"), (first, "f4")]:
        with pytest.raises(ValueError, match="plan must be made for"):
            _core.forked_walk(forest, np.zeros((3, 2), dtype), *rest, False, False, None, plan)


def test_log_loss_is_the_c_librarys_to_an_ulp_or_two_and_the_same_at_every_level(level):
    rng = np.random.default_rng(0)
    chances = np.concatenate([np.exp(-36 * rng.random(5000)), 1 - np.exp(-36 * rng.random(5000))])
    arguments = (
        chances[:, None],
        np.array([0, len(chances)]),
        None,
        np.ones((1, 1)),
        *np.ones((2, 1)),
    )
    found, plainest = np.empty((2, len(chances)))
    _core.excess_losses(_core.Loss.LOG_LOSS, 0.0, *arguments, found)
    _core.limit_vector_level(0)
    _core.excess_losses(_core.Loss.LOG_LOSS, 0.0, *arguments, plainest)
    np.testing.assert_array_equal(found, plainest)
    np.testing.assert_array_max_ulp(found, -np.log(chances), 2)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_logistic_function_is_scipys_and_the_same_at_every_level(level, dtype):
    spread = np.random.default_rng(0).normal(size=(3, 5000)) * [[1], [10], [300]]
    raw = np.append(spread, [0, -709.7, -709.8, -np.inf, np.inf, np.nan]).astype(dtype)
    found, plainest = np.empty((2, len(raw)), dtype)
    _core.logistic(raw, found)
    _core.limit_vector_level(0)
    _core.logistic(raw, plainest)
    np.testing.assert_array_equal(found, plainest)
    np.testing.assert_array_max_ulp(found[:-1], expit(raw[:-1]), 4)
    assert (found == expit(raw)).mean() > (0.995 if dtype == "f4" else 0.9)
    assert np.isnan(found[-1])
