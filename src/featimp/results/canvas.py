"""What all figures share: Matplotlib, and the look of their axes."""

from typing import Any, Literal

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from featimp.results.lettering import PLAIN_TEXT, wrap

NAME_SIZE, NOTE_SIZE, TITLE_SIZE = 10, 8.5, 12
GREY = "#777777"


def new_figure(n_rows: int, n_columns: int, **options: Any) -> tuple[Figure, list[Axes]]:
    figure, grid = pyplot.subplots(n_rows, n_columns, squeeze=False, **options)
    return figure, list(grid.ravel())


def axes_for(ax: Axes | None, width: float, height: float) -> Axes:
    return ax or new_figure(1, 1, figsize=(width, height), layout="constrained")[1][0]


def finish(ax: Axes, title: str, x: str, y: str, grid: Literal["x", "y"]) -> Axes:
    ax.set_title(wrap(title, 60), size=TITLE_SIZE, weight="bold", **PLAIN_TEXT)
    ax.set_xlabel(wrap(x, 70), size=NAME_SIZE, **PLAIN_TEXT)
    ax.set_ylabel(wrap(y, 40), size=NAME_SIZE, **PLAIN_TEXT)
    ax.tick_params(length=0)
    ax.grid(False)
    ax.grid(axis=grid, color=GREY, alpha=0.2, linewidth=0.7)
    ax.set_axisbelow(True)
    ax.spines[:].set_visible(False)
    return ax


def name_rows(ax: Axes, names: list[str]) -> None:
    """From the top down, at 0, 1, ..."""
    ax.set_yticks(
        range(len(names)), [wrap(name, 34) for name in names], size=NAME_SIZE, **PLAIN_TEXT
    )
    ax.set_ylim(len(names) - 0.4, -0.6)


def rows_height(names: list[str]) -> float:
    lines = max(wrap(name, 34).count("\n") + 1 for name in names)
    return 1.3 + len(names) * max(0.36, 0.18 * lines)


def legend(owner: Figure | Axes, colours: list[str], names: list[str]) -> None:
    lines = [Line2D([], [], color=colour, linewidth=2) for colour in colours]
    place: Any = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
    place = {"loc": "outside right center"} if isinstance(owner, Figure) else place
    box = owner.legend(lines, [wrap(name, 24) for name in names], frameon=False, **place)
    for text in box.get_texts():
        text.set(**PLAIN_TEXT)
