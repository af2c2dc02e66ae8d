"""Progress bars that show where someone is watching, and stay out of logs."""

import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from tqdm import tqdm

Advance: TypeAlias = Callable[[float], object]

DELAY_SECONDS = 2.0
_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"


class _Bar(tqdm):  # type: ignore[misc]
    monitor_interval = 0  # tqdm's monitor thread would outlive the call


# tqdm's own lock makes a semaphore, which on macOS starts a process to track it.
_Bar.set_lock(threading.RLock())


# One bar in a process at a time: nested calls may run on threads that know nothing of their caller.
_shown: dict[str, _Bar] = {}


@contextmanager
def progress_bar(total: float, description: str, progress: bool | None) -> Iterator[Advance]:
    """Give a function that reports finished work, out of `total`; fractions are fine.

    None shows a bar after two seconds on a terminal or in a notebook, True at once and anywhere,
    and False never. Inside another call, only that call's bar shows.
    """
    is_inner = bool(_shown) or threading.current_thread().name.startswith("featimp")
    is_on = not is_inner and (_is_watched() if progress is None else progress)
    looks = {"bar_format": _FORMAT, "leave": bool(progress), "miniters": 0, "smoothing": 0}
    delay = 0 if progress else DELAY_SECONDS
    with _Bar(desc=description, total=total, disable=not is_on, delay=delay, **looks) as bar:
        try:
            outer = _shown.setdefault("bar", bar)
            # Work in a nested call isn't counted, but keeps the clock on the bar running.
            yield lambda work: outer.update(min(work, total - bar.n) if outer is bar else 0)
        finally:
            if _shown.get("bar") is bar:
                _shown.clear()


def _is_watched() -> bool:
    if type(sys.stderr).__module__.startswith(("ipykernel.", "marimo.")):
        return True
    # Worker processes share their parent's terminal, and their bars would overwrite each other.
    is_terminal = hasattr(sys.stderr, "isatty") and sys.stderr.isatty()
    return is_terminal and multiprocessing.parent_process() is None
