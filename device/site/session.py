"""Replication over one connection, under one site key."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import NamedTuple

import msgspec
from nats.aio.client import Client
from nats.aio.msg import Msg

from device.domain.errors import ModelError, RosterError
from device.operations.duplicates import mark_removed_namesakes, mark_shared_cards
from device.operations.retention import DAY_SECONDS
from device.site.bucket_view import BucketView
from device.site.cipher import SiteCipher
from device.site.identity import read_identity
from device.site.jetstream import Record, Stream
from device.site.log_exchange import LATER_RELEASE_FAULT, LaterReleaseError, LogExchange
from device.site.membership import derive_public_key
from device.site.membership_follower import MembershipFollower
from device.site.monitor import (
    HEARTBEAT_SECONDS,
    Heartbeat,
    Progress,
    Rejection,
    SiteMonitor,
)
from device.site.receiver import DocumentReceiver
from device.site.samples import SampleBucket
from device.site.sender import DocumentSender
from device.site.streams import delete_site_streams, get_name_prefix, get_site_streams
from device.storage.database import BATCH_PAUSE_SECONDS, BATCH_SECONDS
from device.storage.roster import Roster
from device.storage.site import ADDITION_PRIORITY, CHANGE_PRIORITY, REFILL_PRIORITY

CHECK_INTERVAL_SECONDS = 1.0
STEP_RETRY_SECONDS = 2.0
MAX_DIVERGENCE_SECONDS = 15.0  # then the bucket is read again, as the server may have lost a record


class SessionSettings(NamedTuple):
    server_count: int
    log_retention_days: int | None


class Session:
    def __init__(
        self,
        roster: Roster,
        client: Client,
        settings: SessionSettings,
        monitor: SiteMonitor,
        on_change: Callable[[], None],
    ) -> None:
        """`on_change` is called when documents have been applied, before the other doors are told."""
        self.wake_event = asyncio.Event()
        self._roster, self._client, self._settings = roster, client, settings
        self._monitor, self._on_change = monitor, on_change
        self._connection_count = roster.database.connection_count
        identity = read_identity(roster)
        self._site_key, self._door_id = (
            identity.open_membership().site_key,
            derive_public_key(identity.private_key),
        )
        self._cipher = cipher = SiteCipher(self._site_key)
        self._streams = streams = get_site_streams(client, cipher)
        self._members = MembershipFollower(roster, client, identity, monitor)
        self._view, samples = BucketView(cipher, monitor), SampleBucket(streams.samples, cipher, monitor)
        self._receiver = DocumentReceiver(roster, cipher, self._view, samples)
        self._sender = DocumentSender(roster, cipher, streams.people, self._view, samples, self._receiver)
        self._log = LogExchange(roster, cipher, streams.log, streams.people, monitor)
        self._heartbeat_subject = f"{get_name_prefix(cipher)}.heartbeat"
        self._queued_count, self._is_refill_queued = 1, False
        self._is_join_checked, self._checked_fingerprint = False, 0
        self._sent_progress: Progress | None = None
        self._heartbeat_due_at = self._check_due_at = 0.0
        self._failures: dict[str, tuple[float, str]] = {}  # by step: the time of the retry, and the cause

    def get_fault(self) -> str | None:
        faults = [self._members.fault, *(cause for _, cause in self._failures.values())]
        if self._receiver.unreadable_keys:
            faults.append(LATER_RELEASE_FAULT)
        return next(filter(None, faults), None)

    async def replicate_roster(self) -> None:
        """Return once the site key or the roster's file is replaced, or the bucket must be read again."""
        await self._members.start_following(self._settings.server_count, self.wake_event.set)
        if self._is_key_current():
            await self._read_bucket()
            await self._exchange_changes()
        if self._members.read_site_key() != self._site_key:
            await delete_site_streams(self._client, self._site_key)  # this door may have created them again

    async def _read_bucket(self) -> None:
        async def receive_record(record: Record) -> None:
            self._receiver.receive_record(record)
            self.wake_event.set()

        await asyncio.gather(*(each.ensure_exists(self._settings.server_count) for each in self._streams))
        await self._streams.people.follow_records(receive_record)
        while not self._streams.people.is_caught_up:
            await self._check_streams(self._streams.people)
            await asyncio.sleep(0.02)
        await self._client.subscribe(self._heartbeat_subject, cb=self._receive_heartbeat)
        self._monitor.get_progress, self._monitor.disconnection = self._get_progress, None

    async def _exchange_changes(self) -> None:
        started_at = paused_at = monotonic()
        while self._is_key_current():
            self.wake_event.clear()
            await self._members.update_membership()
            is_busy = await self._exchange_revocations() or await self._exchange_additions()
            await self._send_heartbeat()
            await self._check_streams(self._members.bucket, self._streams.people, *self._log.followed_streams)
            if is_busy and monotonic() - paused_at < BATCH_SECONDS:
                await asyncio.sleep(0)  # receives what has come meanwhile
                continue
            if is_busy:
                await asyncio.sleep(BATCH_PAUSE_SECONDS)  # lets a command take the roster's write lock
            elif min(self._monitor.measure_divergence(), monotonic() - started_at) > MAX_DIVERGENCE_SECONDS:
                return
            else:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.wake_event.wait(), CHECK_INTERVAL_SECONDS)
            paused_at = monotonic()

    async def _exchange_revocations(self) -> bool:
        """Any change to what the site holds may be one. Return whether there was work."""
        if has_applied := await self._run_step("changes", self._receiver.apply_changes):
            self._on_change()
        return await self._run_step("outbox", partial(self._send_documents, CHANGE_PRIORITY)) or has_applied

    async def _exchange_additions(self) -> bool:
        """Return whether there was work."""
        if not self._is_refill_queued:  # new people are compared with those whom it queues
            return await self._run_step("refill", self._queue_refill)
        has_added = await self._run_step("additions", self._receiver.apply_additions)
        if self._receiver.is_idle:
            await self._run_step("duplicates", self._mark_duplicates)
        max_priority = REFILL_PRIORITY if self._is_join_checked and not has_added else ADDITION_PRIORITY
        has_sent = await self._run_step("bulk outbox", partial(self._send_documents, max_priority))
        return has_added or has_sent or await self._run_step("log", self._exchange_log)

    async def _run_step(self, name: str, step: Callable[[], Awaitable[bool]]) -> bool:
        """A step that fails, as on a full disk, holds up no other."""
        if name in self._failures and monotonic() < self._failures[name][0]:
            return False
        try:
            has_worked = await step()
        except (RosterError, ModelError, LaterReleaseError) as error:
            self._failures[name] = (monotonic() + STEP_RETRY_SECONDS, str(error))
            return False
        self._failures.pop(name, None)
        return has_worked

    async def _send_documents(self, max_priority: int) -> bool:
        return await self._sender.send_documents(max_priority, self._is_key_current)

    async def _queue_refill(self) -> bool:
        self._receiver.queue_refill()
        self._is_refill_queued = True
        return True

    async def _mark_duplicates(self) -> bool:
        roster, is_site_quiet = self._roster, self._monitor.is_site_quiet
        if not self._is_join_checked:
            mark_removed_namesakes(roster, roster.site.read_joined_ids())
            self._is_join_checked = True
        # While two people exchange cards, one document arrives before the other.
        if self._checked_fingerprint != self._view.fingerprint and is_site_quiet(ignores_silent_doors=True):
            mark_shared_cards(roster)
            self._checked_fingerprint = self._view.fingerprint
        if is_site_quiet(ignores_silent_doors=False):
            roster.site.clear_unchecked_ids()
        return False

    async def _exchange_log(self) -> bool:
        if not self._log.followed_streams:
            await self._log.start_following(self.wake_event.set)
            if days := self._settings.log_retention_days:
                await self._streams.log.limit_age(days * DAY_SECONDS)
        if not self._receiver.is_idle:  # the entries' people, and their log keys, come first
            return False
        has_merged = await self._log.merge_entries(self._door_id)
        has_sent = await self._log.send_entries(self._door_id, self._is_key_current)
        return has_merged or has_sent

    def _is_key_current(self) -> bool:
        """Called in the transaction that reads the outbox, so that no later change uses an evicted key."""
        is_same_key = self._members.read_site_key() == self._site_key
        return is_same_key and self._roster.database.connection_count == self._connection_count

    async def _check_streams(self, *streams: Stream) -> None:
        if monotonic() >= self._check_due_at:
            await asyncio.gather(*(stream.check_delivery() for stream in streams))
            self._check_due_at = monotonic() + CHECK_INTERVAL_SECONDS

    def _get_progress(self) -> Progress:
        fingerprint, revision = f"{self._view.fingerprint:x}", self._streams.people.delivered_revision
        return Progress(
            self._members.digest, fingerprint, revision, self._receiver.pending_count, self._queued_count
        )

    async def _send_heartbeat(self) -> None:
        self._queued_count = self._roster.site.count_queued_records() or int(not self._is_refill_queued)
        self._monitor.update_confirmations(progress := self._get_progress())
        if progress != self._sent_progress or monotonic() >= self._heartbeat_due_at:
            self._sent_progress, self._heartbeat_due_at = progress, monotonic() + HEARTBEAT_SECONDS
            content = msgspec.msgpack.encode(
                Heartbeat(self._door_id, self._monitor.generate_serial(), progress)
            )
            await self._client.publish(
                self._heartbeat_subject, self._cipher.encrypt_value(content, "heartbeat")
            )

    async def _receive_heartbeat(self, message: Msg) -> None:
        if (content := self._cipher.decrypt_value(message.data, "heartbeat")) is None:
            self._monitor.count_rejection(Rejection.ALTERED)
        elif self._monitor.receive_heartbeat(msgspec.msgpack.decode(content, type=Heartbeat)):
            self._heartbeat_due_at = 0.0
            self.wake_event.set()
