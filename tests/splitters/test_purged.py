import math
import pickle
import tracemalloc
from fractions import Fraction
from itertools import combinations, groupby
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

from featimp import (
    CombinatorialPurgedKFold,
    EmptyInputError,
    FeatureImportanceError,
    LengthMismatchError,
    PurgedKFold,
    PurgedWalkForward,
)

SPLITTERS = [PurgedKFold, PurgedWalkForward, CombinatorialPurgedKFold]


def spans(n_rows, length=3):
    return {"start": np.arange(n_rows), "end": np.arange(n_rows) + length}


def as_lists(cv):
    return [(train.tolist(), test.tolist()) for train, test in cv.split()]


def test_twelve_rows_in_three_folds():
    trains = [train for train, _ in as_lists(PurgedKFold(3, **spans(12)))]
    assert trains == [[7, 8, 9, 10, 11], [0, 11], [0, 1, 2, 3, 4]]


@pytest.mark.parametrize(("embargo", "resume"), [(0, 27), (0.07, 30), (0.15, 33)])
def test_embargo_follows_the_window(embargo, resume):
    train, test = as_lists(PurgedKFold(5, **spans(40), embargo=embargo))[2]
    assert test == list(range(16, 24))
    assert train == [*range(13), *range(resume, 40)]


@pytest.mark.parametrize("embargo", [0.07, np.float32(0.07), Fraction(7, 100), 0.0601])
def test_embargo_is_rounded_up_but_not_by_rounding_error(embargo):
    train, _ = as_lists(PurgedKFold(2, **spans(100, 0), embargo=embargo))[0]
    assert train[0] == 57


@pytest.mark.parametrize("n_rows", [10, 11, 14])
def test_spans_of_no_length_give_plain_folds(n_rows):
    plain = [(a.tolist(), b.tolist()) for a, b in KFold(5).split(np.zeros(n_rows))]
    assert as_lists(PurgedKFold(5, **spans(n_rows, 0))) == plain


