"""The options that choose where `evaluate` and `score` run."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from device.domain.errors import EarisError

if TYPE_CHECKING:
    from device.recognition.dataset import Dataset
    from trainer.parallel import WorkerPool

jobs_option = click.option(
    "--jobs", "job_count", type=click.IntRange(1), help="Local worker processes. Default: one per core."
)
scheduler_option = click.option(
    "--scheduler",
    "scheduler_address",
    metavar="ADDRESS",
    help="Run on the workers of this Dask scheduler, such as tcp://host:8786.",
)


@contextmanager
def open_worker_pool(
    job_count: int | None, scheduler_address: str | None, dataset: "Dataset"
) -> Iterator["WorkerPool"]:
    from joblib import cpu_count

    from trainer.parallel import WorkerPool

    if scheduler_address is None:
        yield WorkerPool(job_count or cpu_count())
        return
    if job_count:
        raise EarisError("--jobs counts local workers, so it cannot be combined with --scheduler")
    if not scheduler_address.strip():
        raise EarisError("--scheduler is empty; expected an address such as tcp://host:8786")
    try:
        from trainer.cluster import connect_cluster
    except ModuleNotFoundError as error:
        raise EarisError(f'--scheduler needs {error.name}; install it with pip install ".[dask]"') from error
    with connect_cluster(scheduler_address, [path for paths in dataset.values() for path in paths]) as pool:
        yield pool
