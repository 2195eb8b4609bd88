"""Generated eyes as a faulty camera delivers them."""

from functools import cache

import cv2
import numpy as np

from device.domain.modality import Modality
from device.operations.gallery_cache import read_samples
from device.operations.references import store_references
from device.recognition.gallery import Gallery
from device.recognition.sample import Sample
from device.storage.references import convert_samples
from tests.support import get_eye_image, get_starter_recogniser

ENROLMENT_SHOTS = (0, 1, 2)
FIRST_IMPOSTOR = 1000  # far above the members' identities
FRAME_SHAPE = (280, 320)  # that of `render_eye`
_ROWS, _COLUMNS = np.indices(FRAME_SHAPE)
_FIXED_NOISE = np.random.default_rng(1).standard_normal(FRAME_SHAPE)
_SMUDGE = cv2.GaussianBlur(_FIXED_NOISE, (0, 0), 2)


def add_flicker(image, rng):
    """A pulsed lamp under a rolling shutter gives bands with a different phase in each frame."""
    return image * (1 + 0.1 * np.sin(2 * np.pi * (_ROWS / 10 + rng.random())))


def add_diagonal_bands(image, rng):
    return image * (1 + 0.1 * np.sin(2 * np.pi * ((0.8 * _ROWS + 0.6 * _COLUMNS) / 13 + rng.random())))


def add_mesh(image, _):
    return image * (1 - 0.3 * cv2.GaussianBlur(((_ROWS % 10 < 2) | (_COLUMNS % 10 < 2)) * 1.0, (0, 0), 1))


def add_blinds(image, _):
    """The cornea reflects them, so they move with the eye."""
    iris = locate_iris(image)
    slats = np.sin(2 * np.pi * 7 * (_ROWS - iris.y) / iris.half_width) > 0
    is_cornea = np.hypot(_COLUMNS - iris.x, _ROWS - iris.y) < iris.half_width
    return image + 20 * cv2.GaussianBlur((slats & is_cornea) * 1.0, (0, 0), 1)


def add_smudge(image, _):
    return image * (1 + 0.07 * _SMUDGE / _SMUDGE.std())


def add_scratches(image, _):
    lines = np.zeros(FRAME_SHAPE)
    for x1, y1, x2, y2 in np.random.default_rng(3).integers(FRAME_SHAPE[1], size=(50, 4)).tolist():
        cv2.line(lines, (x1, y1), (x2, y2), 25, 2)
    return image + cv2.GaussianBlur(lines, (0, 0), 1)


def add_sensor_pattern(image, _):
    return image + 28 * cv2.GaussianBlur(_FIXED_NOISE, (0, 0), 0.8) + 4 * _FIXED_NOISE[:, :1]


def add_nothing(image, _):
    return image


PERIODIC_FAULTS = [add_flicker, add_diagonal_bands, add_mesh, add_blinds]
FIXED_FAULTS = [add_smudge, add_scratches, add_sensor_pattern]


def get_fault_name(fault):
    return fault.__name__.removeprefix("add_")


def apply_fault(fault, image, *seeds):
    return fault(image, np.random.default_rng(seeds)).clip(0, 255).round().astype(np.uint8)


@cache
def get_faulty_frame(fault, identity, shot):
    return apply_fault(fault, get_eye_image(identity, shot), identity, shot)


def locate_iris(frame):
    return get_starter_recogniser().preprocessor.preprocess_frame(frame).outlines["iris"]


@cache
def get_aligned_image(identity, target_identity, target_shot, offset_pixels):
    """Return a clean eye with the size and pupil of the target's, `offset_pixels` to the right of it."""
    target = get_starter_recogniser().preprocessor.preprocess_frame(
        get_eye_image(target_identity, target_shot)
    )
    image = get_eye_image(identity, target_shot, pupil_ratio=target.measures["pupil_dilation"] / 100)
    source, destination = locate_iris(image), target.outlines["iris"]
    scale = sum(destination[2:4]) / sum(source[2:4])
    x, y = destination.x + offset_pixels - scale * source.x, destination.y - scale * source.y
    matrix = np.array([[scale, 0, x], [0, scale, y]])
    return cv2.warpAffine(image, matrix, FRAME_SHAPE[::-1], borderMode=cv2.BORDER_REPLICATE)


@cache
def get_aligned_frame(fault, identity, target_identity, target_shot, offset_pixels=1):
    """The fault has the phase that it has in the target's frame, which is the worst case."""
    image = get_aligned_image(identity, target_identity, target_shot, offset_pixels)
    return apply_fault(fault, image, target_identity, target_shot)


def list_enrolment_frames(fault, identity):
    return [get_faulty_frame(fault, identity, shot) for shot in ENROLMENT_SHOTS]


def list_aligned_impostor_frames(fault, member, offset_pixels=1):
    """Return another impostor at nearly the position of each of `member`'s enrolment frames."""
    return [
        get_aligned_frame(fault, FIRST_IMPOSTOR + shot, member, shot, offset_pixels)
        for shot in ENROLMENT_SHOTS
    ]


def enrol_members(earis, fault, member_count):
    """Enrol identities 1 to `member_count` as "Member 1" and so on."""
    for identity in range(1, member_count + 1):
        earis.enrol(f"Member {identity}", list_enrolment_frames(fault, identity))


def identify_without_guard(reference_frames, probe_frames):
    """Return a plain `Gallery`'s match for each probe."""
    recogniser = get_starter_recogniser()
    preprocess_frame, gallery = recogniser.preprocessor.preprocess_frame, Gallery(recogniser)
    gallery.add_templates("", [recogniser.encode_sample(preprocess_frame(each)) for each in reference_frames])
    return [gallery.identify_sample(preprocess_frame(frame)) for frame in probe_frames]


def convert_to_format_1(roster):
    """Remove the outlines from every stored iris, as releases before 0.3.0 stored none."""
    with roster.database.begin_transaction():
        for person in roster.list_people():
            samples = read_samples(roster, Modality.IRIS, person.id)
            references = convert_samples(
                Modality.IRIS, [Sample(each.pixels, each.mask).to_bytes() for each in samples]
            )
            templates = roster.references.read_templates(person.id, Modality.IRIS)
            store_references(roster, person.id, Modality.IRIS, references, templates)
