"""Changing the stored schedules, doors and holidays. Each change is logged in its own transaction."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date

from device.domain.errors import EarisError
from device.domain.hours import Hours, HoursState, merge_hours, resolve_hours
from device.domain.person import validate_field
from device.domain.register import Register, Version, generate_write_id, write_register
from device.domain.schedule import Schedule, format_schedule, parse_schedule
from device.domain.text import fold_name, normalise_text
from device.domain.time import get_utc_time
from device.formatting import format_names
from device.operations.groups import list_scheduled_groups, resolve_group
from device.storage.roster import Roster

DAMAGED_HOURS_ADVICE = (
    "the stored schedules and holidays are damaged, so everyone in a group is denied: restore a backup, "
    "merge another door's export, or set all of them again"
)


def set_schedule(roster: Roster, group: str, periods: Sequence[str] | None) -> str:
    """Replace a group's schedule, or delete it if `periods` is None. Return the group's stored spelling."""
    validate_field("group", group := normalise_text(group))
    if group.lower() == "none":
        raise EarisError("a group cannot be named `none`: people without a group are granted at any time")
    try:
        schedule = None if periods is None else parse_schedule(group, periods)
    except ValueError as error:
        raise EarisError(str(error)) from None
    with roster.database.begin_transaction(is_revocation=True):
        state = roster.hours.read_state() or HoursState()
        group = resolve_group(group, list_known_groups(roster))
        if schedule is None and group not in resolve_hours(state).schedules:
            raise EarisError(f"the group {group!r} has no stored schedule; see `device hours`")
        merge_stored_hours(roster, HoursState(schedules=_write_values(state.schedules, [group], schedule)))
    return group


def set_doors(roster: Roster, group: str, door_names: Sequence[str] | None) -> str:
    """Limit a group to some doors of the site; None lifts the limit. Return its spelling."""
    with roster.database.begin_transaction(is_revocation=True):
        state = roster.hours.read_state() or HoursState()
        group = get_known_group(roster, group)
        value = None if door_names is None else tuple(sorted(set(door_names)))
        spellings = {group, *(each for each in state.doors if fold_name(each) == fold_name(group))}
        merge_stored_hours(roster, HoursState(doors=_write_values(state.doors, spellings, value)))
    return group


def set_holidays(roster: Roster, days: Sequence[date], *, is_holiday: bool) -> None:
    with roster.database.begin_transaction(is_revocation=True):
        state = roster.hours.read_state() or HoursState()
        if not is_holiday and (others := sorted(set(days) - resolve_hours(state).holidays)):
            raise EarisError(f"not a stored holiday: {_format_dates(others)}; see `device holidays`")
        merge_stored_hours(roster, HoursState(holidays=_write_values(state.holidays, days, is_holiday)))


def merge_stored_hours(roster: Roster, other: HoursState, origin: str | None = None) -> list[str]:
    """Merge `other` into the stored state. Log each change, and return the descriptions."""
    with roster.database.begin_transaction():
        changes = _describe_changes(*map(resolve_hours, roster.hours.merge_state(other)))
        details = [f"{change} ({origin})" if origin else change for change in changes]
        for detail in details:
            roster.log.record_change("hours", detail=detail)
    return details


def list_changes_to_site(roster: Roster, site: HoursState) -> list[str]:
    """Describe how this door's hours would change the groups and holidays of a site that it joins."""
    local = roster.hours.read_state() or HoursState()
    shared = HoursState(
        {group: each for group, each in local.schedules.items() if group in site.schedules},
        local.holidays if site.schedules else {},
        {group: each for group, each in local.doors.items() if group in site.schedules},
    )
    return list(_describe_changes(resolve_hours(site), resolve_hours(merge_hours(site, shared))))


def list_known_groups(roster: Roster) -> set[str]:
    return list_scheduled_groups(roster).union(*(person.groups for person in roster.list_people()))


def get_known_group(roster: Roster, name: str) -> str:
    known_groups = list_known_groups(roster)
    if (group := resolve_group(normalise_text(name), known_groups)) not in known_groups:
        listed = format_names(sorted(known_groups)) or "none"
        raise EarisError(f"there is no group {group!r}; the groups are {listed}")
    return group


def format_doors(door_names: Sequence[str] | None) -> str:
    return "all doors" if door_names is None else ", ".join(door_names) or "no door"


def format_schedules(schedules: Iterable[Schedule]) -> str:
    return ", and only within ".join(map(format_schedule, schedules)) or "no schedule"


def _write_values[Key, Value](
    registers: Mapping[Key, Register[Value]], keys: Iterable[Key], value: Value
) -> dict[Key, Register[Value]]:
    write_id, version = generate_write_id(), Version(value, get_utc_time())
    return {key: write_register(registers.get(key, Register()), write_id, version) for key in keys}


def _describe_changes(before: Hours, after: Hours) -> Iterator[str]:
    for group in sorted({*before.schedules, *after.schedules}):
        if (schedules := after.schedules.get(group, ())) != before.schedules.get(group, ()):
            yield f"group {group}: {format_schedules(schedules)}"
    for group in sorted({*before.doors, *after.doors}):
        if after.doors.get(group) != before.doors.get(group):
            yield f"group {group}: at {format_doors(after.doors.get(group))}"
    if added := after.holidays - before.holidays:
        yield f"holidays added: {_format_dates(added)}"
    if removed := before.holidays - after.holidays:
        yield f"holidays removed: {_format_dates(removed)}"


def _format_dates(days: Iterable[date]) -> str:
    return format_names(sorted(map(str, days)), limit=31)
