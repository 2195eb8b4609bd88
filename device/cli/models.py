"""`device install` and `rollback`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from device.cli.options import PATH, modality_option
from device.cli.output import print_administrator_warning, print_line, print_warning
from device.domain.modality import Modality
from device.formatting import format_person_count

if TYPE_CHECKING:
    from device.operations.models import InstallResult

_force_option = click.option(
    "--force", is_flag=True, help="Accept another preprocessor, although people must enrol again."
)


@click.command("install")
@click.argument("path", type=PATH, metavar="MODEL", help="A file from `trainer export`.")
@_force_option
@click.pass_obj
def install_model(state_directory: Path, path: Path, force: bool) -> None:
    """Self-test a model, activate it and re-encode everyone."""
    from device.operations import models
    from device.recognition.model import read_model
    from device.storage.roster import Roster

    model = read_model(path)
    with Roster(state_directory) as roster:
        result = models.install_model(roster, model, force=force)
        _print_result("installed", result)
        if model.people:
            print_line(f"enrolled {format_person_count(result.enrolled_count)} from the model")
            print_line(f"{path} still holds their biometrics: delete it when you no longer need it")
            print_administrator_warning(roster)


@click.command("rollback")
@modality_option
@_force_option
@click.pass_obj
def roll_back_model(state_directory: Path, modality: Modality | None, force: bool) -> None:
    """Reactivate the model that was active before the last install."""
    from device.operations import models
    from device.storage.roster import Roster

    with Roster(state_directory, create=False) as roster:
        _print_result("rolled back to", models.roll_back_model(roster, modality, force=force))


def _print_result(verb: str, result: "InstallResult") -> None:
    print_line(f"{verb} {result.format_summary()}")
    for warning in result.list_warnings():
        print_warning(warning)
