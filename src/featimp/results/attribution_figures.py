"""Shapley values of one output as a beeswarm, a waterfall, and against a feature's own values."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap
from scipy import stats

from featimp.arrays import Floats, Indices
from featimp.results.canvas import GREY, NOTE_SIZE, axes_for, finish, name_rows, rows_height
from featimp.results.view import BLUE, check_top, ranking, short_number

if TYPE_CHECKING:
    from featimp.results.attributions import Attributions

_RED = "#d1495b"
_SCALE = LinearSegmentedColormap.from_list("", [BLUE, "#b9a3c9", _RED]).with_extremes(bad="#a5a5a5")
_MOST_DOTS, _MOST_LEVELS = 3000, 20


def beeswarm(found: "Attributions", ax: Axes | None, top: int | None) -> Axes:
    shown, rows = ranking(np.abs(found.values).mean(axis=0))[: check_top(top)], _some_rows(found)
    names = [found.feature_names[feature] for feature in shown]
    ax = axes_for(ax, 8, max(3, rows_height(names)))
    has_grey = False
    for place, feature in enumerate(shown.tolist()):
        own = found.feature_values[rows, feature]
        ranks = (stats.rankdata(own, nan_policy="omit") - 0.5) / max(1, np.sum(own == own))
        if (known := ranks[ranks == ranks]).size and np.ptp(known):
            ranks = (ranks - known.min()) / np.ptp(known)
        ranks = np.full(len(rows), np.nan) if feature in found.levels else ranks
        has_grey |= bool(np.isnan(ranks).any())
        _swarm(ax, found.values[rows, feature], place, _SCALE(np.ma.masked_invalid(ranks)))
    bar = ax.figure.colorbar(ScalarMappable(cmap=_SCALE), ax=ax, aspect=40, shrink=0.7, pad=0.02)
    bar.set_ticks([0, 1], labels=["low", "high"], size=NOTE_SIZE)
    bar.set_label("the feature's value" + "\n(grey: a level or a gap)" * has_grey, size=NOTE_SIZE)
    bar.ax.tick_params(length=0)
    bar.ax.spines[:].set_visible(False)
    ax.axvline(0, color=GREY, linewidth=0.9, zorder=0)
    name_rows(ax, names)
    return finish(ax, "How each feature moves each row", _effect(found), "", "x")


def waterfall(found: "Attributions", row: int, ax: Axes | None, top: int | None) -> Axes:
    order = ranking(np.abs(found.values[row]))
    count = len(order) if (top := check_top(top)) is None or top + 1 >= len(order) else top
    steps, names = found.values[row, order[:count]], [_cell(found, row, at) for at in order[:count]]
    if count < len(order):
        steps = np.append(steps, found.values[row, order[count:]].sum())
        names.append(f"{len(order) - count:,} other features")
    base = found.base_values[row]
    ends = base + steps[::-1].cumsum()[::-1]
    ax, places = axes_for(ax, 8, rows_height(names) + 0.5), np.arange(len(steps))
    ax.barh(places, steps, 0.62, ends - steps, color=np.where(steps > 0, _RED, BLUE))
    ax.vlines(ends[1:], places[:-1] + 0.31, places[1:] - 0.31, color=GREY, linewidth=0.7)
    for place, step, end in zip(places, steps, ends, strict=True):
        text, at = f"{'+' * int(step > 0)}{short_number(step)}", (max(end, end - step), place)
        ax.annotate(text, at, (4, 0), textcoords="offset points", va="center", size=NOTE_SIZE + 0.5)
    low, high = min(base, ends.min()), max(base, ends.max())
    ax.set_xlim(low - 0.12 * (high - low or 1), high + 0.16 * (high - low or 1))
    name_rows(ax, names)
    ax.set_ylim(len(names) + 0.25, -1.25)
    for label, value, line, edge in (
        ("this row", ends[0], -0.85, 0.0),
        ("average", base, len(names) - 0.15, len(names) - 1.0),
    ):
        ax.vlines(
            value, line + 0.25 * np.sign(edge - line), edge, color=GREY, linewidth=0.7, zorder=0
        )
        ax.text(
            value, line, f"{label}: {short_number(value)}", ha="center", va="center", weight="bold"
        )
    return finish(ax, f"From the average to row {row:,}", found.unit, "", "x")


def dependence(found: "Attributions", feature: int, ax: Axes | None) -> Axes:
    rows, name = _some_rows(found), found.feature_names[feature]
    own, values = found.feature_values[rows, feature], found.values[rows, feature]
    title, is_gap = f"How {name} moves each row", np.isnan(own)
    if feature in found.levels or is_gap.all():
        codes = np.where(is_gap, -1, own).astype(np.int64)
        present, counts = np.unique(codes, return_counts=True)
        kept = present[ranking(counts)[:_MOST_LEVELS]].tolist()
        kept.sort(key=lambda code: -values[codes == code].mean())
        labels = [*found.levels.get(feature, ()), "missing" if feature in found.levels else name]
        names = [labels[code] for code in kept]
        ax = axes_for(ax, 7.5, max(2.5, rows_height(names)))
        for place, code in enumerate(kept):
            _swarm(ax, values[codes == code], place, BLUE)
        ax.axvline(0, color=GREY, linewidth=0.9, zorder=0)
        name_rows(ax, names)
        part = f" ({len(kept)} commonest of {len(present):,} levels)" * (len(kept) < len(present))
        return finish(ax, title + part, _effect(found), "", "x")
    ax = axes_for(ax, 7, 4.2)
    shown = own.astype("M8[us]") if feature in found.times else own
    ax.scatter(shown[~is_gap], values[~is_gap], 12, color=BLUE, alpha=0.55, linewidths=0)
    if is_gap.any():
        left, right = ax.get_xlim()
        ax.set_xticks([tick for tick in ax.get_xticks() if left <= tick <= right])
        centre = left - 0.06 * (right - left)
        places = centre + 0.08 * (right - left) * _offsets(values[is_gap])
        ax.scatter(places, values[is_gap], 12, color=GREY, alpha=0.55, linewidths=0)
        ax.text(centre, 1, "missing", transform=ax.get_xaxis_transform(), ha="center", color=GREY)
    ax.axhline(0, color=GREY, linewidth=0.9, zorder=0)
    return finish(ax, title, name, _effect(found), "y")


def _effect(found: "Attributions") -> str:
    return f"Shapley value: change in {found.unit}"


def _some_rows(found: "Attributions") -> Indices:
    """In random order, so that no part of a sorted table hides the rest."""
    return np.random.default_rng(0).permutation(len(found.values))[:_MOST_DOTS]


def _swarm(ax: Axes, values: Floats, place: int, colour: object) -> None:
    places = place + _offsets(values)
    ax.scatter(values, places, 10, color=colour, alpha=0.8, linewidths=0, rasterized=True)


def _offsets(values: Floats) -> Floats:
    """Dots spread out, by up to 0.4, where there are many."""
    bins = ((values - values.min()) / (np.ptp(values) or 1) * 60).astype(np.int64)
    counts = np.bincount(bins)
    widths = counts[bins] / max(counts.max(), 8)
    return np.asarray(0.4 * widths**0.7 * np.random.default_rng(0).uniform(-1, 1, len(values)))


def _cell(found: "Attributions", row: int, feature: int) -> str:
    name, cell = found.feature_names[feature], found._cells(feature)[row]
    if np.isnan(found.feature_values[:, feature]).all():
        return name
    return f"{name} = {cell if isinstance(cell, str) else short_number(cell)}"
