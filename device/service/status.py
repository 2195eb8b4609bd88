"""`device status`: the service's state, and what only the roster shows."""

from contextlib import suppress
from datetime import tzinfo
from pathlib import Path

from msgspec.structs import replace

from device.domain.errors import EarisError, RosterError
from device.operations.roster_warnings import list_roster_warnings
from device.service.control_socket import ServiceStatus, send_request
from device.service.site_status import list_site_warnings
from device.storage.key import get_key_path, read_bound_key
from device.storage.roster import SERVICE_TIMEOUT_SECONDS, Roster


def read_status(state_directory: Path) -> tuple[ServiceStatus, tzinfo | None]:
    """Also return the door's time zone."""
    try:
        status, time_zone = send_request(state_directory), None
    except EarisError as error:  # systemd does not start the service without its key
        fault = _find_key_fault(state_directory)
        raise EarisError(f"{error}; {fault}") if fault else error from None
    with (
        suppress(RosterError),  # the service reports an unreadable roster itself
        Roster(state_directory, create=False, timeout_seconds=SERVICE_TIMEOUT_SECONDS) as roster,
    ):
        status = replace(status, warnings=[*status.warnings, *list_roster_warnings(roster)])
        if roster.site.is_member():
            status = replace(status, warnings=[*status.warnings, *list_site_warnings(state_directory)])
        if (event := status.last_event) and event.person_id and not roster.find_by_id(event.person_id):
            status = replace(status, last_event=replace(event, person_name=None, person_id=None, card=None))
        if fault := _find_key_fault(state_directory):
            status = replace(status, door=replace(status.door, faults={"roster": fault} | status.door.faults))
        time_zone = roster.values.read_time_zone()
    return status, time_zone


def _find_key_fault(state_directory: Path) -> str | None:
    """systemd gives the service a copy of the key, so it cannot see that the original is lost."""
    try:
        with Roster(state_directory, create=False, timeout_seconds=SERVICE_TIMEOUT_SECONDS) as roster:
            if get_key_path(state_directory).is_symlink():
                read_bound_key(roster.database)
    except RosterError as error:
        return None if isinstance(error.__cause__, PermissionError) else str(error)
    return None
