"""What this door knows of the others, from their heartbeats. It outlasts each connection."""

import hashlib
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from itertools import count
from operator import itemgetter

import msgspec
from msgspec import Struct

from device.domain.site import DoorLag, SiteReport
from device.site.identity import SiteIdentity, read_identity
from device.site.membership import derive_public_key
from device.storage.roster import Roster

HEARTBEAT_SECONDS = 5.0
CONTACT_TIMEOUT_SECONDS = 6 * HEARTBEAT_SECONDS
SETTLING_SECONDS = 600.0  # of unbroken contact with a door, by when its log is taken to have arrived

_STATE_KEY = "site_contacts"

type Serial = tuple[int, int]  # grows with each start of the service, and with each message since


class Rejection(StrEnum):
    ALTERED = "altered, or not under the site's key"
    REPLAYED = "replayed"


class Progress(Struct, frozen=True):
    membership_digest: bytes
    fingerprint: str  # of the documents that it has seen
    revision: int
    pending_count: int  # of the documents that it has yet to apply
    queued_count: int  # in its outbox

    @property
    def is_idle(self) -> bool:
        return not (self.pending_count or self.queued_count)

    def has_applied(self, other: "Progress") -> bool:
        """Sequence numbers would not do: the server could skip a revocation, and deliver what follows."""
        is_same = (self.membership_digest, self.fingerprint) == (other.membership_digest, other.fingerprint)
        return is_same and not self.pending_count


class Heartbeat(Struct, frozen=True):
    door_id: bytes
    serial: Serial
    progress: Progress


@dataclass
class Contact:
    """Times are monotonic."""

    heard_at: float
    serial: Serial = (0, 0)
    is_heard: bool = False  # if not, `heard_at` is when the door became known
    progress: Progress | None = None
    unbroken_since: float = 0.0
    confirmed_at: float = 0.0
    changed_at: float = 0.0  # of `progress`

    def is_in_contact(self, now: float) -> bool:
        return self.progress is not None and now - self.heard_at < CONTACT_TIMEOUT_SECONDS


class _StoredState(Struct, frozen=True):
    start_serial: int = 0
    contacts: dict[str, tuple[float, Serial, bool]] = {}  # by door id: the Unix time, serial and `is_heard`


