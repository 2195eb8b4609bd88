"""Sampling a frame at any points and scale."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from device.recognition.arrays import GreyImage, PointArray
from device.recognition.iris.geometry import Ellipse
from device.recognition.resampling import downsample_image, resample_image

_LEVEL_ROUNDING = 1.25  # a square may magnify a level by this much, to reduce the finer one by less


class Square(NamedTuple):
    """A square grid of `size` x `size` pixels, which are `spacing` pixels of the frame apart."""

    centre: complex
    spacing: float
    size: int

    def convert_point(self, point: complex) -> complex:
        """Convert from the frame's pixels to the square's."""
        return (point - self.centre) / self.spacing + (self.size - 1) * (0.5 + 0.5j)

    def convert_ellipse(self, ellipse: Ellipse) -> Ellipse:
        centre, radius, elongation = ellipse
        return Ellipse(self.convert_point(centre), radius / self.spacing, elongation / self.spacing)

    def resample_image(self, image: GreyImage, centre: complex, scale: float) -> GreyImage:
        """Resample an `image` that has the square's centre at `centre`, and is `scale` times the frame."""
        step = scale * self.spacing
        corner = centre - step * (self.size - 1) * (0.5 + 0.5j)
        transform = np.array([[step, 0, corner.real], [0, step, corner.imag]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, transform, (self.size, self.size), None, flags, cv2.BORDER_REPLICATE)


class Pyramid:
    """Level 0 is the frame. Each further level has half the resolution, and is built on demand."""

    def __init__(self, frame: GreyImage) -> None:
        self.frame = frame
        self._levels = [frame]
        self._max_level = min(frame.shape).bit_length() - 1

    def get_level(self, level: int) -> GreyImage:
        while len(self._levels) <= level:
            self._levels.append(downsample_image(self._levels[-1]))
        return self._levels[level]

    def select_level(self, spacing_pixels: float) -> int:
        """Return the coarsest level whose pixels are no farther apart than `spacing_pixels`."""
        return min(max(int(spacing_pixels).bit_length() - 1, 0), self._max_level)

    def sample_points(self, points: PointArray, spacing_pixels: float) -> GreyImage:
        """Return the frame's values at a grid of `points`, from the level that suits `spacing_pixels`."""
        level = self.select_level(spacing_pixels)
        return resample_image(self.get_level(level), _convert_to_level(points, level) if level else points)

    def extract_square(self, square: Square) -> GreyImage:
        """Return the frame's values at the pixels of `square`, replicating the frame's border."""
        level = self.select_level(_LEVEL_ROUNDING * square.spacing)
        return square.resample_image(
            self.get_level(level), _convert_to_level(square.centre, level), 0.5**level
        )


def _convert_to_level(points: Any, level: int) -> Any:
    """Convert a point or an array of them from the frame's pixels to those of a pyramid level."""
    scale = 0.5**level
    return points * scale + (scale - 1) * (0.5 + 0.5j)
