"""The `[lock]`, `[lockout]` and `[access]` tables of the config."""

import re
from datetime import date
from typing import Annotated, Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Meta, field

from device.domain.config_table import ConfigTable
from device.domain.hours import HoursOverride
from device.domain.schedule import parse_schedule

type Seconds = Annotated[float, Meta(gt=0, le=86_400)]

# Names that look like a region's time but have a fixed offset, with what may have been meant.
_AMBIGUOUS_TIME_ZONES = {
    "EST": '"America/New_York", or "America/Panama" for no summer time',
    "MST": '"America/Denver", or "America/Phoenix" for no summer time',
    "(Etc/)?(GMT[+-]?0?|Greenwich)": '"Europe/London", or "UTC" for no summer time',
    r"Etc/GMT[+-]\d+": 'a city, such as "Asia/Dubai"; the sign is the reverse of the usual one',
}


class LockConfig(ConfigTable, frozen=True):
    unlock_seconds: Annotated[float, Meta(ge=0.1, le=60)] = 5
    held_open_seconds: Seconds = 20
    exit_button_unlocks: bool = True  # False: a request to exit only shunts the forced-door alarm


class LockoutConfig(ConfigTable, frozen=True):
    """The defaults resemble those of commercial keypads, and converge on 4 attempts an hour."""

    failures: Annotated[int, Meta(ge=1, le=1000)] = 5
    seconds: Seconds = 30
    longest_seconds: Seconds = 900

    def __post_init__(self) -> None:
        if self.seconds > self.longest_seconds:
            raise ValueError(f"seconds ({self.seconds:g}) exceeds longest_seconds ({self.longest_seconds:g})")


class AccessConfig(ConfigTable, frozen=True):
    time_zone: str | None = None  # None: the system's
    holidays: frozenset[date] | None = None  # None: the stored ones
    schedules: dict[str, Any] = field(
        default_factory=dict
    )  # checked here, as msgspec's errors omit the group
    trust_clock: bool = False  # for a clock that something other than systemd-timesyncd synchronises

    def __post_init__(self) -> None:
        self.parse_hours()
        for pattern, alternatives in _AMBIGUOUS_TIME_ZONES.items():
            if re.fullmatch(pattern, self.time_zone or ""):
                raise ValueError(f"time_zone {self.time_zone!r} is a fixed offset: write {alternatives}")
        try:
            self.get_time_zone()
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f'time_zone {self.time_zone!r} is not a name such as "Europe/Paris"') from None

    def parse_hours(self) -> HoursOverride:
        for group, periods in self.schedules.items():
            if not (isinstance(periods, list) and all(isinstance(each, str) for each in periods)):
                raise ValueError(f'the schedule of the group {group!r} is not a list such as ["always"]')
        schedules = {group: parse_schedule(group, periods) for group, periods in self.schedules.items()}
        return HoursOverride(schedules, self.holidays)

    def get_time_zone(self) -> ZoneInfo | None:
        return None if self.time_zone is None else ZoneInfo(self.time_zone)


class ControllerConfig(NamedTuple):
    lock: LockConfig
    lockout: LockoutConfig
    access: AccessConfig
    has_access_panel: bool  # if so, a match is sent to the panel instead of driving the relay
    has_card_reader: bool
    biometric_timeout_seconds: float | None  # after a card or code; None: either one suffices
