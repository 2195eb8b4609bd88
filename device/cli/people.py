"""`device list`, `rename` and `remove`."""

import sys
from collections.abc import Sequence
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from device.cli.field_options import date_order_option, parse_options
from device.cli.options import json_option, name_argument
from device.cli.output import print_administrator_warning, print_line, print_warning
from device.domain.errors import EarisError
from device.formatting import format_card, format_columns

if TYPE_CHECKING:
    from device.domain.person import Person
    from device.operations.parsing.dates import DateOrder


@click.command("list")
@click.argument("name_part", metavar="[TEXT]", required=False, help="Only names that contain it.")
@click.option("--group", help="Only its members; `none` for the people without a group.")
@click.option("--card", metavar="CARD", help="Only its holder.")
@click.option("--active", "is_active", is_flag=True, help="Only people within their dates and not suspended.")
@click.option("--suspended", "is_suspended", is_flag=True, help="Only suspended people.")
@click.option("--expired", "is_expired", is_flag=True, help="Only people whose last day has passed.")
@click.option("--expires-by", metavar="DATE", help="Only people whose last day is from today to DATE.")
@date_order_option
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV for a spreadsheet, and for `import`.")
@click.option("--delimiter", type=click.Choice([",", ";"]), default=",", help="Of the CSV.")
@click.pass_obj
def list_people(
    state_directory: Path,
    /,
    card: str | None,
    expires_by: str | None,
    date_order: "DateOrder | None",
    as_json: bool,
    as_csv: bool,
    delimiter: str,
    **conditions: Any,
) -> None:
    """List the people, or those who meet every given condition."""
    import msgspec

    from device.operations.selection import PersonFilter, select_people
    from device.storage.roster import Roster

    if as_json and as_csv:
        raise EarisError("choose either --json or --csv")
    with Roster(state_directory, create=False) as roster:
        if card is not None or expires_by is not None:
            conditions |= parse_options(roster, {"card": card, "expires_by": expires_by}, date_order)
            if None in (conditions.get("card", 0), conditions.get("expires_by", 0)):
                raise EarisError("--card and --expires-by take a value to search for, not `none`")
        person_filter = PersonFilter(**conditions)
        people, time_zone = select_people(roster, person_filter), roster.values.read_time_zone()
        if as_csv:
            from device.operations.conflicts import list_own_records
            from device.operations.people_csv import encode_people

            sys.stdout.buffer.write(encode_people(list_own_records(roster, people), delimiter))
            return
    if as_json:
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(people))
    elif people:
        print("\n".join(format_columns(_list_columns(people, time_zone))))
    elif person_filter == PersonFilter():
        print_line(f"nobody is enrolled in {state_directory}")
    else:
        print_line("nobody meets the conditions")


@click.command("rename")
@name_argument
@click.argument("new_name")
@click.pass_obj
def rename_person(state_directory: Path, name: str, new_name: str) -> None:
    """Change a person's name."""
    from device.operations import people
    from device.storage.roster import Roster

    with Roster(state_directory, create=False) as roster:
        print_line(f"renamed {name} to {people.change_person(roster, name, name=new_name).name}")


@click.command("remove")
@name_argument
@click.pass_obj
def remove_person(state_directory: Path, name: str) -> None:
    """Erase a person, with their samples and templates."""
    from device.operations import people
    from device.operations.conflicts import list_duplicate_names
    from device.storage.roster import Roster

    with Roster(state_directory, create=False) as roster:
        person = roster.find_by_name(name)
        suffix = "" if person else " from the log, which alone held the name"
        duplicate_names = list_duplicate_names(roster, person) if person else []
        print_line(f"removed {people.remove_person(roster, name)}{suffix}")
        for other_name in duplicate_names:
            print_warning(f"{other_name} may be the same person, and is suspended but not erased")
        print_administrator_warning(roster)


def format_attributes(person: "Person", time_zone: tzinfo | None) -> str:
    """List the fields that differ from their defaults."""
    attributes = (
        person.administrator and "administrator",
        person.suspended and "suspended",
        person.group and f"group {person.group}",
        person.other_groups and f"also group {' and '.join(person.other_groups)}",
        person.valid_from and f"from {person.valid_from!s}",
        person.valid_until and f"until {person.valid_until!s}",
        person.card is not None and f"card {format_card(person.card)}",
        person.code_expires
        and f"guest code until {person.code_expires.astimezone(time_zone):%Y-%m-%d %H:%M}",
        person.retention_days and f"erased after {person.retention_days} days unused",
        person.consent and f"consent: {person.consent}",
    )
    return ", ".join(filter(None, attributes))  # type: ignore[arg-type]  # only strings are truthy


def _name_other_credential(person: "Person") -> str:
    return "card" if person.card is not None else "code" if person.code_expires else "-"


def _list_columns(people: Sequence["Person"], time_zone: tzinfo | None) -> list[list[str]]:
    import msgspec

    times = [person.last_used and person.last_used.astimezone(time_zone) for person in people]
    iso_times = msgspec.to_builtins(times)  # several times faster than isoformat or strftime
    return [
        ["NAME", *[person.name for person in people]],
        ["ENROLLED", *["+".join(each.modalities) or _name_other_credential(each) for each in people]],
        ["LAST USED", *[f"{text[:10]} {text[11:16]}" if text else "never" for text in iso_times]],
        ["NOTES", *[format_attributes(person, time_zone) for person in people]],
    ]
