"""The Unix socket in the state directory through which commands reach the running service."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Annotated

import msgspec

from device.connection import Connection, Message, translate_errors
from device.domain.errors import EarisError
from device.domain.events import AccessMode, DoorEvent, DoorState
from device.service.socket_address import SOCKET_FILE_NAME, connect_socket

DOOR_FILES_COMPONENT = "door files"
MAX_WINDOW_SECONDS = 3600
MAX_MODE_SECONDS = 366 * 86_400
RESPONSE_TIMEOUT_SECONDS = 10.0  # longer than the service waits for the roster

_CONNECT_TIMEOUT_SECONDS = 2.0

type WindowSeconds = Annotated[float, msgspec.Meta(ge=0, le=MAX_WINDOW_SECONDS)]


class StatusRequest(Message, frozen=True):
    pass


class WindowRequest(Message, frozen=True):
    duration_seconds: WindowSeconds
    person_id: str | None = None
    actor: str | None = None


class ClearLockoutRequest(Message, frozen=True):
    """The response's `door` is the state before the lockout was cleared."""

    actor: str | None = None


class SetModeRequest(Message, frozen=True):
    mode: AccessMode
    duration_seconds: Annotated[float, msgspec.Meta(gt=0, le=MAX_MODE_SECONDS)] | None = None
    actor: str | None = None
    sent_at: float = msgspec.field(default_factory=time.monotonic)


class UnlockDoorRequest(Message, frozen=True):
    actor: str | None = None
    sent_at: float = msgspec.field(default_factory=time.monotonic)


class PairingRequest(Message, frozen=True):
    duration_seconds: WindowSeconds
    actor: str | None = None


class UnknownCardRequest(Message, frozen=True):
    """The response is the last unknown card that was read."""


class ConsoleCodeRequest(Message, frozen=True):
    """The response is a new one-time code for the console."""

    actor: str | None = None


class SiteRequest(Message, frozen=True):
    """The response is a `SiteReport`."""


class CameraSessionRequest(Message, frozen=True):
    """Keep the connection open for the requests of `camera_access.remote`."""

    is_reserved: bool


DoorRequest = (
    StatusRequest | WindowRequest | ClearLockoutRequest | SetModeRequest | UnlockDoorRequest | PairingRequest
)


class ServiceStatus(msgspec.Struct, frozen=True):
    """The output of `device status --json`."""

    policy: str
    warnings: list[str]
    uptime_seconds: float
    door: DoorState
    last_event: DoorEvent | None


def is_service_running(state_directory: Path) -> bool:
    with suppress(EarisError), connect_to_service(state_directory, _CONNECT_TIMEOUT_SECONDS):
        return True
    return False


@contextmanager
def connect_to_service(state_directory: Path, timeout_seconds: float) -> Iterator[Connection]:
    path = state_directory / SOCKET_FILE_NAME
    with translate_errors(path):
        stream = connect_socket(state_directory, timeout_seconds)
    with closing(Connection(stream, path)) as connection:
        yield connection


def send_request(state_directory: Path, request: DoorRequest | None = None) -> ServiceStatus:
    """Return the service's status, once it has accepted `request`."""
    return fetch_response(state_directory, request or StatusRequest(), ServiceStatus)


def request_unknown_card(state_directory: Path) -> tuple[int, float]:
    """Return the last unknown card that was read, and its age in seconds."""
    return fetch_response(state_directory, UnknownCardRequest(), tuple[int, float])


def fetch_response[Response](
    state_directory: Path, request: Message, response_type: type[Response]
) -> Response:
    with connect_to_service(state_directory, RESPONSE_TIMEOUT_SECONDS) as connection:
        connection.send_message(request)
        response: Response = connection.receive_message(response_type)
        return response
