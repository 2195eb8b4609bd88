"""Limiting guesses at passwords and codes. It is on the monotonic clock, as a Pi's date can jump."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from device.console.requests import RefusalError

WINDOW_SECONDS = 300
MAX_ADDRESS_FAILURE_COUNT, MAX_TOTAL_FAILURE_COUNT = 5, 20  # within the window
_MAX_KNOWN_ADDRESS_COUNT = 100


class Throttle:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._failures: list[tuple[float, str]] = []  # time and address, oldest first
        # The total does not apply to an address that has signed in, or anyone could keep the operators out.
        self._known_addresses = deque[str](maxlen=_MAX_KNOWN_ADDRESS_COUNT)

    @contextmanager
    def count_attempt(self, address: str) -> Iterator[None]:
        """An attempt is a failure from its start until it succeeds, so that parallel ones count too."""
        with self._lock:
            now = time.monotonic()
            self._failures = [each for each in self._failures if now - each[0] < WINDOW_SECONDS]
            self._check_limit(
                [each for each in self._failures if each[1] == address], MAX_ADDRESS_FAILURE_COUNT
            )
            if address not in self._known_addresses:
                self._check_limit(self._failures, MAX_TOTAL_FAILURE_COUNT)
            self._failures.append(attempt := (now, address))
        try:
            yield
        except RefusalError as error:
            if error.kind == "unavailable":  # nothing was learnt
                self._forget_attempt(attempt)
            raise
        self._forget_attempt(attempt)
        if address not in self._known_addresses:
            self._known_addresses.append(address)

    def _forget_attempt(self, attempt: tuple[float, str]) -> None:
        with self._lock:
            self._failures = [each for each in self._failures if each is not attempt]

    @staticmethod
    def _check_limit(failures: list[tuple[float, str]], limit: int) -> None:
        if len(failures) >= limit:
            minutes = math.ceil((failures[-limit][0] + WINDOW_SECONDS - time.monotonic()) / 60)
            raise RefusalError("throttled", f"too many failed attempts; try again in {minutes} min")
