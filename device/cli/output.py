"""Printing to a terminal, with control characters escaped."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from device.domain.duration import format_duration
from device.formatting import escape_controls, format_table

if TYPE_CHECKING:
    from device.storage.roster import Roster


def print_line(text: str) -> None:
    print(escape_controls(text), flush=True)


def print_warning(text: str) -> None:
    print(escape_controls(text), file=sys.stderr)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    print("\n".join(format_table(rows)))


def print_administrator_warning(roster: "Roster") -> None:
    from device.operations.roster_warnings import list_administrator_warnings

    for warning in list_administrator_warnings(roster):
        print_warning(warning)


def format_access_mode(mode: str, remaining_seconds: float | None, is_site_in_lockdown: bool) -> str:
    if is_site_in_lockdown:
        return "lockdown of the whole site, until `device access normal --site`"
    if remaining_seconds is not None:
        return f"{mode} for {format_duration(remaining_seconds)}"
    return "lockdown, until `device access normal`" if mode == "lockdown" else mode
