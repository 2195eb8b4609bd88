"""The lockout after repeated failed attempts, with exponential backoff."""

import math
from typing import NamedTuple

from device.access.config import LockoutConfig


class LockoutState(NamedTuple):
    """The part of the lockout that persists across a restart, stored as a JSON array."""

    failure_count: int = 0  # since the last grant
    is_locked_out: bool = False


class Lockout:
    """After a restart, an active lockout starts again in full: no clock reliably gives the time left."""

    def __init__(self, config: LockoutConfig, state: LockoutState, now: float) -> None:
        self._config = config
        self.failure_count = state.failure_count
        self._active_until = now + self.duration_seconds if state.is_locked_out else -math.inf

    @property
    def duration_seconds(self) -> float:
        exponent = min(max(self.failure_count - self._config.failures, 0), 64)
        return min(self._config.seconds * 2.0**exponent, self._config.longest_seconds)

    def record_failure(self, now: float) -> None:
        self.failure_count += 1
        if self.failure_count >= self._config.failures:
            self._active_until = now + self.duration_seconds

    def reset_failures(self) -> None:
        self.failure_count, self._active_until = 0, -math.inf

    def is_active(self, now: float) -> bool:
        return now < self._active_until
