"""The rows that hold a person. The roster and the migration both write them."""

import sqlite3
import zlib

import msgspec
from msgspec.structs import asdict, replace

from device.domain.person import Person
from device.domain.person_state import PersonState, resolve_fields, resolve_guest_code
from device.domain.text import fold_name


def write_person(connection: sqlite3.Connection, person: Person, state: PersonState) -> None:
    """Insert or update the record, its state and its credentials, and cancel an announced expiry."""
    record, folded_name, values = _encode_person(person), fold_name(person.name), resolve_fields(state)
    name_query = "SELECT 1 FROM records WHERE folded_name = ? AND id != ?"
    card_query = "SELECT 1 FROM credentials WHERE kind = 'card' AND value = ? AND person != ?"
    has_conflict = (person.name, person.card) != (values["name"], values["card"]) or bool(
        state.linked_ids
        or connection.execute(name_query, [folded_name, person.id]).fetchone()
        or connection.execute(card_query, [str(person.card), person.id]).fetchone()
    )
    flags = person.administrator and not person.suspended, person.retention_days is not None, has_conflict
    connection.execute("INSERT OR IGNORE INTO people VALUES (?)", [person.id])
    connection.execute(
        "INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (id) DO UPDATE SET "
        "(folded_name, record, checksum, is_active_administrator, has_retention, has_conflict) "
        "= (?2, ?3, ?4, ?5, ?6, ?7)",
        (person.id, folded_name, record, zlib.crc32(record), *flags),
    )
    for table in ("credentials", "retention", "removed_digests"):
        connection.execute(f"DELETE FROM {table} WHERE person = ?", [person.id])
    code = resolve_guest_code(state)
    for kind, value in [("card", person.card), ("code", code and code.digest)]:
        if value is not None:
            statement = "INSERT OR IGNORE INTO credentials VALUES (?, ?, ?)"
            connection.execute(statement, [kind, str(value), person.id])
    _write_state(connection, state)


def write_anonymous_state(connection: sqlite3.Connection, state: PersonState) -> None:
    _write_state(connection, state)
    rows = [(state.id, digest) for digest in state.digests]
    connection.executemany("INSERT OR IGNORE INTO removed_digests VALUES (?, ?)", rows)


def _encode_person(person: Person) -> bytes:
    """Omit the defaults: the size of a record decides how many pages `device list` reads."""
    values = asdict(person).items()
    return msgspec.msgpack.encode(
        {name: each for name, each in values if each is not False and each not in (None, ())}
    )


def _write_state(connection: sqlite3.Connection, state: PersonState) -> None:
    record = msgspec.msgpack.encode(replace(state, references={}))  # those are stored encrypted
    connection.execute(
        "REPLACE INTO states (id, record, checksum) VALUES (?, ?, ?)",
        (state.id, record, zlib.crc32(record)),
    )
