"""The part of `device check` that inspects a camera's frames, and the references enrolled through it."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np

from device.domain.errors import EarisError, ImageError
from device.domain.modality import Modality
from device.files import OutputKind, open_output
from device.formatting import format_names
from device.operations.gallery_cache import read_samples
from device.recognition.acquisition import Rejection
from device.recognition.arrays import GreyImage
from device.recognition.components import FrameGeometry
from device.recognition.images import load_image
from device.recognition.pattern_guard.overlap import has_shared_pattern, is_displaced
from device.recognition.sample import Outline, Sample
from device.service.camera_access.protocol import Burst
from device.service.config import Config
from device.storage.roster import Roster

MIN_CHALLENGE_FRAME_RATE = 8
MAX_COMPARED_PERSON_COUNT = 24
MAX_PERIODIC_PATTERN = 20  # percent of the iris's power; eyelashes seldom reach it
MAX_FLICKER = 0.01  # the RMS change in the brightness of a row between frames, relative to its neighbours

_ANNOTATION_COLOUR = (0, 255, 0)


def describe_burst(
    burst: Burst,
    result: Sample | Rejection | None,
    modality: Modality,
    image_path: Path | None,
    *,
    force: bool,
) -> str:
    """`result` is that of the last frame. With `image_path`, also save that frame with its boundaries."""
    frame = burst.frames[-1]
    if isinstance(result, Sample):
        caption = f"{modality} found, focus {result.measures['sharpness']:.3g}"
    else:
        caption = result.reason if result else "not searched, as no model is usable"
    video_format = f"{frame.shape[1]}x{frame.shape[0]}, {burst.frame_rate:.1f} frames a second"
    detail = f"{video_format}, brightness {frame.mean():.0f} of 255; {caption}"
    if not image_path:
        return detail
    outlines = result.outlines if result else None
    _save_annotated_frame(frame, [*(outlines or {}).values()], caption, image_path, force=force)
    return f"{detail}; saved {image_path}"


def list_frame_rate_warnings(config: Config, modality: Modality, frame_rate: float) -> Iterator[str]:
    is_challenged = modality is Modality.IRIS and config.recognition.light_challenge
    is_slow = round(frame_rate, 1) < MIN_CHALLENGE_FRAME_RATE  # as `describe_burst` rounds it
    if is_challenged and is_slow and config.cameras[modality].kind != "folder":
        yield (
            f"under {MIN_CHALLENGE_FRAME_RATE} frames a second, the light challenge may deny members; "
            "lower the camera's size or exposure_us, or add light"
        )


def list_frame_warnings(
    frames: Sequence[GreyImage],
    results: Sequence[Sample | Rejection],
    geometry: FrameGeometry,
    references: Sequence[Sample],
) -> Iterator[str]:
    samples = [result for result in results if not isinstance(result, Rejection)]
    periodic_pattern = np.median([sample.measures.get("periodic_pattern", 0) for sample in samples] or [0])
    if periodic_pattern > MAX_PERIODIC_PATTERN or (not samples and _measure_flicker(frames) > MAX_FLICKER):
        yield (
            "the frames have bands or a grid, which are removed at some cost in accuracy; "
            "use steady light, shade the camera from blinds, and check the cover glass"
        )
    pairs = [*combinations(samples, 2), *((sample, each) for sample in samples[-1:] for each in references)]
    if has_shared_pattern(geometry, [pair for pair in pairs if is_displaced(*pair)]):
        yield "the frames share a pattern fixed to the camera; clean the cover glass, and check the light"


def read_references(
    roster: Roster, modality: Modality, geometry: FrameGeometry
) -> tuple[list[Sample], list[str]]:
    """Return one reference of each of the last people enrolled, and who has none with a position."""
    references: list[Sample] = []
    format_1_names = []
    for person in sorted(roster.list_people(), key=lambda each: each.enrolled):
        samples = read_samples(roster, modality, person.id)
        if located := [sample for sample in samples if geometry.has_position(sample)]:
            references = [*references, located[-1]][-MAX_COMPARED_PERSON_COUNT:]
        elif samples:
            format_1_names.append(person.name)
    return references, format_1_names


def list_reference_warnings(
    geometry: FrameGeometry, references: Sequence[Sample], format_1_names: Sequence[str]
) -> Iterator[str]:
    if has_shared_pattern(geometry, combinations(references, 2)):
        yield (
            "different people's references share a pattern that is fixed to the camera; "
            "clean the cover glass, check the light, and enrol them again with --replace"
        )
    if format_1_names:
        names = format_names(format_1_names)
        risk = "so less protected from dirt on the cover glass"
        yield f"enrolled by an earlier release, {risk}; enrol again: {names}"


def _measure_flicker(frames: Sequence[GreyImage]) -> float:
    """Measure the bands that a rolling shutter makes of pulsed light, in a scene that does not move."""
    if len({frame.shape for frame in frames}) > 1:  # a directory of images
        return 0.0
    row_levels = np.log(np.array([frame.mean(axis=1) for frame in frames]) + 1)
    changes = np.diff(row_levels, axis=0)
    return float(np.median((changes - cv2.blur(changes, (max(len(frames[0]) // 8, 1), 1))).std(axis=1)))


def _save_annotated_frame(
    frame: GreyImage, outlines: list[Outline], caption: str, path: Path, *, force: bool
) -> None:
    if not cv2.haveImageWriter(path.suffix):
        raise EarisError(f"cannot save {path}: give it a name that ends in .png or .jpg")
    scale = frame.shape[1] / 900
    style = _ANNOTATION_COLOUR, max(round(2 * scale), 1), cv2.LINE_AA
    image = cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR)
    for x, y, half_width, half_height, degrees in outlines:
        cv2.ellipse(image, ((x, y), (2 * half_width, 2 * half_height), degrees), *style)
    image = cv2.copyMakeBorder(image, 0, round(50 * scale), 0, 0, cv2.BORDER_CONSTANT)
    origin = (round(10 * scale), len(image) - round(16 * scale))
    cv2.putText(image, caption, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.8 * scale, *style)
    with open_output(path, OutputKind("an image", _is_image), force=force) as file:
        file.write(cv2.imencode(path.suffix, image)[1].tobytes())


def _is_image(file: BinaryIO) -> bool:
    try:
        load_image(file.name)
    except ImageError:
        return False
    return True
