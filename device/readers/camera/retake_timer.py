"""When to tell someone at the camera that their frames are unusable."""

import math

RETAKE_DELAY_SECONDS = 1.5  # someone who is still approaching is out of focus too
ABSENCE_SECONDS = 1.0


class RetakeTimer:
    """Due once for each run of rejected frames, so that a static false detection cannot fill the log."""

    def __init__(self) -> None:
        self._rejected_at = self._due_at = -math.inf

    def check_due(self, is_rejected: bool, now: float) -> bool:
        if not is_rejected:
            return False
        if now - self._rejected_at > ABSENCE_SECONDS:
            self._due_at = now + RETAKE_DELAY_SECONDS
        self._rejected_at = now
        is_due = now >= self._due_at
        if is_due:
            self._due_at = math.inf
        return is_due
