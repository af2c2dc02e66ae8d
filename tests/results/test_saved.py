import json
import pickle
from pathlib import Path

import numpy as np
import pytest

SAVED = Path(__file__).parents[1] / "fixtures" / "results-format-2.pickle"


@pytest.fixture(scope="module")
def saved():
    return pickle.loads(SAVED.read_bytes())


@pytest.mark.parametrize("name", ["attributions", "report", "mda"])
def test_results_in_format_2_open_whole(saved, name):
    """A report holds effects, pairs and segments. Each result was saved beside its own JSON."""
    result, text = saved[name]
    found, expected = json.loads(result.to_json()), json.loads(text)
    assert found.keys() >= expected.keys()
    for key in expected.keys() & {"values", "importances", "effects", "provenance", "mean"}:
        assert json.dumps(found[key])[:200] == json.dumps(expected[key])[:200]
    assert repr(result)


def test_a_saved_report_and_explainer_and_selector_still_work(saved):
    assert "depends most on" in saved["report"][0].to_html()
    values = saved["explainer"](saved["X"]).values
    np.testing.assert_allclose(values, saved["attributions"][0].values, atol=1e-12)
    np.testing.assert_array_equal(saved["selector"].transform(saved["X"]), saved["X"][:, :2])
