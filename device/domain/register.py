"""A multi-value register: one field of a person, with the logical clock that orders its writes.

Each write has a unique id and supersedes the writes that its door had seen. Unlike a counter per door,
this stays correct if a roster is restored or a card is cloned, and it does not depend on the date.
"""

import secrets

from msgspec import Struct

from device.domain.time import Timestamp


class Version[Value](Struct, frozen=True, array_like=True):
    value: Value
    time: Timestamp  # only breaks a tie between concurrent writes
    is_inferred: bool = False  # from a record of format 1 or 2, which does not show what was changed


class Register[Value](Struct, frozen=True, array_like=True):
    """More than one version means concurrent writes, and none means the field's default."""

    versions: dict[int, Version[Value]] = {}  # by write id
    superseded_ids: frozenset[int] = frozenset()


def generate_write_id() -> int:
    return secrets.randbits(62)


def write_register[Value](
    register: Register[Value], write_id: int, version: Version[Value]
) -> Register[Value]:
    return Register({write_id: version}, register.superseded_ids.union(register.versions))


def merge_registers[Value](first: Register[Value], second: Register[Value]) -> Register[Value]:
    """Keep each version that neither side has superseded."""
    superseded_ids = first.superseded_ids | second.superseded_ids
    versions = first.versions | second.versions
    return Register({key: versions[key] for key in versions if key not in superseded_ids}, superseded_ids)


def reinstate_versions[Value](register: Register[Value], older: Register[Value]) -> Register[Value]:
    """Return `register` with the versions of `older` as if they were concurrent with its own."""
    return Register(register.versions | older.versions, register.superseded_ids.difference(older.versions))
