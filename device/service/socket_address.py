"""The control socket's address, and who may be at its other end. Failures raise `OSError`.

The address is `door.sock` in the state directory, with mode 0600. If the directory cannot hold that file, as
on a read-only or full disk, it is a Linux abstract socket. Any user can bind or connect to one of those, so
both ends check the peer's user id. It crosses mount namespaces, but `PrivateNetwork=` would hide it.
"""

import errno
import hashlib
import os
import socket
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from device.files import is_missing

SOCKET_FILE_NAME = "door.sock"

_SUN_PATH_BYTES = 108  # including the terminating NUL
_PEER_CREDENTIALS = struct.Struct("iII")  # struct ucred: pid, uid, gid
_ROOT_USER_ID = 0


class _AbstractAddress(NamedTuple):
    name: bytes
    owner_id: int  # of the directory that it is named from


@contextmanager
def open_listener(state_directory: Path) -> Iterator[socket.socket]:
    """Yield a listening socket. Check each accepted connection with `is_client_authorized`."""
    with ExitStack() as stack:
        try:
            listener = stack.enter_context(_bind_socket_file(state_directory))
        except OSError:
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(next(_iter_abstract_addresses(state_directory)).name)
        listener.listen()
        yield listener


def is_socket_file_deleted(listener: socket.socket, state_directory: Path) -> bool:
    return isinstance(listener.getsockname(), str) and is_missing(state_directory / SOCKET_FILE_NAME)


def is_client_authorized(client: socket.socket) -> bool:
    """Allow whom a file of mode 0600 allows: root, and the service's user."""
    is_abstract = isinstance(client.getsockname(), bytes)
    return not is_abstract or _get_peer_user_id(client) in (_ROOT_USER_ID, os.geteuid())


def connect_socket(state_directory: Path, timeout_seconds: float) -> socket.socket:
    """Return a connection to the service. If none is found, raise the socket file's error."""
    try:
        with _open_file_address(state_directory) as address:
            return _connect_address(address, timeout_seconds)
    except OSError:
        if stream := _connect_abstract_socket(state_directory, timeout_seconds):
            return stream
        raise


@contextmanager
def _bind_socket_file(state_directory: Path) -> Iterator[socket.socket]:
    path = state_directory / SOCKET_FILE_NAME
    state_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        with _open_file_address(state_directory) as address:
            listener.bind(address)
        path.chmod(0o600)
        yield listener
    with suppress(OSError):  # the disk may have become read-only
        path.unlink()


@contextmanager
def _open_file_address(state_directory: Path) -> Iterator[str]:
    """Yield a path of the socket file that fits in `sun_path`."""
    path = state_directory / SOCKET_FILE_NAME
    if len(os.fsencode(path)) < _SUN_PATH_BYTES:
        yield str(path)
        return
    descriptor = os.open(state_directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{descriptor}/{SOCKET_FILE_NAME}"
    finally:
        os.close(descriptor)


def _iter_abstract_addresses(state_directory: Path) -> Iterator[_AbstractAddress]:
    """Yield an address named from the directory's inode, then one from each ancestor's.

    The service binds the first. That is an ancestor's if the directory could not be created, and a client
    must still find it once the directory exists. Unlike a path, an inode is equal in all mount namespaces.
    """
    resolved_path = Path(os.path.realpath(state_directory))
    for directory in (resolved_path, *resolved_path.parents):
        try:
            status = directory.stat()
        except OSError:
            continue
        identity = os.fsencode(f"{status.st_dev}:{status.st_ino}:{resolved_path.relative_to(directory)}")
        yield _AbstractAddress(f"\0earis-{hashlib.sha256(identity).hexdigest()}".encode(), status.st_uid)


def _connect_abstract_socket(state_directory: Path, timeout_seconds: float) -> socket.socket | None:
    """Ignore a listener whose user is not root, this process's user or the directory's owner."""
    for address in _iter_abstract_addresses(state_directory):
        try:
            stream = _connect_address(address.name, timeout_seconds)
        except OSError:
            continue
        service_user_id, user_id = _get_peer_user_id(stream), os.geteuid()
        is_trusted = service_user_id in (_ROOT_USER_ID, user_id, address.owner_id)
        if is_trusted and user_id in (_ROOT_USER_ID, service_user_id):
            return stream
        stream.close()
        if is_trusted:  # the service would disconnect this user without a reason
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    return None


def _connect_address(address: str | bytes, timeout_seconds: float) -> socket.socket:
    with ExitStack() as stack:
        stream = stack.enter_context(socket.socket(socket.AF_UNIX))
        stream.settimeout(timeout_seconds)
        stream.connect(address)
        stack.pop_all()
    return stream


def _get_peer_user_id(stream: socket.socket) -> int:
    credentials = stream.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _PEER_CREDENTIALS.size)
    _, user_id, _ = _PEER_CREDENTIALS.unpack(credentials)
    return int(user_id)
