"""Sending this door's log to the site's stream, and merging the other doors' entries."""

import asyncio
from collections.abc import Callable
from functools import cache
from time import monotonic

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from device.domain.errors import EarisError
from device.domain.events import GRANT_EVENTS
from device.domain.log_entry import LogEntry
from device.domain.time import get_utc_time
from device.operations.people import record_use
from device.site.cipher import SiteCipher
from device.site.identity import read_identity
from device.site.jetstream import Record, Stream
from device.site.monitor import Rejection, Serial, SiteMonitor
from device.storage.audit_log import anonymise_entry
from device.storage.roster import Roster
from device.storage.site import compute_key_id

MAX_BATCH_ENTRY_COUNT = 200  # well within the server's megabyte, even with the longest details
MAX_QUEUED_BATCH_COUNT = 50
PEOPLE_TIMEOUT_SECONDS = 10.0  # the longest wait for the people whom a batch refers to
LATER_RELEASE_FAULT = "another door has a later release, whose changes need an upgrade of this one"

_CURSOR_KEY = "site_log_cursor"


class LaterReleaseError(EarisError):
    pass


class _SharedEntry(Struct, frozen=True, array_like=True):
    anonymous: LogEntry
    key_id: bytes = b""
    encrypted: bytes = b""  # the whole entry, under its person's log key


class _Batch(Struct, frozen=True):
    door_id: bytes
    serial: Serial
    previous_serial: Serial  # of the last batch that this door has stored in the stream
    people_revision: int  # of the bucket, as the sender had seen it
    entries: list[_SharedEntry]


class _Position(Struct, frozen=True):
    revision: int = 0
    digest: bytes = b""


class _Cursor(Struct, frozen=True):
    """Stored with the entries, in one transaction."""

    stream_name: str = ""
    received: _Position = _Position()
    sent: _Position = _Position()
    sent_serial: Serial = (0, 0)
    serials: dict[str, Serial] = {}  # the last from each door


