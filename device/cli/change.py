"""`device add` and `change`."""

from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from device.cli.field_options import add_field_options, parse_options
from device.cli.output import print_administrator_warning, print_line, print_warning
from device.cli.people import format_attributes
from device.domain.errors import EarisError

if TYPE_CHECKING:
    from device.domain.person import Person
    from device.operations.parsing.dates import DateOrder
    from device.storage.roster import Roster


@click.command("add")
@click.argument("name", help="The new person's.")
@add_field_options
@click.pass_obj
def add_person(state_directory: Path, /, name: str, date_order: "DateOrder | None", **options: Any) -> None:
    """Add a person who has no biometric."""
    from device.operations import people
    from device.storage.roster import Roster

    with Roster(state_directory, create=False) as roster:  # a mistyped option must not create a directory
        fields, is_first_person = parse_options(roster, options, date_order), roster.is_unused()
    with Roster(state_directory) as roster:
        person = people.add_person(roster, name, **fields)
        print_line(f"added {_format_person(person, roster.values.read_time_zone())}")
        _print_group_warnings(roster, [person])
        if is_first_person:
            print_administrator_warning(roster)


@click.command("change")
@click.argument("names", metavar="[NAME]...", nargs=-1, help="As `device list` shows them.")
@click.option("--in-group", metavar="GROUP", help="Change its members, instead of people by name.")
@add_field_options
@click.pass_obj
def change_people(
    state_directory: Path,
    /,
    names: tuple[str, ...],
    in_group: str | None,
    date_order: "DateOrder | None",
    **options: Any,
) -> None:
    """Set people's group, dates, suspension, card or role. The value `none` clears a setting."""
    from device.operations import people
    from device.operations.conflicts import list_card_warnings
    from device.storage.roster import Roster

    if bool(names) == (in_group is not None):
        raise EarisError("select the people to change either by name or with --in-group GROUP")
    with Roster(state_directory, create=False) as roster:
        if not (changes := parse_options(roster, options, date_order)):
            raise EarisError("no option to change was given; see `device change --help`")
        warnings = [
            text for name in names for text in list_card_warnings(roster, roster.get_person(name), changes)
        ]
        changed = people.change_people(roster, names, changes, group=in_group)
        time_zone = roster.values.read_time_zone()
        for person in changed:
            print_line(_format_person(person, time_zone))
        for warning in warnings:
            print_warning(warning)
        if "group" in changes:
            _print_group_warnings(roster, changed)
        if changes.get("suspended") or changes.get("administrator") is False or "valid_until" in changes:
            print_administrator_warning(roster)


def _format_person(person: "Person", time_zone: tzinfo | None) -> str:
    return f"{person.name}: {format_attributes(person, time_zone) or 'no restrictions'}"


def _print_group_warnings(roster: "Roster", people: list["Person"]) -> None:
    from device.operations.groups import list_group_warnings

    for warning in list_group_warnings(roster, [each.group for each in people if each.group]):
        print_warning(warning)
