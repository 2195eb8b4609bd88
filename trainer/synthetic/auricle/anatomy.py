"""One person's right ear: a height map of its folds, and the microtexture of its skin."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from device.recognition.arrays import FloatArray
from trainer.synthetic.auricle.grid import (
    MAP_X,
    MAP_Y,
    PIXEL_X,
    PIXEL_Y,
    SHAPE,
    UNIT_PIXELS,
    draw_bump,
    fill_spline,
    measure_depth,
    trace_ridge,
)
from trainer.synthetic.painting import Sampler, blur_image, compute_smoothstep

# Spline control points, in ear coordinates.
HELIX = [(-0.02, 0.0), (0.07, -0.035), (0.15, -0.10), (0.185, -0.22), (0.15, -0.36), (0.03, -0.45),
         (-0.12, -0.42), (-0.22, -0.28), (-0.245, -0.08), (-0.21, 0.11), (-0.13, 0.27),
         (-0.07, 0.36)]  # fmt: skip
LOBE = [(-0.06, 0.41), (0.05, 0.48), (0.15, 0.44), (0.22, 0.30), (0.27, 0.1), (0.25, -0.1)]
ANTIHELIX = [(0.07, 0.21), (-0.01, 0.165), (-0.085, 0.10), (-0.125, 0.0), (-0.10, -0.11), (-0.02, -0.18),
             (0.07, -0.205), (0.15, -0.215)]  # fmt: skip
SUPERIOR_CRUS = [(-0.115, -0.2), (-0.07, -0.3), (0.0, -0.37)]
# From the antihelix to the edge of the concha, starting at its upper end.
CONCHA_OFFSETS = [(0.0, 0.025), (0.0, 0.022), (0.012, 0.025), (0.03, 0.02), (0.035, 0.0), (0.03, -0.02)]
ANTITRAGUS, NOTCH, TRAGUS = (0.055, 0.135), (0.135, 0.225), (0.145, 0.06)
CANAL, CAVUM, FOSSA = (0.14, 0.08), (0.1, 0.1), (0.06, -0.285)


class Ear(NamedTuple):
    """Maps on `EAR_MAP`. Lengths are in ear heights."""

    heights: FloatArray  # above the head; continued smoothly outside the ear
    opacity: FloatArray
    occlusion: FloatArray  # (rows, columns, 4): the concavity at three scales, and the canal
    albedo: FloatArray
    pores: FloatArray  # of about unit variance; they roughen the surface
    # (rows, columns, 2): where each point lies on the mean ear, so that it names one landmark on everyone.
    landmarks: FloatArray


def generate_ear(rng: Sampler) -> Ear:
    heights, mask, overhang, canal = _model_folds(rng)
    opacity = blur_image(mask, 0.8) * compute_smoothstep(0.25 - MAP_X, 0.06)
    concavities = [
        np.maximum(blur_image(heights, sigma) - heights, 0) * gain
        for sigma, gain in [(2.9, 22), (9, 12), (20, 3.5)]
    ]
    concavities[0] += overhang
    x, y = _draw_warp(rng)
    heights, opacity, *occlusion = (
        cv2.remap(each, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for each in (heights, opacity, *concavities, canal)
    )
    landmarks = cv2.merge([MAP_X + (x - PIXEL_X) / UNIT_PIXELS, MAP_Y + (y - PIXEL_Y) / UNIT_PIXELS])
    pores = 0.7 * rng.draw_field(SHAPE, 1.6) + 0.7 * rng.draw_field(SHAPE, 2.7)
    return Ear(heights, opacity, cv2.merge(occlusion), _draw_albedo(rng, pores), pores, landmarks)


def _model_folds(rng: Sampler) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """Return the heights, the ear's mask, the shade under the rolled helix, and that near the canal."""
    uniform = rng.draw_uniform
    helix, lobe, antihelix = (
        _jitter_points(rng, HELIX, 0.009),
        _jitter_points(rng, LOBE, 0.016),
        _jitter_points(rng, ANTIHELIX),
    )
    lobe[:3, 1] += rng.draw_normal(0.025)
    lobe[2] += rng.random() ** 2 * np.array([0.07, 0.07])  # an attached lobe
    antihelix[1:5, 0] += rng.draw_normal(0.018) - 0.008
    antihelix[4:, 1] += rng.draw_normal(0.02)

    helix_distances, helix_heights = trace_ridge(
        helix,
        _vary_values(rng, [0.028, 0.025, 0.03, 0.036, 0.042, 0.04, 0.034, 0.029, 0.028, 0.032], 0.2),
        _vary_values(rng, [0, 0.04, 0.055, 0.05, 0.05, 0.05, 0.045, 0.035, 0.022, 0], 0.2),
    )
    is_helix = helix_distances < 1
    filled = (fill_spline(np.vstack([helix[3:-1], lobe])) | is_helix).astype(np.float32)
    mask = ((blur_image(filled, 6) > 0.5) | is_helix).astype(np.uint8)
    is_free = np.clip(
        (uniform(0.21, 0.27) - MAP_X - uniform(0.1, 0.25) * np.minimum(MAP_Y + 0.1, 0)) * 5, 0, 1
    )
    protrusion = (
        uniform(0.04, 0.24) * np.clip((0.2 - MAP_X) / 0.45, 0, 1.2) * (1 - uniform(-0.3, 0.7) * MAP_Y)
    )
    rim = np.sqrt(1 - (1 - np.minimum(measure_depth(mask) / 0.05, 1)) ** 2)
    heights = protrusion + is_free * (0.03 + 0.035 * rim) + rim * _model_antihelix(rng, antihelix, helix)

    concha_depths, bumps = _model_concha(rng, antihelix)
    canal = draw_bump(_jitter_points(rng, CANAL), uniform(0.025, 0.055), uniform(0.035, 0.07))
    heights += bumps
    floor = uniform(0.06, 0.14) * (1 + 0.2 * rng.draw_field(SHAPE, 34)) + 0.12 * canal
    heights -= (1 - np.exp(-concha_depths / uniform(0.015, 0.05))) * (floor + 0.25 * (heights - 0.05).clip(0))
    is_concha = np.minimum(concha_depths * 40, 1)
    heights += helix_heights * (
        np.sqrt(np.maximum(1 - helix_distances, 0)) + 0.5 * np.exp(-helix_distances / 3) * is_concha
    )
    heights += rim * (
        uniform(0.002, 0.007) * rng.draw_field(SHAPE, 19) + uniform(0, 0.0015) * rng.draw_field(SHAPE, 8)
    )
    overhang = np.exp(-helix_distances / uniform(2, 6)) * np.clip(2 * helix_distances - 1.6, 0, 1) * rim
    overhang *= uniform(0, 1.6) * np.clip(
        uniform(0.2, 0.8) - 2 * MAP_Y + 0.2 * rng.draw_field(SHAPE, 50), 0, 1
    )
    cavum = rng.random() ** 2 * draw_bump(
        _jitter_points(rng, CAVUM, 0.03), uniform(0.06, 0.14), uniform(0.08, 0.18)
    )
    darkness = (uniform(0.3, 3.5) * canal + 2 * cavum) * is_concha
    return blur_image(heights, uniform(0.9, 2)), mask.astype(np.float32), overhang, darkness


