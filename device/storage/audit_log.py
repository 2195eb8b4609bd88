"""The audit log: door events and changes to the roster, in the order of insertion, as the date can jump."""

import sqlite3
from collections.abc import Container, Iterable, Iterator
from datetime import UTC, datetime
from functools import cache, partial
from itertools import takewhile
from typing import Any

from msgspec.structs import replace

from device.domain.log_entry import EVENT_CATEGORIES, LogCategory, LogEntry
from device.domain.person import Person
from device.domain.person_state import compute_name_digest
from device.domain.text import fold_name, fold_text
from device.domain.time import get_utc_time
from device.storage.database import Database
from device.storage.door_values import DoorValues

MAX_ENTRY_COUNT = 100_000  # in each category
MAX_DETAIL_LENGTH = 500
# Further repeats within this time, with no grant or change between them, are counted in the last row.
MAX_REPEATED_ROW_COUNT, REPEAT_SECONDS = 3, 600
_REPEAT_SEARCH_ROW_COUNT = 100
_CHUNK_ENTRY_COUNT = 5000
_OTHER_DOORS_OFFSET = len(LogCategory)  # of the stored categories, so that they evict no entry of this door
_TRIM_INTERVAL = 1000  # entries, between two searches for the other doors' oldest
_MAX_UNIX_TIME = datetime(9999, 1, 1, tzinfo=UTC).timestamp()

# A name, and any detail that may be personal, are in `log_subjects`, which an erasure deletes from.
_IMPERSONAL_DETAIL_EVENTS = frozenset({"granted", "presented", "enrolment", "enrolled", "removed"})
_DETAIL = "detail || ifnull(personal_detail, '')"
# One flipped bit can change a value's type, and a backup that held such a value could not be restored.
_SELECT_ENTRIES = f"""SELECT serial, time, ifnull(event, '') || '', name || '', ifnull({_DETAIL}, ''),
    person_id || '', actor || '', CAST(ifnull(count, 1) AS INTEGER), last_time, door || ''
    FROM log LEFT JOIN log_subjects ON subject = id"""


