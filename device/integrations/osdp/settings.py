"""The reader's key, address and baud rate: the config's, overridden by those that a panel has set."""

import hashlib
from itertools import pairwise
from pathlib import Path

import msgspec
from msgspec.structs import replace

from device.domain.errors import EarisError
from device.files import open_atomic
from device.integrations.config import BaudRate, OsdpAddress, OsdpConfig

PAIRING_FILE_NAME = "osdp-pairing"

_MIN_DISTINCT_STEPS = 8  # of a key's 15; fewer than 1 in 10^10 random keys has fewer


class _Pairing(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The pairing file's first line. Its second is the first's SHA-256."""

    # The config when this was written, to detect an edit.
    config_key_digest: str | None
    config_address: int
    config_baud_rate: int
    # None: the config's value applies.
    key: bytes | None = None
    address: OsdpAddress | None = None
    baud_rate: BaudRate | None = None


class ReaderSettings:
    """A value that a panel has set applies until the config's value for it is edited."""

    def __init__(self, config: OsdpConfig, state_directory: Path) -> None:
        self._config = config
        self._path = state_directory / PAIRING_FILE_NAME
        self._config_key = bytes.fromhex(config.key) if config.key else None
        key_digest = _compute_digest(self._config_key).decode() if self._config_key else None
        self._pairing = _Pairing(key_digest, config.address, config.baud_rate)
        self._read_fault: str | None = None
        try:
            stored = _decode_pairing(self._path.read_bytes())
        except FileNotFoundError:
            return
        except (OSError, ValueError, msgspec.DecodeError) as error:
            cause = f"unreadable ({error.strerror})" if isinstance(error, OSError) else "damaged"
            self._read_fault = f"{self._path} is {cause}: run `device pair`, or delete it and restart"
            return
        self._pairing = _drop_edited_values(stored, self._pairing)
        if self._pairing != stored:  # or undoing the edit would bring back a revoked key
            self._write_pairing(self._pairing)

    @property
    def key(self) -> bytes | None:
        """A damaged file does not fall back on the config's key, which pairing may have revoked."""
        return None if self._read_fault else self._pairing.key or self._config_key

    @property
    def address(self) -> int:
        return self._config.address if self._pairing.address is None else self._pairing.address

    @property
    def baud_rate(self) -> int:
        return self._pairing.baud_rate or self._config.baud_rate

    @property
    def fault(self) -> str | None:
        return None if self.key else self._read_fault or "no key: run `device pair`, or set [osdp] key"

    def save_values(self, address: int, baud_rate: int, key: bytes | None = None) -> None:
        """Return once they are on the disk, or raise `EarisError`. Without `key`, the key is kept."""
        if key is not None and _is_trivial_key(key):
            raise EarisError("the key is well-known or trivial; set a random one in the panel")
        self._write_pairing(
            replace(self._pairing, key=key or self._pairing.key, address=address, baud_rate=baud_rate)
        )

    def _write_pairing(self, pairing: _Pairing) -> None:
        content = msgspec.json.encode(pairing)
        try:
            with open_atomic(self._path) as file:
                file.write(content + b"\n" + _compute_digest(content) + b"\n")
        except OSError as error:
            raise EarisError(f"cannot write {self._path}: {error.strerror}") from error
        self._pairing, self._read_fault = pairing, None


def _decode_pairing(file_content: bytes) -> _Pairing:
    content, digest = file_content.splitlines()
    if digest != _compute_digest(content):
        raise ValueError("the digest does not match the content")
    return msgspec.json.decode(content, type=_Pairing)


def _drop_edited_values(stored: _Pairing, current: _Pairing) -> _Pairing:
    """Removing the config's `key` is not an edit: it leaves the paired key in use."""
    return replace(
        current,
        key=stored.key if current.config_key_digest in (None, stored.config_key_digest) else None,
        address=stored.address if current.config_address == stored.config_address else None,
        baud_rate=stored.baud_rate if current.config_baud_rate == stored.config_baud_rate else None,
    )


def _is_trivial_key(key: bytes) -> bool:
    """Detect a repeating or counting pattern, such as the default key."""
    return len({(second - first) % 256 for first, second in pairwise(key)}) < _MIN_DISTINCT_STEPS


def _compute_digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
