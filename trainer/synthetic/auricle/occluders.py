"""What may lie in front of an ear or around it: hair, spectacles, earrings, and a shroud."""

from typing import Any

import cv2
import numpy as np

from device.recognition.arrays import FloatArray
from trainer.synthetic.auricle.grid import interpolate_spline
from trainer.synthetic.auricle.scene import Projection
from trainer.synthetic.painting import Sampler, blend_into, blur_image, compute_ramp

_SUBPIXEL_BITS = 3


def draw_occluders(rng: Sampler, projection: Projection, pose: FloatArray) -> None:
    """Paint on the radiance of `projection`, which is square, and clear the hidden ear's opacity."""
    uniform, log_uniform = rng.draw_uniform, rng.draw_log_uniform
    image, opacity, size = projection.radiance, projection.opacity, len(projection.radiance)

    def draw_curves(curves: list[FloatArray], thickness: float) -> FloatArray:
        vertices: Any = [
            ((each @ pose[:2, :2].T + pose[:2, 2]) * 2**_SUBPIXEL_BITS).astype(np.int32) for each in curves
        ]
        pixels = max(round(thickness * float(np.hypot(*pose[:2, 1]))), 1)
        layer = cv2.polylines(
            np.zeros(image.shape, np.uint8), vertices, False, 255, pixels, cv2.LINE_AA, _SUBPIXEL_BITS
        )
        return np.asarray(layer * np.float32(1 / 255))

    def cover_ear(radiance: FloatArray | float, cover: FloatArray) -> None:
        blend_into(image, radiance, cover)
        blend_into(opacity, 0.0, cover)

    if rng.draw_flag(0.12):  # the temple of spectacles
        temple = np.array([(0.1, -0.4), (1.7, uniform(-0.6, 0))]) + rng.normal(0, 0.03, 2)
        blend_into(image, log_uniform(0.03, 1.5), draw_curves([temple], uniform(0.02, 0.12)) * (1 - opacity))
    for _ in range(rng.integers(1, 4) if rng.draw_flag(0.2) else 0):
        start = rng.normal((0.05, 0.38), 0.04) if rng.draw_flag(0.7) else rng.normal((-0.2, 0), (0.03, 0.2))
        earring = start + np.array([(0, 0), (rng.draw_normal(0.02), log_uniform(0.005, 0.4))])
        cover_ear(
            log_uniform(0.2, 3) * np.exp(0.5 * rng.draw_field(image.shape, 3)),
            draw_curves([earring], log_uniform(0.02, 0.1)),
        )
    if rng.draw_flag(0.35):
        lock = np.array([(0.35, -0.8), (0.0, -0.58), (-0.3, -0.3), (-0.4, 0.3)]) + rng.normal(0, 0.1, (4, 2))
        if rng.draw_flag(0.4):  # in front of the ear
            lock[:, 0] = rng.normal(0.32, 0.07, 4)
        hair_radiance = log_uniform(0.04, 1)
        for _ in range(2):
            strands = [
                interpolate_spline(lock + rng.normal(0, 0.04, lock.shape) + rng.normal(0, 0.05, 2), 16)[
                    : rng.integers(6, 17)
                ]
                for _ in range(int(log_uniform(2, 30)))
            ]
            cover_ear(hair_radiance * log_uniform(0.5, 2), uniform(0.5, 1) * draw_curves(strands, 0.005))
    if rng.draw_flag(0.17):
        y, x = np.indices(image.shape, np.float32) - pose[1::-1, 2, None, None].astype(np.float32)
        height = float(np.hypot(*pose[:2, 1]))
        radii = (
            np.hypot(x / uniform(0.38, 0.75) + height * rng.draw_normal(0.15), y / uniform(0.52, 0.75))
            / height
        )
        radii += 0.04 * rng.draw_shading(8, size) - 1
        image *= 1 - uniform(0, 0.8) * blur_image(compute_ramp(radii + 0.05, 0.05), uniform(3, 12)) * (
            1 - 0.7 * opacity
        )
        rings = 1 + uniform(0, 0.3) * np.sin(uniform(8, 30) * radii)
        cover_ear(
            log_uniform(0.05, 3) * rings * np.exp(0.1 * rng.draw_noise(1.2, 1, size)),
            compute_ramp(radii, 0.03),
        )
