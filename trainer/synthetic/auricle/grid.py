"""The maps in which an ear is modelled, and drawing on them in ear coordinates."""

from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from device.recognition.arrays import FloatArray, GreyImage
from device.recognition.ear.geometry import Window

EAR_MAP = Window(256, 208, 192)
SHAPE, UNIT_PIXELS = (EAR_MAP.row_count, EAR_MAP.column_count), EAR_MAP.ear_height
MAP_X, MAP_Y = EAR_MAP.compute_ear_coordinates()
PIXEL_Y, PIXEL_X = np.indices(SHAPE, np.float32)

_RIDGE_POINT_COUNT = 300


def interpolate_spline(points: ArrayLike, count: int = 100) -> FloatArray:
    values = np.asarray(points, float)
    return np.asarray(_compute_spline_basis(len(values), count) @ values)


def fill_spline(points: ArrayLike, window: Window = EAR_MAP) -> GreyImage:
    """Return 1 inside the spline through `points`."""
    polygon: Any = convert_to_pixels(interpolate_spline(points), window)
    return cv2.fillPoly(np.zeros(window.size[::-1], np.uint8), [polygon], 1)


def convert_to_pixels(points: FloatArray, window: Window) -> FloatArray:
    centre = (np.array(window.size) - 1) / 2
    return np.asarray(np.rint(points * window.ear_height + centre), np.int32)


def measure_depth(mask: GreyImage) -> FloatArray:
    """Return each pixel's distance to the outside of `mask`, in ear heights."""
    return np.asarray(cv2.distanceTransform(mask, cv2.DIST_L2, 5) / UNIT_PIXELS)


def trace_ridge(points: ArrayLike, radii: ArrayLike, heights: ArrayLike) -> tuple[FloatArray, FloatArray]:
    """Return each pixel's squared distance to a spline, in local radii, and the spline's height there."""
    pixels = convert_to_pixels(interpolate_spline(points, _RIDGE_POINT_COUNT), EAR_MAP)
    columns, rows = pixels.clip(0, np.array(EAR_MAP.size) - 1).T
    is_outside = np.ones(SHAPE, np.uint8)
    is_outside[rows, columns] = 0
    distances, labels = cv2.distanceTransformWithLabels(
        is_outside, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    table = np.zeros((2, int(labels.max()) + 1), np.float32)
    table[:, labels[rows, columns]] = [interpolate_spline(each, len(rows)) for each in (radii, heights)]
    local_radii, local_heights = (cv2.blur(row.take(labels.astype(np.intp)), (7, 7)) for row in table)
    relative = cv2.blur(distances, (3, 3)) / (UNIT_PIXELS * np.maximum(local_radii, 0.006))
    return np.minimum(relative * relative, 30), local_heights


def draw_bump(centre: ArrayLike, x_radius: float, y_radius: float) -> FloatArray:
    """Return a Gaussian with a peak of 1."""
    x, y = np.asarray(centre, np.float32)
    profiles = ((MAP_Y[:, 0] - y) / y_radius, (MAP_X[0] - x) / x_radius)
    return np.asarray(np.outer(*(np.exp(-np.minimum(each * each, 30)) for each in profiles)))


@cache
def _compute_spline_basis(point_count: int, count: int) -> FloatArray:
    spline = CubicSpline(np.linspace(0, 1, point_count), np.eye(point_count), bc_type="natural")
    return np.asarray(spline(np.linspace(0, 1, count)))
