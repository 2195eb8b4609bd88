"""Ear coordinates, and the resampling of upright windows from a frame.

Ear coordinates are in ear heights from the ear's centre: x increases towards the face, and y downwards.
A pose is the 3x3 affine transform from them to a frame's pixels. A left ear's pose includes a reflection, so
every window shows a right ear.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from device.recognition.arrays import FloatArray, GreyImage
from device.recognition.resampling import downsample_image

EAR_HALF_WIDTH, EAR_HALF_HEIGHT = 0.31, 0.5  # the semi-axes of the ear's ellipse, in ear heights

_MAX_TOP_LEVEL_ROWS = 80


def make_pose(
    x: float, y: float, height: float, tilt_degrees: float = 0.0, width_scale: float = 1.0
) -> FloatArray:
    """Return the pose of an ear centred on (`x`, `y`). `width_scale` is 1 for a right ear, -1 for a left."""
    angle = math.radians(tilt_degrees)
    cos, sin = height * math.cos(angle), height * math.sin(angle)
    return np.array([[cos * width_scale, sin, x], [-sin * width_scale, cos, y], [0, 0, 1]])


class Window(NamedTuple):
    """A pixel grid centred on an ear that is `ear_height` pixels high."""

    row_count: int
    column_count: int
    ear_height: float

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height, in OpenCV's order."""
        return self.column_count, self.row_count

    @property
    def pixel_to_ear(self) -> FloatArray:
        """The transform from the window's pixels to ear coordinates."""
        x, y = (self.column_count - 1) / 2, (self.row_count - 1) / 2
        return make_pose(-x / self.ear_height, -y / self.ear_height, 1 / self.ear_height)

    def compute_ear_coordinates(self) -> tuple[FloatArray, FloatArray]:
        """Return the x and the y of each pixel."""
        rows, columns = np.indices((self.row_count, self.column_count))
        x, y, _ = np.tensordot(self.pixel_to_ear, [columns, rows, np.ones_like(rows)], 1).astype(np.float32)
        return x, y

    def create_soft_mask(self, margin: float = 0.0) -> FloatArray:
        """Return 1 inside the ear's ellipse, enlarged by `margin` ear heights, with a ramp to 0 outside."""
        x, y = self.compute_ear_coordinates()
        radius = np.hypot(x / (EAR_HALF_WIDTH + margin), y / (EAR_HALF_HEIGHT + margin))
        return np.asarray(np.clip(8 * (1 - radius) + 0.5, 0, 1), np.float32)

    def downsample_grid(self, stride: int) -> "Window":
        return Window(self.row_count // stride, self.column_count // stride, self.ear_height / stride)


SAMPLE_WINDOW = Window(152, 96, 136)
SAMPLE_MASK = SAMPLE_WINDOW.create_soft_mask() > 0.5
_SUPERSAMPLED_WINDOW = Window(304, 192, 272)


def is_cropped(shape: tuple[int, ...]) -> bool:
    """Return whether the image is a cropped ear: no camera's frame is twice as high as wide."""
    return shape[0] >= 2 * shape[1]


class ImagePyramid:
    """A frame's Gaussian pyramid, from which a window of any scale is resampled without aliasing."""

    def __init__(self, frame: GreyImage) -> None:
        self.shape = frame.shape
        self._levels = [frame]
        while len(self._levels[-1]) > _MAX_TOP_LEVEL_ROWS:
            self._levels.append(cv2.pyrDown(self._levels[-1]))

    def extract_window(self, pose: FloatArray, window: Window) -> GreyImage:
        """Return the pixels of `window` for an ear at `pose`."""
        window_to_frame = (pose @ window.pixel_to_ear)[:2]
        step_pixels = math.hypot(*window_to_frame[:, 1])
        level = min(int(math.log2(max(step_pixels, 1)) + 0.3), len(self._levels) - 1)
        return cv2.warpAffine(
            self._levels[level],
            window_to_frame / 2**level,
            window.size,
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )

    def extract_sample(self, pose: FloatArray) -> GreyImage:
        """Return SAMPLE_WINDOW, supersampled: aliased noise would mask the skin's microtexture."""
        return downsample_image(self.extract_window(pose, _SUPERSAMPLED_WINDOW))

    def extract_batch(self, poses: Iterable[FloatArray], window: Window) -> FloatArray:
        """Return `window` at each of `poses` as a graph's input: float32, (poses, 1, rows, columns)."""
        return np.array([self.extract_window(pose, window) for pose in poses], np.float32)[:, None]
