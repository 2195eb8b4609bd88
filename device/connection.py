"""A connection to the service over a Unix socket. A message is a line of JSON, which raw bytes may follow."""

import math
import os
import socket
from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from device.domain.errors import EarisError

_MAX_LINE_BYTES = 2**21
_CHUNK_BYTES = 2**16


class Message(msgspec.Struct, frozen=True, tag=True, forbid_unknown_fields=True):
    pass


class _Envelope(msgspec.Struct, frozen=True):
    error: str | None = None
    body: msgspec.Raw = msgspec.Raw(b"null")


class Connection:
    """Either end of a connection. A failed transfer raises `EarisError`."""

    def __init__(self, stream: socket.socket, path: Path) -> None:
        self._stream, self._path = stream, path
        self._reader = stream.makefile("rb")

    def send_message(self, message: object) -> None:
        self._send_envelope(_Envelope(body=msgspec.Raw(msgspec.json.encode(message))))

    def send_error(self, error: EarisError) -> None:
        """Make the other end's `receive_message` raise."""
        message = str(error).encode(errors="replace").decode()  # a path may not be UTF-8
        self._send_envelope(_Envelope(message))

    def send_bytes(self, content: Buffer) -> None:
        with translate_errors(self._path):
            self._stream.sendall(content)

    def send_file(self, file: BinaryIO) -> None:
        """Send the file's size, then all of it."""
        self.send_message(file.seek(0, os.SEEK_END))
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            self.send_bytes(chunk)

    def receive_message(self, message_type: Any) -> Any:
        with translate_errors(self._path):
            if not (line := self._reader.readline(_MAX_LINE_BYTES)):
                raise ConnectionError("the connection was closed")
            envelope = msgspec.json.decode(line, type=_Envelope)
            if envelope.error is not None:
                raise EarisError(envelope.error)
            return msgspec.json.decode(envelope.body, type=message_type)

    def receive_bytes(self, byte_count: int) -> bytes:
        with translate_errors(self._path):
            if len(content := self._reader.read(byte_count)) < byte_count:
                raise ConnectionError("the connection was closed")
            return content

    def receive_file(self, file: BinaryIO, max_byte_count: float = math.inf) -> None:
        """Write what `send_file` sent to `file`."""
        if (byte_count := self.receive_message(int)) > max_byte_count:
            raise EarisError(f"the file has {byte_count:,} bytes, and the limit is {max_byte_count:,}")
        for offset in range(0, byte_count, _CHUNK_BYTES):
            file.write(self.receive_bytes(min(_CHUNK_BYTES, byte_count - offset)))

    def close(self) -> None:
        self._reader.close()
        self._stream.close()

    def _send_envelope(self, envelope: _Envelope) -> None:
        self.send_bytes(msgspec.json.encode(envelope) + b"\n")


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, ConnectionRefusedError) as error:
        raise EarisError(f"no service is running on {path.parent}") from error
    except PermissionError as error:
        raise EarisError(f"{path}: {error.strerror}; run it with sudo") from error
    except (OSError, msgspec.DecodeError) as error:
        raise EarisError(f"cannot reach the service at {path}: {error}") from error
