import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import featimp

SAVED = Path(__file__).parents[1] / "fixtures" / "results-format-2.pickle"
OTHERS = SAVED.with_name("others-format-2.pickle")
RESULTS = "shap_importance sage sampled individual accumulated pairs segments"


@pytest.fixture(scope="module")
def saved():
    return pickle.loads(SAVED.read_bytes())


@pytest.mark.parametrize("name", ["attributions", "report", "mda"])
def test_results_in_format_2_open_whole(saved, name):
    """A report holds effects, pairs and segments. Each result was saved beside its own JSON."""
    result, text = saved[name]
    assert_holds(json.loads(result.to_json()), json.loads(text))
    assert repr(result)


def test_a_saved_report_and_explainer_and_selector_still_work(saved):
    assert "depends most on" in saved["report"][0].to_html()
    values = saved["explainer"](saved["X"]).values
    np.testing.assert_allclose(values, saved["attributions"][0].values, atol=1e-12)
    np.testing.assert_array_equal(saved["selector"].transform(saved["X"]), saved["X"][:, :2])


@pytest.fixture(scope="module")
def others():
    """Each was saved beside what it gave then. Never write this file again."""
    return pickle.loads(OTHERS.read_bytes())


@pytest.mark.parametrize("name", RESULTS.split())
def test_every_other_kind_of_result_keeps_its_fields(others, name):
    result, text = others[name]
    assert_holds(json.loads(result.to_json()), json.loads(text))
    assert repr(result)


@pytest.mark.parametrize("name", ["permutation", "mda"])
def test_results_in_format_3_open_whole(name):
    result, text = pickle.loads(SAVED.with_name("results-format-3.pickle").read_bytes())[name]
    assert_holds(json.loads(result.to_json()), json.loads(text))


def assert_holds(found, expected):
    """A later format may add fields."""
    if isinstance(expected, dict):
        for key in expected.keys() - {"format"}:
            assert_holds(found[key], expected[key])
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    elif isinstance(expected, float):  # intervals come from whichever SciPy is installed
        assert found == pytest.approx(expected)
    else:
        assert found == expected


def test_a_saved_comparison_and_selector_and_scorers_still_work(others):
    X, y = others["X"], others["y"]
    comparison, unconfirmed = others["comparison"]
    assert comparison.unconfirmed == unconfirmed
    assert repr(comparison)
    selector, kept = others["boruta"]
    np.testing.assert_array_equal(selector.transform(X), X[:, kept])
    for name in ("ndcg", "rank_ic"):
        scorer, score = others[name]
        assert scorer(others["forest"][0], X, y) == pytest.approx(score, abs=1e-12)


def test_a_saved_forest_remembers_its_groups_and_covers(others):
    (forest, drops, values), X, y = others["forest"], others["X"], others["y"]
    found = featimp.oob_permutation_importance(forest, X, y, random_state=0)
    np.testing.assert_allclose(found.importances, drops, atol=1e-12)
    np.testing.assert_allclose(featimp.shap_values(forest, X[:3]).values, values, atol=1e-12)
