"""`device log`."""

import sys
from datetime import datetime, timedelta, tzinfo
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from device.cli.options import json_option
from device.cli.output import print_table, print_warning
from device.domain.errors import EarisError

if TYPE_CHECKING:
    from device.domain.log_entry import LogEntry


@click.command("log")
@click.argument("text", required=False, help="Only entries that contain it.")
@click.option("--person", "person_name", metavar="NAME", help="Under any of their names.")
@click.option("--event", help="Such as granted, denied or alarm.")
@click.option("--door", metavar="NAME", help="Only that door's, at a site.")
@click.option("--since", metavar="WHEN", help="2027-03-31 or '2027-03-31 18:00'.")
@click.option("--until", metavar="WHEN", help="A date is inclusive.")
@click.option("--last", "limit", type=click.IntRange(1), metavar="N", help="Only the newest N.")
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV for a spreadsheet.")
@click.pass_obj
def show_log(
    state_directory: Path,
    text: str | None,
    person_name: str | None,
    event: str | None,
    door: str | None,
    since: str | None,
    until: str | None,
    limit: int | None,
    as_json: bool,
    as_csv: bool,
) -> None:
    """Search the audit log, oldest entry first."""
    import msgspec

    from device.operations.log_table import encode_entries
    from device.operations.people import find_log_entries
    from device.storage.roster import Roster

    if as_json and as_csv:
        raise EarisError("choose either --json or --csv")
    event = None if event is None else _parse_event(event)
    with Roster(state_directory, create=False) as roster:
        time_zone = roster.values.read_time_zone()
        if door is not None:
            from device.site.identity import resolve_door_names

            [door] = resolve_door_names(roster, [door])
        start = _parse_time(since, time_zone, end_of_day=False) if since else None
        end = _parse_time(until, time_zone, end_of_day=True) if until else None
        search = partial(find_log_entries, roster, person_name) if person_name else roster.log.search_entries
        entries = search(text=text, event=event, door=door, since=start, before=end, limit=limit)
    if as_json:
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(entries))
    elif as_csv:
        sys.stdout.buffer.write(encode_entries(entries, time_zone))
    else:
        print_entries(entries, time_zone)


def print_entries(entries: list["LogEntry"], time_zone: tzinfo | None) -> None:
    from device.operations.log_table import format_cells

    if not entries:
        print_warning("no entries")
        return
    rows = [("TIME", "DOOR", "EVENT", "PERSON", "ACTOR", "DETAIL")]
    for entry in entries:
        time, event, person, detail, actor, count, last_time, door = format_cells(entry, time_zone)
        repeats = f"({count} times, until {last_time})" if last_time else ""
        rows.append((time, door, event, person, actor, f"{detail} {repeats}".strip()))
    print_table(rows if any(entry.door for entry in entries) else [(row[0], *row[2:]) for row in rows])


def _parse_event(text: str) -> str:
    from difflib import get_close_matches

    from device.domain.log_entry import EVENT_CATEGORIES

    if (event := text.strip().lower()) in EVENT_CATEGORIES:
        return event
    choices = get_close_matches(event, EVENT_CATEGORIES) or sorted(EVENT_CATEGORIES)
    raise EarisError(f"--event {text!r} is not an event; try {', '.join(choices)}")


def _parse_time(text: str, time_zone: tzinfo | None, *, end_of_day: bool) -> datetime:
    try:
        adds_day = end_of_day and len(text.strip()) <= len("YYYY-MM-DD")
        time = datetime.fromisoformat(text.strip()) + timedelta(days=adds_day)
        return time.replace(tzinfo=time.tzinfo or time_zone).astimezone()
    except (ValueError, OverflowError):
        raise EarisError(f"{text!r} is not a time such as 2027-03-31 or '2027-03-31 18:00'") from None
