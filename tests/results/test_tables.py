from xml.etree import ElementTree

import numpy as np
import pytest
from sample_results import AWKWARD_NAMES, NO_INTERVAL, held_out, impurity

from featimp import compare

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def page_text(shown):
    return " ".join(ElementTree.fromstring(shown._repr_html_()).itertext())


def test_text_is_ranked_and_says_what_the_interval_is():
    result = held_out([-0.00001, 0.5, np.nan], names=["noise", "age", "gone"], freedom=np.inf)
    assert repr(result).splitlines() == [
        "Permutation importance: drop in r2 (baseline 0.75, 2 repeats, compiled engine)",
        "  mean       95% interval  feature",
        "0.5000  [ 0.4804, 0.5196]  age",
        "0.0000  [-0.0196, 0.0196]  noise",
        "   n/a  [    n/a,    n/a]  gone",
        "95% interval over the sampling of rows.",
    ]


@pytest.mark.parametrize("show", [repr, page_text])
class TestEitherDisplay:
    def test_says_why_there_is_no_interval(self, show):
        shown = show(impurity([[0.9, 0.5], [0.1, 0.5]]))
        assert NO_INTERVAL in shown and "[" not in shown

    def test_says_why_the_model_was_called(self, show):
        assert "no reader" in show(held_out([1], engine="predict", engine_reason="no reader"))

    def test_shows_the_top_of_many(self, show):
        shown = show(held_out(np.arange(1000)))
        assert "top 20 of 1,000" in shown and "x980" in shown and "x979" not in shown

    def test_shows_names_and_labels_as_typed(self, show):
        result = held_out(np.arange(len(AWKWARD_NAMES)), names=AWKWARD_NAMES)
        assert all(name in show(result) for name in AWKWARD_NAMES)
        assert "<i>it</i>" in show(compare({"<i>it</i>": result}))

    def test_spells_out_control_characters(self, show):
        assert r"a\nb\x1b[31m\u202e" in show(held_out([1], names=["a\nb\x1b[31m\u202e"]))

    @pytest.mark.parametrize(
        ("mean", "expected"),
        [(0, "0.000"), (3e-9, "3.00e-09"), (123456.7, "123457"), (np.nan, "n/a"), (np.inf, "inf")],
    )
    def test_writes_any_magnitude(self, show, mean, expected):
        assert expected in show(held_out([mean], 0))
