from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from featimp import FeatureImportanceError, _core, kernels
from featimp.shapley.trees import _gauss_rule


@pytest.mark.parametrize(
    ("weights", "accuracy", "f1", "log"),
    [
        (None, 1 / 2, 2 / 3, (np.log(0.9) + np.log(0.2)) / 2),
        ([3, 1], 3 / 4, 6 / 7, (3 * np.log(0.9) + np.log(0.2)) / 4),
    ],
)
def test_known_scores(weights, accuracy, f1, log):
    assert kernels.accuracy([1, 0], [1, 1], weights) == pytest.approx(accuracy)
    assert kernels.f1([1, 0], [1, 1], weights) == pytest.approx(f1)
    assert kernels.neg_log_loss([1, 0], [0.9, 0.8], weights) == pytest.approx(log)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_scores_equal_sklearn(n_classes):
    rng = np.random.default_rng(0)
    y, guess = rng.integers(0, n_classes, (2, 3001))
    weights, shares = rng.random(3001), rng.dirichlet(np.full(n_classes, 0.05), 3001)
    expected = [
        metrics.accuracy_score(y, guess, sample_weight=weights),
        metrics.f1_score(y == 1, guess == 1, sample_weight=weights),
        -metrics.log_loss(y, shares, sample_weight=weights),
    ]
    found = [
        kernels.accuracy(y.astype(str), guess.astype(str), weights),
        kernels.f1(y, guess, weights),
        kernels.neg_log_loss(y, np.asfortranarray(shares), weights),
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-7 if n_classes == 2 else 1e-12)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i2", "i4", ">i4", "i8", "u8", "f4", "O"])
@pytest.mark.parametrize("weighted", [False, True])
def test_every_type_and_layout_of_labels_gives_the_same_scores(dtype, weighted):
    rng = np.random.default_rng(0)
    y, guess = (rng.random((2, 1001)) < 0.9).astype(int)
    weights = rng.random(1001) if weighted else None
    expected = [
        metrics.accuracy_score(y, guess, sample_weight=weights),
        metrics.f1_score(y, guess, sample_weight=weights),
        metrics.f1_score(y, guess, sample_weight=weights, pos_label=0),
        0,
    ]
    layouts = [np.asarray, lambda labels: labels.repeat(2)[::2], list]
    if dtype != "O":
        layouts.append(lambda labels: np.frombuffer(b" " + labels.tobytes(), dtype, offset=1))
    for layout in layouts:
        given = layout(y.astype(dtype)), layout(guess.astype(dtype)), weights
        f1s = [kernels.f1(*given, positive=label) for label in (1, 0, 2**32 + 1)]
        np.testing.assert_allclose([kernels.accuracy(*given), *f1s], expected, rtol=1e-13)


@pytest.mark.parametrize(
    "seed", [np.uint8, np.random.default_rng, np.random.RandomState, lambda seed: seed + 2**70]
)
def test_every_kind_of_seed_repeats_its_shuffle(seed):
    tables = [np.arange(50)[:, None] for _ in range(3)]
    for X, number in zip(tables, (1, 1, 2), strict=True):
        kernels.shuffle_column(X, 0, random_state=seed(number))
    assert (tables[0] == tables[1]).all()
    assert (tables[0] != tables[2]).sum() > 40


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", ">i2", "M8[s]"])
@pytest.mark.parametrize("order", "CF")
def test_shuffle_column_moves_only_that_column_among_those_rows(dtype, order):
    before = np.arange(120).reshape(40, 3).astype(dtype, order=order)
    X, again, rows = before.copy(order), before.copy(), np.arange(5, 35, 2)
    kernels.shuffle_column(X, 1, rows=rows, random_state=0)
    kernels.shuffle_column(again, -2, rows=np.isin(range(40), rows), random_state=0)
    np.testing.assert_array_equal(X, again)
    assert (before != X).sum() > 10
    X[rows, 1] = np.sort(X[rows, 1])
    np.testing.assert_array_equal(X, before)


