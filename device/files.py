"""File system helpers. A write is atomic: after a power cut, a file has its old content or its new."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from device.domain.errors import EarisError


class OutputKind(NamedTuple):
    description: str  # with its article, such as "a backup"
    matches_file: Callable[[BinaryIO], bool]


@contextmanager
def open_atomic(path: Path, *, overwrite: bool = True, durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a temporary file with mode 0600 that becomes `path` on success. Raises `OSError`.

    With `overwrite=False` an existing file is kept. With `durable=False` nothing is synced to disk.
    """
    import tempfile  # slow to import, and most commands write no file

    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    temporary_path = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(descriptor)
        if overwrite:
            temporary_path.replace(path)
        else:
            with suppress(FileExistsError):
                path.hardlink_to(temporary_path)
    finally:
        temporary_path.unlink(missing_ok=True)
    if durable:
        sync_directory(path.parent)


@contextmanager
def open_output(path: Path, kind: OutputKind, *, force: bool = False) -> Iterator[BinaryIO]:
    """`open_atomic` for a path that the user chose: a failure is an `EarisError` that names it.

    Without `force`, an existing file is replaced only if it is empty or of the same `kind`.
    """
    try:
        if not is_missing(path):
            _check_replaceable(path, kind, force)
        with open_atomic(path) as file:
            yield file
    except OSError as error:
        raise EarisError(f"cannot write {path}: {error.strerror}") from error


def _check_replaceable(path: Path, kind: OutputKind, force: bool) -> None:
    if not path.is_file():  # the rename would replace a device such as /dev/null
        raise EarisError(f"cannot write {path}: it is not a regular file")
    if not force and path.stat().st_size:
        with path.open("rb") as file:
            if not kind.matches_file(file):
                raise EarisError(
                    f"{path} exists, and is not {kind.description}: choose another name, or add --force"
                )


def sync_directory(directory: Path) -> None:
    if os.name == "posix":  # the trainer may run on Windows, which cannot open a directory
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def is_missing(path: Path) -> bool:
    """Return whether `path` is known not to exist, or raise `OSError`.

    From Python 3.14, `Path.exists` returns False on a permission error too, so that an unreadable roster
    or config would pass for an absent one.
    """
    try:
        path.stat()
    except FileNotFoundError:
        return True
    return False
