"""Small JSON values that belong to this door, such as the lockout state. Backups do not include them."""

import json
from datetime import tzinfo
from typing import TYPE_CHECKING, Any

from device.domain.errors import RosterCorruptionError
from device.storage.database import Database

if TYPE_CHECKING:
    from device.domain.events import ReaderName

DOOR_NAME_KEY = "door_name"
ERASURE_COUNT_KEY = "erasure_count"
HOURS_OVERRIDE_KEY = "hours_override"
IS_RECORDING_KEY = "is_recording"
LOCKOUT_KEYS: dict["ReaderName", str] = {"camera": "lockout", "card reader": "card_reader_lockout"}
LOG_CHECKPOINT_KEY = "log_checkpoint"
RESTORE_TIME_KEY = "restored_at"
RUNNING_TIME_KEY = "running_seconds"
TIME_ZONE_KEY = "time_zone"
# A restore keeps these.
SERVICE_KEYS = (*LOCKOUT_KEYS.values(), DOOR_NAME_KEY, HOURS_OVERRIDE_KEY, TIME_ZONE_KEY)


class DoorValues:
    def __init__(self, database: Database) -> None:
        self._database = database

    def read_value(self, name: str) -> Any:
        """Return what `write_value` stored under `name`, or None."""
        rows = self._database.fetch_rows("SELECT value FROM door_values WHERE name = ?", name)
        try:
            return json.loads(rows[0][0]) if rows else None
        except (TypeError, ValueError) as error:
            raise RosterCorruptionError(self._database.path, name) from error

    def check_values(self) -> None:
        """Raise `RosterCorruptionError` if a value cannot be read."""
        for (name,) in self._database.fetch_rows("SELECT name FROM door_values"):
            self.read_value(name)

    def read_door_name(self) -> str | None:
        """Return the name under which this door last joined a site."""
        name: str | None = self.read_value(DOOR_NAME_KEY)
        return name

    def read_time_zone(self) -> tzinfo | None:
        """Return the `time_zone` that the service last ran with. None is the system's."""
        if not (name := self.read_value(TIME_ZONE_KEY)):
            return None
        from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

        try:
            return ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError):  # the roster may have been copied to another system
            return None

    def write_value(self, name: str, value: object) -> None:
        self._database.execute_statement("REPLACE INTO door_values VALUES (?, ?)", name, json.dumps(value))