def _model_antihelix(rng: Sampler, antihelix: FloatArray, helix: FloatArray) -> FloatArray:
    """Return the heights of the antihelix and its superior crus, the scapha beside them, and any creases."""
    uniform = rng.draw_uniform

    def model_ridge(points: ArrayLike, radii: ArrayLike, heights: ArrayLike) -> FloatArray:
        distances, local_heights = trace_ridge(points, radii, heights)
        return np.asarray(local_heights * np.exp(-distances))

    stem = model_ridge(
        antihelix,
        _vary_values(rng, [0.05, 0.04, 0.04, 0.045, 0.03, 0.02, 0.018]),
        _vary_values(rng, [0.03, 0.025, 0.04, 0.05, 0.04, 0.03, 0.015], 0.3),
    )
    crus = model_ridge(
        np.vstack([antihelix[3], _jitter_points(rng, SUPERIOR_CRUS, 0.02)]),
        _vary_values(rng, [0.04, 0.05, 0.05, 0.04]),
        _vary_values(rng, [0.04, 0.04, 0.028, 0.008], 0.35),
    )
    heights = np.hypot(stem, crus) * 0.85
    heights -= model_ridge(
        _jitter_points(rng, helix[5:] * 0.8),
        _vary_values(rng, [0.025] * 4),
        _vary_values(rng, [0.012, 0.02, 0.018, 0.008], 0.5),
    )
    heights -= uniform(0.01, 0.06) * draw_bump(
        _jitter_points(rng, FOSSA, 0.018), uniform(0.04, 0.08), uniform(0.03, 0.05)
    )
    heights += uniform(-0.01, 0.04) * draw_bump(
        _jitter_points(rng, (0.04, 0.36), 0.03), *rng.uniform(0.06, 0.11, 2).tolist()
    )
    for _ in range(rng.integers(4)):
        steps = rng.normal(0, 0.025, (3, 2)) + rng.normal(0, 0.04, 2)
        crease = rng.uniform((-0.2, -0.3), (0.2, 0.45)) + steps.cumsum(axis=0)
        heights += model_ridge(crease, [uniform(0.007, 0.025)] * 3, [0, rng.draw_normal(0.007), 0])
    return np.asarray(heights)


