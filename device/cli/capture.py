"""`device capture`."""

from pathlib import Path

import click

from device.cli.options import PATH, config_option, modality_option
from device.cli.output import print_line
from device.domain.modality import Modality


@click.command("capture")
@click.argument("name", help="The person, who need not be enrolled.")
@click.option(
    "--out",
    "output_directory",
    type=PATH,
    required=True,
    metavar="DIR",
    help="The dataset; the frames go in DIR/NAME.",
)
@click.option(
    "--count",
    "frame_count",
    type=click.IntRange(1, 100),
    default=5,
    metavar="N",
    help="Frames for each lighting.",
)
@modality_option
@config_option
@click.pass_obj
def capture_frames(
    state_directory: Path,
    name: str,
    output_directory: Path,
    frame_count: int,
    modality: Modality | None,
    config_path: Path,
) -> None:
    """Save frames of one person for training, under each lamp."""
    import signal
    import sys

    from device.service.config import read_config
    from device.service.dataset_capture import capture_dataset, select_modality
    from device.service.dataset_writer import DatasetWriter

    config = read_config(config_path)
    writer = DatasetWriter(output_directory, name, select_modality(config, modality))
    for signal_number in (signal.SIGTERM, signal.SIGHUP):  # by default they would exit with a lamp still on
        signal.signal(signal_number, lambda number, _: sys.exit(128 + number))
    saved_count = capture_dataset(config, state_directory, writer, frame_count, print_line)
    print_line(f"frames saved in {writer.directory}: {saved_count}")
