"""Refining an estimated boundary with Canny edge detection and a circular Hough transform."""

import cv2
import numpy as np

from device.recognition.arrays import GreyImage, PointArray
from device.recognition.iris.geometry import Ellipse
from device.recognition.iris.sampling import Pyramid

# The search runs on a crop that is scaled to give the estimate a fixed radius. Lengths are in its pixels.
ESTIMATE_RADIUS = 64
SEARCH_RANGE = 5  # the largest change of the centre, and of the radius
BLUR_SIGMA = 2.0
MIN_EDGE_POINT_COUNT = 30
MIN_RADIAL_COSINE = 0.85  # between the gradient at an edge point and the ray through it

_CROP_AXIS = np.arange(-ESTIMATE_RADIUS - 3 * SEARCH_RANGE, ESTIMATE_RADIUS + 3 * SEARCH_RANGE + 1)
_CROP_GRID = _CROP_AXIS + 1j * _CROP_AXIS[:, None]
_ANNULUS_MASK = np.abs(np.abs(_CROP_GRID) - ESTIMATE_RADIUS) < 2 * SEARCH_RANGE
_CENTRES = _CROP_GRID[np.abs(_CROP_GRID) <= SEARCH_RANGE].astype(np.complex64)
_MIN_RADIUS, _MAX_RADIUS = ESTIMATE_RADIUS - SEARCH_RANGE, ESTIMATE_RADIUS + SEARCH_RANGE
_RADIUS_BIN_COUNT = 2 * ESTIMATE_RADIUS


def refine_circle(pyramid: Pyramid, estimate: Ellipse) -> Ellipse:
    """Return the circle near `estimate` with the most edge points, or its own circle if there are too few."""
    scale = estimate.radius / ESTIMATE_RADIUS
    edge_points = _detect_edge_points(pyramid.sample_points(estimate.centre + scale * _CROP_GRID, scale))
    if len(edge_points) < MIN_EDGE_POINT_COUNT:
        return Ellipse(estimate.centre, estimate.radius)
    centre, radius = _find_hough_peak(edge_points)
    return Ellipse(estimate.centre + scale * centre, scale * radius)


def _detect_edge_points(crop: GreyImage) -> PointArray:
    """Return the Canny edges with an outward gradient, which both iris boundaries and few eyelashes have."""
    smoothed = cv2.GaussianBlur(crop.astype(np.float32), (0, 0), BLUR_SIGMA)
    # Scaled up, so that a faint limbus is not lost in the conversion to int16 that Canny needs.
    dx, dy = (cv2.Sobel(smoothed, cv2.CV_32F, *order, scale=8) for order in [(1, 0), (0, 1)])
    low_threshold, high_threshold = np.quantile(np.hypot(dx, dy)[_ANNULUS_MASK], [0.3, 0.6])
    edges = cv2.Canny(
        dx.astype(np.int16), dy.astype(np.int16), low_threshold, high_threshold, L2gradient=True
    )
    is_edge = _ANNULUS_MASK & (edges > 0)
    points, gradients = _CROP_GRID[is_edge], dx[is_edge] + 1j * dy[is_edge]
    return np.asarray(points[np.cos(np.angle(gradients * points.conj())) > MIN_RADIAL_COSINE], np.complex64)


def _find_hough_peak(edge_points: PointArray) -> tuple[complex, float]:
    """Return the best centre and radius. At each centre, each edge point votes for its distance."""
    distances = np.abs(edge_points - _CENTRES[:, None])
    bin_indices = np.rint(distances).astype(int) + _RADIUS_BIN_COUNT * np.arange(len(_CENTRES))[:, None]
    accumulator = np.bincount(bin_indices.ravel(), minlength=_RADIUS_BIN_COUNT * len(_CENTRES))
    smoothed = np.convolve(accumulator, [1, 2, 1], "same").reshape(-1, _RADIUS_BIN_COUNT)
    votes = smoothed[:, _MIN_RADIUS : _MAX_RADIUS + 1]
    centre_index, radius_index = np.unravel_index(votes.argmax(), votes.shape)
    return complex(_CENTRES[centre_index]), float(_MIN_RADIUS + radius_index)
