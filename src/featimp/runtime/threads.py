"""Run kernels that release the GIL on threads, with results taken in task order."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from math import inf
from time import monotonic, sleep
from typing import TypeVar

import joblib
import numpy as np
from numpy.typing import NDArray

from featimp.errors import FeatureImportanceError
from featimp.inputs.vectors import is_count

Task = TypeVar("Task")
Result = TypeVar("Result")

_default_threads: ContextVar[int | None] = ContextVar("default_threads", default=None)
_core_count = cache(joblib.cpu_count)


def thread_count(n_jobs: int | None) -> int:
    """None is every core the process may use, or what `default_threads` says; -2 all but one."""
    if n_jobs is None:
        return _default_threads.get() or int(_core_count())
    if not is_count(n_jobs, -inf) or n_jobs == 0:
        raise FeatureImportanceError(f"n_jobs must be None or a nonzero integer, got {n_jobs!r}")
    return int(n_jobs if n_jobs > 0 else max(1, _core_count() + 1 + n_jobs))


@contextmanager
def default_threads(count: int) -> Iterator[None]:
    """Set what `n_jobs=None` means in this thread, so that nested work doesn't oversubscribe."""
    token = _default_threads.set(count)
    try:
        yield
    finally:
        _default_threads.reset(token)


def run_tasks(
    work: Callable[[Task], Result],
    tasks: Sequence[Task],
    consume: Callable[[Result], object],
    n_threads: int,
    stop: NDArray[np.uint8] | None = None,
) -> None:
    """Call `consume(work(task))` for each task: `work` on threads, `consume` here and in order.

    No thread outlives the call. Tasks must be short enough for Ctrl-C to wait for, or else poll
    `stop[0]`, which is set on any error; those never run on this thread, which takes the signal.
    """
    if stop is None and (n_threads == 1 or len(tasks) == 1):
        for task in tasks:
            consume(work(task))
        return
    pending: deque[Future[Result]] = deque()
    prefix = f"featimp-{id(pending)}-"
    pool = ThreadPoolExecutor(n_threads, prefix, _default_threads.set, (1,))
    try:
        if stop is None and 0 < len(tasks) <= n_threads:
            # With nothing left to hand out, this thread saves starting one.
            pending.extend(pool.submit(work, task) for task in tasks[1:])
            with default_threads(1):
                consume(work(tasks[0]))
            tasks = ()
        for task in tasks:
            pending.append(pool.submit(work, task))
            if len(pending) > 2 * n_threads:
                consume(_await(pending.popleft()))
        while pending:
            consume(_await(pending.popleft()))
        pool.shutdown()
    except BaseException:
        if stop is not None:
            stop[0] = 1
        pool.shutdown(cancel_futures=True)
        _outwait(prefix)
        raise


def _outwait(prefix: str) -> None:
    """A pool doesn't know a thread whose start Ctrl-C cut short, and it may never have begun."""
    deadline = monotonic() + 5
    while monotonic() < deadline and any(t.name.startswith(prefix) for t in threading.enumerate()):
        sleep(0.001)


def map_tasks(
    work: Callable[[Task], Result], tasks: Sequence[Task], n_threads: int
) -> list[Result]:
    results: list[Result] = []
    run_tasks(work, tasks, results.append, n_threads)
    return results


def slices(length: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def _await(future: Future[Result]) -> Result:
    # A wait without a time limit can't be interrupted on Windows.
    while not future.done():
        wait([future], timeout=0.2)
    return future.result()
