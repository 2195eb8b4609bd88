"""Writing rosters and archives as commit d7e6cb9 did, for histories that the fixtures do not have."""

import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import msgspec
from msgspec.structs import replace

from device.domain.modality import Modality
from device.domain.person import Person
from device.domain.text import fold_text
from device.operations.template_encoder import TemplateEncoder
from device.storage import archive
from device.storage.encryption import RecordCipher
from device.storage.roster import Roster
from tests.fake_doors import FakeDeviceCli, render_frame
from tests.fake_recogniser import build_model
from tests.support import PASSPHRASE

_BIOMETRIC_COLUMNS = """
    person TEXT NOT NULL REFERENCES people ON DELETE CASCADE, modality TEXT NOT NULL,
    padding BLOB DEFAULT (zeroblob(1024)), sealed BLOB NOT NULL, UNIQUE (person, modality)"""
_SCHEMA = f"""
PRAGMA page_size = 1024;
PRAGMA user_version = 2;
CREATE TABLE people (id TEXT PRIMARY KEY, folded_name TEXT NOT NULL UNIQUE, record TEXT NOT NULL);
CREATE TABLE removals (
    serial INTEGER PRIMARY KEY AUTOINCREMENT, person TEXT NOT NULL UNIQUE, travels INTEGER NOT NULL);
CREATE TABLE samples ({_BIOMETRIC_COLUMNS});
CREATE TABLE templates (serial INTEGER PRIMARY KEY AUTOINCREMENT, {_BIOMETRIC_COLUMNS});
CREATE TABLE models (
    serial INTEGER PRIMARY KEY AUTOINCREMENT, modality TEXT NOT NULL, digest TEXT NOT NULL, sealed BLOB);
CREATE TABLE log (
    serial INTEGER PRIMARY KEY, time REAL NOT NULL, event TEXT NOT NULL, person TEXT, detail TEXT NOT NULL);
CREATE TABLE door_values (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE key_check (fingerprint BLOB NOT NULL);
"""


class Format2Door:
    """A history in memory, under the fake recogniser. Each `write_` method stores it as it is then."""

    def __init__(self):
        self.people, self.log = {}, []  # people by name
        self._identities, self._tombstones = {}, {}  # by person id
        self._encoder = TemplateEncoder(build_model(Modality.IRIS).to_bytes())

    def add_entry(self, event, name=None, detail=""):
        time = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=len(self.log))
        self.log.append({"time": time, "event": event, "person": name, "detail": detail})
        return time

    def enrol_person(self, name, *identities):
        """For an existing name, `identities` replace the earlier ones."""
        time = self.add_entry("enrolled", name, "iris, 1 samples")
        new = Person(id=os.urandom(16).hex(), name=name, enrolled=time, edited=time)
        self.people[name] = replace(self.people.get(name, new), edited=time, modalities=(Modality.IRIS,))
        self._identities[self.people[name].id] = identities

    def change_person(self, name, /, **changes):
        time = self.add_entry("changed", name, ", ".join(f"{key}: {value}" for key, value in changes.items()))
        person = replace(self.people.pop(name), edited=time, **changes)
        self.people[person.name] = person

    def remove_person(self, name, *, is_expired=False):
        self.add_entry("removed", name, "not seen for 30 days" if is_expired else "on request")
        self._tombstones[self.people.pop(name).id] = not is_expired

    def write_export(self, path):
        tombstones = {key: True for key, is_exported in self._tombstones.items() if is_exported}
        return self._write_archive(path, "people", tombstones, [])

    def write_backup(self, path):
        records = [{"type": "ModelFile", "content": self._encoder.content}]
        records.append({"type": "Log", "entries": self.log})
        return self._write_archive(path, "backup", self._tombstones, records)

    def write_roster(self, directory):
        """Return the `FakeDeviceCli` of a new door in `directory`."""
        door = FakeDeviceCli(directory, has_model=False)
        path = door.state_directory / "roster.db"
        with Roster(door.state_directory, file_name="key.db") as scratch:  # only for the key and its cipher
            encrypt_record = RecordCipher(scratch.database).encrypt_record
            with closing(sqlite3.connect(path)) as connection, connection:
                connection.executescript(_SCHEMA)
                self._insert_rows(connection, encrypt_record)
                fingerprints = scratch.database.fetch_rows("SELECT * FROM key_check")
                connection.executemany("INSERT INTO key_check VALUES (?)", fingerprints)
        scratch.database.path.unlink()
        return door

    def _insert_rows(self, connection, encrypt_record):
        model = self._encoder.digest, encrypt_record(self._encoder.content, "model")
        connection.execute("INSERT INTO models VALUES (NULL, 'iris', ?, ?)", model)
        connection.executemany("INSERT INTO removals VALUES (NULL, ?, ?)", self._tombstones.items())
        log_rows = [entry | {"time": entry["time"].timestamp()} for entry in self.log]
        connection.executemany("INSERT INTO log VALUES (NULL, :time, :event, :person, :detail)", log_rows)
        for person in self.people.values():
            row = person.id, fold_text(person.name), msgspec.json.encode(person).decode()
            connection.execute("INSERT INTO people VALUES (?, ?, ?)", row)
            samples = self._create_samples(person)
            for table, items in [
                ("samples", [sample.to_bytes() for sample in samples]),
                ("templates", list(map(self._encoder.recogniser.encode_sample, samples))),
            ]:
                record = encrypt_record(msgspec.msgpack.encode(items), f"{table}/{person.id}/iris")
                statement = f"INSERT INTO {table} (person, modality, sealed) VALUES (?, 'iris', ?)"
                connection.execute(statement, [person.id, record])

    def _create_samples(self, person):
        preprocess_frame = self._encoder.recogniser.preprocessor.preprocess_frame
        return [preprocess_frame(render_frame(identity)) for identity in self._identities[person.id]]

    def _write_archive(self, path, kind, tombstones, last_records):
        records = [{"type": "Removals", "travels": tombstones}]
        for person in self.people.values():
            samples = [sample.to_bytes() for sample in self._create_samples(person)]
            records.append({"type": "Member", "person": person, "samples": {"iris": samples}})
        with patch.object(archive, "FORMAT_VERSION", 2):
            archive.write_archive(path, kind, PASSPHRASE, records + last_records)
        return path
