"""Compare the bulk commands at two roster sizes, or check that the door admits a member during each.

    python benchmarks/roster_scaling.py DIRECTORY times [--commands merge restore]
    python benchmarks/roster_scaling.py DIRECTORY door

Each command runs on a new copy of a door: `enrol` and `merge` on one that has only the member, `install` and
`restore` on one that has everyone. DIRECTORY caches the images (eyes-N) and those doors with their archives
(doors), so that one command can be measured again alone. Delete `doors` after a change of a file format.
"""

import os
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.member import get_event_kind, start_member_door
from harness.processes import (
    USAGE_HEADER,
    Command,
    ProcessUsage,
    build_device_command,
    measure_command,
    run_in_new_process,
)
from harness.terminal import create_parser, print_table

COMMAND_NAMES = ("enrol", "install", "restore", "merge")
SHOT_COUNT = 3
MEMBER_IDENTITY = 10**6  # in no dataset
EVENT_KINDS = {"granted": "grants", "denied": "denials", "fault": "faults"}


def write_inputs(work_directory: Path, person_counts: Sequence[int]) -> None:
    """Write the datasets, the member's images, a second model and the passphrase."""
    # Imported here, to keep them out of the process that starts the measured commands.
    from harness.datasets import generate_dataset_once
    from msgspec.structs import replace

    from device.domain.modality import Modality
    from device.recognition.model import STARTER_PATHS, read_model
    from trainer.synthetic.datasets import write_dataset
    from trainer.synthetic.irises import render_eye

    for person_count in person_counts:
        generate_dataset_once(work_directory / f"eyes-{person_count}", render_eye, person_count, SHOT_COUNT)
    write_dataset(work_directory / "member", render_eye, [MEMBER_IDENTITY], SHOT_COUNT + 1)
    (work_directory / "other.model").write_bytes(
        replace(read_model(STARTER_PATHS[Modality.IRIS]), recipe="other").to_bytes()
    )
    (work_directory / "passphrase").write_text("correct horse battery staple")


