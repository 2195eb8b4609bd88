"""The radiance of an ear under several lamps, with cast shadows, ambient occlusion and gloss."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from device.recognition.arrays import FloatArray
from trainer.synthetic.auricle.anatomy import Ear
from trainer.synthetic.auricle.grid import EAR_MAP, MAP_X, MAP_Y, UNIT_PIXELS
from trainer.synthetic.painting import blur_image, compute_smoothstep

_SHADOW_MAP_PIXELS, _SHADOW_SCALE = 128, 0.4
_PORE_HEIGHT_PIXELS = 0.04
# Shadows on the head fade out before the map ends.
_FADE = compute_smoothstep(0.44 - np.abs(MAP_X), 0.18) * compute_smoothstep(0.59 - np.abs(MAP_Y), 0.14)


class Light(NamedTuple):
    """`x` and `y` give the direction to the lamp in ear coordinates, where z is 1."""

    x: float
    y: float
    intensity: float
    softness_pixels: float = 3.0  # of its shadows


class Skin(NamedTuple):
    occlusion_weights: tuple[float, ...] = (0.6, 0.6, 0.6, 0.8)  # of the channels of `Ear.occlusion`
    translucency: float = 0.3  # the fraction of the light that scatters under the surface
    gloss: float = 0.12
    shininess: float = 25.0


def compute_radiance(
    ear: Ear, lights: Sequence[Light], ambient: float, skin: Skin, yaw_slope: float
) -> tuple[FloatArray, FloatArray]:
    """Return the radiance of the ear, and of the head under and around it. Unshaded flat skin has 1."""
    surface = ear.heights * UNIT_PIXELS + _PORE_HEIGHT_PIXELS * ear.pores
    slope_x, slope_y = (cv2.Sobel(surface, -1, *order, ksize=1, scale=0.5) for order in [(1, 0), (0, 1)])
    normal_z = 1 / np.sqrt(1 + slope_x * slope_x + slope_y * slope_y)

    def compute_cosines(x: float, y: float) -> FloatArray:
        return np.asarray((1 - x * slope_x - y * slope_y) * normal_z / math.hypot(x, y, 1))

    exposure = np.exp(-cv2.transform(ear.occlusion, np.array([skin.occlusion_weights])))
    direct_exposure = np.sqrt(exposure)
    diffuse = ambient * exposure * (0.7 + 0.3 * normal_z)
    is_free = compute_smoothstep(0.12 - MAP_X, 0.3)  # the ear joins the cheek at its front
    head = ambient * (
        1 - np.minimum(1.3 * skin.occlusion_weights[2], 0.9) * blur_image(ear.opacity, 12) * is_free
    )
    specular, wrap = np.zeros_like(diffuse), 0.8 * skin.translucency
    for light in lights:
        horizon = _compute_horizon(ear.heights * ear.opacity, light)
        ear_lit, head_lit = (
            light.intensity * blur_image(np.clip(1.5 - 40 * depth, 0, 1), light.softness_pixels)
            for depth in (horizon - ear.heights, horizon)
        )
        ear_lit *= direct_exposure
        flat_cosine = 1 / math.hypot(light.x, light.y, 1)
        diffuse += ear_lit * np.maximum(compute_cosines(light.x, light.y) + wrap, 0) / (flat_cosine + wrap)
        half_cosines = compute_cosines((light.x + yaw_slope) / 2, light.y / 2)
        specular += ear_lit * np.exp(skin.shininess * np.maximum(half_cosines - 1, -0.5))
        head += head_lit
    total = ambient + sum(light.intensity for light in lights)
    diffuse += skin.translucency * (blur_image(diffuse, 4) - diffuse)
    radiance = diffuse * ear.albedo + skin.gloss * specular * (1 + 0.15 * ear.pores) * is_free
    return radiance / total, 1 + _FADE * (head / total - 1)


def _compute_horizon(heights: FloatArray, light: Light) -> FloatArray:
    """Return the height below which each pixel is in shadow: a running maximum along the light's azimuth."""
    centre = np.array(EAR_MAP.size) / 2
    transform = cv2.getRotationMatrix2D(
        centre.tolist(), math.degrees(math.atan2(-light.y, -light.x)), _SHADOW_SCALE
    )
    transform[:, 2] += _SHADOW_MAP_PIXELS / 2 - centre
    rotated = cv2.warpAffine(heights, transform, (_SHADOW_MAP_PIXELS, _SHADOW_MAP_PIXELS))
    descent = np.arange(_SHADOW_MAP_PIXELS, dtype=np.float32) / (
        _SHADOW_SCALE * UNIT_PIXELS * max(math.hypot(light.x, light.y), 0.01)
    )
    horizon = np.maximum.accumulate(rotated + descent, axis=1) - descent
    return cv2.warpAffine(horizon, transform, EAR_MAP.size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
