"""Storing the controller's lockouts, forced alarm and lockdown, and reading them at the next start."""

import threading
from collections.abc import Mapping
from pathlib import Path

import msgspec

from device.access.controller import PersistentState
from device.access.lockout import LockoutState
from device.domain.errors import RosterError
from device.domain.events import AccessModeRequest, ComponentStatus, DoorPort, DoorState, ReaderName
from device.integrations.adapter import AdapterLink
from device.service.control_socket import DOOR_FILES_COMPONENT
from device.storage.door_files import read_forced_alarm, read_lockdown, store_access_mode, store_forced_alarm
from device.storage.door_values import LOCKOUT_KEYS
from device.storage.roster import SERVICE_TIMEOUT_SECONDS, Roster

MAX_LAG_SECONDS = 60  # a power cut adds up to this much to a timed lockdown
_POLL_SECONDS = 1.0


def read_persistent_state(state_directory: Path, *, has_site: bool = False) -> PersistentState:
    """An unreadable roster starts each lockout and a site's lockdown, so that damage cannot end one."""
    try:
        with Roster(state_directory, create=False, timeout_seconds=SERVICE_TIMEOUT_SECONDS) as roster:
            lockouts = {
                reader: msgspec.convert(roster.values.read_value(key) or (), LockoutState)
                for reader, key in LOCKOUT_KEYS.items()
            }
            is_site_in_lockdown = roster.site.is_in_lockdown()
    except (RosterError, msgspec.ValidationError):
        lockouts = dict.fromkeys(LOCKOUT_KEYS, LockoutState(is_locked_out=True))
        is_site_in_lockdown = has_site
    has_forced_alarm, lockdown = read_forced_alarm(state_directory), read_lockdown(state_directory)
    return PersistentState(lockouts, has_forced_alarm, lockdown, is_site_in_lockdown)


def get_lockouts(state: DoorState) -> dict[ReaderName, LockoutState]:
    return {
        "camera": LockoutState(state.failure_count, state.is_locked_out),
        "card reader": LockoutState(state.card_reader_failure_count, state.is_card_reader_locked_out),
    }


def write_lockouts(roster: Roster, lockouts: Mapping[ReaderName, LockoutState]) -> None:
    for reader, key in LOCKOUT_KEYS.items():
        roster.values.write_value(key, lockouts.get(reader, LockoutState()))


class DoorFileRecorder:
    """Keeps the files of the lockdown and the forced alarm in step with the controller."""

    name = DOOR_FILES_COMPONENT

    def __init__(self, state_directory: Path, door: DoorPort) -> None:
        self._state_directory, self._door = state_directory, door
        self._lock = threading.Lock()

    def run_until_stopped(self, link: AdapterLink) -> None:
        for event in link.iter_events(_POLL_SECONDS):
            self.update_files(is_exact=event is not None and event.kind in ("access_mode", "stopped"))
            if self.name in link.get_state().faults:
                link.post_event(ComponentStatus(self.name))

    def update_files(self, *, is_exact: bool) -> None:
        """Any thread may call this. Unless `is_exact`, a stored duration may lag, to spare the SD card."""
        with self._lock:
            state, directory = self._door.get_state(), self._state_directory
            current = state.overridden_mode or AccessModeRequest(state.access_mode, state.access_mode_seconds)
            if not _is_stored(current, read_lockdown(directory), 0 if is_exact else MAX_LAG_SECONDS):
                store_access_mode(directory, current)
            if (is_raised := "forced" in state.alarms) != read_forced_alarm(directory):
                store_forced_alarm(directory, is_raised)


def _is_stored(current: AccessModeRequest, stored: AccessModeRequest | None, max_lag_seconds: float) -> bool:
    if current.mode != "lockdown" or not stored:
        return (current.mode == "lockdown") == bool(stored)
    if current.duration_seconds is None or stored.duration_seconds is None:
        return current == stored
    return 0 <= stored.duration_seconds - current.duration_seconds <= max_lag_seconds
