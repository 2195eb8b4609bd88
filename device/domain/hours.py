"""The groups' schedules and doors, and the holidays: as doors exchange them, and as they apply."""

from collections.abc import Mapping
from datetime import date

from msgspec import Struct
from msgspec.structs import replace

from device.domain.register import Register, merge_registers
from device.domain.schedule import Schedule
from device.domain.text import fold_name


class HoursState(Struct, frozen=True, forbid_unknown_fields=True):
    """The field names are stored in rosters and archives."""

    schedules: dict[str, Register[Schedule | None]] = {}  # by group; None once deleted
    holidays: dict[date, Register[bool]] = {}
    doors: dict[str, Register[tuple[str, ...] | None]] = {}  # their names, by group; None for all doors


class Hours(Struct, frozen=True):
    # By group. There are several if two doors set one concurrently, and then all of them apply.
    schedules: dict[str, tuple[Schedule, ...]] = {}
    holidays: frozenset[date] = frozenset()
    is_damaged: bool = False
    doors: dict[str, tuple[str, ...]] = {}  # of each group that is limited to some
    door_name: str | None = None  # this door's, at its site

    def is_group_admitted(self, group: str) -> bool:
        """A limit that differs only in letter case or spacing must not be ignored."""
        limits = (names for key, names in self.doors.items() if fold_name(key) == fold_name(group))
        return all(fold_name(self.door_name or "") in map(fold_name, names) for names in limits)


class HoursOverride(Struct, frozen=True):
    """What one door's config sets."""

    schedules: dict[str, Schedule] = {}
    holidays: frozenset[date] | None = None  # None: the stored ones apply

    def find_schedule(self, group: str) -> Schedule | None:
        """An override that differs only in letter case or spacing must not be ignored."""
        similar = (each for name, each in self.schedules.items() if fold_name(name) == fold_name(group))
        return self.schedules.get(group, next(similar, None))


def merge_hours(local: HoursState, remote: HoursState) -> HoursState:
    """Commutative, associative and idempotent."""
    return HoursState(
        _merge_by_key(local.schedules, remote.schedules),
        _merge_by_key(local.holidays, remote.holidays),
        _merge_by_key(local.doors, remote.doors),
    )


def resolve_hours(state: HoursState) -> Hours:
    """Of concurrent changes, the deletion of a schedule wins, as do a new holiday and a limit to doors."""
    schedules = {}
    for group, register in state.schedules.items():
        values = [version.value for _, version in sorted(register.versions.items())]
        if values and None not in values:
            schedules[group] = tuple(dict.fromkeys(each for each in values if each is not None))
    holidays = frozenset(
        day
        for day, register in state.holidays.items()
        if any(version.value for version in register.versions.values())
    )
    doors = {}
    for group, limit in state.doors.items():
        if name_sets := [set(each.value) for each in limit.versions.values() if each.value is not None]:
            doors[group] = tuple(sorted(set.intersection(*name_sets)))
    return Hours(schedules, holidays, doors=doors)


def override_hours(stored: Hours, override: HoursOverride) -> Hours:
    schedules = dict(stored.schedules)
    for group in {*stored.schedules, *override.schedules}:
        if (schedule := override.find_schedule(group)) is not None:
            schedules[group] = (schedule,)
    holidays = stored.holidays if override.holidays is None else override.holidays
    return replace(stored, schedules=schedules, holidays=holidays)


def _merge_by_key[Key, Value](
    first: Mapping[Key, Register[Value]], second: Mapping[Key, Register[Value]]
) -> dict[Key, Register[Value]]:
    return {
        key: merge_registers(first.get(key, Register()), second.get(key, Register()))
        for key in {**first, **second}
    }
