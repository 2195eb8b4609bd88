"""Time `device import` and `list --csv` at two sizes, and how long an import keeps the service waiting.

Usage: python benchmarks/membership.py
"""

import subprocess
import tempfile
import time
from pathlib import Path

from harness.processes import USAGE_HEADER, ProcessUsage, build_device_command, measure_command
from harness.terminal import create_parser, print_table

from device.storage.roster import Roster

POLL_SECONDS = 0.01


def write_people_file(path: Path, row_count: int, *, year: int, first_card: int) -> Path:
    rows = (
        f"Member {index};group {index % 5};{first_card + index};01.01.2027;30.06.{year}"
        for index in range(row_count)
    )
    path.write_text("\n".join(["Name;Group;Card;Valid from;Valid until", *rows]))
    return path


def write_people_files(directory: Path, row_count: int) -> tuple[Path, Path]:
    """The second file renews everyone, and moves each card to another row."""
    return (
        write_people_file(directory / "new.csv", row_count, year=2030, first_card=1000),
        write_people_file(directory / "renewed.csv", row_count, year=2031, first_card=1001),
    )


def measure_commands(row_count: int) -> dict[str, ProcessUsage]:
    with tempfile.TemporaryDirectory() as directory:
        device = build_device_command(Path(directory, "state"))
        new_path, renewed_path = write_people_files(Path(directory), row_count)
        return {
            "import --dry-run": measure_command([*device, "import", "--dry-run", new_path]),
            "import, all new": measure_command([*device, "import", new_path]),
            "import, unchanged": measure_command([*device, "import", new_path]),
            "import, all changed": measure_command([*device, "import", renewed_path]),
            "list --csv": measure_command([*device, "list", "--csv"]),
        }


def measure_longest_wait(state_directory: Path, path: Path, *, write: bool) -> float:
    """Begin transactions during an import, as the service does, and return the seconds of the slowest."""
    command, longest_seconds = [*build_device_command(state_directory), "import", path], 0.0
    with (
        Roster(state_directory, timeout_seconds=600) as roster,
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process,
    ):
        while process.poll() is None:
            start = time.perf_counter()
            with roster.database.begin_transaction(write=write):
                roster.find_by_card(1000)
            longest_seconds = max(longest_seconds, time.perf_counter() - start)
            time.sleep(POLL_SECONDS)
    return longest_seconds


def measure_waits(row_count: int, *, write: bool) -> list[str]:
    with tempfile.TemporaryDirectory() as directory:
        paths = write_people_files(Path(directory), row_count)
        return [
            f"{measure_longest_wait(Path(directory, 'state'), each, write=write):.2f} s" for each in paths
        ]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--small", type=int, default=1000, help="rows")
    parser.add_argument("--large", type=int, default=10_000, help="rows")
    parser.add_argument("--runs", type=int, default=3, help="the fastest is reported")
    arguments = parser.parse_args()
    sizes = arguments.small, arguments.large
    runs = [[measure_commands(size) for size in sizes] for _ in range(arguments.runs)]
    rows = [[*USAGE_HEADER, "ratio of wall times"]]
    for label in runs[0][0]:
        usages = [min(run[index][label] for run in runs) for index in range(len(sizes))]
        for size, usage in zip(sizes, usages, strict=True):
            ratio = usage.wall_seconds / usages[0].wall_seconds
            rows.append([f"{label}, {size:,} rows", *usage.format_cells(), f"{ratio:.1f}"])
    print_table(rows)
    print()
    print_table(
        [
            [f"longest wait, {arguments.large:,} rows", "all new", "all changed"],
            ["to read", *measure_waits(arguments.large, write=False)],
            ["to write", *measure_waits(arguments.large, write=True)],
        ]
    )


if __name__ == "__main__":
    main()
