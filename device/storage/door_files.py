"""The files that keep a lockdown and a forced alarm across a restart, even if the roster is busy or lost."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated

import msgspec

from device.domain.errors import RosterError
from device.domain.events import AccessModeRequest
from device.files import is_missing, sync_directory
from device.storage.state_files import create_private_file, release_reserve

LOCKDOWN_FILE_NAME, FORCED_ALARM_FILE_NAME, LOCK_FILE_NAME = "lockdown", "forced-alarm", "door.lock"


class _Lockdown(msgspec.Struct):
    # Only running time counts, as no clock reliably gives the time for which a door was off.
    remaining_seconds: Annotated[float, msgspec.Meta(ge=0)] | None


@contextmanager
def lock_door_files(state_directory: Path, *, is_service: bool) -> Iterator[None]:
    """Make the caller the files' only writer. A command gets `BlockingIOError` while a service is that."""
    state_directory.stat()  # a mistyped directory is an error
    with ExitStack() as stack:
        if is_missing(path := state_directory / LOCK_FILE_NAME):
            with suppress(OSError):  # the disk may be full or read-only
                create_private_file(path, b"")
        with suppress(FileNotFoundError):  # then nobody holds it
            operation = fcntl.LOCK_SH if is_service else fcntl.LOCK_EX | fcntl.LOCK_NB
            fcntl.flock(stack.enter_context(path.open("rb")), operation)
        yield


def read_lockdown(state_directory: Path) -> AccessModeRequest | None:
    """A file that cannot be read is a lockdown without end."""
    try:
        stored = msgspec.json.decode((state_directory / LOCKDOWN_FILE_NAME).read_bytes(), type=_Lockdown)
    except FileNotFoundError:
        return None
    except (OSError, ValueError):
        return AccessModeRequest("lockdown")
    return AccessModeRequest("lockdown", stored.remaining_seconds)


def store_access_mode(state_directory: Path, request: AccessModeRequest) -> None:
    """Any mode but lockdown deletes the file."""
    content = msgspec.json.encode(_Lockdown(request.duration_seconds)) if request.mode == "lockdown" else None
    replace_door_file(state_directory / LOCKDOWN_FILE_NAME, content)


def read_forced_alarm(state_directory: Path) -> bool:
    with suppress(OSError):
        return not is_missing(state_directory / FORCED_ALARM_FILE_NAME)
    return True


def store_forced_alarm(state_directory: Path, is_raised: bool) -> None:
    replace_door_file(state_directory / FORCED_ALARM_FILE_NAME, b"" if is_raised else None)


def replace_door_file(path: Path, content: bytes | None) -> None:
    """None deletes it."""
    try:
        if content is not None:
            _write_file(path, content)
        elif not is_missing(path):
            path.unlink()
            sync_directory(path.parent)
    except OSError as error:
        raise RosterError(f"cannot write {path}: {error.strerror}") from error


def _write_file(path: Path, content: bytes) -> None:
    try:
        create_private_file(path, content, overwrite=True)
    except OSError:  # the disk may be full
        release_reserve(path.parent)
        create_private_file(path, content, overwrite=True)
