"""Applying the bucket's documents to the roster: changes to known people first, and then additions."""

import asyncio
import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from msgspec.structs import replace

from device.domain.errors import DamagedRecordError, EarisError, ModelError
from device.domain.person_state import has_revocations
from device.site.bucket_view import BucketView, Entry
from device.site.cipher import SiteCipher
from device.site.documents import Document, PersonDocument, decode_document, has_changed, merge_documents
from device.site.jetstream import Record
from device.site.replica import DocumentMerger, ReferencesByModality, read_document
from device.site.samples import MAX_BATCH_SAMPLE_COUNT, SampleBucket
from device.storage.roster import Roster
from device.storage.schema import SETTINGS_ID

MAX_BATCH_SIZE = 200


class DocumentReceiver:
    def __init__(self, roster: Roster, cipher: SiteCipher, view: BucketView, samples: SampleBucket) -> None:
        self.unreadable_keys: set[str] = set()  # valid, but written by a later release
        # By person, the references that a document lists and the server lacks. The sender unlists them.
        self.missing_sample_ids: dict[str, frozenset[int]] = {}
        self._roster, self._cipher, self._view, self._samples = roster, cipher, view, samples
        self._known_ids = {
            cipher.derive_name(each): each for each in [SETTINGS_ID, *roster.states.list_ids()]
        }
        self._applied_digests = roster.site.read_applied_digests()
        self._changes: dict[str, Entry] = {}
        self._additions: dict[str, Entry] = {}
        self._rejected_keys: set[str] = set()
        self._merger: DocumentMerger | None = None

    @property
    def pending_count(self) -> int:
        rejected_count = sum(key in self._known_ids for key in list(self._rejected_keys))
        return len(self._changes) + len(self._additions) + len(self.unreadable_keys) + rejected_count

    @property
    def is_idle(self) -> bool:
        return not (self._changes or self._additions)

    def receive_record(self, record: Record, document_id: str | None = None) -> None:
        key = record.key
        if document_id is not None:
            self._known_ids[key] = document_id
        if not (entry := self._view.add_record(record)):
            return
        if entry.content is None:
            self._rejected_keys.add(key)
        elif entry.digest not in self._applied_digests:
            self.queue_entry(key)

    def queue_entry(self, key: str) -> None:
        self.unreadable_keys.discard(key)
        for queue in (self._changes, self._additions):
            queue.pop(key, None)
        (self._changes if key in self._known_ids else self._additions)[key] = self._view.get_entry(key)

    def queue_refill(self) -> None:
        """Queue whatever the server lacks: revocations first, and the rest in an order of this door's own."""
        ids = [each for key, each in self._known_ids.items() if not self._view.get_entry(key).revision]
        random.shuffle(ids)  # doors that refill together then share the work
        ids.sort(
            key=lambda each: each != SETTINGS_ID and not has_revocations(self._roster.states.read_state(each))
        )
        if ids:
            self._roster.site.queue_refill(ids)

    async def apply_changes(self) -> bool:
        """Apply the newest changes to known people, but for new references. Return whether there were any."""
        for key in self._rejected_keys & self._known_ids.keys():
            self._roster.site.queue_change(self._known_ids[key])  # overwrites the rejected value
            self._rejected_keys.remove(key)
        if not (entries := dict(islice(reversed(self._changes.items()), MAX_BATCH_SIZE))):
            return False
        incomplete_keys = set()
        with self._begin_batch(is_revocation=True) as merger:
            for key, document in self._decode_entries(entries):
                incomplete_keys.add(key)
                with suppress(DamagedRecordError, ModelError):  # a damaged model holds up only additions
                    if self._apply_document(merger, document, entries[key], None):
                        incomplete_keys.remove(key)
        for key in entries:
            del self._changes[key]
        self._additions |= {key: entries[key] for key in incomplete_keys}
        return True

    async def apply_additions(self) -> bool:
        """Add some new people and references, and return whether there were any."""
        if not self._additions:
            self._merger = self._merger if self._changes else None  # it holds a model and a gallery
            return False
        entries = dict(islice(self._additions.items(), MAX_BATCH_SIZE))
        documents, needed_ids, sample_count = {}, {}, 0
        for key, document in self._decode_entries(entries):
            documents[key], needed_ids[key] = document, self._get_needed_ids(key, document)
            if (sample_count := sample_count + len(needed_ids[key])) >= MAX_BATCH_SAMPLE_COUNT:
                break
        downloads = await asyncio.gather(
            *map(self._download_samples, documents.values(), needed_ids.values())
        )
        with self._begin_batch(is_revocation=False) as merger:
            for (key, document), references in zip(documents.items(), downloads, strict=True):
                if self._additions.get(key) is entries[key]:  # a newer one may be a revocation
                    self._apply_document(merger, document, entries[key], references)
        for key in [*documents, *self.unreadable_keys]:
            if self._additions.get(key) is entries.get(key):
                self._additions.pop(key, None)
        return True

    def _decode_entries(self, entries: dict[str, Entry]) -> Iterator[tuple[str, Document]]:
        for key, entry in entries.items():
            try:
                document = decode_document(entry.content or b"")
            except (ValueError, EarisError):
                self.unreadable_keys.add(key)
            else:
                yield key, document

    def _get_needed_ids(self, key: str, document: Document) -> frozenset[int]:
        if not isinstance(document, PersonDocument):
            return frozenset()
        local = read_document(self._roster, document.id) if key in self._known_ids else None
        if not isinstance(local, PersonDocument):
            return document.state.reference_ids
        return document.state.reference_ids - local.state.reference_ids - local.state.revoked_reference_ids

    async def _download_samples(self, document: Document, ids: frozenset[int]) -> ReferencesByModality:
        if not (isinstance(document, PersonDocument) and ids):
            return {}
        references = await self._samples.download_samples(document.state, ids)
        if missing_ids := ids - replace(document.state, references=references).reference_ids:
            self.missing_sample_ids[document.id] = missing_ids
        return references

    @contextmanager
    def _begin_batch(self, *, is_revocation: bool) -> Iterator[DocumentMerger]:
        roster = self._roster
        merger, self._merger = self._merger, None  # after a rollback, its gallery would be out of date
        with roster.database.begin_transaction(is_revocation=is_revocation):
            erasure_count, unchecked_ids = (
                roster.read_revision().erasure_count,
                roster.site.read_unchecked_ids(),
            )
            if not merger or not unchecked_ids <= merger.unchecked_ids:
                merger = DocumentMerger(roster, unchecked_ids)
            yield merger
            merger.finish_batch()
        self._merger = merger
        if roster.read_revision().erasure_count != erasure_count:
            roster.states.overwrite_stale_copies()

    def _apply_document(
        self,
        merger: DocumentMerger,
        document: Document,
        entry: Entry,
        references: ReferencesByModality | None,
    ) -> bool:
        """Return whether it is complete. It stays queued for sending only if this door has more."""
        site, document_id = self._roster.site, document.id
        with self._roster.database.begin_transaction():
            was_queued = site.is_queued(document_id)
            is_complete = merger.merge_document(document, references)
            merged = merge_documents(document, read_document(self._roster, document_id))
            if document_id in self.missing_sample_ids or has_changed(document, merged):
                site.queue_change(document_id)
            else:
                if not was_queued:
                    site.unqueue_record(document_id)
                if is_complete:
                    site.write_applied_digest(document_id, entry.digest)
        self._known_ids[self._cipher.derive_name(document_id)] = document_id
        return is_complete
