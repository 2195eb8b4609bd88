"""Time the commands that use the roster, with generated irises.

    python benchmarks/roster.py DIRECTORY

The images are cached in DIRECTORY.
"""

import os
import shutil
import sys
from datetime import date, timedelta
from pathlib import Path

from harness.processes import (
    DEVICE_COMMAND,
    USAGE_HEADER,
    build_device_command,
    measure_row,
    run_in_new_process,
)
from harness.terminal import create_parser, print_table

SHOT_COUNT = 3
TEMPLATES_PER_PERSON = 4  # in the large roster


def write_inputs(
    dataset_directory: Path, run_directory: Path, person_count: int, template_count: int
) -> None:
    """Write the images, a second model, and a large roster whose templates are random bytes."""
    # Imported here, to keep them out of the process that starts the measured commands.
    from harness.datasets import generate_dataset_once
    from harness.galleries import PADDING_SAMPLE
    from msgspec.structs import replace

    from device.domain.modality import Modality
    from device.domain.person_state import StoredReference
    from device.operations.people import create_person
    from device.operations.template_encoder import TemplateEncoder, activate_model
    from device.recognition.model import STARTER_PATHS, read_model
    from device.storage.roster import Roster
    from trainer.synthetic.irises import render_eye

    generate_dataset_once(dataset_directory, render_eye, person_count, SHOT_COUNT)
    (run_directory / "other.model").write_bytes(
        replace(read_model(STARTER_PATHS[Modality.IRIS]), recipe="other").to_bytes()
    )
    (run_directory / "passphrase").write_text("correct horse battery staple")
    with Roster(run_directory / "large") as roster:
        # Without the starter's digest the templates count as stale, and are re-encoded from the samples.
        encoder = TemplateEncoder(Modality.IRIS)
        activate_model(roster, encoder)
        template_bytes = encoder.recogniser.matcher.template_bytes
        template_set = roster.references.get_active_set(Modality.IRIS)
        references = dict.fromkeys(range(TEMPLATES_PER_PERSON), StoredReference(PADDING_SAMPLE.to_bytes()))
        with roster.database.begin_transaction():
            for name in map(str, range(template_count // TEMPLATES_PER_PERSON)):
                person = create_person(roster, f"Member {name}", modalities=(Modality.IRIS,))
                templates = [os.urandom(template_bytes) for _ in range(TEMPLATES_PER_PERSON)]
                roster.references.write_references(person.id, Modality.IRIS, references)
                roster.references.write_templates(person.id, template_set, templates)


def write_detailed_roster(state_directory: Path, person_count: int) -> None:
    """Everyone has a last use, and every second person a group, a card and an end date."""
    from device.domain.time import get_utc_time
    from device.operations.people import create_person, edit_person
    from device.storage.roster import Roster

    with Roster(state_directory) as roster, roster.database.begin_transaction():
        for number in range(person_count):
            last_used = get_utc_time() - timedelta(minutes=number)
            person = create_person(roster, f"Member {os.urandom(8).hex()}", last_used=last_used)
            if number % 2:
                edit_person(roster, person, {"group": "staff", "card": number, "valid_until": date.max})


def report_commands(work_directory: Path, person_count: int, template_count: int, run_count: int) -> None:
    dataset_directory, run_directory = work_directory / f"eyes-{person_count}", work_directory / "run"
    shutil.rmtree(run_directory, ignore_errors=True)
    run_directory.mkdir(parents=True)
    run_in_new_process(write_inputs, dataset_directory, run_directory, person_count, template_count)
    run_in_new_process(
        write_detailed_roster, run_directory / "detailed", template_count // TEMPLATES_PER_PERSON
    )

    images = sorted(dataset_directory.glob("synthetic-000/*"))
    backup_path, export_path = run_directory / "door.backup", run_directory / "people.earis"
    passphrase_option = f"--passphrase-file={run_directory / 'passphrase'}"
    single, medium, restored, merged, large, detailed = (
        build_device_command(run_directory / name)
        for name in ("single", "medium", "restored", "merged", "large", "detailed")
    )
    slow_run_count = min(run_count, 3)
    rows = [
        measure_row("import typer", sys.executable, "-c", "import typer", run_count=run_count),
        measure_row("--help", *DEVICE_COMMAND, "--help", run_count=run_count),
        measure_row(f"enrol, 1 person with {SHOT_COUNT} images", *single, "enrol", "Ada", *images),
        measure_row("  list", *single, "list", run_count=run_count),
        measure_row("  identify", *single, "identify", images[0], run_count=slow_run_count),
        measure_row(f"enrol --from, {person_count:,} people", *medium, "enrol", "--from", dataset_directory),
        measure_row("  list", *medium, "list", run_count=run_count),
        measure_row("  identify", *medium, "identify", images[0], run_count=slow_run_count),
        measure_row("  install", *medium, "install", run_directory / "other.model"),
        measure_row("  backup", *medium, "backup", backup_path, passphrase_option),
        measure_row("  restore", *restored, "restore", backup_path, passphrase_option),
        measure_row("  export --all", *medium, "export", "--all", "--out", export_path, passphrase_option),
        measure_row("  merge", *merged, "merge", export_path, passphrase_option),
        measure_row("  remove", *medium, "remove", "synthetic-000"),
        measure_row(
            f"identify, {template_count:,} templates", *large, "identify", images[0], run_count=slow_run_count
        ),
        measure_row("  list", *large, "list", run_count=run_count),
        measure_row("  list, with last uses and settings", *detailed, "list", run_count=run_count),
        measure_row("  enrol", *large, "enrol", "Ada", *images),
        measure_row("  remove", *large, "remove", "Ada"),
    ]
    print_table([USAGE_HEADER, *rows])


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("work_directory", type=Path, metavar="DIRECTORY")
    parser.add_argument("--people", type=int, default=1000, metavar="N", help="enrolled from images")
    parser.add_argument("--templates", type=int, default=100_000, metavar="N", help="in the large roster")
    parser.add_argument("--runs", type=int, default=15, metavar="N", help="at most, of a read-only command")
    arguments = parser.parse_args()
    report_commands(arguments.work_directory, arguments.people, arguments.templates, arguments.runs)


if __name__ == "__main__":
    main()
