"""What doors exchange about a person, and the pure functions that change and merge it."""

import hashlib
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, timedelta
from enum import IntEnum
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from device.domain.modality import Modality
from device.domain.person import Person
from device.domain.register import Register, Version, merge_registers, reinstate_versions, write_register
from device.domain.text import fold_name
from device.domain.time import Timestamp

_NEVER = datetime.fromtimestamp(0, UTC)


class StoredReference(Struct, frozen=True, array_like=True):
    sample: bytes  # its trailer records the side
    preprocessor: str | None = None  # the kind that made the sample; None in formats 1 and 2


class GuestCode(Struct, frozen=True, array_like=True):
    digest: int  # the digits are stored nowhere
    expires: Timestamp


type References = dict[int, StoredReference]  # by id, oldest first


class Link(IntEnum):
    """What is known about two ids. The values are stored, and the highest wins."""

    SUSPECTED = 0  # they share a card, or a removed person's name, or a match is unconfirmed
    MATCHED = 1
    DECIDED = 2  # by an operator


class PersonState(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The field names are stored in rosters and archives. A state without a name is anonymous."""

    id: str
    is_removed: bool = False  # a tombstone, which holds only `digests` and `combined_into`
    edited: Timestamp = _NEVER
    name: Register[str] = field(default_factory=Register)
    consent: Register[str | None] = field(default_factory=Register)
    retention_days: Register[int | None] = field(default_factory=Register)
    group: Register[str | None] = field(default_factory=Register)
    valid_from: Register[date | None] = field(default_factory=Register)
    valid_until: Register[date | None] = field(default_factory=Register)
    suspended: Register[bool] = field(default_factory=Register)
    card: Register[int | None] = field(default_factory=Register)
    guest_code: Register[GuestCode | None] = field(default_factory=Register)
    references: dict[Modality, References] = {}
    revoked_reference_ids: frozenset[int] = frozenset()
    digests: frozenset[int] = frozenset()  # by which a bulk enrolment recognises a removed person
    duplicates: dict[str, Link] = {}  # the ids that may be this person too
    combined_into: str | None = None  # a smaller id, under which this person is held now
    expired: Timestamp | None = None  # their last contact, when their retention period ended at a site

    @property
    def is_anonymous(self) -> bool:
        return not self.name.versions

    @property
    def reference_ids(self) -> frozenset[int]:
        return frozenset[int]().union(*self.references.values())

    @property
    def linked_ids(self) -> list[str]:
        """The ids whose restrictions apply to this person too."""
        undecided_ids = [key for key, link in self.duplicates.items() if link < Link.DECIDED]
        return [self.combined_into] if self.combined_into else undecided_ids


# Of concurrent versions, the one with the highest rank applies, and then the latest.
# So whatever removes access wins, and the longer retention period.
_RANKS: dict[str, Callable[[Version[Any]], Any]] = {
    "name": lambda _: 0,
    "consent": lambda _: 0,
    "retention_days": lambda version: version.value or float("inf"),
    "group": lambda version: version.value is not None,
    "valid_from": lambda version: version.value or date.min,
    "valid_until": lambda version: date.max - (version.value or date.max),
    "suspended": lambda version: version.value,
    "card": lambda version: version.value is None and not version.is_inferred,
    "guest_code": lambda version: version.value is None,
}
MERGED_FIELDS = tuple(name for name in _RANKS if name != "guest_code")  # those that `Person` has too
RESTRICTING_FIELDS = ("group", "valid_from", "valid_until", "suspended")


def merge_person(local: PersonState, remote: PersonState) -> PersonState:
    """Commutative, associative and idempotent. A removal is final."""
    combined_into = min(filter(None, [local.combined_into, remote.combined_into]), default=None)
    if local.is_removed or remote.is_removed:
        digests = _collect_digests(local) | _collect_digests(remote)
        return PersonState(id=local.id, is_removed=True, digests=digests, combined_into=combined_into)
    revoked_ids = local.revoked_reference_ids | remote.revoked_reference_ids
    references = {
        modality: _merge_references(local.references.get(modality, {}), remote.references.get(modality, {}))
        for modality in Modality
    }
    registers = {name: merge_registers(getattr(local, name), getattr(remote, name)) for name in _RANKS}
    return replace(
        local,
        edited=max(local.edited, remote.edited),
        references=drop_references(references, revoked_ids),
        revoked_reference_ids=revoked_ids,
        digests=local.digests | remote.digests,
        duplicates=merge_links(local.duplicates, remote.duplicates),
        combined_into=combined_into,
        expired=max(filter(None, [local.expired, remote.expired]), default=None),
        **registers,
    )


def merge_links(first: dict[str, Link], second: dict[str, Link]) -> dict[str, Link]:
    return first | {key: max(link, first.get(key, link)) for key, link in second.items()}


def restrict_person(state: PersonState, other: PersonState) -> PersonState:
    """Return `state` with the restrictions of `other` as concurrent versions. A removal suspends."""
    if other.is_removed:
        return replace(state, suspended=Register({0: Version(True, _NEVER)}))
    registers = {
        name: merge_registers(getattr(state, name), getattr(other, name)) for name in RESTRICTING_FIELDS
    }
    return replace(state, **registers)


def get_last_contact(state: PersonState, last_used: datetime | None) -> datetime:
    return max(state.edited, last_used or _NEVER)


def resolve_fields(state: PersonState) -> dict[str, Any]:
    """Return the value that applies for each of MERGED_FIELDS."""
    values = {name: _resolve_register(state, name) for name in MERGED_FIELDS}
    return values | {"suspended": bool(values["suspended"])}


def resolve_guest_code(state: PersonState) -> GuestCode | None:
    code: GuestCode | None = _resolve_register(state, "guest_code")
    return code


def resolve_record_fields(state: PersonState) -> dict[str, Any]:
    """Return every field of `Person` that the state determines."""
    values, code = resolve_fields(state), resolve_guest_code(state)
    # Either of two concurrent groups may be the stricter, and no date can tell which is newer.
    groups = {each.value for each in state.group.versions.values() if each.value and not each.is_inferred}
    other_groups = tuple(sorted(groups - {values["group"]}))
    return values | {"other_groups": other_groups, "code_expires": code and code.expires}


def list_changed_fields(before: PersonState, after: PersonState) -> list[str]:
    old_values, values = resolve_fields(before), resolve_fields(after)
    names = [name for name in MERGED_FIELDS if values[name] != old_values[name]]
    return names + ["guest code"] * (resolve_guest_code(before) != resolve_guest_code(after))


def list_concurrent_values(state: PersonState) -> dict[str, list[Any]]:
    """Return the values of each field that two doors set differently, without seeing each other's."""
    values = {name: {each.value for each in getattr(state, name).versions.values()} for name in MERGED_FIELDS}
    return {name: sorted(each, key=str) for name, each in values.items() if len(each) > 1}


def advance_edit_time(state: PersonState, now: datetime) -> PersonState:
    """`edited` increases, and passes `expired`, even if the clock has gone back."""
    return replace(state, edited=max(now, get_last_contact(state, state.expired) + timedelta(microseconds=1)))


def write_fields(state: PersonState, values: Mapping[str, Any], write_id: int, now: datetime) -> PersonState:
    """An unchanged value is written too, so that a repeated suspension beats a concurrent resumption."""
    state = advance_edit_time(state, now)
    registers = {
        name: write_register(getattr(state, name), write_id, Version(value, state.edited))
        for name, value in values.items()
    }
    digests = state.digests | {compute_name_digest(values["name"])} if "name" in values else state.digests
    return replace(state, digests=digests, **registers)


def infer_state(person: Person) -> PersonState:
    """Return a state for a record without clocks. Doors that hold the same record infer the same state."""
    values = {name: getattr(person, name) for name in MERGED_FIELDS}
    write_id = _compute_digest(repr([person.edited.timestamp(), *values.values()]).encode())
    registers: dict[str, Any] = {
        name: Register({write_id: Version(value, person.edited, is_inferred=True)})
        for name, value in values.items()
    }
    digests = frozenset([compute_name_digest(person.name)])
    return PersonState(id=person.id, edited=person.edited, digests=digests, **registers)


def infer_revoked_ids(first: PersonState, second: PersonState) -> frozenset[int]:
    """Formats 1 and 2 do not record a replacement of references. Return the ids that one must have revoked.

    Those are the older state's own, if a later record of such a format has others of that modality.
    """
    older, newer = sorted([first, second], key=lambda state: state.edited)
    versions = (each for name in MERGED_FIELDS for each in getattr(newer, name).versions.values())
    if not any(each.is_inferred and each.time > older.edited for each in versions):
        return frozenset()
    return frozenset(
        reference_id
        for modality, old in older.references.items()
        if newer.references.get(modality, {}).keys() - old.keys() - older.revoked_reference_ids
        for reference_id in old.keys() - newer.reference_ids - newer.revoked_reference_ids
    )


def strip_samples(state: PersonState) -> PersonState:
    """Keep only the ids of the references, so that a whole archive's states fit in memory."""
    empty = StoredReference(b"")
    return replace(
        state, references={key: dict.fromkeys(ids, empty) for key, ids in state.references.items()}
    )


def anonymise_state(state: PersonState) -> PersonState:
    """Return what a door keeps of someone whom it no longer holds: only their revocations."""
    if state.is_removed:
        return state
    values = resolve_fields(state)
    is_restricted = not state.combined_into and (values["suspended"] or values["valid_until"])
    return PersonState(
        id=state.id,
        card=_keep_revocations(state.card),
        guest_code=_keep_revocations(state.guest_code),
        revoked_reference_ids=state.revoked_reference_ids,
        # A bulk enrolment would give the person a new id, and so lift these two.
        digests=_collect_digests(state) if is_restricted else frozenset(),
        duplicates=state.duplicates,
        combined_into=state.combined_into,
        expired=state.expired,
        **{name: getattr(state, name) for name in RESTRICTING_FIELDS},
    )


def has_revocations(state: PersonState) -> bool:
    """Return whether an earlier version of `state` may have granted more."""
    registers = (getattr(state, name) for name in (*RESTRICTING_FIELDS, "card", "guest_code"))
    is_changed = any(each.superseded_ids for each in registers) or state.revoked_reference_ids
    values = resolve_fields(state)
    is_restricted = any(values[name] for name in RESTRICTING_FIELDS) or state.duplicates
    return bool(state.is_anonymous or is_changed or is_restricted)


def revert_person(backup: PersonState, current: PersonState) -> PersonState:
    """Return `backup` with the revocations of `current`."""
    merged = merge_person(backup, current)
    if merged.is_removed or backup.is_anonymous:
        return anonymise_state(merged)
    registers = {
        name: reinstate_versions(getattr(merged, name), getattr(backup, name)) for name in RESTRICTING_FIELDS
    }
    if resolve_fields(merged)["group"]:  # or the schedules of both would apply
        registers["group"] = merged.group
    # References that replaced some of the backup's are kept, or the person might be left with none.
    references = {
        modality: kept
        if merged.revoked_reference_ids.isdisjoint(kept)
        else merged.references.get(modality, {})
        for modality, kept in backup.references.items()
    }
    return replace(
        merged,
        name=backup.name,
        consent=backup.consent,
        retention_days=backup.retention_days,
        references={modality: kept for modality, kept in references.items() if kept},
        **registers,
    )


def compute_name_digest(name: str) -> int:
    return _compute_digest(b"name" + fold_name(name).encode())


def compute_reference_id(modality: Modality, sample: bytes, revoked_ids: frozenset[int] = frozenset()) -> int:
    """Return the same id at every door. A sample enrolled again after its revocation gets the next."""
    reference_id = _compute_digest(modality.encode() + sample)
    while reference_id in revoked_ids:
        reference_id += 1
    return reference_id


def _resolve_register(state: PersonState, name: str) -> Any:
    if len(versions := getattr(state, name).versions) < 2:  # nearly always, and an import has thousands
        return next(iter(versions.values())).value if versions else None
    _, _, write_id = max((_RANKS[name](each), each.time, key) for key, each in versions.items())
    return versions[write_id].value


def _keep_revocations[Value](register: Register[Value]) -> Register[Value]:
    revocations = {key: each for key, each in register.versions.items() if each.value is None}
    return replace(register, versions=revocations)


def _compute_digest(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8]) >> 2  # fits SQLite's signed integer


def _collect_digests(state: PersonState) -> frozenset[int]:
    return state.digests | state.revoked_reference_ids | state.reference_ids


def _merge_references(first: References, second: References) -> References:
    """One id is one sample, but only one side may know its preprocessor."""
    return first | {
        key: max(reference, first.get(key, reference), key=lambda each: each.preprocessor or "")
        for key, reference in second.items()
    }


def drop_references(
    references: Mapping[Modality, References], dropped_ids: frozenset[int]
) -> dict[Modality, References]:
    kept = {
        modality: {key: reference for key, reference in each.items() if key not in dropped_ids}
        for modality, each in references.items()
    }
    return {modality: each for modality, each in kept.items() if each}
