"""The names of a site's buckets and streams. All but the membership's change with the site key."""

from typing import NamedTuple

from nats.aio.client import Client

from device.site.cipher import SiteCipher
from device.site.jetstream import Bucket, Stream
from device.site.membership import derive_site_id

MEMBERSHIP_KEY = "membership"
MAX_LOG_BYTES = 256 * 2**20  # about a million entries; the server then drops the oldest


class SiteStreams(NamedTuple):
    people: Bucket
    samples: Bucket
    log: Stream


def get_membership_bucket(client: Client, verifying_key: bytes) -> Bucket:
    return Bucket(client, f"earis_{derive_site_id(verifying_key)}_doors")


def get_site_streams(client: Client, cipher: SiteCipher) -> SiteStreams:
    name = get_name_prefix(cipher)
    log = Stream(client, f"{name}_log", f"{name}.log.", max_bytes=MAX_LOG_BYTES)
    return SiteStreams(Bucket(client, f"{name}_people"), Bucket(client, f"{name}_samples"), log)


def get_name_prefix(cipher: SiteCipher) -> str:
    return f"earis_{cipher.derive_name('/streams')[:16]}"


async def delete_site_streams(client: Client, site_key: bytes) -> None:
    """Delete what is stored under a key that has been replaced. The doors store it again under the new."""
    for stream in get_site_streams(client, SiteCipher(site_key)):
        await stream.delete_stream()
