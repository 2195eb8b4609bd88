import numpy as np
import pytest

from device.recognition.iris.geometry import Boundaries, Ellipse
from device.recognition.iris.rubber_sheet import (
    COLUMN_COUNT,
    ROW_COUNT,
    compute_polar_points,
    find_polar_pixels,
)


def draw_boundaries(rng):
    """The pupil's offset and both elongations are within those of an eye that faces the camera."""

    def draw_point(max_magnitude):
        return complex(rng.uniform(0, max_magnitude) * np.exp(2j * np.pi * rng.random()))

    centre, radius = complex(*rng.uniform(0, 4000, 2)), rng.uniform(45, 600)
    pupil_radius = radius * rng.uniform(0.2, 0.6)
    return Boundaries(
        Ellipse(centre + draw_point(0.06 * radius), pupil_radius, draw_point(0.06 * pupil_radius)),
        Ellipse(centre, radius, draw_point(0.04 * radius)),
    )


def test_find_polar_pixels_inverts_compute_polar_points():
    rng = np.random.default_rng(0)
    rows, columns = np.indices((ROW_COUNT, COLUMN_COUNT))
    for _ in range(200):
        boundaries = draw_boundaries(rng)
        pixels = find_polar_pixels(boundaries, compute_polar_points(boundaries))
        column_errors = (pixels.real - columns + COLUMN_COUNT / 2) % COLUMN_COUNT - COLUMN_COUNT / 2
        errors = np.hypot(column_errors, pixels.imag - rows)
        assert errors.max() < 1, boundaries
        assert errors.mean() < 0.25, boundaries


def test_points_outside_the_iris_are_outside_the_polar_image():
    boundaries = Boundaries(Ellipse(202 + 100j, 30), Ellipse(200 + 100j, 80))
    inner, outer = find_polar_pixels(boundaries, np.array([[210 + 100j, 200 + 200j]]))[0].imag
    assert inner < 0
    assert outer > ROW_COUNT


def test_boundaries_survive_conversion_to_outlines():
    rng = np.random.default_rng(0)
    for _ in range(20):
        boundaries = draw_boundaries(rng)
        assert np.array(Boundaries.from_outlines(boundaries.to_outlines())) == pytest.approx(
            np.array(boundaries)
        )
