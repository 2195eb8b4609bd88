"""The service's end of the control socket. Each client has a thread, so that none waits for another."""

import socket
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from device.connection import Connection
from device.domain.errors import EarisError, EnrolmentError, RosterError
from device.domain.events import (
    AccessModeRequest,
    ComponentStatus,
    DoorEvent,
    EnrolmentWindowRequest,
    LockoutResetRequest,
    Notice,
    UnlockRequest,
)
from device.domain.person import Person
from device.domain.site import SiteReport
from device.integrations.adapter import AdapterLink
from device.integrations.osdp.pairing_window import PairingWindow
from device.service.camera_access.local import LocalCameras
from device.service.camera_access.remote import serve_camera_session
from device.service.config import Config
from device.service.console.one_time_code import OneTimeCode
from device.service.control_loop import ControlLoop
from device.service.control_socket import (
    CameraSessionRequest,
    ClearLockoutRequest,
    ConsoleCodeRequest,
    DoorRequest,
    PairingRequest,
    ServiceStatus,
    SetModeRequest,
    SiteRequest,
    UnknownCardRequest,
    UnlockDoorRequest,
    WindowRequest,
)
from device.service.persistence import DoorFileRecorder
from device.service.socket_address import (
    SOCKET_FILE_NAME,
    is_client_authorized,
    is_socket_file_deleted,
    open_listener,
)
from device.storage.roster import SERVICE_TIMEOUT_SECONDS, Roster

if TYPE_CHECKING:
    from device.site.monitor import SiteMonitor

# Ends the reservation of a suspended command. On a Pi Zero, checking and saving a frame takes seconds.
CLIENT_TIMEOUT_SECONDS = 10.0
MAX_UNKNOWN_CARD_AGE_MINUTES = 10  # an older one is more likely a stranger's

_ACCEPT_TIMEOUT_SECONDS = 0.25


