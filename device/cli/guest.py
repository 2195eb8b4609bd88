"""`device guest`."""

import time
from contextlib import suppress
from datetime import date, datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

import click

from device.cli.field_options import date_order_option
from device.cli.options import create_duration_option
from device.cli.output import print_line, print_warning
from device.cli.people import format_attributes
from device.domain.errors import EarisError

if TYPE_CHECKING:
    from device.operations.parsing.dates import DateOrder

DEFAULT_CODE_SECONDS = 86_400


@click.command("guest")
@click.argument("name", help="Someone in `device list`, or a new guest.")
@create_duration_option("How long the code works; by default, 1d.")
@click.option("--until", "last_day", metavar="DATE", help="The last day on which the code works.")
@date_order_option
@click.option("--revoke", is_flag=True, help="End the person's code now.")
@click.pass_obj
def issue_guest_code(
    state_directory: Path,
    name: str,
    duration_seconds: int | None,
    last_day: str | None,
    date_order: "DateOrder | None",
    revoke: bool,
) -> None:
    """Generate a keypad code that expires, and show it once."""
    from device.operations import guest_codes
    from device.operations.parsing.dates import parse_date
    from device.operations.selection import read_local_date
    from device.service.control_socket import send_request
    from device.storage.roster import Roster

    if (duration_seconds is not None) + (last_day is not None) + revoke > 1:
        raise EarisError("--for, --until and --revoke are mutually exclusive; choose one")
    with Roster(state_directory, create=not revoke) as roster:
        if revoke:
            print_line(f"{guest_codes.revoke_guest_code(roster, name).name} has no guest code now")
            return
        time_zone, is_new = roster.values.read_time_zone(), not roster.find_by_name(name)
        if last_day is None:
            expiry_time = time.time() + (
                DEFAULT_CODE_SECONDS if duration_seconds is None else duration_seconds
            )
        else:
            day = parse_date(last_day, read_local_date(roster), date_order)
            expiry_time = _compute_end_of_day(day, time_zone)
        person, digits = guest_codes.issue_guest_code(roster, name, expiry_time)
    print_line(f"code {digits} for {person.name}, who {'is new' if is_new else 'was already listed'}")
    print_line(f"{format_attributes(person, time_zone)}; the code cannot be shown again")
    with suppress(EarisError):  # no service is running
        if not send_request(state_directory).door.is_clock_trusted:
            print_warning("the door refuses every code until its clock is synchronised; see trust_clock")


def _compute_end_of_day(day: date, time_zone: tzinfo | None) -> float:
    """Return a Unix time. The year is limited, as the conversion overflows at the calendar's ends."""
    year = min(max(day.year, 1972), 9996)
    return datetime(year, day.month, day.day, 23, 59, 59, tzinfo=time_zone).timestamp()
