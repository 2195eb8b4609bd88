"""The roster as a set of documents: reading one, and merging another door's."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from device.domain.hours import HoursState
from device.domain.modality import Modality
from device.domain.person import Person
from device.domain.person_state import (
    Link,
    PersonState,
    References,
    anonymise_state,
    strip_samples,
)
from device.domain.register import merge_registers
from device.operations.conflicts import resolve_conflicts
from device.operations.duplicates import mark_duplicates
from device.operations.gallery_cache import retry_after_quarantine
from device.operations.people import erase_person, record_use
from device.operations.person_merger import PersonMerger, read_whole_state
from device.operations.references import Reference, iter_duplicates
from device.operations.template_encoder import label_references, read_preprocessor_kind
from device.recognition.gallery import Gallery
from device.site.documents import Document, PersonDocument, SettingsDocument, merge_documents
from device.storage.roster import Roster
from device.storage.schema import SETTINGS_ID

type ReferencesByModality = dict[Modality, References]


def read_document(roster: Roster, document_id: str) -> Document:
    if document_id == SETTINGS_ID:
        return SettingsDocument(roster.hours.read_state() or HoursState(), roster.site.read_lockdown())
    person, state = read_whole_state(roster, document_id)
    last_used = person.last_used if person else None
    return PersonDocument(strip_samples(state), last_used, roster.site.read_log_key(document_id))


def read_labelled_references(roster: Roster, person_id: str) -> ReferencesByModality:
    references = read_whole_state(roster, person_id)[1].references
    for modality, each in references.items():
        if not all(reference.preprocessor for reference in each.values()):
            references[modality] = label_references(each, read_preprocessor_kind(roster, modality))
    return references


class DocumentMerger(PersonMerger):
    """Holds everyone, and marks whoever has the iris or ear of someone who was changed here.

    The doors have compared the rest already. Nothing is logged: the other door's log has each change.
    """

    def __init__(self, roster: Roster, unchecked_ids: set[str]) -> None:
        self.unchecked_ids = unchecked_ids
        self._links: dict[tuple[str, str], Link] = {}
        self._linked_ids: list[str] = []
        self._has_freed_values = False  # a name or a card
        super().__init__(roster, is_searched=unchecked_ids.__contains__)

    def merge_document(self, remote: Document, references: ReferencesByModality | None = None) -> bool:
        """Without `references`, add no person and no reference, and return False if there is one to add."""
        roster = self._roster
        if isinstance(remote, SettingsDocument):
            roster.hours.merge_state(remote.hours)
            lockdown = roster.site.read_lockdown()
            if (merged := merge_registers(lockdown, remote.lockdown)) != lockdown:
                roster.site.write_lockdown(merged)
            return True
        if remote.state.expired or roster.states.read_state(remote.id).expired:
            remote = self._apply_expiry(remote)
        if self.merge_fields(remote.state):
            if references is None:
                return False
            self.merge_references(replace(remote.state, references=references))
        if person := roster.find_by_id(remote.id):
            if remote.last_used and not (person.last_used and person.last_used >= remote.last_used):
                record_use(roster, person, remote.last_used, is_at_this_door=False)
            if remote.log_key > roster.site.read_log_key(person.id):
                roster.site.write_log_key(person.id, remote.log_key)
        return True

    def finish_batch(self) -> None:
        """Call this last in the transaction of some calls of `merge_document`."""
        resolve_conflicts(self._roster, None if self._has_freed_values else self._linked_ids)
        mark_duplicates(self._roster, self._links)
        self._links, self._linked_ids, self._has_freed_values = {}, [], False

    def _apply_state(self, person: Person | None, local: PersonState, merged: PersonState) -> None:
        super()._apply_state(person, local, merged)
        if merged.linked_ids:
            self._linked_ids.append(merged.id)
        if merged.is_anonymous or merged.combined_into:
            self._has_freed_values |= merged != local or person is not None
        elif person:
            self._has_freed_values |= (local.name, local.card) != (merged.name, merged.card)

    def _apply_expiry(self, remote: PersonDocument) -> PersonDocument:
        """Return `remote`, anonymous if the person's retention period has ended."""
        merged = merge_documents(read_document(self._roster, remote.id), remote)
        if not (isinstance(merged, PersonDocument) and merged.state.is_anonymous):
            return remote
        if not (merged.state.is_removed or merged.state.combined_into):
            erase_person(self._roster, merged.state, None)
            self._has_freed_values = True
        return PersonDocument(anonymise_state(remote.state))

    def _check_references(self, gallery: Gallery, person: Person, added: Sequence[Reference]) -> None:
        if not len(gallery):
            return
        search = partial(iter_duplicates, self._roster, gallery, person, added)
        for owner, match in retry_after_quarantine(lambda: list(search())):
            link = Link.MATCHED if match.is_match else Link.SUSPECTED
            self._links[person.id, owner.id] = max(link, self._links.get((person.id, owner.id), link))
