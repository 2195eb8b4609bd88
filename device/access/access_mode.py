"""The access mode and its timer. Times are monotonic seconds."""

import math

from device.access.lock import LockState
from device.access.outbox import Outbox
from device.domain.denial import DenialReason
from device.domain.events import (
    DEFAULT_HOLD_OPEN_SECONDS,
    MAX_HOLD_OPEN_SECONDS,
    AccessMode,
    AccessModeRequest,
)


class AccessModeState:
    def __init__(self, lock: LockState, outbox: Outbox) -> None:
        self.own_mode: AccessMode = "normal"
        self.is_site_in_lockdown = False
        self._lock, self._outbox = lock, outbox
        self._deadline = math.inf

    @property
    def mode(self) -> AccessMode:
        return "lockdown" if self.is_site_in_lockdown else self.own_mode

    def set_site_lockdown(self, is_active: bool, now: float) -> None:
        if is_active == self.is_site_in_lockdown:
            return
        if self.own_mode == "open":
            self.set_mode(AccessModeRequest("normal"), now, "the site's lockdown ends hold-open")
        self.is_site_in_lockdown = is_active
        cause = f"the site's lockdown {'began' if is_active else 'ended'}"
        self._outbox.emit_event("access_mode", f"{self.mode}: {cause}")
        if is_active:
            self._lock.cancel_entry(now)

    def set_mode(self, request: AccessModeRequest, now: float, cause: str = "") -> None:
        mode, seconds = request.mode, request.duration_seconds
        if mode == "open" and self.is_site_in_lockdown:
            self._outbox.emit_denial(DenialReason.LOCKDOWN, None, actor=request.actor)
            return
        if mode == "open":
            seconds = min(DEFAULT_HOLD_OPEN_SECONDS if seconds is None else seconds, MAX_HOLD_OPEN_SECONDS)
        elif mode == "normal" or seconds is None:
            seconds = math.inf
        reason = mode + (f" for {seconds:.0f} s" if seconds < math.inf else "") + (cause and f": {cause}")
        reason += ", but the site is in lockdown" * (self.is_site_in_lockdown and mode == "normal")
        self._outbox.emit_event("access_mode", reason, actor=request.actor)
        if mode == "open" != self.mode:
            self._outbox.emit_event("unlocked", "hold-open", actor=request.actor)
        self.own_mode, self._deadline = mode, now + seconds
        self._lock.set_hold_open(mode == "open", now)
        if mode == "lockdown":
            self._lock.cancel_entry(now)

    def check_timeout(self, now: float) -> None:
        if now >= self._deadline:
            self.set_mode(AccessModeRequest("normal"), now, f"the duration of {self.own_mode} ended")

    def get_remaining_seconds(self, now: float) -> int | None:
        # Rounded first, since (now + seconds) - now can exceed seconds in floating point.
        return math.ceil(round(self._deadline - now, 6)) if self._deadline < math.inf else None
