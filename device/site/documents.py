"""What the bucket holds for each person, and for the site as a whole. The field names are a format."""

from datetime import datetime

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from device.domain.hours import HoursState, merge_hours
from device.domain.person_state import PersonState, anonymise_state, get_last_contact, merge_person
from device.domain.register import Register, merge_registers
from device.domain.time import Timestamp
from device.storage.archive_records import PersonRecord, validate_record
from device.storage.schema import SETTINGS_ID


class PersonDocument(Struct, frozen=True, tag="Person", forbid_unknown_fields=True):
    state: PersonState  # lists the ids of the references, whose samples are in their own bucket
    last_used: Timestamp | None = None  # as of the last change; the log carries later uses
    log_key: bytes = b""  # encrypts this person's part of the log, which their erasure makes unreadable

    @property
    def id(self) -> str:
        return self.state.id


class SettingsDocument(Struct, frozen=True, tag="Settings", forbid_unknown_fields=True):
    hours: HoursState
    lockdown: Register[bool]

    @property
    def id(self) -> str:
        return SETTINGS_ID


type Document = PersonDocument | SettingsDocument

_DECODER = msgspec.msgpack.Decoder(Document)


def decode_document(content: bytes) -> Document:
    """Raises `ValueError` or `EarisError`."""
    document: Document = _DECODER.decode(content)
    if isinstance(document, PersonDocument):
        validate_record(PersonRecord(document.state))
    return document


def merge_documents(first: Document, second: Document) -> Document:
    match first, second:
        case PersonDocument(), PersonDocument():
            state = merge_person(first.state, second.state)
            last_used = max(filter(None, [first.last_used, second.last_used]), default=None)
            if state.is_anonymous or state.combined_into or _is_expired(state, last_used):
                return PersonDocument(anonymise_state(state))
            return PersonDocument(state, last_used, max(first.log_key, second.log_key))
        case SettingsDocument(), SettingsDocument():
            lockdown = merge_registers(first.lockdown, second.lockdown)
            return SettingsDocument(merge_hours(first.hours, second.hours), lockdown)
    raise ValueError(f"the documents of {first.id!r} and {second.id!r} are of different types")


def has_changed(before: Document, after: Document) -> bool:
    """A use alone is no change, or each grant would rewrite a record."""
    if isinstance(before, PersonDocument) and isinstance(after, PersonDocument):
        after = replace(after, last_used=before.last_used)
    return after != before


def _is_expired(state: PersonState, last_used: datetime | None) -> bool:
    """A contact that the erasing door did not know of brings the person back."""
    return state.expired is not None and state.expired >= get_last_contact(state, last_used)
