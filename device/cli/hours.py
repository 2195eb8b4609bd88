"""`device hours` and `holidays`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from device.cli.field_options import date_order_option
from device.cli.output import print_line, print_table, print_warning
from device.domain.errors import EarisError
from device.formatting import format_person_count

if TYPE_CHECKING:
    from device.operations.parsing.dates import DateOrder
    from device.storage.roster import Roster


@click.command("hours")
@click.argument("group", required=False)
@click.argument("periods", nargs=-1, metavar="[PERIOD]...", help='Such as "mon-fri 09:00-17:00", or `none`.')
@click.option("--doors", metavar="NAMES", help="Limit the group to these doors of the site: `a,b`, or `all`.")
@click.pass_obj
def set_hours(state_directory: Path, group: str | None, periods: tuple[str, ...], doors: str | None) -> None:
    """Replace a group's schedule or doors, or show them."""
    from device.operations import hours
    from device.storage.roster import Roster

    if doors is not None and group is None:
        raise EarisError("--doors needs a group, as in `device hours staff --doors front,back`")
    is_deletion = [period.strip().lower() for period in periods] == ["none"]
    with Roster(state_directory, create=bool(periods) and not is_deletion) as roster:
        _warn_of_damage(roster)
        if group is None:
            groups = hours.list_known_groups(roster)
        elif periods or doors is not None:
            with roster.database.begin_transaction(is_revocation=True):  # no door sees one without the other
                if periods:
                    group = hours.set_schedule(roster, group, None if is_deletion else periods)
                if doors is not None:
                    group = hours.set_doors(roster, group, _parse_doors(roster, doors))
            groups = {group}
        else:
            groups = {hours.get_known_group(roster, group)}
        if groups:
            rows = [("GROUP", "MEMBERS", "SCHEDULE", "DOORS"), *_list_schedule_rows(roster, groups)]
            has_doors = roster.site.is_member() or roster.hours.read_hours().doors
            print_table(rows if has_doors else [row[:-1] for row in rows])
        else:
            print_line('there is no group yet: try `device hours staff "mon-fri 09:00-17:00"`')


@click.command("holidays")
@click.argument("action", type=click.Choice(["add", "remove"]), required=False)
@click.argument("dates", nargs=-1, metavar="[DATE]...", help="Each a date, or a range FIRST..LAST.")
@date_order_option
@click.pass_obj
def set_holidays(
    state_directory: Path, action: str | None, dates: tuple[str, ...], date_order: "DateOrder | None"
) -> None:
    """Add or remove the dates that count as the day `holiday` in schedules, or list them."""
    from device.operations import hours
    from device.operations.parsing.dates import parse_date_range
    from device.operations.selection import read_local_date
    from device.storage.roster import Roster

    if action and not dates:
        raise EarisError(f"`device holidays {action}` needs a date, such as 2027-12-25")
    with Roster(state_directory, create=action == "add") as roster:
        _warn_of_damage(roster)
        if action:
            today = read_local_date(roster)
            days = sorted({day for text in dates for day in parse_date_range(text, today, date_order)})
            hours.set_holidays(roster, days, is_holiday=action == "add")
        else:
            days = sorted(roster.hours.read_hours().holidays)
        prefix = {"add": "added ", "remove": "removed ", None: ""}[action]
        print("\n".join(f"{prefix}{day} {day:%A}" for day in days) or "no holiday is stored")
        if (overriding := roster.hours.read_override().holidays) is not None:
            listed = ", ".join(sorted(map(str, overriding))) or "none"
            print_warning(f"this door uses the [access] holidays of its config instead: {listed}")


def _parse_doors(roster: "Roster", text: str) -> list[str] | None:
    from device.site.identity import resolve_door_names

    return None if text.strip().lower() == "all" else resolve_door_names(roster, text.split(","))


def _list_schedule_rows(roster: "Roster", groups: Iterable[str]) -> Iterator[tuple[str, ...]]:
    from device.domain.hours import override_hours
    from device.operations.hours import format_doors, format_schedules

    hours = roster.hours.read_hours()
    stored, applied = hours.schedules, override_hours(hours, roster.hours.read_override()).schedules
    counts = Counter(group for person in roster.list_people() for group in person.groups)
    for group in sorted(groups):
        text = format_schedules(stored.get(group, ()))
        if applied.get(group) != stored.get(group):
            text = f"{format_schedules(applied[group])} (from this door's config; stored: {text})"
        elif group not in stored:
            text += ", so always denied"
        yield group, format_person_count(counts[group]), text, format_doors(hours.doors.get(group))


def _warn_of_damage(roster: "Roster") -> None:
    from device.operations.hours import DAMAGED_HOURS_ADVICE

    if roster.hours.read_hours().is_damaged:
        print_warning(DAMAGED_HOURS_ADVICE)