class AuditLog:
    def __init__(self, database: Database, actor: str) -> None:
        self._database, self._actor = database, actor

    def record_change(
        self, event: str, person: Person | str | None = None, detail: str = "", actor: str | None = None
    ) -> None:
        """`actor` replaces the roster's."""
        self.add_entries([replace(self.create_entry(event, person, detail), actor=actor or self._actor)])

    def create_entry(self, event: str, person: Person | str | None = None, detail: str = "") -> LogEntry:
        """`person` is a name for someone who is not enrolled."""
        name, person_id = (person.name, person.id) if isinstance(person, Person) else (person, None)
        return LogEntry(get_utc_time(), event, name, detail, person_id, self._actor)

    def add_entries(self, entries: Iterable[LogEntry], *, coalesce: bool = False) -> None:
        with self._database.begin_transaction() as connection:
            insert_entries(connection, entries, coalesce=coalesce)

    def merge_entries(self, entries: Iterable[LogEntry]) -> list[LogEntry]:
        """Add a site's entries, and return those that are new. A known one may have a higher count.

        One with this door's name is new if it is from a door that this one has replaced.
        """
        condition = "(event, time) = (?, ?) AND ifnull(door, ?) = ?"
        new_entries, own_name = [], DoorValues(self._database).read_door_name()
        with self._database.begin_transaction() as connection:
            for entry in entries:
                key = (entry.event, entry.time.timestamp(), own_name, entry.door)
                if not connection.execute(f"SELECT 1 FROM log WHERE {condition}", key).fetchone():
                    new_entries.append(entry)
                elif entry.last_time:
                    connection.execute(
                        f"UPDATE log SET count = ?, last_time = ? WHERE {condition} AND count < ?1",
                        (entry.count, entry.last_time.timestamp(), *key),
                    )
            insert_entries(connection, new_entries)
        return new_entries

    def assign_door(self, door_name: str) -> None:
        """Make this door's entries those of another, before this one takes a new name."""
        statement = "UPDATE log SET door = ?, category = category + ? WHERE door IS NULL"
        self._database.execute_statement(statement, door_name, _OTHER_DOORS_OFFSET)

    def read_queued_entries(self, limit: int) -> dict[int, LogEntry]:
        """Return the first entries that the site lacks, by serial.

        Those of one time stay together, since `merge_entries` takes a later one for a known one.
        """
        query = f"{_SELECT_ENTRIES} WHERE serial IN (SELECT serial FROM site_log_outbox LIMIT ?) ORDER BY 1"
        rows = self._database.fetch_rows(query, limit)
        if len(rows) == limit:
            rows = [row for row in rows if row[1] != rows[-1][1]] or rows
        return {row[0]: _decode_row(*row) for row in rows}

    def iter_chunks(self) -> Iterator[list[LogEntry]]:
        """Yield the whole log, oldest first, in one short transaction for each chunk."""
        query, serial = f"{_SELECT_ENTRIES} WHERE serial > ? ORDER BY serial LIMIT ?", 0
        while rows := self._database.fetch_rows(query, serial, _CHUNK_ENTRY_COUNT):
            serial = rows[-1][0]
            yield [_decode_row(*row) for row in rows]

    def count_damaged_times(self) -> int:
        query = "SELECT count(*) FROM log WHERE ifnull(time, -1) NOT BETWEEN 0 AND ?"
        [(count,)] = self._database.fetch_rows(query, _MAX_UNIX_TIME)
        return int(count)

    def append_log(self, chunks: Iterable[list[LogEntry]]) -> None:
        """Append another copy of this door's log, whose version of a common entry replaces this one's."""
        with self._database.begin_transaction() as connection:
            [last_serial] = connection.execute("SELECT ifnull(max(serial), 0) FROM log").fetchone()
            for chunk in chunks:
                insert_entries(connection, chunk)
            condition = "serial <= ?1 AND (time, event) IN (SELECT time, event FROM log WHERE serial > ?1)"
            _delete_entries(connection, condition, last_serial)

    def search_entries(
        self,
        text: str | None = None,
        *,
        event: str | None = None,
        person_name: str | None = None,
        person_id: str | None = None,
        door: str | None = None,
        since: datetime | None = None,
        before: datetime | None = None,
        limit: int | None = None,
        offset: int = 0,
        is_by_time: bool | None = None,
    ) -> list[LogEntry]:
        """Return the newest `limit` entries that meet every given condition, oldest first, ignoring case.

        With `person_id`, `person_name` selects only among the entries that have no id.
        `is_by_time` orders by date instead of insertion, which `page_indexes` makes fast. That is the
        default at a site, where the other doors' entries may arrive late.
        """
        own_name = DoorValues(self._database).read_door_name()
        is_by_time = own_name is not None if is_by_time is None else is_by_time
        hint = "+" if person_name else ""  # keeps SQLite from using a less selective index
        is_named = "fold_name(name) = :name"
        is_person = f"(person_id = :id OR person_id IS NULL AND {is_named})" if person_id else is_named
        searched = f"event || ' ' || ifnull(name, '') || ' ' || {_DETAIL} || ' ' || ifnull(actor, '')"
        parameters = {
            "text": text and fold_text(text),
            "event": event,
            "name": person_name and fold_name(person_name),
            "door": door,
            "since": since and since.timestamp(),
            "before": before and before.timestamp(),
        }
        conditions = {
            "text": f"instr(fold({searched}), :text)",
            "event": f"{hint}event = :event",
            "name": f"subject IN (SELECT id FROM log_subjects WHERE {is_person})",
            "door": "ifnull(door, :own_name) = :door",
            "since": f"ifnull(last_time, time) >= :since AND {hint}time >= :since - {REPEAT_SECONDS}",
            "before": f"{hint}time < :before",
        }
        where = " AND ".join(conditions[key] for key in conditions if parameters[key] is not None) or "1"
        order = f"{hint}time DESC, serial DESC" if is_by_time else "serial DESC"
        with self._database.begin_transaction(write=False) as connection:
            connection.create_function("fold", 1, str.casefold)  # SQLite's lower() folds only ASCII
            connection.create_function("fold_name", 1, fold_name)
            rows = connection.execute(
                f"{_SELECT_ENTRIES} WHERE {where} ORDER BY {order} LIMIT :limit OFFSET :offset",
                parameters
                | {"id": person_id, "own_name": own_name or ""}
                | {"offset": offset, "limit": min(limit, 2**62) if limit else -1},
            ).fetchall()
        return [_decode_row(*row, default_door=own_name) for row in reversed(rows)]

    def read_serial_bounds(self) -> tuple[int, int]:
        """Return the last serial of the entries whose count is final, and the last of all."""
        [(last_serial,)] = self._database.fetch_rows("SELECT ifnull(max(serial), 0) FROM log")
        query = "SELECT serial FROM log ORDER BY serial DESC LIMIT 1 OFFSET ?"
        rows = self._database.fetch_rows(query, _REPEAT_SEARCH_ROW_COUNT)
        return rows[0][0] if rows else 0, last_serial

    def count_events(self, serials: range, since: datetime) -> list[tuple[datetime, str, int]]:
        """Count each event in each quarter of an hour, which lies within one day in every time zone."""
        rows = self._database.fetch_rows(
            "SELECT CAST(time / 900 AS INTEGER) * 900.0, event, CAST(total(count) AS INTEGER) "
            "FROM log NOT INDEXED WHERE serial >= ? AND serial < ? AND time >= ? GROUP BY 1, 2",
            *(serials.start, serials.stop, since.timestamp()),
        )
        return [(_decode_time(time), event, count) for time, event, count in rows]

    def reassign_person(self, old_id: str, new_id: str) -> None:
        statement = "UPDATE log_subjects SET person_id = ? WHERE person_id = ?"
        self._database.execute_statement(statement, new_id, old_id)

    def anonymise_person(self, person_id: str) -> None:
        with self._database.begin_transaction() as connection:
            rows = connection.execute("SELECT id FROM log_subjects WHERE person_id = ?", [person_id])
            _delete_subjects(connection, rows.fetchall())

    def anonymise_names(self, name_digests: Container[int]) -> None:
        """Anonymise the entries of these names that have no id, such as those from before an enrolment."""
        with self._database.begin_transaction() as connection:
            rows = connection.execute("SELECT id, name FROM log_subjects WHERE person_id IS NULL")
            _delete_subjects(
                connection, [(key,) for key, name in rows if compute_name_digest(name) in name_digests]
            )

    def delete_entries_before(self, cutoff: datetime, now: datetime) -> None:
        """Keep an own entry that follows one from `cutoff` to `now`, as its earlier date must be wrong."""
        first_kept = "SELECT min(serial) FROM log WHERE door IS NULL AND time BETWEEN ?1 AND ?2"
        is_date_trusted = f"door NOT NULL OR serial < ifnull(({first_kept}), serial + 1)"
        condition = f"ifnull(last_time, time) < ?1 AND ({is_date_trusted})"
        with self._database.begin_transaction() as connection:
            _delete_entries(connection, condition, cutoff.timestamp(), now.timestamp())


