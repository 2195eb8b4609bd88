"""`trainer score`."""

from pathlib import Path

import click

from device.cli.options import PATH, force_option, pattern_option
from device.files import open_output
from device.formatting import escape_controls
from trainer.cli.options import dataset_argument
from trainer.cli.workers import jobs_option, open_worker_pool, scheduler_option


@click.command("score")
@click.argument("model_path", type=PATH, metavar="MODEL", help="A file from `trainer export`.")
@dataset_argument
@click.option("--out", "output_path", type=PATH, required=True, help="The CSV file to write.")
@jobs_option
@scheduler_option
@pattern_option
@force_option
def score_dataset(
    model_path: Path,
    dataset_directory: Path,
    output_path: Path,
    job_count: int | None,
    scheduler_address: str | None,
    pattern: str | None,
    force: bool,
) -> None:
    """Write the device's score for every pair of images."""
    from device.recognition.dataset import read_dataset
    from device.recognition.model import read_model
    from trainer.output_kinds import PAIR_SCORES
    from trainer.pair_scores import write_pair_scores

    model = read_model(model_path)
    root = dataset_directory.absolute() if scheduler_address else dataset_directory
    dataset = read_dataset(root, pattern)
    with (
        open_output(output_path, PAIR_SCORES, force=force) as file,
        open_worker_pool(job_count, scheduler_address, dataset) as pool,
    ):
        write_pair_scores(model, root, dataset, file, pool)
    print(escape_controls(f"wrote {output_path}"))
