"""Migrating a roster or an archive's log from an earlier format. Formats 1 and 2 have the same schema.

No encrypted record changes, so a migration needs no key and little disk space.
"""

import re
import sqlite3
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Literal

import msgspec
from msgspec.structs import replace

from device.domain.log_entry import LogEntry
from device.domain.person import Person
from device.domain.person_state import PersonState, compute_name_digest, infer_state
from device.domain.text import fold_text
from device.storage.audit_log import insert_entries
from device.storage.person_rows import write_anonymous_state, write_person
from device.storage.schema import (
    EAR_STARTER_ROW,
    FORMAT_3_TABLES,
    FORMAT_4_TABLES,
    FORMAT_6_COLUMN,
    FORMAT_VERSION,
)

_CARD_FAULT = re.compile(r"card: (.+): facility code .*")

type SchemaName = Literal["main", "temp"]


def migrate_roster(connection: sqlite3.Connection, schema: SchemaName, format_version: int) -> None:
    """Run in the caller's transaction. In `temp`, the new tables hide the old, and the file is unchanged."""
    if format_version < 3:
        _migrate_to_format_3(connection, schema)
    elif format_version < 6:
        view = "CREATE TEMP VIEW log AS SELECT *, NULL AS door FROM main.log"
        connection.execute(FORMAT_6_COLUMN.format(schema=schema) if schema == "main" else view)
    if format_version < 4:
        connection.execute(FORMAT_4_TABLES.format(schema=schema))
    if format_version < 5:
        _add_ear_starter(connection, schema)
    if schema == "main":
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _migrate_to_format_3(connection: sqlite3.Connection, schema: SchemaName) -> None:
    person_rows = connection.execute("SELECT id, folded_name, CAST(record AS BLOB) FROM people").fetchall()
    tombstones = dict(connection.execute("SELECT person, travels FROM removals"))
    log_rows = connection.execute("SELECT time, event, person, detail FROM log ORDER BY serial")
    entries = [LogEntry(datetime.fromtimestamp(time, UTC), *values) for time, *values in log_rows]

    if schema == "main":
        for table in ("people", "removals", "log"):
            connection.execute(f"DROP TABLE {table}")
        connection.execute("ALTER TABLE templates RENAME COLUMN modality TO template_set")
    else:
        columns = "serial, person, modality AS template_set, sealed"
        connection.execute(f"CREATE TEMP VIEW templates AS SELECT {columns} FROM main.templates")
    for statement in [*FORMAT_3_TABLES.split(";"), FORMAT_6_COLUMN]:
        connection.execute(statement.format(schema=schema))

    people = []
    for row in person_rows:
        try:
            people.append(person := msgspec.json.decode(row[2], type=Person))
        except ValueError:  # copied with a wrong checksum, so that it does not lock out the others
            connection.execute("INSERT INTO people VALUES (?)", row[:1])
            connection.execute("INSERT INTO records VALUES (?, ?, ?, -1, 0, 0, 0)", row)
        else:
            write_person(connection, person, infer_state(person))
    for state in [*convert_tombstones(tombstones), *recover_removed_names(entries, people)]:
        write_anonymous_state(connection, state)
    insert_entries(connection, attribute_entries(entries, people))


def _add_ear_starter(connection: sqlite3.Connection, schema: SchemaName) -> None:
    if connection.execute("SELECT 1 FROM models WHERE modality = 'ear'").fetchall():
        return
    if schema == "main":
        connection.execute(f"INSERT INTO models VALUES {EAR_STARTER_ROW}")
    else:
        query = f"SELECT * FROM main.models UNION ALL VALUES {EAR_STARTER_ROW}"
        connection.execute(f"CREATE TEMP VIEW models AS {query}")


def convert_tombstones(tombstones: dict[str, bool]) -> list[PersonState]:
    """`tombstones` is False for an erasure by retention, which is no longer a revocation."""
    return [PersonState(id=person_id, is_removed=bool(flag)) for person_id, flag in tombstones.items()]


def recover_removed_names(entries: Iterable[LogEntry], people: Iterable[Person]) -> list[PersonState]:
    """Return a tombstone for each name that the log shows as removed, so that a bulk enrolment skips it."""
    removals = (
        each for each in entries if each.event == "removed" and not each.detail.startswith("not seen")
    )
    digests = {compute_name_digest(entry.person) for entry in removals if entry.person}
    digests -= {compute_name_digest(person.name) for person in people}
    return [PersonState(id=_derive_id(each), is_removed=True, digests=frozenset([each])) for each in digests]


def attribute_entries(entries: Sequence[LogEntry], people: Iterable[Person]) -> list[LogEntry]:
    """Give each entry its person's id, following renames and removals back in time."""
    ids_by_name = {fold_text(person.name): person.id for person in people}
    attributed = []
    for entry in reversed(entries):
        if entry.event == "fault" and (match := _CARD_FAULT.fullmatch(entry.detail)):
            entry = replace(entry, person=match[1])
        name = fold_text(entry.person or "")
        if entry.event == "removed" and entry.person:
            ids_by_name[name] = _derive_id(compute_name_digest(entry.person))
        elif entry.event == "changed" and entry.detail.startswith("name: "):
            person_id = ids_by_name.pop(fold_text(entry.detail.removeprefix("name: ")), None)
            ids_by_name.pop(name, None)  # whoever has the name later is someone else
            ids_by_name |= {name: person_id} if person_id else {}
        attributed.append(replace(entry, person_id=ids_by_name.get(name)))
    return attributed[::-1]


def _derive_id(name_digest: int) -> str:
    """The log does not record a removed person's id, so their last name stands in for it."""
    return f"name-{name_digest:x}"
