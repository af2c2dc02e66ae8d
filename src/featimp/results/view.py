"""What a result or a comparison shows, whether as text, as HTML or as a figure."""

import math
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from featimp.arrays import Array, Floats, Indices
from featimp.errors import FeatureImportanceError
from featimp.inputs.vectors import is_count

TOP = 20
MARK = "*"
BLUE, PALE_BLUE, ORANGE = "#3f7cb8", "#3f7cb866", "#e69a3c"


@dataclass(frozen=True)
class Panel:
    """One result's numbers, in the order of its view's names."""

    quantity: str
    mean: Floats
    interval: tuple[Floats, Floats] | None
    level: float
    interval_note: str
    zero_is_no_effect: bool
    is_markable: bool
    label: str = ""

    def span(self, rows: Indices) -> tuple[float, float]:
        """The range that holds zero and all that is finite in these rows."""
        values = np.concatenate([array[rows] for array in (self.mean, *(self.interval or ()))])
        finite = values[np.isfinite(values)]
        return float(finite.min(initial=0)), float(finite.max(initial=0))

    def formatter(self, rows: Indices) -> Callable[[float], str]:
        return formatter_for(np.array(self.span(rows)), 4)


@dataclass(frozen=True)
class View:
    title: str
    subtitle: str
    names: list[str]
    panels: list[Panel]
    rows: Indices  # the positions to show, in order
    marked: NDArray[np.bool_]
    notes: list[str]
    cautions: tuple[str, ...] = ()  # those of the notes that even a small figure shows

    def head(self, top: int | None) -> Self:
        return replace(self, rows=self.rows[: check_top(top)])

    @property
    def scope(self) -> str:
        """The subtitle, saying how many rows are left out."""
        if len(self.rows) == len(self.names):
            return self.subtitle
        return f"top {len(self.rows):,} of {len(self.names):,}, {self.subtitle}"

    def colour(self, panel: Panel, row: int) -> str:
        if panel.is_markable and self.marked[row]:
            return ORANGE
        if panel.interval is None or not panel.zero_is_no_effect:
            return BLUE
        return BLUE if panel.interval[0][row] > 0 else PALE_BLUE


@contextmanager
def optional_matplotlib() -> Iterator[None]:
    """Around the import of a module that draws."""
    try:
        yield
    except ModuleNotFoundError as error:
        error.add_note("featimp draws with Matplotlib, which is optional: pip install matplotlib")
        raise


def check_top(top: int | None) -> int | None:
    if top is not None and not is_count(top):
        raise FeatureImportanceError(f"top must be a positive integer or None, got {top!r}")
    return top


def formatter_for(values: Floats, digits: int) -> Callable[[float], str]:
    """Writes numbers alike, with so many digits for the largest, so that they line up."""
    exponent = math.floor(math.log10(np.abs(values).max() or 1))
    style = f"z.{max(digits - 1 - exponent, 0)}f" if -4 <= exponent < 9 else "z.2e"
    return lambda value: "n/a" if math.isnan(value) else format(value, style)


def ranking(values: Array) -> Indices:
    """Positions from the largest value to the smallest, with NaN last."""
    return np.argsort(-values, kind="stable")


def interval_name(level: float) -> str:
    return f"{100 * level:g}% interval"


def visible(text: str) -> str:
    """Spell out the characters that would break a line or take over the text around them."""
    return "".join(ascii(letter)[1:-1] if _is_control(letter) else letter for letter in text)


def text_width(text: str) -> int:
    """The width in terminal cells, of which East Asian characters take two."""
    return sum(
        1 + (unicodedata.east_asian_width(letter) in "WF")
        for letter in text
        if not unicodedata.combining(letter)
    )


def _is_control(letter: str) -> bool:
    overrides_direction = "\u202a" <= letter <= "\u202e" or "\u2066" <= letter <= "\u2069"
    return overrides_direction or unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp")


def choose_output(names: list[str], output: Any, is_of_classes: bool) -> int | None:
    """The position of an output that is given by name or position; None where there is just one."""
    if not names:
        return None
    if output is None and is_of_classes and len(names) == 2:
        return 1
    if str(output) in names:
        return names.index(str(output))
    if is_count(output, 0) and output < len(names):
        return int(output)
    raise FeatureImportanceError(f"output must be one of {names[:20]}, got {output!r}")


def short_number(value: float) -> str:
    """Three digits, or all those before the point."""
    if math.isnan(value):
        return "missing"
    return f"{value:z,.0f}" if 100 <= abs(value) < 1e12 else f"{value:z.3g}"


def point_name(point: Any) -> str:
    """A level, number or time, as a label."""
    if point != point:
        return "missing"
    if isinstance(point, np.datetime64):
        return str(np.datetime_as_string(point, "auto"))
    if isinstance(point, float):  # whole numbers may be years or codes, which take no commas
        return f"{point:z.0f}" if point.is_integer() and abs(point) < 1e4 else short_number(point)
    return str(point)


def of_output(unit: str, label: Any) -> str:
    """A number is called a class or an output, so that "probability of 1" isn't read as one."""
    text = point_name(label)
    if text.lstrip("-").replace(".", "", 1).isdigit():
        text = f"{'class' if unit.startswith(('prob', 'log-', 'decision')) else 'output'} {text}"
    return f"{unit} of {text}"
