"""Synthetic near-infrared eyes: `identity` seeds the iris texture, and `shot` the pose and illumination.

The starter model and the test fixtures depend on the exact pixels, and so on the order of the random draws.
"""

from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from device.recognition.arrays import FloatArray, GreyImage, PointArray
from device.recognition.resampling import resample_image

_TEXTURE_SHAPE = (64, 512)  # radial, angular
_EYELASH_COUNT = 40
# Intensities, where 1 is white.
_PUPIL_INTENSITY, _SCLERA_INTENSITY, _REFLECTION_INTENSITY = np.array([0.08, 0.78, 1.5], np.float32)


def render_eye(
    identity: int,
    shot: int,
    *,
    pupil_ratio: float | None = None,
    size: tuple[int, int] = (320, 280),
    degradation: float = 0.3,
) -> GreyImage:
    """Return a frame of `size` (width, height).

    `degradation`, from 0 to 1, scales the blur, the noise, the occlusion and the deformation of the iris.
    """
    rng = np.random.default_rng([identity, shot, 1])
    width, height = size
    radius = 0.33 * min(size) * rng.uniform(0.92, 1.08)
    centre = complex(width, height) / 2 + 0.1 * radius * complex(*rng.uniform(-1, 1, 2))
    rotation = np.exp(1j * rng.normal(0, 0.05))
    pixel_grid = np.arange(width) + 1j * np.arange(height)[:, None]
    points = ((pixel_grid - centre) / (radius * rotation)).astype(np.complex64)  # in iris radii
    default_pupil_ratio = rng.uniform(0.36, 0.46)
    image = _render_eyeball(identity, points, radius, pupil_ratio or default_pupil_ratio, degradation, rng)

    upper_height = 0.95 - 0.6 * degradation * rng.random()
    lower_height = 1.0 - 0.3 * degradation * rng.random()
    eyelid_distance = np.minimum(  # positive between the eyelids
        points.imag + upper_height - 0.25 * points.real**2, lower_height - 0.2 * points.real**2 - points.imag
    )
    skin = 0.72 - 0.2 * np.exp(-np.abs(eyelid_distance) / 0.05)
    image = _blend_at_edge(skin, image, eyelid_distance * radius / 2)

    for x in rng.uniform(-1.5, 1.5, _EYELASH_COUNT):
        root = complex(x, 0.25 * x**2 - upper_height - 0.03)
        tip = root + rng.uniform(0.05, 0.15 + 0.3 * degradation) * complex(0.5 * x + rng.normal(0, 0.2), 1)
        endpoints = [centre + radius * rotation * point for point in (root, tip)]
        start, end = ((round(point.real), round(point.imag)) for point in endpoints)
        cv2.line(image, start, end, rng.uniform(0.15, 0.35), max(round(radius / 90), 1))
    return _simulate_camera(image, points, radius, degradation, rng)


def _render_eyeball(
    identity: int, points: PointArray, radius: float, pupil_ratio: float, degradation: float, rng: Generator
) -> FloatArray:
    """Return the pupil, iris, sclera and a specular reflection. `radius` is the iris's, in pixels."""
    pupil_points = points - complex(*rng.normal(0, 0.015, 2))
    pupil_distance, limbus_distance = np.abs(pupil_points) - pupil_ratio, np.abs(points) - 1
    radial = (pupil_distance / np.maximum(pupil_distance - limbus_distance, 0.01)).clip(0, 1)
    angle = np.angle(pupil_points)
    # A real iris deviates from the rubber-sheet model, differently in each shot.
    angular_warp, radial_warp = degradation * rng.normal(0, [0.025, 0.06])
    angle = angle + angular_warp * np.sin(2 * angle + rng.uniform(0, 7)) + angular_warp * (radial - 0.5)
    radial = radial + radial_warp * np.sin(np.pi * radial) * np.sin(angle + rng.uniform(0, 7))
    row_count, column_count = _TEXTURE_SHAPE
    texture_points = angle / (2 * np.pi) % 1 * column_count + 1j * radial * (row_count - 1)
    iris = resample_image(_generate_texture(identity), texture_points)
    image = _blend_at_edge(iris, _SCLERA_INTENSITY, limbus_distance / 0.08)
    image = _blend_at_edge(_PUPIL_INTENSITY, image, pupil_distance * radius / 1.5)
    reflection_distance = np.abs(points - 0.2 * complex(*rng.uniform(-1, 1, 2))) - 0.04
    return _blend_at_edge(_REFLECTION_INTENSITY, image, reflection_distance * radius)


@lru_cache(maxsize=64)
def _generate_texture(identity: int) -> FloatArray:
    """Return a polar texture of radial fibres and dark crypts, whose contrast falls towards the limbus."""
    rng = np.random.default_rng([identity, 0])
    row_count, column_count = _TEXTURE_SHAPE
    radial_frequencies, angular_frequencies = (
        np.fft.fftfreq(row_count)[:, None],
        np.fft.rfftfreq(column_count),
    )

    def generate_noise(radial_sigma: float, angular_sigma: float) -> FloatArray:
        """Return Gaussian-filtered white noise with a variance of 1."""
        exponent = (radial_sigma * radial_frequencies) ** 2 + (angular_sigma * angular_frequencies) ** 2
        low_pass = np.exp(-2 * np.pi**2 * exponent)
        noise = np.fft.irfft2(np.fft.rfft2(rng.normal(size=_TEXTURE_SHAPE)) * low_pass)
        return np.asarray(noise / noise.std())

    crypts = np.maximum(generate_noise(3, 3) - 1.3, 0)
    stroma = (
        0.5 * generate_noise(5, 1.3)
        + 0.4 * generate_noise(2, 2)
        + 0.5 * generate_noise(5, 4)
        + 0.4 * generate_noise(8, 10)
    )
    contrast = rng.uniform(0.07, 0.13) * np.linspace(1.2, 0.6, row_count)[:, None]
    texture = rng.uniform(0.38, 0.5) * np.exp(contrast * (stroma - 1.5 * crypts))
    return np.hstack([texture, texture[:, :1]]).astype(np.float32)  # for interpolation across 360 degrees


def _blend_at_edge(
    inside: FloatArray | np.float32, outside: FloatArray | np.float32, signed_distance: FloatArray
) -> FloatArray:
    """Interpolate from `inside` to `outside` as `signed_distance` goes from -0.5 to 0.5."""
    return np.asarray(inside + (outside - inside) * (signed_distance + 0.5).clip(0, 1), np.float32)


def _simulate_camera(
    image: FloatArray, points: PointArray, radius: float, degradation: float, rng: Generator
) -> GreyImage:
    """Apply uneven illumination, defocus and sensor noise, and quantise to 8 bits."""
    gain = 255 * rng.uniform(0.8, 1.1) * (1 + rng.normal(0, 0.04) * points.real)
    blurred = cv2.GaussianBlur(image, (0, 0), radius / 100 * (0.6 + 1.6 * degradation * rng.random()))
    noise = (1 + 4 * degradation * rng.random()) * rng.standard_normal(image.shape, np.float32)
    return np.asarray((blurred * gain + noise).clip(0, 255), np.uint8)
