"""NATS's text form of Ed25519 keys, and the JWTs that they sign."""

import base64
import binascii
import hashlib
import json
from enum import IntEnum
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

SEED_BYTES = 32

_JWT_HEADER = {"typ": "JWT", "alg": "ed25519-nkey"}
_SEED_PREFIX = 18 << 3  # "S" in base 32


class KeyRole(IntEnum):
    """The first byte of a public key, which reads A, O or U in base 32."""

    ACCOUNT = 0
    OPERATOR = 14 << 3
    USER = 20 << 3


class NKey:
    def __init__(self, role: KeyRole, seed: bytes) -> None:
        self._private_key = Ed25519PrivateKey.from_private_bytes(seed)
        public_bytes = self._private_key.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)
        self.public_key = _encode_key(bytes([role]) + public_bytes)

    def sign_text(self, text: str) -> str:
        return _encode_base64(self._private_key.sign(text.encode()))

    def sign_jwt(self, subject: str, name: str, issue_time: int, nats_claims: dict[str, Any]) -> str:
        claims = {
            "iat": issue_time,
            "iss": self.public_key,
            "name": name,
            "sub": subject,
            "nats": {**nats_claims, "version": 2},
        }
        # The server takes two JWTs with one id for the same JWT.
        claims["jti"] = hashlib.sha256(json.dumps(claims).encode()).hexdigest()
        content = ".".join(_encode_base64(json.dumps(part).encode()) for part in (_JWT_HEADER, claims))
        return f"{content}.{self.sign_text(content)}"


def decode_claims(jwt: str) -> Any:
    """Return the claims without verifying the signature. Raises `ValueError`."""
    _, claims, _ = jwt.split(".")
    return json.loads(base64.urlsafe_b64decode(claims + "=="))


def encode_user_seed(seed: bytes) -> str:
    """Return the form that a `.creds` file holds, which starts with SU."""
    return _encode_key(bytes([_SEED_PREFIX | KeyRole.USER >> 5, (KeyRole.USER & 31) << 3]) + seed)


def decode_user_seed(text: str) -> bytes:
    """Raises `ValueError`."""
    seed = base64.b32decode(text + "=" * (-len(text) % 8))[2:-2]
    if len(seed) != SEED_BYTES or encode_user_seed(seed) != text:
        raise ValueError("the user's seed fails its checksum")
    return seed


def _encode_key(content: bytes) -> str:
    checksum = binascii.crc_hqx(content, 0).to_bytes(2, "little")
    return base64.b32encode(content + checksum).decode().rstrip("=")


def _encode_base64(content: bytes) -> str:
    return base64.urlsafe_b64encode(content).decode().rstrip("=")
