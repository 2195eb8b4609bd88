"""The requests of the Log page: its entries, and the counts for its chart."""

import threading
from collections import Counter
from datetime import date, datetime, time, timedelta, tzinfo
from time import monotonic

from device.console.requests import LogFilter, SearchLog
from device.console.views import PAGE_SIZE, DayCounts, LogView
from device.domain.errors import EarisError
from device.domain.events import GRANT_EVENTS
from device.domain.log_entry import LogEntry
from device.domain.person import Person
from device.formatting import format_names
from device.operations.selection import read_local_date
from device.service.console.site import list_door_names
from device.storage.door_values import RESTORE_TIME_KEY
from device.storage.page_indexes import create_page_indexes
from device.storage.person_query import PersonQuery
from device.storage.roster import Roster

CHART_DAY_COUNT = 30
# At a site, another door may raise the count of any earlier entry, or send a deleted one again.
SITE_RECOUNT_SECONDS = 60.0
_CHUNK_ENTRY_COUNT = 50_000  # in one transaction, which blocks writers
_MAX_SUGGESTION_COUNT = 5


class LogPages:
    """Keeps the counts of the entries that it has seen, so that a page need not read the whole log."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts = Counter[tuple[date, str]]()
        self._counted_serial, self._restore_time = 0, None
        self._reset_at = monotonic()

    def read_page(self, roster: Roster, request: SearchLog) -> LogView:
        create_page_indexes(roster.database)
        entries = search_log(roster, request.conditions, request.page_index * PAGE_SIZE, PAGE_SIZE + 1)[::-1]
        door_names = list_door_names(roster, include_evicted=True)
        with self._lock:
            days = self._count_days(roster, has_site=bool(door_names))
        return LogView(entries[:PAGE_SIZE], len(entries) > PAGE_SIZE, days, door_names)

    def _count_days(self, roster: Roster, *, has_site: bool) -> list[DayCounts]:
        first_day = read_local_date(roster) - timedelta(CHART_DAY_COUNT - 1)
        with roster.database.begin_transaction(write=False):
            final_serial, last_serial = roster.log.read_serial_bounds()
            restore_time = roster.values.read_value(RESTORE_TIME_KEY)
        are_serials_reused = restore_time != self._restore_time or last_serial < self._counted_serial
        if are_serials_reused or (has_site and monotonic() - self._reset_at >= SITE_RECOUNT_SECONDS):
            self._counts, self._counted_serial, self._restore_time = Counter(), 0, restore_time
            self._reset_at = monotonic()
        self._counts.update(_count_events(roster, self._counted_serial, final_serial, first_day))
        self._counted_serial = max(self._counted_serial, final_serial)
        counts = self._counts + _count_events(roster, self._counted_serial, last_serial, first_day)
        return [
            DayCounts(
                day,
                sum(counts[day, each] for each in GRANT_EVENTS),
                counts[day, "denied"],
                counts[day, "retake"],
            )
            for day in (first_day + timedelta(offset) for offset in range(CHART_DAY_COUNT))
        ]


def search_log(
    roster: Roster, conditions: LogFilter, offset: int = 0, limit: int | None = None
) -> list[LogEntry]:
    """Return the entries oldest first."""
    time_zone, since, until = roster.values.read_time_zone(), conditions.since, conditions.until
    person = _resolve_person(roster, conditions.person) if conditions.person.strip() else None
    return roster.log.search_entries(
        event=conditions.event or None,
        door=conditions.door or None,
        person_name=person.name if person else None,
        person_id=person.id if person else None,
        since=_get_midnight(since, time_zone) if since else None,
        before=_get_midnight(until, time_zone) + timedelta(1) if until else None,
        limit=limit,
        offset=offset,
        is_by_time=bool(conditions.event or since or until or roster.values.read_door_name()),
    )


def _resolve_person(roster: Roster, text: str) -> Person:
    """Accept a whole name, or a part of only one."""
    if person := roster.find_by_name(text):
        return person
    match roster.search_people(PersonQuery(name_part=text), 0, _MAX_SUGGESTION_COUNT):
        case []:
            raise EarisError(f"nobody's name contains {text!r}")
        case [only]:
            return only
        case several:
            raise EarisError(
                f"several names contain {text!r}, such as {format_names([p.name for p in several])}"
            )


def _count_events(
    roster: Roster, after_serial: int, last_serial: int, first_day: date
) -> Counter[tuple[date, str]]:
    time_zone, counts = roster.values.read_time_zone(), Counter[tuple[date, str]]()
    serials, since = range(after_serial + 1, last_serial + 1), _get_midnight(first_day, time_zone)
    for index in range(0, len(serials), _CHUNK_ENTRY_COUNT):
        for start_time, event, count in roster.log.count_events(
            serials[index : index + _CHUNK_ENTRY_COUNT], since
        ):
            counts[start_time.astimezone(time_zone).date(), event] += count
    return counts


def _get_midnight(day: date, time_zone: tzinfo | None) -> datetime:
    """The year is limited, as the conversion overflows at the calendar's ends."""
    return datetime.combine(min(max(day, date(1970, 1, 2)), date(9998, 1, 1)), time.min, time_zone)
