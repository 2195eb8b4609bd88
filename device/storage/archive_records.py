"""The records of backups and exports. Each class's tag and field names are part of the format."""

from collections.abc import Iterable, Iterator
from typing import Annotated

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from device.domain.errors import ArchiveError
from device.domain.hours import HoursState
from device.domain.log_entry import LogEntry
from device.domain.modality import Modality
from device.domain.person import Person, validate_field
from device.domain.person_state import MERGED_FIELDS, PersonState, infer_state
from device.domain.time import Timestamp
from device.storage.migration import attribute_entries, convert_tombstones, recover_removed_names
from device.storage.references import convert_samples


class _Record(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class DateRecord(_Record, frozen=True, tag="Date"):
    created: Timestamp


class PersonRecord(_Record, frozen=True, tag="Person"):
    state: PersonState
    person: Person | None = None  # with the fields that are local to a door; only in a backup


class HoursRecord(_Record, frozen=True, tag="Hours"):
    state: HoursState


class ModelRecord(_Record, frozen=True, tag="ModelFile"):
    content: bytes | None  # None: the starter
    modality: Modality | None = None  # None before format 5, when only the iris had a starter


class LogRecord(_Record, frozen=True, tag="Log"):
    entries: list[LogEntry]


class InvitationRecord(_Record, frozen=True, tag="Invitation"):
    content: bytes


class _Format2Person(_Record, frozen=True, tag="Member"):
    person: Person
    samples: dict[Modality, Annotated[list[bytes], Meta(min_length=1)]]


class _Format2Tombstones(_Record, frozen=True, tag="Removals"):
    tombstones: dict[str, bool] = field(name="travels")


type Record = DateRecord | PersonRecord | HoursRecord | ModelRecord | LogRecord | InvitationRecord
type StoredRecord = Record | _Format2Person | _Format2Tombstones


def migrate_records(records: Iterable[StoredRecord], format_version: int) -> Iterator[Record]:
    """Yield the records as this format has them."""
    people: list[Person] = []
    for record in records:
        match record:
            case _Format2Tombstones(tombstones):
                yield from map(PersonRecord, convert_tombstones(tombstones))
            case _Format2Person(person, samples):
                people.append(person)
                references = {modality: convert_samples(modality, each) for modality, each in samples.items()}
                yield PersonRecord(replace(infer_state(person), references=references), person)
            case LogRecord(entries) if format_version < 3:
                yield from map(PersonRecord, recover_removed_names(entries, people))
                yield from (DateRecord(entry.time) for entry in entries[-1:])  # the nearest date that it has
                yield LogRecord(attribute_entries(entries, people))
            case _:
                yield record


def validate_record(record: PersonRecord) -> None:
    state, person = record.state, record.person
    if person and (person.id != state.id or state.is_anonymous or state.is_removed):
        raise ArchiveError(f"the record of person {state.id!r} is inconsistent")
    if state.combined_into and state.combined_into >= state.id:
        raise ArchiveError(f"person {state.id!r} is combined into an id that is not smaller")
    for name in MERGED_FIELDS:
        validate_field(name, getattr(person, name, None))
        for version in getattr(state, name).versions.values():
            validate_field(name, version.value)