def test_combinatorial_order_and_paths():
    cv = CombinatorialPurgedKFold(5, 2, **spans(40))
    tested = [tuple(np.unique(test // 8)) for _, test in cv.split()]
    assert tested == list(combinations(range(5), 2))
    assert (cv.get_n_splits(), cv.n_paths) == (10, 4)
    for fold in range(5):
        assert cv.paths[:, fold].tolist() == [i for i, pair in enumerate(tested) if fold in pair]


def test_paths_are_assembled_in_row_order():
    start = np.random.default_rng(0).permutation(60)
    cv = CombinatorialPurgedKFold(6, 3, start=start, end=start + 1)
    parts = [np.c_[test, np.full(len(test), i)] for i, (_, test) in enumerate(cv.split())]
    paths = cv.assemble_paths(parts)
    assert_array_equal(paths[..., 0], np.tile(np.arange(60), (10, 1)))
    assert_array_equal(paths[..., 1], cv.paths[:, start // 10])
    with pytest.raises(LengthMismatchError, match="one array per split"):
        cv.assemble_paths(parts[1:])
    with pytest.raises(LengthMismatchError, match="split 19"):
        cv.assemble_paths([*parts[:-1], parts[-1][1:]])


def brute_force_train(start, end, blocks, percent):
    rows = range(len(start))
    removed = set()
    for block in blocks:
        low, high = min(start[block]), max(end[block])
        removed |= {row for row in rows if start[row] <= high and end[row] >= low}
        later = sorted(time for time in start if time > high)
        embargoed = later[: math.ceil(Fraction(percent, 100) * len(start))]
        removed |= {row for row in rows if start[row] in embargoed}
    return [row for row in rows if row not in removed]


@pytest.mark.parametrize("seed", range(150))
def test_against_brute_force(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_folds = rng.integers(30, 80), rng.integers(3, 7)
    start = rng.integers(0, rng.choice([15, 60, 1000]), n_rows) * rng.choice([1, 0.25])
    end = start + rng.integers(0, 1 + np.ptp(start) // 8, n_rows)
    percent, n_test = int(rng.choice([0, 1, 7, 10])), rng.integers(1, 3)
    given = {"start": start, "end": end, "embargo": percent / 100}

    folds = [test for _, test in PurgedKFold(n_folds, start=start, end=start).split()]
    assert sorted(np.concatenate(folds)) == list(range(n_rows))
    assert all(start[folds[i]].max() < start[folds[i + 1]].min() for i in range(n_folds - 1))

    for cv, choices in [
        (PurgedKFold(n_folds, **given), combinations(range(n_folds), 1)),
        (PurgedWalkForward(n_folds - 1, **given), combinations(range(1, n_folds), 1)),
        (CombinatorialPurgedKFold(n_folds, n_test, **given), combinations(range(n_folds), n_test)),
    ]:
        splits = cv.split(start)
        for chosen in choices:
            runs = groupby(range(n_folds), chosen.__contains__)
            blocks = [np.concatenate([folds[i] for i in run]) for tested, run in runs if tested]
            expected = brute_force_train(start, end, blocks, percent)
            if isinstance(cv, PurgedWalkForward):
                expected = [row for row in expected if start[row] < start[blocks[0]].min()]
            if not expected:
                with pytest.raises(EmptyInputError):
                    next(splits)
                break
            train, test = next(splits)
            assert train.tolist() == expected
            assert test.tolist() == sorted(np.concatenate(blocks))
            assert not ((start[train, None] <= end[test]) & (end[train, None] >= start[test])).any()
        assert next(splits, None) is None


@pytest.mark.parametrize("splitter", SPLITTERS)
def test_row_order_does_not_matter(splitter):
    start = np.repeat(np.arange(50), 4)
    order = np.random.default_rng(0).permutation(200)
    shuffled = splitter(start=start[order], end=start[order] + 2, embargo=0.03)
    moved_back = [(sorted(order[a]), sorted(order[b])) for a, b in shuffled.split()]
    assert moved_back == as_lists(splitter(start=start, end=start + 2, embargo=0.03))


@pytest.mark.parametrize("counts", [(97, 1, 1, 1), (1, 97, 1, 1), (1, 1, 1, 97)])
def test_a_crowded_start_leaves_no_fold_empty(counts):
    start = np.repeat(np.arange(4), counts)
    assert tuple(len(test) for _, test in PurgedKFold(4, start=start, end=start).split()) == counts


@pytest.mark.parametrize("splitter", SPLITTERS)
def test_scikit_learn_contract(splitter):
    X = np.random.default_rng(0).normal(size=(120, 3))
    y = X @ [1, 2, 3]
    cv = splitter(**spans(120), embargo=0.02)
    scores = cross_val_score(Ridge(), X, y, cv=cv)
    assert len(scores) == cv.get_n_splits() and scores.min() > 0.9
    search = clone(GridSearchCV(Ridge(), {"alpha": [0.01, 100]}, cv=cv)).fit(X, y)
    assert search.best_params_ == {"alpha": 0.01}
    assert as_lists(pickle.loads(pickle.dumps(cv))) == as_lists(cv)
    assert repr(cv).startswith(splitter.__name__)


def test_a_million_rows_take_linear_memory():
    start = np.random.default_rng(0).permutation(1_000_000)
    tracemalloc.start()
    sizes = [len(train) for train, _ in PurgedKFold(4, start=start, end=start + 10).split()]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sizes == [749_990, 749_980, 749_980, 749_990]
    assert peak < 10 * start.nbytes


def test_errors():
    with pytest.raises(EmptyInputError, match="split 1, which tests fold 1"):
        as_lists(PurgedKFold(3, **spans(12, 4)))
    with pytest.raises(LengthMismatchError, match=r"X \(11\), got 12"):
        next(PurgedKFold(3, **spans(12)).split(np.zeros((11, 2))))
    with pytest.raises(FeatureImportanceError, match="each of the 3 folds, got 2"):
        PurgedKFold(3, start=[0, 0, 1, 1], end=[1, 1, 1, 1])
    with pytest.raises(
        FeatureImportanceError, match="n_test_splits must be an integer from 1 to 2"
    ):
        CombinatorialPurgedKFold(3, 3, **spans(12))
    with pytest.raises(TypeError, match="start"):
        PurgedKFold(3)
    for n_splits in (1, 2.5, None):
        with pytest.raises(FeatureImportanceError, match="n_splits"):
            PurgedKFold(n_splits, **spans(12))
    for embargo in (-0.1, 5, np.nan, "1D", np.timedelta64(1, "D")):
        with pytest.raises(FeatureImportanceError, match="embargo"):
            PurgedKFold(3, **spans(12), embargo=embargo)


def test_splitters_saved_by_the_first_release_still_split():
    # A fitted search holds its splitter. Each was saved beside its splits: never write this again.
    fixture = Path(__file__).parents[1] / "fixtures" / "splitters-format-1.pickle"
    saved = pickle.loads(fixture.read_bytes())
    assert [type(cv) for cv, _ in saved] == SPLITTERS
    for cv, splits in saved:
        assert as_lists(cv) == as_lists(pickle.loads(pickle.dumps(cv))) == splits


@pytest.mark.parametrize(
    "shift",
    [
        lambda times: (times - 20) / 8,
        lambda times: (times - 20).astype("f4") * 1e30,
        lambda times: times.astype("u8") + np.uint64(2**63 - 20),
        lambda times: times + (2**63 - 43),
        lambda times: times + np.int64(-(2**63)),
    ],
)
def test_only_the_order_of_numeric_times_matters(shift):
    plain = spans(40)
    shifted = {name: shift(times) for name, times in plain.items()}
    expected = as_lists(PurgedKFold(5, **plain, embargo=0.1))
    assert as_lists(PurgedKFold(5, **shifted, embargo=0.1)) == expected


@pytest.mark.parametrize("n_days", [200_000, 213_504])
def test_an_embargo_too_long_for_the_times_unit_still_bars_all_later_rows(n_days):
    days = np.arange(0, 300, 10).astype("M8[D]").astype("M8[ns]")
    cv = PurgedKFold(3, start=days, end=days, embargo=np.timedelta64(n_days, "D"))
    with pytest.raises(EmptyInputError, match="split 0"):
        as_lists(cv)
