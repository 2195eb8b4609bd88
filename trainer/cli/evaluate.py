"""`trainer evaluate`."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

import click

from device.cli.options import PATH, ValueChoice, force_option, pattern_option
from device.domain.errors import EarisError
from device.domain.modality import Modality
from device.files import is_missing, open_output
from device.formatting import escape_controls
from trainer.cli.options import bits_option, parse_parameters, seed_option, set_option
from trainer.cli.workers import jobs_option, open_worker_pool, scheduler_option

DEFAULT_OUTPUT_PATH = Path("evaluation.html")
DEFAULT_PROTOCOL = "door=2"
SCORE_FILE_PROTOCOL = "pairs=1"


class PaperName(StrEnum):
    TWO_D_PCA = "2dpca"
    CSCER = "cscer"
    KPCA = "kpca"


@click.command("evaluate")
@click.argument(
    "dataset_directory",
    type=PATH,
    required=False,
    metavar="[DATASET]",
    help="One directory of images per identity. Not needed for --scores alone.",
)
@click.option("--modality", type=ValueChoice(Modality), help="What the images show.")
@click.option("--recipe", "recipe_names", multiple=True, help="One of `trainer recipes`; repeatable.")
@click.option("--model", "model_paths", type=PATH, multiple=True, help="An exported model; repeatable.")
@click.option(
    "--scores",
    "score_paths",
    type=PATH,
    multiple=True,
    help="Any system's CSV file with the columns a,b,score or a,b,distance; repeatable.",
)
@click.option(
    "--paper",
    "paper_name",
    type=ValueChoice(PaperName),
    help="Use this paper's protocol, recipes and sweeps.",
)
@click.option(
    "--protocol",
    "protocol_text",
    metavar="KIND=N",
    help=f"door=N, first=N, last=N, leave=N or pairs=N. Default: {DEFAULT_PROTOCOL}, "
    f"or {SCORE_FILE_PROTOCOL} with --scores and no recipe.",
)
@click.option(
    "--sweep",
    "sweep_assignments",
    multiple=True,
    metavar="NAME=A,B,C",
    help="Try each value of a parameter; repeatable.",
)
@bits_option
@set_option
@click.option(
    "--out",
    "output_path",
    type=PATH,
    default=DEFAULT_OUTPUT_PATH,
    help="The report to write; the JSON and a directory of figures, tables and scores go beside it.",
)
@click.option(
    "--pictures",
    "include_images",
    is_flag=True,
    help="Show the worst errors' images, which are biometric data.",
)
@jobs_option
@scheduler_option
@pattern_option
@seed_option
@force_option
def evaluate_dataset(
    dataset_directory: Path | None,
    modality: Modality | None,
    recipe_names: Sequence[str],
    model_paths: Sequence[Path],
    score_paths: Sequence[Path],
    paper_name: PaperName | None,
    protocol_text: str | None,
    sweep_assignments: Sequence[str],
    bits: int | None,
    assignments: Sequence[str],
    output_path: Path,
    include_images: bool,
    job_count: int | None,
    scheduler_address: str | None,
    pattern: str | None,
    seed: int,
    force: bool,
) -> None:
    """Compare recipes, models or score files: print tables, and write a report with its figures and data."""
    if not dataset_directory and (
        not score_paths or recipe_names or model_paths or paper_name or include_images
    ):
        raise click.UsageError("DATASET is missing: only --scores works without the images")

    from device.recognition.dataset import read_dataset
    from trainer.evaluation.charts import render_charts
    from trainer.evaluation.evaluate import evaluate_systems
    from trainer.evaluation.protocols import parse_protocol
    from trainer.evaluation.report import render_html
    from trainer.evaluation.score_files import read_score_files
    from trainer.evaluation.supplement import check_directory, write_supplement
    from trainer.evaluation.systems import PAPER_PRESETS, Systems, plan_sweeps, select_systems
    from trainer.evaluation.text import render_text
    from trainer.output_kinds import HTML_REPORT, JSON_REPORT

    if paper_name:
        preset = PAPER_PRESETS[paper_name]
        modality, protocol_text = modality or preset.modality, protocol_text or preset.protocol
        if not recipe_names:
            recipe_names, sweep_assignments = preset.recipe_names, sweep_assignments or preset.sweeps
    parameters = parse_parameters(assignments, bits)
    recipes, models = select_systems(modality, recipe_names, model_paths, parameters, bool(score_paths))
    modality = modality or next((model.modality for model in models), None)
    sweeps = plan_sweeps(recipes, parse_parameters(sweep_assignments))
    default_protocol = SCORE_FILE_PROTOCOL if score_paths and not recipes else DEFAULT_PROTOCOL
    protocol = parse_protocol(protocol_text or default_protocol)
    if dataset_directory and scheduler_address:
        dataset_directory = dataset_directory.absolute()  # a worker has its own working directory
    root = dataset_directory or Path()
    dataset_name = root.resolve().name if dataset_directory else score_paths[0].stem
    if score_paths:
        dataset, score_files = read_score_files(score_paths, dataset_directory, pattern)
    else:
        dataset, score_files = read_dataset(root, pattern), []
    systems = Systems(modality, recipes, sweeps, models, score_files)
    html_path, json_path, directory = _resolve_output_paths(output_path)
    # Checked and opened first, so that a bad path fails before the long evaluation.
    with (
        open_output(html_path, HTML_REPORT, force=force) as html_file,
        open_output(json_path, JSON_REPORT, force=force) as json_file,
    ):
        check_directory(directory, force)
        with open_worker_pool(job_count, scheduler_address, dataset) as pool:
            evaluation, measurements = evaluate_systems(
                dataset_name, root, dataset, protocol, systems, seed, pool
            )
        charts = render_charts(evaluation)
        json_file.write(evaluation.to_json().encode())
        html_file.write(
            render_html(evaluation, charts, root if include_images else None).encode(errors="replace")
        )
    print(render_text(evaluation), end="\n\n")
    write_supplement(directory, evaluation, measurements, charts, root, force)
    print(escape_controls(f"wrote {html_path} and {json_path}, and the figures and data in {directory}"))


def _resolve_output_paths(path: Path) -> tuple[Path, Path, Path]:
    """Return the HTML, the JSON and the supplement for `--out`: either file, their stem or a directory."""
    try:
        if not is_missing(path) and path.is_dir():  # is_dir alone would hide a permission error
            path /= DEFAULT_OUTPUT_PATH
    except OSError as error:
        raise EarisError(f"cannot write {path}: {error.strerror}") from error
    stem = path.with_suffix("") if path.suffix in (".html", ".json") else path
    return Path(f"{stem}.html"), Path(f"{stem}.json"), Path(f"{stem}-files")
