"""The `device` command. Each subcommand imports its dependencies lazily, so that start-up is fast."""

import atexit
import gc
import io
import os
import sys
from pathlib import Path

import click

from device.cli import (
    access,
    archives,
    bench,
    capture,
    change,
    console,
    enrol,
    guest,
    hours,
    identify,
    log,
    models,
    pair,
    people,
    people_import,
    report,
    service,
    site,
)
from device.cli.confirmations import report_confirmations
from device.cli.options import CommandGroup, version_option
from device.domain.errors import EarisError
from device.formatting import escape_controls
from device.service.default_paths import DEFAULT_STATE_DIRECTORY

_REPLICATED_COMMANDS = (
    *("access", "add", "change", "enrol", "guest", "holidays", "hours"),
    *("import", "install", "merge", "remove", "rename", "site"),
)


@click.group(
    cls=CommandGroup,
    commands=[
        *(service.run_door, service.check_door, service.show_status, bench.benchmark_decision),
        *(service.open_enrolment_window, service.clear_lockout, capture.capture_frames),
        *(access.set_access_mode, access.unlock_door, access.lock_door, pair.open_pairing_window),
        *(enrol.enrol_people, identify.identify_images, people.list_people, people.rename_person),
        *(change.add_person, people_import.import_people),
        *(change.change_people, people.remove_person, report.report_person, log.show_log),
        *(guest.issue_guest_code, hours.set_hours, hours.set_holidays),
        *(models.install_model, models.roll_back_model),
        *(archives.write_backup, archives.restore_backup, archives.export_people, archives.merge_people),
        console.manage_console,
        site.manage_site,
    ],
    context_settings={"max_content_width": 110, "show_default": True},
)
@click.option(
    "--state",
    "state_directory",
    type=click.Path(path_type=Path, file_okay=False, readable=False),
    default=DEFAULT_STATE_DIRECTORY,
    metavar="DIR",
    envvar="EARIS_STATE",
    show_envvar=True,
    help="The directory of the door's roster.",
)
@version_option
@click.pass_context
def app(context: click.Context, state_directory: Path) -> None:
    """Run an Earis door, and manage the people who use it."""
    context.obj = state_directory
    if context.invoked_subcommand in _REPLICATED_COMMANDS:
        context.with_resource(report_confirmations(state_directory))


def main() -> None:
    # One frame is too little work to parallelise: idle pool threads would spin, and slow it down.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    atexit.register(gc.freeze)  # the final collection would take a tenth of a short command's time
    if isinstance(sys.stdout, io.TextIOWrapper):  # print a name that the terminal's encoding lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except EarisError as error:
        sys.exit(f"device: {escape_controls(str(error), keep_newlines=True)}")
