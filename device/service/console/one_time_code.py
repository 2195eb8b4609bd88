"""The code that claims or recovers the console. Only someone with a shell on the Pi can get one."""

import secrets
import threading
import time

CODE_MINUTES = 30
_ALPHABET = "ABCDEFGHJKMNPQRSTVWXYZ23456789"  # without look-alikes; 12 of them give 59 bits


class OneTimeCode:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._code, self._expires_at = "", 0.0

    def issue_code(self) -> str:
        """The new code replaces any earlier one."""
        groups = ["".join(secrets.choice(_ALPHABET) for _ in range(4)) for _ in range(3)]
        with self._lock:
            self._code, self._expires_at = "".join(groups), time.monotonic() + 60 * CODE_MINUTES
        return "-".join(groups)

    def redeem_code(self, text: str) -> bool:
        """Return whether `text` is the code, which then ends. Case, spaces and dashes are ignored."""
        typed = "".join(filter(str.isalnum, text.upper())).encode()
        with self._lock:
            if time.monotonic() < self._expires_at and secrets.compare_digest(typed, self._code.encode()):
                self._expires_at = 0.0
                return True
        return False
