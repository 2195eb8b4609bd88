"""Creating, changing and removing people. Each change is logged in the transaction that makes it."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from typing import Any

from msgspec.structs import replace

from device.domain.errors import EnrolmentError, RosterError
from device.domain.log_entry import LogEntry
from device.domain.person import Person, validate_field, validate_new_name
from device.domain.person_state import (
    MERGED_FIELDS,
    PersonState,
    compute_name_digest,
    merge_person,
    write_fields,
)
from device.domain.register import generate_write_id
from device.domain.text import normalise_text
from device.domain.time import get_utc_time
from device.formatting import format_card
from device.operations.conflicts import (
    find_card_holder,
    find_namesake,
    list_duplicates_losing_card,
    resolve_conflicts,
    store_person,
)
from device.operations.groups import list_scheduled_groups, resolve_group
from device.operations.selection import PersonFilter, select_people
from device.storage.roster import Roster
from device.storage.staging import delete_abandoned_staging_file


def build_blank_person(person_id: str | None = None) -> Person:
    """Return a record that is not stored, and has no name yet. By default the id is random."""
    now = get_utc_time()
    return Person(id=person_id or os.urandom(16).hex(), name="", enrolled=now, edited=now)


def create_person(roster: Roster, name: str, person_id: str | None = None, **fields: Any) -> Person:
    """Store a person without references, and without a log entry."""
    return edit_person(roster, build_blank_person(person_id), {"name": name} | fields)


def edit_person(roster: Roster, person: Person, changes: Mapping[str, Any]) -> Person:
    """Validate and store `changes` to the fields of `person`, without a log entry."""
    changes = {name: normalise_text(v) if isinstance(v, str) else v for name, v in changes.items()}
    merged_changes = {name: changes.pop(name) for name in MERGED_FIELDS if name in changes}
    with roster.database.begin_transaction():
        _validate_changes(roster, person, merged_changes)
        return write_changes(roster, replace(person, **changes), merged_changes)


def write_changes(roster: Roster, person: Person, changes: Mapping[str, Any]) -> Person:
    """Store new versions of some registers. The caller has validated them in the current transaction."""

    def store_fields(record: Person, values: Mapping[str, Any]) -> Person:
        state = write_fields(roster.states.read_state(record.id), values, generate_write_id(), get_utc_time())
        return store_person(roster, record, state)

    for other in list_duplicates_losing_card(roster, person.id, changes):
        store_fields(other, {"card": None})
        roster.log.record_change("changed", other, "card: None, as it was revoked from a duplicate")
    return store_fields(person, changes)


def add_person(roster: Roster, name: str, **fields: Any) -> Person:
    """Store and log a new person who has no biometric."""
    with roster.database.begin_transaction():
        fields = resolve_group_change(fields, None, list_scheduled_groups(roster))
        person = create_person(roster, name, **fields)
        roster.log.record_change("added", person, format_changes({"name": person.name} | fields))
    return person


def change_person(roster: Roster, name: str, /, **changes: Any) -> Person:
    """Set fields of `Person`, which may include `name`."""
    return change_people(roster, [name], changes)[0]


def change_people(
    roster: Roster, names: Iterable[str], changes: Mapping[str, Any], *, group: str | None = None
) -> list[Person]:
    """Make the same changes to the people with these names and to the members of `group`, or to nobody."""
    with roster.database.begin_transaction(is_revocation=True):
        members = [] if group is None else select_people(roster, PersonFilter(group=group))
        people = {person.id: person for person in [*map(roster.get_person, names), *members]}
        if changes.get("administrator") and (len(people) > 1 or members):
            raise EnrolmentError("the administrator role is given to one person at a time, by name")
        if changes.get("card") is not None and len(people) > 1:
            raise EnrolmentError(f"a card belongs to one person, but {len(people):,} are selected")
        changed, scheduled_groups = [], list_scheduled_groups(roster)
        for person in people.values():
            own_changes = resolve_group_change(changes, person, scheduled_groups)
            try:
                changed.append(edit_person(roster, person, own_changes))
            except EnrolmentError as error:
                if len(people) == 1:
                    raise
                raise EnrolmentError(f"{person.name}: {error}; nobody was changed") from None
            roster.log.record_change("changed", person, format_changes(own_changes))
        resolve_conflicts(roster, None if changes.keys() & {"name", "card"} else people)
    return changed


def record_use(roster: Roster, person: Person, time: datetime, *, is_at_this_door: bool = True) -> None:
    # A clock that has gone back must not shorten the retention period.
    earliest_time = person.last_used or (person.enrolled if is_at_this_door else time)
    person = replace(person, last_used=max(time, earliest_time))
    roster.states.save_person(person, roster.states.read_state(person.id))


def remove_person(roster: Roster, name: str) -> str:
    """Erase a person for good, or a name that only the log still holds. Return the name as it was stored."""
    with roster.database.begin_transaction(is_revocation=True):
        if person := roster.find_by_name(name):
            stored_name, person_ids = person.name, {person.id}
        else:
            entries = get_orphaned_entries(roster, name)
            stored_name = entries[-1].person or name
            person_ids = {entry.person_id for entry in entries if entry.person_id}
        for person_id in person_ids:
            erase_person(roster, PersonState(id=person_id, is_removed=True), "on request")
        roster.log.anonymise_names({compute_name_digest(stored_name)})
        resolve_conflicts(roster)
    roster.states.overwrite_stale_copies()
    return stored_name


def erase_person(roster: Roster, revocations: PersonState, reason: str | None) -> Person | None:
    """Erase the person with this id, and return them if they were enrolled. Only a `reason` is logged.

    Their revocations stay, merged with `revocations`. Unless that is a removal, a merge may bring them back.
    """
    with roster.database.begin_transaction():
        delete_abandoned_staging_file(roster.database.path.parent)
        person, state = roster.find_by_id(revocations.id), roster.states.read_state(revocations.id)
        for modality in person.modalities if person else ():
            with suppress(RosterError):  # an erasure must succeed without the key
                references = {modality: roster.references.read_references(state.id, modality)}
                state = replace(state, references=state.references | references)
        roster.states.erase_person(merge_person(state, revocations))
        roster.log.anonymise_person(state.id)
        if person:
            roster.log.anonymise_names(state.digests)
        if person and reason:
            roster.log.record_change("removed", detail=reason)
    return person


def find_log_entries(roster: Roster, name: str, **conditions: Any) -> list[LogEntry]:
    """Return the history of whoever has `name` now, or else the entries that were made under that name."""
    person = roster.find_by_name(name)
    return roster.log.search_entries(person_name=name, person_id=person.id if person else None, **conditions)


def get_orphaned_entries(roster: Roster, name: str) -> list[LogEntry]:
    """For a name that nobody has, return its entries that are about no enrolled person. Raise if none is."""
    entries = roster.log.search_entries(person_name=name)
    people = {key: roster.find_by_id(key) if key else None for key in {each.person_id for each in entries}}
    if orphaned := [each for each in entries if not people[each.person_id]]:
        return orphaned
    renamed = people[entries[-1].person_id] if entries else None
    advice = f"it is a former name of {renamed.name}" if renamed else "see `device list`"
    raise EnrolmentError(f"nobody named {name!r} is enrolled; {advice}")


def validate_dates(valid_from: date | None, valid_until: date | None) -> None:
    if valid_from and valid_until and valid_from > valid_until:
        raise EnrolmentError(f"valid_until {valid_until} is before valid_from {valid_from}")


def resolve_group_change(
    changes: Mapping[str, Any], person: Person | None, scheduled_groups: set[str]
) -> dict[str, Any]:
    """Return `changes` with the schedules' spelling of the group, unless `person` has that group already."""
    group = changes.get("group")
    if not group or (person and group == person.group):
        return dict(changes)
    return {**changes, "group": resolve_group(group, scheduled_groups)}


def format_changes(changes: Mapping[str, Any]) -> str:
    """Return the detail of a log entry."""
    card = {} if changes.get("card") is None else {"card": format_card(changes["card"])}
    return ", ".join(f"{field}: {value}" for field, value in {**changes, **card}.items())


def _validate_changes(roster: Roster, person: Person, changes: Mapping[str, Any]) -> None:
    for field_name, value in changes.items():
        validate_field(field_name, value)
    changed = replace(person, **changes)
    if changes.keys() & {"valid_from", "valid_until"}:
        validate_dates(changed.valid_from, changed.valid_until)
    if "name" in changes:
        validate_new_name(changed.name)
        if other := find_namesake(roster, changed):
            raise EnrolmentError(f"someone else is already named {other.name}")
    card = changes.get("card")
    if card is not None and (holder := find_card_holder(roster, changed)):
        raise EnrolmentError(
            f"{holder.name} has the card {format_card(card)}; clear it there with --card none"
        )
