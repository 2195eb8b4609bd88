"""What is derived from the site key: encryption, and the opaque names under which the server stores."""

import hashlib
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

_NONCE_BYTES = 12


class SiteCipher:
    def __init__(self, key: bytes) -> None:
        self._key = key
        self._cipher = AESGCM(self._derive_bytes(b"encryption", b"", 32))

    def encrypt_value(self, plaintext: bytes, label: str) -> bytes:
        """`label` is associated data: the value does not decrypt under another key of the bucket."""
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, plaintext, label.encode())

    def decrypt_value(self, value: bytes, label: str) -> bytes | None:
        """Return None if the value is altered, or has another key or label."""
        try:
            return self._cipher.decrypt(value[:_NONCE_BYTES], value[_NONCE_BYTES:], label.encode())
        except (InvalidTag, ValueError):
            return None

    def derive_name(self, text: str) -> str:
        return self._derive_bytes(b"name", text.encode(), 16).hex()

    def compute_digest(self, value: bytes) -> bytes:
        """Keyed, so that the server cannot select values whose digests cancel in a fingerprint."""
        return self._derive_bytes(b"digest", value, 16)

    def _derive_bytes(self, purpose: bytes, content: bytes, byte_count: int) -> bytes:
        return hashlib.blake2b(content, digest_size=byte_count, key=self._key, person=purpose).digest()
