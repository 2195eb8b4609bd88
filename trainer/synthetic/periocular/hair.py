"""Eyeliner, eyelashes, the eyebrow and loose hair."""

import numpy as np

from trainer.synthetic.painting import blend_into, blur_image, compute_ramp, compute_smoothstep
from trainer.synthetic.periocular.canvas import Canvas
from trainer.synthetic.periocular.eyelids import Eyelids

_STEPS = np.linspace(0, 1, 6)  # from a strand's root to its tip


def draw_hair(canvas: Canvas, eyelids: Eyelids, intensity: float) -> None:
    rng = canvas.rng
    has_eyeliner = rng.draw_flag(0.1 if eyelids.is_hooded else 0.33)
    bare_image = canvas.image.copy()
    _draw_eyelid_margins(canvas, eyelids, intensity, has_eyeliner)
    if rng.draw_flag(0.93):
        _draw_upper_eyelashes(canvas, eyelids, intensity, rng.draw_flag(0.5 if has_eyeliner else 0.08))
    if eyelids.is_hooded:
        fold_distance = -eyelids.upper_distance - rng.draw_uniform(0, 0.06)
        fold = compute_smoothstep(fold_distance, rng.draw_log_uniform(0.03, 0.12)) * eyelids.extent
        blend_into(canvas.image, bare_image, fold)
        canvas.occlusion *= 1 - fold
    if rng.draw_flag(0.85):
        _draw_lower_eyelashes(canvas, eyelids, intensity, 0.04 if has_eyeliner else 0.025)
    if rng.draw_flag(0.8):
        _draw_eyebrow(canvas, intensity)
    if rng.draw_flag(0.12):
        _draw_loose_hair(canvas, intensity)


def _draw_eyelid_margins(canvas: Canvas, eyelids: Eyelids, intensity: float, has_eyeliner: bool) -> None:
    rng = canvas.rng
    uniform, log_uniform = rng.draw_uniform, rng.draw_log_uniform
    taper = 1 + eyelids.position * rng.draw_normal(0.4) + canvas.fine_noise * uniform(0, 0.25)
    width = taper * (uniform(0.1, 0.45) if has_eyeliner else uniform(0.03, 0.2))
    opacity = compute_smoothstep(eyelids.upper_distance + width, log_uniform(0.04, 0.25))
    opacity *= compute_ramp(0.03 - eyelids.upper_distance, 0.06) * eyelids.extent
    blend_into(canvas.image, intensity, opacity * (uniform(0.8, 1) if has_eyeliner else uniform(0, 0.85)))
    if rng.draw_flag(0.7 if has_eyeliner else 0.2):
        distance = eyelids.lower_distance + (uniform(0, 0.14) if rng.draw_flag(0.5) else -0.02)
        width = uniform(0.05, 0.3) * (1 + 0.2 * canvas.fine_noise)
        opacity = compute_smoothstep(distance + width, log_uniform(0.04, 0.2))
        opacity *= compute_ramp(-distance, 0.05) * eyelids.extent
        blend_into(canvas.image, intensity, opacity * (uniform(0.6, 1) if has_eyeliner else uniform(0, 0.4)))


