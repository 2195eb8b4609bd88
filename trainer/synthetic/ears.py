"""Synthetic ears as a door's camera sees them. `auricle` holds the model."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, Self

import cv2
import numpy as np

from device.recognition.arrays import FloatArray, GreyImage
from device.recognition.ear.geometry import make_pose
from trainer.synthetic.auricle.anatomy import Ear, generate_ear
from trainer.synthetic.auricle.head import generate_head
from trainer.synthetic.auricle.lighting import Light
from trainer.synthetic.auricle.scene import Conditions, project_ear
from trainer.synthetic.painting import Sampler

type Lamp = Literal["front", "left", "right"]

# The (x, y) of the direction to each lamp, whose z is 1.
LAMP_OFFSETS: dict[Lamp, tuple[float, float]] = {
    "front": (0.0, -0.3),
    "left": (-0.7, -0.2),
    "right": (0.7, -0.2),
}
NOISE_LEVELS = 1.5
# A side lamp's fraction of the light while it is on, as wired in docs/hardware.md. The steady light stays on.
LAMP_FRACTION = 0.5


@dataclass(frozen=True)
class View:
    """The capture conditions: the ear's position in the frame, the head's pose and the illumination."""

    height_fraction: float = 0.6  # of the frame's height
    centre: tuple[float, float] = (0.5, 0.5)  # fractions of the frame's width and height
    tilt_degrees: float = 0.0  # in-plane rotation
    yaw_degrees: float = 0.0  # positive: the face turns towards the camera
    is_left: bool = False
    direct_light_fraction: float = 0.55  # the front lamp's, of the steady light; the rest is ambient

    @classmethod
    def create_random(cls, rng: np.random.Generator) -> Self:
        """Return a random view of a cooperative subject."""
        x, y = rng.uniform(0.44, 0.56, 2)
        return cls(rng.uniform(0.5, 0.7), (x, y), rng.uniform(-10, 10), rng.uniform(-8, 8))

    def compute_pose(self, shape: tuple[int, int]) -> FloatArray:
        """Return the transform from ear coordinates to the pixels of a frame of `shape`."""
        x, y = np.multiply(self.centre, shape[::-1])
        width_scale = math.cos(math.radians(self.yaw_degrees)) * (-1 if self.is_left else 1)
        return make_pose(x, y, self.height_fraction * shape[0], self.tilt_degrees, width_scale)


def render_ear(
    identity: int,
    shot: int = 0,
    *,
    lamp: Lamp = "front",
    lamp_fraction: float = LAMP_FRACTION,
    is_print: bool = False,
    view: View | None = None,
    shape: tuple[int, int] = (480, 640),
) -> GreyImage:
    """Return a frame of the ear of `identity`, or if `is_print`, of a print of it.

    `shot` seeds the exposure, the noise and the default `view`. A side `lamp` gives `lamp_fraction` of the
    light, and the front lamp and the ambient light give the rest. The exposure has adapted to their sum.
    """
    rng = np.random.default_rng([identity, shot])
    view = view or View.create_random(rng)
    jitter = rng.normal(0, 0.08, 2)

    def create_light(name: Lamp, intensity: float) -> Light:
        x, y = np.add(LAMP_OFFSETS[name], jitter).tolist()
        return Light(-x if view.is_left else x, y, intensity)

    side_fraction = 0 if lamp == "front" or is_print else lamp_fraction
    lights = [create_light("front", (1 - side_fraction) * view.direct_light_fraction)]
    if side_fraction:
        lights.append(create_light(lamp, side_fraction))
    ambient = (1 - side_fraction) * (1 - view.direct_light_fraction)
    conditions = Conditions(lights, ambient, math.tan(math.radians(view.yaw_degrees)))
    frame = project_ear(*_generate_person(identity), conditions, view.compute_pose(shape), shape).radiance

    falloff = 1 - lamp_fraction * LAMP_OFFSETS[lamp][0] * np.linspace(0.3, -0.3, shape[1], dtype=np.float32)
    noise_rng = np.random.default_rng([identity, shot, list(LAMP_OFFSETS).index(lamp)])
    noise = NOISE_LEVELS * noise_rng.standard_normal(shape, dtype=np.float32)
    pixels: GreyImage = cv2.convertScaleAbs((frame * falloff * rng.uniform(140, 195) + noise).clip(0))
    return pixels


@lru_cache(maxsize=16)
def _generate_person(identity: int) -> tuple[Ear, FloatArray]:
    rng = Sampler(4, identity)
    return generate_ear(rng), generate_head(rng)
