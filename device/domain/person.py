"""A person's record at one door, without their biometric references."""

import unicodedata
from datetime import date

from msgspec import Struct

from device.domain.errors import EnrolmentError
from device.domain.modality import Modality
from device.domain.text import fold_name
from device.domain.time import Timestamp

MAX_TEXT_LENGTH = 200
MAX_RETENTION_DAYS = 36_500


class Person(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, gc=False):
    """An enrolled person. The `id` survives a rename, and is the same at every door.

    The field names are stored in rosters and archives, and are part of the Python API.
    """

    id: str
    name: str
    enrolled: Timestamp
    edited: Timestamp
    modalities: tuple[Modality, ...] = ()
    administrator: bool = False
    consent: str | None = None  # how it was given
    last_used: Timestamp | None = None
    retention_days: int | None = None
    group: str | None = None
    valid_from: date | None = None
    valid_until: date | None = None  # inclusive
    suspended: bool = False
    card: int | None = None  # facility_code << 16 | card_number
    other_groups: tuple[str, ...] = ()  # that another door set concurrently; their schedules apply too
    code_expires: Timestamp | None = None  # None: the person has no guest code

    @property
    def groups(self) -> tuple[str, ...]:
        return (self.group, *self.other_groups) if self.group else ()

    @property
    def has_credential(self) -> bool:
        return bool(self.modalities or self.card is not None or self.code_expires)


def validate_field(field_name: str, value: object) -> None:
    """Raise `EnrolmentError` if `value` is out of range for this field of `Person`."""
    match field_name, value:
        case "name" | "group" | "consent", str(text):
            _validate_text("consent note" if field_name == "consent" else field_name, text)
        case "card", int(card) if not 0 <= card < 2**32:
            raise EnrolmentError(f"the card number {card} does not fit in 32 bits")
        case "retention_days", int(days) if not 1 <= days <= MAX_RETENTION_DAYS:
            raise EnrolmentError(f"retention_days must be 1 to {MAX_RETENTION_DAYS:,}, not {days}")


def validate_new_name(name: str) -> None:
    if not fold_name(name):
        raise EnrolmentError(f"the name {name!a} has no visible character")


def _validate_text(label: str, text: str) -> None:
    if not 0 < len(text) <= MAX_TEXT_LENGTH:
        raise EnrolmentError(f"a {label} has 1 to {MAX_TEXT_LENGTH} characters, not {len(text)}")
    if not text.isprintable() and any(unicodedata.category(c) in {"Cc", "Cs", "Zl", "Zp"} for c in text):
        raise EnrolmentError(f"the {label} {text!r} holds a control character, or is not UTF-8")