def _draw_upper_eyelashes(canvas: Canvas, eyelids: Eyelids, intensity: float, has_mascara: bool) -> None:
    rng = canvas.rng
    uniform, log_uniform = rng.draw_uniform, rng.draw_log_uniform
    count = int(log_uniform(35, 260))
    positions = rng.uniform(-0.95, 1, (count, 1)) * rng.draw_sign()
    if has_mascara:  # which clumps them
        spacing = 1 / uniform(6, 14)
        positions = np.round(positions / spacing) * spacing + rng.normal(0, 0.012, (count, 1))
    roots = eyelids.compute_upper_points(positions) - 1j * rng.uniform(0, uniform(0.03, 0.16), (count, 1))
    fan = positions * uniform(0.3, 1.4) + rng.normal(rng.draw_normal(0.35), uniform(0.08, 0.35), (count, 1))
    if eyelids.is_hooded or rng.draw_flag(0.35):  # pointing down, over the iris
        shapes = np.exp(1j * (np.pi / 2 - fan)) * _STEPS - 1j * uniform(0, 0.7) * _STEPS**2
    else:
        shapes = np.exp(1j * (fan - np.pi / 2)) * _STEPS + 1j * uniform(0, 1.3) * (_STEPS - _STEPS**2)
    shapes += (positions * uniform(0, 0.4) + rng.normal(0, 0.12, (count, 1))) * _STEPS**2
    strands = roots + log_uniform(0.2, 0.95) * rng.uniform(0.35, 1.1, (count, 1)) * shapes
    thickness = uniform(0.025, 0.055) if has_mascara else uniform(0.01, 0.03)
    opacity = canvas.draw_strands((strands, 0.6 * thickness), (strands[:, :4], thickness))
    opacity = blur_image(opacity, max(canvas.radius_pixels * log_uniform(0.006, 0.03), 0.4)) * uniform(
        0.65, 1
    )
    blend_into(canvas.image, intensity, opacity)
    canvas.add_occlusion(2 * opacity)


def _draw_lower_eyelashes(canvas: Canvas, eyelids: Eyelids, intensity: float, max_thickness: float) -> None:
    rng = canvas.rng
    shape = (int(rng.draw_log_uniform(8, 60)), 1)
    positions = rng.uniform(-0.9, 0.9, shape)
    roots = eyelids.compute_lower_points(positions) + 1j * rng.normal(
        rng.draw_uniform(0.08, 0.22), 0.03, shape
    )
    directions = np.exp(1j * (np.pi / 2 - 0.8 * positions + rng.normal(0, 0.35, shape)))
    lengths = rng.draw_log_uniform(0.12, 0.55) * rng.uniform(0.3, 1, shape)
    strands = roots + lengths * directions * (_STEPS + 1j * rng.normal(0, 0.25, shape) * _STEPS**2)
    opacity = canvas.draw_strands((strands, rng.draw_uniform(0.01, max_thickness)))
    blend_into(canvas.image, intensity, opacity * rng.draw_uniform(0.4, 1))


def _draw_eyebrow(canvas: Canvas, intensity: float) -> None:
    rng = canvas.rng
    uniform = rng.draw_uniform
    curvature, slope, height = uniform(0, 0.1), rng.draw_normal(0.12), uniform(1.9, 3.8)
    half_thickness = uniform(0.3, 0.8)
    distance = np.abs(canvas.y + height - (slope + curvature * canvas.x) * canvas.x)
    opacity = compute_smoothstep(half_thickness - distance + 0.12 * canvas.coarse_noise, 0.6)
    opacity *= compute_smoothstep(3.5 - np.abs(canvas.x), 1.5)
    blend_into(canvas.image, intensity, opacity * uniform(0, 0.9))
    shape = (int(rng.draw_log_uniform(60, 350)), 1)
    x = rng.uniform(-3.5, 3.5, shape)
    roots = x + 1j * ((slope + curvature * x) * x - height + rng.normal(0, 0.55 * half_thickness, shape))
    strands = roots + uniform(0.3, 0.9) * np.exp(1j * rng.normal(rng.draw_normal(0.5), 0.25, shape)) * [0, 1]
    blend_into(
        canvas.image, intensity, canvas.draw_strands((strands, uniform(0.015, 0.035))) * uniform(0.5, 1)
    )


def _draw_loose_hair(canvas: Canvas, intensity: float) -> None:
    rng = canvas.rng
    shape = (int(rng.draw_log_uniform(1, 50)), 1)
    roots = rng.normal(rng.draw_normal(2.5), rng.draw_uniform(0.2, 1.2), shape) - 5j
    shapes = 1j * _STEPS + rng.normal(rng.draw_normal(0.3), 0.1, shape) * _STEPS**2
    opacity = canvas.draw_strands((roots + rng.uniform(3, 8, shape) * shapes, rng.draw_uniform(0.012, 0.04)))
    opacity = blur_image(opacity, rng.draw_log_uniform(0.4, 2))
    blend_into(canvas.image, intensity, opacity)
    canvas.add_occlusion(opacity)
