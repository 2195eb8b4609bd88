"""The profile around an ear: skin, hair, jaw and neck, in front of a background."""

import cv2
import numpy as np

from device.recognition.arrays import FloatArray
from device.recognition.ear.geometry import Window
from trainer.synthetic.auricle.grid import fill_spline
from trainer.synthetic.painting import Sampler, blend_into, blur_image, compute_ramp

HEAD_MAP = Window(256, 256, 56)
_SIZE = HEAD_MAP.row_count
_X, _Y = HEAD_MAP.compute_ear_coordinates()

# Spline control points, in ear coordinates, from the nape over the crown and the face to the throat.
PROFILE = [(-1.0, 2.6), (-0.8, 1.3), (-1.2, 0.3), (-1.45, -0.7), (-0.9, -1.8), (0.4, -2.0), (1.45, -1.3),
           (1.65, -0.45), (1.65, -0.1), (1.98, 0.5), (1.7, 0.7), (1.75, 1.05), (1.65, 1.6), (1.0, 1.75),
           (0.7, 2.6)]  # fmt: skip
HAIRLINE = [(1.5, -1.2), (0.9, -0.8), (0.62, -0.25), (0.5, 0.05), (0.36, 0.0), (0.26, -0.4), (0.0, -0.54),
            (-0.3, -0.35), (-0.42, 0.15), (-0.7, 0.7), (-1.5, 0.6), (-1.6, -1.0), (-0.8, -2.1),
            (0.8, -2.1)]  # fmt: skip
JAW = [(0.12, 0.45), (0.25, 0.95), (0.7, 1.4), (1.4, 1.7), (1.0, 2.1), (0.1, 1.4), (-0.05, 0.6)]
FACE_MARKS = [
    (1.35, -0.38, 0.25, 0.04),
    (1.38, -0.13, 0.13, 0.05),
    (1.72, 0.57, 0.09, 0.04),
    (1.6, 1.03, 0.18, 0.02),
]


def generate_head(rng: Sampler) -> FloatArray:
    """Return the radiance on HEAD_MAP, where the skin beside the ear has 1."""
    uniform, log_uniform = rng.draw_uniform, rng.draw_log_uniform

    def fill_shape(points: list[tuple[float, float]], deviation: float) -> FloatArray:
        jittered = (
            points + rng.normal(0, deviation, (len(points), 2)) * np.hypot(*np.transpose(points))[:, None]
        )
        return fill_spline(jittered, HEAD_MAP).astype(np.float32)

    distances = np.hypot(_X - 0.2, _Y)
    image = 1 + uniform(0, 0.03) * rng.draw_field(_X.shape, 1.5)
    image += np.minimum(distances, 1) * uniform(0, 0.12) * rng.draw_field(_X.shape, 28)
    image *= 1 - uniform(0, 0.6) * blur_image(fill_shape(JAW, 0.1), uniform(3, 12))
    for x, y, x_radius, y_radius in FACE_MARKS:  # the eyebrow, the eye, the nostril and the mouth
        image *= 1 - uniform(0.4, 0.9) * compute_ramp(
            1 - np.hypot((_X - x) / x_radius, (_Y - y) / y_radius), 0.8
        )

    strands = _draw_strands(rng)
    hair = fill_shape(HAIRLINE, 0.12)
    if rng.draw_flag(0.3):  # long
        hair = np.maximum(hair, compute_ramp(uniform(-0.3, 0.1) - _X, 0.1))
    if rng.draw_flag(0.12):  # a beard
        hair = np.maximum(
            hair, uniform(0.4, 1) * compute_ramp(np.minimum(_X - 0.38, _Y + 0.6 - _X * 0.7), 0.2)
        )
    hair = compute_ramp(
        blur_image(hair, uniform(2, 7)) - 0.5 + uniform(0.03, 0.15) * strands, uniform(0.1, 0.9)
    )
    hair_radiance = log_uniform(0.04, 1.0) * np.exp(
        uniform(0.1, 0.45) * strands + 0.25 * rng.draw_shading(9, _SIZE)
    )
    blend_into(image, hair_radiance, hair * min(uniform(0.1, 4), 1))
    if rng.draw_flag(0.5):  # a collar
        depth = _Y - uniform(0.8, 2) - uniform(0, 0.7) * _X + 0.1 * rng.draw_shading(8, _SIZE)
        blend_into(
            image, log_uniform(0.05, 2) * np.exp(0.3 * rng.draw_shading(14, _SIZE)), compute_ramp(depth, 0.05)
        )
    background = log_uniform(0.05, 2) * np.exp(
        uniform(0, 0.6) * rng.draw_noise(1.6, log_uniform(1, 4), _SIZE)
    )
    blend_into(image, background, 1 - blur_image(fill_shape(PROFILE, 0.025), 1))
    return np.asarray(image, np.float32)


def _draw_strands(rng: Sampler) -> FloatArray:
    """Return noise that is stretched along gently curving lines."""
    noise = rng.standard_normal((128, 128), np.float32)
    angle, curl = rng.draw_uniform(0, np.pi), rng.draw_log_uniform(2, 16)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    across = rng.draw_uniform(25, 55) * (cos * _X + sin * _Y) + curl * rng.draw_shading(7, _SIZE)
    along = rng.draw_log_uniform(1.5, 14) * (cos * _Y - sin * _X)
    return 1.4 * cv2.remap(noise, across, along, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
