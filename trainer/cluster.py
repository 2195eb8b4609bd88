"""Running a command's tasks on a Dask cluster, through joblib."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker
from joblib._dask import DaskDistributedBackend

from device.domain.errors import EarisError
from trainer.parallel import WorkerPool
from trainer.versions import list_versions

CONNECT_TIMEOUT_SECONDS = 10
WORKER_TIMEOUT_SECONDS = 60
MAX_CHECKED_IMAGE_COUNT = 16
# Another version of one of these could change a score.
CHECKED_PACKAGES = ("earis", "numpy", "onnxruntime", "opencv-python-headless", "scikit-learn")


class _Backend(DaskDistributedBackend):  # type: ignore[misc]
    def effective_n_jobs(self, n_jobs: int) -> int:
        """If a cluster had one core, joblib would run the tasks in this process instead."""
        return max(int(super().effective_n_jobs(n_jobs)), 2)

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Future[Any]:
        """joblib 1.6 waits forever for a task that the scheduler fails, as when it has killed its workers."""
        future: Future[Any] = super().submit(func, callback)

        def report_failure(done: Future[Any]) -> None:
            if error := done.exception():
                callback(error)

        future.add_done_callback(report_failure)
        return future


@contextmanager
def connect_cluster(address: str, image_paths: Sequence[Path]) -> Iterator[WorkerPool]:
    """Yield the workers of the scheduler at `address`. They must see `image_paths`, which are absolute."""
    checked_paths = image_paths[:: 1 + len(image_paths) // MAX_CHECKED_IMAGE_COUNT]
    check_worker = partial(_check_worker, list_versions(CHECKED_PACKAGES), _read_sizes(checked_paths))
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EarisError(f"--scheduler {address}: cannot connect to a Dask scheduler: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise EarisError(f"--scheduler {address}: no worker after {WORKER_TIMEOUT_SECONDS} s") from error
        try:
            yield WorkerPool(cluster_backend=_Backend(client=client), check_worker=check_worker)
        except (CancelledError, KilledWorker) as error:
            raise EarisError(f"--scheduler {address}: the cluster failed a task: {error}") from error


def _read_sizes(paths: Sequence[Path]) -> dict[Path, int | None]:
    return {path: path.stat().st_size if path.is_file() else None for path in paths}


def _check_worker(expected_versions: dict[str, str], expected_sizes: dict[Path, int | None]) -> None:
    """Without this check, a worker that lacks the dataset would report its images as failures to acquire."""
    versions = list_versions(CHECKED_PACKAGES)
    for name, expected in expected_versions.items():
        if versions.get(name) != expected:
            raise EarisError(f"a Dask worker has {name} {versions.get(name)}; expected {expected}")
    for path, size in _read_sizes(list(expected_sizes)).items():
        if size != expected_sizes[path]:
            raise EarisError(f"a Dask worker lacks {path}: every worker needs the dataset at the same path")
