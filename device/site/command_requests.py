"""What the `device site` commands read from and write to the server, each over a connection of its own."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from nats.js.errors import NotFoundError

from device.domain.errors import SiteError
from device.domain.hours import HoursState
from device.site.bucket_view import decrypt_record
from device.site.cipher import SiteCipher
from device.site.documents import SettingsDocument
from device.site.jetstream import CONNECTION_ERRORS, Record
from device.site.membership import (
    Authority,
    Member,
    Membership,
    has_valid_signature,
    merge_memberships,
    open_membership,
    sign_membership,
)
from device.site.server.connection import open_client
from device.site.server.login import Login
from device.site.streams import MEMBERSHIP_KEY, delete_site_streams, get_membership_bucket, get_site_streams
from device.storage.schema import SETTINGS_ID

_MAX_ATTEMPT_COUNT = 5  # of a compare-and-set

type MemberChanges = Callable[[Membership], Mapping[bytes, Member]]


def run_requests[Result](coroutine: Coroutine[Any, Any, Result]) -> Result:
    try:
        return asyncio.run(coroutine)
    except CONNECTION_ERRORS as error:
        raise SiteError(f"the site's server is not available ({error}); run the command again") from error


async def write_members(
    servers: Sequence[str],
    login: Login,
    authority: Authority,
    known_record: bytes,
    list_changes: MemberChanges,
) -> bytes:
    """Return the server's new record, which has the changes, and all that it or `known_record` had."""
    async with open_client(servers, login) as client:
        bucket = get_membership_bucket(client, authority.verifying_key)
        await bucket.ensure_exists(len(servers))
        for _ in range(_MAX_ATTEMPT_COUNT):
            stored = await bucket.read_value(MEMBERSHIP_KEY)
            known = _open_memberships(stored, known_record, authority)
            memberships = list(known.values())
            membership = merge_memberships(memberships, list_changes(merge_memberships(memberships, {})))
            if stored and membership == known.get(stored.value):
                return stored.value
            record = sign_membership(membership, authority)
            if await bucket.write_value(MEMBERSHIP_KEY, record, stored.revision if stored else 0):
                for old_key in {each.site_key for each in memberships} - {membership.site_key}:
                    await delete_site_streams(client, old_key)
                return record
    raise SiteError("another door is changing the site's doors too; try again")


async def fetch_hours(
    servers: Sequence[str], login: Login, authority: Authority, known_record: bytes
) -> HoursState:
    async with open_client(servers, login) as client:
        with suppress(NotFoundError):  # no door has filled the server yet
            stored = await get_membership_bucket(client, authority.verifying_key).read_value(MEMBERSHIP_KEY)
            known = _open_memberships(stored, known_record, authority)
            cipher = SiteCipher(merge_memberships([*known.values()], {}).site_key)
            record = await get_site_streams(client, cipher).people.read_value(cipher.derive_name(SETTINGS_ID))
            if record and (content := decrypt_record(cipher, record)[1]):
                return _decode_hours(content)
    return HoursState()


def _decode_hours(content: bytes) -> HoursState:
    try:
        return msgspec.msgpack.decode(content, type=SettingsDocument).hours
    except msgspec.DecodeError as error:
        raise SiteError("the site's hours are of a later release: upgrade this door") from error


def _open_memberships(
    stored: Record | None, known_record: bytes, authority: Authority
) -> dict[bytes, Membership]:
    """Return each valid one by its record, the server's first."""
    is_valid = stored and has_valid_signature(stored.value, authority.verifying_key)
    records = [stored.value, known_record] if stored and is_valid else [known_record]
    return {each: opened for each in records if (opened := open_membership(each, authority.private_key))}
