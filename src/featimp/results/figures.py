"""A view as ranked bars. Sizes are in inches, and a new figure grows to fit its text."""

from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from featimp.arrays import Floats
from featimp.results.canvas import GREY, NAME_SIZE, NOTE_SIZE, TITLE_SIZE, new_figure
from featimp.results.lettering import PLAIN_TEXT, wrap
from featimp.results.view import MARK, ORANGE, PALE_BLUE, Panel, View

_NAME_LETTERS = 36
_LINE_HEIGHT, _ROW_GAP, _BAR_HEIGHT = 0.19, 0.11, 0.2
_RESULT_WIDTH, _PANEL_WIDTH = 5.2, 2.6
_PAD = 0.1


def plot_result(view: View, ax: Axes | None) -> Axes:
    panel = view.panels[0]
    figure = None
    if ax is None:
        figure, (ax,) = new_figure(1, 1, layout="none")
    centres, height = _draw_names(ax, view)
    _draw_panel(ax, view, panel, centres)
    # The names may take their room out of axes that the caller gave.
    width = _RESULT_WIDTH if figure else max(_width(ax) - _names_width(ax), 2)
    ax.set_title(wrap(view.title, _letters(width, TITLE_SIZE)), size=TITLE_SIZE, weight="bold")
    ax.set_xlabel(wrap(panel.quantity, _letters(width, NAME_SIZE)), size=NAME_SIZE, **PLAIN_TEXT)
    notes = [f"{view.scope.capitalize()}.", view.notes[0], *view.cautions]
    if panel.interval is not None:
        notes[1] = f"Lines: {notes[1]}"
    _write_notes(ax, view, notes, width, ax.xaxis.label)
    if figure:
        _fit(figure, [ax], width, height)
    elif ax.figure.figure.get_layout_engine() is None:
        _make_room(ax)
    return ax


def plot_comparison(view: View) -> Figure:
    figure, axes = new_figure(1, len(view.panels), layout="none")
    centres, height = _draw_names(axes[0], view)
    panel_width = max(_PANEL_WIDTH, _RESULT_WIDTH / len(axes))
    letters = _letters(panel_width, NAME_SIZE)
    headings = []
    for ax, panel in zip(axes, view.panels, strict=True):
        _draw_panel(ax, view, panel, centres)
        ax.set(ylim=axes[0].get_ylim())
        ax.set_xlabel(wrap(panel.quantity, letters), size=NOTE_SIZE, **PLAIN_TEXT)
        headings.append(ax.set_title(wrap(panel.label, letters), size=NAME_SIZE + 1, **PLAIN_TEXT))
    for ax in axes[1:]:
        ax.set_yticks([])
    for row, centre in zip(view.rows, centres, strict=True):
        if view.marked[row]:
            place = ((0, centre), (-5, -2.5), axes[0].get_yaxis_transform(), "offset points")
            axes[0].annotate(MARK, *place, color=ORANGE, size=13, ha="center", va="center")
    scope = _write(axes[0], view.scope, max(headings, key=_height), 8, size=NOTE_SIZE, color=GREY)
    _write(axes[0], view.title, scope, 4, size=TITLE_SIZE, weight="bold")
    lowest = max((ax.xaxis.label for ax in axes), key=_height)
    _write_notes(axes[0], view, view.notes, panel_width * len(axes), lowest)
    _fit(figure, axes, panel_width, height)
    return figure


def _draw_names(ax: Axes, view: View) -> tuple[Floats, float]:
    """Give each row the height of its wrapped name; return the rows' centres and total height."""
    names = [wrap(view.names[row], _NAME_LETTERS) for row in view.rows]
    heights = np.array([_ROW_GAP + _LINE_HEIGHT * (name.count("\n") + 1) for name in names])
    centres = heights.cumsum() - heights / 2
    ax.tick_params(axis="y", length=0, pad=11 if view.marked.any() else 6)
    ax.set_yticks(centres, names, size=NAME_SIZE, va="center", **PLAIN_TEXT)
    ax.set_ylim(heights.sum() + _ROW_GAP / 2, -_ROW_GAP / 2)
    return centres, float(heights.sum()) + _ROW_GAP


