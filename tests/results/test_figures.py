import subprocess
import sys
from itertools import combinations
from warnings import catch_warnings, simplefilter

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from numpy.testing import assert_allclose
from sample_results import AWKWARD_NAMES, NO_INTERVAL, held_out, impurity

from featimp import compare

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


@pytest.fixture(autouse=True)
def headless():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def words(figure):
    return " ".join(text.get_text().replace("\n", " ") for text in figure.findobj(Text))


def assert_legible(figure):
    figure.canvas.draw()
    texts = []
    for ax in figure.axes:
        low, high = ax.get_xlim()
        ticks = [tick for tick in ax.get_xticklabels() if low <= tick.get_position()[0] <= high]
        texts += [ax.title, ax.xaxis.label, *ticks, *ax.get_yticklabels(), *ax.texts]
    boxes = [(text.get_text(), text.get_window_extent()) for text in texts if text.get_text()]
    for text, box in boxes:
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), text
    for (one, one_box), (other, other_box) in combinations(boxes, 2):
        assert not one_box.overlaps(other_box), (one, other)


def test_bars_are_ranked_and_lines_are_the_intervals():
    result = held_out([0.1, 0.5, -0.2], [0.01, 0.02, 0.03])
    ax = result.plot(level=0.9)
    assert [name.get_text() for name in ax.get_yticklabels()] == ["x1", "x0", "x2"]
    assert ax.yaxis_inverted()
    assert_allclose([bar.get_width() for bar in ax.patches], [0.5, 0.1, -0.2])
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert_allclose(ends, np.transpose(result.confidence_interval(0.9))[[1, 0, 2]])
    assert any(list(line.get_xdata()) == [0, 0] for line in ax.lines)
    assert "90% interval over the sampling of rows" in words(ax.figure)


def test_the_spread_over_trees_is_not_drawn():
    ax = impurity([[0.9, 0.5], [0.1, 0.5]]).plot()
    assert not ax.collections
    assert NO_INTERVAL in words(ax.figure)


def test_top_limits_the_bars():
    result = held_out(np.arange(25))
    assert [len(result.plot(top=top).patches) for top in (3, None)] == [3, 25]


@pytest.mark.parametrize("names", [["one"], [f"x{i}" for i in range(1000)], AWKWARD_NAMES])
def test_nothing_overlaps_or_is_cut_off(names):
    values = np.linspace(1e-7, -1e-8, len(names))
    result = held_out(values, 1e-7, names)
    assert_legible(result.plot().figure)
    results = {"MDI": impurity(values + 1, names), r"$\frac{$ and more" * 6: result}
    assert_legible(compare(results).plot())


def test_long_names_are_wrapped_whole():
    ax = held_out(-np.arange(len(AWKWARD_NAMES)), names=AWKWARD_NAMES).plot()
    assert [name.get_text().replace("\n", "") for name in ax.get_yticklabels()] == AWKWARD_NAMES


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_draws_on_the_axes_given(layout):
    figure, axes = pyplot.subplots(1, 2, figsize=(11, 4), layout=layout)
    result = held_out([0.3, 0.01], names=["mean fractal dimension", "age"])
    assert all(result.plot(ax) is ax for ax in axes)
    assert len(pyplot.get_fignums()) == 1
    assert_legible(figure)


@pytest.mark.parametrize("means", [[0, 0], [np.nan, np.nan], [np.inf, 1]])
def test_values_without_a_scale(means):
    assert_legible(held_out(means, 0).plot().figure)


def test_names_are_written_in_the_fonts_that_matplotlib_is_given():
    letter = "\N{MATHEMATICAL BOLD FRAKTUR CAPITAL A}"  # in a font that Matplotlib ships
    with pyplot.rc_context({"font.family": ["DejaVu Sans", "STIXGeneral"]}), catch_warnings():
        simplefilter("error")  # as for a missing letter
        assert_legible(held_out([1], names=[letter]).plot().figure)


def test_matplotlib_is_optional():
    script = """
import sys
sys.modules["matplotlib"] = None
import featimp, numpy
result = featimp.Importances(["age"], numpy.ones((1, 1)), "method", "trees", "no reason")
print(result, result._repr_html_())
result.plot()
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "age" in run.stdout
    assert "pip install matplotlib" in run.stderr
