"""Synthetic frames without an eye or an ear: noise, uniform grey, gradients, ellipses and text."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from device.recognition.arrays import FloatArray, GreyImage

_CHARACTERS = list(string.ascii_letters + string.digits + "@&  ")


def render_clutter(seed: int, shape: tuple[int, int] = (480, 640)) -> GreyImage:
    """Return a frame of `shape` (height, width). Consecutive seeds cycle through the five kinds."""
    rng = np.random.default_rng(seed)
    renderers = (_render_noise, _render_uniform, _render_gradient, _render_ellipses, _render_text)
    image: FloatArray = renderers[seed % len(renderers)](rng, shape).astype(np.float32)
    image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 0.4 + shape[0] / 120))
    sensor_noise = rng.uniform(0, 3) * rng.standard_normal(shape, dtype=np.float32)
    return np.asarray(np.clip(image + sensor_noise, 0, 255), np.uint8)


def _render_noise(rng: Generator, shape: tuple[int, int]) -> FloatArray:
    grid_shape = np.divide(shape, (shape[0] / 8) ** rng.random()).astype(int) + 1
    return cv2.resize(rng.uniform(0, 255, tuple(grid_shape)), shape[::-1], interpolation=cv2.INTER_CUBIC)


def _render_uniform(rng: Generator, shape: tuple[int, int]) -> GreyImage:
    return np.full(shape, rng.integers(256), np.uint8)


def _render_gradient(rng: Generator, shape: tuple[int, int]) -> FloatArray:
    return cv2.resize(rng.uniform(0, 255, tuple(rng.integers(1, 4, 2))), shape[::-1])


def _render_ellipses(rng: Generator, shape: tuple[int, int]) -> GreyImage:
    """Return nearly concentric ellipses, which resemble a pupil and an iris."""
    image, height = _render_uniform(rng, shape), shape[0]
    centre = rng.uniform(0.3, 0.7, 2) * shape[::-1]
    degrees, aspect_ratio = rng.uniform(-40, 40), rng.uniform(0.5, 1.1)
    for diameter in np.sort(rng.uniform(0.05, 0.9, rng.integers(1, 7)))[::-1] * height:
        ellipse = (
            tuple(centre + rng.normal(0, height / 60, 2)),
            (aspect_ratio * diameter, diameter),
            degrees,
        )
        thickness = cv2.FILLED if rng.random() < 0.5 else 1 + int(rng.integers(1 + height // 20))
        cv2.ellipse(image, ellipse, int(rng.integers(256)), thickness)
    return image


def _render_text(rng: Generator, shape: tuple[int, int]) -> GreyImage:
    image, height = _render_uniform(rng, shape), shape[0]
    line_height, grey_level = int(height / 16 ** rng.random()), int(rng.integers(256))
    font_scale, thickness = line_height / 36, 1 + line_height // 16
    for baseline in range(line_height * 3 // 4, height, line_height):
        text = "".join(rng.choice(_CHARACTERS, 40))
        cv2.putText(image, text, (0, baseline), cv2.FONT_HERSHEY_SIMPLEX, font_scale, grey_level, thickness)
    return image
