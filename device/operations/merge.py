"""Merging another door's export: first the revocations and other changes, then the references."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from device.domain.errors import EnrolmentError
from device.domain.person import Person
from device.domain.person_state import (
    PersonState,
    advance_edit_time,
    list_changed_fields,
    list_concurrent_values,
    merge_person,
    resolve_fields,
    strip_samples,
)
from device.formatting import format_card
from device.operations.conflicts import list_conflicts, resolve_conflicts
from device.operations.gallery_cache import GalleryCache, retry_after_quarantine
from device.operations.hours import merge_stored_hours
from device.operations.people import erase_person
from device.operations.person_merger import PersonMerger, list_changed_modalities, read_whole_state
from device.operations.references import Reference, check_duplicate_enrolment
from device.recognition.gallery import Gallery
from device.storage.archive import ArchiveReader
from device.storage.archive_records import HoursRecord, PersonRecord
from device.storage.roster import Roster


@dataclass
class MergeResult:
    """The people affected, by id."""

    added: dict[str, Person] = field(default_factory=dict)
    updated: dict[str, Person] = field(default_factory=dict)
    removed: dict[str, Person] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # changed hours, and how concurrent changes were decided
    problems: list[str] = field(default_factory=list)  # what the operator has to resolve


def merge_people(roster: Roster, path: Path, passphrase: str) -> MergeResult:
    """Change nothing unless the whole file is intact. If interrupted, a second call completes the merge."""
    return merge_archive(roster, ArchiveReader(path, "people", passphrase))


def merge_archive(roster: Roster, archive: ArchiveReader) -> MergeResult:
    states, hours = [], []
    for record in archive:
        if isinstance(record, PersonRecord):
            states.append(strip_samples(record.state))
        elif isinstance(record, HoursRecord):
            hours.append(record.state)
    merger = _FileMerger(roster, {state.id for state in states if not state.is_anonymous})
    roster.database.apply_in_batches(merger.merge_fields, states, is_revocation=True)
    with roster.database.begin_transaction(is_revocation=True):
        resolve_conflicts(roster)
        for state in hours:
            merger.result.notes += merge_stored_hours(roster, state, "from another door")
    if merger.result.removed:
        roster.states.overwrite_stale_copies()
    if merger.incomplete_ids:
        merger.reload_galleries()
        all_states = (record.state for record in archive if isinstance(record, PersonRecord))
        incomplete = (state for state in all_states if state.id in merger.incomplete_ids)
        roster.database.apply_in_batches(merger.merge_references, incomplete)
    result = merger.result
    result.updated = {key: roster.find_by_id(key) or person for key, person in result.updated.items()}
    result.problems += list_conflicts(roster)
    return result


def _format_value(person: Person, field_name: str, value: Any) -> str:
    if field_name == "group" and value:
        return " and ".join(person.groups)
    return format_card(value) if field_name == "card" and value is not None else str(value)


class _FileMerger(PersonMerger):
    """Logs and reports each change, and leaves out whoever may be here under another id."""

    def __init__(self, roster: Roster, remote_ids: Set[str]) -> None:
        # The other door has checked its people against one another, so only the rest are searched.
        self._remote_ids, self._checked_ids = remote_ids, set(remote_ids)
        super().__init__(roster, self._is_unchecked)
        self.result = MergeResult()
        self.incomplete_ids: set[str] = set()  # of the people who are new, or who have new references

    def reload_galleries(self) -> None:
        """`merge_fields` finds people with references that the other door has not checked."""
        self._galleries = GalleryCache(self._roster, self._is_unchecked)

    def merge_fields(self, remote: PersonState) -> bool:
        if is_incomplete := super().merge_fields(remote):
            self.incomplete_ids.add(remote.id)
        state = read_whole_state(self._roster, remote.id)[1]
        if state.is_removed and not remote.is_anonymous:
            name = resolve_fields(remote)["name"]
            self.result.problems.append(f"left out {name}: removed from this door earlier")
        if not state.reference_ids <= remote.reference_ids:
            self._checked_ids.discard(remote.id)
        return is_incomplete

    def merge_references(self, remote: PersonState) -> None:
        if remote.is_anonymous:  # a second record, if erased during the export
            return
        person, local = read_whole_state(self._roster, remote.id)
        merged, name = merge_person(local, remote), resolve_fields(remote)["name"]
        # By `edited`, a restore detects new references, and a site that an expired person is back.
        if (person and person.id not in self.result.updated) or (not person and merged.expired):
            merged = advance_edit_time(merged, merged.edited)
        try:
            with self._roster.database.begin_transaction():
                if not person and not merged.is_anonymous:
                    self._check_name(merged)
                self._apply_state(person, local, merged)
        except EnrolmentError as error:
            subject = f"the new references of {person.name}" if person else name
            self.result.problems.append(f"left out {subject}: {error}")
            if not person:  # their revocations must outlast the conflict
                self._roster.states.erase_person(merged)

    def _is_unchecked(self, person_id: str) -> bool:
        return person_id not in self._checked_ids

    def _check_name(self, state: PersonState) -> None:
        """Someone of the same name may be this person, enrolled separately and perhaps suspended."""
        for other in self._roster.list_namesakes(resolve_fields(state)["name"]):
            if other.id not in self._remote_ids:
                raise EnrolmentError(f"someone else is already named {other.name}")

    def _infer_revoked_ids(
        self, person: Person | None, local: PersonState, remote: PersonState
    ) -> frozenset[int]:
        if (revoked_ids := super()._infer_revoked_ids(person, local, remote)) and person:
            note = f"{person.name}: dropped references that were replaced before the upgrade"
            self.result.notes.append(note)
        return revoked_ids

    def _erase_person(self, revocations: PersonState) -> None:
        if person := erase_person(self._roster, revocations, "at another door"):
            self.result.removed[person.id] = person

    def _store_person(self, person: Person | None, local: PersonState, merged: PersonState) -> Person:
        stored = super()._store_person(person, local, merged)
        (self.result.updated if person else self.result.added)[stored.id] = stored
        changed_names = list_changed_fields(local, merged)
        changed_names += [f"{modality} references" for modality in list_changed_modalities(local, merged)]
        detail = "" if local.is_anonymous or not changed_names else f": {', '.join(changed_names)}"
        self._roster.log.record_change("merged", stored, f"from another door{detail}")
        known_conflicts = list_concurrent_values(local)
        for name, concurrent in list_concurrent_values(merged).items():
            if concurrent != known_conflicts.get(name):
                value = _format_value(stored, name, resolve_fields(merged)[name])
                self.result.notes.append(f"{stored.name}: two doors changed {name}; it is now {value}")
        return stored

    def _check_references(self, gallery: Gallery, person: Person, added: Sequence[Reference]) -> None:
        retry_after_quarantine(lambda: check_duplicate_enrolment(self._roster, gallery, person, added))
        if not added:
            model = gallery.recogniser.model
            self.result.problems.append(
                f"the {model.modality} references of {person.name} are not from this door's preprocessor, "
                f"{model.preprocessor.kind!r}: enrol them at this door"
            )
