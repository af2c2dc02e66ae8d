"""Importance by segment as a heat map, or as lines over periods."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from featimp.results.canvas import NOTE_SIZE, axes_for, finish, legend, name_rows, rows_height
from featimp.results.lettering import PLAIN_TEXT, wrap
from featimp.results.view import BLUE, MARK, check_top, formatter_for, ranking

if TYPE_CHECKING:
    from featimp.results.segments import Segments

_SCALE = LinearSegmentedColormap.from_list("", ["#f6f8fb", BLUE])
_MOST_CELLS, _MOST_TICKS = 16, 10


def plot_segments(parts: "Segments", ax: Axes | None, top: int | None) -> Axes:
    shown, differs = (
        ranking(parts.whole.importances_mean)[: check_top(top)],
        parts.p_values() < 0.05,
    )
    names = [parts.feature_names[at] + f" {MARK}" * bool(differs[at]) for at in shown]
    labels = parts.labels if parts.are_periods else parts._largest(_MOST_CELLS)
    means = np.array([parts[label].importances_mean[shown] for label in labels]).T
    note = f"{MARK} differs between segments (p < 0.05). " * bool(differs[shown].any())
    note += f"The {len(labels)} largest of {len(parts):,} segments." * (len(labels) < len(parts))
    texts, ticks = [wrap(str(label), 18) for label in labels], np.arange(len(labels))
    if parts.are_periods:
        ax, colours = axes_for(ax, 8.5, 4.5), [f"C{at}" for at in range(len(names))]
        for line, colour in zip(means, colours, strict=True):
            ax.plot(line, color=colour, linewidth=2, marker="o" * (len(labels) < 25), markersize=4)
        legend(ax, colours, names)
        ticks = ticks[:: -(-len(ticks) // _MOST_TICKS)]
        finish(ax, "Importance over time", note, parts.whole.quantity, "y")
    else:
        ax = axes_for(ax, 3.5 + 0.75 * max(3, len(labels)), rows_height(names) + 0.5)
        most, write = (
            np.nan_to_num(means).max(initial=0) or 1,
            formatter_for(np.nan_to_num(means), 3),
        )
        ax.imshow(means, _SCALE, aspect="auto", vmin=0, vmax=most)
        for (row, column), value in np.ndenumerate(means):
            ink = "white" if value > 0.6 * most else "#222222"
            ax.text(column, row, write(value), ha="center", va="center", size=NOTE_SIZE, color=ink)
        name_rows(ax, names)
        finish(ax, f"By segment: {parts.whole.quantity}", note, "", "x").grid(False)
    if sum(len(texts[at]) for at in ticks) > 8 * len(ticks):
        ax.set_xticks(ticks, [texts[at] for at in ticks], rotation=35, ha="right", **PLAIN_TEXT)
    else:
        ax.set_xticks(ticks, [texts[at] for at in ticks], **PLAIN_TEXT)
    ax.xaxis.label.set_fontsize(NOTE_SIZE)
    return ax