@pytest.mark.parametrize("seeds", [range(3000), [np.random.default_rng(0)] * 3000])
def test_every_order_is_equally_likely(seeds):
    orders = []
    for seed in seeds:
        X = np.arange(4)[:, None]
        kernels.shuffle_column(X, 0, random_state=seed)
        orders.append(X[:, 0])
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize(
    "call",
    [
        lambda: kernels.accuracy([], []),
        lambda: kernels.accuracy([1, 0], [1]),
        lambda: kernels.accuracy([1, 0], ["1", "0"]),
        lambda: kernels.f1(["a", "b"], ["a", "b"]),
        lambda: kernels.f1(np.eye(2), np.eye(2)),
        lambda: kernels.neg_log_loss([1, 2], [0.5, 0.5]),
        lambda: kernels.neg_log_loss([1, 0], [0.5, 1.5]),
        lambda: kernels.neg_log_loss([1, 0], [0.5, np.nan]),
        lambda: kernels.neg_log_loss(np.arange(2), np.array([0.5, np.nan])),
        lambda: kernels.neg_log_loss(np.array([0.5, 1]), np.ones(2)),
        lambda: kernels.neg_log_loss(np.arange(2) - 1, np.ones(2)),
        *(
            partial(score, np.arange(2), np.ones(2), np.array(weights, float))
            for score in (kernels.accuracy, kernels.f1, kernels.neg_log_loss)
            for weights in ([2, -1], [0, 0], [1, np.nan], [1, np.inf], [1e308, 1e308], [1])
        ),
        lambda: kernels.shuffle_column(np.eye(2), 2),
        lambda: kernels.shuffle_column(np.eye(2), 0, rows=[-1, 0]),
        lambda: kernels.shuffle_column(np.eye(2, dtype=object), 0),
        lambda: kernels.shuffle_column(np.broadcast_to(1.0, (2, 2)), 0),
    ],
)
def test_bad_input_is_a_clear_error(call):
    with pytest.raises(FeatureImportanceError, match="must"):
        call()


def valid_calls():
    rng = np.random.default_rng(0)
    X, y = rng.random((9, 3)), rng.integers(0, 2, 9)
    forest = _core.Forest([kernels.grow_tree(X, y, criterion="gini")], 3, np.zeros(2))
    donors, group_of = rng.integers(0, 9, (2, 9), np.int32), np.arange(3, dtype=np.int32)
    own, out, weights = np.empty((9, 2)), np.empty((9, 3, 2, 2)), np.full(9, 1 / 9)
    starts, steps = np.arange(4) * 10, np.tile(np.int32([0, 1, 2]), (9, 1))
    splits = _core.LevelSplits(forest, group_of, starts, lambda column: X[:, column].copy())
    totals = np.zeros((3, 2))
    voters, truth = np.ones((1, 9), "u1"), y[:, None] * 1.0
    spans, sums = np.arange(9) + np.array([[0], [2]]), np.empty((forest.n_nodes, 2))
    trees = _core.ShapleyTrees(forest, group_of, group_of, 0, _gauss_rule)
    members, turns = donors.T[:3].copy(), np.int32([[1, 2, 3]] * 3)
    pair_of = np.int32([[-1, 0, 1], [0, -1, 2], [1, 2, -1]])

    singles = X.astype(np.float32)
    symmetric = np.int64([2]), y[:2], singles[0, :2], X[:4], singles.T.copy()

    def by_cover(*given):
        return _core.shapley_by_cover(_core.ShapleyTrees(*given), 0, 1, X)

    return [
        (by_cover, forest, group_of, group_of, 1, _gauss_rule),
        (_core.shapley_by_cover, trees, 0, 1, X),
        (_core.Background, trees, 0, 1, X),
        (_core.shapley_by_background, _core.Background(trees, 0, 1, X), X),
        (_core.walk_chains, forest, X, members, turns, np.empty((3, 4, 1, 2))),
        (_core.add_interactions, forest, X, X[::-1], group_of, pair_of, np.zeros((9, 3, 2))),
        (_core.predict_symmetric, *symmetric, np.arange(3) - 2, singles.reshape(1, 3, 9)),
        (_core.look_up_hashes, np.arange(8, dtype="u8"), y.astype("u8")),
        (_core.mark_shared_paths, forest, group_of, np.zeros((3, 3), "u1")),
        (kernels.accuracy, y, y, weights),
        (kernels.f1, y, y, weights),
        (kernels.neg_log_loss, y, X / 3, weights),
        (kernels.shuffle_column, X.copy(), 1),
        (_core.forked_walk, forest, X, 0, donors, group_of, own, out, False, True, voters),
        (_core.exchange_terms, X, 0, donors, group_of, np.ones((3, 2)), own, 0.0, 0.5, out),
        (_core.LevelSplits, forest, group_of, starts, lambda column: X[:, column].copy()),
        (_core.exact_walk, splits, X, own),
        (_core.excess_losses, 1, 0.0, X, np.arange(10), X, truth, np.ones(1), weights, weights * 0),
        (_core.confusion_score, 1, 0.5, True, y, y, weights, 2, 1, weights * 0),
        (_core.ranking_score, True, weights, np.arange(9), y.astype("u1"), weights, weights * 0),
        (_core.tally_losses, np.ones((9, 3, 2)), 0, donors, totals, X.copy(), weights, totals * 0),
        (_core.tally_steps, weights, np.arange(10), steps, weights, X.copy(), weights * 0),
        (_core.credit_splits, forest.trees[0], donors[0] % 3, own, voters[0], sums, np.zeros(3)),
        (_core.rank_products, weights, np.arange(9), y, weights, np.ones(10), np.empty((2, 2))),
        (_core.concordance, weights, np.arange(9), y * 0, voters[0], weights, 0.0, weights * 0),
        (_core.extreme_rows, X),
        (_core.exponential, weights, weights * 0),
        (_core.standardise, X, X * 0),
        (_core.average_ranks, X, X * 0),
        (_core.close_calls, X, 0.5, 0.1),
        (_core.logistic, weights, weights * 0),
        (_core.match_labels, voters[0], voters[0], weights, None),
        (_core.match_labels, y, y, weights, 1),
        (lambda *given: _core.PurgedFolds(*given).split((0, 1), False), spans, 3, 1, 1),
        (_core.mean_log_probability, y, X, weights),
    ]  # fmt: skip