def run_device(state_directory: Path, *arguments: str | Path) -> str:
    """Run a command that is not measured, and return its output."""
    command = [*build_device_command(state_directory), *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


class Workspace:
    """The files for one roster size. Those that are missing are created on first use."""

    def __init__(self, work_directory: Path, person_count: int) -> None:
        self.person_count = person_count
        self.state_directory = work_directory / "run" / "state"
        *self._reference_paths, self.probe_path = sorted(work_directory.glob("member/*/*"))
        self._work_directory = work_directory
        self._member_door = work_directory / "doors" / "member"
        self._full_door = work_directory / "doors" / str(person_count) / "state"

    def prepare_command(self, name: str) -> Command:
        """Reset `state_directory` to the door on which the command `name` runs, and return the command."""
        passphrase_option = f"--passphrase-file={self._work_directory / 'passphrase'}"
        if not self._member_door.exists():
            self._reset_state(None)
            run_device(self.state_directory, "enrol", "member", *self._reference_paths)
            self._move_state(self._member_door)
        if name != "enrol" and not self._full_door.exists():
            self.measure_run("enrol")
        backup_path, export_path = map(self._full_door.with_name, ("door.backup", "people.earis"))
        if name == "restore" and not backup_path.exists():
            run_device(self._full_door, "backup", backup_path, passphrase_option)
        if name == "merge" and not export_path.exists():
            run_device(self._full_door, "export", "--all", "--out", export_path, passphrase_option)
        arguments: dict[str, Command] = {
            "enrol": ["--from", self._work_directory / f"eyes-{self.person_count}"],
            "install": [self._work_directory / "other.model"],
            "restore": ["--replace", backup_path, passphrase_option],
            "merge": [export_path, passphrase_option],
        }
        self._reset_state(self._member_door if name in ("enrol", "merge") else self._full_door)
        return [*build_device_command(self.state_directory), name, *arguments[name]]

    def measure_run(self, name: str) -> tuple[ProcessUsage, int]:
        """Return the usage of the command `name`, and the number of people that the door then has."""
        usage = measure_command(self.prepare_command(name))
        enrolled_count = self.count_people()
        # `enrol --from` also exits with 1 if it skips one person, but then it prints this summary.
        if usage.exit_code and "not enrolled: " not in usage.stderr:
            sys.exit(f"{name} failed with {self.person_count:,} people: {usage.stderr}")
        if name == "enrol" and not self._full_door.exists():
            self._move_state(self._full_door)
        return usage, enrolled_count

    def count_people(self) -> int:
        return len(run_device(self.state_directory, "list", "--json").splitlines())

    def _reset_state(self, source_directory: Path | None) -> None:
        shutil.rmtree(self.state_directory.parent, ignore_errors=True)
        self.state_directory.parent.mkdir()
        if source_directory:
            shutil.copytree(source_directory, self.state_directory)
            os.sync()  # or the command's first fsync would write the whole copy

    def _move_state(self, destination: Path) -> None:
        destination.parent.mkdir(parents=True, exist_ok=True)
        self.state_directory.rename(destination)


def report_times(small: Workspace, large: Workspace, names: Sequence[str], run_count: int) -> None:
    rows = [[*USAGE_HEADER, "people afterwards", "wall time ratio", "CPU time ratio"]]
    for name in names:
        # The sizes alternate, so that a change in the machine's load affects both.
        runs = [(small.measure_run(name), large.measure_run(name)) for _ in range(run_count)]
        results = [min(each) for each in zip(*runs, strict=True)]
        baseline = results[0][0]
        for workspace, (usage, enrolled_count) in zip((small, large), results, strict=True):
            ratios = usage.wall_seconds / baseline.wall_seconds, usage.cpu_seconds / baseline.cpu_seconds
            cells = [*usage.format_cells(), f"{enrolled_count:,}", *(f"{ratio:.1f}" for ratio in ratios)]
            rows.append([f"{name}, {workspace.person_count:,} people", *cells])
    print_table(rows)


def report_admissions(workspace: Workspace, names: Sequence[str]) -> None:
    """The counts include one presentation after the command, when the service may be reloading the roster."""
    rows = [[*USAGE_HEADER, "people afterwards", *EVENT_KINDS.values(), "longest wait", "wait afterwards"]]
    failures = Counter[str]()
    for name in names:
        command = workspace.prepare_command(name)
        with (
            start_member_door(workspace.state_directory, workspace.probe_path) as member,
            ThreadPoolExecutor(1) as executor,
        ):
            usage = executor.submit(measure_command, command)
            waits = [member.wait_for_grant()]
            while not usage.done():
                waits.append(member.wait_for_grant())
            final_wait = member.wait_for_grant()
        counts = Counter(map(get_event_kind, member.events))
        failures.update(
            f"{name}, {line}" for line in member.events if get_event_kind(line) in ("denied", "fault")
        )
        rows.append(
            [
                f"{name}, {workspace.person_count:,} people",
                *usage.result().format_cells(),
                f"{workspace.count_people():,}",
                *(str(counts[kind]) for kind in EVENT_KINDS),
                *(f"{seconds:.2f} s" for seconds in (max(waits), final_wait)),
            ]
        )
    print_table(rows)
    for line, count in failures.items():
        print(f"{count} x {line}")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("work_directory", type=Path, metavar="DIRECTORY")
    parser.add_argument("check", choices=["times", "door"])
    parser.add_argument("--small", type=int, default=1000, metavar="N", help="times: people in the baseline")
    parser.add_argument("--large", type=int, default=10_000, metavar="N", help="people")
    parser.add_argument("--commands", nargs="+", choices=COMMAND_NAMES, default=COMMAND_NAMES, help="to run")
    parser.add_argument("--runs", type=int, default=1, metavar="N", help="times: the fastest is reported")
    arguments = parser.parse_args()
    person_counts = [arguments.small, arguments.large] if arguments.check == "times" else [arguments.large]
    run_in_new_process(write_inputs, arguments.work_directory, person_counts)
    workspaces = [Workspace(arguments.work_directory, person_count) for person_count in person_counts]
    if arguments.check == "times":
        report_times(workspaces[0], workspaces[1], arguments.commands, arguments.runs)
    else:
        report_admissions(workspaces[0], arguments.commands)


if __name__ == "__main__":
    main()
