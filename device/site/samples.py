"""The bucket of samples. Each is written once, under its own key, as a person's may exceed a message."""

import asyncio
from collections.abc import Container, Iterable

import msgspec

from device.domain.person_state import PersonState, StoredReference
from device.site.cipher import SiteCipher
from device.site.jetstream import Bucket
from device.site.monitor import Rejection, SiteMonitor
from device.site.replica import ReferencesByModality

MAX_BATCH_SAMPLE_COUNT = 150  # a few megabytes, which a revocation may have to wait for
MAX_TRANSFER_COUNT = 16  # at a time, so that each ends within the request timeout at 3 Mbit/s

_DECODER = msgspec.msgpack.Decoder(StoredReference)


class SampleBucket:
    def __init__(self, bucket: Bucket, cipher: SiteCipher, monitor: SiteMonitor) -> None:
        self._bucket, self._cipher, self._monitor = bucket, cipher, monitor
        self._transfer_slots = asyncio.Semaphore(MAX_TRANSFER_COUNT)

    async def upload_samples(
        self, person_id: str, references: ReferencesByModality, ids: Container[int]
    ) -> None:
        values = {
            self._get_key(person_id, reference_id): msgspec.msgpack.encode(reference)
            for each in references.values()
            for reference_id, reference in each.items()
            if reference_id in ids
        }
        await asyncio.gather(*map(self._upload_sample, values, values.values()))

    async def download_samples(self, state: PersonState, ids: Container[int]) -> ReferencesByModality:
        """Return the references of `state` with these ids, except those that are missing or rejected."""
        keys = [(modality, key) for modality, each in state.references.items() for key in each if key in ids]
        downloaded = await asyncio.gather(*(self._download_sample(state.id, key) for _, key in keys))
        references: ReferencesByModality = {}
        for (modality, reference_id), reference in zip(keys, downloaded, strict=True):
            if reference:
                references.setdefault(modality, {})[reference_id] = reference
        return references

    async def erase_samples(self, person_id: str, ids: Iterable[int] | None = None) -> None:
        """By default, erase all of the person's."""
        for reference_id in [None] if ids is None else ids:
            await self._bucket.erase_values(self._get_key(person_id, reference_id))

    async def _upload_sample(self, key: str, content: bytes) -> None:
        async with self._transfer_slots:
            await self._bucket.write_value(key, self._cipher.encrypt_value(content, key), 0)

    async def _download_sample(self, person_id: str, reference_id: int) -> StoredReference | None:
        key = self._get_key(person_id, reference_id)
        async with self._transfer_slots:
            record = await self._bucket.read_value(key, is_direct=True) or await self._bucket.read_value(key)
        if not record:
            return None
        if (content := self._cipher.decrypt_value(record.value, key)) is None:
            self._monitor.count_rejection(Rejection.ALTERED)
            await self._bucket.erase_values(key)  # so that a door that has the sample can write it again
            return None
        return _DECODER.decode(content)

    def _get_key(self, person_id: str, reference_id: int | None) -> str:
        name = "*" if reference_id is None else self._cipher.derive_name(f"{person_id}/{reference_id}")
        return f"{self._cipher.derive_name(person_id)}.{name}"
