"""An entry of the audit log."""

from enum import IntEnum
from typing import get_args

from msgspec import Struct

from device.domain.events import GRANT_EVENTS, EventKind
from device.domain.time import Timestamp


class LogEntry(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """The field names are stored in backups, and printed by `device log --json`."""

    time: Timestamp
    event: str
    person: str | None  # the name at that time
    detail: str
    person_id: str | None = None
    actor: str | None = None  # who made the change
    count: int = 1  # of identical events, from `time` to `last_time`
    last_time: Timestamp | None = None
    door: str | None = None  # its name at the site


class LogCategory(IntEnum):
    """Each has its own limit, so that noise evicts only noise. The values are stored in rosters."""

    CHANGE = 0
    GRANT = 1
    INCIDENT = 2
    ROUTINE = 3


_CHANGE_EVENTS = (
    *("enrolled", "added", "changed", "removed", "merged", "expiring", "repaired", "hours", "access_mode"),
    *("installed", "rolled_back", "backed_up", "restored", "exported", "operator", "site"),
)
_ROUTINE_EVENTS = ("opened", "closed", "locked", "retake")
EVENT_CATEGORIES = (
    dict.fromkeys([*get_args(EventKind), "gap", "sign_in"], LogCategory.INCIDENT)
    | dict.fromkeys(_CHANGE_EVENTS, LogCategory.CHANGE)
    | dict.fromkeys(GRANT_EVENTS, LogCategory.GRANT)
    | dict.fromkeys(_ROUTINE_EVENTS, LogCategory.ROUTINE)
)
