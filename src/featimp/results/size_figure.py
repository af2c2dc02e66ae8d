"""A cross-validated score against the number of features."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from featimp.arrays import Indices
from featimp.results.canvas import GREY, axes_for, finish
from featimp.results.statistics import Summary
from featimp.results.view import BLUE, ORANGE


def plot_sizes(sizes: Indices, scores: Summary, chosen: int, label: str, ax: Axes | None) -> Axes:
    ax, mean, error = axes_for(ax, 7, 4), scores.mean, np.nan_to_num(scores.stderr)
    ax.fill_between(sizes, mean - error, mean + error, color=BLUE, alpha=0.2, linewidth=0)
    ax.plot(sizes, mean, color=BLUE, marker="o", markersize=3)
    ax.axvline(chosen, color=GREY, linewidth=0.9, zorder=0)
    ax.plot(chosen, mean[sizes == chosen][0], "o", color=ORANGE, markersize=9)
    if sizes.max() > 20:
        ax.set_xscale("log")
    ax.xaxis.set_major_locator(
        LogLocator(subs=(1, 2, 5)) if sizes.max() > 20 else MaxNLocator(integer=True)
    )
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter("{x:,.0f}")
    title = f"{chosen:,} of {sizes.max():,} features chosen"
    return finish(
        ax, title, "features (the band is one standard error)", f"cross-validated {label}", "y"
    )
