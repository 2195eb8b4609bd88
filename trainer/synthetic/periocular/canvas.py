"""An image under construction, with an eye's coordinate system and a seeded source of randomness."""

from typing import Any

import cv2
import numpy as np

from device.recognition.arrays import FloatArray, GreyImage, PointArray
from trainer.synthetic.painting import Sampler

SIZE = 160  # pixels
PIXEL_Y, PIXEL_X = np.mgrid[:SIZE, :SIZE].astype(np.float32)
_SUBPIXEL_BITS = 4


class Canvas:
    """`x` and `y` are each pixel's position in iris radii from the iris's centre, along the eye's axes."""

    def __init__(self, rng: Sampler, centre: complex, radius_pixels: float) -> None:
        self.rng = rng
        self.centre = centre
        self.radius_pixels = radius_pixels
        self.pixel_size = 1 / radius_pixels
        roll = complex(np.exp(1j * rng.draw_normal(0.15 if rng.draw_flag(0.8) else 0.5)))
        self._to_pixels = radius_pixels * roll
        points = (PIXEL_X + 1j * PIXEL_Y - centre) * (1 / self._to_pixels)
        self.x, self.y = points.real.copy(), points.imag.copy()
        self.coarse_noise = rng.draw_noise(1.4, radius_pixels / rng.draw_log_uniform(10, 40), SIZE)
        self.fine_noise = rng.draw_noise(1.0, max(radius_pixels / rng.draw_log_uniform(30, 90), 0.6), SIZE)
        self.image: FloatArray = np.zeros((SIZE, SIZE), np.float32)
        self.occlusion: FloatArray = np.zeros((SIZE, SIZE), np.float32)  # by hair and reflections

    def add_occlusion(self, opacity: FloatArray) -> None:
        np.maximum(self.occlusion, np.minimum(opacity, 1), out=self.occlusion)

    def measure_distance(self, point: complex, x_scale: float = 1) -> FloatArray:
        return np.asarray(np.hypot((self.x - point.real) * x_scale, self.y - point.imag))

    def draw_strands(self, *groups: tuple[PointArray, float]) -> FloatArray:
        """Return the opacity of groups of polylines, each given as ((strands, points), thickness)."""
        layer = np.zeros((SIZE, SIZE), np.uint8)
        for strands, thickness in groups:
            points = (self.centre + self._to_pixels * strands) * 2**_SUBPIXEL_BITS
            vertices: Any = np.stack([points.real, points.imag], axis=-1).astype(np.int32)
            pixels = thickness * self.radius_pixels
            level = int(255 * min(pixels / 1.4, 1))  # a line cannot be thinner than a pixel, only fainter
            cv2.polylines(layer, vertices, False, level, max(int(pixels), 1), cv2.LINE_AA, _SUBPIXEL_BITS)
        return _to_opacity(layer)

    def draw_spots(self, spots: list[tuple[complex, float]]) -> FloatArray:
        """Return the opacity of a random ellipse at each (centre, radius)."""
        layer = np.zeros((SIZE, SIZE), np.uint8)
        for centre, radius in spots:
            point, width = self.centre + self._to_pixels * complex(centre), 2 * radius * self.radius_pixels
            axes = width, width * self.rng.draw_log_uniform(0.5, 1.3)
            box = (point.real, point.imag), axes, self.rng.draw_uniform(0, 180)
            cv2.ellipse(layer, box, 255, cv2.FILLED, cv2.LINE_AA)
        return _to_opacity(layer)


def _to_opacity(layer: GreyImage) -> FloatArray:
    return np.asarray(layer * np.float32(1 / 255))
