"""Encryption at rest, with AES-256-GCM."""

import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from device.domain.errors import DamagedRecordError, RosterCorruptionError
from device.storage.database import Database
from device.storage.key import bind_key, read_bound_key

_NONCE_BYTES = 12


class RecordCipher:
    """Encrypts the records of one roster. The `label` is associated data, and so part of the format."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._cipher: AESGCM | None = None
        self._connection_count = 0

    def encrypt_record(self, plaintext: bytes, label: str) -> bytes:
        if not self._database.fetch_rows("SELECT 1 FROM key_check"):
            bind_key(self._database)
            self._cipher = None
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._get_cipher().encrypt(nonce, plaintext, label.encode())

    def decrypt_record(self, record: bytes, label: str) -> bytes:
        try:
            return self._get_cipher().decrypt(record[:_NONCE_BYTES], record[_NONCE_BYTES:], label.encode())
        except (InvalidTag, TypeError, ValueError) as error:
            raise DamagedRecordError(self._database.path, label) from error

    def _get_cipher(self) -> AESGCM:
        # A restore replaces the file, and may change the key.
        if self._cipher is None or self._connection_count != self._database.connection_count:
            if not (key := read_bound_key(self._database)):
                raise RosterCorruptionError(self._database.path, "no key fingerprint")
            self._cipher, self._connection_count = AESGCM(key), self._database.connection_count
        return self._cipher
