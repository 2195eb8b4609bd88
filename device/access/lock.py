"""The lock's timers, and the alarms of the door contact. Times are monotonic seconds."""

import math

from device.access.config import LockConfig
from device.domain.events import Alarm

SHUNT_GRACE_SECONDS = 1.0  # a door pushed as the lock engages opens its contact slightly later
MIN_FORCED_ALARM_SECONDS = 30.0  # so that closing the door again does not silence the alarm


class LockState:
    def __init__(self, config: LockConfig, is_open: bool, has_forced_alarm: bool, now: float) -> None:
        self._config = config
        self._entry_until = self._exit_until = self._shunted_until = -math.inf
        self._is_hold_open = False
        self._opened_at = now
        self._forced_alarm_until = math.inf if has_forced_alarm else -math.inf
        if not is_open:
            self.record_closing()

    def unlock_for_entry(self, now: float) -> None:
        self._entry_until = now + self._config.unlock_seconds
        self.shunt_alarm(now)

    def unlock_for_exit(self, now: float) -> None:
        self._exit_until = now + self._config.unlock_seconds
        self.shunt_alarm(now)

    def shunt_alarm(self, now: float) -> None:
        """Suppress the forced-door alarm for one unlock period."""
        self.shunt_alarm_until(now + self._config.unlock_seconds)

    def shunt_alarm_until(self, end_time: float) -> None:
        self._shunted_until = max(self._shunted_until, end_time + SHUNT_GRACE_SECONDS)

    def cancel_entry(self, now: float) -> None:
        """Lock, unless someone is leaving."""
        self._entry_until = -math.inf
        self._shunted_until = min(self._shunted_until, max(now, self._exit_until) + SHUNT_GRACE_SECONDS)

    def lock_door(self, now: float) -> None:
        self._exit_until = -math.inf
        self.cancel_entry(now)

    def set_hold_open(self, is_hold_open: bool, now: float) -> None:
        if self._is_hold_open and not is_hold_open:
            self._opened_at = max(self._opened_at, now)  # gives time to close a propped door
            self.shunt_alarm_until(now)
        self._is_hold_open = is_hold_open

    def record_opening(self, now: float) -> None:
        if now > self._shunted_until and not self._is_hold_open:
            self._forced_alarm_until = math.inf
        self._opened_at = now
        self.lock_door(now)

    def record_closing(self) -> None:
        if self._forced_alarm_until == math.inf:
            self._forced_alarm_until = self._opened_at + MIN_FORCED_ALARM_SECONDS
        self._opened_at = math.inf

    def is_unlocked(self, now: float) -> bool:
        return self._is_hold_open or now < max(self._entry_until, self._exit_until)

    def get_alarms(self, now: float) -> list[Alarm]:
        is_raised: dict[Alarm, bool] = {
            "forced": now < self._forced_alarm_until,
            "held_open": now >= self._opened_at + self._config.held_open_seconds and not self._is_hold_open,
        }
        return [alarm for alarm in is_raised if is_raised[alarm]]
