"""The clock that the service reads and sleeps on, which tests replace with simulated time."""

import threading
import time
from pathlib import Path
from typing import Protocol

from device.domain.time import ClockReading

SYNCHRONISED_FLAG = Path("/run/systemd/timesync/synchronized")  # systemd-timesyncd touches it at each sync


class Clock(Protocol):
    def get_monotonic_time(self) -> float: ...

    def take_reading(self) -> ClockReading: ...

    def sleep_for(self, seconds: float) -> None: ...


class ClockStopped(BaseException):
    """Unwinds a thread that sleeps on a stopped clock."""


class SystemClock:
    def __init__(self) -> None:
        self.stop_event = threading.Event()

    def get_monotonic_time(self) -> float:
        return time.monotonic()

    def take_reading(self) -> ClockReading:
        try:
            synchronised_at = SYNCHRONISED_FLAG.stat().st_mtime
        except OSError:
            synchronised_at = None
        return ClockReading(time.monotonic(), time.time(), synchronised_at)

    def sleep_for(self, seconds: float) -> None:
        if self.stop_event.wait(seconds):
            raise ClockStopped
