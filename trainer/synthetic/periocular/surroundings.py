"""What else is in a frame: moles and nostrils, spectacles, the edge of the face, or only clutter."""

import cv2
import numpy as np

from device.recognition.arrays import FloatArray
from trainer.synthetic.clutter import render_clutter
from trainer.synthetic.painting import Sampler, blend_into, blur_image, compute_ramp, compute_smoothstep
from trainer.synthetic.periocular.canvas import SIZE, Canvas
from trainer.synthetic.periocular.eyelids import Eyelids


def draw_surroundings(canvas: Canvas, eyelids: Eyelids, hair_intensity: float) -> None:
    rng = canvas.rng
    if rng.draw_flag(0.35):
        _draw_dark_spots(canvas, eyelids)
    if rng.draw_flag(0.2):
        _draw_spectacles(canvas, hair_intensity if rng.draw_flag(0.7) else rng.draw_uniform(0.5, 1.2))
    if rng.draw_flag(0.25):
        _draw_background(canvas, eyelids)


def _draw_dark_spots(canvas: Canvas, eyelids: Eyelids) -> None:
    rng = canvas.rng
    for _ in range(rng.integers(1, 4)):
        centre, radius = rng.draw_point(3.5, 3), rng.draw_log_uniform(0.06, 0.9)
        if abs(centre.imag) > 1.3 + radius or abs(centre.real) > eyelids.outer_x + radius:
            distance = canvas.measure_distance(centre, rng.draw_uniform(0.6, 1.2))
            spot = compute_smoothstep(radius - distance, radius * rng.draw_uniform(0.2, 1))
            canvas.image *= 1 - rng.draw_uniform(0.4, 0.92) * spot


def _draw_spectacles(canvas: Canvas, rim_intensity: float) -> None:
    rng = canvas.rng
    uniform, log_uniform = rng.draw_uniform, rng.draw_log_uniform
    exponent, centre = uniform(2, 5), rng.draw_point(0.7, 0.6)
    x, y = (canvas.x - centre.real) / uniform(3, 4.8), (canvas.y - centre.imag) / uniform(1.7, 3)
    rim_distance = (np.abs(x) ** exponent + np.abs(y) ** exponent) ** (1 / exponent) - 1
    rim = compute_smoothstep(log_uniform(0.02, 0.13) - np.abs(rim_distance), log_uniform(0.01, 0.08))
    blend_into(canvas.image, rim_intensity * (1 + 0.15 * canvas.coarse_noise), rim)
    canvas.add_occlusion(rim)
    canvas.image += compute_ramp(-rim_distance, 0.05) * uniform(0, 0.15) * np.abs(rng.draw_shading(4, SIZE))
    for _ in range(rng.integers(4)):
        radius, intensity = log_uniform(0.1, 0.7), log_uniform(0.15, 2)
        distance = canvas.measure_distance(rng.draw_point(1.4, 1), uniform(0.6, 1.4))
        glare = compute_smoothstep(radius - distance, radius * log_uniform(0.15, 1.5))
        canvas.image += glare * intensity
        if intensity > 0.35:
            canvas.add_occlusion(glare)


def _draw_background(canvas: Canvas, eyelids: Eyelids) -> None:
    rng = canvas.rng
    direction = rng.draw_sign() * complex(np.exp(1j * rng.draw_normal(0.5)))
    distance = canvas.x * direction.real + canvas.y * direction.imag - eyelids.outer_x
    distance += 0.1 * canvas.coarse_noise + rng.draw_uniform(0, 0.08) * canvas.y**2 - rng.draw_uniform(0.2, 2)
    background = rng.draw_log_uniform(0.02, 0.9) * np.exp(canvas.coarse_noise * rng.draw_uniform(0, 0.4))
    blend_into(canvas.image, background, compute_smoothstep(distance, rng.draw_log_uniform(0.1, 2)))


def render_eyeless_scene(rng: Sampler) -> FloatArray:
    """Return noise, gradients, concentric ellipses or text; or else a pile of ellipses and bars."""
    uniform, log_uniform = rng.draw_uniform, rng.draw_log_uniform
    if rng.draw_flag(0.5):
        size = int(log_uniform(SIZE, 3 * SIZE))
        clutter = render_clutter(int(rng.integers(2**32, 2**40)), (size, size))  # tests use low seeds
        return cv2.resize(clutter, (SIZE, SIZE), interpolation=cv2.INTER_AREA) * np.float32(1 / 255)
    image = np.full((SIZE, SIZE), uniform(0, 1), np.float32)
    for _ in range(int(log_uniform(3, 90))):
        centre, width, degrees = (uniform(0, SIZE), uniform(0, SIZE)), log_uniform(4, 110), uniform(0, 180)
        if rng.draw_flag(0.6):
            thickness = cv2.FILLED if rng.draw_flag(0.75) else int(log_uniform(1, 9))
            box = centre, (width, width * log_uniform(0.4, 1.2)), degrees
            cv2.ellipse(image, box, uniform(0, 1), thickness)
        else:
            corners = cv2.boxPoints((centre, (2 * width, width * log_uniform(0.03, 1)), degrees))
            cv2.fillPoly(image, [corners.astype(np.int32)], uniform(0, 1))
    log_gain = rng.draw_noise(1.0, log_uniform(1, 4), SIZE) * uniform(0, 0.25) + 0.2 * rng.draw_shading(
        4, SIZE
    )
    return blur_image(image * np.exp(log_gain), log_uniform(0.5, 3))
