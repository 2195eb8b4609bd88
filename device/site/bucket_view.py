"""The bucket of people in memory, as far as this door has seen it, with each record verified."""

from typing import NamedTuple

from device.site.cipher import SiteCipher
from device.site.jetstream import Record
from device.site.monitor import Rejection, SiteMonitor

_BASE_BYTES = 8


class Entry(NamedTuple):
    revision: int
    content: bytes | None = None  # None: the key is free, or its value was rejected
    digest: bytes = b""  # of the last valid value


def decrypt_record(cipher: SiteCipher, record: Record) -> tuple[int, bytes | None]:
    """Return the revision that it replaces, and its content unless it is altered."""
    base = int.from_bytes(record.value[:_BASE_BYTES])
    return base, cipher.decrypt_value(record.value[_BASE_BYTES:], f"{record.key}/{base}")


class BucketView:
    """A value starts with the revision that it replaces, so that it is valid only in that position."""

    def __init__(self, cipher: SiteCipher, monitor: SiteMonitor) -> None:
        self.fingerprint = 0  # equal at two doors that have seen the same valid values
        self._cipher, self._monitor = cipher, monitor
        self._entries: dict[str, Entry] = {}

    def get_entry(self, key: str) -> Entry:
        return self._entries.get(key, Entry(0))

    def encrypt_content(self, key: str, content: bytes, base: int) -> bytes:
        return base.to_bytes(_BASE_BYTES) + self._cipher.encrypt_value(content, f"{key}/{base}")

    def add_record(self, record: Record) -> Entry | None:
        """Return the key's new entry, or None if this revision has been seen."""
        key, revision, value = record
        if revision <= (previous := self.get_entry(key)).revision:
            return None
        base, content = decrypt_record(self._cipher, record)
        if content is not None and previous.revision <= base < revision:
            entry = Entry(revision, content, self._cipher.compute_digest(value))
        else:
            self._monitor.count_rejection(Rejection.ALTERED if content is None else Rejection.REPLAYED)
            entry = Entry(
                revision, None, previous.digest
            )  # or it could hide a revocation from a confirmation
        self.set_entry(key, entry)
        return entry

    def set_entry(self, key: str, entry: Entry) -> None:
        self.fingerprint ^= int.from_bytes(self.get_entry(key).digest) ^ int.from_bytes(entry.digest)
        self._entries[key] = entry
