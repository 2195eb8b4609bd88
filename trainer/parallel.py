"""Running jobs in parallel: small ones on threads, and larger tasks on joblib's workers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import threadpool_limits

from trainer.progress import track_progress

type Task[Result] = Callable[[], Result]

# The cores that the current task may use. None: all that the process may use.
_thread_count: ContextVar[int | None] = ContextVar("thread_count", default=None)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], description: str
) -> Iterator[Result]:
    """Yield `function(item)` for each of `items` in order, under a progress bar labelled `description`.

    BLAS is limited to one thread meanwhile, because its own pool would only busy-wait.
    """
    _raise_malloc_thresholds()
    with threadpool_limits(1), ThreadPoolExecutor(_thread_count.get() or cpu_count()) as pool:
        yield from track_progress(pool.map(function, items), description, len(items))


@dataclass(frozen=True)
class WorkerPool:
    """Local processes, or the workers of `trainer.cluster`. One job runs the tasks in this process."""

    job_count: int = 1
    cluster_backend: Any = None  # a joblib backend
    check_worker: Task[None] | None = None  # runs on the worker before each task

    def run_tasks[Result](
        self, tasks: Iterable[Task[Result]], task_count: int, description: str
    ) -> Iterator[Result]:
        """Yield each task's result in order. A task must be picklable, and safe to run twice."""
        if self.cluster_backend:
            thread_count, config = 1, {"backend": self.cluster_backend, "n_jobs": -1}
        else:
            process_count = max(min(self.job_count, task_count), 1)
            thread_count = self.job_count // process_count
            config = {"backend": "loky", "n_jobs": process_count, "inner_max_num_threads": 1}
        # The data stays inside the callable. joblib would scatter a large argument to one Dask worker,
        # and lose it with that worker.
        calls = (delayed(partial(_run_task, task, thread_count, self.check_worker))() for task in tasks)
        with parallel_config(**config):
            parallel = Parallel(return_as="generator", batch_size=1, max_nbytes=None)
        yield from track_progress(parallel(calls), description, task_count)


def split_rows(row_count: int, block_size: int) -> list[slice]:
    """Return the blocks that become tasks. They do not depend on the workers, so neither do the results."""
    return [slice(start, min(start + block_size, row_count)) for start in range(0, row_count, block_size)]


def _run_task[Result](task: Task[Result], thread_count: int, check_worker: Task[None] | None) -> Result:
    if check_worker:
        check_worker()
    _raise_malloc_thresholds()
    token = _thread_count.set(thread_count)
    try:
        with threadpool_limits(1):
            return task()
    finally:
        _thread_count.reset(token)


def _raise_malloc_thresholds() -> None:
    """Make glibc reuse the memory of temporary arrays, whose pages would otherwise fault on each allocation.

    Its mmap and trim thresholds rise with the largest block that was freed, up to 32 MiB: see mallopt(3).
    """
    np.empty(31 * 2**20, np.uint8)
