import io

import numpy as np
import pandas as pd
import pytest
import shap
from matplotlib import pyplot
from reader_checks import make_frame

import featimp

ODD = r"$\frac{a$ <b>"


@pytest.fixture(scope="module")
def found():
    pyplot.switch_backend("agg")
    frame, y = make_frame(0, "binary")
    frame = frame.rename(columns={"size": ODD}).assign(day=pd.date_range("2020", periods=len(y)))
    yield featimp.shap_values(featimp.RandomForestClassifier(5).fit(frame, y), frame)
    pyplot.close("all")


def drawn(ax):
    ax.figure.savefig(io.BytesIO(), dpi=30)
    return ax


def test_the_beeswarm_has_each_rows_value_by_rank(found):
    ax = drawn(found.plot(top=3))
    order = np.argsort(-np.abs(found.values[..., 1]).mean(axis=0))[:3]
    assert [label.get_text() for label in ax.get_yticklabels()] == [
        found.feature_names[at] for at in order
    ]
    dots = np.sort(ax.collections[0].get_offsets()[:, 0])
    np.testing.assert_array_equal(dots, np.sort(found.values[:, order[0], 1]))


def test_the_waterfall_ends_at_the_rows_output(found):
    bars = drawn(found.plot_row(-1, top=2, output=0)).patches
    assert len(bars) == 3
    total = found.base_values[-1, 0] + found.values[-1, :, 0].sum()
    assert bars[0].get_x() + bars[0].get_width() == pytest.approx(total)


@pytest.mark.parametrize("name", [ODD, "colour", "day"])
def test_a_features_plot_has_every_row(found, name):
    ax = drawn(found.plot_feature(name))
    assert sum(len(dots.get_offsets()) for dots in ax.collections) == len(found.values)
    assert name in ax.get_title()


def test_shaps_own_plots_take_the_explanation(found):
    explanation = found.to_shap()[:, :, 1]
    explanation.feature_names[0] = "size"
    np.testing.assert_array_equal(explanation.values, found.values[..., 1])
    for plot, part in [
        (shap.plots.beeswarm, explanation),
        (shap.plots.bar, explanation),
        (shap.plots.waterfall, explanation[0]),
        (shap.plots.scatter, explanation[:, "count"]),
    ]:
        pyplot.figure()
        assert plot(part, show=False).figure.axes
