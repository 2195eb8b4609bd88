"""Time `trainer score` and `trainer evaluate --model` against another checkout, each with its iris starter.

git worktree add BASELINE 71ed829
python benchmarks/trainer_speed.py SET [--baseline BASELINE]
"""

import tempfile
from pathlib import Path

from harness.processes import Command, ProcessUsage, measure_trainer
from harness.terminal import create_parser, print_table

REPOSITORY = Path(__file__).resolve().parents[1]
MODEL_PATH = "device/recognition/iris/starter.model"


def measure_checkout(checkout: Path, name: str, dataset_directory: Path) -> ProcessUsage:
    model_path = checkout / MODEL_PATH
    arguments: Command = [model_path] if name == "score" else ["--model", model_path]
    # PYTHONSAFEPATH keeps the working directory, which may be the other checkout, out of sys.path.
    environment = {"PYTHONPATH": str(checkout), "PYTHONSAFEPATH": "1"}
    with tempfile.TemporaryDirectory() as directory:
        return measure_trainer(
            [name, *arguments, dataset_directory, "--out", f"{directory}/out"], environment
        )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("dataset_directory", type=Path, metavar="SET")
    parser.add_argument("--baseline", type=Path, help="another checkout of Earis")
    arguments = parser.parse_args()
    rows = [["command", "checkout", "wall time", "CPU time", "peak memory"]]
    for name in ("score", "evaluate"):
        current = measure_checkout(REPOSITORY, name, arguments.dataset_directory)
        rows.append([name, "this", *current.format_cells()[:3]])
        if arguments.baseline:
            baseline = measure_checkout(arguments.baseline.resolve(), name, arguments.dataset_directory)
            ratios = baseline.wall_seconds / current.wall_seconds, baseline.cpu_seconds / current.cpu_seconds
            rows.append([name, "baseline", *baseline.format_cells()[:3]])
            rows.append([name, "speed-up", *(f"{ratio:.2f}x" for ratio in ratios), ""])
    print_table(rows)


if __name__ == "__main__":
    main()
