"""`device backup`, `restore`, `export` and `merge`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from device.cli.options import PATH, force_option
from device.cli.output import print_administrator_warning, print_line, print_warning
from device.cli.passphrase import passphrase_option, read_passphrase
from device.domain.errors import EarisError
from device.formatting import format_person_count, format_time

if TYPE_CHECKING:
    from device.operations.merge import MergeResult

_file_argument = click.argument("path", type=PATH, metavar="FILE")


@click.command("backup")
@_file_argument
@passphrase_option
@force_option
@click.pass_obj
def write_backup(state_directory: Path, path: Path, passphrase_path: Path | None, force: bool) -> None:
    """Write the people, models and log to one encrypted file."""
    from device.operations import export
    from device.storage.roster import Roster

    _check_output_path(state_directory, path)
    with Roster(state_directory, create=False) as roster:
        for warning in export.write_backup(
            roster, path, read_passphrase(passphrase_path, confirm=True), force=force
        ):
            print_warning(warning)
        print_line(f"backed up {format_person_count(len(roster.list_people()))} to {path}")


@click.command("restore")
@_file_argument
@click.option("--replace", is_flag=True, help="Replace the current roster, but for its revocations and log.")
@passphrase_option
@click.pass_obj
def restore_backup(state_directory: Path, path: Path, replace: bool, passphrase_path: Path | None) -> None:
    """Restore a door from a file of `device backup`."""
    from device.operations import restore
    from device.operations.restore_plan import list_restore_warnings
    from device.storage.roster import Roster

    plan = restore.restore_backup(state_directory, path, read_passphrase(passphrase_path), replace=replace)
    with Roster(state_directory, create=False) as roster:
        if plan.created:
            print_line(f"the backup is from {format_time(plan.created, roster.values.read_time_zone())}")
        for warning in list_restore_warnings(plan):
            print_warning(warning)
        if roster.site.is_member():
            print_warning("this door is in a site, which brings back the later changes that have reached it")
        if not plan.is_applied:
            raise EarisError(f"people are enrolled in {state_directory}; add --replace to overwrite them")
        print_line(f"restored {format_person_count(plan.person_count)}")
        print_administrator_warning(roster)


@click.command("export")
@click.option("--out", "output_path", type=PATH, required=True, metavar="FILE", help="The file to write.")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--all", "include_all", is_flag=True, help="Export everyone who is enrolled.")
@passphrase_option
@force_option
@click.pass_obj
def export_people(
    state_directory: Path,
    output_path: Path,
    names: tuple[str, ...],
    include_all: bool,
    passphrase_path: Path | None,
    force: bool,
) -> None:
    """Write the named people, and all removals, to an encrypted file for another door."""
    from device.operations import export
    from device.storage.roster import Roster

    _check_output_path(state_directory, output_path)
    with Roster(state_directory, create=False) as roster:
        named_people = list(dict.fromkeys(map(roster.get_person, names)))
        people = roster.list_people() if include_all else named_people
        passphrase = read_passphrase(passphrase_path, confirm=True)
        for warning in export.export_people(roster, people, output_path, passphrase, force=force):
            print_warning(warning)
    print_line(f"exported {format_person_count(len(people))}, and all removals, to {output_path}")


@click.command("merge")
@_file_argument
@passphrase_option
@click.pass_obj
def merge_people(state_directory: Path, path: Path, passphrase_path: Path | None) -> None:
    """Apply the people, changes and removals that another door exported."""
    from device.operations import merge
    from device.storage.roster import Roster

    passphrase = read_passphrase(passphrase_path)
    with Roster(state_directory) as roster:
        result = merge.merge_people(roster, path, passphrase)
        print_merge_result(result)
        print_line(f"{len(result.added)} added, {len(result.updated)} updated, {len(result.removed)} removed")
        print_administrator_warning(roster)
    raise SystemExit(1 if result.problems else 0)


def print_merge_result(result: "MergeResult") -> None:
    for verb, people in [("removed", result.removed), ("added", result.added), ("updated", result.updated)]:
        for person in people.values():
            print_line(f"{verb} {person.name}")
    for text in [*result.notes, *result.problems]:
        print_warning(text)


def _check_output_path(state_directory: Path, output_path: Path) -> None:
    from device.storage.state_files import ROSTER_FILE_NAME

    if output_path.resolve().is_relative_to(state_directory.resolve()):
        raise EarisError(f"write the file outside {state_directory}, where it would outlast `device remove`")
    try:  # a mistyped --state must not overwrite a good backup with an empty one
        (state_directory / ROSTER_FILE_NAME).stat()
    except OSError as error:
        raise EarisError(f"{error.filename}: {error.strerror}") from error