def insert_entries(
    connection: sqlite3.Connection, entries: Iterable[LogEntry], *, coalesce: bool = False
) -> None:
    query = "SELECT ifnull(max(sequence), 0) FROM log WHERE category = ?"
    sequences: dict[int, int] = {}
    store_subject = cache(partial(_store_subject, connection))
    for entry in entries:
        category = _get_category(entry)
        detail = entry.detail[:MAX_DETAIL_LENGTH].encode(errors="replace").decode()  # a path may not be UTF-8
        subject = None
        if entry.person is not None:
            detail, personal_detail = (
                (detail, "") if entry.event in _IMPERSONAL_DETAIL_EVENTS else ("", detail)
            )
            subject = store_subject(entry.person_id, entry.person, personal_detail)
        time, content = entry.time.timestamp(), (entry.event, subject, detail, entry.actor)
        if coalesce and category > LogCategory.GRANT and _count_repeat(connection, time, content):
            continue
        sequence = sequences.get(category) or connection.execute(query, [category]).fetchone()[0]
        sequences[category] = sequence + 1
        last_time = entry.last_time and entry.last_time.timestamp()
        connection.execute(
            "INSERT INTO log VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (category, sequence + 1, time, *content, entry.count, last_time, entry.door),
        )
        if entry.door and sequence >= MAX_ENTRY_COUNT and sequence % _TRIM_INTERVAL == 0:
            _trim_other_doors(connection, category)
    for category, sequence in sequences.items():
        if category < _OTHER_DOORS_OFFSET:
            condition = "category = ? AND sequence <= ?"
            _delete_entries(connection, condition, category, sequence - MAX_ENTRY_COUNT)


