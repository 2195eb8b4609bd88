"""Checking the groups that an operator names against those that have a schedule."""

from collections.abc import Collection, Iterable

from device.domain.text import fold_name
from device.storage.roster import Roster


def list_scheduled_groups(roster: Roster) -> set[str]:
    return {*roster.hours.read_hours().schedules, *roster.hours.read_override().schedules}


def resolve_group(name: str, known_groups: Collection[str]) -> str:
    """Return the one known group that differs from `name` only in case or spacing, or else `name`."""
    matches = [group for group in known_groups if fold_name(group) == fold_name(name)]
    return matches[0] if len(matches) == 1 else name


def list_group_warnings(roster: Roster, groups: Iterable[str]) -> list[str]:
    """Describe each of `groups` that has no schedule."""
    from difflib import get_close_matches

    scheduled_groups, warnings = list_scheduled_groups(roster), []
    for group in sorted(set(groups) - scheduled_groups):
        suggestions = get_close_matches(group, scheduled_groups, n=1)
        remedy = f"did you mean {suggestions[0]!r}?" if suggestions else "set one with `device hours`"
        warnings.append(f"unknown group {group!r}: it has no schedule, so its members are denied; {remedy}")
    return warnings
