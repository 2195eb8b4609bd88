"""Who is signed in. Sessions are in memory and on the monotonic clock, as a Pi's date can jump."""

import secrets
import threading
import time
from dataclasses import dataclass, field
from itertools import count

from device.domain.operator import Account
from device.service.console.accounts import Accounts

MAX_IDLE_SECONDS, MAX_AGE_SECONDS = 3600, 12 * 3600
MAX_SESSION_COUNT = 10  # for each operator


@dataclass
class OpenSession:
    number: int  # identifies it to other operators, who must not learn its token
    account: Account  # the session ends once the stored one differs
    address: str
    opened_at: float
    active_at: float
    token: str = field(default_factory=secrets.token_urlsafe)


class Sessions:
    def __init__(self, accounts: Accounts) -> None:
        self._accounts = accounts
        self._sessions: dict[str, OpenSession] = {}
        self._numbers = count(1)
        self._lock = threading.RLock()

    def open_session(self, account: Account, address: str) -> OpenSession:
        with self._lock:
            own_sessions = [each for each in self.list_sessions() if each.account == account]
            if len(own_sessions) >= MAX_SESSION_COUNT:
                self.close_session(min(own_sessions, key=lambda each: each.active_at))
            now = time.monotonic()
            session = OpenSession(next(self._numbers), account, address, now, now)
            self._sessions[session.token] = session
        return session

    def find_session(self, token: str) -> OpenSession | None:
        session = self._sessions.get(token)
        return session if session and self._is_valid(session) else None

    def list_sessions(self) -> list[OpenSession]:
        with self._lock:
            self._sessions = {token: each for token, each in self._sessions.items() if self._is_valid(each)}
            return list(self._sessions.values())

    def close_session(self, session: OpenSession) -> None:
        with self._lock:
            self._sessions.pop(session.token, None)

    def close_account_sessions(self, account: Account) -> None:
        with self._lock:
            self._sessions = {
                token: each for token, each in self._sessions.items() if each.account != account
            }

    def _is_valid(self, session: OpenSession) -> bool:
        now = time.monotonic()
        return (
            now - session.active_at < MAX_IDLE_SECONDS
            and now - session.opened_at < MAX_AGE_SECONDS
            and self._accounts.find_account(session.account.name) == session.account
        )
