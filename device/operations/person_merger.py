"""Merging one person's state into the roster, for a file and for a site alike."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from device.domain.modality import Modality
from device.domain.person import Person
from device.domain.person_state import Link, PersonState, References, infer_revoked_ids, merge_person
from device.operations.conflicts import store_person
from device.operations.gallery_cache import GalleryCache
from device.operations.people import build_blank_person, erase_person
from device.operations.references import (
    Reference,
    extract_references,
    read_intact_references,
    store_references,
)
from device.operations.template_encoder import decode_samples, select_usable
from device.recognition.gallery import Gallery
from device.storage.roster import Roster


class PersonMerger:
    """Call `merge_fields`, and then `merge_references` if that returns True, each in a transaction.

    It logs nothing. `is_searched` selects the ids in the gallery that a subclass searches for duplicates.
    """

    def __init__(self, roster: Roster, is_searched: Callable[[str], bool] = lambda _: False) -> None:
        self._roster = roster
        self._galleries = GalleryCache(roster, is_searched)
        self._is_combining = False

    def merge_fields(self, remote: PersonState) -> bool:
        """Apply everything but a new person and new references, so that nothing can hold up a revocation.

        `remote` needs only the ids of its references.
        """
        person, local = read_whole_state(self._roster, remote.id)
        revoked_ids = remote.revoked_reference_ids | self._infer_revoked_ids(person, local, remote)
        merged = merge_person(local, replace(remote, references={}, revoked_reference_ids=revoked_ids))
        is_held = not (merged.is_anonymous or merged.combined_into)
        if person or not is_held:
            self._apply_state(person, local, merged)
        new_ids = remote.reference_ids - merged.revoked_reference_ids - merged.reference_ids
        return is_held and bool(new_ids or not person)

    def merge_references(self, remote: PersonState) -> None:
        person, local = read_whole_state(self._roster, remote.id)
        self._apply_state(person, local, merge_person(local, remote))

    def _apply_state(self, person: Person | None, local: PersonState, merged: PersonState) -> None:
        if merged.combined_into and (person or merged != local):
            self._combine_person(person, merged, merged.combined_into)
        elif merged == local and not self._is_combining:  # which also moves the log and local fields
            return
        elif merged.is_anonymous:
            self._erase_person(merged)
        else:
            self._store_person(person, local, merged)

    def _infer_revoked_ids(
        self, person: Person | None, local: PersonState, remote: PersonState
    ) -> frozenset[int]:
        return infer_revoked_ids(local, remote)

    def _erase_person(self, revocations: PersonState) -> None:
        erase_person(self._roster, revocations, None)

    def _combine_person(self, person: Person | None, state: PersonState, target_id: str) -> None:
        """Move `state` to `target_id`. The old id keeps its revocations, and passes on any later one."""
        roster = self._roster
        roster.log.reassign_person(state.id, target_id)
        roster.states.erase_person(state)
        duplicates = {key: each for key, each in state.duplicates.items() if key != target_id}
        moved = replace(
            state,
            id=target_id,
            combined_into=None,
            expired=None,
            duplicates=duplicates | {state.id: Link.DECIDED},
        )
        target, local = read_whole_state(roster, target_id)
        if person:
            target = target or replace(person, id=target_id, name="", card=None, modalities=())
            last_used = max(filter(None, [person.last_used, target.last_used]), default=None)
            is_administrator = person.administrator or target.administrator
            target = replace(target, last_used=last_used, administrator=is_administrator)
        self._is_combining = True
        try:
            self._apply_state(target, local, merge_person(local, moved))
        finally:
            self._is_combining = False

    def _store_person(self, person: Person | None, local: PersonState, merged: PersonState) -> Person:
        person = person or build_blank_person(merged.id)
        person = replace(person, modalities=tuple(sorted({*person.modalities, *merged.references})))
        person = store_person(self._roster, person, merged)
        for modality in list_changed_modalities(local, merged):
            old, new = local.references.get(modality, {}), merged.references.get(modality, {})
            self._store_references(person, modality, new, added_ids=new.keys() - old.keys())
        return person

    def _store_references(
        self, person: Person, modality: Modality, references: References, added_ids: set[int]
    ) -> None:
        with self._galleries.lock_galleries([modality], write=True) as [gallery]:
            kind = gallery.recogniser.model.preprocessor.kind
            usable = select_usable(references, kind)
            extracted = extract_references(gallery.recogniser, decode_samples(usable, kind))
            if added_ids and not self._is_combining:
                added = [each for key, each in zip(usable, extracted, strict=True) if key in added_ids]
                self._check_references(gallery, person, added)
            templates = [each.template for each in extracted]
            store_references(self._roster, person.id, modality, references, templates)

    def _check_references(self, gallery: Gallery, person: Person, added: Sequence[Reference]) -> None:
        """`added` are the new references that the model of `gallery` can use."""


def read_whole_state(roster: Roster, person_id: str) -> tuple[Person | None, PersonState]:
    """Damaged references read as none, so that another door's replace them."""
    person, state = roster.find_by_id(person_id), roster.states.read_state(person_id)
    return person, replace(state, references=read_intact_references(roster, person)[0] if person else {})


def list_changed_modalities(before: PersonState, after: PersonState) -> list[Modality]:
    old, new = before.references, after.references
    return [each for each in Modality if old.get(each, {}).keys() != new.get(each, {}).keys()]
