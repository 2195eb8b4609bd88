"""Simulated camera faults. A pattern in both a reference and an impostor's probe can make them match."""

import math
from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from device.recognition.arrays import FloatArray, GreyImage, IndexArray
from device.recognition.iris.boundaries import fit_limbus
from device.recognition.iris.detection import detect_irises
from device.recognition.iris.geometry import Ellipse
from device.recognition.iris.sampling import Pyramid
from device.recognition.iris.segmentation import segment_iris

type Shape = tuple[int, ...]
type Fault = Callable[[FloatArray, Generator], FloatArray]  # the generator is for what varies between frames


def apply_fault(name: str, frame: GreyImage, seed: int) -> GreyImage:
    """Return `frame` with the fault `name`. Give each frame its own `seed`."""
    pixels = FAULTS[name](frame.astype(np.float64), np.random.default_rng(seed))
    return pixels.clip(0, 255).round().astype(np.uint8)


def _create_coordinates(shape: Shape) -> tuple[IndexArray, IndexArray]:
    """Return the row and column indices, which broadcast to `shape`."""
    return np.arange(shape[0])[:, None], np.arange(shape[1])


def _blur_image(image: FloatArray, sigma: float) -> FloatArray:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma))


@cache
def _create_fixed_noise(shape: Shape, sigma: float = 0) -> FloatArray:
    """Return Gaussian noise of unit variance that is identical in every frame, blurred by `sigma` pixels."""
    noise = np.random.default_rng(1).standard_normal(shape)
    if not sigma:
        return noise
    blurred = _blur_image(noise, sigma)
    return np.asarray(blurred / blurred.std())


def _add_flicker(image: FloatArray, rng: Generator) -> FloatArray:
    """A pulsed lamp under a rolling shutter: horizontal bands with a random phase."""
    phases = np.arange(len(image)) * math.tau / 10 + rng.uniform(0, math.tau)
    return np.asarray(image * (1 + 0.1 * np.sin(phases))[:, None])


def _add_bands(image: FloatArray, rng: Generator) -> FloatArray:
    """Electrical interference: diagonal bands with a random phase."""
    rows, columns = _create_coordinates(image.shape)
    phases = (0.55 * columns + 0.83 * rows) * math.tau / 17 + rng.uniform(0, math.tau)
    return np.asarray(image * (1 + 0.08 * np.sin(phases)))


def _add_mesh(image: FloatArray, _: Generator) -> FloatArray:
    rows, columns = _create_coordinates(image.shape)
    return image * (1 - 0.3 * _blur_image(((rows % 10 < 2) | (columns % 10 < 2)) * 1.0, 1))


def _add_scratches(image: FloatArray, _: Generator) -> FloatArray:
    lines = np.zeros(image.shape)
    for top_x, bottom_x in np.random.default_rng(3).integers(image.shape[1], size=(30, 2)).tolist():
        cv2.line(lines, (top_x, 0), (bottom_x, len(image)), 25, 2)
    return image + _blur_image(lines, 1)


def _add_fingerprint(image: FloatArray, _: Generator) -> FloatArray:
    """Distorted elliptical ridges, 9 pixels apart."""
    (height, width), (rows, columns) = image.shape, _create_coordinates(image.shape)
    radii = np.hypot(columns - 0.4 * width, 0.75 * (rows - 0.6 * height))
    phases = radii * math.tau / 9 + 3 * _create_fixed_noise(image.shape, 25)
    return np.asarray(image * (1 + 0.08 * np.sin(phases)))


@cache
def _create_dust(shape: Shape) -> FloatArray:
    height, width = shape
    particles, rng = np.zeros(shape), np.random.default_rng(5)
    for _ in range(height * width // 500):
        centre = int(rng.integers(width)), int(rng.integers(height))
        cv2.circle(particles, centre, int(rng.integers(1, 4)), 1, cv2.FILLED)
    return _blur_image(particles, 1)


def _find_limbus(frame: GreyImage) -> Ellipse | None:
    pyramid = Pyramid(frame)
    for iris in detect_irises(pyramid):
        if segmentation := segment_iris(pyramid, iris):
            return fit_limbus(pyramid, segmentation.boundaries.limbus)
    return None


def _add_curved_blinds(image: FloatArray, _: Generator) -> FloatArray:
    """Window blinds reflected in the cornea: they move with the eye, and are not fixed to the frame."""
    limbus = _find_limbus(image.astype(np.uint8))
    if not limbus:
        return image
    rows, columns = _create_coordinates(image.shape)
    points = (columns + 1j * rows - limbus.centre) / limbus.radius
    radii = np.abs(points)
    is_bright = (np.sin(points.imag * (1 + 0.4 * radii**2) * math.tau / 0.17) > 0) & (radii < 1)
    return np.asarray(image + 14 * _blur_image(is_bright * 1.0, 0.8))


FAULTS: dict[str, Fault] = {
    "none": lambda image, _: image,
    "flicker": _add_flicker,
    "mesh": _add_mesh,
    "smudge": lambda image, _: image * (1 + 0.05 * _create_fixed_noise(image.shape, 2)),
    "scratches": _add_scratches,
    "row-noise": lambda image, _: image + 6 * _create_fixed_noise((len(image), 1)),
    "haze": lambda image, _: 80 + image * (1 - 80 / 255),
    "bands": _add_bands,
    "fingerprint": _add_fingerprint,
    "sensor-noise": lambda image, _: image * (1 + 0.03 * _create_fixed_noise(image.shape)),
    "dust": lambda image, _: image * (1 - 0.25 * _create_dust(image.shape)),
    "curved-blinds": _add_curved_blinds,
}
