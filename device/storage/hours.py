"""The stored schedules and holidays, and this door's overrides of them."""

import zlib

import msgspec
from msgspec.structs import replace

from device.domain.hours import Hours, HoursOverride, HoursState, merge_hours, resolve_hours
from device.storage.database import Database
from device.storage.door_values import HOURS_OVERRIDE_KEY, DoorValues

_STATE_DECODER = msgspec.msgpack.Decoder(HoursState)


class HoursStore:
    def __init__(self, database: Database) -> None:
        self._database, self._values = database, DoorValues(database)

    def read_state(self) -> HoursState | None:
        """Return None if the record is damaged."""
        for record, checksum in self._database.fetch_rows("SELECT CAST(record AS BLOB), checksum FROM hours"):
            return _STATE_DECODER.decode(record) if zlib.crc32(record or b"") == checksum else None
        return HoursState()

    def read_hours(self) -> Hours:
        if not (state := self.read_state()):
            return Hours(is_damaged=True)
        return replace(resolve_hours(state), door_name=self._values.read_door_name())

    def write_state(self, state: HoursState) -> None:
        record = msgspec.msgpack.encode(state)
        with self._database.begin_transaction() as connection:
            connection.execute("DELETE FROM hours")
            connection.execute("INSERT INTO hours VALUES (?, ?)", [zlib.crc32(record), record])

    def merge_state(self, other: HoursState) -> tuple[HoursState, HoursState]:
        """Return the state before and after. `other` replaces a damaged one."""
        with self._database.begin_transaction():
            stored = self.read_state()
            if (merged := merge_hours(stored or HoursState(), other)) != stored:
                self.write_state(merged)
        return stored or HoursState(), merged

    def read_override(self) -> HoursOverride:
        """Return that of the config that the service last ran with, for commands to show."""
        try:
            return msgspec.convert(self._values.read_value(HOURS_OVERRIDE_KEY) or {}, HoursOverride)
        except msgspec.ValidationError:  # the service writes it again
            return HoursOverride()

    def write_override(self, override: HoursOverride) -> None:
        self._values.write_value(HOURS_OVERRIDE_KEY, msgspec.to_builtins(override))
