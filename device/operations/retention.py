"""Erasing the people and log entries whose retention period has ended.

A date can be wrong even on a synchronised clock. So nothing is erased until the service has run for a while
after it fell due, and that running time is measured on the monotonic clock.
"""

import math
from datetime import UTC, datetime, timedelta

from device.domain.person import Person
from device.domain.person_state import PersonState, get_last_contact
from device.operations.conflicts import resolve_conflicts
from device.operations.people import erase_person
from device.storage.door_values import LOG_CHECKPOINT_KEY, RESTORE_TIME_KEY, RUNNING_TIME_KEY
from device.storage.retention_timers import RetentionTimer, read_announcement_times, read_timer, write_timer
from device.storage.roster import Roster

DAY_SECONDS = 86_400
MAX_NOTICE_DAYS = 7


def add_running_time(roster: Roster, seconds: float) -> None:
    with roster.database.begin_transaction():
        roster.values.write_value(RUNNING_TIME_KEY, _read_running_time(roster) + seconds)


def expire_people(roster: Roster, now: datetime) -> None:
    """Announce each expiry, and erase those whose notice has ended. `now` must be from a trusted clock."""
    running_time, restore_time = _read_running_time(roster), roster.values.read_value(RESTORE_TIME_KEY) or 0

    def check_person(listed: Person) -> None:
        if not (person := roster.find_by_id(listed.id)) or not person.retention_days:
            return
        old_timer = read_timer(roster.database, person.id)
        timer = old_timer or RetentionTimer(running_time)
        # A backup does not know who has come since it was made, so a restore counts as a contact.
        last_contact = max(person.enrolled, person.edited, person.last_used or person.enrolled).timestamp()
        # The running time ends a period that a wrong date has put in the future.
        idle_seconds = max(now.timestamp() - max(last_contact, restore_time), running_time - timer.idle_since)
        remaining_seconds, notice_seconds = (
            person.retention_days * DAY_SECONDS - idle_seconds,
            _compute_notice_seconds(person),
        )
        if remaining_seconds > notice_seconds:
            timer = timer._replace(announced_at=None)
        elif timer.announced_at is None:
            timer = timer._replace(announced_at=running_time)
            roster.log.record_change("expiring", person, _format_notice(notice_seconds))
        elif remaining_seconds <= 0 and running_time - timer.announced_at >= notice_seconds:
            contact = get_last_contact(roster.states.read_state(person.id), person.last_used)
            expiry = PersonState(id=person.id, expired=contact if roster.site.is_member() else None)
            erase_person(roster, expiry, f"not seen for {person.retention_days} days")
            resolve_conflicts(roster)
            return
        if timer != old_timer:
            write_timer(roster.database, person.id, timer)

    people = roster.list_people_with_retention()
    roster.database.apply_in_batches(check_person, people)
    if not all(roster.find_by_id(person.id) for person in people):
        roster.states.overwrite_stale_copies()


def list_expiry_notices(roster: Roster) -> list[tuple[Person, str]]:
    running_time = _read_running_time(roster)
    return [
        (person, _format_notice(announced_at + _compute_notice_seconds(person) - running_time))
        for person_id, announced_at in read_announcement_times(roster.database).items()
        if (person := roster.find_by_id(person_id))
    ]


def expire_log_entries(roster: Roster, now: datetime, retention_days: int) -> None:
    """Delete the entries that were too old by the date a day of running time ago, and still are."""
    with roster.database.begin_transaction():
        running_time, checkpoint = _read_running_time(roster), roster.values.read_value(LOG_CHECKPOINT_KEY)
        if checkpoint:
            checkpoint_running_time, checkpoint_unix_time = checkpoint
            if running_time - checkpoint_running_time < DAY_SECONDS:
                return
            confirmed_time = min(now, datetime.fromtimestamp(checkpoint_unix_time, UTC))
            roster.log.delete_entries_before(confirmed_time - timedelta(retention_days), now)
        roster.values.write_value(LOG_CHECKPOINT_KEY, [running_time, now.timestamp()])


def _read_running_time(roster: Roster) -> float:
    return float(roster.values.read_value(RUNNING_TIME_KEY) or 0)


def _compute_notice_seconds(person: Person) -> float:
    """Return the seconds from the announcement to the erasure."""
    return min((person.retention_days or 0) / 2, MAX_NOTICE_DAYS) * DAY_SECONDS


def _format_notice(seconds: float) -> str:
    day_count = max(math.ceil(seconds / DAY_SECONDS), 1)
    return f"to be erased in {'a day' if day_count == 1 else f'{day_count} days'}, unless granted or changed"
