"""The adapters that record door events: in the roster, and in the system journal."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from device.domain.events import GRANT_EVENTS, ComponentStatus, DoorEvent
from device.domain.log_entry import LogEntry
from device.domain.time import get_utc_time
from device.integrations.adapter import AdapterLink
from device.operations.people import record_use
from device.service.persistence import get_lockouts, write_lockouts
from device.storage.door_values import IS_RECORDING_KEY
from device.storage.roster import SERVICE_TIMEOUT_SECONDS, Roster

WRITE_INTERVAL_SECONDS = 0.1  # at least; each transaction syncs the SD card several times

log = logging.getLogger(__name__)


class RosterRecorder:
    """Writes the audit log, last uses and the lockouts, in batches. A failed batch is retried."""

    name = "audit log"

    def __init__(self, state_directory: Path) -> None:
        self._state_directory = state_directory
        self._roster: Roster | None = None  # kept across restarts, so that a deleted one is not created again
        self._batch: list[DoorEvent] = []
        self._recorded_drop_count = 0

    def run_until_stopped(self, link: AdapterLink) -> None:
        self._roster = self._roster or Roster(self._state_directory, timeout_seconds=SERVICE_TIMEOUT_SECONDS)
        with self._roster as roster:
            if self._batch:
                self._write_batch(roster, link)
            for event in filter(None, link.iter_events()):
                self._batch = [event, *link.drain_events()]
                self._write_batch(roster, link)
                link.stop_event.wait(WRITE_INTERVAL_SECONDS)

    def _write_batch(self, roster: Roster, link: AdapterLink) -> None:
        state, drop_count = link.get_state(), link.drop_count
        with roster.database.begin_transaction():
            _record_unclean_stop(roster, self._batch)
            _record_events(roster, self._batch)
            if lost_count := drop_count - self._recorded_drop_count:
                detail = f"events lost while the log could not be written: {lost_count}"
                roster.log.add_entries([LogEntry(get_utc_time(), "gap", None, detail)])
            write_lockouts(roster, get_lockouts(state))
        self._batch, self._recorded_drop_count = [], drop_count
        link.post_event(ComponentStatus(self.name))


def _record_unclean_stop(roster: Roster, events: Sequence[DoorEvent]) -> None:
    """A power cut loses the queued events, and so does a stop while the log cannot be written."""
    for event in events:
        if event.kind == "started" and roster.values.read_value(IS_RECORDING_KEY):
            detail = "the service's last stop was not logged, so events before it may be lost"
            roster.log.add_entries(
                [LogEntry(datetime.fromtimestamp(event.unix_time, UTC), "gap", None, detail)]
            )
        if event.kind in ("started", "stopped"):
            roster.values.write_value(IS_RECORDING_KEY, event.kind == "started")


def _record_events(roster: Roster, events: Sequence[DoorEvent]) -> None:
    find_by_id, entries, last_uses = cache(roster.find_by_id), [], {}
    for event in events:
        time = datetime.fromtimestamp(event.unix_time, UTC)
        person = find_by_id(event.person_id) if event.person_id else None  # None if erased since
        name, person_id = (event.person_name, person.id) if person else (None, None)
        if event.kind != "enrolled":  # already logged in the enrolment's transaction
            entries.append(LogEntry(time, event.kind, name, event.reason, person_id, event.actor))
        if person and event.kind in GRANT_EVENTS:
            last_uses[person] = time
    roster.log.add_entries(entries, coalesce=True)
    for person, time in last_uses.items():
        record_use(roster, person, time)


class JournalRecorder:
    """Logs nothing about a person, because `device remove` cannot erase from the system journal."""

    name = "journal"

    def run_until_stopped(self, link: AdapterLink) -> None:
        for event in filter(None, link.iter_events()):
            level = logging.WARNING if event.kind in ("fault", "alarm", "lockout") else logging.INFO
            reason = event.reason_code or event.reason  # a denial's text may give a group or a date
            log.log(level, "%s", f"{event.kind}: {reason}" if reason else event.kind)