def anonymise_entry(entry: LogEntry) -> LogEntry:
    """Return what remains of `entry` once its person is erased."""
    is_personal = entry.person is not None and entry.event not in _IMPERSONAL_DETAIL_EVENTS
    return replace(entry, person=None, person_id=None, detail="" if is_personal else entry.detail)


def _get_category(entry: LogEntry) -> int:
    return EVENT_CATEGORIES.get(entry.event, LogCategory.INCIDENT) + _OTHER_DOORS_OFFSET * bool(entry.door)


def _trim_other_doors(connection: sqlite3.Connection, category: int) -> None:
    """Delete by date, since a door may send its whole log again."""
    selection = "door NOT NULL AND category = ?1"
    last_deleted = f"SELECT time FROM log WHERE {selection} ORDER BY time DESC LIMIT 1 OFFSET ?2"
    _delete_entries(connection, f"{selection} AND time <= ({last_deleted})", category, MAX_ENTRY_COUNT)


def _store_subject(connection: sqlite3.Connection, *values: str | None) -> int:
    columns = "(person_id, name, personal_detail)"
    query = "SELECT id FROM log_subjects WHERE person_id IS ? AND name = ? AND personal_detail = ?"
    statement = f"INSERT INTO log_subjects {columns} VALUES (?, ?, ?) RETURNING id"
    rows = connection.execute(query, values).fetchall() or connection.execute(statement, values).fetchall()
    return int(rows[0][0])


def _delete_subjects(connection: sqlite3.Connection, id_rows: list[tuple[int]]) -> None:
    connection.executemany("UPDATE log SET subject = NULL WHERE subject = ?", id_rows)
    connection.executemany("DELETE FROM log_subjects WHERE id = ?", id_rows)


def _delete_entries(connection: sqlite3.Connection, condition: str, *parameters: object) -> None:
    id_rows = set(connection.execute(f"DELETE FROM log WHERE {condition} RETURNING subject", parameters))
    statement = "DELETE FROM log_subjects WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM log WHERE subject = ?1)"
    connection.executemany(statement, id_rows)


def _count_repeat(connection: sqlite3.Connection, time: float, content: tuple[object, ...]) -> bool:
    """Add an event to the count of an identical row, and return True, if there are enough recent ones."""
    rows = connection.execute(
        "SELECT serial, category, time BETWEEN ? AND ? AND (event, subject, detail, actor) IS (?, ?, ?, ?) "
        "FROM log ORDER BY serial DESC LIMIT ?",
        (time - REPEAT_SECONDS, time, *content, _REPEAT_SEARCH_ROW_COUNT),
    ).fetchall()
    own_rows = (row for row in rows if row[1] < _OTHER_DOORS_OFFSET)
    recent_rows = takewhile(lambda row: row[1] > LogCategory.GRANT, own_rows)
    serials = [serial for serial, _, is_repeat in recent_rows if is_repeat]
    if len(serials) < MAX_REPEATED_ROW_COUNT:
        return False
    connection.execute("UPDATE log SET count = count + 1, last_time = ? WHERE serial = ?", [time, serials[0]])
    return True


def _decode_row(_serial: int, time: float, *values: Any, default_door: str | None = None) -> LogEntry:
    event, person, detail, person_id, actor, count, last_time, door = values
    last_time = None if last_time is None else _decode_time(last_time)
    door = door or default_door
    return LogEntry(_decode_time(time), event, person, detail, person_id, actor, count, last_time, door)


def _decode_time(unix_time: object) -> datetime:
    """A damaged time reads as the Unix epoch, so that it does not make the whole log unreadable."""
    if isinstance(unix_time, float) and 0 <= unix_time <= _MAX_UNIX_TIME:
        return datetime.fromtimestamp(unix_time, UTC)
    return datetime.fromtimestamp(0, UTC)
