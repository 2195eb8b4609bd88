"""Keeping the door's membership record and the server's in step."""

from collections.abc import Callable

from nats.aio.client import Client

from device.domain.errors import SiteError
from device.site.identity import SiteIdentity, read_identity, store_membership
from device.site.jetstream import Record
from device.site.membership import derive_public_key, has_valid_signature, is_successor
from device.site.monitor import Rejection, SiteMonitor, compute_membership_digest
from device.site.streams import MEMBERSHIP_KEY, get_membership_bucket
from device.storage.roster import Roster

_SPLIT_FAULT = (
    "two doors changed the site's doors while the server had lost its store: "
    "run `device site invite` here, which reconciles them"
)


class MembershipFollower:
    def __init__(self, roster: Roster, client: Client, identity: SiteIdentity, monitor: SiteMonitor) -> None:
        self.bucket = get_membership_bucket(client, identity.verifying_key)
        self.fault: str | None = None
        self._roster, self._monitor = roster, monitor
        self._latest: Record | None = None  # None: the server has none
        self._is_checked = False
        self._adopt_identity(identity)

    def read_site_key(self) -> bytes:
        """A command may have changed the identity. Raise if the door is no longer a member."""
        if (identity := read_identity(self._roster)) != self._identity:
            if identity.private_key != self._identity.private_key:
                raise SiteError("this door has joined a site again")
            self._adopt_identity(identity)
        return self._site_key

    async def start_following(self, server_count: int, wake_up: Callable[[], None]) -> None:
        async def receive_record(record: Record) -> None:
            if record.key == MEMBERSHIP_KEY and record.revision > (
                self._latest.revision if self._latest else 0
            ):
                self._latest, self._is_checked = record, False
                wake_up()

        await self.bucket.ensure_exists(server_count)
        self._latest = await self.bucket.read_value(MEMBERSHIP_KEY)
        await self.bucket.follow_records(receive_record)
        await self.update_membership()

    async def update_membership(self) -> None:
        """Store the server's record if it is newer, and overwrite it if it is older or invalid."""
        if self._is_checked:
            return
        latest, own = self._latest, self._identity.membership_record
        self._is_checked, self.fault = True, None
        if latest and latest.value == own:
            return
        is_valid = latest and has_valid_signature(latest.value, self._identity.verifying_key)
        if latest and is_valid and is_successor(latest.value, own):
            store_membership(self._roster, latest.value)
            self.read_site_key()
        elif latest and is_valid and not is_successor(own, latest.value):
            self.fault = _SPLIT_FAULT
        else:
            if latest:
                self._monitor.count_rejection(Rejection.REPLAYED if is_valid else Rejection.ALTERED)
            await self.bucket.write_value(MEMBERSHIP_KEY, own, latest.revision if latest else 0)

    def _adopt_identity(self, identity: SiteIdentity) -> None:
        membership = identity.open_membership()
        self._identity, self._site_key = identity, membership.site_key
        self.digest = compute_membership_digest(identity)
        self._monitor.set_doors(membership.door_names.keys() - {derive_public_key(identity.private_key)})
