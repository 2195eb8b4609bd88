"""Whether an authenticated person may enter. Each function returns a denial reason, or None to grant."""

from datetime import date, datetime
from typing import NamedTuple

from device.domain.denial import DenialReason
from device.domain.hours import Hours
from device.domain.person import Person
from device.domain.schedule import ALWAYS


class AccessContext(NamedTuple):
    local_time: datetime
    is_clock_trusted: bool
    is_in_lockdown: bool
    is_tampered: bool


def authorize_access(person: Person, hours: Hours, context: AccessContext) -> DenialReason | None:
    if context.is_in_lockdown:
        return DenialReason.LOCKDOWN
    if context.is_tampered:  # with the enclosure open, frames can be injected
        return DenialReason.TAMPER
    if person.groups and hours.is_damaged:
        return DenialReason.DAMAGED_HOURS
    if not all(map(hours.is_group_admitted, person.groups)):
        return DenialReason.OTHER_DOOR
    if _is_time_limited(person, hours) and not context.is_clock_trusted:
        return DenialReason.CLOCK_UNSYNCHRONISED
    local_time = context.local_time
    return check_validity(person, local_time.date()) or _check_schedules(person, hours, local_time)


def check_code_expiry(person: Person, context: AccessContext) -> DenialReason | None:
    if not context.is_clock_trusted:
        return DenialReason.CLOCK_UNSYNCHRONISED
    is_valid = person.code_expires and context.local_time.timestamp() < person.code_expires.timestamp()
    return None if is_valid else DenialReason.CODE_EXPIRED


def check_validity(person: Person, today: date) -> DenialReason | None:
    if person.suspended:
        return DenialReason.SUSPENDED
    if person.valid_from and today < person.valid_from:
        return DenialReason.NOT_YET_VALID
    if person.valid_until and today > person.valid_until:
        return DenialReason.EXPIRED
    return None


def _check_schedules(person: Person, hours: Hours, local_time: datetime) -> DenialReason | None:
    for group in person.groups:
        if group not in hours.schedules:
            return DenialReason.NO_SCHEDULE
        for schedule in hours.schedules[group]:
            if not any(period.contains_time(local_time, hours.holidays) for period in schedule):
                return DenialReason.OUTSIDE_SCHEDULE
    return None


def _is_time_limited(person: Person, hours: Hours) -> bool:
    schedules = (schedule for group in person.groups for schedule in hours.schedules.get(group, ()))
    return bool(any(ALWAYS not in each for each in schedules) or person.valid_from or person.valid_until)