def _draw_panel(ax: Axes, view: View, panel: Panel, centres: Floats) -> None:
    mean = panel.mean[view.rows]
    known = np.isfinite(mean)
    colours = [view.colour(panel, row) for row in view.rows]
    ax.barh(centres, np.where(known, mean, 0), _BAR_HEIGHT, color=colours, linewidth=0)
    ink = rcParams["text.color"]
    if panel.interval is not None:
        low, high = (ends[view.rows] for ends in panel.interval)
        ax.hlines(centres, low, high, color=ink, linewidth=1.1, label=panel.interval_note)
        ax.plot(np.append(low, high), np.tile(centres, 2), "|", color=ink, markersize=5)
    write = panel.formatter(view.rows)
    for value, centre in zip(mean[~known], centres[~known], strict=True):
        ax.text(0, centre, f" {write(value)} ", color=GREY, size=NOTE_SIZE, va="center")
    ax.axvline(0, color=GREY, linewidth=0.9)
    least, most = panel.span(view.rows)
    margin = 0.04 * (most - least)
    ax.set_xlim(least - margin, most + margin if margin else 1)
    ax.xaxis.set_major_locator(MaxNLocator(5 if len(view.panels) == 1 else 4, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter("{x:zg}")
    ax.tick_params(axis="x", length=0, labelsize=NOTE_SIZE)
    ax.grid(False)
    ax.grid(axis="x", color=GREY, alpha=0.2, linewidth=0.7)
    ax.set_axisbelow(True)
    ax.spines[:].set_visible(False)


def _write_notes(ax: Axes, view: View, notes: list[str], width: float, above: Text) -> None:
    if any(view.colour(panel, row) == PALE_BLUE for panel in view.panels for row in view.rows):
        notes = [*notes, "Pale bars: the interval isn't above 0."]
    text = "\n".join(wrap(note, _letters(width, NOTE_SIZE)) for note in notes)
    _write(ax, text, above, -8, size=NOTE_SIZE, color=GREY, linespacing=1.4, **PLAIN_TEXT)


def _write(ax: Axes, text: str, beside: Text, gap: float, **font: Any) -> Text:
    """Write from the axes' left edge, `gap` points above another text, or below if negative."""
    anchor, coordinates = (0, int(gap > 0)), (ax.transAxes, beside)
    align = "bottom" if gap > 0 else "top"
    return ax.annotate(text, anchor, (0, gap), coordinates, "offset points", va=align, **font)


def _make_room(ax: Axes) -> None:
    """Shrink the caller's axes until their text fits the margins that plain axes would use."""
    box, needed, dpi = ax.get_window_extent(), ax.get_tightbbox(), ax.figure.dpi
    assert needed is not None
    page = ax.figure.bbox.padded(-_PAD * dpi)
    left = max(0, max(page.x0, box.x0 - 0.5 * dpi) - needed.x0)
    bottom = max(0, max(page.y0, box.y0 - 0.3 * dpi) - needed.y0)
    top = max(0, needed.y1 - page.y1)
    if left < box.width and bottom + top < box.height:
        inner = Bbox.from_extents(box.x0 + left, box.y0 + bottom, box.x1, box.y1 - top)
        ax.set_position(inner.transformed(ax.figure.transSubfigure.inverted()))
        ax.set_in_layout(True)  # so that a later tight_layout() still works


def _fit(figure: Figure, axes: list[Axes], width: float, height: float) -> None:
    """Size the figure so that each panel is `width` by `height` and all text is inside."""
    gap = 0.35
    inner_width = len(axes) * (width + gap) - gap
    figure.set_size_inches(inner_width, height)
    figure.subplots_adjust(0, 0, 1, 1, wspace=gap / width)
    box = figure.get_tightbbox().padded(_PAD)
    figure.set_size_inches(box.width, box.height)
    left, bottom = -box.x0 / box.width, -box.y0 / box.height
    figure.subplots_adjust(
        left, bottom, left + inner_width / box.width, bottom + height / box.height
    )


def _letters(width: float, font_size: float) -> int:
    """How many letters of running text fit in a width."""
    return int(width * 72 / (0.57 * font_size))


def _height(text: Text) -> int:
    return text.get_text().count("\n")


def _width(ax: Axes) -> float:
    return ax.get_window_extent().width / ax.figure.dpi


def _names_width(ax: Axes) -> float:
    return max(name.get_window_extent().width for name in ax.get_yticklabels()) / ax.figure.dpi
