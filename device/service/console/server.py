"""The service's end of the console's socket. It trusts the console with nothing but a session's token."""

import logging
import math
import shutil
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

from device.connection import Connection
from device.console import requests
from device.console.config import CONSOLE_USER, ConsoleConfig
from device.console.requests import AnyRequest, Call, RefusalError, Reply, create_refusal
from device.domain.errors import EarisError
from device.domain.events import ComponentStatus
from device.domain.operator import includes_role
from device.integrations.adapter import AdapterLink
from device.operations.site import read_outbox_serial
from device.service.console.context import Door, format_actor
from device.service.console.door import handle_door_request
from device.service.console.duplicates import handle_duplicate_request
from device.service.console.enrolment import handle_enrolment_request
from device.service.console.hours import handle_hours_request
from device.service.console.jobs import serve_job
from device.service.console.live_view import LiveView
from device.service.console.log import LogPages
from device.service.console.one_time_code import OneTimeCode
from device.service.console.operators import Operators
from device.service.console.people import handle_people_request
from device.service.console.sessions import OpenSession
from device.service.console.site import add_confirmations

MAX_CLIENT_COUNT = 8
CLIENT_TIMEOUT_SECONDS = 10.0
MAX_CALL_AGE_SECONDS = 8.0  # the console gives up later, so an unlock that it reports as failed stays undone
# Beyond a burst, requests are delayed to keep them within this fraction of a core.
MAX_LOAD, BURST_SECONDS, MAX_DELAY_SECONDS = 0.05, 10.0, 1.0

_ACCEPT_TIMEOUT_SECONDS = 0.25

log = logging.getLogger(__name__)


class ConsoleServer:
    name = "console"

    def __init__(self, door: Door, config: ConsoleConfig, code: OneTimeCode) -> None:
        self._door, self._path = door, config.socket
        self._operators, self._live_view, self._log_pages = Operators(door, code), LiveView(door), LogPages()
        self._hours_override = door.config.access.parse_hours()
        self._client_slots = threading.Semaphore(MAX_CLIENT_COUNT)
        self._load_horizon = -math.inf  # each request moves it on by its processor time over MAX_LOAD

    def run_until_stopped(self, link: AdapterLink) -> None:
        with self._open_listener() as listener:
            link.post_event(ComponentStatus(self.name))
            while not link.stop_event.is_set():
                link.drain_events()
                self._live_view.end_idle_trials()
                if not self._client_slots.acquire(timeout=_ACCEPT_TIMEOUT_SECONDS):
                    continue
                try:
                    client, _ = listener.accept()
                    threading.Thread(target=self._serve_client, args=[client], daemon=True).start()
                except Exception as error:
                    self._client_slots.release()
                    if not isinstance(error, TimeoutError):
                        raise

    @contextmanager
    def _open_listener(self) -> Iterator[socket.socket]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if self._path.is_socket():
            self._path.unlink()
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(self._path))
            self._path.chmod(0o600)
            with suppress(LookupError, PermissionError):  # only an installed door has that group
                shutil.chown(self._path, group=CONSOLE_USER)
                self._path.chmod(0o660)
            listener.listen()
            listener.settimeout(_ACCEPT_TIMEOUT_SECONDS)
            yield listener
        self._path.unlink(missing_ok=True)

    def _serve_client(self, client: socket.socket) -> None:
        client.settimeout(CLIENT_TIMEOUT_SECONDS)
        with closing(Connection(client, self._path)) as connection, suppress(EarisError):  # it may disconnect
            try:
                self._serve_call(connection, connection.receive_message(Call[AnyRequest]))
            except EarisError as error:
                connection.send_message(create_refusal(error))
            except Exception:
                log.exception("unexpected exception in a request of the console")
            finally:
                self._client_slots.release()

    def _serve_call(self, connection: Connection, call: Call[AnyRequest]) -> None:
        request = call.request
        # A frame has its own limit, which a flood of other requests must not lower.
        if not isinstance(request, requests.GetFrame):
            time.sleep(min(max(self._load_horizon - BURST_SECONDS - time.monotonic(), 0), MAX_DELAY_SECONDS))
        try:
            if time.monotonic() - call.sent_at > MAX_CALL_AGE_SECONDS:
                raise RefusalError("unavailable", "the door was too busy, so nothing was done; try again")
            if isinstance(request, requests.SignInRequest):
                connection.send_message(Reply(self._operators.handle_sign_in(request)))
                return
            session = self._authorize_call(call)
            serial = read_outbox_serial(self._door.state_directory) if request.is_replicated else 0
            complete_reply = partial(add_confirmations, self._door, serial)
            if isinstance(request, requests.JobRequest):
                serve_job(connection, self._door, format_actor(session.account.name), request, complete_reply)
            else:
                connection.send_message(complete_reply(Reply(self._handle_request(session, request))))
        finally:
            if not isinstance(request, requests.GetFrame):
                now = time.monotonic()
                horizon = max(self._load_horizon, now) + time.thread_time() / MAX_LOAD
                self._load_horizon = min(horizon, now + BURST_SECONDS + 2 * MAX_DELAY_SECONDS)

    def _authorize_call(self, call: Call[AnyRequest]) -> OpenSession:
        if not (session := self._operators.find_session(call.token)):
            raise RefusalError("signed_out", "the session has ended; sign in again")
        if not includes_role(session.account.role, min_role := call.request.min_role or "owner"):
            raise RefusalError("forbidden", f"this needs the role {min_role}")
        return session

    def _handle_request(self, session: OpenSession, request: AnyRequest) -> object:
        door, actor = self._door, format_actor(session.account.name)
        if isinstance(request, requests.OperatorRequest):
            return self._operators.handle_request(session, request)
        if isinstance(request, requests.CameraRequest):
            return self._live_view.handle_request(actor, request)
        if isinstance(request, requests.DoorRequest):
            return handle_door_request(door, actor, request)
        if isinstance(request, requests.EnrolmentRequest):
            return handle_enrolment_request(door, actor, request)
        with door.open_roster(actor) as roster:
            if isinstance(request, requests.PeopleRequest):
                return handle_people_request(roster, request)
            if isinstance(request, requests.DuplicateRequest):
                return handle_duplicate_request(roster, request)
            if isinstance(request, requests.HoursRequest):
                return handle_hours_request(roster, self._hours_override, request)
            if isinstance(request, requests.SearchLog):
                return self._log_pages.read_page(roster, request)
        raise TypeError(f"no handler for {type(request).__name__}")
