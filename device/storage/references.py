"""People's biometric references: their encrypted samples, and a set of templates for each model.

Only one set is active for a modality. Another is complete only once a model change has filled it.
"""

from collections.abc import Callable, Iterator, Sequence

import msgspec

from device.domain.errors import DamagedRecordError
from device.domain.modality import Modality
from device.domain.person_state import References, StoredReference, compute_reference_id
from device.storage.database import Database
from device.storage.door_values import DoorValues
from device.storage.encryption import RecordCipher

_REFERENCES_DECODER = msgspec.msgpack.Decoder(dict[int, StoredReference] | list[bytes])
_TEMPLATES_DECODER = msgspec.msgpack.Decoder(list[bytes])


class ReferenceStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._values = DoorValues(database)
        self._cipher = RecordCipher(database)

    def list_owner_ids(self, modality: Modality) -> list[str]:
        rows = self._database.fetch_rows("SELECT person FROM samples WHERE modality = ?", modality)
        return [person_id for (person_id,) in rows]

    def read_references(self, person_id: str, modality: Modality) -> References:
        """Raises `DamagedRecordError`."""
        query = "SELECT sealed FROM samples WHERE person = ? AND modality = ?"
        if not (rows := self._database.fetch_rows(query, person_id, modality)):
            return {}
        plaintext = self._cipher.decrypt_record(rows[0][0], f"samples/{person_id}/{modality}")
        decoded: References | list[bytes] = _REFERENCES_DECODER.decode(plaintext)
        return decoded if isinstance(decoded, dict) else convert_samples(modality, decoded)

    def write_references(
        self,
        person_id: str,
        modality: Modality,
        references: References,
        templates: Sequence[bytes] | None = None,
    ) -> None:
        """Delete the person's templates in every set, and store any `templates` in the active one."""
        with self._database.begin_transaction() as connection:
            plaintext = msgspec.msgpack.encode(references)
            record = self._cipher.encrypt_record(plaintext, f"samples/{person_id}/{modality}")
            statement = "REPLACE INTO samples (person, modality, sealed) VALUES (?, ?, ?)"
            connection.execute(statement, [person_id, modality, record])
            statement = "DELETE FROM templates WHERE person = ? AND instr(template_set, ?) = 1"
            connection.execute(statement, [person_id, modality])
            if templates is not None:
                self.write_templates(person_id, self.get_active_set(modality), templates)

    def get_active_set(self, modality: Modality) -> str:
        return str(self._values.read_value(f"template_set/{modality}") or modality)

    def activate_set(self, modality: Modality, template_set: str) -> None:
        """The name of `template_set` must start with `modality`."""
        self._values.write_value(f"template_set/{modality}", template_set)

    def has_references(self, modality: Modality) -> bool:
        return bool(self._database.fetch_rows("SELECT 1 FROM samples WHERE modality = ? LIMIT 1", modality))

    def list_ids_without_templates(self, modality: Modality, template_set: str) -> list[str]:
        rows = self._database.fetch_rows(
            "SELECT person FROM samples WHERE modality = ? AND NOT EXISTS "
            "(SELECT 1 FROM templates WHERE person = samples.person AND template_set = ?)",
            modality,
            template_set,
        )
        return [person_id for (person_id,) in rows]

    def read_templates(self, person_id: str, modality: Modality) -> list[bytes] | None:
        """Return the person's active templates, or None if they are missing or damaged."""
        template_set = self.get_active_set(modality)
        query = "SELECT sealed FROM templates WHERE person = ? AND template_set = ?"
        rows = self._database.fetch_rows(query, person_id, template_set)
        return self._decrypt_templates(rows[0][0], person_id, template_set) if rows else None

    def iter_templates(
        self, modality: Modality, after_serial: int = 0, is_selected: Callable[[str], bool] = lambda _: True
    ) -> Iterator[tuple[str, list[bytes] | None]]:
        """Yield each person's id and active templates, if newer than `after_serial`. None means damaged."""
        query = "SELECT person, sealed FROM templates WHERE serial > ? AND template_set = ?"
        with self._database.begin_transaction(write=False) as connection:
            template_set = self.get_active_set(modality)
            for person_id, record in connection.execute(query, [after_serial, template_set]):
                if is_selected(person_id):
                    yield person_id, self._decrypt_templates(record, person_id, template_set)

    def write_templates(self, person_id: str, template_set: str, templates: Sequence[bytes]) -> None:
        with self._database.begin_transaction() as connection:
            plaintext = msgspec.msgpack.encode(templates)
            record = self._cipher.encrypt_record(plaintext, f"templates/{person_id}/{template_set}")
            statement = "REPLACE INTO templates (person, template_set, sealed) VALUES (?, ?, ?)"
            connection.execute(statement, [person_id, template_set, record])

    def delete_inactive_templates(self, modality: Modality) -> None:
        condition = "instr(template_set, ?) = 1 AND template_set != ?"

        def delete_row(row: tuple[int]) -> None:  # another process may activate the set between two batches
            statement = f"DELETE FROM templates WHERE serial = ? AND {condition}"
            self._database.execute_statement(statement, *row, modality, self.get_active_set(modality))

        query = f"SELECT serial FROM templates WHERE {condition} ORDER BY serial"
        rows = self._database.fetch_rows(query, modality, self.get_active_set(modality))
        self._database.apply_in_batches(delete_row, rows)

    def _decrypt_templates(self, record: bytes, person_id: str, template_set: str) -> list[bytes] | None:
        try:
            plaintext = self._cipher.decrypt_record(record, f"templates/{person_id}/{template_set}")
        except DamagedRecordError:
            return None
        return _TEMPLATES_DECODER.decode(plaintext)


def convert_samples(modality: Modality, samples: Sequence[bytes]) -> References:
    """Formats 1 and 2 store bare samples."""
    return {compute_reference_id(modality, sample): StoredReference(sample) for sample in samples}
