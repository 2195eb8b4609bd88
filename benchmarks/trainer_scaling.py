"""Time each trainer command for both modalities, on generated images at one and ten times the usual size.

    python benchmarks/trainer_scaling.py DIRECTORY

The images are cached in DIRECTORY. A command's CPU time should grow no faster than its job: with the
images for `export`, and with the comparisons for the others.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from harness.datasets import generate_dataset_once
from harness.processes import Command, ProcessUsage, measure_trainer
from harness.terminal import create_parser, print_table

from device.domain.modality import Modality
from device.recognition.model import STARTER_PATHS
from trainer.synthetic.ears import render_ear
from trainer.synthetic.irises import render_eye

SHOT_COUNT = 5
RENDERERS = {"iris": partial(render_eye, size=(240, 210)), "ear": partial(render_ear, shape=(240, 320))}
COMMAND_NAMES = ["export", "score", "evaluate-scores", "evaluate-model", "evaluate"]


def build_arguments(name: str, modality: str, dataset_directory: Path, work_directory: Path) -> Command:
    """`evaluate-scores` reads the output of `score`."""
    model_path, score_path = STARTER_PATHS[Modality(modality)], work_directory / "scores.csv"
    evaluate: Command = ["evaluate", dataset_directory, "--out", work_directory / "report", "--jobs=1"]
    arguments: dict[str, Command] = {
        "export": ["export", dataset_directory, "--modality", modality, "--out", work_directory / "model"],
        "score": ["score", model_path, dataset_directory, "--out", score_path, "--jobs=1"],
        "evaluate-scores": [*evaluate, "--scores", score_path],
        "evaluate-model": [*evaluate, "--model", model_path],
        "evaluate": [*evaluate, "--modality", modality],
    }
    return arguments[name]


def measure_commands(names: list[str], modality: str, dataset_directory: Path) -> list[ProcessUsage]:
    usages = []
    with tempfile.TemporaryDirectory() as work_directory:
        for name in names:
            arguments = build_arguments(name, modality, dataset_directory, Path(work_directory))
            usage = measure_trainer(arguments)
            print(f"{dataset_directory.name}, {name}: {usage.cpu_seconds:.1f} s", file=sys.stderr, flush=True)
            usages.append(usage)
    return usages


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("cache_directory", type=Path, metavar="DIRECTORY")
    parser.add_argument("--modalities", nargs="+", choices=RENDERERS, default=list(RENDERERS))
    parser.add_argument("--commands", nargs="+", choices=COMMAND_NAMES, default=COMMAND_NAMES)
    parser.add_argument(
        "--people",
        type=int,
        nargs=2,
        default=[40, 400],
        metavar="N",
        help=f"the two sizes, in people of {SHOT_COUNT} images",
    )
    arguments = parser.parse_args()
    sizes = [f"{count * SHOT_COUNT:,} images" for count in arguments.people]
    rows = [["modality", "command", *sizes, "growth", "peak memory"]]
    for modality in arguments.modalities:
        usages = []
        for count in arguments.people:
            directory = arguments.cache_directory / f"{modality}-{count}"
            generate_dataset_once(directory, RENDERERS[modality], count, SHOT_COUNT)
            usages.append(measure_commands(arguments.commands, modality, directory))
        for name, small, large in zip(arguments.commands, *usages, strict=True):
            times = [f"{usage.cpu_seconds:.1f} s" for usage in (small, large)]
            growth = f"{large.cpu_seconds / small.cpu_seconds:.1f}x"
            rows.append([modality, name, *times, growth, f"{small.peak_mib:,.0f}, {large.peak_mib:,.0f} MiB"])
    print_table(rows)


if __name__ == "__main__":
    main()
