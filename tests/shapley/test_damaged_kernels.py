"""The kernels behind Shapley values, pairs and exact shuffles, on odd forests and damaged arrays.

Under the sanitizers, these also show that nothing is read or written out of bounds.
"""

from contextlib import suppress

import numpy as np
import pytest

from featimp import _core
from featimp.shapley.trees import _gauss_rule

N_COLUMNS = 70  # more players on a path than a word has bits
CELLS = [-np.inf, -1e300, -1, 0, 0.5, 1, 31, 32, 2**40, np.inf, np.nan]


def comb(n_splits, width=1, output=0, cover=1.0, scale=1.0, **changes):
    """Each split has a leaf on its left, and tests the next column."""
    nodes = np.arange(2 * n_splits + 1)
    left = np.where((nodes % 2 == 0) & (nodes < 2 * n_splits), nodes + 1, -1)
    arrays = {
        "feature": nodes // 2 % N_COLUMNS,
        "threshold": nodes % 3 - 1.0,
        "left": left,
        "right": left + 1,
        "values": scale * ((nodes[:, None] + np.arange(width)) % 5),
        "output": output,
        "cover": np.full(len(nodes), cover),
    }
    return _core.Tree(**arrays | changes)


def forest_of(*trees):
    return _core.Forest(trees, N_COLUMNS, np.zeros(2))


FORESTS = {
    "no trees": forest_of(),
    "lone leaves": forest_of(comb(0), comb(0, 2)),
    "constant": forest_of(comb(5, scale=0.0)),
    "mixed widths": forest_of(comb(3, 2), comb(4, output=1), comb(0, 2), comb(2, 2)),
    "deep": forest_of(comb(150, 2)),
    "no cover": forest_of(comb(9, cover=0.0)),
    "endless thresholds": forest_of(comb(2, threshold=np.array([-np.inf, 0, np.inf, 0, 0]))),
    "categories": forest_of(
        comb(2, category_start=np.array([0, -1, 1, -1, -1]), categories=np.uint32([0, 1, 2**31]))
    ),
}
OVERFLOWING = {
    "covers": forest_of(comb(9, cover=1e308)),
    "values": forest_of(*[comb(9, 2, scale=4e307)] * 3),
}


def rows(count):
    return np.random.default_rng(count).choice(CELLS, (count, N_COLUMNS))


def predicted(forest, X):
    raw = np.empty((len(X), forest.n_outputs))
    _core.predict(forest, X, raw)
    return raw


def by_cover(forest, column_of, player_of, first_output, first, last, X):
    trees = _core.ShapleyTrees(forest, column_of, player_of, first_output, _gauss_rule)
    return _core.shapley_by_cover(trees, first, last, X).sum(axis=1).T + trees.means


def by_background(forest, column_of, player_of, first_output, first, last, X, background):
    trees = _core.ShapleyTrees(forest, column_of, player_of, first_output, None)
    return _core.shapley_by_background(_core.Background(trees, first, last, background), X)


def exact(forest, group_of, starts, levels, X, own):
    plan = _core.StripPlan(forest, forest.n_outputs, False, np.arange(N_COLUMNS, dtype=np.int32))
    _core.exact_walk(_core.LevelSplits(forest, group_of, starts, lambda _: levels, plan), X, own)


def calls(forest, X):
    """Each kernel with valid arguments."""
    columns, n_rows = np.arange(N_COLUMNS, dtype=np.int32), len(X)
    shapley = forest, columns, columns, 0, 0, len(forest.trees), X
    members = np.arange(n_rows, dtype=np.int32).repeat(2).reshape(-1, 2)
    turns, groups = np.tile(columns % 3 + 1, (n_rows, 1)), columns % 3
    pairs = groups, np.int32([[-1, 0, 1], [0, -1, 2], [1, 2, -1]]), np.zeros((n_rows, 3, 2))
    levels = np.arange(N_COLUMNS + 1) * (len(CELLS) + 1), np.array(CELLS)
    tests = np.array([2, 0, 1]), np.array([0, 69, 1]), np.zeros(3, "f4"), np.ones((7, 2))
    singles, places = X.T.clip(-9, 9).astype("f4", order="C"), np.where(columns < 2, columns, -1)
    shuffled = singles, places.astype(int), np.ones((2, 3, n_rows), "f4")
    full = np.arange(8, dtype=np.uint64)  # so that a search finds no empty slot to end at
    return {
        "cover": (by_cover, *shapley),
        "background": (by_background, *shapley, rows(70)),
        "chains": (_core.walk_chains, forest, X, members, turns, np.empty((n_rows, 4, 1, 2))),
        "pairs": (_core.add_interactions, forest, X, X[::-1], *pairs),
        "paths": (_core.mark_shared_paths, forest, groups, np.zeros((3, 3), np.uint8)),
        "exact": (exact, forest, columns, *levels, X, np.empty((n_rows, 2))),
        "symmetric": (_core.predict_symmetric, *tests, *shuffled),
        "hashes": (_core.look_up_hashes, full, full + np.uint64(4)),
    }


