"""Measure how the CPU time and peak memory of `trainer export` grow with the number of generated irises.

    python benchmarks/export_scaling.py DIRECTORY

The images (about 1 GB) are cached in DIRECTORY.
"""

import tempfile
from functools import partial
from pathlib import Path

from harness.datasets import generate_dataset_once
from harness.processes import ProcessUsage, measure_trainer
from harness.terminal import create_parser, print_table

from trainer.synthetic.irises import render_eye

SHOT_COUNT = 10
FRAME_SIZE = (240, 210)
RECIPE_OPTIONS = {"default": [], "kpca-distance": ["--recipe", "kpca-distance"]}
SINGLE_THREAD_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
}


def measure_export(dataset_directory: Path, options: list[str]) -> ProcessUsage:
    with tempfile.TemporaryDirectory() as output_directory:
        arguments = [str(dataset_directory), "--modality", "iris", "--out", f"{output_directory}/model"]
        return measure_trainer(["export", *arguments, *options], SINGLE_THREAD_ENVIRONMENT)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("cache_directory", type=Path, metavar="DIRECTORY")
    parser.add_argument(
        "--people",
        type=int,
        nargs="+",
        default=[250, 2_500],
        metavar="N",
        help=f"the size of each dataset, in people of {SHOT_COUNT} images",
    )
    arguments = parser.parse_args()
    render_image = partial(render_eye, size=FRAME_SIZE)
    directories: dict[int, Path] = {}  # by image count
    for person_count in arguments.people:
        image_count = person_count * SHOT_COUNT
        directory = arguments.cache_directory / str(image_count)
        directories[image_count] = generate_dataset_once(directory, render_image, person_count, SHOT_COUNT)
    rows = [["recipe", "images", "CPU time", "growth", "peak memory"]]
    for recipe_name, options in RECIPE_OPTIONS.items():
        usages = [measure_export(directory, options) for directory in directories.values()]
        for image_count, usage in zip(directories, usages, strict=True):
            growth = usage.cpu_seconds / usages[0].cpu_seconds
            cells = [f"{usage.cpu_seconds:.0f} s", f"{growth:.1f}x", f"{usage.peak_mib:,.0f} MiB"]
            rows.append([recipe_name, f"{image_count:,}", *cells])
    print_table(rows)


if __name__ == "__main__":
    main()
