"""`device clear-lockout`, for a running service or a stopped one."""

from collections.abc import Collection
from pathlib import Path

from device.access.lockout import LockoutState
from device.domain.errors import RosterError
from device.service.control_socket import ClearLockoutRequest, is_service_running, send_request
from device.service.persistence import get_lockouts, read_persistent_state, write_lockouts
from device.storage.roster import Roster, get_user_name


def clear_lockout(state_directory: Path, actor: str | None = None) -> LockoutState:
    """Return the readers' previous states in sum, once the cleared ones are on disk."""
    if not is_service_running(state_directory):
        previous = _sum_lockouts(read_persistent_state(state_directory).lockouts.values())
        notice = f"lockout cleared while the service was stopped; failed attempts: {previous.failure_count}"
        _write_cleared_state(state_directory, notice)
        return previous
    door = send_request(state_directory, ClearLockoutRequest(actor or get_user_name())).door
    try:
        _write_cleared_state(state_directory)  # the service writes it too, but later, and that may fail
    except RosterError as error:
        raise RosterError(f"the lockout is cleared, but a restart may restore it: {error}") from error
    return _sum_lockouts(get_lockouts(door).values())


def _sum_lockouts(states: Collection[LockoutState]) -> LockoutState:
    return LockoutState(
        sum(each.failure_count for each in states), any(each.is_locked_out for each in states)
    )


def _write_cleared_state(state_directory: Path, notice: str | None = None) -> None:
    with Roster(state_directory, create=False) as roster, roster.database.begin_transaction():
        write_lockouts(roster, {})
        if notice:
            roster.log.record_change("notice", detail=notice)
