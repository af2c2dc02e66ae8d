"""Large pieces of work, run here or on joblib's workers."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import joblib
from joblib.parallel import BACKENDS, get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from featimp.runtime.progress import Advance
from featimp.runtime.threads import default_threads, thread_count

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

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
    backend, _ = get_active_backend()
    if hasattr(backend, "client"):
        # Dask: as the result of a task, the data goes to each worker once and is made again if a
        # worker is lost. joblib would scatter it, and a lost copy can't be recovered.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = backend.client.submit(_Sealed(shared), pure=False)
    return list(
        _Reporting(n_workers, advance)(delayed(_on_worker)(function, shared, t) for t in tasks)
    )


def _on_worker(
    function: Callable[[Shared, Task, Advance], Result], shared: Shared, task: Task
) -> Result:
    with default_threads(1), joblib.parallel_config("sequential"):
        return function(shared, task, lambda work: None)


class _Sealed:
    """Keeps Dask from looking inside the data."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def __call__(self) -> Any:
        return self.content


class _Reporting(Parallel):  # type: ignore[misc]
    def __init__(self, n_workers: int, advance: Advance) -> None:
        super().__init__(n_workers if n_workers > 1 else -1, batch_size=1)
        self._advance, self._reported = advance, 0

    def print_progress(self) -> None:
        self._advance(self.n_completed_tasks - self._reported)
        self._reported = self.n_completed_tasks