class ControlServer:
    name = "control socket"

    def __init__(
        self,
        state_directory: Path,
        config: Config,
        cameras: LocalCameras,
        control_loop: ControlLoop,
        door_files: DoorFileRecorder,
        pairing: PairingWindow,
        console_code: OneTimeCode,
        site: "SiteMonitor | None",
    ) -> None:
        self._state_directory, self._config, self._cameras = state_directory, config, cameras
        self._control_loop, self._door_files, self._pairing = control_loop, door_files, pairing
        self._console_code, self._site = console_code, site
        self._path = state_directory / SOCKET_FILE_NAME
        self._started_at = time.monotonic()
        self._last_event: DoorEvent | None = None
        self._unknown_card_event: DoorEvent | None = None
        self._last_event_lock = threading.Lock()

    def run_until_stopped(self, link: AdapterLink) -> None:
        while not link.stop_event.is_set():
            self._accept_clients(link)

    def _accept_clients(self, link: AdapterLink) -> None:
        """Also return if the socket file is deleted, as no command could reach the service again."""
        with open_listener(self._state_directory) as server:
            server.settimeout(_ACCEPT_TIMEOUT_SECONDS)
            link.post_event(ComponentStatus(self.name))
            while not (link.stop_event.is_set() or is_socket_file_deleted(server, self._state_directory)):
                with suppress(TimeoutError, ConnectionError):
                    client, _ = server.accept()
                    if not is_client_authorized(client):
                        client.close()
                        continue
                    threading.Thread(target=self._serve_client, args=(client, link), daemon=True).start()

    def _serve_client(self, client: socket.socket, link: AdapterLink) -> None:
        client.settimeout(CLIENT_TIMEOUT_SECONDS)
        with closing(Connection(client, self._path)) as connection:
            try:
                request = connection.receive_message(
                    DoorRequest | CameraSessionRequest | UnknownCardRequest | ConsoleCodeRequest | SiteRequest
                )
                if isinstance(request, CameraSessionRequest):
                    serve_camera_session(connection, self._cameras, is_reserved=request.is_reserved)
                elif isinstance(request, UnknownCardRequest):
                    connection.send_message(self._get_unknown_card(link))
                elif isinstance(request, ConsoleCodeRequest):
                    connection.send_message(self._issue_console_code(request, link))
                elif isinstance(request, SiteRequest):
                    connection.send_message(self._build_site_report())
                else:
                    connection.send_message(self._handle_request(request, link))
            except EarisError as error:
                with suppress(EarisError):  # the client may have disconnected
                    connection.send_error(error)

    def _handle_request(self, request: DoorRequest, link: AdapterLink) -> ServiceStatus:
        apply_request = self._control_loop.apply_request
        match request:
            case WindowRequest(duration_seconds, person_id, actor):
                person = None if person_id is None else self._read_person(person_id)
                link.post_event(EnrolmentWindowRequest(duration_seconds, person, actor))
            case ClearLockoutRequest(actor):
                previous_status = self._get_status(link)
                apply_request(LockoutResetRequest(actor))
                return previous_status
            case SetModeRequest(mode, duration_seconds, actor, sent_at):
                apply_request(AccessModeRequest(mode, duration_seconds, actor), sent_at)
                apply_request(ComponentStatus(self._door_files.name, self._store_mode()))
            case UnlockDoorRequest(actor, sent_at):
                state = apply_request(UnlockRequest("command", actor), sent_at)
                if state.is_site_in_lockdown:
                    raise EarisError("the site is in lockdown; end it with `device access normal --site`")
                if state.access_mode == "lockdown":
                    raise EarisError("the door is in lockdown; end it with `device access normal`")
            case PairingRequest(duration_seconds, actor):
                if not self._config.osdp:
                    raise EarisError("the running service's config has no [osdp] table")
                link.post_event(self._pairing.set_duration(duration_seconds, actor))
        return self._get_status(link)

    def _issue_console_code(self, request: ConsoleCodeRequest, link: AdapterLink) -> str:
        if not self._config.console:
            raise EarisError(
                "the console is off: add the line [console] to the config, and restart the service"
            )
        link.post_event(Notice("issued a one-time code for the console", request.actor))
        return self._console_code.issue_code()

    def _build_site_report(self) -> SiteReport:
        if not self._site:
            raise EarisError("the service started without [site] in its config; restart it")
        with Roster(self._state_directory, create=False, timeout_seconds=SERVICE_TIMEOUT_SECONDS) as roster:
            return self._site.build_report(roster)

    def _store_mode(self) -> str | None:
        """Return the fault, if there is one. The response waits for this, as a power cut may follow it."""
        try:
            self._door_files.update_files(is_exact=True)
        except RosterError as error:
            return str(error)
        return None

    def _receive_events(self, link: AdapterLink) -> None:
        with self._last_event_lock:
            for event in link.drain_events():
                self._last_event = event
                if event.kind == "denied" and event.card is not None:
                    self._unknown_card_event = event
                    self._last_event = replace(event, card=None)  # it may be valid at another door

    def _get_unknown_card(self, link: AdapterLink) -> tuple[int, float]:
        self._receive_events(link)
        if (event := self._unknown_card_event) and event.card is not None:
            age_seconds = time.monotonic() - event.monotonic_time
            if age_seconds <= 60 * MAX_UNKNOWN_CARD_AGE_MINUTES:
                return event.card, age_seconds
        raise EarisError(
            f"no unknown card was read in the last {MAX_UNKNOWN_CARD_AGE_MINUTES} minutes: "
            "hold the card to the reader first"
        )

    def _get_status(self, link: AdapterLink) -> ServiceStatus:
        self._receive_events(link)
        return ServiceStatus(
            policy=self._config.recognition.policy,
            warnings=self._config.list_warnings(),
            uptime_seconds=time.monotonic() - self._started_at,
            door=link.get_state(),
            last_event=self._last_event,
        )

    def _read_person(self, person_id: str) -> Person:
        with Roster(self._state_directory, create=False, timeout_seconds=SERVICE_TIMEOUT_SECONDS) as roster:
            if person := roster.find_by_id(person_id):
                return person
        raise EnrolmentError(f"nobody with the id {person_id!r} is enrolled")
