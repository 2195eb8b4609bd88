"""Turning MQTT commands into requests to the access controller, at a bounded rate."""

import logging
import math
from collections.abc import Callable
from typing import get_args

from device.domain.events import AccessMode, AccessModeRequest, LockRequest, Request, UnlockRequest

MAX_COMMANDS_PER_SECOND = 10
MAX_WARNINGS_PER_MINUTE = 10
_REQUESTS: dict[bytes, Request] = {
    b"LOCK": LockRequest("mqtt"),
    b"UNLOCK": UnlockRequest("mqtt"),
    **{mode.encode(): AccessModeRequest(mode, actor="mqtt") for mode in get_args(AccessMode)},
}
_LOCKING_PAYLOADS = (b"LOCK", b"lockdown")

log = logging.getLogger(__name__)


class _RateLimit:
    """A fixed-window counter."""

    def __init__(self, max_count: int, window_seconds: float) -> None:
        self._max_count = max_count
        self._window_seconds = window_seconds
        self._window_end = -math.inf
        self._count = 0

    def try_acquire(self, now: float) -> bool:
        if now >= self._window_end:
            self._window_end, self._count = now + self._window_seconds, 0
        self._count += 1
        return self._count <= self._max_count


class CommandHandler:
    """The control loop's input queue is unbounded, so a flood must be dropped here."""

    def __init__(self, remote_unlock: bool, post_request: Callable[[Request], None]) -> None:
        self._remote_unlock = remote_unlock
        self._post_request = post_request
        self._command_limit = _RateLimit(MAX_COMMANDS_PER_SECOND, 1)
        self._warning_limit = _RateLimit(MAX_WARNINGS_PER_MINUTE, 60)
        self._posted_over_limit: set[Request] = set()

    def handle_command(self, payload: bytes, is_retained: bool, now: float) -> None:
        if is_retained:
            self._log_warning("ignored a retained MQTT command", now)
        elif not self._remote_unlock:
            self._log_warning("ignored an MQTT command, as remote_unlock is off", now)
        elif (request := _REQUESTS.get(payload)) is None:
            expected = b", ".join(_REQUESTS).decode()
            self._log_warning(f"ignored an MQTT command that is not one of {expected}", now)
        elif self._command_limit.try_acquire(now):
            self._posted_over_limit.clear()
            self._post_request(request)
        elif payload in _LOCKING_PAYLOADS and request not in self._posted_over_limit:
            # The limit must not leave the door unlocked. Once is enough, as nothing else passes meanwhile.
            self._posted_over_limit.add(request)
            self._post_request(request)
        else:
            self._log_warning(f"ignored an MQTT command: over {MAX_COMMANDS_PER_SECOND} a second", now)

    def _log_warning(self, message: str, now: float) -> None:
        if self._warning_limit.try_acquire(now):
            log.warning(message)
