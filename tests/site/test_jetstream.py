import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

from device.site.jetstream import Stream


def deliver_revisions(revisions, start=1):
    """Return the revisions that were handled, and `is_caught_up` after each delivery."""
    jetstream, handle_record, states = AsyncMock(), AsyncMock(), []
    jetstream.stream_info.return_value = SimpleNamespace(
        created=1, state=SimpleNamespace(messages=2, last_seq=7)
    )
    stream = Stream(Mock(jetstream=lambda timeout: jetstream), "name", "prefix.")

    async def follow_stream():
        await stream.follow_records(handle_record, start)
        for miscount, revision in enumerate(revisions):
            metadata = SimpleNamespace(sequence=SimpleNamespace(stream=revision), num_pending=miscount)
            await jetstream.subscribe.call_args.kwargs["cb"](Mock(subject="prefix.key", metadata=metadata))
            states.append(stream.is_caught_up)

    asyncio.run(follow_stream())
    return [call.args[0].revision for call in handle_record.call_args_list], states


def test_follower_catches_up_although_the_server_miscounts_pending_messages():
    assert deliver_revisions([3, 7]) == ([3, 7], [False, True])


def test_consumer_that_restarts_from_the_first_revision_repeats_no_record():
    assert deliver_revisions([3, 6, 7], start=7) == ([7], [False, False, True])
