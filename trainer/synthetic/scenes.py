"""Scenes for a simulated door's camera: bona fide presentations, and print attacks."""

import math
from collections.abc import Set
from dataclasses import replace
from itertools import count, repeat

import cv2
import numpy as np

from device.domain.pin_roles import OutputRole
from device.recognition.arrays import FloatArray, GreyImage
from device.recognition.iris.geometry import Ellipse
from device.recognition.iris.preprocessor import IrisPreprocessor
from device.recognition.model import ComponentSpec
from device.recognition.resampling import resample_image
from device.service.simulation import Scene
from trainer.synthetic.ears import LAMP_FRACTION, Lamp, View, render_ear
from trainer.synthetic.irises import render_eye
from trainer.synthetic.pupils import LivePupil, PupilModel

_NOISE_LEVELS = 1.5
_NOISE_OFFSET_COUNT = 10_000  # each frame takes its noise from one array, which is faster than drawing it

# The range of each perturbation of a photograph: shift in x and y (of its size); roll, pitch and yaw
# (radians); log scale; log gain; log gamma; and a horizontal gradient of log gain.
_PERTURBATION_RANGES = np.array([0.05, 0.05, 0.1, 0.4, 0.4, 0.2, 0.35, 0.35, 0.3])
_JITTER = 0.1  # of those ranges, from one frame to the next


def create_live_eye_scene(identity: int, shot: int = 0, pupil: PupilModel | None = None) -> Scene:
    return create_eye_video_scene(render_eye(identity, shot), pupil or LivePupil())


def create_eye_video_scene(image: GreyImage, pupil: PupilModel, drift_radii: float = 0.08) -> Scene:
    """Animate a still: the eye drifts, and its iris stretches by the rubber-sheet model to follow `pupil`."""
    outlines = IrisPreprocessor(ComponentSpec("iris")).preprocess_frame(image).outlines
    (centre, pupil_radius, _), iris_radius = Ellipse.from_outline(outlines["pupil"]), outlines["iris"].size
    grid = (np.arange(image.shape[1]) + 1j * np.arange(len(image))[:, None] - centre).astype(np.complex64)
    rng = np.random.default_rng(0)
    noise = rng.normal(0, _NOISE_LEVELS, image.size + _NOISE_OFFSET_COUNT).round().astype(np.int16)

    def render_frame(outputs: Set[OutputRole], time: float) -> GreyImage:
        offsets = grid - drift_radii * iris_radius * complex(math.sin(1.9 * time), 0.7 * math.sin(1.3 * time))
        distances, radius = np.abs(offsets) + 1e-3, pupil_radius * pupil(time, "light" in outputs)
        weights = np.minimum(distances / radius, (iris_radius - distances) / (iris_radius - radius)).clip(0)
        points = centre + offsets * (1 + weights * (pupil_radius - radius) / distances)
        pixels = resample_image(image, points, cv2.BORDER_REFLECT)
        frame_noise = noise[rng.integers(_NOISE_OFFSET_COUNT) :][: image.size].reshape(image.shape)
        return cv2.add(pixels, frame_noise, dtype=cv2.CV_8U)

    return render_frame


def create_live_ear_scene(
    identity: int, shot: int = 0, *, lamp_fraction: float = LAMP_FRACTION, turn_degrees: float = 8
) -> Scene:
    """The head turns by `turn_degrees` to each side. A side lamp gives `lamp_fraction` of the light."""
    return _create_ear_scene(identity, shot, lamp_fraction, turn_degrees, is_print=False)


def create_printed_ear_scene(identity: int, shot: int, *, lamp_fraction: float = LAMP_FRACTION) -> Scene:
    """Show a flat print under the door's lamps."""
    return _create_ear_scene(identity, shot, lamp_fraction, 0, is_print=True)


def create_photograph_scene(image: GreyImage, seed: int) -> Scene:
    """Show a hand-held `image`, which the attacker moves and relights whenever a lamp is switched."""
    rng = np.random.default_rng(seed)
    offsets_by_lamps: dict[frozenset[OutputRole], FloatArray] = {}

    def render_frame(outputs: Set[OutputRole], _time: float) -> GreyImage:
        lamps = frozenset(outputs) & {"light", "left_lamp", "right_lamp"}
        offsets = offsets_by_lamps.setdefault(lamps, rng.uniform(-1, 1, len(_PERTURBATION_RANGES)))
        jitter = _JITTER * rng.uniform(-1, 1, len(_PERTURBATION_RANGES))
        return _perturb_image(image, _PERTURBATION_RANGES * (offsets + jitter))

    return render_frame


def create_defocused_scene(image: GreyImage) -> Scene:
    """Show a still that moves out of focus after the light comes on, which shrinks its pupil's dark core."""
    light_time = math.inf

    def render_frame(outputs: Set[OutputRole], time: float) -> GreyImage:
        nonlocal light_time
        light_time = min(light_time, time) if "light" in outputs else math.inf
        return cv2.GaussianBlur(image, (0, 0), 0.3 + 8 * min(max(time - light_time - 0.25, 0), 1))

    return render_frame


def _create_ear_scene(
    identity: int, shot: int, lamp_fraction: float, turn_degrees: float, *, is_print: bool
) -> Scene:
    """The head or the print sways. A live ear also has a new exposure and new noise in each frame."""
    initial = View.create_random(np.random.default_rng([identity, shot]))
    shots = repeat(shot) if is_print else count(shot)

    def render_frame(outputs: Set[OutputRole], time: float) -> GreyImage:
        view = replace(
            initial,
            centre=(
                initial.centre[0] + 0.03 * math.sin(1.9 * time),
                initial.centre[1] + 0.02 * math.sin(1.3 * time),
            ),
            tilt_degrees=initial.tilt_degrees + 4 * math.sin(1.1 * time),
            yaw_degrees=turn_degrees * math.sin(1.7 * time + shot),
        )
        return render_ear(
            identity,
            next(shots),
            lamp=_get_lamp(outputs),
            lamp_fraction=lamp_fraction,
            is_print=is_print,
            view=view,
        )

    return render_frame


def _get_lamp(outputs: Set[OutputRole]) -> Lamp:
    return "left" if "left_lamp" in outputs else "right" if "right_lamp" in outputs else "front"


def _perturb_image(image: GreyImage, perturbation: FloatArray) -> GreyImage:
    x, y, roll, pitch, yaw, log_scale, log_gain, log_gamma, gradient = perturbation
    height, width = image.shape
    intrinsics = np.array([[2 * width, 0, width / 2], [0, 2 * width, height / 2], [0, 0, 1]])
    extrinsics = cv2.Rodrigues(np.array([pitch, yaw, roll]))[0]
    extrinsics[:, 2] = x / 2, y / 2, np.exp(-log_scale)
    homography = intrinsics @ extrinsics @ np.linalg.inv(intrinsics)
    warped = cv2.warpPerspective(image, homography, (width, height), borderMode=cv2.BORDER_REPLICATE)
    tone_curve = (255 * np.linspace(0, 1, 256) ** np.exp(log_gamma)).astype(np.float32)
    illumination = np.exp(log_gain + gradient * np.linspace(-1, 1, width, dtype=np.float32), dtype=np.float32)
    relit: GreyImage = cv2.convertScaleAbs(np.multiply(cv2.LUT(warped, tone_curve), illumination))
    return relit
