"""Doors that replicate step by step through a server in memory, so that a test chooses each interleaving."""

import asyncio
import math
from fnmatch import fnmatchcase

import msgspec

from device.domain.register import Register
from device.site.bucket_view import BucketView
from device.site.cipher import SiteCipher
from device.site.identity import SiteIdentity
from device.site.jetstream import Record
from device.site.log_exchange import LogExchange
from device.site.membership import (
    Authority,
    Member,
    Membership,
    derive_public_key,
    generate_key,
    sign_membership,
)
from device.site.monitor import SiteMonitor
from device.site.receiver import DocumentReceiver
from device.site.samples import SampleBucket
from device.site.sender import DocumentSender
from device.site.server.login import Login
from device.storage.roster import Roster
from device.storage.site import REFILL_PRIORITY


class FakeBucket:
    def __init__(self):
        self.records, self.last_revision = [], 0

    async def append_value(self, key, value):
        self.last_revision += 1
        self.records.append(Record(key, self.last_revision, value))
        return self.records[-1]

    async def read_value(self, key, is_direct=False):
        return next((each for each in reversed(self.records) if each.key == key), None)

    async def read_next_record(self, revision):
        return next((each for each in self.records if each.revision >= revision), None)

    async def write_value(self, key, value, base):
        latest = await self.read_value(key)
        return await self.append_value(key, value) if base == (latest.revision if latest else 0) else None

    async def erase_values(self, pattern, before_revision=math.inf):
        self.records = [
            r for r in self.records if not fnmatchcase(r.key, pattern) or r.revision >= before_revision
        ]


class FakeFollower:
    """One door's connection to a stream."""

    name = "stream"

    def __init__(self, bucket):
        self._bucket, self.delivered_revision = bucket, 0
        self.append_value, self.read_next_record = bucket.append_value, bucket.read_next_record

    async def follow_records(self, handle_record, start=1):
        self._handle_record, self.delivered_revision = handle_record, start - 1

    async def deliver_records(self, limit=None):
        records = [each for each in self._bucket.records if each.revision > self.delivered_revision][:limit]
        for record in records:
            await self._handle_record(record)
            self.delivered_revision = record.revision
        return bool(records)


class Replica:
    """The parts of a `Session`, and the `device` command of its door."""

    def __init__(self, site, device, private_key):
        self.device, self.roster, self._site = device, Roster(device.state_directory), site
        self.monitor, self._door_id = SiteMonitor(600), derive_public_key(private_key)

    async def start_session(self):
        site, roster, cipher = self._site, self.roster, self._site.cipher
        self.view, samples = (
            BucketView(cipher, self.monitor),
            SampleBucket(site.samples, cipher, self.monitor),
        )
        self.receiver = DocumentReceiver(roster, cipher, self.view, samples)
        self._sender = DocumentSender(roster, cipher, site.people, self.view, samples, self.receiver)
        self._people, self._entries = FakeFollower(site.people), FakeFollower(site.log)
        self._log = LogExchange(roster, cipher, self._entries, self._people, self.monitor)

        async def receive_record(record):
            self.receiver.receive_record(record)

        await self._people.follow_records(receive_record)
        await self._people.deliver_records()
        self.receiver.queue_refill()
        await self._log.start_following(lambda: None)

    def list_steps(self):
        return [
            self._people.deliver_records,
            self.receiver.apply_changes,
            self.receiver.apply_additions,
            lambda: self._sender.send_documents(REFILL_PRIORITY, lambda: True),
            self._exchange_log,
        ]

    async def _exchange_log(self):
        if not self.receiver.is_idle:
            return False
        has_merged = await self._log.merge_entries(self._door_id)
        has_sent = await self._log.send_entries(self._door_id, lambda: True)
        return has_merged or has_sent or await self._entries.deliver_records(limit=10)


class FakeSite:
    def __init__(self, devices):
        self.run_coroutine = asyncio.Runner().run
        authority, private_keys = Authority(generate_key(), generate_key()), [generate_key() for _ in devices]
        names = [device.directory.name for device in devices]
        members = {
            derive_public_key(key): Member(name, "") for key, name in zip(private_keys, names, strict=True)
        }
        membership = Membership(generate_key(), members)
        self.cipher, record = SiteCipher(membership.site_key), sign_membership(membership, authority)
        self.doors = [Replica(self, *each) for each in zip(devices, private_keys, strict=True)]
        for door, key, name in zip(self.doors, private_keys, names, strict=True):
            identity = SiteIdentity(key, Login(), authority.verifying_key, record, b"")
            door.roster.site.join_site(msgspec.msgpack.encode(identity), name, Register())
        self.wipe_store()

    def wipe_store(self):
        self.people, self.samples, self.log = FakeBucket(), FakeBucket(), FakeBucket()
        for door in self.doors:
            self.run_coroutine(door.start_session())

    def synchronise_doors(self, *doors):
        """Run every step of the doors until none has work."""
        for _ in range(50):
            steps = [step for door in doors or self.doors for step in door.list_steps()]
            if not sum(self.run_coroutine(step()) for step in steps):
                return
        raise AssertionError("the doors keep rewriting the bucket")
