"""The encrypted file format of backups, exports and invitations.

A header is followed by frames: a length, then one MessagePack record under AES-256-GCM. The nonce is the
frame's index and the last frame is empty, so a dropped, reordered or inserted frame is detected.
"""

import hashlib
import os
import struct
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import chain, count
from pathlib import Path
from typing import BinaryIO, Literal

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from device.domain.errors import ArchiveError, EnrolmentError
from device.domain.text import normalise_text
from device.files import OutputKind, open_output
from device.storage.archive_records import (
    PersonRecord,
    Record,
    StoredRecord,
    migrate_records,
    validate_record,
)
from device.storage.schema import FORMAT_VERSION

MIN_PASSPHRASE_LENGTH = 12  # set by hand; an archive can be attacked offline
SCRYPT_COST = 2**16  # 64 MiB, which a Pi Zero 2 W can spare beside the service

_MAGIC = b"EARIS"
_HEADER = struct.Struct("<5s6sB16s")  # magic, kind, format version, salt
_LENGTH_BYTES = 4
_MAX_FRAME_BYTES = 2**30

type ArchiveKind = Literal["backup", "people", "invite"]

_KIND_DESCRIPTIONS = {
    b"backup": "a backup, for `device restore`",
    b"people": "exported people, for `device merge`",
    b"invite": "an invitation, for `device site join`",
}
_OUTPUT_DESCRIPTIONS = {"backup": "a backup", "people": "an export", "invite": "an invitation"}


def validate_passphrase(passphrase: str) -> None:
    if len(normalise_text(passphrase)) < MIN_PASSPHRASE_LENGTH:
        raise ArchiveError(
            f"the passphrase needs {MIN_PASSPHRASE_LENGTH} characters or more; use several words"
        )


def write_archive(
    path: Path, kind: ArchiveKind, passphrase: str, records: Iterable[Record], *, force: bool = False
) -> None:
    validate_passphrase(passphrase)
    salt = os.urandom(16)
    header = _HEADER.pack(_MAGIC, kind.encode(), FORMAT_VERSION, salt)
    cipher = derive_cipher(passphrase, salt)
    prefix = _MAGIC + kind.encode()
    output_kind = OutputKind(_OUTPUT_DESCRIPTIONS[kind], lambda file: file.read(len(prefix)) == prefix)
    with open_output(path, output_kind, force=force) as file:
        file.write(header)
        for index, plaintext in enumerate(chain(map(msgspec.msgpack.encode, records), [b""])):
            frame = cipher.encrypt(index.to_bytes(12), plaintext, header)
            file.write(len(frame).to_bytes(_LENGTH_BYTES) + frame)


class ArchiveReader:
    """Reads the file on each iteration. Any frame may be corrupt, so iterate once before any change."""

    def __init__(self, path: Path, kind: ArchiveKind, passphrase: str) -> None:
        self.path, self._kind = path, kind
        self._derive_cipher = lru_cache(1)(partial(derive_cipher, passphrase))
        self._header: bytes | None = None

    def __iter__(self) -> Iterator[Record]:
        try:
            with self.path.open("rb") as file:
                yield from self._read_records(file)
        except OSError as error:
            raise ArchiveError(f"{self.path}: {error.strerror}") from error
        except (ArchiveError, EnrolmentError, msgspec.DecodeError) as error:
            raise ArchiveError(f"{self.path}: {error}") from error

    def _read_records(self, file: BinaryIO) -> Iterator[Record]:
        header = file.read(_HEADER.size)
        if self._header not in (None, header):
            raise ArchiveError("it was replaced while it was being read")
        self._header = header
        magic, kind, version, salt = _HEADER.unpack(header.ljust(_HEADER.size))
        if magic != _MAGIC or kind not in _KIND_DESCRIPTIONS:
            raise ArchiveError("not a file from `device backup`, `device export` or `device site invite`")
        if kind != self._kind.encode():
            raise ArchiveError(f"holds {_KIND_DESCRIPTIONS[kind]}")
        if not 1 <= version <= FORMAT_VERSION:
            raise ArchiveError(
                f"format {version}, but this release reads 1 to {FORMAT_VERSION}; upgrade Earis"
            )
        for record in migrate_records(_decrypt_records(file, self._derive_cipher(salt), header), version):
            if isinstance(record, PersonRecord):
                validate_record(record)
            yield record


def _decrypt_records(file: BinaryIO, cipher: AESGCM, header: bytes) -> Iterator[StoredRecord]:
    decoder = msgspec.msgpack.Decoder(StoredRecord)
    for index in count():
        try:
            plaintext = cipher.decrypt(index.to_bytes(12), _read_frame(file), header)
        except InvalidTag:
            raise ArchiveError(
                f"frame {index} is damaged" if index else "the passphrase is wrong, or the file damaged"
            ) from None
        if not plaintext:
            return
        yield decoder.decode(plaintext)


def _read_frame(file: BinaryIO) -> bytes:
    length = int.from_bytes(file.read(_LENGTH_BYTES))
    if not 0 < length <= min(_MAX_FRAME_BYTES, os.fstat(file.fileno()).st_size - file.tell()):
        raise ArchiveError("truncated or damaged")
    return file.read(length)


def derive_cipher(passphrase: str, salt: bytes) -> AESGCM:
    secret = normalise_text(passphrase).encode(errors="surrogateescape")
    return AESGCM(hashlib.scrypt(secret, salt=salt, n=SCRYPT_COST, r=8, p=1, maxmem=2**27, dklen=32))
