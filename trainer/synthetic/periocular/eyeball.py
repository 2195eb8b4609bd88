"""The sclera, the iris and the pupil, with the shadows and reflections on them."""

from typing import NamedTuple

import cv2
import numpy as np

from device.recognition.arrays import FloatArray
from trainer.synthetic.painting import (
    blend_into,
    blur_image,
    compute_ramp,
    compute_smoothstep,
    generate_fractal_noise,
)
from trainer.synthetic.periocular.canvas import SIZE, Canvas
from trainer.synthetic.periocular.eyelids import Eyelids


class Eyeball(NamedTuple):
    """The coverage of the whole pupil and the whole iris, including what the eyelids occlude."""

    pupil: FloatArray
    iris: FloatArray
    pupil_intensity: float


class _Intensities(NamedTuple):
    sclera: float
    iris: float
    pupil: float
    is_visible_light: bool  # the iris is then far darker, and reflects the room


def draw_eyeball(canvas: Canvas, eyelids: Eyelids, skin_intensity: float) -> Eyeball:
    rng, pixel_size = canvas.rng, canvas.pixel_size
    uniform, log_uniform = rng.draw_uniform, rng.draw_log_uniform
    intensities = _draw_intensities(canvas, skin_intensity)
    elongation = rng.draw_point(0.018, 0.01) if rng.draw_flag(0.88) else rng.draw_point(0.06, 0.035)
    if eyelids.is_gaze_averted:  # foreshortened
        elongation -= uniform(0, 0.17)
    limbus_distance = _measure_elliptic_radius(canvas.x, canvas.y, elongation) - 1
    pupil_x, pupil_y = canvas.x - rng.draw_normal(0.04), canvas.y - rng.draw_normal(0.035)
    angle = cv2.phase(pupil_x, pupil_y)
    pupil_distance = _measure_elliptic_radius(pupil_x, pupil_y, 0.7 * elongation + rng.draw_point(0.02, 0.02))
    pupil_distance *= 1 + uniform(0, 0.015) * np.sin(int(rng.integers(3, 7)) * angle + uniform(0, 6))
    pupil_distance -= uniform(0.2, 0.56) if rng.draw_flag(0.8) else uniform(0.13, 0.75)
    radial = (pupil_distance / np.maximum(pupil_distance - limbus_distance, 0.05)).clip(0, 1.3)

    image = intensities.sclera * _draw_sclera_gain(canvas, eyelids)
    iris = np.minimum(
        intensities.iris * _draw_iris_gain(canvas, angle, radial, limbus_distance), 1.15 * image
    )
    blend_into(image, iris, compute_smoothstep(-limbus_distance, max(log_uniform(0.04, 0.3), 2 * pixel_size)))
    pupil = intensities.pupil * (1 + canvas.coarse_noise * uniform(0, 0.05))
    pupil_edge_width = max(log_uniform(0.015, 0.07), 1.5 * pixel_size)
    blend_into(image, pupil, compute_smoothstep(-pupil_distance, pupil_edge_width))
    image *= _draw_eyelid_shadows(canvas, eyelids)
    if rng.draw_flag(0.55 if intensities.is_visible_light else 0.15):
        image += _draw_room_reflection(canvas, intensities) * compute_ramp(-limbus_distance, 0.1)
    image += _draw_specular_reflections(canvas, eyelids)

    opening = eyelids.opening
    if rng.draw_flag(0.5):
        opening = blur_image(opening, max(canvas.radius_pixels * uniform(0.01, 0.04), 0.5))
    blend_into(canvas.image, image, opening)
    canvas.occlusion *= eyelids.opening
    pupil_coverage, iris_coverage = (
        compute_ramp(-each, pixel_size) for each in (pupil_distance, limbus_distance)
    )
    return Eyeball(pupil_coverage, iris_coverage, intensities.pupil)


def _draw_intensities(canvas: Canvas, skin_intensity: float) -> _Intensities:
    rng = canvas.rng
    uniform, log_uniform = rng.draw_uniform, rng.draw_log_uniform
    is_visible_light = rng.draw_flag(0.3)
    if is_visible_light:
        sclera = skin_intensity * uniform(0.7, 2)
        iris = sclera * log_uniform(0.05, 0.55)
    else:
        sclera = skin_intensity * uniform(0.62, 1.25)
        iris = sclera * (uniform(0.42, 0.95) if rng.draw_flag(0.8) else uniform(0.3, 0.5))
    is_pupil_faint = rng.draw_flag(0.5 if is_visible_light else 0.12)
    pupil = iris * (uniform(0.55, 1.0) if is_pupil_faint else log_uniform(0.04, 0.55))
    if not is_visible_light and rng.draw_flag(0.03):  # a lamp on the camera's axis lights the retina
        pupil = iris * uniform(1.3, 2.2)
    return _Intensities(sclera, iris, pupil, is_visible_light)


def _measure_elliptic_radius(x: FloatArray, y: FloatArray, elongation: complex) -> FloatArray:
    real, imaginary = elongation.real, elongation.imag
    return np.asarray(cv2.magnitude(x * (1 - real) - y * imaginary, y * (1 + real) - x * imaginary))


