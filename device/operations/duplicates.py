"""One person under two ids, as when two doors have each enrolled them: marking, combining and dismissing."""

from collections.abc import Mapping, Set
from itertools import chain

from msgspec.structs import replace

from device.domain.errors import EnrolmentError
from device.domain.person import Person
from device.domain.person_state import (
    Link,
    PersonState,
    compute_name_digest,
    resolve_fields,
    resolve_guest_code,
)
from device.operations.conflicts import find_card_holder, resolve_conflicts, store_person
from device.operations.people import write_changes
from device.operations.person_merger import PersonMerger
from device.storage.roster import Roster


def mark_duplicates(roster: Roster, links: Mapping[tuple[str, str], Link]) -> None:
    """Link the states of each pair of ids, unless more is known of the pair already."""
    if not links:
        return
    with roster.database.begin_transaction():
        for pair, link in links.items():
            for own_id, other_id in (pair, pair[::-1]):
                person, state = roster.find_by_id(own_id), roster.states.read_state(own_id)
                if person and state.duplicates.get(other_id, -1) < link:
                    store_person(
                        roster, person, replace(state, duplicates=state.duplicates | {other_id: link})
                    )
        resolve_conflicts(roster, chain.from_iterable(links))


def mark_shared_cards(roster: Roster) -> None:
    """Each door gives such a card to whoever had it first there, so one's revocation would not stop it."""
    links = {}
    with roster.database.begin_transaction(write=False):
        for person in roster.list_people_in_conflict():
            state = roster.states.read_state(person.id)
            claimed = replace(person, **resolve_fields(state))
            if (holder := find_card_holder(roster, claimed)) and holder.id not in state.duplicates:
                is_namesake = not state.digests.isdisjoint(roster.states.read_state(holder.id).digests)
                links[person.id, holder.id] = Link.MATCHED if is_namesake else Link.SUSPECTED
    mark_duplicates(roster, links)


def mark_removed_namesakes(roster: Roster, joined_ids: Set[str]) -> None:
    """Link whoever one of two joined rosters holds, and the other has removed. Only their name is left."""
    links = {}
    for person in roster.list_people() if joined_ids else ():
        for removed_id in roster.states.list_removed_ids(compute_name_digest(person.name)):
            if (person.id in joined_ids) != (removed_id in joined_ids):
                links[person.id, removed_id] = Link.SUSPECTED
    mark_duplicates(roster, links)


def separate_person(roster: Roster, name: str) -> Person:
    """Record that this person is none of those who are marked as their duplicates."""
    with roster.database.begin_transaction():
        person = roster.get_person(name)
        if not (linked_ids := roster.states.read_state(person.id).linked_ids):
            raise EnrolmentError(f"{person.name} is not marked as anyone's duplicate")
        mark_duplicates(roster, {(person.id, other_id): Link.DECIDED for other_id in linked_ids})
        roster.log.record_change("changed", person, "not a duplicate")
        return roster.find_by_id(person.id) or person


def combine_people(roster: Roster, name: str, other_name: str) -> Person:
    """Make two records one, with the references and restrictions of both, and the name of the first."""
    with roster.database.begin_transaction():
        kept, other = roster.get_person(name), roster.get_person(other_name)
        if kept.id == other.id:
            raise EnrolmentError(f"both names are those of {kept.name}")
        person = _combine_records(roster, PersonMerger(roster), kept, other)
        resolve_conflicts(roster)
    roster.states.overwrite_stale_copies()
    return roster.find_by_id(person.id) or person


def combine_all_duplicates(roster: Roster) -> list[Person]:
    """Combine each pair that has matched, under the name that this door had first."""
    merger, combined_ids = PersonMerger(roster), []

    def combine_links(person_id: str) -> None:
        while person := roster.find_by_id(person_id):
            links = roster.states.read_state(person_id).duplicates
            others = (roster.find_by_id(key) for key, link in links.items() if link == Link.MATCHED)
            if not (other := next(filter(None, others), None)):
                return
            kept, other = sorted([person, other], key=lambda each: each.enrolled)
            person_id = _combine_records(roster, merger, kept, other).id
            combined_ids.append(person_id)

    roster.database.apply_in_batches(combine_links, [each.id for each in roster.list_people_in_conflict()])
    resolve_conflicts(roster)
    roster.states.overwrite_stale_copies()
    return list(filter(None, map(roster.find_by_id, dict.fromkeys(combined_ids))))


def _combine_records(roster: Roster, merger: PersonMerger, kept: Person, other: Person) -> Person:
    """The smaller id remains, so that two doors that combine one pair agree."""
    states = [roster.states.read_state(each.id) for each in (kept, other)]
    first, second = (resolve_fields(each) | {"guest_code": resolve_guest_code(each)} for each in states)
    values = {}
    for name in ("name", "consent", "card", "guest_code"):
        if given := [each[name] for each in (first, second) if each[name] is not None]:
            values[name] = given[0]
    for state, fields in zip(states, (first, second), strict=True):
        for name in ("card", "guest_code"):
            if fields[name] is None and getattr(state, name).superseded_ids:
                values[name] = None  # what one record had revoked may be what the other holds
    target_id, source_id = sorted([kept.id, other.id])
    merger.merge_fields(PersonState(id=source_id, combined_into=target_id))
    if not (person := roster.find_by_id(target_id)):
        raise EnrolmentError(f"{kept.name} and {other.name} cannot be combined: see `device check`")
    person = write_changes(roster, person, values)
    roster.log.record_change("changed", person, f"combined with {other.name}")
    return person