DAMAGE = [
    lambda a: a[:-1],
    lambda a: a[..., :-1].copy(),
    lambda a: a[:0],
    lambda a: a[..., :0],
    lambda a: a[None],
    lambda a: a[::-1],
    lambda a: np.concatenate([a, a], axis=-1),
    lambda a: a.astype(np.float16),
    lambda a: (a.astype(int) - 3).astype(a.dtype),
    lambda a: (a.astype(int) * 2**20).astype(a.dtype),
    lambda a: (a * np.nan).astype(a.dtype),
    lambda a: None,
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("position", range(len(valid_calls())))
def test_damaged_arguments_never_crash_a_kernel(position):
    """Under the sanitizers, this also shows that nothing is read or written out of bounds."""
    function, *arguments = valid_calls()[position]
    function(*arguments)
    refused = 0
    for at, argument in enumerate(arguments):
        is_array = isinstance(argument, np.ndarray)
        for damaged in [damage(argument) for damage in DAMAGE] if is_array else [-1, 2**20, None]:
            try:
                function(*arguments[:at], damaged, *arguments[at + 1 :])
            except (ValueError, TypeError, IndexError, OverflowError, MemoryError):
                refused += 1
    assert refused >= 3


@pytest.mark.slow
def test_an_array_of_more_than_two_billion_elements():
    X = np.zeros((2**16 + 8, 2**15), np.float32)  # untouched pages cost no memory
    X[:, -1] = np.arange(len(X))
    y = X[:, -1] > 2**16
    arrays = kernels.grow_tree(X[:, -1:], y * 1.0).arrays()
    arrays["feature"][0] = X.shape[1] - 1
    forest = _core.Forest([_core.Tree(**arrays)], X.shape[1], np.zeros(1))
    group_of = np.full(X.shape[1], -1, np.int32)
    group_of[-1] = 0
    own, out, last = np.empty((2, 1)), np.empty((2, 1, 1, 1)), len(X) - 1
    _core.forked_walk(forest, X, last - 1, np.int32([[0, last]]), group_of, own, out, False, True)
    assert (own.ravel().tolist(), out.ravel().tolist()) == ([1, 1], [0, 1])
    kernels.shuffle_column(X, -1, rows=[last - 1, last], random_state=3)
    assert sorted(X[-2:, -1]) == [last - 1, last]
