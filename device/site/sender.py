"""Writing the outbox to the bucket, and erasing from the server what each write replaces."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from device.domain.errors import EarisError
from device.domain.person_state import drop_references
from device.site.bucket_view import BucketView, Entry
from device.site.cipher import SiteCipher
from device.site.documents import Document, PersonDocument, decode_document, has_changed, merge_documents
from device.site.jetstream import Bucket
from device.site.membership import generate_key
from device.site.receiver import DocumentReceiver
from device.site.replica import ReferencesByModality, read_document, read_labelled_references
from device.site.samples import MAX_BATCH_SAMPLE_COUNT, SampleBucket
from device.site.server.errors import ServerUnavailableError
from device.storage.roster import Roster
from device.storage.site import CHANGE_PRIORITY

MAX_BATCH_SIZE = 100


class _Write(NamedTuple):
    key: str
    base: int
    document: Document
    is_needed: bool  # False: the server has it all, but an earlier attempt may not have erased
    references: ReferencesByModality
    new_ids: frozenset[int]


class DocumentSender:
    def __init__(
        self,
        roster: Roster,
        cipher: SiteCipher,
        bucket: Bucket,
        view: BucketView,
        samples: SampleBucket,
        receiver: DocumentReceiver,
    ) -> None:
        self._roster, self._cipher, self._bucket = roster, cipher, bucket
        self._view, self._samples, self._receiver = view, samples, receiver

    async def send_documents(self, max_priority: int, is_key_current: Callable[[], bool]) -> bool:
        """Send the first of the outbox, and return whether there was any."""
        site, writes, sample_count = self._roster.site, [], 0
        with self._roster.database.begin_transaction(write=False):
            serials = site.read_outbox(max_priority, MAX_BATCH_SIZE + len(self._receiver.unreadable_keys))
            if not (serials and is_key_current()):
                return False
            for write in filter(None, map(self._plan_write, serials)):
                writes.append(write)
                if (sample_count := sample_count + len(write.new_ids)) >= MAX_BATCH_SAMPLE_COUNT:
                    break
        # A document lists only samples that the server has.
        await asyncio.gather(
            *(
                self._samples.upload_samples(each.document.id, each.references, each.new_ids)
                for each in writes
            )
        )
        results = await asyncio.gather(*map(self._write_document, writes))
        if sent_ids := [write.document.id for write, is_sent in zip(writes, results, strict=True) if is_sent]:
            with self._roster.database.begin_transaction(is_revocation=max_priority == CHANGE_PRIORITY):
                for document_id in sent_ids:
                    site.record_sending(document_id, serials[document_id])
        return bool(writes)

    def _plan_write(self, document_id: str) -> _Write | None:
        """Return None if the server's document is of a later release, which a write would damage."""
        entry = self._view.get_entry(key := self._cipher.derive_name(document_id))
        try:
            remote = None if entry.content is None else decode_document(entry.content)
        except (ValueError, EarisError):
            return None
        local = read_document(self._roster, document_id)
        document, new_ids = merge_documents(remote or local, local), frozenset[int]()
        if isinstance(document, PersonDocument) and not document.state.is_anonymous:
            listed_ids = remote.state.reference_ids if isinstance(remote, PersonDocument) else frozenset()
            new_ids, state = document.state.reference_ids - listed_ids, document.state
            if missing_ids := self._receiver.missing_sample_ids.get(document_id):
                # A door that has them then sends them again.
                state = replace(state, references=drop_references(state.references, missing_ids - new_ids))
            document = replace(document, state=state, log_key=document.log_key or generate_key())
        references = read_labelled_references(self._roster, document_id) if new_ids else {}
        is_needed = remote is None or has_changed(remote, document)
        return _Write(key, entry.revision, document, is_needed, references, new_ids)

    async def _write_document(self, write: _Write) -> bool:
        """Return False if another door has written first."""
        key, revision, document = write.key, write.base, write.document
        if write.is_needed:
            value = self._view.encrypt_content(key, msgspec.msgpack.encode(document), write.base)
            if not (record := await self._bucket.write_value(key, value, write.base)):
                await self._reload_entry(write)
            else:
                self._receiver.receive_record(record, document.id)
            if (entry := self._view.get_entry(key)).revision == write.base:
                raise ServerUnavailableError("the server neither stores a record nor has a later one")
            if not record or entry.digest != self._cipher.compute_digest(value):
                return False
            revision = record.revision
        elif self._view.get_entry(key).content is not None:
            self._receiver.queue_entry(key)  # it may supersede what was queued here, as an expiry does
        self._receiver.missing_sample_ids.pop(document.id, None)
        if write.base:
            await self._bucket.erase_values(key, before_revision=revision)
        if isinstance(document, PersonDocument):
            state = document.state
            await self._samples.erase_samples(
                state.id, None if state.is_anonymous else state.revoked_reference_ids
            )
        return True

    async def _reload_entry(self, write: _Write) -> None:
        record = await self._bucket.read_value(write.key)
        if self._view.get_entry(write.key).revision == write.base:
            if not record or record.revision < write.base:  # the server has lost it
                self._view.set_entry(write.key, Entry(0))
            if record:
                self._receiver.receive_record(record, write.document.id)
