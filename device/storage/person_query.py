"""Conditions on people that SQLite evaluates, as decoding 10,000 records would be too slow for a page.

A record is MessagePack without its default values. An expression looks for a field's encoded name and value.
"""

from datetime import date
from typing import Literal, NamedTuple

from msgspec import msgpack

from device.domain.text import fold_name

_DATE_BYTES, _GROUP_PREFIX_BYTES = len("YYYY-MM-DD"), 8


def _encode_field(name: str, value: object) -> bytes:
    return msgpack.encode(name) + msgpack.encode(value)


def _format_position(content: bytes) -> str:
    return f"instr(record, X'{content.hex()}')"


def _format_bytes_after(prefix: bytes, byte_count: int) -> str:
    return f"substr(record, nullif({_format_position(prefix)}, 0) + {len(prefix)}, {byte_count})"


_FLAGS = {
    **{
        name: f"sign({_format_position(_encode_field(name, True))})"
        for name in ("suspended", "administrator")
    },
    # The name, with the header of an array of either length.
    "unenrolled": "sign({} + {} = 0)".format(
        *(_format_position(_encode_field("modalities", [0] * length)[:-length]) for length in (1, 2))
    ),
}
_LAST_DAY = _format_bytes_after(_encode_field("valid_until", date.min)[:-_DATE_BYTES], _DATE_BYTES)
_OTHER_GROUPS_POSITION = _format_position(msgpack.encode("other_groups"))  # the last field that holds text
# NULL with several groups, or if a name or a consent note of just "group" looks like the field's name.
_GROUP_PREFIX = "iif({} OR {} OR {}, NULL, ifnull({}, X''))".format(
    _OTHER_GROUPS_POSITION,
    *(_format_position(_encode_field(name, "group")) for name in ("name", "consent")),
    _format_bytes_after(msgpack.encode("group"), _GROUP_PREFIX_BYTES),
)

# A scan of this index stops once a page is full, and reads a third as much as a scan of the records.
SEARCH_INDEX_NAME = "records_for_search"
SEARCH_INDEX = f"records (folded_name, {', '.join([*_FLAGS.values(), _LAST_DAY, _GROUP_PREFIX])})"


class PersonQuery(NamedTuple):
    """A person must meet every condition that is set."""

    name_part: str = ""
    group: str = ""  # in its stored spelling
    flag: Literal["suspended", "administrator", "unenrolled"] | None = None
    last_days: tuple[date, date] | None = None  # the inclusive range of `valid_until`

    def build_condition(self) -> tuple[str, list[object]]:
        """Return an SQL condition on `records`, and its parameters."""
        conditions: dict[str, list[object]] = {"instr(folded_name, ?)": [fold_name(self.name_part)]}
        if self.flag:
            conditions[_FLAGS[self.flag]] = []
        if self.last_days:
            conditions[f"{_LAST_DAY} BETWEEN ? AND ?"] = [day.isoformat().encode() for day in self.last_days]
        if self.group:
            prefix = msgpack.encode(self.group)[:_GROUP_PREFIX_BYTES]
            conditions[f"ifnull(instr({_GROUP_PREFIX}, ?), 1) = 1"] = [prefix]
            is_listed = f"(instr(record, ?) OR instr(substr(record, nullif({_OTHER_GROUPS_POSITION}, 0)), ?))"
            conditions[is_listed] = [_encode_field("group", self.group), msgpack.encode(self.group)]
        return " AND ".join(conditions), [each for values in conditions.values() for each in values]
