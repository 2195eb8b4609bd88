"""Measuring the pupil's size, in a way that moving, tilting or defocusing a photograph hardly changes."""

import numpy as np

from device.recognition.iris.geometry import Boundaries, Ellipse, create_rays
from device.recognition.iris.sampling import Pyramid

# Only the left and right arcs, because the eyelids occlude the top and the bottom.
_ARC_DEGREES = np.linspace(-24, 24, 9)
_RAYS = create_rays(np.concatenate([_ARC_DEGREES, 180 - _ARC_DEGREES]))[:, None]
_STEP, _STEP_COUNT = 0.0125, 7  # in iris radii, and on each side of the fitted edge
_OFFSETS = _STEP * np.arange(-_STEP_COUNT, _STEP_COUNT + 1, dtype=np.float32)
_EDGE_CONTRAST_FRACTION = 0.4  # the middle part of the edge, which the iris's texture does not disturb


def measure_pupil_size(pyramid: Pyramid, boundaries: Boundaries) -> float:
    """Return the pupil's width over the iris's.

    The fitted edge is a gradient of log intensity, which blur moves into the pupil by up to 5%. So it is
    corrected to where the linear intensity is halfway between the pupil's and the iris's.
    """
    pupil, limbus = boundaries
    points = pupil.compute_points(_RAYS) + _RAYS * (limbus.radius * _OFFSETS)
    arcs = pyramid.sample_points(points, _STEP * limbus.radius).reshape(2, len(_ARC_DEGREES), -1)
    profiles = np.sort(arcs, axis=1)[:, 2:6].mean(axis=1)  # trimmed, to exclude specular reflections
    pupil_levels = profiles[:, :_STEP_COUNT].min(axis=1, keepdims=True)
    contrasts = (profiles[:, -3:].mean(axis=1, keepdims=True) - pupil_levels).clip(1)
    levels = np.minimum.accumulate(((profiles - pupil_levels) / contrasts)[:, ::-1], axis=1)
    iris_step_count = ((levels - 0.5) / _EDGE_CONTRAST_FRACTION + 0.5).clip(0, 1).sum() / 2
    offset = _STEP * (_STEP_COUNT + 0.5 - float(iris_step_count)) * limbus.radius
    return (_compute_half_width(pupil) + offset) / _compute_half_width(limbus)


def _compute_half_width(ellipse: Ellipse) -> float:
    return abs(ellipse.radius + ellipse.elongation)
