"""Daugman's rubber-sheet model, which maps between the frame and the polar image of an iris."""

import cv2
import numpy as np

from device.recognition.arrays import FloatArray, GreyImage, PointArray
from device.recognition.iris.geometry import Boundaries, create_uniform_rays
from device.recognition.sample import Sample

# Rows run from the pupil to the limbus, and columns clockwise from the positive x axis.
ROW_COUNT, COLUMN_COUNT = 32, 256

# The radial range omits the boundaries, which are not iris. Stored samples depend on these positions.
_FIRST_POSITION, _LAST_POSITION = 0.0373, 0.9427
_RAYS = create_uniform_rays(2 * COLUMN_COUNT).reshape(-1, 2).mean(axis=1)
_ELLIPSE_BASIS = np.array([_RAYS**0, _RAYS, _RAYS.conj()])  # for the fields of an Ellipse
_POSITIONS = np.linspace(_FIRST_POSITION, _LAST_POSITION, ROW_COUNT, dtype=np.float32)
_BOUNDARY_WEIGHTS = np.column_stack([1 - _POSITIONS, _POSITIONS])
_FIRST_ANGLE = float(np.angle(_RAYS[0]))
_INVERSION_STEP_COUNT = 2
# Each band is the difference of two box filters, as (columns, rows). They differ only in width, because
# what is constant along a row of a polar image is common to all people.
_BANDS = [((3, 3), (9, 3)), ((7, 5), (23, 5))]


def compute_polar_points(boundaries: Boundaries) -> PointArray:
    """Return the position in the frame of each pixel of the polar image."""
    curves = np.array(boundaries, np.complex64) @ _ELLIPSE_BASIS
    return np.asarray((_BOUNDARY_WEIGHTS @ curves.view(np.float32)).view(np.complex64))


def find_polar_pixels(boundaries: Boundaries, points: PointArray) -> PointArray:
    """Return the pixel of the polar image, as column + i * row, that shows each of the frame's `points`."""
    pupil, limbus = boundaries
    offsets = np.asarray(points - pupil.centre, np.complex64)
    residuals, width = offsets, limbus.radius - pupil.radius
    for _ in range(_INVERSION_STEP_COUNT):  # a fixed-point iteration, from concentric circles
        distances = np.abs(residuals) + np.float32(1e-6)
        positions = ((distances - pupil.radius) * (1 / width)).clip(0, 1)
        elongations = pupil.elongation + positions * (limbus.elongation - pupil.elongation)
        residuals = offsets - positions * (limbus.centre - pupil.centre)
        residuals -= elongations * residuals.conj() * (1 / distances)
    distances, angles = cv2.cartToPolar(residuals.real, residuals.imag)
    row_scale = (ROW_COUNT - 1) / (_LAST_POSITION - _FIRST_POSITION)
    pixels = np.empty_like(offsets)
    pixels.real = ((angles - _FIRST_ANGLE) * (COLUMN_COUNT / (2 * np.pi))).clip(0, COLUMN_COUNT - 1)
    pixels.imag = (distances - (pupil.radius + _FIRST_POSITION * width)) * (row_scale / width)
    return pixels


class RubberSheetGeometry:
    """The `FrameGeometry` of an iris sample."""

    subtraction_margin_scale = unlocated_margin_scale = 1.0

    def has_position(self, sample: Sample) -> bool:
        return bool(sample.outlines)

    def filter_bands(self, pixels: GreyImage) -> list[FloatArray]:
        return [
            cv2.boxFilter(pixels, cv2.CV_32F, narrow) - cv2.boxFilter(pixels, cv2.CV_32F, wide)
            for narrow, wide in _BANDS
        ]

    def compute_frame_points(self, sample: Sample) -> PointArray:
        return compute_polar_points(Boundaries.from_outlines(sample.camera_outlines))

    def find_sample_points(self, sample: Sample, frame_points: PointArray) -> PointArray:
        return find_polar_pixels(Boundaries.from_outlines(sample.camera_outlines), frame_points)
