"""Comparing a backup with the current roster: what a restore keeps, and what it loses."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from device.domain.errors import RosterError
from device.domain.person import Person
from device.domain.person_state import (
    PersonState,
    advance_edit_time,
    infer_revoked_ids,
    list_changed_fields,
    merge_person,
    revert_person,
    strip_samples,
)
from device.operations.references import read_intact_references
from device.storage.archive_records import DateRecord, PersonRecord, Record
from device.storage.roster import Roster


class BackupSummary(NamedTuple):
    created: datetime | None
    records: dict[str, PersonRecord]  # by id; their references have ids, but no samples


@dataclass
class RestorePlan:
    """The lists hold names, and the dicts map a name to the names of fields."""

    created: datetime | None
    person_count: int
    are_revocations_known: bool = False
    lost_names: list[str] = field(default_factory=list)  # enrolled, but not in the backup
    removed_names: list[str] = field(default_factory=list)  # in the backup, but removed since
    undone_changes: dict[str, list[str]] = field(default_factory=dict)
    kept_changes: dict[str, list[str]] = field(default_factory=dict)
    corrections: list[PersonRecord] = field(default_factory=list)  # to the backup's records
    is_applied: bool = False
    new_key_path: Path | None = None
    has_left_site: bool = False  # as its membership was unreadable


def summarise_backup(records: Iterable[Record]) -> BackupSummary:
    created, people = None, {}
    for record in records:
        match record:
            case DateRecord():
                created = record.created
            case PersonRecord(state, person):
                people[state.id] = PersonRecord(strip_samples(state), person)
    return BackupSummary(created, people)


def plan_restore(backup: BackupSummary, current: Roster | None) -> RestorePlan:
    """Use as much of `current` as can be read."""
    plan = RestorePlan(backup.created, sum(record.person is not None for record in backup.records.values()))
    if current is None:
        return plan
    try:
        person_ids = current.states.list_ids()
    except RosterError:
        return plan
    plan.are_revocations_known = not backup.records.keys().isdisjoint(person_ids)
    for person_id in person_ids:
        try:
            _compare_person(
                plan, backup.records.get(person_id) or PersonRecord(PersonState(id=person_id)), current
            )
        except RosterError:
            plan.are_revocations_known = False
    return plan


def list_restore_warnings(plan: RestorePlan) -> Iterator[str]:
    lose, keep, leave = (
        ("lost", "kept", "left") if plan.is_applied else ("would lose", "would keep", "would leave")
    )
    for name in sorted(plan.lost_names):
        yield f"{lose} {name}: not in the backup"
    for name, fields in sorted(plan.undone_changes.items()):
        yield f"{lose} later changes to {name}: {', '.join(fields)}"
    for name, fields in sorted(plan.kept_changes.items()):
        yield f"{keep} later changes to {name}: {', '.join(fields)}"
    for name in sorted(plan.removed_names):
        yield f"{leave} out {name}: removed from this door since the backup"
    if not plan.are_revocations_known:
        yield (
            "revocations made after the backup are unknown: repeat any later removal or suspension, "
            "or merge another door's export"
        )
    if plan.has_left_site:
        yield "this door has left its site, and gets no revocations: evict it at another door, and join again"
    if plan.new_key_path:
        yield f"wrote a new key to {plan.new_key_path}; restart the service if it is running"


def _compare_person(plan: RestorePlan, backup: PersonRecord, roster: Roster) -> None:
    person, state = roster.find_by_id(backup.state.id), roster.states.read_state(backup.state.id)
    is_same_state = state == replace(backup.state, references={})
    if is_same_state and person == backup.person:
        return
    if person and not is_same_state:
        with suppress(RosterError):  # the key may be lost
            state = replace(state, references=read_intact_references(roster, person)[0])
    if _is_removed_under_other_id(roster, state):
        state = merge_person(state, PersonState(id=state.id, is_removed=True))
    revoked_ids = state.revoked_reference_ids | infer_revoked_ids(backup.state, state)
    reverted = revert_person(backup.state, replace(state, revoked_reference_ids=revoked_ids))
    if not backup.person or reverted.is_removed:
        plan.corrections.append(PersonRecord(reverted))
        if backup.person:
            plan.removed_names.append(backup.person.name)
            plan.person_count -= 1
        elif person:
            plan.lost_names.append(person.name)
        return
    if reverted.expired and not person:  # or the site would erase them again
        reverted = advance_edit_time(reverted, reverted.edited)
    restored = _keep_local_fields(backup.person, person)
    plan.corrections.append(PersonRecord(reverted, restored))
    kept = _list_differences(backup.state, reverted)
    if kept := kept + ["administrator"] * (restored.administrator != backup.person.administrator):
        plan.kept_changes[restored.name] = kept
    if person:
        undone = _list_differences(state, reverted)
        if undone := undone + ["administrator"] * (restored.administrator != person.administrator):
            plan.undone_changes[person.name] = undone


def _is_removed_under_other_id(roster: Roster, state: PersonState) -> bool:
    if not state.combined_into:
        return False
    target = roster.states.read_state(state.combined_into)
    return target.is_removed or _is_removed_under_other_id(roster, target)


def _keep_local_fields(backup: Person, current: Person | None) -> Person:
    """An erasure leaves no record of whether the administrator role had been revoked."""
    last_uses = filter(None, [backup.last_used, current.last_used if current else None])
    is_administrator = backup.administrator and current is not None and current.administrator
    return replace(backup, administrator=is_administrator, last_used=max(last_uses, default=None))


def _list_differences(before: PersonState, after: PersonState) -> list[str]:
    return list_changed_fields(before, after) + ["references"] * (
        not before.reference_ids <= after.reference_ids
    )
