"""Progress bars that show where someone is watching, and stay out of logs."""

import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from time import monotonic
from typing import TypeAlias

from tqdm import tqdm

Advance: TypeAlias = Callable[[float], object]

DELAY_SECONDS = 2.0
_REDRAW_SECONDS = 0.1
_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


class _Bar(tqdm):  # type: ignore[misc]
    monitor_interval = 0  # tqdm's monitor thread would outlive the call


# tqdm's own lock makes a semaphore, which on macOS starts a process to track it.
_Bar.set_lock(threading.RLock())


class _Meter:
    """Counts work from any thread. The bar is made when first due, so short calls skip it."""

    def __init__(self, total: float, description: str, progress: bool | None) -> None:
        self.total, self.description, self.is_forced = total, description, bool(progress)
        self.done = 0.0
        self.started = monotonic()
        self.due = self.started + (DELAY_SECONDS if progress is None else 0 if progress else inf)
        self.bar: _Bar | None = None
        self.drawing = threading.Lock()

    def advance(self, work: float) -> None:
        self.done += work
        if monotonic() >= self.due and self.drawing.acquire(blocking=False):
            try:
                self._draw()
            finally:
                self.drawing.release()

    def tick(self, _work: float) -> None:
        """Work in a nested call isn't counted, but keeps the clock on the bar running."""
        self.advance(0)

    def close(self) -> None:
        with self.drawing:
            self.due = inf
            if self.bar is not None:
                self.bar.n = min(self.done, self.total)
                self.bar.close()

    def _draw(self) -> None:
        if self.due == inf or (self.bar is None and not (self.is_forced or _is_watched())):
            self.due = inf
            return
        done = min(self.done, self.total)
        if self.bar is None:
            self.bar = _Bar(
                desc=self.description,
                total=self.total,
                initial=done,
                bar_format=_FORMAT,
                leave=self.is_forced,
            )
            # The time and the rate count from the start of the work, not of the bar.
            self.bar.initial = 0
            self.bar.start_t -= monotonic() - self.started
        self.bar.n = done
        self.bar.refresh()
        self.due = monotonic() + _REDRAW_SECONDS


# One bar in a process at a time: nested calls may run on threads that know nothing of their caller.
_shown: dict[str, _Meter] = {}


@contextmanager
def progress_bar(total: float, description: str, progress: bool | None) -> Iterator[Advance]:
    """Give a function that reports finished work, out of `total`; fractions are fine.

    None shows a bar after two seconds on a terminal or in a notebook, True at once and anywhere,
    and False never. Inside another call, only that call's bar shows.
    """
    on_worker = threading.current_thread().name.startswith("featimp")
    meter = _Meter(total, description, False if on_worker else progress)
    try:
        outer = _shown.setdefault("meter", meter)
        if outer is meter:
            meter.advance(0)
        yield meter.advance if outer is meter else outer.tick
    finally:
        if _shown.get("meter") is meter:
            _shown.clear()
            meter.close()


def _is_watched() -> bool:
    if type(sys.stderr).__module__.startswith(("ipykernel.", "marimo.")):
        return True
    # Worker processes share their parent's terminal, and their bars would overwrite each other.
    is_terminal = hasattr(sys.stderr, "isatty") and sys.stderr.isatty()
    return is_terminal and multiprocessing.parent_process() is None
