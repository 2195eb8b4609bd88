"""Selecting people by their fields, for `list` and `change`."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import NamedTuple

from device.domain.errors import EnrolmentError
from device.domain.person import Person
from device.domain.text import fold_name
from device.formatting import format_names
from device.storage.roster import Roster


class PersonFilter(NamedTuple):
    """A person must meet every condition that is set."""

    name_part: str | None = None
    group: str | None = None  # "none" selects the people without one
    card: int | None = None
    is_suspended: bool = False
    is_expired: bool = False
    is_active: bool = False  # neither suspended nor outside their dates
    expires_by: date | None = None  # their last day is from today to this date


def read_local_date(roster: Roster) -> date:
    """Return today's date in the door's time zone."""
    return datetime.now(roster.values.read_time_zone()).date()


def select_people(roster: Roster, conditions: PersonFilter) -> list[Person]:
    """Raise `EnrolmentError` if nobody at all is in the group, which is then probably misspelt."""
    people, today = roster.list_people(), read_local_date(roster)
    if conditions.group is not None:
        people = _select_group(people, conditions.group)
    if conditions.name_part:
        name_part = fold_name(conditions.name_part)
        people = [each for each in people if name_part in fold_name(each.name)]
    if conditions.card is not None:
        people = [each for each in people if each.card == conditions.card]
    if conditions.is_suspended:
        people = [each for each in people if each.suspended]
    if conditions.is_expired:
        people = [each for each in people if each.valid_until and each.valid_until < today]
    if last_day := conditions.expires_by:
        people = [each for each in people if each.valid_until and today <= each.valid_until <= last_day]
    if conditions.is_active:
        from device.access.authorization import check_validity  # a plain `device list` does not need it

        people = [each for each in people if not check_validity(each, today)]
    return people


def _select_group(people: Sequence[Person], group: str) -> list[Person]:
    if (key := fold_name(group)) == "none":
        return [each for each in people if not each.group]
    if members := [each for each in people if key in map(fold_name, each.groups)]:
        return members
    groups = sorted({name for each in people for name in each.groups})
    advice = f"the groups in use are {format_names(groups)}" if groups else "nobody has a group"
    raise EnrolmentError(f"nobody is in the group {group!r}; {advice}")