class SiteMonitor:
    """Other threads may call `build_report` and `is_site_settled`."""

    def __init__(self, cut_off_seconds: float) -> None:
        self.cut_off_seconds = cut_off_seconds
        self.disconnection: tuple[float, str] | None = (time.monotonic(), "not connected yet")
        # Called for each report, as an acknowledged write must show before it leaves the outbox.
        self.get_progress: Callable[[], Progress | None] = lambda: None
        self._contacts: dict[bytes, Contact] = {}
        self._rejections = Counter[Rejection]()
        self._start_serial, self._counter = 0, count(1)
        self._own_progress: Progress | None = None
        self._changed_at = 0.0
        self._lock = threading.Lock()

    def load_state(self, roster: Roster) -> None:
        """Call this before any message is sent. Only the first call that succeeds has an effect."""
        if self._start_serial:
            return
        stored = msgspec.convert(roster.values.read_value(_STATE_KEY) or {}, _StoredState)
        offset, now = time.monotonic() - time.time(), time.monotonic()
        with self._lock:
            # The date keeps the serial growing if the card is rolled back to an earlier image.
            self._start_serial = max(stored.start_serial + 1, int(time.time()))
            self._contacts = {
                bytes.fromhex(key): Contact(min(unix_time + offset, now), serial, is_heard, confirmed_at=now)
                for key, (unix_time, serial, is_heard) in stored.contacts.items()
            }
        self.store_state(roster)

    def store_state(self, roster: Roster) -> None:
        offset = time.time() - time.monotonic()
        contacts = {
            key.hex(): (each.heard_at + offset, each.serial, each.is_heard)
            for key, each in self._get_contacts().items()
        }
        with roster.database.begin_transaction(is_revocation=True):
            if self._start_serial and roster.site.is_member():
                state = _StoredState(self._start_serial, contacts)
                roster.values.write_value(_STATE_KEY, msgspec.to_builtins(state))

    def set_doors(self, other_ids: set[bytes]) -> None:
        now = time.monotonic()
        with self._lock:
            self._contacts = {
                key: self._contacts.get(key) or Contact(now, confirmed_at=now) for key in other_ids
            }

    def generate_serial(self) -> Serial:
        return self._start_serial, next(self._counter)

    def count_rejection(self, rejection: Rejection) -> None:
        self._rejections[rejection] += 1

    def drain_rejections(self) -> Counter[Rejection]:
        rejections, self._rejections = self._rejections, Counter()
        return rejections

    def receive_heartbeat(self, heartbeat: Heartbeat) -> bool:
        """Return whether its door has been out of contact, and so needs this door's heartbeat."""
        now = time.monotonic()
        if not (contact := self._get_contacts().get(heartbeat.door_id)):
            return False
        if heartbeat.serial <= contact.serial:
            self.count_rejection(Rejection.REPLAYED)
            return False
        is_restarted = heartbeat.serial[0] != contact.serial[0]
        if is_new := not contact.is_in_contact(now):
            contact.unbroken_since = now
        contact.heard_at, contact.serial, contact.is_heard = now, heartbeat.serial, True
        if contact.progress != heartbeat.progress:
            contact.progress, contact.changed_at = heartbeat.progress, now
        return is_new or is_restarted

    def update_confirmations(self, own: Progress) -> None:
        now = time.monotonic()
        if own != self._own_progress:
            self._own_progress, self._changed_at = own, now
        for contact in self._get_contacts().values():
            if not own.queued_count and contact.progress and contact.progress.has_applied(own):
                contact.confirmed_at = now

    def is_site_quiet(self, *, ignores_silent_doors: bool) -> bool:
        """Return whether every door has applied what this one has, and has nothing to send."""
        own, now = self.get_progress(), time.monotonic()
        return bool(own and own.is_idle) and all(
            own and each.progress and each.progress.has_applied(own) and each.progress.is_idle
            for each in self._get_contacts().values()
            if not ignores_silent_doors or each.is_in_contact(now)
        )

    def measure_divergence(self) -> float:
        """Return for how many seconds a door in contact has differed, with neither door changing."""
        now = time.monotonic()
        durations = (
            now - max(each.changed_at, each.confirmed_at, self._changed_at)
            for each in self._get_contacts().values()
            if each.progress and each.progress.is_idle
            if now - each.heard_at < 2 * HEARTBEAT_SECONDS
        )
        return max(durations, default=0.0)

    def is_site_settled(self) -> bool:
        """Return whether this door knows of every use at the others."""
        now = time.monotonic()
        return not self.disconnection and all(
            each.is_in_contact(now) and now - each.unbroken_since >= SETTLING_SECONDS
            for each in self._get_contacts().values()
        )

    def build_report(self, roster: Roster) -> SiteReport:
        own = self.get_progress()
        with roster.database.begin_transaction(write=False):
            identity, queued_count = read_identity(roster), roster.site.count_queued_records()
            is_in_lockdown = roster.site.is_in_lockdown()
        # A change must not be missed on its way from the outbox to the fingerprint, or back.
        is_sent = bool(own and own.is_idle and own == self.get_progress() and not queued_count)
        is_sent &= bool(own and own.membership_digest == compute_membership_digest(identity))
        names = identity.open_membership().door_names
        own_name = names.pop(derive_public_key(identity.private_key))
        doors = [
            self._measure_lag(name, self._get_contacts().get(door_id), own, is_sent, queued_count)
            for door_id, name in sorted(names.items(), key=itemgetter(1))
        ]
        fault = self.disconnection[1] if self.disconnection else None
        pending_count = own.pending_count if own else 0
        return SiteReport(own_name, fault, queued_count, pending_count, is_in_lockdown, doors)

    def _measure_lag(
        self, name: str, contact: Contact | None, own: Progress | None, is_sent: bool, queued_count: int
    ) -> DoorLag:
        now, is_confirmed, behind_count = time.monotonic(), False, None
        contact = contact or Contact(now, confirmed_at=now)
        if own and (other := contact.progress):
            is_confirmed = is_sent and other.has_applied(own)
            behind_count = max(own.revision - other.revision, 0) + other.pending_count + queued_count
        lag_seconds, silent_seconds = (
            0.0 if is_confirmed else now - contact.confirmed_at,
            now - contact.heard_at,
        )
        return DoorLag(
            name,
            is_confirmed,
            0 if is_confirmed else behind_count,
            lag_seconds,
            silent_seconds if contact.is_heard else None,
            contact.is_in_contact(now),
            is_cut_off=max(lag_seconds, silent_seconds - HEARTBEAT_SECONDS) > self.cut_off_seconds,
        )

    def _get_contacts(self) -> dict[bytes, Contact]:
        with self._lock:
            return self._contacts


def compute_membership_digest(identity: SiteIdentity) -> bytes:
    return hashlib.sha256(identity.membership_record).digest()[:16]
