"""Time each command from training to a running door.

Usage: python benchmarks/commands.py SET iris|ear
"""

import socket
import tempfile
import time
from pathlib import Path

from harness.processes import (
    TRAINER_COMMAND,
    USAGE_HEADER,
    build_device_command,
    measure_row,
    start_service,
    write_door_config,
)
from harness.terminal import create_parser, print_table

from device.recognition.dataset import read_dataset

START_TIMEOUT_SECONDS = 60


def measure_start_seconds(work_directory: Path, modality: str) -> float:
    """Time `device run` until it notifies systemd that it controls the lock."""
    config_path, socket_path = write_door_config(work_directory, modality), str(work_directory / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify_socket:
        notify_socket.bind(socket_path)
        notify_socket.settimeout(START_TIMEOUT_SECONDS)
        start = time.perf_counter()
        with start_service(work_directory / "state", config_path, {"NOTIFY_SOCKET": socket_path}):
            notify_socket.recv(64)
            return time.perf_counter() - start


def report_commands(dataset_directory: Path, modality: str, work_directory: Path) -> None:
    images = [path for paths in read_dataset(dataset_directory).values() for path in paths]
    print(f"{dataset_directory.name}, {len(images):,} images", flush=True)
    model, scores, report = (work_directory / name for name in ("door.model", "scores.csv", "report"))
    trainer, device = TRAINER_COMMAND, build_device_command(work_directory / "state")
    modality_option = f"--modality={modality}"
    rows = [
        measure_row("export", *trainer, "export", dataset_directory, modality_option, "--out", model),
        measure_row("score", *trainer, "score", model, dataset_directory, "--out", scores),
        measure_row(
            "evaluate --model", *trainer, "evaluate", dataset_directory, "--model", model, "--out", report
        ),
        measure_row("install", *device, "install", model),
        measure_row("enrol --from", *device, "enrol", "--from", dataset_directory, modality_option),
        measure_row("identify, one image", *device, "identify", images[0], run_count=3),
        measure_row("identify, all", *device, "identify", *images),
        ["run, until ready", f"{measure_start_seconds(work_directory, modality):.3f} s", "", "", ""],
    ]
    print_table([USAGE_HEADER, *rows])


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("dataset_directory", type=Path, metavar="SET")
    parser.add_argument("modality", choices=["iris", "ear"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work_directory:
        report_commands(arguments.dataset_directory, arguments.modality, Path(work_directory))


if __name__ == "__main__":
    main()
