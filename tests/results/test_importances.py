import pickle
import pickletools
from pathlib import Path

import narwhals as nw
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sample_results import NO_INTERVAL, held_out, impurity
from scipy import stats
from sklearn.linear_model import Ridge

import featimp
from featimp import FeatureImportanceError
from featimp.results import saving

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
nan = np.nan


def test_statistics_are_numpys():
    values = np.random.default_rng(0).normal(size=(6, 40))
    result = impurity(values)
    assert_array_equal(result.importances_mean, values.mean(axis=1))
    assert_allclose(result.importances_std, values.std(axis=1))
    assert_allclose(result.stderr, stats.sem(values, axis=1))


def test_nan_is_left_out():
    result = impurity([[1, nan, 3], [nan, 5, nan], [nan, nan, nan]])
    assert_array_equal(result.importances_mean, [2, 5, nan])
    assert_array_equal(result.importances_std, [1, 0, nan])
    assert_array_equal(result.stderr, [1, nan, nan])


def test_one_value_has_no_standard_error_unless_exact():
    assert_array_equal(impurity([0.3, 0.7]).stderr, [nan, nan])
    assert_array_equal(impurity([0.3, 0.7], over="exact").stderr, [0, 0])


def test_changing_a_returned_array_leaves_the_result_alone():
    result = held_out([1, 3])
    shares = result.importances_mean
    shares /= shares.sum()
    assert result["x1"].mean == 3


def test_keys_give_features_and_scikit_learns_arrays():
    result = impurity([[1, 3], [5, 9]], ["age", "importances"])
    assert (result["age"].mean, result["age"].std, result["age"].stderr) == (2, 1, 1)
    assert result["importances"] is result.importances
    assert result.feature("importances").mean == 7
    assert (
        set(dict(result)) == set(result) == {"importances", "importances_mean", "importances_std"}
    )
    assert_array_equal(dict(result.items())["importances_std"], [1, 2])
    assert "age" in result and "importances_mean" in result and "height" not in result
    with pytest.raises(KeyError, match="height"):
        result["height"]


@pytest.mark.parametrize("level", [0.5, 0.95])
def test_intervals_and_tests_are_students(level):
    samples = np.random.default_rng(1).normal(0.3, size=(5, 12))
    result = held_out(samples.mean(axis=1), stats.sem(samples, axis=1), freedom=11)
    two_sided = stats.ttest_1samp(samples, 0, axis=1)
    one_sided = stats.ttest_1samp(samples, 0, axis=1, alternative="greater")
    assert_allclose(result.confidence_interval(level), two_sided.confidence_interval(level))
    assert_allclose(result.p_values(None), one_sided.pvalue)


def test_adjustments_skip_nan():
    result = held_out(stats.norm.isf([0.04, nan, 0.01, 0.03, 0.6]), 1, freedom=np.inf)
    assert_allclose(result.p_values(), [0.09, nan, 0.04, 0.09, 0.6])
    assert_allclose(result.p_values("fdr_bh"), [0.16 / 3, nan, 0.04, 0.16 / 3, 0.6])


@pytest.mark.parametrize("adjust", ["holm", "fdr_bh", None])
def test_features_without_error(adjust):
    result = held_out([0, 2, -2, nan], 0, freedom=nan)
    assert_array_equal(result.p_values(adjust), [1, 0, 1, nan])
    assert_array_equal(result.confidence_interval(), [[0, 2, -2, nan]] * 2)
    assert_array_equal(held_out([nan]).p_values(adjust), [nan])


@pytest.mark.parametrize("member", ["confidence_interval", "p_values"])
def test_no_interval_is_an_error_with_the_reason(member):
    with pytest.raises(FeatureImportanceError, match=NO_INTERVAL):
        getattr(impurity([[1, 2, 3]]), member)()


def test_a_score_alone_is_not_tested_against_zero():
    coin = held_out([0.5], zero_is_no_effect=False, scoring="accuracy")
    with pytest.raises(FeatureImportanceError, match="what chance would score"):
        coin.p_values()
    assert list(coin.to_frame())[-2:] == ["ci_low", "ci_high"]
    X = np.random.default_rng(0).normal(size=(60, 2))
    alone = featimp.single_feature_importance(Ridge(), X, X[:, 0], scoring=["r2", "neg_max_error"])
    assert [result.zero_is_no_effect for result in alone.values()] == [True, False]


@pytest.mark.parametrize(
    ("member", "argument", "value"),
    [
        ("confidence_interval", "level", 95),
        ("confidence_interval", "level", nan),
        ("confidence_interval", "level", "0.9"),
        ("p_values", "adjust", "bonferroni"),
        ("to_frame", "library", "excel"),
        ("plot", "top", 0),
    ],
)
def test_bad_arguments_are_named(member, argument, value):
    with pytest.raises(FeatureImportanceError, match=f"{argument} must .* got {value!r}"):
        getattr(held_out([1]), member)(**{argument: value})


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_frames_are_ranked(library):
    result = held_out([0.1, nan, 0.5, -0.2])
    native = result.to_frame(library, level=0.9)
    frame = nw.from_native(native)
    assert type(native).__module__.startswith(library)
    assert frame["feature"].to_list() == ["x2", "x0", "x3", "x1"]
    assert_array_equal(frame["ci_low"].to_numpy(), result.confidence_interval(0.9)[0][[2, 0, 3, 1]])
    assert_array_equal(frame["p_holm"].to_numpy(), result.p_values()[[2, 0, 3, 1]])


def test_a_frame_has_no_interval_that_the_result_lacks():
    frame = impurity([[1, 2], [3, 5]]).to_frame()
    assert list(frame) == ["feature", "mean", "std", "stderr"]
    assert NO_INTERVAL in frame.attrs["notes"]


def test_a_pickle_names_no_class_of_ours_but_the_result():
    result = held_out([0.1, 0.5])
    shown = repr(result)
    saved = pickle.dumps(result)
    words = {word for _, word, _ in pickletools.genops(saved) if isinstance(word, str)}
    assert "format" in words and not words & {"Uncertainty", "Summary"}
    assert repr(pickle.loads(saved)) == shown


def test_results_saved_in_format_1_still_open():
    saved = Path(__file__).parents[1] / "fixtures" / "results-format-1.pickle"
    permutation, mdi = pickle.loads(saved.read_bytes())
    assert permutation.feature_names == ["age", "income"]
    assert (permutation.baseline_score, permutation.scoring) == (0.75, "r2")
    assert_allclose(permutation.confidence_interval()[0], [0.479577, 0.229577], atol=1e-6)
    assert_array_equal(mdi.importances_mean, [0.75, 0.25])
    assert NO_INTERVAL in repr(mdi)
    assert (mdi.needs_confirming, permutation.needs_confirming) == (True, False)
    assert permutation.title == "Permutation importance"


def test_a_newer_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(saving, "FORMAT", 99)
        saved = pickle.dumps(held_out([1]))
    with pytest.raises(FeatureImportanceError, match=r"format 99.*upgrade"):
        pickle.loads(saved)
