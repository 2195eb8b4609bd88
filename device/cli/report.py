"""`device report`."""

from pathlib import Path

import click

from device.cli.log import print_entries
from device.cli.options import json_option, name_argument
from device.cli.output import print_line, print_table


@click.command("report")
@name_argument
@json_option
@click.pass_obj
def report_person(state_directory: Path, name: str, as_json: bool) -> None:
    """Print everything that this door holds about one person."""
    import msgspec

    from device.operations.report import create_report, list_report_rows
    from device.storage.roster import Roster

    with Roster(state_directory, create=False) as roster:
        report, time_zone = create_report(roster, name), roster.values.read_time_zone()
    if as_json:
        print(msgspec.json.encode(report).decode())
        return
    if report.person:
        print_table(list(list_report_rows(report, time_zone)))
    else:
        print_line(f"{name} is not enrolled; `device remove` erases the name from these entries")
    print_line("")
    print_entries(report.log, time_zone)