def _draw_sclera_gain(canvas: Canvas, eyelids: Eyelids) -> FloatArray:
    rng, position = canvas.rng, eyelids.position.clip(-2, 2)
    uniform = rng.draw_uniform
    vessels = rng.draw_noise(1.4, canvas.radius_pixels / 20, SIZE) * uniform(0, 0.06)
    slope = rng.draw_normal(0.18 if rng.draw_flag(0.75) else 0.6)
    gain = np.exp(vessels - uniform(0, 0.7) * position**2 + position * slope)
    if rng.draw_flag(0.7):
        caruncle_distance = position * rng.draw_sign() - uniform(0.6, 0.85) + 0.03 * canvas.coarse_noise
        gain *= 1 - uniform(-0.2, 0.5) * compute_smoothstep(caruncle_distance, uniform(0.05, 0.25))
    return np.asarray(gain)


def _draw_iris_gain(
    canvas: Canvas, angle: FloatArray, radial: FloatArray, limbus_distance: FloatArray
) -> FloatArray:
    """`radial` is 0 at the pupil and 1 at the limbus."""
    rng = canvas.rng
    uniform, log_uniform, normal = rng.draw_uniform, rng.draw_log_uniform, rng.draw_normal
    noise = generate_fractal_noise((0.6, 1.0, 1.4)[rng.integers(3)])
    columns = angle * log_uniform(8, 40) + uniform(0, 200)
    texture = cv2.remap(noise, columns, radial * log_uniform(3, 25) + uniform(0, 400), cv2.INTER_LINEAR)
    collarette = compute_smoothstep(uniform(0.2, 0.5) - radial + 0.05 * texture, uniform(0.08, 0.4))
    log_gain = texture * log_uniform(0.02, 0.2) * (1.2 - 0.7 * radial) + collarette * normal(0.16)
    log_gain += (radial - 0.6) * normal(0.22) + canvas.x * normal(0.08) + canvas.y * normal(0.08)
    if rng.draw_flag(0.45):  # a dark limbal ring
        ring = compute_smoothstep(limbus_distance + uniform(0.08, 0.28), uniform(0.15, 0.4))
        log_gain -= uniform(0, 0.4) * ring
    elif rng.draw_flag(0.15):  # a bright arcus
        log_gain += uniform(0, 0.35) * compute_smoothstep(limbus_distance + uniform(0.1, 0.2), 0.2)
    return np.asarray(np.exp(log_gain))


def _draw_eyelid_shadows(canvas: Canvas, eyelids: Eyelids) -> FloatArray:
    uniform, log_uniform = canvas.rng.draw_uniform, canvas.rng.draw_log_uniform
    upper_distance = (eyelids.upper_distance.clip(0, 2) / log_uniform(0.08, 0.55)) ** uniform(1, 2)
    upper = np.exp(-np.minimum(upper_distance, 30))
    upper *= uniform(0.4, 0.9) if eyelids.is_hooded else uniform(0, 0.65)
    lower = uniform(0, 0.35) * np.exp(-eyelids.lower_distance.clip(0, 1) / log_uniform(0.03, 0.15))
    return np.asarray((1 - upper) * (1 - lower))


def _draw_room_reflection(canvas: Canvas, intensities: _Intensities) -> FloatArray:
    rng = canvas.rng
    room = rng.draw_noise(2.2, canvas.radius_pixels / rng.draw_log_uniform(25, 80), SIZE)
    opacity = compute_smoothstep(room + rng.draw_normal(0.5) - 0.3, rng.draw_log_uniform(0.2, 2))
    distance = canvas.measure_distance(rng.draw_point(0.35, 0.3))
    opacity *= compute_smoothstep(rng.draw_uniform(0.3, 0.9) - distance, 0.25)
    intensity = intensities.sclera * rng.draw_log_uniform(0.03, 0.4)
    if intensity > 0.5 * intensities.iris:
        canvas.add_occlusion(opacity * (canvas.measure_distance(0) < 1))
    return np.asarray(opacity * intensity)


def _draw_specular_reflections(canvas: Canvas, eyelids: Eyelids) -> FloatArray:
    """Return the images of a few lamps or of a ring of them, and glints on the lower eyelid's tear film."""
    rng = canvas.rng
    uniform, log_uniform = rng.draw_uniform, rng.draw_log_uniform
    centre = rng.draw_point(0.22, 0.2)
    if rng.draw_flag(0.16):
        count, radius = int(rng.integers(5, 13)), uniform(0.02, 0.05)
        centres = 0.4 * centre + uniform(0.12, 0.4) * np.exp(2j * np.pi * np.arange(count) / count)
    else:
        count, radius = int(rng.choice([0, 1, 1, 1, 2, 2, 2, 3, 4])), log_uniform(0.025, 0.11)
        centres = centre + (rng.normal(size=count) + 1j * rng.normal(size=count)) * log_uniform(0.06, 0.3)
    glints = eyelids.compute_lower_points(rng.uniform(-0.95, 0.95, rng.integers(5))) - 0.02j
    spots = [(each, radius * uniform(0.8, 1.2)) for each in centres]
    opacity = canvas.draw_spots(spots + [(each, log_uniform(0.015, 0.05)) for each in glints])
    canvas.add_occlusion(opacity)
    glow = blur_image(opacity, max(canvas.radius_pixels * log_uniform(0.03, 0.12), 0.6))
    return np.asarray(opacity * log_uniform(0.4, 3) + glow * uniform(0, 0.7))