class LogExchange:
    def __init__(
        self, roster: Roster, cipher: SiteCipher, stream: Stream, people: Stream, monitor: SiteMonitor
    ) -> None:
        self._roster, self._cipher, self._monitor = roster, cipher, monitor
        self._stream, self._people = stream, people
        self._queue = asyncio.Queue[Record](MAX_QUEUED_BATCH_COUNT)
        self._records: list[Record] = []
        self._deadline = 0.0
        self.followed_streams: list[Stream] = []

    async def start_following(self, wake_up: Callable[[], None]) -> None:
        """Start again, in both directions, if the stream lacks something that this door has seen in it."""
        cursor = self._read_cursor()
        is_intact = cursor.stream_name == self._stream.name
        for position in (cursor.received, cursor.sent):
            if is_intact and position.revision:
                record = await self._stream.read_next_record(position.revision)
                is_intact = record is not None and self._get_position(record) == position
        if not is_intact:
            with self._roster.database.begin_transaction():
                members = read_identity(self._roster).open_membership().members.values()
                self._roster.site.queue_whole_log({each.name for each in members if each.is_evicted})
                self._write_cursor(cursor := _Cursor(self._stream.name))

        async def queue_record(record: Record) -> None:
            await self._queue.put(record)
            wake_up()

        await self._stream.follow_records(queue_record, cursor.received.revision + 1)
        self.followed_streams = [self._stream]

    async def send_entries(self, door_id: bytes, is_key_current: Callable[[], bool]) -> bool:
        """Return whether there were any. They wait for the outbox, so that their people have log keys."""
        roster = self._roster
        with roster.database.begin_transaction(write=False):
            entries = roster.log.read_queued_entries(MAX_BATCH_ENTRY_COUNT)
            if not entries or roster.site.count_queued_records() or not is_key_current():
                return False
            door_name, cursor = roster.values.read_door_name(), self._read_cursor()
            shared = [
                self._share_entry(replace(entry, door=entry.door or door_name)) for entry in entries.values()
            ]
        serial, revision = self._monitor.generate_serial(), self._people.delivered_revision
        batch = _Batch(door_id, serial, cursor.sent_serial, revision, shared)
        value = self._cipher.encrypt_value(msgspec.msgpack.encode(batch), "log")
        record = await self._stream.append_value("entries", value)
        with roster.database.begin_transaction():
            roster.site.unqueue_entries(entries)
            self._write_cursor(replace(cursor, sent=self._get_position(record), sent_serial=serial))
        return True

    async def merge_entries(self, door_id: bytes) -> bool:
        """Return whether there were any. Call it only when every document that has come is applied."""
        if not self._records:
            self._records = [self._queue.get_nowait() for _ in range(self._queue.qsize())]
            self._deadline = monotonic() + PEOPLE_TIMEOUT_SECONDS
        if not self._records:
            return False
        batches = list(map(self._decrypt_batch, self._records))
        people_revision = max((each.people_revision for each in batches if each), default=0)
        if self._people.delivered_revision < people_revision and monotonic() < self._deadline:
            return False
        if not all(each and each.door_id == door_id for each in batches):  # an echo is not worth a write
            self._store_batches(batches, door_id)
        self._records = []
        return True

    def _store_batches(self, batches: list[_Batch | None], own_id: bytes) -> None:
        roster, rejections = self._roster, []
        with roster.database.begin_transaction():
            cursor = self._read_cursor()
            serials, find_key = dict(cursor.serials), cache(roster.site.find_log_key)
            for batch in batches:
                last_serial = serials.get(batch.door_id.hex(), (0, 0)) if batch else (0, 0)
                if not batch or batch.serial <= last_serial:
                    rejections.append(Rejection.REPLAYED if batch else Rejection.ALTERED)
                elif batch.door_id != own_id:
                    if batch.previous_serial > last_serial:
                        self._record_gap(batch.door_id)
                    serials[batch.door_id.hex()] = batch.serial
                    self._store_entries([_open_entry(each, find_key(each.key_id)) for each in batch.entries])
            self._write_cursor(
                replace(cursor, received=self._get_position(self._records[-1]), serials=serials)
            )
        for rejection in rejections:
            self._monitor.count_rejection(rejection)

    def _record_gap(self, door_id: bytes) -> None:
        member = read_identity(self._roster).open_membership().members.get(door_id)
        detail = f"the server lacks earlier entries of {member.name if member else 'a door'}, which has them"
        self._roster.log.add_entries([LogEntry(get_utc_time(), "gap", None, detail)], coalesce=True)

    def _store_entries(self, entries: list[LogEntry]) -> None:
        roster = self._roster
        new_entries = roster.log.merge_entries(each for each in entries if each.door)
        last_uses = {each.person_id: each.time for each in new_entries if each.event in GRANT_EVENTS}
        for person_id, time in last_uses.items():
            if person_id and (person := roster.find_by_id(person_id)):
                record_use(roster, person, time, is_at_this_door=False)

    def _share_entry(self, entry: LogEntry) -> _SharedEntry:
        if not (key := entry.person_id and self._roster.site.read_log_key(entry.person_id)):
            return _SharedEntry(anonymise_entry(entry))
        encrypted = SiteCipher(key).encrypt_value(msgspec.msgpack.encode(entry), "entry")
        return _SharedEntry(anonymise_entry(entry), compute_key_id(key), encrypted)

    def _decrypt_batch(self, record: Record) -> _Batch | None:
        content = self._cipher.decrypt_value(record.value, "log")
        return None if content is None else _decode_content(content, _Batch)

    def _get_position(self, record: Record) -> _Position:
        return _Position(record.revision, self._cipher.compute_digest(record.value))

    def _read_cursor(self) -> _Cursor:
        return msgspec.convert(self._roster.values.read_value(_CURSOR_KEY) or {}, _Cursor)

    def _write_cursor(self, cursor: _Cursor) -> None:
        self._roster.values.write_value(_CURSOR_KEY, msgspec.to_builtins(cursor))


def _open_entry(shared: _SharedEntry, key: bytes | None) -> LogEntry:
    """There is no key once the person is erased."""
    content = key and SiteCipher(key).decrypt_value(shared.encrypted, "entry")
    return _decode_content(content, LogEntry) if content else shared.anonymous


def _decode_content[Value](content: bytes, value_type: type[Value]) -> Value:
    try:
        return msgspec.msgpack.decode(content, type=value_type)
    except msgspec.DecodeError as error:
        raise LaterReleaseError(LATER_RELEASE_FAULT) from error
