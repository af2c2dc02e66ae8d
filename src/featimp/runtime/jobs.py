"""Large pieces of work, run here or on joblib's workers."""

import warnings
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4

import joblib
from joblib.parallel import BACKENDS, get_active_backend
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from featimp.runtime.progress import Advance
from featimp.runtime.threads import default_threads, run_tasks, slices, thread_count

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

_TASKS_PER_JOB = 64
_LOCAL = tuple(BACKENDS[name] for name in ("loky", "multiprocessing", "threading", "sequential"))


def worker_count(n_jobs: int | None, calls_model: bool) -> int:
    """How many joblib workers take the work; 0 where it stays in this process.

    A cluster takes everything. Local processes take only calls into a user's model, since
    compiled work is quicker on threads.
    """
    backend, _ = get_active_backend()
    if not isinstance(backend, _LOCAL):
        return max(1, int(joblib.effective_n_jobs(-1)))
    count = thread_count(n_jobs) if calls_model and n_jobs is not None else 1
    return count if count > 1 else 0


def run_jobs(
    function: Callable[[Shared, Task, Advance], Result],
    shared: Shared,
    tasks: Sequence[Task],
    n_workers: int,
    n_threads: int,
    advance: Advance,
) -> list[Result]:
    """Call `function(shared, task, advance)` for each task. A task advances by 1 in all."""
    if n_workers == 0:
        with default_threads(n_threads):
            return [function(shared, task, advance) for task in tasks]
    config = get_config()
    jobs = [partial(_on_worker, function, task, config) for task in tasks]
    backend, _ = get_active_backend()
    if hasattr(backend, "client"):
        return _run_on_dask(backend, jobs, shared, advance)
    results = []
    workers = Parallel(n_workers if n_workers > 1 else -1, return_as="generator", batch_size=1)
    for result in workers(delayed(job)(shared) for job in jobs):
        results.append(result)
        advance(1)
    return results


def share_out(
    work: Callable[[Shared, Task], Result],
    shared: Shared,
    tasks: Sequence[Task],
    consume: Callable[[Result], object],
    n_jobs: int | None,
    calls_model: bool,
    advance: Advance,
    has_threads: bool = False,
) -> None:
    """Call `consume(work(shared, task))` for each short task, in order, and advance by 1 in all.
    A worker gets its own copy of `shared`. Work that `has_threads` is run a task at a time."""

    def finish(result: Result) -> None:
        consume(result)
        advance(1 / len(tasks))

    n_threads, n_workers = (
        thread_count(n_jobs),
        worker_count(n_jobs, calls_model and len(tasks) > 1),
    )
    if not n_workers:
        with default_threads(n_threads):
            count = 1 if calls_model or has_threads else n_threads
            return run_tasks(partial(work, shared), tasks, finish, count)
    size = min(-(-len(tasks) // (2 * n_workers)), _TASKS_PER_JOB)
    # In rounds, so that few results wait in memory.
    for part in slices(len(tasks), 4 * n_workers * size):
        batches = [tasks[part][each] for each in slices(part.stop - part.start, size)]
        where = n_workers, n_threads, lambda _: advance(0)
        for results in run_jobs(_run_batch, (work, shared), batches, *where):
            for result in results:
                finish(result)


def _run_batch(given: tuple[Any, Any], tasks: Sequence[Any], advance: Advance) -> list[Any]:
    work, shared = given[0], copy(given[1])
    return [work(shared, task) for task in tasks]


def _on_worker(
    function: Callable[[Shared, Task, Advance], Result],
    task: Task,
    config: dict[str, Any],
    shared: Shared,
) -> Result:
    with default_threads(1), joblib.parallel_config("sequential"), config_context(**config):
        return function(shared, task, lambda work: None)


def _run_on_dask(
    backend: Any, jobs: Sequence[Callable[[Shared], Result]], shared: Shared, advance: Advance
) -> list[Result]:
    """Uses the backend's client itself. joblib would scatter the data, which can't be recovered
    from a lost worker, and it waits for ever on a task that the scheduler has given up."""
    submit, call = partial(backend.client.submit, **backend.submit_kwargs), uuid4().hex
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # As a task's result, the data goes to each worker once and is made again if it is lost.
        # Inside a partial, Dask doesn't search it for tasks.
        data = submit(partial(_identity, shared), key=f"featimp-data-{call}")
        futures = [submit(job, data, key=(f"featimp-{call}", at)) for at, job in enumerate(jobs)]
    results = []
    with backend.retrieval_context():
        try:
            for future in futures:
                results.append(future.result())
                advance(1)
        finally:
            # A traceback would keep the rest running after an error or Ctrl-C.
            for future in (*futures, data):
                future.release()
    return results


def _identity(shared: Shared) -> Shared:
    return shared
