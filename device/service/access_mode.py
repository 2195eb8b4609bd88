"""`device access`, for a service that is running, stopped, or between the two."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from device.domain.duration import format_duration
from device.domain.errors import EarisError, RosterError
from device.domain.events import MAX_HOLD_OPEN_SECONDS, AccessMode, AccessModeRequest
from device.operations.site import write_site_lockdown
from device.service.control_socket import (
    DOOR_FILES_COMPONENT,
    MAX_MODE_SECONDS,
    DoorRequest,
    SetModeRequest,
    StatusRequest,
    is_service_running,
    send_request,
)
from device.storage.door_files import lock_door_files, read_lockdown, store_access_mode
from device.storage.roster import Roster, get_user_name

TRANSITION_TIMEOUT_SECONDS, _POLL_SECONDS = 30.0, 0.05
SITE_TIMEOUT_SECONDS = 10.0
_MAX_SECONDS = {"normal": 0, "open": MAX_HOLD_OPEN_SECONDS, "lockdown": MAX_MODE_SECONDS}


class ModeStatus(NamedTuple):
    mode: AccessMode
    remaining_seconds: float | None
    is_service_running: bool
    storage_fault: str | None = None  # if so, a restart may bring back the previous mode
    is_site_in_lockdown: bool = False


def read_access_mode(state_directory: Path) -> ModeStatus:
    return _apply_to_door(state_directory, StatusRequest, lambda: None)


def set_access_mode(
    state_directory: Path, mode: AccessMode, duration_seconds: float | None = None, actor: str | None = None
) -> ModeStatus:
    """Return once the mode is on disk and, if the service runs, in force."""
    max_seconds = _MAX_SECONDS[mode]
    if duration_seconds is not None and not 0 < duration_seconds <= max_seconds:
        limit = f"a duration of 1s to {format_duration(max_seconds)}" if max_seconds else "no duration"
        raise EarisError(f"the mode {mode} takes {limit}, not {format_duration(duration_seconds)}")

    actor = actor or get_user_name()

    def store_mode() -> None:
        if mode == "open":  # a door must not open at some later start
            stored_mode = "lockdown" if read_lockdown(state_directory) else "normal"
            raise EarisError(f"no service is running on {state_directory}; its mode is {stored_mode}")
        store_access_mode(state_directory, AccessModeRequest(mode, duration_seconds))
        with suppress(RosterError), Roster(state_directory, create=False, actor=actor) as roster:
            roster.log.record_change("access_mode", detail=f"{mode}: while the service was stopped")

    return _apply_to_door(state_directory, lambda: SetModeRequest(mode, duration_seconds, actor), store_mode)


def set_site_lockdown(state_directory: Path, is_active: bool, actor: str | None = None) -> ModeStatus:
    """Return once the change is queued for the other doors and, if the service runs, in force at this one."""
    with Roster(state_directory, create=False, actor=actor) as roster:
        write_site_lockdown(roster, is_active)
    deadline = time.monotonic() + SITE_TIMEOUT_SECONDS
    while (status := read_access_mode(state_directory)).is_site_in_lockdown != is_active:
        if time.monotonic() > deadline:
            raise EarisError("the change is stored, but the service has not applied it; see `device status`")
        time.sleep(_POLL_SECONDS)
    return status


def _read_site_lockdown(state_directory: Path) -> bool:
    with suppress(RosterError), Roster(state_directory, create=False) as roster:
        return roster.site.is_in_lockdown()
    return False


def _apply_to_door(
    state_directory: Path, create_request: Callable[[], DoorRequest], apply_while_stopped: Callable[[], None]
) -> ModeStatus:
    """A service that is starting or stopping holds the files, but does not respond. Wait for either end."""
    deadline = time.monotonic() + TRANSITION_TIMEOUT_SECONDS
    while True:
        try:
            door = send_request(state_directory, create_request()).door
            fault = door.faults.get(DOOR_FILES_COMPONENT)
            return ModeStatus(
                door.access_mode, door.access_mode_seconds, True, fault, door.is_site_in_lockdown
            )
        except EarisError:
            if time.monotonic() > deadline:
                raise
        try:
            with lock_door_files(state_directory, is_service=False):
                if not is_service_running(state_directory):  # it may hold a directory that was replaced
                    apply_while_stopped()
                    if _read_site_lockdown(state_directory):
                        return ModeStatus(
                            "lockdown", None, is_service_running=False, is_site_in_lockdown=True
                        )
                    stored = read_lockdown(state_directory) or AccessModeRequest("normal")
                    return ModeStatus(stored.mode, stored.duration_seconds, is_service_running=False)
        except BlockingIOError:
            pass
        except OSError as error:
            raise EarisError(f"cannot use the state directory {state_directory}: {error.strerror}") from error
        time.sleep(_POLL_SECONDS)
