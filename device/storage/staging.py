"""The file in which a restore builds the new roster."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from device.domain.errors import EarisError
from device.files import sync_directory
from device.storage.state_files import ROSTER_FILE_NAME, create_marker

STAGING_FILE_NAME = ".restoring.db"


class RestoreRunningError(EarisError):
    pass


@contextmanager
def lock_staging_file(state_directory: Path) -> Iterator[None]:
    """Delete any staging file on entry and on exit, as it holds people's samples. Raises `OSError`."""
    descriptor = os.open(state_directory, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RestoreRunningError(f"another restore is running on {state_directory}") from None
        _delete_files(state_directory)
        try:
            yield
        finally:
            _delete_files(state_directory)
    finally:
        os.close(descriptor)


def delete_abandoned_staging_file(state_directory: Path) -> None:
    """A restore that is still running applies each removal itself. Raises `OSError`."""
    if (state_directory / STAGING_FILE_NAME).exists():
        with suppress(RestoreRunningError), lock_staging_file(state_directory):
            pass


def activate_staging_file(state_directory: Path) -> None:
    """Rename it over the roster. Raises `OSError`."""
    # SQLite would replay an old journal on the new file.
    (state_directory / f"{ROSTER_FILE_NAME}-journal").unlink(missing_ok=True)
    (state_directory / STAGING_FILE_NAME).replace(state_directory / ROSTER_FILE_NAME)
    sync_directory(state_directory)
    create_marker(state_directory)


def _delete_files(state_directory: Path) -> None:
    for path in state_directory.glob(f"{STAGING_FILE_NAME}*"):
        path.unlink(missing_ok=True)
