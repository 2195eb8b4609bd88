"""The files beside the roster: the marker that shows that it must exist, and the reserve of disk space."""

import os
from contextlib import suppress
from pathlib import Path

from device.files import is_missing, open_atomic

ROSTER_FILE_NAME = "roster.db"
MARKER_FILE_NAME = "roster.marker"
RESERVE_FILE_NAME = "roster.reserve"
# A revocation's journal holds the pages that it overwrites: one person's references and log entries.
MAX_RESERVE_BYTES = 32 * 2**20
_RESERVE_STEP_BYTES = 2**17


def create_private_file(path: Path, content: bytes, *, overwrite: bool = False) -> None:
    """Create a file that only the directory's owner can read. By default, an existing one is kept."""
    with open_atomic(path, overwrite=overwrite) as file:
        _give_to_directory_owner(file.fileno(), path)
        file.write(content)


def create_marker(state_directory: Path) -> None:
    with suppress(OSError):  # retried after each write
        if is_missing(state_directory / MARKER_FILE_NAME):
            state_directory.mkdir(mode=0o700, exist_ok=True)
            create_private_file(state_directory / MARKER_FILE_NAME, b"")


def compute_reserve_shortfall(state_directory: Path) -> int:
    """Return the bytes to add to the reserve. A journal is hardly larger than its database."""
    step_count = (state_directory / ROSTER_FILE_NAME).stat().st_size // _RESERVE_STEP_BYTES + 2
    path = state_directory / RESERVE_FILE_NAME
    reserved_bytes = 0 if is_missing(path) else path.stat().st_size
    return max(min(step_count * _RESERVE_STEP_BYTES, MAX_RESERVE_BYTES) - reserved_bytes, 0)


def fill_reserve(state_directory: Path) -> None:
    """Take as much of the shortfall as the disk gives, which for root can exceed its free space."""
    path, max_request_bytes = state_directory / RESERVE_FILE_NAME, MAX_RESERVE_BYTES
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    try:
        _give_to_directory_owner(descriptor, path)
        while request_bytes := min(compute_reserve_shortfall(state_directory), max_request_bytes):
            try:
                os.posix_fallocate(descriptor, os.fstat(descriptor).st_size, request_bytes)
            except OSError:
                max_request_bytes = request_bytes // 2
    finally:
        os.close(descriptor)


def release_reserve(state_directory: Path) -> None:
    """Deleting the file also frees an inode, which the journal needs."""
    (state_directory / RESERVE_FILE_NAME).unlink(missing_ok=True)


def _give_to_directory_owner(descriptor: int, path: Path) -> None:
    if os.geteuid() == 0:  # the service must be able to use a file made under sudo
        directory_stat = path.parent.stat()
        os.fchown(descriptor, directory_stat.st_uid, directory_stat.st_gid)
