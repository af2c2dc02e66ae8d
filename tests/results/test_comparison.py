import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sample_results import held_out, impurity

from featimp import EmptyInputError, FeatureImportanceError, compare

pytestmark = pytest.mark.filterwarnings("error")
NAMES = ["signal", "id", "harmful", "trace"]
MDI = impurity([0.5, 0.3, 0.19, 0.01], NAMES)
SHUFFLED = held_out([0.4, 0.015, -0.1, 0.0], names=NAMES)


def test_marks_what_only_mdi_rates():
    comparison = compare({"MDI": MDI, "shuffled": SHUFFLED})
    assert comparison.unconfirmed == ["id", "harmful"]
    assert [line.split()[-1] for line in repr(comparison).splitlines() if "  *  " in line] == [
        "id",
        "harmful",
    ]
    assert list(comparison.to_frame()["unconfirmed"]) == [False, True, True, False]


def test_any_held_out_interval_above_zero_confirms():
    other = held_out([0.2], names=["id"])
    assert compare({"MDI": MDI, "a": SHUFFLED, "b": other}).unconfirmed == ["harmful"]
    assert compare({"MDI": MDI, "a": SHUFFLED}, level=0.5).unconfirmed == ["harmful"]


def test_nothing_is_marked_without_both_kinds_of_evidence():
    alone = held_out([-0.1] * 4, names=NAMES, zero_is_no_effect=False, scoring="f1")
    assert compare({"a": SHUFFLED, "b": SHUFFLED}).unconfirmed == []
    assert compare({"a": MDI, "b": MDI}).unconfirmed == []
    assert compare({"a": MDI, "b": alone}).unconfirmed == []
    assert compare({"a": MDI, "b": held_out([0], names=["id"])}).unconfirmed == ["id"]


def test_rank_agreement_counts_pairs_of_shared_features():
    results = {
        "MDI": MDI,
        "shuffled": SHUFFLED,
        "reversed": held_out([2, 1, 9], names=["id", "signal", "extra"]),
        "apart": held_out([1], names=["other"]),
        "level": held_out([0] * 4, names=NAMES),
    }
    agreement = compare(results).rank_agreement
    assert agreement["MDI", "shuffled"] == pytest.approx((5 - 1) / 6)
    assert agreement["MDI", "reversed"] == pytest.approx(-1)
    assert np.isnan([agreement["MDI", "apart"], agreement["MDI", "level"]]).all()


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_features_are_matched_by_name(library):
    one, other = impurity([0.25, 0.75], ["a", "b"]), held_out([3, 2, 1], names=["b", "a", "c"])
    frame = compare({"one": one, "other": other}).to_frame(library)
    assert list(frame["feature"]) == ["b", "a", "c"]
    assert_array_equal(frame["one"], [0.75, 0.25, np.nan])
    assert_array_equal(frame["other ci_high"], other.confidence_interval()[1])
    assert "one ci_high" not in frame.columns


def test_pickles():
    comparison = compare({"MDI": MDI, "shuffled": SHUFFLED})
    assert repr(pickle.loads(pickle.dumps(comparison))) == repr(comparison)


def test_bad_input_is_named():
    with pytest.raises(EmptyInputError):
        compare({})
    with pytest.raises(FeatureImportanceError, match="got list"):
        compare([MDI])
    with pytest.raises(FeatureImportanceError, match="got dict for 'scores'"):
        compare({"scores": {"r2": MDI}})
    with pytest.raises(FeatureImportanceError, match="distinct labels"):
        compare({1: MDI, "1": MDI})
    with pytest.raises(FeatureImportanceError, match="level"):
        compare({"a": SHUFFLED}, level=95)
    with pytest.raises(FeatureImportanceError, match="distinct columns"):
        compare({"feature": MDI}).to_frame()
