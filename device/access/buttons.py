"""How long a button has been held, and whether it is faulty. Times are monotonic seconds."""

import math

STUCK_SECONDS = 15.0
CHATTER_PRESS_COUNT, FAST_CHATTER_PAUSE_SECONDS = 10, 6.0
# Slow chatter lets the door lock only briefly. Without a door contact, a crowd looks the same at first.
SLOW_CHATTER_LOCKED_SECONDS, SLOW_CHATTER_SECONDS, SLOW_CHATTER_SECONDS_WITHOUT_CONTACT = 3.0, 45.0, 600.0
OVERRIDE_SECONDS, OVERRIDE_COOLDOWN_SECONDS = 5.0, 60.0


class Button:
    def __init__(self, is_pressed: bool) -> None:
        # A button that is active at start-up counts as stuck, not as pressed.
        self._pressed_at = -math.inf if is_pressed else math.inf

    def record_press(self, now: float) -> None:
        self._pressed_at = now

    def record_release(self) -> None:
        self._pressed_at = math.inf

    def is_held_for(self, seconds: float, now: float) -> bool:
        """A stuck button is not held."""
        return seconds <= now - self._pressed_at < STUCK_SECONDS

    def reaches_duration(self, seconds: float, previous_time: float, now: float) -> bool:
        return self.is_held_for(seconds, now) and not self.is_held_for(seconds, previous_time)

    def get_fault(self, now: float) -> str | None:
        is_stuck = now - self._pressed_at >= STUCK_SECONDS
        return "stuck down, and ignored until it is released" if is_stuck else None


class _PressSeries:
    """Presses with no opening of the door between them, and no pause of `pause_seconds`."""

    def __init__(self, pause_seconds: float, chatter_seconds: float) -> None:
        self._pause_seconds, self._chatter_seconds = pause_seconds, chatter_seconds
        self._first_press_at = self._last_press_at = -math.inf
        self._press_count = 0

    def record_press(self, now: float) -> None:
        if not self._press_count or now - self._last_press_at >= self._pause_seconds:
            self._first_press_at, self._press_count = now, 0
        self._last_press_at = now
        self._press_count += 1

    def record_door_opening(self, now: float) -> None:
        if not self.is_chatter(now):
            self._press_count = 0

    def is_chatter(self, now: float) -> bool:
        return (
            self._press_count >= CHATTER_PRESS_COUNT
            and self._last_press_at - self._first_press_at >= self._chatter_seconds
            and now - self._last_press_at < self._pause_seconds
        )


class ExitButton(Button):
    """Each press unlocks, so a contact that chatters would hold the door unlocked."""

    def __init__(self, is_pressed: bool, unlock_seconds: float, has_door_contact: bool) -> None:
        super().__init__(is_pressed)
        slow_seconds = SLOW_CHATTER_SECONDS if has_door_contact else SLOW_CHATTER_SECONDS_WITHOUT_CONTACT
        self._series = (
            _PressSeries(FAST_CHATTER_PAUSE_SECONDS, STUCK_SECONDS),
            _PressSeries(unlock_seconds + SLOW_CHATTER_LOCKED_SECONDS, slow_seconds),
        )
        self._override_allowed_at = -math.inf

    def record_press(self, now: float) -> None:
        super().record_press(now)
        for series in self._series:
            series.record_press(now)

    def record_door_opening(self, now: float) -> None:
        self._override_allowed_at = now
        for series in self._series:
            series.record_door_opening(now)

    def is_chattering(self, now: float) -> bool:
        return any(series.is_chatter(now) for series in self._series)

    def check_override(self, previous_time: float, now: float) -> bool:
        """Return True once for a steady press, which is a person's, unless the last one opened nothing."""
        is_due = (
            self.reaches_duration(OVERRIDE_SECONDS, previous_time, now) and now >= self._override_allowed_at
        )
        if is_due:
            self._override_allowed_at = now + OVERRIDE_COOLDOWN_SECONDS
        return is_due

    def get_fault(self, now: float) -> str | None:
        if self.is_chattering(now):
            return f"chattering, and ignored unless held for {OVERRIDE_SECONDS:g} s; check its wiring"
        return super().get_fault(now)
