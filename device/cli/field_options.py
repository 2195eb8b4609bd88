"""The options that give a person's fields, and their parsing."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import click

from device.cli.output import print_warning
from device.domain.duration import format_duration
from device.domain.errors import EarisError, EnrolmentError

if TYPE_CHECKING:
    from device.operations.parsing.dates import DateOrder
    from device.storage.roster import Roster

date_order_option = click.option(
    "--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read a date such as 01/02/2027."
)
# Each parameter but `date_order` has the name of its field of `Person`.
_FIELD_OPTIONS = [
    click.option("--group", help="The group whose schedule applies."),
    click.option("--valid-from", metavar="DATE", help="The first day of access, e.g. 2027-06-30 or +7d."),
    click.option("--valid-until", metavar="DATE", help="The last day of access."),
    date_order_option,
    click.option("--suspend/--resume", "suspended", default=None, help="Deny access without erasing."),
    click.option("--card", metavar="CARD", help="FACILITY:NUMBER, a number, or `last`, the one just read."),
    click.option("--administrator/--no-administrator", default=None, help="May authorise enrolments."),
    click.option("--consent", help="How consent was given."),
    click.option("--retention-days", metavar="DAYS", help="Erase after DAYS without use."),
]


def add_field_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_FIELD_OPTIONS):
        command = option(command)
    return command


def parse_options(
    roster: "Roster", options: Mapping[str, str | bool | None], date_order: "DateOrder | None"
) -> dict[str, Any]:
    """Return the value of each option that was given."""
    from device.operations.parsing.fields import FieldParser
    from device.operations.selection import read_local_date

    parser, values = FieldParser(read_local_date(roster), date_order), {}
    for name, given in options.items():
        try:
            if name == "card" and str(given).strip().lower() == "last":
                values[name] = _read_last_card(roster)
            elif given is not None:
                values[name] = parser.parse_field(name, given) if isinstance(given, str) else given
        except EnrolmentError as error:
            raise EarisError(f"--{name.replace('_', '-')}: {error}") from None
    return values


def _read_last_card(roster: "Roster") -> int:
    from device.service.control_socket import request_unknown_card

    card, age_seconds = request_unknown_card(roster.database.path.parent)
    print_warning(f"using the unknown card that was read {format_duration(age_seconds)} ago")
    return card
