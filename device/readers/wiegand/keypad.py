"""Collecting a keypad's keys into a code."""

import math

from device.operations.guest_codes import CODE_DIGIT_COUNT

KEY_TIMEOUT_SECONDS = 10.0  # so that an abandoned entry is not part of the next person's


class Keypad:
    def __init__(self) -> None:
        self._digits = ""
        self._pressed_at = -math.inf

    def press_key(self, character: str, now: float) -> str | None:
        """Return the digits once they are complete, or `#` ends them. `*` starts again."""
        if character == "*" or now - self._pressed_at >= KEY_TIMEOUT_SECONDS:
            self._digits = ""
        self._pressed_at = now
        if character.isdigit():
            self._digits += character
        if character != "#" and len(self._digits) < CODE_DIGIT_COUNT:
            return None
        digits, self._digits = self._digits, ""
        return digits or None
