"""Progress bars that stay out of logs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from tqdm import tqdm

Advance: TypeAlias = Callable[[float], object]


@contextmanager
def progress_bar(total: float, description: str, progress: bool | None) -> Iterator[Advance]:
    """Give a function that reports finished work. None shows a bar only where someone watches."""
    disable = None if progress is None else not progress
    with tqdm(total=total, desc=description, disable=disable, delay=0 if progress else 2) as bar:
        yield bar.update
