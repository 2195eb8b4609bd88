"""The requests of the Hours page."""

from device.console import requests
from device.console.views import HoursView
from device.domain.errors import EarisError
from device.domain.hours import Hours, HoursOverride, override_hours
from device.domain.text import fold_name
from device.operations import hours
from device.operations.parsing.dates import parse_date_range
from device.operations.selection import read_local_date
from device.service.console.site import list_door_names
from device.site.identity import resolve_door_names
from device.storage.roster import Roster


def handle_hours_request(
    roster: Roster, override: HoursOverride, request: requests.HoursRequest
) -> HoursView | None:
    match request:
        case requests.GetHours():
            return _read_hours(roster, override)
        case requests.SetSchedule(group, periods):
            hours.set_schedule(roster, group, periods)
        case requests.SetDoors():
            _set_doors(roster, request)
        case requests.SetHolidays(first_day, last_day, is_holiday):
            days = parse_date_range(f"{first_day}..{last_day or first_day}", read_local_date(roster), None)
            hours.set_holidays(roster, days, is_holiday=is_holiday)
    return None


def _read_hours(roster: Roster, override: HoursOverride) -> HoursView:
    applied = override_hours(roster.hours.read_hours(), override)
    groups = [each for each in applied.schedules if override.find_schedule(each) is not None]
    limits = {each: limit for each in applied.schedules if (limit := _find_limit(applied, each)) is not None}
    today, door_names = read_local_date(roster), list_door_names(roster)
    return HoursView(applied, groups, override.holidays is not None, today, door_names, limits)


def _set_doors(roster: Roster, request: requests.SetDoors) -> None:
    with roster.database.begin_transaction(is_revocation=True):
        if request.shown_names != _find_limit(roster.hours.read_hours(), request.group):
            raise EarisError("nothing was done, as the group's doors have just changed; look at them again")
        names = request.door_names
        hours.set_doors(roster, request.group, None if names is None else resolve_door_names(roster, names))


def _find_limit(stored: Hours, group: str) -> tuple[str, ...] | None:
    """The limit under each spelling of `group` applies, as in `Hours.is_group_admitted`."""
    limits = [set(names) for key, names in stored.doors.items() if fold_name(key) == fold_name(group)]
    return tuple(sorted(set.intersection(*limits))) if limits else None
