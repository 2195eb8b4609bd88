"""A site's doors and its key, in one record that only someone with the site's passphrase can sign.

The key is encrypted for each door that has not been evicted. Doors are only ever added or evicted, so an
older record is recognised by its content.
"""

import hashlib
import os
from collections.abc import Mapping, Sequence

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from msgspec import Struct

from device.site.cipher import SiteCipher

KEY_BYTES = 32

_SIGNATURE_BYTES = 64
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)


class Member(Struct, frozen=True):
    name: str
    login_id: str  # "" if Earis cannot revoke it
    is_evicted: bool = False


class Membership(Struct, frozen=True):
    site_key: bytes
    members: dict[bytes, Member]  # by door id, which is the door's public key

    @property
    def door_names(self) -> dict[bytes, str]:
        """Those of the doors that have not been evicted."""
        return {key: each.name for key, each in self.members.items() if not each.is_evicted}

    @property
    def evicted_ids(self) -> frozenset[bytes]:
        return frozenset(self.members.keys() - self.door_names.keys())


class Authority(Struct, frozen=True):
    """The secret keys that the site's passphrase protects."""

    signing_key: bytes
    private_key: bytes  # receives the site key, as a door's does

    @property
    def verifying_key(self) -> bytes:
        return Ed25519PrivateKey.from_private_bytes(self.signing_key).public_key().public_bytes_raw()


class _Content(Struct, frozen=True):
    encrypted_keys: dict[bytes, bytes]  # by public key
    evicted_ids: frozenset[bytes]
    encrypted_members: bytes


def generate_key() -> bytes:
    return os.urandom(KEY_BYTES)


def derive_public_key(private_key: bytes) -> bytes:
    return X25519PrivateKey.from_private_bytes(private_key).public_key().public_bytes_raw()


def derive_site_id(verifying_key: bytes) -> str:
    return hashlib.sha256(verifying_key).hexdigest()[:16]


def sign_membership(membership: Membership, authority: Authority) -> bytes:
    site_key, members = membership.site_key, msgspec.msgpack.encode(membership.members)
    recipients = [derive_public_key(authority.private_key), *membership.door_names]
    keys = {each: _SUITE.encrypt(site_key, X25519PublicKey.from_public_bytes(each)) for each in recipients}
    encrypted_members = SiteCipher(site_key).encrypt_value(members, "members")
    content = msgspec.msgpack.encode(_Content(keys, membership.evicted_ids, encrypted_members))
    return Ed25519PrivateKey.from_private_bytes(authority.signing_key).sign(content) + content


def has_valid_signature(record: bytes, verifying_key: bytes) -> bool:
    try:
        public_key = Ed25519PublicKey.from_public_bytes(verifying_key)
        public_key.verify(record[:_SIGNATURE_BYTES], record[_SIGNATURE_BYTES:])
    except InvalidSignature:
        return False
    return True


def open_membership(record: bytes, private_key: bytes) -> Membership | None:
    """Return None if the holder of `private_key` is not a member. The caller has verified `record`."""
    content = _decode_content(record)
    if not (encrypted_key := content.encrypted_keys.get(derive_public_key(private_key))):
        return None
    site_key = _SUITE.decrypt(encrypted_key, X25519PrivateKey.from_private_bytes(private_key))
    plaintext = SiteCipher(site_key).decrypt_value(content.encrypted_members, "members") or b""
    return Membership(site_key, msgspec.msgpack.decode(plaintext, type=dict[bytes, Member]))


def is_successor(record: bytes, previous: bytes) -> bool:
    """Return whether `record` replaces `previous`. Of two concurrent changes, neither replaces the other."""
    new, old = _decode_content(record), _decode_content(previous)
    new_ids, old_ids = (each.evicted_ids.union(each.encrypted_keys) for each in (new, old))
    if (new_ids, new.evicted_ids) == (old_ids, old.evicted_ids):
        return record > previous
    return new_ids >= old_ids and new.evicted_ids >= old.evicted_ids


def merge_memberships(memberships: Sequence[Membership], changes: Mapping[bytes, Member]) -> Membership:
    """An eviction is final, and the result has a key that no evicted door has had."""
    members: dict[bytes, Member] = {}
    for each in [*(membership.members for membership in memberships), changes]:
        members = members | dict(each) | {key: old for key, old in members.items() if old.is_evicted}
    evicted_ids = {key for key, member in members.items() if member.is_evicted}
    keys = (each.site_key for each in memberships if each.evicted_ids == evicted_ids)
    return Membership(next(keys, None) or generate_key(), members)


def _decode_content(record: bytes) -> _Content:
    return msgspec.msgpack.decode(record[_SIGNATURE_BYTES:], type=_Content)
