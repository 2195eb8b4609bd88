"""The pulses of a Wiegand reader's two lines, from the GPIO header or from a file."""

import os
import queue
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from device.domain.errors import HardwareError

_FILE_POLL_SECONDS = 0.01
_MAX_READ_BYTES = 65_536
_SIMULATED_BIT_SECONDS, _SIMULATED_FRAME_SECONDS = 0.002, 0.1


class Edge(NamedTuple):
    time: float  # in seconds from an arbitrary origin
    bit: int  # 0 for the line D0, and 1 for D1


class EdgeSource(Protocol):
    def read_edges(self, timeout_seconds: float) -> list[Edge]:
        """Return the edges since the last call, waiting up to `timeout_seconds` for the first."""


class EdgeQueue:
    """Filled by lgpio's callback thread, which one exception would end for good."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[Edge] = queue.SimpleQueue()

    def put_edge(self, bit: int, _chip: int, _pin: int, _level: int, nanoseconds: int) -> None:
        self._queue.put(Edge(nanoseconds / 1e9, bit))

    def read_edges(self, timeout_seconds: float) -> list[Edge]:
        edges = []
        with suppress(queue.Empty):
            edges.append(self._queue.get(timeout=timeout_seconds))
        return edges + [self._queue.get_nowait() for _ in range(self._queue.qsize())]


class SimulatedEdges:
    """Turns frames such as "0101" into edges with a reader's timing. It never waits."""

    def __init__(self) -> None:
        self._edges: list[Edge] = []
        self._time = 0.0

    def send_frame(self, bits: str) -> None:
        for bit in bits:
            self._time += _SIMULATED_BIT_SECONDS
            self._edges.append(Edge(self._time, int(bit)))
        self._time += _SIMULATED_FRAME_SECONDS

    def read_edges(self, timeout_seconds: float) -> list[Edge]:
        edges, self._edges = self._edges, []
        return edges


class EdgeFile(SimulatedEdges):
    """Each line of 0s and 1s that is appended is one frame. Lines from before the start are not replayed."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        path.touch()
        stat = path.stat()
        self._inode, self._offset = stat.st_ino, stat.st_size

    def read_edges(self, timeout_seconds: float) -> list[Edge]:
        deadline = time.monotonic() + timeout_seconds
        while not (lines := self._read_lines()) and (remaining_seconds := deadline - time.monotonic()) > 0:
            time.sleep(min(remaining_seconds, _FILE_POLL_SECONDS))
        for line in lines:
            if not (bits := b"".join(line.split())).strip(b"01"):
                self.send_frame(bits.decode())
        return super().read_edges(0)

    def _read_lines(self) -> list[bytes]:
        try:
            with self._path.open("rb", buffering=0) as file:
                stat = os.fstat(file.fileno())
                if stat.st_ino != self._inode or stat.st_size < self._offset:
                    self._inode, self._offset = stat.st_ino, 0
                content = os.pread(file.fileno(), _MAX_READ_BYTES, self._offset)
        except FileNotFoundError:
            self._offset = 0
            return []
        except OSError as error:
            raise HardwareError(f"{self._path}: {error.strerror}") from error
        *lines, incomplete_line = content.split(b"\n")
        self._offset += len(content) - len(incomplete_line) % _MAX_READ_BYTES  # skips an endless line
        return lines
