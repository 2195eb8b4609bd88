"""Segmentation: a network labels a crop around a detected iris, which gives its boundaries and its mask."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from device.recognition.arrays import FloatArray, GreyImage
from device.recognition.iris.geometry import Boundaries, Ellipse
from device.recognition.iris.network_layout import (
    CROP_IRIS_RADIUS,
    CROP_PIXELS,
    SEGMENTER_CELL_PIXELS,
    SEGMENTER_PATH,
)
from device.recognition.iris.sampling import Pyramid, Square
from device.recognition.networks import run_network

# The network is trained on crops whose iris is off by up to about this much, in iris radii.
MAX_CROP_ERROR = 0.17
MAX_PASS_COUNT = 3
MIN_RADIUS_RATIO = 0.5  # of the segmented iris to the detected one
MIN_CROP_RADIUS_PIXELS = 15
MAX_SETTLED_UNCERTAINTY = 0.25  # above it, other crops are tried

_RETRY_FACTORS = (0.7, 1.4, 2)  # times the radius of the first limbus
_EYELID_MARGIN_KERNEL = np.ones((3, 1), np.uint8)
_CELL_COUNT = CROP_PIXELS // SEGMENTER_CELL_PIXELS
_CELLS_PER_RADIUS = CROP_IRIS_RADIUS / SEGMENTER_CELL_PIXELS
_CELL_AXIS = (np.arange(_CELL_COUNT) - (_CELL_COUNT - 1) / 2) / _CELLS_PER_RADIUS
_CELLS = (_CELL_AXIS + 1j * _CELL_AXIS[:, None]).ravel()
_IRIS_CELLS = np.flatnonzero(abs(_CELLS) < 1)
# A disc's coverage times these gives its area over pi, and its first and second complex moments.
_MOMENT_BASIS = np.column_stack([_CELLS**0, _CELLS, _CELLS**2]).astype(np.complex64).view(np.float32)
_MOMENT_BASIS /= np.pi * _CELLS_PER_RADIUS**2


class Segmentation(NamedTuple):
    boundaries: Boundaries
    # The width of the band in which the network is undecided, in iris radii.
    pupil_uncertainty: float
    limbus_uncertainty: float
    cells: Square
    visibility: FloatArray  # for each cell, a logit that no eyelid, eyelash or reflection is there

    @property
    def uncertainty(self) -> float:
        return self.pupil_uncertainty + self.limbus_uncertainty

    def measure_visible_fraction(self) -> float:
        """Return about how much of the iris and the pupil is not occluded."""
        return float(np.mean(self.visibility.ravel()[_IRIS_CELLS] > 0))

    def compute_mask(self, square: Square) -> GreyImage:
        """Return 1 for each pixel of `square` that is not occluded, and 0 for the others."""
        centre = self.cells.convert_point(square.centre)
        return np.asarray(square.resample_image(self.visibility, centre, 1 / self.cells.spacing) > 0).view(
            np.uint8
        )


def segment_iris(pyramid: Pyramid, detection: Ellipse) -> Segmentation | None:
    """Segment the iris near the circle `detection`, or return None if there is none."""
    first = segment_near(pyramid, detection)
    if not first or not first.uncertainty > MAX_SETTLED_UNCERTAINTY:
        return first
    # A large pupil resembles a dark iris, so the detector may have taken either for the other.
    pupil, limbus = first.boundaries
    crops = [
        Ellipse(pupil.centre, radius)
        for radius in (pupil.radius, *(factor * limbus.radius for factor in _RETRY_FACTORS))
    ]
    alternatives = filter(None, (segment_near(pyramid, crop) for crop in crops))
    return min([first, *alternatives], key=lambda each: each.uncertainty)


def segment_near(pyramid: Pyramid, crop: Ellipse) -> Segmentation | None:
    """Segment the iris that has about the position and the size of the circle `crop`."""
    for _ in range(MAX_PASS_COUNT):
        if not crop.radius >= MIN_CROP_RADIUS_PIXELS:
            break
        image = pyramid.extract_square(Square(crop.centre, crop.radius / CROP_IRIS_RADIUS, CROP_PIXELS))
        logits = run_network(SEGMENTER_PATH, image)
        coverage = 0.5 + 0.5 * np.tanh(0.5 * logits[:2].reshape(2, -1))
        moments = (coverage @ _MOMENT_BASIS).view(np.complex64).tolist()
        pupil, limbus = boundaries = Boundaries(*(_convert_moments(each, crop) for each in moments))
        if not (limbus.radius > MIN_RADIUS_RATIO * crop.radius and pupil.radius > 0):
            break
        error = max(abs(limbus.centre - crop.centre), abs(limbus.radius - crop.radius))
        if error <= MAX_CROP_ERROR * crop.radius:
            cells = Square(crop.centre, crop.radius / _CELLS_PER_RADIUS, _CELL_COUNT)
            undecided_areas = (4 * cells.spacing**2 * np.vecdot(coverage, 1 - coverage)).tolist()
            pupil_uncertainty, limbus_uncertainty = (
                area / (2 * math.pi * boundary.radius * crop.radius)
                for area, boundary in zip(undecided_areas, boundaries, strict=True)
            )
            return Segmentation(
                boundaries, pupil_uncertainty, limbus_uncertainty, cells, _compute_visibility(logits)
            )
        crop = Ellipse(limbus.centre, limbus.radius)
    return None


def _convert_moments(moments: list[complex], crop: Ellipse) -> Ellipse:
    area, first, second = moments
    weight = area.real + 1e-6
    centre, radius = first / weight, math.sqrt(weight)
    elongation = (second / weight - centre * centre) / radius
    return Ellipse(crop.centre + crop.radius * centre, crop.radius * radius, crop.radius * elongation)


def _compute_visibility(logits: FloatArray) -> FloatArray:
    _, _, opening, occluders = logits
    # A margin excludes each eyelid's shadow and tear film, on which different people would match.
    return np.asarray(np.minimum(cv2.erode(opening, _EYELID_MARGIN_KERNEL), -occluders))
