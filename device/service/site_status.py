"""Asking the running service about the site's other doors."""

import time
from contextlib import suppress
from pathlib import Path

from device.domain.duration import format_duration
from device.domain.errors import EarisError
from device.domain.site import Confirmations, DoorLag, SiteReport
from device.formatting import format_names
from device.service.control_socket import SiteRequest, fetch_response

CONFIRMATION_TIMEOUT_SECONDS = 2.0
_POLL_SECONDS = 0.025
_MAX_NAME_COUNT = 100


def read_site_report(state_directory: Path) -> SiteReport:
    return fetch_response(state_directory, SiteRequest(), SiteReport)


def wait_for_confirmations(state_directory: Path) -> Confirmations | None:
    """Wait briefly for the doors that are in contact, and say which have yet to apply a change."""
    deadline = time.monotonic() + CONFIRMATION_TIMEOUT_SECONDS
    try:
        while (
            _is_confirmation_due(report := read_site_report(state_directory)) and time.monotonic() < deadline
        ):
            time.sleep(_POLL_SECONDS)
    except EarisError as error:
        return Confirmations(f"not yet confirmed by any other door, and queued: {error}", is_complete=False)
    if doors := [door for door in report.doors if not door.is_confirmed]:
        cause = f" (queued; {report.connection_fault})" if report.connection_fault else ""
        return Confirmations(f"not yet confirmed by {_join_names(doors)}{cause}", is_complete=False)
    return (
        Confirmations(f"confirmed by {_join_names(report.doors)}", is_complete=True) if report.doors else None
    )


def list_site_warnings(state_directory: Path) -> list[str]:
    with suppress(EarisError):  # the service reports its own faults
        doors = [door for door in read_site_report(state_directory).doors if door.is_cut_off]
        if len(doors) == 1:
            return [
                f"the door {doors[0].name} is cut off, and may admit revoked people: {format_lag(doors[0])}"
            ]
        if doors:
            return [f"the doors {_join_names(doors)} are cut off, and may admit revoked people"]
    return []


def format_lag(door: DoorLag) -> str:
    if door.is_confirmed:
        lag = "up to date"
    elif door.behind_count:
        changes = f"{door.behind_count:,} change{'s' * (door.behind_count > 1)}"
        lag = f"{changes} behind for {format_duration(max(round(door.lag_seconds), 1))}"
    else:
        lag = "not confirmed"
    if door.silent_seconds is None:
        return f"{lag}, never heard from"
    if door.is_in_contact:
        return lag
    return f"{lag}, last heard from {format_duration(max(round(door.silent_seconds), 1))} ago"


def _is_confirmation_due(report: SiteReport) -> bool:
    return not report.connection_fault and any(
        each.is_in_contact and not each.is_confirmed for each in report.doors
    )


def _join_names(doors: list[DoorLag]) -> str:
    return format_names([door.name for door in doors], _MAX_NAME_COUNT)
