"""What a door of a site stores: its identity, the site's lockdown, and what has been sent and applied."""

import base64
import hashlib
from collections.abc import Iterable, Mapping

import msgspec

from device.domain.errors import RosterCorruptionError
from device.domain.log_entry import LogEntry
from device.domain.register import Register, merge_registers
from device.storage.database import Database
from device.storage.door_values import DOOR_NAME_KEY, DoorValues
from device.storage.page_indexes import create_page_indexes
from device.storage.schema import SETTINGS_ID, SITE_OBJECTS

# An outbox is sent in this order. The triggers assign the first two.
CHANGE_PRIORITY, ADDITION_PRIORITY, REFILL_PRIORITY = range(3)

_IDENTITY_KEY, _LOCKDOWN_KEY = "site_identity", "site_lockdown"


class SiteStore:
    """The outboxes, digests and log keys exist only between `join_site` and `leave_site`."""

    def __init__(self, database: Database) -> None:
        self._database, self._values = database, DoorValues(database)

    def is_member(self) -> bool:
        return self._values.read_value(_IDENTITY_KEY) is not None

    def join_site(self, identity: bytes, door_name: str, lockdown: Register[bool]) -> None:
        with self._database.begin_transaction() as connection:
            for name, definition in SITE_OBJECTS.items():
                connection.execute(f"CREATE {name} {definition}")
            self.write_identity(identity)
            self._values.write_value(DOOR_NAME_KEY, door_name)
            self.write_lockdown(merge_registers(self.read_lockdown(), lockdown))
            create_page_indexes(self._database)  # the log is ordered by time

    def leave_site(self) -> None:
        """The door keeps its name, by which groups are limited to it."""
        with self._database.begin_transaction() as connection:
            for name in reversed(SITE_OBJECTS):
                connection.execute(f"DROP {name}")
            connection.execute("DELETE FROM door_values WHERE name GLOB 'site_*'")

    def read_identity(self) -> bytes | None:
        from device.storage.encryption import RecordCipher

        if (text := self._values.read_value(_IDENTITY_KEY)) is None:
            return None
        return RecordCipher(self._database).decrypt_record(self._decode_value(text, bytes), _IDENTITY_KEY)

    def write_identity(self, identity: bytes) -> None:
        from device.storage.encryption import RecordCipher

        record = RecordCipher(self._database).encrypt_record(identity, _IDENTITY_KEY)
        self._values.write_value(_IDENTITY_KEY, base64.b64encode(record).decode())

    def is_in_lockdown(self) -> bool:
        """Of concurrent changes, a lockdown wins."""
        return any(version.value for version in self.read_lockdown().versions.values())

    def read_lockdown(self) -> Register[bool]:
        return self._decode_value(self._values.read_value(_LOCKDOWN_KEY) or [], Register[bool])

    def write_lockdown(self, lockdown: Register[bool]) -> None:
        with self._database.begin_transaction():
            self._values.write_value(_LOCKDOWN_KEY, msgspec.to_builtins(lockdown, str_keys=True))
            if self.is_member():
                self.queue_change(SETTINGS_ID)

    def queue_change(self, record_id: str) -> None:
        statement = "REPLACE INTO site_outbox VALUES (NULL, ?, ?)"
        self._database.execute_statement(statement, record_id, CHANGE_PRIORITY)

    def queue_refill(self, record_ids: Iterable[str]) -> None:
        with self._database.begin_transaction() as connection:
            statement = f"INSERT OR IGNORE INTO site_outbox VALUES (NULL, ?, {REFILL_PRIORITY})"
            connection.executemany(statement, [(each,) for each in record_ids])

    def is_queued(self, record_id: str) -> bool:
        return bool(self._database.fetch_rows("SELECT 1 FROM site_outbox WHERE id = ?", record_id))

    def unqueue_record(self, record_id: str) -> None:
        self._database.execute_statement("DELETE FROM site_outbox WHERE id = ?", record_id)

    def count_queued_records(self) -> int:
        [(count,)] = self._database.fetch_rows("SELECT count(*) FROM site_outbox")
        return int(count)

    def read_last_serial(self) -> int:
        """The result grows with each change that is queued."""
        rows = self._database.fetch_rows("SELECT seq FROM sqlite_sequence WHERE name = 'site_outbox'")
        return int(rows[0][0]) if rows else 0

    def read_outbox(self, max_priority: int, limit: int) -> dict[str, int]:
        """Return the serial of each id, in the order of sending."""
        query = "SELECT id, serial FROM site_outbox WHERE priority <= ? ORDER BY priority, serial LIMIT ?"
        return dict(self._database.fetch_rows(query, max_priority, limit))

    def record_sending(self, record_id: str, serial: int) -> None:
        """A change that was made meanwhile has another serial, and so stays in the outbox."""
        with self._database.begin_transaction() as connection:
            connection.execute("DELETE FROM site_outbox WHERE serial = ? AND id = ?", [serial, record_id])
            connection.execute("REPLACE INTO site_records VALUES (?, NULL, 1)", [record_id])

    def read_applied_digests(self) -> set[bytes]:
        return {digest for (digest,) in self._database.fetch_rows("SELECT digest FROM site_records")}

    def write_applied_digest(self, record_id: str, digest: bytes) -> None:
        statement = "INSERT INTO site_records VALUES (?1, ?2, 0) ON CONFLICT DO UPDATE SET digest = ?2"
        self._database.execute_statement(statement, record_id, digest)

    def read_unchecked_ids(self) -> set[str]:
        """Return who was changed here, and so may be unknown to a door that enrols them again."""
        query = "SELECT id FROM site_outbox UNION SELECT id FROM site_records WHERE is_unchecked"
        return {record_id for (record_id,) in self._database.fetch_rows(query)}

    def read_joined_ids(self) -> set[str]:
        """Return the ids from before this door joined, that the site has never held."""
        query = "SELECT id FROM site_outbox WHERE priority = ? EXCEPT SELECT id FROM site_records"
        return {record_id for (record_id,) in self._database.fetch_rows(query, REFILL_PRIORITY)}

    def clear_unchecked_ids(self) -> None:
        if self._database.fetch_rows("SELECT 1 FROM site_records WHERE is_unchecked LIMIT 1"):
            self._database.execute_statement("UPDATE site_records SET is_unchecked = 0 WHERE is_unchecked")

    def read_log_key(self, person_id: str) -> bytes:
        """Return b"" if there is none."""
        rows = self._database.fetch_rows("SELECT key FROM site_log_keys WHERE person = ?", person_id)
        return bytes(rows[0][0]) if rows else b""

    def find_log_key(self, key_id: bytes) -> bytes | None:
        rows = self._database.fetch_rows("SELECT key FROM site_log_keys WHERE key_id = ?", key_id)
        return bytes(rows[0][0]) if rows else None

    def write_log_key(self, person_id: str, key: bytes) -> None:
        statement = "REPLACE INTO site_log_keys (person, key_id, key) VALUES (?, ?, ?)"
        self._database.execute_statement(statement, person_id, compute_key_id(key), key)

    def queue_whole_log(self, evicted_names: Iterable[str]) -> None:
        """Include the entries of evicted doors, which cannot send theirs again."""
        statement = "REPLACE INTO site_log_outbox SELECT serial, count FROM log WHERE door IS ?"
        with self._database.begin_transaction() as connection:
            connection.executemany(statement, [(name,) for name in [None, *evicted_names]])

    def unqueue_entries(self, entries: Mapping[int, LogEntry]) -> None:
        """An entry whose count has grown meanwhile stays in the outbox."""
        with self._database.begin_transaction() as connection:
            rows = [(serial, entry.count) for serial, entry in entries.items()]
            connection.executemany("DELETE FROM site_log_outbox WHERE serial = ? AND count <= ?", rows)

    def _decode_value[Value](self, value: object, value_type: type[Value]) -> Value:
        try:
            return msgspec.convert(value, value_type, str_keys=True)
        except msgspec.ValidationError as error:
            raise RosterCorruptionError(self._database.path, "a value of the site") from error


def compute_key_id(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()[:12]