def _model_concha(rng: Sampler, antihelix: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each pixel's distance into the concha, and the heights of the tragus and the antitragus."""
    uniform = rng.draw_uniform
    antitragus, notch, tragus = (_jitter_points(rng, point, 0.015) for point in (ANTITRAGUS, NOTCH, TRAGUS))
    notch_width = uniform(0.012, 0.04)
    edge = [
        antihelix[:1:-1] + CONCHA_OFFSETS,
        _jitter_points(rng, (0, 0.125)),
        antitragus,
        notch + np.array([(-notch_width - 0.012, -0.035), (0, 0), (notch_width + 0.008, -0.04)]),
        _jitter_points(rng, (0.16, 0.13), 0.008),
        tragus,
        _jitter_points(rng, [(0.165, 0), (0.19, -0.06), (0.17, -0.15)], 0.008),
    ]
    concha = blur_image(fill_spline(np.vstack(edge)).astype(np.float32), uniform(1.4, 2.9)) > 0.5
    bumps = uniform(0.01, 0.05) * draw_bump(
        antitragus + np.array([-0.01, 0.03]), uniform(0.03, 0.06), uniform(0.025, 0.045)
    )
    bumps += uniform(0.015, 0.05) * draw_bump(
        tragus + np.array([0.035, 0]), uniform(0.025, 0.04), uniform(0.03, 0.07)
    )
    return blur_image(measure_depth(concha.astype(np.uint8)), 0.9), bumps


def _draw_warp(rng: Sampler) -> tuple[FloatArray, FloatArray]:
    """Return the pixel coordinates of a smooth deformation, which changes the ear's proportions."""
    x, y = (
        axis
        + UNIT_PIXELS
        * (rng.draw_uniform(0.008, 0.022) * rng.draw_field(SHAPE, 60) + 0.004 * rng.draw_field(SHAPE, 24))
        for axis in (PIXEL_X, PIXEL_Y)
    )
    taper = rng.draw_normal(0.09) + rng.draw_normal(0.25) * MAP_Y
    return x + UNIT_PIXELS * taper * MAP_X, y


def _draw_albedo(rng: Sampler, pores: FloatArray) -> FloatArray:
    uniform = rng.draw_uniform
    albedo = 1 + uniform(0.008, 0.02) * pores
    for scale_pixels in (5, 16):
        albedo += uniform(0.004, 0.02) * rng.draw_field(SHAPE, scale_pixels)
    for _ in range(rng.poisson(1.5)):
        mole_radius = uniform(0.004, 0.014)
        albedo *= 1 - uniform(0.1, 0.6) * draw_bump(
            rng.uniform(-1, 1, 2) * (0.25, 0.45), mole_radius, mole_radius
        )
    return np.asarray(albedo)


def _jitter_points(rng: Sampler, points: ArrayLike, deviation: float = 0.013) -> FloatArray:
    return np.asarray(points + rng.normal(0, deviation, np.shape(points)))


def _vary_values(rng: Sampler, values: list[float], deviation: float = 0.25) -> FloatArray:
    """Scale each value, and all of them together, by log-normal factors."""
    return np.asarray(
        values * np.exp(rng.normal(0, deviation, len(values)) + rng.draw_normal(0.6 * deviation))
    )
