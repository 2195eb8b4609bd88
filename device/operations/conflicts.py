"""Keeping names and cards unique at a door, although two doors may each give one to a different person.

Whoever has it here keeps it. The other person's state still holds it, and they get it once it is free.
Two ids that may be one person share their restrictions, so that a second record outlasts no revocation.
"""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

from msgspec.structs import replace

from device.domain.person import MAX_TEXT_LENGTH, Person
from device.domain.person_state import (
    RESTRICTING_FIELDS,
    PersonState,
    resolve_fields,
    resolve_record_fields,
    restrict_person,
)
from device.formatting import format_card
from device.storage.roster import Roster


def store_person(roster: Roster, person: Person, state: PersonState) -> Person:
    """Store `state`, with the local fields of `person`, and return the new record."""
    with roster.database.begin_transaction():
        updated = _derive_record(roster, person, state)
        roster.states.save_person(updated, state)
    return updated


def resolve_conflicts(roster: Roster, changed_ids: Iterable[str] | None = None) -> None:
    """Give out the names and cards that have become free, and pass on restrictions to linked people.

    `changed_ids` limits the work to those people's links, if no name or card can have become free.
    """
    with roster.database.begin_transaction():
        people = (
            roster.list_people_in_conflict()
            if changed_ids is None
            else _list_linked_people(roster, changed_ids)
        )
        for person in people:
            state = roster.states.read_state(person.id)
            if _derive_record(roster, person, state) != person or not _describe_conflicts(roster, person):
                store_person(roster, person, state)


def list_conflicts(roster: Roster, max_person_count: int | None = None) -> list[str]:
    """Describe each conflict, with its remedy."""
    with roster.database.begin_transaction(write=False):
        people = roster.list_people_in_conflict()
        listed = people[:max_person_count]
        texts = list(dict.fromkeys(text for each in listed for text in _describe_conflicts(roster, each)))
    if unlisted_count := len(people) - len(listed):
        texts.append(f"more people with a shared name, card, iris or ear: {unlisted_count:,}")
    return texts


def read_own_record(roster: Roster, person: Person) -> Person:
    """Return `person` without the restrictions of their duplicates."""
    values = resolve_record_fields(roster.states.read_state(person.id))
    return replace(person, **{name: values[name] for name in (*RESTRICTING_FIELDS, "other_groups")})


def list_own_records(roster: Roster, people: Iterable[Person]) -> list[Person]:
    """For a file that may be imported, which would make a duplicate's restrictions the person's own."""
    conflicted_ids = {each.id for each in roster.list_people_in_conflict()}
    return [read_own_record(roster, each) if each.id in conflicted_ids else each for each in people]


def list_duplicate_names(roster: Roster, person: Person) -> list[str]:
    return sorted(each.name for each in _list_linked_people(roster, [person.id]))


def list_duplicates_losing_card(roster: Roster, person_id: str, changes: Mapping[str, Any]) -> list[Person]:
    """A card that is cleared or replaced may be lost, so it must not pass to a duplicate who has it too."""

    def read_card(key: str) -> object:
        return resolve_fields(roster.states.read_state(key))["card"]

    if "card" not in changes or (card := read_card(person_id)) in (None, changes["card"]):
        return []
    return [each for each in _list_linked_people(roster, [person_id]) if read_card(each.id) == card]


def list_card_warnings(roster: Roster, person: Person, changes: Mapping[str, Any]) -> list[str]:
    """Call this before `changes` are stored."""
    return [
        f"{other.name} loses the card that they shared with {person.name}: give it again if it is not lost"
        for other in list_duplicates_losing_card(roster, person.id, changes)
    ]


def _derive_record(roster: Roster, person: Person, state: PersonState) -> Person:
    """What `person` already has stays theirs: earlier formats let two people share a card."""
    restricted = reduce(restrict_person, _list_linked_states(roster, state), state)
    updated = replace(person, edited=state.edited, **resolve_record_fields(restricted))
    if updated.name != person.name and find_namesake(roster, updated):
        suffix = f" ({person.id[:6]})"
        updated = replace(updated, name=updated.name[: MAX_TEXT_LENGTH - len(suffix)] + suffix)
    if updated.card != person.card and find_card_holder(roster, updated):
        updated = replace(updated, card=None)
    return updated


def _list_linked_states(roster: Roster, state: PersonState) -> list[PersonState]:
    """Follow the links from `state` transitively."""
    states, pending_ids = {state.id: state}, state.linked_ids
    while pending_ids:
        if (person_id := pending_ids.pop()) not in states:
            states[person_id] = roster.states.read_state(person_id)
            pending_ids += states[person_id].linked_ids
    return list(states.values())[1:]


def _list_linked_people(roster: Roster, person_ids: Iterable[str]) -> list[Person]:
    states = map(roster.states.read_state, person_ids)
    linked_ids = {linked.id for state in states for linked in _list_linked_states(roster, state)}
    return list(filter(None, map(roster.find_by_id, linked_ids)))


def _describe_duplicate(person: Person, other: Person | None) -> str:
    if not other:
        return (
            f"{person.name} may be someone who was erased under another id, whose restrictions apply: "
            "remove them too, or use `device site separate`"
        )
    return (
        f"{' and '.join(sorted([person.name, other.name]))} have the same iris, ear or card, so the "
        "restrictions of each apply to both: use `device site combine`, or `device site separate`"
    )


def _describe_conflicts(roster: Roster, person: Person) -> list[str]:
    state = roster.states.read_state(person.id)
    claimed, linked_ids = replace(person, **resolve_fields(state)), state.linked_ids
    texts = [_describe_duplicate(person, roster.find_by_id(key)) for key in linked_ids]
    if (other := find_namesake(roster, claimed)) and other.id not in linked_ids:
        remedy = "rename one of them" + ", or use `device site combine`" * roster.site.is_member()
        texts.append(f"{person.name} and {other.name} were given the same name: {remedy}")
    other = find_card_holder(roster, claimed)
    if claimed.card is not None and other and other.id not in linked_ids:
        outcome = "both have it" if person.card == claimed.card else f"only {other.name} has it at this door"
        texts.append(
            f"{person.name} and {other.name} were both given the card {format_card(claimed.card)}, "
            f"and {outcome}: change one of their cards"
        )
    return texts


def find_namesake(roster: Roster, person: Person) -> Person | None:
    return next((other for other in roster.list_namesakes(person.name) if other.id != person.id), None)


def find_card_holder(roster: Roster, person: Person) -> Person | None:
    holder = None if person.card is None else roster.find_by_card(person.card)
    return holder if holder and holder.id != person.id else None