def run(call):
    return call[0](*call[1:])


@pytest.mark.parametrize("n_rows", [1, 9, 65])
@pytest.mark.parametrize("name", FORESTS)
def test_odd_forests_and_cells_still_add_up(name, n_rows):
    forest, X = FORESTS[name], rows(n_rows)
    given, raw = calls(forest, X), predicted(forest, X)
    found = {kernel: run(call) for kernel, call in given.items()}
    np.testing.assert_allclose(found["cover"], raw, atol=1e-9)
    lead = raw - predicted(forest, rows(70)).mean(axis=0)
    np.testing.assert_allclose(found["background"].sum(axis=1).T / 70, lead, atol=1e-9)
    np.testing.assert_array_equal(given["chains"][-1][:, -1, 0], raw)
    np.testing.assert_array_equal(given["exact"][-1], raw)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", OVERFLOWING)
def test_sums_that_overflow_never_crash_a_kernel(name):
    for call in calls(OVERFLOWING[name], rows(9)).values():
        with suppress(ValueError):
            run(call)


def damaged(argument, rng):
    """With one bad entry, or with one axis of another length."""
    if isinstance(argument, int):
        yield from (-1, 1, 2, 3, 2**31, 2**62)
    if not isinstance(argument, np.ndarray):
        return
    for axis, length in enumerate(argument.shape):
        for other in {0, 1, length - 1, length + 1, 65}:
            yield argument.take(np.arange(other), axis, mode="wrap")
    for number in (-(2**31), -2, -1, 0, 3, 25, 70, 2**16):
        for place in (0, rng.integers(argument.size), -1):
            changed = argument.copy()
            changed.flat[place] = np.array(number).astype(argument.dtype)
            yield changed


@pytest.mark.parametrize("name", ["mixed widths", "categories"])
@pytest.mark.parametrize("kernel", calls(FORESTS["deep"], rows(1)))
def test_a_damaged_argument_is_refused_or_harmless(kernel, name):
    call, rng, refused = calls(FORESTS[name], rows(9))[kernel], np.random.default_rng(0), 0
    for at, argument in enumerate(call):
        for other in damaged(argument, rng):
            try:
                run((*call[:at], other, *call[at + 1 :]))
            except ValueError:
                refused += 1
            except IndexError:  # bounds checks object to the address of an empty result
                assert not other.size
    assert refused >= (4 if kernel == "hashes" else 8)  # which checks only its table's length


@pytest.mark.parametrize("kernel", ["chains", "pairs"])
@pytest.mark.parametrize("n_outputs", [0, 1, 3])
def test_room_for_other_outputs_than_the_forests_is_refused(kernel, n_outputs):
    *call, out = calls(FORESTS["mixed widths"], rows(9))[kernel]
    with pytest.raises(ValueError, match="room for the forest's 2 outputs"):
        run((*call, np.zeros((*out.shape[:-1], n_outputs))))


@pytest.mark.parametrize("rule", [lambda n: np.ones((2, n + 1)), lambda n: np.ones((1, n))])
def test_a_rule_of_the_wrong_size_is_refused(rule):
    columns = np.arange(N_COLUMNS, dtype=np.int32)
    with pytest.raises(ValueError, match="rule must have shape"):
        _core.ShapleyTrees(FORESTS["deep"], columns, columns, 0, rule)
