"""`trainer export`."""

from collections.abc import Sequence
from pathlib import Path

import click

from device.cli.options import PATH, ValueChoice, create_fpir_option, force_option, pattern_option
from device.domain.modality import Modality
from device.files import open_output
from device.formatting import escape_controls
from trainer.cli.options import bits_option, dataset_argument, parse_parameters, seed_option, set_option


@click.command("export")
@dataset_argument
@click.option("--modality", type=ValueChoice(Modality), required=True, help="What the images show.")
@click.option("--out", "output_path", type=PATH, required=True, help="The model file to write.")
@click.option("--recipe", "recipe_name", help="One of `trainer recipes`.")
@bits_option
@set_option
@click.option("--enrol", is_flag=True, help="Pack the dataset's people into the model.")
@create_fpir_option(
    "The target FPIR: the probability that one attempt by a person who is not enrolled opens the door. "
    "Default: 1e-4 iris, 1e-3 ear."
)
@pattern_option
@seed_option
@force_option
def export_model(
    dataset_directory: Path,
    modality: Modality,
    output_path: Path,
    recipe_name: str | None,
    bits: int | None,
    assignments: Sequence[str],
    enrol: bool,
    target_fpir: float | None,
    pattern: str | None,
    seed: int,
    force: bool,
) -> None:
    """Fit a recipe, calibrate it on held-out people, check it in onnxruntime and write the model."""
    from device.recognition.components import build_matcher
    from device.recognition.dataset import scan_dataset
    from trainer.output_kinds import MODEL, TRAINING_RECORD
    from trainer.recipes import find_recipe
    from trainer.training import train_model
    from trainer.training_record import encode_record, get_record_path

    recipe = find_recipe(modality, recipe_name).replace_parameters(parse_parameters(assignments, bits))
    scan = scan_dataset(dataset_directory, pattern)
    scan.log_omissions()
    # Opened first, so that a bad path fails before the long fit.
    with (
        open_output(output_path, MODEL, force=force) as file,
        open_output(get_record_path(output_path), TRAINING_RECORD, force=force) as record_file,
    ):
        model = train_model(
            scan.group_identities(),
            recipe,
            seed=seed,
            target_fpir=target_fpir,
            enrol=enrol,
            sides=scan.get_sides(),
            may_keep_starter=True,
        )
        file.write(model.to_bytes())
        record_file.write(encode_record(model, scan.labels))
    calibration = model.calibration
    template_bytes = build_matcher(model.matcher).template_bytes
    print(
        f"wrote {escape_controls(str(output_path))}: {modality}, {model.recipe}, "
        f"{template_bytes:,} bytes a template, {len(model.group_people())} enrolled",
        f"target FPIR (stranger rate): 1 in {1 / calibration.target_fpir:,.0f} attempts",
        f"the calibration is based on {calibration.basis}",
        f"FMR is measured down to 1 in {10**calibration.max_measured_score:,.0f}, and extrapolated below"
        if calibration.max_measured_score
        else "FMR is not measured: the dataset is too small",
        sep="\n",
    )
