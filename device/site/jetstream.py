"""The few operations of JetStream that a site uses: streams that are followed, and key-value buckets."""

import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.js.api import ConsumerConfig, DeliverPolicy, Header, StreamConfig
from nats.js.errors import APIError, NotFoundError

from device.site.server.errors import ServerUnavailableError

REQUEST_TIMEOUT_SECONDS = 3.0
CONNECTION_ERRORS = (ServerUnavailableError, NatsError, ConnectionError, TimeoutError)

_MAX_REPLICA_COUNT = 3
_CONSUMER_TIMEOUTS_SECONDS = (0.3, 0.3, 0.5, 0.5, 1.0, REQUEST_TIMEOUT_SECONDS)
_WRONG_LAST_SEQUENCE_CODES = (10071, 10164)


class Record(NamedTuple):
    key: str
    revision: int  # the sequence number in its stream
    value: bytes


class Stream:
    def __init__(self, client: Client, name: str, subject_prefix: str, **settings: Any) -> None:
        self.name, self._prefix, self._settings = name, subject_prefix, settings
        self._client, self._jetstream = client, client.jetstream(timeout=REQUEST_TIMEOUT_SECONDS)
        self.is_caught_up = False  # with what the stream held when `follow_records` was called
        self.delivered_revision = 0
        self._creation_time: object = None
        self._is_delivering = False
        self._last_check = (0, 0)

    async def ensure_exists(self, server_count: int) -> None:
        with suppress(NotFoundError):
            await self._jetstream.stream_info(self.name)
            return
        config = StreamConfig(name=self.name, subjects=[f"{self._prefix}>"], **self._settings)
        # A cluster that has lost a node cannot place three replicas, and one server may have two addresses.
        for replica_count in range(min(server_count, _MAX_REPLICA_COUNT), 0, -1):
            try:
                await self._jetstream.add_stream(config.evolve(num_replicas=replica_count))
            except APIError:
                if replica_count == 1:
                    raise
            else:
                return

    async def limit_age(self, max_seconds: float) -> None:
        """Of several doors' limits, the shortest applies."""
        config = (await self._jetstream.stream_info(self.name)).config
        if not config.max_age or config.max_age > max_seconds:
            await self._jetstream.update_stream(config.evolve(max_age=max_seconds))

    async def delete_stream(self) -> None:
        with suppress(NotFoundError):
            await self._jetstream.delete_stream(self.name)

    async def follow_records(
        self, handle_record: Callable[[Record], Awaitable[None]], start: int = 1
    ) -> None:
        """Call `handle_record` on each record from the revision `start`, now and later."""

        async def deliver_message(message: Msg) -> None:
            # The client replaces a lost consumer that had delivered nothing with one that ignores `start`.
            if (revision := message.metadata.sequence.stream) < start:
                return
            self._is_delivering = True
            await handle_record(Record(message.subject.removeprefix(self._prefix), revision, message.data))
            self.delivered_revision, self._is_delivering = revision, False
            # Not `num_pending`, which a server miscounts once it has been killed after a deletion.
            self.is_caught_up |= self.delivered_revision >= info.state.last_seq

        info = await self._jetstream.stream_info(self.name)
        self._creation_time, self.delivered_revision = info.created, start - 1
        self.is_caught_up = not info.state.messages or info.state.last_seq < start
        # A cluster may assign the consumer to a node that it has lost, and then does not respond.
        for timeout_seconds in _CONSUMER_TIMEOUTS_SECONDS:
            config = ConsumerConfig(deliver_policy=DeliverPolicy.BY_START_SEQUENCE, opt_start_seq=start)
            with suppress(TimeoutError):
                await self._client.jetstream(timeout=timeout_seconds).subscribe(
                    f"{self._prefix}>",
                    cb=deliver_message,
                    stream=self.name,
                    config=config,
                    ordered_consumer=True,
                )
                return
        raise ServerUnavailableError(f"the server does not start to deliver the stream {self.name}")

    async def check_delivery(self) -> None:
        """Raise if the stream was replaced, or if nothing has come that was due at the previous call.

        The client would take over ten seconds to notice that its consumer was on a node that is lost.
        """
        info = await self._jetstream.stream_info(self.name)
        due_revision, previous_revision = self._last_check
        is_stalled = previous_revision == self.delivered_revision < due_revision and not self._is_delivering
        if is_stalled and not await self.read_next_record(self.delivered_revision + 1):
            is_stalled, self.is_caught_up = False, True  # the last records have been deleted
        if is_stalled or info.created != self._creation_time:
            raise ServerUnavailableError(f"the server has stopped delivering the stream {self.name}")
        self._last_check = (info.state.last_seq, self.delivered_revision)

    async def append_value(self, key: str, value: bytes) -> Record:
        return Record(key, (await self._jetstream.publish(self._prefix + key, value)).seq, value)

    async def read_next_record(self, revision: int, pattern: str = ">") -> Record | None:
        """Return the first record from `revision` whose key matches `pattern`."""
        return await self._read_record(seq=revision, subject=self._prefix + pattern, next=True)

    async def _read_record(self, *, is_direct: bool = False, **selection: Any) -> Record | None:
        try:
            message = await self._jetstream.get_msg(self.name, direct=is_direct, **selection)
        except NotFoundError as error:
            if "stream not found" in (error.description or ""):
                raise
            return None
        key = (message.subject or "").removeprefix(self._prefix)
        return Record(key, message.seq or 0, message.data or b"")


class Bucket(Stream):
    """A key-value bucket that allows deletion, which the client's own class would deny.

    It keeps old revisions for `erase_values`. The server would drop one without overwriting it.
    """

    def __init__(self, client: Client, name: str) -> None:
        super().__init__(client, f"KV_{name}", f"$KV.{name}.", max_msgs_per_subject=64, allow_direct=True)

    async def read_value(self, key: str, *, is_direct: bool = False) -> Record | None:
        """A direct read is faster, but may be served by a replica that lags."""
        return await self._read_record(subject=self._prefix + key, is_direct=is_direct)

    async def write_value(self, key: str, value: bytes, base: int) -> Record | None:
        """Compare and set: return None unless the key's revision is `base`, which is 0 for a new key."""
        headers = {Header.EXPECTED_LAST_SUBJECT_SEQUENCE.value: str(base)}
        try:
            acknowledgement = await self._jetstream.publish(self._prefix + key, value, headers=headers)
        except APIError as error:
            if error.err_code in _WRONG_LAST_SEQUENCE_CODES:
                return None
            raise
        return Record(key, acknowledgement.seq, value)

    async def erase_values(self, pattern: str, before_revision: float = math.inf) -> None:
        """Have the server overwrite the values with random bytes."""
        revision = 0
        while record := await self.read_next_record(revision + 1, pattern):
            if (revision := record.revision) >= before_revision:
                return
            try:
                await self._jetstream.delete_msg(self.name, revision)
            except APIError:  # another door may have been first
                if await self._read_record(seq=revision):
                    raise
