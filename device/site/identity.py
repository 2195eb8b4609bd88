"""What a door keeps about its site, encrypted under the roster's key."""

import os
from collections.abc import Iterable

import msgspec
from cryptography.exceptions import InvalidTag
from msgspec import Struct
from msgspec.structs import replace

from device.domain.errors import SiteError
from device.domain.text import fold_name
from device.formatting import format_names
from device.operations.site import require_site
from device.site.membership import Authority, Membership, is_successor, open_membership
from device.site.server.login import Login, ServerAccess
from device.storage.archive import derive_cipher
from device.storage.roster import Roster

_SALT_BYTES = 16
_NONCE = bytes(12)  # each salt gives a key that is used once


class SiteSecrets(Struct, frozen=True):
    """What it takes to add or evict a door. A stolen door has these only under the passphrase."""

    authority: Authority
    server_access: ServerAccess


class SiteIdentity(Struct, frozen=True):
    """The field names are stored in rosters."""

    private_key: bytes
    login: Login
    verifying_key: bytes
    membership_record: bytes
    encrypted_secrets: bytes

    def open_membership(self) -> Membership:
        if membership := open_membership(self.membership_record, self.private_key):
            return membership
        raise SiteError("this door has been evicted from its site; see `device site leave`")

    def decrypt_secrets(self, passphrase: str) -> SiteSecrets:
        salt, ciphertext = self.encrypted_secrets[:_SALT_BYTES], self.encrypted_secrets[_SALT_BYTES:]
        try:
            plaintext = derive_cipher(passphrase, salt).decrypt(_NONCE, ciphertext, None)
        except InvalidTag:
            raise SiteError("the site's passphrase is wrong") from None
        return msgspec.msgpack.decode(plaintext, type=SiteSecrets)


def encrypt_secrets(secrets: SiteSecrets, passphrase: str) -> bytes:
    salt = os.urandom(_SALT_BYTES)
    return salt + derive_cipher(passphrase, salt).encrypt(_NONCE, msgspec.msgpack.encode(secrets), None)


def read_identity(roster: Roster) -> SiteIdentity:
    with roster.database.begin_transaction(write=False):
        require_site(roster)
        return msgspec.msgpack.decode(roster.site.read_identity() or b"", type=SiteIdentity)


def store_membership(roster: Roster, record: bytes) -> None:
    """Store a verified record, unless the stored one is as new."""
    with roster.database.begin_transaction(is_revocation=True):
        identity = read_identity(roster)
        if is_successor(record, identity.membership_record):
            roster.site.write_identity(msgspec.msgpack.encode(replace(identity, membership_record=record)))


def get_door_ids(membership: Membership, name: str) -> list[bytes]:
    """Return the doors that have or had this name, which is one unless a door was replaced."""
    door_ids = [key for key, each in membership.members.items() if fold_name(each.name) == fold_name(name)]
    if not door_ids:
        names = format_names(sorted(membership.door_names.values()), limit=100)
        raise SiteError(f"the site has no door {name!r}; its doors are {names}")
    return door_ids


def resolve_door_names(roster: Roster, names: Iterable[str]) -> list[str]:
    """Return the site's spelling of each name."""
    membership = read_identity(roster).open_membership()
    return [membership.members[get_door_ids(membership, name)[-1]].name for name in names]
