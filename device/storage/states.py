"""Each person's mergeable state, and the record that is derived from it. Either can rebuild the other."""

import zlib
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from device.domain.errors import RosterError
from device.domain.modality import Modality
from device.domain.person import Person
from device.domain.person_state import PersonState, anonymise_state, infer_state, resolve_record_fields
from device.storage.door_values import ERASURE_COUNT_KEY
from device.storage.person_rows import write_anonymous_state, write_person
from device.storage.schema import UNPADDED_TABLES

if TYPE_CHECKING:
    from device.storage.roster import Roster

_STATE_DECODER = msgspec.msgpack.Decoder(PersonState)


class StateStore:
    """A state that is read here has no `references`: the `ReferenceStore` holds those."""

    def __init__(self, roster: "Roster") -> None:
        self._roster, self._database = roster, roster.database

    def count_states(self) -> int:
        """Count everyone whom this door has known."""
        [(count,)] = self._database.fetch_rows("SELECT count(*) FROM states")
        return int(count)

    def list_ids(self) -> list[str]:
        return [
            row[0] for row in self._database.fetch_rows("SELECT id FROM people UNION SELECT id FROM states")
        ]

    def list_anonymous_states(self) -> list[PersonState]:
        rows = self._database.fetch_rows("SELECT id FROM states EXCEPT SELECT id FROM people")
        return [state for (person_id,) in rows if (state := self.read_state(person_id)).is_anonymous]

    def list_damaged_ids(self) -> list[str]:
        query = "SELECT id, CAST(record AS BLOB), checksum FROM {}"
        rows = (
            row for table in ("records", "states") for row in self._database.fetch_rows(query.format(table))
        )
        return sorted({person_id for person_id, record, checksum in rows if zlib.crc32(record) != checksum})

    def read_state(self, person_id: str) -> PersonState:
        """Return an empty state for an unknown id. A damaged anonymous state counts as a removal.

        At a site it counts as empty: the site has the intact one, and would spread the removal.
        """
        with self._database.begin_transaction(write=False) as connection:
            if state := self._read_intact_state(person_id):
                return state
            if person := self._roster.find_by_id(person_id):
                return infer_state(person)
            row = connection.execute("SELECT 1 FROM states WHERE id = ?", [person_id]).fetchone()
            return PersonState(id=person_id, is_removed=bool(row) and not self._roster.site.is_member())

    def rebuild_person(self, person_id: str, folded_name: str) -> Person:
        """Derive a record from its state. The times of the enrolment and the last use are lost.

        If the state is damaged too, the person's restrictions are unknown, so they are suspended.
        """
        state = self._read_intact_state(person_id) or PersonState(id=person_id)
        values = resolve_record_fields(state)
        if state.is_anonymous:
            values |= {"name": folded_name, "suspended": True}
        rows = self._database.fetch_rows(
            "SELECT modality FROM samples WHERE person = ? ORDER BY 1", person_id
        )
        modalities = tuple(Modality(modality) for (modality,) in rows)
        query = "SELECT 1 FROM records WHERE id = ? AND is_active_administrator = 1"
        return Person(
            id=person_id,
            enrolled=state.edited,
            edited=state.edited,
            modalities=modalities,
            administrator=bool(self._database.fetch_rows(query, person_id)),
            **values,
        )

    def has_removed_digest(self, digests: Iterable[int]) -> bool:
        query = "SELECT 1 FROM removed_digests WHERE digest = ? LIMIT 1"
        return any(self._database.fetch_rows(query, digest) for digest in digests)

    def list_removed_ids(self, digest: int) -> list[str]:
        rows = self._database.fetch_rows("SELECT person FROM removed_digests WHERE digest = ?", digest)
        return [person_id for (person_id,) in rows if self.read_state(person_id).is_removed]

    def save_person(self, person: Person, state: PersonState) -> None:
        with self._database.begin_transaction() as connection:
            write_person(connection, person, state)

    def erase_person(self, state: PersonState) -> None:
        """Overwrite everything stored under the id, and keep only the revocations in `state`."""
        with self._database.begin_transaction() as connection:
            if connection.execute("DELETE FROM people WHERE id = ?", [state.id]).rowcount:
                values = self._roster.values
                values.write_value(ERASURE_COUNT_KEY, (values.read_value(ERASURE_COUNT_KEY) or 0) + 1)
            write_anonymous_state(connection, anonymise_state(state))

    def overwrite_stale_copies(self) -> None:
        """Call this after erasures, and outside their transaction: they must not fail if this does."""
        with suppress(RosterError), self._database.begin_transaction(is_revocation=True) as connection:
            for table in UNPADDED_TABLES:
                connection.execute(f"CREATE TEMP TABLE copy AS SELECT * FROM {table}")
                connection.execute(f"DELETE FROM {table}")
                connection.execute(f"INSERT INTO {table} SELECT * FROM copy")
                connection.execute("DROP TABLE copy")

    def _read_intact_state(self, person_id: str) -> PersonState | None:
        query = "SELECT CAST(record AS BLOB), checksum FROM states WHERE id = ?"
        for record, checksum in self._database.fetch_rows(query, person_id):
            if zlib.crc32(record) == checksum:
                return _STATE_DECODER.decode(record)
        return None
