"""The time in which a panel may use the default key. It is only in memory, so a restart ends it."""

import math
import threading
import time

from device.domain.events import Notice

# Some panels set the address and baud rate only once their own key is in use.
COMSET_GRACE_SECONDS = 30.0


class PairingWindow:
    """Shared by the control socket and the OSDP adapter. A change returns its notice for the log."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._closes_at: float | None = None
        self._grace_ends_at = -math.inf
        self._actor: str | None = None

    @property
    def is_open(self) -> bool:
        closes_at = self._closes_at
        return closes_at is not None and time.monotonic() < closes_at

    @property
    def accepts_comset(self) -> bool:
        return self.is_open or time.monotonic() < self._grace_ends_at

    def set_duration(self, duration_seconds: float, actor: str | None) -> Notice:
        """A duration of 0 closes the window."""
        with self._lock:
            self._closes_at = time.monotonic() + duration_seconds if duration_seconds else None
            self._grace_ends_at, self._actor = -math.inf, actor
        change = f"open for {duration_seconds:g} s" if duration_seconds else "closed"
        return self.create_notice(f"window {change}")

    def close_if_expired(self) -> Notice | None:
        with self._lock:
            if self._closes_at is None or self.is_open:
                return None
            self._closes_at = None
        return self.create_notice("window closed: timed out")

    def close_after_keyset(self) -> Notice:
        with self._lock:
            if self._closes_at is not None:
                self._grace_ends_at = min(self._closes_at, time.monotonic() + COMSET_GRACE_SECONDS)
            self._closes_at = None
        return self.create_notice("window closed: the panel set its key")

    def create_notice(self, text: str) -> Notice:
        """Its actor is the operator who last opened or closed the window."""
        return Notice(f"OSDP pairing {text}", self._actor)
