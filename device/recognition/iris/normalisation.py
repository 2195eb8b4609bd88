"""Normalisation: Daugman's rubber-sheet mapping of the iris to a polar image, and its occlusion mask."""

from typing import NamedTuple

import cv2
import numpy as np

from device.recognition.arrays import BoolArray, FloatArray, GreyImage
from device.recognition.iris.geometry import Boundaries, Ellipse
from device.recognition.iris.periodic_pattern import SIZE, remove_periodic_pattern
from device.recognition.iris.rubber_sheet import ROW_COUNT, compute_polar_points
from device.recognition.iris.sampling import Pyramid, Square
from device.recognition.iris.segmentation import Segmentation
from device.recognition.resampling import LOG_SCALE, resample_image, to_log_intensity

# The iris is first scaled to this radius in a square image, where a pixel is about one of the polar image.
IRIS_RADIUS_PIXELS = 60
_BOUNDARY_MARGIN_PIXELS = 3.5
_CENTRE_DISTANCES = np.hypot(*(np.indices((SIZE, SIZE)) - (SIZE - 1) / 2))
_IRIS_DISC = (_CENTRE_DISTANCES < IRIS_RADIUS_PIXELS - _BOUNDARY_MARGIN_PIXELS).view(np.uint8)
_MIN_OUTLIER_DEVIATION = 0.3 * LOG_SCALE
_OUTLIER_MAD_FACTOR = 4.0  # times the median absolute deviation
_DILATION_KERNEL = np.ones((3, 3), np.uint8)
_ROWS = np.arange(ROW_COUNT)


class NormalisedIris(NamedTuple):
    polar: GreyImage
    mask: BoolArray  # True where `polar` shows iris
    pattern_fraction: float  # of the iris's power that was in periodic patterns


def normalise_iris(pyramid: Pyramid, segmentation: Segmentation) -> NormalisedIris:
    limbus = segmentation.boundaries.limbus
    square = Square(limbus.centre, limbus.radius / IRIS_RADIUS_PIXELS, SIZE)
    boundaries = Boundaries(*map(square.convert_ellipse, segmentation.boundaries))
    visible = segmentation.compute_mask(square)
    _mask_outside_frame(visible, square, pyramid.frame)
    image, pattern_fraction = remove_periodic_pattern(
        pyramid.extract_square(square), _draw_annulus(boundaries.pupil) & visible
    )
    points = compute_polar_points(boundaries)
    polar, mask = resample_image(image, points), resample_image(visible, points).view(bool)
    return NormalisedIris(polar, mask & ~_detect_outliers(polar, mask), pattern_fraction)


def _mask_outside_frame(mask: GreyImage, square: Square, frame: GreyImage) -> None:
    height, width = frame.shape
    first, last = (square.convert_point(corner) for corner in (1 + 1j, complex(width - 2, height - 2)))
    mask[: max(round(first.imag), 0)] = mask[max(round(last.imag), 0) :] = 0
    mask[:, : max(round(first.real), 0)] = mask[:, max(round(last.real), 0) :] = 0


def _draw_annulus(pupil: Ellipse) -> GreyImage:
    annulus = _IRIS_DISC.copy()
    centre = round(pupil.centre.real), round(pupil.centre.imag)
    cv2.circle(annulus, centre, round(pupil.radius + _BOUNDARY_MARGIN_PIXELS), 0, cv2.FILLED)
    return np.asarray(annulus)


def _detect_outliers(polar: GreyImage, mask: BoolArray) -> BoolArray:
    """Return True for eyelashes and specular reflections: the pixels far from their row's median."""
    intensity, is_sampled = to_log_intensity(polar).astype(np.float32), mask[:, ::4]
    median_columns = is_sampled.sum(axis=1) // 2

    def compute_row_medians(values: FloatArray) -> FloatArray:
        return np.asarray(np.sort(np.where(is_sampled, values[:, ::4], 255), axis=1)[_ROWS, median_columns])

    deviations = np.abs(intensity - compute_row_medians(intensity)[:, None])
    median_deviation = float(np.sort(compute_row_medians(deviations))[ROW_COUNT // 2])
    is_outlier = deviations > max(_MIN_OUTLIER_DEVIATION, _OUTLIER_MAD_FACTOR * median_deviation)
    return np.asarray(cv2.dilate(is_outlier.view(np.uint8), _DILATION_KERNEL).view(bool))
