"""`device import`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from device.cli.field_options import date_order_option
from device.cli.options import PATH
from device.cli.output import print_administrator_warning, print_line, print_warning
from device.domain.errors import EarisError

if TYPE_CHECKING:
    from device.operations.import_plan import ImportPlan
    from device.operations.parsing.dates import DateOrder


@click.command("import")
@click.argument("path", metavar="FILE.csv", type=PATH, help="With the columns of `device list --csv`.")
@click.option("--dry-run", "is_dry_run", is_flag=True, help="Show the changes, and store nothing.")
@date_order_option
@click.pass_obj
def import_people(
    state_directory: Path, path: Path, is_dry_run: bool, date_order: "DateOrder | None"
) -> None:
    """Add or update the people in a spreadsheet: all of them, or none."""
    from device.operations.import_plan import plan_import
    from device.operations.people_csv import decode_people
    from device.operations.people_import import apply_import
    from device.operations.selection import read_local_date
    from device.storage.roster import Roster

    content = _read_file(path)
    with Roster(state_directory, create=False) as roster:
        plan = plan_import(roster, decode_people(content, read_local_date(roster), date_order))
        is_first_use = roster.is_unused()
    if is_dry_run:
        _print_plan(plan, "dry run, nothing was stored: ")
        return
    with Roster(state_directory) as roster:
        plan = apply_import(roster, plan)
        _print_plan(plan)
        if is_first_use or any(edit.person and edit.person.administrator for edit in plan.edits):
            print_administrator_warning(roster)


def _read_file(path: Path) -> bytes:
    from device.operations.parsing.table import MAX_FILE_BYTES

    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)  # enough to detect a larger one
    except OSError as error:
        raise EarisError(f"cannot read {path}: {error.strerror}") from None


def _print_plan(plan: "ImportPlan", summary_prefix: str = "") -> None:
    for edit in plan.edits:
        print_line(edit.format_edit())
    for warning in plan.list_warnings():
        print_warning(warning)
    print_line(summary_prefix + plan.format_summary())
