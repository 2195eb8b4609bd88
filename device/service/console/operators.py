"""Signing in and out, and managing the operators."""

import time

from msgspec.structs import replace

from device.console import requests
from device.console.views import OperatorsView, Session, SessionSummary
from device.domain.errors import EarisError, RosterError
from device.domain.events import Notice
from device.domain.log_entry import LogEntry
from device.domain.operator import Account, validate_account
from device.domain.time import get_utc_time
from device.service.console.accounts import Accounts, create_account
from device.service.console.context import Door, format_actor
from device.service.console.one_time_code import OneTimeCode
from device.service.console.sessions import OpenSession, Sessions


class Operators:
    def __init__(self, door: Door, code: OneTimeCode) -> None:
        self._door, self._code = door, code
        self._accounts = Accounts(door.state_directory)
        self._sessions = Sessions(self._accounts)
        self.find_session = self._sessions.find_session

    def handle_sign_in(self, request: requests.SignInRequest) -> Session | bool:
        match request:
            case requests.CheckClaimed():
                return bool(self._accounts.list_accounts())
            case requests.SignIn(name, password, address):
                if not (account := self._accounts.verify_password(name, password)):
                    # Without the name, which may be a password in the wrong field.
                    self._record_event("sign_in", f"refused from {address}", None)
                    raise EarisError("the name or the password is wrong")
            case requests.Claim(code, name, password, address):
                validate_account(name, password)  # first, so that a short password does not use up the code
                if not self._code.redeem_code(code):
                    self._record_event("sign_in", f"one-time code refused from {address}", None)
                    raise EarisError(
                        "the code is wrong, used or expired; get another with `sudo device console code`"
                    )
                self._accounts.recover_account(account := create_account(name, "owner", password))
                self._record_event("operator", f"{account.name}: owner, by a one-time code", account)
        self._record_event("sign_in", f"from {request.address}", account)
        token = self._sessions.open_session(account, request.address).token
        return Session(token, account.name, account.role, self._door.config.access.time_zone)

    def handle_request(self, session: OpenSession, request: requests.OperatorRequest) -> OperatorsView | None:
        match request:
            case requests.ExtendSession():
                session.active_at = time.monotonic()
            case requests.SignOut():
                self._sessions.close_session(session)
            case requests.ListOperators():
                return self._list_operators(session)
            case _:
                self._record_event("operator", self._apply_change(session, request), session.account)
        return None

    def _apply_change(self, session: OpenSession, request: requests.AccountChange) -> str:
        """Return the detail for the log."""
        accounts = self._accounts
        match request:
            case requests.ChangePassword(current_password, new_password):
                if not (old := accounts.verify_password(session.account.name, current_password)):
                    raise EarisError("the current password is wrong")
                accounts.replace_account(old, new := create_account(old.name, old.role, new_password))
                session.account = new  # the operator's other sessions end
                return f"{new.name}: new password"
            case requests.AddOperator(name, role, password):
                accounts.add_account(new := create_account(name, role, password))
                return f"{new.name}: added as {role}"
            case requests.ChangeOperator(name, role, password):
                old = accounts.get_account(name)
                new = create_account(old.name, role, password) if password else replace(old, role=role)
                accounts.replace_account(old, new)
                self._sessions.close_account_sessions(old)
                return f"{new.name}: {role}{', new password' if password else ''}"
            case requests.RemoveOperator(name):
                accounts.replace_account(old := accounts.get_account(name), None)
                return f"{old.name}: removed"
            case requests.RevokeSession(number):
                for each in self._sessions.list_sessions():
                    if each.number == number:
                        self._sessions.close_session(each)
                        return f"{each.account.name}: signed out of the session from {each.address}"
                raise EarisError("that session has already ended")

    def _list_operators(self, current: OpenSession) -> OperatorsView:
        now = time.monotonic()
        sessions = [
            SessionSummary(
                each.number, each.account.name, each.address, now - each.active_at, each is current
            )
            for each in self._sessions.list_sessions()
        ]
        return OperatorsView({each.name: each.role for each in self._accounts.list_accounts()}, sessions)

    def _record_event(self, event: str, detail: str, account: Account | None) -> None:
        """Signing in must work while the roster does not. The recorder then retries a notice."""
        actor = format_actor(account.name) if account else None
        try:
            with self._door.open_roster("console") as roster:
                entry = LogEntry(get_utc_time(), event, None, detail, actor=actor)
                roster.log.add_entries([entry], coalesce=True)
        except RosterError:  # without the detail, as a notice also reaches the journal
            self._door.control_loop.post_event(Notice(f"console: {event}", actor))
