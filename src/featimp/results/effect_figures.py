"""Effects as a grid of panels."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from featimp.results.canvas import (
    GREY,
    NAME_SIZE,
    NOTE_SIZE,
    TITLE_SIZE,
    finish,
    legend,
    new_figure,
)
from featimp.results.lettering import PLAIN_TEXT, wrap
from featimp.results.view import BLUE, check_top, choose_output, of_output, point_name, ranking

if TYPE_CHECKING:
    from featimp.results.effects import Effect, Effects

_MOST_CURVES, _MOST_LEVELS = 60, 10


def plot_effects(effects: "Effects", features: Any, top: int | None, output: Any) -> Figure:
    ranked = ranking(effects.importances().importances_mean)[: check_top(top)]
    names = [effects.feature_names[at] for at in ranked] if features is None else features
    shown = [effects[name] for name in ([names] if isinstance(names, str) else names)]
    one = None if output is None else choose_output(effects.output_names, output, False)
    outputs = list(range(len(effects.output_names) or 1)) if one is None else [one]
    n_columns = min(3, len(shown))
    n_rows = -(-len(shown) // n_columns)
    size = 0.8 + 3.3 * n_columns, 0.5 + 2.9 * n_rows
    figure, axes = new_figure(n_rows, n_columns, figsize=size, sharey=True, layout="constrained")
    unit = effects.unit if one is None else of_output(effects.unit, effects.output_names[one])
    unit = f"change in {unit}" if effects.kind == "accumulated" else unit
    for place, (ax, effect) in enumerate(zip(axes, shown, strict=False)):
        _draw(ax, effect, outputs)
        finish(ax, "", "", "" if place % n_columns else unit, "y")
        ax.set_title(wrap(effect.name, 34), size=NAME_SIZE + 1, **PLAIN_TEXT)
    for ax in axes[len(shown) :]:
        ax.remove()
    if len(outputs) > 1:
        legend(figure, [f"C{at}" for at in outputs], effects.output_names)
    figure.set_layout_engine("constrained", wspace=0.06, hspace=0.08)
    figure.suptitle(effects._title, size=TITLE_SIZE, weight="bold")
    figure.supxlabel("Grey bars show where the rows are.", size=NOTE_SIZE, color=GREY)
    return figure


def _draw(ax: Axes, effect: "Effect", outputs: list[int]) -> None:
    is_levels = effect.is_levels or effect.is_gap.all()
    kept, is_gap = np.arange(len(effect.grid)), effect.is_gap & (not is_levels)
    if is_levels:
        kept = np.sort(ranking(effect.shares)[:_MOST_LEVELS])
        places = np.arange(len(kept), dtype=np.float64)
        labels = [wrap(point_name(point), 40) for point in effect.grid[kept]]
        slant: Any = {"rotation": 40, "ha": "right"} if sum(map(len, labels)) > 28 else {}
        ax.set_xlim(-0.5, len(kept) - 0.5)
        ax.set_xticks(places, labels, **slant, **PLAIN_TEXT)
    else:
        points = effect.grid[~is_gap]
        axis: Any = ax.xaxis
        axis.update_units(points)
        places = np.asarray(axis.convert_units(points), np.float64)
        span = np.ptp(places) or 1
        ax.set_xlim(places[0] - 0.04 * span, places[-1] + (0.26 if is_gap.any() else 0.04) * span)
        if points.dtype.kind == "M":
            axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator()))  # type: ignore[no-untyped-call]
        else:
            ticks = MaxNLocator(5, integer=not (places % 1).any()).tick_values(*places[[0, -1]])
            ax.set_xticks(ticks[(places[0] <= ticks) & (ticks <= places[-1])])
        if is_gap.any():
            places = np.append(places, places[-1] + 0.16 * span)
            ax.text(
                places[-1],
                -0.02,
                "missing",
                transform=ax.get_xaxis_transform(),
                ha="center",
                va="top",
                size=NOTE_SIZE,
            )
    ax.tick_params(labelsize=NOTE_SIZE)
    is_dot = is_gap[kept] | (is_levels or len(kept) < 2)
    for at in outputs:
        colour = BLUE if len(outputs) == 1 else f"C{at}"
        if effect.individual is not None and len(outputs) == 1:
            rows = effect.individual.reshape(-1, *effect.individual.shape[-2:])[at]
            rows = rows[:: 1 + len(rows) // _MOST_CURVES, kept].T
            ax.plot(places[~is_dot], rows[~is_dot], color=GREY, alpha=0.25, linewidth=0.6)
            ax.plot(places[is_dot], rows[is_dot], "_", color=GREY, alpha=0.25)
        curve = np.atleast_2d(effect.average)[at, kept]
        ax.plot(places[~is_dot], curve[~is_dot], color=colour, linewidth=2)
        ax.plot(places[is_dot], curve[is_dot], "o", color=colour)
    heights = 0.1 * (effect.shares[kept] / (effect.shares[kept].max() or 1)) ** 0.5
    width = float(np.clip(120 / len(kept), 1, 7))
    ax.vlines(
        places,
        0,
        heights,
        transform=ax.get_xaxis_transform(),
        color=GREY,
        alpha=0.35,
        linewidth=width,
    )
    ax.margins(y=0.15)
