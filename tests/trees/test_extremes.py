"""Great depth, infinities, threads, forks and the ends of memory."""

import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from tree_reference import ESTIMATORS, assert_same_trees, signal_table, small_model

from featimp import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    FeatureImportanceError,
    RandomForestRegressor,
    _core,
    kernels,
    permutation_importance,
)


def test_a_tree_thousands_of_levels_deep():
    X, y = np.arange(4_000.0)[:, None], np.arange(4_000) % 2
    tree = pickle.loads(pickle.dumps(DecisionTreeClassifier(random_state=0).fit(X, y)))
    assert tree.get_depth() == 3_999
    assert_array_equal(tree.predict(X), y)
    assert tree.compute_feature_importances(False) == pytest.approx([0.5])
    walked, called = (
        permutation_importance(tree, X[::9], y[::9], random_state=0, engine=engine).importances
        for engine in ("compiled", "predict")
    )
    assert walked == pytest.approx(called)


@pytest.mark.parametrize("splitter", ["best", "random"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_infinities_are_values(splitter, dtype):
    largest = np.finfo(dtype).max
    for values in ([-np.inf, np.inf], [-np.inf, -largest, 0, largest, np.inf, np.nan]):
        X, y = np.array(values, dtype)[:, None], np.arange(len(values))
        assert_array_equal(DecisionTreeRegressor(splitter=splitter).fit(X, y).predict(X), y)


@pytest.mark.parametrize("scale", [1e-300, 1e-100, 1e100, 1e139])
def test_targets_of_any_size(scale):
    X, y = signal_table()
    usual, scaled = (small_model(ESTIMATORS[3]).fit(X, y * factor) for factor in (1, scale))
    assert scaled.predict(X) / scale == pytest.approx(usual.predict(X))
    assert scaled.feature_importances_ == pytest.approx(usual.feature_importances_)


@pytest.mark.parametrize("wrong", [np.inf, np.nan, 1e200])
def test_targets_and_weights_must_be_finite(wrong):
    with pytest.raises(FeatureImportanceError, match="y must"):
        DecisionTreeRegressor().fit([[0], [1]], [0, wrong])
    with pytest.raises(FeatureImportanceError, match="sample_weight must"):
        DecisionTreeRegressor().fit([[0], [1]], [0, 1], [1, -wrong])


def test_concurrent_calls_on_one_model():
    X, y = signal_table(3_000)
    forest = RandomForestRegressor(10, random_state=0, n_jobs=2).fit(X, y)
    calls = [
        lambda: forest.predict(X),
        lambda: forest.apply(X),
        lambda: forest.feature_importances_,
        lambda: pickle.loads(pickle.dumps(forest)).predict(X),
        lambda: permutation_importance(forest, X[:200], y[:200], random_state=0).importances,
        lambda: RandomForestRegressor(**forest.get_params()).fit(X, y).predict(X),
    ]
    expected = [call() for call in calls]
    with ThreadPoolExecutor(6) as pool:
        found = [pool.submit(call) for call in calls * 5]
    for future, answer in zip(found, expected * 5, strict=True):
        assert_array_equal(future.result(), answer)


@pytest.mark.skipif(sys.platform != "linux", reason="fork is only safe on Linux")
@pytest.mark.filterwarnings("ignore:.*fork.*:")
def test_use_after_fork():
    X, y = signal_table(5_000)
    forest = RandomForestRegressor(10, random_state=0, n_jobs=2).fit(X, y)
    expected = forest.predict(X)

    def use():
        assert_array_equal(forest.predict(X), expected)
        assert_same_trees(forest, RandomForestRegressor(**forest.get_params()).fit(X, y))

    child = multiprocessing.get_context("fork").Process(target=use, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_an_impossible_allocation_is_a_memory_error():
    nodes = np.broadcast_to(np.int64(-1), 2**20)
    values = np.broadcast_to(0.0, (2**20, 2**38))
    with pytest.raises(MemoryError, match="cannot allocate"):
        _core.Tree(nodes, values[:, 0], nodes, nodes, values)


SHORT_OF_MEMORY = """
import resource
import numpy as np
from featimp import RandomForestRegressor

X = np.random.default_rng(0).random((30_000, 4))
forest = RandomForestRegressor(3, random_state=0, n_jobs=1)
expected = forest.fit(X, X[:, 0]).predict(X)
original, failures = resource.getrlimit(resource.RLIMIT_AS), 0
for room in range(0, 1 << 28, 1 << 19):
    with open("/proc/self/statm") as sizes:
        used = int(sizes.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + room, original[1]))
    try:
        forest.fit(X, X[:, 0])
        break
    except MemoryError:
        failures += 1
    finally:
        resource.setrlimit(resource.RLIMIT_AS, original)
        assert (forest.predict(X) == expected).all()
assert failures > 5, failures
"""


@pytest.mark.skipif(
    sys.platform != "linux" or "ASAN_OPTIONS" in os.environ, reason="needs a limit on addresses"
)
def test_a_fit_that_runs_out_of_memory_leaves_the_model_as_it_was():
    # With one heap that keeps no freed blocks, each larger limit fails at a later allocation.
    heap = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "65536"}
    subprocess.run([sys.executable, "-c", SHORT_OF_MEMORY], check=True, env=os.environ | heap)


def test_sizes_beyond_the_limits_are_refused_at_once():
    too_many = 2**30 + 1
    for X in (
        np.broadcast_to(np.float32(0), (too_many, 1)),
        np.broadcast_to(np.float32(0), (1, too_many)),
        sparse.csr_array((1, too_many)),
    ):
        with pytest.raises(FeatureImportanceError, match=str(2**30)):
            DecisionTreeRegressor().fit(X, np.broadcast_to(0.0, X.shape[0]))
    with pytest.raises(FeatureImportanceError, match="max_samples"):
        RandomForestRegressor(max_samples=too_many).fit(*signal_table())


@pytest.mark.slow
def test_more_cells_than_32_bits_count():
    X = np.zeros((2**15 + 8, 2**16), np.float32, order="F")  # pages never written cost nothing
    X[::2, -1] = 1
    tree = DecisionTreeRegressor(splitter="random").fit(X, X[:, -1])
    assert tree.feature_importances_[-1] == 1
    assert_array_equal(tree.predict(X[-9:]), X[-9:, -1])


@pytest.mark.parametrize(
    "n_rows", [2, 3, 255, 256, 257, 65_535, 65_536, pytest.param(2**25, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize("has_gap", [False, True])
def test_the_highest_ranks_are_told_apart_at_each_width(n_rows, has_gap):
    X = np.arange(n_rows, dtype=np.float64)[::-1, None].copy()
    X[-1] = np.nan if has_gap else 0
    y = np.arange(n_rows) == 0
    arrays = kernels.grow_tree(X, y, criterion="gini", max_depth=1).arrays()
    assert arrays["gain"][0] == pytest.approx(2 * (n_rows - 1) / n_rows)
    assert arrays["threshold"][0] == (np.inf if has_gap and n_rows == 2 else n_rows - 1.5)
