"""`device identify`."""

import time
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from device.cli.options import PATH, create_fpir_option, json_option, modality_option
from device.cli.output import print_line, print_warning
from device.domain.errors import ConfigError
from device.domain.modality import Modality
from device.service.default_paths import DEFAULT_CONFIG_PATH, DEFAULT_STATE_DIRECTORY

if TYPE_CHECKING:
    from device.operations.identification import Answer
    from device.service.config import Config


@click.command("identify")
@click.argument("images", nargs=-1, required=True, metavar="IMAGE...")
@json_option
@modality_option
@create_fpir_option("The target FPIR. Default: the config's or the model's.")
@click.option(
    "--config",
    "config_path",
    type=PATH,
    help="A door's config. Default: the installed one, for the default --state.",
)
@click.pass_obj
def identify_images(
    state_directory: Path,
    images: tuple[str, ...],
    as_json: bool,
    modality: Modality | None,
    target_fpir: float | None,
    config_path: Path | None,
) -> None:
    """Identify the person in each image. The lock never moves, and no liveness check is made."""
    from device.operations.gallery_cache import GalleryCache
    from device.operations.identification import identify_image, resolve_modality
    from device.storage.roster import Roster

    config = _read_optional_config(config_path, state_directory)
    target_fpir = target_fpir or (config.recognition.target_fpir if config else None)
    today = datetime.now(config.access.get_time_zone() if config else None).date()
    has_error = False
    with Roster(state_directory, create=False) as roster:
        galleries, modality = GalleryCache(roster), resolve_modality(roster, modality)
        galleries.get_recogniser(modality)  # load now, so that the first image's time excludes it
        print_warning("no liveness check is made on stored images: a photograph can pass")
        for image in images:
            start = time.perf_counter()
            answer = identify_image(galleries, modality, Path(image), target_fpir, today)
            elapsed_ms = 1000 * (time.perf_counter() - start)
            has_error |= answer.decision == "error"
            print_line(_format_json(image, answer, elapsed_ms) if as_json else _format_text(image, answer))
    raise SystemExit(int(has_error))


def _read_optional_config(path: Path | None, state_directory: Path) -> "Config | None":
    from device.files import is_missing

    try:
        if path is None and (state_directory != DEFAULT_STATE_DIRECTORY or is_missing(DEFAULT_CONFIG_PATH)):
            return None
    except OSError as error:
        raise ConfigError(f"{DEFAULT_CONFIG_PATH}: {error.strerror}; try sudo") from error
    from device.service.config import read_config

    return read_config(path or DEFAULT_CONFIG_PATH)


def _format_json(image: str, answer: "Answer", elapsed_ms: float) -> str:
    import json

    from msgspec.structs import asdict

    return json.dumps({"image": image, **asdict(answer), "ms": round(elapsed_ms, 3)})


def _format_text(image: str, answer: "Answer") -> str:
    if answer.candidate is None:
        return f"{image}: {answer.decision}, {answer.reason.removeprefix(f'{Path(image)}: ')}"
    score = f"score {answer.score:.1f} by {answer.stage}"
    if answer:
        return f"{image}: granted, {answer.person} ({score})"
    return f"{image}: denied, {answer.reason} (nearest {answer.candidate}, {score})"
