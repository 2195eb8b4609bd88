"""What an operator should know about a roster's people. The texts have names, so they are never logged."""

from device.formatting import format_names
from device.operations.conflicts import list_conflicts
from device.operations.retention import list_expiry_notices
from device.operations.selection import read_local_date
from device.storage.roster import Roster

MAX_CONFLICT_COUNT = 50  # the console asks every second


def list_roster_warnings(roster: Roster) -> list[str]:
    names_by_notice: dict[str, list[str]] = {}
    for person, notice in list_expiry_notices(roster):
        names_by_notice.setdefault(notice, []).append(person.name)
    expiries = [f"{format_names(sorted(names))}: {notice}" for notice, names in names_by_notice.items()]
    return [*list_administrator_warnings(roster), *list_conflicts(roster, MAX_CONFLICT_COUNT), *expiries]


def list_administrator_warnings(roster: Roster) -> list[str]:
    today = read_local_date(roster)
    administrators = [each for each in roster.list_unsuspended_administrators() if each.modalities]
    is_new = roster.is_unused() or (roster.is_empty() and roster.site.is_member())
    if is_new or any(today <= (each.valid_until or today) for each in administrators):
        return []
    return [
        "this door has no administrator for the enrolment button: use `device change NAME --administrator`"
        " for someone with an iris or ear"
    ]
